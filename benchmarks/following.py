"""Following objects through time.

The real cine comes from --data: mr/cine/cycle, with mr/cine/contours. One part runs alone as
python -m benchmarks.following PART.
"""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from skimage.draw import polygon2mask

import napari_robust_templates as rt

from .parts import Row, all_rows, run_parts
from .timing import duration, timed

FIRST_INSTANCE, DIASTOLE, SYSTOLE = 101, 119, 108
STARTS = 8


def _cavity(data: Path, instance: int, shape: tuple[int, ...]) -> np.ndarray:
    path = data / f"mr/cine/contours/IM-0001-{instance:04}-icontour-manual.txt"
    return polygon2mask(shape, np.loadtxt(path)[:, ::-1])


def _dice(first: np.ndarray, second: np.ndarray) -> float:
    return float(2 * (first & second).sum() / (first.sum() + second.sum()))


def ventricle(data: Path) -> Iterator[Row]:
    """Each start is a circle up to a fifth of the radius off centre, and up to a fifth too small or large."""
    cine = np.squeeze(rt.read_image(data / "mr/cine/cycle").data)
    truths = {at - FIRST_INSTANCE: _cavity(data, at, cine.shape[1:]) for at in (DIASTOLE, SYSTOLE)}
    (first, full), (_, emptied) = truths.items()
    centre, radius = np.argwhere(full).mean(0), np.sqrt(full.sum() / np.pi)
    rng, scores = np.random.default_rng(0), []

    def follow(start: rt.Template) -> rt.Objects:
        return rt.follow_objects(cine, start, time_axis=0, frame=first, motion="periodic")

    def row(name: str, values: np.ndarray) -> Row:
        return {
            "Left ventricle, start": name,
            "Dice at end-diastole": f"{values[0]:.3f}",
            "Dice at end-systole": f"{values[1]:.3f}",
            "Area lost": f"{values[2]:.0%} (traced: {1 - emptied.sum() / full.sum():.0%})",
            "Frames ok": f"{values[3]:.0%}",
            "Time": duration(values[4]),
        }

    for _ in range(STARTS):
        angle, offset, scale = rng.uniform((0, 0, 0.8), (2 * np.pi, 0.2, 1.2))
        moved = centre + offset * radius * np.array([np.sin(angle), np.cos(angle)])
        result, seconds = timed(follow, rt.Template.circle(moved, scale * radius))
        masks = [result.labels[frame] > 0 for frame in truths]
        lost = 1 - masks[1].sum() / masks[0].sum()
        scores.append([*map(_dice, masks, truths.values()), lost, result.table["ok"].mean(), seconds])
        yield row(f"{offset:.2f} radii off, × {scale:.2f}", np.array(scores[-1]))
    yield row("Mean", np.mean(scores, 0))
    still = _dice(full, emptied)
    yield row("The end-diastolic tracing, unmoved", np.array([1, still, 0, 0, 0])) | {
        "Frames ok": "",
        "Time": "",
    }


SIMULATED = {}
REAL = {"ventricle": ventricle}


def rows(data: Path | None = None) -> Iterator[Row]:
    return all_rows(SIMULATED, REAL, data)


if __name__ == "__main__":
    run_parts(__doc__, SIMULATED, REAL, {})
