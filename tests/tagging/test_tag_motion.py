"""Displacement, strain and rotation against closed forms and finite differences."""

from dataclasses import fields, replace

import numpy as np
import pytest
from known_hearts import affine_motion, on_screen, ring, turning, with_anatomy
from napari.layers import Image

from napari_robust_templates.tagging.motion import Strain

BLANK = np.zeros((64, 64))
PLACEMENTS = {
    "pixels": lambda: {},
    "anisotropic": lambda: {"spacing": (0.7, 1.9)},
    "metres": lambda: {"spacing": 1.2e-3},
    "turned": lambda: {"image": Image(BLANK, scale=(2, 1.3), rotate=35, translate=(-400, 90))},
    "flipped": lambda: {"image": Image(BLANK, scale=(-1.5, 1), translate=(7, 9))},
    "sheared": lambda: {"image": Image(BLANK, shear=[0.3])},
    "mixed units": lambda: {"image": Image(BLANK, scale=(0.15, 1.2), units=("cm", "mm"))},
}
SQUEEZES = np.array([np.eye(2), [[0.9, 0.1], [-0.05, 1.2]], [[1.3, -0.2], [0.3, 0.7]]])


@pytest.fixture(params=PLACEMENTS)
def placement(request):
    return PLACEMENTS[request.param]()


def rippled(motion, draws=()):
    """With every feature in use, also in the first frame."""
    noise = np.random.default_rng(0).normal(0, 0.003, (*draws, *motion.coefficients.shape))
    noise[..., 0] = np.random.default_rng(1).normal(0, 0.0005, motion.coefficients.shape[:2])
    return replace(motion, coefficients=motion.coefficients + noise)


def test_an_affine_motion_has_its_closed_form_displacement_and_strain(placement):
    shifts = np.array([[0, 0], [1, -2], [0.5, 3]]) * affine_motion(SQUEEZES, **placement).grid.spacing[0]
    motion = affine_motion(SQUEEZES, shifts, **placement)
    points, arms = motion.wall_points, motion.anatomy.points - motion.anatomy.centre
    moved = motion.displace(points) @ motion.grid.metric - motion.anatomy.centre
    np.testing.assert_allclose(moved, arms @ SQUEEZES + shifts[:, None], atol=1e-8)
    np.testing.assert_allclose(motion.wall_travel()[1], np.linalg.norm(moved - arms, axis=2), atol=1e-8)

    strain, outwards = motion.strain(points), arms / np.linalg.norm(arms, axis=1, keepdims=True)
    for found, direction in ((strain.radial, outwards), (strain.circumferential, outwards @ turning(90))):
        np.testing.assert_allclose(found, (((direction @ SQUEEZES) ** 2).sum(2) - 1) / 2, atol=1e-7)
    principal = (np.linalg.svd(SQUEEZES, compute_uv=False) ** 2 - 1) / 2
    found = np.stack([strain.first_principal, strain.second_principal])
    np.testing.assert_allclose(found - principal.T[..., None], 0, atol=1e-7)
    assert np.isnan(strain.longitudinal).all()


def test_a_rigid_motion_has_no_strain_and_turns_anticlockwise_past_half_a_turn(placement):
    angles = np.array([0, 10, 100, 200, 90, -5])
    motion = affine_motion([turning(a) for a in angles], np.outer(angles, [0.01, -0.02]), **placement)
    points = motion.wall_points
    np.testing.assert_allclose(motion.rotation(points) - angles[:, None], 0, atol=1e-6)
    np.testing.assert_allclose(motion.wall_travel()[0] - angles[:, None], 0, atol=1e-6)
    strain = motion.strain(points)
    np.testing.assert_allclose([strain.first_principal, strain.second_principal], 0, atol=1e-7)


def test_positive_rotation_takes_three_oclock_up_the_screen():
    motion = affine_motion([np.eye(2), turning(10)])
    right = motion.anatomy.centre[None] + [0, 20]
    assert motion.displace(right)[1, 0, 0] < right[0, 0] - 3
    assert motion.rotation(right)[1, 0] == pytest.approx(10)


@pytest.mark.parametrize(("inferior", "expected"), [(240, 10), (0, -10)])
def test_two_insertions_that_show_a_mirror_image_reverse_the_rotation(inferior, expected):
    motion = affine_motion([np.eye(2), turning(10)])
    motion = with_anatomy(motion, insertions=motion.anatomy.centre + on_screen([120, inferior], 24))
    np.testing.assert_allclose(motion.rotation(motion.wall_points)[1], expected)


def test_a_wall_outlined_in_part_still_turns_about_the_ventricles_centre():
    motion = affine_motion([np.eye(2), 0.8 * turning(10)], [[0, 0], [2, 1]], arms=ring(20, range(0, 200, 5)))
    np.testing.assert_allclose(motion.rotation(motion.wall_points)[1], 10)


def test_gradients_are_the_finite_differences_of_displacement(placement):
    motion = rippled(affine_motion(SQUEEZES, **placement))
    points, step = motion.wall_points, 1e-4 * motion.grid.spacing.min()
    differences = [
        (motion.displace(points + offset) - motion.displace(points - offset)) @ motion.grid.metric
        for offset in step * np.linalg.inv(motion.grid.metric)
    ]
    gradients = motion.gradients(points)
    assert abs(gradients - SQUEEZES[:, None]).max() > 0.1
    np.testing.assert_allclose(gradients, np.stack(differences, -2) / (2 * step), atol=2e-4)


def test_a_quad_goes_where_the_point_at_its_centre_goes(placement):
    motion = rippled(affine_motion(SQUEEZES, **placement))
    places = motion.places(motion.cells_of(motion.wall_points))
    np.testing.assert_allclose(
        motion.grid.to_index(motion.displace(places[0])), motion.grid.to_index(places), atol=1e-3
    )


def test_draws_in_front_give_what_each_gives_alone():
    motion = rippled(affine_motion(SQUEEZES, spacing=(1, 2)), (3,))
    points = motion.wall_points
    alone = replace(motion, coefficients=motion.coefficients[1])
    for measure in ("displace", "gradients", "rotation"):
        np.testing.assert_allclose(
            getattr(motion, measure)(points)[1], getattr(alone, measure)(points), atol=1e-9
        )
    np.testing.assert_allclose(motion.strain(points).radial[1], alone.strain(points).radial, atol=1e-9)


def test_strain_rate_follows_uneven_frame_times():
    times = np.array([0, 0.03, 0.1, 0.12, 0.2])
    motion = affine_motion(np.sqrt(1 - 2 * 3 * times**2)[:, None, None] * np.eye(2))  # strain is -3t²
    rate = motion.strain(motion.wall_points).rate(times)
    for name in {f.name for f in fields(Strain)} - {"longitudinal"}:
        np.testing.assert_allclose(getattr(rate, name)[1:-1] + 6 * times[1:-1, None], 0, atol=1e-6)


def test_the_centre_and_far_points_have_finite_answers():
    motion = rippled(affine_motion(SQUEEZES))
    points = np.array([motion.anatomy.centre, [-1e6, 1e8]])
    for values in (motion.displace(points), motion.strain(points).radial, motion.rotation(points)):
        assert np.isfinite(values).all()
