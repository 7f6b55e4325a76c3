"""Object-based colocalisation of two channels."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from ..core.errors import Array, InputError, credible_level
from ..core.results import Result, Verdict
from ..core.running import Progress, Steps, finish
from ..posterior.summaries import interval, measurement_table
from .measuring import HEIGHT
from .posterior import RegionPosterior
from .result import Regions

if TYPE_CHECKING:
    import pandas as pd

_SIDES = "first_in_second", "second_in_first"


@dataclass(frozen=True, eq=False, repr=False)
class Colocalisation(Result):
    """For each of the two channels, arrays of (1 + draws, objects): the estimate, and then the draws."""

    sizes: tuple[Array, Array]
    shared: tuple[Array, Array]  # the pixels that are also the other channel's
    heights: tuple[Array, Array]
    pixels: int  # of the image
    verdict: Verdict

    def __repr__(self) -> str:
        first, second = (self.table["estimate"][f"{side}_by_size"] for side in _SIDES)
        return f"<Colocalisation: {first:.0%} of the first, {second:.0%} of the second; {self.verdict}>"

    def table_at(self, level: float) -> "pd.DataFrame":
        """Each way round, the share of objects that lie mostly in the other's; of their size; and of their
        light.
        """
        rows = []
        for own, side in enumerate(_SIDES):
            sizes, shared, heights = self.sizes[own], self.shared[own], self.heights[own]
            parts = {
                "by_number": (shared > sizes / 2, sizes > 0),
                "by_size": (shared, sizes),
                "by_intensity": (shared * heights, sizes * heights),
            }
            with np.errstate(invalid="ignore"):
                shares = {name: part.sum(1) / whole.sum(1) for name, (part, whole) in parts.items()}
            shares["by_chance"] = self.sizes[1 - own].sum(1) / self.pixels
            rows += [(f"{side}_{name}", values[0], values[1:], "") for name, values in shares.items()]
        table = measurement_table(rows, level)
        return table.assign(
            low=np.minimum(table["low"], table["estimate"]), high=np.maximum(table["high"], table["estimate"])
        )

    @cached_property
    def table(self) -> "pd.DataFrame":
        return self.table_at(0.95)

    def objects(self, level: float = 0.95) -> "pd.DataFrame":
        """For each object, the share of it that lies in the other channel's; and the chance that this is
        most.
        """
        import pandas as pd

        shares = np.hstack(self.shared) / np.maximum(np.hstack(self.sizes), 1)
        low, high = interval(shares[1:], level) if shares.size else shares[:2]
        counts = [own.shape[1] for own in self.sizes]
        return pd.DataFrame(
            {
                "channel": np.repeat(["first", "second"], counts),
                "id": np.concatenate([np.arange(1, count + 1) for count in counts]),
                "overlap": shares[0],
                "overlap_low": np.minimum(low, shares[0]),
                "overlap_high": np.maximum(high, shares[0]),
                "probability": (shares[1:] > 0.5).mean(0),
                "level": credible_level(level),
            }
        )


def colocalise(first: Regions | RegionPosterior, second: Regions | RegionPosterior) -> Colocalisation:
    """How far the objects of two channels of one image lie in each other. Unsampled regions are sampled."""
    return finish(colocalise_steps(first, second))


def colocalise_steps(
    first: Regions | RegionPosterior, second: Regions | RegionPosterior
) -> Steps[Colocalisation]:
    """`colocalise` as a generator of progress."""
    if not all(isinstance(own, Regions | RegionPosterior) for own in (first, second)):
        raise InputError("first and second must be results of segment_regions, one for each channel.")
    one, other = first.grid, second.grid
    if one.shape != other.shape or not (
        np.allclose(one.basis @ other.inverse, np.eye(one.ndim))
        and np.allclose(other.to_index(one.origin), 0, atol=1e-3)
    ):
        raise InputError(
            "first and second must share one shape, scale and position; their shapes are "
            f"{one.shape} and {other.shape}."
        )
    sampled = []
    for seed, own in enumerate((first, second)):
        sampled.append((yield from own.sample_steps(seed=seed)) if isinstance(own, Regions) else own)
    layers, count = [own.regions.layers[0] for own in sampled], min(own.draws for own in sampled)
    sizes, shared = ([np.zeros((1 + count, layer.count)) for layer in layers] for _ in range(2))
    series = [_estimate_then_draws(own) for own in sampled]
    for row, masks in zip(range(1 + count), zip(*series, strict=False), strict=False):
        for k, layer in enumerate(layers):
            sizes[k][row], shared[k][row] = layer.sums(masks[k], masks[k]), layer.sums(*masks)
        yield Progress("Comparing", row / count)
    heights = [
        np.vstack([own.regions.estimates[: layer.count, HEIGHT], own.drawn[0].values[:count, :, HEIGHT]])
        for own, layer in zip(sampled, layers, strict=True)
    ]
    named = zip(("First", "Second"), sampled, layers, strict=True)
    reasons = tuple(
        f"{name} channel: {reason}"
        for name, own, layer in named
        for reason in (*own.verdict.reasons, *["It has no objects."] * (not layer.count))
    )
    return Colocalisation(
        (sizes[0], sizes[1]),
        (shared[0], shared[1]),
        (heights[0], heights[1]),
        int(np.prod(one.shape)),
        Verdict(reasons),
    )


def _estimate_then_draws(posterior: RegionPosterior) -> Iterator[Array]:
    yield posterior.regions.layers[0].labels > 0
    yield from posterior.masks()
