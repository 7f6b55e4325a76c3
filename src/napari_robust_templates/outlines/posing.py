"""Find the pose of a template whose rays are too short to reach the boundary on their own."""

from itertools import product

import numpy as np

from .scene import Placement, Scene

_SIZE_SPREAD = 0.35  # a pose this much larger or smaller, in logs, must be e times as clear


def best_pose(scene: Scene, placement: Placement, span: float) -> Placement:
    """Slide it by up to `span` radii, scale it and turn it, on ever finer grids, for the clearest edges."""
    lattice, ndim = placement.lattice, placement.lattice.ndim
    chosen = slice(None, None, max(len(lattice.hubs) // 120, 1))
    hubs, walls = lattice.hubs[chosen], lattice.patch_walls[chosen]
    # Each wall's quadrants or octants, since what lies outside an object may be brighter on one side only.
    sides = (placement.fibres[hubs, -ndim:] > 0) @ 2 ** np.arange(ndim)
    sectors = (walls[:, :, None] * np.eye(2**ndim)[sides, None]).reshape(len(hubs), -1)
    shifts = np.array(list(product(np.linspace(-1, 1, 9 if ndim == 2 else 5), repeat=ndim)))
    room, radius = float(np.median(lattice.room.min(1))), placement.radius
    for _ in range(3):
        tried = []
        for growth, turn in product((0, -span / 2, span / 2), (0, -span / 2, span / 2)):
            motion = np.zeros(lattice.motions.shape[1])
            motion[ndim : ndim + 2] = growth, turn
            posed = placement.shifted(motion)
            across = posed.fibres[hubs] * max(min(span / 3, room), 1 / placement.radius)
            starts = (posed.base[hubs] - across + (span * shifts @ posed.matrix[-ndim:])[:, None]).reshape(
                -1, 3
            )
            ends = scene.profiles(
                starts, np.tile(2 * across, (len(shifts), 1)), 2, np.arange(len(starts)), len(starts)
            )
            steps = np.nan_to_num(ends[..., 0] - ends[..., 1]).reshape(len(ends), len(shifts), -1)
            tried.append((posed, steps))
        steps = np.array([steps for _, steps in tried])
        typical = np.quantile(abs(steps), 0.95, axis=(0, 2, 3), keepdims=True) + 1e-9
        # Every wall must find an edge: one wall on another's clearer edge is no match.
        sums = abs(np.tanh(steps / typical) @ sectors).reshape(*steps.shape[:3], -1, 2**ndim).sum(4)
        clarity = np.sqrt(((sums / (walls.sum(0) + 1e-9)) ** 2).sum(1))
        growths = np.log([posed.radius / radius for posed, _ in tried])[:, None]
        scores = np.log(clarity + 0.05).mean(2) - 0.005 * (shifts**2).sum(1) - (growths / _SIZE_SPREAD) ** 2
        pose, shift = np.unravel_index(scores.argmax(), scores.shape)
        motion = np.zeros(lattice.motions.shape[1])
        motion[:ndim] = span * shifts[shift]
        placement, span = tried[pose][0].shifted(motion), span / 2
    return placement
