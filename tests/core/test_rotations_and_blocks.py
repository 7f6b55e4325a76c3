"""The shared rotations and block means, against SciPy and scikit-image."""

from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.linalg import expm
from scipy.spatial.transform import Rotation
from skimage.measure import block_reduce

from napari_robust_templates.core import pixels, rotations


@pytest.mark.parametrize("angles", [[0.7], [0.3, -0.9, 0.5]])
def test_cayleys_rotation_turns_the_same_way_by_a_known_angle(angles):
    angles, size = np.array(angles), np.linalg.norm(angles)
    skew = np.tensordot(angles, rotations.turn_generators(min(len(angles) + 1, 3)), 1)
    assert_allclose(
        rotations.cayley_rotation(angles), expm(skew * 2 * np.arctan(size / 2) / size), atol=1e-14
    )


def test_a_plane_turn_takes_the_first_axis_towards_the_second():
    assert_allclose([1, 0] @ rotations.plane_turn(np.pi / 2), [0, 1], atol=1e-15)
    assert_allclose(rotations.plane_turn(np.array([0.2, -2.0]))[1], rotations.rotation(np.array([-2.0])))


def test_the_unmirrored_svd_gives_kabschs_rotation_even_for_mirror_images():
    sources, targets = np.random.default_rng(0).normal(size=(2, 8, 5, 3))
    crosses = targets.mT @ sources
    assert set(np.sign(np.linalg.det(crosses))) == {-1, 1}
    left, _, right = rotations.unmirrored_svd(crosses)
    known = [Rotation.align_vectors(*pair)[0].as_matrix() for pair in zip(targets, sources, strict=True)]
    assert_allclose(left @ right, known, atol=1e-12)


def test_offsets_come_in_array_order():
    assert_array_equal(pixels.offsets_within((1, 0, 2)), list(product((-1, 0, 1), [0], range(-2, 3))))


@pytest.mark.parametrize("factors", [(1, 1), (2, 3), (7, 8), (11, 1)])
def test_block_means_drop_the_rest_and_keep_their_input(factors):
    image = np.random.default_rng(0).random((2, 23, 26), np.float32)
    image.flags.writeable = False
    means = pixels.block_means(image, np.array(factors))
    assert means.dtype == np.float32
    assert_allclose(
        means, block_reduce(image, (1, *factors), np.mean)[:, : 23 // factors[0], : 26 // factors[1]], 1e-6
    )


def test_known_block_means_leave_out_what_is_not_finite():
    image = np.array([[1, np.nan, np.nan, np.inf, 1, 2], [3, -np.inf, np.nan, -np.inf, 3, 4]])
    assert_array_equal(pixels.known_block_means(image, (2, 2)), [[2, np.nan, 2.5]])
