import numpy as np
import pytest
from napari.components import ViewerModel
from npe2 import PluginManager
from scipy import ndimage

from napari_robust_templates.core.errors import InputError
from napari_robust_templates.samples import growing_colony, nuclei_field


def measured(labels, ids, spacing):
    sizes = np.bincount(labels.ravel())[ids] * np.prod(spacing)
    return sizes, np.array(ndimage.center_of_mass(labels > 0, labels, ids)) * spacing


@pytest.mark.parametrize(
    ("count", "spacing", "membranes"),
    [(40, (0.5, 0.5), False), (40, (0.5, 0.5), True), (8, (1.0, 0.5, 0.5), False)],
)
def test_the_truth_of_a_field_agrees_with_its_labels(count, spacing, membranes):
    field = nuclei_field(count, len(spacing), spacing=spacing, membranes=membranes)
    ids, whole = np.arange(1, count + 1), field.whole
    assert whole.any()
    sizes, centres = measured(field.labels, ids, spacing)
    np.testing.assert_allclose(sizes[whole], field.sizes[whole], rtol=0.03)
    np.testing.assert_allclose(centres[whole], field.centres[whole], atol=0.15)
    assert sizes[~whole].sum() < 0.95 * field.sizes[~whole].sum()
    assert field.labels.all() == membranes
    assert set(field.rough.ravel()) - {0} == set(ids)
    assert 0.6 < (field.rough == field.labels)[field.labels > 0].mean() < 0.95


def test_about_a_third_of_nuclei_touch():
    labels = nuclei_field(150).labels
    sides = [np.stack([each[1:], each[:-1]]).reshape(2, -1) for each in (labels, labels.T)]
    pairs = np.concatenate(sides, 1)
    assert 0.25 < len(np.unique(pairs[:, pairs.all(0) & (pairs[0] != pairs[1])])) / 150 < 0.42


def test_the_second_channel_holds_each_level_over_each_size():
    field = nuclei_field(12, crowding=0, noise=0, blur=0, channels=2)
    light = field.image[1] - float(field.image[1].min())
    totals = ndimage.sum_labels(light, ndimage.maximum_filter(field.labels, 3), np.arange(1, 13))
    assert field.whole.any()
    np.testing.assert_allclose(totals[field.whole], (field.levels[:, 1] * field.sizes)[field.whole], 0.005)


@pytest.mark.parametrize("ndim", [2, 3])
def test_the_truth_of_a_colony_agrees_with_its_labels_and_events(ndim):
    colony = growing_colony(8, 3, ndim, blank=[1])
    for frame, rows in colony.truth.groupby("frame"):
        ids = rows.index.get_level_values("id").to_numpy()
        assert set(np.unique(colony.labels[frame])) == {0, *ids}
        sizes, centres = measured(colony.labels[frame], ids, colony.spacing)
        np.testing.assert_allclose(sizes, rows["size"], rtol=0.04)
        np.testing.assert_allclose(centres, rows.iloc[:, 1:], atol=0.3)
    events, sizes = colony.events.set_index("event"), colony.truth["size"]
    for frame, label in events.drop("blank").to_numpy():
        assert sizes[label].index.max() == frame - 1
    frame, mother = events.loc["division"]
    assert colony.parents == {4: mother, 5: mother}
    assert sizes[4, frame] + sizes[5, frame] == pytest.approx(sizes[mother, frame - 1], rel=0.06)
    assert colony.image[1].std() < 0.5 * colony.image[0].std()


def test_the_last_cell_can_disappear():
    assert not growing_colony(3, 1, divisions=0).labels[-1].any()


def test_camouflaged_cells_show_only_as_change():
    colony = growing_colony(2, 20, divisions=0, disappearances=0, speed=3, noise=0.02, camouflaged=True)
    image, inside = colony.image.astype(float), colony.labels[0] > 0
    assert image[0][inside].mean() == pytest.approx(image[0][~inside].mean(), rel=0.05)
    assert image[0][inside].std() == pytest.approx(image[0][~inside].std(), rel=0.2)
    change = abs(image[1] - image[0])
    assert change[inside].mean() > 4 * change[~inside].mean()


@pytest.mark.parametrize(
    ("simulate", "name", "value"),
    [
        (nuclei_field, "ndim", 4),
        (nuclei_field, "crowding", 2),
        (nuclei_field, "noise", np.nan),
        (growing_colony, "blank", [20]),
        (growing_colony, "divisions", 6),
    ],
)
def test_a_bad_argument_is_named(simulate, name, value):
    with pytest.raises(InputError, match=name):
        simulate(**{name: value})


@pytest.mark.parametrize(("key", "axes"), [("nuclei_field", "yx"), ("growing_colony", "tyx")])
def test_the_menu_opens_an_image_with_aligned_rough_labels(key, axes):
    PluginManager.instance().discover()
    image, rough = ViewerModel().open_sample("napari-robust-templates", key)
    assert image.axis_labels == rough.axis_labels == tuple(axes)
    assert (tuple(image.scale), image.units) == (tuple(rough.scale), rough.units)
    assert image.data.shape == rough.data.shape
    assert rough.data.any()
