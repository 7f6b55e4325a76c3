"""Sum the slices, and draw the sums' errors.

Errors come in three kinds: a plane's own, which neighbouring frames mostly share; those of the two ends; and
those of convention, which every plane shares and no number of slices averages out.
"""

import numpy as np

from ..core.errors import Array
from .ends import apex_caps
from .options import VentricleOptions
from .sections import VentricleSections
from .stack import ShortAxisStack

_BASE_DOUBT = 0.3  # slices: that of a position known only to lie within one
_CAP_DOUBT = 0.5  # of the logarithm of the apex's cap
_DENT_DOUBT = 0.5  # of the muscle that was counted as cavity
_CROWDING_DOUBT = 0.12  # of the wall's thickening: trabeculae merge with it in systole


def enclosed_sizes(
    sections: VentricleSections,
    stack: ShortAxisStack,
    options: VentricleOptions,
    slices: tuple[int, int] | None,
    draws: int,
    seed: int,
) -> Array:
    """(1 + draws, frames, 2) volumes within each wall, or one slice's areas. The estimate comes first."""
    (frames, count), rng = stack.shape, np.random.default_rng(seed)
    if not sections.shares.any():
        return np.full((1 + draws, frames, 2), np.nan)

    def noise(*shape: int) -> Array:
        values = rng.standard_normal((1 + draws, *shape))
        values[0] = 0
        return values

    areas, shares = sections.areas, sections.shares
    volumes = (areas[..., 0] * shares).sum(1)
    squeeze = (volumes.max() - volumes) / (np.ptp(volumes) + 1e-300)

    def through_cycle(*shape: int) -> Array:
        """(draws, frames, ...) unit errors: half of the variance lasts, half differs by end-systole."""
        turn = (np.pi / 2 * squeeze).reshape(-1, *[1] * len(shape))
        return np.asarray(
            (noise(1, *shape) + np.cos(turn) * noise(1, *shape) + np.sin(turn) * noise(1, *shape)) / 2**0.5
        )

    radii = np.sqrt(areas / np.pi)
    thickness = np.diff(radii)[..., 0]
    full = int(volumes.argmax())
    thickening = (thickness - thickness[full]).clip(0) * (shares[full] > 0)
    edges = options.edge_doubt * stack.pixel * noise(1, 2)
    dents, crowding, totals = through_cycle(), noise(1), np.zeros((1 + draws, frames, 2))
    for number in np.flatnonzero(shares.any(0)):
        moved = radii[:, number] + edges + sections.errors[:, number] * through_cycle(2)
        moved[..., 0] += _CROWDING_DOUBT * thickening[:, number] * crowding
        own = np.pi * moved.clip(0) ** 2
        own[..., 0] += _DENT_DOUBT * sections.dents[:, number] * dents
        totals += shares[:, number, None] * own.clip(0)
    if count > 1:
        totals = stack.gap * (totals + _base(sections, slices, through_cycle()))
        totals += _apex(sections, stack, slices, through_cycle())
    return np.asarray(stack.skew * np.maximum.accumulate(totals.clip(0), axis=2))


def _base(sections: VentricleSections, slices: tuple[int, int] | None, noise: Array) -> Array:
    step, shares = sections.towards_apex, sections.shares
    frames, numbers = np.arange(len(shares)), np.arange(shares.shape[1])
    first = np.where(shares > 0, step * numbers, np.inf).argmin(1)
    settled = np.isin(first, slices or ()) & (shares[frames, first] == 1)  # by the user
    return np.asarray(_BASE_DOUBT * (noise * ~settled)[..., None] * sections.areas[frames, first])


def _apex(
    sections: VentricleSections, stack: ShortAxisStack, slices: tuple[int, int] | None, noise: Array
) -> Array:
    last, caps = apex_caps(sections, stack.gap)
    # What lies beyond the stack is not counted, but widens the interval upwards.
    beyond = np.isin(last + sections.towards_apex, (-1, stack.shape[1]))
    factors = np.where(beyond, abs(noise), np.exp(_CAP_DOUBT * noise)) * ~np.isin(last, slices or ())
    return np.asarray(factors[..., None] * caps)
