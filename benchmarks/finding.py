"""Finding objects with no starts, beside Otsu's threshold and a watershed that are tuned on the same images.

Real images come from --data: `microscopy/nuclei` there holds NN_image.png and NN_labels.png.
"""

from collections.abc import Iterator
from itertools import pairwise, product
from pathlib import Path

import numpy as np
from PIL import Image
from scipy import ndimage
from skimage.feature import peak_local_max
from skimage.filters import threshold_otsu
from skimage.segmentation import watershed

from napari_robust_templates.census.counting import census_steps
from napari_robust_templates.census.result import Census
from napari_robust_templates.core.images import open_image
from napari_robust_templates.core.running import finish
from napari_robust_templates.objects.finding import find_objects
from napari_robust_templates.samples.fields import nuclei_field

from .timing import duration, timed

Row = dict[str, str]
Case = tuple[np.ndarray, np.ndarray]  # an image and its true labels

# The peer's smoothing of the image and of the distance map, and its least distance between seeds, all in
# middling radii; and its least area, in middling areas.
SETTINGS = list(product((0, 0.1, 0.2), (0, 0.08, 0.16), (0.3, 0.5, 0.75)))
AREAS = (0.02, 0.05, 0.1, 0.15, 0.2, 0.3)
BINS = (0, 0.1, 0.5, 0.9, 0.99, 1)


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


def peer(image: np.ndarray, radius: float, blur: float, rounding: float, apart: float) -> np.ndarray:
    smooth = ndimage.gaussian_filter(image.astype(float), blur * radius)
    mask = ndimage.binary_fill_holes(smooth > threshold_otsu(smooth))
    distance = ndimage.gaussian_filter(ndimage.distance_transform_edt(mask), rounding * radius)
    peaks = peak_local_max(distance * mask, max(round(apart * radius), 1), exclude_border=False)
    seeds = np.zeros(image.shape, int)
    seeds[tuple(peaks.T)] = 1 + np.arange(len(peaks))
    return watershed(-distance, seeds, mask=mask)


def tuned_peer(cases: list[Case]) -> tuple[np.ndarray, float, str]:
    """The tallies of the one setting with the best mean F1, the seconds an image takes, and that setting."""
    tallies, seconds = np.zeros((len(SETTINGS), len(AREAS), len(cases), 3)), 0.0
    for (s, setting), (c, (image, truth)) in product(enumerate(SETTINGS), enumerate(cases)):
        radius = float(np.sqrt(np.prod(guessed_radii(truth))))
        labels, taken = timed(peer, image, radius, *setting)
        seconds += taken / (len(SETTINGS) * len(cases))
        right, sizes = matches(labels, truth), np.bincount(labels.ravel())[1:]
        true = np.count_nonzero(np.bincount(truth.ravel())[1:])
        for a, area in enumerate(AREAS):
            kept = sizes >= area * np.pi * radius**2
            tallies[s, a, c] = right[kept].sum(), kept.sum(), true
    s, a = np.unravel_index(f1(tallies).mean(-1).argmax(), tallies.shape[:2])
    return tallies[s, a], seconds, str((*SETTINGS[s], AREAS[a]))


def f1(tallies: np.ndarray) -> np.ndarray:
    return 2 * tallies[..., 0] / (tallies[..., 1] + tallies[..., 2])


def scores(name: str, method: str, tallies: np.ndarray, seconds: float) -> Row:
    return {
        "Images": name,
        "Method": method,
        "Mean F1": f"{f1(tallies).mean():.3f}",
        "Even images": f"{f1(tallies[::2]).mean():.3f}",
        "Odd images": f"{f1(tallies[1::2]).mean():.3f}",
        "Pooled F1": f"{f1(tallies.sum(0)):.3f}",
        "Time for one": duration(seconds),
    }


def honesty(name: str, censuses: list[Census], truths: list[np.ndarray]) -> Row:
    """A candidate exists if its centre is in a true object that no likelier candidate's is in."""
    said, real, covered = [], [], []
    for census, truth in zip(censuses, truths, strict=True):
        order = np.argsort(-census.probability, kind="stable")
        pixels = np.clip(census.centres[order].round().astype(int), 0, np.array(truth.shape) - 1)
        under = truth[tuple(pixels.T)]
        said.append(census.probability[order])
        real.append((under > 0) & np.isin(np.arange(len(under)), np.unique(under, return_index=True)[1]))
        low, high = census.count_interval()
        covered.append(low <= np.count_nonzero(np.unique(truth)) <= high)
    probability, exists = np.concatenate(said), np.concatenate(real)
    row = {"Images": name, "95% count interval covers": f"{sum(covered)} of {len(covered)}"}
    row["Verdict ok"] = str(sum(census.verdict.ok for census in censuses))
    for low, high in pairwise(BINS):
        group = exists[(low < probability) & (probability <= high)]
        row[f"Exist, of p {low} to {high}"] = f"{group.sum()} of {len(group)}"
    return row


def simulated(count: int, noise: float) -> list[Case]:
    fields = (nuclei_field(40, seed=seed, radius=7, noise=noise) for seed in range(count))
    return [(field.image, field.labels) for field in fields]


def real(data: Path) -> list[Case]:
    paths = sorted((data / "microscopy" / "nuclei").glob("*_image.png"))
    pairs = ((path, path.with_name(path.name.replace("_image", "_labels"))) for path in paths)
    return [(np.array(Image.open(image)), np.array(Image.open(labels))) for image, labels in pairs]


def rows(data: Path | None = None) -> Iterator[Row]:
    sets = {"10 simulated": simulated(10, 0.1)}
    find_objects(sets["10 simulated"][0][0], (4, 11))
    if data and (cases := real(data)):
        sets[f"{len(cases)} real"] = cases
    checks = []
    for name, cases in sets.items():
        truths = [truth for _, truth in cases]
        found, times = zip(
            *(timed(find_objects, image, guessed_radii(truth)) for image, truth in cases), strict=True
        )
        tallies = np.array([tally(one.labels, truth) for one, truth in zip(found, truths, strict=True)])
        yield scores(name, "find_objects", tallies, float(np.median(times)))
        tallies, seconds, setting = tuned_peer(cases)
        yield scores(name, f"Otsu and watershed {setting}", tallies, seconds)
        checks.append(honesty(name, [one.census for one in found], truths))
    for noise in (0.6, 1.2):
        cases = simulated(10, noise)
        censuses = [
            finish(census_steps(open_image(image, 2), None, guessed_radii(truth))) for image, truth in cases
        ]
        checks.append(honesty(f"10 simulated, noise {noise}", censuses, [truth for _, truth in cases]))
    yield from checks
