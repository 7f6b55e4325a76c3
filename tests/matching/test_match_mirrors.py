"""Sets whose axes were swapped or flipped."""

import numpy as np
import pandas as pd
import pytest
from scatter import scatter

import napari_robust_templates as rt


@pytest.mark.parametrize("prior", ["bspline", "thin_plate", "fluid"])
@pytest.mark.parametrize("ndim", [2, 3])
def test_a_mirror_start_is_followed(ndim, prior):
    truth = scatter(200, ndim, 1, bend=0.01)
    start = rt.warps.AffineWarp(np.eye(ndim)[::-1], np.zeros(ndim))
    match = rt.match_points(truth.source, truth.target[:, ::-1], prior, start=start)
    assert truth.f1(match) > 0.97 and match.verdict.ok and match.warp.orientation == -1


def test_a_nearly_symmetric_set_is_not_passed_off_as_its_mirror_image():
    rng = np.random.default_rng(0)
    half = rng.uniform(0, 1, (200, 3)) * (30, 12, 5)
    source = np.vstack([half, half * (1, 1, -1)]) + rng.normal(0, 0.4, (400, 3))
    match = rt.match_points(source, source * (1, 1, -1) + rng.normal(0, 0.03, source.shape))
    assert "mirror" in str(match.verdict)
    assert (match.pairs[:, 0] == match.pairs[:, 1]).mean() > 0.97


def test_tables_pair_their_columns_by_name():
    truth = scatter(200)
    source, target = (pd.DataFrame(points, columns=["y", "x"]) for points in truth.sets)
    match = rt.match_points(source, target[["x", "y"]])
    assert truth.f1(match) > 0.97 and match.verdict.ok
