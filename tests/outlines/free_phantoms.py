"""Images of lines, edges and spots whose truth is known. Nothing here uses the package's own geometry."""

import numpy as np
from scipy.spatial import KDTree
from scipy.special import ndtr

T = np.linspace(0, 1, 3000)
BOW = np.column_stack([85.3 - 55 * np.sin(np.pi * T), 70.4 - 50 * np.cos(np.pi * T)])
ESS = np.column_stack([55.3 + 28 * np.sin(2 * np.pi * T), 15.4 + 110 * T])
SPIRAL = np.column_stack([8.3 + 30 * T, 24.2 + 13 * np.cos(5 * T), 24.6 + 13 * np.sin(5 * T)])
PLANE, VOLUME = (112, 142), (47, 49, 49)


def length_of(line):
    return np.linalg.norm(np.diff(line, axis=0), axis=1).sum()


def pixels(shape, spacing=1.0):
    return np.moveaxis(np.indices(shape), 0, -1) * np.asarray(spacing, float)


def wandering(rng):
    """A random smooth line across PLANE."""
    rows = sum(rng.normal(0, 22 / k**1.5) * np.sin(k * np.pi * T + rng.uniform(0, 6.3)) for k in range(1, 6))
    rows = rows - (rows.max() + rows.min()) / 2
    return np.column_stack([56 + rows * min(1, 38 / rows.max()), 15 + rng.random() + 110 * T])


def ridge(line, shape, width=1.5, spacing=1.0, hidden=(0, 0)):
    """Of height 1, which falls to half at each end. `hidden` is a stretch to leave out, as shares."""
    places = pixels(shape, spacing)
    apart, nearest = KDTree(line).query(places, distance_upper_bound=6 * width)
    nearest = np.minimum(nearest, len(line) - 1)
    tangents = np.gradient(line, axis=0)
    steps = np.linalg.norm(tangents, axis=1)
    beyond = ((places - line[nearest]) * (tangents / steps[:, None])[nearest]).sum(-1)
    along = (steps.cumsum() - steps[0])[nearest] + beyond
    ends = ndtr(along / width) * ndtr((length_of(line) - along) / width)
    shown = (nearest < hidden[0] * len(line)) | (nearest >= hidden[1] * len(line))
    return np.exp(-0.5 * (apart**2 - beyond**2) / width**2) * ends * shown


def step(line, shape, width=1.2):
    """1 above a line that runs from left to right, and 0 below."""
    places = pixels(shape)
    nearest = KDTree(line[::10]).query(places)[1] * 10
    tangents = np.gradient(line, axis=0)[nearest]
    normals = tangents[..., ::-1] * (1, -1) / np.linalg.norm(tangents, axis=-1, keepdims=True)
    return ndtr(-((places - line[nearest]) * normals).sum(-1) / width)


def stick(start, stop, shape, width=1.5):
    return ridge(np.linspace(start, stop, 600), shape, width)


def noisy(image, noise, seed):
    return image + np.random.default_rng(seed).normal(0, noise, image.shape)


def misses(vertices, line):
    """Each vertex's distance from the line."""
    nearest = KDTree(line).query(vertices)[1]
    tangents = np.gradient(line, axis=0)[nearest]
    tangents /= np.linalg.norm(tangents, axis=1, keepdims=True)
    offsets = vertices - line[nearest]
    along = (offsets * tangents).sum(1, keepdims=True).clip(-1, 1)
    return np.linalg.norm(offsets - along * tangents, axis=1)


def scattered(rng, count, low, high, apart, others=()):
    points = list(others)
    while len(points) < count + len(others):
        point = rng.uniform(low, high)
        if all(np.linalg.norm(point - other) > apart for other in points):
            points.append(point)
    return np.array(points[len(others) :]).reshape(count, len(low))


def spots(places, shape, width=1.8, spacing=1.0):
    grid = pixels(shape, spacing)
    each = (np.exp(-0.5 * (((grid - place) / width) ** 2).sum(-1)) for place in places)
    return sum(each, np.zeros(shape))


def constellation(seed, ndim=2, count=14, missing=0, strays=0, noise=0.1):
    """An image, the template's points, and the truth: those shifted, turned, enlarged and bent.

    The first `missing` have no spot.
    """
    rng, side = np.random.default_rng(seed), 140 if ndim == 2 else 56
    low, high = np.full(ndim, 0.22 * side), np.full(ndim, 0.78 * side)
    template = scattered(rng, count, low, high, 0.11 * side if ndim == 2 else 0.19 * side)
    own, angle, turn = template - template.mean(0), rng.uniform(-0.25, 0.25), np.eye(ndim)
    turn[-2:, -2:] = [[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]]
    bends = 0.015 * side * np.sin(own @ rng.normal(0, 4 / side, (ndim, ndim)) + rng.uniform(0, 6.3, ndim))
    truth = (
        (own + bends) @ turn * rng.uniform(0.9, 1.1)
        + template.mean(0)
        + rng.uniform(-0.06, 0.06, ndim) * side
    )
    truth += rng.normal(0, 0.3, truth.shape)
    others = scattered(rng, strays, 0.3 * low, side - 0.3 * low, 7, truth)
    image = spots([*truth[missing:], *others], (side,) * ndim, 1.8 if ndim == 2 else 1.4)
    return image + rng.normal(0, noise, image.shape), template, truth
