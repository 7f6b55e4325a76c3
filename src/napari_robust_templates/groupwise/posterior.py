"""Draws of a group's warps."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from statistics import NormalDist
from typing import TYPE_CHECKING, Any

import numpy as np

from ..core.errors import Array, InputError, credible_level, finite_array, whole_number
from ..core.results import Result, Verdict
from ..core.running import each_in_parts
from ..warps import Warp
from .errors import curvature_of, errors
from .gaps import known_mean
from .lattice import Sampling, along_axes

if TYPE_CHECKING:
    import pandas as pd

    from .result import Group

MOST_DRAWS, MOST_VALUES = 10_000, 2**28


@dataclass(frozen=True, eq=False, repr=False)
class GroupPosterior(Result):
    """Each warp is drawn given the others. An image is named by its number or its name."""

    group: "Group"
    draws: int
    seed: int

    def __post_init__(self) -> None:
        whole_number(self.seed, "seed", 0)
        if whole_number(self.draws, "draws", 10) > MOST_DRAWS:
            raise InputError(f"draws must be at most {MOST_DRAWS:,}; got {self.draws}.")

    def __repr__(self) -> str:
        return f"<GroupPosterior: {len(self.group.members)} images, {self.draws} draws; {self.verdict}>"

    @property
    def verdict(self) -> Verdict:  # type: ignore[override]
        return self.group.verdict

    def _errors(self, number: int) -> Iterator[Array]:
        group, rng = self.group, np.random.default_rng([self.seed, number])
        own, images = group.placements[number], (group.textures[number], group.expectations.of(number))
        texture, expected = (image.reshape(group.frame.shape) for image in images)
        curvature = curvature_of(texture, expected, own, group.frame)
        return islice(errors(own, group.placements, curvature, group.redundancy, rng), self.draws)

    def warps(self, image: int | str) -> Iterator[Warp]:
        """Each draw of this image's warp."""
        group, number = self.group, self.group.number(image)
        return (
            group.placements[number].warp(group.members[number], group.frame, error)
            for error in self._errors(number)
        )

    def _squares(self, number: int, sampling: Sampling) -> Array:
        matrices = self.group.placements[number].lattice.matrices(sampling.axes)
        return np.asarray(
            sum((along_axes(error, matrices) ** 2).mean(0) for error in self._errors(number)) / self.draws
        )

    def uncertainty(self, image: int | str) -> Array:
        """The standard deviation of where each pixel of the frame lies in this image, along a
        typical axis.
        """
        frame = self.group.frame
        squares = self._squares(self.group.number(image), Sampling(frame, 0))
        return np.asarray(frame.pixel * np.sqrt(squares).reshape(frame.grid.shape))

    def carry_points(self, points: Any) -> Array:
        """(draws, images, ..., ndim): where points of the mean may lie in each image."""
        points, count = finite_array(points, "points"), len(self.group.members)
        if points.size * count * self.draws > MOST_VALUES:
            raise InputError(
                "points: with these draws and images, at most "
                f"{MOST_VALUES // (count * self.draws):,} values."
            )
        return np.stack([[warp(points) for warp in self.warps(number)] for number in range(count)], 1)

    @cached_property
    def _measures(self) -> Array:
        """(images, 4): the size of the frame's busy part and its error; the displacement, and the
        uncertainty.
        """
        group, frame = self.group, self.group.frame
        sampling = Sampling(frame, frame.extents.max() / 64)
        firsts = (frame.shape - np.multiply(sampling.shape, sampling.stride) + sampling.stride) // 2
        mean = np.nan_to_num(known_mean(group.textures)).reshape(frame.shape)
        mean = mean[*(slice(a, None, b) for a, b in zip(firsts, sampling.stride, strict=True))][
            *map(slice, sampling.shape)
        ]
        slopes = [np.gradient(mean, axis=axis) ** 2 for axis in range(3 - frame.ndim, 3)]
        weights = np.minimum(edges := np.sqrt(sum(slopes)), edges.mean()) + 1e-20
        weights /= weights.sum()

        _ = group.redundancy  # made once, before the threads ask

        def measured(number: int) -> list[float]:
            own, sizes, squares = group.placements[number], [], 0.0
            matrices, size = (
                own.lattice.matrices(sampling.axes),
                float((own.jacobian(sampling) * weights).sum()),
            )
            for error in self._errors(number):
                sizes.append((replace(own, bend=own.bend + error).jacobian(sampling) * weights).sum() - size)
                squares += float(((along_axes(error, matrices) ** 2).mean(0) * weights).sum()) / self.draws
            bend = float(((along_axes(own.bend, matrices) ** 2).sum(0) * weights).sum())
            return [
                size,
                float(np.sqrt(np.mean(np.square(sizes)))),
                frame.pixel * bend**0.5,
                frame.pixel * squares**0.5,
            ]

        return np.array(each_in_parts(measured, range(len(group.members))))

    def table_at(self, level: float) -> "pd.DataFrame":
        """One row for each image. Its measures are means over the part of the frame that has detail."""
        import pandas as pd

        (size, error, bend, uncertainty), checks = self._measures.T, self.group.checks
        reach = NormalDist().inv_cdf((1 + credible_level(level)) / 2) * error
        return pd.DataFrame(
            {
                "image": self.group.names,
                "ok": [not reason for reason in checks["complaint"]],
                "likeness": checks["likeness"],
                "size": size,
                "size_low": size - reach,
                "size_high": size + reach,
                "size_sd": error,
                "bend": bend,
                "uncertainty": uncertainty,
                "unit": self.group.grid.unit,
                "level": level,
                "verdict": [f"not ok: {reason}" if reason else "ok" for reason in checks["complaint"]],
            }
        )

    @cached_property
    def table(self) -> "pd.DataFrame":
        return self.table_at(0.95)

    def sample(self, draws: int = 200, seed: int = 0) -> GroupPosterior:
        return GroupPosterior(self.group, draws, seed)
