"""`examples_from_fits`: fitted outlines as training examples."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ..core.errors import Array, InputError
from ..core.grid import Grid
from ..core.images import ImageSource, is_layer
from ..core.running import Progress, Steps, finish
from ..objects.result import Objects
from ..objects.tiles import Pixels
from ..shapes.meshing import split
from ..shapes.template import Template
from ..trained.example_set import Examples
from .display import RESULT, TAG
from .traits import fit_of, traits_of
from .world import thinned

MOST_FITS = 40  # training fits each one again, to cross-validate

_MARGIN = 0.75  # of an object's width: the surroundings that go with it


@dataclass(frozen=True, eq=False, repr=False)
class FittedExamples(Examples):
    offered: int = 0
    usable: int = 0

    @property
    def note(self) -> str:
        left_out = self.offered - self.usable
        notes = [f"Left out {left_out} in doubt or cut by the image's border."] * bool(left_out)
        return " ".join(
            notes + [f"Took {MOST_FITS} of {self.usable:,} at random."] * (self.usable > MOST_FITS)
        )


class _Outline(NamedTuple):
    name: str
    vertices: Array
    cells: Array
    ok: bool
    grid: Grid
    pixels: Callable[[], tuple[Array, tuple[slice, ...]]]  # (channels, ...), and their window


def examples_from_fits(fits: Any) -> Examples:
    """The outlines of some results, each with the pixels round it, for `rt.train_model(**examples)`.

    fits: fits of closed templates, their posteriors, or results of many objects; or the layers of those.

    Outlines that are in doubt, or that the image's border cuts, are left out. Of more than 40, a fixed
    random choice is taken.
    """
    return finish(fitted_steps(fits))


def fitted_steps(fits: Any) -> Steps[Examples]:
    """`examples_from_fits` as a generator of progress."""
    yield (reading := Progress("Reading the outlines", 0.0))
    listed = fits if isinstance(fits, list | tuple) else [fits]
    offered = [own for number, fit in enumerate(listed) for own in _outlines(fit, number, len(listed) > 1)]
    usable = [own for own in offered if own.ok and _is_whole(own)]
    if len(usable) < 2:
        raise InputError(
            f"fits: {len(usable)} of the {len(offered)} outlines can be used, since those in doubt or cut "
            "by the image's border are left out. Fit at least 2, and ten or more is better."
        )
    chosen = [usable[number] for number in thinned(np.arange(len(usable)), MOST_FITS)]
    shapes, images = [], []
    for own in chosen:
        yield reading
        shapes.append(_template(own))
        images.append(_picture(own.grid, *own.pixels()))
    names = [own.name for own in chosen]
    return FittedExamples(shapes, images, names, "outlines", offered=len(offered), usable=len(usable))


def _outlines(given: Any, number: int, several: bool) -> Iterator[_Outline]:
    shown = is_layer(given) and RESULT in given.metadata
    result, name = (given.metadata[RESULT], given.metadata[TAG].group) if shown else (given, str(number))
    if isinstance(result, Objects):
        yield from _objects(result, f"{name}: " * several)
    elif (traits := traits_of(result)) is not None and traits.closed:
        fit = fit_of(result)
        yield _Outline(
            name, fit.vertices, fit.cells, fit.verdict.ok, fit.grid, lambda: (fit.crop, fit.window)
        )
    else:
        raise InputError(
            f"fits must be fits of closed outlines, or results of many objects; got {type(result).__name__}."
        )


def _objects(result: Objects, prefix: str) -> Iterator[_Outline]:
    grid, kept, setup = result.grid, Pixels(result.grid.shape, kept=result.tiles), result.setup
    channels = [channel for channel in setup.fitted_channels if channel < setup.measured_channels]

    def around(frame: int, vertices: Array) -> tuple[Array, tuple[slice, ...]]:
        margin = _MARGIN * np.ptp(index := grid.to_index(vertices), axis=0)
        low, high = (
            np.rint(x).astype(int).clip(0, grid.shape) for x in (index.min(0) - margin, index.max(0) + margin)
        )
        window = tuple(map(slice, low.tolist(), high.tolist(), strict=True))
        return kept.read(frame, window)[channels], window

    for piece, *others in result.rows:
        fit = piece.fit
        name = f"{prefix}{fit.id}" + f" in frame {fit.frame}" * (result.time_axis is not None)
        ok = piece.verdict.ok and not (others or fit.bridged)
        yield _Outline(name, piece.vertices, fit.cells, ok, grid, partial(around, fit.frame, piece.vertices))


def _is_whole(outline: _Outline) -> bool:
    """A fit to an object that the border cuts runs along the border, or just within it."""
    index = outline.grid.to_index(outline.vertices)
    return bool(index.min() > 0.5 and (index < np.subtract(outline.grid.shape, 1.5)).all())


def _template(outline: _Outline) -> Template:
    try:
        if outline.grid.ndim == 3:
            return Template.from_mesh(outline.vertices, outline.cells)
        walls = [Template.from_polygon(ring) for ring in _rings(outline.vertices, outline.cells)]
        return Template.nested(*walls) if len(walls) > 1 else walls[0]
    except InputError as error:
        raise InputError(f"fits, outline {outline.name}: {error}") from error


def _rings(vertices: Array, cells: Array) -> Iterator[Array]:
    for points, segments in split(vertices, cells):
        following, order = dict(segments.tolist()), [0]
        for _ in range(len(points) - 1):
            order.append(following[order[-1]])
        yield points[order]


def _picture(grid: Grid, pixels: Array, window: tuple[slice, ...]) -> ImageSource:
    """As an image of its own, where it lay in the world."""
    spatial, origin = (None,) * grid.ndim, grid.to_world(np.array([part.start for part in window], float))
    own = replace(
        grid,
        shape=pixels.shape[1:],
        origin=origin,
        axes=tuple(range(grid.ndim)),
        position=spatial,
        placement=None,
    )
    return ImageSource(own, tuple((channel, spatial) for channel in pixels))
