"""How far a fit may fall short of the held-out examples' before it is doubted."""

from dataclasses import dataclass

import numpy as np

from ..core.errors import Array
from ..core.storage import Stored
from ..robust.scale import robust_scale
from .descent import Descent
from .located import Located

_WIDENING = 10.0


@dataclass(frozen=True, eq=False)
class Limits(Stored):
    usual_scores: Array  # for each look, and then their mean
    least_scores: Array
    least_support: float
    usual_match: float  # of the weakest stretch
    least_match: float
    most_surprise: float

    @classmethod
    def of(cls, descents: list[Descent], fits: list[Located]) -> Limits:
        scores, costs = (
            np.array([_scores(descent) for descent in descents]),
            np.log([_surprise(fit) + 1 for fit in fits]),
        )
        weakest = np.array([descent.matches.min() for descent in descents])
        return cls(
            np.median(scores, 0),
            np.array(
                [*(least(column, 0.25, 0.6) for column in scores.T[:-1]), least(scores[:, -1], 0.12, 0.4)]
            ),
            least(np.array([descent.support for descent in descents]), 0.11, 0.4),
            float(np.median(weakest)),
            # Real structures often have one odd spot, so this limit also clears the oddest example.
            min(least(1 + weakest, 0.15, 1.0) - 1, float(weakest.min()) - 0.25),
            float(np.exp(np.median(costs) + max(4 * costs.std(), 1.2))),
        )

    def widening(self, descent: Descent) -> Array:
        """(n,) how much less sure each vertex is, where the image is stranger than the examples' ever was."""
        return np.asarray(1 + _WIDENING * np.maximum(self.usual_match - descent.matches.clip(0), 0))

    def doubts(self, descent: Descent, located: Located) -> list[str]:
        shares, reasons = _scores(descent) / self.usual_scores, []
        if (low := _scores(descent) < self.least_scores).any():
            reasons.append(
                f"The image does not look like the examples here "
                f"(it matches {max(shares[low].min(), 0):.0%} as well as they do). "
                "It may show something else, or the start may be too far off."
            )
        elif descent.support < self.least_support:
            reasons.append(
                f"Only {descent.support:.0%} of the shape looks as in the examples; the rest is a guess."
            )
        elif descent.matches.min() < self.least_match and not len(descent.pins):
            reasons.append("One part of the shape does not look as in the examples; check it, and pin it.")
        if _surprise(located) > self.most_surprise and not len(descent.pins):
            reasons.append("The shape found is unlike those of the examples.")
        return reasons


def least(values: Array, narrowest: float, widest: float) -> float:
    """A limit well below the held-out values: between these shares of their median below it."""
    middle = float(np.median(values))
    doubt = max(4 * robust_scale(values - middle), narrowest * abs(middle)) * (1 + 3 / len(values))
    return middle - min(doubt, widest * abs(middle))


def _scores(descent: Descent) -> Array:
    return np.append(descent.scores, descent.scores.mean())


def _surprise(located: Located) -> float:
    solver = located.solver
    return float(solver.prior_cost(solver.deviations)[0][len(solver.pose_precision) :].sum())
