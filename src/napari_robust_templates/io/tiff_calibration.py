"""Pixel sizes and frame times from OME-XML, ImageJ's description or TIFF's resolution tags."""

import math
from dataclasses import dataclass, field
from typing import Any
from xml.etree import ElementTree

import numpy as np
import tifffile

from napari_robust_templates.core.errors import Array
from napari_robust_templates.core.units import MICRONS, SECONDS, unit_name
from napari_robust_templates.io.scan import UNCALIBRATED, Axis

_SCREEN_DPI = (72, 96)


@dataclass(frozen=True)
class Calibration:
    """The spatial axes that the file calibrates, by label, and its frame times in seconds."""

    axes: dict[str, Axis] = field(default_factory=dict)
    times: Array | None = None


def read_calibration(tiff: tifffile.TiffFile, index: int) -> Calibration:
    series = tiff.series[index]
    frames = dict(zip(series.axes, series.shape, strict=True)).get("T", 1)
    if series.kind == "ome":
        images = ElementTree.fromstring(tiff.ome_metadata or "").findall("{*}Image/{*}Pixels[{*}TiffData]")
        return _from_ome(images[index], frames)
    if tiff.imagej_metadata:
        return _from_imagej(tiff.imagej_metadata, series.keyframe, frames)
    return _from_tags(series.keyframe)


def _from_ome(pixels: ElementTree.Element, frames: int) -> Calibration:
    axes = [
        Axis(label.lower(), float(size), unit_name(pixels.get(f"PhysicalSize{label}Unit", "um")))
        for label in "XYZ"
        if (size := pixels.get(f"PhysicalSize{label}")) is not None
    ]
    times = _even_times(pixels.get("TimeIncrement"), pixels.get("TimeIncrementUnit", "s"), frames)
    return Calibration(_in_one_unit(axes), _plane_times(pixels, frames) if times is None else times)


def _plane_times(pixels: ElementTree.Element, frames: int) -> Array | None:
    """When the first plane of each frame was taken."""
    starts = np.full(frames, np.inf)
    for plane in pixels.iterfind("{*}Plane[@DeltaT]"):
        seconds = float(plane.attrib["DeltaT"]) * SECONDS.get(unit_name(plane.get("DeltaTUnit", "s")), np.inf)
        frame = int(plane.attrib["TheT"])
        if frame < frames:
            starts[frame] = min(starts[frame], seconds)
    return starts if frames > 1 and np.isfinite(starts).all() else None


def _from_imagej(description: dict[str, Any], page: tifffile.TiffPage, frames: int) -> Calibration:
    times = _even_times(description.get("finterval"), description.get("tunit", "s"), frames)
    unit = unit_name(description.get("unit", UNCALIBRATED))
    width, height = _pixel_size(page)
    if _is_screen_default(width, unit):
        return Calibration(times=times)
    # ImageJ leaves out a slice spacing of one.
    steps = {"x": width, "y": height, "z": abs(float(description.get("spacing", 1)))}
    axes = [
        Axis(
            label,
            step,
            unit_name(description.get(f"{label}unit", unit)),
            0 - step * float(description.get(f"{label}origin", 0)),
        )
        for label, step in steps.items()
    ]
    if unit not in MICRONS and "spacing" not in description:
        del axes[-1]
    return Calibration(_in_one_unit(axes), times)


def _from_tags(page: tifffile.TiffPage) -> Calibration:
    unit = {2: "inch", 3: "cm", 4: "mm", 5: "um"}.get(page.resolutionunit, UNCALIBRATED)
    width, height = _pixel_size(page)
    if (width, height) == (1, 1) or _is_screen_default(width, unit):
        return Calibration()
    handy = "um" if width * MICRONS.get(unit, 1) < 10 else "mm"
    return Calibration(_in_one_unit([Axis("x", width, unit), Axis("y", height, unit)], handy))


def _pixel_size(page: tifffile.TiffPage) -> tuple[float, float]:
    """Width and height. Writers put a resolution of zero for none."""
    across, down = (page.tags.valueof(tag, (0, 0)) for tag in ("XResolution", "YResolution"))
    return (across[1] / across[0], down[1] / down[0]) if all([*across, *down]) else (1.0, 1.0)


def _is_screen_default(step: float, unit: str) -> bool:
    inches = step * MICRONS[unit] / MICRONS["inch"] if unit in ("inch", "cm") else math.nan
    return any(math.isclose(inches * dpi, 1, rel_tol=1e-3) for dpi in _SCREEN_DPI)


def _in_one_unit(axes: list[Axis], unit: str | None = None) -> dict[str, Axis]:
    """In `unit`, or that of the first axis. Sizes in no known unit keep only their proportions."""
    if not axes:
        return {}
    if axes[0].unit in MICRONS:
        unit = unit or axes[0].unit
        factors = {known: microns / MICRONS[unit] for known, microns in MICRONS.items()}
    else:
        unit, factors = UNCALIBRATED, {axes[0].unit: 1 / axes[0].step}
    return {
        axis.label: Axis(axis.label, axis.step * factors[axis.unit], unit, axis.start * factors[axis.unit])
        for axis in axes
        if axis.unit in factors
    }


def _even_times(interval: Any, unit: str, frames: int) -> Array | None:
    seconds = float(interval or 0) * SECONDS.get(unit_name(unit), 0)
    return seconds * np.arange(frames) if frames > 1 and 0 < seconds < np.inf else None
