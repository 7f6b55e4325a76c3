"""The regions of one image."""

from dataclasses import dataclass
from functools import cached_property
from statistics import NormalDist
from typing import TYPE_CHECKING, Any

import numpy as np

from ..core.errors import Array, InputError, credible_level, whole_number
from ..core.grid import Grid
from ..core.results import Result, Verdict
from ..core.running import Progress, Steps, finish, reported
from .geometry import improve
from .layer import Doubts, Layer, doubts_of
from .measuring import GAUSSIAN_DRAWS, estimates, gaussian_draws, names_and_units, with_shared_errors
from .noise import Variance
from .options import RegionOptions, RegionSampleOptions
from .photometry import Evidence
from .picture import Picture
from .psf import Psf
from .sampling import Draws, sample
from .tables import image_table, object_table
from .territories import spread

if TYPE_CHECKING:
    import pandas as pd

    from ..shapes.template import Template
    from .directions import OrientationField
    from .posterior import RegionPosterior

MOST_BYTES = 2**33  # of draws, and of the chains that make them


class Measured:
    """Tables, from `regions` and from `_draws` of (draws, objects, measures)."""

    regions: Any
    _draws: Any

    def table_at(self, level: float) -> "pd.DataFrame":
        """One row for each object. Each measure has `_low`, `_high` and `_sd` beside it."""
        own = self.regions
        return object_table(own.layers, own.estimates, self._draws, own.picture, credible_level(level))

    @cached_property
    def table(self) -> "pd.DataFrame":
        return self.table_at(0.95)

    def summary_at(self, level: float) -> "pd.DataFrame":
        """The image's totals."""
        own = self.regions
        return image_table(own.layers, own.estimates, self._draws, own.picture, credible_level(level))

    @cached_property
    def summary(self) -> "pd.DataFrame":
        """`summary_at` for 95% intervals."""
        return self.summary_at(0.95)

    @property
    def units(self) -> dict[str, str]:
        return names_and_units(self.regions.picture)

    def values(self, measure: str) -> Array:
        """(objects, draws) of one measure. A function of each column is a draw of that function."""
        if measure not in self.units:
            raise InputError(f"measure must be one of {', '.join(map(repr, self.units))}; got {measure!r}.")
        return np.asarray(self._draws[..., list(self.units).index(measure)].T)


@dataclass(frozen=True, eq=False, repr=False)
class Regions(Measured, Result):
    """Images have the shape of the one that was segmented."""

    picture: Picture
    layers: tuple[Layer, ...]
    ground: Array  # the background, in the picture's units
    weights: Array
    psf: Psf
    noise: Variance  # in the image's units
    gap: float  # the duality gap, as a share of the boundary's cost
    verdict: Verdict
    options: RegionOptions
    version: str

    def __repr__(self) -> str:
        return f"<Regions: {self.count} objects, {self.grid.ndim}-D; {self.verdict}>"

    @property
    def regions(self) -> Regions:
        return self

    @property
    def grid(self) -> Grid:
        return self.picture.grid

    @property
    def count(self) -> int:
        """Of objects, over all phases."""
        return sum(layer.count for layer in self.layers)

    @cached_property
    def phases(self) -> Array:
        """Each pixel's phase, with 0 for the background."""
        phases = np.zeros(self.grid.shape, np.uint8)
        for number, layer in enumerate(self.layers, 1):
            phases[self.picture.shown(layer.labels) > 0] = number
        return phases

    @cached_property
    def mask(self) -> Array:
        """True inside any object."""
        return self.phases > 0

    @cached_property
    def labels(self) -> Array:
        """The table's ids. An object of a brighter phase covers the one that holds it."""
        labels, first = self.layers[0].labels, self.layers[0].count
        for layer in self.layers[1:]:
            labels, first = np.where(layer.labels, layer.labels + first, labels), first + layer.count
        return self.picture.shown(labels)

    @property
    def membership(self) -> Array:
        """From 0 to 1: the solution of the convex problem, and not a probability."""
        return self.picture.shown(np.maximum.reduce([layer.membership for layer in self.layers]))

    @property
    def psf_sigma(self) -> Array:
        """The blur's standard deviation along each axis, in physical units."""
        widths = np.array(getattr(self.psf, "sigma", self.psf.widths))
        return np.asarray(widths[-self.grid.ndim :] * self.grid.spacing)

    @property
    def background(self) -> Array:
        """The fitted background, in the image's values."""
        return self.picture.shown(self.picture.values(self.ground))

    @property
    def model(self) -> Array:
        """The image that the regions, the blur and the background give."""
        light = self.psf.seen(np.asarray(sum(layer.light for layer in self.layers)))
        return self.picture.shown(self.picture.values(self.ground + light))

    @property
    def residual(self) -> Array:
        """The image less the model; NaN where a pixel is missing or hot."""
        image = np.where(self.picture.seen, self.picture.values(self.picture.pixels), np.float32(np.nan))
        return np.asarray(self.picture.shown(image) - self.model)

    @cached_property
    def orientation(self) -> "OrientationField":
        """The field that steered the prior."""
        from .directions import OrientationField

        steering = self.layers[0].steering
        return OrientationField(
            steering.tensors, self.grid, steering.scale * self.picture.pixel, self.version
        )

    def wulff_shapes(self) -> Array:
        """The prior's matrices A on the orientation's grid, as (..., ndim, ndim). A normal n costs ‖A n‖."""
        steering = self.layers[0].steering
        shapes = np.moveaxis(self.options.prior.shapes(steering.tensors, steering.edges), (0, 1), (-2, -1))
        return shapes.reshape(shapes.shape[3 - self.grid.ndim :])

    def evidence(self, layer: Layer) -> Evidence:
        others = sum(self.psf.seen(other.light) for other in self.layers if other is not layer)
        return Evidence(self.picture.pixels - self.ground - others, self.weights, self.psf)

    @cached_property
    def doubts(self) -> list[Doubts]:
        return [doubts_of(layer, self.evidence(layer), self.picture) for layer in self.layers]

    @cached_property
    def estimates(self) -> Array:
        """(objects, measures)."""
        return np.concatenate([estimates(layer, self.picture) for layer in self.layers])

    def approximate_draws(self, count: int) -> list[Array]:
        """For each phase, before the errors that its objects share."""
        parts = np.split(self.estimates, np.cumsum([layer.count for layer in self.layers])[:-1])
        return [
            gaussian_draws(estimate, layer, doubts, self.picture, count)
            for estimate, layer, doubts in zip(parts, self.layers, self.doubts, strict=True)
        ]

    def joined(self, draws: list[Array]) -> Array:
        return np.concatenate(list(map(with_shared_errors, draws, self.layers, self.doubts, strict=True)), 1)

    @cached_property
    def _draws(self) -> Array:
        return self.joined(self.approximate_draws(GAUSSIAN_DRAWS))

    def template(self, id: int) -> "Template":
        """One object's outline, to start `fit_template` from."""
        from ..shapes.template import traced_template

        number = whole_number(id, "id", 1)
        for layer in self.layers:
            if number <= layer.count:
                index = np.argwhere(own := self.picture.shown(layer.labels) == number)
                box = tuple(map(slice, index.min(0), index.max(0) + 1, strict=True))
                return traced_template(np.pad(own[box], 1), index.min(0) - 1, self.grid)
            number -= layer.count
        known = f"the ids run from 1 to {self.count}" if self.count else "none were found"
        raise InputError(f"id: there is no object {id}; {known}.")

    def band(self, level: float = 0.95) -> tuple[Array, Array]:
        """Masks (inner, outer) from solving again at the limits of the heights: Vishnevskiy's fast band.

        It leaves out the boundary's own noise, and is too narrow. `region` is calibrated.
        """
        reach = -NormalDist().inv_cdf((1 - credible_level(level)) ** self.grid.ndim / 2)
        inner, outer = np.zeros_like(self.mask), self.mask.copy()
        for layer, doubts in zip(self.layers, self.doubts, strict=True):
            errors, masks = spread(np.linalg.norm(doubts.roots[:, 1], axis=1), layer.owners), []
            for sign in (1, -1) if layer.count else ():
                membership, dual = (
                    layer.membership.copy(),
                    np.zeros((self.grid.ndim, *errors.shape), np.float32),
                )
                amplitude = layer.amplitude * np.exp(np.float32(sign * reach) * errors)
                arguments = self.evidence(layer), self.picture, layer.steering, self.options.prior
                finish(improve(membership, dual, amplitude, *arguments))
                masks.append(self.picture.shown(membership) > 0.5)
            if masks:
                inner |= masks[0] & masks[1] & self.mask
                outer |= masks[0] | masks[1]
        return inner, outer

    @cached_property
    def posterior(self) -> "RegionPosterior":
        """`sample()`, kept."""
        return self.sample()

    def region(self, level: float = 0.95) -> tuple[Array, Array]:
        """Masks (inner, outer), by MCMC.

        With this probability, an object covers inner and lies within outer.
        """
        credible_level(level)
        return self.posterior.region(level)

    def sample(
        self, draws: int = RegionSampleOptions.draws, seed: int = 0, chains: int = 4
    ) -> "RegionPosterior":
        """Draws of the objects' boundaries, for credible regions and sampled intervals."""
        return finish(self.sample_steps(draws, seed, chains))

    def sample_steps(
        self, draws: int = RegionSampleOptions.draws, seed: int = 0, chains: int = 4
    ) -> "Steps[RegionPosterior]":
        """`sample` as a generator of progress."""
        from .posterior import RegionPosterior

        options, pixels, drawn = RegionSampleOptions(draws, seed, chains), self.weights.size, list[Draws]()
        if options.draws * (pixels / 8 + 40 * self.count) + 12 * pixels * options.chains > MOST_BYTES:
            raise InputError(
                f"draws and chains: so many could need over {MOST_BYTES >> 30} GiB; take fewer, or crop."
            )
        yield Progress("Sampling", 0.0)
        for number, (layer, doubts) in enumerate(zip(self.layers, self.doubts, strict=True)):
            steps = sample(layer, self.evidence(layer), self.picture, doubts, options, number)
            drawn.append(
                (
                    yield from reported(
                        steps, lambda done: Progress("Sampling", (len(drawn) + done) / len(self.layers))
                    )
                )
            )
        return RegionPosterior(self, tuple(drawn), options)
