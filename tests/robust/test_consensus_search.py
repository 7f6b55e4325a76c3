"""The consensus search, on lines among outliers."""

from collections import Counter

import numpy as np
import pytest

from napari_robust_templates.robust.consensus import find_consensus

LINE, NOISE = np.array([0.7, -2.0]), 0.05


class Lines:
    """Points of which the first `inliers` lie on LINE. A model is a slope and an intercept."""

    def __init__(self, inliers, count=400, seed=0):
        rng = np.random.default_rng(seed)
        self.x, self.y = rng.uniform(-10, 10, (2, count))
        self.y[:inliers] = np.polyval(LINE, self.x[:inliers]) + rng.normal(0, NOISE, inliers)
        self.samples = []

    def propose(self, rows):
        self.samples.extend(rows.tolist())
        x, y = self.x[rows], self.y[rows]
        slopes = (y[:, 1] - y[:, 0]) / np.where(x[:, 1] == x[:, 0], np.nan, x[:, 1] - x[:, 0])
        return np.column_stack([slopes, y[:, 0] - slopes * x[:, 0]])

    def residuals(self, models):
        return abs(models[:, :1] * self.x + models[:, 1:] - self.y) / (3 * NOISE)

    def refit(self, _, inliers):
        return np.polyfit(self.x[inliers], self.y[inliers], 1)

    def search(self, seed=0, **options):
        rng = np.random.default_rng(seed)
        return find_consensus(len(self.x), 2, self.propose, self.residuals, rng, **options)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("inliers", [40, 120, 400])
def test_a_line_is_found_among_up_to_nine_times_as_many_outliers(inliers, seed):
    lines = Lines(inliers, seed=seed)
    found = lines.search(seed, refit=lines.refit)
    np.testing.assert_allclose(found.model, LINE, atol=0.03)
    assert found.inliers[:inliers].mean() > 0.94
    assert found.inliers[inliers:].sum() < 15
    sizes = lines.residuals(found.model[None])[0]
    np.testing.assert_array_equal(found.inliers, sizes < 1)
    assert found.cost == pytest.approx(np.minimum(sizes**2, 1).sum())


def test_refitting_beats_the_best_minimal_sample():
    lines = Lines(120)
    assert lines.search(refit=lines.refit).cost < lines.search().cost


def test_a_refit_that_is_worse_is_ignored():
    lines = Lines(120)
    np.testing.assert_array_equal(
        lines.search(refit=lambda _, inliers: np.zeros(2)).model, lines.search().model
    )


def test_degenerate_models_are_passed_over():
    lines = Lines(120)
    lines.x[120:] = 3.0
    np.testing.assert_allclose(lines.search(refit=lines.refit).model, LINE, atol=0.03)


def test_the_search_is_as_long_as_the_inliers_are_rare_up_to_a_limit():
    easy, hard, limited = Lines(300), Lines(40), Lines(0)
    easy.search()
    hard.search()
    limited.search(most_samples=200)
    assert len(easy.samples) < 100
    assert 400 < len(hard.samples) < 1200  # log(0.001) / log(1 - 0.1²) is 687
    assert 200 <= len(limited.samples) < 300


def test_samples_are_of_different_rows_and_equally_likely():
    seen, rng = Counter(), np.random.default_rng(0)

    def propose(rows):
        seen.update(frozenset(sample) for sample in rows.tolist())
        return rows

    for _ in range(50):
        assert not find_consensus(6, 3, propose, lambda m: np.full((len(m), 6), 2.0), rng).inliers.any()
    assert [len(sample) for sample in seen] == [3] * 20
    np.testing.assert_allclose(list(seen.values()), seen.total() / 20, rtol=0.2)
