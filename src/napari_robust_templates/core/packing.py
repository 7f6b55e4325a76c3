"""Thousands of like records as a few arrays, so that they save and load quickly."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from .errors import Array
from .storage import Stored


@dataclass(frozen=True, eq=False)
class Packed(Stored):
    """Dataclasses by field: a tuple of plain values, or arrays end to end with their `shapes`."""

    count: int
    columns: dict[str, Any]
    shapes: dict[str, Array]

    @classmethod
    def of(cls, records: Sequence[Any]) -> Packed:
        """A field that holds arrays has the same number of dimensions in every record."""
        columns: dict[str, Any] = {}
        shapes = {}
        for field in fields(records[0]) if records else ():
            values = [getattr(record, field.name) for record in records]
            if isinstance(values[0], np.ndarray):
                shapes[field.name] = np.array([value.shape for value in values], np.int64)
                columns[field.name] = np.concatenate([value.ravel() for value in values])
            else:
                columns[field.name] = tuple(values)
        return cls(len(records), columns, shapes)

    def unpacked[T](self, kind: type[T]) -> list[T]:
        """The records. Their arrays are views of this one's."""
        columns = dict(self.columns)
        for name, shapes in self.shapes.items():
            flat, first, columns[name] = columns[name], 0, []
            for shape in shapes.tolist():
                columns[name].append(flat[first : (first := first + math.prod(shape))].reshape(shape))
        return [kind(**dict(zip(columns, row, strict=True))) for row in zip(*columns.values(), strict=True)]
