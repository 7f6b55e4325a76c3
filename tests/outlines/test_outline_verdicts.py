"""The verdict passes good fits, and says what is wrong with others."""

import numpy as np
import pytest
from phantoms import BALL, BLOB, DISC, SIZE, VOLUME, Lobed, boundary_error, noisy, render
from scipy import ndimage

from napari_robust_templates import Template, fit_template
from napari_robust_templates.outlines.target import OutlineTarget

START = Template.circle((33, 35), 14)
CLEAN = render(BLOB, SIZE)


@pytest.mark.parametrize("sigma", [0.01, 0.1, 0.4])
def test_good_fits_pass(sigma):
    fits = [fit_template(noisy(CLEAN, sigma, seed), START) for seed in range(20)]
    assert [fit.verdict.reasons for fit in fits] == [()] * 20
    assert min(fit.supported for fit in fits) > 0.75


def test_good_posteriors_pass():
    curve = fit_template(noisy(CLEAN, 0.1), START).sample()
    assert curve.verdict.ok and curve.diagnostics.max_rhat < 1.02 and curve.diagnostics.min_ess > 400
    surface = fit_template(noisy(render(BALL, VOLUME), 0.1), Template.sphere((14, 15, 15), 7)).sample(400)
    assert surface.verdict.ok, surface.verdict


@pytest.mark.parametrize("likelihood", ["auto", "levels", "ridge", "nearest_edge", "conditioned_edge"])
def test_noise_alone_is_no_object(likelihood):
    for seed in range(15):
        fit = fit_template(noisy(0 * CLEAN, seed=seed), START, likelihood=likelihood)
        assert not fit.verdict.ok and "No object" in str(fit.verdict), seed


def test_a_posterior_keeps_the_reasons_of_its_fit():
    fit = fit_template(noisy(0 * CLEAN), START)
    assert set(fit.sample(200).verdict.reasons) >= set(fit.verdict.reasons) != set()


def smooth_noise(seed, width):
    field = ndimage.gaussian_filter(noisy(0 * CLEAN, 1, seed), width)
    return field / field.std()


@pytest.mark.parametrize("background", ["ramp", "straight edge", "clouds"])
def test_a_background_with_no_object_is_not_ok(background):
    columns = np.indices(SIZE)[1]
    for seed in range(10):
        clean = {"ramp": columns / 30, "straight edge": columns > 44, "clouds": smooth_noise(seed, 2)}
        assert not fit_template(noisy(clean[background], seed=100 + seed), START).verdict.ok, seed


@pytest.mark.parametrize("lost", ["missing", "beyond the border"])
def test_too_little_supported_boundary(lost):
    image = noisy(CLEAN)
    image[27:] = np.nan
    fit = fit_template(image if lost == "missing" else image[:27], START)
    assert not fit.verdict.ok and "of the outline lies on an edge" in str(fit.verdict)
    assert 0.25 < fit.supported < 0.55


def test_structure_nearly_as_strong_as_the_edge_makes_a_poor_fit():
    images = [noisy(CLEAN + 0.5 * smooth_noise(seed, 1.5), seed=100 + seed) for seed in range(20)]
    verdicts = [fit_template(image, START).verdict for image in images]
    assert sum(not verdict.ok for verdict in verdicts) >= 18
    assert sum("The fit is poor" in str(verdict) for verdict in verdicts) >= 14


def test_a_shape_far_from_the_template_is_either_found_or_not_ok():
    for seed, lobes in enumerate([3, 4, 5, 6, 7, 8]):
        star = Lobed(DISC.centre, 17, {lobes: (0.55, seed)})
        fit = fit_template(noisy(render(star, SIZE), seed=seed), START)
        assert boundary_error(fit.vertices, star) < 0.5 or not fit.verdict.ok, lobes


def test_pins_that_contradict_each_other():
    fit = fit_template(noisy(CLEAN), START, pins=[(45, 36.6), (50, 36.6)])
    assert not fit.verdict.ok and "pin" in str(fit.verdict)


def test_chains_that_disagree(monkeypatch):
    fit, parameters = fit_template(noisy(CLEAN), START), OutlineTarget.parameters

    def first_chain_astray(self, position, labels):
        values, changes = parameters(self, position, labels)
        if len(position) == 4:  # the untempered replicas, as they are turned into outlines
            values[0, -self.state.size] += 0.02
        return values, changes

    assert fit.sample(400).verdict.ok
    monkeypatch.setattr(OutlineTarget, "parameters", first_chain_astray)
    posterior = fit.sample(400)
    assert posterior.diagnostics.max_rhat > 1.2
    assert not posterior.verdict.ok and "chains disagree" in str(posterior.verdict)


def test_too_few_draws_are_not_ok():
    posterior = fit_template(noisy(CLEAN), START).sample(20)
    assert posterior.fit.verdict.ok and not posterior.verdict.ok and "take more" in str(posterior.verdict)


@pytest.mark.parametrize("mean", [10.0, 10.3])
def test_noise_finer_than_the_grey_levels_is_no_object(mean):
    images = [np.random.default_rng(seed).normal(mean, 0.4, SIZE).round() for seed in range(30)]
    assert sum(fit_template(image, Template.circle((32, 36), 10)).verdict.ok for image in images) <= 1


def test_a_wall_with_no_edge_of_its_own_is_not_excused_by_the_other():
    walls = Template.nested(Template.circle(DISC.centre, 15), Template.circle(DISC.centre, 7))
    assert not fit_template(noisy(render(DISC, SIZE)), walls).verdict.ok
