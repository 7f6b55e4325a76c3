"""The posterior of a slice, for the chain driver.

Life is summed out along each quad's frames, and labels by the tags' own periodicity, so the chains move
smoothly between a quad that is alive and one that is dead, or on the next tag.
"""

import numpy as np
from scipy.linalg import cholesky, solve_triangular

from ..core.errors import Array
from ..posterior.chains import Replicas
from .evidence import TURN
from .life import filtered, looking_back
from .model import TagModel

_MOST_COUPLED = 600  # modes on each axis that are whitened together
_LEAST_INFORMATION = 0.05
_AT_ONCE = 4096  # quads × frames


class TagTarget:
    def __init__(self, model: TagModel) -> None:
        self.model, modes, self.size = model, model.modes, model.white.size
        curvature, information = model.sites.curvature, modes.information.ravel()
        best = np.argsort(-information)[
            : np.clip(np.count_nonzero(information > _LEAST_INFORMATION), 1, _MOST_COUPLED)
        ]
        across, along = np.unravel_index(best, modes.information.shape)
        blocks, time = np.zeros((3, len(best), len(best))), modes.time[:, along]
        # A few quads at a time, or a long cine's design matrix would take gigabytes.
        for quads in np.array_split(np.arange(len(modes.space)), curvature[0].size // _AT_ONCE + 1):
            design = (modes.space[quads][:, None, across] * time).reshape(-1, len(best))
            blocks += [design.T * part[quads].ravel() @ design for part in curvature]
        first, second, between = blocks
        hessian = np.block([[first, between], [between, second]]) + np.eye(2 * len(best))
        self._coupled = np.concatenate([best, best + len(information)])
        self._root = solve_triangular(cholesky(hessian, lower=True), np.eye(len(hessian)), lower=True).astype(
            np.float32
        )
        self._scales = 1 / np.sqrt(1 + (modes.space**2).T @ curvature[:2] @ modes.time**2).ravel()

    def white(self, position: Array) -> Array:
        """(replicas, 2, modes, frames) in the prior's standard deviations."""
        offsets = position * self._scales
        offsets[:, self._coupled] = position[:, self._coupled].astype(np.float32) @ self._root
        return np.asarray(self.model.white + offsets.reshape(-1, *self.model.white.shape))

    def _pulled_back(self, gradient: Array) -> Array:
        gradient = gradient.reshape(len(gradient), -1)
        pulled = gradient * self._scales
        pulled[:, self._coupled] = gradient[:, self._coupled].astype(np.float32) @ self._root.T
        return np.asarray(pulled)

    def first_labels(self, count: int, rng: np.random.Generator) -> Array:
        return np.zeros((count, 0))

    def evaluate(self, position: Array, labels: Array) -> Replicas:
        """The notes are each quad's filtered chance of life, and its two errors."""
        model, white = self.model, self.white(position)
        modes, evidence, pins = model.modes, model.evidence, model.pins
        moves = modes.space @ white @ modes.time.T
        errors = evidence.errors(moves)
        chances, totals = zip(*map(filtered, evidence.log_odds(errors)), strict=True)
        alive = np.array([looking_back(part, np.zeros((0, 0))) for part in chances])
        forces = alive[:, None] * TURN * evidence.sharpness * np.sin(TURN * errors, dtype=np.float32)
        held = pins.curvature[:2] * moves - pins.pulls
        cost = ((held - pins.pulls) * moves).sum((1, 2, 3)) / 2 - np.array(totals)
        gradient = modes.space.T @ ((forces[:, :, None] * evidence.inverses).sum(1) + held) @ modes.time
        notes = np.concatenate([np.array(chances)[:, None], errors], 1)
        # With one temperature, the prior needs no gradient of its own.
        total = self._pulled_back(gradient + white)
        return Replicas(
            position, labels, 0 * cost, cost + (white**2).sum((1, 2, 3)) / 2, 0 * total, total, notes
        )

    def jump(self, replicas: Replicas, beta: Array, rng: np.random.Generator) -> Replicas:
        return replicas
