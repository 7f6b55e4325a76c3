"""Small simulated fluorescence images: shapes, blurred by the optics, with photon noise."""

import numpy as np

from ..core.errors import Array
from ..io.scan import Axis, Scan
from .drawing import cover

_UNIT = "micrometer"

# The centre and the semi-axes of each ellipsoid in `nuclei_3d`, as (z, y, x) in micrometres.
NUCLEI = (
    ((7.8, 9.0, 9.5), (4.0, 5.2, 4.4)),
    ((8.4, 13.0, 19.2), (3.6, 4.2, 5.0)),
    ((7.2, 22.5, 11.0), (4.4, 4.0, 4.8)),
)


def nuclei_3d(seed: int = 0) -> Scan:
    """Three nuclei, two of them nearly touching, and bright specks. Voxels are 0.6 × 0.25 × 0.25 µm."""
    rng, spacing = np.random.default_rng(seed), np.array([0.6, 0.25, 0.25])
    places = _places((28, 120, 112), spacing)
    light = np.full(places.shape[:-1], 8.0)
    for (centre, radii), level in zip(NUCLEI, (45, 60, 30), strict=True):
        scaled = (places - centre) / radii
        light += level * cover((np.linalg.norm(scaled, axis=-1) - 1) * min(radii) / 0.25)
    for speck in rng.uniform(0, places[-1, -1, -1], (25, 3)):
        light += 200 * cover((np.linalg.norm(places - speck, axis=-1) - 0.5) / 0.25)
    axes = [Axis(label, step, _UNIT) for label, step in zip("zyx", spacing, strict=True)]
    return Scan.from_axes(_photographed(light, np.array([0.6, 0.25, 0.25]) / spacing, rng), "nuclei", axes)


def crawling_cell(seed: int = 0) -> Scan:
    """Twelve frames, 30 s apart, of a cell that passes a bright lump: cytoplasm and membrane channels."""
    rng, spacing = np.random.default_rng(seed), np.array([0.3, 0.3])
    places = _places((128, 160), spacing)
    lump = 150 * cover((np.linalg.norm(places - (9.5, 24), axis=-1) - 2.5) / 0.3)
    frames = []
    for time in np.linspace(0, 1, 12):
        y, x = np.moveaxis(places - (19 + 2 * time, 15 + 18 * time), -1, 0)
        angle = np.arctan2(y, x)
        radius = 9 + 1.0 * np.cos(2 * angle - 2 * time) + 0.7 * np.cos(3 * angle + 5 * time)
        distance = np.hypot(y, x) - radius
        frames.append([12 + lump + 25 * cover(distance / 0.3), 6 + 50 * np.exp(-((distance / 0.3) ** 2))])
    axes = [Axis("t", 30.0, "second"), Axis("c"), Axis("y", 0.3, _UNIT), Axis("x", 0.3, _UNIT)]
    return Scan.from_axes(
        _photographed(np.array(frames), np.array([0, 0, 1.2, 1.2]), rng), "crawling cell", axes
    )


def ball(ndim: int) -> Array:
    """A plain disc or ball, of radius 7 at the centre of 25 pixels along each axis."""
    distance = np.linalg.norm(_places((25,) * ndim, np.ones(ndim)) - 12, axis=-1) - 7
    return _photographed(10 + 60 * cover(distance), np.ones(ndim), np.random.default_rng(0))


def _places(shape: tuple[int, ...], spacing: Array) -> Array:
    return np.asarray(np.moveaxis(np.indices(shape), 0, -1) * spacing)


def _photographed(light: Array, blur: Array, rng: np.random.Generator) -> Array:
    from scipy.ndimage import gaussian_filter

    return np.asarray(rng.poisson(gaussian_filter(light, blur)), np.uint16)
