"""Which files a study takes, and which others go with each."""

import glob
import os
import re
from collections.abc import Iterable
from pathlib import Path

from ..core.errors import InputError

MAIN = "{file}"
MOST_FILES = 1_000_000
_PLACEHOLDER = re.compile(r"\{(file|stem|name)\}")
_ENDING = re.compile(r"(?<=.)(\.(nii|ome|mrk))?\.[a-z]\w*$", re.IGNORECASE)


def stem_of(path: Path) -> str:
    """The name without its ending, even a double one such as .nii.gz."""
    return _ENDING.sub("", path.name)


def varies(pattern: str) -> bool:
    return bool(_PLACEHOLDER.search(pattern))


def located(pattern: str, file: Path, home: Path) -> Path:
    """The one file that `pattern` names: beside `file` if it depends on that, and otherwise from `home`."""
    if pattern == MAIN:
        return file
    if not varies(pattern):
        if not (path := home / Path(pattern).expanduser()).exists():
            raise InputError(f"There is no file {path}.")
        return path
    parts = {"file": str(file), "stem": stem_of(file), "name": file.name}
    wanted = _PLACEHOLDER.sub(lambda found: glob.escape(parts[found[1]]), os.path.expanduser(pattern))
    found = sorted(set(file.parent / name for name in glob.iglob(wanted, root_dir=file.parent)) - {file})
    if len(found) != 1:
        shown = _PLACEHOLDER.sub(lambda found: parts[found[1]], pattern)
        several = " and ".join(path.name for path in found[:2])
        raise InputError(f"{several} both match {shown}." if found else f"No file matches {shown}.")
    return found[0]


def listed(files: str | os.PathLike[str] | Iterable[str | os.PathLike[str]]) -> list[Path]:
    """Absolute, and each once. Patterns are expanded here, since not every shell does that."""
    paths: dict[Path, None] = {}
    for given in [files] if isinstance(files, str | os.PathLike) else files:
        text = os.path.expanduser(given)
        pattern = glob.escape(text) != text and not os.path.lexists(text)
        names = sorted(glob.iglob(text, recursive=True)) if pattern else [text]
        if not names:
            raise InputError(f"No file matches {text}.")
        paths |= dict.fromkeys(Path(os.path.abspath(name)) for name in names)
        if len(paths) > MOST_FILES:
            raise InputError(f"files: at most {MOST_FILES:,} are allowed.")
    if not paths:
        raise InputError("files is empty.")
    return list(paths)


def without_companions(files: list[Path], patterns: list[str]) -> list[Path]:
    """Less those that go with another, as cell_labels.tif does with cell.tif when *.tif was asked for."""
    taken = set()
    for pattern in (pattern for pattern in patterns if pattern != MAIN and varies(pattern)):
        # Listing the folder for each file would take time that grows with the square of their number.
        shape = re.escape(Path(pattern).name).replace(r"\*", ".*").replace(r"\?", ".")
        shape = re.sub(r"\\\{(stem|name)\\\}", "(.+)", shape)
        for file in files:
            if (found := re.fullmatch(shape, file.name)) and found.groups():
                taken.add((file, found[1], pattern))
    owners: dict[str, list[Path]] = {}
    for file in files:
        for name in {stem_of(file), file.name}:
            owners.setdefault(name, []).append(file)
    companions = {
        file
        for file, name, pattern in taken
        for owner in owners.get(name, ())
        if owner != file and Path(os.path.normpath(owner.parent / Path(pattern).parent)) == file.parent
    }
    return [file for file in files if file not in companions]


def short_names(paths: list[str]) -> list[str]:
    """Each from the deepest folder that holds them all."""
    root = os.path.commonpath([os.path.dirname(path) for path in paths]) if paths else ""
    return [Path(os.path.relpath(path, root)).as_posix() for path in paths]
