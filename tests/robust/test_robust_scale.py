"""The median and the scale against NumPy and SciPy."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from napari_robust_templates.robust.scale import median, robust_scale


@given(st.lists(st.floats(-1e9, 1e9), min_size=1), st.integers(0, 5))
def test_the_median_skips_nan(values, missing):
    assert median(np.array([np.nan] * missing + values)) == pytest.approx(np.median(values))


@pytest.mark.parametrize("values", [[], [np.nan, np.nan]])
def test_the_median_of_nothing_is_nan(values):
    assert np.isnan(median(np.array(values)))


def test_small_integers_do_not_overflow():
    assert median(np.array([[250, 252], [254, 255]], np.uint8)) == 253


def test_the_scale_is_the_normal_mad_about_zero():
    residuals = np.random.default_rng(0).normal(1, 3, 501)
    expected = stats.median_abs_deviation(residuals, center=lambda x, axis: 0, scale="normal")
    assert robust_scale(residuals) == pytest.approx(expected)


def test_the_scale_is_consistent_and_resists_outliers():
    residuals = np.random.default_rng(0).normal(0, 3, 40000)
    assert robust_scale(residuals) == pytest.approx(3, rel=0.02)
    residuals[:8000] = 1e12
    assert robust_scale(residuals) == pytest.approx(
        3 * stats.norm.ppf(0.8125) / stats.norm.ppf(0.75), rel=0.02
    )
