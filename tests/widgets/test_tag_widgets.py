import numpy as np
import pandas as pd
import pytest

import napari_robust_templates as rt
from napari_robust_templates.layers.groups import members
from napari_robust_templates.layers.results import layer_data
from napari_robust_templates.tagging.tracks import track_steps

SMALL = {"frames": 6, "side": 80, "radius": 20, "period": 6, "cycle": 0.4}


def opened(user, heart):
    user.viewer.add_image(heart.cine.data, name="cine")
    wall = user.viewer.add_labels(heart.myocardium.astype(np.uint8), name="wall")
    widget = user.open("Track Tags")
    widget.inputs.myocardium.layer = wall
    return widget


def choose(box, text):
    box.setCurrentText(text)
    box.activated.emit(box.currentIndex())


def test_track_click_the_insertion_plot_and_export(user, tmp_path):
    heart = rt.samples.tagged_heart(**SMALL)
    widget = opened(user, heart)
    widget.track_button.click()
    widget.cancel_button.click()
    user.wait()
    assert len(user.viewer.layers) == 2
    widget.track_button.click()
    user.wait()
    assert widget.message.text.startswith("Verdict: ok\nPeak circumferential -0.1")
    widget.plot()
    plots = user.open("Strain Plots")
    user.wait()
    assert "RV insertion" in plots.note.text() and plots.canvases["bullseye"].isHidden()

    widget.bring_up("Track Tags")
    widget.clicking.button.click()
    assert user.viewer.dims.current_step[0] == 0
    user.drag(heart.rv_insertion)
    user.wait()
    np.testing.assert_allclose(widget.result.motion.anatomy.insertions, [heart.rv_insertion], atol=1)
    assert not widget.clicking.button.isChecked() and not plots.canvases["bullseye"].isHidden()

    choose(plots.measure, "Radial")
    plots.export_numbers("bullseye", str(tmp_path / "bullseye.csv"))
    user.wait()
    peaks = widget.result.table.query("measure == 'radial' and segment > 0")
    np.testing.assert_allclose(pd.read_csv(tmp_path / "bullseye.csv").peak, peaks.peak, rtol=1e-5)
    plots.export_picture("curves", str(tmp_path / "curves.svg"))
    choose(widget.measure, "Rotation")
    user.wait()
    assert "radial strain" in (tmp_path / "curves.svg").read_text()
    assert user.repeat(plots)["bullseye"].axes
    assert "measure='rotation'" in widget.script.text
    positions = widget.result.positions
    np.testing.assert_allclose(user.repeat(widget)["fit"].positions, positions)


def test_a_dragged_quad_is_pinned_until_the_wall_changes(user):
    heart = rt.samples.tagged_heart(**SMALL)
    widget = opened(user, heart)
    widget.track()
    user.wait()
    user.viewer.dims.set_current_step(0, 3)
    start = widget.result.positions[3, 7]
    widget.dragging.button.click()
    user.drag(start, start + 1, start + 2)
    user.wait()
    (pin,) = widget.result.pinned
    np.testing.assert_allclose(pin, [7, 3, *start + 2], atol=0.4)
    np.testing.assert_allclose(members(user.viewer, "tags")["pins"].data, [pin[1:]])
    assert "1 pinned" in widget.message.text and "pinned=[[7, 3, " in widget.script.text

    widget.options.editors["rho"].picker.value = "huber"
    widget.track()
    user.wait()
    assert widget.result.pinned.tolist() == [pin.tolist()]
    pinned = widget.result
    widget.clear_button.click()
    user.wait()
    assert not len(widget.result.pinned) and "pins" not in members(user.viewer, "tags")

    rt.show(pinned, user.viewer, name="tags")
    user.viewer.layers["wall"].data[:25] = 0
    widget.track()
    user.wait()
    assert not len(widget.result.pinned) and "another wall" in widget.message.text


def test_a_stack_is_tracked_sampled_and_saved(user, tmp_path):
    heart = rt.samples.tagged_heart(slices=2, **SMALL)
    widget = opened(user, heart)
    # A small job ends before its first preview is due, so one is shown here.
    cine = widget.inputs.open_cine()
    steps = track_steps(cine.image, heart.myocardium, time_axis=0)
    widget._preview(cine, [step.preview for step in steps if step.preview][-1])
    linking = members(user.viewer, widget.guides)["linking"].data
    assert set(linking[:, 0]) == set(range(6)) and set(linking[:, 1]) == {1}
    widget.track()
    sampler = user.open("Posterior")
    user.wait()
    for number in (1, 0):
        user.viewer.dims.set_current_step(1, number)
        assert f"Slice {number} peak circumferential" in widget.message.text
    sampler.options.editors["draws"].value = 40
    preview = next(step.preview for step in widget.result.sample_steps(20) if step.preview)
    sampler._preview(widget.picker.layer, [], preview)
    assert len(members(user.viewer, "tags")["arriving draws"].data) == preview[1].positions[..., 0].size
    widget.sample()
    user.wait()
    roles = members(user.viewer, "tags") | members(user.viewer, widget.guides)
    assert "sampled tracks" in roles and not {"arriving draws", "linking"} & set(roles)
    assert "R-hat" in sampler.message.text and sampler.trace.itemText(sampler.trace.count() - 1).startswith(
        "Slice 1"
    )
    assert sampler.table.table.loc["peak twist", "estimate"] == pytest.approx(12.6, abs=2)
    sampler.message.judge(rt.Verdict(tuple(f"Slice {number}." for number in range(12))))
    assert sampler.message.text.endswith("Slice 3.\nPoint here for 8 more.")
    widget.save(str(tmp_path / "stack.npz"))
    user.wait()
    assert isinstance(rt.load(tmp_path / "stack.npz").slices[1], rt.TagPosterior)


def test_line_tags_within_two_fitted_outlines_and_bad_input(user):
    heart, viewer = rt.samples.tagged_heart(lines=True, **SMALL), user.viewer
    widget = user.open("Track Tags")
    widget.track()
    assert "Open a tagged cine" in widget.message.text
    cine, second = viewer.add_image(heart.cine.data), viewer.add_image(heart.second.data)
    widget.inputs.cine.layer = cine
    radii = np.hypot(*(np.indices((80, 80)) - heart.centre[:, None, None]))
    for picker, radius in ((widget.inputs.myocardium, 24), (widget.inputs.inner, 16)):
        disc = np.stack([(radii < radius) + 0.1 * np.random.default_rng(0).normal(size=radii.shape)] * 6)
        fit = rt.fit_template(disc, rt.Template.circle(heart.centre, radius), time_axis=0, frame=0)
        picker.layer = rt.show(fit, viewer, name=f"radius {radius}")[-1]
    widget.track()
    user.wait()
    assert "one direction only" in widget.message.text and widget.result is None
    widget.inputs.second.layer = second
    widget.track()
    user.wait()
    assert (widget.result.myocardium != ((radii > 16) & (radii < 24))).sum() < 60


def tracked(user, widget):
    widget.track()
    user.wait()
    return widget.result


def drag_a_quad(user, widget):
    layer = widget.picker.layer
    row = 3 * len(widget.result.cells) + 7
    layer.data = layer.data + (np.arange(len(layer.data)) == row)[:, None] * [0, 1, 1]
    user.wait()


def test_each_cine_keeps_its_own_result_and_inputs(user):
    heart, viewer = rt.samples.tagged_heart(**SMALL), user.viewer
    widget = opened(user, heart)
    inputs, base = widget.inputs, viewer.layers["cine"]
    tracked(user, widget)
    inputs.myocardium.layer = viewer.layers["tags wall"]
    drag_a_quad(user, widget)
    first = widget.result
    inputs.cine.layer = viewer.add_image(heart.cine.data.copy(), name="mid")
    assert inputs.myocardium.layer is None
    inputs.myocardium.layer = viewer.layers["wall"]
    assert len(first.pinned) == 1 and not len(tracked(user, widget).pinned)
    assert viewer.layers["tags quads"].metadata["result"] is first
    count = len(viewer.layers)
    assert tracked(user, widget) is viewer.layers["tags (mid) quads"].metadata["result"]
    assert len(viewer.layers) == count

    widget.picker.layer = viewer.layers["tags quads"]
    assert inputs.cine.layer is base and inputs.myocardium.layer is viewer.layers["tags wall"]


def test_paint_on_the_wall_is_used_or_kept(user):
    heart, viewer = rt.samples.tagged_heart(**SMALL), user.viewer
    widget = opened(user, heart)
    tracked(user, widget)
    wall = viewer.layers["tags wall"]
    wall.data[0, :22] = 0
    painted = wall.data.copy()
    choose(widget.measure, "Radial")
    user.wait()
    assert (wall.data == painted).all() and "paint" in widget.message.text
    widget.inputs.myocardium.layer = None
    assert (tracked(user, widget).myocardium == painted[0]).all() and widget.inputs.myocardium.layer is wall
    assert "painted wall" not in viewer.layers and "paint" not in widget.message.text

    wall.data[0, 58:] = 0
    painted = wall.data.copy()
    widget.inputs.myocardium.layer = viewer.layers["wall"]
    assert (tracked(user, widget).myocardium == heart.myocardium).all()
    assert (viewer.layers["painted wall"].data == painted).all()


def test_a_reopened_result_is_uncovered_and_keeps_its_segments(user, tmp_path):
    from napari.layers import Image, Layer

    heart, viewer = rt.samples.tagged_heart(**SMALL), user.viewer
    cine = Image(heart.cine.data, name="cine", scale=(1, 2, 2))
    known = {"rv_insertion": 2 * heart.rv_insertion, "centre": 2 * heart.centre + 1, "level": "basal"}
    rt.track_tags(cine, heart.myocardium, view="four_chamber", **known).save(tmp_path / "saved.npz")
    saved = rt.load(tmp_path / "saved.npz")
    for layer in layer_data(saved, "saved"):
        viewer.add_layer(Layer.create(*layer))
    viewer.add_layer(cine)
    widget = user.open("Track Tags")
    widget.dragging.button.click()
    assert viewer.layers[0] is cine and viewer.layers[-1] is widget.picker.layer
    assert widget.dragging.button.isChecked()
    drag_a_quad(user, widget)
    assert len(widget.result.pinned) == 1 and widget.picker.layer.name == "saved quads"
    for result in (widget.result, user.repeat(widget)["fit"]):
        now, before = result.motion.anatomy, saved.motion.anatomy
        np.testing.assert_allclose([*now.insertions, now.centre], [*before.insertions, before.centre])
        assert (now.level, now.view) == ("basal", "four_chamber")


def test_two_clicks_name_the_segments_of_a_mirrored_image(user):
    heart = rt.samples.tagged_heart(**SMALL)
    widget = opened(user, heart)
    widget.inputs.both_insertions.setChecked(True)
    widget.clicking.button.click()
    user.drag(heart.centre + np.array([-20, 0]))
    user.wait()
    assert "inferior" in widget.message.text
    user.drag(heart.centre + np.array([10, 17]))
    user.wait()
    assert not widget.clicking.button.isChecked() and tracked(user, widget).motion.anatomy.handedness == -1
