"""Named measurements of shapes that may be open, have parts, or be landmarks alone."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..core.errors import Array, InputError
from ..shapes.measures import Moments
from .measuring import Column, Measure, Measurer, measure_name, size_names

_MOST_LISTED = 100  # landmarks in a table


@dataclass(frozen=True)
class ModelMeasurer(Measurer):
    closed: bool
    labelled: bool
    parts: dict[int, Array]  # each one's cells, if there are several
    names: tuple[str, ...] = ()  # of the landmarks

    @cached_property
    def moments(self) -> Moments:
        """A very unsure draw may turn inside out. It then holds nothing."""
        found = super().moments
        return found._replace(size=np.maximum(found.size, 0))

    @cached_property
    def intensities(self) -> Array:
        """Within the image's range, which a draw that crosses itself could leave."""
        if not (means := super().intensities).size:
            return means
        pixels = self.crop.reshape(len(self.crop), -1)
        return np.asarray(means.clip(np.fmin.reduce(pixels, 1), np.fmax.reduce(pixels, 1)))

    def _own(self) -> dict[str, Callable[[], Array]]:
        true = self.outlines @ self.grid.metric
        known: dict[str, Callable[[], Array]] = {}
        if not self.closed:
            if len(self.cells):
                known["length"] = lambda: np.linalg.norm(np.diff(true[:, self.cells], axis=2), axis=3).sum(
                    (1, 2)
                )
            known["centroid"] = lambda: self.outlines.mean(1)
        if self.labelled:
            known["centroid_size"] = lambda: np.sqrt(true.var(1).sum(1) * true.shape[1])
            known["landmarks"] = lambda: self.outlines
        return known

    def __call__(self, measure: Measure) -> Array:
        known, name = self._own(), measure_name(measure)
        if name in known:
            return known[name]()
        if not (self.closed or callable(measure)):
            raise InputError(
                f"measure must be a function or one of {', '.join(map(repr, known))}; got {measure!r}."
            )
        return super().__call__(measure)

    def columns(self) -> list[Column]:
        unit, axes, known = self.grid.unit, "zyx"[-self.grid.ndim :], self._own()
        columns = super().columns() if self.closed else []
        if self.parts:  # where two parts touch, their sum would count the boundary twice
            del columns[1]
        for label, cells in self.parts.items():
            own = replace(self, cells=cells, parts={}, labelled=False).columns()
            kept = [c for c in own if c[0] in size_names(self.grid.ndim) or c[0].startswith("mean_intensity")]
            columns += [(f"part_{label}_{name}", values, units) for name, values, units in kept]
        columns += [(name, known[name](), unit) for name in ("length", "centroid_size") if name in known]
        if not self.closed:
            columns += zip([f"centroid_{a}" for a in axes], self("centroid").T, self.axis_units, strict=True)
        if self.labelled and (self.names or self.outlines.shape[1] <= _MOST_LISTED):
            names = self.names or [f"landmark_{number}" for number in range(self.outlines.shape[1])]
            for name, places in zip(names, self.outlines.transpose(1, 2, 0), strict=True):
                columns += zip([f"{name}_{a}" for a in axes], places, self.axis_units, strict=True)
        return columns
