"""From a user's points and errors to a `Problem`."""

from typing import Any

import numpy as np

from ..core.errors import Array, InputError, finite_array
from .model import RobustModel
from .problem import Problem

MOST_ROWS, MOST_COLUMNS = 5_000_000, 60


def problem_of(model: RobustModel, rows: Array, sigma: Any, name: str) -> Problem:
    title, columns = model.title, rows.shape[1]
    if len(rows) > MOST_ROWS or columns > MOST_COLUMNS:
        raise InputError(
            f"{name}: at most {MOST_ROWS:,} rows of {MOST_COLUMNS} are allowed; got {rows.shape}."
        )
    if title != "regression" and (
        columns % (1 + model.pairs) or columns // (1 + model.pairs) not in model.dimensions
    ):
        wanted = " or ".join(str(ndim * (1 + model.pairs)) for ndim in model.dimensions)
        raise InputError(f"{name}: a {title} takes rows of {wanted} coordinates; got {columns}.")
    if len(rows) < model.sample_size(columns):
        raise InputError(
            f"{name}: too few; a {title} needs {model.sample_size(columns)}, and there are {len(rows)}."
        )
    units = model.units(rows)
    data = np.ascontiguousarray((rows - units.centre) / units.scales)
    if sigma is None:
        return Problem(model, data, units, None)
    covariances = _covariances(finite_array(sigma, "sigma"), *rows.shape)
    if title != "regression":
        covariances = covariances * np.outer(*[units.length / units.scales] * 2)
    typical = float(np.median(np.trace(covariances, 0, 1, 2))) / columns
    return Problem(model, data, units, covariances / typical)


def _covariances(sigma: Array, count: int, columns: int) -> Array:
    if sigma.shape == (count, columns, columns):
        if not np.allclose(sigma, sigma.mT) or np.linalg.eigvalsh(sigma).min() <= 0:
            raise InputError("sigma: each covariance must be symmetric and positive definite.")
        return sigma
    if sigma.shape not in ((count,), (count, columns)):
        raise InputError(
            f"sigma must be ({count},) or ({count}, {columns}) standard deviations, or ({count}, "
            f"{columns}, {columns}) "
            f"covariances; got shape {sigma.shape}. For one that all rows share, give scale."
        )
    if sigma.min() <= 0:
        raise InputError("sigma must be greater than zero.")
    return np.asarray(sigma.reshape(count, -1, 1) ** 2 * np.eye(columns))
