"""What tracked tags were made from: their cine, and their landmarks."""

from typing import Any

import numpy as np

from ..tagging.anatomy import centre_of
from ..tagging.inputs import Cine
from ..tagging.result import SliceResult
from ..tagging.stack import Tracked
from .display import TAG
from .tags import slices_of


def cine_id(layer: Any) -> Any:
    """That of the cine behind a result's layer. None if the result came from a file or the console."""
    return next(iter(layer.metadata[TAG].sources), None)


def anatomy_arguments(result: Tracked, cine: Cine) -> dict[str, Any]:
    """The `rv_insertion`, `centre` and `level` that give the result's segments again, less any default."""
    tracked = slices_of(result)[1]
    parts = [tracked[min(tracked, key=lambda k: abs(k - number))] for number in range(cine.slices)]
    anatomies = [part.estimate.anatomy for part in parts]
    found: dict[str, list[Any]] = {}
    if all(len(anatomy.insertions) for anatomy in anatomies):
        found["rv_insertion"] = [_world(part, part.estimate.anatomy.insertions) for part in parts]
    if any(map(_centre_was_given, parts)):
        found["centre"] = [_world(part, part.estimate.anatomy.centre[None]) for part in parts]
    if cine.stacked or anatomies[0].level != "mid":
        found["level"] = [anatomy.level for anatomy in anatomies]
    if len({len(points) for points in found.get("rv_insertion", ())}) > 1:
        found["rv_insertion"] = [_both_insertions(part) for part in parts]  # an array cannot be ragged
    return {name: values if cine.stacked else values[0] for name, values in found.items()}


def _world(part: SliceResult, points: Any) -> Any:
    return (points @ np.linalg.inv(part.grid.metric)).tolist()


def _both_insertions(part: SliceResult) -> Any:
    """A lone one gains a second, a quarter turn on, which says only that the image is not mirrored."""
    anatomy = part.estimate.anatomy
    points = anatomy.insertions
    if len(points) == 1:
        points = np.vstack([points, anatomy.centre + (points[0] - anatomy.centre)[::-1] * [-1, 1]])
    return _world(part, points)


def _centre_was_given(part: SliceResult) -> bool:
    anatomy, grid = part.estimate.anatomy, part.grid
    own = centre_of(grid.to_world(np.argwhere(part.tracks.myocardium)) @ grid.metric, anatomy.short_axis)
    return bool(np.linalg.norm(own - anatomy.centre) > 1e-6 * anatomy.radius)
