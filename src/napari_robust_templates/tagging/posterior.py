"""The result of sampling a slice's tracks."""

from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np

from ..core.errors import Array, InputError
from ..core.results import Verdict
from ..posterior import summaries
from ..posterior.diagnostics import Diagnostics
from ..posterior.options import ChainOptions
from ..posterior.traces import Traced
from .motion import Motion, Strain
from .result import SliceResult, TagTracks, checked_points
from .segments import centred

_STRAINS = tuple(f.name for f in fields(Strain))
MEASURES = ("position", "rotation", *_STRAINS, *(f"{name}_rate" for name in _STRAINS))


@dataclass(frozen=True, eq=False, repr=False)
class TagPosterior(SliceResult, Traced):
    """Positions, strain and tables are those of the posterior mean motion."""

    fit: TagTracks
    mean: Array
    coefficients: Array  # evenly spaced draws
    alive_probability: Array  # (frames, quads)
    label_probability: Array  # (frames, quads) that the quad is between the same tags as in `positions`
    traces: dict[str, Array]  # each (chains, draws per chain, ...)
    diagnostics: Diagnostics
    verdict: Verdict
    options: ChainOptions
    version: str

    def __repr__(self) -> str:
        rhat = self.diagnostics.max_rhat
        return f"<TagPosterior: {len(self.fit.cells)} quads, R-hat {rhat:.3f}; {self.verdict}>"

    @property
    def tracks(self) -> TagTracks:
        return self.fit

    @cached_property
    def estimate(self) -> Motion:
        return replace(self.fit.motion, coefficients=self.mean)

    @property
    def draws(self) -> Array:
        return self.coefficients

    @cached_property
    def sampled_positions(self) -> Array:
        """(draws, frames, quads, 2)"""
        return replace(self.fit.motion, coefficients=self.coefficients).places(self.fit.cells)

    def interval(
        self, measure: str | Callable[[Motion], Any], points: Any = None, level: float = 0.95
    ) -> tuple[Any, Any]:
        """(low, high) of a measure at some points, each (frames, n); or of a function of one drawn motion."""
        if callable(measure):
            values = np.array(
                [measure(replace(self.fit.motion, coefficients=x)) for x in self.coefficients], float
            )
            low, high = summaries.interval(values, level)
        elif isinstance(measure, str) and measure in MEASURES:
            places = checked_points(points, self.grid)
            parts = np.array_split(places, len(places) // 256 + 1)
            low, high = np.concatenate([summaries.interval(self._drawn(measure, x), level) for x in parts], 2)
        else:
            raise InputError(
                f"measure must be one of {', '.join(map(repr, MEASURES))}, or a function; got {measure!r}."
            )
        return low, high

    def _drawn(self, measure: str, points: Array) -> Array:
        motion = replace(self.fit.motion, coefficients=self.coefficients)
        if measure in ("position", "rotation"):
            return motion.displace(points) if measure == "position" else motion.rotation(points)
        name = measure.removesuffix("_rate")
        strains = centred(*(getattr(part.strain(points), name) for part in (motion, self.estimate)))
        return strains if name == measure else np.asarray(np.gradient(strains, self.fit.times, axis=1))
