"""Fitted outlines as training examples."""

import numpy as np
import pytest

import napari_robust_templates as rt
from napari_robust_templates.layers import fitted_examples
from napari_robust_templates.layers.fitted_examples import examples_from_fits
from napari_robust_templates.trained.example_set import all_pixels

CENTRES = np.array([(20, 20), (22, 52), (20, 84), (2, 116)])  # the border cuts the last


@pytest.fixture(scope="module")
def field():
    distances = np.linalg.norm(np.moveaxis(np.indices((44, 136)), 0, -1)[:, :, None] - CENTRES, axis=-1)
    labels = (distances.argmin(-1) + 1) * (distances.min(-1) < 8)
    noise = np.random.default_rng(0).normal(0, 0.1, (2, *labels.shape))
    image = noise + np.array([0 * labels, labels > 0])
    return image, rt.refine_labels(image, labels, spacing=0.5, channel_axis=0, channels=1)


def test_each_whole_object_comes_with_its_own_pixels_in_the_fitted_channel(field):
    image, objects = field
    examples = examples_from_fits(objects)
    assert examples.names == ["1", "2", "3"] and "Left out 1" in examples.note
    for shape, picture, centre in zip(examples.shapes, examples.images, CENTRES, strict=False):
        np.testing.assert_allclose(np.linalg.norm(shape.vertices - centre / 2, axis=1), 4, atol=0.5)
        (pixels,) = all_pixels(picture)
        row, col = np.rint(picture.grid.origin * 2).astype(int)
        np.testing.assert_allclose(pixels, image[1, row:, col:][: len(pixels), : pixels.shape[1]], atol=1e-6)


def test_many_are_thinned_and_too_few_are_refused(field, monkeypatch):
    objects = field[1]
    monkeypatch.setattr(fitted_examples, "MOST_FITS", 2)
    examples = examples_from_fits([objects])
    assert len(examples.shapes) == 2 and "Took 2 of 3" in examples.note
    with pytest.raises(rt.InputError, match="fits: 1 of the 2 outlines"):
        examples_from_fits(objects.reject(1).reject(2))
    with pytest.raises(rt.InputError, match=r"fits must be.*ndarray"):
        examples_from_fits([field[0]])
