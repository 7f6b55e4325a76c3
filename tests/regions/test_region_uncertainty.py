"""The sampler against direct integration, and intervals against simulated truth."""

import numpy as np
import pytest
from known_regions import (
    CENTRES,
    DISCS,
    HEIGHTS,
    LIGHT,
    MASK,
    SHAPE,
    SIGMA,
    ball,
    dice,
    nearest_rows,
    photons,
    plain,
)

import napari_robust_templates as rt
from napari_robust_templates.core import running
from napari_robust_templates.regions.level_sets import move_knots, move_objects
from napari_robust_templates.regions.sampling import Sampler


def _small():
    regions = rt.segment_regions(photons(25.0 * ball((32, 32), (15.3, 16.1), 3.5)), SIGMA)
    (layer,) = regions.layers
    evidence = regions.evidence(layer)

    def cost(outwards, gain=1.0):
        light = gain * layer.amplitude * layer.cover(outwards)
        return (evidence.weights * (evidence.data - regions.psf.seen(light)) ** 2).sum() / 2

    return Sampler(layer, evidence, regions.picture, regions.doubts[0]), cost


def _assert_moments(draws, nodes, costs):
    mass = np.exp(costs.min() - costs).ravel()
    mean = np.average(nodes.ravel(), weights=mass)
    spread = np.average((nodes.ravel() - mean) ** 2, weights=mass) ** 0.5
    assert np.mean(draws) == pytest.approx(mean, abs=0.1 * spread)
    assert np.std(draws) == pytest.approx(spread, rel=0.06)


def test_object_moves_sample_the_posterior_of_shift_and_height():
    (sampler, cost), rng, draws = _small(), np.random.default_rng(0), []
    chain, stage = sampler.chain(), sampler.stage
    for _ in range(12_000):
        move_objects(stage, chain, 1.5 * sampler.doubts.roots @ rng.normal(size=2), rng.exponential(size=1))
        draws.append((chain.shifts[0], np.log(chain.gains[0])))
    shifts, lifts = np.meshgrid(np.linspace(-2, 2, 61), np.linspace(-1, 1, 61))
    costs = np.vectorize(cost)(shifts, np.exp(lifts))
    costs += (shifts / stage.spread) ** 2 / 2 + (lifts / stage.height_spread) ** 2 / 2
    for own, nodes in zip(np.transpose(draws), (shifts, lifts), strict=True):
        _assert_moments(own, nodes, costs)


def test_knot_moves_sample_the_posterior_of_a_tent():
    (sampler, cost), rng, draws = _small(), np.random.default_rng(0), []
    chain, stage = sampler.chain(), sampler.stage
    places = stage.knots - stage.reach
    knot = abs(np.linalg.norm(places - (0, 15.3, 16.1), axis=1) - 3.5).argmin()
    only = np.arange(len(places)) == knot
    for _ in range(8000):
        move_knots(stage, chain, only * rng.normal(0, 1.5), only * rng.exponential())
        draws.append(chain.knots[knot])
    tent = (
        (1 - abs(np.moveaxis(np.indices((1, 32, 32)), 0, -1) - places[knot]) / stage.stretch).clip(0).prod(-1)
    )
    nodes = np.linspace(-5, 5, 201)
    _assert_moments(
        draws,
        nodes,
        np.array([cost(-node * tent) for node in nodes]) + (nodes / stage.spreads[knot]) ** 2 / 2,
    )


def test_intervals_and_regions_hold_the_truth():
    truth = {"area": DISCS.sum((1, 2)), "intensity": HEIGHTS / 3}
    held, whole, undecided = [], [], []
    for seed in range(6):
        regions = rt.segment_regions(photons(LIGHT / 3, seed=seed), SIGMA)
        for table in map(nearest_rows, (regions.table, regions.posterior.table)):
            held.append([(table[f"{k}_low"] <= v) & (v <= table[f"{k}_high"]) for k, v in truth.items()])
            assert (table["area_sd"] < 0.12 * table["area"]).all()
        inner, outer = regions.region(0.95)
        wrong = (MASK & ~outer) | (inner & ~MASK)
        whole += [not (wrong & ball(SHAPE, centre, 20)).any() for centre in CENTRES]
        undecided.append((outer & ~inner).sum() / MASK.sum())
    assert np.reshape(held, (6, 2, 2, 6)).mean((0, 3)).min() >= 30 / 36
    assert sum(whole) >= 30 and max(undecided) < 1


def test_fibres_as_thin_as_the_blur_have_wide_intervals():
    scene = rt.samples.blurred_fibres(
        3, snr=4, psf_sigma=(3, 1.5, 1.5), spacing=(2, 1, 1), shape=(16, 64, 64)
    )
    volume = rt.segment_regions(scene.image, scene.psf_sigma, scene.spacing).summary.loc["volume"]
    assert volume["low"] < 2 * scene.mask.sum() < volume["high"] < 3 * volume["low"]


def test_summaries_of_a_posterior():
    posterior = plain().posterior
    assert posterior.verdict.ok and posterior.values("area").shape == (6, 200)
    np.testing.assert_allclose(np.mean(list(posterior.masks()), 0), posterior.probability(), atol=1e-6)
    assert min(dice(posterior.mpm(), MASK), dice(posterior.baddeley(), MASK)) > 0.97
    (inner, outer), (likely, possible) = posterior.region(0.99), posterior.region(0.5)
    assert (inner <= likely).all() and (possible <= outer).all() and (possible != outer).any()
    within = [((inner <= mask) & (mask <= outer)).all() for mask in posterior.masks()]
    assert np.mean(within) > 0.9


def test_the_fast_band_is_the_narrower():
    (inner, outer), (sure, possible) = plain().band(), plain().region()
    assert (inner <= plain().mask).all() and (plain().mask <= outer).all()
    assert 0 < (outer & ~inner).sum() < (possible & ~sure).sum()


def test_a_seed_gives_the_same_draws_on_one_thread(monkeypatch):
    first = plain().sample(20, 3).probability()
    monkeypatch.setattr(running, "thread_count", lambda: 1)
    assert np.array_equal(plain().sample(20, 3).probability(), first)
    assert not np.array_equal(plain().sample(20, 4).probability(), first)


def test_colocalisation(tmp_path):
    spots = [ball(SHAPE, centre, 3) for centre in (*CENTRES[:3], (48, 44))]
    other = rt.segment_regions(photons(60.0 * np.any(spots, 0), seed=1), SIGMA)
    result = rt.load(rt.colocalise(other, plain()).save(tmp_path / "both"))
    table, share = result.table, np.sum(spots[:3]) / MASK.sum()
    assert table["estimate"]["first_in_second_by_number"] == 0.75
    assert table["estimate"]["second_in_first_by_number"] == 0
    assert table["estimate"]["first_in_second_by_chance"] == pytest.approx(MASK.mean(), rel=0.05)
    assert table["low"]["first_in_second_by_size"] < 0.75 < table["high"]["first_in_second_by_size"]
    assert table["estimate"]["second_in_first_by_size"] == pytest.approx(share, rel=0.25)
    assert result.objects()["probability"].tolist()[:4] == [1, 1, 1, 0]
    with pytest.raises(rt.InputError, match="share one shape"):
        rt.colocalise(other, rt.segment_regions(photons(LIGHT), 2 * SIGMA, 2.0))
