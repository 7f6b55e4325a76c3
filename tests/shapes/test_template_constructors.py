"""Every way to make a template, and what each refuses."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from known_shapes import C_SHAPE, box, euler_number, rotation, star, torus
from scipy import ndimage
from scipy.spatial.transform import Rotation

from napari_robust_templates import InputError, Template
from napari_robust_templates.core.grid import Grid
from napari_robust_templates.shapes.crossing import crosses_itself
from napari_robust_templates.shapes.measures import moments
from napari_robust_templates.shapes.mesh import cell_links, lift
from napari_robust_templates.shapes.meshing import join, split
from napari_robust_templates.shapes.raster import rasterise
from napari_robust_templates.shapes.template import traced_template

seeds = st.integers(0, 2**32 - 1)
SQUARE = np.array([(0, 0), (10, 0), (10, 10), (0, 10)])
CUBE = box([0, 0, 0], [2, 3, 4])
DISC, BALL = Template.circle((0, 0), 5), Template.sphere((0, 0, 0), 5)


def measured(template):
    return moments(template.vertices, template.cells)


def walls(template):
    return len(split(template.vertices, template.cells))


def assert_sound(template):
    """Closed, wound one way, not crossing, and as large as the unit ball before its pose."""
    if template.ndim == 3:
        links = cell_links(template.cells)
        assert sorted(links.tolist()) == sorted(links[:, ::-1].tolist())
    else:
        assert sorted(template.cells[:, 0]) == sorted(template.cells[:, 1])
    assert not crosses_itself(lift(template.shape.vertices), template.cells)
    unit_size = np.pi if template.ndim == 2 else 4 * np.pi / 3
    assert moments(template.shape.vertices, template.cells).size == pytest.approx(unit_size, rel=3e-3)


@pytest.mark.parametrize(("make", "centre"), [(Template.circle, (3, -4)), (Template.sphere, (3, -4, 1e6))])
def test_circle_and_sphere(make, centre):
    template = make(centre, 2.5)
    np.testing.assert_allclose(np.linalg.norm(template.vertices - centre, axis=1), 2.5)
    assert template.radius == pytest.approx(2.5) and template.ndim == len(centre)
    assert_sound(template)


def test_an_ellipse_turns_from_rows_towards_columns():
    template = Template.ellipse((5, 6), (8, 2), 30)
    axes = np.array([[np.sqrt(3), 1], [-1, np.sqrt(3)]]) / 2
    np.testing.assert_allclose((((template.vertices - (5, 6)) @ axes.T / (8, 2)) ** 2).sum(1), 1)
    assert template.radius == pytest.approx(4)


def test_an_ellipsoids_axes_are_the_columns_of_its_rotation():
    turn = Rotation.from_euler("xyz", [0.3, 0.8, -1]).as_matrix()
    template = Template.ellipsoid((1, 2, 3), (2, 4, 8), turn)
    np.testing.assert_allclose((((template.vertices - (1, 2, 3)) @ turn / (2, 4, 8)) ** 2).sum(1), 1)
    np.testing.assert_allclose(Template.ellipsoid((0, 0, 0), (2, 4, 8), 90).vertices.max(0), (2, 8, 4))


def test_moving_changes_the_pose_alone():
    template = Template.from_polygon(C_SHAPE)
    moved = template.moved((100, 200), 2, 90)
    np.testing.assert_allclose(
        moved.vertices, 2 * (C_SHAPE - template.centre) @ [[0, 1], [-1, 0]] + (100, 200)
    )
    assert moved.shape is template.shape


@pytest.mark.parametrize(
    "corners",
    [
        SQUARE,
        SQUARE[::-1],
        SQUARE.tolist(),
        SQUARE.astype(np.uint8),
        SQUARE[[0, 1, 2, 3, 0]],
        SQUARE[[3, 3, 2, 1, 1, 1, 0, 3]],
        [(0, 0), (3, 0), (7, 0), (10, 0), (10, 10), (0, 10)],
        np.vstack([SQUARE, [1e-15, 1e-15]]),
    ],
    ids=[
        "integer",
        "clockwise",
        "list",
        "unsigned",
        "closed",
        "repeats",
        "straight corners",
        "nearly closed",
    ],
)
def test_ways_to_write_a_square(corners):
    template = Template.from_polygon(corners)
    assert (measured(template).size, measured(template).boundary) == pytest.approx((100, 40))
    np.testing.assert_allclose(template.centre, 5)
    assert_sound(template)


@pytest.mark.parametrize("count", [7, 50, 1000])
@pytest.mark.parametrize("start", [0, 1, 2.5])
def test_a_curve_that_closes_only_to_within_rounding(count, start):
    angle = start + np.linspace(0, 2 * np.pi, count + 1)
    template = Template.from_polygon(20 * np.column_stack([np.sin(angle), np.cos(angle)]))
    assert measured(template).size == pytest.approx(200 * count * np.sin(2 * np.pi / count))
    assert len(template.vertices) == count


@given(seeds, st.sampled_from([1e-9, 1e-6, 1, 1e9]), st.sampled_from([0, 1e7]))
def test_a_polygon_in_any_unit_and_far_from_the_origin(seed, unit, distance):
    corners = star(np.random.default_rng(seed), 9, 10)
    template = Template.from_polygon(unit * (corners + distance))
    np.testing.assert_allclose(template.vertices / unit - distance, corners, atol=1e-7)
    np.testing.assert_allclose(
        template.shape.vertices, Template.from_polygon(corners).shape.vertices, atol=1e-7
    )


@pytest.mark.parametrize("unit", [1e-9, 1e-6, 1, 1e9])
@pytest.mark.parametrize("order", [1, -1])
def test_holes_in_any_unit(unit, order):
    holes = [unit * (SQUARE[::order] / 5 + 1), unit * (SQUARE / 10 + 6)]
    template = Template.from_polygon(unit * SQUARE, holes)
    assert measured(template).size / unit**2 == pytest.approx(95) and walls(template) == 3
    assert_sound(template)


@pytest.mark.parametrize("unit", [1e-9, 1e-6, 1, 1e9])
@pytest.mark.parametrize("ball", [DISC, BALL], ids=["2-D", "3-D"])
def test_nested_walls_alternate(ball, unit):
    template = Template.nested(*(ball.moved(scale=unit * scale) for scale in (2, 3, 1)))
    share = measured(template).size / measured(ball).size / unit**ball.ndim
    assert share == pytest.approx(3**ball.ndim - 2**ball.ndim + 1)


def test_separate_walls_add():
    assert measured(Template.nested(DISC, DISC.moved((0, 20)))).size == pytest.approx(50 * np.pi, rel=1e-3)


@pytest.mark.parametrize(
    "mesh",
    [
        CUBE,
        (CUBE[0], CUBE[1][:, ::-1]),
        (CUBE[0][CUBE[1]].reshape(-1, 3), np.arange(36).reshape(-1, 3)),
        (np.vstack([CUBE[0], [99, 99, 99]]), np.vstack([CUBE[1], [0, 0, 1]]).astype(float)),
    ],
    ids=["outwards", "inwards", "separate triangles", "unused vertex and empty face"],
)
def test_ways_to_write_a_mesh(mesh):
    template = Template.from_mesh(*mesh)
    assert measured(template).size == pytest.approx(24) and len(template.vertices) == 8
    assert_sound(template)


@pytest.mark.parametrize("unit", [1e-6, 1e6])
def test_a_torus_mesh(unit):
    vertices, cells = torus(5, 2)
    template = Template.from_mesh(unit * (vertices @ rotation(np.random.default_rng(0), 3) + 1e4), cells)
    assert measured(template).size / unit**3 == pytest.approx(40 * np.pi**2, rel=0.02)
    assert euler_number(template.vertices, template.cells) == 0


def masks():
    y, x = np.indices((31, 31)) - 15
    a, b, c = np.indices((21, 21, 21)) - 10
    radius, depth = np.hypot(y, x), np.sqrt(a * a + b * b + c * c)
    return {
        "disc": (radius < 10, 1),
        "ring and island": (((radius < 14) & (radius > 9)) | (radius < 4), 3),
        "two objects": (np.hypot(y, abs(x) - 8) < 5, 2),
        "on the border": (np.hypot(y + 15, x - 12) < 9, 1),
        "everything": (radius < 99, 1),
        "one pixel": (radius == 0, 1),
        "line": ((y == 0) & (abs(x) < 12), 1),
        "ball": (depth < 8, 1),
        "shell": ((depth < 9) & (depth > 5), 2),
        "torus": (np.hypot(np.hypot(b, c) - 7, a) < 3, 1),
        "cut ball": (depth[10:] < 8, 1),
        "one voxel": (depth == 0, 1),
        "one slice": ((depth < 8) & (a == 0), 1),
    }


@pytest.mark.parametrize("spacing", [(1, 1, 1), (3, 0.5, 0.7), (2e-6, 1e-7, 1e-7)], ids=str)
@pytest.mark.parametrize("name", masks())
def test_a_mask_gives_back_its_own_pixels(name, spacing):
    mask, count = masks()[name]
    template = Template.from_mask(mask, spacing[: mask.ndim])
    assert np.array_equal(
        rasterise(template.vertices / spacing[: mask.ndim], template.cells, mask.shape), mask
    )
    assert walls(template) == count
    if spacing[0] == 1:
        assert_sound(template)


@given(seeds, st.sampled_from([(30, 30), (10, 10, 10)]))
def test_ragged_masks_give_sound_walls(seed, shape):
    field = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=shape), 0.7)
    template = Template.from_mask(field > 0)
    assert_sound(template)
    assert (rasterise(template.vertices, template.cells, shape) == (field > 0)).mean() > 0.85


def test_a_mask_keeps_its_size_and_topology():
    disc, ring = masks()["disc"][0], masks()["torus"][0]
    found = measured(Template.from_mask(disc, (2, 0.5)))
    assert found.size == pytest.approx(disc.sum(), rel=0.02) and found.centroid == pytest.approx([30, 7.5])
    assert measured(Template.from_mask(disc)).boundary == pytest.approx(
        2 * np.sqrt(np.pi * disc.sum()), rel=0.02
    )
    template = Template.from_mask(ring)
    assert euler_number(template.vertices, template.cells) == 0


@pytest.mark.parametrize("name", ["line", "one slice"])
def test_a_thin_mask_keeps_its_thickness(name):
    mask = masks()[name][0]
    assert measured(Template.from_mask(mask)).size == pytest.approx(mask.sum(), rel=0.1)


def test_specks_pinholes_nan_and_label_values_change_nothing():
    disc = masks()["disc"][0]
    messy = np.where(disc, 7.0, np.nan)
    messy[1, 1], messy[14:16, 14:16] = 3, 0
    assert measured(Template.from_mask(messy)).size == pytest.approx(measured(Template.from_mask(disc)).size)


def test_a_mirrored_labels_layer_gives_world_coordinates():
    from napari.layers import Labels

    mask = masks()["on the border"][0]
    layer = Labels(mask.astype(int), scale=(-2, 0.5), translate=(100, 7), rotate=30)
    found, plain = measured(Template.from_mask(layer)), measured(Template.from_mask(mask))
    assert found.size == pytest.approx(plain.size)
    np.testing.assert_allclose(found.centroid, layer.data_to_world(plain.centroid))


BAD = {
    "centre must have 2": lambda: Template.circle((1, 2, 3), 1),
    "centre must have 3": lambda: Template.sphere((1, 2), 1),
    "centre must be finite": lambda: Template.circle((np.nan, 0), 1),
    "centre must be numbers": lambda: Template.circle("middle", 1),
    "radius must be greater": lambda: Template.circle((0, 0), 0),
    "radius must be finite": lambda: Template.sphere((0, 0, 0), None),
    "radii must be greater": lambda: Template.ellipse((0, 0), (1, -1)),
    "radii must be one number or 3": lambda: Template.ellipsoid((0, 0, 0), (1, 2)),
    "not a mirror": lambda: Template.ellipse((0, 0), (1, 2), [[1, 0], [0, -1]]),
    "3 x 3 rotation": lambda: Template.ellipsoid((0, 0, 0), 1, 2 * np.eye(3)),
    "scale must be greater": lambda: DISC.moved(scale=0),
    "at least 3 different": lambda: Template.from_polygon([(0, 0), (1, 1), (1, 1), (0, 0)]),
    "corners; got 0": lambda: Template.from_polygon(np.zeros((0, 2))),
    "vertices must be .n, 2.": lambda: Template.from_polygon(np.eye(3)),
    "holes must be .n, 2.": lambda: Template.from_polygon(SQUARE, SQUARE / 2 + 1),
    "regular array": lambda: Template.from_polygon([(0, 0), (1,), (2, 0)]),
    "polygon crosses": lambda: Template.from_polygon(SQUARE[[0, 2, 1, 3]]),
    "touches itself": lambda: Template.from_polygon([(0, 0), (10, 0), (10, 10), (3, 0), (0, 10)]),
    "one of its holes": lambda: Template.from_polygon(SQUARE, [SQUARE + 5]),
    "holes must lie inside": lambda: Template.from_polygon(SQUARE, [SQUARE + 50]),
    "enclose nothing": lambda: Template.from_polygon([(0, 0), (1, 1), (5, 5)]),
    "on a line": lambda: Template.from_polygon(np.outer([0, 1, 3, 7], [0.1, 0.3])),
    "in a plane": lambda: Template.from_mesh(CUBE[0] @ [[1, 0, 1], [0, 1, 2], [0.3, 0.1, 0.5]], CUBE[1]),
    "must be closed": lambda: Template.from_mesh(CUBE[0], CUBE[1][1:]),
    "wound consistently": lambda: Template.from_mesh(CUBE[0], np.vstack([CUBE[1][1:], CUBE[1][0, ::-1]])),
    "whole numbers": lambda: Template.from_mesh(CUBE[0], CUBE[1] + 1),
    "vertices and faces must be": lambda: Template.from_mesh(SQUARE, CUBE[1]),
    "surface crosses": lambda: Template.from_mesh(*join([CUBE, (CUBE[0] + 1, CUBE[1])])),
    "mask is empty": lambda: Template.from_mask(np.zeros((5, 5))),
    "2 or 3 dimensions": lambda: Template.from_mask(np.ones((3, 3, 3, 3))),
    "mask must be a regular": lambda: Template.from_mask([[1, 0], [1]]),
    "spacing must be greater": lambda: Template.from_mask(np.ones((5, 5)), (1, 0)),
    "Give one object": lambda: Template.from_mask(np.tile(np.pad(np.ones((3, 3)), 1), (9, 9))),
    "one or more templates": lambda: Template.nested(),
    "all 2-D or all 3-D": lambda: Template.nested(DISC, BALL),
    "cross each other": lambda: Template.nested(DISC, DISC.moved((0, 3))),
    "templates cross": lambda: Template.nested(DISC, DISC),
}


@pytest.mark.parametrize("message", BAD)
def test_bad_input_is_named(message):
    with pytest.raises(InputError, match=message):
        BAD[message]()


@pytest.mark.parametrize("basis", [[[2, 0], [0, 1]], [[-2, 0], [0, 1]], [[0, 2], [1, 0]], [[-2, 0], [0, -1]]])
def test_a_traced_template_faces_outwards_however_the_image_is_flipped(basis):
    grid = Grid(
        (40, 40), np.array(basis, float), np.array([5.0, -3]), np.eye(2), "unit", (0, 1), (None, None)
    )
    mask, corner = np.pad(np.tri(12, 17, 3, bool), ((1, 5), (2, 1))), np.array([7, 4])
    template = traced_template(mask, corner, grid)
    assert moments(template.vertices, template.cells).size == pytest.approx(2 * mask.sum(), rel=0.1)
    index = grid.to_index(template.vertices) - corner
    assert (rasterise(index, grid.index_cells(template.cells), mask.shape) == mask).all()
