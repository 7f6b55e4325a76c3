"""Intervals, bands and set estimates against known distributions."""

import numpy as np
import pytest
from scipy import ndimage, stats
from scipy.spatial import KDTree

from napari_robust_templates import InputError
from napari_robust_templates.posterior import summaries

KINDS = {
    "independent": lambda noise: noise * np.geomspace(1e-3, 1e3, 60),
    "smooth": lambda noise: ndimage.gaussian_filter1d(noise, 3, mode="wrap"),
    "skewed": lambda noise: np.exp(2 * ndimage.gaussian_filter1d(noise, 3, mode="wrap")),
    "two peaks": lambda noise: noise + 10 * (noise[:, :1] > 0.5) * (np.arange(60) > 45),
}


def covered(band, values):
    return ((band[0] <= values) & (values <= band[1])).all(1).mean()


def disc(radius, spacing=(1, 1), centre=(20, 20)):
    rows, columns = np.ogrid[0 : 40 : spacing[0], 0 : 40 : spacing[1]]
    return np.hypot(rows - centre[0], columns - centre[1]) < radius


def test_the_interval_has_equal_tails():
    values = stats.gamma(2).ppf(np.linspace(0, 1, 20001)[1:-1])
    np.testing.assert_allclose(summaries.interval(values, 0.9), stats.gamma(2).interval(0.9), rtol=1e-3)


@pytest.mark.parametrize("summary", [summaries.interval, summaries.simultaneous_band])
@pytest.mark.parametrize("level", [0, 1, 95, -0.5, np.nan, None, "95%"])
def test_an_impossible_level_is_refused(summary, level):
    with pytest.raises(InputError, match="level"):
        summary(np.eye(5), level)


@pytest.mark.parametrize("level", [0.5, 0.95])
@pytest.mark.parametrize("kind", KINDS)
def test_the_band_covers_fresh_draws_at_its_level(kind, level):
    rng = np.random.default_rng(0)
    fresh, *samples = (KINDS[kind](rng.normal(size=(count, 60))) for count in [8000] + [1000] * 10)
    bands = [summaries.simultaneous_band(sample, level) for sample in samples]
    assert covered(bands[0], samples[0]) == pytest.approx(level, abs=0.002)
    assert np.mean([covered(band, fresh) for band in bands]) == pytest.approx(
        level, abs=0.06 * (1.15 - level)
    )


def test_the_band_of_independent_gaussians_is_sidaks():
    band = summaries.simultaneous_band(np.random.default_rng(1).normal(size=(20000, 20)), 0.95)
    np.testing.assert_allclose(band.T, [stats.norm.interval(0.95 ** (1 / 20))] * 20, rtol=0.04)


def test_a_skewed_column_is_not_padded_on_its_empty_side():
    low, high = summaries.simultaneous_band(np.random.default_rng(2).exponential(size=(4000, 10)), 0.95)
    assert low.min() > -0.7 and high.min() > 4


def test_a_column_that_never_moves_has_no_width():
    values = np.random.default_rng(3).normal(size=(500, 3))
    values[:, 1] = 7
    band = summaries.simultaneous_band(values, 0.9)
    assert band[:, 1].tolist() == [7, 7] and covered(band, values) == pytest.approx(0.9, abs=0.005)


@pytest.mark.parametrize(
    "mask", [disc(9) & ~disc(4), disc(0), disc(99), disc(0.5), np.stack([disc(3), disc(8), disc(5)])]
)
def test_the_baddeley_estimate_of_one_set_is_that_set(mask):
    assert np.array_equal(summaries.baddeley_estimate(iter([mask] * 3), np.ones(mask.ndim), 5.0), mask)


@pytest.mark.parametrize("spacing", [(0.5, 0.5), (1, 0.25)])
def test_the_baddeley_estimate_of_discs_has_their_mean_radius_not_their_median(spacing):
    found = summaries.baddeley_estimate((disc(r, spacing) for r in (8, 8, 17)), np.array(spacing), 20.0)
    assert (disc(10.5, spacing) <= found).all() and (found <= disc(11.5, spacing)).all()


def test_the_baddeley_estimate_beats_every_draw_and_the_majority_vote():
    rng = np.random.default_rng(4)
    masks = [disc(rng.gamma(6, 1.5), centre=rng.normal(20, 2, 2)) for _ in range(15)]
    pixels = np.argwhere(np.ones((40, 40)))

    def distances(mask):
        to_set, to_rest = (KDTree(np.argwhere(side)).query(pixels)[0] for side in (mask, ~mask))
        return np.where(mask.ravel(), 0.5 - to_rest, to_set - 0.5).clip(-6, 6)

    maps = np.array([distances(mask) for mask in masks])
    found, vote = (
        distances(summaries.baddeley_estimate(masks, np.ones(2), 6.0)),
        distances(np.mean(masks, 0) > 0.5),
    )
    assert ((maps - found) ** 2).mean() <= min(((maps - rival) ** 2).mean() for rival in [*maps, vote])


def test_the_measurement_table():
    draws = np.linspace(0, 100, 101)
    table = summaries.measurement_table(
        [("area", 48.0, draws, "µm²"), ("perimeter", 5.0, draws / 10, "µm")], 0.9
    )
    assert table.index.tolist() == ["area", "perimeter"]
    expected = {"estimate": 48, "low": 5, "high": 95, "sd": np.sqrt(850), "unit": "µm²", "level": 0.9}
    assert table.loc["area"].to_dict() == pytest.approx(expected)
