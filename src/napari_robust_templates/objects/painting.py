"""One frame's outlines as labels."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from ..core.errors import Array
from ..core.grid import Grid
from .assembly import Piece
from .blobs import Blob, corner_of, shared, whole
from .overlaps import depths_inside

_SURE, _LEAST_DOUBT = 3.0, 0.25  # standard deviations; and pixels added to each


def _is_basin(piece: Piece) -> bool:
    return piece.fit.flooded and not piece.fit.bridged and not len(piece.fit.pins)


def _view(labels: Array, blob: Blob) -> tuple[Array, Array, Array]:
    """The labels under a blob, a copy of its mask there, and their first pixel."""
    target, source = shared(whole(labels.shape), blob.box)
    return labels[target], blob.mask[source].copy(), corner_of(target)


def _margins(points: Array, pieces: Sequence[Piece], grid: Grid) -> Array:
    """How far inside one of these each point lies, in standard deviations."""
    found = (depths_inside(points, piece.wall, grid) for piece in pieces)
    return np.asarray(np.max([depths / (spread + _LEAST_DOUBT) for depths, spread in found], 0))


def _disputes(there: Array, mask: Array, corner: Array, grid: Grid) -> Iterator[tuple[int, Array, Array]]:
    """Each other id that holds some of the mask's pixels, with those pixels and their places."""
    index = np.argwhere(mask & (there != 0))
    holders = there[tuple(index.T)]
    for holder in np.unique(holders).tolist() if len(index) else ():
        yield holder, index[holders == holder], grid.to_world(index[holders == holder] + corner)


def paint(labels: Array, pieces: Sequence[Piece], grid: Grid) -> None:
    """In place. A pixel that two outlines still claim goes to the one that holds it deeper.

    Cells of a tissue meet in corners that no smooth outline follows. They keep the pixels that flooding gave
    them, except those that both cells' outlines are sure belong to the other.
    """
    ordered, by_id = sorted(pieces, key=lambda piece: -piece.estimate[0]), defaultdict(list)
    for piece in ordered:
        by_id[piece.fit.id].append(piece)
        if _is_basin(piece):
            there, mask, _ = _view(labels, piece.fit.blob)
            there[mask] = piece.fit.id
    for piece in ordered:
        there, mask, corner = _view(labels, piece.blob)
        if _is_basin(piece) and not piece.fit.found:
            continue
        for holder, index, points in _disputes(there, mask & (there != piece.fit.id), corner, grid):
            others = by_id[holder]
            if any(piece in other.holes for other in others):
                continue
            own, theirs = _margins(points, [piece], grid), _margins(points, others, grid)
            wins = own > theirs
            if _is_basin(piece) and _is_basin(others[0]):
                wins = (own > _SURE) & (theirs < -_SURE) & others[0].fit.found
            mask[tuple(index[~wins].T)] = False
        there[mask] = piece.fit.id
