"""The orientation field as a tool of its own."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from ..core.errors import Array, InputError, positive_per_axis
from ..core.grid import Grid
from ..core.images import open_image
from ..core.results import Result, Verdict
from ..core.version import __version__
from ..posterior.summaries import measurement_table
from ..robust.rho import Rho
from .noise import Gaussian, measured_variances
from .options import RegionOptions
from .orientation import Tensors, pooled, robust_slopes
from .picture import Picture, read_picture
from .pilot import first_look
from .psf import GaussianPsf, smoothed
from .scales import binned

if TYPE_CHECKING:
    import pandas as pd

_BLOCK, _RESAMPLES = 16, 400  # samples along a block's side, which are not independent within it
_LEAST_COHERENT = 0.02  # of the image


@dataclass(frozen=True, eq=False, repr=False)
class OrientationField(Result):
    """Images have the shape of the one that was measured.

    Vectors run along its array's axes, in true lengths.
    """

    tensors: Tensors
    grid: Grid
    scale: float  # of the planes' windows, in physical units
    version: str
    structured: bool = True  # whether the image shows more than noise at that scale

    def __repr__(self) -> str:
        return f"<OrientationField: {self.grid.ndim}-D, scale {self.scale:.3g}; {self.verdict}>"

    def _everywhere(self, coarse: Array) -> Array:
        box = tuple(slice(0, size) for size in (1, *self.grid.shape)[-3:])
        return self.tensors.on(coarse, box).reshape(*coarse.shape[:-3], *self.grid.shape)

    @cached_property
    def axes(self) -> Array:
        """(z, y, x, ndim, ndim) on the tensors' grid.

        Columns run from the most uniform way to the steepest.
        """
        return np.asarray(np.linalg.eigh(self.tensors.matrices)[1])

    def _vectors(self, column: int) -> Array:
        return np.moveaxis(self._everywhere(np.moveaxis(self.axes[..., column], -1, 0)), 0, -1)

    @property
    def directions(self) -> Array:
        """(..., ndim) unit vectors along fibres and edges. Their signs mean nothing."""
        return self._vectors(0)

    @property
    def normals(self) -> Array:
        """(..., ndim) unit vectors across edges and sheets."""
        return self._vectors(-1)

    @property
    def coherence(self) -> Array:
        """From 0, with no direction, to 1."""
        return self._everywhere(self.tensors.coherence)

    @property
    def angles(self) -> Array:
        """Of the directions in the plane, in degrees from the column axis towards the row axis: 0 to 180."""
        ways = self.directions
        return np.asarray(np.degrees(np.arctan2(ways[..., -2], ways[..., -1])) % 180)

    @cached_property
    def verdict(self) -> Verdict:  # type: ignore[override]
        coherent = self.structured and np.mean(self.tensors.coherence > 0.6) >= _LEAST_COHERENT
        return Verdict(() if coherent else ("Little of the image has an orientation at this scale.",))

    @cached_property
    def table(self) -> "pd.DataFrame":
        """The mean direction's angle, and the order: 0 for none preferred, 1 for all alike.

        By a block bootstrap.
        """
        ways, weights, ndim = self.axes[..., 0], self.tensors.coherence**2, self.grid.ndim
        stride = np.clip(np.array(weights.shape) // 4, 1, _BLOCK)
        blocks = np.array(
            [
                [binned(weights * ways[..., i] * ways[..., j], stride).ravel() for j in range(ndim)]
                for i in range(ndim)
            ]
        )
        counts = np.random.default_rng(0).exponential(size=(1 + _RESAMPLES, blocks.shape[-1]))
        counts[0] = 1
        values, vectors = np.linalg.eigh(np.einsum("ijb,db->dij", blocks, counts))
        order = (ndim * values[:, -1] / (values.sum(1) + 1e-300) - 1) / (ndim - 1)
        angles = np.degrees(np.arctan2(vectors[:, -2, -1], vectors[:, -1, -1])) % 180
        angles = angles[0] + (angles - angles[0] + 90) % 180 - 90
        rows = [("angle", angles, "degree"), ("order", order, "")]
        if ndim == 3:
            rows.insert(1, ("tilt", np.degrees(np.arcsin(abs(vectors[:, 0, -1]).clip(0, 1))), "degree"))
        table = measurement_table([(name, own[0], own[1:], unit) for name, own, unit in rows], 0.95)
        # Resampling only adds order to an image that has none.
        return table.assign(
            low=np.minimum(table["low"], table["estimate"]), high=np.maximum(table["high"], table["estimate"])
        )


def _structured(picture: Picture, widths: Array, sigma: float) -> bool:
    """Whether the smoothed image varies well beyond its noise: overall, or somewhere within its borders."""
    smooth, window = smoothed(picture.pixels, widths, picture.seen), GaussianPsf.of(widths)
    inner = tuple(
        slice(by, size - by)
        for size, by in zip(
            smooth.shape, np.minimum(widths, np.array(smooth.shape) // 3).astype(int), strict=True
        )
    )
    values = smooth[inner][picture.seen[inner]]
    scores = (
        (values - np.median(values)) / (sigma * np.linalg.norm(window.image)) if len(values) else np.zeros(1)
    )
    return bool(np.mean(scores**2) > 2 or abs(scores).max() > 7)


def orientation_field(
    image: Any,
    scale: float | None = None,
    spacing: Any = None,
    rho: Rho | str = RegionOptions.rho,
    *,
    channel_axis: int | None = None,
    channel: int | None = None,
    time_axis: int | None = None,
    frame: int | None = None,
    plane: Mapping[int, int] | None = None,
) -> OrientationField:
    """The local orientation of a 2-D or 3-D image, from planes that are fitted robustly round each pixel.

    scale: the standard deviation of each plane's window, in physical units. By default it follows the noise.
    """
    rho = Rho.resolve(rho, "rho")
    picture = read_picture(open_image(image, None, spacing, channel_axis, channel, time_axis, frame, plane))
    known = np.where(picture.seen, picture.pixels, np.float32(np.nan))
    sigma = math.sqrt(max(Gaussian().variance(*measured_variances(known)).constant, 1e-6))
    if scale is None:
        width = first_look(picture, GaussianPsf.of(picture.widths(1.0)), sigma, 5.0).scale
    else:
        width = float(positive_per_axis(scale, 1, "scale")[0]) / picture.pixel
    if 4 * width > (picture.steps * picture.pixels.shape).max():
        raise InputError(f"scale: {scale} is too wide for this image. Give it in the image's own unit.")
    widths = picture.widths(max(width, 0.8))
    tensors = pooled(
        robust_slopes(picture.pixels, picture.seen, widths, sigma, rho), widths, picture.steps, picture.ndim
    )
    return OrientationField(
        tensors, picture.grid, width * picture.pixel, __version__, _structured(picture, widths, sigma)
    )
