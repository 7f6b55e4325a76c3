"""Measurements against the simulator's truth, and the verdict where they cannot be right."""

import numpy as np
import pytest
from known_ventricles import MEASURES, dice, heart, holds_truth, measure_like, measure_still, measured, still

import napari_robust_templates as rt
from napari_robust_templates.samples.short_axis import short_axis_cine


def test_the_simulator_agrees_with_its_masks():
    truth, voxel = heart(), 10 * 1.5**2 / 1000
    assert (truth.labels == 1).sum((1, 2, 3)) * voxel == pytest.approx(truth.volumes, abs=10)
    assert (truth.labels[0] == 2).sum() * voxel * 1.05 == pytest.approx(truth.mass, rel=0.08)


def test_volumes_ejection_fraction_and_mass():
    result, truth = measured(), heart()
    assert result.verdict.ok and holds_truth(result, truth)
    assert list(result.table.columns) == ["estimate", "low", "high", "sd", "unit", "level"]
    assert list(result.table.unit[MEASURES]) == ["mL", "mL", "%", "g"]
    assert result.table.estimate[MEASURES].tolist() == pytest.approx(
        [getattr(truth, m) for m in MEASURES], abs=7
    )
    assert (result.end_diastole, result.end_systole) == (0, truth.volumes.argmin())
    assert ((result.curve.low < truth.volumes) & (truth.volumes < result.curve.high)).all()
    assert dice(result.labels == 1, truth.labels == 1) > 0.93
    assert dice(result.labels == 2, truth.labels == 2) > 0.88


def test_a_noisy_failing_heart():
    truth = short_axis_cine(3, frames=5, noise=0.12)
    result = rt.measure_ventricle(truth.scan, truth.start)
    assert result.verdict.ok and holds_truth(result, truth)


def test_papillary_muscles_count_as_cavity():
    truth = heart()
    muscles = (truth.labels[0, 4:7] == 1) & (truth.scan.data[0, 4:7] < 170)
    assert muscles.sum() > 50 and (still().labels[4:7][muscles] == 1).mean() > 0.7


def test_the_base_descends_and_the_ends_are_left_out():
    shares = measured().sections.shares
    assert shares[0].sum() - shares[measured().end_systole].sum() > 0.5
    assert not shares[:, [0, -1]].any()
    assert measured().planes.verdict[0, 0] == "beyond the ventricle"


def test_shared_errors_do_not_average_out():
    data = heart().scan.data[0]
    thin = measure_still(np.repeat(data, 3, 0), spacing=(10 / 3, 1.5, 1.5))
    assert thin.table.sd["volume"] > 0.7 * still().table.sd["volume"]
    assert measure_still(data, edge_doubt=0).table.sd["mass"] < 0.6 * still().table.sd["mass"]


def test_orientation_gain_and_unit_do_not_matter():
    data, start, expected = heart().scan.data[0], heart().start, still().table.estimate.tolist()
    assert measure_still(3.0 * data - 500).table.estimate.tolist() == pytest.approx(expected, rel=0.01)
    small = rt.Template.circle(start.centre / 10, start.radius / 10)
    in_cm = measure_still(data, small, spacing=(1, 0.15, 0.15), unit="cm")
    assert in_cm.table.estimate.tolist() == pytest.approx(expected, rel=0.01)
    turned = rt.Template.circle(start.centre[::-1], start.radius)
    other = measure_still(data[::-1].T, turned, spacing=(1.5, 1.5, 10), slice_axis=2)
    assert other.table.estimate.tolist() == pytest.approx(expected, rel=0.03)
    assert dice(other.labels.T[::-1] == 1, still().labels == 1) > 0.98


def test_one_frame_one_slice_and_no_unit():
    assert list(still().table.index) == ["volume", "mass"] and still().end_systole is None
    one = rt.measure_ventricle(heart().scan.data[:, 5], heart().start, 1.5, unit="mm", time_axis=0)
    assert one.verdict.ok and "One slice gives areas" in repr(one)
    areas = (heart().labels[:, 5] == 1).sum((1, 2))
    change = one.table.loc["fractional_area_change"]
    assert change.low < 100 * (1 - areas.min() / areas.max()) < change.high
    bare = measure_still(heart().scan.data[0], unit=None)
    assert bare.table.unit.to_dict() == {"volume": "unit^3", "wall_volume": "unit^3"}


@pytest.mark.parametrize("fill", ["zero", "nan", "noise"])
def test_a_blank_frame_is_flagged_and_bridged(fill):
    data = heart().scan.data.astype(float)
    data[4] = {"zero": 0, "nan": np.nan, "noise": np.random.default_rng(0).normal(99, 30, data[4].shape)}[
        fill
    ]
    result = measure_like(data)
    assert "blank in frame 4" in str(result.verdict) and holds_truth(result, heart())
    assert result.curve.bridged[4] and result.planes.verdict[4, 5] == "blank; bridged"
    assert result.curve.low[4] < heart().volumes[4] < result.curve.high[4]


def test_a_blank_slice_is_flagged_and_bridged():
    data = heart().scan.data[0].copy()
    data[4] = 0
    result = measure_still(data)
    assert "blank in slice 4" in str(result.verdict)
    assert result.table.estimate["volume"] == pytest.approx(still().table.estimate["volume"], rel=0.03)


def test_a_stack_that_misses_an_end_is_not_ok_unless_slices_are_given():
    data = heart().scan.data[0]
    assert "base may be missing" in str(measure_still(data[4:], slice=2).verdict)
    assert "apex is missing" in str(measure_still(data[:7], slice=5).verdict)
    chosen = measure_still(data, slices=(4, 6))
    assert chosen.verdict.ok
    assert chosen.table.estimate["volume"] == pytest.approx(
        (heart().labels[0, 4:7] == 1).sum() * 0.0225, rel=0.05
    )
    assert "which `slices` asks for" in str(measure_still(data, slices=(4, 12)).verdict)


def test_what_is_not_a_left_ventricle_is_not_ok():
    data = heart().scan.data[0]
    for offset in ([44, 0], [0, 44], [-44, 0], [0, -44]):
        assert not measure_still(data, rt.Template.circle(heart().start.centre + offset, 14)).verdict.ok
    for wrong in (700.0 - data, np.random.default_rng(0).normal(size=data.shape)):
        result = measure_still(wrong)
        assert not result.verdict.ok and repr(result) and len(result.planes) == len(data)


def test_end_diastole_and_end_systole_alone_with_a_hot_pixel():
    data = heart().scan.data[[0, heart().volumes.argmin()]]
    data[..., 20, 20] = 60_000
    result = measure_like(data)
    assert result.verdict.ok and holds_truth(result, heart())
