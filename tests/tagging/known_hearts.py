"""Motions whose answers are known in closed form, and small simulated hearts that are tracked once."""

from dataclasses import replace
from functools import cache

import numpy as np

import napari_robust_templates as rt
from napari_robust_templates.core.images import open_image
from napari_robust_templates.samples.tagged import tagged_heart
from napari_robust_templates.tagging.anatomy import Anatomy
from napari_robust_templates.tagging.field import FieldBasis
from napari_robust_templates.tagging.lattice import TagLattice
from napari_robust_templates.tagging.motion import Motion

# An easy heart, so that a test of the interface does not hang on the tracker's accuracy.
GENTLE = {"frames": 8, "side": 96, "radius": 22.0, "period": 6.0, "snr": 40.0, "squeeze": 0.5}
GENTLE |= {"late_contrast": 0.7, "cycle": 0.7}
SKEWED = TagLattice(np.array([[0.15, 0.05], [-0.03, 0.14]]), np.array([0.3, -0.2]))


@cache
def heart(**changes):
    return tagged_heart(1, **GENTLE | changes)


@cache
def tracked(**changes):
    truth = heart(**changes)
    view = "four_chamber" if changes.get("view") else "short_axis"
    return rt.track_tags(
        truth.cine, truth.myocardium, second=truth.second, rv_insertion=truth.rv_insertion, view=view
    )


@cache
def sampled(**changes):
    return tracked(**changes).sample(200)


def on_screen(degrees, radius=1.0):
    """(row, column) offsets at bearings anticlockwise from 3 o'clock, with rows running down."""
    return radius * np.stack([-np.sin(np.radians(degrees)), np.cos(np.radians(degrees))], -1)


def turning(degrees):
    """Takes (row, column) rows anticlockwise on the screen."""
    return on_screen(np.array([degrees - 90, degrees]))


def ring(radius=20.0, bearings=range(0, 360, 5)):
    return np.concatenate([on_screen(np.array(bearings), radius * share) for share in (0.85, 1, 1.15)])


def affine_motion(matrices, shifts=(0, 0), image=None, spacing=None, arms=None, lattice=SKEWED):
    """In each frame, true offsets from the centre become offset @ matrix + shift."""
    grid = open_image(np.zeros((64, 64)) if image is None else image, 2, spacing).grid
    centre = grid.to_world(np.array([30.0, 34.0])) @ grid.metric
    arms = ring(20 * grid.spacing.min()) if arms is None else arms

    def to_cells(offsets):
        return lattice.to_cells(grid.to_index((centre + offsets) @ np.linalg.inv(grid.metric)))

    cells = to_cells(arms)
    basis = FieldBasis.over(cells)
    features = basis.features(cells)
    moves = to_cells(arms @ np.asarray(matrices) + np.asarray(shifts)[..., None, :]) - cells
    coefficients = np.zeros((2, features.shape[1], len(moves)))
    coefficients[:, :3] = np.linalg.pinv(features[:, :3]) @ moves.T
    anatomy = Anatomy(centre + arms, centre, np.zeros((0, 2)), "short_axis", "mid")
    return Motion(grid, lattice, basis, coefficients, anatomy)


def with_anatomy(motion, **changes):
    return replace(motion, anatomy=replace(motion.anatomy, **changes))


def rms(errors):
    return float(np.sqrt((np.asarray(errors) ** 2).sum(-1).mean()))
