"""The result of `track_tags` for a stack of slices, and the twist between them."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

from ..core.errors import InputError, whole_index
from ..core.results import Result, Verdict
from ..core.running import Progress, Steps, finish, reported
from ..posterior.diagnostics import Diagnostics
from ..posterior.options import ChainOptions
from .anatomy import LEVELS
from .result import SliceResult
from .segments import Curves, curve_table, peak_table

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False, repr=False)
class TagStack(Result):
    """Each slice's tracks, or each slice's posterior. A slice that could not be tracked is None."""

    slices: tuple[SliceResult | None, ...]
    failures: tuple[str, ...]  # why not

    def __repr__(self) -> str:
        return f"<TagStack: {len(self.slices)} slices; {self.verdict}>"

    @property
    def tracked(self) -> dict[int, SliceResult]:
        return {number: part for number, part in enumerate(self.slices) if part is not None}

    @property
    def verdict(self) -> Verdict:  # type: ignore[override]
        doubts = (
            f"Slice {k}: {reason}" for k, part in self.tracked.items() for reason in part.verdict.reasons
        )
        return Verdict((*self.failures, *doubts))

    @property
    def diagnostics(self) -> Diagnostics:
        """Of the slice whose chains agree least. Only a sampled stack has them."""
        found: list[Diagnostics] = [part.diagnostics for part in self.tracked.values()]  # type: ignore[attr-defined]
        return max(found, key=lambda diagnostics: diagnostics.max_rhat)

    def _twist(self, base: int | None, apex: int | None) -> Curves:
        anatomies = {number: part.estimate.anatomy for number, part in self.tracked.items()}
        if len(anatomies) < 2 or not all(anatomy.short_axis for anatomy in anatomies.values()):
            raise InputError("Twist needs two short-axis slices that could be tracked.")
        # Within one level, the wider end is the base.
        order = list(anatomies)[
            :: 1 if anatomies[min(anatomies)].radius >= anatomies[max(anatomies)].radius else -1
        ]
        order.sort(key=lambda number: LEVELS.index(anatomies[number].level))
        numbers = [
            end if given is None else whole_index(given, len(self.slices), name)
            for end, given, name in ((order[0], base, "base"), (order[-1], apex, "apex"))
        ]
        if len(set(numbers) & set(anatomies)) < 2:
            raise InputError(
                f"base and apex must be two of the tracked slices, {list(anatomies)}; got {numbers}."
            )
        low, high = (self.tracked[number].segment_curves for number in numbers)
        values = high.values["rotation"][..., :1].copy()
        values[0] -= low.values["rotation"][0, :, :1]
        values[1:] -= low.values["rotation"][:0:-1, :, :1]  # in reverse, since slices may share a seed
        return Curves(
            low.segments[:1],
            {"twist": values},
            {"twist": "degree"},
            (low.supported[:, :1] & high.supported[:, :1]),
            low.times,
        )

    def twist(self, base: int | None = None, apex: int | None = None, level: float = 0.95) -> "pd.DataFrame":
        """The rotation of slice `apex` less that of `base`, in each frame. By default, the two ends."""
        return curve_table(self._twist(base, apex), level)

    def curves(self, level: float = 0.95) -> "pd.DataFrame":
        """Each segment's strain in each frame, with intervals, over all slices."""
        return self._joined(lambda part: part.curves(level), partial(curve_table, level=level))

    def peaks(self, level: float = 0.95) -> "pd.DataFrame":
        """Each segment's peak strain, with intervals, over all slices."""
        unit = parts_of(self)[0].tracks.time_unit
        return self._joined(lambda part: part.peaks(level), partial(peak_table, level=level, time_unit=unit))

    @cached_property
    def table(self) -> "pd.DataFrame":
        return self.peaks()

    def _joined(
        self, of_slice: Callable[[SliceResult], Any], of_twist: Callable[[Curves], Any]
    ) -> "pd.DataFrame":
        """The slices' rows, and then the twist's, which belong to no slice."""
        import pandas as pd

        tables = [of_slice(part).assign(slice=number) for number, part in self.tracked.items()]
        if len(tables) > 1 and "rotation" in tables[0].measure.values:
            tables.append(of_twist(self._twist(None, None)))
        table = pd.concat(tables, ignore_index=True)
        table.insert(0, "slice", table.pop("slice").astype("Int64"))
        return table

    def sample(self, draws: int = 1000, seed: int = 0, **options: Any) -> TagStack:
        """The same stack, with each slice's posterior."""
        return finish(self.sample_steps(draws, seed, **options))

    def sample_steps(self, draws: int = 1000, seed: int = 0, **options: Any) -> Steps[TagStack]:
        """`sample` as a generator of progress. A preview is (slice, that slice's preview)."""
        ChainOptions(draws, seed, **options)
        slices = list(self.slices)
        for number, part in self.tracked.items():
            steps = part.sample_steps(draws, seed + number, **options)
            slices[number] = yield from reported(steps, partial(slice_progress, number, len(slices)))
        return replace(self, slices=tuple(slices))


Tracked = SliceResult | TagStack


def parts_of(result: Tracked) -> list[SliceResult]:
    """The slices that were tracked."""
    if not isinstance(result, Tracked):
        raise InputError(f"result must come from track_tags; got {type(result).__name__}.")
    return list(result.tracked.values()) if isinstance(result, TagStack) else [result]


def slice_progress(number: int, count: int, progress: Progress) -> Progress:
    preview = None if progress.preview is None else (number, progress.preview)
    return Progress(f"Slice {number}: {progress.stage}", (number + progress.fraction) / count, preview)
