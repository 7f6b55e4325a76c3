"""From one click to a few poses worth refining: every site votes for where the whole shape lies."""

from collections.abc import Generator
from dataclasses import replace

import numpy as np

from ..core.errors import Array
from ..shapes.template import Pose
from .appearance import Appearance, Traced
from .deformation import Deformation
from .figure import Figure
from .picture import Picture
from .poses import trial_matrices
from .solver import PosePrior, Sightings, Solver
from .starts import Start, distinct_starts

_KEPT = 8
_MOST_TRIALS = {2: 700, 3: 100}
_PAUSE = 20
_MOST_SHAPES = 12
_SITE_WORTH = 0.5  # neighbouring windows overlap


def promising_starts(
    appearance: Appearance,
    figure: Figure,
    shape: Deformation,
    picture: Picture,
    priors: list[PosePrior],
    reach: float,
) -> Generator[None, None, list[Start]]:
    """The best distinct starts, best first. `reach` is in sizes."""
    voters = [_Voter(appearance, figure, shape, picture, own, reach) for own in appearance.typical]
    trials = [(prior, *pair) for prior in priors for pair in zip(*trial_matrices(prior), strict=True)]
    found = []
    if len(voters) * len(trials) > _MOST_TRIALS[figure.ndim]:
        # The mean shape alone sorts the poses well enough; the other shapes then try the best of them.
        for trial in trials:
            found.append(voters[0].vote(*trial))
            if len(found) % _PAUSE == 0:
                yield
        order = np.argsort([-entry[0] for entry in found], kind="stable")
        voters, trials = voters[1:], [trials[k] for k in order[: _MOST_TRIALS[figure.ndim] // len(voters)]]
    for voter in voters:
        yield
        found += [voter.vote(*trial) for trial in trials]
    return distinct_starts(found, 2 * appearance.looks[0].lens.step, _KEPT, slack=0.25)


class _Voter:
    """One trial shape."""

    def __init__(
        self,
        appearance: Appearance,
        figure: Figure,
        shape: Deformation,
        picture: Picture,
        coefficients: Array,
        reach: float,
    ) -> None:
        self.appearance, self.picture, self.coefficients = appearance, picture, coefficients
        self.look, self.points = appearance.looks[0], shape.points(coefficients)
        # A volume costs the cube of the reach, and is searched less far.
        steps = max(round(reach / self.look.lens.step * (1 if figure.ndim == 2 else 0.7)), 2)
        self.lens = lens = replace(self.look.lens, reach=(steps,) * figure.ndim)
        self.frames, self.sides = lens.frames(figure, self.points), (2 * steps + 1,) * figure.ndim
        # Each site's frame is turned its own way; this finds its response to each shift of the whole.
        own = np.rint(lens.offsets @ self.frames.transpose(0, 2, 1)).astype(int).clip(-steps, steps) + steps
        flat = np.ravel_multi_index(tuple(np.moveaxis(own, -1, 0)), self.sides)
        self.shifted = flat + len(lens.offsets) * np.arange(len(flat))[:, None]

    def vote(self, prior: PosePrior, matrix: Array, cost: float) -> tuple[float, Start, Array]:
        """The score of the best shift at this turn and size, that start, and its posed points."""
        from scipy.ndimage import maximum_filter

        pose, lens = Pose(prior.centre.centre, matrix @ prior.centre.matrix), self.lens
        blocks = self.appearance.blocks(lens, Traced(self.picture, pose, self.points), self.frames)
        votes = self.look.responses(blocks, lens).ravel()[self.shifted].clip(0, 1.2).reshape(-1, *self.sides)
        # A site may lie a step from where the trial shape has it.
        votes += maximum_filter(votes, (1, *(3,) * len(self.sides)))
        shifts = lens.offsets * lens.step
        cost += min(self.coefficients @ self.coefficients / 2, 2)
        scores = _SITE_WORTH / 2 * self.look.strengths @ votes.reshape(len(votes), -1) - cost
        scores -= (shifts**2).sum(1) / (2 * prior.shift**2)
        pose = Pose(pose(shifts[scores.argmax()]), pose.matrix)
        return float(scores.max()), Start(prior, pose, self.coefficients), pose(self.points)


def typical_shapes(shape: Deformation, aligned: Array, step: float) -> Array:
    """Coefficients of the mean, and of examples that differ by more than the votes forgive."""
    chosen, apart = [np.zeros(shape.size)], np.linalg.norm(aligned - shape.mean, axis=2).mean(1)
    sites = np.arange(len(shape.mean))[:: len(shape.mean) // 150 + 1]
    while len(chosen) < _MOST_SHAPES and apart.max() > step:
        example = aligned[apart.argmax()]
        solver = Solver(shape, PosePrior(Pose(0 * example[0], np.eye(example.shape[1])), 1e-3, 1e-3, 1e-3))
        for _ in range(2):
            solver.step(Sightings.of_points(sites, (example - solver.points)[sites], step / 2))
        chosen.append(solver.coefficients)
        apart = np.minimum(apart, np.linalg.norm(aligned - example, axis=2).mean(1))
    return np.array(chosen)
