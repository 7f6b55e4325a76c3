"""The Align Images widget."""

from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import pandas as pd
from napari.layers import Layer
from qtpy.QtWidgets import QComboBox

from ..core.errors import InputError
from ..core.options import Options, option
from ..core.running import Progress, Steps
from ..geometry.alignment import Alignment, AlignOptions, alignment_steps
from ..geometry.drift import Drift, drift_steps
from ..layers.alignments import USUAL_NAME, corrected_data
from ..layers.display import RESULT, TAG, Display, LayerData, Tag
from ..layers.following import move_sliders
from ..plots.overviews import overview
from ..plots.wording import headline, unit_symbol
from .apply_warp import warp_button
from .geometry_base import GeometryWidget
from .layer_picker import LayerPicker, holds_image, tell_apart
from .options import OptionsEditor
from .parts import OPEN_SAMPLE, button
from .result_base import drawn
from .runner import Job
from .script import IMPORT, Code, call, changed_fields

if TYPE_CHECKING:
    import napari.viewer

PAIR, STACK = "Two images", "The frames of a stack"
_CORRECTING = "from napari_robust_templates.layers.alignments import corrected_layer"


@dataclass(frozen=True)
class _Axes(Options):
    reference: int = option(0, "The frame that stays where it is.")
    time_axis: int | None = option(
        None, "By default, the one that the file records, or the first.", expert=True
    )
    channel_axis: int | None = option(None, "The axis that holds channels, if no file says so.", expert=True)
    channel: int | None = option(None, "The channel to align by. By default, their mean.", expert=True)


class AlignImagesWidget(GeometryWidget):
    group, kinds, noun = USUAL_NAME, (Alignment, Drift), "alignment"
    advice = "Choose two images, or a stack, and press Align."
    missing = f"Open two images or a stack first, or try {OPEN_SAMPLE} > Drifting spots."

    def __init__(self, napari_viewer: "napari.viewer.Viewer") -> None:
        super().__init__(napari_viewer, "The map's measures with 95% intervals, or a row for each frame.")
        self._corrected: dict[Any, Any] = {}  # by the id of a stack, the id of its corrected layer
        self.input = QComboBox()
        self.input.addItems([PAIR, STACK])
        self.source, self.target = (LayerPicker(self, holds_image) for _ in range(2))
        self.inputs.add("Align", self.input, "One image to another, or each frame to a reference frame.")
        self.inputs.add("Source", self.source, "The image or the stack to move. Its layer is left as it is.")
        self.inputs.add("Target", self.target, "The image that the source is moved onto.")
        self.axes = OptionsEditor(_Axes, self.inputs, self.expert)
        for name in ("time_axis", "channel_axis", "channel"):
            self.axes.editors[name].native.setPlaceholderText("automatic")
        self.options = OptionsEditor(AlignOptions, self.inputs, self.expert)
        self.align_button = button("Align", "Align with these settings.", self.align)
        self.lay_out([], [self.align_button])
        self.inputs.relabel(self.options.editors["kind"].native, "Warp")
        self.offer_next(warp_button(self))
        self.input.currentIndexChanged.connect(self._suit_input)
        self.table.chosen.connect(self._row_chosen)
        self.listen(self.viewer.layers.events.inserted, self._inserted)
        if len(self.source.offered) == 1 and self.source.layer.ndim > 2:
            self.input.setCurrentText(STACK)
        self._suit_input()
        self.show_result()

    def align(self) -> None:
        with self.reporting():
            if self.source.layer is None:
                raise InputError(self.missing)
            options, axes, layers = self.options.value, self.axes.value, [self.source.layer]
            channels = {"channel_axis": axes.channel_axis, "channels": axes.channel}
            settings = {"kind": options.kind} | changed_fields(options) | changed_fields(axes)
            if pair := self.input.currentText() == PAIR:
                if self.target.layer is layers[0]:
                    raise InputError("Choose two different images, or align the frames of a stack.")
                layers.append(self.target.layer)
                settings = {k: v for k, v in settings.items() if k not in ("reference", "time_axis")}
            line = "alignment = rt.align_images" if pair else "drift = rt.correct_drift"
            script, ids = f"{IMPORT}\n{call(line, *layers, **settings)}", tuple(x.unique_id for x in layers)
            tag = Tag(
                "", self.group, display=Display(channel_axis=axes.channel_axis), script=script, sources=ids
            )
            if pair:
                self.compute(
                    alignment_steps(layers[0], layers[1], options, **channels), tag, ids, doing="Aligning"
                )
            else:
                steps = drift_steps(layers[0], options, axes.time_axis, axes.reference, **channels)
                done = partial(self._show_corrected, layers[0])
                self.run(Job(_with_corrected(steps, tag, layers[0]), done, needs=ids), "Aligning")

    def has_inputs(self) -> bool:
        return len(self.source.offered) > 1 or getattr(self.source.layer, "ndim", 0) > 2

    def describe(self, layer: Any) -> None:
        self.hand_offs.setVisible(isinstance(self.result, Alignment))
        if isinstance(self.result, Alignment):
            table = self.result.table[["estimate", "low", "high", "unit"]]
            self.table.show_table(table.assign(unit=table["unit"].map(unit_symbol)).reset_index())
            return
        self.table.show_table(None if layer is None else self.result.table)
        sources = () if layer is None else layer.metadata[TAG].sources
        for stack in self.source.offered:
            if stack.unique_id in sources:
                adding = call("viewer.add_layer", call("corrected_layer", Code("drift"), stack))
                self.script.set(f"{self.script.text}\n{_CORRECTING}\n{adding}")

    def facts(self) -> list[str]:
        if isinstance(result := self.result, Drift):
            return [f"{headline(overview(result, 0.95))}, from frame {result.reference}."]
        return [
            f"Likeness {result.motion.likeness:.2f}; {result.outliers.mean():.1%} of pixels are outliers."
        ]

    def _show_corrected(self, stack: Any, outcome: tuple[list[LayerData], LayerData]) -> Steps[None]:
        """The stack is an ordinary layer, so that other widgets take it. Renamed, it is not replaced."""
        layers, (layer_data, corrected) = self.viewer.layers, outcome
        earlier = self._corrected.get(stack.unique_id), corrected[1]["name"], corrected[0].shape
        if same := [x for x in layers if holds_image(x) and (x.unique_id, x.name, x.data.shape) == earlier]:
            same[0].data = corrected[0]
        else:
            layers.insert(layers.index(stack) + 1, added := Layer.create(*corrected))
            self._corrected[stack.unique_id] = added.unique_id
        yield from self.show_layers(self.group, layer_data)

    def _suit_input(self) -> None:
        pair = self.input.currentText() == PAIR
        self.inputs.relabel(self.source, "Source" if pair else "Stack")
        self.inputs.show_row(self.target, pair)
        for name in ("reference", "time_axis"):
            self.axes.show_field(name, not pair)
        self.options.editors["kind"].value = "affine" if pair else "translation"
        if pair:
            tell_apart(self.source, self.target)

    def _inserted(self, event: Any) -> None:
        if holds_image(event.value) and self.input.currentText() == PAIR:
            tell_apart(self.source, self.target)

    def _row_chosen(self, chosen: pd.Series) -> None:
        if isinstance(self.result, Drift):
            layer = self.picker.layer
            move_sliders(self.viewer, layer, {self.result.time_axis - layer.ndim: chosen["frame"]})


def _with_corrected(steps: Steps[Drift], tag: Tag, stack: Any) -> Steps[tuple[list[LayerData], LayerData]]:
    layers = yield from drawn(steps, tag)
    yield Progress("Correcting", 0.99)
    return layers, corrected_data(layers[-1][1]["metadata"][RESULT], stack)
