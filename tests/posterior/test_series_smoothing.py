"""Smoothed series against dense Gaussian algebra, and by how often their intervals hold the truth."""

import numpy as np
import pytest
from scipy import stats

from napari_robust_templates.posterior import series
from napari_robust_templates.posterior.series import MOTIONS, smooth_series


def smooth(values, errors, motion, known=None, times=None, draws=200):
    """`values` is (frames,) or (frames, m). The draws have exactly the stated mean and spread."""
    rng, values = np.random.default_rng(0), np.reshape(values, (len(values), -1))
    noise = stats.zscore(rng.standard_normal((len(values), draws, values.shape[1])), 1)
    known = np.ones(len(values), bool) if known is None else known
    times = np.arange(len(values), dtype=float) if times is None else times
    return smooth_series(
        times, values, values[:, None] + np.reshape(errors, (-1, 1, 1)) * noise, known, motion, rng
    )


def dense_differences(times, motion):
    """Rows of unit variance under a walk, or a walk of the slope, in units of the median gap."""
    eye, gaps = np.eye(len(times)), np.diff(times) / np.median(np.diff(times))
    if motion == "drift":
        return np.diff(eye, axis=0) / np.sqrt(gaps)[:, None]
    if motion == "periodic":
        eye, gaps = np.vstack([eye, eye[:2]]), np.r_[gaps, 1, gaps[0]]
    slopes = np.diff(eye, axis=0) / gaps[:, None]
    return np.diff(slopes, axis=0) / np.sqrt((gaps[1:] + gaps[:-1]) / 2)[:, None]


@pytest.mark.parametrize("count", [4, 9, 12])
@pytest.mark.parametrize("motion", ["drift", "trend", "periodic"])
def test_the_banded_solution_is_the_dense_one(motion, count):
    rng = np.random.default_rng(count)
    times, errors = np.cumsum(rng.uniform(0.5, 2, count)), rng.uniform(0.2, 0.6, count)
    values, known = 5 + np.sin(times / 3) + errors * rng.standard_normal(count), np.arange(count) != 2
    precision, rows, level = known / errors**2, dense_differences(times, motion), values[known].mean()
    scale = np.sqrt(np.mean(np.diff(values[known]) ** 2) + np.median(errors[known]) ** 2)
    first_slope = dense_differences(times, "drift")[:1] / scale * (motion == "trend")
    scores, means, variances = [], [], []
    for size in scale * series._STEP_SIZES:
        prior = rows.T @ rows / size**2 + first_slope.T @ first_slope
        covariance = np.linalg.inv(prior + np.diag(precision))
        mean = covariance @ (precision * (values - level))
        volume = np.log(np.linalg.eigvalsh(prior)[1:]).sum() + np.linalg.slogdet(covariance)[1]
        scores.append((volume + mean @ (precision * (values - level))) / 2 + np.log(size))
        means.append(level + mean)
        variances.append(np.diag(covariance))
    chances = np.exp(scores - np.max(scores))
    chances /= chances.sum()
    mean = chances @ means
    spread = np.sqrt(chances @ (np.array(variances) + (means - mean) ** 2))

    centre, draws = smooth(values, errors, motion, known, times, 8000)
    np.testing.assert_allclose(centre[:, 0], mean, atol=1e-6)
    assert (abs(draws.mean(1)[:, 0] - mean) < 0.05 * spread).all()
    np.testing.assert_allclose(draws.std(1)[:, 0], spread, rtol=0.05)


def truths(kind, rng, frames=24, count=60):
    walk = rng.standard_normal((frames, count)).cumsum(0)
    phases = 2 * np.pi * (np.arange(frames)[:, None] / frames + rng.random(count))
    return {
        "walk": 0.7 * walk,
        "curve": 0.2 * walk.cumsum(0),
        "cycle": 4 * np.sin(phases) + np.sin(2 * phases),
    }[kind]


@pytest.mark.parametrize(
    ("motion", "kind"),
    [("drift", "walk"), ("trend", "curve"), ("periodic", "cycle"), ("auto", "walk"), ("auto", "curve")],
)
def test_intervals_are_calibrated_and_errors_shrink(motion, kind):
    rng = np.random.default_rng(1)
    truth, known = truths(kind, rng), ~np.isin(np.arange(24), [0, 7, 8, 15])
    centre, draws = smooth(truth + rng.standard_normal(truth.shape), 1.0, motion, known)
    low, high = np.quantile(draws, [0.05, 0.95], axis=1)
    held = (low < truth) & (truth < high)
    assert 0.85 < held[known].mean() < 0.97 and 0.83 < held[~known].mean() < 0.99
    assert np.sqrt(((centre - truth)[known] ** 2).mean()) < 0.7
    assert draws[7].std(0).mean() > draws[11].std(0).mean()


@pytest.mark.parametrize("motion", MOTIONS)
def test_units_and_origins_do_not_matter(motion):
    values, times = np.random.default_rng(2).normal(np.arange(12) / 3), np.arange(12) ** 1.2
    centre, draws = smooth(values, 0.5, motion, times=times)
    other, others = smooth(1e-6 * (values + 1e3), 0.5e-6, motion, times=1.7e9 + 60 * times)
    np.testing.assert_allclose(other * 1e6 - 1e3, centre, atol=1e-5)
    np.testing.assert_allclose(others * 1e6 - 1e3, draws, atol=1e-4)


@pytest.mark.parametrize("motion", MOTIONS)
def test_exact_values_stay_and_unknown_ones_do_not_count(motion):
    values, known = np.array([3.0, 1, 4, np.nan, 5, 9, 2]), np.arange(7) != 3
    centre, draws = smooth(values, 0.0, motion, known)
    np.testing.assert_allclose(centre[known, 0], values[known], atol=1e-3)
    assert np.isfinite(draws).all() and draws[3].std() > 0.5 and np.isnan(values[3])
    np.testing.assert_allclose(smooth(np.full(5, 7.0), 0.0, motion)[1], 7)


def test_a_cycle_has_no_first_frame():
    values = np.random.default_rng(3).normal(3 * np.sin(2 * np.pi * np.arange(16) / 16), 0.5)
    rolled = smooth(np.roll(values, 5), 0.5, "periodic")[0]
    np.testing.assert_allclose(np.roll(rolled, -5), smooth(values, 0.5, "periodic")[0], atol=0.03)


@pytest.mark.parametrize("motion", MOTIONS)
def test_with_under_two_known_frames_nothing_changes(motion):
    for known in ([True], [False, True, False], [False, False]):
        values = np.arange(len(known)) + 0.5
        np.testing.assert_array_equal(smooth(values, 1.0, motion, np.array(known))[0][:, 0], values)


@pytest.mark.parametrize("motion", MOTIONS)
def test_a_long_series_with_a_long_gap_and_very_uneven_times(motion):
    times = np.cumsum(np.where(np.arange(1500) % 100, 1.0, 1e-3))
    truth, known = np.sin(2 * np.pi * times / times[-1]), abs(np.arange(1500) - 700) > 100
    centre, draws = smooth(np.random.default_rng(4).normal(truth, 0.2), 0.2, motion, known, times, 20)
    assert abs(centre[:, 0] - truth).max() < 0.25 and np.isfinite(draws).all()
