"""Labelled landmarks fitted to simulated spots."""

import numpy as np
import pytest
from free_phantoms import constellation, spots
from phantoms import noisy

import napari_robust_templates as rt


def test_missing_and_stray_spots_are_survived_with_honest_spreads():
    errors, weights = [], []
    for seed in range(5):
        image, points, truth = constellation(seed, missing=2, strays=10)
        fit = rt.fit_template((-1) ** seed * image, rt.Template.from_landmarks(points))
        assert fit.verdict.ok and fit.likelihood == (("bright spot", "dark spot")[seed % 2],)
        assert abs(fit.vertices - truth)[2:].max() < 0.5 and fit.psf_sigma[0, 0] == pytest.approx(
            1.8, rel=0.15
        )
        assert fit.uncertainty[:2].min() > 3 * np.median(fit.uncertainty[2:])
        errors.append((fit.vertices - truth) / np.sqrt(np.einsum("ndd->nd", fit.covariances)))
        weights.append(fit.weights)
    assert 0.88 < (abs(np.array(errors)) < 1.96).mean() < 0.995
    assert np.mean(weights, 0)[:2].max() < 0.3 and np.mean(weights, 0)[2:].min() > 0.8


def test_names_reach_the_table_of_a_saved_posterior_in_3d(tmp_path):
    image, points, truth = constellation(0, ndim=3, count=6, strays=3)
    fit = rt.fit_template(image[::2], rt.Template.from_landmarks(points, list("abcdef")), (2, 1, 1))
    table = rt.load(fit.sample(40).save(tmp_path / "spots")).table
    assert fit.verdict.ok and abs(fit.vertices - truth).max() < 0.6
    assert table.loc["c_y", "estimate"] == pytest.approx(truth[2, 1], abs=0.5)


def test_two_landmarks_never_share_a_spot_and_a_pin_takes_one():
    points = np.array([(15, 15), (15, 60), (60, 15), (60, 60), (35, 20), (38, 45), (38, 48.0)])
    image = noisy(spots(points[:6], (80, 80)))
    fit = rt.fit_template(image, rt.Template.from_landmarks(points + 2), pins=[(34, 21)])
    assert fit.weights[5] > 0.9 > 0.1 > fit.weights[6]
    np.testing.assert_allclose(fit.vertices[4], (34, 21), atol=0.05)


@pytest.mark.parametrize("strays", [0, 25])
def test_noise_and_unrelated_spots_are_doubted(strays):
    image, points, _ = constellation(1, missing=14, strays=strays)
    assert not rt.fit_template(image, rt.Template.from_landmarks(points)).verdict.ok


@pytest.mark.parametrize(
    ("points", "names", "options", "words"),
    [
        ([(5, 5), (9, 30)], None, {}, "points must be 3 to"),
        ([(5, 5), (9, 30), (5, 5)], None, {}, "0 and 2 are at the same place"),
        ([(5, 5), (9, 30), (30, 5)], ["a", "b"], {}, "2 names"),
        ([(5, 5), (9, 30), (30, 5)], ["a", "b", "a"], {}, "must all differ"),
        ([(5, 5), (9, 30), (30, 5)], None, {"prior": "cyclic_mrf"}, "prior does not apply"),
    ],
)
def test_what_cannot_work_is_refused(points, names, options, words):
    with pytest.raises(rt.InputError, match=words):
        rt.fit_template(noisy(np.zeros((40, 40))), rt.Template.from_landmarks(points, names), **options)
