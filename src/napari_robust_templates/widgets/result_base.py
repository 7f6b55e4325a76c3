"""A widget that has one of the viewer's results on view."""

from collections.abc import Callable
from functools import partial
from typing import Any, ClassVar

from qtpy.QtCore import QCoreApplication, QEvent
from qtpy.QtWidgets import QWidget

from ..core.errors import InputError
from ..core.running import Progress, Steps
from ..io.tables import full_table, write_table
from ..layers.display import RESULT, TAG, Display, LayerData, Tag, tag_of
from ..layers.groups import group_steps, main_layer
from ..layers.results import layer_data
from .base import JobWidget
from .files import EXPORT_HELP, SAVE_HELP, ask_to_export, ask_to_save, exporting, saving, writing
from .layer_picker import LayerPicker
from .parts import button
from .restyling import redraw, restyled
from .runner import Job, one_shot
from .script import shown_script

_LAYOUT_MILLISECONDS = 100


class ResultWidget(JobWidget):
    """`result` follows the chosen layers, so it may be sampled elsewhere, or come from a file."""

    group: ClassVar[str]  # the name of the layers that a new result replaces
    kinds: ClassVar[tuple[type, ...]]
    noun: ClassVar[str] = "result"
    advice: ClassVar[str]  # what to do for a first result
    missing: ClassVar[str] = ""  # and before that, while `has_inputs` is false

    def __init__(self, viewer: Any) -> None:
        super().__init__(viewer)
        self.result: Any = None
        self.result_buttons: list[Any] = []
        self._shown = Display()
        self._drawing = self.new_runner()
        self._sync = one_shot(self, 0, self._follow_result)
        self._advise_again = one_shot(self, 0, self._follow_inputs)
        self.result_part: QWidget | None = None  # what to scroll to, once there is a new result
        self._reveal = one_shot(self, _LAYOUT_MILLISECONDS, self._scroll_to_result)
        self.picker = LayerPicker(self, self._stands_for_result)
        self.picker.changed.connect(self._sync.start)
        self.listen(self.viewer.layers.events, self._layers_changed)

    def describe(self, layer: Any) -> None:
        """Fill the widget in for `result`, whose main layer this is. Both may be None."""
        raise NotImplementedError

    def has_inputs(self) -> bool:
        """Whether the viewer holds the layers that a run needs."""
        return True

    def next_step(self) -> str:
        return self.advice if self.has_inputs() else self.missing

    def add_buttons(self, *actions: Any) -> None:
        """The bottom row: these, the one that runs the job first, and then Export… and Save…."""
        self.export_button = self.result_button(
            "Export…", EXPORT_HELP, lambda: ask_to_export(self, self.result, self.export_name(), self.export)
        )
        self.save_button = self.result_button(
            "Save…", SAVE_HELP, lambda: ask_to_save(self, self.save, self.picker.layer.metadata[TAG].group)
        )
        for action in (*actions, self.export_button, self.save_button):
            self.buttons.addWidget(action)

    def show_result(self) -> None:
        layer = self.picker.layer
        self.result = None if layer is None else layer.metadata[RESULT]
        self._shown = Display() if layer is None else layer.metadata[TAG].display
        for action in self.result_buttons:
            action.setEnabled(layer is not None)
        self.hand_offs.setVisible(layer is not None and not self.hand_offs.empty)
        self.script.set("" if layer is None else shown_script(layer.metadata[TAG]))
        self.describe(layer)
        self.say_state()

    def show_layers(self, group: str, layers: list[LayerData]) -> Steps[None]:
        fresh = main_layer(self.viewer, group) is None  # on a rerun, the user may be trying options
        main = (yield from group_steps(self.viewer, group, layers))[-1]
        self.picker.refresh()
        self.picker.layer = main
        self.show_result()
        if fresh:
            self._reveal.start()

    def compute(
        self,
        steps: Steps[Any],
        tag: Tag,
        needs: tuple[Any, ...],
        preview: Callable[[Any], None] | None = None,
        done: Callable[[list[LayerData]], Steps[None]] | None = None,
        doing: str = "Matching",
    ) -> None:
        """Run `steps`, and show their result in the group, with the display and the script, of `tag`."""
        self._drawing.cancel()
        self._warming.cancel()
        self.script.set(shown_script(tag))
        self.run(Job(drawn(steps, tag), done or partial(self.show_layers, tag.group), preview, needs), doing)

    def facts(self) -> list[str]:
        """What to say under the result's verdict."""
        raise NotImplementedError

    def say_state(self) -> None:
        if self.result is None:
            self.message.say(self.next_step())
        else:
            self.message.judge(self.result.verdict, *self.facts())

    def sample(self) -> None:
        if self.picker.layer is not None:
            self.cancel()
            self.hand_to("Posterior", self.picker.layer).sample()

    def save(self, path: str) -> None:
        with self.reporting():
            self.write(saving(self.needed_result(), path, self.message))

    def export(self, path: str, what: str, item: int | None = None) -> None:
        """A table goes as it is on view; see `export_table`."""
        if what == "table":
            return self.export_table(path)
        with self.reporting():
            self.needed_result()
            self.write(exporting(self.picker.layer, self.viewer, path, what, item, self.message))

    def export_table(self, path: str) -> None:
        with self.reporting():
            self.write_table(partial(full_table, self.needed_result()), path)

    def write_table(self, table: Callable[[], Any], path: str) -> None:
        """It is made off the UI thread too, since a large one takes seconds."""
        self.write(writing(lambda: write_table(table(), path), self.message))

    def export_name(self) -> str:
        """The file's name that is offered."""
        return str(self.picker.layer.metadata[TAG].group)

    def needed_result(self) -> Any:
        if self.result is None:
            raise InputError(f"There is no {self.noun} yet. {self.next_step()}")
        return self.result

    def result_button(self, text: str, help: str, action: Callable[[], object]) -> Any:
        """A button that is of use only while there is a result."""
        self.result_buttons.append(made := button(text, help, action))
        return made

    def restyle(self, **changes: Any) -> None:
        if (layer := self.picker.layer) is not None:
            done = partial(redraw, self.viewer, layer)
            self._drawing.start(Job(restyled(layer, **changes), done, needs=(layer.unique_id,)))

    @property
    def guides(self) -> str:
        """The group of layers that belong to the widget, not to a result."""
        return f"{self.group} guide"

    def shut_down(self) -> None:
        super().shut_down()
        for timer in (self._sync, self._advise_again, self._reveal):
            timer.stop()

    def _scroll_to_result(self) -> None:
        """On a small screen, the inputs make way."""
        for _ in range(3):  # one for each level of layout, which Qt settles only in turns
            QCoreApplication.sendPostedEvents(None, QEvent.Type.LayoutRequest)
        bar, part = self.scroller.verticalScrollBar(), self.result_part
        if bar is not None and part is not None:
            bar.setValue(min(part.y(), part.geometry().bottom() - self.scroller.height()))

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
        elif event.type in ("inserted", "removed"):
            self._advise_again.start()

    def _follow_inputs(self) -> None:
        if self.result is None and not self.busy and self.message.text in (self.advice, self.missing):
            self.say_state()

    def _follow_result(self) -> None:
        metadata = getattr(self.picker.layer, "metadata", {})
        restyled = TAG in metadata and metadata[TAG].display != self._shown
        if restyled or metadata.get(RESULT) is not self.result:
            self.show_result()


def drawn(steps: Steps[Any], tag: Tag) -> Steps[list[LayerData]]:
    """The same job, which returns its result's layers."""
    result = yield from steps
    yield Progress("Drawing", 0.98)
    _ = result.table  # a long one is cached, so that the UI thread need not compute it
    return layer_data(result, display=tag.display, script=tag.script, sources=tag.sources)
