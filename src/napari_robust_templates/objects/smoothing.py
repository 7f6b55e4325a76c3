"""The backward pass: one object's position, size and elongation, smoothed over all its frames."""

from collections.abc import Callable, Sequence

import numpy as np

from ..core.errors import Array
from ..core.grid import Grid
from ..posterior.series import smooth_series
from .measuring import Layout
from .records import Fitted

_LASTING = 0.8  # of a frame's error, what its neighbours are taken to share
_DOUBTFUL = 3.0  # how many times wider than stated the errors of a fit in doubt are taken to be


def _of_symmetric(function: Callable[[Array], Array], matrices: Array) -> Array:
    values, axes = np.linalg.eigh(matrices)
    return np.asarray((axes * function(values)[..., None, :]) @ axes.mT)


def _centred_log(values: Array) -> Array:
    logs = np.log(np.maximum(values, 1e-6 * abs(values).max(-1, keepdims=True)))
    return np.asarray(logs - logs.mean(-1, keepdims=True))


def _features(values: Array, layout: Layout) -> Array:
    """The centroid, the log size, and the logarithm of the second moments less their scale."""
    size, _, centroid, covariance = layout.moments(values)
    stretch = layout.triangle(_of_symmetric(_centred_log, covariance))
    return np.concatenate([centroid, np.log(np.maximum(size, 1e-3 * size.max()))[..., None], stretch], -1)


def smoothed_track(
    fits: Sequence[Fitted], times: Array, motion: str, grid: Grid
) -> list[tuple[Array, Array, Array]]:
    """Each frame's vertices, estimate and deviations. A pinned outline stays as it is."""
    layout, ndim = Layout(grid.ndim), grid.ndim
    values = np.array([fit.estimate + np.vstack([0 * fit.common, fit.deviations]) for fit in fits])
    before, rng = _features(values, layout), np.random.default_rng(fits[0].key)
    pinned = np.array([len(fit.pins) > 0 for fit in fits])
    known = pinned | [fit.found for fit in fits]
    doubt = np.array([_DOUBTFUL if fit.reasons else 1.0 for fit in fits])[:, None, None]
    draws = before[:, :1] + doubt * (before[:, 1:] - before[:, :1])
    centre, draws = smooth_series(times, before[:, 0], draws, known, motion, rng)
    # An object's own texture moves with it, and so does the error that it causes.
    lasting = rng.standard_normal(draws.shape[1:])
    draws += _LASTING * np.median(before[known | ~known.any(), 1:].std(1), 0) * (lasting - lasting.mean(0))
    after = np.where(pinned[:, None, None], before, np.concatenate([centre[:, None], draws], 1))
    if np.count_nonzero(known) < 2:
        after = before

    # Each outline is moved, stretched and enlarged to its smoothed features.
    growth = np.exp((after - before)[..., ndim] / ndim)
    undo, redo = (
        _of_symmetric(np.exp, half * layout.matrices(features[..., ndim + 1 :]))
        for half, features in ((-0.5, before), (0.5, after))
    )
    maps = undo @ redo
    maps *= (growth / np.linalg.det(maps) ** (1 / ndim))[..., None, None]
    old = layout.moments(values)
    new = old._replace(
        size=old.size * growth**ndim,
        boundary=old.boundary * growth ** (ndim - 1),
        centroid=after[..., :ndim],
        covariance=maps.mT @ old.covariance @ maps,
    )
    values, to_world = layout.vector(new, values[..., layout.intensities]), np.linalg.inv(grid.metric)
    return [
        (
            ((fit.vertices @ grid.metric - old.centroid[t, 0]) @ maps[t, 0] + new.centroid[t, 0]) @ to_world,
            values[t, 0],
            (values[t, 1:] - values[t, 0]).astype(np.float32),
        )
        for t, fit in enumerate(fits)
    ]
