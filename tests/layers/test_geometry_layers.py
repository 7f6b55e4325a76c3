import numpy as np
import pytest
from napari.components import ViewerModel
from napari.layers import Image, Labels
from scipy import ndimage

import napari_robust_templates as rt
from napari_robust_templates.io.napari_results import read_results
from napari_robust_templates.layers.alignments import corrected_layer
from napari_robust_templates.layers.display import Display
from napari_robust_templates.layers.wires import band, wires

NOISE = 0.3


def points_on(kind, ndim):
    rng = np.random.default_rng(0)
    points = rng.normal(size=(80, ndim))
    if kind in ("line", "plane"):
        points[:, : ndim - 1 if kind == "line" else 1] = 0
    else:
        around = points[:, :2] if kind == "cylinder" else points
        around /= np.linalg.norm(around, axis=1, keepdims=True)
        points[:, 0] *= 1.6 if kind.startswith("ellips") else 1
    points = 20 * points @ np.linalg.qr(rng.normal(size=(ndim, ndim)))[0] + rng.normal(0, NOISE, points.shape)
    return 100 + np.vstack([points, rng.uniform(-40, 40, (20, ndim))])


def matches(ndim):
    rng = np.random.default_rng(0)
    source = rng.uniform(0, 100, (60, ndim))
    target = source + 7 + rng.normal(0, NOISE, source.shape)
    target[:12] = rng.uniform(0, 100, (12, ndim))
    return source, target


@pytest.mark.parametrize(
    ("kind", "ndim"),
    [
        ("line", 2),
        ("circle", 2),
        ("ellipse", 2),
        ("line", 3),
        ("plane", 3),
        ("ellipsoid", 3),
        ("cylinder", 3),
    ],
)
def test_a_shape_is_drawn_where_it_lies_within_its_band(kind, ndim):
    fit = rt.fit_primitive(points_on(kind, ndim), kind)
    places = wires(fit).reshape(-1, ndim)
    np.testing.assert_allclose(fit.distances(places), 0, atol=1e-6)
    assert (np.ptp(places, axis=0) > 0.85 * np.ptp(fit.points[fit.inliers], axis=0)).all()
    pointwise, whole = (
        abs(fit.distances(band(fit, Display(region=region)).reshape(-1, ndim))).reshape(-1, len(places))
        for region in ("pointwise", "whole")
    )
    reach = 2.0 if fit.problem.codimension == 1 else 2.5
    np.testing.assert_allclose(pointwise / fit.uncertainty(places), reach, rtol=0.04)
    assert (whole > pointwise).all()


@pytest.mark.parametrize(("kind", "ndim"), [("homography", 2), ("rigid", 3)])
def test_a_transform_has_ellipses_as_wide_as_its_draws(kind, ndim):
    fit = rt.fit_transform(*matches(ndim), kind)
    corners = np.array([wires(fit, own)[0, 0] for own in fit.sample(400).parameters])
    ring = band(fit, Display(region="pointwise"))[0] - wires(fit)[0, 0]
    widest = np.sqrt(np.linalg.eigvalsh(np.cov(corners.T))[-1])
    assert np.linalg.norm(ring, axis=1).max() == pytest.approx({2: 2.5, 3: 2.85}[ndim] * widest, rel=0.2)


def test_every_kind_of_result_is_shown_in_place_of_the_last_and_opened_from_its_file(tmp_path):
    viewer, stack = ViewerModel(), rt.samples.drifting_stack(3, 64).stack
    fit = rt.fit_primitive(points_on("circle", 2), "circle")
    exact = rt.fit_primitive(1e6 + np.outer(np.arange(9), [1, 2]), "line")
    nothing = rt.find_structures(np.random.default_rng(0).random((60, 2)), "line")
    lines = {"least squares", "confidence", "model"}
    for result, roles in (
        (fit, {*lines, "weights"}),
        (exact, {*lines, "weights"}),
        (fit.sample(100), {*lines, "draws", "weights"}),
        (
            rt.find_structures(matches(2), "affine"),
            {"matches by structure", "confidence", "model", "structures"},
        ),
        (nothing, {"structures"}),
        (rt.fit_transform(*matches(2), "fundamental"), {"matches by weight", "weights"}),
        (rt.align_images(stack[2], stack[0], "rigid"), {"aligned", "gain", "outliers"}),
        (rt.correct_drift(stack), {"drift"}),
    ):
        rt.show(result, viewer, name="a")
        assert {layer.name[2:] for layer in viewer.layers} == roles
        opened = read_results(str(result.save(tmp_path / "a")))
        for data, settings, _ in opened:
            np.testing.assert_allclose(data, viewer.layers[settings["name"]].data, atol=1e-6)


def test_results_with_nothing_to_draw_say_so():
    points = points_on("line", 2)
    regression = rt.regress(points[:, 0], points[:, 1])
    for result in (regression, regression.sample(40), rt.robust_scatter(points)):
        with pytest.raises(rt.InputError, match="no layers to show"):
            rt.show(result, ViewerModel())


def test_a_corrected_layer_keeps_its_kind_and_its_place():
    stack = rt.samples.drifting_stack(3, 64).stack
    drift = rt.correct_drift(Image(stack, scale=(9, 2, 2)))
    labels = corrected_layer(drift, Labels(5 * (stack > 150), scale=(9, 2, 2)))
    assert set(np.unique(labels.data)) == {0, 5} and tuple(labels.scale) == (9, 2, 2)
    with pytest.raises(rt.InputError, match="Image or Labels"):
        corrected_layer(drift, stack)


@pytest.mark.parametrize("spacing", [(0.5, 0.5), (1.0, 0.5, 0.5)])
@pytest.mark.parametrize("noise", [0, 0.05])
def test_edge_points_lie_on_a_ball_to_a_fraction_of_a_pixel(spacing, noise):
    shape = np.rint(30 / np.array(spacing)).astype(int)
    radii = np.linalg.norm(np.moveaxis(np.indices(shape), 0, -1) * spacing - 14.3, axis=-1)
    pixels = 1e6 + 1 / (1 + np.exp(3 * (radii - 10))) + np.random.default_rng(0).normal(0, noise, shape)
    pixels[0, 0] = np.nan
    edges = rt.edge_points(Image(pixels, scale=spacing, translate=[5] * len(shape), units="um"))
    errors = abs(np.linalg.norm(np.asarray(edges) - 19.3, axis=1) - 10)
    assert len(edges) > 100 and np.quantile(errors, 0.9) < 0.2
    assert rt.fit_primitive(edges, "circle" if len(shape) == 2 else "sphere").unit == "micrometer"


def test_a_faint_object_has_edges_too_but_a_blank_image_has_none():
    pixels = np.zeros((60, 60))
    pixels[10:25, 10:50], pixels[35:50, 10:50] = 1, 0.4
    assert (np.asarray(rt.edge_points(ndimage.gaussian_filter(pixels, 1)))[:, 0] > 30).sum() > 90
    for blank in (0 * pixels, np.nan * pixels, np.indices((60, 60))[0]):
        with pytest.raises(rt.InputError, match="no edges"):
            rt.edge_points(blank)
