"""Masks against other programs' point-in-polygon tests, and against half-spaces."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from known_shapes import box, hull, star, torus
from matplotlib.path import Path
from scipy.spatial import ConvexHull
from skimage.measure import grid_points_in_poly

from napari_robust_templates import Template
from napari_robust_templates.shapes.meshing import oriented, ring, unit_circle, unit_sphere
from napari_robust_templates.shapes.raster import count_inside, rasterise, sum_inside

seeds, dimensions = st.integers(0, 2**32 - 1), st.sampled_from([2, 3])


def centres(shape):
    return np.moveaxis(np.indices(shape), 0, -1)


@given(seeds, st.integers(4, 30))
def test_a_polygon_that_may_cross_the_border(seed, count):
    rng = np.random.default_rng(seed)
    polygon = star(rng, count, 18) + rng.uniform(0, 25, 2)
    expected = Path(polygon).contains_points(centres((23, 29)).reshape(-1, 2)).reshape(23, 29)
    assert np.array_equal(rasterise(*ring(polygon), (23, 29)), expected)


@given(seeds)
def test_integer_corners_leave_only_pixels_on_the_outline_open_to_choice(seed):
    polygon = (star(np.random.default_rng(seed), 7, 20) + 15).round()
    counts = count_inside(polygon[None], ring(polygon)[1], (32, 30))
    truth = grid_points_in_poly((32, 30), polygon, binarize=False)  # 2 and 3 mark the outline itself
    assert np.array_equal(counts[truth < 2], truth[truth < 2]) and np.isin(counts, [0, 1]).all()


@given(seeds, dimensions, st.booleans())
def test_a_convex_hull(seed, ndim, whole):
    points, shape = np.random.default_rng(seed).uniform(-4, 16, (12, ndim)), (11, 13, 12)[:ndim]
    points = points.round() if whole else points
    planes = ConvexHull(points).equations
    height = (centres(shape) @ planes[:, :-1].T + planes[:, -1]).max(-1)
    counts = count_inside(points[None], hull(points)[1], shape)
    assert (counts[height < -1e-5] == 1).all() and (counts[height > 1e-5] == 0).all()
    assert np.isin(counts, [0, 1]).all()


@given(seeds, dimensions, st.sampled_from([1, 0.1, 0.325]))
def test_a_box_with_integer_corners_holds_its_own_size_despite_rounding(seed, ndim, spacing):
    rng = np.random.default_rng(seed)
    low, sides = rng.integers(0, 8, ndim), rng.integers(1, 12, ndim)
    vertices, cells = box(low, low + sides)
    if ndim == 2:
        template = Template.from_polygon(spacing * vertices)
    else:
        template = Template.from_mesh(spacing * vertices, cells)
    expected = ((centres((20,) * ndim) >= low) & (centres((20,) * ndim) < low + sides)).all(-1)
    assert np.array_equal(rasterise(vertices, cells, expected.shape), expected)
    assert np.array_equal(rasterise(template.vertices / spacing, template.cells, expected.shape), expected)


def test_neighbours_share_no_pixel_and_leave_none_out():
    corners = np.array([(0, 0), (12, 0), (12, 12), (0, 12)], float)
    triangles = np.array([[corners[k - 1], corners[k], (4, 8)] for k in range(4)])
    assert (count_inside(triangles, ring(triangles[0])[1], (12, 12)) == 1).all()


@pytest.mark.parametrize("ndim", [2, 3])
def test_a_hole_with_an_island(ndim):
    walls = [box([7 - half] * ndim, [7 + half] * ndim) for half in (3.5, 6.5, 1.5)]
    depth = abs(centres((15,) * ndim) - 7).max(-1)
    assert np.array_equal(rasterise(*oriented(walls), depth.shape), np.isin(depth, [0, 1, 4, 5, 6]))


def test_a_torus():
    (vertices, cells), (a, b, c) = torus(8, 3), np.indices((25, 25, 25)) - 12
    found, depth = rasterise(vertices + 12, cells, a.shape), 3 - np.hypot(np.hypot(a, b) - 8, c)
    assert found[depth > 0.06].all() and not found[depth < -0.02].any()


@pytest.mark.parametrize("ndim", [2, 3])
def test_outlines_around_and_beside_the_image(ndim):
    shape = (4, 5, 6)[:ndim]
    assert rasterise(*box([-1e9] * ndim, [1e9] * ndim), shape).all()
    for shift in np.vstack([np.eye(ndim), -np.eye(ndim)]) * 50:
        assert not rasterise(*box(shift - 10, shift + 10), shape).any()


@pytest.mark.parametrize("shape", [(0, 4), (4, 0), (3, 0, 4)])
def test_an_empty_window(shape):
    vertices, cells = box([-1] * len(shape), [5] * len(shape))
    assert rasterise(vertices, cells, shape).shape == shape
    assert sum_inside(vertices[None], cells, np.ones(shape)).tolist() == [0]


def test_an_outline_that_faces_inwards_counts_against():
    vertices, cells = box([0.5, 0.5], [3.5, 2.5])
    assert count_inside(vertices[None], cells[:, ::-1].copy(), (5, 5)).sum() == -6
    assert not rasterise(vertices, cells[:, ::-1].copy(), (5, 5)).any()


@given(seeds, dimensions)
def test_counts_and_sums_over_draws(seed, ndim):
    rng = np.random.default_rng(seed)
    vertices, cells = unit_circle(20) if ndim == 2 else unit_sphere(1)
    outlines = vertices * rng.uniform(2, 7, (4, 1, ndim)) + rng.uniform(0, 10, (4, 1, ndim))
    image = rng.integers(256, size=(9, 10, 11)[:ndim], dtype=np.uint8)
    masks = [rasterise(outline, cells, image.shape) for outline in outlines]
    assert np.array_equal(count_inside(outlines, cells, image.shape), np.sum(masks, 0))
    assert sum_inside(outlines, cells, image).tolist() == [image[mask].sum() for mask in masks]
