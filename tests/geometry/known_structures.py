"""Points on known shapes and under known maps, with noise and outliers."""

import numpy as np
from scipy.spatial.transform import Rotation

TURN = Rotation.from_rotvec([0.4, -0.7, 0.3]).as_matrix()
SHAPES = {
    "line": (2, {"angle": 30}),
    "line in 3-D": (3, {"direction_z": abs(TURN[0, 0])}),
    "plane": (3, {"normal_z": abs(TURN[0, 0])}),
    "circle": (2, {"radius": 30, "centre_y": 50, "centre_x": 50}),
    "sphere": (3, {"radius": 30, "centre_z": 50}),
    "ellipse": (2, {"radius_1": 40, "radius_2": 20, "angle": 30, "centre_x": 50}),
    "ellipsoid": (3, {"radius_1": 40, "radius_2": 30, "radius_3": 20}),
    "cylinder": (3, {"radius": 15, "direction_z": abs(TURN[0, 0])}),
}
MAPS = {
    "rigid": [[0.8, 0.6, 5], [-0.6, 0.8, 40], [0, 0, 1]],
    "similarity": [[1.2, 0.9, 5], [-0.9, 1.2, 40], [0, 0, 1]],
    "affine": [[1.1, 0.2, 5], [-0.1, 0.8, 40], [0, 0, 1]],
    "homography": [[1.1, 0.2, 5], [-0.1, 0.8, 40], [0.002, -0.001, 1]],
}


def on_shape(name, count, rng):
    ndim = SHAPES[name][0]
    flat, round_ = rng.uniform(-40, 40, (count, ndim)), rng.normal(size=(count, ndim))
    round_[:, 0] *= name != "cylinder"
    round_ /= np.linalg.norm(round_, axis=1, keepdims=True)
    first = np.eye(ndim)[0]
    own = {
        "line": lambda: flat * first,
        "plane": lambda: flat * (1 - first),
        "circle": lambda: 30 * round_,
        "sphere": lambda: 30 * round_,
        "ellipse": lambda: round_ * [40, 20],
        "ellipsoid": lambda: round_ * [40, 30, 20],
        "cylinder": lambda: flat * first + 15 * round_,
    }[name.split()[0]]()
    return 50 + own @ (TURN.T if ndim == 3 else np.array([[0.5, 0.75**0.5], [0.75**0.5, -0.5]]))


def spoiled_shape(name, count=100, outliers=0, noise=0.5, seed=0):
    """The inliers come first."""
    rng = np.random.default_rng(seed)
    points = on_shape(name, count, rng)
    return np.vstack(
        [points + rng.normal(0, noise, points.shape), rng.uniform(0, 100, (outliers, points.shape[1]))]
    )


def mapped(matrix, points):
    images = np.column_stack([points, np.ones(len(points))]) @ np.transpose(matrix)
    return images[:, :-1] / images[:, -1:]


def spoiled_matches(move, count=100, outliers=0, noise=0.5, seed=0, ndim=2):
    rng = np.random.default_rng(seed)
    source = rng.uniform(0, 100, (count + outliers, ndim))
    target = move(source)
    target[count:] = move(rng.uniform(0, 100, (outliers, ndim)))
    return [own + rng.normal(0, noise, own.shape) for own in (source, target)]


def two_views(count, outliers, seed=0, noise=0.3):
    rng = np.random.default_rng(seed)
    scene = rng.uniform([-1, -1, 3], [1, 1, 6], (count + outliers, 3))
    other = Rotation.from_rotvec([0.05, 0.2, 0.1]).apply(scene) + np.array([-0.8, 0.1, 0.2])
    other[count:] = rng.permutation(other[count:])
    return [500 * own[:, :2] / own[:, 2:] + rng.normal(250, noise, (len(own), 2)) for own in (scene, other)]
