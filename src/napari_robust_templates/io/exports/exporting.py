"""`export`: find what was asked for, and hand it to the writer that the file's ending names."""

import os
from pathlib import Path
from typing import Any

from ...core.errors import InputError, whole_number
from ...core.images import is_layer
from ...core.results import Result
from ...layers.display import RESULT
from ..tables import full_table
from . import of_layers, of_results, of_warps
from .contents import Offers, Outlines, Pixels, Spots
from .formats import FORMATS, SUFFIXES, suffix_of


def export(
    thing: Any,
    path: str | os.PathLike[str],
    what: str | None = None,
    *,
    like: Any = None,
    moving: Any = None,
    item: int | str | None = None,
) -> Path:
    """Write one file, atomically, in the format that its ending names. See docs/exporting.md.

    thing: a result, a warp, a layer, a Scan, marks from `read_marks`, or a DataFrame.
    what: "table", "outlines", "points", "labels", "mask", "probability", "image" or "warp". By default,
        the first that both the thing and the format have.
    like: the source image. Results do not hold its position in a scanner. For a warp, the fixed image.
    moving: for a warp, the moving image, unless it lies as the fixed one does.
    item: one frame of a movie; or one gel, or one image of a group, by its number or name.
    """
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"path must be that of one file; got {type(path).__name__}.")
    target = Path(path).expanduser()
    if (suffix := suffix_of(target)) is None:
        raise InputError(f"path must end in one of {', '.join(SUFFIXES)}; got {target.name!r}.")
    offers = _offers(thing, like, moving, item)
    held = [(own, format) for format in FORMATS if suffix in format.suffixes for own in format.holds]
    chosen = [(own, format) for own, format in held if own in offers and what in (None, own)]
    if not chosen:
        asked = f"nothing for a {suffix} file" if what is None else f"no {what!r} for a {suffix} file"
        raise InputError(f"This {type(thing).__name__} has {asked}. It can export {_listed(offers)}.")
    # A layer of pixels is written as it shows, whatever else its result has.
    shown = "labels" if hasattr(thing, "selected_label") else "image" if hasattr(thing, "rgb") else None
    name, format = min(chosen, key=lambda pair: pair[0] != shown)
    content = offers[name]()
    if item is not None and not isinstance(content, list) and not of_warps.has_members(thing):
        content = _one_frame(content, item)
    format.write(content, target)
    return target


def exportable(thing: Any) -> list[str]:
    """The values that `what` can take for this thing."""
    return list(_offers(thing, None, None, None))


def _offers(thing: Any, like: Any, moving: Any, item: int | str | None) -> Offers:
    if is_layer(thing):
        own = of_layers.offers(thing, like)
        if isinstance(result := thing.metadata.get(RESULT), Result):
            # Its lines and dots only draw the result.
            pixels = {name: own[name] for name in ("labels", "mask", "image") if name in own}
            return _offers(result, like, moving, item) | pixels
        return own
    if hasattr(thing, "to_csv") and hasattr(thing, "columns"):
        numbered = type(thing.index).__name__ == "RangeIndex" and thing.index.name is None
        return {"table": lambda: thing.set_index(thing.columns[0]) if numbered and thing.shape[1] else thing}
    offers = of_warps.offers(thing, like, moving, item)
    if isinstance(thing, Result):
        offers = {"table": lambda: full_table(thing)} | of_results.offers(thing, like, item) | offers
    if not offers:
        raise InputError(
            f"thing must be a result, a warp, a layer or a DataFrame; got {type(thing).__name__}."
        )
    return offers


def _one_frame(content: Any, item: Any) -> Any:
    frame = whole_number(item, "item", 0)
    match content:
        case Pixels() if frame < len(content.values):
            return content.at(frame)
        case Outlines() if content.at(frame).outlines:
            return content.at(frame)
        case Spots() if content.frames is not None and frame in content.frames:
            return content.at(frame)
    raise InputError(f"item: there is no frame {frame} of this to export.")


def _listed(offers: Offers) -> str:
    endings = {
        name: dict.fromkeys(own.suffixes[0] for own in FORMATS if name in own.holds) for name in offers
    }
    return "; ".join(f"{name!r} as {', '.join(own)}" for name, own in endings.items())
