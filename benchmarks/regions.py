"""Segmenting regions: accuracy beside tuned peers, calibration, and time and memory on large images.

Real images come from --data: microscopy/vessels_{image,mask}.png. One part runs alone as
python -m benchmarks.regions PART.
"""

import json
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from importlib import import_module
from pathlib import Path

import numpy as np
from scipy import ndimage
from skimage import filters, io, restoration, segmentation

import napari_robust_templates as rt

from .overlap import dice
from .parts import Row, all_rows, run_parts
from .timing import duration, timed

SEEDS = 4


def deconvolved(image: np.ndarray, blur: float, smoothing: float, steps: int) -> np.ndarray:
    impulse = np.pad([[1.0]], 12)
    psf = ndimage.gaussian_filter(impulse, np.hypot(blur, smoothing))
    smooth = ndimage.gaussian_filter(image.astype(float), smoothing)
    padded = np.pad(smooth - smooth.min() + smooth.std(), 24, "reflect")
    restored = restoration.richardson_lucy(padded, psf, steps, clip=False)[24:-24, 24:-24]
    return restored > filters.threshold_otsu(restored)


def _chan_vese(image: np.ndarray, length: float) -> np.ndarray:
    start = ndimage.gaussian_filter(image.astype(float), 2)
    start = (start - filters.threshold_otsu(start)) / start.std()
    return segmentation.chan_vese(image.astype(float), length, tol=1e-4, init_level_set=start)


def _scored(
    method: Callable[[np.ndarray], np.ndarray], cases: list[tuple[np.ndarray, ...]]
) -> tuple[float, float]:
    runs = [(timed(method, image), truth) for image, truth in cases]
    return np.mean([dice(mask, truth) for (mask, _), truth in runs]), np.median([run[1] for run, _ in runs])


def _ours(image: np.ndarray, blur: float | None, prior: str = "anisotropic") -> np.ndarray:
    return rt.segment_regions(image, blur, prior=prior).mask


def accuracy() -> Iterator[Row]:
    """Dice, and the time for one. Each peer has the best of its settings on the same images."""
    scenes = {}
    for snr in (4, 1, 0.6):
        made = [rt.samples.blurred_fibres(seed=seed, snr=snr, psf_sigma=2) for seed in range(SEEDS)]
        scenes[f"Fibres, SNR {snr}"] = [(own.image, own.mask) for own in made]
    made = [rt.samples.two_channel_puncta(seed=seed, psf_sigma=2) for seed in range(SEEDS)]
    scenes["Puncta, SNR 5"] = [(own.image[0], own.masks[0]) for own in made]
    for name, cases in scenes.items():
        methods = {
            "Default": [partial(_ours, blur=2)],
            "Blur estimated": [partial(_ours, blur=None)],
            "Length prior": [partial(_ours, blur=2, prior="length")],
            "Deconvolution and Otsu": [
                partial(deconvolved, blur=2, smoothing=s, steps=n) for s in (1, 2, 3) for n in (5, 20, 50)
            ],
            "Chan-Vese": [partial(_chan_vese, length=length) for length in (0.02, 0.05, 0.15)],
        }
        best = {label: max(_scored(method, cases) for method in own) for label, own in methods.items()}
        yield {"Scene": name} | {
            label: f"{score:.3f}; {duration(time)}" for label, (score, time) in best.items()
        }


def coverage() -> Iterator[Row]:
    """An object's truth is the true pixels that are nearest to it."""
    scenes = {
        "Fibres, SNR 2": lambda seed: rt.samples.blurred_fibres(seed=seed, count=4),
        "Fibres, SNR 1": lambda seed: rt.samples.blurred_fibres(seed=seed, count=4, snr=1),
        "Discs of radius 8, SNR 1.5": lambda seed: rt.samples.two_channel_puncta(
            seed=seed, count=8, radius=8, snr=1.5
        ),
        "Puncta, SNR 5": lambda seed: rt.samples.two_channel_puncta(seed=seed),
        "Puncta in 3-D": lambda seed: rt.samples.two_channel_puncta(3, seed, count=12),
    }
    for name, scene in scenes.items():
        rows, missed = [], []
        for own in map(scene, range(2 * SEEDS)):
            image, truth = (own.image, own.mask) if hasattr(own, "mask") else (own.image[0], own.masks[0])
            regions = rt.segment_regions(image, own.psf_sigma)
            nearest = ndimage.distance_transform_edt(
                ~regions.mask, return_distances=False, return_indices=True
            )
            owners, size = regions.labels[tuple(nearest)], next(iter(regions.units))
            sizes = np.bincount(owners[truth], minlength=regions.count + 1)[1:]
            held = [
                (table[f"{size}_low"] <= sizes) & (sizes <= table[f"{size}_high"])
                for table in (regions.table, regions.posterior.table)
            ]
            for inner, outer in (regions.band(), regions.region()):
                wrong = (truth & ~outer) | (inner & ~truth)
                held.append(np.bincount(owners[wrong], minlength=regions.count + 1)[1:] == 0)
            missed.append(np.count_nonzero(wrong) / truth.sum())
            rows.append(np.column_stack(held))
        names = "Size, approximate", "Size, sampled", "Whole, in band()", "Whole, in region()"
        shares = {label: f"{share:.0%}" for label, share in zip(names, np.vstack(rows).mean(0), strict=True)}
        yield (
            {"Scene": name, "Objects": str(len(np.vstack(rows)))}
            | shares
            | {"Pixels outside it": f"{np.mean(missed):.2%}"}
        )


def _memory(name: str) -> int:
    return 1024 * int(Path("/proc/self/status").read_text().split(f"{name}:")[1].split()[0])


def print_costs(path: str, sample: bool) -> None:
    """In a new process, on Linux. Memory is the peak beyond what was in use with the image loaded."""
    image, truth = np.load(path).values()
    rt.segment_regions(rt.samples.blurred_fibres(image.ndim).image, 1.5).sample(20)
    import_module("dask.threaded")
    before = _memory("VmRSS")
    regions, seconds = timed(rt.segment_regions, image, 1.5)
    row = {"Image": " × ".join(map(str, image.shape)), "Dice": f"{dice(regions.mask, truth):.3f}"}
    row |= {
        "Segment": duration(seconds),
        "Memory over the image's": f"{(_memory('VmHWM') - before) / image.nbytes:.1f}×",
    }
    row["Table"] = duration(timed(getattr, regions, "table")[1])
    print(json.dumps(row | {"Sample": duration(timed(regions.sample)[1]) if sample else ""}))


def costs(shape: tuple[int, ...], repeats: tuple[int, ...], sample: bool) -> Iterator[Row]:
    """Mirrored copies of one scene, each with its own noise."""
    mask = rt.samples.blurred_fibres(len(shape), shape=shape).mask
    mask = np.pad(
        mask, [(0, size * (count - 1)) for size, count in zip(shape, repeats, strict=True)], "symmetric"
    )
    image = 2 * ndimage.gaussian_filter(mask.astype(np.float32), 1.5)
    image += np.random.default_rng(0).standard_normal(mask.shape, np.float32)
    with tempfile.TemporaryDirectory() as folder:
        np.savez(path := f"{folder}/image.npz", image, mask)
        program = f"from benchmarks.regions import print_costs; print_costs({path!r}, {sample})"
        yield json.loads(subprocess.check_output([sys.executable, "-c", program]))


def vessels(data: Path) -> Iterator[Row]:
    window = np.s_[224:736, 244:756]
    image, mask = (io.imread(data / f"microscopy/vessels_{part}.png")[window] for part in ("image", "mask"))
    regions, seconds = timed(partial(rt.segment_regions, polarity="dark"), image, 1.0)
    ridges = [filters.sato(image.astype(float), [sigma, 1.5 * sigma]) for sigma in (2, 3, 4)]
    peer = max(
        dice(own > level * filters.threshold_otsu(own), mask > 0) for own in ridges for level in (0.4, 0.6, 1)
    )
    yield {
        "Retinal vessels": f"{dice(regions.mask, mask > 0):.3f}; {duration(seconds)}",
        "Ridge filter, tuned": f"{peer:.3f}",
    }


SIMULATED = {
    "accuracy": accuracy,
    "coverage": coverage,
    "plane": lambda: (row for count in (1, 8) for row in costs((256, 256), (count, count), count == 1)),
    "stack": lambda: (
        row for own in ((1, 1, 1), (2, 4, 4)) for row in costs((32, 128, 128), own, own[0] == 1)
    ),
}
REAL = {"vessels": vessels}


def rows(data: Path | None = None) -> Iterator[Row]:
    return all_rows(SIMULATED, REAL, data)


if __name__ == "__main__":
    run_parts(__doc__, SIMULATED, REAL, {})
