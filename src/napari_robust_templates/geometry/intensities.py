"""Align one image to another by their intensities, under smooth lighting and among outliers.

target ≈ gain × source + offset, where both are polynomials of the second degree over the target.
"""

from collections.abc import Generator
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
from scipy import linalg, ndimage

from ..core.errors import Array
from ..robust.rho import Cauchy, Rho
from ..robust.scale import median, redundancy, robust_scale
from .motions import generators, shifted, turned
from .pyramid import Level, Pyramid

_COARSEST, _FINEST = 600, 2**17  # samples, in 2-D; eight times as many at the coarsest in 3-D
_MOST_STEPS = 25
_SETTLED = 0.01  # pixels: a change at the last level
_NEAR, _SAME = 0.05, 1.0  # samples: a change at another level; the gap between two starts
_ENOUGH = 2**12  # samples for a scale or a likeness
_ROUNDING = 1e-6  # of float32 sums
_TAPER = 0.3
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


class _Misfit:
    """The residuals under one map and lighting, with their weights and slopes. All are 0 where unseen."""

    def __init__(self, moved: Array, lighting: Array, target: Level, rho: Rho) -> None:
        gains, offsets = lighting.reshape(2, -1).astype(np.float32) @ target.lights
        residuals, theirs = gains * moved + offsets - target.values.ravel(), gains * target.slopes(moved)
        seen = np.isfinite(residuals)
        self.telling = np.flatnonzero(seen & target.busy)
        self.telling = self.telling[:: len(self.telling) // _ENOUGH | 1]
        self.scale = max(robust_scale(residuals[self.telling]), _LEAST_SCALE)
        self.moved, self.residuals = np.where(seen, moved, 0), np.where(seen, residuals, 0)
        weights = np.minimum(rho.weight(self.residuals / self.scale), 1, dtype=np.float32)
        # Outliers come in patches, within which some pixels agree by chance.
        weights *= ndimage.uniform_filter(weights.reshape(target.values.shape), 3).ravel() ** 2
        sloped = np.isfinite(theirs + target.own_slopes).all(0) & seen
        self.slopes = np.where(sloped, theirs, 0), np.where(sloped, target.own_slopes, 0)
        self.roots = np.sqrt(weights) * sloped

    def moves(self, slopes: Array, ways: Array, target: Level) -> Array:
        """(ways, samples): the weighted change of the residuals along each generator."""
        by_entry = ((slopes * self.roots)[:, None] * target.places).reshape(-1, len(self.roots))
        return np.asarray(ways[:, :-1].reshape(len(ways), -1).astype(np.float32) @ by_entry)

    def likeness(self) -> float:
        # Each pixel's say is limited, so that a highlight's edge does not outvote the scene.
        pair = [own[:, self.telling].astype(float) for own in self.slopes]
        first, second = (
            own / np.hypot(norms := np.sqrt((own**2).sum(0)), median(norms) + 1e-12) for own in pair
        )
        return float((first * second).sum() / np.sqrt((first**2).sum() * (second**2).sum() + 1e-20))


def _refined(
    state: State,
    source: Level,
    target: Level,
    kind: str,
    rho: Rho,
    most: int = _MOST_STEPS,
    last: bool = False,
) -> State:
    """Only the `last` refinement goes on until it has quite settled, and finds its covariance."""
    ways, goal, lights = generators(kind, target.values.ndim), target.values.ravel(), target.lights
    pull, lighting, count = state.pull, state.lighting, len(ways)
    ties = np.zeros(count + 2 * len(lights))
    ties[count:], ties[[count + len(lights) - 1, -1]] = 0.01, 1e-9  # the lighting is nearly even
    rows = np.empty((len(ties) + 1, len(goal)), np.float32)  # the weighted Jacobian, and the residuals
    for _ in range(most):
        moved = target.carried(source, pull)
        seen = np.isfinite(moved + goal)
        overlap = float(np.count_nonzero(seen) / len(seen))
        if overlap < _LEAST_OVERLAP or not (seen & target.busy).any():
            return State(pull)
        if lighting is None:
            lighting = np.zeros(2 * len(lights))
            lighting[len(lights) - 1] = gain = goal[seen].std() / (moved[seen].std() + 1e-9)
            lighting[-1] = median(goal - gain * moved)
        misfit = _Misfit(moved, lighting, target, rho)
        rows[:count], rows[-1] = (
            misfit.moves(np.add(*misfit.slopes) / 2, ways, target),
            misfit.residuals * misfit.roots,
        )
        np.multiply(lights, misfit.roots, out=rows[-1 - len(lights) : -1])
        np.multiply(lights, misfit.roots * misfit.moved, out=rows[count : count + len(lights)])
        sums, firmness = (
            (rows @ rows.T).astype(float),
            10 * misfit.scale**2 * float(misfit.roots @ misfit.roots),
        )
        rounding = _ROUNDING * sums.diagonal()[:-1]
        hessian = sums[:-1, :-1] + np.diag((ties + 1e-9) * firmness + rounding + 1e-12)
        step = -np.linalg.solve(
            hessian, sums[:-1, -1] + np.append(np.zeros(count), lighting) * ties * firmness
        )
        change = np.tensordot(step[:count], ways, 1)
        size = float(abs(target.to_index[:-1] @ change).max())
        pull, lighting = pull @ linalg.expm(change * min(1, 2 / (size + 1e-12))), lighting + step[count:]
        if size < (_SETTLED / target.stride if last else _NEAR):
            break
    state = State(pull, lighting, misfit.scale, misfit.likeness(), overlap)
    if not last:
        return state
    # Only slopes that both images have fix the map; those of noise do not.
    theirs, ours = (misfit.moves(own, ways, target) for own in misfit.slopes)
    shared = (theirs @ ours.T).astype(float)
    shares, modes = linalg.eigh((shared + shared.T) / 2, hessian[:count, :count])
    undo = modes / np.clip(shares, 0.01, 1) @ np.linalg.inv(modes)
    spread = misfit.scale**2 * redundancy(rows[-1].reshape(target.values.shape))
    covariance = spread * undo @ np.linalg.inv(hessian)[:count, :count] @ undo.T
    return replace(state, covariance=covariance, weakest=float(shares[0]))


@lru_cache(maxsize=4)
def _window(shape: tuple[int, ...]) -> Array:
    """It falls to 0 over the outer part of the ball that fills this shape."""
    radii = np.sqrt(sum(np.meshgrid(*(np.linspace(-1, 1, size) ** 2 for size in shape), indexing="ij")))
    return np.asarray(np.sin(np.pi / 2 * np.clip((1 - radii) / _TAPER, 0, 1)) ** 2, np.float32)


def _correlated(pull: Array, source: Level, target: Level) -> Array:
    """The same map, shifted to the peak of the phase correlation."""
    from skimage.registration import phase_cross_correlation

    shape = target.values.shape
    images = [own.reshape(shape) for own in (target.values, target.carried(source, pull))]
    images = [
        np.nan_to_num(own - ndimage.uniform_filter(np.nan_to_num(own), 7)) * _window(shape) for own in images
    ]
    if not images[1].any():
        return pull
    shift = phase_cross_correlation(
        *(np.tanh(own / (own.std() + 1e-12)) for own in images), normalization=None
    )[0]
    return np.asarray(pull @ shifted(-np.linalg.solve(target.to_index[:-1, :-1], shift)))


def steps_of(target: Pyramid) -> list[float]:
    """Between the samples of each level, from the coarsest to the finest."""
    return target.schedule(_COARSEST * 8 ** (target.grid.ndim - 2), _FINEST)


def aligned(
    source: Pyramid, target: Pyramid, kind: str, rho: Rho, starts: list[Array], turn: bool = True
) -> Generator[float, None, State]:
    """From each start, as it is and shifted by correlation; and from other turns if none of those is good."""
    ndim, steps = target.grid.ndim, steps_of(target)
    coarse, middle = ((source.level(step), target.level(step)) for step in (steps[0], steps[:2][-1]))
    first_kind, found = "rigid" if kind != "translation" else kind, list[State]()

    def tried(pull: Array) -> State:
        state = _refined(State(pull), *coarse, first_kind, Cauchy(), 10)
        return _refined(state, *middle, kind, rho, 10)

    for degrees in _TURNS if turn and kind != "translation" else (0,):
        for start in starts if degrees == 0 else [starts[0] @ turned(degrees, ndim)]:
            shift = _correlated(start, *middle)
            if degrees == 0:
                found.append(own := tried(start))
                apart = (middle[0].to_index @ (own.pull - shift))[:-1, -1]
                if own.likeness > _GOOD and abs(apart).max() < _SAME:
                    continue
            found += [tried(shift), _refined(State(shift), *middle, first_kind, rho, 6)]
            yield 0.3
        best = max(found, key=lambda own: own.likeness * own.overlap**0.25 if own.overlap else -np.inf)
        if best.likeness > _GOOD:
            break
    for number, step in enumerate(steps[1:] or steps):
        best = _refined(best, source.level(step), target.level(step), kind, rho, last=step == steps[-1])
        yield 0.3 + 0.7 * 4.0 ** (number + 2 - max(len(steps), 2))
    return best
