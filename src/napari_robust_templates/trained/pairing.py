"""Pair images with their tracings by name, as in img_01 and img_01_mask."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

from ..core.errors import InputError

IMAGE_WORDS = frozenset({"image", "images", "img", "imgs", "raw"})
TRACING_WORDS = frozenset(
    {"mask", "masks", "label", "labels", "seg", "segmentation", "segmentations", "gt"}
    | {"tracing", "tracings", "landmarks", "points", "shapes"}
)


class Named(NamedTuple):
    item: Any
    name: str  # for messages
    stem: str
    traced: bool = False  # known to be a tracing, by its folder or its type


def folded(name: str) -> str:
    """The same for any letter case, and for either way of storing an accent."""
    return unicodedata.normalize("NFC", name).casefold()


def words(name: str) -> list[str]:
    return re.findall(r"\d+|[^\W\d_]+", folded(name))


def natural_order(name: str) -> tuple[list[str], str]:
    """A sort key that puts 2 before 10."""
    return [word.zfill(20) if word.isdecimal() else word for word in words(name)], name


def tracing_signs(named: Named) -> int:
    """A count, since such a word may also be in the name that an image and its tracing share."""
    return named.traced + sum(word in TRACING_WORDS for word in words(named.stem))


def paired(items: Sequence[Named], argument: str, noun: str = "tracing") -> list[tuple[Named | None, Named]]:
    """(image, tracing), in the order of their names. If all are tracings, each stands alone."""
    groups: dict[tuple[str, ...], list[Named]] = defaultdict(list)
    for item in sorted(items, key=lambda item: natural_order(item.stem)):
        groups[tuple(w for w in words(item.stem) if w not in IMAGE_WORDS | TRACING_WORDS)].append(item)
    if all(len(group) == 1 and tracing_signs(group[0]) for group in groups.values()):
        return [(None, tracing) for (tracing,) in groups.values()]
    pairs: list[tuple[Named | None, Named]] = []
    for group in groups.values():
        first, *others = sorted(group, key=tracing_signs)
        if not others:
            missing = "image" if tracing_signs(first) else noun
            raise InputError(
                f"{argument}: {first.name} has no {missing}. Name the two alike, as in img_01 and "
                "img_01_mask, or leave it out."
            )
        if len(others) > 1 or tracing_signs(others[0]) == tracing_signs(first):
            raise InputError(
                f"{argument}: {' and '.join(item.name for item in group[:4])} are named alike, but "
                f"each image has one {noun}, as in img_01 and img_01_mask. Rename one."
            )
        pairs.append((first, others[0]))
    return pairs
