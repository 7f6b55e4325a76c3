"""From draws of unnamed objects to candidates that have a probability, and one set of them that fits."""

from collections.abc import Generator
from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from ..core.errors import Array
from .footprints import Form
from .forms import footprint
from .sampling import Draws, pixel_radii

LEAST_PROBABILITY = 0.02
# Two poses are one object if they are nearer than this, in radii. Discs of one size that far apart, or of
# one centre and radii in this log ratio, have an IoU of about a half.
_SAME_PLACE, _SAME_SIZE = 0.6, 0.4
_MOST_SHARED = 1 / 3


@dataclass(frozen=True)
class Candidates:
    """Most probable first, posed in indices."""

    centres: Array
    matrices: Array
    probability: Array


def gather(draws: Draws, form: Form) -> Generator[float, None, Candidates]:
    """Starting where draws are densest, each candidate claims at most one object from each draw."""
    ndim, total = form.ndim, len(draws.draw)
    radii = pixel_radii(form)[-ndim:]
    places = draws.centres / radii
    sizes = np.log(abs(np.linalg.det(draws.matrices)) / radii.prod()) / ndim
    yield 0.0
    cells = (places / _SAME_PLACE + 2).astype(np.int64)
    keys = np.ravel_multi_index(tuple(cells.T), tuple(cells.max(0, initial=0) + 1))
    order = np.argsort(-np.bincount(keys)[keys], kind="stable")
    yield 0.0
    tree, unclaimed, found = KDTree(places, balanced_tree=False), np.ones(total, bool), []
    for visited, seed in enumerate(order):
        if visited % 4096 == 0:
            yield visited / total
        if not unclaimed[seed]:
            continue
        place, size = places[seed], sizes[seed]
        near = np.array(tree.query_ball_point(place, 2 * _SAME_PLACE * np.exp(size), return_sorted=True))
        near = near[unclaimed[near]]
        for _ in range(3):  # mean shift
            distance = ((places[near] - place) ** 2).sum(1) / (_SAME_PLACE * np.exp(size)) ** 2
            distance += ((sizes[near] - size) / _SAME_SIZE) ** 2
            members = near[np.argsort(distance, kind="stable")[: max((distance < 1).sum(), 1)]]
            place, size = places[members].mean(0), sizes[members].mean()
        members = members[np.sort(np.unique(draws.draw[members], return_index=True)[1])]
        unclaimed[members] = False
        if len(members) >= LEAST_PROBABILITY * draws.kept:
            matrix = _typical(draws.matrices[members].astype(float), turns=form.table.size > 0)
            found.append((draws.centres[members].mean(0), matrix, len(members) / draws.kept))
    found.sort(key=lambda candidate: -candidate[2])
    centres, matrices, probability = (np.array([part[k] for part in found], float) for k in range(3))
    return Candidates(centres.reshape(-1, ndim), matrices.reshape(-1, ndim, ndim), probability)


def _typical(matrices: Array, turns: bool) -> Array:
    """The mean pose. A symmetric template has several equal turns, so only those near one are averaged."""
    if turns:
        flat = matrices.reshape(len(matrices), -1)
        close = ((flat[:, None] - flat[:32]) ** 2).sum(-1) < 0.1 * (flat**2).sum(1).mean()
        matrices = matrices[close[:, close.sum(0).argmax()]]
    return np.asarray(matrices.mean(0))


def choose(found: Candidates, form: Form, shape: tuple[int, ...]) -> Generator[float, None, Array]:
    """Which candidates make the summary: the most probable account of each place that is likely covered.

    Where three accounts of a clump share the probability, none has a half, yet one of them is right.
    """
    covered, taken, masks = np.zeros(shape), np.zeros(shape, bool), []
    for k, probability in enumerate(found.probability):
        window, depth = footprint(form.table, form.extent, found.centres[k], found.matrices[k], shape)
        masks.append((window, depth > min(0, depth.max() - 1e-9)))
        covered[window] += probability * masks[-1][1]
        if k % 512 == 0:
            yield k / len(found.probability)
    chosen = np.zeros(len(masks), bool)
    for k, (window, mask) in enumerate(masks):
        shared = taken[window][mask]
        if shared.mean() < _MOST_SHARED and np.median(covered[window][mask][~shared]) >= 0.5:
            chosen[k] = True
            taken[window] |= mask
    return chosen
