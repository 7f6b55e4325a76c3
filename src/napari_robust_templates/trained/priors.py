"""Priors on shape that are learned from aligned examples. Pose has its own; see `solver.PosePrior`.

Wherever a variance could be fitted too well by few examples, it is taken from held-out ones.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from ..core.errors import Array
from ..core.options import Choice, option
from .deformation import Deformation, Flow, along_axes, bumps, stacked
from .figure import MOST_WAVES, Figure, principal_warps
from .leftovers import UNSEEN, basis_like, leftover_basis
from .modes import held_out, principal_modes

_KNOTS = 64


@dataclass(frozen=True)
class ShapePrior(Choice, ABC):
    """Base of the learned priors."""

    @abstractmethod
    def learn(self, figure: Figure, aligned: Array, count: int) -> Deformation:
        """From (examples, n, ndim) aligned shapes, which support `count` principal modes."""


@dataclass(frozen=True)
class PrincipalModes(ShapePrior):
    """The examples' main modes, plus smooth deviations as large as those that the modes leave in new ones."""

    name = "pca"

    def learn(self, figure: Figure, aligned: Array, count: int) -> Deformation:
        modes = principal_modes(aligned)
        return Deformation(modes.mean, stacked(modes.basis(count), leftover_basis(figure, aligned, count)))


@dataclass(frozen=True)
class Normal(ShapePrior):
    """The full multivariate normal, shrunk towards equal variance in every direction."""

    name = "normal"
    shrinkage: float | None = option(
        None,
        "The share of the variance that is spread evenly. Cross-validated unless given.",
        between=(1e-4, 1),
        expert=True,
    )

    def learn(self, figure: Figure, aligned: Array, count: int) -> Deformation:
        modes, waves = principal_modes(aligned), figure.waves[1]
        even = (
            along_axes(waves, figure.ndim)
            if figure.labelled
            else figure.mean_normals[..., None] * waves[:, None]
        )
        size, share = even.shape[2], self.shrinkage or _best_shrinkage(aligned, even.shape[2])
        total = share * modes.variances.sum() / len(waves) + (UNSEEN / len(aligned)) ** 2
        own = modes.basis(len(modes.variances)) * (1 - share) ** 0.5
        return Deformation(modes.mean, stacked(own, even * (total / size) ** 0.5))


def _best_shrinkage(aligned: Array, size: int) -> float:
    shares, costs = np.geomspace(1e-3, 1, 25)[:, None], np.zeros(25)
    for own, others in held_out(aligned):
        floor = shares * others.variances.sum() / size + 1e-12
        variances, count = (1 - shares) * others.variances + floor, len(others.variances)
        costs += ((others.scores(aligned[own]) ** 2).sum(0) / variances + len(own) * np.log(variances)).sum(1)
        left = (others.residuals(aligned[own], count) ** 2).sum()
        costs += (left / floor + len(own) * max(size - count, 0) * np.log(floor))[:, 0]
    return float(shares[costs.argmin(), 0])


@dataclass(frozen=True)
class ClampedModes(ShapePrior):
    """Cootes's active shape model: only the main modes, each almost free within its limits."""

    name = "clamped"
    limit: float = option(3.0, "How far each mode is free, in standard deviations.", between=(0.5, 10))

    def learn(self, figure: Figure, aligned: Array, count: int) -> Deformation:
        modes = principal_modes(aligned)
        basis = modes.basis(max(count, 1))
        # With identical examples there is no mode, and a basis may not be empty.
        padded, unexplained = (
            stacked(basis, 0 * modes.mean[..., None]),
            leftover_basis(figure, aligned, count),
        )
        return Deformation(modes.mean, padded, basis.shape[2], self.limit, stacked(unexplained))


@dataclass(frozen=True)
class Wavelets(ShapePrior):
    """Each place and scale varies on its own, as much as it does in the examples."""

    name = "wavelet"

    def learn(self, figure: Figure, aligned: Array, count: int) -> Deformation:
        from scipy.linalg import polar, qr

        waves, mean, examples = figure.waves[1], aligned.mean(0), len(aligned)
        growth, bases = 2 ** (1 if figure.labelled else figure.ndim - 1), []
        edges = np.unique(np.minimum([0, *(figure.ndim + 1) * growth ** np.arange(9)], waves.shape[1]))
        for low, high in pairwise(edges):
            # Of all the band's orthonormal bases, the nearest to spikes at well-spread vertices.
            band = waves[:, low:high]
            wavelets = band @ polar(band[qr(band.T, pivoting=True, mode="r")[1][: high - low]].T)[0]
            coefficients = np.einsum("nw,end->wed", wavelets, aligned - mean) / len(mean)
            scatter = coefficients.transpose(0, 2, 1) @ coefficients
            pooled = (
                np.einsum("wdd", scatter).mean() / figure.ndim / examples + (UNSEEN / examples) ** 2 / high**2
            )
            roots = np.linalg.cholesky((scatter + 2 * pooled * np.eye(figure.ndim)) / examples)
            bases.append(np.einsum("nw,wab->nawb", wavelets, roots).reshape(*mean.shape, -1))
        return Deformation(mean, stacked(*bases))


@dataclass(frozen=True)
class ThinPlateSpace(ShapePrior):
    """Space itself is stretched and bent, at a cost in bending energy that the examples set."""

    name = "thin_plate"

    def learn(self, figure: Figure, aligned: Array, count: int) -> Deformation:
        from ..warps.plates import green_matrix

        mean, linear = aligned.mean(0), figure.ndim + 1
        knots = mean[figure.spread_out(MOST_WAVES if figure.labelled else _KNOTS)]
        values, warps = principal_warps(knots)
        affine = np.linalg.qr(np.column_stack([np.ones(len(mean)), mean]))[0]
        bends = green_matrix(mean, knots, False) @ (warps[:, linear:] * values[linear:])
        bends -= affine @ (affine.T @ bends)
        moves = aligned - mean
        stretch = ((affine.T @ moves) ** 2).sum() / len(aligned)
        parts = (affine[:, 1:], stretch), (bends, (moves**2).sum() / len(aligned) - stretch)
        floor, inflation = (
            len(mean) * (UNSEEN / len(aligned)) ** 2,
            (len(aligned) + 1) / max(len(aligned) - 1, 1),
        )
        scaled = [
            w * ((inflation * e + floor) / figure.ndim / ((w**2).sum() + 1e-300)) ** 0.5 for w, e in parts
        ]
        return Deformation(mean, stacked(along_axes(np.hstack(scaled), figure.ndim)))


@dataclass(frozen=True)
class FluidSpace(ShapePrior):
    """Space itself flows, smoothly and without folding, as far as it does in the examples."""

    name = "fluid"

    def learn(self, figure: Figure, aligned: Array, count: int) -> Deformation:
        mean, sites = aligned.mean(0), figure.spread_out(_KNOTS)
        knots, moves = mean[sites], (aligned - mean)[:, sites].transpose(1, 0, 2).reshape(len(sites), -1)
        apart = np.linalg.norm(knots[:, None] - knots, axis=2)
        width = float(np.median(np.sort(apart, 1)[:, 1]))
        best = np.inf, np.eye(len(knots))
        for reach in np.geomspace(width, 2 + width, 8):  # Matérn 3/2, by likelihood
            values, vectors = np.linalg.eigh((1 + apart / reach) * np.exp(-apart / reach))
            values = values.clip(1e-6 * values[-1])
            level = ((vectors.T @ moves) ** 2 / values[:, None]).mean() + 1e-300
            best = min(best, (np.log(level * values).sum(), vectors * values**0.5), key=lambda pair: pair[0])
        energy = (moves**2).mean() * (len(aligned) + 1) / max(len(aligned) - 1, 1) + (
            UNSEEN / len(aligned)
        ) ** 2
        weights = np.linalg.solve(bumps(knots, knots, width)[0] + 0.01 * np.eye(len(knots)), best[1])
        basis = stacked(along_axes(weights * energy**0.5, figure.ndim))
        # A flow cannot part neighbours, so detail finer than its bumps is left over.
        near = bumps(mean, mean, width / 2)[0]
        detail = aligned - mean - near / near.sum(1)[:, None] @ (aligned - mean)
        left = stacked(basis_like(figure, detail + 0.1 * (aligned - mean)))
        return Flow(mean, basis, unexplained=left, knots=knots, width=width)
