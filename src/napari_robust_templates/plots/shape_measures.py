"""A result's measurements, with the draws behind them; and those of a tube's or a superquadric's form."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import singledispatch
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

import numpy as np

from ..core.errors import Array
from ..core.running import Progress, Steps
from ..outlines.measuring import Column
from ..outlines.posterior import OutlinePosterior
from ..posterior.summaries import interval, measurement_table
from ..shapes.parametric import Superquadric, Tube
from .overviews import measures, overview

if TYPE_CHECKING:
    import pandas as pd

FORM_DRAWS = 200  # each is refitted, which takes milliseconds


@dataclass(frozen=True, eq=False)
class Profile:
    """A tube's radius along its length. A fit's has no band."""

    positions: Array
    radii: Array
    band: Array | None  # (2, k)
    unit: str


@dataclass(frozen=True, eq=False)
class Measured:
    table: "pd.DataFrame"
    draws: dict[str, Array] = field(default_factory=dict)  # of the table's measures
    profile: Profile | None = None


@dataclass(frozen=True, eq=False)
class _Parameter:
    names: tuple[str, ...]  # of its rows in the table; none for a profile
    value: Any  # the fitted form's
    of: Callable[[Array], Any]
    is_length: bool = True


@singledispatch
def _parameters(template: Any) -> list[_Parameter]:
    return []


@_parameters.register
def _(tube: Tube) -> list[_Parameter]:
    return [
        _Parameter(("length",), tube.length, tube.length_of),
        _Parameter(("radius",), tube.radius, tube.radius_of),
        _Parameter((), tube.radii, tube.radii_of),
    ]


@_parameters.register
def _(box: Superquadric) -> list[_Parameter]:
    squareness = ("squareness",) if box.ndim == 2 else ("profile_squareness", "section_squareness")
    return [
        _Parameter(squareness, box.squareness, box.squareness_of, is_length=False),
        _Parameter(tuple(f"radius_{axis + 1}" for axis in range(box.ndim)), box.radii, box.radii_of),
        _Parameter(("taper",), box.taper, box.taper_of, is_length=False),
    ]


_refitted: WeakKeyDictionary[OutlinePosterior, list[Array]] = WeakKeyDictionary()  # for a change of level


def measure_steps(result: Any, level: float) -> Steps[Measured]:
    """`overview`'s table, after the rows of the fitted form if there is one."""
    import pandas as pd

    yield Progress("Measuring", 0.99)
    table, template = overview(result, level), getattr(getattr(result, "fit", result), "template", None)
    parameters, sampled = _parameters(template), isinstance(result, OutlinePosterior)
    draws = {name: values for name, values, _ in result._measurer.columns()} if sampled else {}
    if not parameters:
        return Measured(table, draws)
    found = (yield from _refits(result, parameters)) if sampled else [np.array([p.value]) for p in parameters]
    columns: list[Column] = []
    profile, unit = None, result.grid.unit
    for parameter, values in zip(parameters, found, strict=True):
        if parameter.names:
            rows = zip(parameter.names, values.reshape(len(values), -1).T, strict=True)
            columns += [(name, row, unit if parameter.is_length else "1") for name, row in rows]
        else:
            band = interval(values, level) if sampled else None
            profile = Profile(template.positions, values.mean(0), band, unit)  # type: ignore[union-attr]
    if sampled:
        own = measurement_table(((name, row.mean(), row, units) for name, row, units in columns), level)
        draws = {name: row for name, row, _ in columns} | draws
    else:
        own = measures(np.nan, **{name: (row[0], units) for name, row, units in columns})
    return Measured(pd.concat([own, table])[table.columns], draws, profile)


def _refits(posterior: OutlinePosterior, parameters: list[_Parameter]) -> Steps[list[Array]]:
    if posterior not in _refitted:
        total, found = len(posterior.offsets), []
        count = min(FORM_DRAWS, total)
        for row in np.arange(count) * total // count:
            yield Progress("Measuring", 0.99)
            found.append([parameter.of(posterior.vertices[row]) for parameter in parameters])
        _refitted[posterior] = [np.array(values, float) for values in zip(*found, strict=True)]
    return _refitted[posterior]
