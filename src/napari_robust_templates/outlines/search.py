"""The wide search along the normals, which finds the boundary to about a pixel.

Each patch scores every position on its ray by edge strength, capped so that a brighter neighbour is
no more attractive than the object. The best smooth choice of positions re-centres the template, and
the search runs again from there.
"""

import math
from dataclasses import dataclass

import numpy as np

from ..core.errors import Array
from ..robust.rho import Cauchy
from ..robust.scale import robust_scale
from ..robust.solver import reweighted_regression
from .appearance import Appearance, Sought, describe, lined_up
from .posing import best_pose
from .rays import SAMPLES_PER_RADIUS, Rays, capped, facing
from .scene import Placement, Scene

_POSE_RHO = Cauchy()


@dataclass(frozen=True)
class Sighting:
    """Where the search saw the boundary."""

    placement: Placement
    moves: Array  # (patches,) along each fibre, in radii
    precision: Array  # of each move
    pinned: Array  # (patches,) bool
    appearances: list[Appearance]  # one for each channel
    profiles: Array  # (channels, patches with data, samples) centred on the boundary
    seen: Array  # (patches,) bool: has data
    jitter: float  # the standard deviation of a clear edge's position, in pixels
    stride: float  # between those samples, in pixels


def search(
    scene: Scene, start: Placement, sought: Sought, reach: float, pins: Array, lean: Array | None = None
) -> Sighting:
    """`lean` makes each patch favour outer (positive) or inner positions, to bring out rival edges."""
    scene = scene.binned(start.radius / SAMPLES_PER_RADIUS)
    posed = start.lattice.slender  # a tube has been placed already, stretch by stretch
    if not posed and start.lattice.room.min() < min(reach, 1):
        start = best_pose(scene, start, reach / 2)
    rays = Rays(scene, start, reach, pins, lean, np.zeros(len(start.lattice.hubs)))
    width = max(0.7, start.radius / 22)
    labels, appearances, shares, noise = _first_look(rays, sought, width)
    width *= min(max(math.sqrt(7 * noise), 1), 2)  # a faint edge needs a wider filter
    placement, elongation = (start, np.zeros(len(labels))) if posed else _recentred(rays, rays.moves[labels])
    rays = Rays(scene, placement, 0.8 * reach, pins, lean, elongation)
    response = np.zeros(rays.profiles.shape[1:])
    for channel, (share, look) in enumerate(zip(shares, appearances, strict=True)):
        own = max(width, look.width) if look.ridge else width
        response += share * facing(rays.response(channel, own, look.ridge), look.polarity[:, None])
    relative = response / rays.strength(response)
    # A clear edge is followed truthfully, bites and all, so that the draft can tell them apart.
    labels = rays.trace(capped(relative), 0.1 + 10 * noise**2)[0]
    jitter, stride = width * max(0.25, 2 * noise), rays.stride * placement.radius
    full = (placement.radius / jitter) ** 2
    precision, pinned = full * relative[rays.rows, labels].clip(0, 1) ** 2, np.zeros(len(labels), bool)
    pinned[rays.pin_patches], precision[rays.pin_patches] = True, 10 * full
    widest = max(look.width * (3.5 if look.ridge else 2) for look in appearances)
    half = math.ceil(max(4.0, 3.5 * width, widest) / stride)
    profiles = np.array([lined_up(channel, labels, half)[rays.seen] for channel in rays.profiles])
    moves = rays.peaks(response, labels)
    return Sighting(placement, moves, precision, pinned, appearances, profiles, rays.seen, jitter, stride)


def _first_look(rays: Rays, sought: Sought, width: float) -> tuple[Array, list[Appearance], Array, float]:
    """The boundary in the clearest channel, its look in each, each one's share, and the relative noise."""
    walls, channels = rays.lattice.patch_walls, range(len(rays.profiles))
    responses = [rays.response(channel, width, sought.ridge is True) for channel in channels]
    sizes = [abs(response) for response in responses]
    strengths = np.array([rays.strength(size) for size in sizes])
    noises = np.fmax([robust_scale(size[rays.seen, ::2]) for size in sizes], 0.02 * strengths)
    traced = [_trace_either_way(rays, responses[c] / strengths[c], sought.signs) for c in channels]
    _, labels, polarity = traced[max(channels, key=lambda c: traced[c][0] * strengths[c] / noises[c])]
    stride, appearances, heights = rays.stride * rays.placement.radius, [], []
    half = math.ceil(max(5.0 / stride, 0.6 / rays.stride))
    # Clutter and texture rank the channels, but only pixel noise is cured by smoothing harder.
    white = np.fmin(noises, [2 * rays.white_noise(channel, width) for channel in channels])
    for channel, response in enumerate(responses):
        along = response[rays.rows, labels]
        if len(responses) > 1 and len(sought.signs) > 1:
            polarity = walls @ np.where(along @ walls < 0, -1.0, 1.0)
        lined, noise = lined_up(rays.profiles[channel], labels, half), white[channel] / strengths[channel]
        look, drop = describe(lined, polarity, rays.seen, sought.ridge, stride, noise)
        height = float(facing(along, polarity).sum()) / max(int(rays.seen.sum()), 1)
        appearances.append(look)
        heights.append(max(height, 0.3 * drop * look.ridge, 1e-9))
    return labels, appearances, heights / noises**2, min(1 / math.hypot(*heights / (white + 1e-9)), 1.0)


def _trace_either_way(rays: Rays, relative: Array, signs: tuple[int, ...]) -> tuple[float, Array, Array]:
    """The best score, and each patch's label and polarity. Every wall takes the polarity that suits it."""
    walls, traced = rays.lattice.patch_walls, []
    for sign in signs:
        scores = capped(facing(relative, np.array(float(sign))))
        labels, total = rays.trace(scores)
        traced.append((labels, total, scores[rays.rows, labels] @ walls))
    paths, totals, by_wall = map(np.array, zip(*traced, strict=True))
    winners = (by_wall if walls.shape[1] > 1 else totals[:, None]).argmax(0)[walls.argmax(1)]
    return float(totals.max()), paths[winners, rays.rows], np.array(signs, float)[winners]


def _recentred(rays: Rays, moves: Array) -> tuple[Placement, Array]:
    """The template at the pose that the moves imply, and the elongation that they show about it."""
    lattice = rays.lattice
    first = lattice.walls * (lattice.ndim + 1)
    stretches = lattice.patch_basis[:, first : first + 3 * lattice.ndim - 4]
    design, motions = np.hstack([lattice.patch_motions, stretches]), lattice.motions.shape[1]
    precision = np.full(design.shape[1], 0.01 * len(design))
    found = reweighted_regression(design, moves, rays.seen + 0.0, precision, _POSE_RHO, 0.05, 2)
    return rays.placement.shifted(found[:motions]), stretches @ found[motions:]
