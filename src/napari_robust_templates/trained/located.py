"""A solved fit of a freely moving shape: all that is needed to describe it and to sample it."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from ..core.errors import Array
from ..core.storage import Stored
from ..robust.rho import Rho
from ..robust.scale import robust_scale
from ..shapes.template import Pose, size_of
from .deformation import Deformation
from .figure import Figure
from .procrustes import unposed
from .solver import PosePrior, Sightings, Solver

SUPPORTED = 0.45  # the least of `visible` at which a vertex counts as lying on its evidence


@dataclass(frozen=True, eq=False)
class Discrepancy(Stored):
    """How a tracing differs from the fit, beyond what the image leaves open. In sizes.

    Its root is `outwards` along the normals and `vectors` in any direction, times a Student-t's scale.
    """

    bias: Array  # (n,) along the normals
    outwards: Array  # (n, k)
    vectors: Array  # (n, ndim, k')
    freedom: float = 1e6
    worst: Array = field(
        default_factory=lambda: np.zeros(0)
    )  # each held-out tracing's, in standard deviations

    @classmethod
    def none(cls, figure: Figure) -> Discrepancy:
        count = len(figure.points)
        return cls(np.zeros(count), np.zeros((count, 0)), np.zeros((count, figure.ndim, 0)))

    def band_reach(self, level: float) -> float:
        """Standard deviations within which the whole of a new tracing lies, with probability `level`."""
        from scipy.special import stdtrit

        if not (count := len(self.worst)):
            return 0.0
        # A few examples cannot show the tail, so a log-normal extends them; real misses may lie beyond it.
        logs = np.log(self.worst)
        spread = max(robust_scale(logs - np.median(logs)), 0.15) * (1 + 1 / count) ** 0.5
        extended = np.exp(np.median(logs) + stdtrit(max(count - 1, 2), level) * spread)
        return float(max(extended, np.quantile(self.worst, level, method="higher")))


@dataclass(frozen=True, eq=False)
class Located(Stored):
    """`pose` takes the model's frame to true lengths."""

    figure: Figure
    deformation: Deformation
    prior: tuple[Pose, float, float, float]  # a PosePrior
    pose: Pose
    coefficients: Array
    seen: tuple[Array, ...]  # Sightings, measured from the mode
    rho: Rho
    root: Array  # of the parameters' covariance: rootᵀ root
    discrepancy: Discrepancy
    stretch: float | Array = 1.0  # of the discrepancy, where the image fits worse than the examples did
    visible: Array = field(
        default_factory=lambda: np.zeros(0)
    )  # (n,) how much the data counted at each vertex

    @classmethod
    def of(
        cls,
        figure: Figure,
        solver: Solver,
        seen: Sightings,
        rho: Rho,
        discrepancy: Discrepancy | None = None,
        stretch: float = 1.0,
    ) -> Located:
        """From a solver that has just taken its last step, on `seen`."""
        totals = np.bincount(seen.sites, minlength=len(figure.points))
        visible = np.bincount(seen.sites, solver.weights, len(figure.points)) / np.maximum(totals, 1)
        if discrepancy is None:
            discrepancy, unexplained = Discrepancy.none(figure), solver.deformation.unexplained
            discrepancy = discrepancy if unexplained is None else replace(discrepancy, vectors=unexplained)
        return cls(
            figure,
            solver.deformation,
            solver.prior,
            solver.pose,
            solver.coefficients,
            seen._replace(gaps=solver.misses),
            rho,
            solver.root.astype(np.float32),
            discrepancy,
            stretch,
            visible,
        )

    @cached_property
    def solver(self) -> Solver:
        solver = Solver(self.deformation, PosePrior(*self.prior), self.pose)
        solver.move_to(self.coefficients)
        return solver

    @property
    def sightings(self) -> Sightings:
        return Sightings(*self.seen)

    @property
    def size(self) -> float:
        return size_of(self.pose)

    @cached_property
    def normals(self) -> Array:
        return self.figure.normals(self.solver.points, 1)

    @cached_property
    def own_root(self) -> Array:
        """(n, ndim, parameters): the vertices' spread under the Gaussian approximation, in sizes."""
        jacobian = self.solver.jacobian
        return np.asarray(jacobian.reshape(-1, len(self.root)) @ self.root.T).reshape(jacobian.shape)

    @cached_property
    def errors(self) -> tuple[Array, Array]:
        """The discrepancy's (n, ndim) mean and (n, ndim, k) root on this shape; zero at the pins."""
        own, seen = self.discrepancy, self.sightings
        root = np.reshape(self.stretch, (-1, 1, 1)) * np.concatenate(
            [self.normals[..., None] * own.outwards[:, None], own.vectors], axis=2
        )
        mean, pins = self.normals * own.bias[:, None], seen.take(np.isinf(seen.tolerances))
        if len(pins.sites) and root.shape[2]:
            rows = np.einsum("rd,rdk->rk", pins.directions, root[pins.sites])
            inverse = np.linalg.pinv(rows, 1e-4)
            mean = mean - root @ (inverse @ (pins.directions * mean[pins.sites]).sum(1))
            root = root - root @ inverse @ rows
        return mean, root.astype(np.float32)

    @property
    def vertices(self) -> Array:
        return self.pose(self.solver.points + self.errors[0])

    def error_draws(self, count: int, rng: np.random.Generator) -> Array:
        """(count, n, ndim) in sizes."""
        root, freedom = self.errors[1], self.discrepancy.freedom
        white = rng.standard_normal((count, root.shape[2])) * np.sqrt(
            freedom / rng.chisquare(freedom, (count, 1))
        )
        return np.tensordot(white.astype(np.float32), root, (1, 2))

    @cached_property
    def covariances(self) -> Array:
        """(n, ndim, ndim) of each vertex, in sizes squared, along the model's axes."""
        own, errors, freedom = self.own_root, self.errors[1], self.discrepancy.freedom
        total = own @ own.transpose(0, 2, 1) + freedom / (freedom - 2) * errors @ errors.transpose(0, 2, 1)
        return np.asarray(total, float)

    @cached_property
    def spreads(self) -> Array:
        """(n,) standard deviations in sizes: of a landmark's place, or of an outline's across itself."""
        total = np.einsum("ndd->n", self.covariances)
        if self.figure.labelled:
            return np.asarray(np.sqrt(total))
        along = np.einsum("na,nab,nb->n", self.normals, self.covariances, self.normals)
        return np.sqrt(
            along if self.figure.cells.shape[1] == self.figure.ndim else np.maximum(total - along, 0)
        )

    def distances(self, points: Array, spreads: Array) -> Array:
        """From `points` (true lengths) to this closed outline, in the nearest vertex's `spreads`."""
        from scipy.spatial import KDTree

        vertices = self.solver.points + self.errors[0]
        local = unposed(points, self.pose)
        apart, nearest = KDTree(vertices).query(local)
        across = ((local - vertices[nearest]) * self.normals[nearest]).sum(1)
        beside = np.maximum(np.sqrt(np.maximum(apart**2 - across**2, 0)) - self.figure.gap, 0)
        return np.asarray(np.hypot(across, beside) / spreads[nearest])
