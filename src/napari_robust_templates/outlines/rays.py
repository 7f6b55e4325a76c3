"""Each patch's profile along its fibre, and the best smooth path across all of them."""

import math

import numpy as np

from ..core.errors import Array
from ..core.running import kernel
from ..robust.labelling import label_graph
from ..robust.scale import median, robust_scale
from .appearance import edge_filter, lined_up
from .scene import Placement, Scene

SAMPLES_PER_RADIUS = 28
_FINEST_STRIDE = 0.45  # pixels
# A full edge scores 1. A patch pays this times its squared distance from the template, in radii.
_TIE = 1.5
_TRESPASS = 6.0  # and this for each radius that it goes into another object


class Rays:
    def __init__(
        self,
        scene: Scene,
        placement: Placement,
        reach: float,
        pins: Array,
        lean: Array | None,
        expected: Array,
    ) -> None:
        """The rays run `reach` either side of the `expected` moves."""
        lattice, base, fibres = placement.lattice, placement.base, placement.fibres
        self.scene, self.placement, self.lattice = scene, placement, lattice
        self.stride = max(1 / SAMPLES_PER_RADIUS, _FINEST_STRIDE / placement.radius)
        self.pin_patches, self.pin_moves = _pin_moves(placement, pins)
        inward = (
            math.ceil(min(max([reach - expected.min(), *(0.1 - self.pin_moves)]), 0.85) / self.stride) + 3
        )
        outward = math.ceil(max([reach + expected.max(), *(0.1 + self.pin_moves)]) / self.stride) + 3
        self.moves = np.arange(-inward, outward + 1) * self.stride
        starts, strides = base + self.moves[0] * fibres, self.stride * fibres
        profiles = scene.profiles(starts, strides, len(self.moves), lattice.patch, len(lattice.hubs))
        missing = np.isnan(profiles[:, :, 0])
        profiles[missing] = 0
        self.profiles, self.seen = profiles, np.asarray(~missing.all(0))
        self.rows = np.arange(len(self.seen))
        self.fixed_costs = _fixed_costs(self.moves, expected, lattice.room)
        if scene.taken is not None:
            hubs, count = lattice.hubs, len(lattice.hubs)
            taken = scene.taken.profiles(starts[hubs], strides[hubs], len(self.moves), self.rows, count)[0]
            self.fixed_costs += _TRESPASS * self.stride * np.cumsum(taken > 0.5, 1)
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
        return labels, -cost / max(int(self.seen.sum()), 1)

    def peaks(self, response: Array, labels: Array) -> Array:
        """The moves to the top of a parabola through each label's response."""
        before, at, after = lined_up(response, labels, 1).T
        shift = (after - before) / np.maximum(2 * (2 * at - before - after), abs(after - before) + 1e-12)
        moves = self.moves[labels] + self.stride * shift
        moves[self.pin_patches] = self.pin_moves
        return np.asarray(moves)


@kernel
def _fixed_costs(moves: Array, expected: Array, room: Array) -> Array:
    costs = np.zeros((len(room), len(moves)))
    for i in range(len(room)):
        for k in range(len(moves)):
            blocked = moves[k] < -0.9 * room[i, 0] or moves[k] > 0.9 * room[i, 1]
            costs[i, k] = _TIE * (moves[k] - expected[i]) ** 2 + 100 * blocked
    return costs


def facing(response: Array, polarity: Array) -> Array:
    """The response to edges of this polarity; 0 stands for either."""
    return np.asarray(response * polarity if polarity.flat[0] else abs(response))


def capped(relative: Array) -> Array:
    """Scores for responses relative to the typical edge, which all but reaches the cap of 1."""
    return np.asarray(np.tanh(2 * np.maximum(relative, -0.3, dtype=np.float32)))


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
