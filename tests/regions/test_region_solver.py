"""The convex problem, against dense algebra and an independent split Bregman solver."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from known_regions import IMAGE, SIGMA, plain
from scipy import linalg, ndimage

import napari_robust_templates as rt
from napari_robust_templates.core import running
from napari_robust_templates.core.running import finish
from napari_robust_templates.regions import blocks
from napari_robust_templates.regions.psf import GaussianPsf, MeasuredPsf
from napari_robust_templates.regions.relaxation import Relaxation, solve
from napari_robust_templates.regions.territories import nearest


@settings(max_examples=20, deadline=None, derandomize=True)
@given(st.tuples(*[st.integers(1, 12)] * 3), st.tuples(*[st.sampled_from([0, 0.6, 1.0, 2.0])] * 3))
def test_the_gaussian_blur_is_scipys(shape, sigma):
    image, psf = np.random.default_rng(0).random(shape, np.float32), GaussianPsf(sigma)
    radius = [len(taps) // 2 for taps in psf.taps]
    expected = ndimage.gaussian_filter(image, sigma, mode="constant", radius=radius)
    np.testing.assert_allclose(psf.blur(image), expected, atol=1e-5)
    np.testing.assert_allclose(psf.seen(np.ones(shape, np.float32)), 1, atol=1e-5)


def test_a_lopsided_blur_has_its_adjoint():
    rng = np.random.default_rng(0)
    psf, (first, second) = (
        MeasuredPsf(rng.random((3, 5, 3), np.float32)),
        rng.random((2, 6, 9, 8), np.float32),
    )
    assert (psf.blur(first) * second).sum() == pytest.approx((first * psf.blur(second, True)).sum(), rel=1e-5)


@pytest.mark.parametrize("shape", [(1, 30, 40), (9, 14, 12)])
def test_chamfer_distances_are_near_the_exact_ones(shape):
    labels = np.zeros(shape, np.int32)
    labels.flat[np.random.default_rng(0).choice(labels.size, 5, replace=False)] = np.arange(1, 6)
    owners, distances = nearest(labels)
    exact = ndimage.distance_transform_edt(labels == 0)
    assert (distances >= exact - 1e-4).all() and (distances <= 1.13 * exact + 1e-4).all()
    for label in range(1, 6):
        assert (ndimage.distance_transform_edt(labels != label) <= 1.13 * exact + 1e-4)[owners == label].all()


def _on_to_ellipsoids(points, wulff):
    """The Euclidean projection on to {Aᵀp : ‖p‖ ≤ 1}, by Newton's method on Eberly's equation."""
    squares, axes = np.linalg.eigh(wulff.mT @ wulff)
    along, t = np.einsum("nij,ni->nj", axes, points), np.zeros((len(points), 1))
    for _ in range(25):
        terms = squares * along**2 / (squares + t) ** 2
        slopes = 2 * (terms / (squares + t)).sum(1, keepdims=True) + 1e-300
        t += np.maximum(terms.sum(1, keepdims=True) - 1, 0) / slopes
    return np.einsum("nij,nj->ni", axes, along * squares / (squares + t))


@pytest.mark.parametrize("shape", [(1, 12, 14), (5, 6, 6)])
def test_it_reaches_split_bregmans_optimum_and_its_gap_is_a_bound(shape):
    rng, ndim, size = np.random.default_rng(0), 2 + (shape[0] > 1), np.prod(shape)
    psf, basis = GaussianPsf((ndim - 2.0, 1.0, 1.0)), np.eye(size).reshape(size, *shape)
    amplitude, weights = rng.uniform(2, 3, size), rng.uniform(1, 4, size) * (rng.random(size) > 0.1)
    wulff = 0.4 * np.eye(ndim) + 0.1 * rng.standard_normal((size, ndim, ndim))
    blur = np.array([psf.seen(image).ravel() for image in basis], float).T * amplitude
    slopes = [np.diff(basis, axis=axis, append=basis.take([-1], axis)) for axis in range(-ndim, 0)]
    gradient = np.stack(slopes, -1).reshape(size, -1).T
    data = blur @ (np.indices(shape).sum(0).ravel() > sum(shape) / 2.5) + rng.normal(0, 0.5, size)

    def energy(membership):
        normals = wulff @ (gradient @ membership).reshape(size, ndim, 1)
        return weights @ (blur @ membership - data) ** 2 / 2 + np.linalg.norm(normals, axis=1).sum()

    operator = np.vstack([blur, gradient, np.eye(size)])
    inverse, split, bregman = linalg.pinv(operator), np.zeros(len(operator)), np.zeros(len(operator))
    for _ in range(600):
        moved = operator @ (inverse @ (split - bregman)) + bregman
        image, flux, box = np.split(moved, [size, size * (1 + ndim)])
        flux = flux - _on_to_ellipsoids(flux.reshape(size, ndim), wulff).ravel()
        split = np.concatenate([(image + weights * data) / (1 + weights), flux, box.clip(0, 1)])
        bregman = moved - split
    optimum = energy(split[-size:])

    images = (image.reshape(shape).astype(np.float32) for image in (data, weights, amplitude))
    shapes = np.ascontiguousarray(np.moveaxis(wulff, 0, -1).reshape(ndim, ndim, *shape), np.float32)
    problem = Relaxation(*images, shapes, psf)
    membership, dual = np.zeros(shape, np.float32), np.zeros((ndim, *shape), np.float32)
    for tolerance in (1.0, 0.1, 1e-3):
        gap, cost = finish(solve(problem, membership, dual, tolerance, 5000))
        assert gap <= tolerance * max(cost, 1)
        assert energy(membership.ravel()) - optimum <= gap + 1e-3
    assert energy(membership.ravel()) == pytest.approx(optimum, rel=1e-3)
    assert abs(membership.ravel() - split[-size:]).mean() < 0.01


def test_blocks_leave_no_seams_on_any_number_of_threads(monkeypatch):
    whole = plain()
    monkeypatch.setitem(blocks.BLOCK_SIDE, 2, 32)
    monkeypatch.setattr(blocks, "_SIDE_MARGINS", 2)
    parted = rt.segment_regions(IMAGE, SIGMA)
    assert np.count_nonzero(parted.mask != whole.mask) <= 0.01 * whole.mask.sum()
    assert 0 < abs(parted.membership - whole.membership).max() < 0.3
    for module in (blocks, running):
        monkeypatch.setattr(module, "thread_count", lambda: 1)
    assert np.array_equal(rt.segment_regions(IMAGE, SIGMA).membership, parted.membership)
