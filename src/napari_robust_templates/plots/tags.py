"""The numbers that sum up tracked tags, and those behind their plots."""

from typing import TYPE_CHECKING

import numpy as np

from ..core.errors import Array, InputError
from ..tagging.evidence import TURN
from ..tagging.segments import Curves, peak_table
from ..tagging.stack import TagStack, Tracked, parts_of
from .wording import unit_symbol

if TYPE_CHECKING:
    import pandas as pd


_ALONG = ("circumferential", "longitudinal")  # a view shows one of them
NO_SEGMENTS = (
    "Segments are named from the RV insertion. Click it in Track Tags, or give rv_insertion, and track again."
)


def overview(result: Tracked, level: float) -> "pd.DataFrame":
    """Peaks: every measure's over the whole wall, then each segment's strain along the wall."""
    import pandas as pd

    peaks = result.peaks(level)
    along, whole = peaks.measure.isin(_ALONG), peaks.segment == 0
    rows = pd.concat([peaks[whole & along], peaks[whole & ~along], peaks[along & ~whole]])
    names = ("peak " + rows.measure).where(rows.segment == 0, rows.name + " " + rows.measure)
    if "slice" in rows:
        names = ("slice " + rows["slice"].astype("string") + " ").fillna("") + names
    rows = rows.rename(columns={"peak": "estimate"}).set_index(pd.Index(names, name="measure"))
    return rows[["estimate", "low", "high", "unit", "level", "supported"]]


def tag_facts(result: Tracked) -> str:
    """As in "61 quads, 94% alive; tags 7 mm apart."."""
    parts = parts_of(result)
    alive, first = np.hstack([part.alive for part in parts]), parts[0].tracks
    where = f" in {len(parts)} slices" if len(parts) > 1 else ""
    spacing = f"{first.tag_spacing.mean():.3g} {unit_symbol(first.grid.unit)}"
    return f"{alive.shape[1]} quads{where}, {alive.mean():.0%} alive; tags {spacing} apart."


def tag_residuals(result: Tracked) -> Array:
    """How far each live quad lies from its tags, in standard deviations."""
    found = []
    for part in parts_of(result):
        evidence = part.tracks.model.evidence
        found.append((TURN * evidence.misses * np.sqrt(evidence.sharpness))[:, part.alive.T].ravel())
    return np.concatenate(found)


def time_unit_of(result: Tracked) -> str:
    return parts_of(result)[0].tracks.time_unit


def plotted_measures(result: Tracked) -> list[str]:
    """The strain along the wall comes first."""
    names = sorted(parts_of(result)[0].segment_curves.values, key=lambda name: name not in _ALONG)
    return [*names, "twist"] if "rotation" in names and len(parts_of(result)) > 1 else names


def curve_numbers(
    result: Tracked, measure: str | None = None, level: float = 0.95, slice: int | None = None
) -> "pd.DataFrame":
    """One measure's rows of `result.curves`. Of a stack, those of one slice: by default, the middle one."""
    measure = _checked(result, measure)
    if isinstance(result, TagStack):
        if measure == "twist":
            return result.twist(level=level)
        numbers = list(result.tracked)
        slice = numbers[len(numbers) // 2] if slice is None else slice
        if slice not in numbers:
            raise InputError(f"slice must be one of those that were tracked, {numbers}; got {slice!r}.")
        return curve_numbers(result.tracked[slice], measure, level).assign(slice=slice)
    table = result.curves(level)
    return table[table.measure == measure].reset_index(drop=True)


def bullseye_numbers(result: Tracked, measure: str | None = None, level: float = 0.95) -> "pd.DataFrame":
    """Each AHA segment's peak. Slices that share it are averaged, less any that is unsupported there."""
    import pandas as pd

    measure = _checked(result, measure)
    if measure == "twist":
        raise InputError("Twist lies between slices, so it has no bullseye. Choose rotation for one.")
    names, unit = dict.fromkeys([measure.removesuffix("_rate"), measure]), time_unit_of(result)

    def peak(members: list[tuple[Curves, int]]) -> "pd.DataFrame":
        first, column = members[0]
        values = {n: np.mean([c.values[n][..., [k]] for c, k in members], 0) for n in names}
        supported = np.all([c.supported[:, [k]] for c, k in members], 0)
        mean = Curves(first.segments[[column]], values, first.units, supported, first.times)
        return peak_table(mean, level, unit).tail(1).assign(slices=len(members))

    segments: dict[int, list[tuple[Curves, int]]] = {}
    for curves in (part.segment_curves for part in parts_of(result)):
        for column in np.flatnonzero(curves.segments).tolist():
            segments.setdefault(curves.segments[column], []).append((curves, column))
    if not segments:
        raise InputError(NO_SEGMENTS)
    rows = [
        peak([member for member in members if peak([member]).supported.all()] or members)
        for _, members in sorted(segments.items())
    ]
    return pd.concat(rows, ignore_index=True)


def _checked(result: Tracked, measure: str | None) -> str:
    names = plotted_measures(result)
    if measure not in (None, *names):
        raise InputError(f"measure must be one of {', '.join(map(repr, names))}; got {measure!r}.")
    return measure or names[0]
