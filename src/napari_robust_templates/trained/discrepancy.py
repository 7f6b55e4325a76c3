"""Learn from held-out fits how a tracing differs from the fit, beyond what the image leaves open."""

from dataclasses import replace

import numpy as np

from ..core.errors import Array
from ..shapes.measures import moments
from ..shapes.mesh import lift, vertex_geometry
from .deformation import along_axes
from .figure import Figure
from .leftovers import local_sizes, wave_energies
from .located import Discrepancy, Located
from .trials import Trial

_LEAST_LEFT = 0.15  # of the held-out variance is always put down to the tracing


def discrepancy_of(figure: Figure, fits: list[Located], trials: list[Trial], misses: Array) -> Discrepancy:
    """The misses' own spectrum and local sizes, less what the fits' posteriors already allow."""
    count, waves, none = len(fits), figure.waves[1], Discrepancy.none(figure)
    freedom = float(np.clip(count - 1, 3, 12))
    allowed = np.mean([(fit.spreads**2).mean() for fit in fits])
    left = max(1 - allowed / ((misses**2).sum(2).mean() + 1e-300), _LEAST_LEFT)
    if figure.labelled:
        scatter = np.einsum("ena,enb->nab", misses, misses)
        pooled = (np.einsum("naa", scatter).mean() / figure.ndim / count + 1e-14) * np.eye(figure.ndim)
        own = np.einsum("naa->n", scatter)[:, None, None] / figure.ndim / count * np.eye(figure.ndim)
        roots = np.linalg.cholesky((scatter + 2 * own + 2 * pooled) / (count + 4))
        white = np.linalg.solve(roots, misses.transpose(1, 2, 0)).reshape(len(waves), -1).T
        found = replace(
            none, vectors=roots @ along_axes(waves * (left * wave_energies(waves, white)) ** 0.5, figure.ndim)
        )
    else:
        local = local_sizes(figure, misses[..., 0] ** 2)
        energies = left * wave_energies(waves, misses[..., 0] / local)
        found = replace(none, outwards=local[:, None] * waves * energies**0.5)
    found = replace(found, freedom=freedom)
    return _with_sizes(found, figure, fits, trials) if figure.closed else found


def _with_sizes(found: Discrepancy, figure: Figure, fits: list[Located], trials: list[Trial]) -> Discrepancy:
    """Each wall's offset as a whole decides the area or volume, and so is measured by itself."""
    walls = [own for own in figure.members(figure.walls) if len(own) > 2]
    members = np.array([np.isin(np.arange(len(figure.points)), own) for own in walls], float)
    shares = members * vertex_geometry(lift(figure.points), figure.cells).areas
    shares /= shares.sum(1, keepdims=True)
    offsets, allowed = [], []
    for fit, trial in zip(fits, trials, strict=True):
        truth = trial.tracing_for(fit)
        flip = trial.flip_for(fit)
        both = [moments(np.array([fit.solver.points, truth]), figure.cells_of(own)) for own in walls]
        offsets.append([(flip * m.size[1] - m.size[0]) / m.boundary[0] for m in both])
        allowed.append(((shares @ np.einsum("nd,ndk->nk", fit.normals, fit.own_root)) ** 2).sum(1))
    mean, scatter = np.mean(offsets, 0), np.array(offsets).T @ offsets / len(fits)
    # A bias counts as far as it stands out from chance; the rest of it stays in the spread.
    bias = mean * np.maximum(1 - scatter.diagonal() / len(fits) / (mean**2 + 1e-300), 0)
    centred = np.array(offsets) - bias
    scatter = centred.T @ centred * (len(fits) + 1) / max(len(fits) - 1, 1) / len(fits) + 1e-14 * np.eye(
        len(walls)
    )
    left = np.sqrt(np.maximum(1 - np.mean(allowed, 0) / scatter.diagonal(), _LEAST_LEFT))
    whole = members.T @ (left[:, None] * np.linalg.cholesky(scatter))
    drift = shares @ np.einsum("nd,ndk->nk", figure.mean_normals, found.vectors)
    return replace(
        found,
        bias=members.T @ bias * (not figure.labelled),
        outwards=np.hstack([whole, found.outwards - members.T @ (shares @ found.outwards)]),
        vectors=found.vectors - figure.mean_normals[..., None] * (members.T @ drift)[:, None],
    )
