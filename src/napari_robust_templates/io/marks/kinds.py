"""Marks read from a file, shaped like napari's Points, Shapes and Surface layers."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from ...core.errors import Array

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False, kw_only=True)
class Marks:
    """world = data × scale + translate.

    Lengths in `data` are already world coordinates. Only frames, channels and the slices of flat shapes are
    indices, since jobs pick marks by them.
    """

    name: str
    units: tuple[Any, ...]
    scale: tuple[float, ...] = field(repr=False)
    translate: tuple[float, ...] = field(repr=False)
    features: "pd.DataFrame" = field(repr=False)  # a row for each point, shape or vertex
    metadata: dict[str, Any] = field(repr=False)

    @property
    def ndim(self) -> int:
        return len(self.units)

    def data_to_world(self, point: Any) -> Array:
        return np.asarray(np.asarray(point, float) * self.scale + self.translate)


@dataclass(frozen=True, eq=False, kw_only=True)
class Points(Marks):
    """Stands wherever a Points layer or an array of points can. A missing landmark is NaN."""

    data: Array = field(repr=False)
    size: Array = field(repr=False)  # the diameter of the circle that each starts a fit from

    symbol = "disc"
    selected_data = ()

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.asarray(self.data_to_world(self.data), dtype)


@dataclass(frozen=True, eq=False, kw_only=True)
class Shapes(Marks):
    """Stands wherever a Shapes layer can. As there, an ellipse is the four corners round it."""

    data: list[Array] = field(repr=False)
    shape_type: list[str] = field(repr=False)

    selected_data = ()

    @property
    def landmarks(self) -> Array:
        """Every shape's vertices in turn, in world coordinates."""
        return self.data_to_world(np.vstack(self.data))


@dataclass(frozen=True, eq=False, kw_only=True)
class Surface(Marks):
    """Stands wherever a Surface layer can."""

    vertices: Array = field(repr=False)
    faces: Array = field(repr=False)

    @property
    def data(self) -> tuple[Array, Array]:
        return self.vertices, self.faces
