"""Many objects: their colours, their curves through time, the posterior of their number, and figures."""

from collections.abc import Collection
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ..core.errors import Array, InputError
from ..objects.groups import summarise_objects
from ..objects.result import Objects
from .overviews import measures
from .wording import headline, unit_symbol

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

MOST_BANDS = 12
CURVE_COLOURS = ("#56b4e9", "#e69f00", "#009e73", "#cc79a7", "#0072b2", "#d55e00", "#b5a400")
_SMALL = 8  # points


class Curve(NamedTuple):
    """One object's measure in each of its frames, with the 95% interval."""

    id: int
    time: Array
    estimate: Array
    low: Array
    high: Array


def overview(result: Objects, level: float) -> "pd.DataFrame":
    census = result.census
    rows: dict[str, tuple[Any, ...]] = {
        "objects": (len(result.ids), ""),
        "outlines_in_doubt": (int((~result.table["ok"]).sum()), ""),
    }
    if census is not None:
        rows["count_before_edits"] = (len(census.existence), "", *census.count_interval(level))
    if result.time_axis is None:
        mean = summarise_objects(result, level=level).iloc[0]
        rows[f"mean_{mean['measure']}"] = tuple(mean[["mean", "unit", "low", "high"]])
    table = measures(level, **rows)
    return table.assign(level=table["level"].where(table["low"].notna()))


def object_facts(result: Objects) -> str:
    """As in "7 objects in 20 frames; 1 division"."""
    parts = [_counted(len(result.ids), "object")]
    if result.time_axis is not None:
        parts[0] += f" in {_counted(len(result.times), 'frame')}"
    if result.census is not None:
        limits = dict.fromkeys(result.census.count_interval())
        parts.append(f"the count is {' to '.join(map(str, limits))} (95%)")
    kinds = result.events["event"].value_counts()
    parts += [_counted(int(kinds[kind]), kind) for kind in ("division", "disappearance") if kind in kinds]
    if result.edits:
        parts.append(_counted(len(result.edits), "edit"))
    return "; ".join(parts) + "."


def row_facts(result: Objects, number: int) -> str:
    """The size and the verdict of one row of the table."""
    row, name = result.table.iloc[number], result.measure_name(None)
    size = measures(row["level"], **{name: (row[name], result.units[name], *row[_limits(name)])})
    when = "" if result.time_axis is None else f", frame {row['frame']}"
    return f"Object {row['id']}{when}: {headline(size)}; {row['verdict']}"


def quantity(result: Objects, measure: str | None) -> str:
    """An axis's label, as in "Area (µm²)"."""
    name = result.measure_name(measure)
    unit, words = unit_symbol(result.units[name]), name.replace("_", " ").capitalize()
    return f"{words} ({unit})" if unit and unit != "intensity" else words


def time_label(result: Objects) -> str:
    return "Frame" if result.time_unit == "frame" else f"Time ({unit_symbol(result.time_unit)})"


def family(result: Objects, id: int) -> list[int]:
    """An object, its mother and its daughters."""
    mother = [result.parents[id]] if id in result.parents else []
    return [id, *mother, *(daughter for daughter, own in result.parents.items() if own == id)]


def curves(result: Objects, measure: str | None = None, ids: Collection[int] | None = None) -> list[Curve]:
    """Of the objects with these ids; by default, of the first few."""
    if result.time_axis is None:
        raise InputError("result is of one frame, so it has no curves; use follow_objects on a movie.")
    name, table = result.measure_name(measure), result.table
    rows = table[table["id"].isin(result.ids[:MOST_BANDS] if ids is None else list(ids))]
    columns = ["time", name, *_limits(name)]
    return [Curve(own["id"].iloc[0], *own[columns].to_numpy(float).T) for _, own in rows.groupby("id")]


def count_bars(result: Objects) -> tuple[Array, Array, Array]:
    """Each count, its probability, and whether it lies in the 95% interval."""
    if result.census is None:
        raise InputError("result has no posterior of the count; find_objects gives one.")
    table, (low, high) = result.census.count_table, result.census.count_interval()
    return (
        table["count"].to_numpy(),
        table["probability"].to_numpy(),
        table["count"].between(low, high).to_numpy(),
    )


def curves_figure(
    result: Objects, measure: str | None = None, ids: Collection[int] | None = None
) -> "Figure":
    """A measure (the size, by default) against time, with 95% bands."""
    if ids is not None and (missing := set(ids) - set(result.ids.tolist())):
        raise InputError(f"ids must be the table's; there is no {', '.join(sorted(map(str, missing)))}.")
    figure = _figure(6)
    _draw_curves(figure.subplots(), result, measure, ids)
    return figure


def count_figure(result: Objects) -> "Figure":
    """The posterior of the number of objects."""
    figure = _figure(6)
    _draw_count(figure.subplots(), result)
    return figure


def overview_figure(result: Objects, measure: str | None = None) -> "Figure":
    """Every object's measure with its interval, beside a time-lapse's curves or a census's count."""
    extra = result.time_axis is not None or result.census is not None
    figure = _figure(10 if extra else 6)
    axes = figure.subplots(1, 1 + extra, squeeze=False)[0]
    _draw_ranked(axes[0], result, measure)
    if result.time_axis is not None:
        _draw_curves(axes[1], result, measure, None)
    elif extra:
        _draw_count(axes[1], result)
    figure.suptitle(object_facts(result), fontsize=_SMALL + 2)
    return figure


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def _limits(name: str) -> list[str]:
    return [f"{name}_low", f"{name}_high"]


def _figure(width: float) -> "Figure":
    from matplotlib.figure import Figure  # here, so that a widget's words load no matplotlib

    return Figure(figsize=(width, 4), layout="constrained")


def _label(axes: Any, x: str, y: str) -> None:
    axes.set_xlabel(x, fontsize=_SMALL)
    axes.set_ylabel(y, fontsize=_SMALL)
    axes.tick_params(labelsize=_SMALL)


def _draw_ranked(axes: Any, result: Objects, measure: str | None) -> None:
    name = result.measure_name(measure)
    table = result.table.sort_values(name, ignore_index=True)
    for ok, label, colour in ((True, "ok", "#0072b2"), (False, "in doubt", "#d55e00")):
        rows = table[table["ok"] == ok]
        axes.vlines(rows.index, *rows[_limits(name)].to_numpy().T, color=colour, lw=0.6)
        axes.plot(rows.index, rows[name], "o" if ok else "x", color=colour, ms=3, label=label)
    axes.legend(frameon=False, fontsize=_SMALL)
    _label(axes, "Outlines in order, with 95% intervals", quantity(result, name))


def _draw_curves(axes: Any, result: Objects, measure: str | None, ids: Collection[int] | None) -> None:
    drawn = curves(result, measure, ids)
    for number, curve in enumerate(drawn):
        colour = CURVE_COLOURS[number % len(CURVE_COLOURS)]
        axes.fill_between(curve.time, curve.low, curve.high, color=colour, alpha=0.25, lw=0)
        axes.plot(curve.time, curve.estimate, ".-", color=colour, lw=1.2, ms=2, label=str(curve.id))
    if 0 < len(drawn) <= MOST_BANDS:
        axes.legend(frameon=False, fontsize=_SMALL - 1, ncols=3)
    axes.set_title(f"{len(drawn)} of {len(result.ids):,} objects, with 95% bands", fontsize=_SMALL)
    _label(axes, time_label(result), quantity(result, measure))


def _draw_count(axes: Any, result: Objects) -> None:
    counts, probabilities, inside = count_bars(result)
    axes.bar(counts, probabilities, color=np.where(inside, "#0072b2", "0.7"))
    axes.set_xlim(counts.min() - 1.5, counts.max() + 1.5)
    axes.locator_params("x", integer=True)
    _label(axes, "Number of objects (blue: the 95% interval)", "Probability")
