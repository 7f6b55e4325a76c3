"""Time and peak memory against the size of the image, and of the object."""

import tracemalloc
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from .scenes import Scene, make_scene
from .timing import duration, timed

CASES = [(2, 30, None), (2, 30, 20_000), (2, 300, None), (3, 12, None), (3, 12, 512), (3, 50, None)]


def _within(scene: Scene, side: int) -> Scene:
    """The same scene in the middle of an image `side` pixels long, full of background."""
    image, corner = np.empty((side,) * scene.image.ndim, np.uint16), side // 2
    image[:] = np.random.default_rng(0).poisson(15, image.shape[1:])
    around = tuple(slice(corner - 50, corner + length + 50) for length in scene.image.shape)
    image[around] = np.random.default_rng(1).poisson(15, image[around].shape)
    image[tuple(slice(corner, corner + length) for length in scene.image.shape)] = scene.image
    return replace(scene, image=image, centre=scene.centre + corner)


def rows() -> Iterator[dict[str, str]]:
    for ndim, radius, side in CASES:
        scene = make_scene("plain", ndim, 0, radius)
        scene = _within(scene, side) if side else scene
        scene.fit().sample(20)
        tracemalloc.start()
        fit = scene.fit()
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        yield {
            "Radius, pixels": str(radius),
            "Image": " × ".join(f"{length:,}" for length in scene.image.shape),
            "Fit": duration(float(np.median([timed(scene.fit)[1] for _ in range(9)]))),
            "Its peak memory": f"{peak / 2**20:.1f} MiB",
            "1,000 draws": duration(timed(fit.sample)[1]),
        }
