"""Summaries of groups of images, with the image as the unit of replication."""

import hashlib
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ..core.errors import InputError, credible_level
from ..core.units import length_ratio
from .result import Objects

if TYPE_CHECKING:
    import pandas as pd

_ONE_IMAGE = (
    "not ok: There is one image, so the variation between images is unknown and is not in the interval."
)
_NO_OBJECTS = "not ok: No object is left to summarise."


class _Mean(NamedTuple):
    """Of the objects of one image."""

    value: float
    own_variance: float  # from outlines' errors that are independent
    common: float  # one standard deviation of the error that they share
    sampling_variance: float  # from which objects happen to be in the image
    used: int
    left_out: int


def _unit_factor(objects: Objects, name: str, target: Objects) -> float:
    own, wanted = objects.units[name], target.units[name]
    if own == wanted:
        return 1.0
    ratio, (_, _, power) = length_ratio(own.partition("^")[0], wanted.partition("^")[0]), own.partition("^")
    if ratio == 1 or power != wanted.partition("^")[2]:
        raise InputError(
            f"results: {name} is in {wanted} in one and in {own} in another; give all a spacing."
        )
    return float(ratio ** int(power or 1))


def _means(
    objects: Objects, name: str, factor: float, doubtful: bool, cut: bool
) -> Iterator[tuple[int, _Mean]]:
    table, values = objects.table, factor * objects.measures(name)
    usable = ((table["ok"] | doubtful) & (~table["at_border"] | cut)).to_numpy() & np.isfinite(values).all(1)
    frames = table["frame"].to_numpy() * (objects.time_axis is not None)
    for frame in np.unique(frames).tolist():
        own = values[usable & (frames == frame)]
        left_out = int(np.count_nonzero(frames == frame)) - len(own)
        if not len(own):
            yield frame, _Mean(math.nan, 0.0, 0.0, 0.0, 0, left_out)
            continue
        errors, common = own[:, 2:].var(1).sum() / len(own) ** 2, (own[:, 1] - own[:, 0]).mean()
        scatter = own[:, 0].var(ddof=1) / len(own) if len(own) > 1 else 0.0
        yield frame, _Mean(own[:, 0].mean(), errors, common, scatter, len(own), left_out)


def _check_distinct(group: Any, results: Sequence[Objects]) -> None:
    """A repeat would pass for a replicate. It is known by its outlines, so also once saved or sampled."""
    firsts: dict[bytes, int] = {}
    for number, result in enumerate(results):
        digest = hashlib.sha256()
        for piece in result.pieces:
            digest.update(piece.fit.vertices.tobytes())
        if result.pieces and (first := firsts.setdefault(digest.digest(), number)) != number:
            raise InputError(
                f"results: numbers {first} and {number} of group {group!r} are the same result, which would "
                "count as two images. Give each image once."
            )


def _summary(means: Sequence[_Mean], level: float) -> dict[str, Any]:
    from scipy.stats import t

    used = [mean for mean in means if mean.used]
    counts = {
        "images": len(used),
        "objects": sum(m.used for m in means),
        "left_out": sum(m.left_out for m in means),
    }
    if not used:
        return counts | {"verdict": _NO_OBJECTS}
    value, own, common, sampling, objects, _ = np.array(used).T
    count = len(used)
    # The images' scatter already holds their independent errors, but few images can scatter less by chance.
    scatter, freedom = (value.var(ddof=1), count - 1) if count > 1 else (sampling[0], max(objects[0] - 1, 1))
    tail = (1 + level) / 2
    parts = (
        t.ppf(tail, freedom) * math.sqrt(scatter / count),
        t.ppf(tail, np.inf) * math.sqrt(own.mean() / count),
    )
    half = math.hypot(max(parts), t.ppf(tail, np.inf) * common.mean())
    return counts | {
        "mean": value.mean(),
        "low": value.mean() - half,
        "high": value.mean() + half,
        "segmentation_sd": math.sqrt(own.mean() / count + common.mean() ** 2),
        "between_images_sd": math.sqrt(max(scatter - own.mean(), 0)) if count > 1 else math.nan,
        "verdict": "ok" if count > 1 else _ONE_IMAGE,
    }


def summarise_objects(
    results: Objects | Iterable[Objects] | Mapping[Any, Objects | Iterable[Objects]],
    measure: str | None = None,
    level: float = 0.95,
    *,
    doubtful: bool = False,
    at_border: bool = False,
) -> "pd.DataFrame":
    """Each group's mean of a measure (the size, by default), with one row for each group and frame.

    results: one for each image: a list, or {group: list}. Every image counts alike.
    doubtful, at_border: also use the objects whose verdict is not ok, or that the image's border cuts.
    """
    import pandas as pd

    named = results if isinstance(results, Mapping) else {"all": results}
    groups = {group: list(own) if isinstance(own, Iterable) else [own] for group, own in named.items()}
    everything = [result for own in groups.values() for result in own]
    if (
        not everything
        or not all(groups.values())
        or not all(isinstance(result, Objects) for result in everything)
    ):
        raise InputError(
            "results must be results of refine_labels, find_objects or follow_objects; one or more a group."
        )
    first, level, rows = everything[0], credible_level(level), []
    name = first.measure_name(measure)
    for group, own in groups.items():
        _check_distinct(group, own)
        frames: dict[int, list[_Mean]] = {}
        for result in own:
            shared = min(len(result.times), len(own[0].times))
            if not np.allclose(result.times[:shared], own[0].times[:shared], rtol=0.05, atol=0):
                raise InputError(f"results: the movies of group {group!r} differ in their frames' times.")
            factor = _unit_factor(result, result.measure_name(name), first)
            for frame, mean in _means(result, name, factor, doubtful, at_border):
                frames.setdefault(frame, []).append(mean)
        for frame, means in sorted(frames.items()) or [(0, [])]:
            rows.append({"group": group, "frame": frame, "measure": name, **_summary(means, level)})
    columns = [
        "group",
        "frame",
        "measure",
        "mean",
        "low",
        "high",
        "unit",
        "level",
        "segmentation_sd",
        "between_images_sd",
    ]
    table = pd.DataFrame(rows, columns=[*columns, "images", "objects", "left_out", "verdict"])
    return table.assign(unit=first.units[name], level=level)
