"""A matched experiment: its warps, its fused image, and its spot × gel table."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from ..core.errors import Array, InputError
from ..core.grid import Grid
from ..core.results import Result, Verdict
from ..matching.result import PointMatch
from ..warps.base import Warp
from .abundance import loadings, presence
from .catalogue import SpotCatalogue
from .comparing import compare_groups, design_of
from .fusing import aligned_image
from .measuring import GelMeasures, measure
from .options import GelOptions
from .sheets import SampleSheet
from .spots import GelSpots

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False, repr=False)
class GelMatch(Result):
    """Wherever a gel is asked for, give its name or its index from 0. Spots go by the tables' index."""

    names: tuple[str, ...]
    detections: tuple[GelSpots, ...]  # each gel's own spots, by which it was matched
    reference: int
    matches: tuple[PointMatch, ...]  # from the reference to each other gel in turn
    matched: Array  # (gels,) bool
    warps: tuple[Warp, ...]  # from the mean frame to each gel
    catalogue: SpotCatalogue
    measures: tuple[GelMeasures, ...]
    sheet: SampleSheet | None
    pinned: Array
    forbidden: Array
    options: GelOptions
    verdict: Verdict

    def __repr__(self) -> str:
        return f"<GelMatch: {self.catalogue.listed.sum()} spots on {len(self.names)} gels; {self.verdict}>"

    @property
    def warp(self) -> Warp:
        """From the first gel to the second."""
        return self.warp_between(0, 1)

    def warp_between(self, source: int | str, target: int | str) -> Warp:
        """From one gel's world to another's. Each is a number or a name."""
        first, second = self._gel(source), self._gel(target)
        if first == self.reference != second:
            return self.match_to(second).warp
        return self.warps[first].inverted.then(self.warps[second])

    def match_to(self, gel: int | str) -> PointMatch:
        """The match from the reference gel to this one."""
        index = self._gel(gel)
        if index == self.reference:
            raise InputError(f"gel: {self.names[index]} is the reference, to which the others are matched.")
        return self.matches[index - (index > self.reference)]

    def sample(self, draws: int = 1000, seed: int = 0, gel: int | str | None = None) -> Any:
        """The posterior of the warp and pairs from the reference to `gel`: by default, the first other."""
        return (self.matches[0] if gel is None else self.match_to(gel)).sample(draws, seed)

    @property
    def grid(self) -> Grid:
        """Where the pixels of `fused` and `aligned` lie in the mean frame."""
        return self.catalogue.fused.grid

    @property
    def fused(self) -> Array:
        """The mean of the matched gels, as light spots with no background."""
        return self.catalogue.fused.stain

    def aligned(self, gel: int | str) -> Array:
        """One gel as it went into `fused`; NaN where it does not reach."""
        index = self._gel(gel)
        return aligned_image(self.detections[index], self.warps[index], self.grid)

    @property
    def spots(self) -> "pd.DataFrame":
        """Each spot's position and width in the mean frame."""
        listed = self.catalogue.listed
        widths = np.sqrt(np.exp(2 * self.catalogue.parameters[listed, 3:]) @ self.grid.basis**2)
        values = np.hstack([self.catalogue.positions[listed], widths])
        return self._frame(values, ("row", "col", "row_width", "col_width")).assign(unit=self.grid.unit)

    @property
    def volumes(self) -> "pd.DataFrame":
        """Spot × gel, normalised: in parts per million of an average gel's total."""
        return self._frame(self._normalised[0], self.names)

    @property
    def volume_errors(self) -> "pd.DataFrame":
        """The standard errors of `volumes`."""
        return self._frame(self._normalised[1], self.names)

    @property
    def present(self) -> "pd.DataFrame":
        """Spot × gel: the probability that the protein is there."""
        return self._frame(presence(*self._normalised, self.matched), self.names)

    def fold_changes(self, group: str | None = None, level: float = 0.95) -> "pd.DataFrame":
        """`group` over the control, with intervals, p and q. With two groups it need not be named."""
        tables = self._comparisons(level)
        if not tables:
            raise InputError("Fold changes need samples: a sample sheet with at least two groups.")
        if group is None and len(tables) == 1:
            (group,) = tables
        if str(group) not in tables:
            raise InputError(f"group must be one of {', '.join(map(repr, tables))}; got {group!r}.")
        return tables[str(group)]

    @property
    def table(self) -> "pd.DataFrame":
        """A row for each spot: its position, any fold changes, and its volume and presence on each gel."""
        import pandas as pd

        changes = self._comparisons(0.95)
        parts = [
            self.spots[["row", "col", "unit"]],
            *(table.add_suffix(f" {group}" if len(changes) > 1 else "") for group, table in changes.items()),
            self.volumes.add_prefix("volume_ppm "),
            self.volume_errors.add_prefix("error_ppm "),
            self.present.add_prefix("present "),
        ]
        return pd.concat(parts, axis=1)

    def pick_list(self, gel: int | str, spots: Any = None) -> "pd.DataFrame":
        """Where the spots lie on one gel, in its own coordinates, and what was measured there."""
        index, listed = self._gel(gel), self.catalogue.listed
        measures = self.measures[index]
        table = self._frame(measures.positions[listed], ("row", "col")).assign(
            unit=self.detections[index].gel.grid.unit,
            volume=measures.volumes[listed],
            volume_error=measures.errors[listed],
            present=self.present.iloc[:, index],
            saturated=measures.saturated[listed],
        )
        if spots is None:
            return table
        wanted = np.ravel(spots).tolist()
        for spot in wanted:
            self.catalogue.row_of(spot)
        return table.loc[wanted]

    def add_spot(self, position: Any) -> GelMatch:
        """A new result with a spot at this (row, col) of the mean frame, measured on every gel."""
        return self._measured(self.catalogue.added(position))

    def split_spot(self, spot: int, positions: Any = None) -> GelMatch:
        """A new result with two spots in place of this one: at `positions`, or along its longer axis."""
        return self._measured(self.catalogue.split(spot, positions))

    def delete_spot(self, spot: Any) -> GelMatch:
        """A new result without this spot, or these spots. Their stain is not given to their neighbours."""
        return replace(self, catalogue=self.catalogue.without(spot))

    def _measured(self, catalogue: SpotCatalogue) -> GelMatch:
        gels = zip(self.detections, self.warps, strict=True)
        measures = tuple(measure(catalogue.parameters, catalogue.fused, *gel) for gel in gels)
        return replace(self, catalogue=catalogue, measures=measures)

    @cached_property
    def _normalised(self) -> tuple[Array, Array]:
        volumes = np.column_stack([gel.volumes[self.catalogue.listed] for gel in self.measures])
        errors = np.column_stack([gel.errors[self.catalogue.listed] for gel in self.measures])
        factors = loadings(volumes, errors, self.matched)
        total = (volumes / factors)[:, self.matched].clip(0).sum(0).mean() or 1.0
        return volumes / factors * 1e6 / total, errors / factors * 1e6 / total

    def _comparisons(self, level: float) -> "dict[str, pd.DataFrame]":
        if self.sheet is None:
            return {}
        tables = compare_groups(*self._normalised, design_of(self.sheet, self.matched), level)
        return {group: table.set_axis(self._index()) for group, table in tables.items()}

    def _index(self) -> "pd.Index":
        import pandas as pd

        return pd.Index(self.catalogue.ids[self.catalogue.listed], name="spot")

    def _frame(self, values: Array, columns: tuple[str, ...]) -> "pd.DataFrame":
        import pandas as pd

        return pd.DataFrame(values, self._index(), list(columns), copy=True)

    def _gel(self, gel: Any) -> int:
        if isinstance(gel, str) and gel in self.names:
            return self.names.index(gel)
        if isinstance(gel, int | np.integer) and not isinstance(gel, bool) and 0 <= gel < len(self.names):
            return int(gel)
        raise InputError(
            f"gel must be an index below {len(self.names)}, or one of {self.names}; got {gel!r}."
        )
