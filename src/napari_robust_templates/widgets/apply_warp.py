"""The Apply Warp widget."""

from typing import TYPE_CHECKING, Any

from napari.layers import Layer
from qtpy.QtWidgets import QComboBox

from ..core.errors import InputError
from ..core.running import Progress, Steps
from ..layers.display import RESULT, TAG, LayerData, tag_of
from ..layers.warping import kind_of, warped_data
from ..warps.base import Warp
from .base import JobWidget
from .layer_picker import LayerPicker
from .parts import Form, button, row
from .runner import Job
from .script import Code, call, source

if TYPE_CHECKING:
    import napari.viewer
    from qtpy.QtWidgets import QPushButton

    from .result_base import ResultWidget

_IMPORT = "from napari_robust_templates.layers import apply_warp"
_NO_RESULT = "Run Match Points, Match Gels or Align Images first, or open a saved result."


class ApplyWarpWidget(JobWidget):
    has_recipe = False

    def __init__(self, napari_viewer: "napari.viewer.Viewer") -> None:
        super().__init__(napari_viewer)
        self._frames: list[str] | None = None
        self.picker, self.layer = LayerPicker(self, holds_warp), LayerPicker(self, _can_be_warped)
        self.like = LayerPicker(self, lambda layer: kind_of(layer) is not None, none="Its own extent")
        self.start, self.end = QComboBox(), QComboBox()
        form = Form()
        form.add("Result", self.picker, "The match, alignment or fit whose warp to use.")
        form.add("Layer", self.layer, "An Image, Labels, Points or Shapes layer. It is left as it is.")
        form.add("From", self.start, "The frame that the layer lies in.")
        form.add("To", self.end, "The frame to carry it to.")
        form.add("", row(button("Swap", "Go the other way.", self.swap)), "")
        form.add("Like", self.like, "A layer of that frame, whose units and pixel grid the new layer takes.")
        self.body.addWidget(form)
        self.body.addWidget(self.script)
        self.body.addStretch()
        self.apply_button = button("Apply", "Add the warped layer to the viewer.", self.apply)
        self.buttons.addWidget(self.apply_button)
        self.picker.changed.connect(self._result_picked)
        self.layer.activated.connect(lambda: self._suit_frames())
        self.listen(self.viewer.layers.events, self._layers_changed)
        self._result_picked()

    def apply(self) -> None:
        with self.reporting():
            holder, layer, like = self.picker.layer, self.layer.layer, self.like.layer
            if holder is None or layer is None:
                raise InputError(_NO_RESULT if holder is None else "There is no layer to warp.")
            warp, path, unit = _between(
                holder.metadata[RESULT], self.start.currentIndex(), self.end.currentIndex()
            )
            arguments = {} if like is None else {"like": like}
            if like is None and unit not in (None, "unit", str(layer.units[-1])):
                arguments["unit"] = unit
            applying = call("apply_warp", layer, Code("warp"), **arguments)
            finding = f"{source(holder)}.metadata[{RESULT!r}].{path}"
            self.script.set(f"{_IMPORT}\nwarp = {finding}\nviewer.add_layer({applying})")
            self.run(Job(_warped(layer, warp, arguments), self._add, needs=(layer.unique_id,)), "Warping")

    def swap(self) -> None:
        start, end = self.start.currentIndex(), self.end.currentIndex()
        self.start.setCurrentIndex(end)
        self.end.setCurrentIndex(start)

    def say_state(self) -> None:
        self.message.say("Choose a layer, and press Apply." if self._frames else _NO_RESULT)

    def _add(self, data: LayerData) -> None:
        self.message.say(f"Added {self.viewer.add_layer(Layer.create(*data)).name!r}.")

    def _result_picked(self) -> None:
        """napari's selected layer is most often the target, which the warp does not start from."""
        self._list_frames()
        sources, chosen = self._sources(), self.layer.layer
        if chosen is not None and (chosen.unique_id in sources or tag_of(chosen)):
            for layer in self.layer.offered:
                if layer.unique_id in sources[:1]:
                    self.layer.layer = layer
        self._suit_frames()

    def _suit_frames(self) -> None:
        """A layer that the result came from lies in a known frame."""
        sources, own = self._sources(), getattr(self.layer.layer, "unique_id", None)
        if len(sources) > 1 and own in sources:
            if (start := sources.index(own)) == self.end.currentIndex():
                self.swap()
            self.start.setCurrentIndex(start)

    def _sources(self) -> tuple[Any, ...]:
        return () if self.picker.layer is None else tuple(self.picker.layer.metadata[TAG].sources)

    def _layers_changed(self, event: Any) -> None:
        if event.type == "metadata":
            self._list_frames()

    def _list_frames(self) -> None:
        result: Any = getattr(self.picker.layer, "metadata", {}).get(RESULT)
        frames = [*result.names, "Mean frame"] if hasattr(result, "match_to") else ["Source", "Target"]
        frames = [] if result is None else frames
        if frames != self._frames:
            self._frames = frames
            for box, index in ((self.start, 0), (self.end, 1)):
                box.clear()
                box.addItems(frames)
                box.setCurrentIndex(index)
            self.say_state()


def warp_button(widget: "ResultWidget") -> "QPushButton":
    help = "Carry other layers through this result's warp."
    return button("Apply Warp", help, lambda: widget.hand_to("Apply Warp", widget.picker.layer))


def holds_warp(layer: Any) -> bool:
    try:
        return bool((tag := tag_of(layer)) and tag.main and hasattr(layer.metadata.get(RESULT), "warp"))
    except InputError:  # a robust fit of a shape, or of a map that is not affine
        return False


def _can_be_warped(layer: Any) -> bool:
    return kind_of(layer) is not None


def _between(result: Any, start: int, end: int) -> tuple[Warp, str, str | None]:
    """The warp between two of a result's frames, its path from the result, and the end's unit if known."""
    if start == end:
        raise InputError("From and To are the same frame.")
    if not hasattr(result, "match_to"):
        from ..layers.matches import match_of

        match = match_of(result)
        if end:  # an alignment's unit is its grid's
            return result.warp, "warp", getattr(match, "grid", match).unit
        return result.warp.inverted, "warp.inverted", getattr(match, "source_unit", None)
    if end == len(result.names):
        return result.warps[start].inverted, f"warps[{start}].inverted", result.grid.unit
    unit = result.detections[end].gel.grid.unit
    if start == len(result.names):
        return result.warps[end], f"warps[{end}]", unit
    return result.warp_between(start, end), f"warp_between({start}, {end})", unit


def _warped(layer: Any, warp: Warp, arguments: dict[str, Any]) -> Steps[LayerData]:
    yield Progress("Warping", 0.1)
    return warped_data(layer, warp, **arguments)
