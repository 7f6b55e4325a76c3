"""One example, fitted by a model that has not seen it; and how far that fit is from its tracing."""

from typing import NamedTuple

import numpy as np

from ..core.errors import Array
from ..core.running import finish
from ..robust.rho import Tukey
from ..shapes.template import Pose, size_of
from .appearance import Appearance, Traced
from .boundaries import Boundary
from .deformation import Deformation
from .descent import Descent, descend, scores_of
from .figure import Figure
from .located import Located
from .poses import Poses
from .procrustes import reflection, unposed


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


def run_trial(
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


def misses_of(located: Located, trial: Trial) -> Array:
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


def farthest_miss(located: Located, trial: Trial) -> float:
    """The Hausdorff distance in sizes, which also sees a part of the tracing that the fit left out."""
    from scipy.spatial import KDTree

    both = located.solver.points, trial.tracing_for(located)
    return max(float(KDTree(one).query(other)[0].max()) for one, other in (both, both[::-1]))


def worst_miss(located: Located, trial: Trial) -> float:
    figure, truth = located.figure, trial.truth.pose(trial.truth.points[np.unique(located.figure.cells)])
    if trial.boundary is not None:
        truth = trial.boundary.sampled(figure.gap / 2)[0]
    worst = located.distances(truth, located.spreads).max()
    if not figure.labelled:
        worst = max(
            worst, (abs(misses_of(located, trial)[:, 0] - located.discrepancy.bias) / located.spreads).max()
        )
    return float(worst)
