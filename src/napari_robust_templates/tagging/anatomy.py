"""The wall's own directions and its AHA segments. Points are in true lengths, in the first frame."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..core.errors import Array, InputError
from ..core.storage import Stored
from ..core.vectors import unit_vectors

LEVELS = ("basal", "mid", "apical")
_ROUND = ("anterior", "anteroseptal", "inferoseptal", "inferior", "inferolateral", "anterolateral")
SEGMENT_NAMES = (
    "whole wall",
    *(f"{level} {wall}" for level in LEVELS[:2] for wall in _ROUND),
    *(f"apical {wall}" for wall in ("anterior", "septal", "inferior", "lateral")),
    "apex",
)
# From the base on the side of the landmark, round the apex, and back.
_LONG_AXES = {
    "two_chamber": (1, 7, 13, 17, 15, 10, 4),
    "three_chamber": (2, 8, 14, 17, 16, 11, 5),
    "four_chamber": (3, 9, 14, 17, 16, 12, 6),
}
_WEDGES, _LAYERS = 90, 4  # of the points over which segments are averaged
_LEAST_SINE = 0.17  # 10°
_LEAST_OPENING = np.radians(15)


@dataclass(frozen=True, eq=False)
class Anatomy(Stored):
    points: Array  # (n, 2) spread evenly through the wall
    centre: Array
    insertions: Array  # (0, 1 or 2, 2)
    view: str
    level: str

    def __post_init__(self) -> None:
        if (np.linalg.norm(self.insertions - self.centre, axis=1) < 0.25 * self.radius).any():
            raise InputError("rv_insertion lies near the ventricle's centre; it belongs on the wall.")
        if self.short_axis and len(self.insertions) == 2 and abs(self._insertions_sine) < _LEAST_SINE:
            raise InputError(
                "rv_insertion: two points must be the anterior insertion and then the inferior one, about "
                "120° apart round the wall; these are in line with the centre."
            )

    @property
    def _insertions_sine(self) -> float:
        return float(np.sin(np.radians(np.diff(_angles(self.insertions - self.centre))[0])))

    @cached_property
    def radius(self) -> float:
        return float(np.linalg.norm(self.points - self.centre, axis=1).mean())

    @property
    def short_axis(self) -> bool:
        return self.view == "short_axis"

    @cached_property
    def handedness(self) -> int:
        """1 if the slice is seen from the apex, as usual; -1 if two insertions show its mirror image."""
        return -1 if self.short_axis and len(self.insertions) == 2 and self._insertions_sine < 0 else 1

    @cached_property
    def centre_weights(self) -> Array:
        """(n,) the centre moves by this sum of the points' moves: as the best affine map takes it.

        Their plain mean would swing round with a wall that is uneven, or outlined only in part.
        """
        arms = (self.points - self.centre) / self.radius
        return np.asarray(np.linalg.pinv(np.column_stack([np.ones(len(arms)), arms]))[0])

    def across(self, points: Array) -> Array:
        """(n, 2) unit vectors through the wall."""
        if self.short_axis:
            return unit_vectors(points - self.centre + [1e-12 * self.radius, 0])
        # The direction in which the wall nearby is thinnest.
        directions = np.zeros(points.shape)
        for first in range(0, len(points), 2048):
            offsets = self.points - points[first : first + 2048, None]
            squares = np.vecdot(offsets, offsets) / (0.35 * self.radius) ** 2
            weights = np.exp((squares.min(1, keepdims=True) - squares) / 2)[:, None]
            offsets -= weights @ offsets / weights.sum(2, keepdims=True)
            directions[first : first + 2048] = np.linalg.eigh(offsets.mT * weights @ offsets)[1][..., 0]
        return directions

    def segments(self, points: Array) -> Array:
        """(n,) AHA numbers; 0 where there is no landmark to name them by."""
        if not len(self.insertions):
            return np.zeros(len(points), int)
        if not self.short_axis:
            return self._long_axis_segments(points)
        turn = self.handedness * (_angles(points - self.centre) - _angles(self.insertions[0] - self.centre))
        if self.level == "apical":  # the septum's middle lies 60° from the insertion
            return np.asarray(13 + (np.floor((turn - 15) / 90).astype(int) + 1) % 4)
        return np.asarray(1 + 6 * LEVELS.index(self.level) + (np.floor(turn / 60).astype(int) + 1) % 6)

    def _towards_apex(self) -> Array:
        """Away from the widest gap in the wall; or along a closed outline, away from the landmark."""
        arms = self.points - self.centre
        base, width = widest_gap(arms)
        if width < _LEAST_OPENING:
            axis = np.linalg.eigh(arms.T @ arms)[1][:, 1]
            return np.asarray(-axis if axis @ (self.insertions[0] - self.centre) > 0 else axis)
        return -np.array([np.cos(base), np.sin(base)])

    def _long_axis_segments(self, points: Array) -> Array:
        axis = self._towards_apex()
        heights, sideways = self.points @ axis, axis[::-1] * [1, -1]
        depth = (points @ axis - heights.min()) / np.ptp(heights)
        # The cap is the part beyond the cavity, and the rest is cut in thirds.
        arms = self.points - self.centre
        on_axis = heights[(abs(arms @ sideways) < 0.15 * self.radius) & (arms @ axis > 0)]
        cap = np.clip((on_axis.min(initial=heights.max()) - heights.min()) / np.ptp(heights), 0.75, 0.95)
        ring = np.floor(3 * depth / cap).astype(int).clip(0, 3)
        same_side = ((points - self.centre) @ sideways) * ((self.insertions[0] - self.centre) @ sideways) > 0
        return np.asarray(np.array(_LONG_AXES[self.view])[np.where(same_side, ring, 6 - ring)])


def centre_of(points: Array, short_axis: bool) -> Array:
    """Of the circle through a ring, which an uneven or broken wall does not pull aside; else the mean."""
    mean = points.mean(0)
    arms = points - mean
    if not short_axis:
        return np.asarray(mean)
    return np.asarray(mean + np.linalg.lstsq(2 * arms, np.vecdot(arms, arms), rcond=None)[0])


def spread_through(pixels: Array, centre: Array) -> Array:
    """The middles of equal parts of a wall, in wedges and layers, from its pixels' positions.

    Strain changes steeply across the wall, so a mean over scattered pixels would err by more than noise.
    """
    arms, parts = pixels - centre, _WEDGES * _LAYERS
    if len(pixels) <= parts:
        return pixels
    count = parts * -(-2 * len(pixels) // parts)
    picks = (np.arange(count) + 0.5) * (len(pixels) / count)
    wedges = np.argsort(_angles(arms), kind="stable")[picks.astype(int)].reshape(_WEDGES, -1)
    outwards = np.argsort(np.vecdot(arms, arms)[wedges], kind="stable")
    groups = pixels[np.take_along_axis(wedges, outwards, 1).reshape(parts, -1)]
    middles = groups.mean(1)
    # A part that spans a gap in the wall has its middle in the gap.
    distances = np.linalg.norm(groups - middles[:, None], axis=2)
    astray = distances.min(1) > 3 * distances.mean()
    return np.where(astray[:, None], groups[np.arange(parts), distances.argmin(1)], middles)


def widest_gap(arms: Array) -> tuple[float, float]:
    """The bearing of its middle and its width, in radians, among these directions."""
    angles = np.sort(np.radians(_angles(arms)))
    gaps = np.diff(angles, append=angles[0] + 2 * np.pi)
    return float(angles[gaps.argmax()] + gaps.max() / 2), float(gaps.max())


def _angles(arms: Array) -> Array:
    """In degrees, anticlockwise as displayed, with rows running down."""
    return np.asarray(np.degrees(np.arctan2(arms[..., 1], arms[..., 0])))
