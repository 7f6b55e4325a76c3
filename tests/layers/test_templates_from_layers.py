import dask.array as da
import numpy as np
import pytest
from napari.layers import Image, Labels, Points, Shapes, Surface
from numpy.testing import assert_allclose

import napari_robust_templates as rt
from napari_robust_templates.shapes.from_layers import template_from_layer
from napari_robust_templates.shapes.measures import moments

BOX = np.array([[10.0, 20], [10, 50], [30, 50], [30, 20]])
TRANSFORMS = {
    "plain": {},
    "turned": {"scale": (2, 0.5), "translate": (7, -3), "rotate": 30},
    "mirrored": {"scale": (-2, 1)},
    "affine": {"affine": np.array([[1, 0.4, 5], [0, 1.5, 2], [0, 0, 1]])},
}


def size(template):
    """Signed, so that a template facing inwards shows."""
    return float(moments(template.vertices, template.cells).size)


def pixel_size(layer):
    origin = np.array(layer.data_to_world(np.zeros(layer.ndim)))
    return abs(np.linalg.det([layer.data_to_world(step) - origin for step in np.eye(layer.ndim)]))


def disc(shape, centre, radius):
    return np.linalg.norm(np.moveaxis(np.indices(shape), 0, -1) - centre, axis=-1) < radius


@pytest.mark.parametrize("transform", TRANSFORMS.values(), ids=TRANSFORMS)
@pytest.mark.parametrize(("kind", "area"), [("ellipse", 150 * np.pi), ("rectangle", 600), ("polygon", 600)])
def test_a_shape_keeps_its_place_and_area(kind, area, transform):
    layer = Shapes([BOX], shape_type=kind, **transform)
    template = template_from_layer(layer)
    assert_allclose(template.centre, layer.data_to_world((20, 35)))
    assert size(template) == pytest.approx(area * pixel_size(layer), rel=1e-3)


def test_a_path_must_be_closed_and_a_line_is_refused():
    layer = Shapes([np.vstack([BOX, BOX[0] + (1, 0)]), BOX[:3], BOX[:2]], shape_type=["path", "path", "line"])
    assert size(template_from_layer(layer, 0)) == pytest.approx(600)
    with pytest.raises(rt.InputError, match="path 1 is open"):
        template_from_layer(layer, 1)
    with pytest.raises(rt.InputError, match="shape 2 is a line"):
        template_from_layer(layer, 2)


def test_the_selected_shape_is_taken_and_otherwise_the_last():
    layer = Shapes([BOX, BOX + 100], shape_type="rectangle")
    layer.selected_data = set()
    assert_allclose(template_from_layer(layer).centre, (120, 135))
    layer.selected_data = {0}
    assert_allclose(template_from_layer(layer).centre, (20, 35))


def test_a_shape_in_one_slice_of_a_stack_is_flat():
    layer = Shapes([np.insert(BOX, 0, 4, axis=1)], shape_type="ellipse", scale=(3, 1, 2))
    assert_allclose(template_from_layer(layer, plane={0: 4}).centre, (20, 70))
    assert template_from_layer(layer).ndim == 2
    with pytest.raises(rt.InputError, match="does not lie in the plane"):
        template_from_layer(layer, plane={1: 20})


def test_a_point_is_a_ball_of_the_size_that_napari_draws():
    layer = Points([[4, 20, 30]], size=10, scale=(3, 0.5, 0.5))
    sphere, circle = template_from_layer(layer), template_from_layer(layer, plane={0: 4})
    assert_allclose(sphere.centre, (12, 10, 15))
    assert_allclose(circle.centre, (10, 15))
    assert_allclose([sphere.radius, circle.radius], 2.5)


def test_the_images_units_are_taken_and_its_time_axis_left_out():
    image = Image(np.zeros((3, 8, 8)), units=("s", "um", "um"), metadata={"time_axis": 0})
    layer = Points([[1, 0.02, 0.03]], size=0.01, units=("s", "mm", "mm"))
    template = template_from_layer(layer, like=[image, image])
    assert_allclose(template.centre, (20, 30))
    assert template.radius == pytest.approx(5)


@pytest.mark.parametrize("transform", TRANSFORMS.values(), ids=TRANSFORMS)
def test_a_label_keeps_its_place_and_area(transform):
    data = 7 * disc((60, 80), (20, 50), 12) + 2 * disc((60, 80), (45, 15), 8)
    data[20:24, 50:70] = 7
    layer = Labels(data, **transform)
    template = template_from_layer(layer, 7)
    assert_allclose(template.centre, layer.data_to_world(np.argwhere(data == 7).mean(0)), atol=0.2)
    assert size(template) == pytest.approx((data == 7).sum() * pixel_size(layer), rel=0.02)


def test_the_only_label_is_found_and_a_missing_one_is_named():
    layer = Labels(255 * disc((40, 40), (20, 20), 9))
    assert_allclose(template_from_layer(layer).centre, (20, 20), atol=1e-3)
    with pytest.raises(rt.InputError, match=r"label 3 is not there.*255"):
        template_from_layer(layer, 3)


def test_a_label_in_several_frames_needs_a_plane():
    data = np.array([disc((40, 40), (20, 12 + 5 * t), 7) for t in range(3)], np.uint8)
    image = Image(np.zeros((4, 40, 40)), metadata={"time_axis": 0})
    layer = Labels(data, translate=(1, 0, 0))
    assert_allclose(template_from_layer(layer, like=image, plane={0: 2}).centre, (20, 17), atol=1e-3)
    with pytest.raises(rt.InputError, match="several frames"):
        template_from_layer(layer, like=image)
    with pytest.raises(rt.InputError, match="no labels in this plane"):
        template_from_layer(layer, like=image, plane={0: 0})


def test_multiscale_labels_are_read_only_round_the_label():
    data = disc((512, 512), (100, 90), 20).astype(np.uint8)
    data[101:103, 90:170] = 1  # too thin for the coarse level
    read = set()

    def note(block, block_id=None):
        read.add(block_id)
        return block

    finest = da.from_array(data, chunks=64).map_blocks(note, meta=data[:0, :0])
    layer = Labels([finest, data[::8, ::8]], multiscale=True)
    read.clear()
    assert template_from_layer(layer).vertices[:, 1].max() == pytest.approx(169.5, abs=0.5)
    assert 0 < len(read) <= 16


def test_a_surface_follows_its_layer_and_can_give_one_frame_or_piece():
    ball = rt.Template.sphere((10, 10, 10), 4)
    layer = Surface((ball.vertices, ball.cells), scale=(2, -1, 1))
    assert size(template_from_layer(layer)) == pytest.approx(2 * size(ball))
    faces = np.vstack([ball.cells, ball.cells + len(ball.vertices)])
    pair = Surface((np.vstack([ball.vertices, ball.vertices + 20]), faces))
    assert_allclose(template_from_layer(pair, 1).centre, (30, 30, 30))
    moving = Surface((np.vstack([np.insert(ball.vertices + t, 0, t, axis=1) for t in (0, 1)]), faces))
    assert_allclose(template_from_layer(moving, plane={0: 1}).centre, (11, 11, 11))
    with pytest.raises(rt.InputError, match="several frames"):
        template_from_layer(moving)


@pytest.mark.parametrize(
    ("make", "item", "message"),
    [
        (Shapes, None, "empty"),
        (lambda: Points([[1, 2]]), 1, "item must be less than 1"),
        (
            lambda: Image(np.zeros((4, 4))),
            None,
            "must be a Shapes, Points, Labels or Surface.*Template.*image comes first",
        ),
    ],
)
def test_a_layer_without_a_template_is_refused(make, item, message):
    with pytest.raises(rt.InputError, match=message):
        template_from_layer(make(), item)


def test_points_in_world_coordinates_are_picked_by_the_images_slices():
    from napari.layers import Image, Points

    image = Image(np.zeros((9, 20, 20)), scale=(0.2, 1, 1))
    points = Points([(0.6, 1, 1), (0.8, 2, 2), (0.8, 9, 3), (0.8, 4, 9), (1.0, 5, 5)])
    template = rt.template_from_layer(points, kind="landmarks", like=image, plane={0: 4})
    np.testing.assert_allclose(template.vertices, [(2, 2), (9, 3), (4, 9)], atol=1e-9)
