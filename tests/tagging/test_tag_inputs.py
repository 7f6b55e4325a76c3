"""Every form that the cine, the wall, the landmarks and the pins may take."""

from dataclasses import replace

import dask.array as da
import numpy as np
import pytest
from known_hearts import heart, on_screen, rms, tracked
from napari.layers import Image, Labels, Points, Shapes

import napari_robust_templates as rt
from napari_robust_templates.tagging.inputs import Cine
from napari_robust_templates.tagging.outlining import walls_of

CENTRE, RADII = np.array([47.3, 52.6]), (26.0, 18.0)
DISTANCES = np.hypot(*(np.indices((96, 96)).T - CENTRE).T)
RING = (RADII[1] < DISTANCES) & (RADII[0] > DISTANCES)
MOVIE, STACK = np.zeros((4, 96, 96)), np.zeros((3, 4, 96, 96))


def walls(myocardium, image=MOVIE, spacing=None, time_axis=None):
    return walls_of(myocardium, Cine(image, spacing, time_axis, "cine"))


def is_ring(wall):
    """But for pixels on its very border."""
    return not ((wall != RING) & (abs(DISTANCES[..., None] - RADII).min(2) > 0.1)).any()


def drawn(kind, *leading):
    corners = np.array([[-1, -1], [-1, 1], [1, 1], [1, -1]])
    unit = corners if kind == "ellipse" else on_screen(np.arange(0, 360, 6))
    return [np.column_stack([np.tile(leading, (len(unit), 1)), CENTRE + r * unit]) for r in RADII]


def circles(scale=1):
    return [rt.Template.circle(scale * CENTRE, scale * radius) for radius in RADII]


def in_first_frame(mask):
    return np.array([mask, ~mask, ~mask, ~mask], np.uint8)


FORMS = {
    "mask": lambda: RING,
    "label 7": lambda: 7 * RING,
    "floats": lambda: 1.0 * RING,
    "lists": RING.tolist,
    "dask": lambda: da.from_array(RING, 32),
    "the cine's shape": lambda: in_first_frame(RING),
    "Labels": lambda: Labels(2 * RING),
    "Labels in time": lambda: Labels(in_first_frame(RING)),
    "ellipses": lambda: Shapes(drawn("ellipse"), shape_type="ellipse"),
    "polygons": lambda: Shapes(drawn("polygon")[::-1], shape_type="polygon"),
    "ellipses in time": lambda: Shapes(drawn("ellipse", 0) + drawn("ellipse", 2), shape_type="ellipse"),
    "templates": circles,
    "nested template": lambda: rt.Template.nested(*circles()),
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_of_wall_gives_the_same_mask(form):
    assert is_ring(*walls(FORMS[form]()))


def test_a_fitted_outline_is_a_wall():
    fit = rt.fit_template(
        RING + np.random.default_rng(0).normal(0, 0.1, RING.shape), rt.Template.nested(*circles())
    )
    np.testing.assert_array_equal(*walls(fit), fit.mask())


def test_outlines_are_in_world_coordinates():
    assert is_ring(*walls(circles(1.5), spacing=1.5))
    placed = {
        "scale": (0.04, -1.5, 2),
        "translate": (3, 200, -40),
        "rotate": np.eye(3),
        "units": ("s", "mm", "mm"),
    }
    image = Image(MOVIE, **placed)
    assert is_ring(*walls(Shapes(drawn("ellipse", 0), shape_type="ellipse", **placed), image))
    in_centimetres = {"scale": (-0.15, 0.2), "translate": (20, -4), "units": "cm"}
    assert is_ring(*walls(Shapes(drawn("polygon"), shape_type="polygon", **in_centimetres), image))
    assert is_ring(*walls(Labels(1 * RING, **in_centimetres), image))


def test_labels_count_where_they_are_shown():
    image = Image(MOVIE, scale=(1, -1, 1), translate=(0, 95, 0))
    assert is_ring(*walls(Labels(1 * RING[::-1]), image))
    assert is_ring(*walls(Labels(1 * RING[10:, 20:90], translate=(10, 20)), Image(MOVIE)))


@pytest.mark.parametrize("time_axis", [0, 1])
def test_a_stacks_walls_go_to_their_own_slices(time_axis):
    order = slice(None, None, 1 if time_axis else -1)
    placed = {"scale": (*(8, 0.04)[order], 1, 1), "translate": (*(-20, 1)[order], 0, 0)}
    image = Image(STACK.swapaxes(1, time_axis), **placed)
    masks = np.array([0 * RING, RING, 0 * RING])
    whole = np.array([in_first_frame(mask > 0) for mask in masks]).swapaxes(1, time_axis)
    shapes = Shapes(
        drawn("ellipse", *(1, 0)[order]) + drawn("ellipse", *(2, 1)[order]), shape_type="ellipse", **placed
    )
    for form in (masks, whole, Labels(whole, **placed), shapes, [None, circles(), None]):
        first, middle, last = walls(form, image, time_axis=time_axis)
        assert first is None and is_ring(middle) and last is None


def test_flat_shapes_outline_every_slice_as_napari_shows_them():
    assert list(map(is_ring, walls(Shapes(drawn("ellipse"), shape_type="ellipse"), STACK))) == [True] * 3


def test_points_layers_give_landmarks_and_places_to_measure():
    truth, in_centimetres = heart(), {"scale": (1, 0.1, 0.1), "units": ("s", "cm", "cm")}
    centre, insertion = (Points([[0, *x]], **in_centimetres) for x in (truth.centre, truth.rv_insertion))
    tracks = rt.track_tags(truth.cine, truth.myocardium, centre=centre, rv_insertion=insertion)
    np.testing.assert_allclose(tracks.centre, truth.centre)
    np.testing.assert_allclose(tracks.motion.anatomy.insertions, [truth.rv_insertion])
    np.testing.assert_allclose(tracks.displace(insertion), tracks.displace(truth.rv_insertion))


def test_a_slice_without_a_landmark_takes_the_nearest_slices():
    truth = heart(slices=3)
    first, last = truth.centre + on_screen([110, 130], 22)
    cine, masks = truth.cine.data[:, [0, 0, 1, 2]], truth.myocardium[[0, 0, 1, 2]]
    layer = Points([[0, 0, *first], [0, 30, *last]])
    stack = rt.track_tags(replace(truth.cine, data=cine), masks, rv_insertion=layer)
    found = [part.motion.anatomy.insertions[0] for part in stack.slices]
    np.testing.assert_allclose(found, [first, first, last, last])


CINES = {
    "array": lambda scan: scan.data,
    "list of frames": lambda scan: list(scan.data),
    "dask": lambda scan: da.from_array(scan.data, (1, 48, 96)),
    "layer": lambda scan: Image(scan.data, metadata=scan.metadata),
    "multiscale layer": lambda scan: Image([scan.data, scan.data[:, ::2, ::2]], multiscale=True),
}


@pytest.mark.parametrize("form", CINES)
def test_each_form_of_cine_gives_the_same_tracks(form):
    tracks = rt.track_tags(CINES[form](heart().cine), heart().myocardium)
    np.testing.assert_allclose(tracks.positions, tracked().positions, atol=1e-3)


@pytest.mark.parametrize(
    ("layer", "given", "times", "unit"),
    [
        ({}, None, [0, 1, 2, 3], "frame"),
        ({}, 0.05, [0, 0.05, 0.1, 0.15], "s"),
        ({"metadata": {"frame_times": [1, 2, 4, 5]}}, None, [0, 1, 3, 4], "s"),
        ({"metadata": {"frame_times": [1, 2, 4, 5]}}, [0, 2, 3, 7], [0, 2, 3, 7], "s"),
        ({"scale": (40, 1, 1), "units": ("ms", "mm", "mm")}, None, [0, 0.04, 0.08, 0.12], "s"),
    ],
)
def test_frame_times_come_from_the_argument_or_else_the_layer(layer, given, times, unit):
    found = Cine(Image(MOVIE, **layer), None, None, "cine").times(given)
    assert found[0] == pytest.approx(times) and found[1] == unit


def test_strain_rate_is_for_each_second():
    truth, tracks = heart(), tracked()
    points = truth.midwall(40)
    expected = np.gradient(truth.strain(points)[0].mean(1), truth.cine.frame_times)
    np.testing.assert_allclose(tracks.strain_rate(points).circumferential.mean(1), expected, atol=0.08)
    assert expected.min() < -0.3


def test_a_pair_of_line_tagged_series_is_tracked_in_either_order():
    truth = heart(lines=True)
    points = truth.midwall(40)
    for pair in ((truth.cine, truth.second), (truth.second, 3.0 * truth.cine.data)):
        tracks = rt.track_tags(pair[0], truth.myocardium, second=pair[1])
        assert rms(tracks.displace(points) - truth.paths(points)) < 0.25


def test_the_second_series_has_the_firsts_axes():
    truth = heart(lines=True, slices=2)
    stack = rt.track_tags(truth.cine, truth.myocardium, second=truth.second.data)
    points = truth.midwall(40, 1)
    assert rms(stack.slices[1].displace(points) - truth.paths(points, 1)) < 0.3


def test_a_pin_holds_its_quad_in_the_fit_and_in_the_draws():
    truth = heart(blank=(3, 5), radius=30.0, side=112)
    free = rt.track_tags(truth.cine.data, truth.myocardium, 2)
    quad = np.linalg.norm(free.positions[0] / 2 - truth.centre - [0, 30], axis=1).argmin()
    place = free.positions[4, quad] + [3, -2]
    tracks = rt.track_tags(truth.cine.data, truth.myocardium, 2, pinned=[quad, 4, *place])
    np.testing.assert_array_equal(tracks.cells, free.cells)
    np.testing.assert_allclose(tracks.pinned, [[quad, 4, *place]])
    for result in (tracks, tracks.sample(20)):
        assert np.linalg.norm(result.positions[4, quad] - place) < 0.1 * np.hypot(3, 2)


def test_a_stacks_pin_touches_only_its_slice():
    truth, free = heart(slices=3), tracked(slices=3)
    pin = [5, 4, *(free.slices[1].positions[4, 5] + 1)]
    stack = rt.track_tags(truth.cine, truth.myocardium, pinned=[[1, *pin]])
    changed = [
        abs(a.positions - b.positions).max() > 1e-6 for a, b in zip(stack.slices, free.slices, strict=True)
    ]
    assert changed == [False, True, False]
