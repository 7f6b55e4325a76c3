"""Stacks of slices: levels, twist, and slices that cannot be tracked."""

import numpy as np
import pytest
from known_hearts import heart, on_screen, rms, tracked

import napari_robust_templates as rt
from napari_robust_templates.tagging.tracks import track_steps


def slices_first(order=(0, 1, 2)):
    truth = heart(slices=3)
    return truth.cine.data.swapaxes(0, 1)[list(order)], truth.myocardium[list(order)]


def levels(stack):
    return [part and part.motion.anatomy.level for part in stack.slices]


def true_rotation(number):
    truth = heart(slices=3)
    paths = truth.paths(np.argwhere(truth.myocardium[number]), number)
    arms = (paths - paths.mean(1, keepdims=True)) @ [-1j, 1]
    return np.angle(arms / arms[0], deg=True).mean(1)


def test_each_slice_follows_its_own_wall_and_has_its_own_segments():
    truth, stack = heart(slices=3), tracked(slices=3)
    for number, part in enumerate(stack.slices):
        points = truth.midwall(40, number)
        assert rms(part.displace(points) - truth.paths(points, number)) < 0.3
    found = stack.table[stack.table.segment > 0].groupby("slice").segment.agg(set)
    assert found.tolist() == [set(range(1, 7)), set(range(7, 13)), set(range(13, 17))]


def test_twist_is_the_apexs_rotation_less_the_bases():
    stack, expected = tracked(slices=3), true_rotation(2) - true_rotation(0)
    assert expected.max() > 10
    twist = stack.twist()
    np.testing.assert_allclose(twist.estimate, expected, atol=0.8)
    assert ((twist.low < twist.estimate) & (twist.estimate < twist.high))[1:].all()
    np.testing.assert_allclose(stack.twist(base=-1, apex=0).estimate, -twist.estimate)
    np.testing.assert_allclose(stack.twist(apex=1).estimate, true_rotation(1) - true_rotation(0), atol=0.8)
    row = stack.table[stack.table.measure == "twist"]
    assert row.peak.item() == twist.estimate.max() and row.slice.isna().all()
    np.testing.assert_allclose(stack.curves().query("measure == 'twist'").estimate, twist.estimate)


def test_twist_adds_the_two_slices_variances_though_they_share_a_seed():
    stack = rt.TagStack((tracked(), tracked()), ())
    twist, one = stack.twist()[1:], tracked().curves().query("measure == 'rotation' and segment == 0")[1:]
    assert (twist.high - twist.low).mean() / (one.high - one.low).mean() == pytest.approx(2**0.5, rel=0.2)


@pytest.mark.parametrize(
    ("level", "expected"), [(None, ["apical", "mid", "basal"]), ("mid", ["mid"] * 3)], ids=["found", "given"]
)
def test_a_stack_may_run_from_apex_to_base(level, expected):
    stack = rt.track_tags(*slices_first((2, 1, 0)), level=level)
    assert levels(stack) == expected
    np.testing.assert_allclose(stack.twist().estimate, tracked(slices=3).twist().estimate, atol=1e-6)


def test_given_levels_name_the_base_and_the_apex_in_any_order():
    stack = rt.track_tags(*slices_first((1, 2, 0)), level=["Mid", "apical", "basal"])
    np.testing.assert_allclose(stack.twist().estimate, tracked(slices=3).twist().estimate, atol=1e-6)


def test_a_slice_with_no_wall_is_left_out_and_reported():
    cine, masks = slices_first((0, 2, 2))
    cine[2], masks[2] = heart(slices=3).cine.data[0, 2], False  # tagged, but still
    stack = rt.track_tags(cine, masks)
    assert levels(stack) == ["basal", "apical", None]
    assert any(reason.startswith("Slice 2: ") for reason in stack.verdict.reasons)
    assert set(stack.table.slice.dropna()) == {0, 1}
    for ends in ({"apex": 2}, {"base": 1, "apex": 1}):
        with pytest.raises(rt.InputError, match="two of the tracked slices"):
            stack.twist(**ends)
    assert stack.sample(20).slices[2] is None


def test_one_slice_has_no_twist():
    stack = rt.track_tags(*slices_first((1,)))
    assert levels(stack) == ["mid"] and "twist" not in set(stack.table.measure)
    with pytest.raises(rt.InputError, match="two short-axis slices"):
        stack.twist()


def test_a_stack_in_which_nothing_can_be_tracked_is_an_error():
    with pytest.raises(rt.InputError, match="no tags"):
        rt.track_tags(np.ones((2, 4, 40, 40)))


def test_a_bad_pin_is_an_error_and_not_a_lost_slice():
    with pytest.raises(rt.InputError, match="Slice 1: pinned"):
        rt.track_tags(*slices_first(), pinned=[1, 5000, 2, 40, 40])


def test_landmarks_may_differ_from_slice_to_slice():
    truth = heart(slices=3)
    centres, insertions = truth.centre + np.eye(3, 2), truth.centre + on_screen([[100], [120], [140]], 22)
    stack = rt.track_tags(*slices_first(), centre=centres, rv_insertion=insertions)
    np.testing.assert_allclose([part.centre for part in stack.slices], centres)
    np.testing.assert_allclose([part.motion.anatomy.insertions for part in stack.slices], insertions)


def test_progress_rises_through_the_slices():
    steps = list(track_steps(*slices_first()))
    fractions = [step.fraction for step in steps]
    assert fractions == sorted(fractions) and 0 <= fractions[0] < 0.1 and 0.8 < fractions[-1] <= 1
    assert {step.preview[0] for step in steps if step.preview is not None} == {0, 1, 2}
