"""The geometric half of a round: one phase's membership, given its heights."""

from collections.abc import Generator
from dataclasses import dataclass

import numpy as np

from ..core.errors import Array
from ..core.storage import Stored
from .blocks import Box, solve_in_blocks
from .orientation import Tensors
from .photometry import Evidence
from .picture import Picture
from .priors import RegionPrior
from .psf import smoothed
from .relaxation import Relaxation
from .scales import binned
from .streamlines import pooled_along

TOLERANCE, MOST_STEPS = 0.1, 800  # the gap, as a share of the boundary's cost
# A boundary costs this many times an object's height over the noise, where the scale of detail is the blur.
# It is less in a volume, where the blur averages the noise along one more axis.
_WEIGHT = {2: 0.22, 3: 0.06}
_POOLED, _LONGEST = 20.0, 7.0  # a streamline's length at a signal-to-noise ratio of 1; its most, in scales
_RELIEVED = 0.9  # the share of the prior's work that streamlines can take over


@dataclass(frozen=True, eq=False)
class Steering(Stored):
    """What the prior needs to know of the image."""

    tensors: Tensors
    edges: Array  # on the tensors' grid, with 1 for a typical edge
    scale: float  # the finest detail that the blur, the noise and the objects' size make worth following
    typical: float  # height


def lateral_blur(evidence: Evidence, picture: Picture) -> float:
    return float((evidence.psf.widths * picture.steps)[1:].min())


def improve(
    membership: Array,
    dual: Array,
    amplitude: Array,
    evidence: Evidence,
    picture: Picture,
    steering: Steering,
    prior: RegionPrior,
    most: int = MOST_STEPS,
) -> Generator[None, None, float]:
    """`membership` and `dual`, in place. Returns the gap that is left, as a share of the boundary's cost.

    The evidence's data are used up.
    """
    tensors, scale, widths = steering.tensors, steering.scale, picture.widths(steering.scale)
    per_step = (1 / picture.steps[-picture.ndim :, None, None, None]).astype(np.float32)
    shapes = prior.shapes(tensors, steering.edges) * per_step
    counts = binned(picture.seen.astype(np.float32), tensors.stride)
    precision = binned(evidence.weights, tensors.stride) / np.maximum(counts, 1)
    cost = np.sqrt(smoothed(precision, widths / tensors.stride, counts + np.float32(1e-6)))
    ratio = steering.typical * float(cost.mean())
    cost *= np.float32(
        _WEIGHT[picture.ndim] * prior.weight * scale / max(lateral_blur(evidence, picture), 0.7)
    )
    data, length = evidence.data, min(_POOLED / ratio**2, _LONGEST * scale)
    yield
    if prior.steered and length > scale and tensors.trust.any():
        shares = pooled_along(data, evidence.weights, tensors, length, widths, picture.steps)
        cost *= 1 - np.float32(_RELIEVED * (1 - scale / length)) * shares
    shapes *= cost

    def piece(box: Box) -> Relaxation:
        wulff, heights = tensors.on(shapes, box), np.ascontiguousarray(amplitude[box])
        wulff = np.multiply(wulff, heights, out=wulff)
        return Relaxation(data[box], evidence.weights[box], heights, wulff, evidence.psf)

    gap, total = yield from solve_in_blocks(piece, evidence.psf.widths, membership, dual, TOLERANCE, most)
    return gap / max(total, 1)
