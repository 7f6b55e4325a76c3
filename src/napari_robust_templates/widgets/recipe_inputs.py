"""Where a recipe will find what a widget took from its layers."""

import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ..batch.names import MAIN, pattern_for, varies
from ..batch.reading import read_input
from ..core.errors import InputError
from ..core.images import layer_frame, pixels_of
from ..core.storage import atomic_file
from ..core.units import unit_name
from ..io.images import read_images
from ..io.scan import Scan

_MOST_VERTICES = 100_000
_LABELS = "{stem}_labels.*"


class Inputs:
    """The first input stands for each file of a study. Each method returns a reference to its table."""

    def __init__(self, recipe: Path) -> None:
        self.steps: dict[str, dict[str, Any]] = {}
        self.notes: dict[str, str] = {}
        self.writers: list[Callable[[], object]] = []
        self._recipe, self._seen = recipe, dict[int, str]()
        self._image, self._file = "", Path()

    def add(self, name: str, table: dict[str, Any], note: str = "") -> str:
        if same := [own for own, step in self.steps.items() if step == table]:
            return f"${same[0]}"
        names = (name, *(f"{name}_{number}" for number in range(2, len(self.steps) + 3)))
        name = next(own for own in names if own not in self.steps)
        self.steps[name], self.notes[name] = table, note
        return f"${name}"

    @property
    def _is_first(self) -> bool:
        return not any(
            MAIN in (step.get("file"), step.get("folder", {}).get("path")) for step in self.steps.values()
        )

    def folder(self, reader: str) -> str:
        return self.add(
            reader.removeprefix("read_"),
            {"call": reader, "folder": {"path": MAIN}},
            "Each of FILES is a folder.",
        )

    def saved(self, path: str) -> str:
        return self.add("saved", {"file": MAIN if self._is_first else os.path.abspath(path)})

    @property
    def remarks(self) -> list[str]:
        """What the recipe assumes, which the user should check."""
        sought = [own for step in self.steps.values() if varies(own := step.get("file", "")) and own != MAIN]
        return [f"Each file needs its own {' and '.join(sought)}."] * bool(sought)

    def result(self, result: Any) -> str:
        return self.saved("") if self._is_first else self.kept("saved", result)

    def kept(self, name: str, result: Any) -> str:
        if id(result) not in self._seen:
            self.writers.append(partial(result.save, path := self._beside(f"{name}.npz")))
            self._seen[id(result)] = self.add(name, {"file": path.name})
        return self._seen[id(result)]

    def layer(self, layer: Any) -> str:
        if id(layer) not in self._seen:
            kind = type(layer).__name__.lower()
            if kind not in ("image", "labels", "points", "shapes"):
                raise InputError(f"A recipe cannot hold the {kind} layer {layer.name!r}.")
            self._seen[id(layer)] = self._main(layer, kind) if self._is_first else self._other(layer, kind)
        return self._seen[id(layer)]

    def _main(self, layer: Any, kind: str) -> str:
        own, index = _in_its_file(layer, kind)
        _check_marks(layer, kind, placing := _placing(layer, own))
        reference = self.add(kind, {"file": MAIN} | index | placing, "Each of FILES in turn.")
        self._image, self._file = reference * (kind == "image"), Path(layer.source.path or "")
        return reference

    def _other(self, layer: Any, kind: str) -> str:
        path = Path(layer.source.path or "")
        own, index = _in_its_file(layer, kind)
        lying: dict[str, Any] = index | (
            {"like": self._image} if self._image and kind != "image" else _placing(layer, own)
        )
        lying |= {"labels": True} if kind == "labels" else {}
        if index and path == self._file:
            return self.add(kind, {"file": MAIN} | lying)
        if pattern := pattern_for(path, self._file, kind == "labels"):
            _check_marks(layer, kind, lying)
            return self.add(kind, {"file": pattern} | lying, "One for each of FILES.")
        if kind == "labels":
            return self.add(
                kind, {"file": _LABELS} | lying, "One for each of FILES; change this to how yours are named."
            )
        if kind != "image":
            return self.add(kind, _drawn(layer, kind), "The same for all of FILES.")
        if not path.name:
            self.writers.append(partial(_write_image, layer, path := self._beside("image.tif")))
            path = Path(path.name)
        return self.add("other_image", {"file": str(path)} | lying, "The same for all of FILES.")

    def _beside(self, name: str) -> Path:
        return Path(f"{self._recipe}.{len(self.writers) + 1}.{name}")


def _write_image(layer: Any, path: Path) -> None:
    import tifffile

    with atomic_file(path) as stream:
        tifffile.imwrite(
            stream, np.asarray(pixels_of(layer)), photometric="rgb" if layer.rgb else "minisblack"
        )


def _in_its_file(layer: Any, kind: str) -> tuple[Scan | None, dict[str, int]]:
    """The image that the layer was read from; and its index, if the file has several."""
    if not layer.source.path or kind not in ("image", "labels"):
        return None, {}
    scans = read_images(layer.source.path)
    alike = [k for k, scan in enumerate(scans) if scan.data.shape == pixels_of(layer).shape]
    alike = [k for k in alike if scans[k].name == layer.name] or alike
    if len(alike) != 1:
        raise InputError(
            f"The layer {layer.name!r} is not as its file reads. Open the file with the Robust Templates "
            "reader, keep the layer's name, and run the widget on that."
        )
    return scans[alike[0]], {"index": alike[0]} if len(scans) > 1 else {}


def _check_marks(layer: Any, kind: str, placing: dict[str, Any]) -> None:
    """Marks that were opened on an image, such as ImageJ's Results, may lie elsewhere without it."""
    if kind != "points" or "like" in placing or not layer.source.path or not len(layer.data):
        return
    try:
        read = np.asarray(read_input(Path(layer.source.path), **placing))
    except InputError:  # running the recipe says what it lacks
        return
    basis, origin = layer_frame(layer)
    shown = np.asarray(layer.data) @ basis + origin
    if read.shape == shown.shape:
        same = np.isclose(read, shown, atol=1e-6 * np.linalg.norm(basis[-1]), equal_nan=True).all(1)
        if same.mean() < 0.5:  # a few may have been moved by hand
            raise InputError(
                f"The points of {layer.name!r} are not where their file alone puts them, so a recipe would "
                "give other numbers. Hide every image, open the file again, and run the widget on that."
            )


def _placing(layer: Any, own: Scan | None) -> dict[str, Any]:
    """What makes a file lie as the layer does, so that the recipe's lengths mean the same."""
    (basis, origin), units = layer_frame(layer), [unit_name(unit) for unit in layer.units]
    if own is not None:
        alike = all(
            np.allclose(*pair, rtol=1e-9, atol=0)
            for pair in zip(layer_frame(own), (basis, origin), strict=True)
        )
        if alike and unit_name(own.units[-1]) == units[-1]:
            return {"unit": units[-1]}
    if not np.allclose(basis, np.diag(steps := basis.diagonal())) or (steps <= 0).any():
        raise InputError(
            f"The layer {layer.name!r} was turned or flipped in napari, which a recipe cannot repeat."
        )
    if set(units) == {"pixel"} and (steps == 1).all() and not origin.any():
        return {"unit": "pixel"}
    placing = {"spacing": steps.tolist(), "unit": units[-1] if len(set(units)) == 1 else units}
    placing |= {"origin": origin.tolist()} if origin.any() else {}
    return placing | ({"override": True} if own is not None and own.units[-1] != "pixel" else {})


def _drawn(layer: Any, kind: str) -> dict[str, Any]:
    (basis, origin), unit = layer_frame(layer), [unit_name(unit) for unit in layer.units]
    parts = [np.asarray(own) @ basis + origin for own in ([layer.data] if kind == "points" else layer.data)]
    if sum(map(len, parts)) > _MOST_VERTICES:
        raise InputError(
            f"The layer {layer.name!r} has over {_MOST_VERTICES:,} points, too many for a recipe."
        )
    if kind == "shapes":
        return {
            "shapes": [own.tolist() for own in parts],
            "kinds": list(map(str, layer.shape_type)),
            "unit": unit,
        }
    numbers = layer.features.select_dtypes("number").rename(columns=str).to_dict("list")
    sizes = (layer.size * np.linalg.norm(basis[-1])).tolist()
    size = sizes[0] if len(set(sizes)) == 1 else sizes
    return {"points": parts[0].tolist(), "size": size, "unit": unit} | (
        {"features": numbers} if numbers else {}
    )
