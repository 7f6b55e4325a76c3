"""A mesh of the most typical example, and a rough place for it on each of the others."""

from collections import Counter
from collections.abc import Callable
from itertools import product

import numpy as np

from ..core.errors import Array, InputError
from ..core.rotations import turn_angle
from ..shapes import meshing
from ..shapes.measures import moments
from ..shapes.meshing import evenly
from ..shapes.template import Pose, size_of
from .boundaries import Boundary
from .examples import naming
from .figure import Figure
from .procrustes import clearly_mirrored, reflection, rms_radius, similarity, unposed

_VERTICES = {2: (64, 360), 3: (400, 1400)}
_VERTEX_STEP = 1.5  # pixels
_PROBES = 150
_THICKNESS_WEIGHT = 2.0
_Trials = tuple[Array, Array, Callable[[int], Array]]


def first_match(
    boundaries: list[Boundary], names: list[str], pixel: float
) -> tuple[Figure, list[Array], Array]:
    """The figure; its vertices on each example, in the frame of that one's `pose`; and which are mirrored."""
    figure = _meshed(_typical(boundaries), pixel)
    options = _turned_rings if figure.ndim == 2 else _turned_surfaces
    tried = []
    for boundary, name in zip(boundaries, names, strict=True):
        with naming(name, "shapes"):
            tried.append(options(figure, boundary))
    misfits = np.array([[side[0].min() for side in entry] for entry in tried])
    mirrored = clearly_mirrored(*np.sqrt(misfits).T)
    sides = [entry[int(flip)] for entry, flip in zip(tried, mirrored, strict=True)]
    # Nearly round shapes fit at any angle, and then their surroundings line up best with no turn.
    costs = [np.log(misfit + 1e-4) + np.minimum(3 - 3 * np.cos(angles), 1) for misfit, angles, _ in sides]
    if (
        np.median(
            [cost.min() - np.log(side[0].min() + 1e-4) for cost, side in zip(costs, sides, strict=True)]
        )
        > 0.4
    ):
        costs = [side[0] for side in sides]
    starts = [side[2](int(cost.argmin())) for cost, side in zip(costs, sides, strict=True)]
    if mirrored.mean() > 0.5:
        flip = reflection(figure.ndim, True).diagonal()
        figure = Figure(figure.points * flip, figure.cells[:, ::-1].copy(), figure.parts, True, False)
        mirrored = ~mirrored
    return figure, starts, mirrored


def _typical(boundaries: list[Boundary]) -> Boundary:
    usual = Counter(tuple(boundary.parts) for boundary in boundaries).most_common(1)[0][0]
    alike = [boundary for boundary in boundaries if tuple(boundary.parts) == usual]
    ndim = len(alike[0].pose.centre)
    traits = np.log(
        [
            [
                *b.moments.axes / b.size,
                b.moments.boundary / b.size ** (ndim - 1),
                b.moments.size / b.size**ndim,
            ]
            for b in alike
        ]
    )
    tunnels = np.array([meshing.handle_count(b.walls) if ndim == 3 else 0 for b in alike])
    oddness = abs(traits - np.median(traits, 0)).sum(1)
    return alike[int((oddness + 10 * abs(tunnels - np.quantile(tunnels, 0.3, method="lower"))).argmin())]


def _meshed(boundary: Boundary, pixel: float) -> Figure:
    ndim, extent = len(boundary.pose.centre), float(boundary.moments.boundary)
    count = np.clip(extent / (_VERTEX_STEP * pixel + 1e-6 * boundary.size) ** (ndim - 1), *_VERTICES[ndim])
    step, meshes = (extent / count) ** (1 / (ndim - 1)), []
    for part in range(max(boundary.parts) + 1):
        own = [wall for wall, label in zip(boundary.walls, boundary.parts, strict=True) if label == part]
        meshes.append(meshing.remesh(*meshing.join(own), step))
    points, cells = meshing.join(meshes)
    parts = np.repeat(np.arange(len(meshes)), [len(mesh[0]) for mesh in meshes])
    return Figure((points - points.mean(0)) / rms_radius(points), cells, parts, True, False)


def _turned_rings(figure: Figure, boundary: Boundary) -> list[_Trials]:
    """For each start along the largest wall, plain and mirrored: the misfit, the angle, and the vertices."""
    own = [figure.points[wall] @ [1, 1j] for wall in figure.members(figure.walls)]
    rings = zip(_same_walls(figure, boundary), own, strict=True)
    theirs = [evenly(ring, len(z), closed=True) @ [1, 1j] for ring, z in rings]
    return [_ring_trials(own, theirs, False), _ring_trials(own, [z[::-1].conj() for z in theirs], True)]


def _ring_trials(own: list[Array], theirs: list[Array], mirror: bool) -> _Trials:
    """Walls are complex numbers."""
    main = int(np.argmax([len(z) for z in own]))
    # Tangents, unlike positions, weigh a finger as much as the palm.
    a, b = (np.roll(z, -2) - np.roll(z, 2) for z in (own[main], theirs[main]))
    agreement = _slid_products(a, b) / np.linalg.norm(a) / np.linalg.norm(b)
    # A bend can make a tail look like a head, but it does not change the thickness.
    thin, thick = _thickness(own[main]), _thickness(theirs[main])
    unlike = (thin @ thin + thick @ thick - 2 * _slid_products(thin, thick).real) / (thin @ thin)

    def vertices(shift: int) -> Array:
        turned = [(z - z.mean()) * agreement[shift] for z in own]
        shifts = [int(_slid_products(z, w).real.argmax()) for z, w in zip(turned, theirs, strict=True)]
        shifts[main] = shift
        joined = np.concatenate([np.roll(w, -s) for w, s in zip(theirs, shifts, strict=True)])
        return np.column_stack([joined.real, -joined.imag if mirror else joined.imag])

    return np.maximum(1 - abs(agreement) ** 2 + _THICKNESS_WEIGHT * unlike, 0), np.angle(agreement), vertices


def _thickness(ring: Array) -> Array:
    """The diameter of the largest disc that touches each point from inside, corners apart."""
    tangents = np.roll(ring, -2) - np.roll(ring, 2)
    tangents /= abs(tangents) + 1e-300
    facing, chords = (tangents[:, None] * tangents.conj()).real < 0, ring - ring[:, None]
    inwards = np.sign((ring.conj() * tangents).imag.sum()) * (chords * tangents[:, None].conj()).imag
    return np.asarray(1 / np.maximum(facing * inwards / (abs(chords) ** 2 + 1e-12), 0.3).max(1))


def _slid_products(a: Array, b: Array) -> Array:
    """Σ conj(a[j]) b[j + s] for each s."""
    return np.fft.ifft(np.fft.fft(a).conj() * np.fft.fft(b))


def _same_walls(figure: Figure, boundary: Boundary) -> list[Array]:
    """The example's wall for each of the figure's: of the same part and side, nearest in size and place."""
    from scipy.optimize import linear_sum_assignment

    def traits(walls: list[meshing.Mesh], parts: Array) -> Array:
        found = [moments(*wall) for wall in walls]
        return np.array(
            [
                [1e3 * p, 1e3 * (m.size < 0), abs(m.size) ** 0.5, *m.centroid / 2]
                for m, p in zip(found, parts, strict=True)
            ]
        )

    theirs = [(unposed(points, boundary.pose), cells) for points, cells in boundary.walls]
    own_parts = figure.parts[[wall[0] for wall in figure.members(figure.walls)]]
    own = traits(meshing.split(figure.points, figure.cells), own_parts)
    costs = np.linalg.norm(own[:, None] - traits(theirs, np.array(boundary.parts)), axis=2)
    rows, columns = linear_sum_assignment(costs)
    if len(rows) < len(own) or costs[rows, columns].max() > 100:
        raise InputError(
            f"it lacks a piece or hole that most have ({len(theirs)} walls, against {len(own)})."
        )
    return [theirs[column][0] for column in columns]


def _turned_surfaces(figure: Figure, boundary: Boundary) -> list[_Trials]:
    """As `_turned_rings`, from no turn and from each way of lining up the principal axes."""
    cloud = unposed(boundary.sampled(0.1)[0], boundary.pose)
    axes = [np.linalg.eigh(np.cov(points.T))[1] for points in (figure.points, cloud)]
    turns = [np.eye(3)] + [axes[0] * signs @ axes[1].T for signs in product((1, -1), repeat=3)]
    probes = figure.points[figure.spread_out(_PROBES)]
    return [_surface_trials(figure, probes, cloud, turns, mirror) for mirror in (False, True)]


def _surface_trials(figure: Figure, probes: Array, cloud: Array, turns: list[Array], mirror: bool) -> _Trials:
    from scipy.spatial import KDTree

    tree, poses, misfits = KDTree(cloud), [], []
    for turn in turns:
        if (np.linalg.det(turn) < 0) == mirror:
            pose = Pose(np.zeros(3), turn)
            for _ in range(6):
                distances, nearest = tree.query(pose(probes))
                pose = similarity(probes, cloud[nearest], mirror)
                pose = Pose(pose.centre, pose.matrix / size_of(pose))
            poses.append(pose)
            misfits.append((distances**2).mean())
    angles = turn_angle(np.array([pose.matrix for pose in poses])) * (not mirror)
    return np.array(misfits), angles, lambda k: poses[k](figure.points)
