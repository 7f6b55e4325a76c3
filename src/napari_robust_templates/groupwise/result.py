"""A registered group."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from ..core.blas import on_one_blas_thread
from ..core.errors import Array, InputError, finite_array, whole_index
from ..core.grid import Grid
from ..core.images import name_of, pixels_of
from ..core.results import Result, Verdict
from ..core.running import Steps, each_in_parts, finish
from ..robust.scale import redundancy
from ..warps import AffineWarp, Warp
from .appearance import AppearanceModel, appearance_of
from .gaps import known_mean
from .lattice import Sampling
from .likeness import Expectations, complaints
from .members import MOST_IMAGES, Frame, Member, read_newcomer
from .options import GroupOptions
from .placement import Placement, placements_of
from .posterior import GroupPosterior
from .reading import level
from .schedule import Sweep, run
from .solver import Solver

if TYPE_CHECKING:
    import pandas as pd

_MOST_NAMED, _MOST_GUIDES, _TABLE_DRAWS = 5, 24, 20


@dataclass(frozen=True, eq=False, repr=False)
class Group(Result):
    """Stacks have one image for each member, on `grid`."""

    frame: Frame
    members: tuple[Member, ...]
    placements: tuple[Placement, ...]
    sweeps: tuple[Sweep, ...]
    options: GroupOptions
    version: str

    def __repr__(self) -> str:
        return f"<Group: {len(self.members)} images, {self.frame.ndim}-D; {self.verdict}>"

    @property
    def grid(self) -> Grid:
        return self.frame.grid

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(member.name for member in self.members)

    def number(self, image: int | str) -> int:
        """Of an image, given by its number or its name."""
        if isinstance(image, str):
            if image not in self.names:
                raise InputError(f"image: none is named {image!r}; the first is {self.names[0]!r}.")
            return self.names.index(image)
        return whole_index(image, len(self.members), "image")

    @cached_property
    def warps(self) -> tuple[Warp, ...]:
        """From the common frame to each image."""
        return tuple(
            own.warp(member, self.frame) for own, member in zip(self.placements, self.members, strict=True)
        )

    @property
    def inverse_warps(self) -> tuple[Warp, ...]:
        """From each image to the common frame."""
        return tuple(warp.inverted for warp in self.warps)

    def _stack(self, make: Any) -> Array:
        """`make` takes a placement and its member to an image."""
        stack = np.empty((len(self.members), *self.grid.shape), np.float32)

        def fill(number: int) -> None:
            stack[number] = make(self.placements[number], self.members[number]).reshape(self.grid.shape)

        each_in_parts(fill, range(len(stack)))
        return stack

    @cached_property
    def aligned(self) -> Array:
        """Each in its own intensities; NaN where it has no pixel."""
        return self._stack(
            lambda own, member: member.zero + member.unit * own.aligned(member.pixels, member, self.frame)
        )

    @cached_property
    def textures(self) -> Array:
        """The aligned images on one scale, from about 0 to 1; NaN where one has no pixel that counts."""
        stack = self._stack(lambda own, member: own.aligned(member.counted, member, self.frame))
        if self.options.objective.one_modality:
            target = np.nan_to_num(known_mean(stack)).ravel()
            for texture in stack.reshape(len(stack), -1):
                gaps = np.isnan(texture)
                level(texture, target, np.ones_like(target))
                texture[gaps] = np.nan
        return stack

    @cached_property
    def scale(self) -> tuple[float, float]:
        """The typical image's value at a texture of 0, and its change from 0 to 1."""
        zero, unit = np.median([(member.zero, member.unit) for member in self.members], 0).tolist()
        return zero, unit

    @cached_property
    def mean(self) -> Array:
        """In the typical image's intensities."""
        return np.asarray(self.scale[0] + self.scale[1] * known_mean(self.textures))

    @cached_property
    def variance(self) -> Array:
        """Between the aligned images, on the scale of the mean."""
        return np.asarray(
            self.scale[1] ** 2 * known_mean((self.textures - known_mean(self.textures)) ** 2, 1)
        )

    @cached_property
    def jacobians(self) -> Array:
        """Each image's size of a small piece of the frame, over that piece's own."""
        return self._stack(lambda own, _: own.jacobian(Sampling(self.frame, 0)))

    @cached_property
    def expectations(self) -> Expectations:
        return Expectations(self.textures)

    @cached_property
    def redundancy(self) -> float:
        """The frame's pixels for each independent residual."""
        some = range(0, len(self.members), len(self.members) // 8 + 1)
        return float(np.median([redundancy(self.textures[k] - self.expectations.of(k)) for k in some]))

    @cached_property
    def checks(self) -> dict[str, Any]:
        """For each image: its likeness to the others, its overlap with the frame, its strain, and
        any complaint.
        """
        likeness, sampling = (
            np.array(each_in_parts(self.expectations.likeness, range(len(self.members)))),
            Sampling(self.frame, self.frame.extents.max() / 48),
        )
        overlap = np.array([np.isfinite(image).mean() for image in self.aligned])
        strain = np.array([np.log(own.jacobian(sampling).clip(1e-3)).std() for own in self.placements])
        return {
            "likeness": likeness,
            "overlap": overlap,
            "strain": strain,
            "complaint": complaints(likeness, overlap, strain),
        }

    @cached_property
    def verdict(self) -> Verdict:  # type: ignore[override]
        odd = [
            (name, reason)
            for name, reason in zip(self.names, self.checks["complaint"], strict=True)
            if reason
        ]
        reasons = [f"{name} may not belong: {reason}." for name, reason in odd[:_MOST_NAMED]]
        reasons += [f"{len(odd) - _MOST_NAMED} more are in doubt; see the table."] * (len(odd) > _MOST_NAMED)
        if odd and self.frame.ndim == 1:
            reasons.insert(0, "Each row was taken as a 1-D image; for 2-D images, give a list or a stack.")
        if self.options.objective.one_modality and _opposed(self.textures):
            reasons.append("Some images have the opposite contrast of the others; use objective='nmi'.")
        return Verdict(tuple(reasons))

    @cached_property
    def posterior(self) -> GroupPosterior:
        """The few draws that `table` and `uncertainty` use."""
        return self.sample(_TABLE_DRAWS)

    def sample(self, draws: int = 200, seed: int = 0) -> GroupPosterior:
        """Draws of each warp, by Laplace's approximation. They are made as they are asked for."""
        return GroupPosterior(self, draws, seed)

    def uncertainty(self, image: int | str) -> Array:
        """The standard deviation of where each pixel of the frame lies in this image, along a
        typical axis.
        """
        return self.posterior.uncertainty(image)

    @property
    def table(self) -> "pd.DataFrame":
        """`table_at` for 95% intervals."""
        return self.posterior.table

    def table_at(self, level: float) -> "pd.DataFrame":
        """`table`, with intervals at this level."""
        return self.posterior.table_at(level)

    @property
    def history(self) -> "pd.DataFrame":
        """The objective before each sweep."""
        import pandas as pd

        return pd.DataFrame([vars(sweep) for sweep in self.sweeps]).rename_axis("sweep")

    @cached_property
    def model(self) -> AppearanceModel:
        """The group's modes of shape and of texture."""
        return appearance_of(self.frame, self.placements, self.textures, self.scale)

    def carry_points(self, points: Any) -> Array:
        """(images, ..., ndim): where points of the mean lie in each image.

        `train_model` takes them as landmarks.
        """
        points = finite_array(points, "points")
        return np.array([warp(points) for warp in self.warps])

    def carry_labels(self, labels: Any) -> list[Array]:
        """Labels drawn on the mean, on each image's own grid. `train_model` takes them as masks."""
        drawn = pixels_of(labels, "labels")
        if drawn.shape != self.grid.shape:
            raise InputError(f"labels must have the mean's shape, {self.grid.shape}; got {drawn.shape}.")
        drawn, from_index = np.asarray(drawn), AffineWarp(self.grid.basis.T, self.grid.origin)
        return [
            from_index.then(warp).resample(drawn, member.grid, labels=True)
            for warp, member in zip(self.warps, self.members, strict=True)
        ]

    def add(
        self, image: Any, spacing: Any = None, *, mask: Any = None, name: str | None = None, **axes: Any
    ) -> Group:
        """With one more image.

        The frame and the other warps stay. `spacing` is in the group's unit.
        `axes` are `channel_axis` and `channel`.
        """
        return finish(self.add_steps(image, spacing, mask=mask, name=name, **axes))

    def add_steps(
        self,
        image: Any,
        spacing: Any = None,
        *,
        mask: Any = None,
        name: str | None = None,
        channel_axis: int | None = None,
        channel: int | None = None,
    ) -> Steps[Group]:
        """`add` as a generator of progress."""
        if len(self.members) >= MOST_IMAGES:
            raise InputError(f"A group holds at most {MOST_IMAGES:,} images.")
        name = name or name_of(image, f"image {len(self.members)}")
        axes = {"channel_axis": channel_axis, "channels": channel}
        member = read_newcomer(self.grid, "the group", image, str(name), spacing, mask, **axes)
        textures = self.textures[:: -(-len(self.members) // _MOST_GUIDES)]
        guides = [Member("", own.reshape(self.frame.shape), 0, 1, self.grid, None) for own in textures]
        solver = Solver([*guides, member], self.frame, self.options, len(guides))
        yield from on_one_blas_thread(run(solver))
        return replace(
            self, members=(*self.members, member), placements=self.placements + placements_of(solver)
        )


def _opposed(textures: Array) -> bool:
    rows = textures.reshape(len(textures), -1)[:, :: textures[0].size // 4096 | 1]
    rows = np.nan_to_num(rows - known_mean(rows.T)[:, None])
    rows /= np.linalg.norm(rows, axis=1, keepdims=True) + 1e-20
    return bool((rows @ rows[:: len(rows) // 32 + 1].T).min() < -0.4)
