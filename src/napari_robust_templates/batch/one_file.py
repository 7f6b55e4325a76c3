"""What a worker does: run the recipe on one file, and write all that comes of it."""

import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ..core.errors import InputError
from ..core.storage import atomic_file
from ..core.units import unit_name
from ..core.version import __version__
from ..io.marks import Marks
from ..io.scan import Scan
from ..io.tables import with_context, write_csv
from ..layers.results import layer_data
from ..plots.thumbnails import thumbnail
from ..plots.wording import headline
from .folder import Record, StudyFolder, stamp_of
from .recipe import Recipe

_MOST_WARNINGS = 3


def run_file(recipe: Recipe, folder: StudyFolder, file: Path) -> Record:
    """Whatever goes wrong is recorded, so that the other files go on."""
    folder.forget(file, recipe)
    try:
        record = _finished(recipe, folder, file)
    except Exception as error:
        folder.forget(file, recipe)
        record = failure(file, error)
    folder.write(record)
    return record


def failure(file: Path, error: Exception) -> Record:
    said = str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
    return Record(str(file), error=said, version=__version__)


def _finished(recipe: Recipe, folder: StudyFolder, file: Path) -> Record:
    if not file.exists():
        raise InputError("There is no such file or folder.")
    with _warnings_heard() as warned:
        stamp, values = stamp_of(recipe.inputs(file)), recipe.values(file)
    *_, result = values.values()
    image = next((value for value in values.values() if isinstance(value, Scan)), None)
    table = with_context(result.table, result).rename(columns={"file": "file_", "error": "error_"})
    table = table.reset_index(drop=not any(table.index.names))
    result.save(folder.result(file))
    if recipe.exports:
        from ..io.exports import export

        target = recipe.aligned_to(values, file)
        frames = {"like": image} if target is None else {"like": target, "moving": image}
        for name in recipe.exports:
            export(result, folder.result(file, f"_{name}"), name.partition(".")[0], **frames)
    write_csv(table.set_index(table.columns[0]), folder.beside_record(file, ".csv"))
    with atomic_file(folder.beside_record(file, ".jpg")) as stream:
        stream.write(thumbnail(_layers(result), image))
    measures = {"estimate", "low", "high", "unit", "level"} <= set(
        table
    ) and result.table.index.name == "measure"
    return Record(
        file=str(file),
        stamp=stamp,
        reasons=[*result.verdict.reasons, *list(dict.fromkeys(warned))[:_MOST_WARNINGS]],
        summary=headline(result.table) if measures and len(table) else f"{len(table)} rows",
        columns=list(map(str, table.columns)),
        doubt=float(1 - table["ok"].mean()) if "ok" in table and len(table) else 1.0,
        version=__version__,
        unit=next((unit_name(own.units[-1]) for own in values.values() if isinstance(own, Scan | Marks)), ""),
    )


@contextmanager
def _warnings_heard() -> Iterator[list[str]]:
    """A reader's warnings, such as of marks outside their image, would be lost in a worker's log."""
    heard, thread = list[str](), threading.get_ident()
    with warnings.catch_warnings(action="always", category=UserWarning):
        show = warnings.showwarning

        def hear(message: Any, category: Any, *rest: Any) -> None:
            if category is UserWarning and threading.get_ident() == thread:
                heard.append(str(message))
            else:
                show(message, category, *rest)

        warnings.showwarning = hear  # type: ignore[assignment]
        yield heard


def _layers(result: Any) -> list[Any]:
    try:
        return layer_data(result)
    except InputError:  # it has none
        return []
