"""The Register Group widget."""

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from qtpy.QtWidgets import QComboBox

from ..core.errors import InputError
from ..core.running import Steps
from ..groupwise.appearance import AppearanceModel
from ..groupwise.objectives import Objective
from ..groupwise.options import GroupOptions
from ..groupwise.posterior import GroupPosterior
from ..groupwise.result import Group
from ..groupwise.schedule import Preview
from ..layers import appearance_fits
from ..layers.appearance_models import SYNTHESIS
from ..layers.display import RESULT, TAG, LayerData, sibling
from ..layers.following import move_sliders
from ..layers.group_results import (
    ALIGNED,
    GRIDS,
    JACOBIANS,
    MEAN,
    ORIGINALS,
    UNCERTAINTY,
    USUAL_NAME,
    VARIANCE,
    group_of,
    preview_layer,
)
from ..layers.groups import bring_to_front, claim, group_steps, members, remove_roles, uncover, update_group
from ..layers.lazy_stack import LazyStack
from ..layers.results import carrying
from ..plots.wording import unit_symbol
from . import group_jobs as jobs
from .files import ask_to_save, saving
from .frame_table import FrameTable
from .group_carrying import CarryPage
from .group_inputs import NO_GROUP, GroupInputs
from .layer_picker import LayerPicker, holds_image
from .mode_sliders import ModeSliders
from .objective_chart import ObjectiveChart
from .options import OptionsEditor, spelled
from .parts import Form, button, folded, page, row, tabs
from .progress_layer import ProgressLayer
from .result_base import ResultWidget
from .runner import Job
from .script import shown_script
from .warm_up import warm_up_group

if TYPE_CHECKING:
    import napari.viewer

IMAGES, CARRY = 0, 2  # among the tabs

_VIEWS = {
    MEAN: "Mean",
    ALIGNED: "Aligned images",
    ORIGINALS: "Originals",
    GRIDS: "Deformation grids",
    VARIANCE: "Variance",
    JACOBIANS: "Jacobians",
    UNCERTAINTY: "Uncertainty of the warps",
    SYNTHESIS: "Synthesised image",
}
_NOT_STACKS = (MEAN, VARIANCE, SYNTHESIS)
_COLUMNS = ["image", "likeness", "size", "bend", "uncertainty", "verdict"]


class RegisterGroupWidget(ResultWidget):
    group, kinds, noun = USUAL_NAME, (Group, GroupPosterior, AppearanceModel), "group"
    advice, missing = "Choose the images, and press Register.", NO_GROUP

    def __init__(self, napari_viewer: "napari.viewer.Viewer") -> None:
        super().__init__(napari_viewer)
        self.summary: jobs.Summary | None = None
        self._previewed: Preview | None = None
        self._measuring, self._synthesising = self.new_runner(), self.new_runner()
        self._mean = ProgressLayer(self, self._preview_removed)
        self._build()
        self.view.activated.connect(lambda: self.show_view(self.view.currentData()))
        self.sliders.changed.connect(self._synthesise)
        self.table.chosen.connect(lambda chosen: self.go_to(int(chosen.name)))
        self.show_result()
        self.warm(warm_up_group())

    def _build(self) -> None:
        choices, others, view, expert, further = (Form() for _ in range(5))
        self.inputs, self.first = GroupInputs(self, expert), QComboBox()
        self.options = OptionsEditor(GroupOptions, choices, expert, only=["objective"])
        self.first.addItem("The same", None)
        for name in Objective.members:
            self.first.addItem(spelled(name), name)
        choices.add("Start with", self.first, "Another objective for the first half of the sweeps: a hybrid.")
        self.warping = OptionsEditor(GroupOptions, choices, others, only=["prior", "rho"], details=others)
        self.schedule = OptionsEditor(GroupOptions, others, others, only=["order", "sweeps"])
        choices.relabel(self.warping.editors["prior"].picker.native, "Warp")
        self.chart, self.view, self.sliders = ObjectiveChart(self), QComboBox(), ModeSliders()
        for role, text in _VIEWS.items():
            self.view.addItem(text, role)
        view.add("Result", self.picker, "A group or its model in the viewer, also one opened from a file.")
        view.add("Show", self.view, "Show one of the result's layers, and hide its others.")
        self._view = view
        self.table = FrameTable("Each image: its likeness to the others, its relative size, and its warp.")
        self.mean_button = button("Mean", "Go back to the mean.", lambda: self.sliders.set(0.0))
        help = "Save the appearance model without the images."
        save_model = button(
            "Save model…", help, partial(ask_to_save, self, self.save_model, "appearance model")
        )
        self.carrying, self.image = CarryPage(self), LayerPicker(self, self._is_further_image)
        self.add_button = button("Add to group", "Register it too. The other warps stay.", self.add)
        self.fit_button = button(
            "Fit model", "Explain it by the model, even if it is partly hidden.", self.fit
        )
        further.add("Image", self.image, "One image, of as many dimensions as the mean.")
        further.add("", row(self.add_button, self.fit_button), "What to do with it.")
        modes = page(self.sliders, row(self.mean_button, save_model), stretch=True)
        self.tabs = tabs(
            ("Images", self.table, "How well each image fits the group."),
            ("Modes", modes, "How the images differ, in shape and in brightness."),
            ("Carry", page(self.carrying, stretch=True), "Draw once on the mean, for every image."),
            ("New image", page(further, stretch=True), "Use the group on one more image."),
        )
        self.result_part = self._results = page(view, self.tabs, margin=0)
        folds = folded("Options", page(others, expert, margin=0))
        for part in (self.inputs, choices, folds, self.chart, self._results, self.script):
            self.body.addWidget(part)
        self.body.addStretch()
        help = "Bring the images into one frame that favours none."
        self.run_button = button("Register", help, self.register)
        self.add_buttons(self.run_button)
        self.offer_next(self.carrying.train_button)

    def has_inputs(self) -> bool:
        return not self.inputs.stacked or self.inputs.stack.layer is not None

    def register(self) -> None:
        with self.reporting():
            request, first = self.inputs.request(), self.first.currentData()
            options = GroupOptions(**self.options.entries, **self.warping.entries, **self.schedule.entries)
            if first not in (None, options.objective.name):
                options = replace(options, earlier=(first,))
            steps = jobs.registered(request, options, self.inputs.channels)
            needs = tuple(layer.unique_id for layer in request.layers)
            self.run(Job(steps, partial(self._show_new, self.group), self._preview, needs), "Registering")

    def add(self) -> None:
        with self.reporting():
            group, image, layer = self.needed_group(), self._further_image(), self.picker.layer
            steps = jobs.added(
                group, image, self._channels(), jobs.script_of(layer), layer.metadata[TAG].sources
            )
            self.run(
                Job(steps, partial(self._added, layer), needs=(layer.unique_id, image.unique_id)), "Adding"
            )

    def fit(self) -> None:
        with self.reporting():
            result, image = self.needed_result(), self._further_image()
            steps = jobs.fitted(result, image, self._channels(), jobs.script_of(self.picker.layer))
            self.run(Job(steps, self._fitted, needs=(image.unique_id,)), "Fitting")

    def save_model(self, path: str) -> None:
        with self.reporting():
            self.write(saving(jobs.model_of(self.needed_result()), path, self.message))

    def needed_group(self) -> Group:
        self._follow_result()
        if isinstance(result := self.needed_result(), AppearanceModel):
            raise InputError("This result is only an appearance model. Choose a group under Result.")
        return group_of(result)

    def show_view(self, role: str) -> None:
        """Show the result's layer that has this role, and hide its others."""
        if (main := self.picker.layer) is None:
            return
        self.view.setCurrentIndex(self.view.findData(role))
        own = members(self.viewer, claim(self.viewer, main))
        if role == SYNTHESIS and role not in own:
            self._synthesise()
            return
        maps = getattr(own.get(role), "data", None)
        if role == UNCERTAINTY and isinstance(maps, LazyStack) and not self.busy:
            # Each takes too long to make as it comes into view.
            done = partial(self._show_maps, own[role], maps)
            self.run(Job(maps.whole_steps(), done, needs=(own[role].unique_id,)), "Measuring")
            return
        wanted = {role, ORIGINALS} if role == GRIDS else {role}
        fit = members(self.viewer, appearance_fits.USUAL_NAME)  # it would cover them
        for name, layer in (*own.items(), *((None, layer) for layer in fit.values())):
            if layer.visible != (name in wanted):
                layer.visible = name in wanted
        if role != ORIGINALS:  # they lie on those alone
            self.carrying.hide_carried()
        if role not in own:
            self.message.warn("That layer has been deleted. Register again, or use rt.show, to get it back.")

    def go_to(self, number: int) -> None:
        """Bring an image into view, and its parameters to the sliders."""
        if self.view.currentData() in _NOT_STACKS:
            self.show_view(ALIGNED)
        main = self.picker.layer
        stacks = (sibling(self.viewer, main, role) for role in (ALIGNED, ORIGINALS, JACOBIANS, UNCERTAINTY))
        if (stack := next((layer for layer in stacks if layer is not None), None)) is not None:
            move_sliders(self.viewer, stack, {-stack.ndim: number})
        if self.summary is not None:
            self.sliders.blockSignals(True)
            self.sliders.set(self.summary.model.parameters[number])
            self.sliders.blockSignals(False)
            remove_roles(self.viewer, main.metadata[TAG].group, SYNTHESIS)  # it is of other parameters

    def describe(self, layer: Any) -> None:
        self.summary, whole = None, isinstance(self.result, Group | GroupPosterior)
        self._measuring.cancel()
        self._synthesising.cancel()
        self._results.setVisible(layer is not None)
        self.table.show_table(None)
        self.sliders.offer(np.zeros(0))
        self.view.setCurrentIndex(self.view.findData(MEAN if whole else SYNTHESIS))
        self._view.show_row(self.view, whole)
        self.add_button.setEnabled(whole)
        self.hand_offs.setVisible(whole)
        for tab in (IMAGES, CARRY):
            self.tabs.setTabVisible(tab, whole or layer is None)
        self.image.refresh()
        self._show_sweeps()
        if layer is not None:
            self._measuring.start(Job(jobs.summarised(self.result), self._show_summary))

    def facts(self) -> list[str]:
        if self.summary is None:
            return ["Measuring…"]
        model, table = self.summary
        facts = [
            f"{len(model.parameters)} images; the model has {model.modes} mode{'s' * (model.modes != 1)}."
        ]
        if "bend" in table:
            bend, error = table[["bend", "uncertainty"]].median()
            unit = unit_symbol(model.grid.unit)
            facts.append(f"Median bend {bend:.2g} {unit}, uncertain by {error:.2g} {unit}.")
        return facts

    def _show_maps(self, layer: Any, lazy: LazyStack, maps: Any) -> None:
        if layer.data is lazy:  # else the console has replaced the result
            layer.data = maps
            self.show_view(self.view.currentData())
        self.say_state()

    def _is_further_image(self, layer: Any) -> bool:
        """Not the stack that the group came from."""
        own = getattr(self.picker.layer, "metadata", {}).get(TAG)
        return holds_image(layer) and not (
            own and layer.unique_id in own.sources and layer is self.inputs.stack.layer
        )

    def _further_image(self) -> Any:
        if self.image.layer is None:
            raise InputError("Open the new image as a layer of its own first.")
        return self.image.layer

    def _channels(self) -> dict[str, int]:
        """Of one image, which lacks a stack's first axis."""
        channels = self.inputs.channels
        if self.inputs.stacked and channels.get("channel_axis"):
            channels["channel_axis"] -= 1
        return channels

    def _preview(self, preview: Preview) -> None:
        if preview is not self._previewed:
            self._previewed = preview
            self._mean.show(self.guides, preview_layer(preview))
            self.chart.show()
            self.chart.show_sweeps(preview.history)

    def _preview_removed(self) -> None:
        self._previewed = None
        self._show_sweeps()

    def _show_sweeps(self) -> None:
        whole = isinstance(self.result, Group | GroupPosterior)
        self.chart.setVisible(whole)
        self.chart.show_sweeps(group_of(self.result).sweeps if whole else ())

    def _show_new(self, name: str, layers: list[LayerData]) -> Steps[None]:
        yield from self.show_layers(name, layers)
        uncover(self.viewer, self.picker.layer, None)
        self.show_view(MEAN)

    def _added(self, layer: Any, layers: list[LayerData]) -> Steps[None]:
        yield from self._show_new(claim(self.viewer, layer), layers)
        self.go_to(len(self.result.members) - 1)

    def _fitted(self, layers: list[LayerData]) -> Steps[None]:
        shown = yield from group_steps(self.viewer, appearance_fits.USUAL_NAME, layers)
        for layer in shown:
            layer.visible = not layer.metadata[TAG].hidden
        bring_to_front(self.viewer, shown)
        uncover(self.viewer, shown[-1], None)
        fit, tag = shown[-1].metadata[RESULT], shown[-1].metadata[TAG]
        self.script.set(shown_script(tag, appearance_fits.USUAL_NAME))
        share = f"{np.mean(shown[-1].data):.1%} of its pixels are outliers, in red"
        self.message.judge(fit.verdict, f"Fitted the model to {fit.member.name}; {share}.")

    def _show_summary(self, summary: jobs.Summary) -> None:
        self.summary = summary
        self.sliders.offer(summary.model.table["share"].to_numpy())
        self.table.show_table(summary.table[_COLUMNS].round(3) if "image" in summary.table else None)
        if not self.busy and self.message.text.endswith("Measuring…"):  # any other news stays
            self.say_state()

    def _synthesise(self) -> None:
        # A drag moves faster than images are made. Cancelling at each move would show none until it stops.
        if self.summary is not None and self._synthesising.job is None:
            scores = self.sliders.scores.copy()
            steps = jobs.synthesised(self.summary.model, scores)
            self._synthesising.start(Job(steps, partial(self._synthesised, scores)))

    def _synthesised(self, scores: Any, made: LayerData) -> None:
        if (main := self.picker.layer) is None or main.metadata[RESULT] is not self.result:
            return
        name = claim(self.viewer, main)
        if (layer := members(self.viewer, name).get(SYNTHESIS)) is None:
            update_group(self.viewer, name, carrying([made], self.result, name), prune=False)
        else:
            layer.data = made[0]
        self.show_view(SYNTHESIS)
        if not np.array_equal(scores, self.sliders.scores):
            self._synthesise()
