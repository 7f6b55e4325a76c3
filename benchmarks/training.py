"""Trained models on examples that they have not seen, real and simulated; and what they cost.

The real data are read from the folder given with --data, and left out without one:
mr/hippocampus/NN_{image,labels}.nii.gz, shapes/wings/landmarks.csv beside its images, and shapes/hands.npy.
"""

import json
import os
import subprocess
import sys
import tempfile
import tracemalloc
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import nibabel
import numpy as np
import pandas as pd
from scipy import ndimage
from scipy.spatial import KDTree
from scipy.stats import chi2
from skimage import draw, feature, io

import napari_robust_templates as rt
from napari_robust_templates.samples.specimens import KINDS
from napari_robust_templates.trained.procrustes import similarity, unposed

from .timing import duration, timed

Row = dict[str, str]

FOLDS, DRAWS = 4, 200
TRAINED, UNSEEN = 20, 20  # of each simulated kind
PRIORS = ("pca", "normal", "clamped", "wavelet", "thin_plate", "fluid")
CLICK = 0.15  # the standard deviation of a simulated click, in the model's sizes
WING_CLICK, PATCH, PATCH_REACH = 6, 12, 40  # pixels; the patch's half width
WRONG = 0.1  # a mean distance from the tracing, in sizes
# Kind, examples, and times as many pixels.
COSTS = [
    ("worm", 10, 1),
    ("worm", 10, 10),
    ("worm", 100, 1),
    ("bean", 10, 1),
    ("bean", 10, 10),
    ("bean", 100, 1),
]


def rows(data: Path | None = None) -> Iterator[Row]:
    if data is not None:
        yield hippocampi(data / "mr/hippocampus")
        yield from wings(data / "shapes/wings")
        hands = np.load(data / "shapes/hands.npy").astype(float)
        yield from hand_errors(hands)
        yield from hand_correspondence(hands)
    yield from simulated()
    yield from costs()
    yield from first_runs()


def _splits(groups: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The examples to train on and to test, leaving out each group in turn."""
    return ((np.flatnonzero(groups != g), np.flatnonzero(groups == g)) for g in np.unique(groups))


def _apart(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.linalg.norm(a - b, axis=-1)


def _in_ellipses(fit: rt.ModelFit, truth: np.ndarray) -> np.ndarray:
    misses = truth - fit.vertices
    squares = np.einsum("na,nab,nb->n", misses, np.linalg.inv(fit.covariances), misses)
    return squares < chi2.ppf(0.95, truth.shape[1])


def _outline_scores(fit: rt.ModelFit, truth: np.ndarray, spacing: tuple[float, ...]) -> dict[str, float]:
    posterior, mask = fit.sample(DRAWS), fit.mask()
    low, high = posterior.interval("volume" if truth.ndim == 3 else "area")
    inner, outer = posterior.region(0.95)
    size, rims = truth.sum() * np.prod(spacing), [m & ~ndimage.binary_erosion(m) for m in (mask, truth)]
    return {
        "dice": 2 * (mask & truth).sum() / (mask.sum() + truth.sum()),
        "error": ndimage.distance_transform_edt(~rims[1], spacing)[rims[0]].mean(),
        "covered": low <= size <= high,
        "half_width": (high - low) / 2 / size,
        "held": (inner <= truth).all() and (truth <= outer).all(),
        "trusted": fit.verdict.ok,
    }


def hippocampi(folder: Path) -> Row:
    """Each fit starts at the middle of its crop."""
    images, labels = (
        [nibabel.load(path).get_fdata() for path in sorted(folder.glob(f"*_{part}.nii.gz"))]
        for part in ("image", "labels")
    )
    scores = []
    for train, test in _splits(np.arange(len(images)) % FOLDS):
        model = rt.train_model([labels[i] > 0 for i in train], [images[i] for i in train])
        for i in test:
            fit = rt.fit_template(images[i], model.template((np.array(images[i].shape) - 1) / 2))
            scores.append(_outline_scores(fit, labels[i] > 0, (1.0, 1.0, 1.0)))
    table = pd.DataFrame(scores)
    return {
        "Hippocampi": f"{len(table)}, in {FOLDS} folds",
        "Dice": f"{table.dice.mean():.3f}",
        "Worst Dice": f"{table.dice.min():.3f}",
        "95% volume intervals cover": f"{table.covered.mean():.1%}",
        "Their half width": f"{table.half_width.mean():.1%}",
        "95% region holds the whole tracing": f"{table.held.mean():.1%}",
        "Trusted": f"{table.trusted.mean():.1%}",
    }


def _patch(image: np.ndarray, point: np.ndarray, half: int) -> np.ndarray:
    grid = np.mgrid[-half : half + 1, -half : half + 1] + point[:, None, None]
    return ndimage.map_coordinates(image, grid, order=1, mode="nearest")


def _correlated(image: np.ndarray, start: np.ndarray, patches: np.ndarray) -> np.ndarray:
    """Each landmark at the best normalised correlation with its mean patch, refined by a parabola."""
    found = []
    for point, patch in zip(start, patches, strict=True):
        scores = feature.match_template(_patch(image, point, PATCH + PATCH_REACH), patch)
        row, column = np.add(np.unravel_index(scores[1:-1, 1:-1].argmax(), (2 * PATCH_REACH - 1,) * 2), 1)
        low, top, high = np.array([scores[row - 1 : row + 2, column], scores[row, column - 1 : column + 2]]).T
        between = ((high - low) / (2 * np.maximum(2 * top - low - high, 1e-9))).clip(-1, 1)
        found.append(point + between + np.array([row, column]) - PATCH_REACH)
    return np.array(found)


def wings(folder: Path) -> Iterator[Row]:
    """Two methods that are nearer each other than either is to the tracing show the tracing's own scatter."""
    groups, rng = pd.read_csv(folder / "landmarks.csv").groupby("image"), np.random.default_rng(0)
    images = [io.imread(folder / name, as_gray=True).astype(np.float32) for name, _ in groups]
    truth = np.array([own[["row", "col"]].to_numpy(float) for _, own in groups])
    found, plain, fits = np.zeros(truth.shape), np.zeros(truth.shape), {}
    covered, plain_covered = np.zeros((2, *truth.shape[:2]), bool)
    splits = list(_splits(np.arange(len(images)) % FOLDS))
    for train, test in splits:
        model, mean = rt.train_model(truth[train], [images[i] for i in train]), truth[train].mean(0)
        patches = np.mean([[_patch(images[i], point, PATCH) for point in truth[i]] for i in train], 0)
        for i in test:
            start = mean - mean.mean(0) + rng.normal(truth[i].mean(0), WING_CLICK)
            fits[i] = fit = rt.fit_template(images[i], model.template(landmarks=start))
            found[i], covered[i] = fit.vertices, _in_ellipses(fit, truth[i])
            plain[i] = _correlated(images[i], start, patches)
    # Correlation gives no uncertainty, so its ellipses are those of its errors in the other folds.
    for train, test in splits:
        misses = plain - truth
        precisions = np.linalg.inv(np.einsum("ena,enb->nab", misses[train], misses[train]) / len(train))
        squares = np.einsum("ena,nab,enb->en", misses[test], precisions, misses[test])
        plain_covered[test] = squares < chi2.ppf(0.95, 2)
    trusted = np.mean([fit.verdict.ok for fit in fits.values()])
    for name, errors, coverage, share in [
        ("Trained model, from the tracing", _apart(found, truth), f"{covered.mean():.1%}", f"{trusted:.1%}"),
        ("Patch correlation, from the tracing", _apart(plain, truth), f"{plain_covered.mean():.1%}", ""),
        ("The two, from each other", _apart(found, plain), "", ""),
    ]:
        yield {
            f"{len(images)} wings, in {FOLDS} folds": name,
            "Mean distance, pixels": f"{errors.mean():.2f}",
            "Median": f"{np.median(errors):.2f}",
            "Over 5 pixels": f"{(errors > 5).mean():.1%}",
            "95% ellipses cover": coverage,
            "Trusted": share,
        }


def _reconstructed(model: rt.TrainedModel, shape: np.ndarray, count: int) -> np.ndarray:
    modes = model.principal
    points = modes.mean
    for _ in range(10):
        pose = similarity(points, shape)
        aligned = unposed(shape, pose)
        points = aligned - modes.residuals(aligned[None], count)[0]
    return pose(points)


def hand_errors(hands: np.ndarray) -> Iterator[Row]:
    """Four people's hands in ten poses each. Completion is scored on the landmarks that were hidden."""
    known, numbers = np.arange(hands.shape[1]) % 4 == 0, np.arange(len(hands))
    table: dict[str, Row] = defaultdict(dict)
    for left_out, groups in (("One hand", numbers), ("One person", numbers // 10)):
        errors, covered = defaultdict(list), defaultdict(list)
        for train, test in _splits(groups):
            models = {prior: rt.train_model(hands[train], prior=prior, joins="open") for prior in PRIORS}
            first = models[PRIORS[0]]
            counts = {
                "The mean alone": 0,
                "5 modes": 5,
                "10 modes": 10,
                "The modes that MDL keeps": first.modes,
            }
            for hand in hands[test]:
                for name, count in counts.items():
                    errors[name].append(_apart(_reconstructed(first, hand, count), hand))
                for prior, model in models.items():
                    fit = rt.complete_shape(model, np.where(known[:, None], hand, np.nan))
                    name = f"Completed from a quarter, `{prior}`"
                    errors[name].append(_apart(fit.vertices, hand)[~known])
                    covered[name].append(_in_ellipses(fit, hand)[~known])
        for name, own in errors.items():
            table[name][f"{left_out} left out: error, pixels"] = f"{np.mean(own):.2f}"
            table[name][f"{left_out}: 95% ellipses cover"] = (
                f"{np.mean(covered[name]):.1%}" if covered[name] else ""
            )
    return ({"Hands": name} | row for name, row in table.items())


def _dense(outline: np.ndarray, count: int = 2000) -> np.ndarray:
    """Evenly spaced points round a closed polygon."""
    ring = np.vstack([outline, outline[:1]])
    along = np.append(0, _apart(ring[1:], ring[:-1]).cumsum())
    return np.column_stack(
        [np.interp(np.linspace(0, along[-1], count, False), along, axis) for axis in ring.T]
    )


def hand_correspondence(hands: np.ndarray) -> Iterator[Row]:
    """Each hand's landmarks are carried to every other hand by the vertices nearest them."""
    model = rt.train_model([draw.polygon2mask((600, 800), hand) for hand in hands])
    found = model.alignment
    vertices = (found.aligned @ found.matrices + found.centres[:, None])[:, model.cells]
    for name, outlines in {
        "Trained from the masks alone": np.linspace(vertices[:, :, 0], vertices[:, :, 1], 8, False, axis=2),
        "Evenly spaced from the true first landmark": np.array([_dense(hand) for hand in hands]),
    }.items():
        points = outlines.reshape(len(hands), -1, 2)
        places = [KDTree(own).query(hand)[1] for own, hand in zip(points, hands, strict=True)]
        errors = np.array([np.delete(_apart(points[:, own], hands), i, 0) for i, own in enumerate(places)])
        yield {
            "Hands' correspondence": name,
            "Landmarks' mean error, pixels": f"{errors.mean():.1f}",
            "Median": f"{np.median(errors):.1f}",
            "95th percentile": f"{np.quantile(errors, 0.95):.1f}",
        }


def simulated() -> Iterator[Row]:
    rng = np.random.default_rng(0)
    made = {kind: rt.samples.traced_examples(kind, TRAINED + UNSEEN, seed=100) for kind in KINDS}
    for kind, own in made.items():
        model = rt.train_model((own.masks or own.landmarks)[:TRAINED], own.images[:TRAINED], own.spacing)
        size, scores = model.poses.size, []
        for i in range(TRAINED, TRAINED + UNSEEN):
            start = model.template(rng.normal(own.centres[i], CLICK * size))
            fit = rt.fit_template(own.images[i], start, own.spacing)
            if own.masks:
                scores.append(_outline_scores(fit, own.masks[i] > 0, own.spacing))
            else:
                error, covered = _apart(fit.vertices, own.landmarks[i]), _in_ellipses(fit, own.landmarks[i])
                scores.append({"error": error.mean(), "covered": covered.mean(), "trusted": fit.verdict.ok})
        others = [
            (other.images[i], other.centres[i])
            for name, other in made.items()
            for i in range(3)
            if name != kind and other.spacing == own.spacing
        ]
        # Smooth noise is something else in any number of dimensions.
        for blur in (0.5, 1, 2, 3, 4):
            others.append(
                (ndimage.gaussian_filter(rng.normal(size=own.images[0].shape), blur), own.centres[0])
            )
        passed = [rt.fit_template(image, model.template(at), own.spacing).verdict.ok for image, at in others]
        table = pd.DataFrame(scores)
        yield {
            f"Simulated, {TRAINED} examples": kind,
            "Dice": f"{table.dice.mean():.3f}" if own.masks else "",
            "Error, pixels": f"{table.error.mean() / min(own.spacing):.2f}",
            "95% size intervals or ellipses cover": f"{table.covered.mean():.0%}",
            "95% region holds the whole tracing": f"{table.held.mean():.0%}" if own.masks else "",
            "Trusted": f"{table.trusted.mean():.0%}",
            "Wrong but trusted": f"{(table.trusted & (table.error > WRONG * size)).sum()} of {len(table)}",
            "Other images rejected": f"{len(passed) - sum(passed)} of {len(passed)}",
        }


def _seconds(work: Callable[[], Any]) -> tuple[Any, str]:
    result, seconds = timed(work)
    return result, duration(seconds)


def _memory(work: Callable[[], Any]) -> tuple[Any, str]:
    tracemalloc.start()
    result, peak = work(), tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return result, f"{peak / 2**20:.0f} MiB"


def _readings(kind: str, count: int, pixels: int, *meters: Callable[..., tuple[Any, str]]) -> Row:
    """What each meter reads in training, fitting and sampling."""
    made = rt.samples.traced_examples(kind, count + 1, seed=100)
    zoom = pixels ** (1 / len(made.spacing))
    images, masks, spacing = made.images, made.masks, np.divide(made.spacing, zoom)
    if pixels != 1:
        images = [ndimage.zoom(image, zoom, order=1) for image in images]
        masks = [ndimage.zoom(mask.astype(np.float32), zoom, order=1) > 0.5 for mask in masks]
    row = {"Model": f"{count} {kind}s, {' × '.join(map(str, images[0].shape))}"}

    def measured(name: str, work: Callable[[], Any]) -> Any:
        results, readings = zip(*(meter(work) for meter in meters), strict=True)
        row[name] = ", ".join(readings)
        return results[0]

    model = measured("Train", lambda: rt.train_model(masks[1:], images[1:], spacing))
    fit = measured("Fit", lambda: rt.fit_template(images[0], model.template(made.centres[0]), spacing))
    measured("1,000 draws", fit.sample)
    return row


def costs() -> Iterator[Row]:
    """Warm times, and the peak of the memory that each stage allocates."""
    for kind in dict.fromkeys(kind for kind, *_ in COSTS):
        _readings(kind, 3, 1, _seconds)
    for case in COSTS:
        yield _readings(*case, _seconds, _memory)


def _with_resident_memory(work: Callable[[], Any]) -> tuple[Any, str]:
    """Only Linux says: `getrusage` would count the parent process's peak too."""
    (result, seconds), status = _seconds(work), Path("/proc/self/status")
    if not status.exists():
        return result, seconds
    peak = int(status.read_text().split("VmHWM:")[1].split()[0])
    return result, f"{seconds}, {peak / 2**10:.0f} MiB"


def first_runs() -> Iterator[Row]:
    """Times in a new process, and the most memory that the whole process has held by then."""
    program = (
        "import json; from benchmarks import training; "
        f"print(json.dumps(training._readings(*{COSTS[0]}, training._with_resident_memory)))"
    )
    with tempfile.TemporaryDirectory() as folder:
        for name in ("Empty kernel cache", "Full kernel cache"):
            environment = os.environ | {"NUMBA_CACHE_DIR": folder}
            printed = subprocess.check_output([sys.executable, "-c", program], env=environment)
            yield {"New process": name} | json.loads(printed)
