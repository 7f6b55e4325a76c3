"""Sizes, moments, normals and curvature against closed forms."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from known_shapes import box, euler_number, hull, rotation, torus
from scipy.spatial import ConvexHull

from napari_robust_templates.robust.labelling import Graph
from napari_robust_templates.shapes.measures import moments
from napari_robust_templates.shapes.mesh import cell_links, diffuse, group_means, lift, vertex_geometry
from napari_robust_templates.shapes.meshing import join, oriented, ring, split, unit_circle, unit_sphere

seeds, dimensions = st.integers(0, 2**32 - 1), st.sampled_from([2, 3])


def unit_ball(ndim):
    return unit_circle(256) if ndim == 2 else unit_sphere(4)


@given(seeds, dimensions, st.sampled_from([1e-6, 1, 1e6]), st.sampled_from([0, 1e7]))
def test_a_turned_box_in_any_unit_and_far_from_the_origin(seed, ndim, unit, distance):
    rng = np.random.default_rng(seed)
    sides, turn = unit * rng.uniform(1, 5, ndim), rotation(rng, ndim)
    centre, (vertices, cells) = unit * distance * rng.normal(size=ndim), box(-sides / 2, sides / 2)
    found = moments(vertices @ turn + centre, cells)
    np.testing.assert_allclose([found.size, found.boundary], sides.prod() * np.array([1, (2 / sides).sum()]))
    np.testing.assert_allclose(found.centroid, centre, rtol=0, atol=1e-7 * unit)
    np.testing.assert_allclose(found.covariance, turn.T * sides**2 / 12 @ turn, atol=1e-6 * unit**2)


@given(seeds, dimensions)
def test_a_simplex_and_a_random_hull(seed, ndim):
    points = np.random.default_rng(seed).normal(size=(30, ndim))
    found, expected = moments(*hull(points)), ConvexHull(points)
    assert (found.size, found.boundary) == pytest.approx((expected.volume, expected.area))
    corners = points[: ndim + 1]
    found = moments(*hull(corners))
    np.testing.assert_allclose(found.centroid, corners.mean(0))
    np.testing.assert_allclose(found.covariance, np.cov(corners.T, bias=True) / (ndim + 2), atol=1e-9)


@pytest.mark.parametrize("radii", [(3, 7), (3, 7, 5)])
def test_the_axes_of_an_ellipsoid(radii):
    vertices, cells = unit_ball(len(radii))
    found = moments(vertices * radii @ rotation(np.random.default_rng(0), len(radii)), cells)
    np.testing.assert_allclose(found.axes, 2 * np.sort(radii)[::-1], rtol=1e-3)


def test_a_torus():
    found = moments(*torus(5, 2, 200, 100))
    assert (found.size, found.boundary) == pytest.approx((40 * np.pi**2, 40 * np.pi**2), rel=1e-3)


@pytest.mark.parametrize("ndim", [2, 3])
def test_a_hole_takes_away_size_and_adds_boundary(ndim):
    found = moments(*oriented([box([1] * ndim, [3] * ndim), box([0] * ndim, [10] * ndim)]))
    assert found.size == pytest.approx(10**ndim - 2**ndim)
    assert found.boundary == pytest.approx(2 * ndim * (10 ** (ndim - 1) + 2 ** (ndim - 1)))
    np.testing.assert_allclose(found.centroid, (5 * 10**ndim - 2 * 2**ndim) / found.size)


def test_leading_axes_carry_over_and_a_collapsed_outline_has_no_size():
    (vertices, cells), scales = box([0, 0], [1, 2]), np.arange(6.0).reshape(2, 3)
    found = moments(scales[..., None, None] * vertices, cells)
    np.testing.assert_allclose(found.size, 2 * scales**2)
    np.testing.assert_allclose(found.centroid, scales[..., None] * [0.5, 1])
    assert found.axes.shape == (2, 3, 2) and not found.axes[0, 0].any()


@pytest.mark.parametrize("divisions", range(4))
def test_the_unit_sphere_is_its_own_convex_hull(divisions):
    vertices, cells = unit_sphere(divisions)
    assert len(vertices) == 10 * 4**divisions + 2 and euler_number(vertices, cells) == 2
    assert moments(vertices, cells).size == pytest.approx(ConvexHull(vertices).volume)
    assert np.allclose(unit_sphere(divisions + 1)[0][: len(vertices)], vertices)


@pytest.mark.parametrize("radius", [1e-6, 5.0, 1e6])
@pytest.mark.parametrize("ndim", [2, 3])
def test_normals_areas_and_curvature_of_a_ball(ndim, radius):
    vertices, cells = unit_ball(ndim)
    normals, areas, curvatures = vertex_geometry(lift(radius * vertices), cells)
    np.testing.assert_allclose(normals, lift(vertices), atol=0.01)
    np.testing.assert_allclose(areas.sum(), 2 * (ndim - 1) * np.pi * radius ** (ndim - 1), rtol=3e-3)
    # The twelve vertices with five neighbours are some 15% off, however fine the mesh.
    np.testing.assert_allclose(curvatures[12:] * radius, ndim - 1, rtol=0.02)
    np.testing.assert_allclose(
        vertex_geometry(lift(radius * vertices), cells[:, ::-1].copy())[2], -curvatures
    )


def test_curvature_of_an_ellipse():
    circle, cells = unit_circle(256)
    normals, _, curvatures = vertex_geometry(lift(circle * [8, 3]), cells)
    speed = np.linalg.norm(circle * [3, 8], axis=1)
    np.testing.assert_allclose(curvatures, 24 / speed**3, rtol=2e-3)
    np.testing.assert_allclose(normals[:, 1:], circle * [3, 8] / speed[:, None], atol=1e-9)


def test_curvature_of_a_torus():
    vertices, cells = torus(3, 2, 96, 48)
    reach = np.hypot(vertices[:, 0], vertices[:, 1])
    np.testing.assert_allclose(
        vertex_geometry(vertices, cells).curvatures, 0.5 + (reach - 3) / (2 * reach), atol=0.01
    )


def test_a_collapsed_outline_has_finite_geometry():
    assert all(np.isfinite(part).all() for part in vertex_geometry(np.zeros((4, 3)), unit_circle(4)[1]))


def test_diffusion_damps_a_harmonic_at_the_known_rate():
    vertices, cells = unit_circle(12)
    found = diffuse(vertices + 3, Graph.from_links(cell_links(cells), 12), 5)
    np.testing.assert_allclose(found, vertices * np.cos(np.pi / 12) ** 10 + 3)


def test_group_means():
    assert group_means(np.array([[1.0, 2], [5, 5], [3, 8]]), np.array([2, 0, 2]), 3).tolist() == [
        [5, 5],
        [0, 0],
        [2, 5],
    ]


def test_split_undoes_join():
    walls = [unit_circle(5), ring(unit_circle(7)[0] + 4)]
    for found, expected in zip(split(*join(walls)), walls, strict=True):
        assert np.array_equal(found[0], expected[0]) and np.array_equal(found[1], expected[1])
