"""The left ventricle: errors against the truth, and how often 95% intervals hold it.

The real stack comes from --data: mr/cine. One part runs alone as python -m benchmarks.ventricles PART.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from skimage.draw import polygon2mask

import napari_robust_templates as rt
from napari_robust_templates.samples.short_axis import short_axis_cine

from .overlap import dice
from .parts import Row, all_rows, run_parts
from .timing import duration, timed

SEEDS, FRAMES = range(100, 120), 12
KINDS: dict[str, dict[str, Any]] = {
    "Default": {},
    "Noise 15%": {"noise": 0.15},
    "Strong shading": {"shading": 0.6},
    "2.2 mm pixels": {"pixel": 2.2},
}
MEASURES = {
    "EDV": "end_diastolic_volume",
    "ESV": "end_systolic_volume",
    "EF": "ejection_fraction",
    "Mass": "mass",
}
INSTANCES = range(219, 58, -20)  # the reader puts the apex first
FIRST_INSTANCE, DIASTOLE, SYSTOLE = 101, 119, 108
# Name: the centre and radius in pixels, the slice, the axes to flip, and noise as a share of the blood.
STARTS = {
    "Centred": ((137, 129), 16, 4, (), 0),
    "Small, off centre": ((133, 133), 11, 5, (), 0),
    "Large, off centre": ((140, 125), 24, 3, (), 0),
    "Near the base": ((136, 132), 18, 7, (), 0),
    "Near the apex": ((140, 130), 12, 1, (), 0),
    "Order reversed": ((137, 129), 16, 4, (0,), 0),
    "Mirrored": ((137, 129), 16, 4, (2,), 0),
    "Noise 10%": ((137, 129), 16, 4, (), 0.1),
    "Noise 20%": ((137, 129), 16, 4, (), 0.2),
}


def simulated() -> Iterator[Row]:
    """Each measure's mean error ± its standard deviation, and the share of intervals that hold the truth."""
    for name, kind in KINDS.items():
        errors, held, ok, dices, seconds = [], [], [], [], []
        for seed in SEEDS:
            heart = short_axis_cine(seed, FRAMES, **kind)
            result, taken = timed(rt.measure_ventricle, heart.scan, heart.start)
            table = result.table.loc[list(MEASURES.values())]
            truth = np.array([getattr(heart, measure) for measure in MEASURES.values()])
            errors.append(table.estimate - truth)
            held.append((table.low <= truth) & (truth <= table.high))
            dices.append([dice(result.labels == k, heart.labels == k) for k in (1, 2)])
            ok.append(result.verdict.ok)
            seconds.append(taken)
        columns = zip(MEASURES, np.transpose(errors), np.transpose(held), strict=True)
        yield {
            "Simulated": name,
            **{key: f"{e.mean():+.1f} ± {e.std():.1f}, {h.mean():.0%}" for key, e, h in columns},
            "Dice, cavity and wall": ", ".join(f"{own:.2f}" for own in np.mean(dices, 0)),
            "Ok": f"{sum(ok)} of {len(ok)}",
            "Ok but missed": str((ok & ~np.all(held, 1)).sum()),
            "Time": duration(float(np.median(seconds))),
        }


def _traced(folder: Path, instance: int, wall: str, pixel: float) -> tuple[np.ndarray, float]:
    """A tracing's mask and its area."""
    x, y = np.loadtxt(folder / f"contours/IM-0001-{instance:04d}-{wall}contour-manual.txt").T
    area = abs(x @ np.roll(y, 1) - y @ np.roll(x, 1)) / 2 * pixel**2
    return polygon2mask((256, 256), np.column_stack([y, x])), area


def _against(row: Any, truth: float) -> str:
    return f"{row.estimate:.0f} ({row.low:.0f} to {row.high:.0f}); traced {truth:.0f}"


def _measured(scan: Any, case: tuple[Any, ...], **axes: Any) -> tuple[Any, np.ndarray]:
    """The result, and its labels in the scan's own orientation."""
    centre, radius, _, flips, noise = case
    data, pixel = scan.data, scan.scale[-1]
    blood = np.median(data[4, 130:145, 122:137])
    data = np.flip(data + np.random.default_rng(0).normal(0, noise * blood, data.shape), flips)
    centre = np.where(np.isin([1, 2], flips), 255 - np.array(centre), centre)
    spacing = scan.scale if "slice_axis" in axes else pixel
    result = rt.measure_ventricle(
        data, rt.Template.circle(centre * pixel, radius * pixel), spacing, unit="mm", **axes
    )
    return result, np.flip(result.labels, flips)


def real(data: Path) -> Iterator[Row]:
    folder = data / "mr/cine"
    stack, cycle = rt.read_image(folder / "diastole"), rt.read_image(folder / "cycle")
    gap, pixel = stack.scale[:2]
    (inner, cavity), (outer, heart) = (
        map(np.array, zip(*(_traced(folder, n, wall, pixel) for n in INSTANCES), strict=True))
        for wall in "io"
    )
    for name, case in STARTS.items():
        result, labels = _measured(stack, case, slice_axis=0, slice=case[2])
        yield {
            "Real stack": name,
            "Cavity Dice": f"{dice(labels == 1, inner):.3f}",
            "Wall Dice": f"{dice(labels == 2, outer & ~inner):.3f}",
            "EDV, mL": _against(result.table.loc["volume"], gap * cavity.sum() / 1000),
            "Mass, g": _against(result.table.loc["mass"], 1.05 * gap * (heart - cavity).sum() / 1000),
            "Verdict": str(result.verdict).split(",")[0],
        }
    (full, most), (empty, least) = (_traced(folder, n, "i", pixel) for n in (DIASTOLE, SYSTOLE))
    for name, case in STARTS.items():
        result, labels = _measured(cycle, case, time_axis=0)
        yield {
            "Real cycle": name,
            "Dice at ED": f"{dice(labels[DIASTOLE - FIRST_INSTANCE] == 1, full):.3f}",
            "Dice at ES": f"{dice(labels[SYSTOLE - FIRST_INSTANCE] == 1, empty):.3f}",
            "Area change, %": _against(result.table.loc["fractional_area_change"], 100 * (1 - least / most)),
            "Verdict": str(result.verdict).split(".")[0],
        }


SIMULATED, REAL = {"simulated": simulated}, {"real": real}


def rows(data: Path | None = None) -> Iterator[Row]:
    return all_rows(SIMULATED, REAL, data)


if __name__ == "__main__":
    run_parts(__doc__, SIMULATED, REAL, {})
