"""What every widget shares: one layout, one running job, and a message about it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from inspect import unwrap
from typing import Any, ClassVar

from napari.utils.notifications import notification_manager
from qtpy.compat import isalive
from qtpy.QtCore import QEvent, QSize, Qt, Signal
from qtpy.QtWidgets import (
    QDockWidget,
    QFrame,
    QHBoxLayout,
    QOpenGLWidget,
    QProgressBar,
    QScrollArea,
    QSizePolicy,
    QVBoxLayout,
    QWidget,
)

from ..core.errors import InputError
from ..core.running import Progress, Steps
from .files import ask_for_file
from .parts import Form, Message, ScriptBox, button, row
from .runner import Job, Runner, one_shot

PLUGIN = "napari-robust-templates"

_CANCELLED, _CANCELLED_MILLISECONDS = "Cancelled.", 2000


class JobWidget(QWidget):
    """Subclasses fill `body`, which scrolls, and `buttons`, which stays in view above the message."""

    closing = Signal()
    has_recipe: ClassVar[bool] = True  # whether its script gives a result

    def __init__(self, viewer: Any) -> None:
        super().__init__()
        # napari's proxy wraps a layer anew on every access, and is not safe to use from a worker.
        self.viewer = unwrap(viewer)
        self._connections: list[tuple[Any, Callable[..., None]]] = []
        self._runners: list[Runner] = []
        self._writers: list[Runner] = []
        self.runner, self._warming = self.new_runner(), self.new_runner()
        self.runner.progressed.connect(self._progressed)
        self.runner.ended.connect(self._ended)
        self._move_on = one_shot(self, _CANCELLED_MILLISECONDS, self._replace_cancelled)

        self.message, self.progress = Message(), QProgressBar()
        self.script = ScriptBox(self._ask_for_recipe if self.has_recipe else None)
        self.cancel_button = button("Cancel", "Stop this run. The layers stay as they were.", self.cancel)
        self._running_row = row(self.progress, self.cancel_button)
        self._running_row.hide()
        self.hand_offs = Form()  # shown while there is a result to hand on
        self.hand_offs.hide()
        content, scroll = QWidget(), QScrollArea()
        self.scroller = scroll
        self.body, self.buttons = QVBoxLayout(content), QHBoxLayout()
        self.body.setContentsMargins(0, 0, 4, 0)
        self.body.setSpacing(4)
        scroll.setWidget(content)
        scroll.setWidgetResizable(True)
        scroll.setFrameShape(QFrame.Shape.NoFrame)
        scroll.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.page, self.pages = QWidget(), QVBoxLayout(self)  # a mode may put its own page in its place
        # napari's stretch below a docked widget would otherwise take half of the dock.
        self.page.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Expanding)
        self.pages.setContentsMargins(6, 4, 4, 4)
        self.pages.addWidget(self.page, 1)
        layout = QVBoxLayout(self.page)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addWidget(scroll, 1)
        layout.addLayout(self.buttons)
        layout.addWidget(self.hand_offs)
        layout.addWidget(self._running_row)
        layout.addWidget(self.message)
        self.setMinimumWidth(340)
        self._canvas: Any = None
        self.listen(self.viewer.layers.events.removing, self._make_canvas_current)
        self.listen(self.viewer.layers.events.removed, self._layer_removed)

    def sizeHint(self) -> QSize:
        return QSize(360, 640)

    @property
    def busy(self) -> bool:
        return self.runner.busy

    def offer_next(self, *actions: QWidget) -> None:
        """The buttons that hand this widget's result to another."""
        self.hand_offs.add("Next", row(*actions), "Go on with this result in another widget.")

    def new_runner(self) -> Runner:
        """For work beside the main job. It reports its errors here, and stops when the widget closes."""
        runner = Runner(self)
        runner.failed.connect(self._failed)
        self._runners.append(runner)
        return runner

    def run(self, job: Job, doing: str) -> None:
        """Start `job` in place of any that is running."""
        self.runner.start(job)
        self.progress.setValue(0)
        self._running_row.show()
        self.message.say(f"{doing}…")

    def write(self, job: Job) -> None:
        """Start a job that writes a file. It replaces no other, so that no file goes unwritten."""
        if all(runner.busy for runner in self._writers):
            self._writers.append(self.new_runner())
        next(runner for runner in self._writers if not runner.busy).start(job)

    def warm(self, steps: Steps[None]) -> None:
        """Run one of `warm_up`'s jobs, unless another is running."""
        if self._warming.job is None:
            self._warming.start(Job(steps, lambda _: None))

    def cancel(self) -> None:
        if self.runner.job is not None:
            self.runner.cancel()
            self.message.say(_CANCELLED)
            self._move_on.start()

    def save_recipe(self, path: str) -> None:
        """Of the run whose script is on view."""
        from .recipes import save_recipe

        with self.reporting():
            self.message.say(save_recipe(self.script.text, self.viewer, path))

    def _ask_for_recipe(self) -> None:
        ask_for_file(self, "Save recipe", "recipe.toml", "Recipe (*.toml)", self.save_recipe)

    def say_state(self) -> None:
        """Say what holds while nothing runs: the result's verdict, or what to do next."""
        self.message.say("")

    @contextmanager
    def reporting(self) -> Iterator[None]:
        """Show an InputError as a plain message."""
        try:
            yield
        except InputError as error:
            self._failed(error)

    def listen(self, emitter: Any, slot: Callable[..., None]) -> None:
        """Connect to a napari event until the widget closes."""
        emitter.connect(slot)
        self._connections.append((emitter, slot))

    def put_down_tools(self) -> None:
        """Give the mouse back to the viewer. Called when the widget goes out of sight."""

    def shut_down(self) -> None:
        """Stop all work, and let go of the viewer."""
        self.put_down_tools()
        self._move_on.stop()
        for runner in self._runners:
            runner.finish_showing()
        for runner in self._runners:
            if runner not in self._writers:  # a file that was asked for is still written
                runner.cancel()
        self.closing.emit()
        while self._connections:
            emitter, slot = self._connections.pop()
            emitter.disconnect(slot)

    def event(self, event: Any) -> bool:
        # napari closes a docked widget by taking its parent away.
        orphaned = event.type() == QEvent.Type.ParentChange and self.parent() is None
        if orphaned or event.type() == QEvent.Type.Close:
            self.shut_down()
        elif event.type() == QEvent.Type.ParentChange and isinstance(dock := self.parent(), QDockWidget):
            dock.visibilityChanged.connect(self._dock_shown)  # a tab that is covered gets no hide event
        elif event.type() == QEvent.Type.Show and self._canvas is None and (window := self.window()):
            self._canvas = (window.parentWidget() or window).findChild(QOpenGLWidget)  # a dock may float
        return super().event(event)

    def bring_up(self, name: str) -> Any:
        """Another of the plugin's widgets, opened if need be, and in front."""
        dock, widget = self.viewer.window.add_plugin_dock_widget(PLUGIN, name, tabify=True)
        dock.show()
        dock.raise_()
        return widget

    def hand_to(self, name: str, layer: Any) -> Any:
        """That widget, with the result that `layer` shows."""
        widget = self.bring_up(name)
        widget.picker.layer = layer
        return widget

    def _replace_cancelled(self) -> None:
        if self.message.text == _CANCELLED:
            self.say_state()

    def _dock_shown(self, shown: bool) -> None:
        if not shown:
            self.put_down_tools()

    def _progressed(self, progress: Progress) -> None:
        self.progress.setValue(round(100 * progress.fraction))
        self.message.say(f"{progress.stage}…")

    def _ended(self) -> None:
        self._running_row.hide()

    def _failed(self, error: Exception) -> None:
        if isinstance(error, InputError):
            self.message.warn(str(error))
        else:
            self.message.warn(f"Something went wrong: {type(error).__name__}: {error}")
            notification_manager.receive_error(type(error), error, error.__traceback__)

    def _make_canvas_current(self) -> None:
        """napari 0.10 frees a layer's buffers in whichever OpenGL context is current, and later crashes."""
        if self._canvas is not None and isalive(self._canvas):
            self._canvas.makeCurrent()

    def _layer_removed(self, event: Any) -> None:
        for runner in self._runners:
            if runner.job is not None and event.value.unique_id in runner.job.needs:
                runner.cancel()
                if runner is self.runner:
                    self.message.say(f"Stopped, because the layer {event.value.name!r} was deleted.")
