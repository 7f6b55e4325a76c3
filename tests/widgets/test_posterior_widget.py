import io
import threading

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import napari_robust_templates as rt
from napari_robust_templates.cli.demo import start_in
from napari_robust_templates.layers import layer_data
from napari_robust_templates.samples.simulations import ball

PLUGIN = "napari-robust-templates"
ARRIVING = "fit arriving draws"


@pytest.fixture
def fitter(user):
    user.viewer.add_image(ball(2), name="disc", scale=(0.5, 0.5), units="um")
    widget = user.open()
    widget.place((6, 6), 3)
    user.wait()
    return widget


def start_sampling(user, draws):
    widget = user.open("Posterior")
    widget.options.editors["draws"].value = draws
    widget.sample_button.click()
    return widget


def test_the_demo_ends_with_a_posterior_in_both_widgets_that_fit_a_laptop(user):
    start_in(user.viewer)
    user.wait()
    fitter, widget = user.viewer.window.dock_widgets.values()
    assert widget.result.fit is fitter.result
    assert "µm²" in widget.message.text
    assert "R-hat" in widget.message.text
    assert widget.window().minimumSizeHint().height() < 740
    assert widget.window().minimumSizeHint().width() < 1200
    dark = widget.chart.backgroundBrush().color().lightness()
    user.viewer.theme = "light"
    assert dark < 128 < widget.chart.backgroundBrush().color().lightness()


def test_with_nothing_fitted_it_says_what_to_do(user):
    widget = user.open("Posterior")
    assert "Fit something first" in widget.message.text
    assert not widget.sample_button.isEnabled()


def test_the_python_repeats_the_draws_also_after_a_second_sampling(user, fitter):
    widget = start_sampling(user, 40)
    user.wait()
    widget.options.editors["seed"].value = 5
    widget.sample_button.click()
    user.wait()
    result = widget.result
    assert (len(result.vertices), result.seed) == (40, 5)
    assert_array_equal([curve.getData()[1] for curve in widget.chart.curves], result.traces["area"])
    assert_array_equal(user.repeat(widget)["posterior"].vertices, result.vertices)


def test_the_level_and_the_display_update_layers_and_table(user, fitter):
    widget = start_sampling(user, 200)
    user.wait()
    bounds = user.viewer.layers["fit region bounds"]
    wide = bounds.data.copy()
    widget.level.setValue(0.6)
    widget.display.editors["draws"].value = "slider"
    user.wait()
    pd.testing.assert_frame_equal(widget.table.table, widget.result.table_at(0.6))
    assert np.ptp(bounds.data[:, 0]) < np.ptp(wide[:, 0])
    assert user.viewer.dims.axis_labels[0] == "draw"
    assert "level=0.6, draws='slider'" in widget.script.text
    fitter.fit_button.click()  # with the slider's axis in the viewer
    user.wait()
    assert widget.result is fitter.result
    assert user.viewer.dims.ndim == 2


@pytest.mark.parametrize("interruption", ["cancel", "refit", "delete image", "delete outline", "close"])
@pytest.mark.usually("cancel", "delete outline")
def test_draws_show_as_they_arrive_and_go_when_interrupted(user, fitter, interruption):
    widget, layers = start_sampling(user, 200_000), user.viewer.layers
    user.until(lambda: ARRIVING in layers)
    assert len(widget.chart.curves) == 4
    {
        "cancel": widget.cancel_button.click,
        "refit": fitter.fit_button.click,
        "delete image": lambda: layers.remove("disc"),
        "delete outline": lambda: layers.remove("fit outline"),
        "close": lambda: user.viewer.window.remove_dock_widget(widget),
    }[interruption]()
    assert not widget.busy
    user.wait()
    assert ARRIVING not in layers
    assert not any(isinstance(layer.metadata.get("result"), rt.OutlinePosterior) for layer in layers)


def test_too_few_draws_is_a_plain_message(user, fitter):
    widget = user.open("Posterior")
    user.wait()
    widget.options.editors["chains"].value = 30
    start_sampling(user, 20)
    assert widget.message.text.startswith("draws must be at least")


def test_tables_and_results_are_written_and_an_opened_result_can_be_sampled(user, fitter, tmp_path, qapp):
    widget = start_sampling(user, 40)
    user.wait()
    saved = widget.result
    widget.copy_button.click()
    widget.export_table(str(tmp_path / "table"))
    for source, separator in ((tmp_path / "table.csv", ","), (io.StringIO(qapp.clipboard().text()), "\t")):
        pd.testing.assert_frame_equal(
            pd.read_csv(source, sep=separator, index_col=0), saved.table.assign(verdict=str(saved.verdict))
        )
    widget.save(str(tmp_path / "missing" / "a.npz"))
    user.wait()
    assert "cannot write" in widget.message.text
    widget.save(str(tmp_path / "a.npz"))
    user.wait()
    user.viewer.layers.clear()
    opened = user.viewer.open(tmp_path / "a.npz", plugin=PLUGIN)
    user.wait()
    pd.testing.assert_frame_equal(widget.table.table, saved.table)
    widget.sample_button.click()
    user.wait()
    assert list(user.viewer.layers) == opened
    assert widget.result is opened[0].metadata["result"]
    assert_array_equal(widget.result.vertices, saved.vertices)
    assert_array_equal(user.repeat(widget)["posterior"].vertices, saved.vertices)


def test_tables_and_messages_name_the_frame_and_slice_but_no_channel(user, tmp_path, qapp):
    user.viewer.add_image(np.broadcast_to(ball(2), (4, 2, 3, *ball(2).shape)), axis_labels=tuple("tczyx"))
    user.viewer.dims.current_step = (3, 0, 2, 0, 0)
    fitter, widget = user.open(), user.open("Posterior")
    fitter.image.ndim = 2
    fitter.place((12, 12), 6)
    user.wait()
    assert "at frame 3, slice 2" in fitter.message.text
    assert "approximate" in fitter.message.text
    assert "at frame 3, slice 2" in widget.message.text
    widget.copy_button.click()
    widget.export_table(str(tmp_path / "table"))
    expected = widget.result.table.assign(frame=3, slice=2, verdict=str(widget.result.verdict))
    for source, separator in ((tmp_path / "table.csv", ","), (io.StringIO(qapp.clipboard().text()), "\t")):
        pd.testing.assert_frame_equal(pd.read_csv(source, sep=separator, index_col=0), expected)


def test_a_covered_tool_lets_go_and_keep_leads_back_to_it(user, fitter):
    fitter.pin_button.click()
    assert fitter.pins.adding
    fitter.sample_button.click()
    user.wait()
    _, widget = user.viewer.window.dock_widgets.values()
    assert fitter.visibleRegion().isEmpty()
    assert not fitter.pins.adding
    assert not fitter.pin_button.isChecked()
    widget.keep_button.click()
    user.wait()
    assert isinstance(user.viewer.layers["object 1 outline"].metadata["result"], rt.OutlinePosterior)
    assert not fitter.visibleRegion().isEmpty()
    assert fitter.place_button.isChecked()
    assert not widget.keep_button.isEnabled()
    widget.parent().raise_()
    user.until(lambda: not fitter.place_button.isChecked())


def test_the_layer_of_arriving_draws_is_the_only_one_that_gives_way(user, fitter):
    layers, removed = user.viewer.layers, []
    layers.events.removed.connect(lambda event: removed.append(event.value))
    widget = user.open("Posterior")
    user.wait()
    sample_steps, seen = fitter.result.sample_steps, threading.Event()

    def held(**settings):
        for progress in sample_steps(**settings):
            if progress.preview is not None:
                yield progress
                seen.wait()
                return (yield from sample_steps(**settings))

    vars(fitter.result)["sample_steps"] = held
    try:
        start_sampling(user, 40)
        user.until(lambda: ARRIVING in layers)
    finally:
        seen.set()
    arriving = layers[ARRIVING]
    user.wait()
    assert removed == [arriving]
    assert [x.name for x in layers if x.name.startswith("fit")] == [
        s["name"] for _, s, _ in layer_data(widget.result)
    ]


def test_an_opened_result_brings_the_slider_to_its_frame(user, tmp_path):
    image = user.viewer.add_image(np.broadcast_to(ball(2), (9, *ball(2).shape)), scale=(0.04, 1, 1))
    path = rt.fit_template(image, rt.Template.circle((12, 12), 6), plane={0: 7}).save(tmp_path / "a")
    user.viewer.open(path, plugin=PLUGIN)
    assert user.viewer.dims.current_step[0] == 7
