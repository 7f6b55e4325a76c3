"""Segment curves and the AHA bullseye."""

from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from matplotlib.patches import Wedge

from ..tagging.stack import Tracked
from .tags import bullseye_numbers, curve_numbers, time_unit_of
from .wording import unit_symbol

if TYPE_CHECKING:
    import pandas as pd

_COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#8c6d31")  # colour-blind safe
_SMALL = 8  # points
_LOST: dict[str, Any] = {"facecolor": "white", "hatch": "////", "edgecolor": "0.55"}


def curves_figure(
    result: Tracked, measure: str | None = None, level: float = 0.95, slice: int | None = None
) -> Figure:
    """Each segment's curve with its credible band; or, for "twist", that between a stack's ends."""
    figure = Figure(figsize=(6, 4.2), layout="constrained")
    table = curve_numbers(result, measure, level, slice)
    draw_curves(figure, table, level, time_unit_of(result))
    return figure


def bullseye_figure(result: Tracked, measure: str | None = None, level: float = 0.95) -> Figure:
    """Each AHA segment's peak, with its interval."""
    figure = Figure(figsize=(6, 5), layout="constrained")
    draw_bullseye(figure, bullseye_numbers(result, measure, level), intervals=True)
    return figure


def draw_curves(figure: Figure, table: "pd.DataFrame", level: float, time_unit: str) -> None:
    """From `curve_numbers`."""
    axes = figure.subplots()
    axes.axhline(0, color="0.8", lw=0.8)
    for number, (segment, rows) in enumerate(table.groupby("segment")):
        colour, seen = _COLOURS[(number - 1) % len(_COLOURS)] if segment else "black", rows.supported
        axes.fill_between(rows.time, rows.low, rows.high, where=seen, color=colour, alpha=0.2, lw=0)
        label, width = rows.name.iloc[0], 1.2 if segment else 2
        axes.plot(rows.time, rows.estimate.where(seen), ".-", color=colour, lw=width, ms=width, label=label)
    if table.supported.any():
        axes.set_ylim(axes.get_ylim())  # a guess must not set the scale
    if not table.supported.all():
        for line, (_, rows) in zip(axes.lines[1:], table.groupby("segment"), strict=True):
            axes.plot(rows.time, rows.estimate, ":", color=line.get_color(), lw=1)
        axes.plot([], [], ":", color="0.4", label="unsupported")
    where = f"Slice {table['slice'].iloc[0]}, with" if "slice" in table else "With"
    axes.set_title(f"{where} {100 * level:g}% credible bands", fontsize=_SMALL + 1)
    axes.set_xlabel("frame" if time_unit == "frame" else f"time ({time_unit})", fontsize=_SMALL)
    axes.set_ylabel(_quantity(table), fontsize=_SMALL)
    axes.tick_params(labelsize=_SMALL)
    axes.margins(x=0)
    style: dict[str, Any] = {"frameon": False, "handlelength": 1.2, "columnspacing": 0.8}
    figure.legend(loc="outside lower center", ncols=3, fontsize=_SMALL - 1, **style)


def draw_bullseye(figure: Figure, table: "pd.DataFrame", intervals: bool = False) -> None:
    """From `bullseye_numbers`. The heart is seen from its apex, with the septum on the left."""
    axes, rows = figure.subplots(), table.set_index("segment")
    reach = float(np.max(table.peak[table.supported].abs().to_numpy(), initial=0)) or 1.0
    signed = table.measure.iloc[0] != "displacement"
    scale = ScalarMappable(Normalize(-reach * signed, reach), "RdBu_r" if signed else "Reds")
    for segment in range(1, 18):
        ring = min((segment - 1) // 6, 2) + (segment == 17)
        span, radius = (60, 60, 90, 360)[ring], 3.7 - ring
        middle = 90 + span * (segment - 1 - 6 * ring)
        style: dict[str, Any] = {"facecolor": "0.96", "edgecolor": "0.7"}
        text, ink, backing = str(segment), "0.6", None
        if segment in rows.index and (row := rows.loc[segment]).supported:
            style = {"facecolor": scale.to_rgba(row.peak), "edgecolor": "0.2", "zorder": 2}
            digits = max(1 - int(np.floor(np.log10(reach))), 0)
            text = f"{row.peak:.{digits}f}"
            text += f"\n±{(row.high - row.low) / 2:.{digits + 1}f}" if intervals else ""
            ink = "white" if abs(row.peak) > 0.6 * reach else "black"
        elif segment in rows.index:
            style, text, ink, backing = _LOST, "lost", "black", {"color": "white", "pad": 0.5}
        axes.add_patch(
            Wedge((0, 0), radius, middle - span / 2, middle + span / 2, width=min(radius, 1), **style)
        )
        x, y = (segment < 17) * (radius - 0.5) * np.array([f(np.radians(middle)) for f in (np.cos, np.sin)])
        axes.text(x, y, text, ha="center", va="center", color=ink, fontsize=_SMALL, bbox=backing)
    for name, x, y in (("anterior", 0, 4), ("septal", -4, 0), ("inferior", 0, -4), ("lateral", 4, 0)):
        axes.text(x, y, name, ha="center", va="center", rotation=90 * bool(x), fontsize=_SMALL, color="0.3")
    axes.set(xlim=(-4.2, 4.2), ylim=(-4.2, 4.2), aspect="equal")
    axes.set_axis_off()
    key = figure.colorbar(scale, ax=axes, shrink=0.8)
    key.set_label(f"peak {_quantity(table)}", fontsize=_SMALL)
    key.ax.tick_params(labelsize=_SMALL)


def _quantity(table: "pd.DataFrame") -> str:
    measure, unit = table.measure.iloc[0], unit_symbol(table.unit.iloc[0])
    name = measure.replace("_rate", " strain rate").replace("_", " ")
    return f"{name} ({unit})" if unit else f"{name} strain"
