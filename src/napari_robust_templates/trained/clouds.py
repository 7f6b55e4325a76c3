"""Fit a shape model to unlabelled points, which may cover only part of it and may include strays."""

from collections.abc import Generator

import numpy as np

from ..core.errors import Array
from ..core.rotations import growth_of
from ..robust.rho import Rho
from ..robust.scale import robust_scale
from ..shapes.mesh import lift, vertex_geometry
from ..shapes.template import Pose, size_of
from .deformation import Deformation
from .figure import Figure
from .frames import carried_frames
from .located import Located
from .poses import trial_matrices
from .procrustes import unposed
from .search import typical_shapes
from .solver import PosePrior, Sightings, Solver
from .starts import Start, distinct_starts

_PROBES, _USED = 300, 20_000
_STARTS = 8
_SHAPE_STEP = 0.15  # sizes between the shapes that are tried
_RIVAL = 10.0  # nats; the fits compared are rough
_LEAST_NOISE = 1e-3  # sizes
_MOST_SCATTER = 0.08  # sizes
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
        beside = np.sqrt(np.maximum((offsets**2).sum(1) - (gaps**2).sum(1), 0))
        self.beyond = np.maximum(beside - figure.gap, 0)
        if self.traced and count == 1:  # the cells fall away from a vertex's tangent
            bends = vertex_geometry(lift(vertices), figure.cells).curvatures[sites] / (figure.ndim - 1)
            gaps[:, 0] += (bends * figure.gap / 2).clip(-0.5, 0.5) * np.minimum(beside, figure.gap)
        # A point far past the end of a curve or a rim may still lie on its tangent.
        shares, spreads = 1 / (1 + (self.beyond[:, None] / (2 * spread)) ** 4), np.array(spread)
        return Sightings.along(sites, axes, gaps, spreads, shares, spreads)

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
        # Densities are per unit of the world, or a larger shape would seem to fit more closely.
        density = np.exp(-squares / (2 * spread**2)) / (2.5 * spread * self._growth) ** count
        if self.traced:  # a shape that runs on past the points spreads its chances more thinly
            sides = np.diff(self.solver.points[self.figure.cells[:, :2]], axis=1)[:, 0]
            stretch = self._growth * np.linalg.norm(sides, axis=1).mean() / self.figure.gap
            density /= stretch ** (self.figure.ndim - count)
        return float(
            self.solver.prior_cost(self.solver.deviations)[0].sum() - np.log(density + _STRAYS).sum()
        )

    @property
    def _growth(self) -> float:
        return size_of(self.solver.pose) / size_of(self.solver.prior.centre)


def fit_cloud(
    figure: Figure, shape: Deformation, aligned: Array, priors: list[PosePrior], points: Array, rho: Rho
) -> Generator[None, None, tuple[Located, tuple[str, ...]]]:
    order = np.random.default_rng(0).permutation(np.lexsort(points.T))
    probes, best = points[order[:_PROBES]], []
    for start in _starts(figure, shape, aligned, priors, probes):
        for both_ways in (True, False)[not len(figure.cells) :]:
            yield
            cloud = _Cloud(figure, probes, Solver(shape, start.prior, start.pose), rho)
            cloud.solver.move_to(start.coefficients)
            spread = cloud.settle(0.15, 12, both_ways)[1]
            best.append((cloud.cost(spread), spread, cloud.solver))
    least, spread, solver = min(best, key=lambda entry: entry[0])
    cloud = _Cloud(figure, points[order[:_USED]], solver, rho)
    seen, spread = cloud.settle(2 * spread, 8, False)
    located = Located.of(figure, solver, seen, rho)
    rivals = [other.world for cost, _, other in best if cost < least + _RIVAL and other is not solver]
    return located, _doubts(located, cloud, spread, rivals)


def _doubts(located: Located, cloud: _Cloud, spread: float, rivals: list[Array]) -> tuple[str, ...]:
    from scipy.spatial import KDTree

    figure, solver, shape, reasons = located.figure, cloud.solver, located.deformation, []
    if (kept := float((abs(solver.misses) < 3 * spread).mean())) < 0.6:
        reasons.append(f"Only {kept:.0%} of the points lie on the shape found.")
    if spread > _MOST_SCATTER:
        reasons.append(
            f"The points scatter by {spread:.0%} of the shape's size; they may show something else."
        )
    if any(np.mean(located.distances(rival, located.spreads + spread) > 4) > 0.05 for rival in rivals):
        reasons.append("Another pose fits the points about as well; give points from more of the shape.")
    usual = np.sqrt((shape.linearised(0 * solver.coefficients)[1] ** 2).sum((1, 2))).mean()
    # Where nothing holds a very flexible shape, it may also have slid along itself.
    tree = KDTree(unposed(cloud.points, solver.pose))
    spacing = np.median(tree.query(tree.data[:500], 2)[0][:, 1])
    bare = float((tree.query(solver.points)[0] > 4 * (spacing + spread) + figure.gap).mean())
    if not cloud.traced:
        bare = 1 - len(np.unique(located.sightings.sites[abs(solver.misses) < 3 * spread])) / len(
            figure.points
        )
        # Among many strays, any landmark finds a point.
        strays = len(cloud.points) - (1 - bare) * len(figure.points)
        if (
            strays * np.prod(np.minimum(2 * (2 * spread + usual) / (np.ptp(tree.data, axis=0) + 1e-9), 1))
            > 0.3
        ):
            reasons.append("There are so many stray points that some would lie near the landmarks by chance.")
    if bare * usual > 0.025:
        reasons.append(f"{bare:.0%} of the shape has no point near it; there it is a guess.")
    strange = np.linalg.norm(solver.points - shape.mean, axis=1).mean() > 4 * usual
    strange |= solver.coefficients @ solver.coefficients > 3 * shape.size
    if strange or abs(solver.deviations[figure.ndim]) > 4 * solver.prior.size:
        reasons.append("The shape found is unlike those of the examples, in form or in size.")
    return tuple(reasons)


def _starts(
    figure: Figure, shape: Deformation, aligned: Array, priors: list[PosePrior], probes: Array
) -> list[Start]:
    """The best distinct ones among the typical shapes at all their likely turns."""
    found = []
    for coefficients in typical_shapes(shape, aligned, _SHAPE_STEP):
        points = shape.points(coefficients)
        for prior in priors:
            poses = _shifted_poses(points, points[figure.spread_out(6)], prior, probes[:50])
            found += [(-cost, Start(prior, pose, coefficients), pose(points)) for cost, pose in poses]
    return distinct_starts(found, _SHAPE_STEP, _STARTS)


def _shifted_poses(
    points: Array, extremes: Array, prior: PosePrior, probes: Array
) -> list[tuple[float, Pose]]:
    """The cheapest few turns, each shifted to suit the probes."""
    from scipy.spatial import KDTree

    tree, (matrices, costs) = KDTree(points), trial_matrices(prior)
    matrices = matrices @ prior.centre.matrix
    local = (probes - prior.centre.centre) @ np.linalg.inv(matrices)
    # Part of a shape has its centre elsewhere than the whole.
    shifts = np.vstack([0 * extremes[0], 0.5 * extremes])
    moved = np.tile(shifts[:, None, None], (1, len(matrices), 1, 1))
    for _ in range(4):
        distances, nearest = tree.query(local + moved, eps=0.5)
        weights = 1 / (1 + (distances[..., None] / 0.3) ** 2)
        pulls = weights * (points[nearest] - local - moved)
        moved = moved + pulls.sum(2, keepdims=True) / weights.sum(2, keepdims=True)
    growths = (growth_of(matrices) / size_of(prior.centre))[:, None]
    totals = 20 * np.log(growths * (1 + (growths * distances / 0.08) ** 2)).mean(2) + costs
    cheapest = zip(*np.unravel_index(np.argsort(totals, None)[:20], totals.shape), strict=True)
    return [
        (totals[s, k], Pose(prior.centre.centre - moved[s, k, 0] @ matrices[k], matrices[k]))
        for s, k in cheapest
    ]
