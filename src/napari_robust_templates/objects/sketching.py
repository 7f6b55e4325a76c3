"""Where the search alone puts one object of a field. These functions run in worker processes."""

from typing import NamedTuple

import numpy as np

from ..core.errors import InputError
from ..outlines.likelihoods import Auto
from ..outlines.smoothing import draft_outline
from ..shapes.template import Pose
from .blobs import Blob
from .flooding import Basin, flooded
from .single import Job, informed
from .starts import ellipse_of


class Sketch(NamedTuple):
    blob: Blob
    pose: Pose
    look: tuple[bool, str] | None  # whether its edge is a ridge, and its polarity, if all channels agree


def _basin(job: Job, sign: int) -> Basin | None:
    task, crop, setup = job
    own, others = task.blob.within(task.box), task.others
    rim = np.ones(own.shape, bool)
    spans = zip(task.box, setup.grid.shape, strict=True)
    rim[tuple(slice(int(part.start > 0), -1 if part.stop < size else None) for part, size in spans)] = False
    walls = sign * crop[list(setup.fitted_channels)].astype(float)
    return flooded(walls, own, rim if others is None else others, rim, setup.grid.spacing)


def sketch_object(job: Job) -> Sketch:
    task, crop, setup = job
    grid, nothing = setup.grid, Sketch(task.blob, task.pose, None)
    if setup.tissue:
        if (basin := _basin(job, setup.pooled.likelihood.signs[0])) is None:
            return nothing
        blob = Blob(basin.mask, task.window[0]).trimmed()
        return Sketch(blob, ellipse_of(blob, grid), None)
    try:
        problem = informed(job, crop[list(setup.fitted_channels)])
    except InputError:
        return nothing
    sighting = problem.search()
    if np.count_nonzero(sighting.seen) < 4:
        return nothing
    placement, draft = sighting.placement, draft_outline(sighting, problem.spectra)
    vertices = problem.scene.to_world(placement.outline(draft.coefficients))
    blob = Blob.inside(vertices, grid.index_cells(placement.cells), grid)
    # A label stops at the image's border, and its pose must be compared with a like one.
    seen = blob.cut_to(grid.shape) if task.blob.lies_within(grid.shape) else blob
    if not seen.mask.any():
        return nothing
    looks = {(look.ridge, "bright" if look.polarity[0] >= 0 else "dark") for look in sighting.appearances}
    return Sketch(blob, ellipse_of(seen, grid), looks.pop() if len(looks) == 1 else None)


def first_sketch(job: Job) -> Sketch:
    """From inside, a thick wall looks like the edge of a dark object. Its far side tells them apart."""
    sketch = sketch_object(job)
    unsure = isinstance(job.setup.pooled.likelihood, Auto) and sketch.look == (False, "dark")
    if unsure and (basin := _basin(job, 1)) is not None and basin.is_walled(job.setup.grid.spacing):
        return sketch._replace(look=(True, "bright"))
    return sketch
