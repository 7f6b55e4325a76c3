"""Registering groups: the test bed of bumps, errors and coverage in simulation, and time and memory.

Real images come from --data: mr/brains/{images,labels}.tif and mr/hippocampus/NN_{image,labels}.nii.gz.
One part runs alone as python -m benchmarks.groups PART.
"""

import json
import resource
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from itertools import combinations
from pathlib import Path

import numpy as np
import tifffile
from scipy import ndimage

import napari_robust_templates as rt

from .parts import Row, all_rows, run_parts
from .timing import duration, timed

SEEDS = 10
OBJECTIVES = {
    "Model, joint": {},
    "Model, sequential": {"order": "sequential"},
    "MSD": {"objective": "msd"},
    "MI, joint": {"objective": "mi"},
    "MI, sequential": {"objective": "mi", "order": "sequential"},
    "NMI, joint": {"objective": "nmi"},
    "NMI, sequential": {"objective": "nmi", "order": "sequential"},
    "PDF": {"objective": "pdf"},
    "Wavelets": {"objective": "wavelets"},
    "Model after MSD": {"objective": ["msd", "model"]},
    "Model and MSD in turn": {"objective": ["msd", "model"] * 25},
}


def _carried(group: rt.Group, images: list[np.ndarray]) -> np.ndarray:
    return np.array(
        [
            warp.inverted.resample(own, group.grid, labels=own.dtype.kind != "f")
            for warp, own in zip(group.warps, images, strict=True)
        ]
    )


def _misses(group: rt.Group, truth: rt.samples.ImageGroup) -> tuple[np.ndarray, np.ndarray]:
    """(ndim, images, points) from where the other images put each point of the object; and which
    points those are.
    """
    inside = (_carried(group, list(truth.labels)) > 0).mean(0) > 0.5
    places = [warp(np.argwhere(inside)).T for warp in group.warps]
    found = np.array(
        [
            [
                ndimage.map_coordinates(own, at, order=1, mode="nearest")
                for own, at in zip(sources, places, strict=True)
            ]
            for sources in np.moveaxis(truth.sources, -1, 0)
        ]
    )
    return found - found.mean(1, keepdims=True), inside


def bed() -> Iterator[Row]:
    """20 bumps and 50 sweeps.

    A cell is the model's score, then the error as a share of a bump's half-width.
    """
    sets = [rt.samples.bumps(seed=seed) for seed in range(SEEDS)]
    for name, options in {"Affine stage only": {"prior": "affine"}, **OBJECTIVES}.items():
        row = {"Objective": name}
        for prior in ("single_point", "multi_point"):
            groups = [
                rt.register_group(own.images, **{"prior": prior, "sweeps": 50} | options) for own in sets
            ]
            errors = [np.sqrt((_misses(*pair)[0] ** 2).mean()) for pair in zip(groups, sets, strict=True)]
            row[prior] = f"{np.mean([group.model.score for group in groups]):.0f}; {np.mean(errors):.2%}"
        yield row


def coverage() -> Iterator[Row]:
    scenes = {
        "2-D": {},
        "Noise 1%": {"noise": 0.01},
        "Noise 15%": {"noise": 0.15},
        "Twice the bend": {"bend": 0.05},
        "3-D": {"ndim": 3},
    }
    for name, options in scenes.items():
        errors, spreads = [], []
        for seed in range(3):
            truth = rt.samples.deformed_cells(seed=seed, **options)
            misses, inside = _misses(group := rt.register_group(truth.images), truth)
            own = np.array([group.uncertainty(k)[inside] for k in range(len(truth.images))])
            errors += list(misses.ravel())
            spreads += list(np.broadcast_to(own, misses.shape).ravel())
        yield {
            "Cells": name,
            "Error, pixels": f"{np.sqrt(np.mean(np.square(errors))):.2f}",
            "Stated": f"{np.sqrt(np.mean(np.square(spreads))):.2f}",
            "95% intervals cover": f"{np.mean(np.abs(errors) < 1.96 * np.array(spreads)):.0%}",
        }


def print_costs(path: str) -> None:
    """In a new process, with the kernels cached on disk."""
    images = np.load(path)
    group, seconds = timed(rt.register_group, images)
    row = {"Images": " × ".join(map(str, images.shape)), "Register": duration(seconds)}
    row |= {
        name.capitalize(): duration(timed(getattr, group, name)[1]) for name in ("verdict", "table", "model")
    }
    print(
        json.dumps(
            row | {"Peak memory": f"{resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20:.2f} GiB"}
        )
    )


def costs(count: int, shape: tuple[int, ...]) -> Iterator[Row]:
    """Volumes are simulated at half their size, and enlarged."""
    factor = 2 if len(shape) == 3 else 1
    images = rt.samples.deformed_cells(
        count, len(shape), shape=tuple(side // factor for side in shape)
    ).images
    with tempfile.TemporaryDirectory() as folder:
        np.save(path := f"{folder}/images.npy", [ndimage.zoom(image, factor, order=1) for image in images])
        program = f"from benchmarks.groups import print_costs; print_costs({path!r})"
        yield json.loads(subprocess.check_output([sys.executable, "-c", program]))


def _dice(labels: np.ndarray, kept: list[int]) -> float:
    pairs = [(a == k, b == k) for a, b in combinations(labels, 2) for k in kept]
    return np.mean([2 * (a & b).sum() / (a.sum() + b.sum()) for a, b in pairs])


def real(data: Path) -> Iterator[Row]:
    """Mean Dice over all pairs: of ventricles, thalami, caudates and putamina; and of the
    hippocampus's two parts.
    """
    slices = [list(tifffile.imread(data / f"mr/brains/{part}.tif")) for part in ("images", "labels")]
    volumes = [
        [rt.read_image(data / f"mr/hippocampus/{k:02}_{part}.nii.gz").data for k in range(24, 36)]
        for part in ("image", "labels")
    ]
    sets = {
        "20 brain slices": (*slices, [4, 43, 10, 49, 11, 50, 12, 51]),
        "12 hippocampi": (*volumes, [1, 2]),
    }
    others = {"Multi-point plates": {"prior": "multi_point"}, "Affine stage only": {"prior": "affine"}}
    for name, options in (
        {key: own for key, own in OBJECTIVES.items() if "MI, s" not in key} | others
    ).items():
        row = {"Objective": name}
        for title, (images, labels, kept) in sets.items():
            group, seconds = timed(
                lambda images=images, options=options: rt.register_group(images, **options)
            )
            row[title] = (
                f"{_dice(_carried(group, [own.astype(int) for own in labels]), kept):.3f}; "
                f"{duration(seconds)}"
            )
        yield row


SIMULATED = {
    "bed": bed,
    "coverage": coverage,
    "slices": lambda: (row for count in (20, 200) for row in costs(count, (208, 176))),
    "volumes": lambda: costs(10, (128, 128, 128)),
}
REAL = {"real": real}


def rows(data: Path | None = None) -> Iterator[Row]:
    return all_rows(SIMULATED, REAL, data)


if __name__ == "__main__":
    run_parts(__doc__, SIMULATED, REAL, {})
