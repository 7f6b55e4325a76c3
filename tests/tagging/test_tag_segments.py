"""The AHA's 17 segments, and the wall's own directions."""

from dataclasses import replace

import numpy as np
import pytest
from known_hearts import heart, on_screen, ring, tracked, turning

import napari_robust_templates as rt
from napari_robust_templates.tagging.anatomy import SEGMENT_NAMES, Anatomy, centre_of, spread_through

# The standard bullseye: seen from the apex, anterior at the top and the septum on the left.
SIXTHS = {90: "anterior", 150: "anteroseptal", 210: "inferoseptal", 270: "inferior"}
SIXTHS |= {330: "inferolateral", 30: "anterolateral"}
QUARTERS = {90: "anterior", 180: "septal", 270: "inferior", 0: "lateral"}
MIRROR = np.diag([1, -1])


def names(anatomy, points):
    return [SEGMENT_NAMES[number] for number in anatomy.segments(points)]


def anatomy_of(truth, view, frame=None):
    frame = np.eye(2) if frame is None else frame
    pixels = np.argwhere(truth.myocardium)
    centre = centre_of(pixels @ frame, view == "short_axis")
    return Anatomy(
        spread_through(pixels @ frame, centre), centre, truth.rv_insertion[None] @ frame, view, "mid"
    )


def test_segments_have_their_published_numbers():
    published = {
        1: "basal anterior",
        3: "basal inferoseptal",
        6: "basal anterolateral",
        8: "mid anteroseptal",
    }
    published |= {11: "mid inferolateral", 14: "apical septal", 16: "apical lateral", 17: "apex"}
    assert {number: SEGMENT_NAMES[number] for number in published} == published


@pytest.mark.parametrize("level", ["basal", "mid", "apical"])
@pytest.mark.parametrize(
    ("frame", "bearings"),
    [
        (np.eye(2), [120]),
        (turning(140), [120]),
        (turning(-70), [120, 240]),
        (MIRROR @ turning(20), [120, 235]),
    ],
)
def test_short_axis_segments_lie_as_on_the_bullseye(level, frame, bearings):
    anatomy = Anatomy(ring(), np.zeros(2), on_screen(bearings, 23) @ frame, "short_axis", level)
    walls, reach = (QUARTERS, 44) if level == "apical" else (SIXTHS, 29)
    for offset in (-reach, 0, reach):
        points = on_screen(np.array(list(walls)) + offset, 20) @ frame
        assert names(anatomy, points) == [f"{level} {wall}" for wall in walls.values()]


@pytest.mark.parametrize("frame", [np.eye(2), turning(115), MIRROR @ turning(200)])
@pytest.mark.parametrize(
    ("view", "near", "far"),
    [
        ("two_chamber", ("anterior", "anterior"), ("inferior", "inferior")),
        ("three_chamber", ("anteroseptal", "septal"), ("inferolateral", "lateral")),
        ("four_chamber", ("inferoseptal", "septal"), ("anterolateral", "lateral")),
    ],
)
def test_long_axis_segments_run_from_the_landmark_round_the_apex(view, near, far, frame):
    truth = heart(view="long_axis", side=128)
    found = names(anatomy_of(truth, view, frame), truth.midwall(200) @ frame)
    down, up = ([f"basal {wall}", f"mid {wall}", f"apical {tip}"] for wall, tip in (near, far))
    assert list(dict.fromkeys(found)) == [*down, "apex", *up[::-1]]


@pytest.mark.parametrize("frame", [np.eye(2), turning(115), MIRROR @ turning(200)])
def test_a_closed_long_axis_outline_has_its_base_at_the_landmark(frame):
    stretch = np.diag([1.9, 1]) @ frame
    anatomy = Anatomy(ring() @ stretch, np.zeros(2), on_screen([125], 22) @ stretch, "four_chamber", "mid")
    points = on_screen([130, 180, 225, 270, 315, 0, 50], 20) @ stretch
    assert anatomy.segments(points).tolist() == [3, 9, 14, 17, 16, 12, 6]


def test_long_axis_levels_are_thirds_of_the_cavity():
    truth = heart(view="long_axis", side=128)
    pixels = np.argwhere(truth.myocardium)
    numbers = anatomy_of(truth, "four_chamber").segments(pixels.astype(float))
    tip = pixels[pixels[:, 1] == round(truth.centre[1]), 0].min()
    tops = [pixels[numbers == number, 0].min() for number in (3, 9, 14, 17)]
    np.testing.assert_allclose(tops, np.linspace(pixels[:, 0].min(), tip, 4), atol=2.5)


def test_long_axis_directions_cross_the_wall():
    truth = heart(view="long_axis", side=128)
    midwall = truth.midwall(200)
    along = np.gradient(midwall, axis=0)
    sines = np.vecdot(anatomy_of(truth, "four_chamber").across(midwall), along) / np.linalg.norm(
        along, axis=1
    )
    errors = np.degrees(np.arcsin(abs(sines)))
    assert errors.mean() < 4.5 and errors.max() < 12


def test_the_simulators_own_long_axis_motion_has_its_strain():
    truth, motion = heart(view="long_axis", side=128), tracked(view="long_axis", side=128).motion
    pixels, points = np.argwhere(truth.myocardium), truth.midwall(60)
    cells = motion.lattice.to_cells(truth.paths(pixels))
    fitted = np.linalg.pinv(motion.basis.features(cells[0]), 1e-4) @ (cells - cells[0]).T
    (along, across), strain = truth.strain(points), replace(motion, coefficients=fitted).strain(points)
    assert abs(strain.longitudinal - along).mean() < 0.01 and abs(strain.radial - across).mean() < 0.01


def test_a_tracked_long_axis_has_longitudinal_strain():
    truth, tracks = heart(view="long_axis", side=128), tracked(view="long_axis", side=128)
    points = truth.midwall(60)
    along, strain = truth.strain(points)[0], tracks.strain(points)
    assert along.mean(1).min() < -0.07
    np.testing.assert_allclose(strain.longitudinal.mean(1), along.mean(1), atol=0.02)
    np.testing.assert_allclose(strain.radial.mean(1), truth.strain(points)[1].mean(1), atol=0.08)
    assert np.isnan(strain.circumferential).all()
    assert set(tracks.table.segment) == {0, 3, 9, 14, 17, 16, 12, 6}
    assert not {"circumferential", "rotation"} & set(tracks.table.measure)


def test_the_simulators_septum_is_named_so():
    truth = heart()
    found = tracked().segments(truth.centre + on_screen([90, 150, 210, 330], 22))
    assert found.tolist() == [7, 8, 9, 11]


def test_without_a_landmark_there_is_only_the_whole_wall():
    anatomy = Anatomy(ring(), np.zeros(2), np.zeros((0, 2)), "short_axis", "mid")
    assert set(names(anatomy, ring())) == {"whole wall"}


@pytest.mark.parametrize("bearings", [[120, 121], [120, 300]])
def test_insertions_that_cannot_tell_a_mirror_image_are_refused(bearings):
    with pytest.raises(rt.InputError, match="anterior insertion and then the inferior"):
        Anatomy(ring(), np.zeros(2), on_screen(bearings, 23), "short_axis", "mid")


def test_a_broken_ring_keeps_its_centre():
    np.testing.assert_allclose(centre_of(on_screen(np.arange(200), 20) + 50, True), 50)


@pytest.mark.parametrize("radius", [9.0, 16.0, 22.0])
def test_the_walls_points_average_as_its_pixels_do(radius):
    truth = heart(radius=radius)
    pixels = np.argwhere(truth.myocardium)
    points = spread_through(pixels.astype(float), truth.centre)
    np.testing.assert_allclose(truth.strain(points)[1].mean(1), truth.strain(pixels)[1].mean(1), atol=1.5e-3)


def test_no_point_falls_in_a_gap_of_the_wall():
    truth = heart(view="long_axis", side=128)
    pixels = np.argwhere(truth.myocardium)
    points = anatomy_of(truth, "four_chamber").points
    assert np.linalg.norm(points[:, None] - pixels, axis=2).min(1).max() < 2.5
