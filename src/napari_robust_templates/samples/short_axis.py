"""A simulated bright-blood short-axis cine stack, with its true volumes and masks. Lengths are in mm."""

from dataclasses import dataclass

import numpy as np

from ..core.errors import Array, InputError, whole_number
from ..io.scan import Axis, Scan
from ..shapes.template import Template
from .drawing import Canvas, heading, painted

_BLOOD, _MUSCLE, _LUNG, _LIVER, _FAT = 1.0, 0.27, 0.04, 0.36, 0.85
_FIELD, _BEAT, _DENSITY = 144.0, 0.8, 1.05  # mm, s, g/mL
_LAYERS = 3  # drawn within each slice, for partial volume
_OUTFLOW_DEPTH, _OUTFLOW_HALF_ANGLE = 7.0, 0.55


@dataclass(frozen=True, eq=False)
class ShortAxisCine:
    scan: Scan  # (frames, slices, rows, columns), from above the base to beyond the apex
    labels: Array  # cavity 1 and wall 2, in the middle of each slice
    volumes: Array  # (frames,) mL
    mass: float  # g, at end-diastole
    start: Template  # a rough circle on the cavity, in the first frame of the middle slice

    @property
    def end_diastolic_volume(self) -> float:
        return float(self.volumes.max())

    @property
    def end_systolic_volume(self) -> float:
        return float(self.volumes.min())

    @property
    def ejection_fraction(self) -> float:
        """In per cent."""
        return 100 * (1 - self.end_systolic_volume / self.end_diastolic_volume)


@dataclass(frozen=True)
class _Heart:
    """A truncated ellipsoid that shortens towards a still apex. Its wall keeps its volume."""

    radius: float
    length: float  # of the cavity
    thickness: float
    base: float  # its depth in the stack at end-diastole
    ejection: float

    def section(self, depth: Array, squeeze: float) -> tuple[Array, Array, Array]:
        """Inner and outer radii, and how far below the base this tissue lies at end-diastole."""
        stretch, tip = 1 - 0.25 * self.ejection * squeeze, self.length + 0.7 * self.thickness
        below = tip - (self.base + tip - depth) / stretch
        widest = 0.25 * self.length
        inner = self.radius**2 * (1 - ((below - widest) / (self.length - widest)) ** 2).clip(0)
        outer = (self.radius + self.thickness) ** 2 * (1 - ((below - widest) / (tip - widest)) ** 2).clip(0)
        cavity = inner * (1 - self.ejection * squeeze) / stretch
        return np.sqrt(cavity), np.sqrt(cavity + (outer - inner) / stretch), below

    def volumes(self, squeeze: float) -> tuple[float, float]:
        """Of the cavity and the wall, in mL."""
        depths, step = np.linspace(self.base, self.base + 2 * self.length, 4000, retstep=True)
        inner, outer, below = self.section(depths, squeeze)
        closed = 1 - (below < _OUTFLOW_DEPTH) * _OUTFLOW_HALF_ANGLE / np.pi
        weights = np.pi * step * (below >= 0) / 1000
        return float(inner**2 @ weights), float((outer**2 - inner**2) * closed @ weights)


class _Chest:
    """One heart among its neighbours."""

    def __init__(self, heart: _Heart, canvas: Canvas) -> None:
        rng = canvas.rng
        self.heart, self.canvas, self.pixel = heart, canvas, float(canvas.spacing[0])
        self.septum, self.lean = rng.uniform(0, 2 * np.pi), rng.normal(0, 0.04, 2)
        self.lobes, self.phases = rng.uniform(0, [0.06, 0.025]), rng.uniform(0, 2 * np.pi, 2)
        self.ridges, self.ridge_sizes = rng.uniform(1.1, 5.2, 12), rng.uniform(0.7, 1.5, 12)
        self.texture, self.mesh = 1 + 0.05 * canvas.field(5.0), rng.uniform(0, 3.5)

    def draw(self, depth: float, squeeze: float) -> tuple[Array, Array]:
        """The signal and the labels in a thin plane."""
        heart, pixel = self.heart, self.pixel
        inner, outer, below = map(float, heart.section(np.array(depth), squeeze))
        centre = self.canvas.middle + self.lean * (depth - 60) + 2 * squeeze * heading(self.septum)
        rows, columns = np.ix_(*(axis - at for axis, at in zip(self.canvas.axes, centre, strict=True)))
        plane = ((rows + 1j * columns) * np.exp(-1j * self.septum)).astype(np.complex64)  # the septum is at 0
        angle = np.angle(plane)
        lobed = 1 + sum(self.lobes[k] * np.cos((k + 2) * angle + float(self.phases[k])) for k in range(2))
        plane = plane * np.float32(np.sqrt(1 + self.lobes @ self.lobes / 2)) / np.float32(lobed)  # same areas
        radius, level = abs(plane), below / heart.length
        light = painted(np.full(radius.shape, _LUNG), (0.9 * outer - plane.imag) / pixel, _LIVER)
        light = painted(light, (58 - plane.real) / pixel, _FAT)
        if level < 1.25:
            fat = 5 * np.cos(angle + 1.3) + 6 * max(level - 0.7, 0) + 9 * (below < 0)
            light = painted(light, (radius - outer - fat) / pixel, _FAT)
        if level < 0.85:
            size = (outer + 4) * (1 - 0.2 * squeeze) * min(1.0, 1.5 - level)
            right = (abs(plane - 0.75 * outer) - size) / pixel
            light = painted(painted(light, right - 2.5 / pixel, _MUSCLE), right, 0.95 * _BLOOD)
        if below < 0:  # the atrium, which fills as the ventricle empties, and the aorta
            atrium = (abs(plane + 3) - heart.radius * (0.75 + 0.1 * squeeze)) / pixel
            light = painted(painted(light, atrium - 1.8 / pixel, _MUSCLE), atrium, 0.9 * _BLOOD)
            return painted(light, (abs(plane - 22) - 12) / pixel, _BLOOD), np.zeros(radius.shape, np.uint8)
        labels = np.where(radius < inner, 1, 2 * (radius < outer)).astype(np.uint8)
        if outer > 0:
            light = painted(light, (radius - outer) / pixel, _MUSCLE)
        if below < _OUTFLOW_DEPTH:
            outflow = np.maximum((abs(angle) - _OUTFLOW_HALF_ANGLE) * radius, radius - outer - 1)
            light = painted(light, outflow / pixel, _BLOOD)
            labels[(outflow < 0) & (labels == 2)] = 0
        if inner > 0:
            blood = np.maximum(radius - inner, -self._muscles(plane, inner, level, squeeze))
            # Off the septum lies a mesh of trabeculae finer than a pixel, which systole wrings out.
            mesh = self.mesh * min(2 * level, 1) * (1 - np.cos(angle)) / 2
            light = painted(light, blood / pixel, _MUSCLE + (0.5 - 0.3 * squeeze) * (_BLOOD - _MUSCLE))
            light = painted(light, np.maximum(blood, radius - inner + mesh) / pixel, _BLOOD)
        return light, labels

    def _muscles(self, plane: Array, inner: float, level: float, squeeze: float) -> Array:
        """The distance to the papillary muscles and trabeculae, which crowd against the wall in systole."""
        papillary = 0.19 * self.heart.radius * np.sqrt(max(1 - ((level - 0.5) / 0.28) ** 2, 0))
        sizes = np.r_[papillary, 0.9 * papillary, self.ridge_sizes * np.clip(3 * level - 0.5, 0, 1)]
        gaps = np.r_[[4 * (0.6 - level) - 1.5 * squeeze] * 2, -0.3 * sizes[2:]]
        places = (inner - sizes - gaps).clip(0) * np.exp(1j * np.r_[2.2, 4.1, self.ridges])
        distance = np.full(plane.shape, 99, np.float32)
        for place, size in zip(places[sizes > 0].tolist(), sizes[sizes > 0].tolist(), strict=True):
            np.minimum(distance, abs(plane - place) - size, out=distance)
        return distance


def short_axis_cine(
    seed: int = 0,
    frames: int = 16,
    *,
    ejection_fraction: float | None = None,
    noise: float = 0.04,
    shading: float = 0.25,
    pixel: float = 1.5,
    slice_spacing: float = 10.0,
) -> ShortAxisCine:
    """One heartbeat from end-diastole. The seed sets the heart's size, shape and pose.

    ejection_fraction: in per cent; by default the seed's, from 25 to 68.
    noise: its standard deviation, as a share of the blood's signal.
    shading: how much the coil's gain changes, as a share, over 50 mm.
    """
    from scipy.ndimage import gaussian_filter

    rng, frames = np.random.default_rng(whole_number(seed, "seed", 0)), whole_number(frames, "frames", 1)
    own = rng.uniform(25, 68)
    ejection = own if ejection_fraction is None else ejection_fraction
    if not (0 <= ejection <= 85 and noise >= 0 and 0.5 <= pixel <= 4 and 2 <= slice_spacing <= 20):
        raise InputError(
            "ejection_fraction must be from 0 to 85, pixel from 0.5 to 4, slice_spacing from 2 to 20, "
            "and noise at least 0."
        )
    radius, length, thickness, base = rng.uniform([22, 74, 6.5, 8], [31, 90, 11, 18])
    heart = _Heart(radius, length, thickness, base, ejection / 100)
    size, slices = round(_FIELD / pixel), int(130 / slice_spacing)
    canvas = Canvas((size, size), np.full(2, pixel), _FIELD / 2 + rng.uniform(-4, 4, 2), rng)
    chest = _Chest(heart, canvas)
    phase = np.arange(frames) / frames
    squeezes = np.sin(np.pi / 2 * np.interp(phase, [0, 0.375, 0.7, 0.85, 1], [0, 1, 0.3, 0.25, 0])) ** 2
    light = np.zeros((frames, slices, size, size))
    labels = np.zeros(light.shape, np.uint8)
    for frame, number, layer in np.ndindex(frames, slices, _LAYERS):
        depth = slice_spacing * (number + 0.8 * (layer - _LAYERS // 2) / _LAYERS)
        signal, marks = chest.draw(depth, float(squeezes[frame]))
        light[frame, number] += signal / _LAYERS
        if layer == _LAYERS // 2:
            labels[frame, number] = marks
    distance, angle = canvas.polar()
    gain = np.exp(shading * distance / 50 * np.cos(angle - rng.uniform(0, 2 * np.pi))) * chest.texture
    light = gaussian_filter(light * gain, (0, 0, 0.6, 0.6))
    light = np.hypot(light + rng.normal(0, noise, light.shape), rng.normal(0, noise, light.shape))
    axes = [Axis("t", _BEAT / frames, "s"), Axis("z", slice_spacing, "mm")]
    axes += [Axis(name, pixel, "mm") for name in "yx"]
    scan = Scan.from_axes(np.uint16(400 * light), "short-axis cine", axes, frame_times=_BEAT * phase)  # type: ignore[arg-type]
    volumes = np.array([heart.volumes(squeeze)[0] for squeeze in squeezes])
    start = Template.circle(canvas.middle + rng.uniform(-3, 3, 2), radius * rng.uniform(0.7, 1))
    return ShortAxisCine(scan, labels, volumes, _DENSITY * heart.volumes(0)[1], start)
