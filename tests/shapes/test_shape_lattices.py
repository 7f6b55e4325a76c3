"""Lattices: their spectra against closed forms, and their soundness on awkward shapes."""

from functools import cache

import numpy as np
import pytest
from known_shapes import C_SHAPE, box, euler_number, torus

from napari_robust_templates import InputError, Template
from napari_robust_templates.shapes.crossing import crosses_itself
from napari_robust_templates.shapes.lattice import lattice_for
from napari_robust_templates.shapes.measures import moments
from napari_robust_templates.shapes.mesh import vertex_geometry
from napari_robust_templates.shapes.meshing import unit_circle, unit_sphere

DISC, BALL = Template.circle((0, 0), 1), Template.sphere((0, 0, 0), 1)
SHAPES = {  # how to make each, its radius in pixels, and its walls
    "circle": (lambda: DISC, 20, 1),
    "polygonal circle": (lambda: Template.from_polygon(unit_circle(300)[0]), 20, 1),
    "triangle": (lambda: Template.from_polygon([(0, 0), (10, 0), (0, 6)]), 20, 1),
    "C": (lambda: Template.from_polygon(C_SHAPE), 20, 1),
    "ring": (lambda: Template.nested(DISC, DISC.moved(scale=0.7)), 20, 2),
    "small hole": (lambda: Template.nested(DISC, DISC.moved((0.3, 0), 0.05)), 20, 2),
    "strip": (lambda: Template.from_polygon([(0, 0), (200, 0), (200, 4), (0, 4)]), 16, 1),
    "sphere": (lambda: BALL, 8, 1),
    "remeshed ball": (lambda: Template.from_mesh(*unit_sphere(3)), 8, 1),
    "cube": (lambda: Template.from_mesh(*box([0] * 3, [1] * 3)), 8, 1),
    "shell": (lambda: Template.nested(BALL, BALL.moved(scale=0.6)), 8, 2),
    "thin shell": (lambda: Template.nested(BALL.moved(scale=20), BALL.moved(scale=18)), 9, 2),
    "torus": (lambda: Template.from_mesh(*torus(5, 2)), 8, 1),
    "rod": (lambda: Template.from_mesh(*box([0] * 3, [4, 4, 100])), 7, 1),
    "plate": (lambda: Template.from_mesh(*box([0] * 3, [2, 40, 40])), 9, 1),
}
every_shape = pytest.mark.parametrize("name", SHAPES)


@cache
def built(name):
    make, radius, _ = SHAPES[name]
    shape = make().shape
    return shape, lattice_for(shape, radius)


def size_of(lattice, moves=0):
    points = lattice.points + lattice.directions * np.reshape(moves, (-1, 1))
    return moments(points[:, -lattice.ndim :], lattice.cells)


@pytest.mark.parametrize("name", ["circle", "polygonal circle"])
def test_a_circles_eigenvalues_are_k_squared(name):
    eigenvalues = built(name)[1].eigenvalues
    np.testing.assert_allclose(eigenvalues, ((np.arange(len(eigenvalues)) + 1) // 2) ** 2, rtol=5e-3)


@pytest.mark.parametrize(("name", "tolerance"), [("sphere", 1e-12), ("remeshed ball", 0.06)])
def test_a_spheres_eigenvalues_are_l_times_l_plus_one(name, tolerance):
    degree = np.sqrt(np.arange(36)).astype(int)
    np.testing.assert_allclose(built(name)[1].eigenvalues[:36], degree * (degree + 1), rtol=tolerance)


@pytest.mark.parametrize("name", ["C", "triangle", "strip"])
def test_any_curves_eigenvalues_follow_its_length(name):
    shape, lattice = built(name)
    expected = (2 * np.pi * np.repeat([1, 2, 3], 2) / moments(shape.vertices, shape.cells).boundary) ** 2
    np.testing.assert_allclose(lattice.eigenvalues[1:7], expected, rtol=0.06)


@pytest.mark.parametrize("name", ["circle", "ring", "sphere", "remeshed ball", "torus"])
def test_each_modes_mean_squared_slope_is_its_eigenvalue(name):
    lattice = built(name)[1]
    count = min(16, len(lattice.points) // 5)  # a chord understates the slope of a short wave
    corners, values = lattice.points[lattice.cells], lattice.modes[lattice.cells, :count]
    sides, rises = corners[:, 1:] - corners[:, :1], values[:, 1:] - values[:, :1]
    slopes = ((np.linalg.pinv(sides) @ rises) ** 2).sum(1)
    found = np.average(slopes, 0, np.sqrt(np.linalg.det(sides @ sides.mT)))
    np.testing.assert_allclose(found, lattice.eigenvalues[:count], rtol=0.04, atol=1e-6)


@every_shape
def test_the_mesh_keeps_the_shape_and_does_not_cross(name):
    shape, lattice = built(name)
    found, expected = size_of(lattice), moments(shape.vertices, shape.cells)
    assert lattice.walls == SHAPES[name][2] and not crosses_itself(lattice.points, lattice.cells)
    assert found.size == pytest.approx(expected.size, rel=0.03)
    np.testing.assert_allclose(found.axes, expected.axes, rtol=0.06)
    if lattice.ndim == 3:
        assert euler_number(lattice.points, lattice.cells) == euler_number(shape.vertices, shape.cells)


@every_shape
def test_modes_are_orthonormal_with_one_constant_for_each_wall(name):
    lattice = built(name)[1]
    areas = vertex_geometry(lattice.points, lattice.cells).areas
    gram = lattice.modes.T * areas @ lattice.modes / areas.sum()
    np.testing.assert_allclose(gram, np.eye(len(gram)), atol=0.05)
    assert (np.diff(lattice.eigenvalues) >= 0).all() and (lattice.eigenvalues == 0).sum() == lattice.walls
    for wall in lattice.patch_walls[lattice.patch].T:
        assert np.ptp(lattice.modes[wall > 0, : lattice.walls], axis=0).max() < 1e-3


@every_shape
def test_patches_are_small_and_outnumber_the_modes(name):
    lattice = built(name)[1]
    assert np.array_equal(lattice.patch[lattice.hubs], np.arange(len(lattice.hubs)))
    neighbours = np.split(lattice.graph.neighbours, lattice.graph.starts[1:-1])
    assert all(hub == i or hub in neighbours[i] for i, hub in enumerate(lattice.hubs[lattice.patch]))
    assert len(lattice.eigenvalues) < len(lattice.hubs) < len(lattice.points)


@every_shape
def test_directions_point_outwards_and_a_small_move_does_not_cross(name):
    lattice = built(name)[1]
    np.testing.assert_allclose(np.linalg.norm(lattice.directions, axis=1), 1)
    assert (lattice.directions * vertex_geometry(lattice.points, lattice.cells).normals).sum(1).min() > 0.4
    for pixels in (-0.3, 0.3):
        assert not crosses_itself(
            lattice.points + pixels / SHAPES[name][1] * lattice.directions, lattice.cells
        )


@pytest.mark.parametrize("name", ["circle", "ring", "C", "sphere", "torus"])
def test_motions_shift_and_enlarge(name):
    lattice, step = built(name)[1], 1e-5
    before, ndim = size_of(lattice), lattice.ndim
    shifts = [size_of(lattice, step * move).centroid - before.centroid for move in lattice.motions.T[:ndim]]
    np.testing.assert_allclose(np.array(shifts) / step, np.eye(ndim), atol=0.04)
    growth = size_of(lattice, step * lattice.motions[:, ndim]).size / before.size - 1
    assert growth / step == pytest.approx(ndim, rel=0.01)


def test_the_room_in_a_ring_is_half_its_thickness():
    lattice, outer_radius = built("ring")[1], 1 / np.sqrt(1 - 0.7**2)
    outer = np.linalg.norm(lattice.points[lattice.hubs], axis=1) > 0.85 * outer_radius
    np.testing.assert_allclose(lattice.room[:, 0], 0.15 * outer_radius, rtol=0.05)
    np.testing.assert_allclose(lattice.room[~outer, 1], 0.7 * outer_radius, rtol=0.05)
    assert lattice.room[outer, 1].min() > 100


def test_resolution_follows_size_within_limits():
    counts = [len(lattice_for(DISC.shape, radius).points) for radius in (0.5, 30, 60, 120, 1e6)]
    assert counts == sorted(set(counts)) and counts[0] >= 16 and counts[-1] <= 4096
    assert counts[3] == pytest.approx(4 * counts[1], rel=0.3)
    assert len(lattice_for(BALL.shape, 4).points) < len(lattice_for(BALL.shape, 16).points)


def test_a_shell_too_thin_to_mesh_is_refused_rather_than_perforated():
    with pytest.raises(InputError, match="thin"):
        lattice_for(Template.nested(BALL, BALL.moved(scale=0.9)).shape, 6)


def test_a_mask_one_slice_thick_can_be_meshed():
    template = Template.from_mask(np.pad([np.hypot(*np.indices((17, 17)) - 8) < 8], 1))
    assert size_of(lattice_for(template.shape, template.radius)).size == pytest.approx(
        4 * np.pi / 3, rel=0.05
    )


@pytest.mark.parametrize("thickness", [0.02, 0.6])
def test_a_wall_far_thinner_than_a_pixel_is_refused(thickness):
    with pytest.raises(InputError, match="thin"):
        lattice_for(Template.from_mesh(*box([0] * 3, [thickness, 40, 40])).shape, 2)
