"""What Match Points and Match Gels share: a result on view, its table, and the way to sample it."""

from collections.abc import Callable
from functools import partial
from typing import Any, ClassVar

import numpy as np
from qtpy.QtWidgets import QFileDialog

from ..core.errors import Array, InputError
from ..core.running import Progress, Steps
from ..io.tables import with_context, write_csv
from ..layers.display import RESULT, TAG, Display, LayerData, Tag, tag_of
from ..layers.following import centre_on
from ..layers.groups import remove_roles, update_group
from ..layers.results import layer_data
from ..layers.world import World, thinned
from ..matching.result import PointMatch
from ..plots.matches import pair_residuals
from .base import JobWidget
from .charts import RhoChart
from .colour_key import ColourKey
from .layer_picker import LayerPicker
from .options import OptionsEditor
from .parts import Form, button
from .restyling import redraw, restyled
from .runner import Job, one_shot
from .script import shown_script

_MOST_RESIDUALS = 5000  # in the plot, which is drawn on the UI thread
_MARKERS_ACROSS = 50  # the most that the view spans once it has gone to a row


class MatchingWidget(JobWidget):
    """`result` follows the chosen layers, so it may be sampled elsewhere, or come from a file."""

    group: ClassVar[str]  # the name of the layers that a new match replaces
    kinds: ClassVar[tuple[type, ...]]
    advice: ClassVar[str]

    def __init__(self, viewer: Any, options: type[Any]) -> None:
        super().__init__(viewer)
        self.result: Any = None
        self.model, self.view, self.expert, self._key = Form(), Form(), Form(), ColourKey()
        self.options, self.chart = (
            OptionsEditor(options, self.model, self.expert),
            RhoChart(self, lengths=True),
        )
        self._drawing = self.new_runner()
        self._sync = one_shot(self, 0, self._follow_result)
        self.picker = LayerPicker(self, self._stands_for_result)
        self.view.add("Result", self.picker, "A match in the viewer, also one opened from a file.")
        self.display = OptionsEditor(Display, self.view, self.expert, only=["lines"])
        self.view.add("Probability", self._key, "What the lines' colours mean.")
        self.match_button = button("Match", "Match with these settings, keeping any pins.", self.match)
        self.sample_button = button("Sample", "Draw warps and pairs from the posterior.", self.sample)
        self.export_button = button(
            "CSV…", "Write the table to a file.", partial(self.ask_for_csv, "table.csv", self.export_table)
        )
        self.result_buttons = [self.sample_button, self.export_button]
        for action in (self.match_button, *self.result_buttons):
            self.buttons.addWidget(action)
        self.picker.changed.connect(self._sync.start)
        self.display.changed.connect(lambda: self.restyle(**self.display.entries))
        self.options.changed.connect(self._show_rho)
        self.listen(self.viewer.layers.events, self._layers_changed)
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

    def facts(self) -> list[str]:
        """What to say under the result's verdict."""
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

    def say_state(self) -> None:
        if self.result is None:
            self.message.say(self.advice)
        else:
            self.message.judge(self.result.verdict, *self.facts())

    def sample(self) -> None:
        if self.picker.layer is not None:
            self.cancel()
            posterior = self.bring_up("Posterior")
            posterior.picker.layer = self.picker.layer
            posterior.sample()

    def export_table(self, path: str) -> None:
        with self.reporting():
            result = self.needed_result()
            table = with_context(result.table, result)
            if table.index.name is None:  # rows with no number of their own
                table = table.set_index(table.columns[0])
            self.message.say(f"Wrote {write_csv(table, path)}")

    def ask_for_csv(self, name: str, write: Callable[[str], None]) -> None:
        if path := QFileDialog.getSaveFileName(self, "Export table", name, "CSV (*.csv)")[0]:
            write(path)

    def needed_result(self) -> Any:
        if self.result is None:
            raise InputError(f"There is no match yet. {self.advice}")
        return self.result

    def result_button(self, text: str, help: str, action: Callable[[], object]) -> Any:
        """A button that is of use only while there is a result."""
        self.result_buttons.append(made := button(text, help, action))
        return made

    def compute(
        self,
        steps: Steps[Any],
        tag: Tag,
        needs: tuple[Any, ...],
        preview: Callable[[Any], None] | None = None,
        done: Callable[[list[LayerData]], None] | None = None,
        doing: str = "Matching",
    ) -> None:
        """Run `steps`, and show their result in the group, with the display and the script, of `tag`."""
        self._drawing.cancel()
        self.script.set(shown_script(tag))
        self.run(Job(_drawn(steps, tag), done or partial(self.show_layers, tag.group), preview, needs), doing)

    def restyle(self, **changes: Any) -> None:
        if (layer := self.picker.layer) is not None:
            done = partial(redraw, self.viewer, layer)
            self._drawing.start(Job(restyled(layer, **changes), done, needs=(layer.unique_id,)))

    def go_to(self, world: World, places: Array) -> None:
        """Ring some places, and bring the last to the middle of the view."""
        if not len(places := places[np.isfinite(places).all(1)]):  # a warp may have no inverse there
            return
        rings = world.rings(places, Tag("selection"), "white", 3.0, border_width=0.06)
        (layer,) = update_group(self.viewer, self.guides, [rings], prune=False)
        span = max(_MARKERS_ACROSS * world.size, 2.4 * np.ptp(places, axis=0).max())
        centre_on(self.viewer, layer, places[-1], span)

    @property
    def guides(self) -> str:
        """The group of layers that belong to the widget, not to a result."""
        return f"{self.group} guide"

    def show_result(self) -> None:
        layer = self.picker.layer
        self.result = None if layer is None else layer.metadata[RESULT]
        self._shown = display = Display() if layer is None else layer.metadata[TAG].display
        for action in self.result_buttons:
            action.setEnabled(layer is not None)
        self.view.show_row(self._key, self._key.describe(layer))
        self.script.set("" if layer is None else shown_script(layer.metadata[TAG]))
        if layer is None:
            self.chart.show_residuals(np.zeros(0))
        else:
            self.display.value, match = display, self.point_match()
            self.chart.show_residuals(pair_residuals(match, thinned(match.pairs, _MOST_RESIDUALS)))
        self.tabulate(self.result, display)
        self.say_state()

    def show_layers(self, group: str, layers: list[LayerData]) -> None:
        main = update_group(self.viewer, group, layers)[-1]
        remove_roles(self.viewer, self.guides, "selection", "marks")
        self.picker.refresh()
        self.picker.layer = main
        self.show_result()

    def shut_down(self) -> None:
        self._sync.stop()
        super().shut_down()

    def _show_rho(self) -> None:
        with self.reporting():
            self.chart.show_rho(self.options.editors["rho"].value)

    def _stands_for_result(self, layer: Any) -> bool:
        return bool(
            (tag := tag_of(layer)) and tag.main and isinstance(layer.metadata.get(RESULT), self.kinds)
        )

    def _layers_changed(self, event: Any) -> None:
        if event.type == "inserted" and self._stands_for_result(event.value) and not self.busy:
            self.picker.refresh()
            self.picker.layer = event.value
        elif event.type == "metadata":
            self._sync.start()

    def _follow_result(self) -> None:
        metadata = getattr(self.picker.layer, "metadata", {})
        restyled = TAG in metadata and metadata[TAG].display != self._shown
        if restyled or metadata.get(RESULT) is not self.result:
            self.show_result()


def pin_facts(pinned: Array, forbidden: Array) -> list[str]:
    return [f"{len(pinned)} pinned, {len(forbidden)} forbidden."] if len(pinned) or len(forbidden) else []


def _drawn(steps: Steps[Any], tag: Tag) -> Steps[list[LayerData]]:
    result = yield from steps
    yield Progress("Drawing", 0.98)
    _ = result.table  # a long one is cached, so that the UI thread need not compute it
    return layer_data(result, display=tag.display, script=tag.script, sources=tag.sources)
