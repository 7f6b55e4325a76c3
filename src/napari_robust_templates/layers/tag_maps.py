"""A measure of the wall's motion, as an image of each frame."""

from typing import NamedTuple

import numpy as np

from ..core.errors import Array
from ..core.running import checkpoint
from ..tagging.result import SliceResult

_AT_ONCE = 2000  # pixels of the wall
# Nine samples of each pixel leave no holes where the wall thickens.
_SAMPLES = np.indices((3, 3)).reshape(2, -1).T / 3 - 1 / 3


class MovedWall(NamedTuple):
    """Samples of the first frame's wall, in each frame."""

    pixels: Array  # (frames, n, 9, 2) the index of the pixel that each has reached
    values: Array  # (frames, n), NaN where unsupported


def measures_of(short_axis: bool) -> tuple[str, ...]:
    """What a slice can show. The first is the strain along the wall."""
    along, turning = ("circumferential", ("rotation",)) if short_axis else ("longitudinal", ())
    strains = (along, "radial", "first_principal", "second_principal")
    return (*strains, *turning, "displacement", f"{along}_rate", "radial_rate")


def unit_of(part: SliceResult, measure: str) -> str:
    if measure.endswith("_rate"):
        return f"1/{part.tracks.time_unit}"
    return {"rotation": "degree", "displacement": part.grid.unit}.get(measure, "")


def moved_wall(part: SliceResult, measure: str) -> MovedWall:
    grid, wall = part.grid, np.argwhere(part.tracks.myocardium)
    pixels, values = [], []
    for index in np.array_split(wall, len(wall) // _AT_ONCE + 1):
        checkpoint()
        points = grid.to_world(index)
        moved = grid.to_index(part.displace(grid.to_world(index[:, None] + _SAMPLES).reshape(-1, 2)))
        moved = np.rint(moved).clip(0, np.subtract(grid.shape, 1)).astype(np.int16)
        pixels.append(moved.reshape(len(moved), len(index), -1, 2))
        values.append(np.where(part.supported(points), _measured(part, measure, points), np.nan))
    return MovedWall(np.concatenate(pixels, 1), np.concatenate(values, 1))


def painted(walls: dict[int, MovedWall]) -> tuple[Array, Array, Array]:
    """(slices, frames, rows, columns) values, which of them are unsupported, and the first pixel's index.

    Values are NaN off the wall, and wherever an unsupported sample lands.
    """
    corner = np.min([wall.pixels.min((0, 1, 2)) for wall in walls.values()], 0).astype(int)
    shape = np.max([wall.pixels.max((0, 1, 2)) for wall in walls.values()], 0) - corner + 1
    frames, size = len(next(iter(walls.values())).values), int(shape.prod())
    values = np.full((max(walls) + 1, frames, *shape), np.nan, np.float32)
    unsupported = np.zeros(values.shape, bool)
    for number, wall in walls.items():
        for frame, (pixels, measured) in enumerate(zip(*wall, strict=True)):
            flat = ((pixels - corner) @ [shape[1], 1]).ravel()
            counts = np.bincount(flat, minlength=size).reshape(shape)
            sums = np.bincount(flat, measured.repeat(len(_SAMPLES)), size).reshape(shape)
            np.divide(sums, counts, out=values[number, frame], where=counts > 0)
            unsupported[number, frame] = np.isnan(sums)
    return values, unsupported, corner


def _measured(part: SliceResult, measure: str, points: Array) -> Array:
    if measure == "rotation":
        return part.rotation(points)
    if measure == "displacement":
        return np.asarray(np.linalg.norm((part.displace(points) - points) @ part.grid.metric, axis=-1))
    strain = part.strain_rate(points) if measure.endswith("_rate") else part.strain(points)
    return np.asarray(getattr(strain, measure.removesuffix("_rate")))
