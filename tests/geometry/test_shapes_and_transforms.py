import numpy as np
import pytest
from known_structures import MAPS, SHAPES, TURN, mapped, spoiled_matches, spoiled_shape, two_views

import napari_robust_templates as rt


def _holds(fit, truth, spread=4):
    return all(
        abs(abs(fit.table.estimate[name]) - value) < spread * fit.table.sd[name]
        for name, value in truth.items()
    )


@pytest.mark.parametrize("name", SHAPES)
def test_each_shape_is_found_among_as_many_outliers(name):
    fit = rt.fit_primitive(spoiled_shape(name, 150, 150), name.split()[0])
    assert fit.verdict.ok and _holds(fit, SHAPES[name][1]), fit.table
    assert fit.scale == pytest.approx(0.5, rel=0.3) and fit.inliers[:150].mean() > 0.95


@pytest.mark.parametrize("method", ["auto", "ransac", "msac", "mlesac", "hough"])
@pytest.mark.parametrize("name", ["line", "circle"])
def test_each_search_needs_no_threshold_when_outliers_are_most(name, method):
    fit = rt.fit_primitive(spoiled_shape(name, 80, 320), name, method)
    assert fit.verdict.ok and _holds(fit, SHAPES[name][1]), fit.table


@pytest.mark.parametrize("kind", MAPS)
def test_each_transform_is_found_among_more_outliers(kind):
    source, target = spoiled_matches(lambda points: mapped(MAPS[kind], points), 80, 160)
    fit = rt.fit_transform(source, target, kind)
    assert fit.verdict.ok and np.mean(fit.inliers == (np.arange(240) < 80)) > 0.97
    assert abs(mapped(fit.matrix, source) - mapped(MAPS[kind], source)).mean() < 0.25
    np.testing.assert_allclose(fit.transform(source), mapped(fit.matrix, source), atol=1e-8)
    assert fit.scale == pytest.approx(0.5, rel=0.25)


def test_a_rigid_map_in_3_d_becomes_a_warp():
    source, target = spoiled_matches(lambda points: points @ TURN.T + 7, 60, 60, ndim=3)
    fit = rt.fit_transform(source, target, "rigid")
    assert abs(fit.warp(source) - source @ TURN.T - 7).mean() < 0.2
    assert fit.parameters["angle"] == pytest.approx(np.degrees(0.74**0.5), abs=0.5)


def test_a_quadratic_map():
    source, target = spoiled_matches(lambda points: points + 0.002 * points[:, ::-1] ** 2, 100, 60, noise=0.1)
    fit = rt.fit_transform(source, target, "quadratic")
    np.testing.assert_allclose(fit.matrix[0, :3], [0, 0, 0.002], atol=1e-4)


def test_a_fundamental_matrix_has_rank_two_and_holds_for_clean_matches():
    fit, (source, target) = rt.fit_transform(*two_views(100, 120), "fundamental"), two_views(100, 0, 1, 0)
    lines = np.column_stack([source, np.ones(100)]) @ fit.matrix.T
    assert abs(((lines[:, :2] * target).sum(1) + lines[:, 2]) / np.hypot(*lines.T[:2])).mean() < 0.3
    assert fit.verdict.ok and np.linalg.matrix_rank(fit.matrix, 1e-12) == 2


def test_least_squares_on_a_plane_is_the_principal_components():
    points = spoiled_shape("plane", noise=3)
    normal = np.linalg.svd(points - points.mean(0))[2][-1]
    assert abs(rt.fit_primitive(points, "plane", "least_squares").coefficients[:3] @ normal) == pytest.approx(
        1, abs=1e-9
    )


def test_each_points_own_error_sharpens_the_fit():
    sigma, errors = np.tile([0.05, 2], 30), []
    for seed in range(6):
        points = spoiled_shape("circle", 60, noise=0, seed=seed)
        points += np.random.default_rng(seed).normal(size=(60, 2)) * sigma[:, None]
        fits = [rt.fit_primitive(points, "circle", "least_squares", sigma=own) for own in (sigma, None)]
        errors.append([np.abs(fit.coefficients - [50, 50, 30]).mean() for fit in fits])
    assert np.mean(errors, 0)[0] < 0.2 * np.mean(errors, 0)[1]


def test_intervals_cover():
    fits = [rt.fit_primitive(spoiled_shape("circle", 60, 60, seed=seed), "circle") for seed in range(80)]
    held = [(fit.table.low < [50, 50, 30]) & (fit.table.high > [50, 50, 30]) for fit in fits]
    assert 0.9 < np.mean(held) < 0.99


def test_draws_agree_with_the_covariance_and_all_is_saved(tmp_path):
    fit = rt.fit_primitive(spoiled_shape("ellipse", 100, 50), "ellipse")
    posterior = rt.load(fit.sample(2000).save(tmp_path / "ellipse"))
    assert posterior.verdict.ok and posterior.fit.table.equals(fit.table)
    np.testing.assert_allclose(posterior.table.sd, fit.table.sd, rtol=0.12)


def test_an_ellipse_becomes_a_template():
    fit = rt.fit_primitive(spoiled_shape("ellipse"), "ellipse")
    assert abs(fit.distances(fit.template().vertices)).max() < 1e-6


@pytest.mark.parametrize("name", ["line", "circle", "ellipse", "plane"])
def test_exact_points_far_from_the_origin(name):
    fit = rt.fit_primitive(spoiled_shape(name, 40, 30, noise=0) + 1e6, name)
    np.testing.assert_array_equal(fit.inliers, np.arange(70) < 40)
    assert fit.verdict.ok and fit.scale == 0 and abs(fit.residuals[:40]).max() < 1e-6


@pytest.mark.parametrize("name", ["line", "circle", "ellipse"])
def test_a_few_clean_points_are_enough(name):
    fit = rt.fit_primitive(spoiled_shape(name, 12), name)
    assert fit.verdict.ok and _holds(fit, SHAPES[name][1], 6), fit.table


@pytest.mark.parametrize("kind", ["line", "circle", "ellipse", "affine", "homography", "fundamental"])
def test_pure_noise_has_no_structure(kind):
    pairs = kind not in SHAPES
    noise = np.random.default_rng(1).uniform(0, 100, (200, 2 + 2 * pairs))
    structures = rt.find_structures(noise, kind)
    assert not structures.labels.any() and structures.table.empty
    assert "chance" in str(
        (rt.fit_transform(*np.hsplit(noise, 2), kind) if pairs else rt.fit_primitive(noise, kind)).verdict
    )


def test_least_squares_says_when_outliers_have_pulled_it():
    assert "pulled" in str(rt.fit_primitive(spoiled_shape("line", 60, 60), "line", "least_squares").verdict)


@pytest.mark.parametrize("method", ["auto", "hough", "ppht"])
def test_several_lines_are_counted(method, tmp_path):
    line = spoiled_shape("line", 70, noise=0.3)
    points = np.vstack([line, line[:, ::-1], line * [-1, 1] + [130, 0], spoiled_shape("line", 0, 150)])
    structures = rt.load(rt.find_structures(points, "line", method).save(tmp_path / "lines"))
    np.testing.assert_allclose(np.sort(structures.table.angle), [30, 60, 150], atol=0.5)
    assert structures.verdict.ok and np.mean(structures.labels[210:] == 0) > 0.85


def test_several_maps_are_told_apart():
    parts = [
        spoiled_matches(lambda points, kind=kind: mapped(MAPS[kind], points), 60, 30, seed=len(kind))
        for kind in ("rigid", "homography")
    ]
    labels = rt.find_structures(tuple(np.concatenate(parts, 1)), "homography").labels.reshape(2, 90)
    assert sorted(np.median(labels[:, :60], 1)) == [1, 2] and np.mean(labels[:, 60:] == 0) > 0.9


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: rt.fit_primitive([[0, 0], [1, 1]], "circle"), "too few"),
        (lambda: rt.fit_primitive(np.empty((0, 2)), "line"), "too few|no points"),
        (lambda: rt.fit_primitive(np.arange(40).reshape(20, 2), "circle"), "degenerate"),
        (lambda: rt.fit_primitive(np.ones((20, 2)), "line"), "one place"),
        (lambda: rt.fit_primitive(np.arange(60).reshape(20, 3), "plane", "ransac"), "degenerate"),
        (lambda: rt.fit_primitive([[0, 0], [1, np.nan], [2, 5]], "line"), "NaN|finite"),
        (lambda: rt.fit_primitive(spoiled_shape("circle"), "sphere"), "3 coordinates"),
        (lambda: rt.fit_primitive(spoiled_shape("circle"), "affine"), "kind must be"),
        (lambda: rt.fit_primitive(spoiled_shape("circle"), "circle", "ppht"), "only lines"),
        (lambda: rt.fit_primitive(spoiled_shape("circle"), "circle", "mm", "huber"), "bounded"),
        (
            lambda: rt.fit_primitive(spoiled_shape("circle"), "circle", sigma=np.zeros(100)),
            "greater than zero",
        ),
        (lambda: rt.fit_transform(np.eye(9, 2), np.eye(8, 2)), "row for row"),
        (
            lambda: rt.regress(np.arange(20).repeat(2).reshape(20, 2), np.arange(20) ** 2),
            "depend on each other",
        ),
        (lambda: rt.robust_scatter(np.eye(3)), "too few"),
    ],
)
def test_bad_input_names_its_cause(call, cause):
    with pytest.raises(rt.InputError, match=cause):
        call()


def test_many_separate_circles_are_all_counted():
    middles = 80 * np.argwhere(np.ones((3, 4)))
    points = np.vstack([spoiled_shape("circle", 40, seed=k) + middle for k, middle in enumerate(middles)])
    structures = rt.find_structures(points, "circle")
    np.testing.assert_allclose(structures.table.radius, np.full(12, 30), atol=0.5)


def test_a_thin_outline_beats_a_broad_band_across_the_other_edges():
    fit = rt.fit_primitive(rt.edge_points(rt.samples.cell()), "ellipse")
    assert fit.verdict.ok and fit.scale < 0.02 * fit.parameters["radius_2"]


def test_a_staircase_of_pixels_is_not_an_exact_line():
    columns = np.arange(200)
    fit = rt.fit_primitive(np.column_stack([np.round(0.02 * columns), columns]), "line")
    assert fit.inliers.all() and fit.parameters["angle"] == pytest.approx(np.degrees(0.02), abs=0.1)


def test_points_that_are_repeated_do_not_make_an_exact_circle():
    points = spoiled_shape("circle", 12)
    fit = rt.fit_primitive(np.vstack([points, *[points[:3]] * 4]), "circle")
    assert fit.scale > 0.1 and fit.inliers.mean() > 0.9


def _ring(count, centre=50, radius=30, seed=0):
    rng = np.random.default_rng(seed)
    turns = rng.uniform(0, 2 * np.pi, count)
    return centre + radius * np.column_stack([np.sin(turns), np.cos(turns)]) + rng.normal(0, 0.4, (count, 2))


def test_repeated_points_make_no_exact_fit():
    fit = rt.fit_primitive(np.vstack([_ring(30), np.full((20, 2), 10)]), "circle")
    assert fit.verdict.ok and fit.inliers.tolist() == [True] * 30 + [False] * 20
    noise = np.repeat(np.random.default_rng(0).uniform(0, 100, (20, 2)), 4, 0)
    assert not rt.fit_primitive(noise, "circle").verdict.ok


@pytest.mark.parametrize("spacing", [1, 0.13])
def test_a_staircase_of_pixels_is_one_line(spacing):
    points = spacing * np.column_stack([np.linspace(10, 13, 100).round(), np.arange(100)])
    fit = rt.fit_primitive(points, "line")
    assert fit.inliers.all() and fit.parameters["angle"] == pytest.approx(1.74, abs=0.2)
    assert rt.find_structures(points, "line").labels.tolist() == [1] * 100


def test_a_row_of_pixels_is_exact_but_random_pixels_hold_no_line():
    noise = np.random.default_rng(0).integers(0, 40, (300, 2))
    assert not rt.fit_primitive(noise, "line").verdict.ok
    fit = rt.fit_primitive(np.vstack([[(7, column) for column in range(40)], noise[:30]]), "line")
    assert fit.verdict.ok and fit.scale == 0 and fit.inliers[:40].all()


def test_a_regression_through_tied_counts_says_so():
    rng = np.random.default_rng(0)
    assert "repeat" in str(rt.regress(rng.normal(size=60), rng.poisson(0.3, 60)).verdict)


def test_many_separate_circles_are_all_found():
    points = np.vstack([_ring(40, 60 * np.array(at), 21, k) for k, at in enumerate(np.ndindex(4, 4))])
    assert len(rt.find_structures(points, "circle").fits) == 16


@pytest.mark.parametrize(
    ("inside", "count"),
    [
        (lambda y, x: np.hypot(y / 19, x / 22) < 1, 1),
        (lambda y, x: abs(np.hypot(y, x) - 22) < 3, 2),
        (lambda y, x: np.hypot(y, abs(x) - 12) < 15, 2),
    ],
    ids=["not quite round", "a ring", "two that overlap"],
)
def test_a_smooth_edge_is_not_cut_into_arcs(inside, count):
    image = inside(*np.ogrid[-40:40, -45:45]) + np.random.default_rng(0).normal(0, 0.02, (80, 90))
    assert len(rt.find_structures(rt.edge_points(image), "circle").fits) == count


def test_many_small_shapes_are_found_among_edges_and_the_rest_are_owned_up_to():
    y, x = np.indices((200, 240)) % 20 - 10
    image = (np.hypot(y / 4.5, (x + y / 3) / 6) < 1) + np.random.default_rng(0).normal(0, 0.02, y.shape)
    found = rt.find_structures(rt.edge_points(image, 1), "ellipse")
    assert found.verdict.ok and len(found.fits) == 120
    image[:60] = np.indices((60, 240))[1] % 20 < 10
    assert "no ellipse explains" in str(rt.find_structures(rt.edge_points(image, 1), "ellipse").verdict)
