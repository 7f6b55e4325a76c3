"""A study's folder: its recipe, and a record of each file that has been tried."""

import hashlib
import json
import os
import tempfile
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

from ..core.errors import InputError
from ..core.storage import atomic_file
from .names import absolute, stem_of, varies
from .recipe import Recipe, read_recipe

RECIPE, TABLE, REPORT = "study.toml", "table.csv", "report.html"
_RESULTS, _RECORDS = "results", "records"
_CHANGED = "Its inputs have changed since it was run. Run it again."


@dataclass(frozen=True)
class Record:
    """It is written last, so a file that has one is finished."""

    file: str
    stamp: str = ""  # of its inputs, as they were
    error: str = ""
    reasons: list[str] = field(default_factory=list)  # the verdict's
    summary: str = ""
    columns: list[str] = field(default_factory=list)
    doubt: float = 1.0  # the share of its rows that are in doubt
    version: str = ""
    unit: str = ""  # of its lengths

    @property
    def cause(self) -> str:
        """The error without the file's folder, which a table or a report should not pass on."""
        return self.error.replace(os.path.join(os.path.dirname(self.file), ""), "")


def stamp_of(paths: list[Path]) -> str:
    """Changes when one of them does. Sizes and times stand for contents, which are slow to read."""
    digest = hashlib.sha256()
    for path in paths:
        for file in sorted(path.rglob("*")) if path.is_dir() else [path]:
            status = file.stat()
            digest.update(os.fsencode(f"{file.name}/{status.st_size}/{status.st_mtime_ns}/"))
    return digest.hexdigest()


@dataclass(frozen=True)
class StudyFolder:
    path: Path

    @classmethod
    def claimed(cls, out: str | os.PathLike[str], recipe: Recipe, files: list[Path]) -> StudyFolder:
        """A new folder, or one with nothing in the way, or that of the same recipe."""
        folder = cls(absolute(out))
        path, real = folder.path, folder.path.resolve()
        ours = [real / name for name in (RECIPE, TABLE, REPORT, _RESULTS, _RECORDS)]
        fixed = [recipe.home / pattern for pattern in recipe.patterns if not varies(pattern)]
        for file in map(Path.resolve, (*files, *fixed)):
            if any(map(file.is_relative_to, ours)):
                raise InputError(
                    f"out: the input {file} is among what this study writes. Choose another folder."
                )
            if real.is_relative_to(file):
                raise InputError(f"out: {path} lies within the input {file}. Choose another folder.")
        replacing = False
        if (path / RECIPE).exists():
            replacing = read_recipe(path / RECIPE).document != recipe.document
            if replacing and not folder._came_to_nothing():
                raise InputError(f"out: {path} holds the results of another recipe. Choose another folder.")
        elif taken := [own.name for own in ours if os.path.lexists(own)]:
            raise InputError(f"out: {path} has a {taken[0]} that is not this study's. Choose another folder.")
        try:
            path.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=path).close()  # to fail now, and not after the fits
            if replacing:
                for own in (path / TABLE, *(path / _RECORDS).glob("*.json")):
                    own.unlink()
            if replacing or not (path / RECIPE).exists():
                with atomic_file(path / RECIPE) as stream:
                    stream.write(recipe.text.encode())
            for name in (_RESULTS, _RECORDS):
                (path / name).mkdir(exist_ok=True)
        except OSError as error:
            raise InputError(f"out: cannot write in the folder {path}: {error.strerror}.") from error
        return folder

    def _came_to_nothing(self) -> bool:
        """A run ended, and every file failed; so the recipe may be corrected."""
        records = self.records()
        return (self.path / TABLE).exists() and bool(records) and all(record.error for record in records)

    def result(self, file: str | Path, ending: str = ".npz") -> Path:
        return self.path / _RESULTS / f"{_key(Path(file))}{ending}"

    def beside_record(self, file: str | Path, ending: str) -> Path:
        return self.path / _RECORDS / f"{_key(Path(file))}{ending}"

    def write(self, record: Record) -> None:
        with atomic_file(self.beside_record(record.file, ".json")) as stream:
            stream.write(json.dumps(asdict(record)).encode())

    def forget(self, file: Path, recipe: Recipe) -> None:
        """So that a changed input that now fails leaves no result that seems to be its own."""
        self.beside_record(file, ".json").unlink(missing_ok=True)
        for path in self._outputs(file, recipe):
            path.unlink(missing_ok=True)

    def _outputs(self, file: Path, recipe: Recipe) -> list[Path]:
        return [self.result(file), *(self.result(file, f"_{name}") for name in recipe.exports)]

    def record(self, file: Path) -> Record | None:
        return _read(self.beside_record(file, ".json"))

    def records(self) -> list[Record]:
        found = map(_read, (self.path / _RECORDS).glob("*.json"))
        return sorted((record for record in found if record), key=lambda record: record.file)

    def reported(self, asked: list[Path], recipe: Recipe) -> list[Record]:
        """The records of the files asked for, and those of earlier runs that still hold."""
        records, names, kept = self.records(), set(map(str, asked)), []
        present = {own.stamp: own.file for own in records if not own.error and os.path.exists(own.file)}
        present |= {own.stamp: own.file for own in records if not own.error and own.file in names}
        for record in records:
            file, twin = Path(record.file), present.get(record.stamp, record.file)
            if record.file in names:
                kept.append(record)
            elif not file.exists():
                if not record.error and twin == record.file:  # or it was mistyped, or has moved
                    kept.append(record)
            elif twin == record.file or not (os.path.exists(twin) and file.samefile(twin)):
                stale = not record.error and record.stamp != _stamp_now(file, recipe)
                kept.append(replace(record, error=_CHANGED, reasons=[], columns=[]) if stale else record)
        return kept

    def is_done(self, file: Path, recipe: Recipe) -> bool:
        record = self.record(file)
        if not record or record.error or not self.beside_record(file, ".csv").exists():
            return False
        return all(map(Path.exists, self._outputs(file, recipe))) and record.stamp == _stamp_now(file, recipe)


def _stamp_now(file: Path, recipe: Recipe) -> str | None:
    try:
        return stamp_of(recipe.inputs(file))
    except InputError, OSError:
        return None


def _key(file: Path) -> str:
    """Files of one name in two folders get different ones."""
    return f"{stem_of(file)[:60]}-{hashlib.sha256(os.fsencode(file)).hexdigest()[:8]}"


def _read(path: Path) -> Record | None:
    try:
        return Record(**json.loads(path.read_bytes()))
    except OSError, ValueError, TypeError:
        return None
