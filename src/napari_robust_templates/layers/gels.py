"""The layers of matched gels."""

import numpy as np

from ..core.errors import Array
from ..gels.result import GelMatch
from .display import Display, LayerData, Tag, tagged
from .gel_spots import spot_rings
from .matches import pair_lines
from .world import World, frame_placement

_BRIGHTEST = 99.5  # the percentile shown at full brightness


def compared_gel(result: GelMatch, display: Display) -> int:
    """The gel that is shown against the reference."""
    if display.gel is None:
        return int(result.reference == 0)
    result.match_to(display.gel)  # refuses the reference, and a gel that is not there
    return result.names.index(display.gel) if isinstance(display.gel, str) else display.gel


def gel_world(result: GelMatch) -> World:
    return World(2, result.grid.unit, 2 * result.catalogue.fused.width * float(result.grid.spacing.mean()))


def result_layers(result: GelMatch, display: Display) -> list[LayerData]:
    world, grid, gel = gel_world(result), result.grid, compared_gel(result, display)
    match, spots = result.match_to(gel), result.spots
    ends = [match.source[match.pairs[:, 0]], match.target[match.pairs[:, 1]]]
    if display.lines != "original":  # the images under them are in the mean frame
        ends = [result.warps[k].inverse(end) for k, end in zip((result.reference, gel), ends, strict=True)]
    ours, theirs = (_bytes(result.aligned(k)) for k in (result.reference, gel))

    def image(data: Array, role: str, **style: object) -> LayerData:
        placement = frame_placement(grid.basis, grid.origin, (grid.unit,) * 2)
        return tagged(data, "image", Tag(role), **style, **placement)

    return [
        image(result.fused, "fused", colormap="gray_r", contrast_limits=(0, _top(result.fused)), rgb=False),
        image(np.stack([ours, theirs, ours], -1), "overlay", rgb=True),
        spot_rings(world, spots, Tag("spots")),
        pair_lines(world, np.stack(ends, 1), match.probability),
    ]


def unwarped_layers(result: GelMatch, gel: int) -> list[LayerData]:
    """The reference and one other gel, each in its own frame, where the points of their match lie."""
    layers = []
    for role, number, style in (
        ("reference", result.reference, {"colormap": "magenta"}),
        ("compared", gel, {"colormap": "green", "blending": "additive"}),
    ):
        spots = result.detections[number]
        grid = spots.gel.grid
        placement = frame_placement(grid.basis, grid.origin, (grid.unit,) * 2)
        looks = style | {"contrast_limits": (0, 255), "rgb": False}
        layers.append(tagged(_bytes(spots.cleaned()), "image", Tag(role), **looks, **placement))
    return layers


def _top(stain: Array) -> float:
    return max(float(np.percentile(np.nan_to_num(stain), _BRIGHTEST)), 1e-6)


def _bytes(stain: Array) -> Array:
    return np.asarray(255 * np.nan_to_num(stain / _top(stain)).clip(0, 1), np.uint8)
