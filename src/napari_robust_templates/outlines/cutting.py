"""A tube's fixed ends, where it is cut from a longer one."""

import numpy as np

from ..core.errors import Array
from ..core.grid import Grid
from ..core.pixels import all_indices
from ..shapes.parametric import Tube
from ..shapes.template import Template
from ..shapes.tube import TubeForm

_HIDDEN = 3.0  # radii round a fixed end, on its far side
_MOST_SLIDE = 3.0  # radii


def with_fixed_ends(form: TubeForm, start: Tube) -> TubeForm:
    """The same tube, with each fixed end level with the start's."""
    if "fixed" not in start.ends:
        return form
    stops, slide = [0.0, form.span], min(_MOST_SLIDE * form.unit, 0.4 * form.span)
    for number, given in enumerate(start.path[[0, -1]]):
        if start.ends[number] == "fixed":
            along = stops[number] + np.linspace(-slide, slide, 601)
            stops[number] = along[((form.sections(along).centres - given) ** 2).sum(1).argmin()]
    return TubeForm(*form.sections(np.linspace(stops[0], stops[1], len(form.path)))[:2])


def _cuts(template: Template) -> list[tuple[Array, float, Array]]:
    """Each fixed end's centre, radius and outward direction."""
    if not isinstance(template, Tube):
        return []
    return [tip for end, tip in zip(template.ends, template.form.tips, strict=True) if end == "fixed"]


def beyond_cuts(points: Array, template: Template) -> Array:
    """Whether each point lies just beyond a fixed end."""
    beyond = np.zeros(len(points), bool)
    for centre, radius, outwards in _cuts(template):
        offsets = points - centre
        beyond |= (offsets @ outwards > 0) & (np.linalg.norm(offsets, axis=1) < _HIDDEN * radius)
    return beyond


def cut_at_ends(crop: Array, grid: Grid, window: tuple[slice, ...], template: Template) -> Array:
    """The crop, without the pixels beyond each fixed end, so that the rest cannot pull on its cap."""
    cuts, corner = _cuts(template), np.array([part.start for part in window])
    if cuts:
        crop = crop.astype(np.result_type(crop, np.float32))
    for centre, radius, _ in cuts:
        middle, reach = (
            grid.to_index(centre) - corner,
            _HIDDEN * radius * np.linalg.norm(grid.inverse, axis=0),
        )
        low = np.floor(middle - reach).clip(0, crop.shape[1:]).astype(int)
        high = np.ceil(middle + reach + 1).clip(0, crop.shape[1:]).astype(int)
        index = all_indices(high - low) + low
        crop[:, *index[beyond_cuts(grid.to_world(index + corner), template)].T] = np.nan
    return crop
