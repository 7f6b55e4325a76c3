"""A group's combined modes of shape and texture."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from ..core.errors import Array, InputError, finite_array
from ..core.grid import Grid
from ..core.images import name_of
from ..core.results import Result, Verdict
from ..warps import AffineWarp, Warp
from . import bending
from .gaps import known_mean
from .lattice import Lattice
from .members import Frame, Member, read_newcomer
from .placement import Placement, warp_of

if TYPE_CHECKING:
    import pandas as pd

    from .searching import AppearanceFit

MOST_MODES = 40
_FEWEST = 5  # images


@dataclass(frozen=True, eq=False, repr=False)
class AppearanceModel(Result):
    """Parameters are in standard deviations of each mode. Those left out are 0."""

    frame: Frame
    lattice: Lattice
    mean_texture: Array  # (z, y, x), from about 0 to 1; NaN where no image counts
    texture_modes: Array  # (modes, z, y, x), for one standard deviation
    mean_shape: Array  # displacements on the lattice
    shape_modes: Array
    variances: Array  # of every combined mode, also those that are not kept; for a pixel of the texture
    parameters: Array  # (images, modes), of the group
    scale: tuple[float, float]  # the value at a texture of 0, and its change from 0 to 1
    noise: float  # what the modes leave of an image that they were not made from

    def __repr__(self) -> str:
        return (
            f"<AppearanceModel: {self.modes} modes from {len(self.parameters)} images, {self.frame.ndim}-D>"
        )

    @property
    def grid(self) -> Grid:
        return self.frame.grid

    @property
    def modes(self) -> int:
        return len(self.texture_modes)

    @property
    def score(self) -> float:
        """Σ log λ over the combined modes. A lower one is a more compact model."""
        return float(np.log(self.variances + 1e-12 * self.variances[0] + 1e-300).sum())

    @property
    def verdict(self) -> Verdict:  # type: ignore[override]
        few = len(self.parameters) < _FEWEST
        return Verdict((f"{len(self.parameters)} images are too few to show how the group varies.",) * few)

    @property
    def table(self) -> "pd.DataFrame":
        """Each mode's share of the variance, with the sampling error of a Gaussian's; and how much
        of it is texture.
        """
        import pandas as pd

        own, reach = (
            self.variances[: self.modes] + 1e-300,
            np.exp(1.96 * np.sqrt(2 / (len(self.parameters) - 1))),
        )
        rest = self.variances.sum() - self.variances[: self.modes]
        shares = {
            f"share{end}": by * own / (by * own + rest)
            for end, by in (("", 1), ("_low", 1 / reach), ("_high", reach))
        }
        texture = (self.texture_modes**2).mean((1, 2, 3)) / own
        return pd.DataFrame({"mode": np.arange(self.modes), **shares, "texture": texture, "level": 0.95})

    def _checked(self, parameters: Any) -> Array:
        given = finite_array(parameters, "parameters")
        if given.ndim != 1 or len(given) > self.modes:
            raise InputError(
                f"parameters must be a list of at most {self.modes} numbers; got shape {given.shape}."
            )
        return np.pad(given, (0, self.modes - len(given))).astype(np.float32)

    def texture(self, parameters: Any = ()) -> Array:
        """The image before it is bent."""
        texture = self.mean_texture + np.tensordot(self._checked(parameters), self.texture_modes, 1)
        return np.asarray(self.scale[0] + self.scale[1] * texture).reshape(self.grid.shape)

    def shape(self, parameters: Any = ()) -> Array:
        """Displacements on the lattice, eased wherever they would fold."""
        shape = self.mean_shape + np.tensordot(self._checked(parameters), self.shape_modes, 1)
        bending.unfold(shape, np.eye(3), np.array(self.lattice.steps))
        return np.asarray(shape)

    def warp(self, parameters: Any = ()) -> Warp:
        """From the texture to the image."""
        ndim, own = self.frame.ndim, Member("", self.mean_texture, 0, 1, self.grid, None)
        return warp_of(self.lattice, np.zeros((ndim, ndim + 1)), self.shape(parameters), own, self.frame)

    def synthesise(self, parameters: Any = ()) -> Array:
        """The image with these parameters, on the common grid."""
        return self.painted(self.texture(parameters), self.warp(parameters), self.grid, self.scale[0])

    def painted(self, texture: Array, warp: Warp, grid: Grid, fill: float) -> Array:
        return AffineWarp(self.grid.basis.T, self.grid.origin).then(warp).resample(texture, grid, fill=fill)

    def fit(
        self,
        image: Any,
        spacing: Any = None,
        *,
        mask: Any = None,
        channel_axis: int | None = None,
        channel: int | None = None,
    ) -> "AppearanceFit":
        """The pose and the parameters that explain a new image, even where part of it is hidden."""
        from .searching import search

        name = name_of(image, "the image")
        axes = {"channel_axis": channel_axis, "channels": channel}
        return search(self, read_newcomer(self.grid, "the model", image, name, spacing, mask, **axes))


def _unturned(placement: Placement, lattice: Lattice) -> Array:
    """The displacements that are left without the shift and the turn."""
    identity = np.eye(lattice.ndim)
    left, stretches, right = np.linalg.svd(placement.affine[:, :-1] + identity)
    strain = np.column_stack([(right.T * stretches) @ right - identity, np.zeros(lattice.ndim)])
    return lattice.linear(strain) + np.tensordot((left @ right).T, placement.bend, 1).astype(np.float32)


def appearance_of(
    frame: Frame, placements: Sequence[Placement], textures: Array, scale: tuple[float, float]
) -> AppearanceModel:
    """Shape is weighted to vary as much as texture, in all."""
    count, lattice = len(placements), placements[0].lattice
    textures = textures.reshape(count, *frame.shape)
    mean = known_mean(textures)
    textures, shapes = (
        np.nan_to_num(textures - mean),
        np.array([_unturned(own, lattice) for own in placements]),
    )
    mean_shape = shapes.mean(0)
    shapes -= mean_shape
    texture_gram, shape_gram = ((rows := own.reshape(count, -1)) @ rows.T for own in (textures, shapes))
    gram = (texture_gram + shape_gram * np.trace(texture_gram) / (np.trace(shape_gram) + 1e-20)).astype(float)
    energies, coordinates = (part[..., :0:-1] for part in np.linalg.eigh(gram))
    kept = coordinates[:, : min(MOST_MODES, max(np.count_nonzero(energies > 1e-6 * energies[0]), 1))]
    mixing = (kept * np.sign(kept[abs(kept).argmax(0), range(kept.shape[1])])).T.astype(np.float32) / (
        count - 1
    ) ** 0.5
    # An image's residual from the others is its entry of the inverse Gram matrix, inverted.
    ridge = np.trace(texture_gram) * (0.01 / count * np.eye(count) + 1e3) + 1e-12 * np.eye(count)
    noise = np.sqrt(np.median(1 / np.diag(np.linalg.inv(texture_gram + ridge))) / np.isfinite(mean).sum())
    return AppearanceModel(
        frame=frame,
        lattice=lattice,
        mean_texture=mean,
        texture_modes=np.tensordot(mixing, textures, 1),
        mean_shape=mean_shape,
        shape_modes=np.tensordot(mixing, shapes, 1),
        variances=energies.clip(0) / ((count - 1) * mean.size),
        parameters=mixing.T * (count - 1),
        scale=scale,
        noise=float(noise),
    )
