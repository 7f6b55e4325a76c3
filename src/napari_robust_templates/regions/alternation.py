"""Alternate between the regions and everything else that the image is made of.

Phases are nested layers whose light adds up. Each is solved for what the others leave.
"""

import math
from collections.abc import Generator
from dataclasses import dataclass

import numpy as np

from ..core.errors import Array
from . import background
from .blur import estimated_psf
from .geometry import MOST_STEPS, Steering, improve
from .noise import Variance, redundancy, roughness
from .options import RegionOptions
from .orientation import clean_slopes, pooled, robust_slopes
from .photometry import Evidence, Lit, best_cut, kept, lit, relief, restore, shrunk
from .picture import Picture
from .pilot import by_levels, first_look, ground_level, peaks_above_half
from .psf import GaussianPsf, Psf, smoothed
from .scales import some
from .territories import eroded, spread, sums_over

MOST_ROUNDS, _ROUND_STEPS = 6, 40
_SETTLED = 0.012  # of the regions' pixels that change in a round
_MOST_RATIO = 12.0  # of signal to noise: no real object is more uniform than that
_FINEST = 0.6  # pixels: the scale at which the noise is first measured
_MOST_DISCOUNT = 30.0
_LEAST_WINDOW = 24.0  # pixels: a more supple background would take in parts of the objects
_TEXTURED = 2.0  # a background that varies this many times more than its noise
_LEAST_HEIGHT = 3.5  # standard deviations of the noise at the scale of detail
_LEAST_BEST = 2.5  # the best of pure noise can pass the test for an object, but not by this much
_TERRACES = 0.3  # blur widths
_SPECK, _SPECK_COST = 0.6, 3.0  # the share of its neighbourhood that a pixel's object holds; nats
_RELIEF = 4.0  # scales over which an object's height may vary
_LENIENT = 0.3  # of the usual evidence, for a first guess at an object


@dataclass
class Phase:
    membership: Array
    dual: Array
    found: Lit
    typical: float  # height
    slopes: Array
    amplitude: Array
    steering: Steering | None = None
    gap: float = 0.0

    @property
    def light(self) -> Array:
        return np.asarray(self.amplitude * (self.found.labels > 0))


class Alternation:
    def __init__(self, picture: Picture, psf: Psf | None, variance: Variance, options: RegionOptions) -> None:
        """`variance` is in the picture's units."""
        self.picture, self.variance, self.options = picture, variance, options
        self.blind, self.psf = psf is None, psf or GaussianPsf.of(picture.widths(1.0))
        level = np.median(some(picture.pixels[picture.seen]))
        usual = max(float(variance(level)), 1e-6)
        self._least = usual / 4
        standardised = (picture.pixels - level) * picture.seen / np.float32(math.sqrt(usual))
        self._finest = self.redundancy = redundancy(standardised, picture.seen, picture.widths(_FINEST))
        self._sigma = math.sqrt(usual * self.redundancy)
        self._strongest, self._roughness = math.inf, np.ones((), np.float16)
        self.phases: list[Phase] = []

    def run(self) -> Generator[float]:
        """Yields the share that is done."""
        yield from (0.0 for _ in self._start())
        if self.blind and self._estimate_blur():
            yield from (0.05 for _ in self._start())
        for count in range(MOST_ROUNDS):
            before = [phase.found.labels > 0 for phase in self.phases]
            yield from (0.1 + 0.6 * count / MOST_ROUNDS for _ in self._round(last=False))
            changed = sum(
                np.count_nonzero(mask != (phase.found.labels > 0))
                for mask, phase in zip(before, self.phases, strict=True)
            )
            if count and changed <= _SETTLED * sum(map(np.count_nonzero, before)):
                break
        del before
        yield from (0.8 for _ in self._round(last=True))

    def _start(self) -> Generator[None]:
        picture, options, self.phases = self.picture, self.options, []
        window = options.background and options.background / picture.pixel
        pilot = first_look(picture, self.psf, self._sigma, window)
        yield
        self.opening, self.window, self.scale = pilot.opening.astype(np.float16), pilot.window, pilot.scale
        heights = pilot.smooth - pilot.opening
        lift = ground_level(some(heights), pilot.noise)
        self.background, heights = pilot.opening + lift, heights - lift
        if options.phases == 2:
            guesses = [peaks_above_half(heights, pilot, picture, self.psf, options.faintest)]
        else:
            guesses = by_levels(heights, options.phases)
        self._weigh(pilot.smooth, min(typical for _, typical in guesses))
        del heights, pilot
        yield
        data, widths = picture.pixels - self.background, picture.widths(self.scale)
        slopes = robust_slopes(data, picture.seen, widths, self._sigma, options.rho)
        for mask, typical in guesses:
            yield
            found = self._pruned(lit(mask, Evidence(data, self.weights, self.psf)), typical, _LENIENT)
            membership, dual = (
                smoothed(found.labels > 0, widths / 2),
                np.zeros((picture.ndim, *data.shape), np.float16),
            )
            self.phases.append(Phase(membership, dual, found, typical, slopes, np.full_like(data, typical)))
        if options.phases == 2:
            self._relight(self.phases[0], Evidence(data, self.weights, self.psf))

    def _weigh(self, model: Array, typical: float) -> None:
        """Fisher scoring's weights: the variance at the model's level, and not at the pixel's own."""
        variance = np.maximum(self.variance(model), np.float32(self._least))
        variance *= np.float32(self.redundancy) * self._roughness
        variance += np.float32((typical / _MOST_RATIO) ** 2)
        self.weights = np.divide(self.picture.seen, variance, out=variance)

    def evidence(self, phase: Phase) -> Evidence:
        data = self.picture.pixels - self.background
        for other in self.phases:
            if other is not phase:
                data -= self.psf.seen(other.light)
        return Evidence(data, self.weights, self.psf)

    def significance(self, found: Lit) -> Array:
        """Each object's gain in log likelihood, over what a chosen place and shape gain from noise."""
        mask, ndim = found.labels > 0, self.picture.ndim
        sizes = sums_over(found.labels, found.count, mask, mask)
        cells = sizes / np.maximum(3 * self.psf.widths, 3)[-ndim:].prod()
        gains = np.maximum(found.heights, 0) ** 2 * found.information / 2
        # A textured background has blobs of its own, so it counts for more against a thick object than a
        # thin one.
        rims = sums_over(found.labels, found.count, mask, mask & ~eroded(mask))
        growth = max(math.log(self.redundancy / self._finest) / math.log(self.scale / _FINEST), 0)
        discount = np.minimum((2 * sizes / np.maximum(rims, 1) / self.scale) ** growth, _MOST_DISCOUNT)
        place, winding = math.log(mask.size) + 2, rims / (3 * self.scale) ** (ndim - 1)
        # Speckle is the dearest shape of all.
        specks = mask & (smoothed(mask, self.picture.widths(_FINEST)) < _SPECK)
        winding += _SPECK_COST * sums_over(found.labels, found.count, mask, specks)
        return np.asarray(
            gains / np.maximum(discount * (place + 2 * cells ** (1 - 1 / ndim)), place + winding)
        )

    def _pruned(self, found: Lit, typical: float, least: float) -> Lit:
        mask, window = found.labels > 0, GaussianPsf.of(self.picture.widths(max(self.scale, 3)))
        weights = sums_over(found.labels, found.count, self.weights, mask) + 1e-30
        noise = np.sqrt((window.image**2).sum() * sums_over(found.labels, found.count, mask, mask) / weights)
        floor = np.maximum(self.options.faintest * typical, min(least, 1) * _LEAST_HEIGHT * noise)
        return kept(found, (self.significance(found) > least) & (found.heights > floor))

    def _relight(self, phase: Phase, evidence: Evidence) -> None:
        if phase.found.count and len(self.phases) > 1:
            phase.amplitude[:] = np.average(phase.found.heights, weights=phase.found.information)
        elif phase.found.count:
            phase.amplitude = relief(phase.found, evidence, _RELIEF * self.picture.widths(self.scale))

    def _sought(self, phase: Phase) -> Array:
        """The heights to solve for. Objects lend each other theirs, and a boundary meets no step in them."""
        if len(self.phases) > 1:
            return phase.amplitude
        heights = spread(shrunk(phase.found) / phase.found.heights, phase.found.owners)
        heights *= phase.amplitude
        np.copyto(heights, smoothed(heights, self.picture.widths(self.scale)), where=phase.found.labels == 0)
        return heights

    def _estimate_blur(self) -> bool:
        if not any(phase.found.count for phase in self.phases):
            return False
        light, data = sum(phase.light for phase in self.phases), self.picture.pixels - self.background
        self.psf = estimated_psf(np.asarray(light), data, self.weights, self.psf, self.picture.steps)
        return True

    def _round(self, last: bool) -> Generator[None]:
        picture, widths = self.picture, self.picture.widths(self.scale)
        for phase in self.phases:
            evidence, slopes = self.evidence(phase), phase.slopes
            if phase.steering is not None:  # a solution is a cleaner guide than the image
                slopes = clean_slopes(phase.membership, widths) if phase.found.count else slopes
            edges = np.linalg.norm(slopes, axis=0)
            edges /= np.quantile(some(edges), 0.98) + np.float32(1e-20)
            tensors = pooled(slopes, widths, picture.steps, picture.ndim)
            phase.steering = Steering(tensors, edges, self.scale, phase.typical)
            if not phase.found.count:
                phase.membership[:], phase.gap = 0, 0.0
                continue
            arguments = self._sought(phase), evidence, picture, phase.steering, self.options.prior
            phase.gap = yield from improve(
                phase.membership, phase.dual, *arguments, MOST_STEPS if last else _ROUND_STEPS
            )
            del arguments, evidence
            evidence = self.evidence(phase)
            if last:  # total variation leaves terraces, far finer than the image can show
                phase.membership = smoothed(phase.membership, _TERRACES * self.psf.widths)
            restore(phase.membership, phase.found)
            free = not last and len(self.phases) == 1
            mask = best_cut(phase.membership, evidence, phase.found) if free else phase.membership > 0.5
            del phase.found
            yield
            phase.found = self._pruned(lit(mask, evidence), phase.typical, 1.0)
            if last:
                if self.significance(phase.found).max(initial=0) < _LEAST_BEST:
                    phase.found = kept(phase.found, np.zeros(phase.found.count, bool))
                phase.membership[mask & (phase.found.labels == 0)] = 0
            yield
            self._relight(phase, evidence)
            del evidence, mask
        yield from self._refit(last)

    def _refit(self, last: bool) -> Generator[None]:
        """The blur, the background and the noise, given the regions."""
        picture = self.picture
        if self.blind and not last:
            self._estimate_blur()
        model = self.psf.seen(np.asarray(sum(phase.light for phase in self.phases)))
        yield
        self.background = background.fitted(
            picture.pixels - model, self.weights, self.opening, max(self.window, _LEAST_WINDOW), picture.steps
        )
        clear = picture.seen & (model < 0.1 * self.phases[0].amplitude)
        model += self.background
        yield
        residuals = (picture.pixels - model) * picture.seen
        residuals /= np.sqrt(np.maximum(self.variance(model), np.float32(self._least)))
        # An object that is dropped looks like texture, which must not drop the next one. So the texture's map
        # is made once, while every candidate is in the model, and its strength can at most double.
        first, widths = self._strongest == math.inf, picture.widths(self.scale)
        self.redundancy = min(self._strongest, redundancy(residuals, clear, widths))
        self._strongest = min(self._strongest, 2 * self.redundancy)
        if first and self.redundancy > _TEXTURED:
            self._roughness = roughness(residuals, clear, widths).astype(np.float16)
        del residuals
        self._weigh(model, min(phase.typical for phase in self.phases))
