"""The layers of a robust fit, of its posterior, and of several structures."""

from dataclasses import replace
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from ..core.errors import Array, InputError
from ..geometry.posterior import RobustPosterior
from ..geometry.result import RobustFit, Structures
from .display import Display, LayerData, Tag
from .traits import fit_of
from .wires import band, wires
from .world import ON_ANY_CANVAS, World, thinned

USUAL_NAME = "robust fit"
SHOWN_DRAWS = {2: 30, 3: 6}  # by number of dimensions

_FIT, _BAND, _LEAST_SQUARES, _DRAWS, _OUTLIER = ON_ANY_CANVAS, "#5dff7a", "#ff4fd8", "#35e0ff", "#707880"
_STRUCTURES = ["#ffe14d", "#ff4fd8", "#3d8bff", "#ff8a30", "#a66bff", "#ff4d5e", "#35e0ff"]
_WEIGHTS = {"name": "robust weight", "colors": [[1, 0.15, 0.1, 1], [1, 0.8, 0.1, 1], [0.25, 0.6, 1, 1]]}
_REACH = 1.5  # how far lines go from the points' middle, in the points' extent
_least_squares: WeakKeyDictionary[RobustFit, Array | None] = WeakKeyDictionary()


def least_squares(fit: RobustFit) -> Array | None:
    """The model's parameters by least squares; None if outliers leave it with no answer."""
    if fit not in _least_squares:
        try:
            parameters = fit.refit("least_squares").estimate.parameters
            _least_squares[fit] = parameters if np.isfinite(parameters).all() else None
        except InputError:
            _least_squares[fit] = None
    return _least_squares[fit]


def places_of(result: RobustFit | Structures) -> Array:
    """(rows, 1, ndim) points, or (rows, 2, ndim) sources and targets."""
    problem = result.problem
    rows = problem.units.centre + problem.units.scales * problem.data
    return np.asarray(rows.reshape(len(rows), 1 + problem.model.pairs, -1))


def world_of(result: RobustFit | Structures) -> World:
    world = World.around(places := places_of(result)[:, -1], result.unit)
    # Points crowd onto their shapes, so lines as fine as their spacing would not show.
    return replace(world, size=max(world.size, float(np.ptp(places, axis=0).max()) / 80))


def result_layers(result: RobustFit | RobustPosterior | Structures, display: Display) -> list[LayerData]:
    fit = fit_of(result)
    if getattr(fit, "kind", "") == "regression":
        raise InputError("A regression has no layers to show. Its numbers are in its table.")
    _ = result.verdict  # cached, so that the UI thread need not compute it
    world, rows = world_of(fit), thinned(np.arange(len(fit.problem)))
    places, layers = places_of(fit)[rows], list[LayerData]()
    colouring: dict[str, Any]
    if isinstance(fit, Structures):
        labels = fit.labels[rows]
        features = {"structure": labels, "probability": fit.probability[rows].max(1).astype(float)}
        fits, role, colouring = fit.fits, "structures", {"color": _colours(labels)}
    else:
        weights = fit.weights / (fit.weights.max() or 1)
        features = {"weight": weights[rows].astype(float), "residual": fit.residuals[rows]}
        features["inlier"] = fit.inliers[rows]
        fits, role = (fit,), "weights"
        colouring = {"colormap": _WEIGHTS, "contrast_limits": (0.0, 1.0), "color": "weight"}
    if fit.problem.model.pairs:
        style = {f"edge_{name}": value for name, value in colouring.items()}
        tag = Tag(f"matches by {role[:-1]}")
        layers.append(world.paths(places, tag, _FIT, 0.2, features=features, opacity=0.6, **style))
    if fits and fits[0].kind != "fundamental":  # which maps no point to a point
        layers += _models(result, fits, world, display)
    style = {f"face_{name}": value for name, value in colouring.items()}
    tag = Tag(role, main=True, follows=("face_color",))
    return [*layers, world.points(places[:, -1], tag, _FIT, 0.8, features={"row": rows} | features, **style)]


def start_layer(fit: RobustFit) -> LayerData:
    """A closed shape as an ordinary layer, from which Fit Template can start."""
    template, settings = fit.template(), {"name": f"{fit.kind} start"} | world_of(fit).placement()
    if template.ndim == 3:
        return (template.vertices, template.cells), settings | {"opacity": 0.3}, "surface"
    corners = template.pose(np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]]))
    style = {"face_color": "transparent", "edge_color": _DRAWS, "edge_width": 0.2 * world_of(fit).size}
    return [corners], settings | style | {"shape_type": "ellipse"}, "shapes"


def _models(result: Any, fits: tuple[RobustFit, ...], world: World, display: Display) -> list[LayerData]:
    def lines(paths: list[Array], role: str, colour: str, size: float, **style: Any) -> LayerData:
        # A wild fit may reach to infinity, and would shrink the data to a dot when the view is reset.
        joined = np.concatenate(paths)
        ends = np.stack([joined[:, :-1], joined[:, 1:]], 2)
        near = (abs(ends - middle) < reach).all((2, 3))
        return world.paths(ends[near], Tag(role), colour, size, **style)

    layers, fit, places = [], fits[0], places_of(fits[0])[:, -1]
    middle, reach = (places.min(0) + places.max(0)) / 2, _REACH * np.ptp(places, axis=0).max()
    width = (
        0.3 if world.ndim == 2 and not fit.problem.model.pairs else 0.12
    )  # a mesh must not hide the points
    if not isinstance(result, Structures) and (plain := least_squares(fit)) is not None:
        layers.append(lines([wires(fit, plain)], "least squares", _LEAST_SQUARES, width, opacity=0.7))
    if isinstance(result, RobustPosterior):
        rows = np.linspace(0, len(result.parameters) - 1, SHOWN_DRAWS[world.ndim]).astype(int)
        draws = [wires(fit, own) for own in result.parameters[rows]]
        if display.draws == "slider":
            layers.append(world.on_slider().paths(np.array(draws), Tag("draws"), _DRAWS, width))
        else:
            layers.append(lines(draws, "draws", _DRAWS, 0.5 * width, opacity=0.35))
    layers.append(lines([band(own, display) for own in fits], "confidence", _BAND, 0.7 * width, opacity=0.7))
    return [*layers, lines([wires(own) for own in fits], "model", _FIT, width)]


def _colours(labels: Array) -> list[str]:
    return [_STRUCTURES[(label - 1) % len(_STRUCTURES)] if label else _OUTLIER for label in labels.tolist()]
