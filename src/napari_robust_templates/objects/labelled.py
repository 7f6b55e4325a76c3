"""A label image as blobs. It is read in slabs and kept as runs, so ids and empty space cost nothing."""

import math
from collections.abc import Iterator
from itertools import product
from typing import Any

import numpy as np

from ..core.errors import Array, InputError
from ..shapes.mesh import ball_radius
from .blobs import Blob, Box, box_at, corner_of

MOST_OBJECTS = 1_000_000
_SLAB, _LARGEST_SLAB = 2**22, 2**24  # pixels
_MOST_RUNS = 2**26
_COMPACT = 0.6  # pieces that fill this share of their common ellipse are one object with cracks


def _whole_numbers(values: Array, name: str) -> Array:
    if values.dtype.kind == "f" and not (whole := np.isfinite(values) & (values == np.rint(values))).all():
        raise InputError(
            f"{name} must be whole numbers, one for each object; found {values[~whole][0]:g}. "
            "Threshold a probability map first, and resize labels by nearest neighbour."
        )
    if values.size and not 0 <= values.min().item() <= values.max().item() < 2**63:
        worst = values.min() if values.min() < 0 else values.max()
        raise InputError(f"{name} must be 0 for the background, and from 1 to 2⁶³ - 1; found {worst}.")
    return values


def _slabs(data: Any, position: tuple[int | None, ...], shape: tuple[int, ...]) -> Iterator[Box]:
    """Boxes of whole chunks, if the array has any, so that none is unpacked twice."""
    chunks = getattr(data, "chunksize", None) or getattr(data, "chunks", None) or (1,) * len(position)
    # xarray lists every chunk's size.
    sides = [int(np.max(side)) for side, at in zip(chunks, position, strict=True) if at is None]
    for axis in reversed(range(len(shape))):
        sides[axis] = min(sides[axis] * max(_SLAB // math.prod(sides), 1), shape[axis])
    while math.prod(sides) > _LARGEST_SLAB:
        axis = next(axis for axis, side in enumerate(sides) if side > 1)
        sides[axis] = -(-sides[axis] // 2)
    for corner in product(*(range(0, size, side) for size, side in zip(shape, sides, strict=True))):
        yield box_at(np.array(corner), sides)


def _runs(
    data: Any, position: tuple[int | None, ...], shape: tuple[int, ...], name: str
) -> tuple[Array, Array, Array]:
    """Each run's first pixel, as an index into the image padded by 2 on every axis; its length; its id."""
    padded, found, count = tuple(np.add(shape, 2)), [np.zeros((3, 0), np.int64)], 0
    for box in _slabs(data, position, shape):
        spans = iter(box)
        slab = np.asarray(data[tuple(next(spans) if at is None else at for at in position)])
        rows = np.nonzero(slab.any(-1))
        slab = _whole_numbers(slab[rows], name)
        changed, begins = slab[:, 1:] != slab[:, :-1], slab != 0
        ends = begins.copy()
        begins[:, 1:] &= changed
        ends[:, :-1] &= changed
        row, column = np.nonzero(begins)
        if (count := count + len(row)) > _MOST_RUNS:
            raise InputError("labels change at almost every pixel. Is this the image, and not its labels?")
        index = np.array([*(own[row] for own in rows), column]) + corner_of(box)[:, None]
        flat, lengths = np.ravel_multi_index(tuple(index), padded), np.nonzero(ends)[1] - column + 1
        found.append(np.array([flat, lengths, slab[row, column].astype(np.int64)]))
    runs = np.hstack(found)
    starts, lengths, ids = runs[:, np.argsort(runs[0], kind="stable")]
    # Mend the runs that the slabs cut.
    fresh = np.ones(len(starts), bool)
    fresh[1:] = (starts[1:] != starts[:-1] + lengths[:-1]) | (ids[1:] != ids[:-1])
    return starts[fresh], np.add.reduceat(lengths, np.flatnonzero(fresh)), ids[fresh]


def _connected(starts: Array, lengths: Array, ids: Array, padded: Array) -> Array:
    """Each run's piece. Runs of one id join if they touch in the next row or plane."""
    from scipy.sparse import coo_array, csgraph

    links = []
    for stride in np.cumprod(padded[:0:-1]):
        low = np.searchsorted(starts + lengths, starts + stride)
        counts = np.maximum(np.searchsorted(starts, starts + lengths + stride, "right") - low, 0)
        own = np.repeat(np.arange(len(starts)), counts)
        other = np.arange(len(own)) + np.repeat(low - np.cumsum(counts) + counts, counts)
        links.append(np.array([own, other])[:, ids[own] == ids[other]])
    pairs = np.hstack(links)
    graph = coo_array((np.ones(pairs.shape[1], bool), pairs), (len(starts), len(starts)))
    return np.asarray(csgraph.connected_components(graph, directed=False)[1])


def _pixels(firsts: Array, lengths: Array) -> Array:
    index = np.repeat(firsts, lengths, 0)
    index[:, -1] += np.arange(len(index)) - np.repeat(np.cumsum(lengths) - lengths, lengths)
    return index


def _blob(index: Array) -> Blob:
    corner = index.min(0)
    mask = np.zeros(index.max(0) - corner + 1, bool)
    mask[tuple((index - corner).T)] = True
    return Blob(mask, corner)


def _objects_of(pieces: list[Array]) -> Iterator[Array]:
    """What to fit for one label: its pieces as one, or each of them; stray specks aside."""
    ndim, largest = pieces[0].shape[1], max(map(len, pieces))
    pieces = [piece for piece in pieces if len(piece) >= min(3**ndim, largest / 4)]
    if len(pieces) > 1:
        joined = np.vstack(pieces)
        spread = np.linalg.det((ndim + 2) * (np.cov(joined.T, bias=True) + np.eye(ndim) / 12))
        if ball_radius(len(joined), ndim) ** ndim > _COMPACT * math.sqrt(spread):
            pieces = [joined]
    yield from pieces


def read_blobs(data: Any, position: tuple[int | None, ...], name: str = "labels") -> list[tuple[int, Blob]]:
    """(id, blob) in order of id. `position` is None on the spatial axes. A mask's pieces are numbered."""
    shape = tuple(int(size) for size, at in zip(data.shape, position, strict=True) if at is None)
    starts, lengths, ids = _runs(data, position, shape, name)
    if not len(starts):
        return []
    padded = np.add(shape, 2)
    piece = _connected(starts, lengths, ids, padded)
    if piece.max() >= MOST_OBJECTS:
        raise InputError(
            f"labels hold {piece.max() + 1:,} separate pieces, and the limit is {MOST_OBJECTS:,}. "
            "Is this the image, and not its labels?"
        )
    ids = piece + 1 if np.dtype(data.dtype).kind == "b" else ids
    firsts, order = np.array(np.unravel_index(starts, tuple(padded))).T, np.lexsort((piece, ids))
    blobs = []
    for runs in np.split(order, np.flatnonzero(np.diff(ids[order])) + 1):
        parts = np.split(runs, np.flatnonzero(np.diff(piece[runs])) + 1)
        pieces = [_pixels(firsts[part], lengths[part]) for part in parts]
        blobs += [(int(ids[runs[0]]), _blob(index)) for index in _objects_of(pieces)]
    return blobs
