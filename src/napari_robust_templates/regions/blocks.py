"""Solve the relaxation in overlapping blocks, through dask.

Every block is a piece of one convex problem, with the levels, the noise and the prior of the whole image. Its
margin is wider than the blur, and is thrown away; so the blocks agree where they meet.
"""

from collections.abc import Callable, Generator
from itertools import batched, pairwise, product

import numpy as np

from ..core.errors import Array
from ..core.running import finish, thread_count
from .relaxation import Relaxation, solve

Box = tuple[slice, ...]

BLOCK_SIDE = {2: 384, 3: 96}  # pixels
_MARGIN, _MARGIN_WIDTHS = 6, 4.0
_SIDE_MARGINS = 6  # a narrower block would be mostly margin
_AT_ONCE = 4  # fixed, so that the result does not depend on the number of threads


def _boxes(shape: tuple[int, ...], side: int, margins: Array) -> list[tuple[Box, Box]]:
    """Each block with its margin, and without."""
    axes = []
    for size, margin in zip(shape, margins.tolist(), strict=True):
        count = max(round(size / max(side, _SIDE_MARGINS * margin)), 1)
        cuts = pairwise(size * k // count for k in range(count + 1))
        axes.append([(slice(max(a - margin, 0), min(b + margin, size)), slice(a, b)) for a, b in cuts])
    return [(tuple(part[0] for part in parts), tuple(part[1] for part in parts)) for parts in product(*axes)]


def solve_in_blocks(
    piece: Callable[[Box], Relaxation],
    widths: Array,
    membership: Array,
    dual: Array,
    tolerance: float,
    most: int,
) -> Generator[None, None, tuple[float, float]]:
    """As `solve`. `piece` gives the problem within a box; `widths` are the blur's. `dual` may be float16."""
    margins = _MARGIN + np.ceil(_MARGIN_WIDTHS * widths).astype(int)
    boxes = _boxes(membership.shape, BLOCK_SIDE[len(dual)], margins)
    if len(boxes) == 1:
        own_dual = dual.astype(np.float32)
        reached = yield from solve(piece(boxes[0][0]), membership, own_dual, tolerance, most)
        dual[:] = own_dual
        return reached
    import dask

    def solved(number: int) -> tuple[Array, Array, tuple[float, float]]:
        box, core = boxes[number]
        own, own_dual = membership[box].copy(), dual[:, *box].astype(np.float32)
        totals = finish(solve(piece(box), own, own_dual, tolerance, most))
        inner = tuple(slice(c.start - b.start, c.stop - b.start) for b, c in zip(box, core, strict=True))
        return own[inner].copy(), own_dual[:, *inner].astype(dual.dtype), totals

    totals = np.zeros(2)
    for numbers in batched(range(len(boxes)), _AT_ONCE, strict=False):
        tasks = [dask.delayed(solved, name=f"block-{number}", traverse=False)(number) for number in numbers]
        done = dask.compute(*tasks, scheduler="threads", num_workers=thread_count())
        for number, (own, own_dual, own_totals) in zip(numbers, done, strict=True):
            membership[boxes[number][1]], dual[:, *boxes[number][1]] = own, own_dual
            totals += own_totals
        yield
    return float(totals[0]), float(totals[1])
