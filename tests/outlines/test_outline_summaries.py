"""Summaries of a posterior, against the truth and against plain computations on its draws."""

import numpy as np
import pytest
from phantoms import BALL, VOLUME, Ellipsoid, dice, enclosed, mask, noisy, pixel_centres, render
from skimage.measure import points_in_poly

from napari_robust_templates import Template, fit_template

SIZE, SPACING = (110, 150), np.array([0.5, 0.4])
SHAPE = Ellipsoid((30.2, 35.1), (8, 5.5), 30)
IMAGE = noisy(10 + 100 * render(SHAPE, SIZE, 0.6, SPACING), 35)
TRUTH = mask(SHAPE, SIZE, SPACING)


@pytest.fixture(scope="module")
def posterior():
    return fit_template(IMAGE, Template.circle((31, 34.5), 6.5), SPACING).sample(402, seed=5)


@pytest.fixture(scope="module")
def masks(posterior):
    """Of each draw, by scikit-image."""
    points = pixel_centres(SIZE, SPACING)
    near, inside = SHAPE.distance(points) < 3, np.zeros((len(posterior.vertices), *SIZE), bool)
    inside[:, near] = [points_in_poly(points[near], draw) for draw in posterior.vertices]
    return inside


@pytest.fixture(scope="module")
def surface():
    return fit_template(noisy(render(BALL, VOLUME), 0.2), Template.sphere((14, 15, 15), 7)).sample(100)


def test_there_are_as_many_draws_as_asked_for(posterior):
    assert posterior.vertices.shape == (402, *posterior.fit.vertices.shape)
    np.testing.assert_allclose(posterior.mean, posterior.vertices.mean(0), atol=1e-6)


def test_the_probability_is_the_share_of_draws_that_hold_each_pixel(posterior, masks):
    np.testing.assert_allclose(posterior.probability(), masks.mean(0), atol=1.01 / len(masks))


@pytest.mark.parametrize("estimate", ["mpm", "mean", "map", "baddeley"])
def test_every_estimate_is_close_to_the_truth(posterior, surface, estimate):
    for result, truth in ((posterior, TRUTH), (surface, mask(BALL, VOLUME))):
        found = result.mask(estimate)
        assert found.dtype == bool and dice(found, truth) > 0.97


def test_the_estimates_are_what_they_are_named(posterior, masks):
    points = pixel_centres(SIZE, SPACING).reshape(-1, 2)
    np.testing.assert_array_equal(posterior.mask("mpm"), masks.mean(0) > 0.5)
    for estimate, outline in (("mean", posterior.vertices.mean(0)), ("map", posterior.fit.vertices)):
        np.testing.assert_array_equal(posterior.mask(estimate).ravel(), points_in_poly(points, outline))


def test_regions_nest_and_a_pointwise_one_is_narrower(posterior, surface):
    for result in (posterior, surface):
        wide, narrow, pointwise = result.region(0.95), result.region(0.5), result.region(0.95, pointwise=True)
        for inner, outer in (narrow, pointwise):
            layers = np.array([wide[0], inner, result.mask(), outer, wide[1]])
            assert (layers[:-1] <= layers[1:]).all() and (np.diff(layers.reshape(5, -1).sum(1)) > 0).all()


@pytest.mark.parametrize("level", [0.5, 0.8, 0.95])
def test_the_region_holds_that_share_of_whole_draws(posterior, masks, level):
    ((low, high),) = posterior.envelopes(level)
    across = np.vecdot(posterior.vertices - low, high - low) / np.vecdot(high - low, high - low)
    assert ((across > -1e-4) & (across < 1 + 1e-4)).all(1).mean() == pytest.approx(level, abs=0.025)
    # A draw may leave the band between pixel centres unnoticed, so the masks hold somewhat more.
    inner, outer = posterior.region(level)
    assert ((inner <= masks) & (masks <= outer)).all((1, 2)).mean() >= level - 0.02


def test_cropped_summaries_are_the_window_of_the_whole_ones(posterior):
    window = posterior.window
    assert posterior.probability(crop=True).size < IMAGE.size / 2
    for summary in (posterior.probability, posterior.mask, posterior.fit.mask):
        np.testing.assert_array_equal(summary(crop=True), summary()[window])
    np.testing.assert_array_equal(posterior.region(crop=True), [side[window] for side in posterior.region()])


def assert_near(interval, truth, widest):
    """The truth lies within about four standard deviations, and the interval is narrow."""
    low, high = np.array(interval)
    assert low.shape == np.shape(truth)
    assert (abs((low + high) / 2 - truth) < high - low).all() and (high - low < widest).all()


@pytest.mark.parametrize(
    ("measure", "truth", "widest"),
    [
        ("area", SHAPE.size, 10),
        ("perimeter", SHAPE.perimeter, 2),
        ("centroid", SHAPE.centre, 0.4),
        ("axes", 2 * SHAPE.radii, 1),
        ("mean_intensity", IMAGE[TRUTH].mean(), 5),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_named_intervals_of_a_curve_in_physical_units(posterior, measure, truth, widest):
    assert_near(posterior.interval(measure), truth, widest)


@pytest.mark.parametrize(
    ("measure", "truth", "widest"),
    [
        ("volume", BALL.size, 120),
        ("surface_area", 4 * np.pi * 7**2, 40),
        ("centroid", BALL.centre, 0.4),
        ("axes", 2 * BALL.radii, 0.7),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_named_intervals_of_a_surface(surface, measure, truth, widest):
    assert_near(surface.interval(measure), truth, widest)


def test_values_are_those_of_each_draw(posterior, masks):
    np.testing.assert_allclose(posterior.values("area"), enclosed(posterior.vertices, posterior.cells))
    np.testing.assert_allclose(
        posterior.values("mean_intensity"), [IMAGE[m].mean() for m in masks], rtol=1e-3
    )


@pytest.mark.parametrize("level", [0.5, 0.9])
def test_the_interval_of_a_function_leaves_equal_tails(posterior, level):
    low, high = posterior.interval(lambda vertices: np.ptp(vertices[:, 0]), level)
    heights = np.ptp(posterior.vertices[..., 0], axis=1)
    np.testing.assert_allclose([(heights < low).mean(), (heights > high).mean()], (1 - level) / 2, atol=0.01)


def test_the_table_gives_estimates_intervals_and_units(posterior, surface):
    table = posterior.table
    assert table["unit"].to_dict() == {
        "area": "unit^2",
        **dict.fromkeys(["perimeter", "centroid_y", "centroid_x", "major_axis", "minor_axis"], "unit"),
        "mean_intensity": "intensity",
    }
    truths = [SHAPE.size, SHAPE.perimeter, *SHAPE.centre, *2 * SHAPE.radii, IMAGE[TRUTH].mean()]
    np.testing.assert_allclose(table["estimate"], truths, rtol=0.04)
    assert tuple(table.loc["area", ["low", "high"]]) == pytest.approx(posterior.interval("area", 0.95))
    halves = posterior.table_at(0.5)
    assert ((table["low"] < halves["low"]) & (halves["high"] < table["high"])).all()
    units = surface.table["unit"]
    assert list(units[["volume", "surface_area", "centroid_z"]]) == ["pixel^3", "pixel^2", "pixel"]


def test_the_table_of_the_fit_approximates_that_of_the_posterior(posterior):
    quick, full = posterior.fit.table, posterior.table
    width = full["high"] - full["low"]
    assert (abs(quick["estimate"] - full["estimate"]) < width / 2).all()
    np.testing.assert_allclose(quick["high"] - quick["low"], width, rtol=0.4)


def test_draws_export_to_arviz_chain_by_chain(posterior):
    import arviz_stats

    tree = posterior.to_arviz()
    draws = tree["posterior"]
    assert draws["vertices"].dims == ("chain", "draw", "vertex", "axis")
    assert draws["area"].shape == (4, 100)
    np.testing.assert_array_equal(draws["vertices"][1], posterior.vertices[101:201])
    np.testing.assert_allclose(draws["area"], enclosed(draws["vertices"].values, posterior.cells), rtol=1e-6)
    rhat = arviz_stats.rhat(tree, var_names=["area"])["area"].item()
    assert rhat == pytest.approx(posterior.diagnostics.rhat["area"], abs=0.01)
