"""Where the ventricle ends.

At the base a slice counts as far as muscle surrounds its blood; beyond lie the atrium and the aorta, whose
walls are thin. At the apex the cavity fades, and a cap stands for the rest.
"""

import numpy as np

from ..core.errors import Array
from .following import plane_at
from .rings import profiles
from .sections import VentricleSections
from .stack import ShortAxisStack

WHOLE = 0.7  # a slice with this share of muscle shows its own walls
_LONG_AXIS = 2.4  # from the widest slice to the apex, in radii of a typical ventricle


def towards_apex(sections: VentricleSections, found: Array, muscular: Array) -> int:
    """The way in which the muscular slices narrow."""
    areas = (sections.areas[..., 0] * found * (muscular > WHOLE)).max(0)
    numbers = np.flatnonzero(areas)
    return -1 if len(numbers) > 1 and np.polyfit(numbers, areas[numbers], 1)[0] > 0 else 1


def share_of(muscle: Array | float) -> Array:
    """How much of a slice is ventricle, from its wall's level between blood (0) and muscle (1).

    Fat is a little darker than blood, and no wall is quite even.
    """
    return np.asarray(np.interp(muscle, [0.25, 0.92], [0, 1]))


def base_position(
    stack: ShortAxisStack, sections: VentricleSections, muscular: Array, usable: Array, frame: int, firm: int
) -> float:
    """How many slices' worth of ventricle lie on the base's side of slice `firm`, in one frame.

    `muscular` is each slice's share by its own walls, and `usable` says whose image can be judged.
    """
    step, position, last = -sections.towards_apex, 0.0, firm
    numbers = list(range(firm + step, len(muscular) if step > 0 else -1, step))

    def share(number: int) -> float:
        seen = usable[number] and sections.radii[frame, last].any()
        return _wall_goes_on(stack, sections, frame, last, number) if seen else float(muscular[number])

    def whole(number: int) -> bool:
        return bool(usable[number] and muscular[number] > WHOLE and share(number) > 0.35)

    for place, number in enumerate(numbers):
        if whole(number):
            position, last = place + float(muscular[number]), number
        elif not any(map(whole, numbers[place + 1 :][: 1 if usable[number] else 2])):
            part = share(number) if usable[number] else 0.0
            if part < 0.9:
                return position + part
            position = place + part  # the wall goes on, though the cavity was lost
    return position


def steadied(positions: Array, sizes: Array, judged: Array) -> Array:
    """The base descends as the cavity empties, so no frame strays far from a line in the cavity's size."""
    x, y = sizes[judged], positions[judged]
    rises, runs = y[:, None] - y, x[:, None] - x
    apart = runs > 0.3 * np.ptp(x)
    slope = max(float(np.median(rises[apart] / runs[apart])), 0) if apart.any() else 0.0
    line = (slope * sizes + np.median(y - slope * x)).clip(y.min(), y.max())
    return np.asarray(line + judged * (positions - line).clip(-0.25, 0.25))


def _wall_goes_on(
    stack: ShortAxisStack, sections: VentricleSections, frame: int, last: int, number: int
) -> float:
    """The share of slice `number` that is ventricle, by its level where slice `last` has its wall."""
    centre, (inner, outer) = sections.centres[frame, last], sections.radii[frame, last]
    # Breath-holds shift slices, so the wall is looked for round this slice's own pool, if it has one.
    own = sections.centres[frame, number] if sections.radii[frame, number].any() else centre
    depth, planes = float(np.median(outer - inner)), [plane_at(stack, (frame, k)) for k in (last, number)]
    muscle, level = (
        profiles(plane, stack.spacing, at, inner + 0.3 * depth, 0.1 * depth, 5).mean(1)
        for plane, at in zip(planes, (centre, own), strict=True)
    )
    blood = profiles(planes[0], stack.spacing, centre, 0.3 * inner, 0.1 * float(inner.mean()), 5).mean(1)
    if not (known := np.isfinite(muscle + level + blood)).any():
        return 0.0
    usual, air = np.median(muscle[known]), np.nanquantile(planes[0], 0.02)
    brighter = (level - usual) / max(np.median(blood[known]) - usual, 1e-6)
    darker = 2 * (usual - level) / max(usual - air, 1e-6) - 0.7  # lung, where a small atrium leaves room
    return float(share_of(np.median(1 - np.maximum(brighter, darker)[known])))


def opens_into_blood(stack: ShortAxisStack, sections: VentricleSections, frame: int, base: int) -> bool:
    """Whether the slice beyond `base` has the atrium's blood where the cavity was."""
    centre, (inner, outer) = sections.centres[frame, base], sections.radii[frame, base]

    def level(number: int, radii: Array) -> float:
        values = profiles(plane_at(stack, (frame, number)), stack.spacing, centre, radii, stack.pixel / 4, 2)
        return float(np.median(np.nan_to_num(values)))

    below = int(np.clip(base + sections.towards_apex, 0, stack.shape[1] - 1))
    blood, muscle = level(below, 0.4 * inner), level(below, (inner + outer) / 2)
    return level(base - sections.towards_apex, 0.4 * inner) > muscle + 0.3 * (blood - muscle)


def apex_caps(sections: VentricleSections, gap: float) -> tuple[Array, Array]:
    """Each frame's last slice, and the (frames, 2) volumes within each wall that lie beyond it."""
    step, frames = sections.towards_apex, np.arange(len(sections.shares))
    counted, numbers = sections.shares > 0, np.arange(sections.shares.shape[1])
    last = np.where(counted, step * numbers, -np.inf).argmax(1)
    areas = sections.areas * counted[..., None]
    end, before = areas[frames, last], areas[frames, (last - step).clip(0, numbers[-1])]
    fullest = areas.max((0, 1))
    # Areas fall at least half as fast as they do at the tip of an ellipsoid.
    least = areas.max(1) * gap / (_LONG_AXIS * np.sqrt(fullest / np.pi) + 1e-300)
    fall = np.maximum(before - end, least) + 1e-300
    caps = gap * (end - fall / 2).clip(0) ** 2 / (2 * fall)
    return last, np.maximum.accumulate(caps, axis=1)
