"""The reader and the writer of saved results that napari.yaml offers to napari."""

import zipfile
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ..core.errors import InputError
from ..core.results import Result
from ..core.storage import FORMAT
from ..layers.display import RESULT, LayerData
from ..layers.following import follow_view, open_viewer
from ..layers.results import layer_data, reviewed_as
from .results import load

_MANIFEST = "manifest.npy"
_HEAD = 1024  # bytes that hold the first member's name, or the manifest's format


def get_result_reader(path: str | list[str]) -> Callable[[str | list[str]], list[LayerData]] | None:
    """Declines other NumPy archives. A damaged result is accepted, so that its error is shown."""
    return read_results if all(map(_is_result, _listed(path))) else None


def read_results(path: str | list[str]) -> list[LayerData]:
    if (viewer := open_viewer()) is not None:  # napari does not tell a reader whose layers these are
        follow_view(viewer)
    return [layer for file in _listed(path) for layer in _opened(file)]


def loading_script(result: Any, path: Path) -> str:
    """For a result that can be edited, the line that later edits follow; else nothing."""
    if (variable := reviewed_as(result)) is None:
        return ""
    held = "".join(f"# Saved with it: {str(edit).lstrip('.')}\n" for edit in result.edits)
    return f"import napari_robust_templates as rt\n{held}{variable} = rt.load({str(path.resolve())!r})"


def _opened(file: Path) -> list[LayerData]:
    result = load(file)
    return layer_data(result, file.stem, script=loading_script(result, file))


def write_result(path: str, layers: list[LayerData]) -> list[str]:
    """Save the one result that the layers carry."""
    carried = (settings.get("metadata", {}).get(RESULT) for _, settings, _ in layers)
    results = list({id(result): result for result in carried if isinstance(result, Result)}.values())
    if len(results) != 1:
        raise InputError(f"Select the layers of one result to save; these hold {len(results)}.")
    return [str(results[0].save(path))]


def _listed(path: str | list[str]) -> list[Path]:
    return [Path(part) for part in (path if isinstance(path, list) else [path])]


def _is_result(path: Path) -> bool:
    try:
        with zipfile.ZipFile(path) as archive, archive.open(_MANIFEST) as manifest:
            return FORMAT.encode() in manifest.read(_HEAD)
    except zipfile.BadZipFile, zlib.error:  # a truncated archive has no index, but begins as it did
        with path.open("rb") as stream:
            return _MANIFEST.encode() in stream.read(_HEAD)
    except KeyError, OSError:
        return False
