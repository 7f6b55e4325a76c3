"""A simulated time-lapse of cells that move, grow, divide and disappear, with its truth."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from ..core.errors import Array, InputError, whole_index, whole_number
from ..core.rotations import plane_turn
from .cells import (
    BACKGROUND,
    BRIGHTNESS,
    Cells,
    Grain,
    Labelling,
    Patch,
    RoughLabelling,
    canvas_for,
    photographed,
    shading,
)
from .checks import check_range, checked_spacing
from .drawing import Canvas

if TYPE_CHECKING:
    import pandas as pd

_PINCHING = 5  # frames from a round mother to two daughters
_BUMP = 0.93  # cells press this close, as a share of the distance at which they would just meet
_TEXTURE, _CAMOUFLAGE = 0.1, 0.3


@dataclass(frozen=True, eq=False, repr=False)
class Colony:
    """Coordinates are physical: index × `spacing`. In a blank frame the cells are unseen, but still there."""

    image: Array  # frames first
    spacing: tuple[float, ...]  # of the spatial axes
    labels: Array  # frames first; daughters get new ids
    rough: Array  # rough labels of the first frame
    truth: "pd.DataFrame"  # indexed by (id, frame): size, (z,) y, x
    parents: dict[int, int]  # each daughter's mother
    events: "pd.DataFrame"  # frame, event, id: the first frame without that id; id 0 for a blank frame

    def __repr__(self) -> str:
        return f"<Colony: {self.labels.max()} cells in {len(self.image)} {len(self.spacing)}-D frames>"


def growing_colony(
    frames: int = 20,
    count: int = 6,
    ndim: int = 2,
    seed: int = 0,
    *,
    speed: float = 1.5,
    growth: float = 0.02,
    divisions: int = 1,
    disappearances: int = 1,
    blank: Iterable[int] = (),
    noise: float = 0.1,
    camouflaged: bool = False,
    radius: float = 10.0,
    blur: float = 1.0,
    spacing: Sequence[float] | float | None = None,
) -> Colony:
    """`count` cells that drift `speed` pixels, and gain about the share `growth` of their size, in a frame.

    They bump into each other and stay inside the image. Each division or disappearance befalls a different
    one of the first cells. The `blank` frames show no cells. `camouflaged` cells have the brightness and
    the texture of the static background. The other arguments are those of `nuclei_field`.
    """
    import pandas as pd

    frames, count = whole_number(frames, "frames", 1), whole_number(count, "count", 1)
    rng, physical = np.random.default_rng(whole_number(seed, "seed", 0)), checked_spacing(spacing, ndim)
    check_range(2, np.inf, radius=radius)
    check_range(0, np.inf, speed=speed, noise=noise, blur=blur)
    check_range(-0.5, 0.5, growth=growth)
    if not isinstance(blank, Iterable):
        raise InputError(f"blank must be a list of frame numbers; got {blank!r}.")
    blanks = {whole_index(frame, frames, "blank") % frames for frame in blank}
    fates = _fates(frames, count, divisions, disappearances, rng)
    unit, swelling = physical.min(), max(1 + growth, 1) ** (frames / ndim)
    if swelling > 5:
        raise InputError(f"growth={growth} for {frames} frames would widen the cells over fivefold.")
    # The spare room lets even a lone cell divide.
    canvas = canvas_for(count + 3, radius * swelling, 0.45**ndim, physical / unit, rng)
    living, grain = _Living(count, radius, speed, growth, fates, canvas), Grain.random(radius, canvas)
    ground = np.full(canvas.shape, BACKGROUND)
    if camouflaged:
        ground += BRIGHTNESS * (1 + _CAMOUFLAGE * canvas.field(grain.length)).clip(0)
    shade, rough = shading(canvas), RoughLabelling(canvas, radius)
    images, labels, rows = [], [], []
    for frame in range(frames):
        living.advance(frame)
        lobes, owners = living.lobes(frame)
        light, truth, walls = ground.copy(), Labelling(canvas), lobes.walls(lobes.near())
        for row, label in enumerate(living.ids.tolist()):
            own = np.flatnonzero(owners == row).tolist()
            patches = [lobes.patch(lobe, walls[lobe], radius, canvas) for lobe in own]
            for lobe, patch in zip(own, patches, strict=True):
                level, texture = (BRIGHTNESS, _CAMOUFLAGE) if camouflaged else (living.levels[row], _TEXTURE)
                inner = BACKGROUND + level * (1 + texture * grain.on(lobes, lobe, patch, canvas)).clip(0)
                light[patch.box] += patch.cover * (inner - ground[patch.box])
                truth.add(label, patch)
                if frame == 0:
                    rough.add(label, patch)
            rows.append((label, frame, *_measured(patches, unit)))
        images.append(
            photographed(shade * (ground if frame in blanks else light).clip(0), blur, noise, canvas)
        )
        labels.append(truth.labels())
    events = [(frame, event, label) for label, (frame, event) in fates.items()]
    events += [(frame, "blank", 0) for frame in blanks]
    table = pd.DataFrame(rows, columns=["id", "frame", "size", *"zyx"[-ndim:]])
    return Colony(
        image=np.array(images),
        spacing=tuple(physical.tolist()),
        labels=np.array(labels),
        rough=rough.labels,
        truth=table.set_index(["id", "frame"]).sort_index(),
        parents=living.parents,
        events=pd.DataFrame(sorted(events), columns=["frame", "event", "id"]),
    )


def _fates(
    frames: int, count: int, divisions: int, disappearances: int, rng: np.random.Generator
) -> dict[int, tuple[int, str]]:
    """For each id that ends, the first frame without it, and why."""
    events = ["division"] * whole_number(divisions, "divisions", 0)
    events += ["disappearance"] * whole_number(disappearances, "disappearances", 0)
    if len(events) > count or (events and frames < 2):
        raise InputError(
            f"divisions and disappearances need a cell each, and two frames; got {len(events)} of them, "
            f"with count={count} and frames={frames}."
        )
    times = np.rint(rng.uniform(0.35, 0.75, len(events)) * frames).clip(1, frames - 1)
    ids = 1 + rng.permutation(count)[: len(events)]
    return {int(label): (int(time), event) for label, time, event in zip(ids, times, events, strict=True)}


def _measured(patches: list[Patch], unit: float) -> tuple[float, ...]:
    sizes = [patch.size for patch in patches]
    centre = np.average([patch.centre for patch in patches], 0, sizes)
    return sum(sizes) * unit ** len(centre), *(centre * unit)


class _Living:
    """The cells of the current frame, one to a row."""

    def __init__(
        self,
        count: int,
        radius: float,
        speed: float,
        growth: float,
        fates: dict[int, tuple[int, str]],
        canvas: Canvas,
    ) -> None:
        self._canvas, self._fates, self._speed, self._count = canvas, fates, speed, count
        self._cells, rng = Cells.random(count, radius, canvas), canvas.rng
        self._cells.centres[:] = canvas.middle + 0.7 * (self._cells.centres - canvas.middle)
        self._headings = rng.standard_normal(self._cells.centres.shape)
        self._rates = growth * rng.uniform(0.7, 1.3, count)
        self._spins = rng.normal(0, 0.04, count)
        self.ids, self.levels = np.arange(1, count + 1), BRIGHTNESS * rng.lognormal(0, 0.15, count)
        self.parents: dict[int, int] = {}

    def advance(self, frame: int) -> None:
        if frame:
            self._move()
            self._meet_fates(frame)
        self._settle(frame, _BUMP if frame else 1.2)

    def lobes(self, frame: int) -> tuple[Cells, Array]:
        """The shapes to draw, and each one's row. A dividing cell is two copies of itself, drawing apart."""
        from scipy.special import betainc

        progress = np.zeros(len(self.ids))
        for row, label in enumerate(self.ids.tolist()):
            end, event = self._fates.get(label, (0, ""))
            if event == "division":
                progress[row] = max(0, 1 - (end - frame) / min(_PINCHING, end))
        owners = np.repeat(np.arange(len(progress)), 1 + (progress > 0))
        lobes, apart = self._cells.take(owners), _BUMP * progress[owners]
        ndim = lobes.centres.shape[1]
        # Two balls, cut where they meet, hold this many times one ball; shrinking them conserves the size.
        held = 1 + betainc(0.5, (ndim + 1) / 2, apart**2)
        semiaxes = lobes.semiaxes / held[:, None] ** (1 / ndim)
        sides = np.where(np.diff(owners, prepend=-1) == 0, 1, -1)
        centres = lobes.centres + (sides * apart * semiaxes[:, 0])[:, None] * lobes.frames[:, 0]
        return replace(lobes, centres=centres, semiaxes=semiaxes), owners

    def _move(self) -> None:
        cells, rng = self._cells, self._canvas.rng
        self._headings += rng.normal(0, 0.25, self._headings.shape)
        self._headings /= np.linalg.norm(self._headings, axis=1, keepdims=True)
        cells.centres[:] += self._speed * self._headings
        stretch = rng.normal(0, 0.01, cells.semiaxes.shape)
        stretch += np.log1p(self._rates)[:, None] / stretch.shape[1] - stretch.mean(1, keepdims=True)
        cells.semiaxes[:] *= np.exp(stretch)
        cells.phases[:] += rng.normal(0, 0.2, cells.phases.shape)
        for axes, spin in zip(cells.frames, self._spins, strict=True):
            axes[:, -2:] = axes[:, -2:] @ plane_turn(spin)

    def _meet_fates(self, frame: int) -> None:
        ending = {label: event for label, (end, event) in self._fates.items() if end == frame}
        lobes, owners = self.lobes(frame)
        copies = [{"division": 2, "disappearance": 0, "": 1}[ending.get(int(at), "")] for at in self.ids]
        rows = np.repeat(np.arange(len(copies)), copies)
        self._cells, self.ids = self._cells.take(rows), self.ids[rows]
        self._headings, self._rates = self._headings[rows], self._rates[rows]
        self._spins, self.levels = self._spins[rows], self.levels[rows]
        for mother in np.flatnonzero(np.equal(copies, 2)):
            daughters, halves = np.flatnonzero(rows == mother), lobes.take(owners == mother)
            self._cells.centres[daughters], self._cells.semiaxes[daughters] = halves.centres, halves.semiaxes
            self._headings[daughters] = np.outer([-1, 1], halves.frames[0, 0])
            for row in daughters:
                self._count += 1
                self.parents[self._count], self.ids[row] = int(self.ids[row]), self._count

    def _settle(self, frame: int, contact: float) -> None:
        """Push the cells out of each other and off the border; they head on the way they were pushed."""
        start = self._cells.centres.copy()
        for _ in range(30):
            lobes, owners = self.lobes(frame)
            pairs = lobes.near()
            moves = lobes.pushes(pairs[owners[pairs[:, 0]] != owners[pairs[:, 1]]], contact)
            margin = 1.1 * lobes.semiaxes.max(1, keepdims=True) + 2
            moves += (lobes.centres + moves).clip(margin, 2 * self._canvas.middle - margin) - (
                lobes.centres + moves
            )
            np.add.at(self._cells.centres, owners, moves)
            if abs(moves).max(initial=0) < 0.01:
                break
        if frame and self._speed:
            self._headings += (self._cells.centres - start) / self._speed
