"""A user's corrections to one object. Its neighbours keep their fits, and only give way."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ..core.errors import Array, InputError, finite_array, positive_per_axis
from ..outlines.fitting import MOST_PINS
from ..outlines.scene import window_for
from ..shapes.template import Pose, Template, unit_ball
from .assembly import Piece, confidence
from .blobs import Blob, Crowd
from .field import Field, Start
from .records import Fitted
from .single import fit_object
from .starts import ellipse_of, true_radius

_OTHER_SIZES = (0.7, 1.0, 1.35)
_FARTHEST = 3.0  # radii from an object's centre to a pin, or to its new start


def checked_point(point: Any, ndim: int, name: str) -> Array:
    values = finite_array(point, name)
    if values.shape != (ndim,):
        raise InputError(f"{name} must have {ndim} coordinates, in array-axis order; got {point!r}.")
    return values


def nearest(row: Sequence[Piece], point: Array) -> Piece:
    return min(row, key=lambda piece: ((piece.vertices - point) ** 2).sum(1).min())


class Editor:
    """For one piece, among the others of its frame."""

    def __init__(self, field: Field, piece: Piece, pieces: Sequence[Piece]) -> None:
        self._field, self._piece, self._grid = field, piece, field.setup.grid
        others = [other for other in pieces if other.fit.frame == piece.fit.frame and other is not piece]
        self._crowd, self._pose = Crowd([other.blob for other in others]), ellipse_of(piece.blob, self._grid)
        self._adjacent = [
            other.blob
            for other in pieces
            if (other.fit.id, other.fit.piece, abs(other.fit.frame - piece.fit.frame))
            == (piece.fit.id, piece.fit.piece, 1)
        ]

    def _fit(self, start: Start, pins: Array) -> Fitted:
        task = self._field.task(start, self._piece.fit.frame, self._crowd, -1, pins)
        return fit_object(self._field.job(task))

    def _start(self, blob: Blob) -> Start:
        return Start.at(self._piece.fit.id, self._piece.fit.piece, blob, self._grid)

    @property
    def _own_start(self) -> Start:
        fit = self._piece.fit
        return (
            self._start(self._piece.blob)
            if fit.bridged
            else Start(fit.id, fit.piece, fit.blob, fit.pose, fit.expected, fit.flooded)
        )

    def _check_near(self, point: Array, name: str) -> None:
        inside = np.linalg.norm((point - self._pose.centre) @ np.linalg.inv(self._pose.matrix))
        if inside > _FARTHEST:
            raise InputError(
                f"{name} must lie within {_FARTHEST:g} radii of object {self._piece.fit.id}, which is at "
                f"{self._pose.centre.round(2).tolist()}. "
                "Coordinates are in array-axis order and physical units."
            )

    def _ellipse(self, pose: Pose) -> Blob:
        template = Template(unit_ball(self._grid.ndim), pose)
        return Blob.inside(template.vertices, template.cells, self._grid)

    def pinned(self, point: Array) -> Fitted:
        fit = self._piece.fit
        self._check_near(point, "point")
        if len(fit.pins) >= MOST_PINS:
            raise InputError(f"point: an outline may have at most {MOST_PINS} pins.")
        return self._fit(self._own_start, np.vstack([fit.pins, point]))

    def restarted(self, centre: Array | None, radius: Any) -> Fitted:
        """From a ball. Its old pins go."""
        grid = self._grid
        centre = self._pose.centre if centre is None else centre
        self._check_near(centre, "centre")
        radii = positive_per_axis(
            true_radius(self._pose, grid) if radius is None else radius, grid.ndim, "radius"
        )
        if radii.max() > 2 * _FARTHEST * max(true_radius(self._pose, grid), 4 * grid.spacing.min()):
            raise InputError(
                f"radius is far larger than object {self._piece.fit.id}; give it in physical units."
            )
        pose = Pose(centre, np.diag(radii) @ np.linalg.inv(grid.metric))
        window_for(grid, Template(unit_ball(grid.ndim), pose), np.zeros(0), 0)  # refuses one outside or tiny
        return self._fit(self._start(self._ellipse(pose)), np.zeros((0, grid.ndim)))

    def retried(self) -> Fitted:
        """The most confident fit from its own start, from other sizes, and from the adjacent frames."""
        fit = self._piece.fit
        sizes = (self._ellipse(replace(self._pose, matrix=size * self._pose.matrix)) for size in _OTHER_SIZES)
        tried = [
            self._fit(start, fit.pins)
            for start in (self._own_start, *map(self._start, (*sizes, *self._adjacent)))
        ]
        return max(tried, key=lambda other: confidence(other, 0.0, not other.reasons))
