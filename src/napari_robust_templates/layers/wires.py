"""A robust fit as lines in the world: a shape's curve or wire frame, or a grid as a transform maps it."""

import numpy as np
from scipy.special import fdtri

from ..core.errors import Array
from ..geometry.primitives import Cylinder, Line, Round
from ..geometry.result import RobustFit
from .display import Display
from .ellipses import rings
from .world import grid_over

_VERTICES = {2: 129, 3: 41}  # along a line, by number of dimensions
_WIRES = 8  # in each direction of a surface
_NODES = {2: 3, 3: 12}  # the stride between the grid's vertices that get an ellipse
_STEP = 1e-5  # of the data's spread


def wires(fit: RobustFit, parameters: Array | None = None) -> Array:
    """(lines, vertices, ndim) of the fit, or of other parameters of its model, as far as its inliers go."""
    model, units = fit.problem.model, fit.problem.units
    parameters = fit.estimate.parameters if parameters is None else parameters
    rows = fit.inliers if fit.inliers.any() else slice(None)
    if model.pairs:
        sources = np.hsplit(fit.points[rows], 2)[0]
        return np.asarray(model.moved(parameters, units, grid_over(sources)))  # type: ignore[attr-defined]
    data, ndim = fit.problem.data[rows], len(units.centre)
    along = np.linspace(0, 1, _VERTICES[ndim])
    if isinstance(model, Line | Cylinder):
        point, way = parameters[:ndim], parameters[ndim : 2 * ndim]
        if isinstance(model, Line):
            lines = (point + _spanning((data - point) @ way, along)[:, None] * way)[None]
        else:
            turn, height = _net(along)
            around = _circle(turn) @ np.linalg.svd(way[None])[2][1:] * parameters[-1]
            lines = point + around + _spanning((data - point) @ way, height)[..., None] * way
    elif isinstance(model, Round):
        (centre,), (matrix,) = model.form(parameters[None], ndim)
        lines = centre + _unit_ball(ndim, along) @ np.linalg.pinv(matrix)
    else:
        normal, offset = parameters[:-1], parameters[-1]
        ways = np.linalg.svd(normal[None])[2][1:]
        ways = np.linalg.eigh(np.cov(ways @ data.T, bias=True))[1].T @ ways  # square to the inliers
        parts = zip(ways, _net(along), strict=True)
        lines = sum(_spanning(data @ way, share)[..., None] * way for way, share in parts) - offset * normal
    return np.asarray(units.centre + units.length * lines)


def band(fit: RobustFit, display: Display) -> Array:
    """(lines, vertices, ndim): the sides of a shape's confidence band, or ellipses on a transform's grid."""
    problem, own = fit.problem, fit.estimate.parameters
    # Scheffé's factor holds for all of the model at once.
    freedom = problem.freedom if display.region == "whole" else problem.codimension
    reach = np.sqrt(freedom * fdtri(freedom, max(fit.degrees, 1), display.level))
    lines = wires(fit)
    ndim = lines.shape[-1]
    if problem.model.pairs:
        step = _STEP / (abs(fit.root).max(0) + 1e-300)
        moves = np.array(
            [wires(fit, other) - lines for other in problem.model.tidied(own + (step * fit.root).T)]
        )
        nodes = np.s_[: len(lines) // ndim, :: _NODES[ndim]]
        errors = (moves[:, *nodes] / step[:, None, None, None]).reshape(len(step), -1, ndim)
        _, sizes, axes = np.linalg.svd(np.nan_to_num(errors).swapaxes(0, 1), full_matrices=False)
        return np.concatenate(rings(lines[nodes].reshape(-1, ndim), reach * sizes[..., None] * axes))
    places = lines.reshape(-1, ndim)
    seen = (places - problem.units.centre) / problem.units.scales
    near = [problem.model.residuals(own[None], seen + step)[0] for step in _STEP * np.eye(ndim + 1, ndim, -1)]
    across = np.stack(near[1:], -1) - near[0][..., None]  # the residuals' gradients
    across *= reach * fit.uncertainty(places)[:, None] / np.linalg.norm(across, axis=-1, keepdims=True)
    return np.asarray(places + np.concatenate([across, -across])).reshape(-1, *lines.shape[1:])


def _spanning(values: Array, shares: Array) -> Array:
    return np.asarray(values.min() + shares * np.ptp(values))


def _net(along: Array) -> Array:
    """(2, lines, vertices) coordinates of lines both ways across the unit square."""
    one_way = np.array(np.meshgrid(np.linspace(0, 1, _WIRES + 1), along, indexing="ij"))
    return np.concatenate([one_way, one_way[::-1]], 1)


def _circle(turns: Array) -> Array:
    return np.stack([np.sin(2 * np.pi * turns), np.cos(2 * np.pi * turns)], -1)


def _unit_ball(ndim: int, along: Array) -> Array:
    if ndim == 2:
        return _circle(along)[None]
    turn, height = _net(along)
    latitude = _circle(height / 2)
    return np.concatenate([latitude[..., 1:], latitude[..., :1] * _circle(turn)], -1)
