"""What Match Points and Match Gels share: a result on view, its table, and the way to sample it."""

from typing import Any

import numpy as np

from ..core.errors import Array
from ..core.running import Steps
from ..layers.display import Display, LayerData, Tag
from ..layers.following import centre_on
from ..layers.groups import remove_roles, update_group
from ..layers.world import ON_ANY_CANVAS, World, thinned
from ..matching.result import PointMatch
from ..plots.matches import pair_residuals
from .apply_warp import warp_button
from .charts import RhoChart
from .colour_key import ColourKey
from .options import OptionsEditor
from .parts import Form, button
from .result_base import ResultWidget

_MOST_RESIDUALS = 5000  # in the plot, which is drawn on the UI thread
_MARKERS_ACROSS = 50  # the most that the view spans once it has gone to a row


class MatchingWidget(ResultWidget):
    noun = "match"

    def __init__(self, viewer: Any, options: type[Any]) -> None:
        super().__init__(viewer)
        self.model, self.view, self.expert, self._key = Form(), Form(), Form(), ColourKey()
        self.options, self.chart = (
            OptionsEditor(options, self.model, self.expert),
            RhoChart(self, lengths=True),
        )
        self.view.add("Result", self.picker, "A match in the viewer, also one opened from a file.")
        self.display = OptionsEditor(Display, self.view, self.expert, only=["lines"])
        self.view.add("Probability", self._key, "What the lines' colours mean.")
        self.match_button = button("Match", "Match with these settings, keeping any pins.", self.match)
        self.sample_button = self.result_button("Sample", "Draw warps and pairs by MCMC.", self.sample)
        self.add_buttons(self.match_button, self.sample_button)
        self.model.relabel(self.options.editors["prior"].picker.native, "Warp")
        self.warp_button = warp_button(self)
        self.display.changed.connect(lambda: self.restyle(**self.display.entries))
        self.options.changed.connect(self._show_rho)
        self._show_rho()

    def match(self) -> None:
        raise NotImplementedError

    def constrain(self, pin: bool) -> None:
        """Pin or forbid the chosen pair, and match again."""
        raise NotImplementedError

    def match_with(self, pinned: Any, forbidden: Any) -> None:
        raise NotImplementedError

    def tabulate(self, result: Any, display: Display) -> None:
        """Fill the tables. `result` may be None."""
        raise NotImplementedError

    def point_match(self) -> PointMatch:
        """The match of two point sets that is on view."""
        raise NotImplementedError

    def pin(self) -> None:
        with self.reporting():
            self.constrain(pin=True)

    def forbid(self) -> None:
        with self.reporting():
            self.constrain(pin=False)

    def release(self) -> None:
        with self.reporting():
            self.match_with([], [])

    def pin_buttons(self, choosing: str) -> list[Any]:
        """`choosing` tells how to choose a pair."""
        return [
            self.result_button("Pin", f"Make this a pair, and match again. {choosing}", self.pin),
            self.result_button("Forbid", f"Rule this pair out, and match again. {choosing}", self.forbid),
            self.result_button("Release all", "Match again with nothing pinned or forbidden.", self.release),
        ]

    def go_to(self, world: World, places: Array) -> None:
        """Ring some places, and bring the last to the middle of the view."""
        if not len(places := places[np.isfinite(places).all(1)]):  # a warp may have no inverse there
            return
        rings = world.rings(places, Tag("selection"), ON_ANY_CANVAS, 3.0, border_width=0.06)
        (layer,) = update_group(self.viewer, self.guides, [rings], prune=False)
        span = max(_MARKERS_ACROSS * world.size, 2.4 * np.ptp(places, axis=0).max())
        centre_on(self.viewer, layer, places[-1], span)

    def describe(self, layer: Any) -> None:
        self.view.show_row(self._key, self._key.describe(layer))
        if layer is None:
            self.chart.show_residuals(np.zeros(0))
        else:
            self.display.value, match = self._shown, self.point_match()
            self.chart.show_residuals(pair_residuals(match, thinned(match.pairs, _MOST_RESIDUALS)))
        self.tabulate(self.result, self._shown)

    def show_layers(self, group: str, layers: list[LayerData]) -> Steps[None]:
        yield from super().show_layers(group, layers)
        remove_roles(self.viewer, self.guides, "selection", "marks")

    def _show_rho(self) -> None:
        with self.reporting():
            self.chart.show_rho(self.options.editors["rho"].value)


def pin_facts(pinned: Array, forbidden: Array) -> list[str]:
    return [f"{len(pinned)} pinned, {len(forbidden)} forbidden."] if len(pinned) or len(forbidden) else []
