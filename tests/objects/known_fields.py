"""Small fields and movies whose truth is known, and scores that do not use the package's geometry."""

from functools import cache

import numpy as np
from scipy import ndimage, stats

import napari_robust_templates as rt

SHAPE, RADIUS = (84, 124), 9.0
CENTRES = np.array([(21.3, 20.6), (20.8, 61.2), (22.1, 102.7), (62.4, 21.9), (61.6, 62.3), (63.2, 101.4)])
RADII = RADIUS + np.array([0.0, 0.6, -0.7, 1.1, -0.3, 0.4])
AREAS = np.pi * RADII**2


def distances(shape, centre, spacing=1.0):
    return np.linalg.norm(np.moveaxis(np.indices(shape), 0, -1) * np.asarray(spacing) - centre, axis=-1)


def photograph(signed_distance, noise=0.05, seed=0):
    """Whole counts, 100 outside and 200 inside. Where the distance is negative is inside."""
    light = ndimage.gaussian_filter((0.5 - signed_distance).clip(0, 1), 1.0)
    return np.rint(100 + 100 * np.random.default_rng(seed).normal(light, noise))


def discs(centres=CENTRES, radii=RADII, shape=SHAPE, noise=0.05, seed=0):
    nearest = np.full(shape, np.inf)
    for centre, radius in zip(centres, np.broadcast_to(radii, len(centres)), strict=True):
        nearest = np.minimum(nearest, distances(shape, centre) - radius)
    return photograph(nearest, noise, seed)


def disc_labels(centres=CENTRES, radii=RADIUS - 1, shape=SHAPE):
    labels, radii = np.zeros(shape, np.int32), np.broadcast_to(radii, len(centres))
    for label, (centre, radius) in enumerate(zip(centres, radii, strict=True), 1):
        labels[distances(shape, centre) < radius] = label
    return labels


IMAGE, ROUGH = discs(), disc_labels(np.add(CENTRES, (1.2, -0.9)))
IMAGE.flags.writeable = ROUGH.flags.writeable = False


@cache
def plain():
    return rt.refine_labels(IMAGE, ROUGH)


@cache
def sampled():
    return plain().sample(200)


@cache
def refined_field(count, ndim=2, **options):
    field = rt.samples.nuclei_field(count, ndim, **options)
    return field, rt.refine_labels(field.image, field.rough, field.spacing)


def movie_of(centres, radii=RADIUS, shape=(64, 96), noise=0.05, seed=0):
    """`centres` is (frames, discs, 2). A disc of radius 0 is absent."""
    radii = np.broadcast_to(radii, np.shape(centres)[:2])
    frames = enumerate(zip(np.asarray(centres), radii, strict=True))
    return np.array([discs(at[r > 0], r[r > 0], shape, noise, 100 * seed + k) for k, (at, r) in frames])


def centroids(table):
    return table[[name for name in ("centroid_z", "centroid_y", "centroid_x") if name in table]].to_numpy()


def covered(table, name, truth):
    return ((table[f"{name}_low"] <= truth) & (truth <= table[f"{name}_high"])).to_numpy()


def fewest_hits(trials, level=0.95):
    """Calibrated intervals cover the truth less often than this in under one run in 500."""
    return stats.binom.ppf(0.002, trials, level)


def dice(first, second):
    return 2 * (first & second).sum() / (first.sum() + second.sum())


def dices(labels, truth):
    return np.array([dice(labels == label, truth == label) for label in np.unique(truth[truth > 0])])


def is_inside(points, vertices, cells):
    """By winding number: the angle, or the solid angle, that the outline subtends."""
    corners = vertices[cells] - points[:, None, None]
    corners /= np.linalg.norm(corners, axis=-1, keepdims=True) + 1e-300
    dots = (corners * np.roll(corners, 1, 2)).sum(-1)
    cosines = dots[..., 0] if cells.shape[1] == 2 else 1 + dots.sum(-1)
    return abs(np.arctan2(np.linalg.det(corners), cosines).sum(1)) > np.pi


def deepest_overlap(result, frame=None):
    """How far any vertex lies inside another outline: its distance from a dense set of points on that one."""
    from scipy.spatial import KDTree

    table = result.table if frame is None else result.table[result.table["frame"] == frame]
    outlines, deepest = [result.outline(int(label), frame) for label in table["id"]], 0.0
    for vertices, cells in outlines:
        others = np.vstack([other for other, _ in outlines if other is not vertices])
        near = others[((others > vertices.min(0)) & (others < vertices.max(0))).all(1)]
        if len(near) and len(inside := near[is_inside(near, vertices, cells)]):
            weights = np.random.default_rng(0).dirichlet(np.ones(cells.shape[1]), 150)
            wall = (weights @ vertices[cells]).reshape(-1, vertices.shape[1])
            deepest = max(deepest, KDTree(wall).query(inside)[0].max())
    return deepest


def assert_same_outlines(result, expected, tolerance=1e-2):
    np.testing.assert_array_equal(result.ids, expected.ids)
    for label, frame in expected.table[["id", "frame"]].to_numpy().tolist():
        own, other = result.outline(label, frame)[0], expected.outline(label, frame)[0]
        np.testing.assert_allclose(own, other, rtol=0, atol=tolerance)
