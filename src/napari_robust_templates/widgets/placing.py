"""Place a circle or a sphere by dragging from its centre to its edge, or a model by a click."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..core.errors import Array
from ..core.grid import Grid
from ..shapes.template import Template
from .prior_picker import ChosenModel
from .script import Code, call

_LEFT_BUTTON = 1
_LEAST_RADIUS = 1.5  # pixels


@dataclass(frozen=True)
class Ball:
    """A circle in a slice or a sphere in a stack, whichever the grid asks for."""

    centre: Array  # world coordinates, along all of the image's axes
    radius: float  # a true length

    @classmethod
    def through(cls, centre: Array, edge: Array, grid: Grid) -> Ball:
        return cls(centre, float(np.linalg.norm((edge - centre)[list(grid.axes)] @ grid.metric)))

    def is_click(self, grid: Grid) -> bool:
        """Whether the drag that made it was too short to mean a size."""
        return bool(self.radius < _LEAST_RADIUS * grid.spacing.min())

    def carried(self, before: tuple[Array, Array], after: tuple[Array, Array], grid: Grid) -> Ball:
        """On the same pixels, once the image's (basis, origin) has changed from `before` to `after`."""
        if all(map(np.array_equal, before, after, strict=True)):
            return self
        change = np.linalg.pinv(before[0]) @ after[0]
        growth = abs(np.linalg.det(change[np.ix_(grid.axes, grid.axes)])) ** (1 / grid.ndim)
        return replace(
            self, centre=(self.centre - before[1]) @ change + after[1], radius=self.radius * growth
        )

    def on(
        self, grid: Grid, kind: str = "outline", chosen: ChosenModel | None = None
    ) -> tuple[Template, Code]:
        """The template and its source, both rounded to about a hundredth of a pixel so that they agree.

        A model takes only the centre.
        """
        lengths = np.linalg.norm(grid.metric, axis=1)
        digits = [int(d) for d in np.ceil(2 - np.log10(grid.spacing.min() / lengths))]
        centre = tuple(map(round, self.centre[list(grid.axes)].tolist(), digits, strict=True))
        if chosen is not None:
            return chosen.model.template(centre), call(f"{chosen.source}.template", centre)
        radii = tuple(map(round, (self.radius / lengths).tolist(), digits, strict=True))
        if kind == "superquadric":
            maker, size = kind, radii
        elif len(set(radii)) == 1:
            maker, size = ("circle", "sphere")[grid.ndim - 2], radii[0]
        else:  # the axes have different units
            maker, size = ("ellipse", "ellipsoid")[grid.ndim - 2], radii
        return getattr(Template, maker)(centre, size), call(f"rt.Template.{maker}", centre, size)


class DragTool:
    """While armed, the next drag goes to `dragged(start, end, released)` instead of panning the view."""

    def __init__(self, viewer: Any, dragged: Callable[[Any, Any, bool], None]) -> None:
        self._viewer, self._dragged = viewer, dragged

    @property
    def armed(self) -> bool:
        return self._drag in self._viewer.mouse_drag_callbacks

    @armed.setter
    def armed(self, armed: bool) -> None:
        if armed != self.armed:
            callbacks = self._viewer.mouse_drag_callbacks
            (callbacks.append if armed else callbacks.remove)(self._drag)
            self._viewer.cursor.style = "cross" if armed else self._layer_setting("cursor", "standard")

    def _layer_setting(self, name: str, default: Any) -> Any:
        return getattr(self._viewer.layers.selection.active, name, default)

    def _drag(self, viewer: Any, event: Any) -> Iterator[None]:
        drawing = self._layer_setting("mode", "pan_zoom") != "pan_zoom"
        if event.button != _LEFT_BUTTON or viewer.dims.ndisplay == 3 or drawing:
            return
        start, viewer.scene.camera.mouse_pan = event.position, False
        try:
            yield
            while event.type == "mouse_move":
                self._dragged(start, event.position, False)
                yield
        finally:
            viewer.scene.camera.mouse_pan = self._layer_setting("mouse_pan", True)
        self._dragged(start, event.position, True)
