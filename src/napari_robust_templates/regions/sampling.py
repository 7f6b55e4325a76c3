"""Run chains over one phase's regions."""

from collections.abc import Generator
from dataclasses import dataclass
from itertools import combinations_with_replacement

import numpy as np

from ..core.errors import Array
from ..core.running import each_in_parts
from ..core.storage import Stored
from .layer import HEIGHT_SPREAD, Doubts, Layer
from .level_sets import Chain, Stage, move_knots, move_objects
from .measuring import measured
from .options import RegionSampleOptions
from .photometry import Evidence
from .picture import Picture
from .psf import GaussianPsf, smoothed
from .territories import spread

_REACH = 3.5  # the prior's standard deviations that a boundary can move
_WARM_UP, _SWEEPS = 12, 2  # draws that are dropped; sweeps for each draw
_STRAIGHT, _CORNER = 0.35, 1.4  # of the prior's spread
_KNOT_STEP, _OBJECT_STEP = 2.5, 1.5  # standard deviations


@dataclass(frozen=True, eq=False)
class Draws(Stored):
    """One chain after another."""

    band: Array  # flat indices of the pixels that may change
    bits: Array  # (draws, bytes): which of those are inside
    values: Array  # (draws, objects, measures)
    acceptance: float

    def inside(self, draw: int) -> Array:
        return np.unpackbits(self.bits[draw], count=len(self.band)).view(bool)


class Sampler:
    def __init__(self, layer: Layer, evidence: Evidence, picture: Picture, doubts: Doubts) -> None:
        self.layer, self.picture, self.doubts = layer, picture, doubts
        psf, distances = evidence.psf, layer.distances
        reach, free = np.array(psf.image.shape) // 2, abs(distances) < _REACH * doubts.spread
        self.band = np.flatnonzero(free)
        self._padding = np.column_stack([reach, reach])
        self._inner = tuple(slice(by, by + size) for by, size in zip(reach, free.shape, strict=True))
        self._shape, coverage = np.add(free.shape, 2 * reach), psf.coverage(free.shape)
        self._level = self._flat(
            np.where(free, distances, np.copysign(np.float32(np.inf), distances)), np.inf
        )
        self._residuals = self._flat(evidence.data * coverage - psf.blur(layer.light))
        self._coverage = self._flat(coverage)
        owners = self._flat(np.maximum(layer.owners - 1, 0))
        pixels = np.flatnonzero(self._level < np.inf)
        pixels = pixels[np.argsort(owners[pixels], kind="stable")]
        lines = np.argwhere(psf.image.any(2))
        knots = _knots(free, doubts.stretch)
        places = tuple(np.minimum(knots, np.subtract(free.shape, 1)).T)
        self.stage = Stage(
            shape=self._shape,
            reach=reach,
            rows=(lines - reach[:2]) @ [self._shape[1] * self._shape[2], self._shape[2]] - reach[2],
            taps=np.ascontiguousarray(psf.image[*lines.T], np.float32),
            weights=self._flat(evidence.weights / coverage**2),
            amplitude=self._flat(layer.amplitude),
            owners=owners,
            knots=knots + reach,
            stretch=doubts.stretch,
            pixels=pixels,
            firsts=np.searchsorted(owners[pixels], np.arange(layer.count + 1)),
            spreads=doubts.spread * _corner_factors(layer, doubts.stretch)[places],
            spread=doubts.spread,
            height_spread=HEIGHT_SPREAD,
        )
        self._steps = _KNOT_STEP * np.minimum(doubts.local[layer.owners[places] - 1], self.stage.spreads)
        self._pull = self.stage.weights * self._coverage
        self._offset_information = float((self._pull * self._coverage).sum(dtype=float))

    def _flat(self, image: Array, beyond: float = 0) -> Array:
        return np.pad(image, self._padding, constant_values=beyond).ravel()

    def chain(self) -> Chain:
        knots, count = np.zeros(len(self.stage.knots)), self.layer.count
        return Chain(
            self._level.copy(),
            self._residuals.copy(),
            np.zeros_like(self._level),
            knots,
            np.zeros(count),
            np.ones(count),
        )

    def advance(self, chain: Chain, rng: np.random.Generator) -> float:
        """To the next draw. Returns the share of the knots' moves that were taken."""
        knots, objects, taken = len(chain.knots), len(chain.gains), 0
        for _ in range(_SWEEPS):
            # A knot away from the boundary is freer, so some steps are longer.
            steps = self._steps * rng.standard_normal(knots) * np.exp(rng.uniform(-0.4, 0.8, knots))
            taken += move_knots(self.stage, chain, steps, rng.standard_exponential(knots))
            steps = _OBJECT_STEP * (self.doubts.roots @ rng.standard_normal((objects, 2, 1)))[..., 0]
            move_objects(self.stage, chain, steps, rng.standard_exponential(objects))
        # The background's level, by a Gibbs step.
        score = float((self._pull * chain.residuals).sum(dtype=float)) / self._offset_information
        chain.residuals[:] -= np.float32(rng.normal(score, self._offset_information**-0.5)) * self._coverage
        return taken / (_SWEEPS * knots)

    def record(self, chain: Chain) -> tuple[Array, Array]:
        cover = (np.float32(0.5) - chain.level.reshape(self._shape)[self._inner]).clip(0, 1)
        amplitude = self.layer.amplitude * spread(chain.gains, self.layer.owners)
        return np.packbits(cover.ravel()[self.band] > 0.5), measured(
            cover, amplitude, self.layer, self.picture
        )


def _corner_factors(layer: Layer, stretch: Array) -> Array:
    """The estimate is nearly right along a straight boundary, but cuts corners short."""
    axes = np.flatnonzero(stretch > 1).tolist()
    soft, window = (
        smoothed(layer.labels > 0, (stretch > 1) * 1.0),
        GaussianPsf.of((stretch > 1) * stretch / 2),
    )
    slopes = [np.gradient(soft, axis=axis) for axis in axes]
    trace, squares = np.zeros_like(soft), np.zeros_like(soft)
    for i, j in combinations_with_replacement(range(len(axes)), 2):
        pooled = window.blur(slopes[i] * slopes[j])
        trace += pooled * (i == j)
        squares += pooled**2 * (1 + (i != j))
    turning = 2 * (1 - squares / (trace**2 + np.float32(1e-20))) * (trace > 1e-6)
    return np.asarray(_STRAIGHT + (_CORNER - _STRAIGHT) * turning.clip(0, 1))


def _knots(free: Array, stretch: Array) -> Array:
    """Those of the lattice that lie among the free pixels, or just beyond the image beside them."""
    axes = [np.arange(0, size + step - 1, step) for size, step in zip(free.shape, stretch, strict=True)]
    within = np.ix_(*(np.minimum(axis, size - 1) for axis, size in zip(axes, free.shape, strict=True)))
    return np.asarray(np.argwhere(free[within]) * stretch)


def sample(
    layer: Layer,
    evidence: Evidence,
    picture: Picture,
    doubts: Doubts,
    options: RegionSampleOptions,
    phase: int,
) -> Generator[float, None, Draws]:
    """Yields the share that is done."""
    length = -(-options.draws // options.chains)
    total = length * options.chains
    if not layer.count:
        return Draws(np.zeros(0, np.int64), np.zeros((total, 0), np.uint8), np.zeros((total, 0, 5)), 1.0)
    sampler = Sampler(layer, evidence, picture, doubts)
    chains = [
        (sampler.chain(), np.random.default_rng([options.seed, phase, k])) for k in range(options.chains)
    ]
    bits = np.zeros((options.chains, length, -(-len(sampler.band) // 8)), np.uint8)
    values, taken = np.zeros((options.chains, length, layer.count, 5)), np.zeros(options.chains)

    def step(number: int, draw: int) -> None:
        taken[number] = sampler.advance(*chains[number])
        if draw >= 0:
            bits[number, draw], values[number, draw] = sampler.record(chains[number][0])

    for draw in range(-_WARM_UP, length):
        each_in_parts(lambda task: step(*task), [(number, draw) for number in range(options.chains)])
        yield (draw + _WARM_UP + 1) / (length + _WARM_UP)
    return Draws(
        sampler.band, bits.reshape(total, -1), values.reshape(total, layer.count, 5), float(taken.mean())
    )
