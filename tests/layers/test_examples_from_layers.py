"""Traced stacks and pairs of layers as examples, and a model as layers."""

import numpy as np
import pytest
from napari.layers import Image, Labels, Points, Shapes

import napari_robust_templates as rt
from napari_robust_templates.layers import layer_data
from napari_robust_templates.plots.overviews import overview
from napari_robust_templates.trained.example_set import all_pixels

STACK = np.arange(4.0)[:, None, None] * np.ones((20, 24))
PLACED = {"scale": (5, 2, 3), "translate": (50, 10, 30), "units": ("pixel", "um", "um")}
SQUARE = np.array([[2, 2], [2, 16], [16, 16], [16, 2]])


def masks():
    labels = np.zeros(STACK.shape, np.uint8)
    labels[[0, 2], 4:10, 6:12] = 1
    return labels


def on(number, points):
    return np.column_stack([np.full(len(points), number), points])


@pytest.mark.parametrize(
    "tracings",
    [
        lambda: Labels(masks(), **PLACED),
        lambda: Labels(masks()),
        lambda: Labels(masks()[:3, 2:, 4:], **PLACED | {"translate": (50, 14, 42)}),
        lambda: Labels(masks(), scale=(5, 2e3, 3e3), translate=(50, 1e4, 3e4), units=("pixel", "nm", "nm")),
        lambda: Labels(np.pad(masks(), [(0, 0), (0, 3), (5, 0)]), **PLACED | {"translate": (50, 10, 15)}),
    ],
)
def test_labels_land_on_the_pixels_of_their_image(tracings):
    examples = rt.examples_from_layers(Image(STACK, **PLACED), tracings())
    assert (examples.names, examples.note) == (["0", "2"], "Skipped the untraced slices 1, 3.")
    assert all_pixels(examples.images[1]).max() == 2
    assert np.array_equal(all_pixels(examples.shapes[1])[0], masks()[2])
    assert np.allclose(examples.shapes[1].grid.to_world(np.ones(2)), (12, 33))


def test_points_are_landmarks_in_the_unit_of_the_image():
    points = np.vstack([on(60, 1000 * SQUARE), on(50, 2000 * SQUARE)])
    examples = rt.examples_from_layers(Image(STACK, **PLACED), Points(points, units=("pixel", "nm", "nm")))
    assert (examples.kind, examples.names) == ("landmarks", ["0", "2"])
    assert np.allclose(examples.shapes, [2 * SQUARE, SQUARE])
    alone = rt.examples_from_layers(None, Points(points, scale=(1, 1, 1e-3), units=("pixel", "nm", "um")))
    assert alone.images is None and np.allclose(alone.shapes, examples.shapes)


@pytest.mark.parametrize("axis", [0, 1])
def test_tracings_may_have_the_channel_axis_or_not(axis):
    image = Image(np.stack([STACK, -STACK], axis))
    for labels in (masks(), np.stack([0 * masks(), masks()], axis)):
        examples = rt.examples_from_layers(image, Labels(labels), channel_axis=axis)
        assert all_pixels(examples.images[1])[:, 0, 0].tolist() == [2, -2]
        assert np.array_equal(all_pixels(examples.shapes[1])[0], masks()[2])


def test_polygons_are_walls_and_paths_are_curves():
    image, rings = Image(STACK, **PLACED), [on(1, SQUARE), on(1, SQUARE / 2 + 4), on(3, SQUARE)]
    outlines = rt.examples_from_layers(image, Shapes(rings, shape_type="polygon", **PLACED))
    assert (outlines.kind, outlines.names) == ("outlines", ["1", "3"])
    assert np.allclose([np.pi * shape.radius**2 / 6 for shape in outlines.shapes], [196 - 49, 196])
    curves = rt.examples_from_layers(image, Shapes(rings[1:], shape_type="path", **PLACED))
    assert curves.kind == "curves" and np.allclose(curves.shapes[1], SQUARE * (2, 3) + (10, 30))
    for kinds, message in (("path", "slice 1 has 2 paths"), (["polygon", "polygon", "path"], "shape 2 is")):
        with pytest.raises(rt.InputError, match=message):
            rt.examples_from_layers(image, Shapes(rings, shape_type=kinds, **PLACED))


def test_selected_layers_pair_by_name_or_else_in_order():
    a, b = Image(STACK[1], name="cell 1"), Image(STACK[2], name="cell 2")
    one, two = Image(masks()[0], name="cell 1 mask"), Labels(2 * masks()[0], name="Cell_2")
    plain = [Labels(one.data, name="Labels"), Labels(two.data, name="Labels [1]")]
    for layers in ([two, a, b, one], [a, b, *plain]):
        examples = rt.examples_from_layers(layers)
        assert examples.names == ["cell 1", "cell 2"]
        assert [all_pixels(mask).max() for mask in examples.shapes] == [1, 2]
    with pytest.raises(rt.InputError, match="'cell 2' has no tracing"):
        rt.examples_from_layers([a, b, one, Labels(two.data, name="cell 3 mask")])


@pytest.mark.parametrize(
    ("tracings", "message"),
    [
        (lambda: Labels(0 * masks()), "no slice is traced"),
        (lambda: Labels(masks()[:2]), "only slice 0 is traced"),
        (lambda: Labels(masks()[:, :15]), "do not pair up"),
        (lambda: Labels(np.tile(masks(), (2, 1, 1))), "its slice 4 lies outside"),
        (lambda: Labels(masks()[0]), "it has 2 axes"),
        (lambda: Points(on(7, SQUARE)), "point 0 lies outside"),
        (lambda: masks(), "Give arrays straight to train_model"),
    ],
)
def test_tracings_that_do_not_suit_the_stack_are_explained(tracings, message):
    with pytest.raises(rt.InputError, match=message):
        rt.examples_from_layers(Image(STACK), tracings())


@pytest.mark.parametrize("ndim", [2, 3])
@pytest.mark.parametrize("given", [{}, {"joins": "open"}, {"kind": "curves"}])
def test_a_model_of_points_stands_left_of_the_images(ndim, given):
    path = np.linspace(0, 1, 6)[:, None] ** np.arange(1, ndim + 1)
    model = rt.train_model(np.random.default_rng(0).normal(30 * path, 1, (6, 6, ndim)), **given)
    layers = layer_data(model)
    data, settings, _ = layers[-1]
    points = (data[:, 0] if data.ndim == 3 else data) * settings["scale"] + settings["translate"]
    assert (points[:, -1] < 0).all() and (points[:, :-1] > 0).all()
    assert any(len(settings["scale"]) == 2 for _, settings, _ in layers)  # so it shows in every slice
    assert overview(model, 0.95).estimate["examples"] == 6
