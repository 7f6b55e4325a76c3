"""One bad object gets its own verdict and does not stop the rest; odd labels work."""

import numpy as np
import pytest
from known_fields import (
    AREAS,
    CENTRES,
    IMAGE,
    RADII,
    ROUGH,
    SHAPE,
    assert_same_outlines,
    centroids,
    deepest_overlap,
    dice,
    disc_labels,
    discs,
    distances,
    photograph,
    plain,
)

import napari_robust_templates as rt

LAST = np.s_[40:, 80:]  # holds the sixth disc and all of its surroundings


def spoilt(value):
    image = IMAGE.copy()
    image[LAST] = value
    return image


def assert_the_rest_are_right(result):
    rest = result.table.set_index("id").loc[1:5]
    assert rest["ok"].all()
    np.testing.assert_allclose(rest["area"], AREAS[:5], rtol=0.03)


@pytest.mark.parametrize(
    "image",
    [spoilt(np.nan), spoilt(np.inf), spoilt(100), spoilt(4095), discs(CENTRES[:5], RADII[:5])],
    ids=["NaN", "infinite", "constant", "saturated", "background"],
)
def test_a_label_with_nothing_under_it(image):
    result = rt.refine_labels(image, ROUGH)
    assert_the_rest_are_right(result)
    assert result.review["id"].iloc[0] == 6 and result.table["verdict"].iloc[5].startswith("not ok: ")
    assert "1 of 6" in str(result.verdict)
    assert dice(result.labels == 6, ROUGH == 6) > 0.5
    drawn = result.reject(1).reject(2).reject(3).sample(200).table
    assert drawn["ok"].tolist() == [True, True, False] and np.isfinite(drawn["area"]).all()


def test_an_object_that_is_partly_missing():
    image = IMAGE.copy()
    image[55:70, 106:] = np.nan
    result = rt.refine_labels(image, ROUGH)
    assert_the_rest_are_right(result)
    row = result.table.iloc[5]
    assert row["area_low"] < AREAS[5] < row["area_high"] and np.isfinite(row["mean_intensity"])
    assert row["area_sd"] > plain().table["area_sd"][5]


def test_two_labels_on_one_object():
    labels = ROUGH.copy()
    labels[:, 101:][labels[:, 101:] == 6] = 7
    result = rt.refine_labels(IMAGE, labels)
    assert_the_rest_are_right(result)
    assert result.ids.tolist() == [1, 2, 3, 4, 5, 6, 7] and deepest_overlap(result) < 0.25
    assert result.table["area"][5:].sum() == pytest.approx(AREAS[5], rel=0.15)
    assert set(result.review["id"][:2]) == {6, 7}
    assert not result.table["ok"][5:].all()


def test_the_same_start_twice():
    start = rt.Template.circle(CENTRES[0], 8)
    result = rt.refine_labels(IMAGE, [start, start])
    assert not result.verdict.ok and result.table["area"].sum() < 1.15 * AREAS[0]


def test_one_label_over_two_objects_is_doubted_or_holds_both():
    centres = [(30, 30), (30, 50.5)]
    image, labels = discs(centres, 9, (60, 80)), disc_labels(centres, 11, (60, 80)).clip(0, 1)
    row = rt.refine_labels(image, labels).table.iloc[0]
    assert not row["ok"] or row["area"] == pytest.approx(2 * np.pi * 81, rel=0.15)


@pytest.mark.parametrize("dtype", [np.uint8, bool, float])
def test_empty_labels_give_an_empty_table(dtype, tmp_path):
    result = rt.refine_labels(IMAGE, np.zeros(SHAPE, dtype))
    for own in (result, result.sample(), rt.load(result.save(tmp_path / "empty"))):
        assert own.table.empty and own.review.empty and own.events.empty and len(own.values()) == 0
        assert list(own.table) == list(plain().table) and own.verdict.ok and "Objects: 0" in repr(own)
        assert own.labels.shape == SHAPE and not own.labels.any()
    assert not result.sample().probability().any() and not result.sample().region()[1].any()


@pytest.mark.parametrize("offset", [(0, 0), (3, -2)])
def test_one_pixel_labels_grow_to_their_objects(offset):
    labels = np.zeros(SHAPE, np.uint8)
    labels[tuple(np.rint(CENTRES + offset).astype(int).T)] = np.arange(1, 7)
    np.testing.assert_allclose(rt.refine_labels(IMAGE, labels).table["area"], AREAS, rtol=0.03)


def test_a_one_pixel_label_in_a_volume():
    shape, spacing = (14, 30, 30), (2, 1, 1)
    labels = np.zeros(shape, np.uint8)
    labels[7, 15, 14] = 3
    result = rt.refine_labels(photograph(distances(shape, (13, 15, 15), spacing) - 8), labels, spacing)
    assert result.table["volume"][0] == pytest.approx(4 / 3 * np.pi * 8**3, rel=0.1)


@pytest.mark.parametrize("place", [np.s_[42, 42], np.s_[0, 0], np.s_[-1, -1], np.s_[41, 10:110]], ids=str)
def test_a_pixel_or_a_line_on_the_background_is_doubted(place):
    labels = ROUGH.copy()
    labels[place] = 9
    result = rt.refine_labels(IMAGE, labels)
    assert_the_rest_are_right(result)
    assert not result.table["ok"].iloc[-1] and (result.labels == 9).any()


def test_a_label_in_pieces_that_lie_apart_is_their_sum():
    result = rt.refine_labels(IMAGE, np.where(ROUGH == 6, 1, ROUGH))
    row = result.table.iloc[0]
    assert result.table["pieces"].tolist() == [2, 1, 1, 1, 1]
    assert row["area"] == pytest.approx(AREAS[[0, 5]].sum(), rel=0.02)
    np.testing.assert_allclose(centroids(result.table)[0], np.average(CENTRES[::5], 0, AREAS[::5]), atol=1)
    assert result.labels[21, 21] == result.labels[63, 101] == 1 and result.labels[42, 61] == 0
    vertices, cells = result.outline(1)
    assert abs(np.linalg.det(vertices[cells]).sum()) / 2 == pytest.approx(row["area"], rel=0.01)


def test_cracks_holes_and_specks_in_a_label_do_not_count():
    labels = ROUGH.copy()
    labels[22, :40] = labels[19:25, 57:63] = 0
    labels[42, 42] = labels[80, 3] = 3
    table = rt.refine_labels(IMAGE, labels).table
    assert (table["pieces"] == 1).all()
    np.testing.assert_allclose(table["area"], AREAS, rtol=0.03)


@pytest.mark.parametrize(
    ("dtype", "first"), [("u4", 4_000_000_000), ("i8", 2**62), ("u8", 2**63 - 7), ("f8", 10**12), ("u1", 249)]
)
def test_large_ids_are_kept(dtype, first, tmp_path):
    ids = [first + k for k in (6, 1, 5, 2, 4, 3)]
    lookup = np.array([0, *ids], dtype)
    result = rt.load(rt.refine_labels(IMAGE, lookup[ROUGH]).save(tmp_path / "large"))
    assert result.table["id"].tolist() == result.ids.tolist() == sorted(ids)
    np.testing.assert_array_equal(result.labels, lookup[plain().labels])
    assert result.refit(ids[0]).reject(ids[1]).ids.tolist() == sorted(ids)[1:]


def test_the_pieces_of_a_boolean_mask_are_numbered():
    result = rt.refine_labels(IMAGE, ROUGH > 0)
    assert result.ids.tolist() == [1, 2, 3, 4, 5, 6] and result.labels.dtype.kind == "i"
    np.testing.assert_array_equal(result.labels > 0, plain().labels > 0)


def test_a_mask_of_255s_is_one_object_and_says_so():
    result = rt.refine_labels(IMAGE, np.uint8(255) * (ROUGH > 0))
    assert result.table["pieces"].tolist() == [6] and "labels > 0" in str(result.verdict)


def test_whole_numbers_may_be_floats():
    assert_same_outlines(rt.refine_labels(IMAGE, ROUGH.astype(np.float32)), plain(), 0)


def test_a_c_shaped_label_stays_one():
    offsets = np.moveaxis(np.indices((72, 72)), 0, -1) @ [1, 1j] - (35.3 + 36.4j)
    distance = abs(offsets - 17 * np.exp(1j * np.angle(offsets).clip(-2.3, 2.3))) - 6
    result = rt.refine_labels(photograph(distance), np.roll(distance < -1, 1, 0))
    assert dice(result.labels > 0, distance < 0) > 0.97 and result.verdict.ok


def test_a_ring_label_is_a_ring_or_its_filled_wall():
    middle = distances((72, 72), (35.3, 36.4))
    distance = abs(middle - 16) - 6
    found = rt.refine_labels(photograph(distance), distance < -1).labels > 0
    assert max(dice(found, distance < 0), dice(found, middle < 22)) > 0.97


def test_a_nucleus_inside_a_ring_of_cytoplasm_keeps_its_pixels():
    middle = distances((72, 72), (35.3, 36.4))
    image = photograph(middle - 22) + photograph(middle - 9, seed=1)
    for inner, outer in ((1, 2), (2, 1)):
        result = rt.refine_labels(image, np.where(middle < 8, inner, outer * (middle < 21)))
        assert dice(result.labels == inner, middle < 9) > 0.9 or not result.verdict.ok
        assert set(np.unique(result.labels)) == {0, 1, 2}


def test_a_long_thin_object():
    rows, columns = np.indices((40, 120))
    distance = np.hypot(rows - 19.6, columns - columns.clip(20, 100)) - 4
    result = rt.refine_labels(photograph(distance), distance < -1)
    assert dice(result.labels > 0, distance < 0) > 0.95


def test_objects_at_the_border_and_in_a_corner():
    centres, shape = [(2, 30), (1, 1), (30, 61), (45, 20), (24, 30)], (48, 60)
    result = rt.refine_labels(discs(centres, 9, shape), disc_labels(centres, 8, shape))
    truth = disc_labels(centres, 9, shape)
    assert min(dice(result.labels == label, truth == label) for label in range(1, 6)) > 0.93
    assert result.table["at_border"].tolist() == [True, True, True, True, False]


def test_a_label_that_fills_the_image():
    assert not rt.refine_labels(discs([], [], (30, 30)), np.ones((30, 30), int)).verdict.ok


@pytest.mark.parametrize("shape", [(1, 1), (2, 2), (1, 9), (3, 3), (5, 4), (2, 2, 2), (1, 6, 6)], ids=str)
def test_a_tiny_image_gives_a_doubt_or_a_clear_error(shape):
    labels = np.zeros(shape, int)
    labels.flat[labels.size // 2] = 1
    try:
        result = rt.refine_labels(np.random.default_rng(0).random(shape), labels)
    except rt.InputError as error:
        assert str(error).startswith(("image", "labels"))
    else:
        assert result.labels.shape == shape and len(result.table) == 1 and not result.verdict.ok


def test_an_image_barely_larger_than_its_object():
    centre, shape = [(6.6, 7.2)], (14, 15)
    table = rt.refine_labels(discs(centre, 4.5, shape), disc_labels(centre, 4, shape)).table
    assert table["area"][0] == pytest.approx(np.pi * 4.5**2, rel=0.1)
