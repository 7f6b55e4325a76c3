"""Accuracy and coverage of open curves, landmark sets, shape-only models, tubes and superquadrics.

Errors are mean distances from the truth, in pixels; the median case is shown. A case is found if its error is
under a pixel. Coverage is of the 95% intervals in `fit.table`, over the fits whose verdict is ok.
"""

from collections.abc import Callable, Iterator
from functools import cache, partial
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy import ndimage
from skimage.segmentation import active_contour

import napari_robust_templates as rt
from napari_robust_templates.core.errors import Array
from tests.outlines import free_phantoms as free
from tests.outlines.parametric_phantoms import S_TUBE, Brick, turned
from tests.outlines.phantoms import SIZE, boundary_error, noisy, render

CASES, SLOW_CASES = 30, 12
TUNING_SEEDS = (1000, 1001, 1002)
# Blurs from coarse to fine, stiffness, and the image's weight.
SNAKES = list(product([(1.5,), (4, 1.5), (10, 4, 1.5)], (0.1, 1), (0.03, 0.1, 0.5)))


class Score(NamedTuple):
    error: float
    ok: bool = True
    covered: float = np.nan  # the case's main measure
    places_covered: float = np.nan  # the share of its vertices or coordinates


def _covers(fit: rt.OutlineFit, measure: str, truth: float) -> bool:
    return bool(fit.table.loc[measure, "low"] <= truth <= fit.table.loc[measure, "high"])


@cache
def _curve_scene(kind: str, seed: int) -> tuple[Array, Array]:
    rng = np.random.default_rng(seed)
    if kind == "3-D line":
        return noisy(free.ridge(free.SPIRAL, free.VOLUME), 0.4, seed), free.SPIRAL
    line = free.wandering(rng)
    if kind == "edge":
        return noisy(free.step(line, free.PLANE), 0.25, seed), line
    if kind != "gap and crossings":
        return noisy(free.ridge(line, free.PLANE), 0.7 if kind == "faint line" else 0.25, seed), line
    gap = rng.uniform(0.2, 0.7)
    image = free.ridge(line, free.PLANE, hidden=(gap, gap + 0.08))
    for _ in range(3):
        image += rng.uniform(0.7, 1.5) * free.stick(
            (0, rng.uniform(0, 140)), (111, rng.uniform(0, 140)), free.PLANE
        )
    return noisy(image, 0.25, seed), line


def _clicks(line: Array, count: int, seed: int) -> Array:
    """The true ends, and points between that miss by about two pixels."""
    points = line[np.linspace(0, len(line) - 1, count).astype(int)]
    points[1:-1] += np.random.default_rng(seed).normal(0, 2, points[1:-1].shape)
    return points


def _curve(kind: str, clicks: int, seed: int) -> Score:
    image, line = _curve_scene(kind, seed)
    if kind == "free ends":
        template = rt.Template.open_curve(line[[300, -300]] + 1, "free")
    else:
        template = rt.Template.open_curve(_clicks(line, clicks, seed))
    fit = rt.fit_template(image, template)
    misses, reach = free.misses(fit.vertices, line), 1.96 if image.ndim == 2 else 1.73
    within = (misses < reach * fit.uncertainty).mean()
    return Score(misses.mean(), fit.verdict.ok, _covers(fit, "length", free.length_of(line)), within)


def _snake(kind: str, clicks: int, settings: tuple, seed: int) -> Score:
    (image, line), (blurs, stiffness, weight) = _curve_scene(kind, seed), settings
    points = _clicks(line, clicks, seed)
    snake = np.column_stack(
        [np.interp(np.linspace(0, clicks - 1, 80), range(clicks), axis) for axis in points.T]
    )
    for blur in blurs:
        pull = (ndimage.gaussian_gradient_magnitude if kind == "edge" else ndimage.gaussian_filter)(
            image, blur
        )
        snake = active_contour(
            pull / pull.max(),
            snake,
            alpha=0.001,
            beta=stiffness,
            w_line=weight * blur / 1.5,
            w_edge=0,
            gamma=0.1,
            max_num_iter=300,
            convergence=0.01,
            boundary_condition="fixed",
        )
    return Score(free.misses(snake, line).mean())


def _tuned_snake(kind: str, clicks: int) -> Callable[[int], Score]:
    """With the settings that do best on other images of this kind."""
    snakes = [partial(_snake, kind, clicks, settings) for settings in SNAKES]
    return min(snakes, key=lambda snake: sum(np.log(snake(seed).error) for seed in TUNING_SEEDS))


def _landmarks(ndim: int, missing: int, strays: int, seed: int) -> Score:
    image, points, truth = free.constellation(seed, ndim, 14 if ndim == 2 else 10, missing, strays)
    fit = rt.fit_template(image, rt.Template.from_landmarks(points))
    within = abs(fit.vertices - truth) < 1.96 * np.sqrt(np.einsum("ndd->nd", fit.covariances))
    covered = _covers(fit, "centroid_size", np.sqrt(truth.var(0).sum() * len(truth)))
    error = np.linalg.norm(fit.vertices - truth, axis=1)[missing:].mean()
    return Score(error, fit.verdict.ok, covered, within.mean())


def _shape_only(kind: str) -> Callable[[int], Score]:
    examples = rt.samples.traced_examples(kind, 20)
    model = rt.train_model(examples.masks, spacing=examples.spacing)
    unseen = rt.samples.traced_examples(kind, SLOW_CASES, seed=1, tracer_error=False)

    def score(seed: int) -> Score:
        click = np.random.default_rng(seed).normal(unseen.centres[seed], 0.12 * model.poses.size)
        fit = rt.fit_template(unseen.images[seed], model.template(click), unseen.spacing)
        truth, pixel = unseen.masks[seed] > 0, np.prod(unseen.spacing)
        size, boundary = fit.table.index[:2]
        # The area between the two outlines, over the length of one.
        error = (fit.mask() ^ truth).sum() * pixel / fit.table.loc[boundary, "estimate"]
        return Score(error, fit.verdict.ok, _covers(fit, size, truth.sum() * pixel))

    return score


def _tube(ends: str) -> Callable[[int], Score]:
    worm, clean = S_TUBE[0], render(*S_TUBE)

    def score(seed: int) -> Score:
        clicks = worm.clicks(9, 0.5, seed)[slice(None) if ends == "free" else slice(2, 7)]
        fit = rt.fit_template(noisy(clean, 0.15, seed), rt.Template.tube(clicks, 1.2 * worm.radius, ends))
        if ends == "free":
            return Score(
                boundary_error(fit.vertices, worm), fit.verdict.ok, _covers(fit, "length", worm.length)
            )
        first, last = (np.linalg.norm(worm.line - click, axis=1).argmin() for click in clicks[[0, -1]])
        radius = np.average(worm.radii[first:last], weights=np.diff(worm.along)[first:last])
        error = free.misses(fit.template.path, worm.line).mean()
        return Score(error, fit.verdict.ok, _covers(fit, "radius", radius))

    return score


def _superquadric(seed: int) -> Score:
    rng = np.random.default_rng(seed)
    brick = Brick(
        (31.3, 36.6), rng.uniform((17, 10), (22, 14)), rng.uniform(2.5, 6), turned(rng.uniform(-25, 25))
    )
    fit = rt.fit_template(
        noisy(render(brick, SIZE), 0.15, seed), rt.Template.superquadric((32, 36), (18, 13))
    )
    return Score(
        boundary_error(fit.vertices, brick), fit.verdict.ok, _covers(fit, "squareness", brick.powers[0])
    )


def _row(scene: str, score: Callable[[int], Score], count: int, measure: str = "") -> dict[str, str]:
    errors, ok, covered, places = np.array([score(seed) for seed in range(count)], float).T
    trusted = ok > 0

    def share(values: Array) -> str:
        return "" if np.isnan(values).all() or not trusted.any() else f"{values[trusted].mean():.0%}"

    return {
        "Scene": scene,
        "Cases": str(count),
        "Error": f"{np.median(errors):.2f}",
        "Found": f"{(errors < 1).mean():.0%}",
        "Verdict ok": f"{ok.mean():.0%}" if measure else "",
        "Ok but not found": str(int((trusted & (errors >= 1)).sum())) if measure else "",
        "Measure": measure,
        "Covered": share(covered),
        "Places covered": share(places),
    }


def rows() -> Iterator[dict[str, str]]:
    for kind in ("line", "faint line", "gap and crossings", "edge"):
        yield _row(f"Curve: {kind}, 2 clicks", partial(_curve, kind, 2), CASES, "length")
        for clicks in (2, 7):
            yield _row(f"— active_contour, {clicks} clicks", _tuned_snake(kind, clicks), CASES)
    yield _row("Curve: free ends, 2 clicks", partial(_curve, "free ends", 2), CASES, "length")
    yield _row("Curve: 3-D line, 2 clicks", partial(_curve, "3-D line", 2), SLOW_CASES, "length")
    for ndim, missing, strays in ((2, 0, 0), (2, 2, 14), (3, 1, 10)):
        scene = f"Landmarks: {ndim}-D, {missing} missing, {strays} strays"
        yield _row(scene, partial(_landmarks, ndim, missing, strays), CASES, "centroid size")
    for kind in ("hand", "worm", "bean"):
        yield _row(
            f"Shape only: {kind}", _shape_only(kind), SLOW_CASES, "volume" if kind == "bean" else "area"
        )
    yield _row("Tube", _tube("free"), SLOW_CASES, "length")
    yield _row("Tube: fixed ends", _tube("fixed"), SLOW_CASES, "radius")
    yield _row("Superquadric", _superquadric, CASES, "squareness")
