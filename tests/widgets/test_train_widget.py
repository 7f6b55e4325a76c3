"""Train Model in a real viewer."""

import numpy as np
import pandas as pd
import pytest
import tifffile
from qtpy.QtCore import QPointF, Qt

import napari_robust_templates as rt
from napari_robust_templates.samples.napari_samples import traced_leaves
from napari_robust_templates.widgets import model_library, warm_up
from napari_robust_templates.widgets.train_inputs import FOLDER, SELECTED


@pytest.fixture(autouse=True)
def already_warm(monkeypatch):
    monkeypatch.setattr(warm_up, "_warm", {"training"})


def trained(user, widget):
    widget.train()
    user.wait()
    return widget.result


def click_example(user, plot, number):
    place = plot.chart.getViewBox().mapViewToScene(QPointF(*(axis[number] for axis in plot.dots.getData())))
    user.qtbot.mouseClick(
        plot.chart.viewport(), Qt.MouseButton.LeftButton, pos=plot.chart.mapFromScene(place)
    )
    user.wait()


def test_a_stack_trains_a_model_to_explore_save_and_open(user, tmp_path):
    viewer, widget = user.viewer, user.open("Train Model")
    widget.train()
    assert "Trace the examples" in widget.message.text
    (images, _, _), (points, _, _) = traced_leaves()
    points = points[(points[:, 0] > 0) & (points[:, 0] < 10)]
    points[[20, 26]] = points[[26, 20]]  # on slice 3
    viewer.add_image(images[:11], name="leaves")
    viewer.add_points(points)
    model = trained(user, widget)
    assert "Example 3 is unlike" in widget.message.text and "slices 0, 10." in widget.message.text
    assert "left out" in widget.scores.key.text()
    assert np.allclose(widget.quality.curves["specificity"].yData, model.report.specificity)

    shape = viewer.layers["leaves model shape"]
    widget.sliders.sliders[1].setValue(40)
    user.wait()
    assert np.allclose(shape.data * shape.scale, model.shape([0, 2]))
    posterior = user.open("Posterior")
    posterior.sample()
    user.wait()
    assert posterior.result is model and not posterior.sample_button.isEnabled()
    click_example(user, widget.scores, 2)
    assert viewer.dims.point[0] == 3 and np.allclose(widget.sliders.scores, model.scores[2])
    widget.table.selectRow(5)
    assert viewer.dims.point[0] == 6
    widget.draws_button.click()
    assert "leaves model draws" in viewer.layers

    widget.export_table(tmp_path / "table")
    user.wait()
    assert pd.read_csv(tmp_path / "table.csv").query("left_out").example.tolist() == [3]
    assert np.array_equal(user.repeat(widget)["model"].scores, model.scores)
    widget.save(tmp_path / "kept")
    user.wait()
    widget.open(tmp_path / "kept.npz")
    user.wait()
    viewer.open(tmp_path / "kept.npz", plugin="napari-robust-templates")
    user.wait()
    assert widget.result is rt.models_in(viewer)["kept 2"]
    assert np.array_equal(widget.result.mean, model.mean)
    widget.show_example(0)
    user.wait()
    assert list(rt.models_in(viewer)) == ["leaves model", "kept", "kept 2"]


def test_a_folder_of_volumes_gives_a_surface(user, tmp_path):
    viewer, widget = user.viewer, user.open("Train Model")
    widget.inputs.source.setCurrentText(FOLDER)
    widget.inputs.folder.setText(str(tmp_path))
    widget.name.setText("eggs")
    assert trained(user, widget) is None and "holds no images" in widget.message.text
    offsets = np.indices((12, 14, 20)).T - (5.5, 6.5, 9.5)
    for length in (6, 7, 8):
        egg = (np.linalg.norm(offsets / (3.5, 5, length), axis=-1) < 1).T
        tifffile.imwrite(tmp_path / f"egg{length}_mask.tif", egg.astype(np.uint8))
    widget.train()
    widget.cancel()
    user.wait()
    assert not viewer.layers
    model = trained(user, widget)
    surface = viewer.layers["eggs shape"]
    assert viewer.dims.ndisplay == 3 and surface.visible
    widget.draws_button.click()
    widget.show_example(2)
    user.wait()
    assert np.allclose(surface.vertices * surface.scale, model.shape(model.scores[2]))
    assert np.array_equal(viewer.layers["example mask"].data, egg)
    viewer.dims.ndisplay = 2
    assert viewer.layers["eggs shape from above"].visible and not surface.visible


def test_selected_layers_train_a_model_that_outlasts_its_layers(user):
    class Watcher:
        calls = 0

        def changed(self):
            Watcher.calls += 1

    viewer, widget, watcher = user.viewer, user.open("Train Model"), Watcher()
    model_library.watch_models(viewer, watcher.changed)
    marks = [viewer.add_points(points) for points in rt.samples.traced_examples("leaf", 3).landmarks]
    viewer.layers.select_all()
    widget.inputs.source.setCurrentText(SELECTED)
    widget.inputs.joins.setCurrentIndex(1)
    model = trained(user, widget)
    assert len(model.cells) == 9 and Watcher.calls == 1
    widget.show_example(1)
    assert [layer.visible for layer in marks] == [False, True, False]
    del watcher
    again = user.repeat(widget)["model"]
    assert np.array_equal(again.mean, model.mean) and Watcher.calls == 1
    viewer.layers.remove(viewer.layers["model shape"])
    user.wait()
    assert widget.result is None
    assert eval(model_library.script_for(viewer, "model")) is again


def test_kept_fits_train_a_model_that_finds_the_next_object(user, monkeypatch):
    monkeypatch.setattr(warm_up, "_warm", {2, "training"})
    viewer, index = user.viewer, np.moveaxis(np.indices((50, 200)), 0, -1)
    ellipses = [((25, 25 + 50 * k), (9 + k, 13 - k % 2)) for k in range(4)]
    inside = sum(np.linalg.norm((index - centre) / radii, axis=-1) < 1 for centre, radii in ellipses)
    image = viewer.add_image(inside + np.random.default_rng(0).normal(0, 0.1, inside.shape), scale=(2, 2))
    fitting = user.open()
    for number, (centre, _) in enumerate(ellipses[:3]):
        fit = rt.fit_template(image, rt.Template.circle(np.multiply(centre, 2), 22))
        rt.show(fit, viewer, name=f"object {number}")
    fitting.train_button.click()
    widget = user.open("Train Model")
    assert list(trained(user, widget).names) == ["object 0", "object 1", "object 2"]
    assert "examples_from_fits([viewer.layers[name]" in widget.script.text
    widget.table.go_to(1)
    assert "Showing example object 1" in widget.message.text and "example image" in viewer.layers

    newer = viewer.add_image(image.data + 1, scale=(2, 2))
    widget.fit_button.click()
    assert fitting.place_button.isChecked() and fitting.options.prior.chosen.model is widget.result
    assert fitting.image.layer is newer
    fitting.place((52, 346))
    user.wait()
    assert fitting.result.table["estimate"]["area"] == pytest.approx(4 * np.pi * 12 * 12, rel=0.08)
