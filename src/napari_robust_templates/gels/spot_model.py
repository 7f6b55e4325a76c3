"""A gel as background plus Gaussian spots, and the errors of those spots."""

import numpy as np
from scipy.spatial import KDTree

from ..core.errors import Array
from ..core.running import checkpoint
from . import spot_kernels
from .background import background_of, streak_length
from .gel import GOOD, Gel

_GROUP = 4  # a spot and the neighbours whose uncertainty it shares
_WIDEST = 5.0  # times the gel's typical width
_SWEEPS = 6
_HASTE = 1.5  # over-relaxation: where spots crowd, they and the background settle slowly in turn
# How strongly height, row, column and volume feel the background's error; set on simulated gels.
_LEVERAGE = np.array([2, 1, 1, 4])


def volumes_of(spots: Array) -> Array:
    return np.asarray(2 * np.pi * spots[:, 0] * np.exp(spots[:, 3] + spots[:, 4]))


def rendered(spots: Array, shape: tuple[int, ...]) -> Array:
    image = np.zeros(shape, np.float32)
    spot_kernels.paint(image, np.ascontiguousarray(spots), 1.0)
    return image


def neighbours(spots: Array) -> tuple[Array, Array]:
    """(n, _GROUP) each spot and then those that overlap it most, and their distances in joint widths."""
    places, squares = spots[:, 1:3], np.exp(2 * spots[:, 3:])
    near = KDTree(places).query(places, 2 * _GROUP + 1)[1]
    own = np.arange(len(spots))[:, None]
    absent = (near == len(spots)) | (near == own)
    near = np.where(absent, own, near)
    gaps = np.sqrt(((places[near] - places[:, None]) ** 2 / (squares[near] + squares[:, None])).sum(2))
    gaps[absent] = np.inf
    order = np.argsort(gaps, 1, kind="stable")[:, : _GROUP - 1]
    near, gaps = np.take_along_axis(near, order, 1), np.take_along_axis(gaps, order, 1)
    return np.hstack([own, np.where(gaps < 3.5, near, -1)]), np.hstack([0 * own, gaps])


class SpotModel:
    """Spots are rows as in `spot_kernels`. Each is drawn towards where it began.

    `slack` is how far it may stray from there: in widths for its place, and in log width.
    """

    def __init__(self, gel: Gel, background: Array, noise: float, slack: tuple[float, float]) -> None:
        self.gel, self.background, self.noise, self.slack = gel, background, noise, slack
        self.spots, self.centres = np.zeros((0, 5)), np.zeros((0, 5))
        self.rest = np.ascontiguousarray(gel.stain - background, np.float32)

    @property
    def residual(self) -> Array:
        """What is unexplained; zero where a pixel cannot tell."""
        return np.where(self.gel.state == GOOD, self.rest, np.float32(0))

    def add(self, spots: Array) -> None:
        spot_kernels.paint(self.rest, np.ascontiguousarray(spots), -1.0)
        self.spots, self.centres = np.vstack([self.spots, spots]), np.vstack([self.centres, spots])

    def keep(self, kept: Array) -> None:
        spot_kernels.paint(self.rest, self.spots[~kept], 1.0)
        self.spots, self.centres = self.spots[kept], self.centres[kept]

    def fit(self) -> None:
        checkpoint()
        (groups, gaps), widest = neighbours(self.spots), _WIDEST * self.gel.width
        priors = 1 + (gaps[:, 1] < 2.2), self.centres, self._precisions()
        spot_kernels.descend(
            self.rest, self.gel.state, self.spots, groups, *priors, self.noise, widest, _SWEEPS
        )

    def fit_background(self) -> None:
        checkpoint()
        background = background_of(self.background + _HASTE * self.residual, streak_length(self.gel))
        self.rest += self.background - background
        self.background = background

    def _precisions(self) -> Array:
        # A height is all but free: a saturated spot may be many times the image's range.
        spreads = np.full(self.spots.shape, 10.0)
        spreads[:, 1:3], spreads[:, 3:] = self.slack[0] * np.exp(self.centres[:, 3:]), self.slack[1]
        return spreads**-2

    def errors(self) -> Array:
        """(n, 4) standard errors of height, row, column and volume, allowing for overlap and misfit."""
        spots, size = self.spots, 5 * _GROUP
        groups, matrices = neighbours(spots)[0], np.zeros((len(spots), size, size))
        misfits = spot_kernels.information(self.rest, self.gel.state, spots, groups, matrices)
        widths = np.exp(spots[:, 3:])
        variances = np.maximum(misfits, self.noise**2)
        diagonal = np.einsum("nii->ni", matrices)
        diagonal[:] = abs(diagonal) + variances[:, None] * self._precisions()[groups].reshape(-1, size)
        slopes = np.zeros((len(spots), size, 4))
        slopes[:, :3, :3] = np.eye(3)
        slopes[:, 0, 3], slopes[:, 3:5, 3] = 2 * np.pi * widths.prod(1), volumes_of(spots)[:, None]
        squares = abs((slopes * np.linalg.solve(matrices, slopes)).sum(1)) * variances[:, None]
        # The background under a spot is a median along each of its rows and columns, with its own error.
        squares *= 1 + _LEVERAGE * np.pi**1.5 * widths.sum(1, keepdims=True) / streak_length(self.gel)
        return np.asarray(np.sqrt(squares))
