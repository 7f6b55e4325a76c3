import numpy as np
import pytest
from napari.components import ViewerModel
from npe2 import PluginManager
from scipy import ndimage

import napari_robust_templates as rt

# Each kind's labels, and its number of landmarks.
KINDS = {
    "worm": (1, 10),
    "hand": (1, 11),
    "heart": (2, 0),
    "textured": (1, 0),
    "leaf": (0, 10),
    "bean": (1, 6),
}


@pytest.mark.parametrize("kind", KINDS)
def test_tracings_are_whole_and_near_the_truth(kind):
    traced, true = (rt.samples.traced_examples(kind, 4, tracer_error=error) for error in (True, False))
    labels, marks = KINDS[kind]
    assert (traced.masks is None, traced.landmarks is None) == (not labels, not marks)
    assert len({image.shape for image in traced.images}) > 1
    for i, image in enumerate(traced.images):
        np.testing.assert_array_equal(image, true.images[i])
        if labels:
            mask, truth = traced.masks[i], true.masks[i]
            assert mask.shape == image.shape and mask.max() == labels
            assert ndimage.label(mask)[1] == ndimage.label(mask == 0)[1] == 1
            assert mask.sum() == mask[(slice(1, -1),) * mask.ndim].sum()
            assert 0 < (mask != truth).sum() < 0.2 * (truth > 0).sum()
            np.testing.assert_allclose(np.argwhere(truth).mean(0) * true.spacing, true.centres[i], atol=0.1)
        if labels and marks:
            inside = ndimage.gaussian_filter(truth.astype(float), 1)
            assert (
                abs(ndimage.map_coordinates(inside, (true.landmarks[i] / true.spacing).T) - 0.5).max() < 0.4
            )
    if marks:
        assert traced.landmarks.shape == (4, marks, image.ndim)
        assert 0 < abs(traced.landmarks - true.landmarks).max() < 2


def test_an_example_depends_on_the_seed_and_not_on_the_count():
    few, more, other = (rt.samples.traced_examples("worm", *case) for case in ((2, 0), (3, 0), (2, 1)))
    np.testing.assert_array_equal(few.images[1], more.images[1])
    np.testing.assert_array_equal(few.masks[1], more.masks[1])
    assert not np.allclose(few.landmarks, other.landmarks)


def test_a_textured_blob_has_the_level_of_its_surroundings():
    blobs = rt.samples.traced_examples("textured", 10)
    pairs = zip(blobs.images, blobs.masks, strict=True)
    steps = [(image[mask > 0].mean() - image[mask == 0].mean()) / image.std() for image, mask in pairs]
    assert abs(np.mean(steps)) < 0.15


@pytest.mark.parametrize(("name", "value"), [("kind", "foot"), ("count", 0), ("seed", -1)])
def test_a_bad_argument_is_named(name, value):
    with pytest.raises(rt.InputError, match=name):
        rt.samples.traced_examples(**{name: value})


def test_the_menus_stacks_leave_their_last_slices_untraced():
    PluginManager.instance().discover()
    hands, tracings = ViewerModel().open_sample("napari-robust-templates", "traced_hands")
    assert hands.data.shape == tracings.data.shape
    assert tracings.data.any((1, 2)).tolist() == [True] * 20 + [False] * 4
    leaves, points = ViewerModel().open_sample("napari-robust-templates", "traced_leaves")
    assert len(leaves.data) == 24 and set(points.data[:, 0]) == set(range(20))
    np.testing.assert_allclose(points.data[10:20, 1:], rt.samples.traced_examples("leaf", 2).landmarks[1])
