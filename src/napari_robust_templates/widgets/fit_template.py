"""The Fit Template widget."""

from collections import Counter
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from napari.layers import Labels, Points, Shapes, Surface
from qtpy.QtWidgets import QCheckBox

from ..core.errors import InputError
from ..core.images import layer_frame
from ..core.running import Steps
from ..layers.display import CURRENT, RESULT, TAG, Display, LayerData, tag_of
from ..layers.groups import group_steps, keep, main_layer, remove_roles, uncover, update_group
from ..layers.outlines import template_layer
from ..layers.overlay import place_of
from ..layers.results import is_segmented, reviewed_as
from ..outlines.result import OutlineFit
from ..plots.wording import headline, place_name
from ..shapes.template import Template
from .base import JobWidget
from .charts import RhoChart
from .colour_key import ColourKey
from .fit_request import CloudRequest, FitRequest, Fitted, LayerItem, Request
from .fit_wording import BALL, DRAG, evidence
from .image_picker import NO_IMAGE, ImagePicker, in_layer_world
from .layer_picker import LayerPicker
from .modes import ONE, ModePicker
from .options import OptionsEditor
from .parts import Form, button, folded, row
from .pins import GUIDES, Pins
from .placing import Ball, DragTool
from .posterior import PosteriorWidget
from .prior_guide import prior_steps
from .prior_picker import FitOptionsEditor
from .restyling import redraw, restyled
from .runner import Job, one_shot
from .script import Code, call, changed_fields
from .shape_display import suit_display
from .start_inputs import StartInputs
from .template_kinds import KindPicker
from .train_handing import holds_outlines, train_button
from .warm_up import warm_up

if TYPE_CHECKING:
    import napari.viewer

_REFIT_MILLISECONDS = 150
_CHECK_MILLISECONDS = 50
_EDITS = ("data", "paint")  # a layer's events
_CHANGES = (
    *_EDITS,
    "selected_label",
    "highlight",
    "scale",
    "translate",
    "rotate",
    "shear",
    "affine",
    "units",
)


class FitTemplateWidget(JobWidget):
    def __init__(self, napari_viewer: "napari.viewer.Viewer") -> None:
        super().__init__(napari_viewer)
        self.result: OutlineFit | None = None
        self._ball: Ball | None = None
        self._start: Template | None = None  # of `result`, unless that is of a point cloud
        self._request: Request | None = None  # the last; while there is one, a change fits again
        self._placed_in: Any = None  # the image's (basis, origin) when the ball was placed
        self._asked: Any = None  # the fingerprint of the last fit that could start
        self._answered: Any = None  # and that of `result`
        self._place: dict[str, int] = {}  # the frame or slice of `result`
        self._outdated = False  # as last said
        self._edits: Counter[Any] = Counter()
        self._sample_next = False
        self._drawing, self._recolouring = self.new_runner(), self.new_runner()
        self._refit = one_shot(self, _REFIT_MILLISECONDS, self._fit_if_changed)
        self._check = one_shot(self, _CHECK_MILLISECONDS, self._check_result)
        self._tidy = one_shot(self, 0, self._remove_guides)
        self._tool, self.pins = DragTool(self.viewer, self._dragged), Pins(self)
        self._build()
        self.mode = ModePicker(self)
        self.image.image_changed.connect(self._image_picked)
        self.image.changed.connect(self._inputs_changed)
        self.template.changed.connect(self._template_picked)
        self.kind.changed.connect(self._kind_picked)
        self.options.changed.connect(self._inputs_changed)
        self.options.prior.model_changed.connect(self._model_picked)
        self.display.changed.connect(self._recolour)
        self.prior_draws.toggled.connect(self._draw_prior)
        self.pins.changed.connect(self._inputs_changed)
        self.pins.adding_changed.connect(self.pin_button.setChecked)
        self.listen(self.viewer.layers.events, self._layers_changed)
        for event in (self.viewer.dims.events.point, self.viewer.dims.events.order):
            self.listen(event, self._check_soon)
        self._image_picked()

    def _build(self) -> None:
        inputs, model, self._view, expert = Form(), Form(), Form(), Form()
        self.image = ImagePicker(self, inputs)
        self.template = LayerPicker(self, _holds_templates, none=BALL)
        help = "From a layer, the selected shape, point or label is used. A point's size is its diameter."
        inputs.add("Template", self.template, help)
        self.kind = KindPicker(inputs)
        help = f"{DRAG} For a trained model, one click is enough."
        self.place_button = button("Place", help, self._place_pressed, checkable=True)
        help = "Click points that the outline must pass through. Move or delete them in their layer."
        self.pin_button = button("Pin", help, self._pin_pressed, checkable=True)
        inputs.add("", row(self.place_button, self.pin_button), "")
        self.options = FitOptionsEditor(self, model, expert)
        self._inputs = StartInputs(self.image, self.template, self.kind, self.options.prior)
        self.chart, self.prior_draws, self._key = RhoChart(self), QCheckBox("Show on the image"), ColourKey()
        self._view.add("Prior draws", self.prior_draws, "Outlines that the prior expects, before any image.")
        self.display = OptionsEditor(Display, self._view, expert, only=["colour", "ridges"])
        self._view.add("", self._key, "What the outline's colours mean.")
        for part in (inputs, model, self.chart, self._view, folded("Expert options", expert), self.script):
            self.body.addWidget(part)
        self.body.addStretch()
        self.fit_button = button("Fit", "Fit the template in the frame or slice on view.", self.fit)
        self.sample_button = button("Sample", "Draw outlines from the posterior, for intervals.", self.sample)
        help = (
            "Keep this result's layers, and go on to the next object. Otherwise the next fit replaces them."
        )
        self.keep_button = button("Keep", help, self.keep)
        for action in (self.fit_button, self.sample_button, self.keep_button):
            self.buttons.addWidget(action)
        self.train_button = train_button(self, self._single_fits)
        self.offer_next(self.train_button)

    def place(self, centre: Any, radius: float | None = None) -> None:
        """Put a circle, a sphere or the chosen model at `centre`, in the image's world, and fit it."""
        with self.reporting():
            grid = self._inputs.image_choice().overlay.grid
            if radius is None and self._inputs.chosen is None:
                raise InputError("radius is needed, unless a trained model is the prior.")
            point = in_layer_world(self.viewer, self.image.layer, self.viewer.dims.point)
            point[list(grid.axes)] = centre
            self._start_from(Ball(point, radius or 0.0))

    def fit(self) -> None:
        """Fit with the present settings, in place of any fit that is running."""
        self.runner.finish_showing()
        self._refit.stop()
        self.runner.cancel()
        self._sample_next, self._asked = False, None
        if self._tidy.isActive():
            self._remove_guides()
        with self.reporting():
            self._request = request = self._read_request()
            for widget in self.viewer.window.dock_widgets.values():
                if isinstance(widget, PosteriorWidget) and widget.picker.layer is self._outline():
                    widget.cancel()
            self._recolouring.cancel()
            self._asked, script = request.fingerprint(self._edits), request.script()
            showing = call("rt.show", Code("fit"), Code("viewer"), **changed_fields(request.display))
            self.script.set(f"{script}\n{showing}")
            self.run(Job(request.steps(script), self._fitted, needs=request.needs), "Fitting")

    def sample(self) -> None:
        """Sample the fit in the Posterior widget, fitting first unless the fit is of what is asked now."""
        if not self._asks_for(self._asked if self.busy else self._answered):
            self.fit()
        elif not self.busy:
            shown = getattr(self._outline(), "metadata", {}).get(RESULT)
            if getattr(shown, "fit", shown) is self.result:
                self._hand_over()
            else:  # deleted, or replaced from the console
                self.fit()
        self._sample_next = self.busy

    def keep(self) -> None:
        """Leave the result's layers in the viewer, and get ready for the next object."""
        self.runner.finish_showing()
        if self._outline() is None:
            return
        self.runner.cancel()
        name = keep(self.viewer)
        self._forget()
        self._arm(
            self.image.layer is not None and self.template.layer is None and self.viewer.dims.ndisplay == 2
        )
        self.message.say(
            f"Kept as {name!r}. {self._inputs.gesture if self._tool.armed else 'Choose the next template.'}"
        )

    def take_model(self, name: str) -> None:
        """Make one of the viewer's trained models the prior, and wait for the click that places it."""
        self.mode.value = ONE
        self._request = None  # so that the last object is not fitted again with it
        self.image.take_visible()
        self.options.prior.choose_model(name)
        self.place_button.setChecked(True)
        self._place_pressed()

    def put_down_tools(self) -> None:
        self.mode.put_down_tools()
        if self._tool.armed or self.pins.adding:
            self._arm(False)
            self.pins.stop_adding()
            if not self.busy:
                self.say_state()

    def shut_down(self) -> None:
        self.mode.shut_down()
        super().shut_down()
        for timer in (self._refit, self._check, self._tidy):
            timer.stop()

    def _hand_over(self) -> None:
        self.hand_to("Posterior", self._outline()).sample()

    def _single_fits(self) -> list[Any]:
        return [x for x in self.viewer.layers if holds_outlines(x) and not reviewed_as(x.metadata[RESULT])]

    def _asks_for(self, fingerprint: Any) -> bool:
        try:
            return bool(self._read_request().fingerprint(self._edits) == fingerprint)
        except InputError:
            return False

    def _check_soon(self) -> None:
        if self.result is not None and not self._check.isActive():
            self._check.start()

    def _check_result(self) -> None:
        settled = self.result is not None and not (self.busy or self._refit.isActive() or self._tool.armed)
        if settled and self._asks_for(self._answered) == self._outdated:
            self.say_state()

    def say_state(self) -> None:
        if self.image.layer is None and not self._inputs.is_cloud:
            self.message.say(NO_IMAGE)
        elif self.result is not None:
            self._describe(self.result)
        else:
            with self.reporting():
                self._inputs.check_model()
                self.message.say(self._inputs.next_step())

    def _describe(self, fit: OutlineFit) -> None:
        self._outdated = not self._asks_for(self._answered)
        if self._outdated:
            where = f" (at {place_name(self._place)})" if self._place else ""
            self.message.warn(
                f"The last fit{where} is out of date: the position, the template, the image or an option has "
                "changed. Press Fit, or Sample, which fits first."
            )
        else:
            rough = "This interval is approximate; Sample gives a better one."
            self.message.judge(fit.verdict, headline(fit.table, self._place), rough, evidence(fit))

    def _outline(self) -> Any:
        return main_layer(self.viewer)

    def _read_request(self) -> Request:
        layer, options, chosen = self.template.layer, self.options.value, self._inputs.chosen
        if chosen is not None and self._inputs.is_cloud:
            return CloudRequest(options, Display(**self.display.entries), layer, chosen)
        choice = self._inputs.image_choice()
        start: Ball | LayerItem | None = self._inputs.layer_item()
        if start is None and self._ball is not None:
            start = self._ball.carried(self._placed_in, layer_frame(self.image.layer), choice.overlay.grid)
        if start is None:
            raise InputError(f"There is no template yet. {self._inputs.next_step()}")
        display = Display(**self.display.entries, channel_axis=choice.arguments.get("channel_axis"))
        pins = self.pins.points(choice.overlay)
        return FitRequest(options, display, choice, start, self.kind.arguments, chosen, pins)

    def _fitted(self, outcome: Fitted) -> Steps[None]:
        fit, self._start, layers = outcome
        self.result, self._answered = fit, self._asked
        self._place = place_of(fit, layers[-1][1]["metadata"][TAG].display.channel_axis)
        request = self._request
        if (
            isinstance(request, FitRequest)
            and self._start
            and (request.chosen or self.template.layer is None)
        ):
            self._show_guide(template_layer(request.choice.overlay, self._start))
        else:  # the user's own layer shows the start
            remove_roles(self.viewer, GUIDES, "template")
        shown = yield from group_steps(self.viewer, CURRENT, layers)
        uncover(self.viewer, shown[-1], None)
        self._show_state()
        self.chart.show_residuals(fit.residuals)
        self._describe(fit)
        self._draw_prior()
        if self._sample_next:
            self._sample_next = False
            self._hand_over()

    def _inputs_changed(self) -> None:
        self._warm_up()
        with self.reporting():
            self.chart.show_rho(self.options.editors["rho"].value)
        if self._request is not None:
            self._refit.start()

    def _fit_if_changed(self) -> None:
        """Leaving a text box counts as an edit, but should not cost the user a posterior."""
        if not self._asks_for(self._asked):
            self.fit()

    def _image_picked(self) -> None:
        self.cancel()
        self._forget()
        self._arm(False)
        self.script.set("")
        self._inputs.follow_image()
        self._inputs_changed()
        self.say_state()

    def _template_picked(self) -> None:
        layer = self.template.layer
        self._request = None
        self._arm(False)
        self._inputs.follow_template()
        if layer is not None:
            self._forget()
        self.say_state()

    def _model_picked(self) -> None:
        self._inputs.follow_template()
        self._say_next()

    def _kind_picked(self) -> None:
        self._inputs_changed()
        self._say_next()

    def _say_next(self) -> None:
        """Unless a new fit is about to speak."""
        if self._request is None:
            self.say_state()
        if self._tool.armed:
            self._place_pressed()

    def _forget(self) -> None:
        self._ball = self._start = self._request = self.result = self._answered = None
        self._refit.stop()
        self._drawing.cancel()
        self.chart.show_residuals(np.zeros(0))
        # This may run while napari is removing several layers, so the guides go just afterwards.
        self._tidy.start()
        self._show_state()

    def _remove_guides(self) -> None:
        self._tidy.stop()
        self.pins.clear()
        remove_roles(self.viewer, GUIDES, "template", "prior draws")

    def _warm_up(self) -> None:
        self.warm(warm_up(self.image.ndim))

    def _layers_changed(self, event: Any) -> None:
        if event.type in ("removed", "metadata", "inserted"):
            self._show_state()
        elif event.type in _CHANGES:
            if event.type in _EDITS:
                self._edits[event.sources[0].unique_id] += 1
            elif event.type in ("scale", "affine") and event.sources[0] is self.image.layer:
                self._inputs.follow_image()
            self._check_soon()

    def _show_state(self) -> None:
        outline = self._outline()
        self.keep_button.setEnabled(outline is not None)
        self.hand_offs.setVisible(len(self._single_fits()) > 1)
        self._view.show_row(self._key, self._key.describe(outline))
        suit_display(self.display, self.result)

    def _arm(self, armed: bool) -> None:
        if armed:
            self.viewer.layers.selection.active = self.image.layer  # away from any layer's drawing tool
            self.image.layer.mode = "pan_zoom"
        self._tool.armed = armed
        self.place_button.setChecked(armed)

    def _place_pressed(self) -> None:
        armed = self.place_button.isChecked() and self.image.layer is not None
        if armed:
            self.template.layer = None
            self.viewer.dims.ndisplay = 2
        self._arm(armed)
        if armed:
            with self.reporting():
                self._inputs.check_model()
                self.message.say(self._inputs.gesture)
        else:
            self.say_state()

    def _dragged(self, start: Any, end: Any, released: bool) -> None:
        with self.reporting():
            overlay = self._inputs.image_choice().overlay
            centre, edge = (in_layer_world(self.viewer, self.image.layer, point) for point in (start, end))
            ball = Ball.through(centre, edge, overlay.grid)
            if self._inputs.chosen is None and ball.is_click(overlay.grid):
                if released:
                    self.message.say(f"That was too short. {DRAG}")
            elif released:
                self._start_from(ball)
            else:
                self._show_guide(
                    template_layer(overlay, ball.on(overlay.grid, self.kind.kind, self._inputs.chosen)[0])
                )

    def _start_from(self, ball: Ball) -> None:
        self.template.layer = None
        self._arm(False)
        self.pins.clear()
        if self._inputs.chosen is not None:  # for a later change to a built-in prior
            ball = replace(ball, radius=self._inputs.chosen.model.poses.size)
        self._ball, self._placed_in = ball, layer_frame(self.image.layer)
        self.fit()

    def _pin_pressed(self) -> None:
        if not self.pin_button.isChecked():
            self.pins.stop_adding()
        elif self.result is None or not isinstance(self._request, FitRequest):
            self.pin_button.setChecked(False)
            self.message.say("Fit a template to an image first; then pin the outline where it is wrong.")
        else:
            self._arm(False)
            self.viewer.dims.ndisplay = 2
            self.pins.start_adding(self._request.choice.overlay, self.result.template)
            self.message.say("Click a point that the outline must pass through.")

    def _show_guide(self, layer: LayerData) -> None:
        update_group(self.viewer, GUIDES, [layer], prune=False)

    def _draw_prior(self) -> None:
        if not self.prior_draws.isChecked() or (self.result is not None and self._start is None):
            self._drawing.cancel()
            remove_roles(self.viewer, GUIDES, "prior draws")
        elif self.result is not None and self._start is not None and isinstance(self._request, FitRequest):
            steps = prior_steps(self._start, self.result, self._request.choice.overlay)
            self._drawing.start(Job(steps, self._show_guide, needs=self._request.sources))

    def _recolour(self) -> None:
        if self.busy:
            self.fit()
        elif (outline := self._outline()) is not None:
            steps = restyled(outline, **self.display.entries)
            job = Job(steps, partial(redraw, self.viewer, outline), needs=(outline.unique_id,))
            self._recolouring.start(job)


def _holds_templates(layer: Any) -> bool:
    if tag := tag_of(layer):
        return tag.main and is_segmented(layer.metadata.get(RESULT))
    return isinstance(layer, Shapes | Points | Labels | Surface)
