"""Accuracy, time and peak memory of a match against the number of points. Unix only."""

import resource
import sys
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np

import napari_robust_templates as rt
from tests.matching.scatter import scatter

from .timing import duration, timed

COUNTS = (1000, 10_000, 100_000, 1_000_000)
MISSING = 0.1


def _measure(count: int, ndim: int) -> dict[str, str]:
    rt.match_points(*scatter(4000, ndim).sets)  # loads the kernels
    truth = scatter(round(count / (1 - MISSING)), ndim, missing=MISSING)
    runs = [timed(rt.match_points, *truth.sets) for _ in range(5 if count <= 10_000 else 1)]
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return {
        "Points in each set": f"{count:,}, {ndim}-D",
        "F1": f"{truth.f1(runs[0][0]):.3f}",
        "Verdict": "ok" if runs[0][0].verdict.ok else "not ok",
        "Time": duration(float(np.median([seconds for _, seconds in runs]))),
        "The process's peak memory": f"{peak / 2**20:,.0f} MiB",
    }


def rows() -> Iterator[dict[str, str]]:
    for ndim in (2, 3):
        for count in COUNTS:
            # The peak is a whole process's, so each case has a new one.
            with ProcessPoolExecutor(1, get_context("forkserver")) as process:
                yield process.submit(_measure, count, ndim).result()
