"""The match does not depend on how the points are written down."""

from functools import cache

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scatter import scatter

import napari_robust_templates as rt

quick = settings(max_examples=8)
dimensions = st.sampled_from([2, 3])


@cache
def reference(ndim):
    return rt.match_points(*scatter(400, ndim).sets)


def assert_same(match, pairs, moved):
    """The sure pairs are kept, and the warp is the same to within half of its own uncertainty."""
    assert set(map(tuple, match.pairs[match.probability > 0.9])) <= set(map(tuple, pairs))
    assert abs(len(pairs) - len(match.pairs)) <= 3
    assert np.sqrt(np.mean(((moved - match.warp(match.source)) / match.uncertainty[:, None]) ** 2)) < 0.5


@quick
@given(dimensions, st.integers(0, 1000))
def test_row_order(ndim, seed):
    match, rng = reference(ndim), np.random.default_rng(seed)
    ours, theirs = rng.permutation(len(match.source)), rng.permutation(len(match.target))
    other = rt.match_points(match.source[ours], match.target[theirs])
    pairs = np.column_stack([ours[other.pairs[:, 0]], theirs[other.pairs[:, 1]]])
    assert_same(match, pairs, other.warp(match.source))


@quick
@given(dimensions, st.floats(-9, 9), st.floats(-9, 9))
def test_units(ndim, our_power, their_power):
    match, ours, theirs = reference(ndim), 10**our_power, 10**their_power
    other = rt.match_points(ours * match.source, theirs * match.target)
    assert_same(match, other.pairs, other.warp(other.source) / theirs)
    np.testing.assert_allclose(other.noise / theirs, match.noise, rtol=0.05)


@quick
@given(dimensions, st.lists(st.floats(-1e7, 1e7), min_size=6, max_size=6))
def test_translation(ndim, shifts):
    match, (ours, theirs) = reference(ndim), np.reshape(shifts, (2, 3))[:, :ndim]
    other = rt.match_points(match.source + ours, match.target + theirs)
    assert_same(match, other.pairs, other.warp(other.source) - theirs)


@pytest.mark.parametrize(
    "convert",
    [np.float32, np.uint16, np.int64, np.asfortranarray, np.ndarray.tolist, lambda x: x.astype(">f8")],
    ids=["float32", "uint16", "int64", "Fortran order", "lists", "big-endian"],
)
def test_array_types(convert):
    sets = [np.round(1000 * (points + 5)) for points in scatter().sets]
    match, other = rt.match_points(*sets), rt.match_points(*map(convert, sets))
    np.testing.assert_array_equal(other.pairs, match.pairs)
    np.testing.assert_allclose(other.probability, match.probability, atol=1e-6)


def test_the_arguments_are_neither_changed_nor_kept():
    source, target = scatter().sets
    match = rt.match_points(source, target)
    np.testing.assert_array_equal(source, scatter().source)
    np.testing.assert_array_equal(target, scatter().target)
    source[:], target[:] = 0, 0
    np.testing.assert_array_equal(match.source, scatter().source)
    np.testing.assert_array_equal(match.target, scatter().target)
