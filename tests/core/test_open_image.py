"""Arrays and layers as grids and crops."""

from types import SimpleNamespace

import dask.array as da
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from napari.layers import Image
from scipy import ndimage

from napari_robust_templates import InputError
from napari_robust_templates.core.images import open_image
from napari_robust_templates.core.rays import sample_rays

STACK = np.arange(4 * 3 * 8 * 9, dtype=np.uint16).reshape(4, 3, 8, 9)
PLANE = STACK[0, 0]


def whole(source):
    return source.read(tuple(slice(0, size) for size in source.grid.shape))


def duck(data, scale, **extra):
    """What `open_image` needs of a layer, with no napari behind it."""
    ndim = len(scale)
    transform = {"translate": np.ones(ndim), "rotate": np.eye(ndim), "shear": [0], "affine": np.eye(ndim + 1)}
    names = {"units": ("mm",) * ndim, "axis_labels": "tzyx"[-ndim:]}
    return SimpleNamespace(
        data=data,
        ndim=ndim,
        scale=scale,
        data_to_world=lambda i: i * np.array(scale) + 1,
        **transform,
        **names,
        **extra,
    )


def test_an_array_with_spacing():
    source = open_image(PLANE, 2, (2, 0.5))
    assert source.grid.shape == (8, 9) and source.grid.spacing.tolist() == [2, 0.5]
    assert source.grid.to_world(np.array([3, 4])).tolist() == [6, 2]
    assert source.grid.to_index(np.array([6, 2])).tolist() == [3, 4]
    crop = source.read((slice(2, 5), slice(1, 3)))
    assert np.array_equal(crop, PLANE[None, 2:5, 1:3]) and crop.dtype == np.uint16
    assert open_image(PLANE.tolist(), 2).grid.unit == "pixel" != source.grid.unit


@given(st.permutations(range(4)), st.booleans())
def test_time_and_channels_may_be_any_axes(order, negative):
    time_axis, channel_axis = (order.index(axis) - 4 * negative for axis in (0, 1))
    source = open_image(STACK.transpose(order), 2, None, channel_axis, [2, 0, -1], time_axis, -2)
    expected = STACK[2, [2, 0]]
    assert np.array_equal(whole(source), expected if order.index(2) < order.index(3) else expected.mT)
    assert source.grid.axes == tuple(sorted([order.index(2), order.index(3)]))


def test_planes_and_channels():
    assert np.array_equal(whole(open_image(STACK, 2, plane={0: 1, 2: 5})), STACK[None, 1, :, 5])
    assert np.array_equal(whole(open_image(STACK, 3, channel_axis=0)), STACK)
    assert np.array_equal(whole(open_image(STACK, 3, channel_axis=0, channels=2)), STACK[2:3])


def test_masked_pixels_are_missing():
    assert np.array_equal(np.isnan(whole(open_image(np.ma.masked_less(PLANE, 5), 2))[0]), PLANE < 5)


def test_a_window_is_widened_to_pixels_and_cut_to_the_image():
    grid = open_image(PLANE, 2).grid
    window = grid.window(np.array([1.5, -1e30]), np.array([3.2, 1e30]))
    assert window == (slice(1, 5), slice(0, 9))
    assert np.array_equal(grid.embed(PLANE[window], window), PLANE * np.isin(range(8), [1, 2, 3, 4])[:, None])
    for shift in (-50, 50):
        assert PLANE[grid.window(np.full(2, shift), np.full(2, shift + 5))].size == 0


def test_dask_reads_only_the_window():
    read = []

    def block(block_id=None):
        read.append(block_id)
        return np.full((1, 1000, 1000), block_id[2], np.uint8)

    image = da.map_blocks(
        block, chunks=((1,) * 3, (1000,) * 20, (1000,) * 20), meta=np.zeros((0, 0, 0), np.uint8)
    )
    source = open_image(image, 2, time_axis=0, frame=1)
    assert not read
    assert source.read((slice(5000, 5001), slice(7999, 8001))).tolist() == [[[7, 8]]]
    assert sorted(read) == [(1, 5, 7), (1, 5, 8)]


def test_a_layer_is_known_by_duck_typing():
    source = open_image(duck(STACK[0], (5, 2, 3), metadata={"time_axis": 0}), 2, frame=2)
    assert np.array_equal(whole(source), STACK[0, 2:]) and source.grid.unit == "mm"
    assert source.grid.to_world(np.array([1, 1])).tolist() == [3, 4]


@pytest.mark.parametrize("axis", [0, -3])
def test_a_recorded_time_axis_may_be_fixed_as_a_plane(axis):
    layer = duck(STACK[0], (5, 2, 3), metadata={"time_axis": 0})
    assert np.array_equal(whole(open_image(layer, 2, plane={axis: 2})), STACK[0, 2:])


@pytest.mark.parametrize(
    "transform",
    [
        {"scale": (2, 0.5), "translate": (7, -3), "rotate": 25},
        {"scale": (-1, 1), "shear": [0.4]},
        {"scale": (2, 3), "affine": [[0, 1, 5], [2, 0.3, 1], [0, 0, 1]]},
        {"scale": (1e-7, 2e-7), "translate": (0.03, 0.05)},
    ],
)
def test_a_layers_grid_is_its_own_transform(transform):
    layer, index = Image(PLANE, **transform), np.array([7000.5, 3000.25])
    grid = open_image(layer, 2).grid
    np.testing.assert_allclose(grid.to_index(np.array(layer.data_to_world(index))), index, atol=1e-5, rtol=0)
    np.testing.assert_allclose(Image(PLANE, **grid.placement).data_to_world(index), grid.to_world(index))
    mirrored = np.linalg.det([np.subtract(layer.data_to_world(i), grid.origin) for i in np.eye(2)]) < 0
    assert grid.index_cells(np.array([[0, 1]])).tolist() == [[1, 0] if mirrored else [0, 1]]


def test_mixed_units_give_true_lengths():
    grid = open_image(Image(STACK[0], scale=(2, 500, 250), units=("um", "nm", "nm")), 3).grid
    assert grid.unit == "nanometer" and grid.spacing == pytest.approx([2000, 500, 250])
    np.testing.assert_allclose(grid.to_world(np.ones(3)), [2, 500, 250])


def test_a_tilted_slice_keeps_its_true_spacing():
    layer = Image(STACK[0], scale=(3, 2, 0.5), rotate=(20, 30, 10), translate=(1, 2, 3))
    grid = open_image(layer, 2, plane={0: 2}).grid
    assert grid.spacing == pytest.approx([2, 0.5])
    np.testing.assert_allclose(grid.to_world(np.array([4, 5])), layer.data_to_world((2, 4, 5))[1:])


def test_a_time_lapse_layer_may_have_seconds_on_its_first_axis():
    layer = Image(STACK[0], scale=(30, 2, 0.5), units=("s", "um", "um"))
    assert open_image(layer, 2, time_axis=0, frame=1).grid.spacing == pytest.approx([2, 0.5])


def test_a_multiscale_layer_is_read_at_full_resolution():
    source = open_image(Image([PLANE, PLANE[::2, ::2]], multiscale=True, scale=(2, 2)), 2)
    assert np.array_equal(whole(source)[0], PLANE) and source.grid.spacing.tolist() == [2, 2]


def test_an_rgba_layer_gives_its_colours_without_alpha():
    data = np.random.default_rng(0).integers(256, size=(2, 8, 9, 4), dtype=np.uint8)
    layer = Image(data, rgb=True, scale=(1, 2, 3))
    source = open_image(layer, 2, plane={0: 1})
    assert np.array_equal(whole(source), np.moveaxis(data[1, ..., :3], -1, 0))
    assert source.grid.spacing.tolist() == [2, 3]
    assert np.array_equal(whole(open_image(layer, 3, channels=1))[0], data[..., 1])


def test_a_list_of_layers_are_channels():
    assert np.array_equal(whole(open_image([duck(plane, (2, 3)) for plane in STACK[0]], 2)), STACK[0])


def test_channels_turned_alike_but_for_rounding_are_aligned():
    layers = [Image(PLANE, rotate=90), Image(PLANE, rotate=[[0, -1], [1, 0]])]
    assert whole(open_image(layers, 2)).shape == (2, 8, 9)


BAD = {
    "array or a layer": lambda: open_image("cells.tif", 2),
    "regular array": lambda: open_image([[1, 2], [3]], 2),
    "real numbers": lambda: open_image(PLANE * 1j, 2),
    "has 4 spatial dimensions": lambda: open_image(STACK, 3),
    "has 2 spatial dimensions": lambda: open_image(PLANE, 3),
    "at least 2 pixels": lambda: open_image(PLANE[:1], 2),
    "spacing must be greater": lambda: open_image(PLANE, 2, (1, 0)),
    "spacing must be finite": lambda: open_image(PLANE, 2, np.nan),
    "spacing must be one number or 2": lambda: open_image(PLANE, 2, (1, 1, 1)),
    "spacing cannot be given": lambda: open_image(duck(PLANE, (1, 1)), 2, 2),
    "spacing is zero": lambda: open_image(duck(PLANE, (1, 0)), 2),
    "not finite": lambda: open_image(duck(PLANE, (1, np.nan)), 2),
    "no known spacing": lambda: open_image(Image(STACK[0], units=("pixel", "um", "um")), 3),
    "needs channel_axis": lambda: open_image(PLANE, 2, channels=0),
    "channels must be less than 3": lambda: open_image(STACK[0], 2, channel_axis=0, channels=[3]),
    "channels must be a whole": lambda: open_image(STACK[0], 2, channel_axis=0, channels="red"),
    "channels; got 0": lambda: open_image(STACK[0], 2, channel_axis=0, channels=[]),
    "channels; got 40": lambda: open_image(np.zeros((40, 4, 4)), 2, channel_axis=0),
    "channel_axis must be less": lambda: open_image(STACK[0], 2, channel_axis=3),
    "movie of 3 frames": lambda: open_image(duck(STACK[0], (1, 1, 1), time_axis=0), 2),
    "leave frame out": lambda: open_image(PLANE, 2, frame=0),
    "number of a slice.* from 0 to 2; got 1.5": lambda: open_image(STACK[0], 2, plane={0: 1.5}),
    "rt.read_image": lambda: open_image("cells.tif", 2),
    "pass image.data with spacing": lambda: open_image(duck(PLANE, (1, 1)), 2, 2),
    "set the layer's scale": lambda: open_image(Image(PLANE), 2, 2),
    "go together": lambda: open_image(STACK[0], 2, time_axis=0),
    "which axis is time": lambda: open_image(STACK[0], 2, frame=0),
    "frame must be less": lambda: open_image(STACK[0], 2, time_axis=0, frame=3),
    "frame must be a whole": lambda: open_image(STACK[0], 2, time_axis=0, frame=0.5),
    "named twice": lambda: open_image(STACK, 2, channel_axis=-4, time_axis=0, frame=0),
    "plane must map": lambda: open_image(STACK[0], 2, plane=1),
    "plane's index": lambda: open_image(STACK[0], 2, plane={0: 9}),
    "share one shape": lambda: open_image([duck(PLANE, (1, 1)), duck(PLANE[1:], (1, 1))], 2),
    "scale and position": lambda: open_image([Image(PLANE, scale=(s, s)) for s in (1e-9, 2e-9)], 2),
    "at most 16 channels": lambda: open_image([duck(PLANE, (1, 1))] * 17, 2),
    "too large": lambda: whole(open_image(np.broadcast_to(0, (10**5, 10**5)), 2)),
}


@pytest.mark.parametrize("message", BAD)
def test_bad_input_is_named(message):
    with pytest.raises(InputError, match=message):
        BAD[message]()


@given(st.integers(0, 2**32 - 1), st.sampled_from([1, 6]))
def test_rays_interpolate_linearly_and_average_by_group(seed, depth):
    rng, last = np.random.default_rng(seed), np.array([depth - 1, 7, 8])
    pixels, (starts, ends) = rng.random((depth, 8, 9), np.float32), rng.random((2, 6, 3)) * last
    expected = ndimage.map_coordinates(pixels, np.linspace(starts, ends, 5).T, order=1)
    found = sample_rays(pixels, starts, (ends - starts) / 4, 5, np.arange(6) // 2, 3)
    np.testing.assert_allclose(found, expected.reshape(3, 2, 5).mean(1), atol=1e-6)


def test_gaps_and_borders_make_no_edge_along_a_ray():
    pixels = np.tile(np.array([1, 2, np.nan, 4, 5], np.float32), (1, 2, 1))
    starts, strides = np.array([[0, 1, -2.0], [0, 9, 0]]), np.array([[0, 0, 1.0]] * 2)
    found = sample_rays(pixels, starts, strides, 9, np.arange(2), 2)
    np.testing.assert_array_equal(found, [[1, 1, 1, 2, 2, 4, 5, 5, 5], [np.nan] * 9])
