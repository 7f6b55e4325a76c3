"""Sort DICOM frames into series, and a series into a regular grid of times and slices."""

from collections import defaultdict
from dataclasses import dataclass
from operator import attrgetter
from typing import Any

import numpy as np

from napari_robust_templates.core.errors import Array, InputError
from napari_robust_templates.io.dicom_frames import Frame

_SAME_PLACE_MM = 0.01
_SAME_GEOMETRY = 1e-3
_SLICE_JITTER = 0.03  # of the slice step; one missing slice moves some other by at least 0.3
_IN_PLANE_JITTER = 0.25  # of a pixel


@dataclass(frozen=True)
class Stack:
    frames: list[list[Frame]]  # [time][slice]
    slice_step: Array | None  # LPS mm; None for frames with no position
    times: Array | None  # seconds, averaged over the slices


def split_series(frames: list[Frame]) -> list[list[Frame]]:
    """Groups that each make one image: a series, split by echo, image type, size and orientation."""
    by_kind = defaultdict(list)
    for frame in frames:
        by_kind[repr(frame.kind)].append(frame)
    every_group = (group for own in by_kind.values() for group in grouped_by_geometry(own))
    return sorted(every_group, key=lambda group: group[0].series_number or 0)


def grouped_by_geometry(frames: list[Frame]) -> list[list[Frame]]:
    groups: list[list[Frame]] = []
    for frame in frames:
        group = next((group for group in groups if _same_geometry(group[0], frame)), None)
        if group is None:
            groups.append([frame])
        else:
            group.append(frame)
    return groups


def stack_frames(frames: list[Frame]) -> Stack:
    first = frames[0]
    if first.position is None or first.directions is None:
        slices, step = [frames], None
    else:
        normal = np.cross(first.directions[1], first.directions[0])
        normal /= np.linalg.norm(normal)
        slices = _split_by_depth(frames, normal)
        step = _slice_step(slices, normal)
    counts = sorted({len(repeats) for repeats in slices})
    if len(counts) > 1:
        raise InputError(
            f"its slice positions hold from {counts[0]} to {counts[-1]} images each. "
            "Some are missing or duplicated."
        )
    slices, times = _sort_in_time(slices) if counts[0] > 1 else (slices, None)
    return Stack([list(volume) for volume in zip(*slices, strict=True)], step, times)


def _same_geometry(first: Frame, second: Frame) -> bool:
    return all(
        a is b if a is None or b is None else np.abs(a - b).max() <= _SAME_GEOMETRY
        for a, b in [(first.spacing, second.spacing), (first.directions, second.directions)]
    )


def _split_by_depth(frames: list[Frame], normal: Array) -> list[list[Frame]]:
    depths = np.array([frame.position for frame in frames]) @ normal
    order = np.argsort(depths, kind="stable")
    breaks = np.flatnonzero(np.diff(depths[order]) > _SAME_PLACE_MM) + 1
    return [[frames[index] for index in indices] for indices in np.split(order, breaks)]


def _slice_step(slices: list[list[Frame]], normal: Array) -> Array:
    """The one vector from each slice to the next."""
    first = slices[0][0]
    corners = np.array([repeats[0].position for repeats in slices])
    step = (corners[-1] - corners[0]) / (len(slices) - 1) if len(slices) > 1 else normal * first.thickness
    misses = np.array(
        [frame.position - corners[0] - k * step for k, repeats in enumerate(slices) for frame in repeats]
    )
    if np.abs(misses @ normal).max() > max(_SLICE_JITTER * (step @ normal), _SAME_PLACE_MM):
        gaps = np.diff(corners @ normal)
        raise InputError(
            f"the gaps between its slices vary from {gaps.min():.4g} to {gaps.max():.4g} mm. "
            "Slices are missing or unevenly spaced; choose files that form a regular stack."
        )
    sideways = np.linalg.norm(np.cross(misses, normal), axis=1).max()
    if sideways > _IN_PLANE_JITTER * (1 if first.spacing is None else first.spacing.min()):
        raise InputError(
            f"its images are shifted within their planes by up to {sideways:.4g} mm, "
            "so they form no regular stack."
        )
    return step


def _sort_in_time(slices: list[list[Frame]]) -> tuple[list[list[Frame]], Array | None]:
    """Each slice is sorted by itself, since the heart rate changes from one breath-hold to the next."""
    for clock in ("trigger_time", "temporal_index", "acquired"):
        if all(_all_distinct([getattr(frame, clock) for frame in repeats]) for repeats in slices):
            slices = [sorted(repeats, key=attrgetter(clock)) for repeats in slices]
            return slices, _times(slices, triggered=clock == "trigger_time")
    raise InputError(
        f"it has {len(slices[0])} images at one slice position, and no trigger time, temporal position "
        "or acquisition time tells them all apart. Some are duplicated."
    )


def _all_distinct(values: list[Any]) -> bool:
    return None not in values and len(set(values)) == len(values)


def _times(slices: list[list[Frame]], *, triggered: bool) -> Array | None:
    if triggered:
        return np.array([[frame.trigger_time for frame in repeats] for repeats in slices]).mean(axis=0)
    moments = [[frame.acquired for frame in repeats] for repeats in slices]
    if not all(map(_all_distinct, moments)):
        return None
    # Only differences are kept: the time of an examination can identify a patient.
    stamps = np.array([[moment.timestamp() for moment in row if moment] for row in moments])
    return (stamps - stamps[:, :1]).mean(axis=0)
