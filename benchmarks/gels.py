"""Simulated gel experiments against their truth: spots, volumes, absent proteins and fold changes."""

from collections.abc import Iterator

import numpy as np
from scipy.spatial import KDTree

from napari_robust_templates.gels.experiment import match_gels
from napari_robust_templates.samples.gels import gel_experiment

from .timing import duration, timed

# Replicates in each group, proteins, the gels' shape, and how many experiments to pool.
CASES = [
    (3, 250, (384, 448), 8),
    (6, 250, (384, 448), 4),
    (3, 800, (384, 448), 8),
    (3, 2000, (1200, 1400), 1),
]


def _scores(seed: int, replicates: int, proteins: int, shape: tuple[int, int]) -> dict[str, np.ndarray]:
    truth = gel_experiment(seed, replicates, proteins, shape)
    result, seconds = timed(lambda: match_gels(list(truth.gels), samples=truth.samples))
    places, spots = result.warps[0].inverse(truth.positions[0]), result.spots[["row", "col"]].to_numpy()
    distance, nearest = KDTree(spots).query(places)
    found = distance < 1.5
    rows, volumes, true = nearest[found], truth.volumes.T[found], 2 ** truth.log2_fold_changes[found]
    measured = np.column_stack([result.pick_list(name).volume for name in result.names])[rows]
    present, table = result.present.to_numpy()[rows] > 0.5, result.fold_changes()
    # Intervals and q-values speak of spots, and a spot may hold several proteins.
    pooled, called = truth.spot_fold_changes(result.warps[0](spots)), table.q_value.to_numpy() < 0.05
    covered = (table.fold_change_low < pooled) & (pooled < table.fold_change_high)
    right_way = np.sign(table.fold_change - 1) == np.sign(pooled - 1)
    return {
        "Warp error, pixels": np.linalg.norm(result.warp(truth.positions[0]) - truth.positions[1], axis=1),
        "Median volume error": abs(measured[volumes > 0] / volumes[volumes > 0] - 1),
        "Proteins found": found,
        "False spots": KDTree(places).query(spots)[0] > 3,
        "Absent called absent": ~present[volumes == 0],
        "Present called present": present[volumes > 0],
        "95% intervals cover": covered[(pooled > 0) & np.isfinite(pooled)],
        "Changes found at q < 0.05": called[rows][true != 1],
        "False discoveries": ~right_way[called],
        "Unchanged proteins in those spots": true[called[rows]] == 1,
        "Time": np.array([seconds]),
    }


def rows() -> Iterator[dict[str, str]]:
    match_gels(list(gel_experiment(0, 1).gels))
    for replicates, proteins, shape, count in CASES:
        runs = [_scores(100 + seed, replicates, proteins, shape) for seed in range(count)]
        pooled = {name: np.concatenate([run[name] for run in runs]) for name in runs[0]}
        yield {
            "Gels": f"{2 * replicates} of {shape[0]} × {shape[1]}",
            "Proteins": str(proteins),
            "Time": duration(float(np.median(pooled.pop("Time")))),
            "Warp error, pixels": f"{pooled.pop('Warp error, pixels').mean():.2f}",
            "Median volume error": f"{np.median(pooled.pop('Median volume error')):.1%}",
        } | {name: f"{values.mean():.1%}" for name, values in pooled.items()}
