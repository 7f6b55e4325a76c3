"""Superquadrics and tubes as shapes, against closed forms."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation
from scipy.special import beta

import napari_robust_templates as rt

seeds, dimensions = st.integers(0, 2**32 - 1), st.sampled_from([2, 3])
ANGLES = np.linspace(0, 4, 12)
ARC = 20 * np.column_stack([np.cos(ANGLES), np.sin(ANGLES)])


def enclosed(template):
    corners = (template.vertices - template.centre)[template.cells]
    return np.linalg.det(corners).sum() / (2 if template.ndim == 2 else 6)


def any_rotation(rng, ndim):
    return rng.uniform(0, 360) if ndim == 2 else Rotation.from_quat(rng.normal(size=4)).as_matrix()


@settings(max_examples=12)
@given(seeds, dimensions)
def test_a_superquadric_has_the_size_of_its_closed_form(seed, ndim):
    rng = np.random.default_rng(seed)
    radii, powers = rng.uniform(1, 5, ndim), rng.uniform(1, 10, ndim - 1)
    template = rt.Template.superquadric(rng.normal(size=ndim), radii, powers, any_rotation(rng, ndim))
    p, q = 2 / powers[[0, -1]]  # Jaklič and Solina's exponents
    size = 2 * radii.prod() * q * beta(q / 2, q / 2 + 1) * (p * beta(p / 2, p + 1) if ndim == 3 else 1)
    assert enclosed(template) == pytest.approx(size, rel=0.015)
    assert (np.pi if ndim == 2 else 4 * np.pi / 3) * template.radius**ndim == pytest.approx(size)
    np.testing.assert_allclose(template.radii, radii)


@pytest.mark.parametrize("ndim", [2, 3])
def test_a_bent_tube_has_the_size_that_pappus_gives(ndim):
    path = ARC if ndim == 2 else np.column_stack([5 * ANGLES, ARC])
    tube, span = rt.Template.tube(path, 3), 4 * np.hypot(20, 5 * (ndim - 2))
    size = 6 * span + 9 * np.pi if ndim == 2 else 9 * np.pi * span + 36 * np.pi
    assert enclosed(tube) == pytest.approx(size, rel=0.015)
    assert tube.length == pytest.approx(span + 6, rel=1e-3)
    np.testing.assert_allclose(tube.positions, 3 + span * ANGLES / 4, rtol=1e-3)
    rt.Template.nested(tube)  # raises unless it is a simple wall
    if ndim == 3:
        rt.Template.from_mesh(tube.vertices, tube.cells)  # raises unless it is closed


@settings(max_examples=6)
@given(seeds, dimensions, st.sampled_from([1e-6, 3.0, 1e6]))
def test_moving_keeps_the_kind_and_scales_the_parameters(seed, ndim, scale):
    rng = np.random.default_rng(seed)
    centre, rotation = scale * rng.normal(size=ndim), any_rotation(rng, ndim)
    tube = rt.Template.tube(np.pad(ARC, ((0, 0), (ndim - 2, 0))), np.linspace(2, 4, 12))
    brick = rt.Template.superquadric(np.ones(ndim), rng.uniform(1, 3, ndim), 5, taper=0.2)
    for template in tube, brick:
        moved = template.moved(centre, scale, rotation)
        assert type(moved) is type(template)
        np.testing.assert_allclose(moved.radii, scale * template.radii)
        np.testing.assert_allclose(moved.centre, centre, atol=1e-6 * scale)
        assert enclosed(moved) == pytest.approx(scale**ndim * enclosed(template), rel=1e-3)


def test_measures_read_another_outlines_parameters():
    other = rt.Template.superquadric((1, 2), (11, 5), 6, 12, taper=0.2)
    brick = rt.Template.superquadric((0, 0), (10, 6), 4)
    assert brick.squareness_of(other.vertices) == pytest.approx(6, rel=0.01)
    assert brick.taper_of(other.vertices) == pytest.approx(0.2, abs=0.005)
    np.testing.assert_allclose(brick.radii_of(other.vertices), (11, 5), rtol=0.005)
    other, tube = rt.Template.tube(1.02 * ARC, np.linspace(2.6, 3.2, 12)), rt.Template.tube(ARC, 3)
    np.testing.assert_allclose(tube.radii_of(other.vertices), other.radii, atol=0.01)
    assert tube.length_of(other.vertices) == pytest.approx(81.6 + 5.8, abs=0.1)
    with pytest.raises(rt.InputError, match="one outline"):
        tube.length_of(other.vertices[None])


def test_double_clicks_and_pixel_steps_do_not_kink_a_path():
    steps = np.linspace(0, 4, 200)
    traced = (20 * np.column_stack([np.cos(steps), np.sin(steps)])).round()
    assert rt.Template.tube(np.repeat(ARC, 2, axis=0), 3).length == pytest.approx(86, rel=0.01)
    assert rt.Template.tube(traced, 3).length == pytest.approx(86, rel=0.03)


LOOP = [(0, 0), (0, 30), (15, 45), (30, 30), (15, 15), (-20, 15)]


@pytest.mark.parametrize(
    ("path", "radii", "cause"),
    [
        (LOOP, 2, "crosses or touches itself"),
        (np.pad(LOOP, ((0, 0), (1, 0))), 2, "crosses or touches itself"),
        ([(0, 0), (30, 8), (0, 16)], 5, "bends tighter than its radius"),
        ([(0, 0), (0, 30), (0, 0)], 2, "bends tighter|doubles back"),
        ([(0, 0), (0, 1000)], 1, "1000 radii long"),
        ([(3, 3), (3, 3)], 1, "no length"),
        ([(0, 0)], 1, "path must be 2 to"),
        ([(0, 0), (0, np.nan)], 1, "path must be finite"),
        (ARC, (1, 2), "one for each of the path's 12"),
        (ARC, 0, "greater than zero"),
    ],
)
def test_a_bad_tube_is_refused(path, radii, cause):
    with pytest.raises(rt.InputError, match=cause):
        rt.Template.tube(path, radii)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"centre": (1, 2, 3, 4)}, "2 or 3 coordinates"),
        ({"radii": (1, -1)}, "greater than zero"),
        ({"radii": (1, 100)}, "factor of 50"),
        ({"squareness": 0.5}, "squareness must be one number from 1"),
        ({"squareness": (2, 3)}, "squareness must be one number from 1"),
        ({"taper": 1}, "taper"),
        ({"rotation": np.diag([1, -1])}, "mirror"),
    ],
)
def test_a_bad_superquadric_is_refused(change, cause):
    with pytest.raises(rt.InputError, match=cause):
        rt.Template.superquadric(**{"centre": (0, 0), "radii": 5} | change)


def test_a_superquadric_cannot_be_sheared():
    with pytest.raises(rt.InputError, match="shear"):
        rt.Template.superquadric((0, 0), 5, rotation=30).moved(scale=(1, 2))
