"""Fit Template's page for many objects, or a ventricle: run, review, edit and save."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from napari.layers import Labels
from qtpy.QtGui import QKeySequence, QShortcut

from ..core.running import Steps
from ..io.napari_results import loading_script
from ..layers.display import RESULT, TAG, LayerData, tag_of
from ..layers.following import go_to
from ..layers.groups import claim, keep, main_layer, members, remove_roles, update_group
from ..layers.outlines import template_layer
from ..layers.overlay import Overlay, place_of
from ..layers.results import reviewed_as, usual_name
from ..objects.options import ObjectSampleOptions
from ..objects.result import Objects
from ..plots.objects import overview_figure
from .files import ask_for_file, saving, writing
from .image_picker import NO_IMAGE
from .modes import MODES, VENTRICLE, mode_of
from .object_groups import GroupSummary
from .object_history import Change, drawn, script_of
from .object_inputs import ObjectInputs, Run
from .object_review import GUIDE, ObjectReview
from .options import OptionsEditor
from .parts import Form, button, folded
from .placing import Ball
from .result_base import ResultWidget
from .review import Review
from .runner import Job
from .script import changed_fields, shown_script
from .train_handing import train_button
from .ventricle_review import VentricleReview
from .warm_up import warm_up_objects


class ObjectPage(ResultWidget):
    advice = ""  # each mode has its own

    def __init__(self, viewer: Any) -> None:
        super().__init__(viewer)
        self.pages.setContentsMargins(0, 0, 0, 0)
        self.setMinimumWidth(0)
        self._listed: list[tuple[Any, str]] = []  # the results' layers, with their names
        self._note = ""  # what the last run did to other layers
        self.inputs = ObjectInputs(self)
        self.objects, self.ventricle = ObjectReview(self), VentricleReview(self)
        self.summary = GroupSummary(self)
        self._build()
        self.inputs.placed.connect(self.start)
        self.inputs.dragging.connect(self._show_ball)
        self.inputs.changed.connect(self._say_next)
        for review in (self.objects, self.ventricle):
            review.asked.connect(self.apply)
        self.runner.ended.connect(self._enable)
        self.picker.activated.connect(lambda: self._bring_out())
        self._undo_keys = QShortcut(QKeySequence(QKeySequence.StandardKey.Undo), self)
        self._undo_keys.activated.connect(self._undo_pressed)
        self.listen(self.viewer.layers.selection.events.active, self._enable)
        self.show_result()

    def _build(self) -> None:
        self._result_form = Form()
        self._result_form.add("Result", self.picker, "The result to review, also one opened from a file.")
        self.sampling = OptionsEditor(
            ObjectSampleOptions, self.inputs.more, self.inputs.more, owner="Sample all"
        )
        for name, editor in self.sampling.editors.items():  # a census has options of the same names
            if name != "temperatures":
                self.inputs.more.relabel(editor.native, f"Sample {name}")
        self._groups = folded("Group summary", self.summary)
        inputs = self.inputs.form, folded("Options", self.inputs.more), self._result_form
        for part in (*inputs, self.objects, self.ventricle, self._groups, self.script):
            self.body.addWidget(part)
        self.body.addStretch()
        help = "Run with these inputs. A result that has edits, or is of another image, is kept."
        self.run_button = button("Run", help, self.start)
        self.sample_button = button("Sample all", "Sample every outline, for better intervals.", self.sample)
        help = "Write a figure of the plotted measure."
        self.figure_button = self.result_button("Figure…", help, self._ask_for_figure)
        self.add_buttons(self.run_button, self.sample_button, self.figure_button)
        self.train_button = train_button(self, lambda: [self.picker.layer])
        self.offer_next(self.train_button)

    def next_step(self) -> str:
        return NO_IMAGE if self.inputs.image.layer is None else MODES[self.inputs.mode].advice

    @property
    def review(self) -> Review:
        return self.ventricle if reviewed_as(self.result) == VENTRICLE else self.objects

    def set_mode(self, mode: str) -> None:
        self.inputs.set_mode(mode)
        self.sampling.set_visible(mode != VENTRICLE)
        if mode != VENTRICLE:
            self.warm(warm_up_objects(self.inputs.image.ndim))
        if not self.busy:
            if self.result is not None and mode_of(self.result) == mode:
                self.say_state()
            else:
                self._advise()

    def review_layer(self, layer: Any) -> None:
        self.picker.refresh()
        self.picker.layer = layer
        self._follow_result()

    def start(self) -> None:
        """Run the mode with the present inputs."""
        self.put_down_tools()
        with self.reporting():
            if (starts := self.inputs.starts.layer) is not None and starts is main_layer(
                self.viewer, "objects"
            ):
                keep(
                    self.viewer, "objects", "objects"
                )  # first, so that the console line has its lasting name
            run = self.inputs.request()
            needs = (*run.sources, *([] if run.starts is None else [run.starts.unique_id]))
            steps = drawn(run.steps, run.display, run.script, run.sources)
            self.run(Job(steps, partial(self._finished, run), needs=needs), "Starting")
            self._enable()

    def apply(self, change: Change) -> None:
        """Edit or sample the result on view, unless another job is running."""
        self._follow_result()
        if self.busy:
            return
        with self.reporting():
            result, layer = self.needed_result(), self.picker.layer
            tag = layer.metadata[TAG]
            steps = drawn(change.steps(result), tag.display, change.after(tag.script, result), tag.sources)
            done = partial(self._changed, layer, result, change)
            self.run(Job(steps, done, needs=(layer.unique_id,)), change.doing)
            self._enable()

    def sample(self) -> None:
        with self.reporting():
            self.apply(Change("sample", changed_fields(self.sampling.value)))

    def save(self, path: str) -> None:
        with self.reporting():
            result, layer = self.needed_result(), self.picker.layer
            job = saving(result, path, self.message)
            self.write(replace(job, done=partial(self._saved, layer, result, job)))

    def save_figure(self, path: str) -> None:
        with self.reporting():
            result, measure = self.needed_result(), self.objects.curves.picker.currentData()
            self.write(writing(partial(_write_figure, result, measure, path), self.message))

    def describe(self, layer: Any) -> None:
        if self.result is not self.review.result:
            self._note = ""
        self.result_part = self.review
        for review in (self.objects, self.ventricle):
            review.show_layer(layer if review is self.review else None)
        many = [x for x in self.picker.offered if isinstance(x.metadata[RESULT], Objects)]
        self.summary.offer(many)
        for part in (self._groups, self.hand_offs):
            part.setVisible(isinstance(self.result, Objects))
        self._result_form.show_row(self.picker, len(self.picker.offered) > 1)
        if layer is not None:
            tag = layer.metadata[TAG]
            self.script.set(shown_script(replace(tag, script=script_of(layer)), usual_name(self.result)))
        if not isinstance(self.result, Objects):
            remove_roles(self.viewer, GUIDE, "selected")
        self._enable()

    def facts(self) -> list[str]:
        return [*self.review.facts(), *[self._note] * bool(self._note)]

    def put_down_tools(self) -> None:
        self.inputs.arm(False)
        for review in (self.objects, self.ventricle):
            review.put_down_tools()

    def shut_down(self) -> None:
        self.objects.shut_down()
        super().shut_down()

    def _stands_for_result(self, layer: Any) -> bool:
        return bool((tag := tag_of(layer)) and tag.main and reviewed_as(layer.metadata.get(RESULT)))

    def _layers_changed(self, event: Any) -> None:
        super()._layers_changed(event)
        if event.type in ("inserted", "removed", "name"):
            self._sync.start()

    def _follow_result(self) -> None:
        super()._follow_result()
        listed = [(layer, layer.name) for layer in self.picker.offered]
        if listed != self._listed or self.picker.layer is not self.review.layer:
            self.show_result()

    def show_result(self) -> None:
        self._listed = [(layer, layer.name) for layer in self.picker.offered]
        super().show_result()

    def _advise(self) -> None:
        self.message.say(self.next_step())

    def _say_next(self) -> None:
        if self.result is None and not self.busy:
            self._advise()

    def _enable(self) -> None:
        many = isinstance(self.result, Objects)
        self.sample_button.setEnabled(many and not self.busy)
        self.review.enable()
        # On the user's own labels, the keys undo their painting.
        active = self.viewer.layers.selection.active
        self._undo_keys.setEnabled(not (isinstance(active, Labels) and active.editable))

    def _undo_pressed(self) -> None:
        if not self.visibleRegion().isEmpty():  # as it is under another tab
            self.review.undo_button.click()

    def _ask_for_figure(self) -> None:
        ask_for_file(self, "Save figure", "figure.png", "Figure (*.png *.svg *.pdf)", self.save_figure)

    def _show_ball(self, overlay: Overlay, ball: Ball) -> None:
        update_group(self.viewer, GUIDE, [template_layer(overlay, ball.on(overlay.grid)[0])], prune=False)

    def _finished(self, run: Run, layers: list[LayerData]) -> Steps[None]:
        result = layers[-1][1]["metadata"][RESULT]
        if isinstance(result, Objects) and not len(result.ids):  # it must not replace a result of use
            self.message.warn(run.if_empty)
            return
        notes = [self._spare(usual_name(result), result, run)]
        if isinstance(run.starts, Labels) and run.starts.visible:
            for layer in (
                members(self.viewer, tag.group).values() if (tag := tag_of(run.starts)) else [run.starts]
            ):
                layer.visible = False
            notes.append(f"{run.starts.name!r} is now hidden.")
        remove_roles(self.viewer, GUIDE, "template")
        yield from self.show_layers(usual_name(result), layers)
        self._bring_out()
        self._note = " ".join(filter(None, notes))
        self._reveal.start()
        self.say_state()

    def _bring_out(self) -> None:
        """Selected, the labels show their row on hover."""
        layer = self.viewer.layers.selection.active = self.picker.layer
        layer.visible = True
        go_to(self.viewer, layer)

    def _spare(self, group: str, result: Any, run: Run) -> str:
        """Keep the group's result if the new one would cost the user edits, or is of another image."""
        if (layer := main_layer(self.viewer, group)) is None:
            return ""
        old = layer.metadata[RESULT]
        same = layer.metadata[TAG].sources == run.sources
        elsewhere = place_of(old) != place_of(result)
        if same and not elsewhere and not old.edits:
            return ""
        name = keep(self.viewer, group, group)
        if same and not elsewhere:
            for kept in members(self.viewer, name).values():
                kept.visible = False
        return f"The earlier result{', with its edits,' if old.edits else ''} is kept as {name!r}."

    def _changed(self, layer: Any, before: Any, change: Change, layers: list[LayerData]) -> Steps[None]:
        if layer.metadata.get(RESULT) is before:  # else the console has replaced it
            yield from self.show_layers(claim(self.viewer, layer), layers)
            self.review.changed(change, before)
        else:
            self.say_state()

    def _saved(self, layer: Any, result: Any, job: Job, path: Path) -> None:
        tag = layer.metadata[TAG]
        # A line that loads this file would now make the edits twice.
        if layer.metadata.get(RESULT) is result and f"rt.load({str(path.resolve())!r})" in tag.script:
            layer.metadata[TAG] = replace(tag, script=loading_script(result, path))
            self.show_result()
        job.done(path)


def _write_figure(result: Any, measure: str | None, path: str) -> Path:
    from ..plots.pictures import write_picture  # here, so that the page opens without matplotlib
    from ..plots.ventricles import volume_figure

    if not isinstance(result, Objects):
        return write_picture(volume_figure(result), path)
    return write_picture(overview_figure(result, None if result.time_axis is None else measure), path)
