"""Pickers for what two Points layers know besides their places: features, directions and errors."""

from collections.abc import Callable
from typing import Any

from napari.layers import Vectors
from qtpy.QtWidgets import QComboBox, QSizePolicy

from ..core.errors import InputError
from ..layers.display import tag_of
from ..layers.point_extras import covariances_of, directions_of
from .base import JobWidget
from .check_list import CheckList
from .layer_picker import LayerPicker
from .parts import Form, row
from .script import Code, call, source


class PointExtras:
    """A row is shown only while the layers have something to choose for it."""

    def __init__(self, widget: JobWidget, basic: Form, expert: Form) -> None:
        self._basic, self._expert = basic, expert
        self.features = CheckList(ticked=False, most_rows=3)
        self.directions = [LayerPicker(widget, _holds_vectors, none="None") for _ in range(2)]
        self._axes = {axis: QComboBox() for axis in "zyx"}
        self.errors = list(self._axes.values())  # those of the layers' own axes
        self._directions_row = row(*self.directions)
        help = "Columns of both layers' features, such as size, that partners have alike."
        basic.add("Features", self.features, help)
        help = "The source's and the target's Vectors layer: a line element at each point, in the same order."
        basic.add("Directions", self._directions_row, help)
        for picker in self.directions:  # a long name must not widen the dock
            picker.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        help = "The column of both layers' features that holds each point's standard deviation on this axis."
        for axis, box in self._axes.items():
            expert.add(f"Error in {axis}", box, help)
            box.activated.connect(self._error_chosen)

    def offer(self, ours: Any, theirs: Any) -> None:
        """Either layer may be None."""
        numeric = [[] if x is None else list(x.features.select_dtypes("number")) for x in (ours, theirs)]
        shared = {name: str(name) for name in numeric[0] if name in numeric[1]}
        self.features.offer(shared)
        self.errors = list(self._axes.values())[-getattr(ours, "ndim", 2) :]
        for box in self._axes.values():
            chosen = box.currentData()
            box.clear()
            for name, text in ({None: "None"} | shared).items():
                box.addItem(text, name)
            box.setCurrentIndex(max(box.findData(chosen), 0))
            self._expert.show_row(box, bool(shared) and box in self.errors)
        self.directions[0].refresh()
        self._basic.show_row(self.features, bool(shared))
        self._basic.show_row(self._directions_row, self.directions[0].count() > 1)

    def read(self, layers: tuple[Any, Any]) -> tuple[dict[str, Any], dict[str, Any], list[str]]:
        """The keyword arguments of a match, the same as Python, and the imports that this needs."""
        arguments: dict[str, Any] = {}
        written: dict[str, Any] = {}
        imports = []
        if columns := self.features.ticked:
            arguments["features"] = [layer.features[columns].to_numpy(float) for layer in layers]
            written["features"] = [Code(f"{source(layer)}.features[{columns!r}]") for layer in layers]
        vectors, errors = [x.layer for x in self.directions], [box.currentData() for box in self.errors]
        if vectors.count(None) == 1:
            raise InputError("Directions need a Vectors layer for both sets, or for neither.")
        wanted: list[tuple[str, Callable[..., Any], list[Any]]] = []
        if None not in vectors:
            wanted.append(("directions", directions_of, vectors))
        if any(column is not None for column in errors):
            wanted.append(("covariances", covariances_of, [errors, errors]))
        for name, reader, choices in wanted:
            sides = list(zip(layers, choices, strict=True))
            arguments[name] = [reader(*side) for side in sides]
            written[name] = [call(reader.__name__, *side) for side in sides]
            imports.append(f"from {reader.__module__} import {reader.__name__}")
        return arguments, written, imports

    def _error_chosen(self, index: int) -> None:
        """One column usually serves all axes; and errors are given on all of them, or on none."""
        for box in self._axes.values():
            if not (index and box.currentIndex()):
                box.setCurrentIndex(index)


def _holds_vectors(layer: Any) -> bool:
    return isinstance(layer, Vectors) and not tag_of(layer)
