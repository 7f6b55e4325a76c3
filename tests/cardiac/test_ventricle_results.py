"""Editing, sampling, saving and showing."""

import numpy as np
import pytest
from known_ventricles import SPACING, heart, measure_still, measured, still

import napari_robust_templates as rt
from napari_robust_templates.cardiac.ventricles import ventricle_steps
from napari_robust_templates.layers.results import layer_data
from napari_robust_templates.plots.overviews import overview
from napari_robust_templates.plots.ventricles import volume_figure


def _outside(result, wall, by, frame=0):
    ring = result.outlines[frame, 5, wall]
    return ring[0] + by * (ring[0] - ring.mean(0)) / np.linalg.norm(ring[0] - ring.mean(0))


@pytest.mark.parametrize("wall", [0, 1])
def test_a_wall_passes_through_its_pin(wall):
    point, name = _outside(still(), wall, 3.0), ("inner", "outer")[wall]
    pinned = still().pin(point, 0, 5, wall=name)
    assert np.linalg.norm(pinned.outlines[0, 5, wall] - point, axis=1).min() < 1.5
    assert np.linalg.norm(_outside(pinned, wall, 0) - point) < 1.5
    again = measure_still(heart().scan.data[0], pins=[(point, 0, 5, name)])
    assert again.table.equals(pinned.table)


def test_a_pin_holds_against_the_smoothing_in_time():
    point = _outside(measured(), 0, 3.0, frame=2)
    pinned = measured().pin(point, 2, 5)
    assert np.linalg.norm(pinned.outlines[2, 5, 0] - point, axis=1).min() < 1.5


def test_edits_print_as_calls_and_are_undone():
    edited = still().pin(_outside(still(), 0, 2.0), slice=5).reject(4)
    assert edited.planes.verdict[0, 4] == "rejected" and edited.sections.shares[0, 4] == 1
    assert eval("result" + "".join(map(str, edited.edits)), {"result": still()}).table.equals(edited.table)
    assert edited.undo().undo().table.equals(still().table)


def test_rejecting_an_end_leaves_it_out():
    base = int(np.flatnonzero(still().sections.shares[0] > 0.9)[0])
    assert not still().reject(base).labels[base].any()
    alone = rt.measure_ventricle(heart().scan.data[0, 5], heart().start, 1.5)
    assert "No slice" in str(alone.reject(0).verdict)


def test_sampling_follows_its_seed():
    first, second = (measured().sample(300, seed).values("mass") for seed in (1, 2))
    assert first.shape == (300,) and not np.array_equal(first, second)
    assert np.array_equal(first, measured().sample(300, 1).values("mass"))
    assert measured().sample(300, 1).table.estimate.equals(measured().table.estimate)


def test_a_saved_result_loads_and_can_be_edited(tmp_path):
    edited = still().reject(4)
    loaded = rt.load(edited.save(tmp_path / "ventricle"))
    assert loaded.table.equals(edited.table) and loaded.edits == edited.edits
    assert loaded.undo().table.equals(still().table)
    cine = rt.load(measured().save(tmp_path / "cine"))
    assert cine.curve.equals(measured().curve) and np.array_equal(cine.labels, measured().labels)


def test_progress_rises():
    steps = ventricle_steps(heart().scan.data[0], heart().start, spacing=SPACING, slice_axis=0)
    fractions = [step.fraction for step in steps]
    assert len(fractions) > 20 and fractions == sorted(fractions) and fractions[-1] <= 1


def test_layers_lie_over_the_stack():
    from napari.layers import Layer

    lost = measure_still(700.0 - heart().scan.data[0])
    for result, scale in (
        (measured(), heart().scan.scale),
        (still().pin((70, 50), 0, 5), SPACING),
        (lost, SPACING),
    ):
        layers = [Layer.create(*layer) for layer in layer_data(result)]
        assert np.array_equal(layers[0].data, result.labels)
        assert all(np.allclose(layer.scale, scale) for layer in layers)


def test_a_drawn_start_says_where_it_is():
    from napari.layers import Image, Shapes

    (row, column), radius = heart().start.centre / 1.5, heart().start.radius / 1.5
    corners = [(4, row + a * radius, column + b * radius) for a, b in ((-1, -1), (-1, 1), (1, 1), (1, -1))]
    place = {"scale": SPACING, "translate": (-40, 7, 3), "units": "mm"}
    start = Shapes([np.array(corners)], shape_type="ellipse", **place)
    result = rt.measure_ventricle(Image(heart().scan.data[0], **place), start, slice_axis=0)
    assert result.stack.first == (0, 4)
    assert result.table.estimate.tolist() == pytest.approx(still().table.estimate.tolist(), rel=0.04)


def test_the_figure_and_the_overview():
    for result in (measured(), still()):
        assert "mL" in volume_figure(result).axes[0].get_ylabel()
        assert (overview(result, 0.5).high < result.table.high).all()


def test_an_impossible_pin_is_reported():
    assert "misses its pin" in str(still().pin(still().outlines[0, 5, 0].mean(0), 0, 5, "outer").verdict)


def test_slices_may_be_the_last_axis():
    data = np.moveaxis(heart().scan.data[0], 0, 2)
    labels, settings, _ = layer_data(measure_still(data, spacing=(1.5, 1.5, 10), slice_axis=2))[0]
    assert labels.shape == data.shape and np.allclose(settings["scale"], (1.5, 1.5, 10))
