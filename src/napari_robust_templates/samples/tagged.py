"""A simulated tagged cardiac cine, with the motion that made it."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from ..core.errors import Array, InputError, finite_array, whole_index, whole_number
from ..io.scan import Axis, Scan
from .heart_motion import Wall

_FINE = 2  # samples to a pixel along each axis, before k-space is truncated
_BEAT = 0.9  # seconds
_MUSCLE = 1000  # the grey level of untagged myocardium
_TAG_DEPTH = 0.41  # how much one set of fresh tags darkens tissue on average
_RIGHT_VENTRICLE = 0.95, 1.2, 1.1  # an ellipse, in radii: how far left, half its height, half its width
BLANK_SECTOR = (-np.pi / 6, np.pi / 6)  # bearings: the lateral wall, at the right of the image


@dataclass(frozen=True, eq=False)
class TaggedHeart:
    """Points are (y, x) in pixels on the first frame, which is undeformed."""

    cine: Scan
    second: Scan | None  # with line tags, the series tagged along `angles[1]`
    myocardium: Array  # (y, x) or (z, y, x)
    centre: Array  # (2,) shared by all slices
    rv_insertion: Array  # (2,) the anterior one on the middle slice; in a long axis, the septum's base
    period: float  # pixels
    angles: tuple[float, float]  # radians: each set's phase grows along (y, x) = (sin, cos)
    phases: Array  # (frames,) shares of the cardiac cycle
    walls: tuple[Wall, ...] = field(repr=False)

    def paths(self, points: Array, slice: int = 0) -> Array:
        """(frames, n, 2) positions of points of the wall."""
        wall, (y, x) = self._wall(slice), _points(points).T
        return np.array([np.stack(wall.forward(y, x, phase), -1) for phase in self.phases])

    def origins(self, points: Array, frame: int, slice: int = 0) -> Array:
        """The inverse of `paths`: where points of the wall on this frame began."""
        wall, (y, x) = self._wall(slice), _points(points).T
        return np.stack(wall.cartesian(*wall.backward(y, x, self.phases[frame])), -1)

    def midwall(self, n: int, slice: int = 0) -> Array:
        wall = self._wall(slice)
        return wall.midwall(wall.bearings(n))

    def strain(self, points: Array, slice: int = 0) -> tuple[Array, Array]:
        """Green-Lagrange circumferential (or longitudinal) and radial strain, each (frames, n).

        Directions are taken about `centre` in a short axis, and along and across the midwall in a long one.
        """
        wall, points, step = self._wall(slice), _points(points), 1e-4
        if wall.long_axis:
            bearing = wall.polar(*points.T)[1]
            along = wall.midwall(bearing + step) - wall.midwall(bearing - step)
        else:
            along = (points - self.centre)[:, ::-1] * (1, -1)
        along = along / np.linalg.norm(along, axis=1, keepdims=True)

        def stretched(unit: Array) -> Array:
            change = self.paths(points + step * unit, slice) - self.paths(points - step * unit, slice)
            return np.asarray((((change / (2 * step)) ** 2).sum(-1) - 1) / 2)

        return stretched(along), stretched(along[:, ::-1] * (1, -1))

    def in_blank_sector(self, points: Array, slice: int = 0) -> Array:
        """Which points lose their tags in the frames named by `blank`."""
        return _in_blank_sector(self._wall(slice).polar(*_points(points).T)[1])

    def _wall(self, slice: int) -> Wall:
        return self.walls[whole_index(slice, len(self.walls), "slice")]


def tagged_heart(
    seed: int = 0,
    *,
    frames: int = 20,
    side: int = 160,
    period: float = 7.0,
    radius: float = 30.0,
    snr: float = 20.0,
    late_contrast: float = 0.35,
    squeeze: float = 1.0,
    twist: float = 6.0,
    view: str = "short_axis",
    lines: bool = False,
    slices: int | None = None,
    cycle: float = 1.0,
    blank: tuple[int, int] | None = None,
    pixel_size: float = 1.0,
) -> TaggedHeart:
    """A beating left ventricle with a weak, late sector, among a right ventricle, chest, liver and lung.

    `radius` is the midwall's, in pixels. `snr` is untagged muscle over the noise's standard deviation.
    Tags fade to `late_contrast` of their first depth by the last frame. `squeeze` scales contraction and
    drift. `twist` is the peak rotation in degrees, anticlockwise on the screen; a stack runs from -0.6 of
    it at the base to 1.5 at the apex. `cycle` is the share of a beat that is imaged. `blank` gives the
    first and last frames, inclusive, in which `BLANK_SECTOR` has no tags. `pixel_size` is in millimetres.
    """
    whole_number(frames, "frames", 1)
    whole_number(side, "side", 16)
    if view not in ("short_axis", "long_axis"):
        raise InputError(f"view must be 'short_axis' or 'long_axis', not {view!r}.")
    if slices is not None and view == "long_axis":
        raise InputError("slices needs the short-axis view.")
    if not (period > 0 and radius > 0 and snr > 0 and squeeze >= 0):
        raise InputError("period, radius and snr must be greater than zero, and squeeze at least zero.")
    if not (0 < cycle <= 1 and 0 <= late_contrast <= 1):
        raise InputError("cycle and late_contrast must lie between 0 and 1.")
    rng = np.random.default_rng(seed)
    wall = _random_wall(rng, side, float(radius), float(squeeze), twist, view == "long_axis")
    walls = (wall,) if slices is None else _stack(wall, whole_number(slices, "slices", 1))
    angle = rng.uniform(0, np.pi / 2)
    tags = _Tags(float(period), (angle, angle + np.pi / 2), tuple(rng.uniform(0, 2 * np.pi, 2).tolist()))
    phases = np.arange(frames) * (cycle / frames)
    fades = late_contrast ** np.linspace(0, 1, frames)
    coil = _coil(side, rng)
    axes = [Axis("t", _BEAT * cycle / frames, "second")]
    axes += [] if slices is None else [Axis("z", 10.0, "millimeter")]
    axes += [Axis(label, pixel_size, "millimeter") for label in "yx"]

    def series(sets: tuple[int, ...], name: str) -> Scan:
        planes = [
            [_acquired(fine) for fine in _magnetisation(each, side, tags, sets, phases, fades, blank)]
            for each in walls
        ]
        signal = coil * (np.array(planes[0]) if slices is None else np.stack(planes, 1))
        real, imaginary = rng.standard_normal((2, *signal.shape), np.float32) / snr
        data = np.rint(_MUSCLE * np.hypot(signal + real, imaginary)).clip(0, 65_535).astype(np.uint16)
        return Scan.from_axes(data, name, axes, frame_times=_BEAT * phases)

    masks = np.array([each.contains(*np.indices((side, side))) for each in walls])
    return TaggedHeart(
        cine=series((0,) if lines else (0, 1), "tagged heart"),
        second=series((1,), "tagged heart, across") if lines else None,
        myocardium=masks[0] if slices is None else masks,
        centre=np.array(wall.centre),
        rv_insertion=_insertion(walls[len(walls) // 2]),
        period=tags.period,
        angles=tags.angles,
        phases=phases,
        walls=walls,
    )


def tagged_cine(seed: int = 0) -> Scan:
    """One heartbeat in 20 short-axis frames, with grid tags 7 mm apart."""
    return tagged_heart(seed).cine


def _points(points: Array) -> Array:
    points = np.atleast_2d(finite_array(points, "points"))
    if points.ndim != 2 or points.shape[1] != 2:
        raise InputError(f"points must have shape (n, 2), not {points.shape}.")
    return points


def _random_wall(
    rng: np.random.Generator, side: int, radius: float, squeeze: float, twist: float, long_axis: bool
) -> Wall:
    y, x = (side / 2 + radius * (rng.uniform(-0.1, 0.1, 2) + np.array([-0.6 * long_axis, 0.25]))).tolist()
    heading, reach = rng.uniform(0, 2 * np.pi), rng.uniform(0.04, 0.09) * radius * squeeze
    return Wall(
        centre=(y, x),
        radius=radius,
        long_axis=long_axis,
        ripples=tuple(rng.uniform(0, 2 * np.pi, 4).tolist()),
        thickness=rng.uniform(0.33, 0.39),
        weak=rng.uniform(np.pi if long_axis else 0, 2 * np.pi),
        systole=rng.uniform(0.33, 0.4),
        squeeze=squeeze,
        turn=0.0 if long_axis else float(np.radians(twist)),
        drift=(float(reach * np.sin(heading)), float(reach * np.cos(heading))),
    )


def _stack(wall: Wall, slices: int) -> tuple[Wall, ...]:
    return tuple(
        replace(wall, radius=wall.radius * (1 - 0.3 * depth**2), turn=wall.turn * (2.1 * depth - 0.6))
        for depth in np.linspace(0, 1, slices).tolist()
    )


def _in_blank_sector(bearing: Array) -> Array:
    first, last = BLANK_SECTOR
    return np.asarray(np.cos(bearing - (first + last) / 2) > np.cos((last - first) / 2))


def _right_ventricle(wall: Wall, distance: Array, bearing: Array) -> Array:
    """Under 1 inside the right ventricle's outer border."""
    left, height, width = _RIGHT_VENTRICLE
    up, right = distance * np.sin(bearing) / wall.radius, distance * np.cos(bearing) / wall.radius
    return np.asarray(
        np.sqrt((up / (0.8 if wall.long_axis else height)) ** 2 + ((right + left) / width) ** 2)
    )


def _insertion(wall: Wall) -> Array:
    bearing = wall.bearings(2)[:1] if wall.long_axis else np.linspace(np.pi / 4, np.pi, 500)
    outer = wall.borders(bearing)[1]
    best = np.abs(_right_ventricle(wall, outer, bearing) - 0.94).argmin()
    return np.stack(wall.cartesian(outer, bearing), -1)[best]


@dataclass(frozen=True)
class _Tags:
    period: float
    angles: tuple[float, float]
    offsets: tuple[float, ...]

    def depth(self, y: Array, x: Array, sets: tuple[int, ...]) -> Array:
        """How much magnetisation 1-2-1 SPAMM of 90° in all removes: narrow dark lines."""
        left = np.ones_like(y)
        for each in sets:
            down, right = (2 * np.pi / self.period * float(f(self.angles[each])) for f in (np.sin, np.cos))
            left = left * np.cos(np.pi / 4 * (1 + np.cos(down * y + right * x + self.offsets[each])))
        return np.asarray(1 - left)


def _surroundings(wall: Wall, y: Array, x: Array) -> Array:
    """The brightness of still tissue. It runs on beneath the heart, so that the wall always touches it."""
    down, right = (y - wall.centre[0]) / (wall.radius * wall.aspect), (x - wall.centre[1]) / wall.radius
    liver = np.hypot((down - 1.75) / 1.15, (right + 0.7) / 1.9) < 1
    chest = -0.85 * down - 0.4 * right + 0.07 * (0.4 * down - 0.85 * right) ** 2
    if wall.long_axis:
        chest = 0.3 * down + 0.8 * right + 0.12 * down**2
    layers = np.select([chest > 2.1, chest > 1.7, chest > 0.82, liver], [0, 1.5, 0.9, 1.1], 0.07)
    return layers.astype(np.float32)


def _magnetisation(
    wall: Wall,
    side: int,
    tags: _Tags,
    sets: tuple[int, ...],
    phases: Array,
    fades: Array,
    blank: tuple[int, int] | None,
) -> Iterator[Array]:
    """Each frame on the fine grid."""
    y, x = np.indices((side * _FINE,) * 2, np.float32) / _FINE
    still = _surroundings(wall, y, x)
    still_tags = still * tags.depth(y, x, sets)
    mean_depth = 1 - (1 - _TAG_DEPTH) ** len(sets)
    # Only the heart moves, and it is a small part of a scanner's frame.
    spare = float(np.hypot(*wall.drift)) + 2
    near = (np.abs(y - wall.centre[0]) < 1.4 * wall.radius * wall.aspect + spare) & (
        np.abs(x - wall.centre[1] + 0.4 * wall.radius) < 1.8 * wall.radius + spare
    )
    y, x = y[near], x[near]
    for frame, (phase, fade) in enumerate(zip(phases.tolist(), fades.tolist(), strict=True)):
        image = still - fade * still_tags
        distance, bearing = wall.backward(y, x, phase)
        inner, outer = wall.borders(bearing)
        # The right ventricle's free wall closes on the septum.
        distance = distance + 0.3 * wall.squeeze * wall.contraction(phase) * np.maximum(distance - outer, 0)
        right = _right_ventricle(wall, distance, bearing)
        heart = (distance <= outer) | (right < 1)
        muscle = (distance >= inner) & ((distance <= outer) | (right > 0.88))
        muscle &= wall.below_base(distance, bearing)
        fresh = tags.depth(*wall.cartesian(distance, bearing), sets)
        depth = fresh
        if blank is not None and blank[0] <= frame <= blank[1]:
            depth = np.where(_in_blank_sector(bearing), mean_depth, fresh)
        # Flow mixes the blood's tags away, and brings in blood that was never tagged.
        unmixed, stale = float(np.exp(-phase / 0.025)), float(np.exp(-phase / 0.2))
        blood = (1.25 - 0.25 * stale) * (1 - fade * (unmixed * fresh + (1 - unmixed) * stale * mean_depth))
        image[near] = np.where(heart, np.where(muscle, 1 - fade * depth, blood), image[near])
        yield image


def _acquired(fine: Array) -> Array:
    """Keep the middle of k-space, with the mild filter that scanners use against ringing."""
    from scipy import fft

    side = len(fine) // _FINE
    rows, columns = np.rint(fft.fftfreq(side) * side).astype(int), np.arange(side // 2 + 1)
    down, across = (0.8 + 0.2 * np.cos(2 * np.pi * k / side) for k in (rows, columns))
    kept = fft.fft(fft.rfft(fine)[:, : len(columns)], axis=0)[rows] * np.outer(down, across)
    return np.asarray(fft.irfft2(kept, (side, side)) / _FINE**2, np.float32)


def _coil(side: int, rng: np.random.Generator) -> Array:
    """Brightest towards a coil on the chest, and 1 in the middle."""
    y, x = np.indices((side, side)) / side - 0.5
    slope = rng.uniform(0.3, 0.7, 2)
    return np.asarray(np.exp(-slope[0] * y - 0.6 * slope[1] * x - 0.4 * (y * y + x * x)), np.float32)
