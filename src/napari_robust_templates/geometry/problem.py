"""A model with its data: residuals, random proposals, and weighted least squares."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..core.errors import Array
from ..core.running import kernel
from ..core.storage import Stored
from .model import RobustModel, Units

EXACT = 1e-9  # of the data's spread: a smaller residual is rounding
_CHANCE_ROWS = 1200
_MOST_VALUES = 2**22  # residuals at a time


@kernel
def _sizes(residuals: Array, errors: Array) -> Array:
    models, components, count = residuals.shape
    out, factors = np.empty((models, count)), 1 / errors
    for number in range(models):
        row, first = out[number], residuals[number, 0]
        for k in range(count):
            row[k] = abs(first[k])
        for part in range(1, components):
            for k in range(count):
                row[k] = np.sqrt(row[k] ** 2 + residuals[number, part, k] ** 2)
        for k in range(count):
            size = row[k] * factors[k]
            row[k] = size if size < 1e30 else 1e30
    return out


@dataclass(frozen=True, eq=False)
class Problem(Stored):
    model: RobustModel
    data: Array  # in `units`
    units: Units
    covariances: Array | None  # of each row, over that of a typical one
    shake: float = 0.2  # of the data's spread: what is broader than this is clutter, and no structure

    def __len__(self) -> int:
        return len(self.data)

    @cached_property
    def freedom(self) -> int:
        return self.model.freedom(self.data.shape[1])

    @cached_property
    def codimension(self) -> int:
        return self.model.codimension(self.data.shape[1])

    @cached_property
    def sample_size(self) -> int:
        return self.model.sample_size(self.data.shape[1])

    @cached_property
    def errors(self) -> Array:
        """Each row's standard deviation, whatever the direction."""
        if self.covariances is None:
            return np.ones(len(self))
        return np.asarray(np.sqrt(np.trace(self.covariances, 0, 1, 2) / self.data.shape[1]))

    @cached_property
    def chance(self) -> Array:
        return self.model.chance(self.data, _CHANCE_ROWS, self.shake, np.random.default_rng(0))

    def some(self, rows: Array) -> Problem:
        covariances = None if self.covariances is None else self.covariances[rows]
        return replace(self, data=self.data[rows], covariances=covariances)

    def all_sizes(self, parameters: Array) -> Array:
        """(models, n) sizes of the residuals, for a search: a row's covariance counts only by its trace."""
        step = max(_MOST_VALUES // len(self), 1)
        parts = [
            _sizes(self.model.residuals(parameters[k : k + step], self.data), self.errors)
            for k in range(0, max(len(parameters), 1), step)
        ]
        return parts[0] if len(parts) == 1 else np.vstack(parts)

    def chance_sizes(self, parameters: Array) -> Array:
        return _sizes(self.model.residuals(parameters[None], self.chance), np.ones(len(self.chance)))[0]

    def whitening(self, parameters: Array) -> Array | None:
        """(n, codimension, codimension): from each row's covariance along the model's normals there."""
        if self.covariances is None:
            return None
        step, columns = 1e-6, self.data.shape[1]
        moved = (self.data + step * np.eye(columns + 1, columns, -1)[:, None]).reshape(-1, columns)
        residuals = self.model.residuals(parameters[None], moved).reshape(self.codimension, columns + 1, -1)
        normals = np.nan_to_num((residuals[:, 1:] - residuals[:, :1]) / step).transpose(2, 0, 1)
        return np.linalg.inv(
            np.linalg.cholesky(normals @ self.covariances @ normals.mT + 1e-9 * np.eye(self.codimension))
        )

    def whitened(self, residuals: Array, whitening: Array | None) -> Array:
        return residuals if whitening is None else np.einsum("nij,...jn->...in", whitening, residuals)

    def sizes(self, parameters: Array) -> Array:
        """Of one model's residuals."""
        residuals = self.whitened(
            self.model.residuals(parameters[None], self.data), self.whitening(parameters)
        )
        return _sizes(np.ascontiguousarray(residuals), np.ones(len(self)))[0]

    def slopes(self, parameters: Array) -> tuple[Array, Array]:
        (residuals, slopes), whitening = self.model.slopes(parameters, self.data), self.whitening(parameters)
        if not np.isfinite(slopes.sum() + residuals.sum()):
            residuals, slopes = (np.nan_to_num(own, posinf=0, neginf=0) for own in (residuals, slopes))
        return self.whitened(residuals, whitening), self.whitened(slopes, whitening)

    def step(self, parameters: Array, weights: Array) -> Array:
        """One Gauss-Newton step for Σ weight × size², halved until that falls."""
        rows = np.flatnonzero(weights > 1e-6 * weights.max())
        own, weights = (self, weights) if len(rows) == len(self) else (self.some(rows), weights[rows])
        residuals, slopes = own.slopes(parameters)
        weighted = (slopes * weights).reshape(len(parameters), -1)
        hessian = weighted @ slopes.reshape(weighted.shape).T
        # Constraints leave it singular, but for the noise of the slopes' differences.
        ridge = 1e-7 if len(parameters) > self.freedom else 1e-12
        hessian.flat[:: len(hessian) + 1] += ridge * hessian.trace() + 1e-300
        change, cost = (
            np.linalg.solve(hessian, -(weighted @ residuals.ravel())),
            (residuals**2 @ weights).sum(),
        )
        for _ in range(6):
            trial = self.model.tidied((parameters + change)[None])[0]
            if own.sizes(trial) ** 2 @ weights <= cost * (1 + 1e-12 + 1e-2 * (self.covariances is not None)):
                return np.asarray(trial)
            change /= 3
        return parameters

    def proposals(self, rows: Array) -> Array:
        """The sound models of (batch, sample_size) rows."""
        found = self.model.propose(self.data[rows])
        return np.asarray(found[np.isfinite(found).all(1)])
