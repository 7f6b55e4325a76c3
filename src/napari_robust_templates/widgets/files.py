"""Ask where to write, and write off the UI thread."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from qtpy.QtWidgets import QFileDialog, QMessageBox, QWidget

from ..core.running import Progress, Steps
from ..io.exports import FORMATS, Format, export, exportable
from ..io.exports.sources import sources_of
from ..layers.display import RESULT
from .parts import Message
from .runner import Job

EXPORT_HELP = "Write the table, or the result itself, for Excel, R, Fiji or 3D Slicer."
TABLES = "CSV (*.csv);;Excel (*.xlsx)"


def ask_for_file(parent: QWidget, title: str, name: str, kinds: str, write: Callable[[str], None]) -> None:
    if path := QFileDialog.getSaveFileName(parent, title, name, kinds)[0]:
        write(path)


def ask_for_table(parent: QWidget, title: str, name: str, write: Callable[[str], None]) -> None:
    path, kind = QFileDialog.getSaveFileName(parent, title, Path(name).stem, TABLES)
    if path and (path := _ended(parent, path, (".csv", ".xlsx"), ".xlsx" if "xlsx" in kind else ".csv")):
        write(path)


def ask_to_export(parent: QWidget, result: Any, name: str, write: Callable[[str, str], None]) -> None:
    """The dialog's file types are all that the result can export. `write` takes the path, and what."""
    kinds: dict[str, tuple[str, Format]] = {
        f"{what.capitalize()}: {own.name} ({' '.join(f'*{suffix}' for suffix in own.suffixes)})": (what, own)
        for what in exportable(result)
        for own in FORMATS
        if what in own.holds
    }
    path, kind = QFileDialog.getSaveFileName(parent, "Export", name, ";;".join(kinds))
    if path:
        what, chosen = kinds[kind]
        known = tuple(suffix for own in FORMATS if what in own.holds for suffix in own.suffixes)
        if path := _ended(parent, path, known, chosen.suffixes[0]):
            write(path, what)


def _ended(parent: QWidget, path: str, known: tuple[str, ...], suffix: str) -> str:
    """With a known ending; or empty, to keep a file that the dialog did not know would be replaced."""
    if path.lower().endswith(known):
        return path
    if not (target := Path(path + suffix)).exists():
        return str(target)
    answer = QMessageBox.question(parent, "Replace file", f"{target.name} already exists. Replace it?")
    return str(target) if answer == QMessageBox.StandardButton.Yes else ""


def exporting(layer: Any, viewer: Any, path: str, what: str, message: Message) -> Job:
    """Of the result that `layer` shows."""
    result, sources = layer.metadata[RESULT], sources_of(layer, viewer.layers)
    return writing(lambda: export(result, path, what, **sources), message)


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
