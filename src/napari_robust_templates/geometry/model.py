"""What the estimators and the searches need of a model."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from ..core.errors import Array
from ..core.options import Choice
from ..core.running import kernel
from ..core.storage import Stored

Named = list[tuple[str, Array, int]]  # a measure's name, its values, and its power of length; -1 for degrees


@dataclass(frozen=True, eq=False)
class Units(Stored):
    """The user's data are `centre` + `scales` × those that models see, which are about 1 in size."""

    centre: Array
    scales: Array

    @property
    def length(self) -> float:
        """Of a residual of 1."""
        return float(self.scales[-1])


@dataclass(frozen=True)
class RobustModel(Choice, ABC):
    """Base of the models. `data` is (n, columns), and parameters come in batches, as (models, size)."""

    pairs: ClassVar[bool] = False  # whether a row is a source point and then its target
    dimensions: ClassVar[tuple[int, ...]] = (2, 3)  # of the points that it takes

    @property
    def title(self) -> str:
        return self.name

    @abstractmethod
    def freedom(self, columns: int) -> int:
        """The number of free parameters."""

    def codimension(self, columns: int) -> int:
        """The number of a row's residuals."""
        return 1

    def sample_size(self, columns: int) -> int:
        return -(-self.freedom(columns) // self.codimension(columns))

    @abstractmethod
    def propose(self, samples: Array) -> Array:
        """Parameters that fit (batch, sample_size, columns) rows.

        Any number will do, and NaN marks a bad one.
        """

    @abstractmethod
    def residuals(self, parameters: Array, data: Array) -> Array:
        """(models, codimension, n) signed distances."""

    @abstractmethod
    def named(self, parameters: Array, units: Units) -> Named:
        """What users measure. Signs and angles follow the batch's first model."""

    def tidied(self, parameters: Array) -> Array:
        """The nearest that obey the model's constraints."""
        return parameters

    def slopes(self, parameters: Array, data: Array) -> tuple[Array, Array]:
        """One model's residuals, and their derivatives by each parameter."""
        step = 1e-7
        moved = self.residuals(
            self.tidied(parameters + step * np.eye(len(parameters) + 1, len(parameters), -1)), data
        )
        return moved[0], (moved[1:] - moved[0]) / step

    def ranges(self, parameters: Array, columns: int) -> Array:
        """By how much each parameter must change for the model to become quite another."""
        return np.ones(len(parameters))

    def units(self, data: Array) -> Units:
        centre = np.median(data, 0)
        return Units(centre, np.full(data.shape[1], spread_of(data - centre)))

    def chance(self, data: Array, count: int, shake: float, rng: np.random.Generator) -> Array:
        """Rows that have no structure: the data's own, shaken so far that only their broad spread is left."""
        shaken = rng.normal(0, shake, (count, data.shape[1]))
        return np.asarray(data[rng.integers(len(data), size=count)] + shaken)

    def extents(self, parameters: Array, columns: int) -> Array:
        """Roughly how many rows chance puts near each model, over those near a line across the data."""
        return np.ones(len(parameters))

    def grid(self, data: Array) -> tuple[Array, float] | None:
        """Parameters that cover all that the data allow, and the distance between neighbours; for
        Hough's votes.
        """
        return None


def spread_of(offsets: Array) -> float:
    sizes = np.sqrt(np.einsum("ij,ij->i", offsets, offsets))
    return float(1.1 * np.median(sizes) or sizes.max() or 1)


@kernel
def null_spaces(matrices: Array) -> Array:
    """(batch, columns - rows, columns) bases, by Gauss-Jordan elimination; NaN where the rank is short."""
    batch, rows, columns = matrices.shape
    bases, work = np.zeros((batch, columns - rows, columns)), np.empty((rows, columns))
    pivots, used = np.empty(rows, np.int64), np.empty(columns, np.bool_)
    for number in range(batch):
        for row in range(rows):
            for column in range(columns):
                work[row, column], used[column] = matrices[number, row, column], False
        short = False
        for row in range(rows):
            best = 0
            for column in range(columns):
                if abs(work[row, column]) > abs(work[row, best]):
                    best = column
            if not abs(work[row, best]) > 1e-10:
                short = True
                break
            pivots[row], used[best], inverse = best, True, 1 / work[row, best]
            for column in range(columns):
                work[row, column] *= inverse
            for other in range(rows):
                factor = work[other, best] * (other != row)
                for column in range(columns):
                    work[other, column] -= factor * work[row, column]
        if short:
            bases[number] = np.nan
            continue
        count = 0
        for free in range(columns):
            if not used[free] and count < columns - rows:
                bases[number, count, free] = 1
                for row in range(rows):
                    bases[number, count, pivots[row]] = -work[row, free]
                count += 1
    return bases


def with_ones(values: Array) -> Array:
    return np.concatenate([values, np.ones((*values.shape[:-1], 1))], -1)


def unit(vectors: Array) -> Array:
    return np.asarray(vectors / np.sqrt(np.einsum("...i,...i->...", vectors, vectors))[..., None])


def like_the_first(vectors: Array) -> Array:
    """Signs for (models, k) vectors: the first's largest entry is positive, and the rest point its way."""
    first = vectors[0] * np.sign(vectors[0, abs(vectors[0]).argmax()])
    return np.where(vectors @ first < 0, -1.0, 1.0)[:, None]


def by_axis(name: str, values: Array, power: int) -> Named:
    return [
        (f"{name}_{axis}", own, power) for axis, own in zip("zyx"[-values.shape[1] :], values.T, strict=True)
    ]
