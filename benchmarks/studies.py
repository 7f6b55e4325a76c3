"""Batches: their overhead, the gain from a second worker, and memory against the number of files."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil
import tifffile

import napari_robust_templates as rt

from .parts import Row, all_rows, run_parts
from .timing import duration, timed

COMMAND = Path(sys.executable).with_name("robust-templates")
ONE_THREAD = os.environ | {f"{library}_NUM_THREADS": "1" for library in ("NUMBA", "OMP", "OPENBLAS")}
LOOP = """
import glob, time, napari_robust_templates as rt

def one(name):
    return rt.refine_labels(rt.read_image(name), rt.read_image(name.replace(".tif", "_labels.tif"))).table

names = sorted(glob.glob("*[0-9].tif"))
one(names[0])
began = time.perf_counter()
for name in names:
    one(name)
print(time.perf_counter() - began)
"""


def _fields(folder: str, files: int, nuclei: int) -> None:
    for number in range(files):
        field = rt.samples.nuclei_field(nuclei, seed=number)
        tifffile.imwrite(f"{folder}/{number}.tif", field.image.astype(np.float32))
        tifffile.imwrite(f"{folder}/{number}_labels.tif", field.rough.astype(np.uint16))


def _batch(folder: str, workers: int) -> int:
    """The peak memory of the command with its workers."""
    shutil.rmtree(f"{folder}/out", ignore_errors=True)
    flags = ["--labels", "{stem}_labels.tif", "--out", "out", "--workers", str(workers), "--quiet"]
    command, peak = [COMMAND, "refine-labels", "*.tif", *flags], 0
    with psutil.Popen(
        command, cwd=folder, env=ONE_THREAD, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    ) as run:
        while run.poll() is None:
            with suppress(psutil.Error):
                peak = max(peak, sum(own.memory_info().rss for own in (run, *run.children(True))))
            time.sleep(0.5)
    if run.returncode:
        raise RuntimeError("the batch failed")
    return peak


def _turn(folder: str) -> list[float]:
    loop = float(subprocess.check_output([sys.executable, "-c", LOOP], cwd=folder, env=ONE_THREAD))
    return [loop, *(timed(_batch, folder, workers)[1] for workers in (1, 2))]


def speed() -> Iterator[Row]:
    """The command's whole time, beside a warm loop that reads, fits and tables, and writes nothing.

    Each is the better of two turns, since a shared machine's speed drifts by more than the overhead.
    """
    for files, nuclei in ((60, 120), (100, 10)):
        with tempfile.TemporaryDirectory() as folder:
            _fields(folder, files, nuclei)
            loop, one, two = np.min([_turn(folder) for _ in range(2)], 0)
        yield {
            "Files × nuclei": f"{files} × {nuclei}",
            "The loop": duration(loop),
            "One worker": duration(one),
            "Overhead": f"{one / loop - 1:.0%}",
            "Two workers": f"{duration(two)}; {one / two:.2f}×",
        }


def memory() -> Iterator[Row]:
    for files in (100, 1000):
        with tempfile.TemporaryDirectory() as folder:
            _fields(folder, files, 5)
            peak, seconds = timed(_batch, folder, 2)
        yield {"Files": f"{files:,}", "Time": duration(seconds), "Peak memory": f"{peak / 2**20:.0f} MiB"}


SIMULATED = {"speed": speed, "memory": memory}


def rows() -> Iterator[Row]:
    return all_rows(SIMULATED, {}, None)


if __name__ == "__main__":
    run_parts(__doc__, SIMULATED, {}, {})
