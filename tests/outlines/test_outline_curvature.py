from dataclasses import replace

import numpy as np
import pytest
from phantoms import SIZE, VOLUME, Ellipsoid, noisy, render

import napari_robust_templates as rt
from napari_robust_templates.shapes.curvature import curvature

OVAL = Ellipsoid((31.3, 36.6), (12, 22))


@pytest.fixture(scope="module")
def posterior():
    template = rt.Template.ellipse(OVAL.centre, (13, 20), 0)
    return rt.fit_template(noisy(render(OVAL, SIZE)), template).sample(200)


def test_intervals_hold_the_true_curvature(posterior):
    table = posterior.curvature(scale=2).loc["curvature"]
    offsets = posterior.mean - OVAL.centre
    truth = offsets / np.linalg.norm(offsets / OVAL.radii, axis=1, keepdims=True)
    exact = curvature(truth, posterior.cells, 2).mean
    assert ((table.low < exact) & (exact < table.high)).mean() > 0.8
    assert abs(table.estimate - exact).max() < 0.2 * exact.max()
    assert (posterior.curvature(0.5, 2).high.to_numpy() < table.high).all()


def test_an_ovals_tips_are_in_every_draw(posterior):
    tips = posterior.ridges().head(2).sort_values("x")
    np.testing.assert_allclose(tips[["y", "x"]], OVAL.centre + np.array([(0, -22), (0, 22)]), atol=1)
    assert (tips.kind == "ridge").all() and (tips.share > 0.95).all() and tips.sd.between(0.01, 1).all()
    assert posterior.ridges(strength=50).columns.equals(tips.columns)


def test_axes_in_different_units_give_true_curvatures_at_world_positions(posterior):
    fit, stretch = posterior.fit, np.array([1000.0, 1])
    mixed = replace(fit, vertices=fit.vertices / stretch, grid=replace(fit.grid, metric=np.diag(stretch)))
    np.testing.assert_allclose(mixed.curvature().estimate, fit.curvature().estimate)
    np.testing.assert_allclose(mixed.ridges()[["y", "x"]] * stretch, fit.ridges()[["y", "x"]])


def test_a_surface_has_four_measures_and_a_ridge_curve():
    pebble = Ellipsoid((13.6, 14.3, 15.8), (5.5, 9, 10.5))
    image = noisy(render(pebble, VOLUME, fine=2))
    posterior = rt.fit_template(image, rt.Template.sphere(pebble.centre, 8)).sample(20)
    for table in posterior.curvature(), posterior.fit.curvature():
        assert list(table.index.unique("measure")) == ["maximum", "minimum", "mean", "gaussian"]
        assert table.loc["gaussian"].unit.iloc[0] == f"{posterior.grid.unit}^-2"
        assert (table.loc["maximum"].estimate >= table.loc["minimum"].estimate).all()
    rim = posterior.ridges().query("curve == 0")
    assert abs(rim.z - 13.6).max() < 1 and rim.share.mean() > 0.9 and np.ptp(rim.x) > 18


@pytest.mark.parametrize("options", [{"level": 95}, {"draws": 0}, {"scale": "fine"}])
def test_a_bad_argument_is_named(posterior, options):
    with pytest.raises(rt.InputError, match=next(iter(options))):
        posterior.curvature(**options)
