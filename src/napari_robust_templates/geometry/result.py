"""A robust fit, and several at once."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from ..core.errors import Array, InputError, credible_level, finite_array
from ..core.results import Result, Verdict
from ..core.version import __version__
from ..robust.rho import Tukey
from .estimators import MM
from .methods import Estimate, Given, Method
from .model import Named
from .options import RobustOptions
from .primitives import Cylinder, Round
from .problem import EXACT, Problem
from .rings import edge_doubts
from .searches import AutoSearch
from .ties import distinct_rows
from .transforms import AffineMap, PointMap, QuadraticMap, Transform

if TYPE_CHECKING:
    import pandas as pd

    from ..shapes.template import Template
    from ..warps import AffineWarp
    from .posterior import RobustPosterior

_LOOSE = 0.5  # of its range: a parameter that is less sure than this is not fixed
_TIGHT = 0.05  # of the data's spread: noise under which a few rows still make a shape
_FAINT = 0.25  # nats saved on each inlier: no more may be a mere slice through some other shape
_ASTRAY = 1.6  # times the squared residuals of the default method's fit


def fit_of(problem: Problem, options: RobustOptions, unit: str, names: tuple[str, ...] = ()) -> RobustFit:
    scale = options.scale and options.scale / problem.units.length
    with np.errstate(all="ignore"):
        estimate = options.method.estimate(
            problem, Given(options.rho, scale, np.random.default_rng(options.seed))
        )
    return RobustFit(problem, estimate, unit, names, options, __version__)


@dataclass(frozen=True, eq=False, repr=False)
class RobustFit(Result):
    """One regression, shape or transform, fitted among outliers."""

    problem: Problem
    estimate: Estimate
    unit: str
    names: tuple[str, ...]  # of a regression's predictors
    options: RobustOptions
    version: str

    def __repr__(self) -> str:
        return (
            f"<RobustFit: {self.kind}, {self.inliers.sum()} inliers of {len(self.problem)}; {self.verdict}>"
        )

    @property
    def kind(self) -> str:
        return self.problem.model.title

    @property
    def points(self) -> Array:
        """The rows that were fitted."""
        return np.asarray(self.problem.units.centre + self.problem.units.scales * self.problem.data)

    @property
    def inliers(self) -> Array:
        """(n,) whether each row belongs to the model."""
        return self.estimate.inliers

    @property
    def weights(self) -> Array:
        """(n,) how much each row counts."""
        return self.estimate.weights

    @property
    def scale(self) -> float:
        """The standard deviation of a typical inlier's noise; 0 for an exact fit."""
        return self.problem.units.length * self.estimate.scale * (self.estimate.scale > 4 * EXACT)

    @property
    def breakdown(self) -> float:
        return self.estimate.breakdown

    @property
    def efficiency(self) -> float:
        return self.estimate.efficiency

    @property
    def residuals(self) -> Array:
        """Each row's distance: signed if it has one component, and otherwise its size."""
        return self.distances(self.points)

    def _seen(self, rows: Any) -> Array:
        rows, units = finite_array(rows, "points"), self.problem.units
        if rows.ndim != 2 or rows.shape[1] != len(units.centre):
            raise InputError(
                f"points must be (n, {len(units.centre)}), as the fit's are; got shape {rows.shape}."
            )
        return np.asarray((rows - units.centre) / units.scales)

    def distances(self, points: Any) -> Array:
        """As `residuals`, of any rows."""
        own = (
            self.problem.units.length
            * self.problem.model.residuals(self.estimate.parameters[None], self._seen(points))[0]
        )
        return np.asarray(own[0] if len(own) == 1 else np.linalg.norm(own, axis=0))

    def uncertainty(self, points: Any) -> Array:
        """The standard deviation of the model's place, across it, at each of these rows."""
        slopes = self.problem.model.slopes(self.estimate.parameters, self._seen(points))[1]
        return np.asarray(
            self.problem.units.length * np.sqrt((np.tensordot(self.root, slopes, (0, 0)) ** 2).sum(0).mean(0))
        )

    @cached_property
    def root(self) -> Array:
        """(parameters, freedom): times its transpose, the covariance of the model's own parameters."""
        problem, estimate = self.problem, self.estimate
        slopes = (
            problem.some(self.inliers).slopes(estimate.parameters)[1].reshape(len(estimate.parameters), -1)
        )
        values, vectors = (part[..., -problem.freedom :] for part in np.linalg.eigh(slopes @ slopes.T))
        return np.asarray(
            vectors
            * estimate.scale
            / np.sqrt(estimate.efficiency * np.maximum(values, 1e-14 * values[-1] + 1e-300))
        )

    @property
    def degrees(self) -> int:
        """Of freedom, in the inliers' residuals."""
        return int(self.inliers.sum()) * self.problem.codimension - self.problem.freedom

    def named(self, others: Array | None = None) -> Named:
        """For the estimate, and then for each of the `others`."""
        own = self.estimate.parameters[None]
        named = self.problem.model.named(
            own if others is None else np.vstack([own, others]), self.problem.units
        )
        titles = ("intercept", *self.names) if self.names else [name for name, _, _ in named]
        return [(title, values, power) for title, (_, values, power) in zip(titles, named, strict=True)]

    def unit_of(self, power: int) -> str:
        return "degree" if power < 0 else "" if power == 0 else self.unit + f"^{power}" * (power > 1)

    @property
    def parameters(self) -> dict[str, float]:
        """The estimates by name; `table` has their intervals."""
        return {name: float(values[0]) for name, values, _ in self.named()}

    @property
    def coefficients(self) -> Array:
        """The same as an array. A regression's intercept is first."""
        return np.array(list(self.parameters.values()))

    @cached_property
    def covariance(self) -> Array:
        """Of `coefficients`, to first order."""
        step = 1e-6 / (abs(self.root).max(0) + 1e-300)
        moved = self.problem.model.tidied(self.estimate.parameters + (step * self.root).T)
        values = np.array([values for _, values, _ in self.named(moved)])
        changes = (values[:, 1:] - values[:, :1]) / step * (self.scale > 0)
        return np.asarray(changes @ changes.T)

    def table_at(self, level: float) -> "pd.DataFrame":
        import pandas as pd
        from scipy.special import stdtrit

        errors, named = np.sqrt(self.covariance.diagonal()), self.named()
        reach = (
            stdtrit(self.degrees, (1 + credible_level(level)) / 2) * errors
            if self.degrees > 0
            else np.nan * errors
        )
        columns = {
            "estimate": self.coefficients,
            "low": self.coefficients - reach,
            "high": self.coefficients + reach,
        }
        units = [self.unit_of(power) for _, _, power in named]
        return pd.DataFrame(
            {**columns, "sd": errors, "unit": units, "level": level},
            pd.Index([own[0] for own in named], name="measure"),
        )

    @cached_property
    def table(self) -> "pd.DataFrame":
        """`table_at` for 95% intervals."""
        return self.table_at(0.95)

    @cached_property
    def verdict(self) -> Verdict:  # type: ignore[override]
        estimate, reasons = self.estimate, []
        if self.degrees <= 0:
            return Verdict(("There are no more inliers than the model needs, so nothing checks the fit.",))
        guide = estimate if estimate.savings is not None else self._guide()
        tight = self.kind == "regression" or (guide.scale < _TIGHT and guide.inliers.mean() >= 0.75)
        faint = (guide.savings or 0) <= _FAINT * min(guide.inliers.sum(), (~guide.inliers).sum())
        if faint and not tight:
            reasons.append(f"No {self.kind} stands out from what chance would give.")
        elif guide is not estimate and self._astray(guide):
            reasons.append("Outliers have pulled this fit away from a tighter one; try the default method.")
        ranges = self.problem.model.ranges(estimate.parameters, self.problem.data.shape[1])
        if np.linalg.norm(self.root / ranges[:, None], 2) > _LOOSE and self.kind != "regression":
            reasons.append(
                f"The inliers do not fix the {self.kind}: they cover too little of it, or a "
                "simpler model fits."
            )
        if self.scale == 0 and self._tied():
            reasons.append(
                "The fit is exact only because rows repeat one another's values, so nothing checks it."
            )
        return Verdict(tuple(reasons))

    def _tied(self) -> bool:
        """Whether the inliers are a mere tie: one response, or too few places to check the model."""
        own = self.problem.some(self.inliers)
        if self.kind == "regression":
            return bool(not self.inliers.all() and np.ptp(own.data[:, -1]) == 0)
        return len(distinct_rows(own)[0]) * own.codimension <= own.freedom

    def _astray(self, guide: Estimate) -> bool:
        """Whether it fits the guide's inliers worse than its efficiency explains."""
        own, best = (
            np.median(self.problem.sizes(fit.parameters)[guide.inliers]) for fit in (self.estimate, guide)
        )
        allowed = _ASTRAY + 8 * self.problem.freedom / (guide.inliers.sum() * self.efficiency)
        return bool(own**2 > allowed * max(best, 0.3 * guide.scale, 1e3 * EXACT) ** 2)

    def _guide(self) -> Estimate:
        """The default method's fit."""
        method: Method = MM() if self.kind == "regression" else AutoSearch()
        with np.errstate(all="ignore"):
            return method.estimate(self.problem, Given(Tukey(), None, np.random.default_rng(0)))

    def _only(self, kind: type, what: str, but: type | tuple[()] = ()) -> Any:
        if not isinstance(self.problem.model, kind) or isinstance(self.problem.model, but):
            raise InputError(f"A {self.kind} has no {what}.")
        return self.problem.model

    @property
    def matrix(self) -> Array:
        """On (row, column, 1), from source to target; or F, with targetᵀ F source = 0."""
        return np.asarray(
            self._only(Transform, "matrix").matrices(self.estimate.parameters[None], self.problem.units)[0]
        )

    def transform(self, points: Any) -> Array:
        """Where (..., ndim) source points lie in the target."""
        points, model = finite_array(points, "points"), self._only(PointMap, "map of points")
        if points.shape[-1:] != (self.problem.codimension,):
            raise InputError(
                f"points must have {self.problem.codimension} coordinates each; got shape {points.shape}."
            )
        return np.asarray(model.moved(self.estimate.parameters, self.problem.units, points))

    @property
    def warp(self) -> "AffineWarp":
        """From the source to the target, if the map is affine."""
        from ..warps import AffineWarp

        self._only(AffineMap, "affine warp", but=QuadraticMap)
        return AffineWarp(self.matrix[:-1, :-1], self.matrix[:-1, -1])

    def template(self) -> "Template":
        """A circle, a sphere, an ellipse or an ellipsoid, to start `fit_template` from."""
        from ..shapes.template import Pose, Template, unit_ball

        model, units = self._only(Round, "closed outline", but=Cylinder), self.problem.units
        (centre,), (matrix,) = model.form(self.estimate.parameters[None], len(units.centre))
        values, axes = np.linalg.eigh(matrix)
        return Template(
            unit_ball(len(centre)),
            Pose(units.centre + units.length * centre, units.length * (axes / abs(values)) @ axes.T),
        )

    def refit(self, method: Method | str) -> RobustFit:
        """The same rows by another method, such as "least_squares"."""
        return fit_of(
            self.problem,
            replace(self.options, method=Method.resolve(method, "method")),
            self.unit,
            self.names,
        )

    def sample(self, draws: int = 1000, seed: int = 0) -> "RobustPosterior":
        """Draws of the parameters from their posterior."""
        from .posterior import sampled

        return sampled(self, draws, seed)


@dataclass(frozen=True, eq=False, repr=False)
class Structures(Result):
    """Numbered from 1, the largest first."""

    problem: Problem
    estimates: tuple[Estimate, ...]
    probability: Array  # (rows, 1 + structures): that each row is an outlier, or is each one's
    unit: str
    options: RobustOptions
    version: str

    def __repr__(self) -> str:
        return f"<Structures: {len(self.estimates)} of kind {self.problem.model.name}; {self.verdict}>"

    @property
    def labels(self) -> Array:
        """0 for an outlier."""
        return np.asarray(self.probability.argmax(1))

    @cached_property
    def fits(self) -> tuple[RobustFit, ...]:
        """One for each structure, the largest first."""
        return tuple(
            RobustFit(self.problem, own, self.unit, (), self.options, self.version) for own in self.estimates
        )

    @cached_property
    def verdict(self) -> Verdict:  # type: ignore[override]
        reasons = [
            f"Structure {k}: {reason}" for k, fit in enumerate(self.fits, 1) for reason in fit.verdict.reasons
        ]
        found = [(own.parameters, own.scale) for own in self.estimates]
        return Verdict((*edge_doubts(self.problem, found, self.labels), *reasons))

    @cached_property
    def table(self) -> "pd.DataFrame":
        """One row for each structure. `savings` are the nats by which it shortens the description."""
        import pandas as pd

        rows, ends = [], {"estimate": "", "low": "_low", "high": "_high", "sd": "_sd"}
        for number, fit in enumerate(self.fits, 1):
            measures = {
                f"{name}{end}": row[column]
                for name, row in fit.table.iterrows()
                for column, end in ends.items()
            }
            own = {
                "label": number,
                "points": int(np.count_nonzero(self.labels == number)),
                "noise": fit.scale,
            }
            rows.append(
                own
                | {"savings": fit.estimate.savings}
                | measures
                | {"unit": self.unit, "level": 0.95, "verdict": str(fit.verdict)}
            )
        return pd.DataFrame(
            rows,
            columns=None if rows else ["label", "points", "noise", "savings", "unit", "level", "verdict"],
        )
