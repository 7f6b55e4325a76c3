"""The result of `measure_ventricle`."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from ..core.blas import on_one_blas_thread
from ..core.errors import Array, InputError, whole_index, whole_number
from ..core.grid import Grid
from ..core.results import Result, Verdict
from ..core.running import Steps, finish
from ..core.units import MICRONS, length_ratio, unit_name
from ..posterior.summaries import interval, measurement_table
from ..shapes.meshing import ring
from ..shapes.raster import rasterise
from .inputs import checked_pin
from .measuring import enclosed_sizes
from .options import VentricleEdit, VentricleOptions
from .rings import points_of
from .sections import BLANK, FOUND, LOST, OUTSIDE, REJECTED, VALVE, VentricleSections
from .solving import solve
from .stack import ShortAxisStack

if TYPE_CHECKING:
    import pandas as pd

_MOST_VALUES = 2**25  # draws × frames
_STATES = {
    FOUND: "ok",
    OUTSIDE: "beyond the ventricle",
    BLANK: "blank; bridged",
    LOST: "lost; bridged",
    REJECTED: "rejected",
    VALVE: "partly beyond the base; bridged",
}


@dataclass(frozen=True, eq=False, repr=False)
class Ventricle(Result):
    """A left ventricle's walls and measurements. For research, not for diagnosis."""

    sections: VentricleSections
    verdict: Verdict
    stack: ShortAxisStack
    options: VentricleOptions
    slices: tuple[int, int] | None
    edits: tuple[VentricleEdit, ...]
    draws: int
    seed: int
    version: str

    def __repr__(self) -> str:
        rows = self.table.iterrows()
        values = ", ".join(f"{name} {row.estimate:.4g} {row.unit}" for name, row in rows)
        return f"<Ventricle: {values}; {''.join(f'{note} ' for note in self.notes)}{self.verdict}>"

    @property
    def notes(self) -> tuple[str, ...]:
        """What this stack cannot give, and why."""
        frames, slices = self.stack.shape
        notes = {
            "One slice gives areas, not volumes, ejection fraction or mass.": slices == 1,
            "One frame gives no ejection fraction.": frames == 1 and slices > 1,
            "With no unit of length there is no mass.": slices > 1 and self._unit[1] != "mL",
        }
        return tuple(note for note, holds in notes.items() if holds)

    @property
    def grid(self) -> Grid:
        """That of the plane which held the start."""
        return self.stack.grid

    @property
    def end_diastole(self) -> int:
        """The frame with the largest cavity."""
        return int(self._sizes[0, :, 0].argmax())

    @property
    def end_systole(self) -> int | None:
        """The frame with the smallest; None if there is only one."""
        return int(self._sizes[0, :, 0].argmin()) if self.stack.shape[0] > 1 else None

    @cached_property
    def table(self) -> "pd.DataFrame":
        """`table_at` for 95% intervals."""
        return self.table_at(0.95)

    def table_at(self, level: float) -> "pd.DataFrame":
        rows = ((name, values[0], values[1:], unit) for name, (values, unit) in self._measures.items())
        return measurement_table(rows, level)

    def values(self, measure: str) -> Array:
        """Each draw's value of a measure in `table`."""
        if not isinstance(measure, str) or measure not in self._measures:
            raise InputError(
                f"measure must be one of {', '.join(map(repr, self._measures))}; got {measure!r}."
            )
        return self._measures[measure][0][1:].copy()

    @cached_property
    def curve(self) -> "pd.DataFrame":
        """`curve_at` for 95% intervals."""
        return self.curve_at(0.95)

    def curve_at(self, level: float) -> "pd.DataFrame":
        """The cavity's volume (or one slice's area) in each frame, with a pointwise band."""
        import pandas as pd

        sizes, times = self._sizes[..., 0], self.stack.times
        low, high = interval(sizes[1:], level)
        columns = {"time": np.nan if times is None else times, "estimate": sizes[0], "low": low, "high": high}
        rest = {"sd": sizes[1:].std(0), "unit": self._unit[1], "level": level}
        bridged = np.isin(self.sections.states, (BLANK, LOST)).any(1)
        return pd.DataFrame(columns | rest | {"bridged": bridged}, pd.RangeIndex(len(low), name="frame"))

    @cached_property
    def planes(self) -> "pd.DataFrame":
        """A row for each frame and slice. `share` is how much of the slice's thickness is counted."""
        import pandas as pd

        sections, areas = self.sections, self.stack.skew * self.sections.areas
        errors = np.hypot(sections.errors, self.options.edge_doubt * self.stack.pixel)
        spreads = 2 * np.sqrt(np.pi * areas) * errors
        columns = {
            "cavity_area": areas[..., 0],
            "cavity_area_sd": spreads[..., 0],
            "wall_area": areas[..., 1] - areas[..., 0],
            "wall_area_sd": np.linalg.norm(spreads, axis=-1),
            "share": sections.shares,
        }
        index = pd.MultiIndex.from_product(list(map(range, self.stack.shape)), names=["frame", "slice"])
        table = pd.DataFrame({name: values.ravel() for name, values in columns.items()}, index)
        verdicts = [_STATES[state] for state in sections.states.ravel().tolist()]
        return table.assign(unit=f"{self.grid.unit}^2", verdict=verdicts)

    @cached_property
    def outlines(self) -> Array:
        """(frames, slices, 2, n, 2): the inner and outer wall in world coordinates; NaN past the ends."""
        flat = points_of(self.sections.centres[:, :, None], self.sections.radii)
        world = self.grid.to_world(self.stack.to_index(flat))
        world[self.sections.shares == 0] = np.nan
        return world

    @cached_property
    def labels(self) -> Array:
        """Cavity 1 and wall 2, in the stack's shape, in the planes that are at least half ventricle."""
        stack, index = self.stack, self.grid.to_index(self.outlines)
        labels = np.zeros((*stack.shape, *self.grid.shape), np.uint8)
        cells = ring(index[0, 0, 0])[1]
        for frame, number in np.argwhere(self.sections.shares >= 0.5):
            inner, outer = index[frame, number]
            window = self.grid.window(outer.min(0), outer.max(0))
            part, corner = labels[frame, number][window], [own.start for own in window]
            part[rasterise(outer - corner, cells, part.shape)] = 2
            part[rasterise(inner - corner, cells, part.shape)] = 1
        axes = (stack.time_axis, stack.slice_axis)
        labels = labels.squeeze(tuple(k for k, axis in enumerate(axes) if axis is None))
        named = [axis for axis in axes if axis is not None]
        return np.moveaxis(labels, range(len(named)), named)

    def sample(self, draws: int = 1000, seed: int = 0) -> Ventricle:
        """The same walls, with intervals from that many draws of their errors."""
        draws, most = whole_number(draws, "draws", 20), _MOST_VALUES // self.stack.shape[0]
        if draws > most:
            raise InputError(f"draws must be at most {most} for this many frames; got {draws}.")
        return replace(self, draws=draws, seed=whole_number(seed, "seed", 0))

    def pin(self, point: Any, frame: int = 0, slice: int = 0, wall: str = "inner") -> Ventricle:
        """Measured again, with that wall through `point`, a world (row, column) in that frame and slice."""
        return finish(self.edit_steps((*self.edits, checked_pin(self.stack, point, frame, slice, wall))))

    def reject(self, slice: int) -> Ventricle:
        """Measured again without that slice's image. It is bridged, or at an end left out."""
        edit = VentricleEdit(whole_index(slice, self.stack.shape[1], "slice"))
        return finish(self.edit_steps((*self.edits, edit)))

    def undo(self) -> Ventricle:
        """Measured again without the last edit."""
        if not self.edits:
            raise InputError("There is no edit to undo.")
        return finish(self.edit_steps(self.edits[:-1]))

    def edit_steps(self, edits: tuple[VentricleEdit, ...]) -> Steps[Ventricle]:
        """Measures again with these edits in place of `edits`, as a generator of progress."""
        sections, verdict = yield from on_one_blas_thread(solve(self.stack, self.options, self.slices, edits))
        return replace(self, sections=sections, verdict=verdict, edits=edits)

    @property
    def _unit(self) -> tuple[float, str]:
        """Of sizes: how many there are to a square or cube of the grid's unit, and its name."""
        unit = self.grid.unit
        if self.stack.shape[1] == 1:
            return 1.0, f"{unit}^2"
        return (length_ratio(unit, "cm") ** 3, "mL") if unit_name(unit) in MICRONS else (1.0, f"{unit}^3")

    @cached_property
    def _sizes(self) -> Array:
        sizes = enclosed_sizes(self.sections, self.stack, self.options, self.slices, self.draws, self.seed)
        return self._unit[0] * sizes

    @cached_property
    def _measures(self) -> dict[str, tuple[Array, str]]:
        """The estimate, then the draws; and the unit."""
        unit, stacked = self._unit[1], self.stack.shape[1] > 1
        size, (full, outer) = "volume" if stacked else "area", self._sizes[:, self.end_diastole].T
        measures = {size: (full, unit)}
        if self.end_systole is not None:
            empty = self._sizes[:, self.end_systole, 0]
            measures = {f"end_diastolic_{size}": (full, unit), f"end_systolic_{size}": (empty, unit)}
            if stacked:
                measures["stroke_volume"] = full - empty, unit
            change = 100 * (1 - empty / np.maximum(full, 1e-300))
            measures["ejection_fraction" if stacked else "fractional_area_change"] = change, "%"
        if unit == "mL":
            return measures | {"mass": (self.options.density * (outer - full), "g")}
        return measures | {f"wall_{size}": (outer - full, unit)}
