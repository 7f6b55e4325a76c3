"""`run_study`: one recipe on many files."""

import os
import time
from collections import deque
from collections.abc import Generator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..core.errors import InputError, whole_number
from ..core.running import Progress, Steps, thread_count
from .folder import REPORT, TABLE, Record, StudyFolder
from .names import absolute, listed, located, varies, without_companions
from .recipe import Recipe, read_recipe

if TYPE_CHECKING:
    import pandas as pd

MOST_WORKERS = 256
_START_SECONDS = 4  # about what starting and stopping workers takes
_FEW, _SMALL_BYTES = 16, 2**22  # so few files, each so small, may be done sooner than that


@dataclass(frozen=True, repr=False)
class Study:
    """What came of the files that were asked for."""

    folder: Path
    files: tuple[Path, ...]
    failed: dict[Path, str]  # with the cause
    doubtful: dict[Path, str]  # with the verdict's reasons
    resumed: int  # how many were finished before
    notes: tuple[str, ...] = ()  # what a reader of the table must know

    def __repr__(self) -> str:
        return f"<Study: {self}>"

    def __str__(self) -> str:
        ok = len(self.files) - len(self.failed) - len(self.doubtful)
        before = f" {self.resumed} had been done before." * bool(self.resumed)
        counts = f"{ok} ok, {len(self.doubtful)} doubtful, {len(self.failed)} failed.{before}"
        return " ".join([counts, *self.notes])

    @property
    def report(self) -> Path:
        return self.folder / REPORT

    @cached_property
    def table(self) -> "pd.DataFrame":
        import pandas as pd

        return pd.read_csv(self.folder / TABLE, dtype={"file": str}, low_memory=False)

    def result(self, file: str | os.PathLike[str]) -> Any:
        from ..io.results import load

        return load(StudyFolder(self.folder).result(absolute(file)))


def run_study(
    recipe: Recipe | str | os.PathLike[str],
    files: Any,
    out: str | os.PathLike[str],
    *,
    workers: int | None = None,
    scheduler: Any = None,
    progress: bool = True,
) -> Study:
    """Run a recipe on each file, and write the results, one table and a report into the folder `out`.

    files: paths or patterns. Those that `out` already has results for are not run again.
    workers: how many processes to use on this machine; by default, one for each core.
    scheduler: instead, the address of a dask.distributed scheduler, or a Client.
    """
    from tqdm import tqdm

    steps, bar = study_steps(recipe, files, out, workers, scheduler, few=_FEW), None
    try:
        while True:
            if counts := next(steps).preview:
                bar = (
                    tqdm(initial=counts[0], total=counts[1], unit="file", disable=not progress)
                    if bar is None
                    else bar
                )
                if counts[0] > bar.n:
                    bar.update(counts[0] - bar.n)
    except StopIteration as stop:
        return stop.value
    finally:
        steps.close()
        if bar is not None:
            bar.close()


def study_steps(
    recipe: Recipe | str | os.PathLike[str],
    files: Any,
    out: str | os.PathLike[str],
    workers: int | None = None,
    scheduler: Any = None,
    few: int = 1,
) -> Steps[Study]:
    """`run_study` as a generator of progress, whose preview is how many files are done, and of how many.

    few: up to this many small files are begun in this process, which yields only between them.
    """
    from .report import mixed_units, write_report
    from .table import write_table

    yield Progress("Listing the files", 0.0)
    recipe = recipe if isinstance(recipe, Recipe) else read_recipe(recipe)
    workers = thread_count() if workers is None else min(whole_number(workers, "workers", 1), MOST_WORKERS)
    paths = without_companions(listed(files), recipe.patterns)
    for pattern in (pattern for pattern in recipe.patterns if not varies(pattern)):
        located(pattern, paths[0], recipe.home)
    _check_exports(recipe)
    folder = StudyFolder.claimed(out, recipe, paths)
    left = [file for file in paths if not folder.is_done(file, recipe)]
    done = resumed = len(paths) - len(left)
    for record in _records(recipe, folder, left, workers, scheduler, few):
        done += record is not None
        yield Progress(f"{done} of {len(paths)} files", 0.98 * done / len(paths), (done, len(paths)))
    yield Progress("Writing the report", 0.98)
    records, asked = folder.reported(paths, recipe), set(map(str, paths))
    write_table(folder, records)
    write_report(folder, records, recipe)
    own = [record for record in records if record.file in asked]
    failed = {Path(record.file): record.error for record in own if record.error}
    doubtful = {Path(record.file): " ".join(record.reasons) for record in own if record.reasons}
    earlier = len(records) - len(own)
    notes = [f"The table also has {earlier} from earlier runs." * bool(earlier), mixed_units(records)]
    return Study(folder.path, tuple(paths), failed, doubtful, resumed, tuple(filter(None, notes)))


def _check_exports(recipe: Recipe) -> None:
    """Or a slip in a name would fail every file, each after its fit."""
    for name in recipe.exports:
        from ..io.exports import FORMATS

        known = [f"{what}{end}" for own in FORMATS for what in own.holds for end in own.suffixes]
        if name not in known:
            alike = [own for own in known if own.partition(".")[0] == name.partition(".")[0]]
            raise InputError(
                f"export: there is no {name}. Choose from {', '.join(sorted({*(alike or known)}))}."
            )


def _records(
    recipe: Recipe, folder: StudyFolder, files: list[Path], workers: int, scheduler: Any, few: int
) -> Generator[Record | None]:
    yield None
    left = deque(files)
    if scheduler is None and (len(files) == 1 or (0 < len(files) <= few and all(map(_is_small, files)))):
        from .one_file import run_file

        # Workers are called for only once the files have taken as long as workers would to start.
        patience = time.monotonic() + _START_SECONDS
        while left and (len(left) == 1 or workers == 1 or time.monotonic() < patience):
            yield run_file(recipe, folder, left.popleft())
    if left:
        from .cluster import connected, on_workers

        with connected(scheduler, min(workers, len(left))) as client:
            yield from on_workers(client, recipe, folder, list(left))


def _is_small(file: Path) -> bool:
    return os.path.isfile(file) and os.path.getsize(file) <= _SMALL_BYTES
