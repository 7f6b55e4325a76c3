"""Finding objects with no starts, beside Otsu's threshold and a watershed that are tuned on the same images.

Real images come from --data: `microscopy/nuclei` there holds NN_image.png and NN_labels.png.
"""

from itertools import product

import numpy as np
from scipy import ndimage
from skimage.feature import peak_local_max
from skimage.filters import threshold_otsu
from skimage.segmentation import watershed

# The peer's smoothing, least distance between seeds, least area and smoothing of the distance map,
# in units of the middle of the range of radii.
GRID = list(product((0, 0.1, 0.2), (0.3, 0.5, 0.75, 1), (0.03, 0.1, 0.2), (0, 0.08, 0.15, 0.3)))


def guessed_radii(truth: np.ndarray) -> tuple[float, float]:
    areas = np.bincount(truth.ravel())[1:]
    radius = float(np.sqrt(np.median(areas[areas > 0]) / np.pi))
    return 0.6 * radius, 1.6 * radius


def matches(labels: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """For each label from 1, whether it has an IoU above a half with a true object."""
    shape = (int(labels.max()) + 1, int(truth.max()) + 1)
    both = np.bincount(np.ravel_multi_index((labels.ravel(), truth.ravel()), shape), minlength=np.prod(shape))
    both = both.reshape(shape)
    either = both.sum(0) + both.sum(1)[:, None] - both
    return (2 * both > either)[1:, 1:].any(1)


def tally(labels: np.ndarray, truth: np.ndarray) -> tuple[int, int, int]:
    """Objects matched, found and true."""
    found, true = (np.count_nonzero(np.bincount(image.ravel())[1:]) for image in (labels, truth))
    return int(matches(labels, truth).sum()), found, true


def peer(image: np.ndarray, radii: tuple[float, float], setting: tuple[float, ...]) -> np.ndarray:
    blur, apart, area, rounding = setting
    radius = np.sqrt(radii[0] * radii[1])
    smooth = ndimage.gaussian_filter(image.astype(float), blur * radius)
    mask = ndimage.binary_fill_holes(smooth > threshold_otsu(smooth))
    distance = ndimage.gaussian_filter(ndimage.distance_transform_edt(mask), rounding * radius)
    peaks = peak_local_max(distance * mask, max(round(apart * radius), 1), exclude_border=False)
    seeds = np.zeros(image.shape, int)
    seeds[tuple(peaks.T)] = 1 + np.arange(len(peaks))
    labels = watershed(-distance, seeds, mask=mask)
    return labels * (np.bincount(labels.ravel()) >= area * np.pi * radius**2)[labels]
