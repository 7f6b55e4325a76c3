"""The layers that Track Tags reads, as arguments of `track_tags` and as their source text."""

from typing import Any, NamedTuple

import numpy as np
from napari.layers import Labels, Points, Shapes
from qtpy.QtCore import QObject
from qtpy.QtWidgets import QCheckBox, QComboBox, QSizePolicy

from ..core.errors import InputError
from ..core.images import axis_role, layer_frame
from ..layers.display import RESULT, tag_of
from ..layers.overlay import TIME_LABELS
from ..layers.tag_origins import anatomy_arguments, cine_id
from ..layers.tags import WALL
from ..outlines.posterior import OutlinePosterior
from ..outlines.result import OutlineFit
from ..tagging.anatomy import LEVELS
from ..tagging.inputs import Cine
from .base import JobWidget
from .layer_picker import LayerPicker, holds_image
from .options import spelled
from .parts import OPEN_SAMPLE, Form, row
from .script import Code, source

NO_CINE = (
    f"Open a tagged cine first: an image with frames, rows and columns. Or try {OPEN_SAMPLE} > Tagged "
    "cardiac cine."
)


class TagRequest(NamedTuple):
    cine: Cine
    arguments: dict[str, Any]  # all but the cine
    written: dict[str, Code]  # the same, for the console line
    layers: list[Any]


class TagInputs(QObject):
    def __init__(self, widget: JobWidget, form: Form, expert: Form, click_button: Any) -> None:
        super().__init__(widget)
        self._form = form
        self.cine = LayerPicker(widget, _is_cine)
        self.second = LayerPicker(widget, _is_cine, "None: grid tags")
        self.myocardium = LayerPicker(widget, _is_wall, "Find it")
        self.inner = LayerPicker(widget, _is_fit, "None")
        self.insertion = LayerPicker(widget, _is_landmark, "None")
        self.centre = LayerPicker(widget, _is_landmark, "That of the wall")
        self._pickers = (self.second, self.myocardium, self.inner, self.insertion, self.centre)
        self._used: dict[Any, tuple[list[Any], int]] = {}  # each cine's last layers and level, by their ids
        self._had_cine = False
        self.order, self.level = QComboBox(), QComboBox()
        self.both_insertions = QCheckBox("Anterior, then inferior")
        self.order.addItems(["Frames, then slices", "Slices, then frames"])
        for name in (None, *LEVELS):
            self.level.addItem(spelled(name or "auto"), name)
        insertion = row(self.insertion, click_button)
        self.insertion.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        insertion.layout().setStretch(0, 1)  # type: ignore[union-attr]
        form.add("Cine", self.cine, "A tagged series that starts at the tagging pulse, or a stack of them.")
        form.add("Axes", self.order, "What the stack's first two axes hold.")
        form.add("Second series", self.second, "For line tags: the series that is tagged across the cine's.")
        help = (
            "The wall in the first frame: the selected label of a Labels layer, what lies between the shapes "
            "of a Shapes layer, or a Fit Template result."
        )
        form.add("Myocardium", self.myocardium, help)
        form.add("Inner outline", self.inner, "A second Fit Template result: the cavity, which is left out.")
        help = "Where the right ventricle meets the anterior wall, in the first frame. It names the segments."
        form.add("RV insertion", insertion, help)
        help = "Click takes both RV insertions. A mirrored short-axis image needs them to name its segments."
        form.add("Two points", self.both_insertions, help)
        form.add(
            "Slice level", self.level, "The AHA ring. Auto: mid for one slice; a stack is cut in thirds."
        )
        expert.add(
            "Centre", self.centre, "A point: the ventricle's centre, about which directions are taken."
        )
        self.cine.changed.connect(self._cine_chosen)
        self.myocardium.changed.connect(self._offer_inner)
        self._cine_chosen()
        self._offer_inner()

    def open_cine(self) -> Cine:
        if (layer := self.cine.layer) is None:
            raise InputError(NO_CINE)
        return Cine(layer, None, self.order.currentIndex() if layer.ndim == 4 else None, "cine")

    def read(self) -> TagRequest:
        cine = self.open_cine()
        if self.second.layer is cine.image:
            raise InputError("The second series must be another layer than the cine; for grid tags, none.")
        marks = {"rv_insertion": self.insertion.layer, "centre": self.centre.layer}
        layers = {"second": self.second.layer} | {
            k: x for k, x in marks.items() if x is not None and len(x.data)
        }
        layers = {name: layer for name, layer in layers.items() if layer is not None}
        settings = {"level": self.level.currentData(), "time_axis": cine.time_axis if cine.stacked else None}
        arguments = layers | {name: value for name, value in settings.items() if value is not None}
        if _is_result_wall(wall := self.myocardium.layer):
            arguments = anatomy_arguments(wall.metadata[RESULT], cine) | arguments
        written = {name: Code(source(value)) for name, value in arguments.items()}
        walls = [self.myocardium.layer, self.inner.layer if _is_fit(self.myocardium.layer) else None]
        if walls := [layer for layer in walls if layer is not None]:
            arguments["myocardium"], written["myocardium"] = _wall(cine, walls)
        return TagRequest(cine, arguments, written, [cine.image, *layers.values(), *walls])

    def remember(self) -> None:
        """These choices belong to this cine from now on, and come back with it."""
        ids = [getattr(picker.layer, "unique_id", None) for picker in self._pickers]
        self._used[self.cine.layer.unique_id] = ids, self.level.currentIndex()

    def _recall(self, cine: Any) -> None:
        if cine.unique_id in self._used:
            ids, level = self._used[cine.unique_id]
            self.level.setCurrentIndex(level)
            for picker, wanted in zip(self._pickers, ids, strict=True):
                picker.layer = next((x for x in picker.offered if x.unique_id == wanted), None)
            return
        taken = {used for ids, _ in self._used.values() for used in ids}
        for picker in self._pickers:
            if (layer := picker.layer) is not None:
                foreign = self._had_cine and _is_result_wall(layer) and cine_id(layer) != cine.unique_id
                if foreign or layer.unique_id in taken:
                    picker.layer = None

    def _cine_chosen(self) -> None:
        if (layer := self.cine.layer) is not None:
            self._recall(layer)
            self._had_cine = True
        self._form.show_row(self.order, stacked := layer is not None and layer.ndim == 4)
        if stacked:  # with nothing to go by, there are more frames than slices
            named = [axis for axis in (0, 1) if layer.axis_labels[axis].lower() in TIME_LABELS]
            guesses = (axis_role(layer, "time_axis"), *named, int(np.argmax(layer.data.shape[:2])))
            self.order.setCurrentIndex(next(axis for axis in guesses if axis in (0, 1)))

    def _offer_inner(self) -> None:
        self._form.show_row(self.inner, _is_fit(self.myocardium.layer))


def _wall(cine: Cine, layers: list[Any]) -> tuple[Any, Code]:
    layer = layers[0]
    if _is_fit(layer):
        return _fitted_wall(cine, layers)
    if isinstance(layer, Labels) and not layer.multiscale and layer.selected_label:
        labels = np.asarray(layer.data)
        mask = labels == layer.selected_label
        (basis, origin), (wanted, start) = layer_frame(layer), layer_frame(cine.image)
        aligned = np.allclose(basis[-2:, -2:], wanted[-2:, -2:]) and np.allclose(origin[-2:], start[-2:])
        if aligned and 0 < mask.sum() < np.count_nonzero(labels):  # a plain mask has no transform
            return mask, Code(f"{source(layer)}.data == {layer.selected_label}")
    return layer, Code(source(layer))


def _fitted_wall(cine: Cine, layers: list[Any]) -> tuple[Any, Code]:
    """What lies between the outlines. A stack's other slices have their walls found."""
    fits: list[list[Any]] = [[] for _ in range(cine.slices)]
    written: list[list[Code]] = [[] for _ in range(cine.slices)]
    for layer in layers:
        result = layer.metadata[RESULT]
        fit = getattr(result, "fit", result)
        place = fit.grid.position
        if len(place) != cine.image.ndim or place[cine.time_axis] != 0 or fit.grid.ndim != 2:
            raise InputError(f"{layer.name!r} must be fitted in a slice of the cine's frame 0.")
        number = place[1 - cine.time_axis] if cine.stacked else 0
        if number >= cine.slices:
            raise InputError(f"{layer.name!r} lies in slice {number}, which the cine does not have.")
        fits[number].append(fit)
        written[number].append(Code(f"{source(layer)}.metadata[{RESULT!r}]" + ".fit" * (fit is not result)))
    return (fits, Code(source(written))) if cine.stacked else (fits[0], Code(source(written[0])))


def _is_cine(layer: Any) -> bool:
    return holds_image(layer) and layer.ndim > 2


def _is_fit(layer: Any) -> bool:
    tag = None if layer is None else tag_of(layer)
    return bool(tag and tag.main and isinstance(layer.metadata.get(RESULT), OutlineFit | OutlinePosterior))


def _is_wall(layer: Any) -> bool:
    tag = tag_of(layer)
    return _is_fit(layer) or (isinstance(layer, Labels | Shapes) and (tag is None or tag.role == WALL))


def _is_result_wall(layer: Any) -> bool:
    return bool(layer is not None and (tag := tag_of(layer)) and tag.role == WALL)


def _is_landmark(layer: Any) -> bool:
    return isinstance(layer, Points) and not tag_of(layer)
