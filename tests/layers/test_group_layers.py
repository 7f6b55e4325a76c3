import numpy as np
import pytest
from napari.components import ViewerModel
from napari.layers import Image, Labels, Points

import napari_robust_templates as rt
from napari_robust_templates.core.results import Result
from napari_robust_templates.core.running import finish
from napari_robust_templates.io.napari_results import read_results
from napari_robust_templates.layers import group_grids, layer_data
from napari_robust_templates.layers.drawings import carrying_steps, on_mean
from napari_robust_templates.layers.group_stacks import Originals
from napari_robust_templates.plots.overviews import overview

UNITS = ("pixel", "um", "um")


@pytest.fixture(scope="module")
def cells():
    return rt.samples.deformed_cells(5, shape=(40, 48))


@pytest.fixture(scope="module")
def stack(cells):
    return Image(cells.images, scale=(3, 0.5, 0.25), translate=(6, 10, -5), units=UNITS)


@pytest.fixture(scope="module")
def group(stack):
    return rt.register_group(stack, sweeps=4)


def by_role(result, viewer=None):
    return {x.metadata["robust_templates"].role: x for x in rt.show(result, viewer or ViewerModel())}


def test_a_groups_layers_lie_on_its_stack(group, stack):
    layers = by_role(group)
    assert [role for role, layer in layers.items() if layer.visible] == ["aligned", "mean"]
    for role in ("aligned", "originals", "Jacobians", "uncertainty", "mean", "variance"):
        layer = layers[role]
        np.testing.assert_allclose(layer.extent.world, stack.extent.world[:, -layer.ndim :], atol=1e-9)
        assert layer.units == stack.units[-layer.ndim :]
    np.testing.assert_allclose(layers["originals"].data, stack.data, atol=0.01)
    np.testing.assert_allclose(layers["uncertainty"].data[3], group.uncertainty(3), rtol=1e-5)
    first = next(row for row in layers["grids"].data[:, 0] if row[0] == 2)
    expected = [12, *group.warps[2](group.grid.origin)]
    np.testing.assert_allclose(layers["grids"].data_to_world(first), expected, atol=1e-4)


def test_every_kind_opens_from_its_file_and_has_an_overview(group, cells, tmp_path):
    covered = cells.images[0].copy()
    covered[16:24, 20:28] = 3 * covered.max()
    fit = group.model.fit(Image(covered, scale=(0.5, 0.25), translate=(100, 0), units=UNITS[1:]))
    results = {"mean": group.sample(10), "synthesis": group.model, "outliers": fit}
    for main, result in results.items():
        assert read_results(str(result.save(tmp_path / "a.npz")))[-1][1]["name"] == f"a {main}"
        assert {"estimate", "low", "high", "unit"} <= set(overview(result, 0.95))
    outliers = by_role(fit)["outliers"]
    assert outliers.data[16:24, 20:28].all() and outliers.data_to_world((0, 0)) == (100, 0)


def test_volumes_have_a_grid_in_every_slice_within_a_budget(monkeypatch):
    volumes = rt.samples.deformed_cells(3, 3, shape=(12, 20, 20)).images
    group = rt.register_group(volumes, (2, 1, 1), sweeps=1)
    layers = by_role(group)
    assert layers["aligned"].ndim == 4 and tuple(layers["mean"].scale) == (2, 1, 1)
    assert set(layers["grids"].data[:, 0, 1]) == set(range(12))
    monkeypatch.setattr(group_grids, "_MOST_SEGMENTS", 1100)
    grids = by_role(group)["grids"]
    assert len(grids.data) <= 1100 and grids.scale[1] == 6


def test_drawings_are_carried_to_images_of_unlike_grids(cells):
    images = [Image(image) for image in cells.images]
    images[1] = Image(cells.images[1, 2:, 4:][::-1], scale=(-1, 1), translate=(70, 9))
    group = rt.register_group(images, sweeps=4)
    originals = Originals(group)
    assert not originals.shared
    body = Labels((group.mean > np.nanmean(group.mean)).astype(int), translate=group.grid.origin)
    labels = finish(carrying_steps(group, body))[0]
    for number, own in enumerate(labels):
        image = originals.image(number)
        assert np.mean((image > np.nanmean(image)) == own) > 0.9
    mark = Points([[3, *group.frame.centre]])  # napari's button gives a layer the stack's axis too
    points = finish(carrying_steps(group, mark))[0]
    assert list(points[:, 0]) == list(range(5)) and abs(points[:, 1:] - [19.5, 23.5]).max() < 5
    for layer, words in (
        (Points(ndim=2), "is empty"),
        (Labels(np.zeros((40, 48), int)), "no labels on the mean"),
        (Labels(cells.labels), "painted on 5 images"),
    ):
        with pytest.raises(rt.InputError, match=words):
            on_mean(group, layer)


def test_results_that_cannot_be_drawn_say_so():
    class Shares(Result):
        table = None

    with pytest.raises(rt.InputError, match="This Shares has no layers"):
        layer_data(Shares())
    with pytest.raises(rt.InputError, match="no 1-D images"):
        layer_data(rt.register_group(rt.samples.bumps(3, 40).images, sweeps=1))
