"""A result's measurements, with the draws behind them; and a tube's radius along its length."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

import numpy as np

from ..core.errors import Array
from ..core.running import Progress, Steps
from ..outlines.posterior import OutlinePosterior
from ..posterior.summaries import interval
from ..shapes.parametric import Tube
from .overviews import overview

if TYPE_CHECKING:
    import pandas as pd

_PROFILE_DRAWS = 200  # a tube is fitted to each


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
    draws: dict[str, Array]  # of the table's measures
    profile: Profile | None = None


_radii: WeakKeyDictionary[OutlinePosterior, Array] = WeakKeyDictionary()  # kept for a change of level


def measure_steps(result: Any, level: float) -> Steps[Measured]:
    yield Progress("Measuring", 0.99)
    table, sampled = overview(result, level), isinstance(result, OutlinePosterior)
    draws = {name: values for name, values, _ in result._measurer.columns()} if sampled else {}
    tube = getattr(getattr(result, "fit", result), "template", None)
    if not isinstance(tube, Tube):
        return Measured(table, draws)
    radii = (yield from _drawn_radii(result, tube)) if sampled else tube.radii[None]
    band = interval(radii, level) if sampled else None
    return Measured(table, draws, Profile(tube.positions, radii.mean(0), band, result.grid.unit))


def _drawn_radii(posterior: OutlinePosterior, tube: Tube) -> Steps[Array]:
    if posterior not in _radii:
        total, found = len(posterior.offsets), []
        count = min(_PROFILE_DRAWS, total)
        for row in np.arange(count) * total // count:
            yield Progress("Measuring", 0.99)
            found.append(tube.radii_of(posterior.vertices[row]))
        _radii[posterior] = np.array(found)
    return _radii[posterior]
