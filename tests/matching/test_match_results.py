"""The table, saved results, and Points layers as input."""

import numpy as np
import pytest
from napari.layers import Image, Points
from pandas.testing import assert_frame_equal
from scatter import scatter

import napari_robust_templates as rt
from napari_robust_templates.warps import AffineWarp, WarpPrior

TRUTH = scatter(400, bend=0.01)


@pytest.mark.parametrize("ndim", [2, 3])
def test_the_table_lists_every_point_once(ndim):
    truth = scatter(400, ndim)
    match = rt.match_points(*truth.sets)
    table = match.table
    paired = table.dropna(subset=["source", "target"])
    np.testing.assert_array_equal(paired[["source", "target"]].to_numpy(int), match.pairs)
    np.testing.assert_array_equal(paired["probability"], match.probability)
    misses = match.warp(truth.source[match.pairs[:, 0]]) - truth.target[match.pairs[:, 1]]
    np.testing.assert_allclose(paired["residual"], np.linalg.norm(misses, axis=1))
    np.testing.assert_array_equal(paired["warp_sd"], match.uncertainty[match.pairs[:, 0]])
    for side, other in (("source", "target"), ("target", "source")):
        listed, points = table[table[side].notna()].sort_values(side), getattr(truth, side)
        assert listed[side].tolist() == list(range(len(points)))
        np.testing.assert_array_equal(listed[[f"{side}_{axis}" for axis in "zyx"[-ndim:]]], points)
        alone = listed[other].isna().to_numpy()
        assert alone.sum() > 20
        np.testing.assert_array_equal(
            listed["probability"][alone], getattr(match, f"{side}_unmatched")[alone]
        )
        assert listed["residual"][alone].isna().all()


def assert_same(loaded, result):
    assert type(loaded) is type(result)
    assert (loaded.verdict, loaded.options, loaded.version) == (
        result.verdict,
        result.options,
        rt.__version__,
    )
    assert_frame_equal(loaded.table, result.table)
    np.testing.assert_array_equal(loaded.warp(TRUTH.source), result.warp(TRUTH.source))


@pytest.mark.parametrize("prior", WarpPrior.members)
@pytest.mark.usually("bspline", "fluid", "rigid", "thin_plate")
def test_a_loaded_match_is_the_same_and_samples_the_same_draws(tmp_path, prior):
    match = rt.match_points(*scatter(150, bend=0.003).sets, prior)
    loaded = rt.load(match.save(tmp_path / "match.npz"))
    assert_same(loaded, match)
    assert_frame_equal(loaded.sample(20, 3, chains=2).table, match.sample(20, 3, chains=2).table)


def test_a_loaded_posterior_keeps_its_draws_and_every_extra(tmp_path):
    match = rt.match_points(
        *TRUTH.sets,
        rho=rt.rho.Cauchy(0.9),
        features=[points[:, 0] for points in TRUTH.sets],
        directions=[points + 5 for points in TRUTH.sets],
        covariances=[np.full(len(points), 1e-4) for points in TRUTH.sets],
        pinned=TRUTH.pairs[:2],
        forbidden=TRUTH.pairs[2:5],
        start=AffineWarp.identity(2),
        seed=5,
    )
    posterior = match.sample(30, 7, chains=2)
    loaded = rt.load(posterior.save(tmp_path / "posterior.npz"))
    assert_same(loaded, posterior)
    assert_same(loaded.fit, match)
    np.testing.assert_array_equal(loaded.ellipses(TRUTH.source)[1], posterior.ellipses(TRUTH.source)[1])
    assert loaded.to_arviz()["posterior"].equals(posterior.to_arviz()["posterior"])
    assert_frame_equal(loaded.sample(30, 7, chains=2).table, posterior.table)


@pytest.mark.parametrize("ndim", [2, 3])
def test_points_layers_are_matched_in_world_coordinates(ndim):
    truth, scale, shift = scatter(400, ndim), np.array([5, 0.5, 0.25][:ndim]), np.arange(ndim) + 30.0
    source = Points((truth.source - shift) / scale, scale=scale, translate=shift)
    target = Points((truth.target + shift) / scale[::-1], scale=scale[::-1], translate=-shift, units="um")
    match = rt.match_points(source, target)
    np.testing.assert_allclose(match.source, truth.source, atol=1e-9)
    assert truth.f1(match) > 0.96
    assert truth.warp_error(match.warp) < 0.03
    assert set(match.table["unit"]) == {"micrometer"}


@pytest.mark.parametrize(
    ("layer", "words"),
    [
        (lambda: Image(np.ones((50, 2))), "Points layer"),
        (Points, "empty"),
        (lambda: Points(TRUTH.source, units=("um", "mm")), "units"),
    ],
    ids=["image", "empty", "mixed units"],
)
def test_unsuitable_layers_are_refused(layer, words):
    with pytest.raises(rt.InputError, match=words):
        rt.match_points(layer(), TRUTH.target)
