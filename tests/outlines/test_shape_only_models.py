"""Trained shapes fitted with the built-in likelihoods."""

from functools import cache

import numpy as np
import pytest
from free_phantoms import ridge, spots
from phantoms import noisy
from scipy import ndimage
from skimage.draw import polygon2mask

import napari_robust_templates as rt


@cache
def model_of(kind):
    examples = rt.samples.traced_examples(kind, 8)
    return rt.train_model(examples.masks, spacing=examples.spacing)


def rings(count, seed=0):
    """Sixteen landmarks round an egg, and one inside it."""
    rng, angles = np.random.default_rng(seed), np.linspace(0, 2 * np.pi, 16, endpoint=False)
    radii = 22 + 4 * np.cos(angles) + rng.normal(4, 1.5, (count, 1)) * np.cos(2 * angles)
    ring = radii[..., None] * np.column_stack([np.cos(angles), np.sin(angles)])
    return 40 + np.concatenate([ring, rng.normal((8, 3), 1.5, (count, 1, 2))], axis=1)


@pytest.mark.parametrize(("kind", "least_dice"), [("hand", 0.98), ("bean", 0.93)])
@pytest.mark.usually("hand-0.98")
def test_one_click_finds_a_shape_that_is_not_convex(kind, least_dice):
    model, unseen = model_of(kind), rt.samples.traced_examples(kind, 3, seed=1, tracer_error=False)
    fit = rt.fit_template(
        unseen.images[2], model.template(unseen.centres[2] + 0.1 * model.poses.size), unseen.spacing
    )
    found, truth, size = fit.mask(), unseen.masks[2] > 0, fit.table.iloc[0]
    assert fit.verdict.ok and 2 * (found & truth).sum() / (found.sum() + truth.sum()) > least_dice
    assert size["low"] < truth.sum() * np.prod(unseen.spacing) < size["high"] < 1.4 * size["low"]


def test_noise_and_another_object_are_doubted():
    other = rt.samples.traced_examples("worm", 1)
    for image in (other.images[0], noisy(np.zeros((144, 144)))):
        assert not rt.fit_template(
            image, model_of("hand").template(other.centres[0]), likelihood="levels"
        ).verdict.ok


def test_joined_landmarks_use_edges_and_the_rest_spots():
    model, truth = rt.train_model(rings(12), joins=[[*range(16), 0]]), rings(1, seed=1)[0]
    inside = ndimage.gaussian_filter(polygon2mask((80, 80), truth[:16]).astype(float), 1)
    fit = rt.fit_template(noisy(inside + spots(truth[16:], (80, 80))), model.template((43, 38)))
    errors = np.linalg.norm(fit.vertices - truth, axis=1)
    assert fit.verdict.ok and errors[:16].mean() < 1 and errors[16] < 0.3


def test_landmarks_with_no_joins_use_spots():
    truth = rings(1, seed=1)[0]
    fit = rt.fit_template(noisy(spots(truth, (80, 80), 1.3)), rt.train_model(rings(12)).template((43, 38)))
    assert fit.verdict.ok and fit.likelihood == ("bright spot",) and abs(fit.vertices - truth).max() < 0.4


def test_a_named_likelihood_replaces_the_trained_one():
    def line(bend):
        along = np.linspace(0, 1, 300)
        return np.column_stack([40 - bend * np.sin(np.pi * along) + 6 * along**3, 10 + 50 * along])

    lines = [line(bend) for bend in np.linspace(12, 22, 6)]
    images = [noisy(ridge(own, (60, 70)), seed=seed) for seed, own in enumerate(lines)]
    template = rt.train_model(lines, images, kind="curves").template((32, 36))
    fit = rt.fit_template(-images[2], template, likelihood="ridge")
    assert fit.verdict.ok and fit.likelihood == ("dark ridge",)
    with pytest.raises(rt.InputError, match="psf_sigma does not apply"):
        rt.fit_template(images[2], template, psf_sigma=1)
