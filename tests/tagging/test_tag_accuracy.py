"""Tracks, the lattice, the wall and the verdict, against the simulated truth."""

import numpy as np
import pytest
from scipy.ndimage import binary_dilation, binary_erosion, binary_fill_holes, gaussian_filter

import napari_robust_templates as rt
from napari_robust_templates.samples import tagged_heart
from napari_robust_templates.tagging.cycle import Cycle
from napari_robust_templates.tagging.slips import shifted

SCANNER = {"side": 256, "radius": 18, "period": 4.5, "late_contrast": 0.15, "snr": 12}
TOO_FAST = {"frames": 6, "squeeze": 1.6, "period": 5}


def error(tracks, heart):
    points = heart.midwall(48)
    return np.sqrt(((tracks.displace(points) - heart.paths(points))[1:] ** 2).sum(2).mean())


@pytest.mark.parametrize("outlined", [True, False], ids=["outlined", "found"])
@pytest.mark.parametrize(
    ("kind", "most"),
    [({}, 0.12), ({"frames": 12, "snr": 6}, 0.3), ({"squeeze": 1.6}, 0.15), (SCANNER, 0.25)],
    ids=["default", "noisy", "large motion", "scanner"],
)
def test_the_midwall_is_followed(kind, most, outlined):
    heart = tagged_heart(21, **kind)
    tracks = rt.track_tags(heart.cine, heart.myocardium if outlined else None)
    assert error(tracks, heart) < most
    assert tracks.verdict.ok
    assert (tracks.myocardium & heart.myocardium).sum() > 0.7 * heart.myocardium.sum()


@pytest.mark.parametrize("period", [4, 6.3, 12])
def test_the_spacing_and_angles_are_found(period):
    heart = tagged_heart(22, period=period, frames=14, squeeze=0.6)
    tracks = rt.track_tags(heart.cine, heart.myocardium)
    np.testing.assert_allclose(tracks.tag_spacing, period, rtol=0.015)
    waves = tracks.motion.lattice.waves
    sines = np.sin(np.arctan2(*waves.T)[:, None] - np.array(heart.angles))
    assert abs(sines).min(0).max() < 0.015


def test_errors_do_not_build_up():
    heart = tagged_heart(23, frames=50, late_contrast=0.8)
    points = heart.midwall(48)
    misses = np.linalg.norm(
        rt.track_tags(heart.cine, heart.myocardium).displace(points) - heart.paths(points), axis=2
    )
    assert misses[-5:].mean() < 0.05


def test_a_loose_outline_does_not_tie_the_wall_to_still_tissue():
    heart = tagged_heart(24)
    assert error(rt.track_tags(heart.cine, binary_dilation(heart.myocardium, iterations=2)), heart) < 0.15


def test_a_cine_that_stops_in_systole_is_not_pulled_home():
    heart = tagged_heart(25, cycle=0.45, frames=10)
    assert error(rt.track_tags(heart.cine, heart.myocardium), heart) < 0.15


def test_rician_noise_does_not_bias_the_strain():
    misses = []
    for seed in range(4):
        heart = tagged_heart(seed, snr=4)
        points = heart.midwall(48)
        found = rt.track_tags(heart.cine, heart.myocardium, centre=heart.centre).strain(points)
        misses.append((found.circumferential - heart.strain(points)[0])[6:9].mean())
    assert abs(np.mean(misses)) < 0.005


@pytest.mark.parametrize(("reach", "first", "direction"), [(2.5, 3, 0), (4, 9, 1), (99, 6, 2)])
def test_a_slipped_block_is_put_right(monkeypatch, reach, first, direction):
    heart, unslip = tagged_heart(26), Cycle.unslip

    def slip(cycle, then):
        block = np.linalg.norm(cycle.cells - cycle.cells[7], axis=1) < reach
        cycle.places[first:, block] = shifted(cycle.places, cycle.neighbours)[direction, first:][:, block]
        return then(cycle)

    monkeypatch.setattr(Cycle, "unslip", lambda cycle: slip(cycle, lambda _: ()))
    assert error(rt.track_tags(heart.cine, heart.myocardium), heart) > 0.25
    monkeypatch.setattr(Cycle, "unslip", lambda cycle: slip(cycle, unslip))
    assert error(rt.track_tags(heart.cine, heart.myocardium), heart) < 0.12


@pytest.mark.parametrize("seed", range(4))
def test_motion_that_outruns_the_tags_is_doubted(seed):
    heart = tagged_heart(seed, **TOO_FAST)
    assert "slipped" in str(rt.track_tags(heart.cine, heart.myocardium).verdict)


def test_pins_mend_a_wrong_track():
    heart, pins = tagged_heart(1, **TOO_FAST), []
    tracks = rt.track_tags(heart.cine, heart.myocardium)
    assert error(tracks, heart) > 1
    inside = abs(tracks.middles - tracks.cells).max(1) < 0.08
    while error(tracks, heart) > 0.2 and len(pins) < 6:
        truth = heart.paths(tracks.positions[0])
        misses = np.linalg.norm(truth - tracks.positions, axis=2) * inside
        frame = (misses.max(1) > 0.5 * misses.max()).argmax()
        pins.append([misses[frame].argmax(), frame, *truth[frame, misses[frame].argmax()]])
        tracks = rt.track_tags(heart.cine, heart.myocardium, pinned=pins)
    assert error(tracks, heart) < 0.2


def test_wiped_tags_are_unsupported_and_bridged():
    heart = tagged_heart(27, blank=(6, 9))
    tracks, points = rt.track_tags(heart.cine, heart.myocardium), heart.midwall(60)
    supported, wiped = tracks.supported(points), heart.in_blank_sector(points)
    assert supported[6:10, wiped].mean() < 0.4
    assert supported[:, ~wiped].mean() > 0.98
    assert supported[11:].all()
    assert error(tracks, heart) < 0.15
    assert not tracks.supported([heart.centre]).any()


def test_the_cavity_is_taken_out_of_a_filled_outline():
    heart = tagged_heart(28)
    filled = binary_fill_holes(heart.myocardium)
    tracks = rt.track_tags(heart.cine, filled)
    assert (tracks.myocardium ^ heart.myocardium).sum() < 0.3 * heart.myocardium.sum()
    assert error(tracks, heart) < 0.15
    with pytest.raises(rt.InputError, match="little but blood"):
        rt.track_tags(heart.cine, binary_erosion(filled & ~heart.myocardium, iterations=3))


def test_quads_in_blood_die():
    heart = tagged_heart(28)
    inwards = binary_dilation(heart.myocardium, iterations=8) & binary_fill_holes(heart.myocardium)
    tracks = rt.track_tags(heart.cine, inwards)
    blood = ~binary_dilation(heart.myocardium, iterations=4)[*np.rint(tracks.positions[0]).astype(int).T]
    assert blood.sum() > 5
    assert tracks.alive[3:, blood].mean() < 0.15
    assert error(tracks, heart) < 0.2


def test_tags_that_fade_away_are_reported():
    heart = tagged_heart(29, late_contrast=0.01, snr=8)
    tracks = rt.track_tags(heart.cine, heart.myocardium)
    assert "Tags are lost" in str(tracks.verdict)
    assert tracks.supported(heart.midwall(48))[-2:].mean() < 0.5


def test_a_long_axis_wall_is_found_but_doubted():
    heart = tagged_heart(3, view="long_axis")
    tracks = rt.track_tags(heart.cine, view="four_chamber")
    assert (tracks.myocardium & heart.myocardium).sum() > 0.6 * heart.myocardium.sum()
    assert "roughly" in str(tracks.verdict)


def test_a_still_cine_has_no_wall_to_find():
    first = tagged_heart(30).cine.data[0]
    still = first + np.random.default_rng(0).normal(0, 0.03 * first.max(), (10, *first.shape))
    with pytest.raises(rt.InputError, match="no tagged wall that moves"):
        rt.track_tags(still)


def test_the_wrong_view_is_doubted():
    short, long = tagged_heart(31), tagged_heart(31, view="long_axis")
    assert "short-axis" in str(rt.track_tags(short.cine, short.myocardium, view="two_chamber").verdict)
    assert "long-axis" in str(rt.track_tags(long.cine, long.myocardium).verdict)
    assert rt.track_tags(long.cine, long.myocardium, view="four_chamber").verdict.ok


def test_a_misplaced_outline_is_doubted():
    heart = tagged_heart(31)
    assert "not tagged wall" in str(rt.track_tags(heart.cine, np.roll(heart.myocardium, 12, 1)).verdict)


def test_a_cine_must_start_at_the_tagging_pulse():
    heart = tagged_heart(31)
    frames = heart.cine.data.astype(float)
    assert "already bent" in str(rt.track_tags(frames[3:]).verdict)
    early = np.concatenate([gaussian_filter(frames[:1], (0, 2.5, 2.5)), frames])
    with pytest.raises(rt.InputError, match="first frame"):
        rt.track_tags(early, heart.myocardium)


def test_an_inner_outline_adds_nothing_outside_the_outer():
    heart = tagged_heart(31)
    outer, inner = rt.Template.circle(heart.centre, 36), rt.Template.circle(np.add(heart.centre, [0, 14]), 25)
    pixels = np.argwhere(rt.track_tags(heart.cine, [inner, outer]).myocardium)
    assert np.linalg.norm(pixels - heart.centre, axis=1).max() < 36.1
