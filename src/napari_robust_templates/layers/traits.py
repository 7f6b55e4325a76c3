"""What a fitted shape has to show. An ordinary outline is closed, in one part, and has no landmarks."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..core.errors import Array
from ..outlines.result import OutlineFit


@dataclass(frozen=True, eq=False)
class Traits:
    closed: bool  # it has an inside
    joined: bool  # it has segments or triangles
    solid: bool  # it has triangles
    labelled: bool  # its vertices are landmarks
    bends: bool  # it has a curvature, since every vertex is joined to another
    parts: Array | None  # each vertex's label, if there are several

    @property
    def colours(self) -> tuple[str, ...]:
        """The values of `Display.colour` that it can be drawn in."""
        return ("uncertainty", "weight", *["curvature"] * self.bends, *["part"] * (self.parts is not None))


def fit_of(result: Any) -> Any:
    """A posterior's fit, or a fit itself."""
    return getattr(result, "fit", result)


def traits_of(result: Any) -> Traits | None:
    """None for a result that is not a fitted template or its posterior."""
    return shape_traits(fit) if isinstance(fit := fit_of(result), OutlineFit) else None


def shape_traits(fit: Any) -> Traits:
    cells, figure, labels = fit.cells, getattr(fit, "figure", None), getattr(fit, "labels", ())
    joined = bool(len(cells))
    solid = joined and cells.shape[1] == 3
    if figure is None:
        return Traits(closed=True, joined=True, solid=solid, labelled=False, bends=True, parts=None)
    bends = len(np.unique(cells)) == len(fit.vertices)
    parts = np.array(labels)[figure.parts] if len(labels) > 1 else None
    return Traits(figure.closed, joined, solid, figure.labelled, bends, parts)
