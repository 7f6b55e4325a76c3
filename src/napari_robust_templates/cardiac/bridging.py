"""Smooth each slice's walls through time, and fill the planes that show none."""

import numpy as np

from ..core.errors import Array
from ..posterior.series import smooth_series
from .rings import BASIS
from .sections import VentricleSections

_DRAWS = 32
_TO_WAVES = np.linalg.pinv(BASIS)


def smoothed(times: Array, values: Array, errors: Array, known: Array, periodic: bool) -> tuple[Array, Array]:
    """(frames, m) values and their standard deviations."""
    rng = np.random.default_rng(0)
    noise = rng.standard_normal(_DRAWS)
    draws = (
        values[:, None]
        + errors[:, None] * rng.permuted(np.tile(noise / noise.std(), (len(times), 1)), axis=1)[..., None]
    )
    values, draws = smooth_series(times, values, draws, known, "periodic" if periodic else "trend", rng)
    return values, draws.std(1)


def smooth_slice(
    sections: VentricleSections, number: int, times: Array, known: Array, periodic: bool
) -> Array:
    """In place. Returns how far each frame's cavity changed, as a share of its radius."""
    centres, radii, errors = (
        sections.centres[:, number],
        sections.radii[:, number],
        sections.errors[:, number],
    )
    waves, before = radii @ _TO_WAVES.T, radii[:, 0].mean(1)
    spreads = errors[..., None] * np.r_[1, np.full(waves.shape[-1] - 1, np.sqrt(2))]
    values = np.column_stack([centres, waves.reshape(len(times), -1)])
    spreads = np.column_stack([errors[:, 0], errors[:, 0], spreads.reshape(len(times), -1)])
    values, spreads = smoothed(times, values, spreads, known, periodic)
    centres[:], radii[:] = values[:, :2], values[:, 2:].reshape(waves.shape) @ BASIS.T
    # Neighbouring frames see the same anatomy, so smoothing does not shrink a frame's own error.
    bridged = np.hypot(spreads[:, 2 :: waves.shape[-1]], errors[known].mean(0))
    errors[~known] = bridged[~known]
    sections.dents[~known, number] = sections.dents[known, number].mean()
    return np.where(known, abs(radii[:, 0].mean(1) - before) / np.where(known, before, 1), 0)


def borrow(sections: VentricleSections, frame: int, number: int, have: Array) -> None:
    """Fill one plane from the nearest slices on either side that `have` walls in its frame."""
    others = np.flatnonzero(have)
    sides = np.r_[others[others < number][-1:], others[others > number][:1]]
    weights = 1 / abs(sides - number)
    weights /= weights.sum()
    centre = weights @ sections.centres[frame, sides]
    radii = sections.radii[frame, sides]
    sections.centres[frame, number] = centre
    sections.radii[frame, number] = np.sqrt(np.tensordot(weights, radii**2, 1))
    sections.dents[frame, number] = weights @ sections.dents[frame, sides]
    sizes = radii.mean(-1)
    guess = abs(sides - number).min() * 0.05 * sizes.mean(0) + 0.25 * np.ptp(sizes, axis=0)
    sections.errors[frame, number] = np.hypot(weights @ sections.errors[frame, sides], guess)
