"""Fit each example with a model that has not seen it, and learn from the misses how sure to be."""

from collections.abc import Generator, Iterable
from copy import copy
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ..core.errors import Array
from ..core.running import each_in_parts, finish
from ..core.storage import Stored
from ..robust.rho import Tukey
from ..robust.scale import robust_scale
from ..shapes.measures import moments
from ..shapes.mesh import lift, vertex_geometry
from ..shapes.template import Pose, size_of
from .appearance import Appearance, Traced
from .boundaries import Boundary
from .deformation import Deformation, along_axes
from .descent import Descent, descend, scores_of
from .figure import Figure
from .limits import Limits, least
from .located import Discrepancy, Located
from .poses import Poses
from .priors import local_sizes, wave_energies
from .procrustes import reflection, unposed
from .solver import Sightings

_SHARES = (0.25, 1.0, 4.0, 16.0)  # how much the image may count against the prior
_TIE = 0.02  # of the error
_CLICK_ERROR = 0.15  # sizes
_MOST_TRIALS = 60
_FAR_MISS = 4.0  # times the usual error
_LOST, _LOST_END = 0.1, 0.35  # sizes: on average, and at the worst vertex
_LEAST_LEFT = 0.15  # of the held-out variance is always put down to the tracing


@dataclass(frozen=True, eq=False)
class Calibration(Stored):
    share: float
    discrepancy: Discrepancy
    limits: Limits
    usual_miss: float  # of the sightings, in their own standard deviations
    held_out: dict[str, Array]  # for each example that was tried; see `TrainedModel.table`

    @property
    def complaints(self) -> tuple[str, ...]:
        """About the model: whether it too often lost its own examples."""
        lost = self.held_out["lost"][self.held_out["paired"]]
        if self.warnings or lost.mean() <= 0.25:
            return self.warnings
        return (f"The model missed {lost.sum()} of {len(lost)} held-out examples; trace more of them.",)

    @property
    def warnings(self) -> tuple[str, ...]:
        """About every fit: whether the verdict too often passed a held-out fit that was lost."""
        lost, trusted = (self.held_out[name][self.held_out["paired"]] for name in ("lost", "trusted"))
        if (silent := (lost & trusted).sum()) <= max(0.05 * len(lost), 1):
            return ()
        return (
            f"The model is unreliable: {silent} of {len(lost)} held-out fits were wrong without looking so. "
            "Trace more examples, or try another likelihood.",
        )


class Trial(NamedTuple):
    descent: Descent
    truth: Traced
    boundary: Boundary | None
    traced_score: float  # how much the image looks like the others' at the tracing itself

    def tracing_for(self, fit: Located) -> Array:
        """The traced vertices in that fit's frame."""
        return unposed(self.truth.pose(self.truth.points), fit.pose)

    def flip_for(self, fit: Located) -> float:
        """-1 if that fit is the tracing's mirror image, and else 1."""
        return float(np.sign(np.linalg.det(self.truth.pose.matrix @ fit.pose.matrix)))


def settled(
    descent: Descent, share: float, discrepancy: Discrepancy | None = None, usual_miss: float = np.inf
) -> Located:
    """The mode when the last sightings count with `share`. The descent is left as it was."""
    solver = copy(descent.solver)
    seen = descent.sightings(share)
    solver.step(seen, descent.rho, 2)
    stretch = max(miss_scale(seen._replace(gaps=solver.misses)) / usual_miss, 1.0)
    return Located.of(descent.figure, solver, seen, descent.rho, discrepancy, stretch)


def miss_scale(seen: Sightings) -> float:
    return robust_scale(seen.gaps / seen.spreads) + 0.05 if len(seen.sites) else 0.0


def calibrate(
    figure: Figure,
    poses: Poses,
    examples: list[Traced],
    boundaries: list[Boundary | None],
    folds: list[Array],
    models: Iterable[tuple[Deformation, Appearance]],
) -> Generator[None, None, Calibration]:
    clicks = np.random.default_rng(0).normal(0, _CLICK_ERROR, (len(examples), figure.ndim))
    numbers, trials = [], []
    for fold, (shape, appearance) in zip(folds, models, strict=True):
        yield
        tried = fold[: _MOST_TRIALS // len(folds)].tolist()
        cases = [(figure, poses, shape, appearance, examples[i], boundaries[i], clicks[i]) for i in tried]
        numbers += tried
        trials += each_in_parts(lambda case: _trial(*case), cases)
    yield
    share = _best_share(trials)
    fits = each_in_parts(lambda trial: settled(trial.descent, share), trials)
    misses = np.array([_misses(fit, trial) for fit, trial in zip(fits, trials, strict=True)])
    errors = np.linalg.norm(misses, axis=2).mean(1)
    traced = np.array([trial.traced_score for trial in trials])
    paired = traced >= min(least(traced, 0.5, 0.7), np.median(traced))
    # Limits and intervals describe fits that found the structure; the verdict is to catch the others.
    lost = errors > min(_FAR_MISS * np.quantile(errors, 0.35) + 1e-3, _LOST)
    ends = np.array([_farthest(fit, trial) for fit, trial in zip(fits, trials, strict=True)])
    lost |= ends > max(_LOST_END, _FAR_MISS * np.quantile(ends, 0.35))
    kept = np.flatnonzero(paired & ~lost if (paired & ~lost).sum() >= 2 else np.isfinite(errors))
    limits = Limits.of([trials[i].descent for i in kept], [fits[i] for i in kept])
    yield
    usual_miss = float(np.quantile([miss_scale(fits[i].sightings) for i in kept], 0.75))
    discrepancy = _discrepancy(figure, [fits[i] for i in kept], [trials[i] for i in kept], misses[kept])
    trusted = np.array([not limits.doubts(t.descent, fit) for t, fit in zip(trials, fits, strict=True)])
    if figure.closed:  # a miss that the verdict passes is one that the region must allow for
        passed = np.union1d(kept, np.flatnonzero(trusted & paired))
        worst = [_worst(replace(fits[i], discrepancy=discrepancy), trials[i]) for i in passed]
        discrepancy = replace(discrepancy, worst=np.array(worst) + 1e-9)
    held_out = {
        "example": np.array(numbers),
        "error": errors * [fit.size for fit in fits],
        "score": np.array([trial.descent.scores.mean() for trial in trials]),
        "trusted": trusted,
        "lost": lost,
        "paired": paired,
    }
    return Calibration(share, discrepancy, limits, usual_miss, held_out)


def _best_share(trials: list[Trial]) -> float:
    """Shares that do about equally well are averaged, so that rounding cannot tip the choice."""

    def errors(trial: Trial) -> list[float]:
        return [
            np.linalg.norm(_misses(settled(trial.descent, share), trial), axis=1).mean() for share in _SHARES
        ]

    logs = np.log(np.array(each_in_parts(errors, trials)) + 1e-9)
    costs = np.median(logs - logs.mean(1, keepdims=True), 0)
    return float(np.exp(np.average(np.log(_SHARES), weights=np.exp((costs.min() - costs) / _TIE))))


def _trial(
    figure: Figure,
    poses: Poses,
    shape: Deformation,
    appearance: Appearance,
    truth: Traced,
    boundary: Boundary | None,
    click: Array,
) -> Trial:
    matrix = poses.size * reflection(figure.ndim, np.linalg.det(truth.pose.matrix) < 0)
    prior = poses.prior(Pose(truth.pose(click), matrix))
    if figure.ndim == 3 and prior.turn > 1:  # trying every orientation for each would take minutes
        turn = truth.pose.matrix / size_of(truth.pose)
        prior = prior._replace(centre=Pose(prior.centre.centre, poses.size * turn), turn=0.3)
    no_pins = np.zeros((0, figure.ndim))
    descent = finish(descend(appearance, figure, shape, truth.picture, [prior], Tukey(), no_pins, 1.0))
    at_tracing = [appearance.read(look, figure, truth).likeness for look in appearance.looks]
    return Trial(descent, truth, boundary, float(scores_of(appearance.looks, at_tracing).mean()))


def _misses(located: Located, trial: Trial) -> Array:
    """From each vertex to the tracing, in sizes: (n, ndim) for landmarks, or (n, 1) along the normals."""
    from scipy.spatial import KDTree

    figure, points = located.figure, located.solver.points
    truth = trial.tracing_for(located)
    if figure.labelled:
        return np.asarray(truth - points)
    flip = trial.flip_for(located)
    normals = flip * figure.normals(truth, 1)
    keys = [
        np.column_stack([p, 1.5 * figure.gap * n, 10 * figure.parts])
        for p, n in ((truth, normals), (points, located.normals))
    ]
    nearest = KDTree(keys[0]).query(keys[1])[1]
    return np.asarray(((truth[nearest] - points) * normals[nearest]).sum(1, keepdims=True))


def _farthest(located: Located, trial: Trial) -> float:
    """The Hausdorff distance in sizes, which also sees a part of the tracing that the fit left out."""
    from scipy.spatial import KDTree

    both = located.solver.points, trial.tracing_for(located)
    return max(float(KDTree(one).query(other)[0].max()) for one, other in (both, both[::-1]))


def _worst(located: Located, trial: Trial) -> float:
    figure, truth = located.figure, trial.truth.pose(trial.truth.points[np.unique(located.figure.cells)])
    if trial.boundary is not None:
        truth = trial.boundary.sampled(figure.gap / 2)[0]
    worst = located.distances(truth, located.spreads).max()
    if not figure.labelled:
        worst = max(
            worst, (abs(_misses(located, trial)[:, 0] - located.discrepancy.bias) / located.spreads).max()
        )
    return float(worst)


def _discrepancy(figure: Figure, fits: list[Located], trials: list[Trial], misses: Array) -> Discrepancy:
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
