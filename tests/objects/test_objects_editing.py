"""Sampling, corrections and their undoing, and the saved file."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from known_fields import (
    AREAS,
    CENTRES,
    IMAGE,
    RADII,
    ROUGH,
    SHAPE,
    deepest_overlap,
    disc_labels,
    discs,
    plain,
    refined_field,
    sampled,
)

import napari_robust_templates as rt

POINT = CENTRES[0] + (0, 11.5)
EDITS = {
    "pin": lambda result: result.pin(1, POINT),
    "refit": lambda result: result.refit(np.int64(2)),
    "restart": lambda result: result.refit(3, CENTRES[2] + 1, 7),
    "reject": lambda result: result.reject(4),
}


@cache
def edited(result):
    for edit in EDITS.values():
        result = edit(result)
    return result


def assert_same(result, expected):
    pd.testing.assert_frame_equal(result.table, expected.table, check_exact=True)
    np.testing.assert_array_equal(result.labels, expected.labels)
    assert list(map(str, result.edits)) == list(map(str, expected.edits))


def gap(result, label, point):
    vertices, cells = result.outline(label)
    return np.linalg.norm(np.linspace(*vertices[cells.T], 20) - point, axis=-1).min()


def test_draws_agree_with_the_approximation_where_the_edges_are_clear():
    table, before = sampled().table, plain().table
    assert sampled().values().shape == (6, 200) and plain().sampling is None
    assert (table["rhat"] < 1.1).all() and (table["ess"] > 40).all()
    for name in ("area", "centroid_x", "mean_intensity"):
        assert (abs(table[name] - before[name]) < before[f"{name}_sd"]).all()
        assert (table[f"{name}_sd"] / before[f"{name}_sd"]).between(0.6, 1.6).all()


def test_the_seed_decides_the_draws():
    one = rt.refine_labels(IMAGE, ROUGH == 1)
    assert_same(one.sample(43, 5), one.sample(43, 5))
    assert one.sample(43, 6).values().shape == (1, 43)
    assert not np.array_equal(one.sample(43, 5).values(), one.sample(43, 6).values())


@pytest.mark.parametrize("result", [plain, sampled])
def test_intervals_are_those_of_the_values_and_widen_with_the_level(result):
    table, narrow, values = result().table, result().table_at(0.5), result().values("Major axis")
    np.testing.assert_allclose(values.std(1), table["major_axis_sd"], rtol=0.01)
    assert (table["area_low"] < narrow["area_low"]).all() and (narrow["area_high"] < table["area_high"]).all()
    assert (narrow["level"] == 0.5).all()


def test_the_probability_and_the_region():
    probability, (inner, outer), labels = sampled().probability(), sampled().region(), sampled().labels
    assert probability.shape == SHAPE and probability.min() == 0 and probability.max() == 1
    assert probability.sum() == pytest.approx(AREAS.sum(), rel=0.02)
    assert (inner == labels)[inner > 0].all() and (outer == labels)[labels > 0].all()
    truth = disc_labels(CENTRES, RADII)
    assert ((inner > 0) & (truth == 0)).sum() + ((truth > 0) & (outer == 0)).sum() <= 2
    assert 0.75 * (outer > 0).sum() < (inner > 0).sum() < (outer > 0).sum()


def test_sampling_a_volume():
    field, result = refined_field(2, 3, radius=7.0, crowding=0.0)
    drawn = result.sample(40)
    assert drawn.probability().shape == drawn.region()[0].shape == field.labels.shape
    assert (abs(drawn.table["volume"] - result.table["volume"]) < 2 * result.table["volume_sd"]).all()


@pytest.mark.parametrize("result", [plain, sampled])
def test_a_pin_moves_one_outline_and_no_other(result):
    pinned = result().pin(1, POINT)
    assert gap(pinned, 1, POINT) < 0.3 and gap(result(), 1, POINT) > 2
    assert pinned.table["pins"].tolist() == [1, 0, 0, 0, 0, 0]
    pd.testing.assert_frame_equal(pinned.table[1:], result().table[1:])


def test_pins_add_up_and_last_until_a_new_start():
    other = CENTRES[0] - (11, 0)
    twice = plain().pin(1, POINT).pin(1, other)
    for result in (twice, twice.refit(1), twice.sample(40)):
        assert gap(result, 1, POINT) < 0.3 and gap(result, 1, other) < 0.3
    row = twice.refit(1, radius=8).table.iloc[0]
    assert row["pins"] == 0 and row["area"] == pytest.approx(AREAS[0], rel=0.02)


def test_a_pin_inside_a_neighbour_holds_and_the_neighbour_gives_way():
    centres, shape, point = [(24, 22), (24, 39.5)], (48, 64), (24, 33.5)
    pinned = rt.refine_labels(discs(centres, 9, shape), disc_labels(centres, 8, shape)).pin(1, point)
    assert gap(pinned, 1, point) < 0.5 and deepest_overlap(pinned) < 0.25


def test_a_new_start_rescues_a_label_that_missed():
    result = rt.refine_labels(IMAGE, disc_labels([*CENTRES[:5], CENTRES[5] - (16, 8)]))
    assert not result.table["ok"][5]
    rescued = result.refit(6, CENTRES[5] + 1, 8)
    assert rescued.verdict.ok and rescued.table["area"][5] == pytest.approx(AREAS[5], rel=0.02)


def test_rejecting_one_and_then_all():
    result = plain().reject(4)
    np.testing.assert_array_equal(result.labels, np.where(plain().labels == 4, 0, plain().labels))
    for label in result.ids:
        result = result.reject(label)
    assert result.table.empty and not result.labels.any() and result.undo().ids.tolist() == [6]


@pytest.mark.parametrize("result", [plain, sampled])
def test_undo_goes_back_edit_by_edit_even_after_loading(result, tmp_path):
    loaded = rt.load(edited(result()).save(tmp_path / "objects"))
    assert_same(loaded, edited(result()))
    assert_same(loaded.undo().undo().undo(), EDITS["pin"](result()))
    assert_same(loaded.undo().undo().undo().undo(), result())


def test_an_edit_from_before_sampling_can_be_undone_after_it():
    assert_same(plain().pin(1, POINT).reject(2).sample(200).undo().undo(), sampled())


def test_edits_replay_from_their_text():
    line = "result" + "".join(f".{edit}" for edit in edited(plain()).edits)
    assert line.endswith(".reject(id=4)") and "np." not in line
    assert_same(eval(line, {"result": plain()}), edited(plain()))


def test_a_loaded_result_can_be_edited_and_sampled_without_its_image(tmp_path):
    loaded = rt.load(plain().save(tmp_path / "objects"))
    assert isinstance(loaded, rt.Objects) and repr(loaded) == repr(plain())
    assert_same(edited(loaded), edited(plain()))
    assert_same(loaded.sample(200), sampled())


def test_an_id_that_pandas_made_a_float():
    row = plain().table[["id", "frame", "area"]].iloc[3]
    result = plain().reject(row["id"], row["frame"])
    assert 4 not in result.ids and repr(result.edits[0]) == "reject(id=4, frame=0)"
