"""Fit a shape model to unlabelled points, which may cover only part of it and may include strays."""

from collections.abc import Generator

import numpy as np

from ..core.errors import Array
from ..robust.rho import Rho
from ..robust.scale import robust_scale
from ..shapes.template import Pose
from .deformation import Deformation
from .figure import Figure
from .lens import carried_frames
from .located import Located
from .poses import trial_matrices
from .procrustes import unposed
from .solver import PosePrior, Sightings, Solver

_PROBES, _USED = 300, 20_000
_STARTS = 4
_LEAST_NOISE = 1e-3  # sizes
_STRAYS = 0.1  # the share that the comparison of starts expects


class _Cloud:
    def __init__(self, figure: Figure, points: Array, solver: Solver, rho: Rho) -> None:
        self.figure, self.points, self.solver, self.rho = figure, points, solver, rho
        # A few points on a model of landmarks are the landmarks; many trace the curves between them.
        self.traced = bool(len(figure.cells)) and not (
            figure.labelled and len(points) < 1.5 * len(figure.points)
        )

    def sightings(self, spread: float, both_ways: bool = False) -> Sightings:
        from scipy.optimize import linear_sum_assignment
        from scipy.spatial import KDTree

        figure, vertices, local = self.figure, self.solver.points, unposed(self.points, self.solver.pose)
        if self.traced:
            rows, sites = np.arange(len(local)), KDTree(vertices).query(local)[1]
            if both_ways:
                own = np.arange(len(vertices))[:: len(vertices) // len(local) + 1]
                rows, sites = np.append(rows, KDTree(local).query(vertices[own])[1]), np.append(sites, own)
            normals, across = figure.normals(vertices), figure.ndim + 1 - figure.cells.shape[1]
            axes = carried_frames(normals, normals, across > 1)[sites, :across]
        else:
            squares = ((local[:, None] - vertices) ** 2).sum(2)
            rows, sites = linear_sum_assignment(np.log1p(squares / (3 * spread) ** 2))
            axes = np.broadcast_to(np.eye(figure.ndim), (len(rows), figure.ndim, figure.ndim))
        offsets, count = local[rows] - vertices[sites], axes.shape[1]
        gaps = np.einsum("rad,rd->ra", axes, offsets)
        self.beyond = np.maximum(
            np.sqrt(np.maximum((offsets**2).sum(1) - (gaps**2).sum(1), 0)) - figure.gap, 0
        )
        # A point far past the end of a curve or a rim may still lie on its tangent.
        shares = np.repeat(1 / (1 + (self.beyond / (2 * spread)) ** 4), count)
        spreads = np.full(gaps.size, spread)
        return Sightings(
            np.repeat(sites, count), axes.reshape(gaps.size, -1), gaps.ravel(), spreads, shares, spreads
        )

    def settle(self, spread: float, rounds: int, both_ways: bool) -> tuple[Sightings, float]:
        """The spread falls until it meets the misses' own."""
        for count in range(rounds):
            seen = self.sightings(spread, both_ways and count < rounds - 3)
            seen = seen._replace(shares=seen.shares * (self._news(seen) if count else 1))
            self.solver.step(seen, self.rho, 2)
            # Fitting has used up some of the misses' freedom.
            used = (
                ((self.solver.rows(seen) @ self.solver.root.T) ** 2).sum(1)
                @ (seen.shares * self.solver.weights)
                / spread**2
            )
            noise = robust_scale(self.solver.misses) / max(1 - used / len(seen.gaps), 0.1) ** 0.5
            spread = max(0.65 * spread, min(noise, 1.5 * spread), _LEAST_NOISE)
        return seen, spread

    def _news(self, seen: Sightings) -> Array:
        """Points at one vertex share whatever detail the model lacks there: Kish's design effect."""
        counts = np.bincount(seen.sites)[seen.sites] / (self.figure.ndim + 1 - self.figure.cells.shape[1])
        gaps = seen.gaps.clip(-3 * seen.spreads, 3 * seen.spreads)
        others = np.bincount(seen.sites, gaps)[seen.sites] - gaps
        shared = (gaps @ others) / (gaps**2 @ (counts - 1) + 1e-300) * self.traced
        return np.asarray(1 / (1 + np.maximum(counts - 1, 0) * np.clip(shared, 0, 1)))

    def cost(self, spread: float) -> float:
        seen = self.sightings(spread)
        count = len(seen.gaps) // len(self.beyond)
        squares = (seen.gaps.reshape(-1, count) ** 2).sum(1) + self.beyond**2
        density = np.exp(-squares / (2 * spread**2)) / (2.5 * spread) ** count
        return float(
            self.solver.prior_cost(self.solver.deviations)[0].sum() - np.log(density + _STRAYS).sum()
        )


def fit_cloud(
    figure: Figure, shape: Deformation, priors: list[PosePrior], points: Array, rho: Rho
) -> Generator[None, None, tuple[Located, tuple[str, ...]]]:
    order = np.random.default_rng(0).permutation(np.lexsort(points.T))
    probes, best = points[order[:_PROBES]], []
    for prior, pose in _starts(figure, shape, priors, probes):
        for both_ways in (True, False)[not len(figure.cells) :]:
            yield
            cloud = _Cloud(figure, probes, Solver(shape, prior, pose), rho)
            spread = cloud.settle(0.25, 12, both_ways)[1]
            best.append((cloud.cost(spread), spread, cloud.solver))
    _, spread, solver = min(best, key=lambda entry: entry[0])
    cloud = _Cloud(figure, points[order[:_USED]], solver, rho)
    seen, spread = cloud.settle(2 * spread, 8, False)
    located, reasons = Located.of(figure, solver, seen, rho), []
    if (kept := float((solver.weights * (abs(solver.misses) < 3 * spread) > 0).mean())) < 0.6:
        reasons.append(f"Only {kept:.0%} of the points lie on the shape found.")
    if spread > 0.08:
        reasons.append(
            f"The points scatter about the shape by {spread:.0%} of its size; they may show something else."
        )
    moves = np.linalg.norm(solver.points - shape.mean, axis=1).mean()
    usual = np.sqrt((shape.linearised(0 * solver.coefficients)[1] ** 2).sum((1, 2))).mean()
    if (
        moves > 4 * usual
        or solver.coefficients @ solver.coefficients > 3 * shape.size
        or abs(solver.deviations[figure.ndim]) > 4 * solver.prior.size
    ):
        reasons.append("The shape found is unlike those of the examples, in form or in size.")
    return located, tuple(reasons)


def _starts(
    figure: Figure, shape: Deformation, priors: list[PosePrior], probes: Array
) -> list[tuple[PosePrior, Pose]]:
    """The best of all the likely turns, each shifted to suit the points."""
    from scipy.spatial import KDTree

    tree, found = KDTree(shape.mean), []
    # Part of a shape has its centre elsewhere than the whole.
    shifts = np.vstack([np.zeros(figure.ndim), 0.6 * shape.mean[figure.spread_out(6)]])
    for prior in priors:
        matrices, costs = trial_matrices(prior)
        local = (probes[:60] - prior.centre.centre) @ np.linalg.inv(matrices @ prior.centre.matrix)
        moved = np.tile(shifts[:, None, None], (1, len(matrices), 1, 1))
        for _ in range(4):
            distances, nearest = tree.query(local + moved)
            weights = 1 / (1 + (distances[..., None] / 0.3) ** 2)
            moved = moved + (weights * (shape.mean[nearest] - local - moved)).sum(
                2, keepdims=True
            ) / weights.sum(2, keepdims=True)
        totals = np.log1p((distances / 0.08) ** 2).mean(2) * 20 + costs + 2 * shifts.any(1)[:, None]
        for shift, k in zip(*np.unravel_index(np.argsort(totals, None)[:30], totals.shape), strict=True):
            matrix = matrices[k] @ prior.centre.matrix
            found.append(
                (totals[shift, k], prior, Pose(prior.centre.centre - moved[shift, k, 0] @ matrix, matrix))
            )
    kept: list[tuple[PosePrior, Pose]] = []
    for _, prior, pose in sorted(found, key=lambda entry: entry[0]):
        if all(abs(unposed(other(shape.mean), pose) - shape.mean).mean() > 0.12 for _, other in kept):
            kept.append((prior, pose))
    return kept[:_STARTS]
