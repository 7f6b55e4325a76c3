"""Curves and peaks for the whole wall and for each AHA segment."""

from dataclasses import fields, replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ..core.errors import Array
from ..posterior.summaries import interval
from .anatomy import SEGMENT_NAMES
from .motion import Motion

if TYPE_CHECKING:
    import pandas as pd

_LEAST_SUPPORT = 0.5  # of a segment's points
_AT_ONCE = 25  # draws


class Curves(NamedTuple):
    """Means over each segment. The first of the `values` is the estimate, and the rest are draws."""

    segments: Array  # AHA numbers; 0 is the whole wall
    values: dict[str, Array]  # each (1 + draws, frames, segments)
    units: dict[str, str]
    supported: Array  # (frames, segments)
    times: Array


def segment_means(motion: Motion, members: Array) -> dict[str, Array]:
    """Each measure's (frames, segments) means, given (n, segments) shares of the anatomy's points."""
    strain = motion.strain(motion.wall_points)
    unseen = "longitudinal" if motion.anatomy.short_axis else "circumferential"
    values = {f.name: getattr(strain, f.name) for f in fields(strain) if f.name != unseen}
    rotation, distance = motion.wall_travel()
    if motion.anatomy.short_axis:
        values["rotation"] = rotation
    values["displacement"] = distance
    return {name: value @ members.astype(value.dtype) for name, value in values.items()}


def centred(strains: Array, estimate: Array) -> Array:
    """Draws of a strain, about its estimate. Their wiggles between the tags would lengthen every line."""
    return np.asarray(strains - strains.mean(0) + estimate)


def curves_of(motion: Motion, draws: Array, supported: Array, times: Array, time_unit: str) -> Curves:
    """`supported` is (frames, n), at the anatomy's points."""
    numbers = motion.anatomy.segments(motion.anatomy.points)
    segments = np.union1d(0, numbers)
    inside = (numbers[:, None] == segments) | (segments == 0)
    # Points that are seldom supported lie in blood or lung, however the wall was outlined.
    members = inside * np.maximum(supported.mean(0) > 0.3, 1e-9)[:, None]
    members /= members.sum(0)
    batches = [motion.coefficients[None], *np.array_split(draws, len(draws) // _AT_ONCE + 1)]
    parts = [segment_means(replace(motion, coefficients=batch), members) for batch in batches]
    values = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    for name in values.keys() - {"rotation", "displacement"}:
        values[name][1:] = centred(values[name][1:], values[name][0])
    units = dict.fromkeys(values, "1") | {"rotation": "degree", "displacement": motion.grid.unit}
    for name in ("circumferential" if motion.anatomy.short_axis else "longitudinal", "radial"):
        values[f"{name}_rate"], units[f"{name}_rate"] = (
            np.gradient(values[name], times, axis=1),
            f"1/{time_unit}",
        )
    return Curves(segments, values, units, supported @ (inside / inside.sum(0)) >= _LEAST_SUPPORT, times)


def curve_table(curves: Curves, level: float) -> "pd.DataFrame":
    """A row for each measure, segment and frame."""
    import pandas as pd

    segments, frames = np.meshgrid(curves.segments, np.arange(len(curves.times)), indexing="ij")
    tables = []
    for measure, values in curves.values.items():
        low, high = interval(values[1:], level)
        columns = {
            "measure": measure,
            "segment": segments.ravel(),
            "name": np.array(SEGMENT_NAMES)[segments.ravel()],
        }
        columns |= {"frame": frames.ravel(), "time": curves.times[frames.ravel()]}
        columns |= {key: x.T.ravel() for key, x in (("estimate", values[0]), ("low", low), ("high", high))}
        tables.append(
            pd.DataFrame(columns | {"unit": curves.units[measure], "supported": curves.supported.T.ravel()})
        )
    return pd.concat(tables, ignore_index=True)


def peak_table(curves: Curves, level: float, time_unit: str) -> "pd.DataFrame":
    """A row for each measure and segment. A peak is the value farthest from zero; for a rate, in systole."""
    import pandas as pd

    tables, columns = [], np.arange(len(curves.segments))
    for measure, values in curves.values.items():
        # Every draw seeks its peak on the same side, and a rate's is on the side of its strain's.
        course = curves.values[measure.removesuffix("_rate")][0]
        turning = abs(course).argmax(0)
        sides = np.where(course[turning, columns] < 0, -1, 1)
        early = np.arange(len(course))[:, None] <= (turning if measure.endswith("_rate") else len(course))
        frames = np.where(early, sides * values, -np.inf).argmax(1)
        peaks, when = np.take_along_axis(values, frames[:, None], 1)[:, 0], curves.times[frames]
        (low, high), (soonest, latest) = interval(peaks[1:], level), interval(when[1:], level)
        table = {
            "measure": measure,
            "segment": curves.segments,
            "name": np.array(SEGMENT_NAMES)[curves.segments],
        }
        table |= {"peak": peaks[0], "low": low, "high": high, "unit": curves.units[measure]}
        table |= {"time_to_peak": when[0], "time_low": soonest, "time_high": latest, "time_unit": time_unit}
        tables.append(
            pd.DataFrame(table | {"supported": curves.supported[frames[0], columns], "level": level})
        )
    return pd.concat(tables, ignore_index=True)
