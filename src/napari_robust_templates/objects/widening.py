"""Two errors that a single outline's posterior leaves out.

Faint texture hides in the levels' variation, where no residual shows it, and yet it moves whole stretches of
the edge. And where an object is pressed against another, its outline is no smooth continuation of the rest.
"""

import math

import numpy as np

from ..core.errors import Array
from ..outlines.pixel_term import PixelTerm
from ..outlines.problem import Problem
from ..outlines.refine import Refinement
from ..robust.scale import median, robust_scale
from ..shapes.mesh import diffuse
from .blobs import Blob
from .records import Task

_MOST = 1.7
_NEIGHBOURLY = 2.0  # pixels
_SHIFT = math.sqrt(math.pi)  # blur widths that an edge seems to move, for a unit relative change of its level


def _texture(pixels: Array, mask: Array, blur: float) -> float:
    """Its standard deviation well inside the mask, from how differences grow with distance. Noise cancels."""
    from scipy.ndimage import minimum_filter

    core, variances = minimum_filter(mask, 2 * math.ceil(1.5 * blur) + 1), []
    for lag in (1, 1 + math.ceil(3 * blur)):
        steps = (pixels[..., lag:] - pixels[..., :-lag])[core[..., lag:] & core[..., :-lag]]
        variances.append(robust_scale(steps) ** 2 / 2 if len(steps) >= 20 else math.nan)
    return math.sqrt(variances[1] - variances[0]) if variances[1] > variances[0] else 0.0


def _for_texture(task: Task, problem: Problem, state: Refinement, blob: Blob) -> float:
    """Compares the errors in the outline's mean move."""
    channel = max(range(len(state.terms)), key=lambda channel: state.terms[channel].significance)
    term, ndim = state.terms[channel], state.lattice.ndim
    if not isinstance(term, PixelTerm) or term.ridge or not (contrast := median(term.contrast)) > 0:
        return 1.0
    mask, blur = blob.within(task.box), float(term.blur[-1])
    texture = _texture(problem.scene.pixels[channel].reshape(mask.shape), mask, blur) / contrast
    grains = len(state.outline.points) * (state.outline.vertex_size / (4 * math.sqrt(math.pi) * blur)) ** (
        ndim - 1
    )
    mean_move = state.outline.gains @ state.lattice.patch_basis / len(state.outline.gains)
    stated = float(np.linalg.norm(state.solution.root[-state.size :, -state.size :] @ mean_move))
    needed = math.hypot(
        stated / math.sqrt(term.redundancy), _SHIFT * blur * texture / math.sqrt(max(grains, 1))
    )
    return min(max(needed / stated, 1.0), _MOST)


def widening(task: Task, problem: Problem, state: Refinement, blob: Blob) -> Array:
    """A factor on each vertex's errors."""
    factors = np.full(len(state.outline.points), _for_texture(task, problem, state, blob))
    if task.flooded or (others := task.others) is None:
        return factors
    beyond = (state.outline.points + _NEIGHBOURLY * state.outline.normals) / problem.scene.step
    pressed = others[*np.rint(beyond[:, -others.ndim :]).astype(int).clip(0, task.window[1] - 1).T]
    return np.asarray(factors + (_MOST - factors) * diffuse(pressed, state.lattice.graph, 4))
