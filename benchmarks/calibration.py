"""How often 95% intervals and regions hold the truth, and how wide they are."""

from collections.abc import Iterator

import numpy as np

from tests.outlines.phantoms import mask

from .scenes import Scene, make_scene

CASES = [
    *((kind, 2, 100) for kind in ("plain", "faint", "shaded", "crowded", "bitten", "membrane")),
    *((kind, 3, 30) for kind in ("plain", "thick slices")),
]


def _scores(scene: Scene) -> tuple[float, ...]:
    posterior = scene.fit().sample(400)
    low, high = posterior.interval("area" if scene.image.ndim == 2 else "volume")
    inner, outer = posterior.region()
    truth, size = mask(scene.truth, scene.image.shape, scene.spacing), scene.truth.size
    held = bool(((inner <= truth) & (truth <= outer)).all())
    return low <= size <= high, (high - low) / 2 / size, held, posterior.fit.verdict.ok


def rows() -> Iterator[dict[str, str]]:
    for kind, ndim, count in CASES:
        covered, width, held, ok = np.mean([_scores(make_scene(kind, ndim, s)) for s in range(count)], 0)
        yield {
            "Scene": f"{kind}, {ndim}-D",
            "Cases": str(count),
            "Size covered": f"{covered:.0%}",
            "Interval": f"±{width:.1%}",
            "Outline covered": f"{held:.0%}",
            "Fit's verdict ok": f"{ok:.0%}",
        }
