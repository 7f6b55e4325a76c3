"""The result file: one .npz of plain arrays and one JSON manifest. See docs/saved-results.md."""

import json
import math
import os
import uuid
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import fields
from functools import cache, partial
from importlib import import_module
from pathlib import Path
from tokenize import TokenError
from typing import Any, BinaryIO

import numpy as np

from .archives import check_members
from .errors import Array, InputError
from .version import __version__

FORMAT = "napari-robust-templates"
FORMAT_VERSION = 1
MOST_BYTES = 16 * 2**30
# Results are saved uncompressed. One that was compressed since may unpack to this many times its size.
_MOST_RATIO, _ALWAYS_UNPACKED_BYTES = 32, 2**28

_KINDS: dict[str, type] = {}
# What zipfile, NumPy and the decoder raise on bytes that they did not write.
_DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, MemoryError),
    *(ArithmeticError, AttributeError, LookupError, SyntaxError, TokenError, TypeError, ValueError),
)


class Stored:
    """Base of dataclasses that a result file may hold. Their class and field names are the format."""

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        _KINDS[cls.__name__] = cls


@contextmanager
def atomic_file(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """A file that replaces `path` only once it is whole."""
    target = Path(path)
    draft = target.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        with open(draft, "xb") as stream:
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        os.replace(draft, target)
    except OSError as error:
        raise InputError(f"path: cannot write {target}: {error.strerror}.") from error
    finally:
        with suppress(OSError):
            draft.unlink()


def _saved_name(path: str | os.PathLike[str]) -> Path:
    target = Path(path).expanduser()
    return target if target.suffix.lower() == ".npz" else Path(f"{target}.npz")


def save(result: Stored, path: str | os.PathLike[str]) -> Path:
    """Write `result`. As NumPy does, add .npz to a name without it, so that no image is overwritten."""
    target = _saved_name(path)
    arrays: dict[str, Any] = {}
    manifest = {
        "format": FORMAT,
        "format_version": FORMAT_VERSION,
        "package_version": __version__,
        "result": _encode(result, arrays),
    }
    text = np.frombuffer(json.dumps(manifest).encode(), np.uint8)
    with atomic_file(target) as stream:
        np.savez(stream, manifest=text, **arrays)
    return target


def load(path: str | os.PathLike[str], homes: Sequence[str] = ()) -> Any:
    """`homes` are modules that define kinds of result. Each is imported only if the file needs more."""
    try:
        saved = _saved_name(path)
        file = saved if saved.is_file() else Path(path).expanduser()
        with zipfile.ZipFile(file) as archive:
            believable = max(_MOST_RATIO * file.stat().st_size, _ALWAYS_UNPACKED_BYTES)
            check_members(archive.infolist(), min(believable, MOST_BYTES), str(path))
            return _read(archive, path, homes)
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"path: cannot read {path}: {error.strerror or error}.") from error
    except _DAMAGE as error:
        raise InputError(f"{path} is truncated, damaged or not a saved result ({error}).") from error


def _array(archive: zipfile.ZipFile, name: str) -> Array:
    """np.load believes a header's shape, and so may stop short of the member's end, and of its checksum."""
    member, npy = archive.getinfo(f"{name}.npy"), np.lib.format
    with archive.open(member) as stream:
        header = npy.read_array_header_1_0 if npy.read_magic(stream) == (1, 0) else npy.read_array_header_2_0
        shape, _, dtype = header(stream)
        if dtype.hasobject:
            raise ValueError(f"{name} is a pickle")
        if stream.tell() + math.prod(shape) * dtype.itemsize != member.file_size:
            raise ValueError(f"{name} does not hold the {shape} values that it announces")
        stream.seek(0)
        return npy.read_array(stream, allow_pickle=False)


def _read(archive: zipfile.ZipFile, path: str | os.PathLike[str], homes: Sequence[str]) -> Any:
    arrays = cache(partial(_array, archive))
    manifest = json.loads(arrays("manifest").tobytes()) if "manifest.npy" in archive.namelist() else None
    if not isinstance(manifest, dict) or manifest.get("format") != FORMAT:
        raise InputError(f"{path} is a NumPy archive, but not a result saved by {FORMAT}.")
    if manifest["format_version"] > FORMAT_VERSION:
        raise InputError(
            f"{path} was saved by a newer {FORMAT} ({manifest['package_version']}, format "
            f"{manifest['format_version']}); this is {__version__}, format {FORMAT_VERSION}. "
            "Upgrade to open it."
        )
    needed = set(_kinds_in(manifest["result"]))
    for home in homes:
        if not needed <= _KINDS.keys():
            import_module(home)
    if not isinstance(result := _decode(manifest["result"], arrays), Stored):
        raise TypeError("its manifest describes no result")
    return result


def _kinds_in(value: Any) -> Iterator[str]:
    if isinstance(value, dict) and "fields" in value and isinstance(value.get("kind"), str):
        yield value["kind"]
    for part in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        yield from _kinds_in(part)


def _encode(value: Any, arrays: dict[str, Array]) -> Any:
    if isinstance(value, Stored):
        names = [f.name for f in fields(value)]  # type: ignore[arg-type]
        return {
            "kind": type(value).__name__,
            "fields": {n: _encode(getattr(value, n), arrays) for n in names},
        }
    if isinstance(value, np.ndarray):
        if value.dtype.hasobject:
            raise TypeError("An array of Python objects cannot be saved: it could be read only as a pickle.")
        key = f"array_{len(arrays)}"
        arrays[key] = value
        return {"array": key}
    if isinstance(value, dict):
        return {"mapping": {key: _encode(item, arrays) for key, item in value.items()}}
    if isinstance(value, tuple | list):
        return [_encode(item, arrays) for item in value]
    return value.item() if isinstance(value, np.generic) else value


def _decode(value: Any, arrays: Callable[[str], Array]) -> Any:
    if isinstance(value, list):
        return tuple(_decode(item, arrays) for item in value)
    if not isinstance(value, dict):
        return value
    if "array" in value:
        return arrays(value["array"])
    if "mapping" in value:
        return {key: _decode(item, arrays) for key, item in value["mapping"].items()}
    if value["kind"] not in _KINDS:
        raise InputError(f"The file holds a {value['kind']!r}; import the code that defines it, then load.")
    return _KINDS[value["kind"]](**{name: _decode(item, arrays) for name, item in value["fields"].items()})
