"""Learn how the examples look at every resolution."""

from collections.abc import Generator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ..core.errors import Array, InputError
from ..core.running import each_in_parts
from ..core.storage import Stored
from ..shapes.template import Pose
from .figure import Figure
from .lens import Lens
from .likelihoods import TrainedLikelihood, slope_filters
from .looks import Learned, Look, Reading, learn_look
from .picture import Picture
from .texture import TextureMap, learn_texture, level_separation

_LEAST_GAIN = 0.2  # nats; a finer resolution that tells less than this is noise
_DEPTHS = np.array([2.5, 4, 6, 8])  # pixels
_CLEAR_LEVELS = 1.5  # standard deviations between inside and outside, at which texture is not needed


class Traced(NamedTuple):
    """One example, with its vertices in the model's frame."""

    picture: Picture
    pose: Pose
    points: Array


@dataclass(frozen=True, eq=False)
class Appearance(Stored):
    looks: tuple[Look, ...]  # from coarse to fine
    channels: int  # of the images
    plain: bool  # whether those are read
    texture: TextureMap | None
    typical: Array  # the coefficients of the shapes with which the search starts
    edges: dict[str, Array]  # for each vertex; see `TrainedModel.edges`

    def blocks(self, lens: Lens, at: Traced, frames: Array) -> Array:
        channels = list(range(self.channels * self.plain))
        if self.texture is not None:
            channels.append(at.picture.derived(self.texture, self.texture))
        return lens.read(at.picture, channels, at.pose, at.points, frames)

    def read(self, look: Look, figure: Figure, at: Traced) -> Reading:
        frames, sites = look.lens.frames(figure, at.points), at.pose(at.points[look.lens.sites])
        return Reading(frames, look.responses(self.blocks(look.lens, at, frames)), at.picture.shows(sites))

    @property
    def description(self) -> str:
        kinds = dict.fromkeys("profiles" if look.lens.across else "patches" for look in self.looks)
        return (
            "trained "
            + " and ".join(kinds)
            + ("" if self.texture is None else " with texture" if self.plain else " of texture")
        )


def learn_appearance(
    likelihood: TrainedLikelihood, figure: Figure, examples: list[Traced], pixel: float, folds: list[Array]
) -> Generator[None, None, tuple[Appearance, list[Appearance]]]:
    """The appearance, and that without each fold. `pixel` is in sizes."""
    texture = _texture(likelihood, figure, examples, pixel)
    blank = Appearance(
        (), examples[0].picture.given, likelihood.textured is not True, texture, np.zeros((0, 0)), {}
    )
    learned: list[Learned] = []
    edges: dict[str, Array] = {}
    for lens in likelihood.lenses(figure, pixel):
        yield

        def read(at: Traced, lens: Lens = lens) -> Array:
            return blank.blocks(lens, at, lens.frames(figure, at.points))

        blocks = np.array(each_in_parts(read, examples))
        learned.append(learn_look(lens, blocks, folds, likelihood.span(lens, blocks.shape[2])))
        if lens.across and len(lens.searched) == 1:
            edges = _edges(lens, blocks, learned[-1].clutter)
    # An outline keeps one set of profiles, however weak: patches are too few to place all of it.
    while (
        len(learned) > 2
        and learned[-1].gain < _LEAST_GAIN
        and learned[-2].look.lens.across == learned[-1].look.lens.across
    ):
        learned.pop()
    whole = replace(blank, looks=tuple(part.look for part in learned), edges=edges)
    return whole, [
        replace(whole, looks=tuple(part.without[k] for part in learned)) for k in range(len(folds))
    ]


def _texture(
    likelihood: TrainedLikelihood, figure: Figure, examples: list[Traced], pixel: float
) -> TextureMap | None:
    if likelihood.textured and not figure.closed:
        raise InputError("likelihood: a texture needs an inside and an outside, so a closed outline.")
    if likelihood.textured is False or not figure.closed:
        return None
    some = examples[:: len(examples) // 6 + 1]
    pictures, pairs = [at.picture for at in some], [_either_side(figure, at, pixel) for at in some]
    by_level = level_separation(pictures, pairs)
    if by_level is None and likelihood.textured:
        raise InputError(
            "likelihood: the object is too thin, or fills the image too fully, to have a texture."
        )
    if by_level is None or (by_level > _CLEAR_LEVELS and not likelihood.textured):
        return None
    texture, by_texture = learn_texture(pictures, pairs)
    return texture if likelihood.textured or by_texture > max(1.5 * by_level, 1.2) else None


def _either_side(figure: Figure, at: Traced, pixel: float) -> tuple[Array, Array]:
    """Points a few pixels inside the outline, and outside it."""
    from scipy.spatial import KDTree

    normals, sides = figure.normals(at.points, 2), []
    for side in (-1, 1):
        points = (at.points + side * pixel * _DEPTHS[:, None, None] * normals).reshape(-1, figure.ndim)
        nearest = KDTree(at.points).query(points)[1]
        clear = side * ((points - at.points[nearest]) * normals[nearest]).sum(1) > 2 * pixel
        sides.append(at.pose(points[clear]))
    return sides[0], sides[1]


def _edges(lens: Lens, blocks: Array, clutter: Array) -> dict[str, Array]:
    """What the first channel shows at each vertex, in units of the image's spread round the outline."""
    middle = tuple(slice(reach, reach + size) for reach, size in zip(lens.reach, lens.window, strict=True))
    windows = blocks[:, :, 0].reshape(*blocks.shape[:2], *lens.block)[(slice(None), slice(None), *middle)]
    filters = slope_filters(lens.window)
    slopes = windows.reshape(*blocks.shape[:2], -1) @ (filters / filters.clip(0).sum(0))
    mean = slopes.mean(0)
    return {
        "vertex": lens.sites,
        "strength": np.linalg.norm(slopes, axis=2).mean(0),
        "polarity": -np.sign(slopes[..., 0]).mean(0),
        "tilt": np.degrees(np.arctan2(np.linalg.norm(mean[:, 1:], axis=1), abs(mean[:, 0]))),
        "clutter": clutter,
    }
