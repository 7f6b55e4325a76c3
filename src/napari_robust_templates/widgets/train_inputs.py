"""Where Train Model's examples come from: a traced stack, the selected layers, fits, or a folder."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from qtpy.QtWidgets import QCheckBox, QComboBox, QLineEdit, QVBoxLayout, QWidget

from ..core.errors import InputError
from ..core.running import Steps
from ..io.folders import folder_steps
from ..layers.display import tag_of
from ..layers.tracings import is_tracing, layer_steps
from ..trained.example_set import Examples
from .base import JobWidget
from .check_list import CheckList
from .files import path_row, typed_path
from .image_picker import ImagePicker
from .layer_picker import LayerPicker
from .parts import OPEN_SAMPLE, Form, plain_label, tooltip
from .script import Code, call, listed
from .train_handing import holds_outlines

STACK, SELECTED, FITS, FOLDER = "A traced stack", "The selected layers", "Fitted outlines", "A folder"
NO_TRACINGS = (
    "Trace the examples in a Labels, Points or Shapes layer, or set Examples to fitted outlines or a folder; "
    f"or try {OPEN_SAMPLE} > Hands with tracings."
)
_JOINS = {"Not joined": None, "As an open curve": "open", "As a closed outline": "closed"}


@dataclass(frozen=True)
class Request:
    steps: Steps[Examples]
    script: Code
    name: str  # of the model, unless the user gives one
    layers: tuple[Any, ...] = ()


class StackPicker(ImagePicker):
    """An image and its channels. Its first axis counts the examples, so there is no plane to choose."""

    @property
    def ndim(self) -> int:
        return len(self._axes()) - 1

    @ndim.setter
    def ndim(self, ndim: int) -> None:
        pass

    def _axes(self) -> list[int]:
        return [axis for axis in range(self.layer.ndim) if axis != self._channel_axis()]

    def _position(self) -> dict[int, int]:
        if self.ndim not in (2, 3):
            raise InputError(
                f"{self.layer.name!r} is not a stack of 2-D or 3-D examples. Choose another image, name its "
                "channel axis, or take the examples from the selected layers."
            )
        return {self._axes()[0]: 0}

    def _show_position(self) -> None:
        for unused in (self.dimensions, self._where):
            self._form.show_row(unused, False)
        if self.layer is not None and self.layer.ndim < 4 and self._channel_axis() is None:
            self._form.show_row(self.channel_axis, False)  # a stack has no axis to spare


class TrainInputs(QWidget):
    def __init__(self, widget: JobWidget, expert: Form) -> None:
        super().__init__()
        self._viewer, self._expert = widget.viewer, expert
        self._first, self._stack, self._last = Form(), Form(), Form()
        self.source, self.joins, self.folder = QComboBox(), QComboBox(), QLineEdit()
        self.source.addItems([STACK, SELECTED, FITS, FOLDER])
        self.joins.addItems(_JOINS)
        self._selected, self.shape_only = plain_label(), QCheckBox()
        self._folder_row = path_row(self.folder, "Folder of examples")
        help = "A stack with one example on each slice, a pair of layers for each example, fits, or files."
        self._first.add("Examples", self.source, help)
        help = "Images with masks named alike (a.tif and a_mask.tif), or with one table of landmarks."
        self._first.add("Folder", self._folder_row, help)
        help = "Select every image and its tracing in the layer list. They pair up by name, or else in order."
        self._first.add("Selected", self._selected, help)
        self.fits = CheckList(ticked=True, most_rows=4)
        self._first.add("Fits", self.fits, "Results of Fit Template. Each outline that is ok is an example.")
        self.image = StackPicker(widget, self._stack)
        self.image.picker.setToolTip(tooltip("A stack whose first axis counts the examples."))
        self.tracings = LayerPicker(widget, lambda layer: is_tracing(layer) and not tag_of(layer))
        help = "Labels; Points, in the same order on each slice; or Shapes. Untraced slices are skipped."
        self._stack.add("Tracings", self.tracings, help)
        self._last.add("Landmarks", self.joins, "Whether the landmarks, in their order, lie along an edge.")
        expert.add("Shape only", self.shape_only, "Learn from the stack's tracings alone, without its image.")
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(3)
        for form in (self._first, self._stack, self._last):
            layout.addWidget(form)
        self.source.currentIndexChanged.connect(self._show_rows)
        self.tracings.changed.connect(self._show_rows)
        widget.listen(self._viewer.layers.selection.events.changed, self._show_rows)
        widget.listen(self._viewer.layers.events, self._layers_changed)
        self._offer_fits()
        self._show_rows()

    def request(self) -> Request:
        """What is chosen now. Raises InputError if something is missing."""
        if self.source.currentText() == FOLDER:
            if not (folder := typed_path(self.folder)):
                raise InputError("Choose the folder that holds the examples.")
            return Request(folder_steps(folder), call("rt.read_examples", folder), Path(folder).stem)
        if self.source.currentText() == FITS:
            return self._fits_request()
        if self.source.currentText() == SELECTED:
            if not (layers := self._selection()):
                raise InputError("Select the images and their tracings in the layer list.")
            script = call("rt.examples_from_layers", listed(layers))
            return Request(layer_steps(layers), script, "", tuple(layers))
        if (tracings := self.tracings.layer) is None:
            raise InputError(NO_TRACINGS)
        image, images, given = None, [], {}
        if self.image.layer is not None and not self.shape_only.isChecked():
            choice = self.image.choice()
            image, images = choice.image, choice.layers
            given = {name: value for name, value in choice.arguments.items() if name.startswith("channel")}
        script, layers = call("rt.examples_from_layers", image, tracings, **given), [*images, tracings]
        return Request(layer_steps(image, tracings, **given), script, layers[0].name, tuple(layers))

    @property
    def joining(self) -> str | None:
        """As `train_model` takes it, for examples that are landmarks."""
        return _JOINS[self.joins.currentText()]

    def _selection(self) -> list[Any]:
        layers = self._viewer.layers
        return [layer for layer in layers if layer in layers.selection and not tag_of(layer)]

    def _fits_request(self) -> Request:
        from ..layers.fitted_examples import fitted_steps  # tracings need none of it

        ticked = self.fits.ticked
        if not (layers := [layer for layer in self._viewer.layers if layer.unique_id in ticked]):
            raise InputError(
                "Tick the results to learn from. To get some, fit outlines in Fit Template, and Keep each."
            )
        return Request(
            fitted_steps(layers), call("rt.examples_from_fits", listed(layers)), "fitted", tuple(layers)
        )

    def _layers_changed(self, event: Any) -> None:
        if event.type in ("inserted", "removed", "name", "metadata"):
            self._offer_fits()

    def _offer_fits(self) -> None:
        self.fits.offer({x.unique_id: x.name for x in self._viewer.layers if holds_outlines(x)})

    def _show_rows(self) -> None:
        source, selection = self.source.currentText(), self._selection()
        self._stack.setVisible(source == STACK)
        self._expert.show_row(self.shape_only, source == STACK)
        self._first.show_row(self._folder_row, source == FOLDER)
        self._first.show_row(self.fits, source == FITS)
        self._first.show_row(self._selected, source == SELECTED)
        self._selected.setText(f"{len(selection)} layer{'s' * (len(selection) != 1)}")
        layers = {STACK: [self.tracings.layer], SELECTED: selection}.get(source, [])
        self._last.setVisible(source == FOLDER or any(hasattr(layer, "symbol") for layer in layers))
