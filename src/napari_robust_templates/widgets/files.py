"""Ask where to write, and write off the UI thread."""

from collections.abc import Callable
from typing import Any

from qtpy.QtWidgets import QFileDialog, QWidget

from ..core.running import Progress, Steps
from .parts import Message
from .runner import Job

CSV = "CSV (*.csv)"


def ask_for_file(parent: QWidget, title: str, name: str, kinds: str, write: Callable[[str], None]) -> None:
    if path := QFileDialog.getSaveFileName(parent, title, name, kinds)[0]:
        write(path)


def ask_to_save(parent: QWidget, save: Callable[[str], None]) -> None:
    ask_for_file(parent, "Save result", "result.npz", "Result (*.npz)", save)


def saving(result: Any, path: str, message: Message) -> Job:
    return writing(lambda: result.save(path), message, "Saving", "Saved")


def writing(write: Callable[[], Any], message: Message, doing: str = "Writing", done: str = "Wrote") -> Job:
    """`write` returns the path that it wrote."""

    def steps() -> Steps[Any]:
        yield Progress(doing, 0.0)
        return write()

    return Job(steps(), lambda written: message.say(f"{done} {written}"))
