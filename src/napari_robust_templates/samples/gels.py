"""A simulated 2-D electrophoresis experiment, with the truth that made it."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from ..core.errors import Array
from ..io.scan import Axis, Scan

if TYPE_CHECKING:
    import pandas as pd

_WHITE, _NOISE = 60_000, 250
_WIDTH = 2.1  # a typical spot's standard deviation, in pixels


@dataclass(frozen=True, eq=False)
class GelExperiment:
    gels: tuple[Scan, ...]
    samples: "pd.DataFrame"
    positions: Array  # (gels, proteins, 2)
    volumes: Array  # (gels, proteins), grey levels × pixels; 0 where a protein is absent
    log2_fold_changes: Array  # (proteins,) treated over control; infinite where one group lacks it
    typical_volumes: Array  # (2, proteins) control and treated, before any variation between gels

    def spot_fold_changes(self, spots: Array) -> Array:
        """The true fold changes of spots found at these positions on the first gel.

        Proteins that lie too close to be told apart share a spot, and it changes as their sum does. Each
        counts towards its nearest spot, if that is within two widths. A spot with no protein is unchanged.
        """
        from scipy.spatial import KDTree

        distance, nearest = KDTree(spots).query(self.positions[0])
        held = self.typical_volumes * (distance < 2 * _WIDTH)
        control, treated = (np.bincount(nearest, group, len(spots)) for group in held)
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.where(control == treated, 1.0, treated / control)


def gel_experiment(
    seed: int = 0, replicates: int = 3, proteins: int = 250, shape: tuple[int, int] = (384, 448)
) -> GelExperiment:
    """Control and treated gels, run in two batches: dark spots on an uneven ground, with streaks.

    A tenth of the proteins change two- to fourfold, and one in twenty is absent from one group. Spots
    overlap at random, the strongest saturate, and each gel has its own distortion and loading.
    """
    import pandas as pd

    rng = np.random.default_rng(seed)
    places = rng.uniform(0.1, 0.9, (proteins, 2)) * shape
    levels = rng.normal(np.log(9000), 0.9, proteins)
    widths = _WIDTH * np.exp(0.12 * (levels - levels.mean())[:, None] + rng.normal(0, 0.1, (proteins, 2)))
    kind, sign = rng.random(proteins), rng.choice([-1, 1], proteins)
    changes = sign * np.select([kind < 0.1, kind < 0.15], [rng.uniform(1, 2, proteins), np.inf], 0)
    variation = 0.15 * np.sqrt(8 / rng.chisquare(8, proteins))
    batches = rng.normal(0, 0.15, (2, proteins))
    gels, rows, positions, volumes = [], [], [], []
    for group, side in (("control", -1), ("treated", 1)):
        for replicate in range(replicates):
            batch = replicate % 2 if replicates > 2 else 0
            log_heights = levels + np.log(2) * np.minimum(side * changes, 0) + batches[batch]
            heights = np.exp(log_heights + rng.normal(0, variation) + rng.normal(0, 0.2))
            moved = _distorted(places, shape, rng)
            spread = widths * np.exp(rng.normal(0, 0.04, widths.shape) + rng.normal(0, 0.04))
            name = f"{group} {replicate + 1}"
            gels.append(
                Scan.from_axes(_scanned(moved, spread, heights, shape, rng), name, [Axis("y"), Axis("x")])
            )
            rows.append((name, group, replicate + 1, "AB"[batch]))
            positions.append(moved)
            volumes.append(2 * np.pi * heights * spread.prod(1))
    samples = pd.DataFrame(rows, columns=["gel", "group", "replicate", "batch"])
    typical = 2 * np.pi * np.exp(levels) * widths.prod(1) * 2 ** np.minimum([-changes, changes], 0)
    return GelExperiment(tuple(gels), samples, np.array(positions), np.array(volumes), changes, typical)


def _distorted(places: Array, shape: tuple[int, int], rng: np.random.Generator) -> Array:
    unit = places / shape - 0.5
    waves = np.sin(unit @ rng.normal(0, 4, (2, 6)) + rng.uniform(0, 2 * np.pi, 6))
    shift = (
        rng.normal(0, 0.012, 2) + unit @ rng.normal(0, 0.025, (2, 2)) + waves @ rng.normal(0, 0.006, (6, 2))
    )
    return np.asarray(places + shift * shape + rng.normal(0, 0.2, places.shape))


def _scanned(
    places: Array, widths: Array, heights: Array, shape: tuple[int, int], rng: np.random.Generator
) -> Array:
    def gaussians(centres: Array, spreads: Array, tops: Array) -> Array:
        down, across = (
            np.exp(-(((np.arange(shape[axis])[:, None] - centres[:, axis]) / spreads[:, axis]) ** 2) / 2)
            for axis in range(2)
        )
        return np.asarray(down * tops @ across.T)

    ground = gaussians(
        rng.random((5, 2)) * shape, rng.uniform(0.2, 0.5, (5, 2)) * shape, rng.uniform(0, 4000, 5)
    )
    lines = np.tile([[1.5, 0.2 * shape[1]], [0.2 * shape[0], 1.5]], (3, 1))
    streaks = gaussians(places[rng.integers(len(places), size=6)], lines, rng.uniform(1000, 4000, 6))
    stain = gaussians(places, widths, heights) + ground + streaks + rng.normal(0, _NOISE, shape)
    return np.asarray(np.rint(_WHITE - stain).clip(0, 65_535).astype(np.uint16))
