"""The Match Gels widget."""

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from qtpy.QtWidgets import QComboBox, QInputDialog, QLineEdit, QTabWidget

from ..core.errors import Array, InputError
from ..core.running import Progress, Steps
from ..gels.experiment import match_gels_steps
from ..gels.options import GelOptions
from ..gels.result import GelMatch
from ..layers.display import RESULT, TAG, Display, LayerData, Tag, tag_of
from ..layers.gels import compared_gel, gel_world
from ..layers.groups import bring_to_front, claim, keep, members, update_group
from ..layers.world import World
from ..matching.result import PointMatch
from .check_list import CheckList
from .files import ask_for_table, path_row, typed_path
from .frame_table import FrameTable
from .layer_picker import holds_image
from .matching_base import MatchingWidget, pin_facts
from .parts import OPEN_SAMPLE, Form, folded, page, row, tabs
from .script import IMPORT, Code, call, changed_fields, source
from .warm_up import warm_up_matching

if TYPE_CHECKING:
    import napari.viewer

SAMPLES = "samples"  # the key of a sample sheet in the first gel's metadata

_EDITED = "edited gels"  # the layers' name once their spots are edited
_CHOOSE_PAIR = "Select a row of Pairs; or Mark the magenta spot on the overlay, and then the green one."


class MatchGelsWidget(MatchingWidget):
    group, kinds = "gels", (GelMatch,)
    advice = "Tick two or more gel images, and press Match."
    missing = (
        f"Open two or more 2-D gel images first, or try {OPEN_SAMPLE} > Gels. If napari has opened one as a "
        "stack, as it does a GIF, open it again with File > Open with Plugin, and Robust Templates."
    )

    def __init__(self, napari_viewer: "napari.viewer.Viewer") -> None:
        super().__init__(napari_viewer, GelOptions)
        inputs = Form()
        self.gels, self.sheet, self.compared = CheckList(ticked=True, most_rows=3), QLineEdit(), QComboBox()
        self.sheet.setPlaceholderText("optional CSV file")
        inputs.add("Gels", self.gels, "The images to match. The first is the reference.")
        help = "Columns gel and group, and optionally replicate and batch. It gives fold changes."
        inputs.add("Sample sheet", path_row(self.sheet, "Sample sheet", "CSV (*.csv *.tsv *.txt)"), help)
        self.view.add("Compare", self.compared, "The gel that the overlay, the pairs and Sample are of.")
        for part in (inputs, self.model, self.chart, self.view):
            self.body.addWidget(part)
        self.result_part = self._tabs()
        self.body.addWidget(self.result_part, 1)
        self.body.addWidget(folded("Expert options", self.expert))
        self.body.addWidget(self.script)
        help = "Write where the selected spots, or else all, lie on the gel of your choice."
        self.offer_next(self.warp_button, self.result_button("Pick list…", help, self._ask_for_pick_list))
        self.table.chosen.connect(self._spot_chosen)
        self.pairs.chosen.connect(self._pair_chosen)
        self.compared.activated.connect(lambda: self.restyle(gel=self.compared.currentData()))
        self.picker.activated.connect(lambda: self._uncover())
        self.listen(self.viewer.layers.events, self._inputs_changed)
        self._offer_gels()
        self.show_result()
        self.warm(warm_up_matching(gels=True))

    def _tabs(self) -> QTabWidget:
        self.table = FrameTable("Each spot of the fused image, measured on every gel.")
        self.pairs = FrameTable("The pairs between the reference and the compared gel.")
        splitting = "Split the selected spot: at two marks, or along its longer axis."
        editing = [
            self.result_button("Add", "Add a spot at each mark on the fused image.", self.add_spots),
            self.result_button("Split", splitting, self.split_spot),
            self.result_button("Delete", "Take the selected spots out of the table.", self.delete_spots),
        ]
        help = "Click places in the viewer, for the other buttons."
        spots, pairs = (
            page(table, row(self.result_button("Mark", help, self.mark), *buttons), margin=0)
            for table, buttons in ((self.table, editing), (self.pairs, self.pin_buttons(_CHOOSE_PAIR)))
        )
        return tabs(
            ("Spots", spots, "Read and edit the spots that all gels share."),
            ("Pairs", pairs, "Read and correct the compared gel's match."),
        )

    def has_inputs(self) -> bool:
        return self.gels.count() > 1

    def match(self) -> None:
        """Pins last for as long as the gels stay the same. A result with edited spots is kept."""
        with self.reporting():
            self.match_with(
                *((self.result.pinned, self.result.forbidden) if self._is_current() else ((), ()))
            )

    def mark(self) -> None:
        """Let the user click places of the mean frame, in an empty Points layer."""
        with self.reporting():
            marks = gel_world(self.needed_result()).points(
                np.zeros((0, 2)), Tag("marks"), "red", symbol="cross"
            )
            (layer,) = update_group(self.viewer, self.guides, [marks], prune=False)
            self._uncover()
            self.viewer.layers.selection.active, layer.mode = layer, "add"
            self.message.say("Click the places, then press Add, Split, Pin or Forbid.")

    def add_spots(self) -> None:
        with self.reporting():
            if not len(marks := self._marks()):
                raise InputError("Press Mark, and click the new spot on the fused image first.")
            self._edit(*(("add_spot", mark) for mark in marks))

    def split_spot(self) -> None:
        with self.reporting():
            spots, marks = self._selected_spots(), self._marks()
            if len(spots) != 1 or len(marks) not in (0, 2):
                raise InputError("Select one spot in the table, and mark either its two parts or nothing.")
            self._edit(("split_spot", spots[0], *([marks] if len(marks) else [])))

    def delete_spots(self) -> None:
        with self.reporting():
            if not (spots := self._selected_spots()):
                raise InputError("Select the spots in the table first.")
            self._edit(("delete_spot", spots))

    def match_with(self, pinned: Any, forbidden: Any) -> None:
        if len(layers := self._layers()) < 2:
            raise InputError(self.next_step())
        marks = {
            name: np.array(rows) for name, rows in (("pinned", pinned), ("forbidden", forbidden)) if len(rows)
        }
        arguments = changed_fields(self.options.value) | marks
        written, carried = dict(arguments), layers[0].metadata.get(SAMPLES)
        if path := typed_path(self.sheet):
            arguments["samples"] = written["samples"] = path
        elif isinstance(carried, pd.DataFrame) and {x.name for x in layers} <= set(carried.get("gel", ())):
            names = [layer.name for layer in layers]
            arguments["samples"] = carried[carried["gel"].isin(names)]
            subset = "" if len(names) == len(carried) else f".query({f'gel in {names!r}'!r})"
            written["samples"] = Code(f"{source(layers[0])}.metadata[{SAMPLES!r}]{subset}")
        script = f"{IMPORT}\ngels = {call('rt.match_gels', layers, **written)}"
        # With pins the reference is the first gel, so the compared one stays valid.
        gel = self._shown.gel if marks and self.result.reference == 0 else None
        ids = tuple(layer.unique_id for layer in layers)
        tag = Tag(
            "", self.group, display=Display(**self.display.entries, gel=gel), script=script, sources=ids
        )
        self.compute(match_gels_steps(layers, **arguments), tag, ids)

    def constrain(self, pin: bool) -> None:
        result, marks = self.needed_result(), self._marks()
        if not self._is_current():
            raise InputError("This result is not of the ticked gels. Press Match first.")
        sides = [result.reference, self.compared.currentData()]
        if len(marks) == 2:
            ends = np.array([result.warps[gel](mark) for gel, mark in zip(sides, marks, strict=True)])
        elif len(marks) or len(rows := self.pairs.selected) != 1 or len(ends := _ends(rows.iloc[0])) != 2:
            raise InputError(_CHOOSE_PAIR)
        landmark = np.full((len(result.names), 2), np.nan)
        landmark[sides] = ends
        same = [np.isclose(old[:, sides], ends).all(2) for old in (result.pinned, result.forbidden)]
        marked = np.isfinite(result.pinned[:, sides]).all((1, 2))
        pins = list(result.pinned[~(marked & same[0].any(1) if pin else same[0].all(1))])
        bans = list(result.forbidden[~same[1].all(1)])
        (pins if pin else bans).append(landmark)
        self.match_with(pins, bans)

    def export_pick_list(self, gel: int | str, path: str) -> None:
        with self.reporting():
            self.write_table(
                partial(self.needed_result().pick_list, gel, self._selected_spots() or None), path
            )

    def tabulate(self, result: Any, display: Display) -> None:
        self.compared.clear()
        if result is None:
            self.table.show_table(None)
            self.pairs.show_table(None)
            return
        gel = compared_gel(result, display)
        for number, name in enumerate(result.names):
            if number != result.reference:
                self.compared.addItem(name, number)
        self.compared.setCurrentIndex(self.compared.findData(gel))
        self.table.show_table(result.table.reset_index())
        self.pairs.show_table(result.match_to(gel).table.drop(columns=["source", "target"]))

    def facts(self) -> list[str]:
        result, names = self.result, self.result.names
        facts = [
            f"{len(result.spots):,} spots on {len(names)} gels. In the overlay, "
            f"{names[result.reference]} is magenta and {names[compared_gel(result, self._shown)]} green.",
            *pin_facts(result.pinned, result.forbidden),
        ]
        if self.picker.layer is members(self.viewer, self.group).get("pairs") and members(
            self.viewer, _EDITED
        ):
            facts.append(f"These spots were found afresh. For your edits, choose {_EDITED} under Result.")
        return facts

    def point_match(self) -> PointMatch:
        result: GelMatch = self.result
        return result.match_to(compared_gel(result, self._shown))

    def show_layers(self, group: str, layers: list[LayerData]) -> Steps[None]:
        yield from super().show_layers(group, layers)
        self._uncover()

    def go_to(self, world: World, places: Array) -> None:
        super().go_to(world, places)
        self._uncover()

    def restyle(self, **changes: Any) -> None:
        super().restyle(**changes)
        self._uncover()

    def put_down_tools(self) -> None:
        if (layer := members(self.viewer, self.guides).get("marks")) is not None:
            layer.mode = "pan_zoom"

    def _uncover(self) -> None:
        """Another result's images, or the unwarped gels of a sampling, may hide this result's."""
        if (main := self.picker.layer) is not None:
            own = [
                x for x in self.viewer.layers if tag_of(x) and x.metadata.get(RESULT) is main.metadata[RESULT]
            ]
            bring_to_front(self.viewer, [*own, *members(self.viewer, self.guides).values()])

    def _layers(self) -> list[Any]:
        ticked = self.gels.ticked
        return [layer for layer in self.viewer.layers if layer.unique_id in ticked]

    def _is_current(self) -> bool:
        """Whether the result is of the ticked gels. One from a file knows them only by name."""
        if self.result is None or self.picker.layer is None:
            return False
        ids, layers = self.picker.layer.metadata[TAG].sources, self._layers()
        return bool(
            ids == tuple(x.unique_id for x in layers) or self.result.names == tuple(x.name for x in layers)
        )

    def _edit(self, *edits: tuple[Any, ...]) -> None:
        """Each edit is the name of one of the result's methods, then its arguments."""
        result, layer = self.needed_result(), self.picker.layer
        group, tag = claim(self.viewer, layer), layer.metadata[TAG]
        start = tag.script or f"{IMPORT}\ngels = {source(layer)}.metadata[{RESULT!r}]"
        script = "\n".join([start, *(f"gels = {call(f'gels.{name}', *values)}" for name, *values in edits)])
        tag = replace(tag, group=group, script=script)
        done = partial(self._show_edited, group)
        self.compute(_edited(result, edits), tag, (layer.unique_id,), done=done, doing="Measuring")

    def _show_edited(self, group: str, layers: list[LayerData]) -> Steps[None]:
        # A new match has other spots, to which the edits do not carry over, so it must not replace them.
        return self.show_layers(keep(self.viewer, _EDITED, group) if group == self.group else group, layers)

    def _marks(self) -> Array:
        layer = members(self.viewer, self.guides).get("marks")
        return np.zeros((0, 2)) if layer is None else np.array(layer.data)

    def _selected_spots(self) -> list[int]:
        return list(map(int, self.table.selected.get("spot", ())))

    def _spot_chosen(self, chosen: pd.Series) -> None:
        self.go_to(gel_world(self.result), chosen[["row", "col"]].to_numpy(float)[None])

    def _pair_chosen(self, chosen: pd.Series) -> None:
        gels = {"source_y": self.result.reference, "target_y": self.compared.currentData()}
        warps = [self.result.warps[gel] for side, gel in gels.items() if not pd.isna(chosen[side])]
        places = [warp.inverse(end) for warp, end in zip(warps, _ends(chosen), strict=True)]
        self.go_to(gel_world(self.result), np.array(places))

    def _inputs_changed(self, event: Any) -> None:
        if event.type in ("inserted", "removed", "moved", "reordered", "name"):
            self._offer_gels()

    def _offer_gels(self) -> None:
        images = [x for x in self.viewer.layers if holds_image(x) and x.ndim == 2]
        # An image that arrives after a match is more likely made from it, as by Apply Warp, than a new gel.
        later = [layer.unique_id for layer in images if self.result is not None]
        self.gels.offer({layer.unique_id: layer.name for layer in images}, later)

    def _ask_for_pick_list(self) -> None:
        gel, chosen = QInputDialog.getItem(self, "Pick list", "Gel to cut", self.result.names, editable=False)
        if chosen:
            ask_for_table(self, "pick list", partial(self.export_pick_list, gel))


def _ends(pair: pd.Series) -> Array:
    """A row's positions on the reference and on the compared gel; a lone spot has only one."""
    ends = pair[["source_y", "source_x", "target_y", "target_x"]].to_numpy(float).reshape(2, 2)
    return np.asarray(ends[np.isfinite(ends).all(1)])


def _edited(result: GelMatch, edits: tuple[tuple[Any, ...], ...]) -> Steps[GelMatch]:
    for number, (name, *values) in enumerate(edits):
        yield Progress("Measuring", number / len(edits))
        result = getattr(result, name)(*values)
    return result
