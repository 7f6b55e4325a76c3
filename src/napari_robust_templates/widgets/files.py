"""Ask for files and folders, and write off the UI thread."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from qtpy.QtWidgets import QFileDialog, QInputDialog, QLineEdit, QMessageBox, QWidget

from ..core.running import Progress, Steps
from ..layers.display import RESULT
from .parts import Message, button, row
from .runner import Job

if TYPE_CHECKING:  # so that a widget opens without loading every format
    from ..io.exports import Format

EXPORT_HELP = "Write the table, or the result itself, for Excel, R, Fiji or 3D Slicer."
SAVE_HELP = "Save the result to a file that napari opens."
TABLES = "CSV (*.csv);;Excel (*.xlsx)"

# What has an entry for each frame, in the kinds of result that have frames.
_BY_FRAME = {
    "Objects": "times",
    "Drift": "warps",
    "TagTracks": "alive",
    "TagPosterior": "alive",
    "Ventricle": "outlines",
}


def path_row(edit: QLineEdit, title: str, kinds: str | None = None) -> QWidget:
    """`edit`, with a button that browses for a file of those `kinds`, or else for a folder."""

    def browse() -> None:
        if kinds is None:
            path = QFileDialog.getExistingDirectory(edit, title, typed_path(edit))
        else:
            path = QFileDialog.getOpenFileName(edit, title, typed_path(edit), kinds)[0]
        if path:
            edit.setText(path)

    return row(edit, button("Browse…", f"Choose the {title.lower()}.", browse))


def typed_path(edit: QLineEdit) -> str:
    return edit.text().strip().strip('"')  # Windows copies a path with quotes


def ask_for_file(parent: QWidget, title: str, name: str, kinds: str, write: Callable[[str], None]) -> None:
    if path := QFileDialog.getSaveFileName(parent, title, name, kinds)[0]:
        write(path)


def ask_for_table(parent: QWidget, name: str, write: Callable[[str], None]) -> None:
    path, kind = QFileDialog.getSaveFileName(parent, "Export table", name, TABLES)
    if path and (path := _ended(parent, path, (".csv", ".xlsx"), ".xlsx" if "xlsx" in kind else ".csv")):
        write(path)


def ask_to_export(parent: QWidget, result: Any, name: str, write: Callable[..., None]) -> None:
    """The dialog's file types are all that the result can export.

    `write` takes the path, what, and the number of one frame or image, or None for all.
    """
    from ..io.exports import FORMATS, exportable

    kinds: "dict[str, tuple[str, Format]]" = {
        f"{what.capitalize()}: {own.name} ({' '.join(f'*{suffix}' for suffix in own.suffixes)})": (what, own)
        for what in exportable(result)
        for own in FORMATS
        if what in own.holds
    }
    path, kind = QFileDialog.getSaveFileName(parent, "Export", name, ";;".join(kinds))
    if path:
        what, chosen = kinds[kind]
        known = tuple(suffix for own in FORMATS if what in own.holds for suffix in own.suffixes)
        if not (path := _ended(parent, path, known, chosen.suffixes[0])):
            return
        whole, items = _items_of(result)
        if what == "table" or not items:
            write(path, what, None)
            return
        choices = [whole, *items]
        item, accepted = QInputDialog.getItem(parent, "Export", f"The {what} of", choices, editable=False)
        if accepted:
            write(path, what, None if item == whole else items.index(item))


def _items_of(result: Any) -> tuple[str, list[str]]:
    """What to call all of a result, and each part that `export` takes as its `item`."""
    result = getattr(result, "group", result)
    if hasattr(result, "match_to"):
        return "All gels together", list(result.names)
    if hasattr(result, "members"):
        return "The whole group", [f"{number}: {own.name}" for number, own in enumerate(result.members)]
    result = next(iter(getattr(result, "tracked", {}).values()), result)
    held = _BY_FRAME.get(type(result).__name__)
    frames = 0 if held is None else len(getattr(result, held))
    return "Every frame", [f"Frame {number}" for number in range(frames)] if frames > 1 else []


def _ended(parent: QWidget, path: str, known: tuple[str, ...], suffix: str) -> str:
    """With a known ending; or empty, to keep a file that the dialog did not know would be replaced."""
    if path.lower().endswith(known):
        return path
    if not (target := Path(path + suffix)).exists():
        return str(target)
    answer = QMessageBox.question(parent, "Replace file", f"{target.name} already exists. Replace it?")
    return str(target) if answer == QMessageBox.StandardButton.Yes else ""


def exporting(layer: Any, viewer: Any, path: str, what: str, item: int | None, message: Message) -> Job:
    """Of the result that `layer` shows."""
    from ..io.exports import export
    from ..io.exports.sources import sources_of

    result, sources = layer.metadata[RESULT], sources_of(layer, viewer.layers)
    return writing(lambda: export(result, path, what, item=item, **sources), message)


def ask_to_save(parent: QWidget, save: Callable[[str], None], name: str = "result") -> None:
    ask_for_file(parent, "Save", f"{name}.npz", "Result (*.npz)", save)


def saving(result: Any, path: str, message: Message) -> Job:
    return writing(lambda: result.save(path), message, "Saving", "Saved")


def writing(write: Callable[[], Any], message: Message, doing: str = "Writing", done: str = "Wrote") -> Job:
    """`write` returns the path that it wrote."""

    def steps() -> Steps[Any]:
        yield Progress(doing, 0.0)
        return write()

    return Job(steps(), lambda written: message.say(f"{done} {written}"))
