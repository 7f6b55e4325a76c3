"""The Match Points widget."""

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ..core.errors import Array, InputError
from ..core.running import Progress, reported
from ..layers.display import Display, Tag
from ..layers.matches import converging_layer, drawn_source, match_of, world_of
from ..layers.world import MOST_SHOWN, World
from ..matching.inputs import point_set
from ..matching.options import MatchOptions
from ..matching.points import Preview, match_steps
from ..matching.posterior import MatchPosterior
from ..matching.result import PointMatch
from ..plots.matches import match_facts
from .frame_table import FrameTable
from .layer_picker import LayerPicker, holds_points, tell_apart
from .matching_base import MatchingWidget, pin_facts
from .parts import OPEN_SAMPLE, Form, folded, row
from .point_extras import PointExtras
from .progress_layer import ProgressLayer
from .script import IMPORT, call, changed_fields
from .warm_up import warm_up_matching

if TYPE_CHECKING:
    import napari.viewer

_CHOOSE = "Select a row of the table, or one point in each of the two layers."


class MatchPointsWidget(MatchingWidget):
    group, kinds = "match", (PointMatch, MatchPosterior)
    advice = "Choose two Points layers, and press Match."
    missing = f"Open two Points layers first, or try {OPEN_SAMPLE} > Point sets."

    def __init__(self, napari_viewer: "napari.viewer.Viewer") -> None:
        super().__init__(napari_viewer, MatchOptions)
        self._converging = ProgressLayer(self)
        self.offer_next(self.warp_button)
        inputs = Form()
        self.source, self.target = (LayerPicker(self, holds_points) for _ in range(2))
        inputs.add("Source", self.source, "The points that the warp moves.")
        inputs.add("Target", self.target, "The points that they are moved onto.")
        self.extras = PointExtras(self, inputs, self.expert)
        self.result_part = self.table = FrameTable(
            "Each pair, then each point with no partner, and the probability of that."
        )
        for part in (inputs, self.model, self.chart, self.view):
            self.body.addWidget(part)
        self.body.addWidget(self.table, 1)
        for last in (row(*self.pin_buttons(_CHOOSE)), folded("Expert options", self.expert), self.script):
            self.body.addWidget(last)
        self.table.chosen.connect(self._row_chosen)
        for picker in (self.source, self.target):
            picker.changed.connect(self._offer_extras)
        self.listen(self.viewer.layers.events, self._inputs_changed)
        tell_apart(self.source, self.target)
        self._offer_extras()
        self.show_result()
        self.warm(warm_up_matching(gels=False))

    def match(self) -> None:
        """Pins last for as long as the points stay the same."""
        with self.reporting():
            self.match_with(*(self._constraints() or ([], [])))

    def match_with(self, pinned: list[Any], forbidden: list[Any]) -> None:
        layers = self._layers()
        point_set(layers[0], "source")
        world = World.around(*point_set(layers[1], "target"))
        rows = {name: pairs for name, pairs in (("pinned", pinned), ("forbidden", forbidden)) if pairs}
        arguments: dict[str, Any] = changed_fields(self.options.value) | rows
        extras, written, imports = self.extras.read(layers)
        matching = call("rt.match_points", *layers, **arguments, **written)
        script = "\n".join([IMPORT, *imports, f"fit = {matching}"])
        ids = tuple(layer.unique_id for layer in layers)
        tag = Tag("", self.group, display=Display(**self.display.entries), script=script, sources=ids)
        if world.ndim == 3 and self.result is None:  # few points lie in any one slice
            self.viewer.dims.ndisplay = 3
        steps = reported(match_steps(*layers, **arguments | extras), _with_noise)
        self.compute(steps, tag, ids, partial(self._preview, world))

    def constrain(self, pin: bool) -> None:
        self.needed_result()
        if (constraints := self._constraints()) is None:
            raise InputError("This result is not of the chosen points as they are now. Press Match first.")
        pair = [int(index) for layer in self._layers() for index in layer.selected_data]
        if any(len(layer.selected_data) != 1 for layer in self._layers()):
            raise InputError(_CHOOSE)
        pins, bans = ([other for other in rows if other != pair] for rows in constraints)
        if pin:  # in place of any earlier pin of either point
            pins = [other for other in pins if other[0] != pair[0] and other[1] != pair[1]]
        (pins if pin else bans).append(pair)
        self.match_with(pins, bans)

    def tabulate(self, result: Any, display: Display) -> None:
        self.table.show_table(None if result is None else result.table)

    def facts(self) -> list[str]:
        match, pairs = self.point_match(), len(self.result.pairs)
        facts = [match_facts(match, pairs), *pin_facts(match.extras.pinned, match.extras.forbidden)]
        return [*facts, f"{MOST_SHOWN:,} of the lines are drawn."] if pairs > MOST_SHOWN else facts

    def point_match(self) -> PointMatch:
        return match_of(self.result)

    def has_inputs(self) -> bool:
        return len(self.source.offered) > 1

    def _layers(self) -> tuple[Any, Any]:
        if self.source.layer is None or self.source.layer is self.target.layer:
            raise InputError("Choose two different Points layers." if self.has_inputs() else self.missing)
        return self.source.layer, self.target.layer

    def _constraints(self) -> tuple[list[Any], list[Any]] | None:
        """The result's pinned and forbidden rows; None unless it is of the chosen layers as they are now."""
        if self.result is None:
            return None
        match = match_of(self.result)
        try:
            now = [point_set(layer, "points")[0] for layer in self._layers()]
        except InputError:
            return None
        same = np.array_equal(now[0], match.source) and np.array_equal(now[1], match.target)
        return (match.extras.pinned.tolist(), match.extras.forbidden.tolist()) if same else None

    def _preview(self, world: World, preview: Preview) -> None:
        self._converging.show(self.guides, converging_layer(world, preview))

    def _row_chosen(self, chosen: pd.Series) -> None:
        """A lone point leaves the other layer's selection, so that two such rows make a pair to pin."""
        match, places = match_of(self.result), list[Array]()
        current = self._constraints() is not None
        for side, picker, points in (
            ("source", self.source, match.source),
            ("target", self.target, match.target),
        ):
            if not pd.isna(chosen[side]):
                place = points[int(chosen[side])]
                places.append(drawn_source(match, self._shown, place) if side == "source" else place)
                if current:
                    picker.layer.selected_data = {int(chosen[side])}
        self.go_to(world_of(match), np.array(places))

    def _inputs_changed(self, event: Any) -> None:
        if event.type == "inserted" and holds_points(event.value):
            tell_apart(self.source, self.target)
        elif event.type in ("inserted", "removed", "features"):
            self._offer_extras()

    def _offer_extras(self) -> None:
        self.extras.offer(self.source.layer, self.target.layer)


def _with_noise(progress: Progress) -> Progress:
    """With the noise, which falls as EM converges, in the stage's name."""
    if progress.preview is None:
        return progress
    return replace(progress, stage=f"{progress.stage}: noise {progress.preview.noise:.3g}")
