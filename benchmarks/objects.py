"""Refining labels: time, memory, accuracy and coverage, beside a seeded watershed and a snake.

Real images come from --data: microscopy/nuclei/NN_{image,labels}.png and microscopy/ovule_{image,labels}.tif.
One part runs alone as python -m benchmarks.objects PART. Sampling 10,000 nuclei runs only when it is named.
"""

import json
import multiprocessing
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import tifffile
from scipy import ndimage
from scipy.stats import mannwhitneyu
from skimage import filters, io, measure, segmentation
from skimage.draw import polygon2mask
from skimage.segmentation import watershed

import napari_robust_templates as rt

from .parts import Row, all_rows, run_parts
from .timing import duration, timed

FEW, VAST = 20, 20_000  # objects; pixels a side
SNAKES = 30
OVULE_SPACING = (0.235, 0.15, 0.15)  # µm
EROSIONS = (0.45, 0.9)  # µm


def dice_by_id(labels: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """Indexed by id; NaN for an id that the truth lacks."""
    count = int(max(labels.max(), truth.max())) + 1
    found, true, both = (
        np.bincount(ids.ravel(), minlength=count) for ids in (labels, truth, truth[labels == truth])
    )
    return np.where((true > 0) & (np.arange(count) > 0), 2 * both / np.maximum(found + true, 1), np.nan)


def _peak_memory() -> dict[str, str]:
    """Only Linux says. Each process's own peak counts, so pages that they share count more than once."""

    def peak(process: int | str) -> float:
        return int(Path(f"/proc/{process}/status").read_text().split("VmHWM:")[1].split()[0]) / 2**10

    if not Path("/proc/self/status").exists():
        return {"Peak memory": "", "Its workers'": ""}
    workers = [peak(child.pid) for child in multiprocessing.active_children()]
    return {
        "Peak memory": f"{peak('self'):.0f} MiB",
        "Its workers'": f"{sum(workers):.0f} MiB in {len(workers)}",
    }


def _in_a_corner(array: np.ndarray, side: int) -> np.ndarray:
    """Zeros that are never written take no memory, so all that is counted is the fit's."""
    vast = np.zeros((side, side), array.dtype)
    vast[: array.shape[0], : array.shape[1]] = array
    return vast


def print_costs(path: str, side: int, sample: bool) -> None:
    """In a new process, with the kernels cached on disk. Only the second result is sampled."""
    image, rough = (_in_a_corner(own, side) if side else own for own in np.load(path).values())

    def fit() -> rt.Objects:
        result = rt.refine_labels(image, rough)
        assert result.labels.shape == rough.shape
        return result

    for call in ("first", "second"):
        result, seconds = timed(fit)
        row = {"Nuclei": f"{len(result.ids):,}", "Image": " × ".join(f"{size:,}" for size in image.shape)}
        row |= {"Call": call, "Fit": duration(seconds), "Table": duration(timed(getattr, result, "table")[1])}
        print(json.dumps(row | {"Sample": ""} | _peak_memory()), flush=True)
        result = result if call == "second" else None
    if sample:
        seconds = timed(lambda: result.sample().table)[1]
        row |= {"Call": "then", "Fit": "", "Table": "", "Sample": duration(seconds)}
        print(json.dumps(row | _peak_memory()))


def costs(count: int, side: int = 0, sample: bool = False) -> Iterator[Row]:
    field = rt.samples.nuclei_field(count)
    with tempfile.TemporaryDirectory() as folder:
        np.savez(path := f"{folder}/field.npz", field.image, field.rough)
        program = f"from benchmarks.objects import print_costs; print_costs({path!r}, {side}, {sample})"
        yield from map(json.loads, subprocess.check_output([sys.executable, "-c", program]).splitlines())


def seeded(image: np.ndarray, rough: np.ndarray, blur: float, share: float, margin: int) -> np.ndarray:
    """Flood the gradient from each label's core, and from the ground `margin` pixels beyond the labels."""
    depth = ndimage.distance_transform_edt((rough > 0) & ~segmentation.find_boundaries(rough, mode="inner"))
    deepest = np.zeros(rough.max() + 1)
    np.maximum.at(deepest, rough, depth)
    seeds, background = rough * (depth >= share * deepest[rough]), rough.max() + 1
    seeds[ndimage.distance_transform_edt(rough == 0) > margin] = background
    labels = watershed(ndimage.gaussian_gradient_magnitude(image.astype(float), blur), seeds)
    return labels * (labels != background)


def _tuned_watershed(cases: list[tuple[np.ndarray, ...]]) -> tuple[float, float, int]:
    """The best setting for these (image, rough, truth)."""

    def score(setting: tuple[float, float, int]) -> float:
        return np.mean([np.nanmean(dice_by_id(seeded(*case[:2], *setting), case[2])) for case in cases])

    return max(product((0.7, 1.2, 2.0), (0.3, 0.6), (2, 4)), key=score)


def _snake(image: np.ndarray, mask: np.ndarray, bending: float, pull: float) -> np.ndarray:
    """The points of scikit-image's active contour, started on the rough label's outline."""
    edges = ndimage.gaussian_gradient_magnitude(image.astype(float), 1.5)
    start = max(measure.find_contours(np.pad(mask, 1), 0.5), key=len)[:-1] - 1
    options = {"alpha": 0.01, "beta": bending, "w_line": pull, "w_edge": 0, "gamma": 0.5, "max_num_iter": 300}
    return segmentation.active_contour(edges / edges.max(), start, **options)


def _errors(labels: np.ndarray, sizes: np.ndarray, field: rt.samples.NucleiField, ids: np.ndarray) -> Row:
    errors = sizes / field.sizes[ids - 1] - 1
    return {
        "Mean Dice": f"{dice_by_id(labels, field.labels)[ids].mean():.3f}",
        "Median area error": f"{np.median(abs(errors)):.1%}",
        "Area bias": f"{np.median(errors):+.1%}",
    }


def peers(count: int = 1000) -> Iterator[Row]:
    """Of whole nuclei. The watershed is tuned on a smaller field, and the snake on those it is scored on."""
    field, small = rt.samples.nuclei_field(count), rt.samples.nuclei_field(100, seed=1)
    ids, setting = (
        1 + np.flatnonzero(field.whole),
        _tuned_watershed([(small.image, small.rough, small.labels)]),
    )

    def row(name: str, ids: np.ndarray, labels: np.ndarray, sizes: np.ndarray | None, each: float) -> Row:
        sizes = np.bincount(labels.ravel(), minlength=count + 1)[ids] if sizes is None else sizes
        scores = _errors(labels, sizes, field, ids)
        return {
            "Method": name,
            "Nuclei": str(len(ids)),
            **scores,
            "Time for each": duration(each) * (each > 0),
        }

    def snakes(*setting: float) -> tuple[np.ndarray, np.ndarray]:
        labels, sizes, boxes = np.zeros_like(field.rough), [], ndimage.find_objects(field.rough)
        for label in ids[:SNAKES]:
            box = tuple(slice(max(part.start - 8, 0), part.stop + 8) for part in boxes[label - 1])
            points = _snake(field.image[box], field.rough[box] == label, *setting)
            labels[box][polygon2mask(labels[box].shape, points)] = label
            sizes.append(abs(np.linalg.det(np.stack([points, np.roll(points, 1, 0)], 1)).sum()) / 2)
        return labels, np.array(sizes)

    rt.refine_labels(small.image, small.rough)
    result, seconds = timed(rt.refine_labels, field.image, field.rough)
    yield row("refine_labels", ids, result.labels, result.table["area"].to_numpy()[ids - 1], seconds / count)
    labels, seconds = timed(seeded, field.image, field.rough, *setting)
    yield row("Seeded watershed, tuned", ids, labels, None, seconds / count)
    tried = [timed(snakes, *own) for own in product((0.3, 3, 20), (0.5, 2))]
    best, seconds = max(tried, key=lambda own: dice_by_id(own[0][0], field.labels)[ids[:SNAKES]].mean())
    yield row("Snake, tuned", ids[:SNAKES], *best, seconds / SNAKES)
    yield row("The rough labels", ids, field.rough, None, 0)


def held(table: pd.DataFrame, truths: dict[str, np.ndarray]) -> pd.DataFrame:
    """For each row: whether each interval holds its truth, and half the width of the first, as a share."""
    size = next(iter(truths))
    hits = {
        name: (table[f"{name}_low"] <= own) & (own <= table[f"{name}_high"]) for name, own in truths.items()
    }
    return pd.DataFrame(
        {
            "size": hits[size],
            "centroid": np.mean([hit for name, hit in hits.items() if name.startswith("centroid")], 0),
            "intensity": hits.get("mean_intensity", np.nan),
            "width": (table[f"{size}_high"] - table[f"{size}_low"]) / 2 / table[size],
            "ok": table["ok"],
        }
    )


def shares(hits: pd.DataFrame) -> Row:
    row = {"Cases": str(len(hits)), "Size covered": f"{hits['size'].mean():.0%}"}
    row |= {
        "Interval": f"±{hits['width'].median():.1%}",
        "Centroid covered": f"{hits['centroid'].mean():.0%}",
    }
    if hits["intensity"].notna().any():
        row["Intensity covered"] = f"{hits['intensity'].mean():.0%}"
    return row | {"Verdict ok": f"{hits['ok'].mean():.0%}"}


def _true_intensities(count: int, ndim: int, radius: float) -> np.ndarray:
    """The mean of the same field without noise, over the true labels."""
    clean = rt.samples.nuclei_field(count, ndim, radius=radius, crowding=0.5, noise=0.0)
    return ndimage.mean(clean.image, clean.labels, np.arange(1, count + 1))


def coverage(cases: tuple[tuple[int, int, float], ...] = ((300, 2, 10.0), (70, 3, 8.0))) -> Iterator[Row]:
    """95% intervals of whole nuclei, whatever their verdict."""
    for count, ndim, radius in cases:
        field = rt.samples.nuclei_field(count, ndim, radius=radius, crowding=0.5)
        result = rt.refine_labels(field.image, field.rough, field.spacing)
        truths = {result.measure_name(None): field.sizes}
        truths |= {f"centroid_{axis}": own for axis, own in zip("zyx"[-ndim:], field.centres.T, strict=True)}
        truths["mean_intensity"] = _true_intensities(count, ndim, radius)
        highest = ndimage.maximum_filter(field.labels, 3)
        lowest = ndimage.minimum_filter(np.where(field.labels, field.labels, count + 1), 3)
        touching = np.isin(result.ids, field.labels[highest > lowest])
        for name, own in (("approximate", result), ("sampled", result.sample())):
            hits = held(own.table, truths)
            for kind, chosen in (("free", ~touching), ("touching", touching)):
                yield {"Nuclei": f"{kind}, {ndim}-D", "Intervals": name} | shares(hits[chosen & field.whole])


def roughened(truth: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Each nucleus's outline, smoothed, shifted by about 15% of its radius and swollen by up to ±25%."""
    labels, nearest = np.zeros(truth.shape, np.int32), np.zeros(truth.shape)
    for region in measure.regionprops(truth):
        radius = np.sqrt(region.area / np.pi)
        box = tuple(slice(max(part.start - int(radius), 0), part.stop + int(radius)) for part in region.slice)
        mask = truth[box] == region.label
        distance = ndimage.distance_transform_edt(~mask) - ndimage.distance_transform_edt(mask)
        distance = filters.gaussian(distance, 0.25 * radius)
        distance = ndimage.shift(distance, rng.normal(0, 0.1 * radius, 2), order=1, mode="nearest")
        distance += rng.uniform(-0.25, 0.25) * radius
        distance.flat[np.where(mask, distance, np.inf).argmin()] = -np.inf  # so that no id is lost
        labels[box][distance < nearest[box]] = region.label
        np.minimum(nearest[box], distance, out=nearest[box])
    return labels


def nuclei(data: Path, every: int = 1) -> Iterator[Row]:
    """Dice is averaged within each image first. A nucleus is wrong if its Dice is under 0.8."""
    rng, cases = np.random.default_rng(0), []
    for path in sorted((data / "microscopy/nuclei").glob("*_image.png"))[::every]:
        truth = io.imread(path.with_name(path.name.replace("image", "labels")))
        cases.append((io.imread(path), roughened(truth, rng), truth))
    setting = _tuned_watershed(cases)
    results, seconds = timed(lambda: [rt.refine_labels(*case[:2]) for case in cases])
    methods = {
        "refine_labels": ([result.labels for result in results], seconds),
        "Seeded watershed, tuned": timed(lambda: [seeded(*case[:2], *setting) for case in cases]),
        "The rough labels": ([case[1] for case in cases], 0),
    }
    scores = {}
    for name, (labels, seconds) in methods.items():
        scores[name] = [dice_by_id(own, case[2]) for own, case in zip(labels, cases, strict=True)]
        means = [np.nanmean(own) for own in scores[name]]
        yield {
            f"{len(cases)} real images": name,
            "Mean Dice": f"{np.mean(means):.3f}",
            "Worst image": f"{min(means):.3f}",
            "Time": duration(seconds) * (seconds > 0),
        }
    pairs = zip(results, scores["refine_labels"], strict=True)
    table = pd.concat([result.table.assign(dice=dice[result.ids]) for result, dice in pairs])
    wrong, ok, confidence = (
        own.to_numpy() for own in (table["dice"] < 0.8, table["ok"], table["confidence"])
    )
    ranked = mannwhitneyu(confidence[~wrong], confidence[wrong]).statistic / wrong.sum() / (~wrong).sum()
    yield {
        "Nuclei": f"{len(table):,}",
        "Wrong": f"{wrong.mean():.1%}",
        "Of those, doubted": f"{(~ok)[wrong].mean():.0%}",
        "Of the right, doubted": f"{(~ok)[~wrong].mean():.0%}",
        "Dice, ok and doubted": f"{table['dice'][ok].mean():.3f}, {table['dice'][~ok].mean():.3f}",
        "AUC of confidence": f"{ranked:.2f}",
        "Wrong ones in the lowest fifth": f"{(confidence <= np.quantile(confidence, 0.2))[wrong].mean():.0%}",
    }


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


SIMULATED = {
    "1000": lambda: costs(1000, sample=True),
    "10000": lambda: costs(10_000),
    "vast": lambda: (row for side in (0, VAST) for row in costs(FEW, side)),
    "peers": peers,
    "coverage": coverage,
}
REAL = {"nuclei": nuclei, "ovule": ovule}
ON_REQUEST = {"10000-sampled": lambda: costs(10_000, sample=True)}


def rows(data: Path | None = None) -> Iterator[Row]:
    return all_rows(SIMULATED, REAL, data)


if __name__ == "__main__":
    run_parts(__doc__, SIMULATED, REAL, ON_REQUEST)
