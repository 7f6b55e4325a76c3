"""A figure of a 2-D outline's posterior."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import Collection, LineCollection
from matplotlib.figure import Figure

from ..core.errors import Array, InputError
from ..outlines.posterior import OutlinePosterior
from .wording import headline, unit_symbol

_DRAWS = 40
_CLOSE_UP = 10  # pixels either side of the least certain vertex


def posterior_figure(posterior: OutlinePosterior, level: float = 0.95) -> Figure:
    """The fit on its image, a close-up of the draws, the chains, and the size's distribution."""
    if posterior.grid.ndim != 2:
        raise InputError("posterior must be of a 2-D outline; look at a surface in napari.")
    figure = Figure(figsize=(11, 8), layout="constrained")
    (whole, close), (chains, sizes) = figure.subplots(2, 2, height_ratios=(2.4, 1))
    table = posterior.table_at(level)
    size = next(name for name in posterior.traces if name in table.index)  # area, length or centroid size
    figure.suptitle(f"{headline(table)}. Verdict: {posterior.verdict}", wrap=True)
    _draw_fit(whole, posterior)
    _draw_close_up(close, posterior, level)
    label = f"{size.replace('_', ' ')} ({unit_symbol(table.loc[size, 'unit'])})"
    chains.plot(posterior.traces[size].T, linewidth=0.6)
    diagnostics = posterior.diagnostics
    title = f"Chains: R-hat {diagnostics.max_rhat:.3f}, {diagnostics.min_ess:.0f} effective draws"
    chains.set(title=title, xlabel="draw", ylabel=label)
    sizes.hist(posterior.values(size), 40, color="0.45")
    sizes.axvspan(*posterior.interval(size, level), color="limegreen", alpha=0.2)
    sizes.set(title=f"Posterior and {100 * level:g}% interval", xlabel=label, ylabel="draws")
    return figure


def _draw_fit(axes: Axes, posterior: OutlinePosterior) -> None:
    template, unit = posterior.fit.template, unit_symbol(posterior.grid.unit)
    _draw_image(axes, posterior)
    _draw(axes, template.vertices, template.cells, color="white", lw=0.8, label="template")
    outline, spread = (
        _draw(axes, posterior.mean, posterior.cells, lw=2, capstyle="round"),
        posterior.uncertainty,
    )
    outline.set(array=spread[posterior.cells].mean(1) if len(posterior.cells) else spread, cmap="plasma")
    outline.set_clim(0, spread.max() or 1)
    axes.figure.colorbar(outline, ax=axes, label=f"standard deviation ({unit})", shrink=0.8)
    axes.set_title("Posterior mean outline")
    axes.legend(loc="lower left", facecolor="0.5")


def _draw_close_up(axes: Axes, posterior: OutlinePosterior, level: float) -> None:
    _draw_image(axes, posterior)
    draws = posterior.vertices[:: max(len(posterior.vertices) // _DRAWS, 1)]
    _draw(axes, draws, posterior.cells, color="cyan", lw=0.5, alpha=0.5, label="draws")
    if len(posterior.cells):
        _draw(
            axes, posterior.envelopes(level), posterior.cells, color="lime", label=f"{100 * level:g}% region"
        )
    y, x = posterior.mean[posterior.uncertainty.argmax()]
    reach = _CLOSE_UP * posterior.grid.spacing.max() + 3 * posterior.uncertainty.max()
    axes.set(title="Where it is least certain", xlim=(x - reach, x + reach), ylim=(y + reach, y - reach))
    axes.legend(loc="lower left", facecolor="0.5")


def _draw_image(axes: Axes, posterior: OutlinePosterior) -> None:
    fit, unit = posterior.fit, unit_symbol(posterior.grid.unit)
    corners = np.moveaxis(np.indices([size + 1 for size in fit.crop.shape[1:]]), 0, -1) + fit.corner - 0.5
    y, x = np.moveaxis(fit.grid.to_world(corners), -1, 0)
    pixels = fit.crop[0] if len(fit.crop) else np.zeros(fit.crop.shape[1:])  # a fit to points has no image
    axes.pcolormesh(x, y, pixels, cmap="gray", rasterized=True)
    axes.set(aspect="equal", xlabel=f"x ({unit})", ylabel=f"y ({unit})", ylim=(y.max(), y.min()))


def _draw(axes: Axes, outlines: Array, cells: Array, **style: Any) -> Collection:
    """As lines; or as dots, if nothing joins the vertices."""
    if not len(cells):
        y, x = outlines.reshape(-1, 2).T
        return axes.scatter(x, y, 12 * style.pop("lw"), linewidths=0, **style)
    return axes.add_collection(LineCollection(list(outlines[..., cells, ::-1].reshape(-1, 2, 2)), **style))
