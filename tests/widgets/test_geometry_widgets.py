import numpy as np
import pandas as pd
import pytest

import napari_robust_templates as rt
from napari_robust_templates.samples.geometry import CIRCLES
from napari_robust_templates.widgets.robust_fit import EDGES, MATCHES

PLUGIN = "napari-robust-templates"


def press(user, widget, button):
    button.click()
    user.wait()
    assert widget.message.text.startswith("Verdict: ok"), widget.message.text
    return widget.result


def test_circles_are_fitted_sampled_counted_and_saved(user, tmp_path):
    widget, viewer = user.open("Robust Fit"), user.viewer
    widget.fit()
    assert widget.message.text.startswith("Add a Points layer")
    viewer.open_sample(PLUGIN, "points_on_circles")
    posterior, warping = user.open("Posterior"), user.open("Apply Warp")
    widget.model.setCurrentText("Circle")
    widget.options.editors["rho"].value = rt.rho.Cauchy()
    fit = press(user, widget, widget.fit_button)
    np.testing.assert_allclose(fit.coefficients, CIRCLES[0], atol=1)
    weights = viewer.layers["robust fit weights"]
    assert weights.face_color[fit.inliers, 2].mean() > 0.5 > 0.2 > weights.face_color[~fit.inliers, 2].mean()
    assert "robust fit least squares" in viewer.layers and warping.picker.layer is None

    assert press(user, widget, posterior.sample_button).fit is fit
    assert "robust fit draws" in viewer.layers and "R-hat" in posterior.message.text
    np.testing.assert_allclose(user.repeat(widget)["fit"].coefficients, fit.coefficients)

    widget.count.setCurrentIndex(1)
    found = press(user, widget, widget.fit_button)
    np.testing.assert_allclose([own.coefficients for own in found.fits], CIRCLES, atol=1.5)
    assert len(np.unique(viewer.layers["robust fit structures"].face_color, axis=0)) == 4
    assert "Structures 3" in posterior.message.text and not posterior.sample_button.isEnabled()
    widget.table.selectRow(2)
    np.testing.assert_allclose(viewer.scene.camera.center[-2:], CIRCLES[2][:2], atol=5)
    widget.export_table(str(tmp_path / "circles"))
    user.wait()
    assert pd.read_csv(tmp_path / "circles.csv")["label"].tolist() == [1, 2, 3]
    widget.save(str(tmp_path / "circles"))
    user.wait()
    viewer.open(tmp_path / "circles.npz", plugin=PLUGIN)
    user.wait()
    assert widget.result is not found and widget.message.text.startswith("Verdict: ok\n3 structures")


@pytest.mark.parametrize("kind", ["Ellipse", "Sphere"])
@pytest.mark.usually("Ellipse")
def test_a_shape_on_edges_is_sent_to_fit_template(user, kind):
    distances = np.linalg.norm(np.indices((36, 36, 36)) - 17, axis=0)
    pixels = 1 / (1 + np.exp(2 * (distances - 11))) + np.random.default_rng(0).normal(
        0, 0.03, distances.shape
    )
    user.viewer.add_image(pixels, scale=(2, 2, 2), units="um")
    widget = user.open("Robust Fit")
    assert widget.input.currentText() == EDGES
    widget.image.ndim = 3 if kind == "Sphere" else 2
    widget.model.setCurrentText(kind)
    fit = press(user, widget, widget.fit_button)
    assert fit.unit == "micrometer" and fit.template().radius == pytest.approx(22, rel=0.05)
    np.testing.assert_allclose(user.repeat(widget)["fit"].coefficients, fit.coefficients)
    widget.send_button.click()
    start = rt.template_from_layer(user.open("Fit Template").template.layer)
    np.testing.assert_allclose([*start.centre, start.radius], [*[34] * start.ndim, 22], rtol=0.05)


def test_a_transform_is_fitted_to_matches_and_applied(user):
    widget, viewer, rng = user.open("Robust Fit"), user.viewer, np.random.default_rng(0)
    widget.input.setCurrentText(MATCHES)
    source = viewer.add_points(rng.uniform(0, 100, (60, 2)), name="source")
    widget.fit()
    assert "two different" in widget.message.text
    target = viewer.add_points(1.2 * source.data[1:] + rng.normal(9, 0.3, (59, 2)), name="target")
    widget.fit()
    user.wait()
    assert "row for row" in widget.message.text
    target.data = np.vstack([[0, 0], target.data])
    fit = press(user, widget, widget.fit_button)
    assert fit.kind == "affine" and not fit.inliers[0]
    np.testing.assert_allclose(user.repeat(widget)["fit"].matrix, fit.matrix)
    warping = user.open("Apply Warp")
    warping.layer.layer = source
    warping.apply()
    user.wait()
    np.testing.assert_allclose(viewer.layers["source warped"].data[1:], target.data[1:], atol=1.5)
    widget.count.setCurrentIndex(1)
    assert len(press(user, widget, widget.fit_button).fits) == len(user.repeat(widget)["fit"].fits) == 1


def test_two_images_are_aligned(user):
    widget, viewer, sample = user.open("Align Images"), user.viewer, rt.samples.drifting_stack(6)
    viewer.add_image(sample.stack[5], name="late")
    widget.align()
    assert "two different" in widget.message.text
    viewer.add_image(sample.stack[0], name="early")
    widget.options.editors["kind"].value = "translation"
    alignment = press(user, widget, widget.align_button)
    np.testing.assert_allclose(alignment.matrix[:2, 2], -sample.shifts[5], atol=0.2)
    assert viewer.layers["alignment outliers"].data[32, 19]  # where the stray spot began
    assert np.median(viewer.layers["alignment gain"].data) == pytest.approx(1 / 0.6, rel=0.15)
    np.testing.assert_allclose(user.repeat(widget)["alignment"].matrix, alignment.matrix)


def test_drift_is_corrected(user, tmp_path):
    (stack,), viewer = user.viewer.open_sample(PLUGIN, "drifting_stack"), user.viewer
    stack.data = stack.data[:5]
    widget, posterior = user.open("Align Images"), user.open("Posterior")
    press(user, widget, widget.align_button)
    corrected, shifts = viewer.layers["drifting spots corrected"], rt.samples.drifting_stack().shifts[:5]
    np.testing.assert_allclose(viewer.layers["alignment drift"].data[:, 1, 1:], shifts, atol=0.2)
    assert np.corrcoef(corrected.data[[0, 4], 50:110, 20:110].reshape(2, -1))[0, 1] > 0.95
    assert "Largest drift" in posterior.message.text
    widget.axes.editors["reference"].value = 4
    press(user, widget, widget.align_button)
    assert len(viewer.layers) == 3 and np.array_equal(corrected.data[4], stack.data[4])
    widget.table.selectRow(3)
    assert viewer.dims.current_step[0] == 3
    widget.export_table(str(tmp_path / "drift"))
    user.wait()
    assert pd.read_csv(tmp_path / "drift.csv")["frame"].tolist() == [0, 1, 2, 3, 4]
    user.repeat(widget)
    np.testing.assert_array_equal(viewer.layers[-1].data, corrected.data)
