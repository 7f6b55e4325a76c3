"""The solver's parts against finite differences and dense algebra."""

from itertools import islice

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage

import napari_robust_templates as rt
from napari_robust_templates.core.blas import one_blas_thread
from napari_robust_templates.core.running import finish
from napari_robust_templates.groupwise import bending, objectives
from napari_robust_templates.groupwise.eigenimages import robust_coefficients
from napari_robust_templates.groupwise.errors import errors
from napari_robust_templates.groupwise.families import EVERY_NODE, MultiPoint
from napari_robust_templates.groupwise.lattice import Lattice, Sampling, along_axes
from napari_robust_templates.groupwise.members import common_frame, member_steps
from napari_robust_templates.groupwise.placement import Placement
from napari_robust_templates.groupwise.reading import Reduced, placed, read
from napari_robust_templates.groupwise.subspace import Subspace

SHAPES = [(23,), (14, 17), (9, 10, 12)]


def _scene(shape):
    rng = np.random.default_rng(0)
    images = [ndimage.gaussian_filter(rng.normal(size=shape), 1.5) for _ in range(2)]
    members = finish(member_steps(images, np.linspace(2, 1, len(shape))))
    frame = common_frame(members)
    lattice = Lattice.over(frame, 4)
    bend = rng.normal(0, 0.5, (len(shape), *lattice.shape)).astype(np.float32)
    affine = rng.normal(0, 0.03, (len(shape), len(shape) + 1))
    return members[0], frame, Placement(lattice, affine, bend, np.array([2, 3], np.float32))


@pytest.mark.parametrize("shape", SHAPES)
def test_reading_agrees_with_the_public_warp_and_with_finite_differences(shape):
    member, frame, placement = _scene(shape)
    sampling, warp = Sampling(frame, 0), placement.warp(member, frame)
    image, field = Reduced(member.pixels, *placed(member, frame)), placement.field(sampling)
    values, slopes = read(image, sampling, field)
    points = frame.grid.to_world(np.moveaxis(np.indices(shape), 0, -1))
    index = np.moveaxis(member.grid.to_index(warp(points)), -1, 0)
    expected, seen = (
        ndimage.map_coordinates(member.pixels.reshape(shape), index, order=1, mode="nearest"),
        np.isfinite(values),
    )
    assert seen.mean() > 0.8
    np.testing.assert_allclose(values[seen], expected.reshape(seen.shape)[seen], atol=1e-4)
    np.testing.assert_allclose(
        placement.jacobian(sampling).reshape(shape), np.linalg.det(warp.jacobian(points)), atol=1e-4
    )
    for axis, step in enumerate(1e-2 * np.eye(len(shape))[..., None, None, None]):
        ahead, behind = (read(image, sampling, field + sign * step)[0] for sign in (1, -1))
        assert np.nanquantile(abs((ahead - behind) / 2e-2 - slopes[axis]), 0.9) < 1e-3


@pytest.mark.parametrize("shape", SHAPES)
def test_a_finer_lattice_keeps_the_field(shape):
    _, frame, placement = _scene(shape)
    fine, axes = Lattice.over(frame, 1), Sampling(frame, 0).axes
    before = along_axes(placement.bend, placement.lattice.matrices(axes))
    after = along_axes(placement.lattice.refined(placement.bend, fine), fine.matrices(axes))
    assert abs(after - before).max() < 0.15 * abs(before).max()


def _dense(lattice, curvature, weights):
    """The Hessian, and its part from the charge for bending."""
    size, ndim = np.prod(lattice.shape), lattice.ndim
    basis = np.eye(size).reshape(size, *lattice.shape)
    links = [
        np.diff(basis, axis=1 + axis).reshape(size, -1) / step for axis, step in enumerate(lattice.steps)
    ]
    laplacian = sum(link @ link.T for link in links)
    charge = np.kron(np.eye(ndim), weights[0] * laplacian + weights[1] * laplacian @ laplacian)
    data = np.zeros((ndim, size, ndim, size))
    for row, i, j in zip(curvature, *np.triu_indices(ndim), strict=True):
        data[i, :, j] = data[j, :, i] = np.diag(row.ravel())
    return charge + data.reshape(charge.shape), charge


def _curvature(lattice):
    slopes = np.random.default_rng(1).normal(size=(2, lattice.ndim, *lattice.shape))
    return np.array(
        [(slopes[:, i] * slopes[:, j]).sum(0) for i, j in zip(*np.triu_indices(lattice.ndim), strict=True)],
        np.float32,
    )


@pytest.mark.parametrize("shape", SHAPES)
def test_a_step_solves_the_normal_equations_in_its_family(shape):
    placement = _scene(shape)[2]
    lattice, pull, weights, curvature = (
        placement.lattice,
        placement.bend,
        placement.weights,
        _curvature(placement.lattice),
    )
    hessian = _dense(lattice, curvature, weights)[0]
    step = bending.solve(pull, curvature, lattice.rates, weights, *EVERY_NODE, 300)
    np.testing.assert_allclose(step.ravel(), np.linalg.solve(hessian, pull.ravel()), atol=0.03)
    starts, nodes, heights = shapes = MultiPoint().shapes(lattice, np.random.default_rng(0))
    columns = np.zeros((pull[0].size, len(starts) - 1))
    columns[nodes, np.repeat(np.arange(len(starts) - 1), np.diff(starts))] = heights
    span = np.kron(np.eye(lattice.ndim), columns)
    best = span @ np.linalg.lstsq(span.T @ hessian @ span, span.T @ pull.ravel())[0]
    step = bending.solve(pull, curvature, lattice.rates, weights, *shapes, 300).ravel()
    assert step @ pull.ravel() == pytest.approx(best @ pull.ravel(), rel=0.05)


def test_errors_have_the_stated_covariance():
    placement = _scene((14, 17))[2]
    curvature, bend = _curvature(placement.lattice), placement.bend.ravel()
    hessian, charge = _dense(placement.lattice, curvature, placement.weights)
    held = np.linalg.solve(hessian, charge @ bend)
    expected = 3 * np.linalg.inv(hessian) + np.outer(held, held)
    draws = np.reshape(
        list(islice(errors(placement, [placement], curvature, 3.0, np.random.default_rng(0)), 1500)),
        (1500, -1),
    )
    np.testing.assert_allclose(draws.std(0), np.sqrt(np.diag(expected)), rtol=0.08)


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.sampled_from(SHAPES), st.floats(1, 20))
def test_unfolding_leaves_no_fold(shape, size):
    _, frame, placement = _scene(shape)
    placement.bend[:] *= size
    placement.affine[:] = 0
    bending.unfold(placement.bend, np.eye(3), np.array(placement.lattice.steps))
    assert placement.jacobian(Sampling(frame, 0)).min() > 0 and placement.bend.std() > 0.2


def _coder(kind, textures, shape):
    subspace = Subspace(len(textures))
    for _ in range(30):
        subspace.improve(textures, textures.mean(0))
    return kind.coder(textures, np.ones(textures.shape[1]), shape, subspace)


@pytest.mark.parametrize("count", [6, 30])
def test_the_models_gradient_is_that_of_the_sum_of_log_eigenvalues(count):
    rng = np.random.default_rng(0)
    textures = (
        rng.normal(size=(count, 3)) @ rng.normal(size=(3, 900)) + 0.3 * rng.normal(size=(count, 900))
    ).astype(np.float32)
    floor = objectives._FLOOR * np.sum((textures - textures.mean(0)) ** 2) / (count - 1)

    def length(rows):
        rows = rows - rows.mean(0)
        return np.linalg.slogdet(rows @ rows.T + floor * np.eye(count))[1]

    changes = 1e-4 * np.eye(count)[2, :, None] * np.eye(20, 900)[:, None]
    with one_blas_thread():
        expected = [length(textures + change) - length(textures - change) for change in changes]
    assert (
        np.corrcoef(
            _coder(objectives.Model, textures, (1, 1, 900)).derivatives(2, textures[2])[0][:20], expected
        )[0, 1]
        > 0.999
    )


@pytest.mark.parametrize("name", rt.objectives.Objective.members)
def test_a_step_against_each_gradient_lowers_its_cost(name):
    rng, kind = np.random.default_rng(0), rt.objectives.Objective.members[name]
    textures = (np.sin(np.arange(1200) / 9) + 0.2 * rng.normal(size=(6, 1200))).astype(np.float32)

    def cost_and_steps(rows):
        coder = _coder(kind, rows, (1, 30, 40))
        steps = np.array([np.divide(*coder.derivatives(k, row)) for k, row in enumerate(rows)])
        return coder.costs.mean(), steps

    cost, steps = cost_and_steps(textures)
    assert cost_and_steps(textures - 0.2 * steps)[0] < cost < cost_and_steps(textures + 0.2 * steps)[0]


def test_eigenimage_coefficients_survive_occlusion():
    rng = np.random.default_rng(0)
    basis, truth = rng.normal(size=(1000, 6)), rng.normal(size=6)
    values = basis @ truth + rng.normal(0, 0.05, 1000)
    values[:400] = 4
    found = robust_coefficients(basis, values, np.full(6, 1e-6), 0.15)
    np.testing.assert_allclose(found.model, truth, atol=0.02)
    assert abs(np.linalg.lstsq(basis, values)[0] - truth).max() > 0.3 and found.inliers[:400].mean() < 0.05
