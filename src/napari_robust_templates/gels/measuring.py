"""Measure the fused image's spots on one gel's own pixels."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from ..core.errors import Array
from ..core.storage import Stored
from ..warps.base import Warp
from .gel import MISSING, SATURATED, Gel
from .spot_model import SpotModel, rendered, volumes_of
from .spots import GelSpots, state_at

_SLACK = (0.25, 0.1)
_STRONG = 10  # heights, in units of the noise, at which a spot shows its own width


@dataclass(frozen=True, eq=False)
class GelMeasures(Stored):
    """A row for each spot. One that lies off the gel has volume 0 and an infinite error."""

    positions: Array
    volumes: Array
    errors: Array
    saturated: Array


def measure(parameters: Array, fused: Gel, draft: GelSpots, warp: Warp) -> GelMeasures:
    """Heights are free, even to be negative; places and widths stay near those that `warp` predicts."""
    gel = draft.gel
    spots = _predicted(parameters, fused, draft, warp)
    state = state_at(gel, spots[:, 1:3])
    seen = state != MISSING
    model = SpotModel(gel, draft.background, draft.noise, _SLACK)
    model.add(spots[seen])
    model.fit()
    strong = model.spots[:, 0] > _STRONG * model.noise
    if strong.any():
        # Some gels' spots are all more diffuse than others'.
        model.centres[:, 3:] += np.median((model.spots - model.centres)[strong, 3:], 0)
    for _ in range(2):
        model.fit_background()
        model.fit()
    spots[seen] = model.spots
    errors, unit = np.full(len(spots), np.inf), gel.gain * gel.pixel_area
    errors[seen] = model.errors()[:, 3]
    volumes = np.where(seen, volumes_of(spots), 0)
    return GelMeasures(gel.grid.to_world(spots[:, 1:3]), volumes * unit, errors * unit, state == SATURATED)


def _predicted(parameters: Array, fused: Gel, draft: GelSpots, warp: Warp) -> Array:
    grid, world = draft.gel.grid, fused.grid.to_world(parameters[:, 1:3])
    places = grid.to_index(warp(world))
    slopes = grid.inverse.T @ warp.jacobian(world) @ fused.grid.basis.T
    widths = np.sqrt(np.einsum("nij,nj->ni", slopes**2, np.exp(2 * parameters[:, 3:])))
    spots = np.column_stack([parameters[:, 0], places, np.log(widths.clip(0.7, 5 * draft.gel.width))])
    # Overlapping spots share the stain at their centres as they do on the fused image.
    stain, together = (
        ndimage.map_coordinates(image, places.T, order=1)
        for image in (np.nan_to_num(draft.cleaned()), rendered(spots, grid.shape))
    )
    spots[:, 0] *= stain.clip(0) / np.maximum(together, abs(spots[:, 0]) + 1e-9)
    return spots
