"""`align_images`, and its result."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from ..core.blas import on_one_blas_thread
from ..core.errors import Array, InputError, whole_number
from ..core.grid import Grid
from ..core.images import open_image
from ..core.options import Options, option
from ..core.results import Result, Verdict
from ..core.running import Progress, Steps, finish, reported
from ..core.storage import Stored
from ..core.units import length_ratio
from ..core.version import __version__
from ..posterior.options import checked_draws
from ..posterior.summaries import measurement_table
from ..robust.rho import Rho, Tukey
from ..warps import AffineWarp
from .intensities import State, aligned, steps_of
from .motions import KINDS, generators, measures
from .pyramid import Pyramid, is_blank, polynomials, read_pixels

if TYPE_CHECKING:
    import pandas as pd

_LEAST_LIKENESS, _LEAST_SHARED, _LEAST_OVERLAP = 0.35, 0.25, 0.25
_LOOSE = 1.0  # samples of the finest level
_FLOOR = 0.02  # likewise: the error of interpolation, which no residual shows
_OUTLYING, _DRAWS = 4.0, 400  # scales


@dataclass(frozen=True)
class AlignOptions(Options):
    kind: str = option("affine", "What the map may do.", choices=KINDS)
    rho: Rho = option(Tukey(), "How much a pixel counts that the map and the lighting do not explain.")

    def __post_init__(self) -> None:
        object.__setattr__(self, "rho", Rho.resolve(self.rho, "rho"))
        object.__setattr__(self, "kind", str(self.kind).strip().lower())
        super().__post_init__()


@dataclass(frozen=True, eq=False)
class ImageMotion(Stored):
    """A map from a source's world to a target's, and its error."""

    matrix: Array  # homogeneous
    errors: Array  # small maps, each one standard deviation of an independent error
    likeness: float
    reasons: tuple[str, ...]

    @property
    def warp(self) -> AffineWarp:
        return AffineWarp(self.matrix[:-1, :-1], self.matrix[:-1, -1])

    def draws(self, count: int, seed: int) -> Array:
        half = np.random.default_rng(seed).standard_normal((-(-count // 2), len(self.errors)))
        return np.asarray(
            self.matrix + np.tensordot(np.vstack([half, -half])[:count], self.errors, 1) @ self.matrix
        )

    def table(self, centre: Array, kind: str, unit: str, level: float) -> "pd.DataFrame":
        named = measures(np.concatenate([self.matrix[None], self.draws(_DRAWS, 0)]), centre, kind)
        return measurement_table(
            [(name, own[0], own[1:], ("", unit, "degree")[power]) for name, own, power in named], level
        )


def motion_of(state: State, source: Pyramid, target: Pyramid, kind: str) -> ImageMotion:
    ndim, step = target.grid.ndim, steps_of(target)[-1]
    matrix, ways = target.to_world @ np.linalg.inv(source.to_world @ state.pull), generators(kind, ndim)
    if state.covariance is None:
        return ImageMotion(matrix, 0 * ways, 0.0, ("The images do not overlap, or show nothing to align.",))
    floor = (_FLOOR * step) ** 2 * np.eye(len(ways))
    errors = np.tensordot(np.linalg.cholesky(state.covariance + floor).T, ways, 1)
    reasons = ["The images are not alike where they overlap; the match may be wrong."] * (
        state.likeness < _LEAST_LIKENESS
    )
    reasons += [f"Only {state.overlap:.0%} of the target lies within the source."] * (
        state.overlap < _LEAST_OVERLAP
    )
    if np.sqrt((errors**2).sum()) > _LOOSE * step or state.weakest < _LEAST_SHARED:
        reasons.append("The images leave the map unsure in some direction, as stripes or a bare edge do.")
    return ImageMotion(
        matrix, target.to_world @ errors @ np.linalg.inv(target.to_world), state.likeness, tuple(reasons)
    )


@dataclass(frozen=True, eq=False, repr=False)
class Alignment(Result):
    """Images are on the target's grid, and NaN where the source does not reach."""

    motion: ImageMotion
    aligned: Array  # the source, in its own values
    target: Array
    grid: Grid
    centre: Array  # of the source
    lighting: Array  # coefficients of the gain and the offset
    tolerance: float  # beyond which a residual is an outlier's
    options: AlignOptions
    version: str

    def __repr__(self) -> str:
        return f"<Alignment: {self.options.kind}, {self.grid.ndim}-D; {self.verdict}>"

    @property
    def verdict(self) -> Verdict:  # type: ignore[override]
        return Verdict(self.motion.reasons)

    @property
    def warp(self) -> AffineWarp:
        """From the source to the target."""
        return self.motion.warp

    @property
    def matrix(self) -> Array:
        return self.motion.matrix

    def _field(self, coefficients: Array) -> Array:
        grid, field = self.grid, np.empty(self.grid.shape, np.float32)
        index = (
            np.moveaxis(np.indices((1, *grid.shape[1:])), 0, -1).reshape(-1, grid.ndim)
            - (np.array(grid.shape) - 1) / 2
        )
        for number, row in enumerate(field):
            places = (index + np.eye(grid.ndim)[0] * number) @ grid.basis / length_of(grid)
            row.flat = coefficients @ polynomials(np.vstack([places.T, np.ones(len(places))]))
        return field

    @cached_property
    def gain(self) -> Array:
        """The target is about gain × aligned + offset."""
        return self._field(self.lighting[0])

    @cached_property
    def offset(self) -> Array:
        return self._field(self.lighting[1])

    @cached_property
    def residual(self) -> Array:
        return np.asarray(self.target - self.gain * self.aligned - self.offset)

    @cached_property
    def outliers(self) -> Array:
        """Highlights, and parts that moved on their own."""
        from scipy.ndimage import gaussian_filter

        return np.asarray(abs(gaussian_filter(np.nan_to_num(self.residual), 0.7)) > self.tolerance)

    def table_at(self, level: float) -> "pd.DataFrame":
        """The shift is that of the source's middle."""
        return self.motion.table(self.centre, self.options.kind, self.grid.unit, level)

    @cached_property
    def table(self) -> "pd.DataFrame":
        return self.table_at(0.95)

    def sample(self, draws: int = 1000, seed: int = 0) -> Array:
        """(draws, ndim + 1, ndim + 1) matrices, from the Gaussian approximation."""
        return self.motion.draws(checked_draws(draws, self.matrix.size, "map"), whole_number(seed, "seed", 0))


def length_of(grid: Grid) -> float:
    """Half of the longest side."""
    return float((np.linalg.norm(grid.basis, axis=1) * grid.shape).max() / 2)


def align_images(
    source: Any,
    target: Any,
    kind: str = AlignOptions.kind,
    rho: Rho | str = AlignOptions.rho,
    *,
    spacing: Any = None,
    channel_axis: int | None = None,
    channel: int | None = None,
) -> Alignment:
    """The map from one 2-D or 3-D image to another, despite uneven light, highlights and moving parts.

    kind: "translation", "rigid", "similarity" or "affine".
    spacing: the pixel size of both, if they are arrays. Channels are averaged, unless `channel` picks one.
    """
    options = AlignOptions(kind, rho)  # type: ignore[arg-type]
    return finish(
        alignment_steps(source, target, options, spacing=spacing, channel_axis=channel_axis, channels=channel)
    )


def alignment_steps(source: Any, target: Any, options: AlignOptions, **axes: Any) -> Steps[Alignment]:
    """`align_images` as a generator of progress.

    `axes` are `open_image`'s; `planes` gives one for each image.
    """
    grids, images, planes = [], [], axes.pop("planes", (None, None))
    for name, image, plane in zip(("source", "target"), (source, target), planes, strict=True):
        try:
            opened = open_image(image, None, plane=plane, **axes)
        except InputError as error:
            raise InputError(f"{name}: {error}") from None
        grids.append(opened.grid)
        images.append(read_pixels(opened, name))
        if is_blank(images[-1]):
            raise InputError(f"{name} is constant, or has no data.")
    if grids[0].ndim != grids[1].ndim:
        raise InputError(f"source is {grids[0].ndim}-D, but target is {grids[1].ndim}-D.")
    length, ratio = length_of(grids[1]), length_ratio(grids[1].unit, grids[0].unit)
    moving, fixed = Pyramid(images[0], grids[0], length * ratio), Pyramid(images[1], grids[1], length)
    in_place = np.linalg.inv(moving.to_world) @ np.diag([*[ratio] * grids[0].ndim, 1]) @ fixed.to_world
    starts = [np.eye(len(in_place))] + [in_place] * (not np.allclose(in_place, np.eye(len(in_place))))
    steps = aligned(moving, fixed, options.kind, options.rho, starts)
    state = yield from on_one_blas_thread(reported(steps, lambda done: Progress("Aligning", done)))
    motion, count = (
        motion_of(state, moving, fixed, options.kind),
        len(polynomials(np.ones((len(in_place), 1)))),
    )
    gain, offset = (np.zeros(2 * count) if state.lighting is None else state.lighting).reshape(
        2, -1
    ) * fixed.unit
    lighting = np.array(
        [gain / moving.unit, offset - gain * moving.zero / moving.unit + fixed.zero * np.eye(count)[-1]]
    )
    carried = (
        AffineWarp(grids[0].basis.T, grids[0].origin)
        .then(motion.warp)
        .resample(images[0], grids[1], fill=np.nan)
    )
    tolerance = _OUTLYING * state.scale * fixed.unit
    return Alignment(
        motion,
        carried,
        images[1],
        grids[1],
        moving.to_world[:-1, -1],
        lighting,
        tolerance,
        options,
        __version__,
    )
