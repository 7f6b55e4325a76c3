"""The Track Tags widget."""

from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from qtpy.QtWidgets import QComboBox

from ..core.errors import Array
from ..core.running import Progress, Steps
from ..layers.cine_overlay import CineOverlay
from ..layers.display import RESULT, TAG, Display, LayerData, sibling
from ..layers.following import index_on_view
from ..layers.groups import claim, is_painted, members, unused_group
from ..layers.results import layer_data
from ..layers.tag_maps import measures_of, unit_of
from ..layers.tag_origins import cine_id
from ..layers.tag_pins import dragged, pins_of, still_valid, wanted_pins
from ..layers.tags import MAP, WALL, linking_layer, map_measures, slices_of
from ..plots.overviews import overview
from ..plots.tags import tag_facts, tag_residuals
from ..plots.wording import headline
from ..tagging.inputs import Cine
from ..tagging.options import TagOptions
from ..tagging.result import SliceResult
from ..tagging.stack import TagStack, parts_of
from ..tagging.tracks import track_steps
from .charts import RhoChart
from .colour_key import ColourKey
from .options import OptionsEditor, spelled
from .parts import Form, button, folded, row
from .progress_layer import ProgressLayer
from .result_base import ResultWidget
from .runner import Job
from .script import IMPORT, Code, call, changed_fields, source
from .tag_inputs import NO_CINE, TagInputs, TagRequest
from .tag_tools import DragTool, InsertionTool
from .warm_up import warm_up_tags

if TYPE_CHECKING:
    import napari.viewer

_NO_PINS = np.zeros((0, 5))


class TrackTagsWidget(ResultWidget):
    group, kinds = "tags", (SliceResult, TagStack)
    advice, missing = "Choose a tagged cine, and press Track.", NO_CINE

    def __init__(self, napari_viewer: "napari.viewer.Viewer") -> None:
        super().__init__(napari_viewer)
        self._headlines: dict[int, str] = {}  # by slice
        self._said_slice, self._dropped = 0, 0  # the latter counts pins that the last run could not keep
        self._measuring = self.new_runner()
        self._linking = ProgressLayer(self)
        self.clicking, self.dragging = InsertionTool(self), DragTool(self)
        self._build()
        self.options.changed.connect(self._show_rho)
        self.measure.activated.connect(lambda: self.restyle(measure=self.measure.currentData()))
        self.clicking.used.connect(self._insertion_clicked)
        self.dragging.used.connect(self._quad_dragged)
        self.inputs.cine.changed.connect(self._cine_chosen)
        self.picker.changed.connect(self.choose_own_cine)
        self.listen(self.viewer.dims.events.point, self._sliders_moved)
        self.listen(self.viewer.layers.events, self._colours_changed)
        self._show_rho()
        self.choose_own_cine()
        self.show_result()
        self.warm(warm_up_tags())

    def _build(self) -> None:
        inputs, self._view, expert = Form(), Form(), Form()
        self.inputs = TagInputs(self, inputs, expert, self.clicking.button)
        self.options, self.chart = OptionsEditor(TagOptions, inputs, expert), RhoChart(self)
        self.measure, self._key = QComboBox(), ColourKey()
        self._view.add("Result", self.picker, "Tracks in the viewer, also ones opened from a file.")
        self._view.add("Map", self.measure, "What the map over the wall shows.")
        self._view.add("", self._key, "The map's colours. Magenta chequers mark motion that is unsupported.")
        self.result_buttons.append(self.dragging.button)
        self.clear_button = self.result_button("Clear pins", "Track again with no pins.", self.clear_pins)
        self.result_part = tools = row(self.dragging.button, self.clear_button)
        for part in (inputs, self.chart, self._view, tools, folded("Expert options", expert), self.script):
            self.body.addWidget(part)
        self.body.addStretch()
        self.track_button = button("Track", "Track with these settings, keeping any pins.", self.track)
        help = "Draw positions, labels and lives by MCMC."
        self.add_buttons(self.track_button, self.result_button("Sample", help, self.sample))
        self.offer_next(button("Strain Plots", "Show the segments' curves and the bullseye.", self.plot))

    def has_inputs(self) -> bool:
        return self.inputs.cine.layer is not None

    def track(self) -> None:
        """Pins last for as long as their slice's wall and tags stay the same."""
        layer, cine = self.picker.layer, getattr(self.inputs.cine.layer, "unique_id", None)
        own = layer is not None and cine_id(layer) in (None, cine)
        self._track_with(wanted_pins(layer) if own else _NO_PINS)

    def clear_pins(self) -> None:
        self.choose_own_cine()
        self._track_with(_NO_PINS)

    def choose_own_cine(self) -> None:
        """Set Cine to that of the result on view, if it is known and open."""
        if (layer := self.picker.layer) is not None:
            for cine in self.inputs.cine.offered:
                if cine.unique_id == cine_id(layer):
                    self.inputs.cine.layer = cine

    def plot(self) -> None:
        self.hand_to("Strain Plots", self.picker.layer)

    def facts(self) -> list[str]:
        self._said_slice = number = self._slice_on_view()
        missing = f"Slice {number} has no tracks." if self._headlines else "Measuring…"
        facts = [self._headlines.get(number, missing), tag_facts(self.result)]
        if len(pins := pins_of(self.result)):
            frames = ", ".join(f"{frame:g}" for frame in np.unique(pins[:, 2]))
            facts.append(f"{len(pins)} pinned, in frame {frames}.")
        if self._dropped:
            facts.append(f"{self._dropped} of the pins belonged to another wall or cine, and went unused.")
        if (wall := self._wall_of(self.picker.layer)) is not None and is_painted(wall):
            facts.append(
                f"The paint on {wall.name!r} is not in this result. It counts in frame 0, as Myocardium."
            )
        return facts

    def describe(self, layer: Any) -> None:
        self._headlines, self._dropped = {}, 0
        self._measuring.cancel()
        self.measure.clear()
        self._view.show_row(self.measure, layer is not None)
        self.chart.show_residuals(np.zeros(0) if layer is None else tag_residuals(self.result))
        if layer is not None:
            if not layer.metadata[TAG].sources:  # made elsewhere; a drag should keep its view and its model
                self._take_options(layer)
            for name in map_measures(self.result):
                self.measure.addItem(spelled(name), name)
            self.measure.setCurrentIndex(max(self.measure.findData(self._shown.measure), 0))
            steps = _measured(self.result, self._shown.level)
            self._measuring.start(Job(steps, self._show_headlines))
        self._show_key()

    def put_down_tools(self) -> None:
        self.clicking.put_down()
        self.dragging.put_down()

    def _track_with(self, pins: Array) -> None:
        with self.reporting():
            self._use_paint()
            request, options, layer = self.inputs.read(), self.options.value, self.picker.layer
            self.inputs.remember()
            shown = (
                self._shown.measure
                if self._shown.measure in measures_of(options.view == "short_axis")
                else None
            )
            display = Display(level=self._shown.level, measure=shown)
            earlier = layer.metadata[RESULT] if len(pins) else None
            steps = _tracked(request, Code(source(request.cine.image)), options, pins, earlier, display)
            needs = tuple(needed.unique_id for needed in request.layers)
            for runner in (self._drawing, self._measuring, self._warming):
                runner.cancel()
            done = partial(
                self._finished, request.cine.image, layer if len(pins) and len(dragged(layer)) else None
            )
            preview = partial(self._preview, request.cine)
            self.run(Job(steps, done, preview, needs), "Tracking")

    def _finished(self, cine: Any, corrected: Any, outcome: tuple[list[LayerData], int]) -> Steps[None]:
        layers, dropped = outcome
        # A drag corrects the result that it was made on, whatever its name.
        in_place = corrected is not None and corrected in self.viewer.layers and not dropped
        yield from self.show_layers(
            claim(self.viewer, corrected) if in_place else self._group_for(cine), layers
        )
        self._dropped = dropped
        self.say_state()

    def _results_of(self, cine: Any) -> list[Any]:
        return [layer for layer in self.picker.offered if cine_id(layer) == cine.unique_id]

    def _group_for(self, cine: Any) -> str:
        """The layers that this cine's next result replaces. Each cine has its own."""
        for layer in self._results_of(cine):
            tag = layer.metadata[TAG]
            if tag.owner == layer.unique_id and tag.group.partition(" (")[0] == self.group:
                return str(tag.group)
        taken = members(self.viewer, self.group).values()
        if all(cine_id(layer) == cine.unique_id for layer in taken):
            return self.group
        return unused_group(self.viewer, f"{self.group} ({cine.name})")

    def _wall_of(self, layer: Any) -> Any:
        return None if layer is None else sibling(self.viewer, layer, WALL)

    def _use_paint(self) -> None:
        """Painting on a wall that was found corrects it, so it is not found again."""
        cine, chosen = self.inputs.cine.layer, self.inputs.myocardium
        if cine is None or chosen.layer is not None or self.picker.layer not in self._results_of(cine):
            return
        if (wall := self._wall_of(self.picker.layer)) is not None and is_painted(wall):
            chosen.layer = wall

    def _quad_dragged(self) -> None:
        self.choose_own_cine()
        # Only its own wall is sure to give a reopened result's quads again.
        if cine_id(self.picker.layer) is None and self.inputs.myocardium.layer is None:
            self.inputs.myocardium.layer = self._wall_of(self.picker.layer)
        self.track()

    def _cine_chosen(self) -> None:
        if (cine := self.inputs.cine.layer) is not None and (own := self._results_of(cine)):
            if self.picker.layer not in own:
                self.picker.layer = own[0]
            self._take_options(self.picker.layer)

    def _take_options(self, layer: Any) -> None:
        self.options.value = parts_of(layer.metadata[RESULT])[0].tracks.options
        self._show_rho()

    def _slice_on_view(self) -> int:
        layer, overlay = self.picker.layer, slices_of(self.result)[0]
        # Layers come and go before the sliders do.
        if not overlay.stacked or layer is None or not layer.ndim == 4 <= self.viewer.dims.ndim:
            return 0
        if not isinstance(self.result, TagStack):
            return next(iter(slices_of(self.result)[1]))
        return round(float(index_on_view(self.viewer, layer)[1 - overlay.time_axis]))

    def _sliders_moved(self) -> None:
        if isinstance(self.result, TagStack) and self._slice_on_view() != self._said_slice:
            self._update_verdict()

    def _preview(self, cine: Cine, preview: Any) -> None:
        number, positions = preview if cine.stacked else (0, preview)
        grid = cine.grid(number)
        layer = linking_layer(CineOverlay.of(grid, cine.time_axis), grid, positions)
        self._linking.show(self.guides, layer)

    def _insertion_clicked(self) -> None:
        if self.result is None:
            self.say_state()
        else:
            self.track()

    def _show_headlines(self, headlines: dict[int, str]) -> None:
        self._headlines = headlines
        self._update_verdict()

    def _update_verdict(self) -> None:
        if not self.busy and self.message.text.startswith("Verdict"):  # any other news stays
            self.say_state()

    def _show_rho(self) -> None:
        with self.reporting():
            self.chart.show_rho(self.options.editors["rho"].value)

    def _show_key(self) -> None:
        layer = None if self.picker.layer is None else sibling(self.viewer, self.picker.layer, MAP)
        self._view.show_row(self._key, layer is not None)
        if layer is not None and self.result is not None and self.measure.count():
            unit = unit_of(parts_of(self.result)[0], self.measure.currentData())
            self._key.show_scale(layer.colormap, layer.contrast_limits, unit)

    def _colours_changed(self, event: Any) -> None:
        if event.type in ("contrast_limits", "colormap"):
            self._show_key()


def _tracked(
    request: TagRequest, cine: Code, options: TagOptions, pins: Array, earlier: Any, display: Display
) -> Steps[tuple[list[LayerData], int]]:
    """The result's layers, and how many pins were dropped."""
    settings = changed_fields(options)
    track = partial(track_steps, request.cine.image, **request.arguments)
    result = yield from track(**settings)
    # Only a run without the pins can tell whether their numbers still name the same quads.
    kept = still_valid(pins, earlier, result) if len(pins) else pins
    if len(kept):
        rows = kept[:, 0 if request.cine.stacked else 1 :].tolist()
        settings["pinned"] = [[*map(int, pin[:-2]), *pin[-2:]] for pin in rows]
        result = yield from track(**settings)
    yield Progress("Drawing", 0.98)
    script = f"{IMPORT}\nfit = {call('rt.track_tags', cine, **request.written, **settings)}"
    sources = tuple(layer.unique_id for layer in request.layers)
    return layer_data(result, display=display, script=script, sources=sources), len(pins) - len(kept)


def _measured(result: Any, level: float) -> Steps[dict[int, str]]:
    yield Progress("Measuring", 0.0)
    _ = result.table  # cached, so that the UI thread need not compute it
    table, stack = overview(result, level), isinstance(result, TagStack)
    return {
        number: headline(table[table.index.str.startswith(f"slice {number} ")] if stack else table)
        for number in slices_of(result)[1]
    }
