"""Measurements of an outline, with those of its superquadric's or its tube's own parameters."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ..core.errors import Array
from ..shapes.parametric import Parameter, ParametricTemplate
from .measuring import Column, Measure, Measurer, measure_name

# Other measures need not wait for the parameters.
_WORDS = {"length", "radius", "squareness", "taper"}


@dataclass(frozen=True)
class ParameterMeasurer(Measurer):
    template: ParametricTemplate[Any]

    @cached_property
    def _parameters(self) -> list[Parameter]:
        if not np.allclose(self.grid.metric, np.eye(self.grid.ndim)):  # they were fitted in mixed units
            return []
        return self.template.parameters(self.outlines)

    def __call__(self, measure: Measure) -> Array:
        name = measure_name(measure)
        known = {own.name: own.values for own in self._parameters} if _WORDS & {*name.split("_")} else {}
        return known[name] if name in known else super().__call__(measure)

    def columns(self) -> list[Column]:
        unit = self.grid.unit
        own = [(name, values, unit if is_length else "1") for name, values, is_length in self._parameters]
        return super().columns() + own
