"""Choose what kind of template to make of the placed circle, or of a layer."""

from dataclasses import dataclass
from typing import Any

from napari.layers import Points, Shapes
from qtpy.QtCore import QObject, Signal
from qtpy.QtWidgets import QComboBox, QDoubleSpinBox

from ..shapes.from_layers import chosen_item, is_open
from .parts import Form
from .prior_picker import ChosenModel

CLOUD = "cloud"  # no template at all: the points stand in for the image

_USUAL_RADIUS = 4  # pixels


@dataclass(frozen=True)
class _Kind:
    text: str
    kind: str
    ends: str | None = None  # unless they are the default for that kind


_OUTLINE, _SUPERQUADRIC = _Kind("Outline", "outline"), _Kind("Superquadric", "superquadric")
_PATHS = (
    _Kind("Curve, fixed ends", "curve"),
    _Kind("Curve, free ends", "curve", "free"),
    _Kind("Tube", "tube"),
    _Kind("Tube, fixed ends", "tube", "fixed"),
)
_LANDMARKS = _Kind("Landmarks", "landmarks")
_CENTRE, _CLOUD = _Kind("The model's centre", "outline"), _Kind("Point cloud, with no image", CLOUD)


def _kinds_for(layer: Any, chosen: ChosenModel | None) -> tuple[_Kind, ...]:
    if chosen is not None:
        more = (*[_LANDMARKS] * chosen.model.figure.labelled, _CLOUD)
        return (_CENTRE, *(more if isinstance(layer, Points) else ()))
    if isinstance(layer, Shapes | Points):
        return (_OUTLINE, _SUPERQUADRIC, *_PATHS, *[_LANDMARKS] * isinstance(layer, Points))
    return (_OUTLINE, _SUPERQUADRIC) if layer is None else (_OUTLINE,)


class KindPicker(QObject):
    """Adds its rows to `form`, and shows them only where there is a choice."""

    changed = Signal()  # by the user

    def __init__(self, form: Form) -> None:
        super().__init__(form)
        self._form, self._kinds = form, _kinds_for(None, None)
        self.picker, self.radius = QComboBox(), QDoubleSpinBox()
        self.radius.setKeyboardTracking(False)
        self.radius.setValue(_USUAL_RADIUS)
        self._pixel = 1.0
        help = (
            "A superquadric is a rounded box or cylinder. A curve or a tube runs along a path, or through "
            "all of a layer's points. A free end slides to where the line stops."
        )
        form.add("Use as", self.picker, help)
        form.add("Radius", self.radius, "The tube's rough radius, in the image's unit.")
        self.offer(None, None)
        self.picker.currentIndexChanged.connect(self._picked)
        self.radius.valueChanged.connect(self._picked)

    @property
    def kind(self) -> str:
        return self._chosen.kind

    @property
    def takes_all_points(self) -> bool:
        """Rather than the selected one."""
        return self.kind not in ("outline", "superquadric")

    @property
    def arguments(self) -> dict[str, Any]:
        """For `template_from_layer`, less those at their defaults."""
        given = {"kind": self.kind, "ends": self._chosen.ends}
        arguments: dict[str, Any] = {k: v for k, v in given.items() if v not in ("outline", None)}
        return arguments | ({"radius": self.radius.value()} if self.kind == "tube" else {})

    def offer(self, layer: Any, chosen: ChosenModel | None) -> None:
        """What suits this layer (None for the placed circle) and model. The choice stays, if it can."""
        before, self._kinds = self._chosen, _kinds_for(layer, chosen)
        drawn = isinstance(layer, Shapes) and len(layer.data)
        if drawn and is_open(layer, chosen_item(layer)) != (before in _PATHS):
            before = _OUTLINE if before in _PATHS else _PATHS[0]
        self.picker.blockSignals(True)
        self.picker.clear()
        self.picker.addItems([kind.text for kind in self._kinds])
        self.picker.setCurrentIndex(self._kinds.index(before) if before in self._kinds else 0)
        self.picker.blockSignals(False)
        self._show_rows()

    def suit_pixels(self, size: float) -> None:
        """Keep the radius at as many pixels, now that they are this large."""
        pixels, self._pixel = self.radius.value() / self._pixel, size
        self.radius.blockSignals(True)
        self.radius.setDecimals(max(2 - int(f"{size:e}".partition("e")[2]), 0))
        self.radius.setRange(size / 2, 1000 * size)
        self.radius.setSingleStep(size / 2)
        self.radius.setValue(pixels * size)
        self.radius.blockSignals(False)

    @property
    def _chosen(self) -> _Kind:
        return self._kinds[max(self.picker.currentIndex(), 0)]

    def _show_rows(self) -> None:
        self._form.show_row(self.picker, len(self._kinds) > 1)
        self._form.show_row(self.radius, self.kind == "tube")

    def _picked(self) -> None:
        self._show_rows()
        self.changed.emit()
