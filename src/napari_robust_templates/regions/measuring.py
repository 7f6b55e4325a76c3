"""Each object's measures, and draws of their errors."""

from itertools import product

import numpy as np

from ..core.errors import Array
from .layer import Doubts, Layer
from .picture import Picture
from .psf import smoothed
from .scales import steepness
from .territories import spread

SIZE, SURFACE, LENGTH, HEIGHT, TOTAL = range(5)
GAUSSIAN_DRAWS = 400
_SMOOTHING = 0.8  # pixels, which take the steps out of a boundary
# What the likelihood leaves out, and all objects share. The prior rounds corners and shortens ends, the
# more so
# the less sure a stretch is; and pixels decide where a sharp boundary lies.
_LEAST_MOVE, _MOVE = 0.04, 0.15  # pixels; and stretches' standard deviations
_LEAST_SHARE, _SHARE = 0.03, 0.4  # of a surface or a length; and times that deviation over the stretch
# An object about as thin as the blur can swap width for height, and the prior leans one way.
_THIN, _MOST_SWAP = 0.14, 0.4


def names_and_units(picture: Picture) -> dict[str, str]:
    unit, flat = picture.grid.unit, picture.ndim == 2
    size, surface = ("area", "perimeter") if flat else ("volume", "surface_area")
    sizes = f"{unit}^{picture.ndim}"
    return {
        size: sizes,
        surface: unit if flat else f"{unit}^2",
        "length": unit,
        "intensity": "",
        "total_intensity": sizes,
    }


def measured(cover: Array, amplitude: Array, layer: Layer, picture: Picture) -> Array:
    """(objects, measures), with no length."""
    voxel = abs(np.linalg.det(picture.grid.basis @ picture.grid.metric))
    ones, values = np.ones_like(cover), np.zeros((layer.count, 5))
    slopes = steepness(
        smoothed(cover, np.greater(cover.shape, 1) * _SMOOTHING), picture.steps.astype(np.float32)
    )
    values[:, SIZE] = voxel * layer.sums(cover, ones)
    values[:, SURFACE] = voxel / picture.pixel * layer.sums(slopes, ones)
    values[:, TOTAL] = voxel * picture.unit * layer.sums(cover, amplitude)
    own = picture.unit * layer.sums(layer.labels > 0, amplitude) / layer.sums(layer.labels > 0, ones)
    values[:, HEIGHT] = own
    return values


def skeleton_lengths(labels: Array, count: int, picture: Picture) -> tuple[Array, Array]:
    """Along each object's centre lines, and on from their ends to its boundary; and how many ends they
    have.
    """
    from scipy import sparse
    from scipy.ndimage import distance_transform_edt, find_objects
    from skimage.morphology import skeletonize

    lengths, ends, labels = np.zeros(count), np.zeros(count), picture.shown(labels)
    offsets = np.array(
        [step for step in product((-1, 0, 1), repeat=labels.ndim) if step > (0,) * labels.ndim]
    )
    sizes = np.linalg.norm(offsets * picture.grid.spacing, axis=1)
    for number, box in enumerate(find_objects(labels, count)):
        if box is None:
            continue
        skeleton = skeletonize(mask := np.pad(labels[box] == number + 1, 1))
        depths = distance_transform_edt(mask, picture.grid.spacing) - picture.pixel / 2
        if not skeleton.any():  # thinning can erase a small body in 3-D
            skeleton.flat[depths.argmax()] = True
        points, numbers = np.argwhere(skeleton), np.zeros(skeleton.shape, np.int32)
        numbers[skeleton] = np.arange(1, len(points) + 1)
        neighbours = numbers[*(points[:, None] + offsets).T].T
        own, kind = np.nonzero(neighbours)
        graph = sparse.coo_array((sizes[kind], (own, neighbours[own, kind] - 1)), (len(points),) * 2)
        tree = sparse.csgraph.minimum_spanning_tree(graph).tocoo()
        loose = (2 - np.bincount(np.append(tree.row, tree.col), minlength=len(points))).clip(0)
        lengths[number], ends[number] = tree.sum() + loose @ depths[skeleton], loose.sum()
    return lengths, ends


def estimates(layer: Layer, picture: Picture) -> Array:
    values = measured(layer.cover(), layer.amplitude, layer, picture)
    values[:, LENGTH] = skeleton_lengths(layer.labels, layer.count, picture)[0]
    return values


def gaussian_draws(estimate: Array, layer: Layer, doubts: Doubts, picture: Picture, count: int) -> Array:
    """(draws, objects, measures): normal in their logarithms, by the Fisher information."""
    rng = np.random.default_rng(0)
    moves, heights = np.einsum("oij,jdo->ido", doubts.roots, _even_normals(rng, (2, count, layer.count)))
    wider, narrower = (measured(layer.cover(by), layer.amplitude, layer, picture) for by in (0.5, -0.5))
    rates = np.divide(wider - narrower, estimate, out=np.zeros_like(estimate), where=estimate != 0)
    logs = moves[..., None] * rates
    logs[..., [HEIGHT, TOTAL]] += heights[..., None]
    draws = estimate * np.exp(logs)
    # A centre line's ends and twigs come and go with the boundary's stretches.
    shifts = spread(doubts.local, layer.owners)
    (thick, ends), (thin, _) = (
        skeleton_lengths(layer.owners * (layer.distances < by * shifts), layer.count, picture)
        for by in (1.5, -1.5)
    )
    errors = np.hypot((thick - thin) / 3, picture.pixel * layer.steering.scale * ends**0.75)
    draws[..., LENGTH] = (estimate[:, LENGTH] + errors * _even_normals(rng, (count, layer.count))).clip(0)
    return np.asarray(draws)


def with_shared_errors(draws: Array, layer: Layer, doubts: Doubts) -> Array:
    rng, count = np.random.default_rng(1), len(draws)
    move, rough, width = _even_normals(rng, (3, count, 1))
    pixels = layer.sums(layer.labels > 0, layer.labels > 0)
    own = _even_normals(rng, (count, layer.count)) / np.sqrt(12 * doubts.boundary)
    change = (move * (_LEAST_MOVE + _MOVE * doubts.local) + own) * doubts.boundary / pixels
    share = rough * (_LEAST_SHARE + _SHARE * doubts.local / doubts.stretch.max())
    swap = width * np.minimum(_THIN * (doubts.blur * doubts.boundary / pixels) ** 1.5, _MOST_SWAP)
    logs = np.zeros_like(draws)
    logs[..., SIZE], logs[..., HEIGHT] = change + swap, -change / 2 - swap
    logs[..., SURFACE], logs[..., LENGTH] = share + (change + swap) / 2, share
    return np.asarray(draws * np.exp(logs))


def _even_normals(rng: np.random.Generator, shape: tuple[int, ...]) -> Array:
    """Normal draws along the last axis but one, at even quantiles in a random order."""
    from scipy.special import ndtri

    even = ndtri((np.arange(shape[-2]) + 0.5) / shape[-2])
    return rng.permuted(np.broadcast_to(even[:, None], shape), axis=-2)
