"""Put one mesh on every example's boundary, so that vertex j is the same place on all of them.

A vertex may slide along a boundary for free. It goes where the other examples' model finds it least
surprising, which shortens the description of the whole set: log det of the covariance is concave, so lowering
each example's Mahalanobis distance lowers it too. Matching boundary to mesh as well as mesh to boundary keeps
the vertices from deserting a part that is hard to describe.
"""

from collections.abc import Generator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..core.errors import Array
from ..core.running import in_parts
from ..core.vectors import unit_vectors
from ..shapes.measures import moments
from ..shapes.mesh import diffuse
from ..shapes.template import size_of
from .boundaries import Boundary
from .deformation import Deformation, along_axes, stacked
from .figure import Figure
from .first_match import first_match
from .procrustes import Procrustes, align, similarity, unposed
from .solver import PosePrior, Sightings, Solver

_ROUNDS = 3
_ANNEALING = (8, 6, 4, 3, 2, 1.5, 1, 1)  # times the final spread
_FREE_WAVES = 40
_NORMAL_REACH = 1.5  # vertex gaps that a unit difference of normals counts as
_MOST_MODES = 30
_ON_BOUNDARY = 0.01  # vertex gaps


class Correspondence(NamedTuple):
    figure: Figure
    found: Procrustes
    lengths: Array  # the description length in nats for each example, before and after each round
    misses: Array  # (examples,) the share of each boundary that the mesh does not reach


class _Target:
    """One example's boundary, about its own centre and in units of its own size."""

    def __init__(self, boundary: Boundary, figure: Figure) -> None:
        from scipy.spatial import KDTree

        self.pose, self.sizes = boundary.pose, boundary.sizes / boundary.size**figure.ndim
        points, self.normals, self.parts = boundary.sampled(figure.gap / (4 if figure.ndim == 2 else 1.6))
        self.points, self.reach = unposed(points, self.pose), _NORMAL_REACH * figure.gap
        self.keys = self._keys(self.points, self.normals, self.parts)
        self.tree = KDTree(self.keys, balanced_tree=False)

    def _keys(self, points: Array, normals: Array, parts: Array) -> Array:
        return np.column_stack([points, self.reach * normals, *[10.0 * parts] * bool(parts.any())])

    def sightings(self, figure: Figure, solver: Solver, spread: float, stride: int) -> Sightings:
        from scipy.spatial import KDTree

        size = size_of(solver.pose)
        world, turn = solver.world, solver.pose.matrix / size
        keys = self._keys(world, figure.normals(solver.points, 1) @ turn, figure.parts)
        own = np.arange(0, len(world), stride)
        theirs = np.linspace(0, len(self.points) - 1, len(own)).astype(int)
        nearest = KDTree(keys, balanced_tree=False).query(self.keys[theirs], eps=0.3)[1]
        sites = np.concatenate([own, nearest])
        matched = np.concatenate([self.tree.query(keys[own], eps=0.3)[1], theirs])
        offsets = (self.points[matched] - world[sites]) @ turn.T / size
        # From afar a point pulls straight; from near, only across the boundary.
        directions = self.normals[matched] @ turn.T
        # The mesh starts exactly on one example's boundary, where rounding would decide a sharp sign.
        sides = ((offsets * directions).sum(1) / (_ON_BOUNDARY * figure.gap)).clip(-1, 1)
        directions = unit_vectors(directions + offsets * sides[:, None] / (3 * figure.gap))
        return Sightings.certain(
            sites, directions, (offsets * directions).sum(1), spread / stride**0.5
        )._replace(tolerances=np.full(len(sites), 1e3))

    def snapped(self, figure: Figure, points: Array, flip: int) -> Array:
        """`points`, moved the last of the way to the boundary."""
        for _ in range(2):
            normals = flip * figure.normals(points, 1)
            matched = self.tree.query(self._keys(points, normals, figure.parts))[1]
            gaps = ((self.points[matched] - points) * self.normals[matched]).sum(1)
            moves = (gaps * (normals * self.normals[matched]).sum(1)).clip(-figure.gap / 2, figure.gap / 2)
            points = points + diffuse(moves, figure.graph, 1)[:, None] * normals
        # A mesh cuts corners; give back the size that it loses.
        for own, size in zip(figure.members(figure.parts), self.sizes, strict=True):
            now = moments(points, figure.cells_of(own))
            points[own] += (
                np.clip((size - flip * now.size) / now.boundary, -figure.gap / 8, figure.gap / 8)
                * normals[own]
            )
        return points

    def missed(self, figure: Figure, points: Array) -> float:
        from scipy.spatial import KDTree

        return float((KDTree(points).query(self.points)[0] > 2 * figure.gap).mean())


def correspond(
    boundaries: list[Boundary], names: list[str], pixel: float
) -> Generator[None, None, Correspondence]:
    """`pixel` is the finest detail worth keeping, as a length. Pauses between stages."""
    figure, starts, mirrored = first_match(boundaries, names, pixel)
    yield
    targets = [_Target(boundary, figure) for boundary in boundaries]
    shapes, lengths = np.array(starts), []
    best = None
    for count in range(_ROUNDS + 1):
        smooth = _smooth_basis(figure, 0.15 if count == 0 else 0.03)
        found = align(shapes, mirrored)
        for batch in np.array_split(np.arange(len(shapes)), -(-len(shapes) // 8)):

            def work(
                part: slice, batch: Array = batch, found: Procrustes = found, first: bool = not count
            ) -> None:
                for i in batch[part]:
                    prior = Deformation(figure.points, smooth) if first else _others(found, i, smooth)  # noqa: B023
                    shapes[i] = _slid(figure, prior, targets[i], shapes[i], mirrored[i], first)  # noqa: B023

            in_parts(work, len(batch))
            yield
        found = align(np.array([t.pose(shape) for t, shape in zip(targets, shapes, strict=True)]), mirrored)
        figure = _renewed(figure, found, count == 0)
        lengths.append(description_length(found, figure.gap))
        if best is None or lengths[-1] < min(lengths[:-1]):
            best = figure, found, shapes.copy()
    assert best is not None
    misses = [target.missed(best[0], shape) for target, shape in zip(targets, best[2], strict=True)]
    return Correspondence(replace(best[0], points=best[1].mean), best[1], np.array(lengths), np.array(misses))


def _renewed(figure: Figure, found: Procrustes, waves: bool) -> Figure:
    new = replace(figure, points=found.mean)
    if not waves:
        vars(new)["waves"] = figure.waves
    return new


def description_length(found: Procrustes, gap: float) -> float:
    """Nats for each example, with its vertices stated to a tenth of the `gap` between them."""
    rows = found.tangent[~found.outliers]
    variances = np.linalg.svd(rows - rows.mean(0), compute_uv=False) ** 2 / len(rows)
    return float(np.log1p(variances / (0.1 * gap) ** 2).sum() / 2)


def _smooth_basis(figure: Figure, amplitude: float) -> Array:
    """Long waves in every direction, and shorter ones along the normals."""
    values, waves = figure.waves
    free = _FREE_WAVES if figure.ndim == 3 else len(values) // 2
    spreads = (1 + values / values[values > 1e-5][figure.ndim - 1]) ** -1.0
    spreads *= amplitude / np.linalg.norm(spreads)
    normal = figure.mean_normals[..., None] * (waves * np.maximum(spreads, 0.03 * figure.gap))[:, None]
    stretches = along_axes(figure.points * amplitude / 2, figure.ndim)
    return stacked(stretches, along_axes((waves * spreads)[:, :free], figure.ndim), normal)


def _others(found: Procrustes, example: int, smooth: Array) -> Deformation:
    others = np.delete(found.aligned, [example, *np.flatnonzero(found.outliers)], 0)
    others = np.roll(others, -example, 0)[: 2 * _MOST_MODES]
    mean = others.mean(0)
    return Deformation(mean, stacked(np.moveaxis(others - mean, 0, 2) / len(others) ** 0.5, smooth))


def _slid(
    figure: Figure, prior: Deformation, target: _Target, start: Array, mirrored: bool, first: bool
) -> Array:
    pose, flip = similarity(prior.mean, start, mirrored), -1 if mirrored else 1
    solver = Solver(prior, PosePrior(pose, 0.3, 0.2, 0.05))
    spread, some = 0.5 * figure.gap, np.arange(0, len(start), 1 if figure.ndim == 2 else 3)
    guess = Sightings.of_points(
        some, (unposed(start, pose) - solver.points)[some], spread * (2 if first else 0.5)
    )
    solver.step(guess._replace(tolerances=np.ones(len(guess.sites))))
    for factor in _ANNEALING if first else _ANNEALING[-3:]:
        stride = 3 if factor > 2 and figure.ndim == 3 else 1
        solver.step(target.sightings(figure, solver, factor * spread, stride))
    return target.snapped(figure, solver.world, flip)
