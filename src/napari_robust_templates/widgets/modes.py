"""Fit Template's modes: one object on its own page, and many objects or a ventricle on another."""

from typing import TYPE_CHECKING, Any, NamedTuple

from qtpy.QtWidgets import QComboBox

from ..layers.display import RESULT, sibling, tag_of
from ..layers.results import reviewed_as
from .parts import Form
from .runner import one_shot

if TYPE_CHECKING:
    from .fit_template import FitTemplateWidget
    from .object_page import ObjectPage

ONE, REFINE, FIND, FOLLOW, VENTRICLE = "one", "refine", "find", "follow", "ventricle"


class Mode(NamedTuple):
    title: str
    advice: str  # what to do first


MODES = {
    ONE: Mode("One object", ""),
    REFINE: Mode("Refine labels", "Choose rough labels, shapes or points under Starts, then press Run."),
    FIND: Mode("Find objects", "Set the least and the greatest radius of an object, then press Run."),
    FOLLOW: Mode(
        "Follow through time",
        "Go to a frame in which the objects are marked, choose their layer under Starts, then press Run. "
        "For one object, press Place.",
    ),
    VENTRICLE: Mode(
        "Left ventricle",
        "Go to a mid-ventricular slice, press Place, and drag from the cavity's centre to its edge.",
    ),
}


class ModePicker(QComboBox):
    def __init__(self, widget: "FitTemplateWidget") -> None:
        super().__init__()
        self._widget = widget
        self._page: "ObjectPage | None" = None
        for name, mode in MODES.items():
            self.addItem(mode.title, name)
        form = Form()
        form.add("Mode", self, "Fit one object; or many, in a field or a movie; or a heart's left ventricle.")
        widget.pages.insertWidget(0, form)
        # napari selects a new layer before it has told anyone that the layer is there.
        self._follow = one_shot(self, 0, self._follow_selection)
        self.currentIndexChanged.connect(self._picked)
        widget.listen(widget.viewer.layers.selection.events.active, self._selected)
        self._selected()

    @property
    def value(self) -> str:
        return str(self.currentData())

    @value.setter
    def value(self, name: str) -> None:
        self.setCurrentIndex(self.findData(name))

    @property
    def page(self) -> "ObjectPage":
        """Built on first use, so that one object's fit loads none of this."""
        if self._page is None:
            from .object_page import ObjectPage

            self._page = ObjectPage(self._widget.viewer)
            self._page.hide()
            self._widget.pages.addWidget(self._page, 1)
        return self._page

    def review(self, layer: Any) -> "ObjectPage":
        """Turn to the result that this main layer shows."""
        if self.value == ONE:
            self.value = mode_of(layer.metadata[RESULT])
        self.page.review_layer(layer)
        return self.page

    def put_down_tools(self) -> None:
        if self._page is not None:
            self._page.put_down_tools()

    def shut_down(self) -> None:
        self._follow.stop()
        if self._page is not None:
            self._page.shut_down()

    def _picked(self) -> None:
        widget, many = self._widget, self.value != ONE
        widget.put_down_tools()
        came_from_one = not widget.page.isHidden()
        widget.page.setVisible(not many)
        if many:
            if came_from_one and widget.image.layer is not None:
                self.page.inputs.image.picker.layer = widget.image.layer
            self.page.set_mode(self.value)
        self.page.setVisible(many)

    def _selected(self) -> None:
        if self._selected_result() is not None:
            self._follow.start()

    def _selected_result(self) -> Any:
        viewer = self._widget.viewer
        layer = viewer.layers.selection.active
        ours = layer is not None and tag_of(layer) and reviewed_as(layer.metadata.get(RESULT))
        return layer if ours else None

    def _follow_selection(self) -> None:
        widget = self._widget
        at_work = (widget.busy or widget.result is not None) if self.value == ONE else self.page.busy
        layer = self._selected_result()
        if layer is not None and not at_work and (main := sibling(widget.viewer, layer)) is not None:
            self.review(main)


def mode_of(result: Any) -> str:
    if reviewed_as(result) == VENTRICLE:
        return VENTRICLE
    return FOLLOW if result.following is not None else REFINE if result.census is None else FIND
