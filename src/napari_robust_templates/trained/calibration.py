"""Fit each example with a model that has not seen it, and learn from the misses how sure to be."""

from collections.abc import Generator, Iterable
from copy import copy
from dataclasses import dataclass, replace

import numpy as np

from ..core.errors import Array
from ..core.running import each_in_parts
from ..core.storage import Stored
from ..robust.scale import robust_scale
from .appearance import Appearance, Traced
from .boundaries import Boundary
from .deformation import Deformation
from .descent import Descent
from .discrepancy import discrepancy_of
from .figure import Figure
from .limits import Limits, least
from .located import Discrepancy, Located
from .poses import Poses
from .solver import Sightings
from .trials import Trial, farthest_miss, misses_of, run_trial, worst_miss

_SHARES = (0.25, 1.0, 4.0, 16.0)  # how much the image may count against the prior
_TIE = 0.02  # of the error
_CLICK_ERROR = 0.15  # sizes
_MOST_TRIALS = 60
_FAR_MISS = 4.0  # times the usual error
_LOST, _LOST_END = 0.1, 0.35  # sizes: on average, and at the worst vertex


@dataclass(frozen=True, eq=False)
class Calibration(Stored):
    share: float
    discrepancy: Discrepancy
    limits: Limits
    usual_miss: float  # of the sightings, in their own standard deviations
    held_out: dict[str, Array]  # for each example that was tried; see `TrainedModel.table`

    @property
    def complaints(self) -> tuple[str, ...]:
        """About the model: whether it too often lost its own examples."""
        lost = self.held_out["lost"][self.held_out["paired"]]
        if self.warnings or lost.mean() <= 0.25:
            return self.warnings
        return (f"The model missed {lost.sum()} of {len(lost)} held-out examples; trace more of them.",)

    @property
    def warnings(self) -> tuple[str, ...]:
        """About every fit: whether the verdict too often passed a held-out fit that was lost."""
        lost, trusted = (self.held_out[name][self.held_out["paired"]] for name in ("lost", "trusted"))
        if (silent := (lost & trusted).sum()) <= max(0.05 * len(lost), 1):
            return ()
        return (
            f"The model is unreliable: {silent} of {len(lost)} held-out fits were wrong without looking so. "
            "Trace more examples, or try another likelihood.",
        )


def settled(
    descent: Descent, share: float, discrepancy: Discrepancy | None = None, usual_miss: float = np.inf
) -> Located:
    """The mode when the last sightings count with `share`. The descent is left as it was."""
    solver = copy(descent.solver)
    seen = descent.sightings(share)
    solver.step(seen, descent.rho, 2)
    stretch = max(miss_scale(seen._replace(gaps=solver.misses)) / usual_miss, 1.0)
    return Located.of(descent.figure, solver, seen, descent.rho, discrepancy, stretch)


def miss_scale(seen: Sightings) -> float:
    return robust_scale(seen.gaps / seen.spreads) + 0.05 if len(seen.sites) else 0.0


def calibrate(
    figure: Figure,
    poses: Poses,
    examples: list[Traced],
    boundaries: list[Boundary | None],
    folds: list[Array],
    models: Iterable[tuple[Deformation, Appearance]],
) -> Generator[None, None, Calibration]:
    clicks = np.random.default_rng(0).normal(0, _CLICK_ERROR, (len(examples), figure.ndim))
    numbers, trials = [], []
    for fold, (shape, appearance) in zip(folds, models, strict=True):
        yield
        tried = fold[: _MOST_TRIALS // len(folds)].tolist()
        cases = [(figure, poses, shape, appearance, examples[i], boundaries[i], clicks[i]) for i in tried]
        numbers += tried
        trials += each_in_parts(lambda case: run_trial(*case), cases)
    yield
    share = _best_share(trials)
    fits = each_in_parts(lambda trial: settled(trial.descent, share), trials)
    misses = np.array([misses_of(fit, trial) for fit, trial in zip(fits, trials, strict=True)])
    errors = np.linalg.norm(misses, axis=2).mean(1)
    traced = np.array([trial.traced_score for trial in trials])
    paired = traced >= min(least(traced, 0.5, 0.7), np.median(traced))
    # Limits and intervals describe fits that found the structure; the verdict is to catch the others.
    lost = errors > min(_FAR_MISS * np.quantile(errors, 0.35) + 1e-3, _LOST)
    ends = np.array([farthest_miss(fit, trial) for fit, trial in zip(fits, trials, strict=True)])
    lost |= ends > max(_LOST_END, _FAR_MISS * np.quantile(ends, 0.35))
    kept = np.flatnonzero(paired & ~lost if (paired & ~lost).sum() >= 2 else np.isfinite(errors))
    limits = Limits.of([trials[i].descent for i in kept], [fits[i] for i in kept])
    yield
    usual_miss = float(np.quantile([miss_scale(fits[i].sightings) for i in kept], 0.75))
    discrepancy = discrepancy_of(figure, [fits[i] for i in kept], [trials[i] for i in kept], misses[kept])
    trusted = np.array([not limits.doubts(t.descent, fit) for t, fit in zip(trials, fits, strict=True)])
    if figure.closed:  # a miss that the verdict passes is one that the region must allow for
        passed = np.union1d(kept, np.flatnonzero(trusted & paired))
        worst = [worst_miss(replace(fits[i], discrepancy=discrepancy), trials[i]) for i in passed]
        discrepancy = replace(discrepancy, worst=np.array(worst) + 1e-9)
    held_out = {
        "example": np.array(numbers),
        "error": errors * [fit.size for fit in fits],
        "score": np.array([trial.descent.scores.mean() for trial in trials]),
        "trusted": trusted,
        "lost": lost,
        "paired": paired,
    }
    return Calibration(share, discrepancy, limits, usual_miss, held_out)


def _best_share(trials: list[Trial]) -> float:
    """Shares that do about equally well are averaged, so that rounding cannot tip the choice."""

    def errors(trial: Trial) -> list[float]:
        return [
            np.linalg.norm(misses_of(settled(trial.descent, share), trial), axis=1).mean()
            for share in _SHARES
        ]

    logs = np.log(np.array(each_in_parts(errors, trials)) + 1e-9)
    costs = np.median(logs - logs.mean(1, keepdims=True), 0)
    return float(np.exp(np.average(np.log(_SHARES), weights=np.exp((costs.min() - costs) / _TIE))))
