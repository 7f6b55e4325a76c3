"""Reversible jumps among sets of objects: birth, death, split and merge, and a step of one object.

The target is a density with respect to a Poisson process of marked points: `rate` for each object, times
exp(each object's gain - each pair's overlap cost). Every move takes out up to two objects and puts in up
to two, so all share one acceptance step.

The jumps live here and not in `posterior/` because they call the likelihood in their inner loop, and
numba cannot cache a kernel that is handed another as an argument.
"""

import math
from typing import NamedTuple

import numpy as np

from ..core.errors import Array
from ..core.running import kernel
from .footprints import (
    GAIN,
    HIGH,
    INVERSE,
    LOW,
    MATRIX,
    SIZE,
    STRETCH,
    TURN,
    VOLUME,
    Form,
    depths,
    overlap_cost,
    own_gain,
    pose,
    shared_box,
)

BIRTH, DEATH, SPLIT, MERGE, STEP = range(5)
# A split puts the children this far from the parent's centre, in its own radii: a log-normal.
_APART, _APART_SPREAD = 0.52, 0.2
_ELONGATION = 0.3  # how much more stretched a parent is than its children, along the line between them
_LOG_ROOT_TAU = 0.5 * math.log(2 * math.pi)


class Model(NamedTuple):
    form: Form
    inside: Array  # (z, y, x) log likelihood ratio of a pixel's being covered
    wall: Array  # (z, y, x) its cost of lying on a wall
    births: Array  # cumulative chance that a birth is proposed in each pixel; flat where no centre may be
    effort: Array  # (z, y, x) chance that a split or a merge whose parent is centred there is tried
    free: Array  # the columns of the marks in use
    differences: Array  # for each of them, the spread of half the difference between a split's children
    reach: tuple[float, float, float]  # no box is wider than this, so only adjacent cells interact
    repulsion: float  # the prior's cost of covering the whole of the smaller of two objects
    jump_shares: tuple[float, float]  # of moves that are births (as many are deaths), and splits (merges)
    log_jacobian: float  # of a split


class State(NamedTuple):
    rows: Array
    order: Array  # of rows: the living come first
    living: Array  # one number: how many
    heads: Array  # (z, y, x) the first row in each cell, or -1
    links: Array  # the next row in the same cell, or -1
    near: Array  # scratch: the rows that `_neighbours` found
    first: Array  # scratch: depths
    second: Array
    jumped: Array  # (z, y, x) whether a jump was accepted there
    tally: Array  # (5, 2) moves of each kind, proposed and accepted


@kernel
def _file(
    rows: Array, heads: Array, links: Array, reach: tuple[float, float, float], i: int, add: bool
) -> None:
    """Put a row into its cell's list, or take it out."""
    z = int((rows[i, 0] + 0.5) / reach[0])
    y = int((rows[i, 1] + 0.5) / reach[1])
    x = int((rows[i, 2] + 0.5) / reach[2])
    j = heads[z, y, x]
    if add:
        links[i], heads[z, y, x] = j, i
    elif j == i:
        heads[z, y, x] = links[i]
    else:
        while links[j] != i:
            j = links[j]
        links[j] = links[i]


@kernel
def _neighbours(
    rows: Array, heads: Array, links: Array, reach: tuple[float, float, float], i: int, near: Array
) -> int:
    """Count the other filed rows whose boxes meet row i's, and list them in `near`."""
    cz = int((rows[i, 0] + 0.5) / reach[0])
    cy = int((rows[i, 1] + 0.5) / reach[1])
    cx = int((rows[i, 2] + 0.5) / reach[2])
    found = 0
    for z in range(max(cz - 1, 0), min(cz + 2, heads.shape[0])):
        for y in range(max(cy - 1, 0), min(cy + 2, heads.shape[1])):
            for x in range(max(cx - 1, 0), min(cx + 2, heads.shape[2])):
                j = heads[z, y, x]
                while j >= 0:
                    meets = j != i
                    for axis in range(3):
                        meets &= rows[j, LOW + axis] < rows[i, HIGH + axis]
                        meets &= rows[i, LOW + axis] < rows[j, HIGH + axis]
                    if meets:
                        near[found] = j
                        found += 1
                    j = links[j]
    return found


@kernel
def _pixel(rows: Array, i: int) -> tuple[int, int, int]:
    return int(rows[i, 0] + 0.5), int(rows[i, 1] + 0.5), int(rows[i, 2] + 0.5)


@kernel
def _birth_chance(births: Array, shape: tuple[int, int, int], rows: Array, i: int) -> float:
    """The density of births at the row's centre. It is 0 where the prior allows no centre."""
    pixel = 0
    for axis in range(3):
        if not 0 <= rows[i, axis] + 0.5 < shape[axis]:
            return 0.0
        pixel = pixel * shape[axis] + int(rows[i, axis] + 0.5)
    return births[pixel + 1] - births[pixel]


@kernel
def _mark_prior(free: Array, rows: Array, i: int) -> float:
    total = 0.0
    for k in range(len(free)):
        total -= 0.5 * rows[i, free[k]] ** 2 + _LOG_ROOT_TAU
    return total


@kernel
def _shift(form: Form, rows: Array, i: int, dz: float, dy: float, dx: float, sign: float) -> None:
    """Add to a row's marks what a parent has over its children, who lie at ±(dz, dy, dx) from it.

    It depends on nothing else, so it leaves the split's Jacobian alone.
    """
    rows[i, SIZE] += sign * math.log(2) / (form.ndim * form.size_spread)
    t = form.to_index  # triangular
    x = dx / t[8]
    y = (dy - x * t[7]) / t[4]
    z = (dz - x * t[6] - y * t[3]) / t[0]
    amount = sign * _ELONGATION / (form.stretch_spread * (z * z + y * y + x * x) + 1e-300)
    rows[i, STRETCH] += amount * (y * y - x * x)
    rows[i, STRETCH + 1] += amount * 2 * y * x
    if form.ndim == 3:
        rows[i, STRETCH + 2] += amount * (2 * z * z - y * y - x * x) / 3**0.5
        rows[i, STRETCH + 3] += amount * 2 * z * y
        rows[i, STRETCH + 4] += amount * 2 * z * x


@kernel
def _split_density(ndim: int, free: Array, spreads: Array, rows: Array, parent: int, a: int, b: int) -> float:
    """The log density of the random numbers that split `parent` into a and b."""
    square = 0.0
    for column in range(3):
        along = 0.0
        for axis in range(3):
            along += (rows[a, axis] - rows[b, axis]) / 2 * rows[parent, INVERSE + 3 * axis + column]
        square += along * along
    log_length = 0.5 * math.log(square)
    total = -0.5 * ((log_length - math.log(_APART)) / _APART_SPREAD) ** 2 - math.log(_APART_SPREAD)
    # The unit sphere's area, times the determinant of the parent's matrix, is ndim times its volume.
    total -= _LOG_ROOT_TAU + ndim * log_length + math.log(ndim * rows[parent, VOLUME])
    for k in range(len(free)):
        half = (rows[a, free[k]] - rows[b, free[k]]) / 2
        total -= 0.5 * (half / spreads[k]) ** 2 + math.log(spreads[k]) + _LOG_ROOT_TAU
    return total


@kernel
def _crowding(model: Model, state: State, i: int) -> float:
    """The cost of row i's overlaps with the filed rows."""
    rows, form, total = state.rows, model.form, 0.0
    for k in range(_neighbours(rows, state.heads, state.links, model.reach, i, state.near)):
        j = state.near[k]
        box = shared_box(rows, i, j, model.inside.shape)
        depths(form.table, form.extent, rows, i, box, state.first)
        depths(form.table, form.extent, rows, j, box, state.second)
        price = model.repulsion / min(rows[i, VOLUME], rows[j, VOLUME])
        total += overlap_cost(model.inside, price, box, state.first, state.second)
    return total


@kernel
def advance(
    model: Model, state: State, rng: np.random.Generator, moves: int, rate: float, cold: float
) -> None:
    """Make `moves` moves. `rate` is in objects for each pixel; `cold` is 1 except while annealing."""
    form, free, reach, shape = model.form, model.free, model.reach, model.inside.shape
    rows, order, heads, links, near = state.rows, state.order, state.heads, state.links, state.near
    births, ndim, count = model.births, form.ndim, state.living[0]
    birth, split = model.jump_shares
    for _ in range(moves):
        u = rng.random()
        kind = (u >= birth) + (u >= 2 * birth) + (u >= 2 * birth + split) + (u >= 2 * (birth + split))
        leaving, coming = (0, 1, 1, 2, 1)[kind], (1, 0, 2, 1, 1)[kind]
        state.tally[kind, 0] += 1
        if count < leaving or count + 2 > len(order):
            continue
        place = int(rng.random() * count)
        old, new = (order[place], order[place]), (order[count], order[count + 1])
        i, a, b = old[0], new[0], new[1]
        log_ratio = (coming - leaving) * math.log(rate)

        if kind == BIRTH:
            u, pixel, above = rng.random(), 0, len(births) - 1
            while above - pixel > 1:
                middle = (pixel + above) // 2
                pixel, above = (middle, above) if births[middle] <= u else (pixel, middle)
            for axis in range(2, 2 - ndim, -1):
                rows[a, axis] = pixel % shape[axis] + rng.random() - 0.5
                pixel //= shape[axis]
            for k in range(len(free)):
                rows[a, free[k]] = rng.standard_normal()
            log_ratio -= math.log(_birth_chance(births, shape, rows, a) * (count + 1))
            log_ratio -= _mark_prior(free, rows, a)
        elif kind == DEATH:
            log_ratio += math.log(_birth_chance(births, shape, rows, i) * count) + _mark_prior(free, rows, i)
        elif kind == SPLIT:
            # A merge is skipped just as often, by the same pixel, so the ratio does not change.
            if rng.random() >= model.effort[_pixel(rows, i)]:
                continue
            z = rng.standard_normal() if ndim == 3 else 0.0
            y, x = rng.standard_normal(), rng.standard_normal()
            length = (
                _APART * math.exp(_APART_SPREAD * rng.standard_normal()) / math.sqrt(z * z + y * y + x * x)
            )
            for axis in range(3):
                at = MATRIX + axis
                offset = length * (z * rows[i, at] + y * rows[i, at + 3] + x * rows[i, at + 6])
                rows[a, axis], rows[b, axis] = rows[i, axis] + offset, rows[i, axis] - offset
            for k in range(len(free)):
                half = model.differences[k] * rng.standard_normal()
                rows[a, free[k]], rows[b, free[k]] = rows[i, free[k]] + half, rows[i, free[k]] - half
            z, y, x = rows[a, 0] - rows[i, 0], rows[a, 1] - rows[i, 1], rows[a, 2] - rows[i, 2]
            for k in range(2):
                _shift(form, rows, new[k], z, y, x, -1.0)
        elif kind == MERGE:
            partners = _neighbours(rows, heads, links, reach, i, near)
            if partners == 0:
                continue
            j = near[int(rng.random() * partners)]
            old = (i, j)
            # Either of the two may have been picked first.
            log_ratio -= math.log(1 / partners + 1 / _neighbours(rows, heads, links, reach, j, near))
            for column in range(MATRIX):
                rows[a, column] = (rows[i, column] + rows[j, column]) / 2
            if rng.random() >= model.effort[_pixel(rows, a)]:
                continue
            _shift(
                form, rows, a, rows[i, 0] - rows[a, 0], rows[i, 1] - rows[a, 1], rows[i, 2] - rows[a, 2], 1.0
            )
        else:
            # Steps of many lengths suit both sharp objects and faint ones, with nothing to adapt.
            length = 0.025 * math.exp(2.5 * rng.random() ** 2)
            for axis in range(3 - ndim, 3):
                width = form.radius * form.to_index[4 * axis]
                rows[a, axis] = rows[i, axis] + length * width * rng.standard_normal()
            for k in range(len(free)):
                spread = form.size_spread if k == 0 else form.stretch_spread if free[k] < TURN else 0.5
                rows[a, free[k]] = rows[i, free[k]] + min(length / spread, 1.0) * rng.standard_normal()

        allowed = True
        for k in range(coming):
            j = new[k]
            allowed = (
                allowed
                and abs(rows[j, SIZE]) <= form.size_limit
                and _birth_chance(births, shape, rows, j) > 0
            )
            if allowed:
                pose(form, rows, j)
                for axis in range(3):
                    allowed &= rows[j, HIGH + axis] - rows[j, LOW + axis] <= reach[axis]
            if allowed:
                box = shared_box(rows, j, j, shape)
                depths(form.table, form.extent, rows, j, box, state.first)
                rows[j, GAIN] = own_gain(model.inside, model.wall, box, state.first)
                log_ratio += cold * rows[j, GAIN] + _mark_prior(free, rows, j)
        if not allowed:
            continue
        if leaving + coming == 3:  # a split or a merge
            parent, left, right = (i, a, b) if kind == SPLIT else (a, old[0], old[1])
            # Two sets of random numbers give the same two children, and there are `fewer` parents to pick.
            fewer = count if kind == SPLIT else count - 1
            odds = model.log_jacobian + math.log(fewer / (2 * (fewer + 1)))
            odds -= _split_density(ndim, free, model.differences, rows, parent, left, right)
            log_ratio += odds if kind == SPLIT else -odds

        for k in range(leaving):
            _file(rows, heads, links, reach, old[k], False)
            log_ratio -= cold * (rows[old[k], GAIN] - _crowding(model, state, old[k]))
            log_ratio -= _mark_prior(free, rows, old[k])
        # What is left can only lower the ratio, or for a split double it, so most moves end early.
        needed, filed = math.log(rng.random()), 0
        while filed < coming and log_ratio + (kind == SPLIT) * math.log(2) > needed:
            log_ratio -= cold * _crowding(model, state, new[filed])
            _file(rows, heads, links, reach, new[filed], True)
            filed += 1
        if kind == SPLIT and filed == 2:
            partners, meet = _neighbours(rows, heads, links, reach, a, near), False
            for k in range(partners):
                meet |= near[k] == b
            back = 1 / partners + 1 / _neighbours(rows, heads, links, reach, b, near) if meet else 0.0
            log_ratio += math.log(back)

        if filed < coming or not log_ratio > needed:
            for k in range(filed):
                _file(rows, heads, links, reach, new[k], False)
            for k in range(leaving):
                _file(rows, heads, links, reach, old[k], True)
            continue
        state.tally[kind, 1] += 1
        if kind != STEP:
            state.jumped[_pixel(rows, i if kind in (DEATH, SPLIT) else a)] = True
        count += coming
        for k in range(leaving):
            while order[place] != old[k]:  # only a merge's partner has to be looked for
                place = (place + 1) % count
            count -= 1
            order[place], order[count] = order[count], order[place]
    state.living[0] = count
