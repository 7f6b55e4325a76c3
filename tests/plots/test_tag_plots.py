from dataclasses import replace

import numpy as np
import pytest

import napari_robust_templates as rt
from napari_robust_templates.plots.overviews import overview
from napari_robust_templates.plots.pictures import write_picture
from napari_robust_templates.plots.tag_figures import bullseye_figure, curves_figure
from napari_robust_templates.plots.tags import bullseye_numbers, curve_numbers
from napari_robust_templates.plots.wording import headline


@pytest.fixture(scope="module")
def heart():
    return rt.samples.tagged_heart(frames=6, side=80, radius=20, period=6, cycle=0.4, slices=3)


@pytest.fixture(scope="module")
def stack(heart):
    levels = ["basal", "basal", "apical"]
    return rt.track_tags(heart.cine, heart.myocardium, rv_insertion=heart.rv_insertion, level=levels)


def lost(part):
    return replace(part, alive_probability=part.alive_probability * (np.arange(6) < 3)[:, None])


def test_the_bullseye_averages_the_supported_slices_of_a_ring(stack):
    table = bullseye_numbers(stack).set_index("segment")
    assert table.slices.to_dict() == dict.fromkeys(range(1, 7), 2) | dict.fromkeys(range(13, 17), 1)
    first, second = (bullseye_numbers(part).peak.to_numpy() for part in stack.slices[:2])
    np.testing.assert_allclose(table.peak[:6], (first + second) / 2, atol=0.003)
    spoilt = replace(stack, slices=(lost(stack.slices[0]), *stack.slices[1:]))
    np.testing.assert_allclose(bullseye_numbers(spoilt).peak[:6], second)


def test_each_value_lies_in_its_own_segment_of_the_bullseye(stack):
    peaks = bullseye_numbers(stack, "radial").set_index("segment").peak
    texts = bullseye_figure(stack, "radial").axes[0].texts
    # Anterior is up, and the septum is on the left.
    for segment, degrees, radius in ((1, 90, 3.2), (2, 150, 3.2), (5, 330, 3.2), (14, 180, 1.2)):
        place = radius * np.array([np.cos(np.radians(degrees)), np.sin(np.radians(degrees))])
        (text,) = (t.get_text() for t in texts if np.allclose(t.get_position(), place))
        assert float(text.split()[0]) == pytest.approx(peaks[segment], abs=0.051)


def test_unsupported_motion_is_marked_everywhere(stack):
    part = lost(stack.slices[1])
    assert [text.get_text() for text in bullseye_figure(part).axes[0].texts].count("lost") == 6
    axes = curves_figure(part).axes[0]
    solid = next(line for line in axes.lines if line.get_label() == "whole wall")
    assert np.isnan(solid.get_ydata()).tolist() == [False] * 3 + [True] * 3
    assert "unsupported" in axes.get_legend_handles_labels()[1]
    assert "unsupported" in headline(overview(part, 0.95))


def test_twist_is_plotted_and_written(stack, tmp_path):
    assert curve_numbers(stack, "twist").equals(stack.twist())
    written = write_picture(curves_figure(stack, "twist"), tmp_path / "twist.tif")
    assert written.name == "twist.tif.png" and written.read_bytes().startswith(b"\x89PNG")


def test_a_plot_that_cannot_be_made_says_why(heart, stack):
    with pytest.raises(rt.InputError, match="RV insertion"):
        bullseye_figure(rt.track_tags(heart.cine.data[:, 0], heart.myocardium[0]))
    with pytest.raises(rt.InputError, match="measure must be"):
        curves_figure(stack.slices[0], "twist")
    with pytest.raises(rt.InputError, match="slice must be"):
        curves_figure(stack, slice=3)


def test_a_long_axis_leads_with_longitudinal_strain_and_reaches_the_apex():
    heart = rt.samples.tagged_heart(frames=6, cycle=0.4, view="long_axis")
    tracks = rt.track_tags(heart.cine, heart.myocardium, view="four_chamber", rv_insertion=heart.rv_insertion)
    assert headline(overview(tracks, 0.95)).startswith("Peak longitudinal -0.")
    table = bullseye_numbers(tracks)
    assert set(table.measure) == {"longitudinal"} and set(table.segment) == {3, 6, 9, 12, 14, 16, 17}
