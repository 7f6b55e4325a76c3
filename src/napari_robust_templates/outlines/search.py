"""The wide search along the normals, which finds the boundary to about a pixel.

Each patch scores every position on its ray by edge strength, capped so that a brighter neighbour is
no more attractive than the object. The best smooth choice of positions re-centres the template, and
the search runs again from there.
"""

import math
from dataclasses import dataclass
from itertools import product

import numpy as np

from ..core.errors import Array
from ..robust.labelling import label_graph
from ..robust.rho import Cauchy
from ..robust.scale import median, robust_scale
from ..robust.solver import reweighted_regression
from .appearance import Appearance, Sought, edge_filter, lined_up, ridge_beside, typical_profile
from .scene import Placement, Scene

_SAMPLES_PER_RADIUS = 28
_FINEST_STRIDE = 0.45  # pixels
# A full edge scores 1. A patch pays this times its squared distance from the template, in radii.
_TIE = 1.5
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


class Rays:
    """Every patch's profile along its fibre."""

    def __init__(
        self, scene: Scene, placement: Placement, reach: float, pins: Array, lean: Array | None
    ) -> None:
        lattice, base, fibres = placement.lattice, placement.base, placement.fibres
        self.scene, self.placement, self.lattice = scene, placement, lattice
        self.stride = max(1 / _SAMPLES_PER_RADIUS, _FINEST_STRIDE / placement.radius)
        self.pin_patches, self.pin_moves = _pin_moves(placement, pins)
        inward = math.ceil(min(max([reach, *(0.1 - self.pin_moves)]), 0.85) / self.stride) + 3
        outward = math.ceil(max([reach, *(0.1 + self.pin_moves)]) / self.stride) + 3
        self.moves = np.arange(-inward, outward + 1) * self.stride
        profiles = scene.profiles(
            base + self.moves[0] * fibres,
            self.stride * fibres,
            len(self.moves),
            lattice.patch,
            len(lattice.hubs),
        )
        missing = np.isnan(profiles[:, :, 0])
        profiles[missing] = 0
        self.profiles, self.seen = profiles, ~missing.all(0)
        self.rows = np.arange(len(self.seen))
        blocked = (self.moves < -0.9 * lattice.room[:, :1]) | (self.moves > 0.9 * lattice.room[:, 1:])
        self.fixed_costs = _TIE * self.moves**2 + 100 * blocked
        if lean is not None:
            self.fixed_costs -= lean[:, None] * self.moves
        for patch, move in zip(self.pin_patches, self.pin_moves, strict=True):
            self.fixed_costs[patch] = 100 * (abs(self.moves - move) > 0.6 * self.stride)
        slope = self.stride / lattice.patch_size
        links = len(lattice.patch_graph.neighbours) / len(self.seen) / 2
        self.penalty = (lattice.ndim - 1) / links * (slope * np.arange(math.ceil(2.2 / slope) + 1)) ** 2

    def response(self, channel: int, width: float, ridge: bool) -> Array:
        """`width` is in pixels."""
        samples = round(4 * width / (self.stride * self.placement.radius)) / 4
        return np.asarray(self.profiles[channel] @ edge_filter(len(self.moves), max(samples, 0.75), ridge))

    def strength(self, response: Array) -> float:
        """The typical height of a ray's strongest edge."""
        peaks = response.max(1)[self.seen]
        return max(median(peaks), 0.1 * peaks.max(), 1e-9) if len(peaks) else 1.0

    def white_noise(self, channel: int, width: float) -> float:
        """About how much pixel noise alone moves a response."""
        rows = self.scene.pixels[channel].reshape(-1, self.scene.pixels.shape[-1])
        rows = rows[:: max(len(rows) // 16, 1)]
        across = max(self.lattice.patch_size * self.placement.radius, 1) ** (self.lattice.ndim - 1)
        return robust_scale(rows[:, 1:] - rows[:, :-1]) / math.sqrt(
            2 * across * width / self.scene.step.prod()
        )

    def trace(self, scores: Array, stiffness: float = 0.3) -> tuple[Array, float]:
        """The best labels, where a patch pays `stiffness` times its squared slope; and their mean score."""
        labels, cost = label_graph(
            self.fixed_costs - scores, self.lattice.patch_graph, stiffness * self.penalty, self.lattice.ndim
        )
        return labels, -cost / max(self.seen.sum(), 1)

    def peaks(self, response: Array, labels: Array) -> Array:
        """The moves to the top of a parabola through each label's response."""
        before, at, after = lined_up(response, labels, 1).T
        shift = (after - before) / np.maximum(2 * (2 * at - before - after), abs(after - before) + 1e-12)
        moves = self.moves[labels] + self.stride * shift
        moves[self.pin_patches] = self.pin_moves
        return np.asarray(moves)


def facing(response: Array, polarity: Array | int) -> Array:
    """The response to edges of this polarity; 0 stands for either."""
    return np.asarray(response * polarity if np.any(polarity) else abs(response))


def capped(relative: Array) -> Array:
    """Scores for responses relative to the typical edge, which all but reaches the cap of 1."""
    return np.asarray(np.tanh(2 * np.maximum(relative, -0.3)))


def search(
    scene: Scene, start: Placement, sought: Sought, reach: float, pins: Array, lean: Array | None = None
) -> Sighting:
    """`lean` makes each patch favour outer (positive) or inner positions, to bring out rival edges."""
    scene = scene.binned(start.radius / _SAMPLES_PER_RADIUS)
    if start.lattice.room.min() < reach:
        start = _best_pose(scene, start, reach / 2)
    rays = Rays(scene, start, reach, pins, lean)
    width = max(0.7, start.radius / 22)
    labels, appearances, shares, noise = _first_look(rays, sought, width)
    width *= min(max(math.sqrt(7 * noise), 1), 2)  # a faint edge needs a wider filter
    placement = _recentred(rays, rays.moves[labels])
    rays = Rays(scene, placement, 0.8 * reach, pins, lean)
    response = np.zeros(rays.profiles.shape[1:])
    for channel, (share, look) in enumerate(zip(shares, appearances, strict=True)):
        response += share * facing(rays.response(channel, width, look.ridge), look.polarity[:, None])
    relative = response / rays.strength(response)
    # A clear edge is followed truthfully, bites and all, so that the draft can tell them apart.
    labels = rays.trace(capped(relative), 0.1 + 10 * noise**2)[0]
    stride = rays.stride * placement.radius
    spread = width * max(0.25, 2 * noise) / placement.radius
    precision = relative[rays.rows, labels].clip(0, 1) ** 2 / spread**2
    pinned = np.zeros(len(labels), bool)
    pinned[rays.pin_patches], precision[rays.pin_patches] = True, 10 / spread**2
    half = math.ceil(max(4.0, 3.5 * width) / stride)
    profiles = np.array([lined_up(channel, labels, half)[rays.seen] for channel in rays.profiles])
    return Sighting(
        placement,
        rays.peaks(response, labels),
        precision,
        pinned,
        appearances,
        profiles,
        rays.seen,
        spread * placement.radius,
        stride,
    )


def _first_look(rays: Rays, sought: Sought, width: float) -> tuple[Array, list[Appearance], Array, float]:
    """The boundary in the clearest channel, how it looks in each, each one's share, and the relative noise."""
    walls, ridge = rays.lattice.patch_walls, sought.ridge is True
    responses = [rays.response(channel, width, ridge) for channel in range(len(rays.profiles))]
    sizes = [abs(response) for response in responses]
    strengths = np.array([rays.strength(size) for size in sizes])
    noises = np.array([robust_scale(size[rays.seen, ::2]) for size in sizes])
    noises = np.fmax(noises, 0.02 * strengths)
    best, labels, polarity = -np.inf, rays.rows, np.ones(len(walls))
    for response, strength, noise in zip(responses, strengths, noises, strict=True):
        traced = []
        for sign in sought.signs:
            scores = capped(facing(response, sign) / strength)
            found, score = rays.trace(scores)
            traced.append((found, score, scores[rays.rows, found] @ walls))
        paths, totals, by_wall = map(np.array, zip(*traced, strict=True))
        if totals.max() * strength / noise > best:
            best = totals.max() * strength / noise
            winner = (by_wall.argmax(0) if walls.shape[1] > 1 else totals.argmax(keepdims=True))[
                walls.argmax(1)
            ]
            labels, polarity = paths[winner, rays.rows], np.array(sought.signs, float)[winner]
    appearances, heights = [], []
    half = math.ceil(max(5.0, 5 * width) / (rays.stride * rays.placement.radius))
    for profiles, response in zip(rays.profiles, responses, strict=True):
        along = response[rays.rows, labels]
        if len(responses) > 1 and len(sought.signs) > 1:
            polarity = walls @ np.where(along @ walls < 0, -1.0, 1.0)
        heights.append(max(float(facing(along, polarity).sum()) / max(rays.seen.sum(), 1), 1e-9))
        side = 0
        if sought.ridge is None and rays.seen.any():
            side = ridge_beside(
                typical_profile((lined_up(profiles, labels, half) * polarity[:, None])[rays.seen])
            )
        appearances.append(Appearance(ridge or side != 0, polarity * (side or 1)))
    clarity = np.array(heights) / noises
    # Clutter and texture rank the channels, but only pixel noise is cured by smoothing harder.
    white = np.fmin(noises, [2 * rays.white_noise(channel, width) for channel in range(len(noises))])
    return labels, appearances, clarity / noises, min(1 / math.hypot(*heights / (white + 1e-9)), 1.0)


def _recentred(rays: Rays, moves: Array) -> Placement:
    design = rays.lattice.patch_motions
    precision = np.full(design.shape[1], 0.01 * len(design))
    weights = rays.seen + 0.0
    return rays.placement.shifted(
        reweighted_regression(design, moves, weights, precision, _POSE_RHO, 0.05, 2)
    )


def _pin_moves(placement: Placement, pins: Array) -> tuple[Array, Array]:
    """For each pin, the patch whose ray passes closest, and how far along the ray it lies."""
    if not len(pins):
        return np.zeros(0, int), np.zeros(0)
    lattice = placement.lattice
    base, fibres = lattice.on_patches(placement.base), lattice.on_patches(placement.fibres)
    offsets = pins[:, None] - base
    moves = ((offsets * fibres).sum(2) / (fibres**2).sum(1)).clip(
        -0.85 * lattice.room[:, 0], 0.9 * lattice.room[:, 1]
    )
    miss = np.linalg.norm(offsets - moves[..., None] * fibres, axis=2) / placement.radius
    patches = (miss + 0.1 * abs(moves)).argmin(1)
    return patches, moves[np.arange(len(pins)), patches]


def _best_pose(scene: Scene, placement: Placement, span: float) -> Placement:
    """Slide, scale and turn a template whose rays are too short to reach the boundary on their own."""
    lattice, ndim = placement.lattice, placement.lattice.ndim
    chosen = slice(None, None, max(len(lattice.hubs) // 120, 1))
    hubs, walls = lattice.hubs[chosen], lattice.patch_walls[chosen]
    shifts = np.array(list(product(np.linspace(-1, 1, 9 if ndim == 2 else 5), repeat=ndim)))
    room = float(np.median(lattice.room.min(1)))
    for _ in range(3):
        tried = []
        for growth, turn in product((0, -span / 2, span / 2), (0, -span / 2, span / 2)):
            motion = np.zeros(lattice.motions.shape[1])
            motion[ndim : ndim + 2] = growth, turn
            posed = placement.shifted(motion)
            across = posed.fibres[hubs] * max(min(span / 3, room), 1 / placement.radius)
            starts = (posed.base[hubs] - across + (span * shifts @ posed.matrix[-ndim:])[:, None]).reshape(
                -1, 3
            )
            ends = scene.profiles(
                starts, np.tile(2 * across, (len(shifts), 1)), 2, np.arange(len(starts)), len(starts)
            )
            steps = np.nan_to_num(ends[..., 0] - ends[..., 1]).reshape(len(ends), len(shifts), -1)
            tried.append((posed, steps))
        steps = np.array([steps for _, steps in tried])
        typical = np.quantile(abs(steps), 0.95, axis=(0, 2, 3), keepdims=True) + 1e-9
        scores = (abs(np.tanh(steps / typical) @ walls).sum(3) ** 2).sum(1) * (1 - 0.01 * (shifts**2).sum(1))
        pose, shift = np.unravel_index(scores.argmax(), scores.shape)
        motion = np.zeros(lattice.motions.shape[1])
        motion[:ndim] = span * shifts[shift]
        placement, span = tried[pose][0].shifted(motion), span / 2
    return placement
