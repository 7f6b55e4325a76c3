"""Whether a quad's tags can be seen: a two-state Markov chain along the frames."""

import math

import numpy as np

from ..core.errors import Array
from ..core.running import kernel

_BORN, _DIES = 0.9, 0.04
_RETURNS = 0.04  # tags that left the slice, or were blurred by fast motion, can show again


@kernel
def filtered(log_odds: Array) -> tuple[Array, float]:
    """P(alive | the frames so far) for (quads, frames) evidence; and the log odds against all being dead."""
    chances, total = np.zeros(log_odds.shape), 0.0
    for i in range(len(log_odds)):
        before, product = _BORN, 1.0
        for t in range(log_odds.shape[1]):
            small = math.exp(-abs(log_odds[i, t]))
            alive, dead = (
                (before, (1 - before) * small) if log_odds[i, t] > 0 else (before * small, 1 - before)
            )
            chances[i, t], product = alive / (alive + dead), product * (alive + dead)
            total += max(log_odds[i, t], 0.0)
            if product < 1e-200:
                total, product = total + math.log(product), 1.0
            before = _RETURNS + (1 - _DIES - _RETURNS) * chances[i, t]
        total += math.log(product)
    return chances, total


@kernel
def looking_back(chances: Array, uniforms: Array) -> Array:
    """From `filtered`: P(alive | every frame); or, given `uniforms` of the same shape, one drawn history."""
    states = np.zeros(chances.shape)
    for i in range(len(chances)):
        for t in range(chances.shape[1] - 1, -1, -1):
            chance = chances[i, t]
            if t + 1 < chances.shape[1]:
                next_alive = _RETURNS + (1 - _DIES - _RETURNS) * chance
                later = states[i, t + 1]
                chance *= later * (1 - _DIES) / next_alive + (1 - later) * _DIES / (1 - next_alive)
            states[i, t] = 1.0 * (uniforms[i, t] < chance) if len(uniforms) else chance
    return states


def alive_probability(log_odds: Array) -> Array:
    return looking_back(filtered(log_odds)[0], np.zeros((0, 0)))
