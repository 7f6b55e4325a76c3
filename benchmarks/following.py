"""Following objects through time: events, identities, what smoothing gains, and coverage along tracks.

The real cine comes from --data: mr/cine/cycle, with mr/cine/contours. One part runs alone as
python -m benchmarks.following PART.
"""

from collections import Counter
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from skimage.draw import polygon2mask

import napari_robust_templates as rt

from .objects import held, shares
from .overlap import dice
from .parts import Row, all_rows, run_parts
from .timing import duration, timed

FIRST_INSTANCE, DIASTOLE, SYSTOLE = 101, 119, 108
STARTS = 8
COLONIES = {
    "plain": {},
    "noisy": {"noise": 0.4},
    "fast": {"speed": 5.0},
    "two blank frames": {"blank": (4, 5)},
    "3-D": {"ndim": 3, "frames": 10, "count": 3, "divisions": 1, "radius": 8.0},
}
NEARLY = 2  # frames by which an event may be early or late


def _followed(seed: int, **options: Any) -> tuple[rt.samples.Colony, rt.Objects]:
    colony = rt.samples.growing_colony(seed=seed, **{"count": 8, "divisions": 2} | options)
    return colony, rt.follow_objects(colony.image, colony.rough, colony.spacing, time_axis=0)


def _with_truth(colony: rt.samples.Colony, result: rt.Objects) -> pd.DataFrame:
    """Each row beside the true cell that most of it lies on; `true_id` is 0 on the background."""
    table, under = result.table, []
    for label, frame in table[["id", "frame"]].to_numpy():
        under.append(np.bincount(colony.labels[frame][result.labels[frame] == label], minlength=1).argmax())
    return table.assign(true_id=under).join(colony.truth, ["true_id", "frame"])


def _tally(colony: rt.samples.Colony, result: rt.Objects) -> Counter[str]:
    """A swap is a track that goes from one cell to another that is not its mother or its daughter."""
    rows, counts = _with_truth(colony, result).query("true_id > 0"), Counter[str]()
    reported = list(result.events.query("event != 'blank'").itertuples())
    for frame, event, label in colony.events.query("event != 'blank'").itertuples(index=False):
        same = [own for own in reported if (own.event, own.id) == (event, label)]
        found = [own for own in same if abs(own.frame - frame) <= NEARLY]
        counts.update({event: 1, f"{event} found": len(found), "false": -len(found)})
    for _, track in rows.groupby("id"):
        for old, new in pairwise(track["true_id"]):
            counts["swaps"] += old not in (new, colony.parents.get(new)) and new != colony.parents.get(old)
    outlined = len(rows.drop_duplicates(["true_id", "frame"]))
    counts.update(false=len(reported), outlined=outlined, cells=len(colony.truth))
    return counts


def events(seeds: int = 8) -> Iterator[Row]:
    for name, options in COLONIES.items():
        counts, movies = Counter[str](), max(seeds // 3, 1) if "ndim" in options else seeds
        for seed in range(movies):
            counts.update(_tally(*_followed(seed, **options)))
        yield {
            "Colonies": f"{name}, {movies}",
            "Divisions found": f"{counts['division found']} of {counts['division']}",
            "Disappearances found": f"{counts['disappearance found']} of {counts['disappearance']}",
            "False events": str(counts["false"]),
            "Identity swaps": str(counts["swaps"]),
            "Cells outlined": f"{counts['outlined'] / counts['cells']:.1%} of {counts['cells']:,}",
        }


def smoothing(seeds: int = 4) -> Iterator[Row]:
    """Separate fits start from the followed outlines, so that both know where each cell is."""
    for noise in (0.1, 0.4, 0.7):
        tables: dict[str, list[pd.DataFrame]] = {"followed and smoothed": [], "each on its own": []}
        for seed in range(seeds):
            colony, result = _followed(seed, count=5, divisions=0, disappearances=0, noise=noise)
            apart = rt.refine_labels(colony.image, result.labels, time_axis=0)
            for own, fitted in zip(tables.values(), (result, apart), strict=True):
                own.append(fitted.table.join(colony.truth, ["id", "frame"], "inner"))
        for name, own in tables.items():
            rows = pd.concat(own)
            errors, misses = rows["area"] / rows["size"] - 1, rows[["centroid_y", "centroid_x"]].to_numpy()
            misses = np.linalg.norm(misses - rows[["y", "x"]].to_numpy(), axis=1)
            yield {
                "Noise": f"{noise:.0%}",
                "Frames": name,
                "Outlines": str(len(rows)),
                "Mean area error": f"{abs(errors).mean():.1%}",
                "Its jump between frames": f"{abs(errors.diff())[rows['frame'] > 0].mean():.1%}",
                "Mean centroid error": f"{misses.mean():.2f} pixels",
            }


def coverage(seeds: int = 6) -> Iterator[Row]:
    """95% intervals. The errors along a track are alike, so the cases count for less than they seem."""
    for noise in (0.1, 0.4):
        hits: dict[str, list[pd.DataFrame]] = {"approximate": [], "sampled": []}
        for seed in range(seeds):
            colony, result = _followed(seed, frames=14, count=5, divisions=1, blank=(3, 11), noise=noise)
            for own, fitted in zip(hits.values(), (result, result.sample(200)), strict=True):
                rows = _with_truth(colony, fitted).query("true_id > 0")
                truths = {"area": rows["size"], "centroid_y": rows["y"], "centroid_x": rows["x"]}
                own.append(held(rows, truths).assign(bridged=rows["verdict"].str.contains("bridged")))
        for name, own in hits.items():
            for bridged, rows in pd.concat(own).groupby("bridged"):
                frames = "bridged" if bridged else "seen"
                yield {"Noise": f"{noise:.0%}", "Frames": frames, "Intervals": name} | shares(rows)


def _cavity(data: Path, instance: int, shape: tuple[int, ...]) -> np.ndarray:
    path = data / f"mr/cine/contours/IM-0001-{instance:04}-icontour-manual.txt"
    return polygon2mask(shape, np.loadtxt(path)[:, ::-1])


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
        scores.append(
            [*map(dice, masks, truths.values(), strict=True), lost, result.table["ok"].mean(), seconds]
        )
        yield row(f"{offset:.2f} radii off, × {scale:.2f}", np.array(scores[-1]))
    yield row("Mean", np.mean(scores, 0))
    still = dice(full, emptied)
    yield row("The end-diastolic tracing, unmoved", np.array([1, still, 0, 0, 0])) | {
        "Frames ok": "",
        "Time": "",
    }


SIMULATED = {"events": events, "smoothing": smoothing, "coverage": coverage}
REAL = {"ventricle": ventricle}


def rows(data: Path | None = None) -> Iterator[Row]:
    return all_rows(SIMULATED, REAL, data)


if __name__ == "__main__":
    run_parts(__doc__, SIMULATED, REAL, {})
