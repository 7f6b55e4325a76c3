"""The values at a shape's vertices, and how one of them becomes colour."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..core.errors import Array
from .traits import fit_of, shape_traits

_CURVATURE_DRAWS = 100
_PART_COLOURS = [[1, 0.55, 0.1, 1], [0.4, 1, 0.4, 1], [0.75, 0.5, 1, 1]]
# None has a dark end to lose on a dark image.
_COLORMAPS = {
    "uncertainty": "spring",
    "weight": "autumn",
    "curvature": {
        "name": "curvature",
        "colors": [[0.1, 0.5, 1, 1], [0.6, 0.9, 1, 1], [0.9, 1, 0.8, 1], [1, 0.8, 0.2, 1], [1, 0.15, 0.1, 1]],
    },
    "part": {"name": "parts", "colors": _PART_COLOURS},
}


@dataclass(frozen=True, eq=False)
class Colouring:
    features: dict[str, Array]
    name: str  # the feature that gives the colour
    unit: str

    @classmethod
    def of(cls, result: Any, colour: str) -> Colouring:
        """By uncertainty, if the result has no such `colour`."""
        traits, unit = shape_traits(fit_of(result)), result.grid.unit
        name = colour if colour in traits.colours else "uncertainty"
        features = {"uncertainty": result.uncertainty, "weight": result.weights.astype(float)}
        if traits.parts is not None:
            features["part"] = traits.parts.astype(float)
        if name == "curvature":
            sampled = {"draws": _CURVATURE_DRAWS} if fit_of(result) is not result else {}
            rows = result.curvature(**sampled).loc["mean" if traits.solid else "curvature"]
            features["curvature"] = rows["estimate"].to_numpy()
            if sampled:
                features["curvature_sd"] = rows["sd"].to_numpy()
        return cls(features, name, {"uncertainty": unit, "curvature": f"{unit}^-1"}.get(name, ""))

    @property
    def values(self) -> Array:
        return self.features[self.name]

    @property
    def colormap(self) -> Any:
        return _COLORMAPS[self.name]

    @property
    def limits(self) -> tuple[float, float]:
        top = float(abs(self.values).max()) or 1.0
        if self.name == "curvature":  # so that flat is always the middle colour
            return -top, top
        if self.name == "part":
            return float(self.values.min()), float(self.values.max())
        return 0.0, 1.0 if self.name == "weight" else top

    def style(self, prefix: str) -> dict[str, Any]:
        """A layer's settings for its "edge" or its "face"."""
        return {
            f"{prefix}_colormap": self.colormap,
            f"{prefix}_contrast_limits": self.limits,
            f"{prefix}_color": self.name,
        }


def part_colours(labels: tuple[int, ...]) -> dict[int | None, Any]:
    """Each part's colour, as its outline has when coloured by part."""
    stops = np.array(_PART_COLOURS)
    places = np.linspace(min(labels), max(labels), len(stops))
    return {None: "transparent"} | {k: [np.interp(k, places, channel) for channel in stops.T] for k in labels}
