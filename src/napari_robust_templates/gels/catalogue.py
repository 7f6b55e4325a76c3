"""The experiment's one list of spots, and users' edits to it."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..core.errors import Array, InputError, finite_array
from ..core.storage import Stored
from .gel import MISSING, Gel
from .spot_model import SpotModel, rendered
from .spots import state_at

_SLACK = (0.3, 0.25)  # a spot that a user placed stays near that place


@dataclass(frozen=True, eq=False)
class SpotCatalogue(Stored):
    """Spots of the fused image. One with id 0 is in no table, but keeps its stain from its neighbours."""

    fused: Gel
    background: Array
    noise: float
    parameters: Array  # rows as in `spot_kernels`
    ids: Array
    last_id: int  # ids are never used again

    @property
    def listed(self) -> Array:
        return np.asarray(self.ids > 0)

    @property
    def positions(self) -> Array:
        return self.fused.grid.to_world(self.parameters[:, 1:3])

    def without(self, spots: Any) -> SpotCatalogue:
        ids = self.ids.copy()
        ids[[self.row_of(spot) for spot in np.ravel(spots).tolist()]] = 0
        return replace(self, ids=ids)

    def added(self, position: Any) -> SpotCatalogue:
        place = self._index(position, "position", (2,))
        gaps = self._gaps(place)
        if (close := self.ids[self.listed & (gaps < 0.5)]).size:
            raise InputError(
                f"position is the centre of spot {close[0]}. Use split_spot to divide that spot."
            )
        width = np.log(self.fused.width)
        return self._changed(~self.listed & (gaps < 2), np.array([[self.noise, *place, width, width]]))

    def split(self, spot: Any, positions: Any) -> SpotCatalogue:
        row = self.row_of(spot)
        halves, widths = np.tile(self.parameters[row], (2, 1)), np.exp(self.parameters[row, 3:])
        if positions is None:
            axis = int(widths.argmax())
            halves[:, 1 + axis] += 0.7 * widths[axis] * np.array([-1, 1])
        else:
            halves[:, 1:3] = self._index(positions, "positions", (2, 2))
            if np.linalg.norm(halves[0, 1:3] - halves[1, 1:3]) < 1:
                raise InputError("positions must be at least a pixel apart.")
        halves[:, 0] *= 0.7
        halves[:, 3:] = np.log(min(widths.min(), 0.75 * widths.max()))
        return self._changed(np.arange(len(self.ids)) == row, halves)

    def row_of(self, spot: Any) -> int:
        if (
            isinstance(spot, bool)
            or not isinstance(spot, int | np.integer)
            or spot not in self.ids[self.listed]
        ):
            raise InputError(f"spot must be the number of a spot in the table; got {spot!r}.")
        return int(np.argmax(self.ids == spot))

    def _index(self, value: Any, name: str, shape: tuple[int, ...]) -> Array:
        world = finite_array(value, name)
        if world.shape != shape:
            raise InputError(f"{name} must have shape {shape}, as (row, col); got shape {world.shape}.")
        index = self.fused.grid.to_index(world)
        if (state_at(self.fused, index.reshape(-1, 2).clip(-2, 2**30)) == MISSING).any():
            raise InputError(f"{name} must lie on the fused image; got {world.tolist()}.")
        return index

    def _gaps(self, place: Array) -> Array:
        return np.asarray(
            np.linalg.norm((self.parameters[:, 1:3] - place) / np.exp(self.parameters[:, 3:]), axis=1)
        )

    def _changed(self, dropped: Array, new: Array) -> SpotCatalogue:
        """Fit the new spots with their neighbours. The rest stay as they are."""
        near = np.any([self._gaps(place) < 4 for place in new[:, 1:3]], 0) & ~dropped
        fixed = self.background + rendered(self.parameters[~near & ~dropped], self.background.shape)
        model = SpotModel(self.fused, fixed, self.noise, _SLACK)
        model.add(np.vstack([self.parameters[near], new]))
        for _ in range(3):
            model.fit()
        model.spots[:, 0] = model.spots[:, 0].clip(self.noise)
        parameters = self.parameters.copy()
        parameters[near] = model.spots[: near.sum()]
        return replace(
            self,
            parameters=np.vstack([parameters[~dropped], model.spots[near.sum() :]]),
            ids=np.append(self.ids[~dropped], self.last_id + 1 + np.arange(len(new))),
            last_id=self.last_id + len(new),
        )
