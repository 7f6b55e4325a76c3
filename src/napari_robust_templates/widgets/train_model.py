"""The Train Model widget."""

from dataclasses import dataclass
from functools import partial
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd
from qtpy.QtWidgets import QFileDialog, QLineEdit

from ..core.running import Progress, Steps
from ..layers.display import CURRENT, RESULT, TAG, LayerData
from ..layers.examples import EXAMPLE, corner_of, go_to_example
from ..layers.groups import claim, members, remove_roles, update_group
from ..layers.models import DRAWS, USUAL_NAME, Stand, draw_layers, shape_layers
from ..layers.results import carrying
from ..plots.models import example_table, mode_shares, model_facts
from ..trained.example_set import Examples
from ..trained.model import TrainedModel
from ..trained.options import TrainOptions
from ..trained.training import train_steps
from .frame_table import FrameTable
from .mode_sliders import ModeSliders
from .model_charts import QualityPlot, ScorePlot
from .model_library import add_model, free_name, models_in, opened_model
from .options import OptionsEditor
from .parts import Form, button, folded, page, row, tabs
from .result_base import ResultWidget
from .runner import Job, one_shot
from .script import IMPORT, Code, call, changed_fields
from .train_inputs import FITS, NO_TRACINGS, STACK, Request, TrainInputs
from .warm_up import warm_up_training

if TYPE_CHECKING:
    import napari.viewer

_FILES = "Trained model (*.npz)"
_DEFORM_MILLISECONDS = 15


@dataclass(frozen=True)
class _Made:
    """A model, with its layers and whatever it was trained on."""

    model: TrainedModel
    layers: list[LayerData]
    examples: Examples | None = None


class TrainModelWidget(ResultWidget):
    group, kinds, noun = USUAL_NAME, (TrainedModel,), "model"
    advice = "Choose the traced examples, and press Train; or open a saved model."
    missing = NO_TRACINGS

    def __init__(self, napari_viewer: "napari.viewer.Viewer") -> None:
        super().__init__(napari_viewer)
        self._examples: WeakKeyDictionary[TrainedModel, Examples] = WeakKeyDictionary()
        self._seeds = count()
        self._reports = self.new_runner()
        self._deform_soon = one_shot(self, _DEFORM_MILLISECONDS, self._deform)
        self._build()
        self.sliders.changed.connect(self._scores_changed)
        self.scores.chosen.connect(self.show_example)
        self.table.chosen.connect(lambda chosen: self.show_example(int(chosen.name)))
        models_in(self.viewer)  # from now on, a model outlasts its layers
        self.show_result()
        self.warm(warm_up_training())

    def _build(self) -> None:
        choices, view, expert = Form(), Form(), Form()
        self.inputs = TrainInputs(self, expert)
        self.options = OptionsEditor(TrainOptions, choices, expert)
        self.name = QLineEdit()
        self.name.setPlaceholderText("after the image or the folder")
        expert.add("Name", self.name, "A new model replaces one of the same name. Give another to keep both.")
        view.add("Result", self.picker, "A model in the viewer, also one opened from a file.")
        self.sliders, self.scores, self.quality = ModeSliders(), ScorePlot(self), QualityPlot(self)
        self.table = FrameTable("Each example. Error and score are of a fit by a model that had not seen it.")
        self.mean_button = self.result_button("Mean", "Go back to the mean shape.", self.show_mean)
        help = "Show shapes that the prior expects. Press again to hide them."
        self.draws_button = button("Prior draws", help, self.show_draws, checkable=True)
        modes = page(self.sliders, self.scores, row(self.mean_button, self.draws_button))
        self.tabs = tabs(
            ("Modes", modes, "How the examples differ in shape."),
            ("Quality", page(self.quality), "How well the model does, by its number of modes."),
            ("Examples", self.table, "A row for each example."),
        )
        self.result_part = self._results = page(view, self.tabs, margin=0)
        for part in (self.inputs, choices, self._results, folded("Expert options", expert), self.script):
            self.body.addWidget(part)
        self.body.addStretch()
        self.train_button = button(
            "Train", "Learn the shape and its appearance from the examples.", self.train
        )
        self.add_buttons(self.train_button, button("Open…", "Open a saved model.", self._ask_to_open))
        help = "Make this model the prior in Fit Template. A click on the structure then finds it."
        self.fit_button = button("Fit outline", help, self.fit_outline)
        self.offer_next(self.fit_button)

    def has_inputs(self) -> bool:
        return self.inputs.source.currentText() != STACK or self.inputs.tracings.layer is not None

    def take_fits(self, layers: list[Any]) -> None:
        """Choose the results that these main layers show, as the examples."""
        self.inputs.source.setCurrentText(FITS)
        self.inputs.fits.ticked = [layer.unique_id for layer in layers]
        self.message.say("The ticked results' outlines are the examples. Press Train.")

    def fit_outline(self) -> None:
        with self.reporting():
            model = self.needed_result()
            if (name := next((k for k, own in models_in(self.viewer).items() if own is model), None)) is None:
                add_model(self.viewer, name := free_name(self.viewer, USUAL_NAME), model)  # it was replaced
            self.bring_up("Fit Template").take_model(name)

    def train(self) -> None:
        with self.reporting():
            request, options = self.inputs.request(), self.options.value
            name = self.name.text().strip() or f"{request.name} {USUAL_NAME}".strip()
            self._warming.cancel()
            steps, needs = (
                _trained(request, options, self.inputs.joining),
                [x.unique_id for x in request.layers],
            )
            self.run(Job(steps, partial(self._show_new, name), needs=tuple(needs)), "Training")

    def open(self, path: str) -> None:
        name = free_name(self.viewer, Path(path).stem)
        self.run(Job(_opened(path), partial(self._show_new, name)), "Opening")

    def export_table(self, path: str) -> None:
        with self.reporting():
            self.write_table(partial(example_table, self.needed_result()), path)

    def show_mean(self) -> None:
        self.sliders.set(0.0)

    def show_draws(self) -> None:
        """Or hide them, as the button stands. Each showing draws anew."""
        if (layer := self.picker.layer) is None:
            return
        group = claim(self.viewer, layer)
        if not self.draws_button.isChecked():
            remove_roles(self.viewer, group, *DRAWS)
            return
        with self.reporting():
            layers = draw_layers(self.result, Stand.under(layer), next(self._seeds))
            shown = update_group(self.viewer, group, carrying(layers, self.result, group), prune=False)
            lowest = min(map(self.viewer.layers.index, members(self.viewer, group).values()))
            self.viewer.layers.move_multiple(list(map(self.viewer.layers.index, shown)), lowest)
            if self.result.cells.shape[1] == 3:  # surfaces are drawn side by side
                self.viewer.fit_to_view()

    def show_example(self, number: int) -> None:
        """Give the model that example's shape, and bring its image into view."""
        self.sliders.set(self.result.scores[number])
        examples, where = self._examples.get(self.result), ""
        with self.reporting():
            if examples is None:
                where = " Its image is known only for a model that was trained here."
            elif not go_to_example(self.viewer, examples, number):
                where = " Its layer has been deleted."
            if not self.busy:
                self.message.judge(
                    self.result.verdict, f"Showing example {self.result.names[number]}.{where}"
                )

    def describe(self, layer: Any) -> None:
        model = self.result
        self._results.setVisible(model is not None)
        self._reports.cancel()
        self.sliders.offer(np.zeros(0) if model is None else mode_shares(model))
        self.scores.show_model(model)
        self.quality.show_report(None, 0)
        self.table.show_table(None if model is None else _readable(model))
        if model is not None:
            self.draws_button.setChecked(DRAWS[0] in members(self.viewer, layer.metadata[TAG].group))
            self._reports.start(Job(_report(model), partial(self.quality.show_report, modes=model.modes)))
            if layer.metadata[TAG].owner == layer.unique_id:  # it may have been left deformed
                self._deform_soon.start()

    def facts(self) -> list[str]:
        examples = self._examples.get(self.result)
        return [model_facts(self.result), *([examples.note] if examples and examples.note else [])]

    def shut_down(self) -> None:
        self._deform_soon.stop()
        super().shut_down()

    def _show_new(self, name: str, made: _Made) -> Steps[None]:
        name = f"{name} {USUAL_NAME}" if name in (CURRENT, EXAMPLE) else name  # those groups get replaced
        new = not members(self.viewer, name)
        add_model(self.viewer, name, made.model)
        if made.examples is not None:
            self._examples[made.model] = made.examples
            if not made.examples.places and made.examples.kind != "outlines":  # fits are on view
                go_to_example(self.viewer, made.examples, 0)
        yield from self.show_layers(name, made.layers)
        if new:
            if made.model.ndim == 3:
                self.viewer.dims.ndisplay = 3
            self.viewer.fit_to_view()

    def _scores_changed(self) -> None:
        self.scores.show_scores(self.sliders.scores)
        if not self._deform_soon.isActive():  # a drag moves far more often than napari draws
            self._deform_soon.start()

    def _deform(self) -> None:
        layer = self.picker.layer
        if layer is None or layer.metadata[RESULT] is not self.result:
            return
        shown = members(self.viewer, claim(self.viewer, layer))
        for data, settings, _ in shape_layers(self.result, Stand.under(layer), self.sliders.scores):
            if (role := settings["metadata"][TAG].role) in shown and role != "mean":
                shown[role].data = data

    def _ask_to_open(self) -> None:
        if path := QFileDialog.getOpenFileName(self, "Open model", "", _FILES)[0]:
            self.open(path)


def _readable(model: TrainedModel) -> pd.DataFrame:
    """The table, with the examples' numbers as its index, and its flags in one column near the front."""
    table = example_table(model).reset_index()
    flags = table[["left_out", "mirrored", "unpaired"]]
    notes = [", ".join(flags.columns[own]).replace("_", " ") for own in flags.to_numpy()]
    table.insert(1, "note", notes)
    return table.drop(columns=flags.columns)


def _trained(request: Request, options: TrainOptions, joins: str | None) -> Steps[_Made]:
    examples = yield from request.steps
    given = {"joins": joins} if joins and examples.kind == "landmarks" else {}
    model = yield from train_steps(**examples, options=options, **given)
    yield Progress("Drawing", 0.99)
    training = call("rt.train_model", Code(f"**{request.script}"), **changed_fields(options), **given)
    # Landmarks with no image have no unit of their own, and napari drops all units if one layer has none.
    unit = str(request.layers[0].units[-1]) if request.layers else None
    layers = shape_layers(model, Stand.beside(model, corner_of(examples), unit))
    return _Made(model, carrying(layers, model, script=f"{IMPORT}\nmodel = {training}"), examples)


def _opened(path: str) -> Steps[_Made]:
    model = yield from opened_model(path)
    script = f"{IMPORT}\nmodel = {call('rt.load', str(path))}"
    return _Made(model, carrying(shape_layers(model, Stand.beside(model)), model, script=script))


def _report(model: TrainedModel) -> Steps[pd.DataFrame]:
    yield Progress("Measuring", 0.0)
    return model.report
