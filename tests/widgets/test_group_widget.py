import gc

import numpy as np
import pandas as pd
import tifffile
from qtpy.QtWidgets import QFileDialog, QInputDialog

import napari_robust_templates as rt
from napari_robust_templates.widgets import group_inputs

NAME, PREVIEW = "Register Group", "group guide mean"


def cells():
    return rt.samples.deformed_cells(6, shape=(40, 48))


def opened(user):
    widget = user.open(NAME)
    widget.schedule.editors["sweeps"].value = 4
    return widget


def pressed(user, button):
    button.click()
    user.wait()


def tiff(kinds):
    return next(kind for kind in kinds.split(";;") if kind.startswith("Image") and "*.tif" in kind)


def visible(viewer):
    return {layer.name for layer in viewer.layers if layer.visible}


def test_a_stack_is_registered_explored_and_extended(user, tmp_path, monkeypatch):
    viewer, images = user.viewer, cells().images
    viewer.add_image(images[5], name="new", scale=(0.5, 0.5), visible=False)
    stack = viewer.add_image(images[:5], name="cells", scale=(3, 0.5, 0.5))
    widget = opened(user)
    widget.first.setCurrentText("MSD")
    pressed(user, widget.run_button)
    group = widget.result
    assert [own.name for own in group.options.schedule] == ["msd", "model"]
    assert "5 images" in widget.message.text and set(widget.chart.curves) == {"msd", "model"}
    assert visible(viewer) == {"cells", "group mean"} and PREVIEW not in viewer.layers

    widget.table.go_to(3)
    assert viewer.dims.point[0] == 9 and visible(viewer) == {"cells", "group aligned"}
    widget.show_view("uncertainty")
    user.wait()
    maps = viewer.layers["group uncertainty"].data  # all made by now, off the UI thread
    assert isinstance(maps, np.ndarray) and np.allclose(maps[4], group.uncertainty(4))
    widget.table.go_to(1)
    assert viewer.dims.point[0] == 3 and visible(viewer) == {"cells", "group uncertainty"}
    widget.sliders.set(0.0)
    for steps in (10, 20, 40):  # the last arrives while the first is being made
        widget.sliders.sliders[0].setValue(steps)
    user.wait()
    np.testing.assert_allclose(viewer.layers["group synthesis"].data, group.model.synthesise([2]))
    assert visible(viewer) == {"cells", "group synthesis"}

    widget.carrying.points_button.click()
    viewer.layers["landmarks"].add([[10, 12], [20, 30], [30, 14]])
    pressed(user, widget.carrying.carry_button)
    carried = viewer.layers["landmarks carried"].data.reshape(5, 3, 3)
    np.testing.assert_allclose(user.repeat(widget)["carried"], carried[..., 1:] / 2, atol=1e-3)
    assert len(rt.examples_from_layers(stack, viewer.layers["landmarks carried"]).shapes) == 5

    pressed(user, widget.fit_button)
    assert "Fitted the model to new" in widget.message.text and "appearance fit model" in visible(viewer)
    pressed(user, widget.add_button)
    assert widget.result.names[-1] == "new" and viewer.dims.point[0] == 15
    assert "group.add(viewer.layers['new'])" in widget.script.text
    widget.export_table(str(tmp_path / "group.csv"))
    user.wait()
    assert list(pd.read_csv(tmp_path / "group.csv")["image"]) == list(widget.result.names)

    monkeypatch.setattr(
        QFileDialog, "getSaveFileName", lambda *asked: (str(tmp_path / "one"), tiff(asked[-1]))
    )
    monkeypatch.setattr(QInputDialog, "getItem", lambda *asked, **_: (asked[-1][-1], True))
    pressed(user, widget.export_button)
    np.testing.assert_allclose(tifffile.imread(tmp_path / "one.tif"), widget.result.aligned[-1])

    widget.save_model(str(tmp_path / "model.npz"))
    user.wait()
    viewer.open(tmp_path / "model.npz", plugin="napari-robust-templates")
    posterior = user.open("Posterior")
    user.wait()
    assert isinstance(widget.result, rt.AppearanceModel) and not widget.add_button.isEnabled()
    for layer in posterior.picker.offered:
        posterior.picker.layer = layer
        user.wait()
        assert "nothing to sample" in posterior.message.text and not posterior.sample_button.isEnabled()


def test_a_folders_labels_go_to_train_model_and_bad_input_is_a_message(user, tmp_path, monkeypatch):
    viewer, widget, made = user.viewer, opened(user), cells()
    monkeypatch.setattr("napari_robust_templates.widgets.train_model.warm_up_training", lambda: iter(()))
    for source, words in (
        (group_inputs.STACK, "Open a stack"),
        (group_inputs.SELECTED, "at least two"),
        (group_inputs.FOLDER, "Choose the folder"),
    ):
        widget.inputs.source.setCurrentText(source)
        widget.run_button.click()
        assert words in widget.message.text
    for k, image in enumerate(made.images[:4]):
        tifffile.imwrite(tmp_path / f"{k}.tif", image[k:] * (k < 3))
        tifffile.imwrite(tmp_path / f"{k}_mask.tif", np.ones(image[k:].shape, np.uint8))
    widget.inputs.folder.setText(str(tmp_path))
    widget.inputs.use_masks.setChecked(True)
    pressed(user, widget.run_button)
    assert "3.tif: it is constant" in widget.message.text
    tifffile.imwrite(tmp_path / "3.tif", made.images[3, 3:])
    pressed(user, widget.run_button)
    assert widget.result.members[0].mask is not None
    assert f"masks=rt.read_group_masks({str(tmp_path)!r})" in widget.script.text

    widget.carrying.labels_button.click()
    pressed(user, widget.carrying.train_button)
    assert "Paint some first" in widget.message.text
    viewer.layers["labels"].data[12:26, 14:34] = 1
    pressed(user, widget.carrying.train_button)
    request = user.open("Train Model").inputs.request()
    assert [layer.name for layer in request.layers] == ["group images", "labels carried"]
    assert len(rt.examples_from_layers(*request.layers).shapes) == 4
    widget.carrying.train_button.click()  # an unchanged drawing is not carried again
    assert not widget.busy


def test_the_mean_shows_while_selected_layers_register_and_goes_on_cancel(user):
    viewer, made = user.viewer, cells()
    images = [viewer.add_image(made.images[k], name=f"cell {k}", translate=(5, 7)) for k in range(2)]
    masks = [viewer.add_labels(made.labels[k] + 1, name=f"cell {k} mask") for k in (1, 0)]
    widget = opened(user)
    widget.schedule.editors["sweeps"].value = 2000
    widget.inputs.source.setCurrentText(group_inputs.SELECTED)
    widget.inputs.use_masks.setChecked(True)
    viewer.layers.selection = [*images, *masks]
    assert "['cell 0 mask', 'cell 1 mask']" in widget.inputs.request().masks
    gc.unfreeze()  # the suite's own freeze
    widget.run_button.click()
    user.until(lambda: PREVIEW in viewer.layers or not widget.busy)
    np.testing.assert_allclose(viewer.layers[PREVIEW].extent.world.mean(0), images[0].extent.world.mean(0))
    assert widget.chart.curves and gc.get_freeze_count()  # so that removing the preview is quick
    widget.cancel_button.click()
    user.until(lambda: widget.runner.idle and PREVIEW not in viewer.layers)
    assert widget.result is None and len(viewer.layers) == 4 and not gc.get_freeze_count()
    gc.freeze()
