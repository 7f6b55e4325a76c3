"""Procrustes and Bookstein coordinates, modes and correspondence, against closed forms."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial import KDTree
from scipy.spatial import procrustes as scipy_procrustes
from trained_cases import apart, comma, comma_model, commas, model_of, posed, random_turn, training_set

import napari_robust_templates as rt
from napari_robust_templates.trained.modes import criteria, principal_modes
from napari_robust_templates.trained.procrustes import similarity

SEEDS, DIMENSIONS = st.integers(0, 10**6), st.sampled_from([2, 3])


def preshapes(shapes):
    points = (shapes - shapes.mean(-2, keepdims=True)) @ [1, 1j]
    return points / np.linalg.norm(points, axis=-1, keepdims=True)


@given(SEEDS, DIMENSIONS, st.booleans(), st.floats(-6, 6))
def test_a_similarity_is_recovered_exactly(seed, ndim, mirror, power):
    rng = np.random.default_rng(seed)
    source, matrix = rng.normal(size=(6, ndim)), 10**power * random_turn(rng, ndim)
    matrix[0] *= -1 if mirror else 1
    found = similarity(source, (source + 3) @ matrix, mirror)
    np.testing.assert_allclose(found.matrix, matrix, atol=1e-9 * 10**power)
    np.testing.assert_allclose(found.centre, 3 * matrix.sum(0), atol=1e-9 * 10**power)


@given(SEEDS)
def test_a_plane_similarity_is_a_complex_regression(seed):
    source, target = np.random.default_rng(seed).normal(size=(2, 7, 2))
    design = np.column_stack([np.ones(7), source @ [1, 1j]])
    expected = design @ np.linalg.lstsq(design, target @ [1, 1j], rcond=None)[0]
    np.testing.assert_allclose(similarity(source, target)(source) @ [1, 1j], expected, atol=1e-9)


def test_the_mean_is_the_leading_complex_eigenvector():
    shapes = posed(commas(20, noise=3), np.random.default_rng(0))
    found, units = rt.procrustes(shapes), preshapes(shapes)
    mean = np.linalg.eigh(units.T @ units.conj())[1][:, -1]
    assert not found.outliers.any() and not found.mirrored.any()
    assert abs(preshapes(found.mean) @ mean.conj()) == pytest.approx(1, abs=1e-12)
    np.testing.assert_allclose(found.distances, np.arccos(abs(units @ mean.conj())), atol=1e-7)


def test_distances_in_three_dimensions_agree_with_scipy():
    rng = np.random.default_rng(0)
    shapes = posed(rng.normal(rng.normal(size=(9, 3)), 0.1, (7, 9, 3)), rng)
    found = rt.procrustes(shapes)
    expected = [scipy_procrustes(found.mean, shape)[2] for shape in shapes]
    np.testing.assert_allclose(np.sin(found.distances) ** 2, expected, atol=1e-9)


@given(SEEDS, DIMENSIONS)
def test_alignment_forgets_pose_and_can_be_undone(seed, ndim):
    rng = np.random.default_rng(seed)
    shapes = rng.normal(rng.normal(size=(8, ndim)), 0.05, (6, 8, ndim))
    moved = posed(shapes, rng)
    found = rt.procrustes(moved)
    np.testing.assert_allclose(found.distances, rt.procrustes(shapes).distances, atol=1e-7)
    np.testing.assert_allclose(found.aligned @ found.matrices + found.centres[:, None], moved, atol=1e-7)
    np.testing.assert_allclose(found.tangent @ found.mean.ravel(), 0, atol=1e-7)


def test_bookstein_coordinates_are_a_complex_ratio():
    points = commas(4) @ [1, 1j]
    expected = (points - points[:, [2]]) / (points[:, [9]] - points[:, [2]]) - 0.5
    np.testing.assert_allclose(rt.bookstein(commas(4), (2, 9)) @ [1, 1j], expected, atol=1e-12)


@given(SEEDS)
def test_bookstein_coordinates_in_three_dimensions_undo_any_pose(seed):
    rng = np.random.default_rng(seed)
    shape = np.vstack([[[-0.5, 0, 0], [0.5, 0, 0], [0.2, 0.7, 0]], rng.normal(size=(4, 3))])
    np.testing.assert_allclose(rt.bookstein(posed(shape[None], rng)[0]), shape, atol=1e-9)


@pytest.mark.parametrize("count", [5, 60])
def test_modes_are_the_eigenvectors_of_the_covariance(count):
    modes, covariance = principal_modes(commas(count)), np.cov(commas(count).reshape(count, -1).T)
    assert len(modes.variances) == min(count - 1, 32) and (np.diff(modes.variances) <= 0).all()
    np.testing.assert_allclose(modes.vectors.T * modes.variances @ modes.vectors, covariance, atol=1e-9)


@pytest.mark.parametrize("criterion", ["aic", "bic", "mdl"])
@pytest.mark.parametrize("rank", [0, 1, 4])
@pytest.mark.parametrize("sides", [(200, 20), (20, 200)])
def test_each_criterion_recovers_a_known_rank(criterion, rank, sides):
    rng, found = np.random.default_rng(0), []
    for _ in range(20):
        rows = rng.normal(size=(sides[0], rank)) @ rng.normal(size=(rank, sides[1])) + rng.normal(size=sides)
        variances = principal_modes(rows.reshape(sides[0], -1, 2)).variances
        found.append(criteria(variances, 200)[criterion].argmin())
    assert min(found) == rank and np.mean(np.equal(found, rank)) >= 0.8


@pytest.mark.parametrize("criterion", ["BIC", "MDL"])
def test_training_finds_the_three_modes(criterion):
    assert rt.train_model(commas(60), criterion=criterion).modes == 3


def test_the_report_levels_off_at_the_true_number_of_modes():
    report = comma_model().report
    assert report.compactness.is_monotonic_increasing and report.compactness[0] == 0
    assert report.compactness[2] < 0.95 < report.compactness[3]
    # What three modes leave is the noise: 0.15 on each axis, so a mean distance near 0.19.
    assert 0.14 < report.generalisation[3] < 0.22 < report.generalisation[2]
    assert 0 < report.specificity[3] < report.generalisation[0]


def test_all_its_scores_give_an_example_back():
    model = comma_model()
    np.testing.assert_allclose(model.scores.std(0, ddof=1), 1, atol=1e-6)
    np.testing.assert_allclose(model.shape(model.scores[4]), model.poses.size * model.alignment.aligned[4])


def test_where_the_points_lie_along_an_outline_is_not_variation():
    rng, outlines = np.random.default_rng(0), []
    for number in range(6):
        even = np.linspace(0, 2 * np.pi, rng.integers(150, 300), endpoint=False)
        angles = even + 0.6 * np.sin(even + rng.uniform(0, 6)) + rng.uniform(0, 6)
        outlines.append(comma(angles)[:: (-1) ** number])
    model = rt.train_model(outlines, kind="outlines")
    assert model.verdict.ok and model.table.distance.max() < 0.005
    truth = KDTree(comma(np.linspace(0, 2 * np.pi, 5000)))
    assert truth.query(model.alignment.pose(3)(model.alignment.aligned[3]))[0].max() < 0.15


def test_where_the_points_lie_along_an_open_curve_is_not_variation():
    curves = [comma(2 * np.linspace(0, 1, 100 + 9 * k) ** (1 + k / 5))[:: (-1) ** k] for k in range(6)]
    model = rt.train_model(curves, kind="curves")
    assert model.table.distance.max() < 0.002


@pytest.mark.parametrize("kind", ["worm", "heart", "bean"])
@pytest.mark.usually("heart", "bean")
def test_refining_the_correspondence_shortens_the_description(kind):
    lengths = model_of(kind).description_lengths
    assert lengths[1:].min() < 0.97 * lengths[0]


@pytest.mark.parametrize("unit", [1e-6, 1 + 1e-12, 1e3])
def test_rounding_does_not_move_the_correspondence(unit):
    masks = training_set("textured")[0]
    usual, scaled = (rt.train_model(masks, spacing=step).alignment.aligned for step in (1, unit))
    assert np.sqrt(((scaled - usual) ** 2).mean()) < 2e-5


def test_outlines_at_any_angle_are_matched_place_for_place():
    rng, angles = np.random.default_rng(1), np.linspace(0, 2 * np.pi, 200, endpoint=False)
    outlines = posed(np.array([comma(angles, rng.normal(0, 0.02, 3)) for _ in range(6)]), rng)
    found = rt.train_model([np.roll(o, rng.integers(200), 0) for o in outlines], kind="outlines").alignment
    vertices = found.aligned @ found.matrices + found.centres[:, None]
    places = np.exp(1j * angles[apart(vertices[:, :, None], outlines[:, None]).argmin(2)])
    assert abs(np.angle(places / places[0])).max() < 0.2
