"""What the user can set, and the corrections that they can make."""

from dataclasses import dataclass

from ..core.options import Options, option
from ..core.storage import Stored

WALLS = ("inner", "outer")


@dataclass(frozen=True)
class VentricleOptions(Options):
    periodic: bool = option(
        True, "The frames cover one whole heartbeat, so the last leads into the first.", choices=(True, False)
    )
    edge_doubt: float = option(
        0.5,
        "The standard deviation, in pixels, of where on its blurred edge a wall is defined. "
        "All slices and frames share this error.",
        between=(0, 5),
        expert=True,
    )
    density: float = option(1.05, "Of the wall, in g/mL.", between=(0.5, 2), expert=True)


@dataclass(frozen=True)
class VentricleEdit(Stored):
    """A pin, or with no `point` a rejected slice. It prints as the call that makes it."""

    slice: int
    frame: int = 0
    point: tuple[float, ...] | None = None  # world coordinates in the slice
    wall: str = "inner"

    def __str__(self) -> str:
        if self.point is None:
            return f".reject({self.slice})"
        return f".pin({self.point}, frame={self.frame}, slice={self.slice}, wall={self.wall!r})"
