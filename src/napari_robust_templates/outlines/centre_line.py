"""Find a tube from a path that may miss it altogether.

At stations along the path, every nearby centre and radius is scored by the edges that face each other across
it. One edge alone scores nothing, so the tube's far wall cannot be taken for its near one. The best smooth
choice of centres is the next path, which ends where the score does.
"""

import math
from dataclasses import replace
from itertools import product
from typing import NamedTuple

import numpy as np

from ..core.errors import Array
from ..core.pixels import offsets_within
from ..robust.labelling import Graph, label_graph
from ..robust.scale import median, robust_scale
from ..shapes.mesh import lift
from ..shapes.meshing import distances_along, path_length
from ..shapes.tube import KNOT_STEP, Sections, TubeForm, spline_weights
from ..shapes.unclosed import chain
from .appearance import Sought, edge_filter
from .scene import Scene

_OVERRUN = 8  # stations beyond each end
# In radii.
_STATION_STEP, _OFFSET_STEP, _RAY_STEP = 0.5, 0.25, 0.2
_SPAN_PER_REACH, _MOST_SPAN, _LATER_SPAN = 3.6, 4.0, 1.0
_MOST_GROWTH = 2.5  # at each end
_CAP = 0.7  # how far into a cap the walls still face each other
_SIZES = np.arange(2, 13)  # the samples along a ray at which a wall may lie
_RAY_LENGTH = 16
# A clear tube scores about 1 at each station, and pays these times its squared offset, and log size.
_OFFSET_TIE, _SIZE_TIE, _LATER_SIZE_TIE = 0.04, 0.15, 1.0
_STIFFNESS = 0.3
_RIDGE_GAIN = 1.25  # a hollow tube must outscore one of its own walls, which is a thin tube

_Wall = tuple[bool, int]  # whether it is a ridge, and its polarity


class _Trace(NamedTuple):
    merit: float
    offsets: Array  # (stations, ndim - 1) in radii
    sizes: Array  # over the present radii
    scores: Array


def find_tube(scene: Scene, tube: TubeForm, ends: tuple[str, str], sought: Sought, reach: float) -> TubeForm:
    """`tube` and the result are in world coordinates."""
    tube = tube.mapped(scene.to_working, -scene.anchor @ scene.to_working)
    scene, tips = _smoothed(scene, tube.unit / 5), tube.path[[0, -1]]
    span = min(_SPAN_PER_REACH * reach, _MOST_SPAN)
    walls = list(product((False, True) if sought.ridge is None else (sought.ridge,), sought.signs))
    for size_tie in (_SIZE_TIE, _LATER_SIZE_TIE, _LATER_SIZE_TIE):
        step = _STATION_STEP * tube.unit
        stations = tube.sections(step * np.arange(-_OVERRUN, round(tube.span / step) + _OVERRUN + 1))
        across = stations.across * stations.radii[:, None, None]
        traces = [
            (trace, channel, wall)
            for channel in range(len(scene.pixels))
            for wall, trace in _traces(scene.channel(channel), stations, across, span, size_tie, walls)
        ]
        trace, channel, wall = max(traces, key=lambda found: found[0].merit)
        scene, walls, span = scene.channel(channel), [wall], min(span, _LATER_SPAN)
        centres = stations.centres + np.einsum("sa,sad->sd", trace.offsets, across)
        radii = stations.radii * trace.sizes
        stops = []
        for way, tip, end in zip((-1, 1), tips, ends, strict=True):
            order = np.arange(len(radii))[::way]
            last, half = _last_station(trace.scores[order], radii[order] / step), len(order) // 2
            given = half + int(np.linalg.norm(centres[order[half:]] - tip, axis=1).argmin())
            # A tube that runs on, or seems to end only far beyond, ends where the user said.
            found = last is not None and (last - given) * step <= _MOST_GROWTH * radii[order[given]]
            stops.append(order[max(last or 0, 0) if found and end == "free" else given])
        middle = int(sum(stops)) // 2
        own = slice(max(min(stops[0], middle - 1), 0), max(stops[1], middle + 1) + 1)
        if path_length(centres[own]) < step / 2:
            break
        tube = _smooth_tube(centres[own], radii[own], trace.scores[own])
    return tube.mapped(scene.to_world_matrix, scene.anchor)


def _smoothed(scene: Scene, width: float) -> Scene:
    """So that a few samples stand for all the pixels between them."""
    from scipy import ndimage

    scene = scene.binned(width)
    known, sigma = ~np.isnan(scene.pixels), (0, *max(width, 0.7) / scene.step)
    pixels = ndimage.gaussian_filter(np.where(known, scene.pixels, 0), sigma)
    if not known.all():
        pixels /= np.where(known, ndimage.gaussian_filter(known.astype(np.float32), sigma), np.nan)
    return replace(scene, pixels=pixels)


def _traces(
    scene: Scene, stations: Sections, across: Array, span: float, size_tie: float, walls: list[_Wall]
) -> list[tuple[_Wall, _Trace]]:
    """The best tube with each kind of wall in one channel."""
    count, sideways = across.shape[:2]
    half = math.ceil(span / _OFFSET_STEP)
    offsets = _OFFSET_STEP * offsets_within([half] * sideways)
    starts = lift(stations.centres[:, None] + offsets @ across).reshape(-1, 3)
    rays = np.arange(len(starts))
    filters = [
        sign * _RIDGE_GAIN**ridge * edge_filter(_RAY_LENGTH, 0.75 + ridge, ridge)[:, _SIZES]
        for ridge, sign in walls
    ]
    angles = np.linspace(0, np.pi, 1 if sideways == 1 else 4, endpoint=False)
    facing: Array = np.zeros((len(walls), len(starts), len(_SIZES)), np.float32)
    for way in np.column_stack([np.cos(angles), np.sin(angles)])[:, :sideways]:
        strides = np.repeat(lift(_RAY_STEP * way @ across), len(offsets), axis=0)
        near, far = (
            np.nan_to_num(scene.profiles(starts, side * strides, _RAY_LENGTH, rays, len(rays))[0])
            for side in (1, -1)
        )
        for own, taps in zip(facing, filters, strict=True):
            own += np.minimum(near @ taps, far @ taps) / len(angles)
    facing = facing.reshape(len(walls), count, len(offsets), -1)
    inner = slice(_OVERRUN, -_OVERRUN)
    strength = max(float(np.quantile(facing.max((0, 2, 3))[inner], 0.6)), 1e-9)
    clearness = strength / max(robust_scale(near[:: len(near) // 2000 + 1] @ filters[0]), 0.02 * strength)
    ties = _OFFSET_TIE * (offsets**2).sum(1)[:, None] + size_tie * np.log(_RAY_STEP * _SIZES) ** 2
    levels = scene.profiles(starts, 0 * starts, 1, rays, len(rays)).reshape(count, -1)
    background, traces = median(scene.pixels.ravel()[:: scene.pixels.size // 10_000 + 1]), []
    for (ridge, sign), own in zip(walls, facing, strict=True):
        scores = np.tanh(1.2 * np.maximum(own / strength, -0.2))
        place, size = _best_labels((ties - scores).reshape(count, *[2 * half + 1] * sideways, -1))
        along = scores[np.arange(count), place, size]
        merit = clearness * float((along - ties[place, size])[inner].mean())
        # The gap between two tubes is a tube too, but one that looks like the background.
        if not (
            ridge or sign * (median(levels[np.arange(count), place][inner]) - background) > 0.3 * strength
        ):
            merit -= 0.5 * abs(merit)
        traces.append(((ridge, sign), _Trace(merit, offsets[place], _RAY_STEP * _SIZES[size], along)))
    return traces


def _best_labels(costs: Array) -> tuple[Array, Array]:
    """For (stations, offsets on each axis..., sizes): label each axis in turn, at its best over the rest."""
    rows, shape, labels = np.arange(len(costs)), costs.shape[1:], []
    stations = Graph.from_links(chain(len(rows)), len(rows))
    for count in shape:
        penalty = _STIFFNESS * (np.arange(count) * _OFFSET_STEP / _STATION_STEP) ** 2
        labels.append(label_graph(costs.reshape(len(rows), count, -1).min(2), stations, penalty, 1)[0])
        costs = costs[rows, labels[-1]]
    return np.ravel_multi_index(tuple(labels[:-1]), shape[:-1]), labels[-1]


def _last_station(scores: Array, radii: Array) -> int | None:
    """The middle of the last cap; None if the tube runs on out of sight. `radii` are in stations."""
    level, first = (
        np.quantile(scores[_OVERRUN:-_OVERRUN], 0.6),
        max(len(scores) - 2 * _OVERRUN, len(scores) // 2),
    )
    gains = np.cumsum(scores[first - 1 :] - 0.55 * level)
    # Stop at the first gap, beyond which is another object, or the tube's other end.
    gaps = np.flatnonzero(np.maximum.accumulate(gains) - gains > 1.2 * level)
    last = first - 1 + int(gains[: gaps[0] + 1 if len(gaps) else None].argmax())
    if last >= len(scores) - 2:
        return None
    return last - round(_CAP * median(radii[max(last - 4, 0) : last + 1]) - 0.5)


def _smooth_tube(centres: Array, radii: Array, scores: Array) -> TubeForm:
    """A least-squares spline through the stations, which bridges those that showed no tube."""
    length, radius = distances_along(centres[np.r_[0 : len(centres) - 1 : 3, -1]])[-1], median(radii)
    count = min(max(round(length / (KNOT_STEP * radius)), 1), len(centres) // 2) + 1
    along = np.linspace(0, 1, len(centres))
    weights = spline_weights(np.linspace(0, 1, count))(along)
    trusted = weights.T * scores.clip(0.1, 1) ** 2
    fitted = []
    for values, order, stiffness in ((centres, 3, 0.05), (np.log(radii), 1, 1.0)):
        rough = np.diff(np.eye(count), order, axis=0)
        fitted.append(np.linalg.solve(trusted @ weights + stiffness * rough.T @ rough, trusted @ values))
    return TubeForm(fitted[0], np.exp(fitted[1])).evened()
