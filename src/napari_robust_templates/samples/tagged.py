"""A simulated tagged cardiac cine, with the motion that made it."""

from dataclasses import dataclass, field, replace

import numpy as np

from ..core.errors import Array, InputError, finite_array, whole_index, whole_number
from ..io.scan import Axis, Scan
from .heart_motion import Wall
from .tagged_signal import Tags, acquired, coil_gain, is_blank_sector, magnetisation, right_ventricle

_BEAT = 0.9  # seconds
_MUSCLE = 1000  # the grey level of untagged myocardium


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
        return is_blank_sector(self._wall(slice).polar(*_points(points).T)[1])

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
    first and last frames, inclusive, in which the lateral wall has no tags. `pixel_size` is in millimetres.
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
    tags = Tags(float(period), (angle, angle + np.pi / 2), tuple(rng.uniform(0, 2 * np.pi, 2).tolist()))
    phases = np.arange(frames) * (cycle / frames)
    fades = late_contrast ** np.linspace(0, 1, frames)
    coil = coil_gain(side, rng)
    axes = [Axis("t", _BEAT * cycle / frames, "second")]
    axes += [] if slices is None else [Axis("z", 10.0, "millimeter")]
    axes += [Axis(label, pixel_size, "millimeter") for label in "yx"]

    def series(sets: tuple[int, ...], name: str) -> Scan:
        planes = [
            [acquired(fine) for fine in magnetisation(each, side, tags, sets, phases, fades, blank)]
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


def _insertion(wall: Wall) -> Array:
    bearing = wall.bearings(2)[:1] if wall.long_axis else np.linspace(np.pi / 4, np.pi, 500)
    outer = wall.borders(bearing)[1]
    best = np.abs(right_ventricle(wall, outer, bearing) - 0.94).argmin()
    return np.stack(wall.cartesian(outer, bearing), -1)[best]
