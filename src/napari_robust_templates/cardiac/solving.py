"""From a stack to its sections: follow the cavity, find the outer wall, settle the ends, and bridge gaps."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ..core.errors import Array
from ..core.results import Verdict
from ..core.running import Progress, Steps
from .bridging import borrow, smooth_slice, smoothed
from .ends import WHOLE, base_position, share_of, steadied, towards_apex
from .following import Follower, pins_at, plane_at
from .options import WALLS, VentricleEdit, VentricleOptions
from .rings import ANGLES, RAYS, polar, through_pins
from .sections import BLANK, FOUND, LOST, OUTSIDE, REJECTED, VALVE, VentricleSections
from .stack import ShortAxisStack
from .verdict import NO_CAVITY, Signs, judge
from .wall import Wall, find_wall


def solve(
    stack: ShortAxisStack,
    options: VentricleOptions,
    slices: tuple[int, int] | None,
    edits: tuple[VentricleEdit, ...],
) -> Steps[tuple[VentricleSections, Verdict]]:
    low, high = slices or (0, stack.shape[1] - 1)
    follower, planes = Follower(stack, edits, options.periodic), (stack.shape[0] + 1) * (high - low + 1)
    for done, _ in enumerate(follower.follow(low, high)):
        yield Progress("Following the cavity", 0.05 + 0.65 * min(done / planes, 1))
    if not follower.found:
        return VentricleSections.empty(stack.shape), Verdict((NO_CAVITY,))
    assembly = _Assembly(follower, options.periodic, low, high)
    for done, _ in enumerate(assembly.steps()):
        yield Progress("Finding the outer wall", 0.7 + 0.3 * min(done / (3 * (high - low + 1)), 1))
    return assembly.sections, judge(assembly.sections, assembly.signs, stack, slices)


class _Assembly:
    def __init__(self, follower: Follower, periodic: bool, low: int, high: int) -> None:
        self.follower, self.stack, self.periodic = follower, follower.stack, periodic
        shape, self.numbers = self.stack.shape, np.arange(self.stack.shape[1])
        self.allowed = (low <= self.numbers) & (self.numbers <= high)
        self.times = np.arange(shape[0]) + 0.0 if self.stack.times is None else self.stack.times
        self.sections, self.found = VentricleSections.empty(shape), np.zeros(shape, bool)
        self.found[tuple(np.transpose(list(follower.found)))] = True
        self.rejected = np.isin(self.numbers, list(follower.rejected))
        self.pinned = np.zeros(shape, bool)
        for edit in follower.edits:
            self.pinned[edit.frame, edit.slice] |= edit.point is not None
        self.signs = Signs(*np.zeros((5, *shape)))
        self.closed = np.ones((*shape, RAYS))  # 0 where the outflow tract opens the wall

    def steps(self) -> Iterator[None]:
        yield from self._walls()
        self._extent()
        yield from self._bridge()
        self._finish()

    def _walls(self) -> Iterator[None]:
        from scipy.ndimage import gaussian_filter1d

        cavities, sections, signs = self.follower.found, self.sections, self.signs
        scale = max(cavities.values(), key=lambda own: own.size * own.quality)

        def wall_in(number: int, frames: list[int], thickness: float | None) -> Wall:
            places = [(frame, number) for frame in frames]
            planes = [plane_at(self.stack, place) for place in places]
            pins = [pins_at(self.stack, self.follower.edits, place, "outer") for place in places]
            return find_wall(
                planes, self.stack.spacing, [cavities[p] for p in places], pins, scale, thickness
            )

        # The wall's usual thickness, from each slice's fullest frame, is the prior for all of them.
        present = {int(n): np.flatnonzero(self.found[:, n]).tolist() for n in self.numbers[self.found.any(0)]}
        thicknesses, weights = [], []
        for number, frames in present.items():
            frame = max(frames, key=lambda t: cavities[t, number].size)
            wall, fullest = wall_in(number, [frame], None), cavities[frame, number]
            thicknesses.append(np.median(wall.radii - fullest.radii))
            weights.append(fullest.size**2 * np.median(wall.muscle) ** 4 + 1e-300)
            yield
        usual = float(np.quantile(thicknesses, 0.5, weights=weights, method="inverted_cdf"))
        for number, frames in present.items():
            wall, own = wall_in(number, frames, usual), [cavities[frame, number] for frame in frames]
            at, inner = (frames, number), np.array([cavity.radii for cavity in own])
            sections.centres[at], sections.dents[at] = [c.centre for c in own], [c.dents for c in own]
            sections.radii[at] = np.stack([inner, wall.radii], 1)
            sections.errors[at] = np.column_stack([[cavity.error for cavity in own], wall.errors])
            ring, thick = np.median(wall.muscle, 1), np.median(wall.radii - inner, 1) / usual
            signs.muscular[at] = share_of(ring) * np.interp(thick, [0.45, 0.65], [0, 1])
            opened = wall.muscle < 0.65 * ring[:, None]
            self.closed[at] = 1 - gaussian_filter1d(opened + 0.0, 0.7, axis=1, mode="wrap")
            signs.seen[at], signs.opened[at] = wall.seen, opened.mean(1)
            yield
        # Lung is dark too, but has no outer edge.
        signs.muscular[:] *= np.interp(
            signs.seen / (np.median(signs.seen[self.found]) + 1e-9), [0.35, 0.6], [0, 1]
        )
        signs.muscular[self.pinned & self.found] = 1

    def _extent(self) -> None:
        """Sets the shares and the states."""
        muscular, blank = self.signs.muscular, self.follower.blank
        usable = self.found & ~self.rejected
        step = towards_apex(self.sections, self.found, muscular)
        self.sections = sections = replace(self.sections, towards_apex=step)
        # The base is measured from a wide slice that is ventricle throughout the cycle.
        areas = sections.areas[..., 0]
        worth = (muscular * self.signs.seen * usable).mean(0) ** 3 * areas.max(0) + 1e-300 * usable.any(0)
        firm = int(worth.argmax())
        depth = step * (self.numbers - firm)
        clear = self.allowed & ~self.rejected & ~blank
        base = np.array(
            [base_position(self.stack, sections, muscular[t], clear[t], t, firm) for t in range(len(clear))]
        )
        judged = usable[:, firm] & ~blank[:, (depth < 0) & (depth >= -base.max() - 1) & ~blank.all(0)].any(1)
        if judged.sum() >= 4:
            sizes = np.interp(self.times, self.times[usable[:, firm]], areas[usable[:, firm], firm])
            base = steadied(base, sizes, judged)
            errors = np.full((len(base), 1), 0.1)
            smooth = smoothed(self.times, base[:, None], errors, np.isfinite(base), self.periodic)[0][:, 0]
            base = smooth.clip(base.min(), base.max())
        elif judged.any():
            base = np.interp(self.times, self.times[judged], base[judged])
        shares = (base[:, None] + depth + 1).clip(0, 1)
        # Towards the apex, a plane counts if it or one beyond shows a cavity. Blank frames interpolate.
        last = np.where(usable, depth, 0).max(1)
        shown = ~blank[:, depth == last.max()][:, 0]
        last = np.rint(np.interp(self.times, self.times[shown], last[shown])) if shown.any() else last
        shares[(depth > last[:, None]) | (shares < 0.05) | ~self.allowed] = 0
        shares[self.pinned & usable] = 1
        sections.shares[:] = shares * usable.any()
        valve = (
            (depth < 0) & (depth < 1 - base[:, None]) & (muscular <= WHOLE) & (self.found | (shares < 0.95))
        )
        states = np.select([self.rejected, blank, valve, self.found], [REJECTED, BLANK, VALVE, FOUND], LOST)
        sections.states[:] = np.where((shares > 0) | self.rejected, states, OUTSIDE)

    def _bridge(self) -> Iterator[None]:
        sections = self.sections
        wanted = sections.shares > 0
        known = sections.states == FOUND
        have, whole = known.copy(), known.sum(0) >= max(4, 0.6 * len(known))
        for number in self.numbers[whole].tolist():
            self.signs.jumps[:, number] = smooth_slice(
                sections, number, self.times, known[:, number], self.periodic
            )
            have[:, number] = sections.states[:, number] != VALVE
            yield
        for frame, number in np.argwhere(wanted & ~have).tolist():
            if have[frame].any():
                borrow(sections, frame, number, have[frame])
                continue
            nearest = min(np.flatnonzero(have.any(1)), key=lambda t: abs(t - frame), default=None)
            if nearest is None:
                sections.shares[frame, number] = 0
                continue
            for values in (sections.centres, sections.radii, sections.dents):
                values[frame, have[nearest]] = values[nearest, have[nearest]]
            sections.errors[frame, have[nearest]] = 0.2 * sections.radii[frame, have[nearest]].mean(-1)
            if not have[nearest, number]:
                borrow(sections, frame, number, have[nearest])
        self.closed[~known] = 1

    def _finish(self) -> None:
        """Opens the wall at the outflow tract, and bends both walls back onto their pins."""
        sections, least = self.sections, 0.25 * self.stack.pixel
        inner, outer = sections.radii[:, :, 0], sections.radii[:, :, 1]
        np.maximum(inner, least, out=inner)
        depth = sections.towards_apex * self.numbers
        first = np.where(sections.shares > 0, depth, np.inf).min(1, keepdims=True)
        closed: Array = np.where((depth <= first + 1)[..., None], self.closed, 1)
        outer[:] = inner + closed * np.maximum(outer - inner, least)
        for frame, number in np.argwhere(self.pinned).tolist():
            for radii, wall in zip((inner, outer), WALLS, strict=True):
                pins = pins_at(self.stack, self.follower.edits, (frame, number), wall)
                bent = through_pins(radii[frame, number], sections.centres[frame, number], pins)
                radii[frame, number] = np.maximum(bent, least)
        np.maximum(outer, inner, out=outer)
        for edit in self.follower.edits:
            if edit.point and not self.rejected[edit.slice]:
                at = edit.frame, edit.slice
                distance, angle = polar(self.stack.to_flat(np.array(edit.point)), sections.centres[at])
                own = np.interp(angle, ANGLES, sections.radii[at][WALLS.index(edit.wall)], period=2 * np.pi)
                miss = abs(own - distance) / self.stack.pixel if sections.shares[at] else np.inf
                self.signs.misses[at] = max(self.signs.misses[at], miss)
        for values in (sections.radii, sections.centres, sections.errors, sections.dents):
            values[sections.shares == 0] = 0
