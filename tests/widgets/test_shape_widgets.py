"""Fit Template and Posterior with trained models, curves, tubes and landmarks."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.ndimage import gaussian_filter

import napari_robust_templates as rt
from napari_robust_templates.widgets.model_library import add_model


@pytest.fixture(scope="module")
def hearts():
    return rt.samples.traced_examples("heart", 5)


@pytest.fixture(scope="module")
def model(hearts):
    return rt.train_model(hearts.masks[:4], hearts.images[:4])


def noisy(image):
    return gaussian_filter(image, 1) + np.random.default_rng(0).normal(0, 0.03, image.shape)


def fit_as(user, widget, kind):
    widget.kind.picker.setCurrentIndex(widget.kind.picker.findText(kind))
    widget.fit_button.click()
    user.wait()
    assert_repeats(user, widget)


def assert_repeats(user, widget):
    assert widget.message.text.startswith("Verdict")
    assert_array_equal(user.repeat(widget)["fit"].vertices, widget.result.vertices)


def sampled(user):
    widget = user.open("Posterior")
    widget.options.editors["draws"].value = 40
    widget.sample_button.click()
    user.wait()
    assert widget.message.text.startswith("Verdict")
    return widget


def test_one_click_fits_a_model_which_is_then_pinned_sampled_and_kept(
    user, hearts, model, tmp_path, monkeypatch
):
    layers, centre = user.viewer.layers, hearts.centres[4] + (10, 0)
    user.viewer.add_image(hearts.images[4], translate=(10, 0))
    widget, path = user.open(), str(model.save(tmp_path / "heart"))
    monkeypatch.setattr("qtpy.QtWidgets.QFileDialog.getOpenFileName", lambda *_: (path, ""))
    priors = widget.options.prior.picker.native
    priors.setCurrentText("Open model…")
    user.wait()
    assert priors.currentText() == "heart (trained, 2-D)"
    widget.prior_draws.setChecked(True)
    widget.place_button.click()
    user.drag(centre + 2)
    user.wait()
    fit = widget.result
    assert_allclose(np.argwhere(fit.mask()).mean(0), hearts.centres[4], atol=1.5)
    assert_array_equal(np.unique(layers["fit parts"].data), (0, 1, 2))
    assert_allclose(layers["guide template"].data[:, 0].mean(0), hearts.centres[4] + 2, atol=1)
    assert_allclose(layers["guide prior draws"].data[:, 0].mean(0), hearts.centres[4] + 2, atol=1)
    widget.prior_draws.setChecked(False)
    pin = fit.vertices[fit.vertices[:, 1].argmax()] + (0, 3)
    widget.pin_button.click()
    user.drag(pin)
    user.wait()
    assert np.linalg.norm(widget.result.vertices - pin, axis=1).min() < 1.5
    assert_repeats(user, widget)
    posterior = sampled(user)
    assert "part_2_area" in posterior.table.table.index
    posterior.plot.picker.setCurrentText("Part 2 area")
    assert posterior.plot.chart.listDataItems()[0].getData()[1].sum() == 40
    assert_array_equal(user.repeat(posterior)["posterior"].vertices, posterior.result.vertices)
    posterior.keep_button.click()
    assert "object 1 parts" in layers
    assert "Click near" in widget.message.text


def test_a_model_fits_a_cloud_with_no_image_but_no_image_of_another_dimension(user, model, tmp_path):
    cloud, widget = user.viewer.add_points(model.mean[::2] + 200), user.open()
    widget.options.prior.open_model(str(rt.fit_points(model, cloud).save(tmp_path / "fit")))
    user.wait()
    assert "not a trained model" in widget.message.text
    add_model(user.viewer, "it's", model)
    widget.options.prior.choose_model("it's")
    widget.template.layer = cloud
    fit_as(user, widget, "Point cloud, with no image")
    assert_allclose(user.viewer.layers["fit outline"].extent.world, cloud.extent.world, atol=2)
    solid = rt.train_model(np.random.default_rng(0).normal(9 * np.eye(4, 3), 0.3, (5, 4, 3)))
    add_model(user.viewer, "it's", solid)
    user.wait()
    assert "is 3-D, but the points are 2-D" in widget.message.text
    user.viewer.add_image(np.zeros((9, 9)))
    widget.place_button.click()
    assert "is 3-D, but this fit is 2-D" in widget.message.text


def test_a_path_is_a_curve_or_a_tube_and_points_are_landmarks(user):
    spots, image = np.array([[30, 10], [42, 25], [31, 38], [40, 50]]), np.zeros((50, 60))
    image[8:15, 8:52], image[tuple(spots.T)] = 1, 12
    user.viewer.add_image(noisy(image))
    layers, widget = user.viewer.layers, user.open()
    widget.template.layer = user.viewer.add_shapes([[[12, 12], [10, 48]]], shape_type="line")
    assert widget.kind.picker.currentText() == "Curve, fixed ends"
    fit_as(user, widget, "Tube")
    posterior = sampled(user)
    profile = posterior.plot.chart.listDataItems()[0].getData()[1]
    assert np.median(profile) == pytest.approx(3.5, abs=0.3)
    assert posterior.table.table.loc["length", "estimate"] == pytest.approx(44, abs=2)
    assert_allclose(layers["fit centre line"].data[:, 0, 0], 11, atol=0.5)
    fit_as(user, widget, "Curve, fixed ends")
    assert "fit centre line" not in layers
    assert posterior.display.editors["region"].native.isHidden()
    widget.template.layer = user.viewer.add_points(spots + 1.0, features={"name": list("abcd")})
    widget.prior_draws.setChecked(True)
    fit_as(user, widget, "Landmarks")
    assert_allclose(layers["fit landmarks"].data, spots, atol=0.3)
    assert list(layers["fit landmarks"].text.values) == list("abcd")
    assert len(layers["guide prior draws"].data) == 16 * 4
    assert sampled(user).table.table.index[0] == "centroid_size"
    assert posterior.display.editors["ridges"].native.isHidden()
    assert posterior.keep_button.isEnabled()
