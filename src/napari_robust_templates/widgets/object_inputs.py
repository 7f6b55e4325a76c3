"""The inputs of the modes for many objects, and the job and the Python that they ask for."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from napari.layers import Labels, Points, Shapes
from qtpy.QtCore import QObject, Signal
from qtpy.QtWidgets import QCheckBox, QDoubleSpinBox

from ..cardiac.options import VentricleOptions
from ..cardiac.ventricles import ventricle_steps
from ..census.options import CensusOptions
from ..core.errors import InputError
from ..core.images import layer_frame
from ..core.running import Progress, Steps
from ..layers.display import RESULT, TAG, Display, tag_of
from ..layers.overlay import place_of
from ..layers.results import is_segmented
from ..objects.finding import find_steps
from ..objects.following import follow_steps
from ..objects.options import FollowOptions
from ..objects.refining import refine_steps
from ..objects.result import Objects
from ..outlines.options import FitOptions
from ..plots.wording import place_name, unit_symbol
from ..shapes.from_layers import chosen_item, template_from_layer
from .base import JobWidget
from .fit_wording import BALL, DRAG
from .image_picker import ImageChoice, in_layer_world
from .layer_picker import LayerPicker
from .modes import FIND, FOLLOW, MODES, REFINE, VENTRICLE
from .movie_picker import MoviePicker
from .options import OptionsEditor
from .parts import Form, button, row
from .placing import Ball, DragTool
from .script import IMPORT, Code, call, changed_fields, source

_NONE_FOUND = "No object was found. Try other radii, or set the polarity under Options."
_NO_STARTS = "The starts have no object in the frame or slice on view. Go to one that has, and press Run."
_RADII = (6, 15)  # pixels, until the user sets them


@dataclass(frozen=True)
class Run:
    steps: Steps[Any]
    script: str
    display: Display
    sources: tuple[Any, ...]  # the ids of the image's layers
    starts: Any  # a layer, or None
    if_empty: str  # what to say if there is no object


class ObjectInputs(QObject):
    dragging = Signal(object, object)  # the overlay and the ball
    placed = Signal()
    changed = Signal()  # so that the next step may be another

    def __init__(self, widget: JobWidget) -> None:
        super().__init__(widget)
        self._widget, self.mode = widget, REFINE
        self._ball: Ball | None = None
        self._placed_at: dict[str, Any] = {}  # its frame and plane, which the review moves away from
        self.form, self.more = Form(), Form()
        self.image = MoviePicker(widget, self.form)
        self.starts = LayerPicker(widget, self._holds_starts, none=BALL)
        help = (
            "Rough labels, shapes, points or segmented regions: each starts one object. The layer itself is "
            "never edited. To find objects, the one that is selected is the template."
        )
        self.form.add("Starts", self.starts, help)
        self.place_button = button("Place", DRAG, self._place_pressed, checkable=True)
        self.form.add("", self.place_button, DRAG)
        self.every_frame = QCheckBox("Refine every frame")
        self.form.add(
            "", self.every_frame, "Refine each frame's labels on their own, not only those on view."
        )
        self.radii = QDoubleSpinBox(), QDoubleSpinBox()
        for box in self.radii:
            box.setDecimals(3)
            box.setRange(0.001, 1e6)
            box.setMinimumWidth(60)
        self._radii_row = row(*self.radii)
        self.form.add("Radius", self._radii_row, "The least and the greatest radius of an object.")
        self.options = {
            FOLLOW: OptionsEditor(FollowOptions, self.more, self.more),
            FIND: OptionsEditor(CensusOptions, self.more, self.more),
            VENTRICLE: OptionsEditor(VentricleOptions, self.more, self.more),
        }
        self.fit_options = OptionsEditor(FitOptions, self.more, self.more)
        self._tool = DragTool(widget.viewer, self._dragged)
        self.image.image_changed.connect(self._image_picked)
        self.image.changed.connect(self._suit)
        for axes in (self.image.dimensions, self.image.channel_axis, self.image.time_axis):
            axes.currentIndexChanged.connect(self._forget_ball)
        self.starts.changed.connect(self.changed)
        widget.listen(widget.viewer.layers.events.inserted, self._choose_starts)
        self._image_picked()

    def set_mode(self, mode: str) -> None:
        before, self.mode = self.mode, mode
        if FIND in (before, mode) and before != mode:  # a template is not a field's starts
            self.starts.layer = None
        self._ball = None
        self.starts.refresh()
        self.starts.rename_none("Any ellipse or ellipsoid" if mode == FIND else BALL)
        self.form.relabel(self.starts, {FIND: "Template", VENTRICLE: "Cavity"}.get(mode, "Starts"))
        self.form.show_row(self._radii_row, mode == FIND)
        self.form.show_row(self.place_button, mode in (FOLLOW, VENTRICLE))
        for name, editor in self.options.items():
            editor.set_visible(name == mode)
        self.fit_options.set_visible(mode != VENTRICLE)
        self.image.suit(mode in (FOLLOW, VENTRICLE))
        self._choose_starts()
        self._suit()

    def arm(self, armed: bool) -> None:
        self._tool.armed = armed
        self.place_button.setChecked(armed)

    def place(self, centre: Any, radius: float) -> None:
        """Start from a circle or a sphere at `centre`, in the image's world."""
        viewer = self._widget.viewer
        point = in_layer_world(viewer, self.image.layer, viewer.dims.point)
        point[list(self.image.choice().overlay.grid.axes)] = centre
        self._start_from(Ball(point, radius))

    def request(self) -> Run:
        """Raises InputError if something is missing."""
        choice = self.image.choice()
        arguments = self.image.movie_arguments(choice)
        if self.starts.layer is None and self._ball is not None:
            arguments |= self._placed_at
        asking = {REFINE: self._refine, FIND: self._find, FOLLOW: self._follow, VENTRICLE: self._ventricle}
        steps, line = asking[self.mode](choice, arguments)
        return Run(
            steps,
            f"{IMPORT}\n{'ventricle' if self.mode == VENTRICLE else 'objects'} = {line}",
            Display(channel_axis=arguments.get("channel_axis")),
            tuple(layer.unique_id for layer in choice.layers),
            self.starts.layer,
            _NONE_FOUND if self.mode == FIND else _NO_STARTS,
        )

    def _refine(self, choice: ImageChoice, arguments: dict[str, Any]) -> tuple[Steps[Any], Code]:
        (starts, named), options = self._starts(choice), self.fit_options.value
        if self.every_frame.isChecked():
            arguments.pop("frame", None)
        line = call("rt.refine_labels", choice.image, named, **changed_fields(options), **arguments)
        return refine_steps(choice.image, starts, options, **arguments), line

    def _follow(self, choice: ImageChoice, arguments: dict[str, Any]) -> tuple[Steps[Any], Code]:
        if self.image.time is None:
            raise InputError("This image has no time axis. Open a movie, or name the axis under “Time axis”.")
        (starts, named), options, own = (
            self._starts(choice),
            self.fit_options.value,
            self.options[FOLLOW].value,
        )
        settings = changed_fields(options) | changed_fields(own) | arguments
        line = call("rt.follow_objects", choice.image, named, **settings)
        return follow_steps(choice.image, starts, options, own, **arguments), line

    def _find(self, choice: ImageChoice, arguments: dict[str, Any]) -> tuple[Steps[Any], Code]:
        options, own, layer = self.fit_options.value, self.options[FIND].value, self.starts.layer
        radii = tuple(sorted(box.value() for box in self.radii))
        settings = changed_fields(options) | changed_fields(own) | arguments
        reading: dict[str, Any] = {"like": choice.layers[0]} | (
            {"plane": choice.plane} if choice.plane else {}
        )
        if layer is not None:
            reading["item"] = (
                (int(layer.selected_label) or None) if isinstance(layer, Labels) else chosen_item(layer)
            )
            settings["template"] = call("rt.template_from_layer", layer, **reading)

        def steps() -> Steps[Objects]:
            yield Progress("Reading", 0.0)
            template = None if layer is None else template_from_layer(layer, **reading)
            return (yield from find_steps(choice.image, radii, template, options, own, **arguments))

        return steps(), call("rt.find_objects", choice.image, radii, **settings)

    def _ventricle(self, choice: ImageChoice, arguments: dict[str, Any]) -> tuple[Steps[Any], Code]:
        plane, options = arguments.pop("plane", {}), self.options[VENTRICLE].value
        if len(plane) > 1 or len(choice.layers) > 1 or choice.overlay.channel_axis is not None:
            raise InputError(
                "A short-axis stack has one channel, and no axes but time, slices, rows and columns."
            )
        for axis, index in plane.items():
            arguments |= {"slice_axis": axis, "slice": index}
        start, named = self._starts(choice)
        if self.starts.layer is not None:  # the shape says where it was drawn
            arguments = {name: value for name, value in arguments.items() if name not in ("frame", "slice")}
        line = call("rt.measure_ventricle", choice.image, named, **changed_fields(options), **arguments)
        return ventricle_steps(choice.image, start, options, **arguments), line

    def _starts(self, choice: ImageChoice) -> tuple[Any, Code]:
        if (layer := self.starts.layer) is not None:
            if not tag_of(layer):
                return layer, Code(source(layer))
            result, held = layer.metadata[RESULT], f"{source(layer)}.metadata[{RESULT!r}]"
            if not is_segmented(result):
                return result, Code(held)
            place = place_of(result, layer.metadata[TAG].display.channel_axis)
            if place != choice.overlay.place:
                where = f"at {place_name(place)}, " * bool(place)
                raise InputError(
                    f"{layer.name!r} was segmented {where}in {result.grid.ndim}-D. Go there, and set "
                    "“Fit in” to match."
                )
            return result.regions.labels, Code(f"{held}.regions.labels")
        if self._ball is None:
            raise InputError(f"There is nothing to start from yet. {MODES[self.mode].advice}")
        return self._ball.on(choice.overlay.grid)

    def _holds_starts(self, layer: Any) -> bool:
        if tag := tag_of(layer):
            if is_segmented(result := layer.metadata.get(RESULT)):
                return tag.main and self.mode in (REFINE, FOLLOW)
            # One frame's objects can be followed.
            return (
                self.mode == FOLLOW and tag.main and isinstance(result, Objects) and result.time_axis is None
            )
        return isinstance(layer, Shapes | Points) or (isinstance(layer, Labels) and self.mode != VENTRICLE)

    def _choose_starts(self) -> None:
        if self.mode in (REFINE, FOLLOW) and self.starts.layer is None and self._ball is None:
            self.starts.refresh()
            self.starts.layer = next(iter(self.starts.offered), None)

    def _forget_ball(self) -> None:
        self._ball = None

    def _image_picked(self) -> None:
        self._forget_ball()
        self.arm(False)
        if (layer := self.image.layer) is not None:
            for box, pixels in zip(self.radii, _RADII, strict=True):
                box.setValue(pixels * (step := float(np.linalg.norm(layer_frame(layer)[0][-1]))))
                box.setSingleStep(step)
            # The boxes are too narrow for a suffix.
            self.form.relabel(self._radii_row, f"Radius ({unit_symbol(str(layer.units[-1]))})")
        self._suit()

    def _suit(self) -> None:
        if self.mode == VENTRICLE:
            self.image.ndim = 2
        self.image.dimensions.setEnabled(self.mode != VENTRICLE)
        self.form.show_row(self.every_frame, self.mode == REFINE and self.image.time is not None)
        self.changed.emit()

    def _place_pressed(self) -> None:
        viewer, layer = self._widget.viewer, self.image.layer
        armed = self.place_button.isChecked() and layer is not None
        self._widget.put_down_tools()
        if armed:
            viewer.dims.ndisplay, viewer.layers.selection.active = 2, layer  # away from any drawing tool
            layer.mode = "pan_zoom"
            self.arm(True)
            self._widget.message.say(DRAG)
        else:
            self.changed.emit()

    def _dragged(self, start: Any, end: Any, released: bool) -> None:
        with self._widget.reporting():
            choice, viewer = self.image.choice(), self._widget.viewer
            grid = choice.overlay.grid
            centre, edge = (in_layer_world(viewer, self.image.layer, point) for point in (start, end))
            ball = Ball.through(centre, edge, grid)
            if ball.is_click(grid):
                if released:
                    self._widget.message.say(f"That was too short. {DRAG}")
            elif released:
                self._start_from(ball)
            else:
                self.dragging.emit(choice.overlay, ball)

    def _start_from(self, ball: Ball) -> None:
        self.arm(False)
        arguments = self.image.movie_arguments(self.image.choice())
        self._placed_at = {name: arguments[name] for name in ("frame", "plane") if name in arguments}
        self._ball, self.starts.layer = ball, None
        self.placed.emit()
