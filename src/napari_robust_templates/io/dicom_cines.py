"""Join the series of a cine that was stored one slice to a series."""

from collections import defaultdict

import numpy as np

from napari_robust_templates.core.errors import InputError
from napari_robust_templates.io.dicom_frames import Frame
from napari_robust_templates.io.dicom_order import grouped_by_geometry, stack_frames

_WIDEST_STEP = 2.05  # slice thicknesses; wider apart, the slices are samples and not a volume
_MOST_TILT = 0.02  # radians


def join_cines(series: list[list[Frame]]) -> list[list[Frame]]:
    """Series of one protocol become one if all of them, together, make a regular stack."""
    cines = {frames[0]: frames for frames in series if _is_one_beating_slice(frames)}
    joined = [frames for frames in series if frames[0] not in cines]
    protocols = defaultdict(list)
    for first in cines:
        protocols[first.protocol].append(first)
    for firsts in (group for own in protocols.values() for group in grouped_by_geometry(own)):
        slices = [cines[first] for first in firsts]
        frames = [frame for own in slices for frame in own]
        joined += [frames] if len(slices) > 1 and _is_regular(frames, len(slices)) else slices
    return sorted(joined, key=lambda frames: frames[0].series_number or 0)


def _is_one_beating_slice(frames: list[Frame]) -> bool:
    first, triggers = frames[0], {frame.trigger_time for frame in frames} - {None}
    if first.protocol is None or first.position is None or not 1 < len(frames) == len(triggers):
        return False
    return bool(np.ptp(np.array([frame.position for frame in frames]), axis=0).max() < 0.01)


def _is_regular(frames: list[Frame], slices: int) -> bool:
    try:
        stack = stack_frames(frames)
    except InputError:
        return False
    step, directions = stack.slice_step, frames[0].directions
    if step is None or directions is None or len(stack.frames[0]) != slices:
        return False
    length = np.linalg.norm(step)
    square = np.abs(directions @ step).max() <= _MOST_TILT * length
    return bool(square and length <= _WIDEST_STEP * frames[0].thickness)
