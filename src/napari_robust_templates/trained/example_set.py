"""Tracings with their images and names, gathered from a folder or from layers."""

from dataclasses import dataclass, field
from typing import Any

from ..core.errors import Array
from ..core.images import ImageSource

_ARGUMENTS = ("shapes", "images", "names", "kind")


def all_pixels(source: ImageSource) -> Array:
    """(channels, *shape)"""
    return source.read(tuple(slice(0, side) for side in source.grid.shape))


@dataclass(frozen=True)
class Place:
    """Where an example is in a viewer."""

    layers: tuple[Any, ...]  # their ids, that of the layer that `index` counts in first
    index: dict[int, float] = field(default_factory=dict)  # by axis, counted from the end


@dataclass(frozen=True, eq=False, repr=False)
class Examples:
    """Unpacks into the arguments of `train_model`: `rt.train_model(**examples)`."""

    shapes: list[Any]  # points or templates in world coordinates, or masks
    images: list[ImageSource] | None
    names: list[str]
    kind: str
    skipped: tuple[int, ...] = ()  # a stack's slices with no tracing
    places: tuple[Place, ...] = ()  # none for files

    def keys(self) -> tuple[str, ...]:
        return _ARGUMENTS

    def __getitem__(self, argument: str) -> Any:
        if argument not in _ARGUMENTS:
            raise KeyError(f"{argument!r}: examples have {', '.join(_ARGUMENTS)}.")
        return getattr(self, argument)

    def __repr__(self) -> str:
        images = "with" if self.images else "without"
        return f"<Examples: {len(self.names)}, as {self.kind}, {images} images. {self.note}".rstrip(" ") + ">"

    @property
    def note(self) -> str:
        """As in "Skipped the untraced slices 3, 20–23."; empty if none was."""
        if not self.skipped:
            return ""
        skipped = set(self.skipped)
        firsts, lasts = ([k for k in self.skipped if k + step not in skipped] for step in (-1, 1))
        runs = [str(a) if a == b else f"{a}–{b}" for a, b in zip(firsts, lasts, strict=True)]
        if len(runs) > 6:
            return f"Skipped {len(skipped)} untraced slices: {', '.join(runs[:5])}, …"
        return f"Skipped the untraced slice{'s' * (len(skipped) > 1)} {', '.join(runs)}."
