from dataclasses import dataclass

import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import napari_robust_templates as rt
from napari_robust_templates.core.options import option
from napari_robust_templates.samples.simulations import NUCLEI, ball

PLUGIN = "napari-robust-templates"
DISC = np.pad(ball(2), 15, mode="edge")  # radius 7, at (27, 27)
COIN, NEXT_COIN = ((54, 45), 20), ((56, 100), 18)


def centre_of(fit):
    return fit.table.filter(like="centroid", axis=0)["estimate"].to_numpy()


def assert_repeats(user, widget):
    assert_array_equal(user.repeat(widget)["fit"].vertices, widget.result.vertices)


def test_it_says_what_to_do_next(user):
    widget = user.open()
    widget.fit_button.click()
    assert "Open an image" in widget.message.text
    user.viewer.add_image(DISC)
    assert "Press Place" in widget.message.text
    widget.sample_button.click()
    assert "no template yet" in widget.message.text
    widget.place((900, 900), 5)
    user.wait()
    assert widget.message.text.startswith("template lies outside the image")
    assert not widget.cancel_button.isVisible()


def test_a_drag_fits_a_turned_and_scaled_layer_without_panning(user):
    name = "it's \"odd\"\\n'] <b>"
    image = user.viewer.add_image(DISC, name=name, scale=(0.5, 0.5), rotate=25, translate=(3, 9), units="um")
    widget, centre = user.open(), np.array(image.data_to_world((27, 27)))
    widget.place_button.click()
    camera = user.viewer.scene.camera.center
    user.drag(centre + 0.4, centre + 1, centre + np.array([0.4, 3.4]))
    user.wait()
    assert widget.result.template.radius == pytest.approx(3, abs=0.1)
    assert_allclose(centre_of(widget.result), centre, atol=0.15)
    assert user.viewer.layers["fit outline"].metadata["result"] is widget.result
    assert "levels" in widget.message.text
    assert widget.chart.histogram.getData()[1].max() == 1
    assert_allclose(user.viewer.scene.camera.center, camera)
    assert_repeats(user, widget)
    user.drag(centre, centre + 1, centre + 3)  # the tool has let go
    assert not np.allclose(user.viewer.scene.camera.center, camera)


def test_a_drag_is_read_in_the_images_units_when_the_viewers_differ(user):
    user.viewer.add_image(DISC, scale=(1e-3, 1e-3), units="mm")
    widget = user.open()
    user.viewer.add_points([[1, 1]], units="um")
    user.qtbot.wait(100)
    user.viewer.reset_view()
    widget.place_button.click()
    user.drag((27, 27), (27, 30), (27, 33))
    user.wait()
    assert_allclose(centre_of(widget.result), (0.027, 0.027), atol=3e-4)


def test_a_sphere_is_placed_in_the_slice_view(user):
    user.viewer.open_sample(PLUGIN, "nuclei_3d")
    widget, (centre, _) = user.open(), NUCLEI[0]
    user.viewer.dims.set_point(0, 7.2)
    widget.place_button.click()
    user.drag((9, 10), (9, 12), (9, 14))
    user.wait()
    assert_allclose(widget.result.template.centre, (7.2, 9, 10), atol=0.1)
    assert_allclose(centre_of(widget.result), centre, atol=0.1)
    assert_repeats(user, widget)
    widget.image.ndim = 2
    user.wait()
    assert widget.result.grid.position == (12, None, None)
    assert "fit surface" not in user.viewer.layers
    assert_repeats(user, widget)


def test_the_frame_follows_the_slider_and_channels_are_ticked(user):
    (image,) = user.viewer.open_sample(PLUGIN, "crawling_cell")
    widget = user.open()
    user.viewer.dims.set_current_step(0, 2)
    widget.place((19, 18), 8)
    user.wait()
    assert len(widget.result.crop) == 2
    widget.image.channels[0].setChecked(False)
    user.wait()
    assert_array_equal(widget.result.crop[0], image.data[2, 1][widget.result.window])
    assert_repeats(user, widget)
    widget.image.channels[1].setChecked(False)
    user.wait()
    assert "at least one channel" in widget.message.text
    widget.image.channels[1].setChecked(True)
    user.wait()
    assert widget.message.text.startswith("Verdict")


@pytest.mark.parametrize("layout", ["rgb", "split", "axis"])
def test_channels_can_be_chosen_however_they_are_stored(user, layout):
    channels = np.array([DISC, DISC + 1, DISC + 2], np.uint8)
    if layout == "rgb":
        user.viewer.add_image(np.moveaxis(channels, 0, -1), rgb=True)
    else:
        user.viewer.add_image(channels, channel_axis=0 if layout == "split" else None)
    widget = user.open()
    if layout == "axis":
        widget.image.channel_axis.setCurrentIndex(1)
    for box, ticked in zip(widget.image.channels.values(), (True, False, True), strict=True):
        box.setChecked(ticked)
    widget.place((27, 27), 6)
    user.wait()
    assert_array_equal(widget.result.crop, channels[[0, 2]][:, *widget.result.window])
    assert_repeats(user, widget)


def test_only_the_crop_of_a_lazy_pyramid_is_read(user):
    read = []

    def tile(block_id=None):
        read.append(block_id)
        return np.pad(DISC, (0, 500 - len(DISC)), mode="edge")

    finest = da.map_blocks(tile, chunks=((500,) * 40,) * 2, meta=DISC[:0, :0])
    user.viewer.add_image([finest, np.zeros((200, 200), DISC.dtype)], contrast_limits=(0, 99), visible=False)
    widget = user.open()
    read.clear()
    widget.place((10027, 15027), 6)
    user.wait()
    assert_allclose(centre_of(widget.result), (10027, 15027), atol=0.3)
    assert read == [(20, 30)]


@pytest.mark.parametrize("kind", ["shapes", "points", "labels", "surface"])
@pytest.mark.usually("labels", "shapes")
def test_any_layer_can_be_the_template(user, kind):
    viewer = user.viewer
    viewer.add_image(ball(3))
    widget, sphere = user.open(), rt.Template.sphere((12, 12, 12), 6)
    square = [[12, 6, 6], [12, 6, 18], [12, 18, 18], [12, 18, 6]]
    widget.template.layer = {
        "shapes": lambda: viewer.add_shapes([square], shape_type="ellipse"),
        "points": lambda: viewer.add_points([[12, 12, 12]], size=12),
        "labels": lambda: viewer.add_labels((ball(3) > 50).astype(int)),
        "surface": lambda: viewer.add_surface((sphere.vertices, sphere.cells)),
    }[kind]()
    widget.fit_button.click()
    user.wait()
    assert_allclose(centre_of(widget.result), [12] * (2 if kind == "shapes" else 3), atol=0.3)
    assert_repeats(user, widget)


def test_a_clicked_pin_pulls_the_outline_until_it_is_deleted(user):
    user.viewer.add_image(DISC, scale=(2, 2), translate=(10, 0))
    widget = user.open()
    widget.place((64, 54), 13)
    user.wait()
    free, outline = widget.result, user.viewer.layers["fit outline"]
    widget.pin_button.click()
    user.drag((64, 72))
    user.wait()
    assert_allclose(widget.result.pins, [(64, 72)], atol=0.3)
    assert np.linalg.norm(widget.result.vertices - (64, 72), axis=1).min() < 2
    assert outline.metadata["result"] is widget.result
    assert widget.pin_button.isChecked()
    assert_repeats(user, widget)
    user.viewer.layers.remove(widget.pins.layer)
    user.wait()
    assert_array_equal(widget.result.vertices, free.vertices)
    assert not widget.pin_button.isChecked()


def test_options_refit_and_appear_in_the_python(user):
    user.viewer.add_image(DISC)
    widget = user.open()
    widget.place((27, 27), 6)
    editors = widget.options.editors
    editors["rho"].picker.value = "huber"
    editors["rho"].members["huber"].editors["efficiency"].value = 0.999
    editors["prior"].picker.value = "cyclic_mrf"
    editors["psf_sigma"].value = "1, 1.2"
    widget.prior_draws.setChecked(True)
    widget.display.editors["colour"].value = "weight"
    user.wait()
    options = widget.result.options
    assert (options.rho, options.prior.name) == (rt.rho.Huber(0.999), "cyclic_mrf")
    assert options.psf_sigma == (1, 1.2)
    assert not editors["psf_sigma"].native.isVisible()
    assert user.viewer.layers["fit outline"].edge_contrast_limits == (0, 1)
    assert len(user.viewer.layers["guide prior draws"].data) > 100
    assert_repeats(user, widget)
    result = widget.result
    editors["psf_sigma"].native.editingFinished.emit()
    user.wait()
    assert widget.result is result
    editors["psf_sigma"].value = "wide"
    widget.fit()
    assert "must be a number" in widget.message.text


def test_a_new_rho_function_shows_up_by_itself(user, monkeypatch):
    monkeypatch.setattr(rt.rho.Rho, "members", dict(rt.rho.Rho.members))

    @dataclass(frozen=True)
    class Fair(rt.rho.Rho):
        name = "fair"
        width: float = option(1.4, "Where it turns linear.", between=(0.5, 5))

        def _rho(self, size, c):
            return self.width * size - self.width**2 * np.log1p(size / self.width)

        def _weight(self, size, c):
            return 1 / (1 + size / self.width)

    user.viewer.add_image(DISC)
    widget = user.open()
    widget.options.editors["rho"].value = Fair(2.0)
    assert widget.options.editors["rho"].members["fair"].editors["width"].native.isVisibleTo(widget)
    widget.place((27, 27), 6)
    user.wait()
    assert widget.result.options.rho == Fair(2.0)
    assert_repeats(user, widget)


def test_keep_goes_on_to_the_next_object(user):
    user.viewer.open_sample(PLUGIN, "coins")
    widget = user.open()
    widget.place(*COIN)
    user.wait()
    first = widget.result
    widget.keep_button.click()
    user.drag(NEXT_COIN[0], (56, 110), (56, 118))
    user.wait()
    assert user.viewer.layers["object 1 outline"].metadata["result"] is first
    assert_allclose(centre_of(user.viewer.layers["fit outline"].metadata["result"]), NEXT_COIN[0], atol=3)


@pytest.mark.parametrize("interruption", ["cancel", "delete", "clear", "close"])
@pytest.mark.usually("cancel", "close")
def test_an_interrupted_fit_shows_nothing(user, held, interruption):
    image = user.viewer.add_image(held, contrast_limits=(0, 255))
    widget = user.open()
    widget.place(*COIN)
    user.until(held.reached.is_set)
    {
        "cancel": widget.cancel_button.click,
        "delete": lambda: user.viewer.layers.remove(image),
        "clear": user.viewer.layers.clear,
        "close": lambda: user.viewer.window.remove_dock_widget(widget),
    }[interruption]()
    assert not widget.busy  # although the step is still running
    held.released.set()
    user.wait()
    assert widget.result is None
    assert set(user.viewer.layers) <= {image}


def test_fitting_again_mid_run_shows_only_the_newer_fit(user, held):
    user.viewer.add_image(held, contrast_limits=(0, 255))
    widget, shown = user.open(), set()
    user.viewer.layers.events.inserted.connect(lambda event: shown.add(event.value.metadata.get("result")))
    widget.place(*COIN)
    user.until(held.reached.is_set)
    widget.place(*NEXT_COIN)
    held.released.set()
    user.wait()
    assert shown - {None} == {widget.result}
    assert_allclose(widget.result.template.centre, NEXT_COIN[0])


def test_the_layers_menus_offer_the_widgets():
    from npe2 import PluginManifest

    menus = PluginManifest.from_distribution(PLUGIN).contributions.menus
    assert {menu: [item.command for item in items] for menu, items in menus.items()} == {
        "napari/layers/register": [
            f"{PLUGIN}.match_points",
            f"{PLUGIN}.match_gels",
            f"{PLUGIN}.register_group",
            f"{PLUGIN}.align_images",
        ],
        "napari/layers/transform": [f"{PLUGIN}.apply_warp"],
        "napari/layers/segment": [
            f"{PLUGIN}.fit_template",
            f"{PLUGIN}.train_model",
            f"{PLUGIN}.segment_regions",
        ],
        "napari/layers/track": [f"{PLUGIN}.track_tags"],
        "napari/layers/measure": [f"{PLUGIN}.posterior", f"{PLUGIN}.strain_plots", f"{PLUGIN}.robust_fit"],
    }


@pytest.mark.parametrize("change", ["frame", "scale", "label", "paint", "shape"])
@pytest.mark.usually("frame", "paint")
def test_an_outdated_fit_is_called_so_and_is_not_sampled(user, change):
    viewer, pair = user.viewer, np.hstack([DISC, DISC])
    image = viewer.add_image(np.stack([pair] * 3))
    widget, sampler, second = user.open(), user.open("Posterior"), (27, 27 + len(DISC))
    sampler.options.editors["draws"].value = 20
    widget.image.ndim = 2
    if change in ("label", "paint"):
        widget.template.layer = layer = viewer.add_labels((pair > 50) * np.repeat([1, 2], len(DISC)))
    elif change == "shape":
        ellipses = [np.array([centre, (6, 6)]) for centre in (second, (27, 27))]
        widget.template.layer = layer = viewer.add_shapes(ellipses, shape_type="ellipse")
    if change in ("frame", "scale"):
        widget.place((27, 27), 6)
    else:
        widget.fit()
    user.wait()
    old = widget.result
    assert "at axis 0 = 1" in widget.message.text
    assert widget.message.text.startswith("Verdict")
    {
        "frame": lambda: viewer.dims.set_current_step(0, 2),
        "scale": lambda: setattr(image, "scale", (1, 2, 2)),
        "label": lambda: setattr(layer, "selected_label", 2),
        "paint": lambda: layer.fill((27, 27), 0) or layer.fill(second, 1),
        "shape": lambda: setattr(layer, "selected_data", {0}),
    }[change]()
    user.wait()
    assert "out of date" in widget.message.text
    widget.sample_button.click()
    user.wait()
    assert sampler.result.fit is widget.result is not old
    assert widget.result.grid.position[0] == (2 if change == "frame" else 1)
    assert_allclose(
        centre_of(widget.result), {"frame": (27, 27), "scale": (54, 54)}.get(change, second), atol=0.5
    )


def test_a_fit_stands_again_back_in_its_frame(user):
    image = user.viewer.add_image(np.stack([DISC] * 3), axis_labels=("t", "y", "x"))
    widget = user.open()
    widget.place((27, 27), 6)
    user.wait()
    fit, said = widget.result, widget.message.text
    image.name = "renamed"
    for frame in (0, 1):
        user.viewer.dims.set_current_step(0, frame)
        user.wait()
        assert (widget.message.text == said) == (frame == 1)
    widget.sample_button.click()
    user.wait()
    assert widget.result is fit
