"""The result file: one .npz of plain arrays and one JSON manifest. See docs/saved-results.md."""

import json
import os
import uuid
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import fields
from importlib import import_module
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from .errors import Array, InputError
from .version import __version__

FORMAT = "napari-robust-templates"
FORMAT_VERSION = 1
MOST_BYTES = 16 * 2**30

_KINDS: dict[str, type] = {}
# What zipfile, NumPy and the decoder raise on bytes that they did not write.
_DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, MemoryError),
    *(AttributeError, KeyError, TypeError, ValueError),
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
    partial = target.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        with open(partial, "xb") as stream:
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        os.replace(partial, target)
    except OSError as error:
        raise InputError(f"path: cannot write {target}: {error.strerror}.") from error
    finally:
        with suppress(OSError):
            partial.unlink()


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
        with open(saved if saved.is_file() else Path(path).expanduser(), "rb") as stream:
            with zipfile.ZipFile(stream) as archive:
                if sum(member.file_size for member in archive.infolist()) > MOST_BYTES:
                    raise InputError(f"{path} unpacks to more than the limit of {MOST_BYTES >> 30} GiB.")
            stream.seek(0)
            return _read(np.load(stream, allow_pickle=False), path, homes)
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"path: cannot read {path}: {error.strerror or error}.") from error
    except _DAMAGE as error:
        raise InputError(f"{path} is truncated, damaged or not a saved result ({error}).") from error


def _read(arrays: Any, path: str | os.PathLike[str], homes: Sequence[str]) -> Any:
    manifest = json.loads(arrays["manifest"].tobytes()) if "manifest" in arrays else None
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
    return _decode(manifest["result"], arrays)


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


def _decode(value: Any, arrays: Any) -> Any:
    if isinstance(value, list):
        return tuple(_decode(item, arrays) for item in value)
    if not isinstance(value, dict):
        return value
    if "array" in value:
        return arrays[value["array"]]
    if "mapping" in value:
        return {key: _decode(item, arrays) for key, item in value["mapping"].items()}
    if value["kind"] not in _KINDS:
        raise InputError(f"The file holds a {value['kind']!r}; import the code that defines it, then load.")
    return _KINDS[value["kind"]](**{name: _decode(item, arrays) for name, item in value["fields"].items()})
