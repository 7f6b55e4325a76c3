"""What must not change the result, and the many ways to give an image and its starts."""

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from known_fields import AREAS, CENTRES, IMAGE, RADII, ROUGH, assert_same_outlines, centroids, discs, plain
from napari.layers import Image, Labels, Points, Shapes

import napari_robust_templates as rt

SMALLER = discs(radii=RADII - 1, seed=1)
SAME_PIXELS = {
    "uint8": lambda image: image.astype("u1"),
    "big-endian": lambda image: image.astype(">u2"),
    "float16": lambda image: image.astype("f2"),
    "signed": lambda image: (250 * (image - 150)).astype("i2"),
    "tiny gain": lambda image: 1e-9 * image,
    "vast gain": lambda image: 1e9 * image,
    "offset": lambda image: image - 1e6,
    "inverted": lambda image: 255 - image,
}


@pytest.mark.parametrize("name", SAME_PIXELS)
def test_dtype_gain_and_offset(name):
    result = rt.refine_labels(SAME_PIXELS[name](IMAGE), ROUGH)
    assert_same_outlines(result, plain())
    np.testing.assert_allclose(result.table["area_sd"], plain().table["area_sd"], rtol=0.05)


@pytest.mark.parametrize(
    "stored",
    [np.asfortranarray, lambda a: np.repeat(a, 2, 1)[:, ::2], lambda a: da.from_array(a, chunks=(30, 50))],
    ids=["Fortran", "strided", "dask"],
)
def test_how_the_arrays_are_stored(stored):
    assert_same_outlines(rt.refine_labels(stored(IMAGE), stored(ROUGH)), plain(), 1e-6)


@pytest.mark.parametrize("unit", [1e-7, 0.325, 1e5])
def test_unit_of_length(unit):
    result = rt.refine_labels(IMAGE, ROUGH, unit)
    for name, power in {
        "area": 2,
        "perimeter": 1,
        "centroid_x": 1,
        "elongation": 0,
        "mean_intensity": 0,
    }.items():
        np.testing.assert_allclose(result.table[name] / unit**power, plain().table[name], rtol=1e-3)
        np.testing.assert_allclose(
            result.table[f"{name}_sd"] / unit**power, plain().table[f"{name}_sd"], rtol=0.05
        )
    np.testing.assert_allclose(result.table["confidence"], plain().table["confidence"], atol=0.01)


@pytest.mark.parametrize("turn", [np.flipud, np.fliplr, np.transpose])
def test_flips(turn):
    result = rt.refine_labels(turn(IMAGE), turn(ROUGH))
    np.testing.assert_allclose(result.table["area"], plain().table["area"], rtol=0.005)
    assert (turn(result.labels) != plain().labels).sum() <= 12


def test_a_second_run_is_identical_and_no_input_is_changed():
    image, labels = IMAGE.astype(np.float32), ROUGH.copy()
    result = rt.refine_labels(image, labels)
    result.pin(1, CENTRES[0] + 7).reject(2).labels[:] = 0
    np.testing.assert_array_equal(image, IMAGE)
    np.testing.assert_array_equal(labels, ROUGH)
    again = rt.refine_labels(image, labels)
    image[:], labels[:] = 0, 0  # a result keeps its own pixels
    pd.testing.assert_frame_equal(result.refit(1).table, again.refit(1).table, check_exact=True)
    assert result.refit(1).verdict.ok


@pytest.mark.parametrize("scale", [(0.5, 0.5), (-0.5, 0.5), (-2, -2)], ids=str)
def test_a_layers_frame_is_the_tables(scale):
    frame = {"scale": scale, "translate": (1000, -40), "units": "um"}
    result = rt.refine_labels(Image(IMAGE, **frame), Labels(ROUGH, **frame))
    np.testing.assert_allclose(result.table["area"], AREAS * scale[1] ** 2, rtol=0.02)
    np.testing.assert_allclose((centroids(result.table) - (1000, -40)) / scale, CENTRES, atol=0.12)
    assert (result.labels != plain().labels).sum() <= 12 and result.units["area"].endswith("meter^2")
    point = (CENTRES[0] + (0, 11)) * scale + (1000, -40)
    assert np.linalg.norm(result.pin(1, point).outline(1)[0] - point, axis=1).min() < abs(scale[0])


def test_a_turned_layer():
    layer = Image(IMAGE, rotate=30, translate=(5, 7))
    result = rt.refine_labels(layer, ROUGH)
    np.testing.assert_allclose(centroids(result.table), [layer.data_to_world(c) for c in CENTRES], atol=0.15)
    assert (result.labels != plain().labels).sum() <= 12


def test_oblong_pixels():
    table = rt.refine_labels(IMAGE[::2], ROUGH[::2], (2, 1)).table
    np.testing.assert_allclose(table["area"], AREAS, rtol=0.03)
    np.testing.assert_allclose(centroids(table), CENTRES, atol=0.2)


@pytest.mark.parametrize(
    ("image", "labels", "axes"),
    [
        (np.stack([SMALLER, IMAGE]), ROUGH, {"time_axis": 0, "frame": 1}),
        (np.stack([IMAGE, SMALLER], -1), np.stack([ROUGH, 0 * ROUGH], -1), {"time_axis": -1, "frame": -2}),
        (np.stack([SMALLER, IMAGE], 1), ROUGH, {"plane": {1: 1}}),
        (np.stack([SMALLER, IMAGE]), np.stack([0 * ROUGH, ROUGH]), {"plane": {0: 1}}),
        (np.stack([SMALLER, IMAGE], -1), ROUGH, {"channel_axis": -1, "channels": 1}),
        (np.stack([IMAGE, SMALLER]), np.stack([0 * ROUGH, ROUGH]), {"channel_axis": 0, "channels": [0]}),
    ],
    ids=["frame", "time last", "slice", "labelled slice", "channel", "painted on another channel"],
)
def test_the_named_part_of_the_image_is_fitted(image, labels, axes):
    result = rt.refine_labels(image, labels, **axes)
    np.testing.assert_array_equal(result.labels, plain().labels)
    assert result.reject(1).refit(2).verdict.ok


def test_a_colour_layer_and_a_list_of_layers_are_channels():
    colours = np.stack([IMAGE, discs(seed=1), 0 * IMAGE], -1).astype(np.uint8)
    for image in (Image(colours, rgb=True), [Image(colours[..., k]) for k in range(3)]):
        table = rt.refine_labels(image, Labels(ROUGH)).table
        np.testing.assert_allclose(table["area"], AREAS, rtol=0.02)
        assert table["ok"].all() and (table["mean_intensity_2"] == 0).all()


@pytest.mark.parametrize("axis", [0, 2])
def test_labels_of_every_frame_are_refined_frame_by_frame(axis):
    movie, labels = np.stack([IMAGE, IMAGE, SMALLER], axis), np.stack([ROUGH, 0 * ROUGH, ROUGH], axis)
    result = rt.refine_labels(movie, labels, time_axis=axis, frame_times=30)
    areas = result.table.pivot(index="time", columns="id", values="area")
    assert areas.index.tolist() == [0, 60] and result.labels.shape == labels.shape
    np.testing.assert_allclose(areas, [AREAS, np.pi * (RADII - 1) ** 2], rtol=0.03)
    assert not result.labels.take(1, axis).any()


@pytest.mark.parametrize(
    "starts",
    [
        lambda **_: [rt.Template.circle(2 * centre + 1, 16) for centre in CENTRES],
        lambda **frame: Points(CENTRES + 1, size=16, **frame),
        lambda **frame: Shapes([np.array([c, (8, 8)]) for c in CENTRES], shape_type="ellipse", **frame),
    ],
    ids=["templates", "Points", "Shapes"],
)
def test_drawn_starts_are_numbered_from_one(starts):
    table = rt.refine_labels(Image(IMAGE, scale=(2, 2)), starts(scale=(2, 2))).table
    assert table["id"].tolist() == [1, 2, 3, 4, 5, 6]
    np.testing.assert_allclose(table["area"], 4 * AREAS, rtol=0.02)


def test_only_the_points_of_the_frame_are_starts():
    points = Points([(0, *CENTRES[0]), (1, *CENTRES[3])], size=16)
    table = rt.refine_labels(Image(np.stack([SMALLER, IMAGE])), points, time_axis=0, frame=1).table
    assert table["frame"].tolist() == [1] and table["area"][0] == pytest.approx(AREAS[3], rel=0.02)


def test_only_the_chunks_near_objects_are_computed():
    tile, computed = np.pad(IMAGE, ((200, 216), (200, 176)), "edge"), set()

    def chunk(block_id):
        computed.add(block_id)
        return tile

    image = da.map_blocks(chunk, chunks=((500,) * 20,) * 2, meta=np.zeros((0, 0)))
    starts = [rt.Template.circle(CENTRES[0] + corner, 8) for corner in ((200, 200), (9700, 7200))]
    result = rt.refine_labels(image, starts)
    np.testing.assert_allclose(result.table["area"], AREAS[0], rtol=0.02)
    assert computed == {(0, 0), (19, 14)}
