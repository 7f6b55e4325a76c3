"""Follow the cavity from the start, through the cycle and from slice to slice, until it is lost."""

from collections.abc import Iterator

import numpy as np

from ..core.errors import Array
from .cavity import Cavity, find_cavity
from .inputs import LEAST_RADIUS
from .options import VentricleEdit
from .rings import polar
from .stack import ShortAxisStack

Place = tuple[int, int]  # a frame and a slice
_LEAST_CONTRAST = 0.3  # of the start's; a fainter pool fills too little of the slice's thickness
_LEAST_ENCLOSED = 0.45
_FEW_FRAMES = 8  # with fewer, the cavity may have shrunk out of reach since the last one


def pins_at(stack: ShortAxisStack, edits: tuple[VentricleEdit, ...], place: Place, wall: str) -> Array:
    points = [e.point for e in edits if e.point and (e.frame, e.slice) == place and e.wall == wall]
    return stack.to_flat(np.reshape(points, (-1, 2)))


def plane_at(stack: ShortAxisStack, place: Place) -> Array:
    """Scaled to the start's plane, so that nothing depends on the image's gain or offset."""
    first = stack.crop[stack.first].astype(float)
    low, high = first[np.isfinite(first)].min(), first[np.isfinite(first)].max()
    plane = (stack.crop[place].astype(float) - low) / (high - low)
    return np.where(abs(plane) < 1e6, plane, np.nan).astype(np.float32)


def is_blank(plane: Array) -> bool:
    """Whether it is missing, constant or only noise: anatomy makes nearby pixels alike."""
    if np.isfinite(plane).mean() < 0.25:
        return True
    plane = plane.clip(*np.nanquantile(plane, [0.005, 0.995]))  # a hot pixel would pass for noise
    steps = (plane[2:] - plane[:-2]).ravel()
    steps = steps[np.isfinite(steps)]
    return not (steps.size and np.mean(steps**2) < 1.6 * np.nanvar(plane))


class Follower:
    def __init__(self, stack: ShortAxisStack, edits: tuple[VentricleEdit, ...], periodic: bool) -> None:
        self.stack, self.edits, self.periodic = stack, edits, periodic
        self.found: dict[Place, Cavity] = {}
        self.blank = np.zeros(stack.shape, bool)
        self.rejected = {edit.slice for edit in edits if edit.point is None}
        self.contrast, self.ceiling = 0.0, np.inf  # the start's; the greatest radius in the current slice

    def follow(self, low: int, high: int) -> Iterator[None]:
        """Fills `found` and `blank` for those slices, pausing after each plane."""
        frame, middle = first = self.stack.first
        for number in range(low, high + 1):
            self.blank[:, number] = [is_blank(plane_at(self.stack, (t, number))) for t in self._frames]
            yield
        if (cavity := self._first()) is None:
            return
        self.found[first], self.contrast = cavity, cavity.contrast
        yield from self._through_time(frame, middle, None)
        for numbers in (range(middle + 1, high + 1), range(middle - 1, low - 1, -1)):
            guide, misses = middle, 0
            for number in numbers:
                pinned = any(edit.point and edit.slice == number for edit in self.edits)
                if number in self.rejected or self.blank[:, number].all() or (misses > 1 and not pinned):
                    continue
                if (frame_found := self._enter(number, guide)) is None:
                    misses += 2 if self._tapers(guide) else 1
                    yield
                    continue
                yield from self._through_time(frame_found, number, guide)
                guide, misses = number, 0

    @property
    def _frames(self) -> range:
        return range(self.stack.shape[0])

    def _find(self, place: Place, centre: Array, radius: float, reach: float) -> Cavity | None:
        pins = pins_at(self.stack, self.edits, place, "inner")
        if len(pins):
            radius = (radius + float(polar(pins, centre)[0].mean())) / 2
        return find_cavity(plane_at(self.stack, place), self.stack.spacing, centre, radius, reach, pins)

    def _first(self) -> Cavity | None:
        """The start is rough, so several sizes compete."""
        place, centre, radius = self.stack.first, self.stack.start[:2], float(self.stack.start[2])
        tries = [self._find(place, centre, scale * radius, 0.7) for scale in (1, 0.7, 1.4)]
        tries = [self._find(place, own.centre, own.size, 0.4) for own in tries if own]
        around = [own for own in tries if own and np.linalg.norm(own.centre - centre) < own.size]
        return max(around, key=lambda own: own.quality, default=None)

    def _enter(self, number: int, guide: int) -> int | None:
        """Finds the cavity in a new slice, where it is pinned or else fullest. Returns that frame."""
        frames = [t for t in self._frames if (t, guide) in self.found and not self.blank[t, number]]
        frames.sort(key=lambda t: -self.found[t, guide].size)
        pinned = [e.frame for e in self.edits if e.point and e.slice == number and e.wall == "inner"]
        for frame in [*pinned, *frames[:2]]:
            near = self._nearest(frame, guide)
            self.ceiling = self._ceiling(number, guide)
            sizes = np.minimum(near.size * np.array([0.95, 0.65, 0.4]), 0.8 * self.ceiling)
            tries = [self._near((frame, number), near, size, 0.5) for size in np.unique(sizes).tolist()]
            if kept := [own for own in tries if own]:
                self.found[frame, number] = max(kept, key=lambda own: own.contrast * own.enclosed**2)
                return frame
        return None

    def _widest(self, number: int | None = None) -> float:
        """The cavity's greatest radius in that slice, or so far in any."""
        return max((own.size for (_, k), own in self.found.items() if number in (k, None)), default=0.0)

    def _tapers(self, number: int) -> bool:
        return self._widest(number) < 0.8 * self._widest()

    def _ceiling(self, number: int, guide: int) -> float:
        """Areas are concave along a ventricle. A larger pool is fat, or the whole heart against the lung."""
        step, last = int(np.sign(number - guide)), self._widest(guide)
        before = self._widest(guide - step) or self._widest(guide - 2 * step)
        if not before:  # the guide is the start, which may lie near the apex
            return np.inf
        expected, fullest = 2 * last**2 - before**2, self._widest() ** 2
        if last < before and last**2 < 0.12 * fullest:  # the apex's cap stands for what little is left
            return 0.0
        if self._tapers(guide) and last < before:
            return float(np.sqrt(max(expected + 0.2 * fullest, 0)))
        return float(np.sqrt(max(expected, last**2) + 0.4 * fullest))

    def _nearest(self, frame: int, number: int) -> Cavity:
        frames = (t for t in self._frames if (t, number) in self.found)
        return self.found[min(frames, key=lambda t: abs(t - frame)), number]

    def _through_time(self, first: int, number: int, guide: int | None) -> Iterator[None]:
        count = len(self._frames)
        for step in (1, -1):
            last = first
            for distance in range(1, count):
                frame = first + step * distance
                if not self.periodic and frame not in self._frames:
                    break
                place = (frame := frame % count), number
                if self.blank[place] or place in self.found:
                    continue
                # Each direction takes its half of the cycle, and then whatever the other one lost.
                if self.periodic and step == 1 and distance > count // 2:
                    break
                near = self.found[last, number]
                radius = near.size
                if guide is not None and (frame, guide) in self.found and (last, guide) in self.found:
                    change = self.found[frame, guide].size - self.found[last, guide].size
                    radius = float(np.clip(radius + change, 0.6 * radius, 1.5 * radius))
                cavity = self._near(place, near, radius, 0.4)
                if not cavity or count < _FEW_FRAMES:
                    tries = cavity, self._near(place, near, 0.7 * radius, 0.6)
                    cavity = max(filter(None, tries), key=lambda own: own.quality, default=None)
                if cavity:
                    self.found[place], last = cavity, frame
                yield

    def _near(self, place: Place, near: Cavity, radius: float, reach: float) -> Cavity | None:
        """The cavity there, if it could be the one that `near` is a section of."""
        cavity, pixel = self._find(place, near.centre, radius, reach), self.stack.pixel
        if cavity is None or len(pins_at(self.stack, self.edits, place, "inner")):
            return cavity
        larger = max(near.size, cavity.size)
        likely = (
            cavity.contrast > _LEAST_CONTRAST * self.contrast
            and cavity.enclosed > _LEAST_ENCLOSED
            and LEAST_RADIUS * pixel < cavity.size < 1.4 * max(near.size, radius) + 3 * pixel
            and cavity.size < self.ceiling
            and np.linalg.norm(cavity.centre - near.centre) < 0.4 * larger + pixel
        )
        return cavity if likely else None
