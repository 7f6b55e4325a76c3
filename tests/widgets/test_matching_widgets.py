import threading

import numpy as np
import pandas as pd
import pytest
from napari.layers import Points
from qtpy.QtCore import Qt

import napari_robust_templates as rt
from napari_robust_templates.core.running import reported
from napari_robust_templates.matching.points import match_steps
from napari_robust_templates.samples.gels import gel_experiment
from napari_robust_templates.samples.point_sets import point_sets

PLUGIN = "napari-robust-templates"


def few_points(ndim=2):
    return point_sets(ndim, count=60)


def matched(user, sets=None):
    widget, sets = user.open("Match Points"), sets or few_points()
    for name, points, sizes in zip(("source", "target"), (sets.source, sets.target), sets.sizes, strict=True):
        user.viewer.add_points(points, name=name, features={"size": sizes})
    widget.match_button.click()
    user.wait()
    assert widget.message.text.startswith("Verdict: ok"), widget.message.text
    return widget


def pairs_of(result):
    return set(map(tuple, result.pairs.tolist()))


def test_points_are_matched_inspected_corrected_and_exported(user, tmp_path):
    widget, viewer = matched(user), user.viewer
    lines = viewer.layers["match pairs"]

    widget.pin()
    assert widget.message.text.startswith("Select a row")
    widget.table.sortByColumn(list(widget.result.table).index("residual"), Qt.SortOrder.AscendingOrder)
    widget.table.selectRow(3)
    pair = tuple(widget.table.selected.iloc[0][["source", "target"]])
    np.testing.assert_allclose(viewer.scene.camera.center[-2:], widget.result.target[pair[1]])
    widget.forbid()
    user.wait()
    assert pair not in pairs_of(widget.result)
    widget.extras.features.ticked = ["size"]
    widget.options.editors["prior"].value = rt.warps.ThinPlate()
    widget.pin()
    user.wait()
    assert pair in pairs_of(widget.result) and "1 pinned, 0 forbidden" in widget.message.text
    assert widget.result.extras.features is not None and viewer.layers["match pairs"] is lines

    widget.export_table(str(tmp_path / "pairs"))
    user.wait()
    written = pd.read_csv(tmp_path / "pairs.csv")
    assert list(written) == [*widget.result.table, "verdict"]
    expected = pairs_of(widget.result)
    assert pairs_of(user.repeat(widget)["fit"]) == expected

    user.wait()
    viewer.layers["source"].data = viewer.layers["source"].data[1:]
    widget.pin()
    assert "Press Match first" in widget.message.text


@pytest.mark.parametrize("cancelled", [False, True])
def test_em_is_shown_while_it_converges(user, monkeypatch, cancelled):
    widget, layers = matched(user), user.viewer.layers
    released, previews, before = threading.Event(), [], widget.result

    def held_steps(*arguments, **keywords):
        def hold(progress):
            if previews:
                released.wait()
            elif progress.preview is not None:
                previews.append(progress.preview)
            return progress

        return reported(match_steps(*arguments, **keywords), hold)

    monkeypatch.setattr("napari_robust_templates.widgets.match_points.match_steps", held_steps)
    widget.match()
    try:
        user.until(lambda: "match guide converging" in layers or not widget.busy)
        np.testing.assert_allclose(layers["match guide converging"].data, previews[0].moved)
        assert "noise" in widget.message.text
        if cancelled:
            widget.cancel()
    finally:
        released.set()
    user.wait()
    assert "match guide converging" not in layers and (widget.result is before) == cancelled
    assert widget.message.text.startswith("Verdict: ok")


def test_the_sample_is_matched_and_the_rho_plot_shows_its_residuals_and_follows_the_picker(user):
    widget, truth = matched(user, point_sets()), pairs_of(point_sets())
    assert len(pairs_of(widget.result) & truth) > 0.95 * len(truth)
    edges, heights = widget.chart.histogram.getData()
    assert 0.5 < edges[heights.argmax()] < 1.8 and not heights[edges[:-1] > 6].any()
    assert widget.chart.weight.getData()[1][-1] == pytest.approx(1)
    widget.options.editors["rho"].value = rt.rho.StudentT()
    assert widget.chart.weight.getData()[1][-1] < 0.2


def test_directions_and_errors_come_from_layers(user):
    sets, viewer, widget = few_points(), user.viewer, user.open("Match Points")
    for name, points in (("source", sets.source), ("target", sets.target)):
        viewer.add_points(points, name=name, features={"sd": np.full(len(points), 0.5)})
    assert not widget.extras.directions[0].isVisibleTo(widget)
    source, target = (
        viewer.add_vectors(np.stack([points, np.ones(points.shape)], 1))
        for points in (sets.source, sets.target)
    )
    ours, theirs = widget.extras.directions
    assert ours.isVisibleTo(widget)
    ours.layer = target
    widget.match()
    assert "for both sets" in widget.message.text
    theirs.layer = source
    widget.match()
    assert "does not lie at" in widget.message.text
    ours.layer, theirs.layer = source, target
    widget.extras.errors[0].setCurrentIndex(1)
    widget.extras.errors[0].activated.emit(1)
    widget.match()
    user.wait()
    for match in (widget.result, user.repeat(widget)["fit"]):
        np.testing.assert_allclose(match.extras.directions, 0.5**0.5)
        np.testing.assert_allclose(match.extras.covariances[1][7], 0.25 * np.eye(2))

    source.data = source.data * [[1], [0]]
    widget.match()
    assert f"Vector 0 of {source.name!r} has no length" in widget.message.text
    viewer.layers.selection.active = target
    viewer.layers.remove(source)
    assert ours.layer is None and theirs.layer is target


def test_a_row_rings_the_ends_of_its_line_when_the_units_differ(user):
    sets, viewer = few_points(), user.viewer
    source = Points(sets.source / 1000, units=("mm", "mm"))
    lines = rt.show(rt.match_points(source, Points(sets.target, units=("um", "um"))), viewer)[-1]
    user.open("Match Points").table.selectRow(0)
    np.testing.assert_allclose(viewer.layers["match guide selection"].data, lines.data[0].cumsum(0))


def test_a_match_is_sampled_in_the_posterior_widget(user):
    widget, sampler = matched(user, few_points(3)), user.open("Posterior")
    sampler.options.editors["draws"].value = 40
    widget.sample_button.click()
    user.wait()
    assert isinstance(widget.result, rt.MatchPosterior), sampler.message.text
    assert sampler.trace.count() == 3 and list(sampler.table.table.index) == ["pairs", "noise"]
    wide = abs(user.viewer.layers["match ellipses"].data[:, 1]).sum()
    sampler.level.setValue(0.5)
    user.wait()
    assert abs(user.viewer.layers["match ellipses"].data[:, 1]).sum() < 0.7 * wide
    assert isinstance(user.repeat(sampler)["posterior"], rt.MatchPosterior)


def test_bad_points_and_cancelling_leave_the_viewer_as_it_was(user):
    widget = user.open("Match Points")
    widget.match()
    assert "Open two Points layers" in widget.message.text
    source, _ = user.viewer.open_sample(PLUGIN, "points_2d")
    widget.match()
    widget.cancel_button.click()
    assert widget.message.text == "Cancelled."
    user.wait()
    assert widget.result is None and len(user.viewer.layers) == 2
    assert widget.message.text == widget.advice
    source.data = source.data[:2]
    widget.match()
    assert "too few points" in widget.message.text


def test_apply_warp_goes_both_ways_and_its_script_repeats_it(user):
    match, layers, widget = matched(user).result, user.viewer.layers, user.open("Apply Warp")
    assert layers.selection.active is layers["target"]  # but the warp starts from the source
    assert widget.layer.layer is layers["source"] and widget.start.currentText() == "Source"
    widget.apply_button.click()
    user.wait()
    np.testing.assert_allclose(layers["source warped"].data, match.warp(match.source))
    widget.layer.layer = layers["source warped"]
    widget.swap()
    widget.apply()
    user.wait()
    user.repeat(widget)
    for layer in layers[-2:]:
        np.testing.assert_allclose(layer.data, match.source, atol=1e-3)
    widget.layer.layer = layers["source"]
    widget.layer.activated.emit(widget.layer.currentIndex())
    assert (widget.start.currentText(), widget.end.currentText()) == ("Source", "Target")


def matched_gels(user):
    experiment, viewer = gel_experiment(replicates=2, proteins=70, shape=(192, 224)), user.viewer
    for gel in experiment.gels:
        viewer.add_image(gel.data, name=gel.name, metadata={"samples": experiment.samples})
    widget = user.open("Match Gels")
    widget.gels.ticked = [layer.unique_id for layer in viewer.layers[:3]]
    widget.match_button.click()
    user.wait()
    assert widget.result is not None, widget.message.text
    return widget


def test_matching_gels_again_keeps_the_result_whose_spots_were_edited(user):
    widget, layers = matched_gels(user), user.viewer.layers
    count, edited = len(widget.result.spots), []
    for spot in (0, 1):
        widget.table.selectRow(spot)
        widget.delete_spots()
        user.wait()
        edited.append(widget.result)
        widget.match()
        user.wait()
        assert len(widget.result.spots) == count and "For your edits" in widget.message.text
    for name, result in zip(("edited gels", "edited gels 2"), edited, strict=True):
        assert layers[f"{name} pairs"].metadata["result"] is result
        assert len(layers[f"{name} spots"].data) == count - 1
    widget.picker.layer = layers["edited gels pairs"]
    widget.picker.activated.emit(widget.picker.currentIndex())
    user.wait()
    assert widget.result is edited[0] and layers.index("edited gels fused") > layers.index("gels pairs")


def test_the_gels_lines_lie_on_the_overlay_unless_asked_otherwise(user):
    widget = matched_gels(user)
    gels, lines = widget.result, user.viewer.layers["gels pairs"]
    widget.pairs.selectRow(0)
    np.testing.assert_allclose(user.viewer.layers["gels guide selection"].data, lines.data[0].cumsum(0))
    widget.display.editors["lines"].value = "original"
    user.wait()
    np.testing.assert_allclose(lines.data[:, 0], gels.matches[0].source[gels.matches[0].pairs[:, 0]])


def test_gels_are_matched_edited_pinned_sampled_and_exported(user, tmp_path):
    widget, viewer = matched_gels(user), user.viewer
    assert widget.result.sheet is not None and viewer.layers["gels overlay"].rgb
    viewer.add_image(viewer.layers[0].data, name="made later")
    assert widget.gels.ticked == [layer.unique_id for layer in viewer.layers[:3]]

    widget.compared.setCurrentIndex(1)
    widget.compared.activated.emit(1)
    user.wait()
    widget.pairs.selectRow(0)
    widget.pin()
    user.wait()
    assert np.isfinite(widget.result.pinned[:, [0, 2]]).all() and "1 pinned" in widget.message.text
    place = widget.result.spots.iloc[5][["row", "col"]].to_numpy(float)
    expected = [widget.result.warps[gel](place) for gel in (0, 2)]
    widget.mark()
    viewer.layers["gels guide marks"].add([place, place])
    widget.forbid()
    user.wait()
    np.testing.assert_allclose(widget.result.forbidden[0, [0, 2]], expected)
    count = len(widget.result.spots)

    widget.table.selectRow(2)
    place = widget.result.spots.iloc[2][["row", "col"]].to_numpy(float)
    assert viewer.scene.camera.center[-2:] == pytest.approx(place)
    widget.delete_spots()
    user.wait()
    assert len(viewer.layers["edited gels spots"].data) == count - 1
    widget.mark()
    viewer.layers["gels guide marks"].add(place)
    widget.add_spots()
    user.wait()
    widget.table.selectRow(0)
    widget.split_spot()
    user.wait()
    assert len(widget.result.spots) == count + 1, widget.message.text

    table = widget.result.table
    widget.table.selectRow(1)
    widget.export_table(str(tmp_path / "spots.csv"))
    widget.export_pick_list("control 2", str(tmp_path / "picks.csv"))
    user.wait()
    assert list(pd.read_csv(tmp_path / "spots.csv")["spot"]) == list(table.index)
    assert list(pd.read_csv(tmp_path / "picks.csv")["spot"]) == [table.index[1]]
    pd.testing.assert_frame_equal(user.repeat(widget)["gels"].table, table)

    sampler = user.open("Posterior")
    sampler.options.editors["draws"].value = 20
    widget.sample()
    user.wait()
    assert sampler.result.fit is widget.result.match_to(2), sampler.message.text
    assert "compared gels ellipses" in viewer.layers and "edited gels fused" in viewer.layers
    order, compared = viewer.layers.index, viewer.layers["unwarped compared"]
    assert order("edited gels pairs") < order("unwarped reference") < order("compared gels grid")
    ends = viewer.layers["compared gels pairs"].data.sum(1)
    pixels = np.rint([compared.world_to_data(end) for end in ends]).astype(int)
    assert np.median(compared.data[tuple(pixels.T)]) > 10 * max(np.median(compared.data), 1)
    widget.mark()
    assert order("compared gels pairs") < order("edited gels fused") < order("gels guide marks")
    assert viewer.layers.selection.active.mode == "add"
