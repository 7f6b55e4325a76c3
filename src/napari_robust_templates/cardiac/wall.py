"""The outer wall of one slice, in all its frames at once.

The wall ends at the first edge beyond the muscle, whether brighter (blood, fat) or darker (lung). Muscle
keeps its volume, so each ray is labelled with the area that the wall sweeps there, which changes slowly
round the wall and through time. Frames and rays that show the edge then speak for those that do not.
"""

from dataclasses import dataclass

import numpy as np

from ..core.errors import Array
from ..robust.labelling import Graph, label_graph
from ..robust.scale import robust_scale
from .cavity import Cavity, grain_of
from .rings import ANGLES, RAYS, along, polar, profiles, smooth_ring

_STRIDE = 0.25  # of the grain
_STIFFNESS = 0.6  # for a step of one grain between neighbours, where a clear edge scores 1
_TIE = 0.5  # for each squared log ratio to the expected thickness


@dataclass(frozen=True)
class Wall:
    radii: Array  # (frames, RAYS)
    errors: Array  # (frames,) the standard deviation of the mean radius
    seen: Array  # (frames,) the share of it that lies on an edge
    muscle: Array  # (frames, RAYS) how much of the slice's thickness is muscle, just beyond the cavity


def find_wall(
    planes: list[Array],
    spacing: Array,
    cavities: list[Cavity],
    pins: list[Array],
    scale: Cavity,
    thickness: float | None,
) -> Wall:
    """`scale` is the fullest section of the ventricle, and `thickness` the wall's there, if it is known."""
    grain, inner = grain_of(spacing, scale.size), np.array([cavity.radii for cavity in cavities])
    stride, fullest = _STRIDE * grain, max(cavity.size for cavity in cavities)
    count = int(max(1.3 * scale.size, 10 * grain) / stride)
    looks = [
        _edges(profiles(plane, spacing, own.centre, own.radii, stride, count), own, scale)
        for plane, own in zip(planes, cavities, strict=True)
    ]
    scores, heights, levels = map(np.array, zip(*looks, strict=True))
    # Labels are thicknesses in the fullest frame.
    labels = np.arange(1.25 * grain, max(0.9 * scale.size, 6 * grain), stride)
    reaches = np.sqrt(inner[..., None] ** 2 + labels * (2 * fullest + labels))
    places = (reaches - inner[..., None]) / stride
    expected, tie = (0.3 * scale.size, 0.3 * _TIE) if thickness is None else (thickness, _TIE)
    costs = tie * np.log(labels / expected) ** 2 - along(scores, places)
    for frame, points in enumerate(pins):
        for distance, angle in zip(*polar(points, cavities[frame].centre), strict=True):
            ray = round(angle / ANGLES[1]) % RAYS
            costs[frame, ray] = 30 * abs(reaches[frame, ray] - distance) / grain
    penalty = _STIFFNESS * (_STRIDE * np.arange(17)) ** 2
    chosen = label_graph(costs.reshape(-1, len(labels)), _cylinder(len(planes)), penalty, 4)[0]
    chosen = chosen.reshape(-1, RAYS, 1)
    edges = np.take_along_axis(reaches, chosen, -1)[..., 0]
    support = along(heights, np.take_along_axis(places, chosen, -1))[..., 0]
    radii = np.array(
        [
            smooth_ring(own, (0.2 + held) / (0.5 * grain) ** 2)
            for own, held in zip(edges, support, strict=True)
        ]
    )
    radii, seen = np.maximum(radii, inner + 0.5 * grain), (support > 0.4).mean(1)
    errors = np.hypot(0.15 * grain, 0.25 * (1 - seen) * (radii - inner).mean(1))
    depth = max(2 * grain, 0.6 * (thickness or 0))
    muscle = 1 - levels[..., round(1.25 / _STRIDE) : round(depth / stride) + 1].mean(-1).clip(0, 1)
    return Wall(radii, errors, seen, muscle)


def _cylinder(frames: int) -> Graph:
    nodes = np.arange(frames * RAYS).reshape(frames, RAYS)
    around, onward = np.stack([nodes, np.roll(nodes, 1, 1)], -1), np.stack([nodes[:-1], nodes[1:]], -1)
    return Graph.from_links(np.concatenate([around.reshape(-1, 2), onward.reshape(-1, 2)]), nodes.size)


def _edges(values: Array, cavity: Cavity, scale: Cavity) -> tuple[Array, Array, Array]:
    """Each sample's score as the wall's end, and as an edge; and its level, from muscle 0 to blood 1."""
    from scipy.ndimage import gaussian_filter1d, maximum_filter1d

    values = np.nan_to_num(values - cavity.muscle) / scale.contrast
    values = gaussian_filter1d(values, 0.7, axis=0, mode="wrap")
    grain = round(1 / _STRIDE)
    muscle = np.median(values[:, grain + grain // 2 : 3 * grain])
    # The inner wall's own edge falls to the muscle's level; only a fall below that level is the lung's.
    rises, falls = (
        sign * grain * gaussian_filter1d(own, 0.5 * grain, axis=1, order=1, mode="nearest")
        for sign, own in ((1, values), (-1, np.minimum(values, muscle)))
    )
    noise = robust_scale(np.diff(rises[:, 2 * grain :], axis=0).ravel())
    slopes = np.maximum(np.maximum(rises, falls), 0)
    peaks = maximum_filter1d(slopes, 2 * grain + 1, axis=1) + 1e-9
    faintest = np.hypot(0.04, 2 * noise)
    heights = peaks**2 / (peaks**2 + faintest**2) * (slopes / peaks) ** 2
    # A passed edge counts against all beyond it. A dark line may precede fat, so falls count less.
    passed = np.cumsum(heights**2 * np.where(rises > falls, 1, 0.5), 1) / (1.2 * grain)
    scores = heights - np.pad(passed, ((0, 0), (grain, 0)))[:, :-grain]
    levels = (values * scale.contrast + cavity.muscle - scale.muscle) / scale.contrast
    return scores, heights, levels
