"""Probabilities, intervals and ellipses mean what they say."""

import numpy as np
import pytest
from scatter import crowded, observe, scatter, waves, within_ellipses

import napari_robust_templates as rt


@pytest.fixture(scope="module", params=[2, 3], ids=["2-D", "3-D"])
def crowds(request):
    truths = [crowded(seed, request.param) for seed in range(8)]
    return [(truth, rt.match_points(*truth.sets)) for truth in truths]


@pytest.fixture(scope="module")
def drawn():
    truth = scatter(300, noise=0.06)
    return truth, rt.match_points(*truth.sets).sample(400)


def assert_calibrated(chances, happened, edges):
    """In each bin, to three standard errors and 0.03."""
    chances, happened = np.concatenate(chances), np.concatenate(happened)
    for number in range(1, len(edges)):
        inside = np.digitize(chances, edges) == number
        said = chances[inside].mean()
        assert inside.sum() > 30
        assert happened[inside].mean() == pytest.approx(
            said, abs=0.03 + 3 * np.sqrt(said * (1 - said) / inside.sum())
        )


@pytest.mark.usually("2-D")
def test_pairs_are_right_as_often_as_their_probability_says(crowds):
    chances = [match.probability for _, match in crowds]
    right = [truth.right(match.pairs) for truth, match in crowds]
    assert_calibrated(chances, right, [0.3, 0.6, 0.8, 0.95, 1.01])


def test_points_are_alone_as_often_as_their_probability_says(crowds):
    edges = [0, 0.05, 0.3, 0.7, 1.01]
    assert_calibrated([m.source_unmatched for _, m in crowds], [t.partner < 0 for t, _ in crowds], edges)
    alone = [~np.isin(np.arange(len(truth.target)), truth.partner) for truth, _ in crowds]
    assert_calibrated([match.target_unmatched for _, match in crowds], alone, edges)


def test_the_probabilities_add_up(crowds):
    for _, match in crowds:
        assert (1 - match.source_unmatched).sum() == pytest.approx((1 - match.target_unmatched).sum(), abs=1)
        assert (match.probability + match.source_unmatched[match.pairs[:, 0]]).max() < 1.001
        assert (match.probability + match.target_unmatched[match.pairs[:, 1]]).max() < 1.01


def test_the_warps_uncertainty_is_the_size_of_its_error(crowds):
    scores = [(m.warp(t.source) - t.warp(t.source)) / m.uncertainty[:, None] for t, m in crowds]
    assert 0.7 < np.concatenate(scores).std() < 1.4


def test_sampled_probabilities_are_calibrated_too():
    truth = crowded(0, count=1500)
    posterior = rt.match_points(*truth.sets).sample(120)
    assert_calibrated([posterior.probability], [truth.right(posterior.pairs)], [0.3, 0.6, 0.85, 1.01])


@pytest.mark.parametrize(("prior", "ndim"), [("bspline", 2), ("bspline", 3), ("affine", 2)])
def test_ellipses_hold_the_true_places(prior, ndim):
    held = []
    for seed in range(10 if prior == "affine" else 4):
        truth = scatter(350, ndim, seed, bend=0.02 * (prior != "affine"))
        posterior = rt.match_points(*truth.sets, prior).sample(80, chains=2)
        places = truth.warp(truth.source)
        held.append(
            [within_ellipses(places, *posterior.ellipses(truth.source, p)).mean() for p in (0.5, 0.95)]
        )
    half, most = np.mean(held, 0)
    assert 0.3 < half < 0.75
    assert most > 0.87


def test_ellipses_grow_away_from_the_points(drawn):
    truth, posterior = drawn
    inside, outside = np.linalg.norm(posterior.ellipses([truth.source.mean(0), (-4, -4)])[1], axis=2)
    assert outside.min() > 3 * inside.max()
    assert inside[0] >= inside[1]


def test_intervals_hold_the_truth_and_are_narrow(drawn):
    truth, posterior = drawn
    centre = truth.source.mean(0)
    for measure, true, width in [
        ("pairs", len(truth.pairs), 15),
        ("noise", 0.06, 0.015),
        (lambda warp: warp(centre), truth.warp(centre), 0.1),
    ]:
        low, high = posterior.interval(measure, 0.99)
        assert np.all((low <= true) & (true <= high) & (high - low < width))
    assert np.ptp(posterior.interval("noise", 0.5)) < 0.5 * np.ptp(posterior.interval("noise", 0.99))


def test_the_draws_agree_with_em_on_an_easy_match(drawn):
    truth, posterior = drawn
    assert truth.f1(posterior) > 0.95
    assert abs(posterior.source_unmatched - posterior.fit.source_unmatched).mean() < 0.02
    assert np.median(posterior.uncertainty / posterior.fit.uncertainty) == pytest.approx(1, abs=0.2)


def test_the_default_draws_converge_on_an_easy_match():
    posterior = rt.match_points(*scatter(200).sets).sample()
    assert posterior.verdict.ok, posterior.verdict


def test_arviz_gets_chains_and_draws(drawn):
    group = drawn[1].to_arviz()["posterior"]
    assert (group.sizes["chain"], group.sizes["draw"]) == (4, 100)
    assert float(group["noise"].mean()) == pytest.approx(0.06, rel=0.15)


def test_the_seed_decides_the_draws(drawn):
    truth, posterior = drawn
    first, again, other = (posterior.sample(20, seed) for seed in (1, 1, 2))
    np.testing.assert_array_equal(first.warps[-1](truth.source), again.warps[-1](truth.source))
    np.testing.assert_array_equal(first.probability, again.probability)
    assert (first.traces["noise"] != other.traces["noise"]).all()


def test_a_set_too_large_to_fit_whole_is_sampled():
    truth = scatter(24_000, bend=0.005)
    posterior = rt.match_points(*truth.sets).sample(20, chains=2)
    assert truth.f1(posterior) > 0.97
    assert np.mean(posterior.interval("pairs")) == pytest.approx(len(truth.pairs), rel=0.02)


@pytest.mark.parametrize(
    "ask",
    [
        lambda posterior: posterior.interval("area"),
        lambda posterior: posterior.interval("noise", 95),
        lambda posterior: posterior.ellipses([[1, 2]], 0),
        lambda posterior: posterior.ellipses([[1, 2, 3]]),
        lambda posterior: posterior.ellipses([[1, np.nan]]),
        lambda posterior: posterior.sample(3),
    ],
)
def test_bad_questions_are_refused(drawn, ask):
    with pytest.raises(rt.InputError):
        ask(drawn[1])


def test_probabilities_hold_in_tight_clusters():
    said, right = [], []
    for seed in range(6):
        rng = np.random.default_rng(seed)
        points = (rng.uniform(0, 200, (8, 1, 2)) + 3 * rng.normal(size=(8, 20, 2))).reshape(-1, 2)
        truth = observe(points, waves(points, rng, 0.01), rng, noise=0.7)
        match = rt.match_points(*truth.sets)
        said.append(match.probability), right.append(truth.right(match.pairs))
    assert np.concatenate(said).mean() == pytest.approx(np.concatenate(right).mean(), abs=0.05)
