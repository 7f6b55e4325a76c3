"""Which files a study takes, and which others go with each."""

import fnmatch
import glob
import os
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from ..core.errors import InputError

MAIN = "{file}"
MOST_FILES = 1_000_000
_PLACEHOLDER = re.compile(r"\{(file|stem|name)(?::([^{}=/]+)=([^{}/]*))?\}")
_ENDING = re.compile(r"(?<=.)(\.(nii|ome|mrk))?\.[a-z]\w*$", re.IGNORECASE)


def absolute(path: str | os.PathLike[str]) -> Path:
    """Links are not followed, so a file keeps the name and the neighbours that the user sees."""
    return Path(os.path.abspath(os.path.expanduser(path)))


def stem_of(path: Path) -> str:
    """The name without its ending, even a double one such as .nii.gz."""
    return _ENDING.sub("", path.name)


def varies(pattern: str) -> bool:
    return bool(_PLACEHOLDER.search(pattern))


def _filled(placeholder: re.Match[str], file: Path) -> str:
    """{stem:image=labels} is the stem with its last `image` changed to `labels`."""
    part, old, new = placeholder.groups()
    text = stem_of(file) if part == "stem" else file.name if part == "name" else str(file)
    if old and old not in text:
        raise InputError(f"Its name has no {old!r}, which {placeholder[0]} needs.")
    return new.join(text.rsplit(old, 1)) if old else text


def pattern_for(other: Path, file: Path, is_labels: bool) -> str | None:
    """A pattern that leads from `file` to `other`, if that seems to be named after it."""
    stem, own = stem_of(file), stem_of(other)
    if not stem or not own or other == file:
        return None
    # cell10 is not named after cell1, nor atlas after a; but labels may be cellmask.
    joins = r"(?<=\d)(?=\d)" if is_labels else r"(?<=\d)(?=\d)|(?<=[^\W\d_])(?=[^\W\d_])"
    apart = f"(?!{joins})"
    if found := re.search(f"{apart}{re.escape(stem)}{apart}", own):
        name = f"{glob.escape(own[: found.start()])}{{stem}}{glob.escape(own[found.end() :])}"
    elif not (name := _swapped(stem, own, is_labels)):
        return None
    folder = glob.escape(os.path.relpath(other.parent, file.parent))
    return Path(folder, name + other.name[len(own) :]).as_posix()


def _swapped(stem: str, other: str, is_labels: bool) -> str:
    """For names that differ in a word, as 04_image and 04_labels do; not in a number, which is another's."""
    ours, theirs = (re.findall(r"\d+|[^\W\d_]+|.", name) for name in (stem, other))
    shared = ""
    for end in (0, -1):
        while ours and theirs and ours[end] == theirs[end]:
            shared += ours.pop(end)
            theirs.pop(end)
    old, new = "".join(ours), "".join(theirs)
    found = _PLACEHOLDER.fullmatch(f"{{stem:{old}={new}}}")
    named = re.search(r"[^\W_]" if is_labels else r"\d", shared) and not re.search(r"\d", new)
    return found[0] if found and named and new.join(stem.rsplit(old, 1)) == other else ""


def located(pattern: str, file: Path, home: Path) -> Path:
    """The one file that `pattern` names: beside `file` if it depends on that, and otherwise from `home`."""
    if pattern == MAIN:
        return file
    if not varies(pattern):
        if not (path := home / Path(pattern).expanduser()).exists():
            raise InputError(f"There is no file {path}.")
        return path
    wanted = _PLACEHOLDER.sub(lambda found: glob.escape(_filled(found, file)), os.path.expanduser(pattern))
    found = sorted(set(file.parent / name for name in glob.iglob(wanted, root_dir=file.parent)) - {file})
    if len(found) != 1:
        shown = _PLACEHOLDER.sub(lambda found: _filled(found, file), pattern)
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
    companions = set()
    for pattern in map(Path, patterns):
        if not (placeholder := _PLACEHOLDER.search(pattern.name)) or placeholder[1] == "file":
            continue
        owners: dict[tuple[Path, str], list[Path]] = {}
        for file in files:
            with suppress(InputError):
                folder = Path(os.path.normpath(file.parent / pattern.parent))
                owners.setdefault((folder, _filled(placeholder, file)), []).append(file)
        # Listing the folder for each file would take time that grows with the square of their number.
        before, after = (
            re.compile(fnmatch.translate(_PLACEHOLDER.sub("*", part)))
            for part in (pattern.name[: placeholder.start()], pattern.name[placeholder.end() :])
        )
        for file in files:
            name, cuts = file.name, range(len(file.name) + 1)
            starts = [k for k in cuts if before.match(name, 0, k)]
            ends = [k for k in cuts if after.match(name, k)] if starts else []
            keys = ((file.parent, name[start:end]) for start in starts for end in ends)
            if any(owner != file for key in keys for owner in owners.get(key, ())):
                companions.add(file)
    return [file for file in files if file not in companions]


def short_names(paths: list[str]) -> list[str]:
    """Each from the deepest folder that holds them all."""
    root = os.path.commonpath([os.path.dirname(path) for path in paths]) if paths else ""
    return [Path(os.path.relpath(path, root)).as_posix() for path in paths]
