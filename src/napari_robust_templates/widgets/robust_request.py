"""One run of Robust Fit: its steps, and the Python that repeats it."""

from dataclasses import dataclass
from typing import Any

from ..core.running import Progress, Steps
from ..geometry.edges import edge_points
from ..geometry.fitting import fit_primitive, fit_transform, structure_steps
from ..geometry.options import RobustOptions
from .image_picker import ImageChoice
from .script import IMPORT, Code, call, changed_fields, source


@dataclass(frozen=True)
class RobustRequest:
    layers: list[Any]  # of points; or a source and a target; or an image's
    image: ImageChoice | None  # whose edges are the points
    kind: str
    several: bool
    options: RobustOptions

    def script(self) -> str:
        lines, points = [IMPORT], [Code(source(layer)) for layer in self.layers]
        if self.image is not None:
            lines.append(f"edges = {call('rt.edge_points', self.image.image, **self.image.arguments)}")
            points = [Code("edges")]
        paired = len(points) == 2
        function = "find_structures" if self.several else "fit_transform" if paired else "fit_primitive"
        if self.several and paired:
            points = [call("", *points)]
        fitting = call(f"rt.{function}", *points, self.kind, **changed_fields(self.options))
        return "\n".join([*lines, f"fit = {fitting}"])

    def steps(self) -> Steps[Any]:
        points = self.layers
        if self.image is not None:
            yield Progress("Finding edges", 0.05)
            points = [edge_points(self.image.image, **self.image.arguments)]
        yield Progress("Fitting", 0.2)
        paired, settings = len(points) == 2, changed_fields(self.options)
        if self.several:
            return (
                yield from structure_steps(tuple(points) if paired else points[0], self.kind, self.options)
            )
        if paired:
            return fit_transform(points[0], points[1], self.kind, **settings)
        return fit_primitive(points[0], self.kind, **settings)
