"""The review of many objects: the least certain first, and the edits to the one that is chosen."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from napari.utils import Colormap
from qtpy.QtWidgets import QCheckBox

from ..core.errors import Array, InputError
from ..layers.display import TAG
from ..layers.following import centre_on, index_on_view, move_sliders
from ..layers.groups import members, update_group
from ..layers.objects import CONFIDENCE_COLOURS, doubtful_candidates, extent_of, overlay_of, selected_layer
from ..layers.overlay import Overlay, place_of
from ..plots.objects import object_facts, row_facts
from ..plots.wording import place_name
from .base import JobWidget
from .colour_key import ColourKey
from .fit_wording import DRAG
from .image_picker import in_layer_world
from .object_charts import CountChart, CurvesChart
from .object_history import Change
from .parts import Form, button, plain_label, row, tooltip
from .review import Review, short_list

GUIDE = "review"
_CHOOSE = "Click a row or a label, then pin, refit or reject it."
_WIDTHS_ON_VIEW = 7
_CLICK = 4  # screen pixels that the mouse may move within a click


class ObjectReview(Review):
    def __init__(self, widget: JobWidget) -> None:
        super().__init__(widget)
        self.number: int | None = None  # of the chosen row, in the result's table
        self._listed, self._place = pd.DataFrame(), 0  # the place in the list of the last edit
        key, form = ColourKey(), Form()
        key.show_scale(Colormap(**CONFIDENCE_COLOURS), (0, 1), "")
        help = "A score for ranking, not a probability; at most 0.5 if the verdict is not ok. "
        form.add(
            "Confidence", key, f"{help}A found object's probability of existing counts, if that is less."
        )
        self.list = short_list("The least certain objects first. Edits leave the order as it is.", 150)
        self.chosen = plain_label()
        self.refit_button = button(
            "Refit", "Fit it again from several starts, and take the best.", self.refit
        )
        self.redraw_button = self._tool_button("Redraw", f"Start it afresh. {DRAG}", self._redraw)
        self.reject_button = button("Reject", "Take it out of the result, and go to the next.", self.reject)
        self.every_frame = QCheckBox("Reject in every frame")
        self.every_frame.setToolTip(tooltip("Reject the whole track, and not only the frame on view."))
        self.curves, self.count = CurvesChart(widget), CountChart(widget)
        self.events = short_list("Divisions, disappearances and blank frames.", 85)
        self.candidates = short_list("Candidates that were left out, but may exist.", 85)
        self._edit_buttons = self.pin_button, self.refit_button, self.redraw_button, self.reject_button
        for part in (
            form,
            self.list,
            row(*self._edit_buttons, self.undo_button),
            self.every_frame,
            self.chosen,
        ):
            self.parts.addWidget(part)
        for part in (self.curves, self.count, self.events, self.candidates):
            self.parts.addWidget(part)
        self.list.chosen.connect(lambda chosen: self.choose(chosen.name))
        self.events.chosen.connect(self._event_chosen)
        self.candidates.chosen.connect(self._candidate_chosen)
        widget.listen(self._viewer.dims.events.point, self._follow_frame)
        self._viewer.mouse_drag_callbacks.append(self._clicked)

    @property
    def key(self) -> tuple[int, int] | None:
        """The chosen id and frame."""
        return None if self.number is None else _key(self.result, self.number)

    def choose(self, number: int | None, go: bool = True) -> None:
        """A row of the result's table, or none."""
        self._mark(number)
        id = None if self.key is None else self.key[0]
        if self.result is not None and (id is not None or members(self._viewer, GUIDE)):
            update_group(self._viewer, GUIDE, [selected_layer(self.result, self._overlay, id)], prune=False)
        self.curves.show_objects(self.result, id)
        if go and self.key is not None and number is not None:
            self._go(*extent_of(self.result, number), self.key[1])

    def pin(self, point: Any) -> None:
        self._ask("pin", point=self._rounded(point))

    def refit(self) -> None:
        self._ask("refit")

    def reject(self) -> None:
        self._ask("reject", in_frame=not self.every_frame.isChecked())

    def facts(self) -> list[str]:
        place = place_of(self.result, self._overlay.channel_axis)
        facts = object_facts(self.result) + (f" Fitted at {place_name(place)}." if place else "")
        return [facts, *["Intervals are approximate until Sample all."] * (self.result.sampling is None)]

    def describe(self, before: Any) -> None:
        result = self.result
        edited = before is not None and result is not None and before.tiles is result.tiles
        key = _key(before, self.number) if edited and self.number is not None else None
        self.number = None
        if result is not None:
            self._list(keep_order=edited and before.sampling == result.sampling)
            self.every_frame.setVisible(result.time_axis is not None)
            self.count.show_objects(result)
            events, found = result.events, result.census is not None
            candidates = doubtful_candidates(result).drop(columns="id") if found else pd.DataFrame()
            events["daughters"] = [", ".join(map(str, ids)) for ids in events["daughters"]]
            candidates = candidates.rename(columns={"probability": "left out, with probability"})
            for view, table in ((self.events, events), (self.candidates, candidates)):
                view.show_table(table)
                view.setVisible(bool(len(table)))
        self.choose(None if key is None else self._number(*key), go=False)

    def changed(self, change: Change, before: Any) -> None:
        if change.verb == "reject" and self.number is None and len(self._listed):
            self.list.go_to(self._place)
        elif change.verb == "undo":
            undone = before.edits[-1].arguments
            self.choose(self._number(undone["id"], undone.get("frame")))

    def enable(self) -> None:
        super().enable()
        for action in self._edit_buttons:
            action.setEnabled(self.number is not None and not self._widget.busy)

    def shut_down(self) -> None:
        if self._clicked in self._viewer.mouse_drag_callbacks:
            self._viewer.mouse_drag_callbacks.remove(self._clicked)

    @property
    def _overlay(self) -> Overlay:
        return overlay_of(self.result, self.layer.metadata[TAG].display)

    def _list(self, keep_order: bool) -> None:
        """An edited row stays in its place, so that the next one down is still the next to review."""
        result, keys = self.result, ["id", "frame"]
        table = result.review
        if keep_order:
            places = pd.MultiIndex.from_frame(self._listed[keys]).get_indexer(
                pd.MultiIndex.from_frame(table[keys])
            )
            table = table.iloc[np.argsort(places, kind="stable")]
        self._listed, timed = table, result.time_axis is not None
        names = ["id", *["frame"] * timed, "confidence", "existence", result.measure_name(None), "verdict"]
        shown = table[[name for name in names if name in table]]
        shown = shown.assign(verdict=np.where(table["ok"], "ok", "in doubt"))  # the chosen row's is in full
        self.list.show_table(shown.round({"confidence": 2, "existence": 2}))

    def _number(self, id: int, frame: int | None) -> int | None:
        """The row of an object in that frame; with no frame, its first."""
        table = self.result.table
        found = table["id"].to_numpy() == id
        if frame is not None and self.result.time_axis is not None:
            found &= table["frame"].to_numpy() == frame
        return int(found.argmax()) if found.any() else None

    def _mark(self, number: int | None) -> None:
        self.number = number
        self.list.select(number)
        self.chosen.setText(_CHOOSE if number is None else row_facts(self.result, number))
        self.enable()

    def _frame_on_view(self) -> int | None:
        axis = self.result.time_axis
        return None if axis is None else round(index_on_view(self._viewer, self.layer)[axis])

    def _follow_frame(self) -> None:
        if self.key is not None and self.layer in self._viewer.layers:
            number = self._number(self.key[0], self._frame_on_view())
            if number not in (None, self.number):
                self._mark(number)

    def _go(self, centre: Array, width: float, frame: int) -> None:
        grid, place = self.result.grid, index_on_view(self._viewer, self.layer)
        place[list(grid.axes)] = np.clip(np.rint(grid.to_index(centre)), 0, np.subtract(grid.shape, 1))
        place[self._overlay.fixed_axes] = 0  # the labels are one plane thick
        if self.result.time_axis is not None:
            place[self.result.time_axis] = frame
        centre_on(self._viewer, self.layer, place, _WIDTHS_ON_VIEW * max(width, 4 * grid.spacing.min()))

    def _event_chosen(self, event: Any) -> None:
        id, frame = int(event["id"]), int(event["frame"])
        near = (self._number(id, frame + step) for step in (0, -1, 1))
        self.choose(next((number for number in near if number is not None), None))
        move_sliders(self._viewer, self.layer, {self.result.time_axis - self.layer.ndim: frame})

    def _candidate_chosen(self, candidate: Any) -> None:
        self.choose(None)
        self._go(self.result.census.centres[candidate.name], 2 * candidate["radius"], 0)

    def _ask(self, verb: str, in_frame: bool = True, **arguments: Any) -> None:
        with self._widget.reporting():
            if self.key is None:
                raise InputError(f"No object is chosen. {_CHOOSE}")
            id, frame = self.key
            if in_frame and self.result.time_axis is not None:
                if (shown := self._frame_on_view()) != frame:
                    raise InputError(f"Object {id} is not in frame {shown}. Click its row to go to it.")
                arguments["frame"] = frame
            self._place = self.list.place
            self.asked.emit(Change(verb, {"id": id, **arguments}))

    def _redraw(self, centre: Array, edge: Array) -> None:
        grid = self.result.grid
        if (radius := np.linalg.norm((edge - centre) @ grid.metric)) < grid.spacing.min():
            raise InputError(f"That was too short. Press Redraw again. {DRAG}")
        self._ask("refit", centre=self._rounded(centre), radius=float(f"{radius:.3g}"))

    def _clicked(self, viewer: Any, event: Any) -> Iterator[None]:
        drawing = getattr(viewer.layers.selection.active, "mode", "pan_zoom") != "pan_zoom"
        if event.button != 1 or drawing or not self.isVisible() or self._tool.armed:
            return
        start = np.array(event.pos)
        yield
        while event.type == "mouse_move":
            yield
        if self.layer in viewer.layers and abs(event.pos - start).max() <= _CLICK:
            position = in_layer_world(viewer, self.layer, event.position)
            ray = {"view_direction": event.view_direction, "dims_displayed": event.dims_displayed}
            if id := self.layer.get_value(position, world=True, **(ray if viewer.dims.ndisplay == 3 else {})):
                self.choose(self._number(id, self._frame_on_view()), go=False)
                self.list.setFocus()  # for the arrow keys


def _key(result: Any, number: int) -> tuple[int, int]:
    fit = result.rows[number][0].fit
    return int(fit.id), int(fit.frame)
