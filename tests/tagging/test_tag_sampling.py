"""The posterior of tracks: its gradient, its Gaussian approximation, and its chains."""

from dataclasses import replace

import numpy as np
import pytest
from known_hearts import heart, sampled, tracked

import napari_robust_templates as rt
from napari_robust_templates.tagging.posterior import MEASURES
from napari_robust_templates.tagging.target import TagTarget

SMALL = {"frames": 4, "radius": 13.0, "side": 64, "snr": 10.0}


def dense_precision(model):
    design = np.kron(model.modes.space, model.modes.time)
    first, second, between = (design.T * part.ravel() @ design for part in model.sites.curvature)
    return np.block([[first, between], [between, second]]) + np.eye(2 * design.shape[1])


@pytest.mark.parametrize("pinned", [False, True])
def test_the_targets_gradient_is_its_finite_difference(pinned):
    truth, tracks = heart(**SMALL), tracked(**SMALL)
    if pinned:
        tracks = rt.track_tags(truth.cine, truth.myocardium, pinned=[3, 2, *(tracks.positions[2, 3] + 0.5)])
    target, rng = TagTarget(tracks.model), np.random.default_rng(0)
    position, direction = 2 * rng.standard_normal((2, 6, target.size))
    labels, step = target.first_labels(6, rng), 1e-3
    here, ahead, behind = (target.evaluate(position + k * step * direction, labels) for k in (0, 1, -1))
    slopes = np.vecdot(here.prior_gradient + here.data_gradient, direction)
    np.testing.assert_allclose((ahead.cost(1) - behind.cost(1)) / (2 * step), slopes, rtol=2e-3, atol=0.02)


def test_the_chains_coordinates_whiten_the_posterior(monkeypatch):
    monkeypatch.setattr("napari_robust_templates.tagging.target._AT_ONCE", 16)
    model = tracked(**SMALL).model
    target = TagTarget(model)
    root = (target.white(np.eye(target.size)) - model.white).reshape(target.size, -1)
    sizes = np.linalg.eigvalsh(root @ dense_precision(model) @ root.T)
    assert sizes[0] > 0.5 and sizes[-1] < 1.5


def test_gaussian_draws_have_the_dense_posterior_covariance():
    model, count = tracked(**SMALL).model, 1500
    modes = replace(model.modes, edges=0 * model.modes.edges)
    model = replace(model, modes=modes)
    # The design on which the fit was made, and some features that it hardly sees.
    quads = modes.space @ np.linalg.pinv(modes.features / modes.spreads[:, None]) / modes.spreads
    probes = np.concatenate([quads[::3], np.eye(len(modes.spreads))[::9]])
    seen = np.kron(np.eye(2), np.kron(probes @ modes.features, modes.time[1:]))
    unseen = probes @ (np.diag(modes.spreads**2) - modes.features @ modes.features.T) @ probes.T
    covariance = seen @ np.linalg.solve(dense_precision(model), seen.T)
    covariance += np.kron(np.eye(2), np.kron(unseen, modes.time[1:] @ modes.time[1:].T))
    draws = (probes @ model.gaussian_draws(count, np.random.default_rng(0)))[..., 1:].reshape(count, -1)
    spreads = np.sqrt(covariance.diagonal())
    scores = (draws - seen @ model.white.ravel()) / spreads
    assert abs(scores.mean(0)).max() < 5 / count**0.5
    assert abs(scores.T @ scores / count - covariance / np.outer(spreads, spreads)).max() < 0.16


def test_the_edges_widen_radial_strain_far_more_than_circumferential():
    tracks = tracked()
    modes = replace(tracks.model.modes, edges=0 * tracks.model.modes.edges)
    tables = [
        x.table.set_index(["measure", "segment"])
        for x in (tracks, replace(tracks, model=replace(tracks.model, modes=modes)))
    ]
    wide, narrow = (table.high - table.low for table in tables)
    assert wide["radial", 0] > 2 * narrow["radial", 0]
    assert wide["radial", 0] > 10 * wide["circumferential", 0]


def test_mcmc_agrees_with_laplace_where_the_tags_are_clear():
    tracks, posterior = tracked(), sampled()
    laplace, chains = (
        x.curves().query("measure == 'circumferential' and frame > 0") for x in (tracks, posterior)
    )
    widths = laplace.high - laplace.low
    assert np.median((chains.high - chains.low) / widths) == pytest.approx(1, abs=0.25)
    assert np.median(abs(chains.estimate - laplace.estimate) / widths) < 0.25
    assert posterior.label_probability[posterior.alive].mean() > 0.99
    assert posterior.diagnostics.max_rhat < 1.1


def test_the_same_seed_gives_the_same_draws():
    first, again, other = (tracked(**SMALL).sample(20, seed) for seed in (3, 3, 4))
    np.testing.assert_array_equal(first.coefficients, again.coefficients)
    np.testing.assert_array_equal(first.alive_probability, again.alive_probability)
    assert (first.coefficients != other.coefficients).mean() > 0.9
    assert first.options.seed == 3


def test_quads_die_and_intervals_widen_where_the_tags_are_wiped():
    changes = {"blank": (3, 5), "radius": 30.0, "side": 112}
    truth, posterior = heart(**changes), sampled(**changes)
    arms = posterior.positions[0] - truth.centre
    on_midwall = abs(np.hypot(*arms.T) - 29) < 3.5
    wiped = on_midwall & (abs(arms[:, 0]) < 0.35 * arms[:, 1])
    for result in (posterior.fit, posterior):
        assert result.alive_probability[3:6, wiped].mean() < 0.3
        assert result.alive_probability[:3, wiped].mean() > 0.9
        assert result.alive_probability[3:6, on_midwall & (arms[:, 1] < 0)].mean() > 0.9
    points = truth.centre + np.array([[0, 30], [0, -30]])
    assert posterior.supported(points)[4].tolist() == [False, True]
    low, high = posterior.interval("position", points)
    lost, seen = (high - low)[4].mean(1)
    assert lost > 1.2 * seen


@pytest.mark.parametrize("measure", MEASURES)
def test_a_named_interval_is_that_of_the_same_function(measure):
    posterior, points = sampled(), heart().midwall(3)
    posterior = replace(posterior, coefficients=posterior.coefficients[:12])

    def function(motion):
        if measure in ("position", "rotation"):
            return motion.displace(points) if measure == "position" else motion.rotation(points)
        strain = motion.strain(points)
        strain = strain.rate(posterior.fit.times) if measure.endswith("_rate") else strain
        return getattr(strain, measure.removesuffix("_rate"))

    low, high = posterior.interval(measure, points, 0.8)
    assert low.shape[:2] == (8, 3) and np.isnan(low).all() == measure.startswith("longitudinal")
    plain = np.array(posterior.interval(function, level=0.8))
    if measure not in ("position", "rotation"):  # strains are centred on the estimate
        drawn = function(replace(posterior.estimate, coefficients=posterior.coefficients))
        plain += function(posterior.estimate) - drawn.mean(0)
    np.testing.assert_allclose((low, high), plain, atol=0.1 * np.nan_to_num(high - low).max())


def test_intervals_at_many_points_keep_their_order():
    points = heart().midwall(300)
    low, high = sampled().interval("position", points)
    middle = sampled().displace(points)
    assert ((low <= middle + 1e-9) & (middle <= high + 1e-9)).all()


def test_sampled_positions_scatter_about_the_mean():
    posterior = sampled()
    assert posterior.sampled_positions.shape == (200, *posterior.positions.shape)
    spreads = posterior.sampled_positions.std(0)
    assert (abs(posterior.sampled_positions.mean(0) - posterior.positions) < 0.4 * spreads).all()
    assert posterior.to_arviz().posterior["alive"].shape == (4, 50)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: sampled().interval("area", [[40, 40]]), "measure must be one of"),
        (lambda: sampled().interval(np.zeros((3, 2))), "measure must be one of"),
        (lambda: sampled().interval("radial"), "points"),
        (lambda: sampled().interval("radial", [[40, 40]], 95), "level"),
        (lambda: tracked().sample(3), "draws"),
        (lambda: tracked(slices=3).sample(seed=-1), "seed"),
    ],
)
def test_bad_requests_are_refused(call, message):
    with pytest.raises(rt.InputError, match=message):
        call()
