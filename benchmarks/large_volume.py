"""refine_labels on an OME-Zarr volume four times larger than a memory cap. It needs Linux, and 8 GiB of disk.

The kernel enforces the cap on each process (RLIMIT_DATA), and the sum over the fit and its workers is
measured. Neither counts pages of files, which the kernel drops when it needs room.
"""

import json
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import suppress
from itertools import product
from pathlib import Path

import numpy as np
import psutil
import zarr
from scipy import ndimage

import napari_robust_templates as rt

from .parts import Row, run_parts
from .timing import duration, timed

CAP = 2**30  # bytes
SHAPE, CHUNKS = (512, 2048, 2048), (64, 64, 64)  # of uint16
CELL = (128, 256, 256)  # each holds one nucleus, at a corner where eight chunks meet
RADII = np.array([14.0, 18.0, 22.0])  # voxels
STEP = 0.25  # µm


def _pyramid(group: zarr.Group) -> zarr.Array:
    level = {"path": "0", "coordinateTransformations": [{"type": "scale", "scale": [STEP] * 3}]}
    axes = [{"name": name, "type": "space", "unit": "micrometer"} for name in "zyx"]
    group.attrs["ome"] = {"version": "0.5", "multiscales": [{"axes": axes, "datasets": [level]}]}
    return group.create_array("0", shape=SHAPE, chunks=CHUNKS, dtype="uint16", dimension_names=list("zyx"))


def write_volume(path: Path) -> int:
    """Noise everywhere, so that no chunk is empty; the labels are too small. Returns how many nuclei."""
    root = zarr.open_group(path, mode="w")
    root.create_group("labels").attrs["ome"] = {"version": "0.5", "labels": ["rough"]}
    image, labels = _pyramid(root), _pyramid(root.create_group("labels/rough"))
    offsets = np.ogrid[tuple(slice(-side // 2, side // 2) for side in CELL)]
    distance = np.sqrt(sum((offset / radius) ** 2 for offset, radius in zip(offsets, RADII, strict=True)))
    clean = 100 + 100 * ndimage.gaussian_filter((distance < 1).astype(np.float32), 1.2)
    rng, rough = np.random.default_rng(0), (distance < 0.8).astype(np.uint16)
    noise = rng.normal(0, 15, 2 * clean.size).astype(np.float32)
    corners = list(product(*(range(0, size, side) for size, side in zip(SHAPE, CELL, strict=True))))
    for label, corner in enumerate(corners, 1):
        box = tuple(slice(first, first + side) for first, side in zip(corner, CELL, strict=True))
        own = noise[rng.integers(clean.size) :][: clean.size].reshape(CELL)
        image[box], labels[box] = (clean + own).astype(np.uint16), rough * np.uint16(label)
    return len(corners)


def print_costs(path: str) -> None:
    """In a new process, under the cap."""
    image, labels = rt.read_image(path), rt.read_image(f"{path}/labels/rough")
    with suppress(MemoryError):
        np.empty(CAP, np.uint8)
        raise SystemExit("The cap is not enforced on this machine.")
    result, fitting = timed(rt.refine_labels, image, labels)
    table, tabling = timed(getattr, result, "table")
    saved, saving = timed(result.save, Path(path).with_name("result.npz"))
    painted, painting = timed(getattr, result, "labels")
    assert painted.shape == SHAPE and painted[tuple(side // 2 for side in CELL)] == 1
    errors = table["volume"] / (4 / 3 * np.pi * np.prod(RADII * STEP)) - 1
    row = {"Fit": duration(fitting), "Table": duration(tabling), "Labels": duration(painting)}
    row |= {"Save": f"{duration(saving)}, {saved.stat().st_size / 2**20:,.0f} MiB"}
    row |= {"Ok": f"{table['ok'].mean():.0%}", "Verdict": "ok" if result.verdict else "not ok"}
    print(json.dumps(row | {"Worst error in volume": f"{errors.abs().max():.1%}"}))


def _held(process: psutil.Process) -> int:
    """Bytes that it and its workers hold, pages of files aside."""
    total = 0
    with suppress(psutil.NoSuchProcess):
        for own in (process, *process.children(recursive=True)):
            memory = own.memory_info()
            total += memory.rss - memory.shared
    return total


def _capped() -> None:
    resource.setrlimit(resource.RLIMIT_DATA, (CAP, CAP))


def costs() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        count = write_volume(path := Path(folder, "volume.ome.zarr"))
        program = f"from benchmarks.large_volume import print_costs; print_costs({str(path)!r})"
        child = psutil.Popen([sys.executable, "-c", program], stdout=subprocess.PIPE, preexec_fn=_capped)
        peak = 0
        while child.poll() is None:
            peak = max(peak, _held(child))
            time.sleep(0.05)
        if child.returncode:
            raise RuntimeError(f"The fit failed under the cap, with exit code {child.returncode}.")
        yield {
            "Volume": f"{' × '.join(f'{size:,}' for size in SHAPE)}, {2 * np.prod(SHAPE) / 2**30:.0f} GiB",
            "Nuclei": str(count),
            "Cap": f"{CAP / 2**20:,.0f} MiB",
            "Peak, with workers": f"{peak / 2**20:,.0f} MiB",
        } | json.loads(child.stdout.readline())


def rows() -> Iterator[Row]:
    if sys.platform == "linux":
        yield from costs()


if __name__ == "__main__":
    run_parts(__doc__, {"costs": costs}, {}, {})
