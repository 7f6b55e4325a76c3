"""Curvature and ridges against closed forms."""

import numpy as np
import pytest

import napari_robust_templates as rt
from napari_robust_templates.shapes.curvature import curvature
from napari_robust_templates.shapes.meshing import join, ring, unit_circle, unit_sphere
from napari_robust_templates.shapes.ridges import ridge_spread, ridges

CIRCLE, SEGMENTS = unit_circle(200)
SPHERE, TRIANGLES = unit_sphere(4)
RADII = np.array([1, 1.4, 2])


def chain(count):
    return np.stack([np.arange(count - 1), np.arange(1, count)], 1)


def torus(major=3, around=60, across=30):
    """A tube of radius 1, and the angle round the tube at each vertex."""
    a, b = (2 * np.pi * np.indices((around, across)).reshape(2, -1).T / (around, across)).T
    here = np.arange(around * across).reshape(around, across)
    ahead = np.roll(here, -1, 0)
    quads = np.stack([here, ahead, np.roll(ahead, -1, 1), np.roll(here, -1, 1)], -1).reshape(-1, 4)
    vertices = np.stack([(major + np.cos(b)) * np.cos(a), (major + np.cos(b)) * np.sin(a), np.sin(b)], 1)
    return vertices, np.vstack([quads[:, :3], quads[:, [0, 2, 3]]]), b


def slid(points, amount, rng):
    """Other points of the unit circle or sphere: moved smoothly along it."""
    moved = points + amount * np.sin(2 * points @ rng.normal(size=(points.shape[1],) * 2) / 2 + rng.normal())
    return moved / np.linalg.norm(moved, axis=1, keepdims=True)


@pytest.mark.parametrize("scale", [None, 0, 5])
def test_round_walls_keep_their_signed_curvature_at_any_scale(scale):
    hollow = curvature(*join([(4 * CIRCLE, SEGMENTS), ring(2 * CIRCLE[::-1])]), scale)
    np.testing.assert_allclose(hollow.mean, np.repeat([0.25, -0.5], 200))
    uneven = 4 * slid(SPHERE, 0.1, np.random.default_rng(0))
    np.testing.assert_allclose(curvature(uneven, TRIANGLES, scale).mean, 0.25)
    np.testing.assert_allclose(curvature(uneven, TRIANGLES[:, ::-1]).principal, -0.25, rtol=0.01)


def test_an_ellipse_and_its_two_tips():
    vertices = slid(CIRCLE, 0.1, np.random.default_rng(0)) * (2, 1)
    exact = 2 / np.hypot(vertices[:, 0] / 2, 2 * vertices[:, 1]) ** 3
    np.testing.assert_allclose(curvature(vertices, SEGMENTS, 0.02).mean, exact, rtol=0.01)
    np.testing.assert_allclose(curvature(vertices, SEGMENTS).mean, exact, rtol=0.1)
    np.testing.assert_allclose(abs(ridges(vertices, SEGMENTS).points), [(2, 0)] * 2, atol=0.005)


@pytest.mark.parametrize(("cells", "points"), [(SEGMENTS, CIRCLE), (TRIANGLES, SPHERE)])
def test_the_scale_is_the_standard_deviation_of_the_smoothing(cells, points):
    # A small wave of the second harmonic decays as exp(-eigenvalue · scale² / 2).
    wave = points[:, 0] * points[:, 1]
    sharp, smooth = (curvature(points * (1 + 1e-4 * wave[:, None]), cells, s).mean @ wave for s in (0, 0.25))
    assert smooth / sharp == pytest.approx(np.exp(-2 * points.shape[1] * 0.25**2 / 2), rel=0.01)


def test_open_curves_to_their_ends():
    np.testing.assert_allclose(curvature(3 * CIRCLE[:70], chain(70)).mean, 1 / 3)
    turn = np.linspace(0, 9, 200)
    helix = np.stack([turn, 2 * np.cos(turn), -2 * np.sin(turn)], 1)
    np.testing.assert_allclose(curvature(helix, chain(200)).mean, 2 / 5, rtol=0.01)
    wave = ridges(np.stack([turn, np.sin(turn)], 1)[:150], chain(150))
    np.testing.assert_allclose(wave.points[np.argsort(wave.sign), 0], [np.pi / 2, 3 * np.pi / 2], atol=0.01)
    assert ridges(np.outer(turn, (0.3, 0.7)), chain(200)).curves == []


def test_an_ellipsoid_and_the_ridge_round_its_sharpest_section():
    vertices = SPHERE * RADII
    support = 1 / np.linalg.norm(vertices / RADII**2, axis=1)
    found = curvature(vertices, TRIANGLES, 0.03)
    mean = (RADII @ RADII - (vertices**2).sum(1)) * support**3 / (2 * RADII.prod() ** 2)
    np.testing.assert_allclose(found.mean, mean, rtol=0.04)
    np.testing.assert_allclose(found.gaussian, support**4 / RADII.prod() ** 2, rtol=0.07)
    (crest,) = ridges(vertices, TRIANGLES).curves
    assert abs(crest[:, 0]).max() < 0.01 and (crest[0] == crest[-1]).all()
    np.testing.assert_allclose(np.ptp(crest, axis=0)[1:], 2 * RADII[1:], rtol=0.01)


def test_a_torus_has_known_curvatures_and_directions():
    vertices, cells, angle = torus()
    found = curvature(vertices, cells, 0.05)
    exact = np.stack([np.ones(len(angle)), np.cos(angle) / (3 + np.cos(angle))], 1)
    np.testing.assert_allclose(found.principal, exact, atol=0.02)
    along = np.cross(vertices, (0, 0, 1)) / np.hypot(*vertices.T[:2])[:, None]
    assert abs((found.directions[:, 1] * along).sum(1)).min() > 0.999


@pytest.mark.parametrize("mesh", [(CIRCLE, SEGMENTS), (SPHERE, TRIANGLES), torus()[:2]])
def test_constant_curvature_has_no_ridges(mesh):
    assert ridges(*mesh).curves == []
    assert ridge_spread(mesh[0], mesh[0][None], mesh[1]).share.shape == (0,)


@pytest.mark.parametrize("unit", [1e-6, 1e4])
def test_a_groove_is_a_valley_between_two_ridges_in_any_unit(unit):
    found = ridges(unit * SPHERE * (1 - 0.25 * np.exp(-((SPHERE[:, 2:] / 0.25) ** 2))), TRIANGLES)
    assert len(found.curves) == 3 and len(set(found.curve[found.sign < 0])) == 1
    assert abs(found.points[found.sign < 0, 2]).max() < 0.01 * unit
    assert (np.sign(found.curvature) == found.sign).all()


def test_a_batch_may_differ_in_pose():
    batch = curvature([SPHERE * RADII, 5 - SPHERE * RADII * (1, 1, -1)] * 5, TRIANGLES)
    alone = curvature(SPHERE * RADII, TRIANGLES)
    np.testing.assert_allclose(batch.principal, [alone.principal] * 10)


@pytest.mark.parametrize(("points", "cells", "radii"), [(CIRCLE, SEGMENTS, (1, 2)), (*unit_sphere(3), RADII)])
def test_a_ridges_spread_is_its_own_and_not_that_of_sliding_vertices(points, cells, radii):
    rng, shifts = np.random.default_rng(0), np.linspace(-0.1, 0.1, 12)
    draws = [slid(points, 0.1, rng) * radii + shift * np.eye(len(radii))[0] for shift in shifts]
    _, sd, share = ridge_spread(points * radii, draws + [1.5 * points] * 4, cells)
    np.testing.assert_allclose(share, 0.75)
    np.testing.assert_allclose(sd, shifts.std(ddof=1), rtol=0.15)


@pytest.mark.parametrize(
    ("vertices", "cells", "options", "message"),
    [
        (CIRCLE * np.nan, SEGMENTS, {}, "finite"),
        (CIRCLE[:, 0], SEGMENTS, {}, "vertices must be"),
        (CIRCLE, SEGMENTS + 1, {}, "indices"),
        (SPHERE[:, :2], TRIANGLES, {}, "cells must be"),
        (CIRCLE[:3], [(0, 1), (2, 1)], {}, "head to tail"),
        (*ring(CIRCLE[[0, 50, 100, 0]]), {}, "coincide"),
        (CIRCLE, SEGMENTS, {"scale": -1}, "scale"),
        (CIRCLE, SEGMENTS, {"strength": -1}, "strength"),
    ],
)
def test_bad_input_is_named(vertices, cells, options, message):
    with pytest.raises(rt.InputError, match=message):
        ridges(vertices, cells, **options)
