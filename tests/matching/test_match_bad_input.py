"""Bad arguments get an error that names them, and awkward sets work or say that they do not."""

import numpy as np
import pytest
from scatter import Scatter, observe, scatter, turn, uniform, waves

import napari_robust_templates as rt
from napari_robust_templates.warps import AffineWarp

POINTS = uniform(20, 2, np.random.default_rng(0))
ONES = np.ones(20)
BAD_SETS = {
    "NaN": np.vstack([POINTS, [np.nan, 0]]),
    "infinite": np.vstack([POINTS, [np.inf, 0]]),
    "empty": np.zeros((0, 2)),
    "empty list": [],
    "too few": POINTS[:3],
    "1-D": POINTS[:, 0],
    "4-D": np.tile(POINTS, 2),
    "mixed dimensions": np.column_stack([POINTS, POINTS[::-1, 0]]),
    "one place": np.ones((20, 2)),
    "ragged": [[1, 2], [3], [4, 5], [6, 7]],
    "text": "points.csv",
    "none": None,
}
BAD_EXTRAS = [
    ("features", ONES),
    ("features", (ONES, ONES[1:])),
    ("features", (ONES, POINTS)),
    ("features", (ONES, ONES * np.nan)),
    ("features", (np.ones((20, 0)),) * 2),
    ("features", (1, 2)),
    ("directions", (POINTS, 0 * POINTS)),
    ("directions", (ONES, ONES)),
    ("directions", (POINTS, np.ones((20, 3)))),
    ("covariances", (ONES, -ONES)),
    ("covariances", (ONES, np.ones((20, 3, 3)))),
    ("covariances", (ONES, np.tile([[1, 0.5], [0, 1]], (20, 1, 1)))),
    ("covariances", (ONES, np.tile([[1, 2], [2, 1]], (20, 1, 1)))),
    ("pinned", [[0, 20]]),
    ("pinned", [[-1, 0]]),
    ("pinned", [[0.5, 1]]),
    ("pinned", [[0, 1, 2]]),
    ("pinned", [[0, 1], [0, 2]]),
    ("pinned", [[1, 0], [2, 0]]),
    ("forbidden", [[20, 0]]),
    ("start", np.eye(3)),
    ("start", AffineWarp.identity(3)),
    ("prior", "elastic"),
    ("rho", "gentle"),
    ("seed", -1),
]


@pytest.mark.parametrize("side", ["source", "target"])
@pytest.mark.parametrize("name", BAD_SETS)
def test_bad_sets(name, side):
    with pytest.raises(rt.InputError, match=side):
        rt.match_points(**{"source": POINTS, "target": POINTS, side: BAD_SETS[name]})


@pytest.mark.parametrize(("name", "value"), BAD_EXTRAS)
def test_bad_extras(name, value):
    with pytest.raises(rt.InputError, match=name):
        rt.match_points(POINTS, POINTS, **{name: value})


def test_a_pair_cannot_be_both_pinned_and_forbidden():
    with pytest.raises(rt.InputError, match="both pinned and forbidden"):
        rt.match_points(POINTS, POINTS, pinned=[[1, 2]], forbidden=[[3, 4], [1, 2]])


@pytest.mark.parametrize(("count", "ndim"), [(4, 2), (5, 3), (15, 2), (400, 2), (400, 3)])
def test_identical_sets(count, ndim):
    points = uniform(count, ndim, np.random.default_rng(1))
    match = rt.match_points(points, points[::-1])
    np.testing.assert_array_equal(match.pairs, np.column_stack([range(count), range(count)[::-1]]))
    np.testing.assert_allclose(match.warp(points), points, atol=1e-3)
    assert match.verdict.ok or count < 10


@pytest.mark.parametrize("sides", [(0,), (1,), (0, 1)], ids=["source", "target", "both"])
def test_duplicate_points_share_their_partner(sides):
    truth = scatter()
    rows = [np.r_[: len(points), : 40 * (side in sides)] for side, points in enumerate(truth.sets)]
    match = rt.match_points(truth.source[rows[0]], truth.target[rows[1]])
    pairs = np.column_stack([rows[0][match.pairs[:, 0]], rows[1][match.pairs[:, 1]]])
    assert truth.right(np.unique(pairs, axis=0)).sum() > 0.95 * len(truth.pairs)
    assert match.verdict.ok
    assert match.probability[match.pairs[:, sides[0]] < 40].mean() < 0.7


def test_every_point_repeated_many_times():
    truth = scatter(60, missing=0, bend=0.01)
    match = rt.match_points(*(points.repeat(10, 0) for points in truth.sets))
    assert truth.warp_error(match.warp) < 0.1 or not match.verdict.ok
    assert not (match.probability > 0.5).any()


@pytest.mark.parametrize("degrees", [0, 30], ids=["along the axes", "oblique"])
@pytest.mark.parametrize(("rank", "ndim"), [(1, 2), (1, 3), (2, 3)])
def test_collinear_and_coplanar_points(rank, ndim, degrees):
    rng = np.random.default_rng(2)
    points = uniform(80 if rank == 1 else 400, rank, rng)
    flat = observe(points, waves(points, rng, 0.003, shift=0.3), rng, noise=0.02, missing=0.05)
    match = rt.match_points(*(x @ turn(degrees, ndim)[:rank] for x in flat.sets))
    assert flat.f1(match) > 0.9
    assert match.verdict.ok, match.verdict


def lattice(ndim):
    side = 20 if ndim == 2 else 7
    return np.indices((side,) * ndim, float).reshape(ndim, -1).T


@pytest.mark.parametrize("ndim", [2, 3])
def test_identical_lattices(ndim):
    points = lattice(ndim)
    truth = Scatter(points, points, np.arange(len(points)), np.positive)
    assert truth.f1(rt.match_points(points, points)) == 1


@pytest.mark.parametrize(("ndim", "shift"), [(2, 0.2), (2, 0.7), (2, 3.4), (3, 0.2), (3, 0.7), (3, 3.4)])
def test_a_shifted_lattice_is_matched_or_called_ambiguous(ndim, shift):
    points, rng = lattice(ndim), np.random.default_rng(3)
    truth = observe(points, waves(points, rng, 0.01, shift=shift), rng, missing=0.05)
    match = rt.match_points(*truth.sets)
    assert truth.f1(match) > 0.97 or not match.verdict.ok


def test_a_text_column_is_named():
    import pandas as pd

    table = pd.DataFrame({"name": list("abcde"), "y": [0, 1, 2, 3, 5], "x": [4, 1, 0, 2, 7]})
    with pytest.raises(rt.InputError, match=r"leave out the columns \['name'"):
        rt.match_points(table, table)
