"""Fit Template's modes for many objects and for a ventricle, in a real viewer."""

import numpy as np
import pandas as pd
import pytest
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QFileDialog, QInputDialog, QLabel

import napari_robust_templates as rt
from napari_robust_templates.io.napari_readers import layer_data
from napari_robust_templates.samples.short_axis import short_axis_cine

PLUGIN = "napari-robust-templates"
PLACING = {"scale": (0.5, 0.5), "translate": (30, -12)}


def opened(user, mode):
    widget = user.open()
    widget.mode.value = mode
    return widget.mode.page


def press(user, button):
    assert button.isEnabled()
    button.click()
    user.wait()


def centre_of(row):
    return row[["centroid_y", "centroid_x"]].to_numpy(float)


def repeats(user, page, name="objects"):
    """Whether the console line gives the result on view."""
    result = page.result
    again = user.repeat(page)[name]
    user.wait()
    return again.table.equals(result.table) and np.array_equal(again.labels, result.labels)


@pytest.fixture
def field(user):
    field = rt.samples.nuclei_field(6)
    user.viewer.add_image(field.image, name="nuclei", **PLACING)
    user.viewer.add_labels(field.rough.copy(), name="rough", **PLACING)
    return field


def test_review_edit_undo_and_repeat(user, field, tmp_path):
    viewer, page = user.viewer, opened(user, "refine")
    press(user, page.run_button)
    review, first = page.objects, page.result
    assert not review.reject_button.isEnabled()

    review.list.go_to(0)
    user.qtbot.keyClick(review.list, Qt.Key.Key_Down)
    second, third = first.review.iloc[1], first.review.iloc[2]
    assert review.key[0] == second["id"]
    assert np.allclose(viewer.scene.camera.center[-2:], centre_of(second), atol=1)
    press(user, review.reject_button)
    assert second["id"] not in page.result.labels and review.key[0] == third["id"]

    viewer.reset_view()
    row = first.table[~first.table["at_border"] & (first.table["id"] != second["id"])].iloc[-1]
    review.choose(None)
    user.drag(centre_of(row))
    assert review.list.selected["id"].tolist() == [row["id"]]
    point = centre_of(row) + 1.25 * (first.outline(row["id"])[0][0] - centre_of(row))
    review.pin_button.click()
    user.drag(point)
    user.wait()
    assert np.linalg.norm(page.result.outline(row["id"])[0] - point, axis=1).min() < 0.5
    review.redraw_button.click()
    user.drag(centre_of(row), centre_of(row) + 2, point)
    user.wait()
    assert [edit.verb for edit in page.result.edits] == ["reject", "pin", "refit"]

    page.window().activateWindow()
    user.until(page.isActiveWindow)
    user.qtbot.keyClick(review.list, Qt.Key.Key_Z, Qt.KeyboardModifier.ControlModifier)
    user.wait()
    assert len(page.result.edits) == 2 and "refit" not in page.script.text
    page.sampling.editors["draws"].value = 40
    press(user, page.sample_button)
    assert "objects probability" in viewer.layers
    press(user, review.undo_button)
    page.export_table(str(tmp_path / "table"))
    user.wait()
    assert pd.read_csv(tmp_path / "table.csv")["verdict"].tolist() == page.result.table["verdict"].tolist()
    assert repeats(user, page)
    assert np.array_equal(viewer.layers["rough"].data, field.rough)


def test_running_again_keeps_edits_and_groups_are_summarised(user, field):
    viewer, page = user.viewer, opened(user, "refine")
    press(user, page.run_button)
    page.run_button.click()
    page.cancel()
    press(user, page.run_button)
    assert len(page.picker.offered) == 1
    page.objects.list.go_to(0)
    press(user, page.objects.refit_button)
    press(user, page.run_button)
    assert "with its edits" in page.message.text and not page.result.edits
    assert len(viewer.layers["objects 2 labels"].metadata["result"].edits) == 1

    press(user, page.summary.summarise_button)
    assert page.summary.table["images"].tolist() == [1]  # the same image twice is no replicate
    page.summary.groups.item(1, 1).setText("edited")
    press(user, page.summary.summarise_button)
    assert page.summary.table["group"].tolist() == ["all", "edited"]
    assert user.repeat(page.summary)["summary"].equals(page.summary.table)

    viewer.layers["rough"].data = 0 * field.rough
    press(user, page.run_button)
    assert "no object" in page.message.text and len(page.result.ids) == 6
    page.objects.list.go_to(0)
    viewer.layers.clear()
    user.wait()
    assert page.result is None and not len(viewer.layers)


def test_a_saved_result_is_reviewed_and_the_posterior_widget_hands_it_back(user, field, tmp_path):
    viewer, path = user.viewer, tmp_path / "saved.npz"
    rt.refine_labels(viewer.layers["nuclei"], field.rough).reject(2).save(path)
    widget, posterior = user.open(), user.open("Posterior")
    viewer.open(path, plugin=PLUGIN)
    user.wait()
    page = widget.mode.page
    assert widget.mode.value == "refine" and "reject(id=2)" in page.script.text
    assert "Objects 5" in posterior.message.text
    press(user, page.objects.undo_button)
    assert page.objects.key[0] == 2 and 2 in viewer.layers["saved labels"].data
    page.save(str(path))
    user.wait()
    assert repeats(user, page)
    page.sampling.editors["draws"].value = 40
    press(user, posterior.sample_button)
    assert posterior.result.sampling.draws == 40


def test_following(user, tmp_path):
    viewer, colony = user.viewer, rt.samples.growing_colony(10, 2, disappearances=0)
    viewer.add_image(colony.image, scale=(3, 0.5, 0.5), translate=(0, 30, -12))
    viewer.add_labels(colony.rough, **PLACING)
    viewer.dims.set_current_step(0, 0)
    page = opened(user, "follow")
    press(user, page.run_button)
    review, first = page.objects, page.result
    assert viewer.layers["objects tracks"].graph and review.curves.isVisible()
    user.qtbot.wait(200)  # for the layout
    assert review.list.horizontalHeader().length() <= review.list.viewport().width()
    review.events.go_to(0)
    assert viewer.dims.current_step[0] == first.events["frame"].iloc[0]
    review.choose(1)
    assert viewer.dims.current_step[0] == 1
    viewer.dims.set_current_step(0, 2)
    id = review.key[0]
    press(user, review.reject_button)
    assert page.result.edits[0].arguments == {"id": id, "frame": 2}
    review.every_frame.setChecked(True)
    review.choose(0)
    press(user, review.reject_button)
    assert id not in page.result.ids
    page.save_figure(str(tmp_path / "curves"))
    assert repeats(user, page) and (tmp_path / "curves.png").exists()


def test_finding_in_one_frame_and_then_following(user):
    viewer, colony = user.viewer, rt.samples.growing_colony(3, 2, divisions=0, disappearances=0)
    viewer.add_image(colony.image, axis_labels=tuple("tyx"))
    page = opened(user, "find")
    assert "Radius (px)" in [label.text() for label in page.inputs.form.findChildren(QLabel)]
    press(user, page.run_button)
    assert "2 objects; the count is 1 to 3" in page.message.text and page.objects.count.isVisible()
    assert repeats(user, page)
    user.widgets[0].mode.value = "follow"
    press(user, page.run_button)
    assert len(page.result.table) == 6 and repeats(user, page)


def test_a_row_of_a_stack_moves_the_slice(user):
    viewer, field = user.viewer, rt.samples.nuclei_field(2, 3, radius=6, spacing=(2, 1, 1))
    placing = {"scale": (2, 1, 1), "translate": (5, 20, -7)}
    viewer.add_image(field.image, **placing)
    viewer.add_labels(field.rough, **placing)
    page = opened(user, "refine")
    press(user, page.run_button)
    for place in (0, 1):
        page.objects.list.go_to(place)
        middle = (viewer.dims.point[0], *viewer.scene.camera.center[-2:])
        assert viewer.layers["objects labels"].get_value(middle, world=True) == page.objects.key[0]


def test_a_ventricle(user, monkeypatch):
    viewer, heart = user.viewer, short_axis_cine(frames=4)
    data, settings, _ = layer_data(heart.scan)
    viewer.add_image(data, **settings)
    viewer.dims.set_current_step(0, 0)
    page = opened(user, "ventricle")
    page.inputs.place_button.click()
    viewer.reset_view()
    centre = heart.start.centre
    user.drag(centre, centre + 5, centre + np.array([0, heart.start.radius]))
    user.wait()
    review, first = page.ventricle, page.result
    assert abs(review.table.table.loc["ejection_fraction", "estimate"] - heart.ejection_fraction) < 10
    number = viewer.dims.current_step[1]
    viewer.dims.set_current_step(0, 1)
    review.pin_button.click()
    user.drag(first.outlines[1, number, 0, 0] + 2)
    user.wait()
    assert (page.result.edits[0].frame, page.result.edits[0].slice) == (1, number)
    viewer.dims.set_current_step(1, number + 1)
    press(user, review.reject_button)
    assert page.result.planes.loc[(0, number + 1), "verdict"] == "rejected"
    press(user, review.undo_button)
    assert repeats(user, page, "ventricle")
    offered = []
    monkeypatch.setattr(QFileDialog, "getSaveFileName", lambda *asked: ("a.stl", asked[-1].split(";;")[-1]))
    monkeypatch.setattr(QInputDialog, "getItem", lambda *asked, **_: (offered.extend(asked[-1]), False))
    page.export_button.click()
    assert offered == ["Every frame", *(f"Frame {number}" for number in range(4))]
    posterior = user.open("Posterior")
    user.wait()
    assert "End diastolic volume" in posterior.message.text and not posterior.sample_button.isEnabled()
