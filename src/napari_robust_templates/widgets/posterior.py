"""The Posterior widget: sample any result in the viewer, and read what the draws say."""

from collections import deque
from dataclasses import fields, replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QComboBox
from superqt import QLabeledDoubleSlider

from ..core.errors import InputError
from ..core.running import Progress, Steps
from ..io.tables import with_context, write_table
from ..layers.display import RESULT, TAG, Display, LayerData, Tag, tag_of
from ..layers.groups import bring_to_front, claim, group_steps, main_layer, update_group
from ..layers.overlay import place_of
from ..layers.results import (
    arriving_layer,
    is_groupwise,
    is_robust_fit,
    is_segmented,
    is_unsampled,
    layer_data,
    reviewed_as,
)
from ..layers.traits import fit_of, traits_of
from ..outlines.options import SampleOptions
from ..plots.shape_measures import Measured, measure_steps
from ..plots.wording import headline
from .base import JobWidget
from .charts import TraceChart
from .colour_key import ColourKey
from .files import EXPORT_HELP, SAVE_HELP, ask_to_export, ask_to_save, exporting, saving
from .layer_picker import LayerPicker
from .measure_charts import MeasureChart
from .measurements import MeasurementTable
from .options import OptionsEditor, spelled
from .parts import Form, button, copy_text, folded
from .progress_layer import ProgressLayer
from .restyling import redraw, restyled
from .runner import Job, one_shot
from .script import IMPORT, call, changed_fields, shown_script, source
from .shape_display import suit_display

if TYPE_CHECKING:
    import napari.viewer

_NO_RESULT = (
    "Fit something first, or match or track it, from Plugins > Robust Templates; or open a saved result."
)
_PAIR, _UNWARPED = "compared gels", "unwarped"  # the layers of two gels' own match, and of those gels
_KEPT_PREVIEWS = 12
_SETTLE_MILLISECONDS = 80


class PosteriorWidget(JobWidget):
    def __init__(self, napari_viewer: "napari.viewer.Viewer") -> None:
        super().__init__(napari_viewer)
        self.result: Any = None
        self._summaries = self.new_runner()
        self._sync = one_shot(self, 0, self._follow_result)
        self._settle = one_shot(self, _SETTLE_MILLISECONDS, self._restyle)
        self._arriving = ProgressLayer(self, self._show_trace)
        self._build()
        self.picker.changed.connect(self._sync.start)
        self.trace.currentIndexChanged.connect(self._show_trace)
        self.level.valueChanged.connect(lambda: self._settle.start())
        self.display.changed.connect(self._settle.start)
        self.listen(self.viewer.layers.events, self._layers_changed)
        self._show_result(None)
        self._follow_result()

    def _build(self) -> None:
        inputs, traces, self._view, expert = Form(), Form(), Form(), Form()
        self.picker = LayerPicker(self, _stands_for_result)
        inputs.add("Result", self.picker, "A fit or a posterior in the viewer, also one opened from a file.")
        self.options = OptionsEditor(SampleOptions, inputs, expert)
        self.trace, self.chart = QComboBox(), TraceChart(self)
        traces.add("Trace", self.trace, "The quantity to plot, with its R-hat and effective sample size.")
        self.level = QLabeledDoubleSlider(Qt.Orientation.Horizontal)
        self.level.setDecimals(2)
        self.level.setRange(0.5, 0.99)
        self.level.setSingleStep(0.01)  # type: ignore[arg-type]
        self.level.setValue(Display.level)
        self._view.add(
            "Level", self.level, next(f.metadata["help"] for f in fields(Display) if f.name == "level")
        )
        self.display = OptionsEditor(
            Display, self._view, expert, only=["region", "draws", "colour", "ridges"]
        )
        self._view.relabel(self.display.editors["draws"].native, "Show draws")
        self._key, self.table, self.plot = ColourKey(), MeasurementTable(), MeasureChart(self)
        self._view.add("", self._key, "What the result's colours mean.")
        for part in (inputs, traces, self.chart, self._view, self.table, self.plot):
            self.body.addWidget(part)
        self.body.addWidget(folded("Expert options", expert))
        self.body.addWidget(self.script)
        self.body.addStretch()
        self.sample_button = button("Sample", "Draw from the posterior by MCMC.", self.sample)
        self.copy_button = button("Copy table", "Copy the table, for a spreadsheet.", self.copy_table)
        self.export_button = button("Export…", EXPORT_HELP, self._ask_to_export)
        self.save_button = button("Save…", SAVE_HELP, self._ask_to_save)
        help = "Keep this result's layers, and go back to Fit Template for the next object."
        self.keep_button = button("Keep", help, self.keep)
        for action in (
            self.sample_button,
            self.keep_button,
            self.copy_button,
            self.export_button,
            self.save_button,
        ):
            self.buttons.addWidget(action)

    def sample(self) -> None:
        """Sample the chosen result, in place of any sampling that is running."""
        self.runner.finish_showing()
        self._follow_result()
        if (layer := self.picker.layer) is None or self._is_final:
            return
        if is_segmented(self.result) or is_robust_fit(self.result):
            self.hand_to("Segment Regions" if is_segmented(self.result) else "Robust Fit", layer).sample()
            return
        if reviewed_as(self.result):
            page = self.bring_up("Fit Template").mode.review(layer)
            page.sample_button.click()
            return
        with self.reporting():
            if hasattr(self.result, "match_to"):
                layer = self._show_pair(layer)
            options, result = self.options.value, self.result
            group, tag = claim(self.viewer, layer), replace(layer.metadata[TAG], display=self._display())
            settings = {"draws": options.draws, "seed": options.seed} | changed_fields(options)
            if not self._is_outline:
                settings.pop("temperatures", None)
            fitting = tag.script.partition("\nposterior = ")[0] or _fit_source(layer)
            tag = replace(tag, script=f"{fitting}\nposterior = {call('fit.sample', **settings)}")
            self._show_script(tag, group)
            steps = _sampled(fit_of(result), settings, tag)
            preview = partial(self._preview, layer, deque(maxlen=_KEPT_PREVIEWS))
            needs = (layer.unique_id, *tag.sources)
            self.run(Job(steps, partial(self._finished, layer, result), preview, needs), "Sampling")

    def keep(self) -> None:
        self.runner.finish_showing()
        self.bring_up("Fit Template").keep()

    def copy_table(self) -> None:
        """With tabs between columns, as spreadsheets paste it."""
        copy_text(self._full_table().to_csv(sep="\t", lineterminator="\n"))

    def export_table(self, path: str) -> None:
        with self.reporting():
            self.message.say(f"Wrote {write_table(self._full_table(), path)}")

    def export(self, path: str, what: str, item: int | None = None) -> None:
        if what == "table":
            return self.export_table(path)
        self.write(exporting(self.picker.layer, self.viewer, path, what, item, self.message))

    def save(self, path: str) -> None:
        self.write(saving(self.result, path, self.message))

    def shut_down(self) -> None:
        super().shut_down()
        for timer in (self._sync, self._settle):
            timer.stop()

    @property
    def _is_outline(self) -> bool:
        return traits_of(self.result) is not None

    def _show_pair(self, layer: Any) -> Any:
        """Gels are sampled two at a time: show the compared pair's own match, and choose that."""
        from ..layers.gels import compared_gel, unwarped_layers  # here, so that outlines load no gels

        tag = layer.metadata[TAG]
        gel = compared_gel(self.result, tag.display)
        start = tag.script or f"{IMPORT}\ngels = {source(layer)}.metadata[{RESULT!r}]"
        provenance = {"script": f"{start}\nfit = gels.match_to({gel})", "sources": tag.sources}
        layers = layer_data(self.result.match_to(gel), display=replace(tag.display, gel=None), **provenance)
        shown = update_group(self.viewer, _UNWARPED, unwarped_layers(self.result, gel))
        shown += update_group(self.viewer, _PAIR, layers)
        bring_to_front(self.viewer, shown)  # over the mean frame, where their points do not lie
        pair = shown[-1]
        self.picker.refresh()
        self.picker.layer = pair
        self._follow_result()
        return pair

    def _ask_to_export(self) -> None:
        ask_to_export(self, self.result, "result", self.export)

    def _ask_to_save(self) -> None:
        ask_to_save(self, self.save)

    def _channel_axis(self) -> int | None:
        return None if self.picker.layer is None else self._display().channel_axis

    def _full_table(self) -> Any:
        if self.table.table is None:
            raise InputError("There is no table yet.")
        return with_context(self.table.table, self.result, self._channel_axis())

    def _choices(self) -> dict[str, Any]:
        return self.display.entries | {"level": round(self.level.value(), 2)}

    def _display(self) -> Any:
        return replace(self.picker.layer.metadata[TAG].display, **self._choices())

    def _layers_changed(self, event: Any) -> None:
        if event.type == "inserted" and _stands_for_result(event.value) and not self.busy:
            self.picker.refresh()
            self.picker.layer = event.value
        elif event.type == "metadata":
            self._sync.start()

    def _follow_result(self) -> None:
        """Catch up with the chosen layer, whose result a new fit or the console may have replaced."""
        self._sync.stop()
        layer = self.picker.layer
        result = None if layer is None else layer.metadata[RESULT]
        self.keep_button.setEnabled(layer is not None and layer is main_layer(self.viewer))
        if result is not self.result:
            self.runner.cancel()
            self._summaries.cancel()
            self._show_result(result)
            if layer is not None:
                self._show_display(layer)
                steps = measure_steps(result, layer.metadata[TAG].display.level)
                self._summaries.start(Job(steps, self._show_table))
        elif layer is not None and not (self.busy or self._settle.isActive() or self._summaries.job):
            if layer.metadata[TAG].display.level != self._choices()["level"]:  # set from the console
                self._summaries.start(
                    Job(measure_steps(result, layer.metadata[TAG].display.level), self._show_table)
                )
            self._show_display(layer)

    def _show_display(self, layer: Any) -> None:
        self.display.value = display = layer.metadata[TAG].display
        self.level.setValue(display.level)
        self._settle.stop()
        self._view.show_row(self._key, self._key.describe(layer))
        self._show_script(layer.metadata[TAG], layer.metadata[TAG].group)

    @property
    def _is_model(self) -> bool:
        return hasattr(self.result, "placed_like")

    @property
    def _is_orientation(self) -> bool:
        return hasattr(self.result, "tensors")

    @property
    def _is_final(self) -> bool:
        """Whether there is nothing to sample."""
        return (
            self._is_model or self._is_orientation or is_groupwise(self.result) or is_unsampled(self.result)
        )

    def _show_result(self, result: Any) -> None:
        self.result = result
        self._show_table(None)
        drawn = reviewed_as(result) == "ventricle"  # its intervals come from draws already
        self.sample_button.setEnabled(result is not None and not (self._is_final or drawn))
        self.save_button.setEnabled(result is not None)
        self.level.setEnabled(bool(_chains_of(result)) or is_segmented(result))
        suit_display(self.display, result)
        regional = (
            is_segmented(result) or self._is_orientation or is_groupwise(result) or is_unsampled(result)
        )
        self.display.show_field("draws", not regional)
        self.options.set_visible(not (reviewed_as(result) or regional or is_robust_fit(result)))
        self.options.show_field("temperatures", result is None or self._is_outline)
        self.script.set("")
        self._view.show_row(self._key, False)
        self._list_traces()
        if result is None:
            self.message.say(_NO_RESULT)

    def _list_traces(self) -> None:
        self.trace.blockSignals(True)
        self.trace.clear()
        for label, (posterior, name) in _chains_of(self.result).items():
            rhat, ess = posterior.diagnostics.rhat.get(name), posterior.diagnostics.ess.get(name)
            checks = "" if rhat is None else f": R-hat {rhat:.2f}, ESS {ess:.0f}"
            self.trace.addItem(label + checks, name)
        self.trace.blockSignals(False)
        self._show_trace()

    def _show_trace(self) -> None:
        traces = [posterior.traces[name] for posterior, name in _chains_of(self.result).values()]
        values = traces[self.trace.currentIndex()] if traces else np.zeros((0, 0))
        if values.ndim > 2:  # of several series, the one on which the chains differ most
            series = values.reshape(*values.shape[:2], -1)
            values = series[..., series.mean(1).std(0).argmax()]
        self.chart.show_chains(values)

    def _show_table(self, measured: Measured | None) -> None:
        table = None if measured is None else measured.table
        self.table.show_table(table)
        self.plot.show_measures(measured)
        self.copy_button.setEnabled(table is not None)
        self.export_button.setEnabled(table is not None)
        if table is not None and not self.busy:
            self.say_state()

    def say_state(self) -> None:
        if (table := self.table.table) is None:
            self.message.say(_NO_RESULT if self.result is None else "" if self._is_final else "Press Sample.")
            return
        if diagnostics := getattr(self.result, "diagnostics", None):
            accepted = f", {diagnostics.acceptance:.0%} accepted" if self._is_outline else ""
            facts = f"R-hat {diagnostics.max_rhat:.3f}, {diagnostics.min_ess:.0f} effective draws{accepted}."
        elif is_segmented(self.result):
            facts = "Segment Regions samples this result, and has the table of its objects."
        elif self._is_orientation:
            facts = "These intervals come from a block bootstrap. There is nothing to sample."
        elif is_groupwise(self.result):
            facts = "There is nothing to sample. Register Group shows each image's table and uncertainty."
        elif hasattr(self.result, "saturated"):
            facts = "There is nothing to sample. Match Gels compares these spots across gels."
        elif is_unsampled(self.result):
            facts = "There is nothing to sample. Robust Fit or Align Images has this result's whole table."
        elif reviewed_as(self.result):
            facts = "Fit Template reviews, edits and samples this result, and writes its whole table."
        elif not self._is_outline and "supported" not in table and not is_robust_fit(self.result):  # a match
            facts = "Press Sample for intervals, sampled warps and uncertainty ellipses."
        elif self._is_model:
            facts = "This is a trained model. Choose it as the prior in Fit Template, and sample the fit."
        else:
            facts = "These intervals are approximate. Press Sample for better ones."
        self.message.judge(
            self.result.verdict, headline(table, place_of(self.result, self._channel_axis())), facts
        )

    def _show_script(self, tag: Tag, group: str) -> None:
        if tag.script:
            self.script.set(shown_script(replace(tag, group=group)))

    def _preview(self, layer: Any, previews: deque[Any], preview: Any) -> None:
        previews.append(preview)
        tag = layer.metadata[TAG]
        draws = arriving_layer(self.result, list(previews), tag.display)
        self._arriving.show(tag.group, draws)
        self.chart.show_chains(
            (preview[1] if type(preview) is tuple else preview).sizes
        )  # a stack's is numbered

    def _finished(
        self, layer: Any, sampled: Any, outcome: tuple[Any, list[LayerData], Measured]
    ) -> Steps[None]:
        posterior, layers, measured = outcome
        if layer.metadata.get(RESULT) is not sampled:
            return
        self._summaries.cancel()
        yield from group_steps(self.viewer, claim(self.viewer, layer), layers)
        self._show_result(posterior)
        if layer is not self.picker.layer:  # another was chosen while the layers were added
            return self._follow_result()
        self._show_summary(layer, measured)
        if self._display() != layer.metadata[TAG].display:  # changed while sampling
            self._restyle()

    def _restyle(self) -> None:
        self._settle.stop()
        if (layer := self.picker.layer) is not None and not self.busy:
            steps = _summarised(layer, self._choices())
            self._summaries.start(Job(steps, partial(self._restyled, layer), needs=(layer.unique_id,)))

    def _restyled(self, layer: Any, outcome: tuple[list[LayerData], Measured]) -> None:
        redraw(self.viewer, layer, outcome[0])
        self._show_summary(layer, outcome[1])

    def _show_summary(self, layer: Any, measured: Measured) -> None:
        self._show_table(measured)
        self._view.show_row(self._key, self._key.describe(layer))
        self._show_script(layer.metadata[TAG], layer.metadata[TAG].group)


def _stands_for_result(layer: Any) -> bool:
    return bool((tag := tag_of(layer)) and tag.main and RESULT in layer.metadata)


def _fit_source(layer: Any) -> str:
    """For a result that no widget made. A posterior samples as its fit does."""
    return f"{IMPORT}\nfit = {source(layer)}.metadata[{RESULT!r}]"


def _sampled(fit: Any, settings: dict[str, Any], tag: Any) -> Steps[tuple[Any, list[LayerData], Measured]]:
    posterior = yield from fit.sample_steps(**settings)
    yield Progress("Summarising", 0.98)
    layers = layer_data(posterior, display=tag.display, script=tag.script, sources=tag.sources)
    return posterior, layers, (yield from measure_steps(posterior, tag.display.level))


def _summarised(layer: Any, choices: dict[str, Any]) -> Steps[tuple[list[LayerData], Measured]]:
    result = layer.metadata[RESULT]
    layers = yield from restyled(layer, **choices)
    return layers, (yield from measure_steps(result, choices["level"]))


def _chains_of(result: Any) -> dict[str, tuple[Any, str]]:
    """By its label, each trace's posterior and its name there. A stack has a posterior for each slice."""
    parts = {f"Slice {k}, ": part for k, part in getattr(result, "tracked", {}).items()} or {"": result}
    return {
        where + (name if where else spelled(name)): (part, name)
        for where, part in parts.items()
        for name in getattr(part, "traces", ())
    }
