import numpy as np
import pandas as pd
import pytest

import napari_robust_templates as rt
from napari_robust_templates.widgets import blur_picker, region_preview, region_tables

NAME, PREVIEW = "Segment Regions", "regions guide preview"


def puncta():
    return rt.samples.two_channel_puncta(count=4, colocalised=0.5, radius=4, snr=8, shape=(72, 80))


def segmented(user, widget):
    widget.run_button.click()
    user.wait()
    return widget.result


def opened(user):
    widget = user.open(NAME)
    widget.blur.kind.setCurrentText(blur_picker.WIDTHS)
    widget.sampling.editors["draws"].value = 20
    return widget


def test_two_channels_of_a_frame_are_segmented_compared_and_handed_on(user, tmp_path):
    viewer, movie = user.viewer, np.stack([puncta().image[:, ::-1], puncta().image])
    image = viewer.add_image(movie, name="puncta", scale=(3, 1, 0.5, 0.5), translate=(0, 0, 10, -5))
    viewer.dims.set_point((0, 1), (3, 1))
    widget = opened(user)
    widget.image.channel_axis.setCurrentIndex(widget.image.channel_axis.findData(1))
    widget.image.ndim = 2
    for box in widget.blur.widths:
        box.setValue(0.6)
    first = segmented(user, widget)
    assert first.count == 4 and np.mean(first.mask == puncta().masks[0]) > 0.99
    widget.image.channel.setCurrentIndex(1)
    segmented(user, widget)

    widget.sample_button.click()
    user.wait()
    assert "regions (puncta, 1) confidence" in viewer.layers and "R-hat" in widget.message.text
    widget.colocalise_button.click()
    assert "other channel" in widget.message.text
    widget.other.layer = viewer.layers["regions labels"]
    widget.colocalise_button.click()
    user.wait()
    widget.export_table(str(tmp_path / "shares.csv"))
    user.wait()
    assert pd.read_csv(tmp_path / "shares.csv", index_col=0)["estimate"]["first_in_second_by_number"] == 0.5
    widget.tables.setCurrentIndex(region_tables.OBJECTS)
    widget.export_table(str(tmp_path / "objects.csv"))
    user.wait()
    table = pd.read_csv(tmp_path / "objects.csv")
    assert (table["overlap"] > 0.5).sum() == 2 and set(table["axis_0"]) == {1}
    shares = widget.colocalisation
    pd.testing.assert_frame_equal(user.repeat(widget)["shares"].table, shares.table)
    user.wait()

    viewer.dims.set_point(0, 0)
    widget.tables.objects.go_to(2)
    row = widget.result.table.iloc[2]
    assert viewer.dims.point[:2] == (3, 1)
    np.testing.assert_allclose(viewer.scene.camera.center[1:], [row.centroid_y, row.centroid_x], atol=0.5)
    widget.fit_button.click()
    user.wait()
    fitting = user.open()
    assert fitting.image.layer is image and fitting.image.choice().arguments["channels"] == [1]
    assert fitting.result.table["estimate"]["area"] == pytest.approx(row["area"], rel=0.2)

    widget.refine_button.click()
    user.wait()
    page = fitting.mode.page
    assert page.result.ids.tolist() == [1, 2, 3, 4] and page.result.setup.fitted_channels == (1,)
    np.testing.assert_allclose(page.result.table["area"], widget.result.table["area"], rtol=0.25)
    assert ".metadata['result'].regions.labels" in page.script.text
    viewer.dims.set_point(0, 0)
    page.run_button.click()
    assert "was segmented at axis 0" in page.message.text.replace("_", " ")


def test_a_colour_replaces_only_its_own_layers(user):
    user.viewer.add_image(np.moveaxis(puncta().image[[0, 1, 1]], 0, -1).astype(np.uint8), rgb=True)
    widget = opened(user)
    for colour in ("red", "green", "red"):
        widget.image.channel.setCurrentText(colour)
        segmented(user, widget)
    assert len(user.viewer.layers) == 13 and widget.picker.layer.name == "regions labels"


def test_the_preview_follows_the_view_and_the_settings(user, monkeypatch):
    monkeypatch.setitem(region_preview.MOST_SIDES, 2, 64)
    viewer, camera = user.viewer, user.viewer.scene.camera
    image = viewer.add_image(puncta().image[0], scale=(0.5, 0.5), translate=(100, 0))
    widget = opened(user)
    widget.preview.box.setChecked(True)
    user.wait()
    layer = viewer.layers[PREVIEW]
    assert layer.data.shape == (64, 64) and "the middle 64 × 64" in widget.preview.status.text()

    camera.zoom, camera.center = 100, image.data_to_world((70, 78))
    assert widget.preview.runner.job is None  # not until the camera rests
    user.wait()
    np.testing.assert_allclose(layer.data_to_world((0, 0)), image.data_to_world((24, 32)))
    assert np.mean((layer.data == 1) == puncta().masks[0, 24:, 32:]) > 0.97
    before = layer.data
    widget.options.editors["prior"].picker.value = "length"
    user.wait()
    assert layer.data is not before and widget.result is None

    camera.center = (-500, -500)
    user.wait()
    assert PREVIEW not in viewer.layers and "out of view" in widget.preview.status.text()
    viewer.reset_view()
    user.wait()
    viewer.layers.remove(PREVIEW)
    user.wait()
    assert not widget.preview.box.isChecked()
    widget.preview.box.setChecked(True)
    assert segmented(user, widget).count == 4
    assert PREVIEW not in viewer.layers and not widget.preview.box.isChecked()


def test_bad_input_is_a_plain_message(user):
    viewer, widget = user.viewer, user.open(NAME)

    def refusal():
        assert segmented(user, widget) is None and "went wrong" not in widget.message.text
        return widget.message.text

    assert "Open an image" in refusal()
    viewer.add_image(puncta().image[0] - 30.0, scale=(0.1, 0.1), units="um")
    widget.options.editors["noise"].picker.value = "poisson"
    assert "cannot be negative" in refusal()
    widget.options.editors["noise"].picker.value = "camera"
    for text in ("wide", "1, 2"):
        widget.options.editors["background"].value = text
        assert "background" in refusal().lower()
    widget.options.editors["background"].value = ""
    widget.blur.kind.setCurrentText(blur_picker.MEASURED)
    assert "shows the PSF" in refusal()
    spot = np.exp(-((np.indices((9, 9)) - 4) ** 2).sum(0) / (2 * 1.2**2))
    widget.blur.psf.layer = psf = viewer.add_image(spot, name="bead", scale=(50, 50), units="nm")
    assert "Resample the PSF" in refusal()
    psf.scale = (100, 100)
    assert segmented(user, widget).count == 4 and "psf=viewer.layers['bead']" in widget.script.text
    widget.fit_button.click()
    assert "Select an object" in widget.message.text


def test_orientation_only_and_saved_regions_in_the_posterior_widget(user, tmp_path):
    viewer = user.viewer
    viewer.add_image(rt.samples.blurred_fibres(snr=5, count=2, shape=(64, 64)).image)
    posterior, widget = user.open("Posterior"), opened(user)
    regions = segmented(user, widget)
    widget.save(str(tmp_path / "saved.npz"))
    user.wait()
    widget.orientation_only.setChecked(True)
    widget.orientation.editors["scale"].value = "2"
    field = segmented(user, widget)
    assert posterior.result is field and "Angle" in posterior.message.text
    assert not (posterior.sample_button.isEnabled() or widget.sample_button.isEnabled())
    np.testing.assert_array_equal(user.repeat(widget)["field"].angles, field.angles)

    viewer.layers.clear()
    viewer.open(tmp_path / "saved.npz", plugin="napari-robust-templates")
    user.wait()
    assert widget.result.count == regions.count and "Area" in posterior.message.text
    posterior.sample_button.click()
    user.wait()
    assert isinstance(posterior.result, rt.RegionPosterior) and len(viewer.layers) == 8
    posterior.level.setValue(0.8)
    user.wait()
    assert "80%" in posterior.message.text and "80%" in widget.message.text


def test_a_volume_is_previewed_round_the_slice_on_view(user, monkeypatch):
    monkeypatch.setattr(region_preview, "MOST_SLICES", 10)
    image = rt.samples.two_channel_puncta(3, count=2, snr=8, shape=(20, 32, 32)).image[0]
    user.viewer.add_image(image)
    user.viewer.dims.set_point(0, 12)
    widget = opened(user)
    widget.preview.box.setChecked(True)
    user.wait()
    layer = user.viewer.layers[PREVIEW]
    assert layer.data.shape == (10, 32, 32) and layer.translate[0] == 8
    user.viewer.dims.ndisplay = 3
    user.wait()
    assert segmented(user, widget).count == 2 and len(widget.result.options.psf_sigma) == 3
    assert PREVIEW not in user.viewer.layers  # a removal in the 3-D view, which napari must survive


def test_advice_names_the_widgets_own_controls(user):
    user.viewer.add_image(rt.samples.two_channel_puncta(count=4, radius=2, snr=8, shape=(48, 48)).image)
    widget = user.open(NAME)
    widget.image.ndim = 3
    assert segmented(user, widget) is None and "Channel axis" in widget.message.text
    widget.image.ndim = 2
    widget.preview.box.setChecked(True)
    user.wait()
    assert "change Blur" in widget.preview.status.text()
