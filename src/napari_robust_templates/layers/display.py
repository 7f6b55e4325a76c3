"""How a result is drawn, and what each of its layers remembers."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

from ..core.errors import Array, credible_level
from ..core.options import Options, option

LayerData = tuple[Any, dict[str, Any], str]

RESULT, TAG = "result", "robust_templates"  # keys of layer.metadata
CURRENT = "fit"  # the group that the next result replaces
ARRIVING = "arriving draws"  # the role of the layer shown while sampling


@dataclass(frozen=True)
class Display(Options):
    level: float = option(0.95, "The probability that the region and the intervals hold the truth.")
    region: str = option(
        "whole",
        "Whole: all of the outline lies in the region at once. Pointwise: each point does, on its own.",
        choices=("whole", "pointwise"),
    )
    draws: str = option(
        "overlaid", "Show posterior draws together, or one at a time.", choices=("overlaid", "slider")
    )
    colour: str = option(
        "uncertainty",
        "Colour the outline by its standard deviation, by how much the image counted there, by its curvature "
        "(a surface's mean curvature), or by its part.",
        choices=("uncertainty", "weight", "curvature", "part"),
    )
    ridges: bool = option(
        False, "Mark where the outline bends most: ridges in red, valleys in blue, and their spread in draws."
    )
    channel_axis: int | None = option(
        None, "The layers show all along this axis of the image. By default, the one labelled c.", expert=True
    )
    lines: str = option(
        "auto",
        "Draw a match's lines between the points as they were given, or as the warp brings them together. "
        "Auto: as given for points; warped for gels, whose images are warped too.",
        choices=("auto", "original", "warped"),
    )
    gel: int | str | None = option(
        None, "The gel to show against the reference. By default, the first other one.", expert=True
    )
    measure: str | None = option(
        None, "What the map of a tagged cine shows. By default, the strain along the wall.", expert=True
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        credible_level(self.level)


@dataclass(frozen=True)
class Sections:
    """How to cut a layer's surfaces again, for a view that slices another axis."""

    axes: tuple[int, ...]  # the layer's spatial axes, counted from the end
    cut: Callable[[int], LayerData]  # takes the number of one of those
    along: int = 0


@dataclass(frozen=True, eq=False)
class PerSlice:
    """A Tracks layer's rows in each slice of a stack. napari would draw every slice's at once."""

    axis: int  # the slices', counted from the end
    rows: dict[int, Array]
    shown: int | None = None


@dataclass(frozen=True, eq=False)
class PerFrame:
    """A Labels layer's settings in each frame. napari has one colour and one row of features for an id."""

    axis: int  # time, counted from the end
    settings: Callable[[int], dict[str, Any]]
    shown: int | None = None


@dataclass(frozen=True)
class Tag:
    """Marks a layer as this plugin's. It is never saved."""

    role: str  # "outline", "draws", ...
    group: str = ""  # the name that one result's layers share
    main: bool = False  # whether this layer stands for the group
    ndisplay: int | None = None  # the one view, 2-D or 3-D, in which it is of use
    hidden: bool = False  # it starts so, and is the user's to show
    owner: Any = None  # the layer's own id, once it may be updated; a user's duplicate has another
    display: Display | None = None
    script: str = ""  # Python that repeats the result
    sources: tuple[Any, ...] = ()  # the ids of the layers that the result came from
    unit: str = ""  # of the values that colour it
    sections: Sections | None = None
    slices: PerSlice | None = None
    frames: PerFrame | None = None
    locked: bool = False  # its data are the result's own array, so it must not be painted
    follows: tuple[str, ...] = ()  # settings that change with the result, beyond those usual for its type
    marked: Array | None = field(default=None, compare=False)  # flat indices, of a mask that may be painted


def tag_of(layer: Any) -> Tag | None:
    tag = layer.metadata.get(TAG)
    return tag if isinstance(tag, Tag) else None


def sibling(viewer: Any, layer: Any, role: str | None = None) -> Any:
    """The layer with that role, or else the main one, of the result that `layer` shows; or None."""
    group, result = layer.metadata[TAG].group, layer.metadata.get(RESULT)
    for other in viewer.layers:
        same = (tag := tag_of(other)) and tag.group == group and other.metadata.get(RESULT) is result
        if tag and same and (tag.main if role is None else tag.role == role):
            return other
    return None


def tagged(data: Any, kind: str, tag: Tag, **settings: Any) -> LayerData:
    return data, settings | {"metadata": {TAG: tag}}, kind


def named(layers: list[LayerData], group: str) -> list[LayerData]:
    """Tagged layers as members of `group`, visible as suits the slice view."""
    members = []
    for data, settings, kind in layers:
        tag = replace(settings["metadata"][TAG], group=group)
        own = {"name": f"{group} {tag.role}", "visible": tag.ndisplay != 3 and not tag.hidden}
        members.append((data, settings | own | {"metadata": settings["metadata"] | {TAG: tag}}, kind))
    return members
