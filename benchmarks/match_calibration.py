"""On crowded, noisy sets: how often pairs of each probability are right, and 95% ellipses hold the truth."""

from collections.abc import Iterator

import numpy as np

import napari_robust_templates as rt
from tests.matching.scatter import Scatter, crowded, within_ellipses

BINS = {0.5: (0.45, 0.55), 0.7: (0.65, 0.75), 0.9: (0.85, 0.95), 0.99: (0.98, 1.0)}
CASES = 20


def _shares_right(truths: list[Scatter], results: list) -> dict[str, str]:
    chances = np.concatenate([result.probability for result in results])
    right = np.concatenate([t.right(result.pairs) for t, result in zip(truths, results, strict=True)])
    inside = {centre: right[(low <= chances) & (chances <= high)] for centre, (low, high) in BINS.items()}
    return {f"Right, given {centre}": f"{x.mean():.1%} of {len(x):,}" for centre, x in inside.items()}


def rows() -> Iterator[dict[str, str]]:
    for ndim in (2, 3):
        truths = [crowded(seed, ndim) for seed in range(CASES)]
        matches = [rt.match_points(*truth.sets) for truth in truths]
        yield {"Method": f"EM, {ndim}-D", **_shares_right(truths, matches), "95% ellipses cover": ""}
        posteriors = [match.sample(400) for match in matches]
        held = [
            within_ellipses(truth.warp(truth.source), *posterior.ellipses(truth.source))
            for truth, posterior in zip(truths, posteriors, strict=True)
        ]
        yield {
            "Method": f"MCMC, {ndim}-D",
            **_shares_right(truths, posteriors),
            "95% ellipses cover": f"{np.concatenate(held).mean():.1%}",
        }
