"""Align one image to another by their intensities, under smooth lighting and among outliers.

target ≈ gain × source + offset, where both are polynomials of the second degree over the target.
"""

from collections.abc import Generator
from dataclasses import dataclass

import numpy as np
from scipy import linalg, ndimage

from ..core.errors import Array
from ..robust.rho import Cauchy, Rho
from ..robust.scale import redundancy, robust_scale
from .motions import generators, shifted, turned
from .pyramid import Level, Pyramid

_COARSEST, _FINEST = 600, 2**17  # samples, in 2-D; eight times as many at the coarsest in 3-D
_MOST_STEPS, _SETTLED = 25, 0.01  # and a change, in samples
_TURNS = (0, 25, -25, 50, -50, 75, -75, 100, -100, 125, -125, 150, -150, 180)
_LEAST_OVERLAP, _LEAST_SCALE = 0.15, 2e-3
_GOOD = 0.8  # a likeness that needs no other start


@dataclass(frozen=True, eq=False)
class State:
    pull: Array  # from the target's unit coordinates to the source's
    lighting: Array | None = None  # the gain's coefficients, then the offset's
    scale: float = 1.0
    likeness: float = -np.inf  # the correlation of the two images' slopes, where they overlap
    overlap: float = 0.0
    covariance: Array | None = None  # along the generators
    weakest: float = 0.0  # the share of the slopes that both images have, along the worst way to move


def _refined(
    state: State, source: Level, target: Level, kind: str, rho: Rho, most: int = _MOST_STEPS
) -> State:
    ways, goal, shape = generators(kind, target.values.ndim), target.values.ravel(), target.values.shape
    own_slopes, lights = target.slopes(goal), target.lights
    sizes = np.nan_to_num(np.linalg.norm(own_slopes, axis=0))
    busy, pull, lighting = sizes >= 0.5 * sizes.mean(), state.pull, state.lighting
    ties = np.zeros(len(ways) + 2 * len(lights))
    ties[len(ways) :], ties[[len(ways) + len(lights) - 1, -1]] = 0.01, 1e-9  # the lighting is nearly even

    def moves(slopes: Array) -> Array:
        return np.asarray(
            ways[:, :-1].reshape(len(ways), -1) @ (slopes[:, None] * target.places).reshape(-1, len(goal))
        )

    for _ in range(most):
        moved = source.at(pull @ target.places)
        seen = np.isfinite(moved + goal)
        if seen.mean() < _LEAST_OVERLAP or not (seen & busy).any():
            return State(pull)
        moved, known = np.where(seen, moved, np.nan), np.nan_to_num(moved)
        if lighting is None:
            lighting = np.zeros(2 * len(lights))
            lighting[len(lights) - 1] = gain = goal[seen].std() / (moved[seen].std() + 1e-9)
            lighting[-1] = np.median((goal - gain * moved)[seen])
        gains, offsets = lighting.reshape(2, -1) @ lights
        residuals, their_slopes = np.nan_to_num(gains * moved + offsets - goal), gains * target.slopes(moved)
        scale = max(robust_scale(residuals[seen & busy]), _LEAST_SCALE)
        weights = np.minimum(rho.weight(residuals / scale), 1).reshape(shape)
        # Outliers come in patches, within which some pixels agree by chance.
        weights = (weights * ndimage.uniform_filter(weights, 3) ** 2).ravel()
        weights *= np.isfinite(slopes := (their_slopes + own_slopes) / 2).all(0) & seen
        slopes = np.nan_to_num(slopes)
        jacobian = np.vstack([moves(slopes), lights * known, lights])
        weighted = jacobian * weights
        hessian = weighted @ jacobian.T + np.diag((ties + 1e-9) * weights.sum() * scale**2 * 10 + 1e-12)
        held = np.append(np.zeros(len(ways)), lighting) * ties * weights.sum() * scale**2 * 10
        step = -np.linalg.solve(hessian, weighted @ residuals + held)
        change = np.tensordot(step[: len(ways)], ways, 1)
        size = float(abs(target.to_index[:-1] @ change).max())
        pull, lighting = pull @ linalg.expm(change * min(1, 2 / (size + 1e-12))), lighting + step[len(ways) :]
        if size < _SETTLED:
            break
    pair = [np.nan_to_num(own[:, seen & busy]) for own in (their_slopes, own_slopes)]
    # Each pixel's say is limited, so that a highlight's edge does not outvote the scene.
    first, second = (
        own / np.hypot(norms := np.linalg.norm(own, axis=0), np.median(norms) + 1e-12) for own in pair
    )
    likeness = float((first * second).sum() / np.sqrt((first**2).sum() * (second**2).sum() + 1e-20))
    if most < _MOST_STEPS:  # only a trial
        return State(pull, lighting, scale, likeness, float(seen.mean()))
    # Only slopes that both images have fix the map; those of noise do not.
    theirs, ours = (moves(np.nan_to_num(own)) for own in (their_slopes, own_slopes))
    shared = (theirs * weights) @ ours.T
    shares, modes = linalg.eigh((shared + shared.T) / 2, hessian[: len(ways), : len(ways)])
    undo = modes / np.clip(shares, 0.01, 1) @ np.linalg.inv(modes)
    spread = scale**2 * redundancy((residuals * np.sqrt(weights)).reshape(shape))
    covariance = spread * undo @ np.linalg.inv(hessian)[: len(ways), : len(ways)] @ undo.T
    return State(pull, lighting, scale, likeness, float(seen.mean()), covariance, float(shares[0]))


def _correlated(pull: Array, source: Level, target: Level) -> Array:
    """The same map, shifted to the peak of the phase correlation."""
    from skimage.filters import window
    from skimage.registration import phase_cross_correlation

    shape = target.values.shape
    images = [own.reshape(shape) for own in (target.values, source.at(pull @ target.places))]
    images = [
        np.nan_to_num(own - ndimage.uniform_filter(np.nan_to_num(own), 7)) * window(("tukey", 0.3), shape)
        for own in images
    ]
    if not images[1].any():
        return pull
    shift = phase_cross_correlation(
        *(np.tanh(own / (own.std() + 1e-12)) for own in images), normalization=None
    )[0]
    return np.asarray(pull @ shifted(-np.linalg.solve(target.to_index[:-1, :-1], shift)))


def aligned(
    source: Pyramid, target: Pyramid, kind: str, rho: Rho, starts: list[Array], turn: bool = True
) -> Generator[float, None, State]:
    """From each start, as it is and shifted by correlation; and from other turns if none of those is good."""
    ndim = target.grid.ndim
    steps = target.schedule(_COARSEST * 8 ** (ndim - 2), _FINEST)
    coarse, middle = ((source.level(step), target.level(step)) for step in (steps[0], steps[:2][-1]))
    first_kind, found = "rigid" if kind != "translation" else kind, list[State]()

    def tried(pull: Array) -> State:
        state = _refined(State(pull), *coarse, first_kind, Cauchy(), 10)
        return _refined(state, *middle, kind, rho, 10)

    for degrees in _TURNS if turn and kind != "translation" else (0,):
        for start in starts if degrees == 0 else [starts[0] @ turned(degrees, ndim)]:
            shift = _correlated(start, *middle)
            found += [tried(own) for own in ([start, shift] if degrees == 0 else [shift])]
            found.append(_refined(State(shift), *middle, first_kind, rho, 6))
            yield 0.3
        best = max(found, key=lambda own: own.likeness * own.overlap**0.25 if own.overlap else -np.inf)
        if best.likeness > _GOOD:
            break
    for number, step in enumerate(steps[1:] or steps):
        best = _refined(best, source.level(step), target.level(step), kind, rho)
        yield 0.3 + 0.7 * 4.0 ** (number + 2 - max(len(steps), 2))
    return best
