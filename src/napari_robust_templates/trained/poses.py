"""The examples' sizes and orientations, and the poses at which a search should therefore start."""

import math
from dataclasses import dataclass
from functools import cache

import numpy as np

from ..core.errors import Array
from ..core.pixels import offsets_within
from ..core.rotations import rotation, turn_angle
from ..core.storage import Stored
from ..shapes.template import Pose
from .procrustes import Procrustes, reflection
from .solver import PosePrior

CLICK_SPREAD = 0.5  # sizes
ANY_TURN = 10.0  # radians: a spread so wide that every orientation is as likely
_LEAST_GROWTH, _LEAST_TURN = 0.08, 0.15
_FREE_TURN = 0.7  # a spread beyond this is taken for any orientation
_TURN_STEP = {2: 0.35, 3: 0.5}  # radians between the orientations tried
_GROWTH_STEP = 0.25
_BOTH_HANDS = 0.15  # the share of mirrored examples from which both kinds are looked for


@dataclass(frozen=True)
class Poses(Stored):
    size: float  # the typical root-mean-square radius, as a length
    growth: float  # the standard deviation of its log
    turn: float  # that of the orientation about each axis, in radians
    both_hands: bool

    @classmethod
    def of(cls, found: Procrustes) -> Poses:
        kept, ndim = ~found.outliers, found.mean.shape[1]
        logs, plain = np.log(found.sizes[kept]), kept & ~found.mirrored
        angles = turn_angle(found.matrices[plain] / found.sizes[plain, None, None])
        doubt = 1 + 3 / len(logs)
        turn = math.hypot(doubt * ((angles**2).mean() / (2 * ndim - 3)) ** 0.5, _LEAST_TURN)
        growth = math.hypot(doubt * logs.std(), _LEAST_GROWTH)
        # What lies at any angle may also lie on its other side.
        both_hands = mirrors_are_usual(found) or (turn > _FREE_TURN and found.mirrored[kept].any())
        return cls(math.exp(logs.mean()), growth, ANY_TURN if turn > _FREE_TURN else turn, bool(both_hands))

    def prior(self, centre: Pose) -> PosePrior:
        # Nothing says about which axis a mirror image was reflected.
        turn = ANY_TURN if np.linalg.det(centre.matrix) < 0 else self.turn
        return PosePrior(centre, CLICK_SPREAD, self.growth, turn)

    def priors(self, centre: Pose) -> list[PosePrior]:
        """One for each handedness that the examples had."""
        other = Pose(centre.centre, reflection(len(centre.centre), True) @ centre.matrix)
        return [self.prior(pose) for pose in (centre, other)[: 1 + self.both_hands]]


def mirrors_are_usual(found: Procrustes) -> bool:
    return bool(found.mirrored.sum() >= max(2, _BOTH_HANDS * len(found.mirrored)))


def trial_matrices(prior: PosePrior) -> tuple[Array, Array]:
    """Turns and enlargements within two and a half standard deviations, and each one's cost."""
    ndim = len(prior.centre.centre)
    turns = _turns(ndim, prior.turn > 1)
    angles = turn_angle(turns) / prior.turn
    growths = _GROWTH_STEP * np.arange(-4, 5)
    if len(turns) * (prior.turn > 1) > 100:  # hundreds of turns leave time only for the likeliest sizes
        growths = growths[abs(growths) < 1.5 * prior.size]
    costs = (angles**2 + (growths[:, None] / prior.size) ** 2) / 2
    kept = costs < 2.5**2 / 2
    return (np.exp(growths)[:, None, None, None] * turns)[kept], costs[kept]


@cache
def _turns(ndim: int, everywhere: bool) -> Array:
    step = _TURN_STEP[ndim]
    if ndim == 3 and everywhere:
        from scipy.spatial.transform import Rotation

        # Alexa's super-Fibonacci spiral spreads quaternions evenly.
        order = np.arange(300) + 0.5
        inner, outer = np.sqrt(order / 300), np.sqrt(1 - order / 300)
        a, b = 2 * np.pi * order / 2**0.5, 2 * np.pi * order / 1.533751168755204
        return np.asarray(
            Rotation.from_quat(
                np.column_stack([inner * np.sin(a), inner * np.cos(a), outer * np.sin(b), outer * np.cos(b)])
            ).as_matrix()
        )
    count = round(np.pi / step) if ndim == 2 else 3
    steps = offsets_within([count] * (2 * ndim - 3))
    return np.array([rotation(step * row) for row in steps[ndim == 2 :]])
