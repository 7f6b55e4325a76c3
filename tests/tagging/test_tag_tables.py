"""Curves, peaks and their intervals; and where the motion is supported."""

from dataclasses import replace

import numpy as np
import pytest
from known_hearts import affine_motion, heart, on_screen, tracked, turning, with_anatomy

import napari_robust_templates as rt
from napari_robust_templates.tagging.segments import Curves, curve_table, curves_of, peak_table

TIMES = np.array([0, 0.1, 0.2, 0.3, 0.4, 0.5])
SIZES = np.array([1, 0.95, 0.85, 0.8, 0.99, 1])  # recoil is faster than contraction
TURNS = np.array([0, 2, 5, 4, 1, -1])


def shrinking(supported=None):
    motion = affine_motion([size * turning(turn) for size, turn in zip(SIZES, TURNS, strict=True)], spacing=2)
    motion = with_anatomy(motion, insertions=motion.anatomy.centre + on_screen([122], 45))
    draws = np.linspace(0.9, 1.1, 41)[:, None, None, None] * motion.coefficients
    seen = np.ones((6, len(motion.wall_points)), bool)
    if supported is not None:
        seen = supported(motion.anatomy.segments(motion.anatomy.points), np.arange(6)[:, None])
    return curves_of(motion, draws, seen, TIMES, "s")


def test_peaks_and_their_times_are_those_of_a_known_motion():
    table = peak_table(shrinking(), 0.95, "s")
    strain, arm = (SIZES**2 - 1) / 2, on_screen(0, 40)
    expected = {
        "circumferential": (strain[3], 0.3, "1"),
        "second_principal": (strain[3], 0.3, "1"),
        "rotation": (5, 0.2, "degree"),
        "displacement": (np.linalg.norm(0.8 * arm @ turning(4) - arm), 0.3, "unit"),
        "circumferential_rate": (strain[2] / 0.2, 0.1, "1/s"),
    }
    for measure, (peak, time, unit) in expected.items():
        rows = table[table.measure == measure]
        assert rows.segment.tolist() == [0, 7, 8, 9, 10, 11, 12] and set(rows.unit) == {unit}
        np.testing.assert_allclose(rows[["peak", "time_to_peak"]] - [peak, time], 0, atol=1e-6)
        assert ((rows.low < peak) & (peak < rows.high)).all()


def test_intervals_are_quantiles_of_the_draws_without_the_estimate():
    values = np.zeros((102, 3, 1))
    values[0, 1], values[1:, 1, 0], values[1:, 2] = -7, -np.arange(101), -19.5
    curves = Curves(np.array([0]), {"radial": values}, {"radial": "1"}, np.ones((3, 1), bool), TIMES[:3])
    assert curve_table(curves, 0.8).loc[1, ["estimate", "low", "high"]].tolist() == pytest.approx(
        [-7, -90, -10]
    )
    peak = peak_table(curves, 0.8, "s").loc[0]
    assert peak[["peak", "low", "high"]].tolist() == pytest.approx([-7, -90, -19.5])
    assert peak[["time_to_peak", "time_low", "time_high"]].tolist() == pytest.approx([0.1, 0.1, 0.2])


def test_only_the_segment_and_frames_that_lost_their_tags_are_unsupported():
    curves = shrinking(lambda segment, frame: (segment != 9) | (frame < 3))
    table, peaks = curve_table(curves, 0.95), peak_table(curves, 0.95, "s").set_index(["measure", "segment"])
    assert table.supported.tolist() == ((table.segment != 9) | (table.frame < 3)).tolist()
    assert (
        not peaks.supported["radial", 9] and peaks.supported["radial", 8] and peaks.supported["rotation", 9]
    )


def test_a_segment_that_never_had_tags_still_has_a_guess():
    table = curve_table(shrinking(lambda segment, frame: (segment != 9) & (frame >= 0)), 0.95)
    rows = table[(table.segment == 9) & (table.measure == "radial")]
    np.testing.assert_allclose(rows.estimate, (SIZES**2 - 1) / 2, atol=1e-6)
    assert not rows.supported.any()


def test_a_tracked_hearts_curves_are_the_simulators():
    truth, tracks = heart(), tracked()
    pixels = np.argwhere(truth.myocardium)
    strain, numbers, table = truth.strain(pixels)[0], tracks.segments(pixels), tracks.curves()
    for segment in range(7, 13):
        rows = table[(table.measure == "circumferential") & (table.segment == segment)]
        np.testing.assert_allclose(rows.estimate, strain[:, numbers == segment].mean(1), atol=0.02)
        np.testing.assert_allclose(rows.time, truth.cine.frame_times)
    assert tracks.table.set_index(["measure", "segment"]).peak["rotation", 0] == pytest.approx(6, abs=1)
    assert set(table.unit) == {"1", "1/s", "degree", "millimeter"}


def test_a_wider_level_gives_wider_intervals():
    narrow, wide = tracked().peaks(0.5), tracked().peaks(0.99)
    assert (wide.low < narrow.low).all() and (narrow.high < wide.high).all()
    with pytest.raises(rt.InputError, match="level"):
        tracked().curves(95)


def test_support_reaches_about_a_tag_from_a_live_quad():
    truth, tracks = heart(), tracked()
    assert tracks.supported(truth.midwall(50)).all()
    assert not tracks.supported([truth.centre, [2, 2], [-500, 500]]).any()
    alive = np.ones(tracks.alive.shape)
    alive[3] = tracks.positions[0, :, 1] < truth.centre[1]
    found = replace(tracks, alive_probability=alive).supported(truth.centre + on_screen([0, 180], 22))
    assert np.argwhere(~found).tolist() == [[3, 0]]


def test_the_lattice_is_reported_in_true_lengths_and_screen_angles():
    truth = heart()
    tracks = rt.track_tags(truth.cine.data, truth.myocardium, 1.5)
    np.testing.assert_allclose(tracks.tag_spacing, 1.5 * truth.period, rtol=0.01)
    np.testing.assert_allclose(tracks.centre, 1.5 * truth.centre, atol=1.5)
    # Along a tag, its family's phase stays the same.
    normals = np.column_stack([np.sin(truth.angles), np.cos(truth.angles)])
    np.testing.assert_allclose(abs(on_screen(tracks.tag_angles) @ normals.T).min(0), 0, atol=0.01)
