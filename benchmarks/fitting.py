"""Boundary error and time of the default fit, beside scikit-image's snakes at their best settings."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
from skimage import filters, measure, segmentation

from tests.outlines.phantoms import Ellipsoid, boundary_error, directions, mask

from .scenes import Scene, make_scene
from .timing import duration, timed

CASES = [
    *((kind, 2) for kind in ("plain", "faint", "shaded", "crowded", "bitten", "membrane")),
    *((kind, 3) for kind in ("plain", "faint", "crowded")),
]
Method = Callable[[Scene], np.ndarray]


def _smoothed(scene: Scene, sigma: float) -> np.ndarray:
    return filters.gaussian(scene.image / scene.image.max(), sigma)


def snake(scene: Scene, sigma: float, beta: float, line: bool) -> np.ndarray:
    start = scene.centre + scene.radius * directions(np.arange(100) * 2 * np.pi / 100)
    weights = {"w_line": float(line), "w_edge": float(not line)}
    return segmentation.active_contour(_smoothed(scene, sigma), start, alpha=0.001, beta=beta, **weights)


def morphological(scene: Scene, sigma: float, geodesic: bool) -> np.ndarray:
    image, start = _smoothed(scene, sigma), mask(Ellipsoid(scene.centre, scene.radius), scene.image.shape)
    steps = round(0.7 * scene.radius)
    if geodesic:
        edges = segmentation.inverse_gaussian_gradient(image, sigma=1)
        inside = segmentation.morphological_geodesic_active_contour(edges, steps, start)
    else:
        inside = segmentation.morphological_chan_vese(image, steps, start)
    field = filters.gaussian(np.pad(inside, 2).astype(float), 0.7)
    if field.max() <= 0.5:
        return scene.centre[None]
    if field.ndim == 3:
        return measure.marching_cubes(field, 0.5)[0] - 2
    return max(measure.find_contours(field, 0.5), key=len) - 2


def _peers(kind: str, ndim: int) -> Iterator[tuple[str, Method]]:
    for sigma in (1, 2, 3.5):
        yield "Chan-Vese", partial(morphological, sigma=sigma, geodesic=False)
        yield "Geodesic", partial(morphological, sigma=sigma, geodesic=True)
        for beta in (0.1, 3) if ndim == 2 else ():
            yield "Snake", partial(snake, sigma=sigma, beta=beta, line=kind == "membrane")


def _scores(methods: list[Method], scenes: list[Scene]) -> np.ndarray:
    """(methods, 2) mean errors and seconds. Methods take turns, so that all meet the same machine."""
    scores = np.zeros((len(scenes), len(methods), 2))
    for row, scene in zip(scores, scenes, strict=True):
        for score, method in zip(row, methods, strict=True):
            vertices, score[1] = timed(method, scene)
            score[0] = boundary_error(vertices, scene.truth)
    return scores.mean(0)


def _ours(scene: Scene) -> np.ndarray:
    return scene.fit().vertices


def rows() -> Iterator[dict[str, str]]:
    for kind, ndim in CASES:
        tuning = [make_scene(kind, ndim, 1000 + seed) for seed in range(6 if ndim == 2 else 2)]
        names, methods = zip(*_peers(kind, ndim), strict=True)
        errors = _scores([*methods, _ours], tuning)[:-1, 0]
        tuned = {names[k]: methods[k] for k in np.argsort(-errors)}  # each peer's best comes last
        scenes = [make_scene(kind, ndim, seed) for seed in range(40 if ndim == 2 else 8)]
        (error, seconds), *theirs = _scores([_ours, *tuned.values()], scenes)
        cells = {name: f"{e:.2f}; {s / seconds:.1f}×" for name, (e, s) in zip(tuned, theirs, strict=True)}
        yield {"Scene": f"{kind}, {ndim}-D", "Error": f"{error:.2f}", "Time": duration(seconds)} | {
            name: cells.get(name, "") for name in ("Snake", "Chan-Vese", "Geodesic")
        }
