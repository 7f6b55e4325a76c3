"""Open curves fitted to simulated lines and edges, from their two ends."""

import numpy as np
import pytest
from free_phantoms import BOW, ESS, PLANE, SPIRAL, length_of, misses, ridge, step, stick
from phantoms import fewest_hits, noisy

import napari_robust_templates as rt

BRIGHT = rt.likelihoods.Ridge(polarity="bright")
ARC, SMALL = 0.5 * BOW, (56, 72)


def between_ends(line, ends="fixed"):
    return rt.Template.open_curve(line[[0, -1]], ends)


def check(fit, line, likelihood, error=0.25):
    assert fit.verdict.ok and fit.likelihood == (likelihood,), fit
    assert misses(fit.vertices, line).mean() < error
    assert fit.table.loc["length", "estimate"] == pytest.approx(length_of(line), abs=1.5)


def test_a_bow_is_followed_past_a_gap_and_brighter_crossings():
    image = ridge(BOW, PLANE, hidden=(0.3, 0.39)) + 1.5 * stick((10, 60), (110, 130), PLANE)
    fit = rt.fit_template(noisy(image, 0.2), between_ends(BOW))
    check(fit, BOW, "bright ridge", 0.15)
    np.testing.assert_allclose(fit.vertices[[0, -1]], BOW[[0, -1]], atol=0.05)
    assert fit.weights[round(0.345 * len(fit.weights))] < 0.3 < 0.8 < fit.supported


@pytest.mark.parametrize(
    ("name", "image"), [("dark ridge", -ridge(ESS, PLANE, 2.5)), ("edge", step(ESS, PLANE))]
)
def test_the_kind_of_feature_is_chosen(name, image):
    check(rt.fit_template(noisy(image, 0.2), between_ends(ESS)), ESS, name)


def test_an_edge_is_bright_on_its_left():
    image = noisy(step(0.5 * ESS, SMALL), 0.1)
    bright, dark = (
        rt.fit_template(image, between_ends(0.5 * ESS), likelihood=rt.likelihoods.Levels(polarity=side))
        for side in ("bright", "dark")
    )
    assert bright.verdict.ok and not dark.verdict.ok


def test_free_ends_grow_and_shrink_to_a_spiral_in_thick_slices():
    image = noisy(ridge(SPIRAL, (24, 49, 49), spacing=(2, 1, 1)), 0.2)
    beyond = SPIRAL[-1] + 150 * (SPIRAL[-1] - SPIRAL[-2])
    fit = rt.fit_template(image, rt.Template.open_curve([SPIRAL[500], beyond], "free"), (2, 1, 1))
    check(fit, SPIRAL, "bright ridge")
    np.testing.assert_allclose(fit.vertices[[0, -1]], SPIRAL[[0, -1]], atol=1)


def test_a_free_end_that_leaves_the_image_is_doubted():
    template = rt.Template.open_curve(ARC[[0, 1500]], ("fixed", "free"))
    fit = rt.fit_template(noisy(ridge(ARC, SMALL), 0.1)[:, :50], template, likelihood=BRIGHT)
    assert "last end" in str(fit.verdict) and "first end" not in str(fit.verdict)


def test_a_pin_picks_the_fainter_branch_and_holds_every_draw(tmp_path):
    image = noisy(0.7 * ridge(ARC, SMALL) + stick(ARC[0], ARC[-1], SMALL), 0.05)
    pin = ARC[1500] + (1, 0)
    fit = rt.fit_template(image, between_ends(ARC), likelihood=BRIGHT, pins=[pin])
    assert np.median(misses(fit.vertices, ARC)) < 0.2
    posterior = rt.load(fit.save(tmp_path / "curve")).sample(40)
    assert max(misses(pin[None], draw)[0] for draw in posterior.vertices) < 0.2
    assert posterior.fit.template.ends == ("fixed", "fixed")


def test_intervals_and_bands_cover():
    clean, trials, hits = ridge(ARC, SMALL), 6, []
    for seed in range(trials):
        fit = rt.fit_template(noisy(clean, 0.3, seed), between_ends(ARC), likelihood=BRIGHT)
        posterior = fit.sample(100, temperatures=1)
        low, high = posterior.interval("length")
        widths = np.linalg.norm(np.diff(posterior.envelopes()[0], axis=0)[0], axis=1) / 2
        assert high - low < 2 and np.median(widths) < 0.9
        hits.append([low <= length_of(ARC) <= high, (misses(fit.vertices, ARC) < widths).all()])
    assert np.sum(hits, 0).min() >= fewest_hits(trials, 0.95)


def test_the_unit_and_the_gain_change_nothing():
    image = noisy(ridge(ARC, SMALL), 0.2)
    fit = rt.fit_template(image, between_ends(ARC), likelihood=BRIGHT)
    other = rt.fit_template(300 * image + 9, between_ends(1e-6 * ARC), 1e-6, likelihood=BRIGHT)
    assert misses(1e6 * other.vertices, fit.vertices).max() < 0.05


@pytest.mark.parametrize("ends", ["fixed", "free"])
def test_noise_is_not_a_line(ends):
    assert not rt.fit_template(noisy(np.zeros(SMALL), 1), between_ends(ARC, ends)).verdict.ok


@pytest.mark.parametrize(
    ("points", "ends", "options", "words"),
    [
        ([(5, 5)], "fixed", {}, "points must be 2 to"),
        ([(5, 5), (5, 5)], "fixed", {}, "no length"),
        ([(5, 5), (5, 7)], "fixed", {}, "pixels across"),
        ([(5, 5), (5, 40)], "loose", {}, "ends must be"),
        ([(5, 5), (5, 40)], "fixed", {"psf_sigma": 1}, "psf_sigma does not apply"),
        ([(5, 5), (5, 40)], "fixed", {"likelihood": "nearest_edge"}, "likelihood must be"),
        ([(5, 5), (5, 40)], "fixed", {"pins": [(500, 5)]}, "pins"),
        ([(5, 5, 5), (5, 5, 18)], "fixed", {"likelihood": "levels"}, "no two sides"),
    ],
)
def test_what_cannot_work_is_refused(points, ends, options, words):
    image = noisy(np.zeros(SMALL if len(points[0]) == 2 else (20, 20, 20)))
    with pytest.raises(rt.InputError, match=words):
        rt.fit_template(image, rt.Template.open_curve(points, ends), **options)
