"""Robust fits and alignment: speed beside peers, error against the outliers' share, calibration and size.

Real data come from --data: robust/tables/ and robust/adelaide/. One part runs alone as
python -m benchmarks.geometry PART.
"""

import json
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
from numpy.linalg import eig
from scipy import ndimage, optimize
from skimage import data as pictures
from skimage import measure

import napari_robust_templates as rt

from .parts import Row, all_rows, run_parts
from .timing import duration, timed

NOISE = 0.5
RADII = {"circle": (30, 30), "ellipse": (20, 40)}
METHODS = (
    *("least_squares", "m", "gm", "l1", "student_t", "lmeds", "lts", "s", "mm", "cm"),
    *("ransac", "msac", "mlesac", "hough", "ppht", "auto"),
)


def _spoiled(clean: np.ndarray, share: float, rng: np.random.Generator) -> np.ndarray:
    points, wrong = clean + rng.normal(0, NOISE, clean.shape), round(share * len(clean))
    points[:wrong] = rng.uniform(0, 100, (wrong, 2))
    return points


def round_points(kind: str, count: int, share: float, seed: int) -> np.ndarray:
    rng = np.random.default_rng(seed)
    turns = rng.uniform(0, 2 * np.pi, count)
    return _spoiled(50 + np.column_stack([np.sin(turns), np.cos(turns)]) * RADII[kind], share, rng)


def _median_run(method: Callable[..., float], cases: list) -> tuple[float, float]:
    method(cases[0])
    return np.median([timed(method, case) for case in cases], 0)


def _our_centre(kind: str, points: np.ndarray) -> float:
    return np.hypot(*rt.fit_primitive(points, kind).coefficients[:2] - 50)


def their_centre(kind: str, points: np.ndarray) -> float:
    """It is told the threshold, and stops at the confidence that we do."""
    model, size = (measure.CircleModel, 3) if kind == "circle" else (measure.EllipseModel, 5)
    # Its ellipse fails on the complex numbers that NumPy's eig now always returns.
    with patch("numpy.linalg.eig", lambda matrix: tuple(own.real for own in eig(matrix))):
        found = measure.ransac(
            points, model, size, 2.5 * NOISE, max_trials=5000, stop_probability=0.999, rng=0
        )[0]
    return np.hypot(*np.asarray(found.center) - 50)


def _compared(name: str, ours: tuple[float, float], theirs: tuple[float, float]) -> Row:
    return {
        "Job": name,
        "Error; time": f"{ours[0]:.3f}; {duration(ours[1])}",
        "The peer": f"{theirs[0]:.3f}; {duration(theirs[1])}",
        "Speed": f"{theirs[1] / ours[1]:.1f}×",
    }


def peers() -> Iterator[Row]:
    """Medians. The error is that of the centre, or the largest of the coefficients'."""
    from statsmodels.robust.resistant_linear_model import RLMDetSMM

    warnings.simplefilter("ignore")
    for kind, count, share, runs in (
        ("circle", 500, 0.5, 7),
        ("circle", 500, 0.8, 7),
        ("circle", 50_000, 0.8, 3),
        ("ellipse", 200, 0.4, 3),
    ):
        cases = [round_points(kind, count, share, seed) for seed in range(runs)]
        both = (_median_run(partial(own, kind), cases) for own in (_our_centre, their_centre))
        yield _compared(f"{kind.capitalize()}, {count:,} points, {share:.0%} outliers", *both)
    for count in (200, 5000):
        cases = [np.random.default_rng(seed).normal(size=(count, 5)) for seed in range(5)]
        for case in cases:
            case[: count // 5, -1] += 10
        ours = _median_run(lambda own: abs(rt.regress(own[:, :-1], own[:, -1]).coefficients).max(), cases)
        theirs = _median_run(
            lambda own: abs(RLMDetSMM(own[:, -1], np.c_[np.ones(len(own)), own[:, :-1]]).fit().params).max(),
            cases,
        )
        yield _compared(f"MM, {count:,} rows of 4 predictors", ours, theirs)


def breakdown() -> Iterator[Row]:
    """A line of 400 points, off the middle of the clutter. The median error at its ends, over 5 sets."""
    ends = np.array([[10.0, 0.0], [45.0, 100.0]])
    for method in METHODS:
        row = {"Method": method}
        for share in (0, 0.2, 0.4, 0.6, 0.8, 0.9):
            sets = [
                _spoiled(np.linspace(*ends, 400)[rng.permutation(400)], share, rng)
                for rng in map(np.random.default_rng, range(5))
            ]
            errors = [abs(rt.fit_primitive(points, "line", method).distances(ends)).max() for points in sets]
            row[f"{share:.0%}"] = f"{np.median(errors):.2f}"
        yield row


def coverage() -> Iterator[Row]:
    """Of a circle's centre and radius, in 100 sets; and how many of 100 sets of noise hold a structure."""
    for method, count, share in (
        ("auto", 20, 0),
        ("auto", 200, 0.3),
        ("auto", 300, 0.8),
        ("mm", 200, 0.3),
        ("ransac", 200, 0.3),
    ):
        tables = [
            rt.fit_primitive(round_points("circle", count, share, seed), "circle", method).table
            for seed in range(100)
        ]
        held = np.mean([(own.low < [50, 50, 30]) & (own.high > [50, 50, 30]) for own in tables])
        yield {
            "Method": method,
            "Points": str(count),
            "Outliers": f"{share:.0%}",
            "95% intervals cover": f"{held:.0%}",
        }
    for kind, columns in (("line", 2), ("circle", 2), ("affine", 4), ("fundamental", 4)):
        sets = [np.random.default_rng(seed).uniform(0, 100, (200, columns)) for seed in range(50)]
        yield {
            "Kind": kind,
            "Of 50 sets of noise, with one": str(
                sum(rt.find_structures(own, kind).labels.any() for own in sets)
            ),
        }


def sizes() -> Iterator[Row]:
    rt.fit_primitive(round_points("ellipse", 100, 0.5, 0), "ellipse")
    for count in (10_000, 100_000, 1_000_000):
        points = round_points("ellipse", count, 0.5, 0)
        times = (timed(call, points, "ellipse")[1] for call in (rt.fit_primitive, rt.find_structures))
        yield {"Points": f"{count:,}"} | dict(
            zip(("One ellipse", "Every ellipse"), map(duration, times), strict=True)
        )


def alignment() -> Iterator[Row]:
    """A photograph, turned and shifted, under uneven light and a highlight; the error at its corners."""
    rng, angle = np.random.default_rng(0), np.radians(6)
    back = np.array([[np.cos(angle), -np.sin(angle), 12], [np.sin(angle), np.cos(angle), -20], [0, 0, 1]])
    for side in (256, 512, 2048):
        source = ndimage.zoom(pictures.camera().astype(float), side / 512)
        target = ndimage.affine_transform(source, back, mode="reflect") * np.linspace(0.6, 1.3, side)
        target[side // 3 : side // 2, side // 3 : side // 2] = 255
        images = [own + rng.normal(0, 4, own.shape) for own in (source, target)]
        found, seconds = min((timed(rt.align_images, *images) for _ in range(2)), key=lambda run: run[1])
        corners = np.array([[0, 0, side, side], [0, side, 0, side], [1, 1, 1, 1]])
        error = np.hypot(*((found.matrix @ back - np.eye(3)) @ corners)[:2]).mean()
        yield {"Image": f"{side}²", "Error, pixels": f"{error:.3f}", "Time": duration(seconds)}


def published(data: Path) -> Iterator[Row]:
    """The trimmed sum of squares, over that of robustbase's best subset."""
    for name, fits in json.loads((data / "robust/tables/published_fits.json").read_text()).items():
        table = pd.read_csv(data / f"robust/tables/{name}.csv").to_numpy(float)
        squares = np.sort(rt.regress(table[:, :-1], table[:, -1], "lts").residuals ** 2)[: fits["LTS"]["h"]]
        yield {"Data": name, "LTS": f"{squares.sum() / fits['LTS']['derived_raw_sum_of_squares']:.4f}"}


def _misclassified(found: np.ndarray, truth: np.ndarray) -> float:
    shared = pd.crosstab(found, truth).reindex(range(found.max() + 1), fill_value=0)
    shared = shared.reindex(columns=range(truth.max() + 1), fill_value=0).to_numpy()
    right = shared[1:, 1:][optimize.linear_sum_assignment(shared[1:, 1:], maximize=True)].sum()
    return 1 - (right + shared[0, 0]) / len(truth)


def adelaide(data: Path) -> Iterator[Row]:
    for kind in ("homography", "fundamental"):
        tables = [
            pd.read_csv(path).to_numpy(float) for path in sorted(data.glob(f"robust/adelaide/{kind}/*.csv"))
        ]
        runs = [timed(rt.find_structures, table[:, [1, 0, 3, 2]], kind) for table in tables]
        pairs = [
            (found.labels, table[:, -1].astype(int)) for (found, _), table in zip(runs, tables, strict=True)
        ]
        yield {
            "Kind": kind,
            "Misclassified": f"{np.mean([_misclassified(*pair) for pair in pairs]):.1%}",
            "Count right": f"{sum(found.max() == truth.max() for found, truth in pairs)} of {len(pairs)}",
            "Median time": duration(np.median([seconds for _, seconds in runs])),
        }


SIMULATED = {own.__name__: own for own in (peers, breakdown, coverage, sizes, alignment)}
REAL = {"published": published, "adelaide": adelaide}


def rows(data: Path | None = None) -> Iterator[Row]:
    return all_rows(SIMULATED, REAL, data)


if __name__ == "__main__":
    run_parts(__doc__, SIMULATED, REAL, {})
