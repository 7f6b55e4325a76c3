"""Warps of every kind over the box from 0 to 100."""

import numpy as np

from napari_robust_templates import warps

KINDS = ("affine", "bspline", "thin_plate", "clamped_plate", "flow", "composed", "inverted")


def make_warp(kind, ndim, seed=0, strength=1.0):
    """At strength 1, none of them folds."""
    rng = np.random.default_rng(seed)
    matrix = 1.2 * np.eye(ndim) + rng.uniform(-0.1, 0.1, (ndim, ndim))
    linear = warps.AffineWarp(matrix, rng.uniform(-5, 5, ndim))
    grid = (
        np.full(ndim, -45.0),
        24.0 + np.arange(ndim),
        strength * rng.uniform(-3, 3, (*(9, 10, 11)[:ndim], ndim)),
    )
    plate = (
        np.full(ndim, 50.0),
        90.0,
        rng.uniform(10, 90, (12, ndim)),
        strength * rng.uniform(-1, 1, (12, ndim)),
    )
    spline, thin = warps.BSplineWarp(linear, *grid), warps.ThinPlateWarp(linear, *plate)
    return {
        "affine": linear,
        "bspline": spline,
        "thin_plate": thin,
        "clamped_plate": warps.ClampedPlateWarp(linear, *plate),
        "flow": warps.FlowWarp(linear, *grid),
        "composed": spline.then(thin),
        "inverted": spline.inverted,
    }[kind]


def scatter(count, ndim, seed=1):
    return np.random.default_rng(seed).uniform(0, 100, (count, ndim))


def ripple(points):
    return points + 3 * np.sin(points[:, ::-1] / 20)
