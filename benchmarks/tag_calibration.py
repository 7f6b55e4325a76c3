"""How often 95% intervals of strain hold the simulator's truth, whatever the verdict."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from napari_robust_templates.posterior.summaries import interval
from napari_robust_templates.samples.tagged import TaggedHeart, tagged_heart
from napari_robust_templates.tagging.segments import centred

from .tagging import KINDS, track

CHOSEN = ("Default", "Noisy, 8 frames", "Scanner-like")
SEEDS, DRAWS = range(200, 212), 400
MEASURES = ("circumferential", "radial")


def _covered(truth: TaggedHeart, result: Any) -> dict[str, np.ndarray]:
    """The first frame is left out, since its strain is zero by definition."""
    pixels, midwall = np.argwhere(truth.myocardium), truth.midwall(36)
    numbers, curves, peaks = result.segments(pixels), result.curves(), result.peaks()
    drawn = replace(result.estimate, coefficients=result.draws).strain(midwall)
    found = {}
    for measure, in_wall, at_points in zip(
        MEASURES, truth.strain(pixels), truth.strain(midwall), strict=True
    ):
        means = np.array([in_wall[:, numbers == number].mean(1) for number in np.unique(numbers)])
        greatest = means[np.arange(len(means)), abs(means).argmax(1)]
        bands = curves[(curves.measure == measure) & (curves.segment > 0) & (curves.frame > 0)]
        tops = peaks[(peaks.measure == measure) & (peaks.segment > 0)]
        strains = centred(getattr(drawn, measure), getattr(result.strain(midwall), measure))
        cases = {
            "curves": (means[:, 1:].ravel(), bands.low, bands.high),
            "peaks": (greatest, tops.low, tops.high),
            "points": (at_points[1:], *interval(strains[:, 1:], 0.95)),
        }
        for name, (true, low, high) in cases.items():
            found[f"{measure.capitalize()} {name}"] = np.ravel((low <= true) & (true <= high))
    return found | {"Ok": np.array([result.verdict.ok])}


def rows() -> Iterator[dict[str, str]]:
    for name in CHOSEN:
        truths = [tagged_heart(seed, **KINDS[name]) for seed in SEEDS]
        fits = [track(truth) for truth in truths]
        for method, results in (("Gaussian", fits), ("MCMC", (fit.sample(DRAWS) for fit in fits))):
            runs = list(map(_covered, truths, results, strict=True))
            shares = {key: f"{np.concatenate([run[key] for run in runs]).mean():.0%}" for key in runs[0]}
            yield {"Cine": name, "Method": method, **shares}
