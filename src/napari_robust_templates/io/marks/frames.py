"""Each format's conventions, and the maps between an image's indices, its world and a scanner.

Readers and writers share them, so that round trips agree. An index is 0 at the first pixel's centre.
"""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...core.errors import Array, InputError
from ...core.images import axis_role, is_layer, layer_frame, pixels_of
from ..scan import UNCALIBRATED

# A file's coordinate is the index plus its format's offset.
IMAGEJ_AREA_OFFSET = 0.5  # areas and their centroids count from the first pixel's corner
IMAGEJ_LINE_OFFSET = 0.0  # lines and points count from its centre: see ij.gui.Roi.useLineSubpixelConvention
PTS_OFFSET = 1.0


def swap_ras_lps(points: Any) -> Array:
    """(..., 3) points in (x, y, z) order, from either system to the other."""
    return np.asarray(points, float) * (-1, -1, 1)


def stated_system(header: bytes) -> str | None:
    """RAS or LPS, where a mesh's header has 3D Slicer's note, such as SPACE=LPS."""
    found = re.search(rb"SPACE=(RAS|LPS)", header)
    return found[1].decode() if found else None


@dataclass(frozen=True, eq=False)
class Frame:
    """An image's place: world = index @ basis + origin.

    Points are in array-axis order. Those of k coordinates lie along the last k spatial axes, unless `axes`
    names others.
    """

    name: str
    shape: tuple[int, ...]  # without the colours of an RGB image
    basis: Array
    origin: Array
    units: tuple[Any, ...]
    time_axis: int | None = None
    channel_axis: int | None = None
    to_scanner: Array | None = None  # as in Scan
    stored_scale: tuple[float, ...] | None = None  # likewise

    @classmethod
    def of(cls, image: Any) -> Frame:
        """Of a Scan, an Image or Labels layer, or a 2-D or 3-D array."""
        shape = tuple(int(size) for size in pixels_of(image).shape)
        if not is_layer(image):
            if len(shape) < 2:
                raise InputError(f"image must have at least 2 axes; got shape {shape}.")
            return cls.plain(shape[:-1] if len(shape) > 2 and shape[-1] in (3, 4) else shape)
        basis, origin = layer_frame(image)
        if not np.isfinite(basis).all() or not np.linalg.det(basis):
            raise InputError("image: its spacing is zero or not finite along an axis.")
        time, channel = (
            None if (axis := axis_role(image, role)) is None else axis % image.ndim
            for role in ("time_axis", "channel_axis")
        )
        scanner = axis_role(image, "to_scanner")
        scanner_matrix = None if scanner is None else np.asarray(scanner, float)
        units, stored = tuple(image.units), getattr(image, "stored_scale", None)
        return cls(
            image.name, shape[: image.ndim], basis, origin, units, time, channel, scanner_matrix, stored
        )

    @classmethod
    def plain(cls, shape: tuple[int, ...], unit: str = UNCALIBRATED) -> Frame:
        """Whose world is its indices."""
        return cls("the image", shape, np.eye(len(shape)), np.zeros(len(shape)), (unit,) * len(shape))

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def spatial(self) -> list[int]:
        """The axes (y, x) or (z, y, x)."""
        return [axis for axis in range(self.ndim) if axis not in (self.time_axis, self.channel_axis)][-3:]

    @property
    def calibration(self) -> Array:
        """The spacing that another program saw in the image's file, and measured with."""
        return self.spacing if self.stored_scale is None else np.array(self.stored_scale)

    @property
    def spacing(self) -> Array:
        """Along every axis. Fiji's calibrated coordinates are index × spacing, with no origin or flip."""
        return np.asarray(np.linalg.norm(self.basis, axis=1))

    def last_spatial(self, count: int) -> list[int]:
        if count > len(self.spatial):
            raise InputError(f"the coordinates are {count}-D, but {self.name} is {len(self.spatial)}-D.")
        return self.spatial[-count:]

    def to_world(self, index: Array, axes: list[int] | None = None) -> Array:
        axes = axes or self.last_spatial(index.shape[-1])
        return np.asarray(index @ self.basis[np.ix_(axes, axes)] + self.origin[axes])

    def to_index(self, world: Array, axes: list[int] | None = None) -> Array:
        axes = axes or self.last_spatial(world.shape[-1])
        return np.asarray((world - self.origin[axes]) @ np.linalg.inv(self.basis[np.ix_(axes, axes)]))

    def lps_to_index(self, lps: Array) -> Array:
        """(z, y, x) indices. For a single slice, z is the distance from it, in slices."""
        if self.to_scanner is None:
            raise InputError(
                f"the coordinates are a scanner's, but {self.name} does not record its position in one. Use "
                'the NIfTI or DICOM image, or no image; or coordinates="world" if they are its own (x, y, z).'
            )
        linear, origin = self.to_scanner[:3, :3], self.to_scanner[:3, 3]
        return np.asarray((swap_ras_lps(lps) - origin) @ np.linalg.inv(linear).T)
