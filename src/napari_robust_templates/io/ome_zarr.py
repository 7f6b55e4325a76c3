"""OME-Zarr 0.4 and 0.5 folders, and bare Zarr arrays."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import count, takewhile
from pathlib import Path
from typing import Any

import numpy as np

from napari_robust_templates.core.errors import InputError
from napari_robust_templates.io.guards import reading
from napari_robust_templates.io.ome_zarr_axes import bare_axes, calibrated_axes, shown_axes
from napari_robust_templates.io.scan import Axis, Scan
from napari_robust_templates.io.zarr_pixels import ZarrPixels

_MOST_FRAMES = 2**22


def is_zarr(folder: Path) -> bool:
    marked = any((folder / name).is_file() for name in ("zarr.json", ".zgroup", ".zarray"))
    return marked or (folder.suffix.lower() == ".zarr" and folder.is_dir())


def find_zarr_images(path: Path, *, labels: bool) -> list[Callable[[], Scan]]:
    """One function for each image, which opens it. With `labels`, their label images come after them all."""
    import zarr

    with reading(path):
        if not any(path.glob("zarr.json")) and not any(path.glob(".z[ag]*")):
            raise InputError("it has no zarr.json, .zgroup or .zarray. Was it copied without hidden files?")
        # A store, so that no name is taken for a URL; and absolute, as the pixels are read later.
        store = zarr.storage.LocalStore(path.resolve(), read_only=True)
        root = zarr.open(store, mode="r")
        stem = path.resolve().name.removesuffix(".zarr").removesuffix(".ome")
        if isinstance(root, zarr.Array):
            return [partial(_read_bare, root, path, stem)]
        if not (groups := list(_image_groups(root))):
            raise InputError("it lists no OME-Zarr image. Give the folder of one image or array within it.")
        named = [(group, f"{stem} [{group.path}]" if len(groups) > 1 else stem) for group in groups]
        readers = [partial(_read_image, group, "", path, name) for group, name in named]
        for group, name in named if labels else ():
            listed = _ome(group["labels"]).get("labels", ()) if "labels" in group else ()
            readers += [partial(_read_image, group, f"labels/{own}", path, f"{name} {own}") for own in listed]
        return list(readers)


def _ome(group: Any) -> dict[str, Any]:
    """Version 0.5 keeps under "ome" what 0.4 has at the top."""
    attributes = group.attrs.asdict()
    return dict(attributes.get("ome", attributes))


def _image_groups(root: Any) -> Iterator[Any]:
    ome = _ome(root)
    if "multiscales" in ome:
        yield root
    elif "plate" in ome or "well" in ome:
        for well in [root[own["path"]] for own in ome["plate"]["wells"]] if "plate" in ome else [root]:
            yield from (well[field["path"]] for field in _ome(well)["well"]["images"])
    elif "bioformats2raw.layout" in ome:
        yield from (root[name] for name in takewhile(root.__contains__, map(str, count())))
    elif "labels" in ome:
        yield from (root[name] for name in ome["labels"])


def _member(group: Any, name: str) -> Any:
    if name not in group:
        raise InputError(f"it lists {name!r}, which is missing. The folder is incomplete.")
    return group[name]


def _read_image(parent: Any, within: str, path: Path, name: str) -> Scan:
    path = path / parent.path / within
    with reading(path):
        group = _member(parent, within) if within else parent
        ome = _ome(group)
        pyramid = ome["multiscales"][0]
        axes = calibrated_axes(pyramid, ome.get("version", pyramid.get("version")))
        levels = [_member(group, level["path"]) for level in pyramid["datasets"]]
        if wrong := [level.shape for level in levels if level.ndim != len(axes)]:
            raise InputError(f"it names {len(axes)} axes, but has an array of shape {wrong[0]}.")
        is_labels = (bool(within) or "image-label" in ome) and levels[0].dtype.kind in "biu"
        return replace(_scan(levels, axes, path, name), is_labels=is_labels)


def _read_bare(array: Any, path: Path, name: str) -> Scan:
    with reading(path):
        names = getattr(array.metadata, "dimension_names", None) or array.attrs.get("_ARRAY_DIMENSIONS")
        return _scan([array], bare_axes(names, array.ndim), path, name)


def _scan(levels: list[Any], axes: list[Axis], path: Path, name: str) -> Scan:
    shown = shown_axes(axes, levels[0].shape)
    pixels: list[Any] = [ZarrPixels(level, shown, path) for level in levels]
    first = axes[shown[0]]
    if first.label == "t" and len(pixels[0]) > _MOST_FRAMES:
        raise InputError(f"it has {len(pixels[0]):,} frames; the limit is {_MOST_FRAMES:,}.")
    times = first.start + first.step * np.arange(len(pixels[0])) if first.unit == "s" else None
    scan = Scan.from_axes(pixels[0], name, [axes[k] for k in shown], frame_times=times)
    return replace(scan, coarser=tuple(pixels[1:]))
