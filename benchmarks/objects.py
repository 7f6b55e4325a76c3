"""Refining labels, beside a seeded watershed that is tuned on the same images.

Real images come from --data: microscopy/ovule_{image,labels}.tif. One part runs alone as
python -m benchmarks.objects PART.
"""

from collections.abc import Iterator
from itertools import product
from pathlib import Path

import numpy as np
import tifffile
from scipy import ndimage
from skimage.segmentation import watershed

import napari_robust_templates as rt

from .parts import Row, all_rows, run_parts
from .timing import duration, timed

OVULE_SPACING = (0.235, 0.15, 0.15)  # µm
EROSIONS = (0.45, 0.9)  # µm


def dice_by_id(labels: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """Indexed by id; NaN for an id that the truth lacks."""
    count = int(max(labels.max(), truth.max())) + 1
    found, true, both = (
        np.bincount(ids.ravel(), minlength=count) for ids in (labels, truth, truth[labels == truth])
    )
    return np.where((true > 0) & (np.arange(count) > 0), 2 * both / np.maximum(found + true, 1), np.nan)


def eroded(truth: np.ndarray, distance: float, spacing: tuple[float, ...]) -> np.ndarray:
    """Each cell less what lies within `distance` of another. The image's border does not erode."""
    labels = np.zeros_like(truth)
    for label in np.unique(truth[truth > 0]):
        labels[ndimage.distance_transform_edt(truth == label, spacing) > distance] = label
    return labels


def _flooded(image: np.ndarray, seeds: np.ndarray, blur: float, compactness: float) -> np.ndarray:
    smooth = ndimage.gaussian_filter(image.astype(float), blur / np.array(OVULE_SPACING))
    return watershed(smooth, seeds, compactness=compactness)


def _expanded(seeds: np.ndarray) -> np.ndarray:
    return seeds[tuple(ndimage.distance_transform_edt(seeds == 0, OVULE_SPACING, False, True))]


def ovule(data: Path) -> Iterator[Row]:
    """A cell that the erosion removes has no start: one mean leaves it out, and the other counts it as 0."""
    image, truth = (tifffile.imread(data / f"microscopy/ovule_{name}.tif") for name in ("image", "labels"))
    cells, sizes = np.unique(truth[truth > 0], return_counts=True)
    for distance in EROSIONS:
        seeds = eroded(truth, distance, OVULE_SPACING)
        kept = np.unique(seeds[seeds > 0])
        tried = [timed(_flooded, image, seeds, *own) for own in product((0, 0.1, 0.2, 0.35), (0, 0.1, 1))]
        result, seconds = timed(rt.refine_labels, image, seeds, OVULE_SPACING)
        methods = {
            f"refine_labels ({result.table['ok'].mean():.0%} ok)": (result.labels, seconds),
            "Seeded watershed, tuned": max(tried, key=lambda own: dice_by_id(own[0], truth)[kept].mean()),
            "Nearest label": timed(_expanded, seeds),
            "The eroded labels": (seeds, None),
        }
        for name, (labels, seconds) in methods.items():
            dice = dice_by_id(labels, truth)
            yield {
                "Ovule, eroded by": f"{distance} µm",
                "Cells left": f"{len(kept)} of {len(cells)}",
                "Method": name,
                "Mean Dice of those left": f"{dice[kept].mean():.3f}",
                "Median": f"{np.median(dice[kept]):.3f}",
                "Of all, vanished as 0": f"{dice[cells].mean():.3f}",
                "Of all, by volume": f"{np.average(dice[cells], weights=sizes):.3f}",
                "Time": "" if seconds is None else duration(seconds),
            }


SIMULATED = {}
REAL = {"ovule": ovule}


def rows(data: Path | None = None) -> Iterator[Row]:
    return all_rows(SIMULATED, REAL, data)


if __name__ == "__main__":
    run_parts(__doc__, SIMULATED, REAL, {})
