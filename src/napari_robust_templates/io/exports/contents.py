"""What a format's writer is handed, whatever it came from. Coordinates are (z, y, x) indices of `place`."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ...core.errors import Array, InputError
from .places import Place

if TYPE_CHECKING:
    from ...warps import Warp

STACK = "tczyx"

type Offers = dict[str, Callable[[], Any]]  # each thing that can be exported, made only when it is asked for


@dataclass(frozen=True, eq=False)
class Pixels:
    values: Array  # (t, c, z, y, x)
    place: Place

    @classmethod
    def arranged(cls, values: Array, names: str, place: Place) -> Pixels:
        """From an array whose axes have these names."""
        whole = np.expand_dims(values, tuple(range(len(names), len(STACK))))
        order = names + "".join(name for name in STACK if name not in names)
        return cls(whole.transpose([order.index(name) for name in STACK]), place)

    def at(self, frame: int) -> Pixels:
        return Pixels(self.values[frame : frame + 1], self.place)


class Outline(NamedTuple):
    name: str
    id: int
    frame: int | None
    vertices: Array
    cells: Array  # segments; or triangles, which face outwards in the world


@dataclass(frozen=True, eq=False)
class Outlines:
    outlines: list[Outline]
    place: Place
    surfaces: list[Outline] | None = None  # for a mesh, where the outlines are a solid's sections

    def at(self, frame: int) -> Outlines:
        flat, solid = (
            [own for own in some or () if own.frame == frame] for some in (self.outlines, self.surfaces)
        )
        return Outlines(flat, self.place, solid or None)


@dataclass(frozen=True, eq=False)
class Spots:
    index: Array  # (n, 3); NaN for a missing landmark
    place: Place
    names: Array
    frames: Array | None = None
    features: dict[str, Array] = field(default_factory=dict)

    def only(self, rows: Array) -> Spots:
        frames = None if self.frames is None else self.frames[rows]
        features = {name: values[rows] for name, values in self.features.items()}
        return Spots(self.index[rows], self.place, self.names[rows], frames, features)

    def at(self, frame: int) -> Spots:
        return self if self.frames is None else self.only(self.frames == frame)

    def by_frame(self) -> list[Spots]:
        return [self] if self.frames is None else [self.at(frame) for frame in np.unique(self.frames)]

    def placed(self) -> Spots:
        return self.only(np.isfinite(self.index).all(1))

    def still(self) -> Spots:
        """For a format that has no time."""
        if len(self.by_frame()) > 1:
            raise InputError(
                "This format has no frames. Choose one, as in item=0, or write CSV, TPS or ROIs."
            )
        return self


@dataclass(frozen=True, eq=False)
class Registration:
    """`warp` takes the moving image's world to the fixed one's, and is sampled on that one's `shape`."""

    warp: "Warp"
    fixed: Place
    shape: tuple[int, ...]
    moving: Place
    imaged: bool = True  # if not, `fixed` is only a lattice that covers the image or the points
