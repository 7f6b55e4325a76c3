"""A ventricle's volume through the cycle."""

from matplotlib.figure import Figure

from ..cardiac.result import Ventricle
from .wording import unit_symbol


def volume_figure(result: Ventricle, level: float = 0.95) -> Figure:
    """The cavity's volume, or one slice's area, with its band. Bridged frames are hollow."""
    figure = Figure(figsize=(6, 4), layout="constrained")
    draw_volumes(figure, result, level)
    return figure


def draw_volumes(figure: Figure, result: Ventricle, level: float) -> None:
    axes, curve = figure.subplots(), result.curve_at(level)
    timed = curve.time.notna().all()
    times, sizes = (curve.time if timed else curve.index).to_numpy(), curve.estimate.to_numpy()
    axes.fill_between(times, curve.low, curve.high, color="#0072b2", alpha=0.2, lw=0)
    axes.plot(times, sizes, "o-", color="#0072b2", ms=4)
    axes.plot(times[curve.bridged], sizes[curve.bridged], "o", color="#d55e00", mfc="white")
    if result.end_systole is None:
        axes.vlines(times, curve.low, curve.high, color="#0072b2")
    else:
        for name, frame in (("ED", result.end_diastole), ("ES", result.end_systole)):
            axes.annotate(name, (times[frame], sizes[frame]), (0, 7), textcoords="offset points", ha="center")
    size = "volume" if result.stack.shape[1] > 1 else "area"
    axes.set_xlabel("Time (s)" if timed else "Frame")
    axes.set_ylabel(f"Cavity {size} ({unit_symbol(curve.unit.iloc[0])}), {100 * level:g}% band")
    axes.set_ylim(bottom=0)
