"""Fits with default options against simulated images whose boundary is known."""

import numpy as np
import pytest
from phantoms import (
    BALL,
    BLOB,
    DISC,
    SIZE,
    VOLUME,
    Ellipsoid,
    Hollow,
    Horseshoe,
    Lobed,
    Membrane,
    boundary_error,
    dice,
    directions,
    enclosed,
    mask,
    noisy,
    pixel_centres,
    render,
)

from napari_robust_templates import Template, fit_template

START = Template.circle((33, 35), 14)
SHAPES = {
    "circle": DISC,
    "ellipse": Ellipsoid(DISC.centre, (18, 12.5), 30),
    "blob": BLOB,
    "five lobes": Lobed(DISC.centre, 15, {5: (0.1, 1.0)}),
}
SOLIDS = {"sphere": BALL, "ellipsoid": Ellipsoid(BALL.centre, (6, 8.5, 7), 25)}


def size_error(fit, shape):
    return enclosed(fit.vertices, fit.cells) / shape.size - 1


@pytest.mark.parametrize("name", SHAPES)
def test_a_start_a_third_of_a_radius_off_gives_a_subpixel_boundary_and_an_unbiased_area(name):
    shape = SHAPES[name]
    clean = render(shape, SIZE)
    fits = [
        fit_template(noisy(clean, seed=seed), Template.circle(shape.centre + 5 * way, 15))
        for seed, way in enumerate(directions(np.arange(12) * np.pi / 6))
    ]
    assert max(boundary_error(fit.vertices, shape) for fit in fits) < 0.085
    assert abs(np.mean([size_error(fit, shape) for fit in fits])) < 0.003
    assert min(dice(fit.mask(), mask(shape, SIZE)) for fit in fits) > 0.99


@pytest.mark.parametrize("radius", [10, 20])
def test_a_start_a_third_too_small_or_too_large_is_enough(radius):
    fit = fit_template(noisy(render(BLOB, SIZE)), Template.circle(BLOB.centre, radius))
    assert boundary_error(fit.vertices, BLOB) < 0.085


@pytest.mark.parametrize("name", SOLIDS)
def test_a_sphere_a_third_of_a_radius_off_gives_a_subvoxel_surface_and_an_unbiased_volume(name):
    shape = SOLIDS[name]
    clean = render(shape, VOLUME)
    fits = [
        fit_template(noisy(clean, seed=seed), Template.sphere(shape.centre + 7 / 3 * way, 7))
        for seed, way in enumerate(np.diag([1, -1, 1]))
    ]
    assert max(boundary_error(fit.vertices, shape) for fit in fits) < 0.085
    assert abs(np.mean([size_error(fit, shape) for fit in fits])) < 0.01
    assert min(dice(fit.mask(), mask(shape, VOLUME)) for fit in fits) > 0.985


def with_pixel_width(blur):
    return np.sqrt(np.square(blur) + 1 / 12)


@pytest.mark.parametrize("blur", [(0.7, 0.7), (2.5, 2.5), (1.0, 2.0), (2.0, 1.0)])
def test_blur_is_estimated_for_each_axis(blur):
    fit = fit_template(noisy(render(DISC, SIZE, blur), 0.02), START)
    np.testing.assert_allclose(fit.psf_sigma, [with_pixel_width(blur)], rtol=0.08)


def test_axial_blur_is_told_from_lateral_blur():
    blur = (2.0, 0.8, 0.8)
    fit = fit_template(noisy(render(BALL, VOLUME, blur), 0.03), Template.sphere((14, 15, 15), 7))
    np.testing.assert_allclose(fit.psf_sigma, [with_pixel_width(blur)], rtol=0.15)
    assert boundary_error(fit.vertices, BALL) < 0.1


def test_a_given_blur_is_used_where_noise_hides_it():
    image, blur = noisy(render(DISC, SIZE, (1.0, 2.0)), 0.3), with_pixel_width((1.0, 2.0))
    assert abs(fit_template(image, START).psf_sigma / blur - 1).max() > 0.05
    np.testing.assert_allclose(fit_template(image, START, psf_sigma=blur).psf_sigma, [blur], rtol=0.02)


@pytest.mark.parametrize(("size", "radius", "blur"), [((40, 40), 6, 2.0), ((30, 30, 30), 6, 1.5)])
def test_the_inward_pull_of_blur_on_a_curved_edge_is_removed(size, radius, blur):
    shape = Ellipsoid(np.divide(size, 2) - 0.3, radius)
    clean, pull = render(shape, size, blur), blur**2 * (len(size) - 1) / radius / 2
    half_maximum = radius * (np.count_nonzero(clean > 0.5) / shape.size) ** (1 / len(size))
    assert radius - half_maximum > 0.7 * pull > 0.2
    start = (Template.circle if len(size) == 2 else Template.sphere)(np.divide(size, 2), radius)
    fits = [fit_template(noisy(clean, 0.01, seed), start) for seed in range(3)]
    assert abs(np.mean([shape.distance(fit.vertices) for fit in fits])) < 0.25 * pull


def conditions(name, seed):
    clean, (rows, columns) = render(BLOB, SIZE), np.indices(SIZE)
    if name == "shaded illumination":
        return noisy((0.3 + clean) * (0.4 + columns / 60), seed=seed)
    if name == "sloping background":
        return noisy(clean + rows / 30 - columns / 50, seed=seed)
    if name == "photon noise":
        return np.random.default_rng(seed).poisson(5 + 100 * clean)
    if name == "dark object":
        return noisy(1 - clean, seed=seed)
    line = render(Membrane(BLOB), SIZE)
    return noisy((1 if name == "bright membrane" else -1) * line / line.max(), seed=seed)


@pytest.mark.parametrize(
    "name",
    [
        "shaded illumination",
        "sloping background",
        "photon noise",
        "dark object",
        "bright membrane",
        "dark membrane",
    ],
)
def test_the_defaults_suit_every_kind_of_image(name):
    fits = [fit_template(conditions(name, seed), START) for seed in range(6)]
    assert max(boundary_error(fit.vertices, BLOB) for fit in fits) < 0.1
    assert abs(np.mean([size_error(fit, BLOB) for fit in fits])) < 0.005
    assert all(fit.verdict.ok for fit in fits)


def degrees_from(fit, way):
    """How far round DISC each vertex lies from the direction `way`."""
    return abs(np.angle((fit.vertices - DISC.centre) @ [1, 1j] / (way @ [1, 1j]), deg=True))


@pytest.mark.parametrize("brightness", [1, 2])
@pytest.mark.parametrize("seed", range(3))
def test_a_touching_neighbour_does_not_pull_the_outline(brightness, seed):
    way = directions(1 + 2.0 * seed)
    neighbour = render(Ellipsoid(DISC.centre + 24 * way, 10), SIZE)
    image = noisy(np.maximum(render(DISC, SIZE), brightness * neighbour), seed=seed)
    errors = abs(DISC.distance(fit_template(image, START).vertices))
    assert errors.mean() < 0.12 and errors.max() < 0.6


@pytest.mark.parametrize("brightness", [1, 3])
def test_specks_on_and_beside_the_edge_do_not_pull_the_outline(brightness):
    errors, clean = [], render(BLOB, SIZE)
    for seed in range(10):
        rng = np.random.default_rng(seed)
        places = BLOB.centre + rng.uniform(12, 20, (6, 1)) * directions(rng.uniform(0, 2 * np.pi, 6))
        specks = sum(render(Ellipsoid(place, 1.5), SIZE) for place in places)
        fit = fit_template(noisy(clean + brightness * specks, seed=seed), START)
        errors.append(boundary_error(fit.vertices, BLOB))
        assert errors[-1] < 0.35 or not fit.verdict.ok, seed
    assert np.mean(errors) < 0.25 and np.median(errors) < 0.1


@pytest.mark.parametrize("level", [0.0, 1.0, 2.0])
def test_a_hidden_stretch_gets_no_weight_and_is_bridged(level):
    way = directions(0.8)
    cover = render(Ellipsoid(DISC.centre + 15 * way, 7), SIZE)
    fit = fit_template(noisy(render(DISC, SIZE) * (1 - cover) + level * cover), START)
    assert abs(DISC.distance(fit.vertices)).max() < 0.5
    assert fit.weights[degrees_from(fit, way) < 15].max() == 0
    assert fit.weights[degrees_from(fit, way) > 75].min() > 0.9


def test_a_template_need_not_be_star_shaped():
    shape, rough = Horseshoe((40.2, 39.5), 22, 7, 135), Horseshoe((41.5, 38.5), 21, 6, 132)
    fit = fit_template(noisy(render(shape, (80, 80))), Template.from_polygon(rough.corners()))
    assert fit.verdict.ok
    assert boundary_error(fit.vertices, shape) < 0.1 and abs(size_error(fit, shape)) < 0.01


@pytest.mark.parametrize("made", ["nested", "polygon with a hole", "mask"])
def test_both_walls_of_a_ring_are_found(made):
    ring = Hollow(Ellipsoid(DISC.centre, (21, 20)), Ellipsoid(DISC.centre + 1, 10))
    centre, circle = np.array([32, 36]), directions(np.arange(24) * np.pi / 12)
    template = {
        "nested": Template.nested(Template.circle(centre, 19), Template.circle(centre, 11)),
        "polygon with a hole": Template.from_polygon(centre + 19 * circle, [centre + 11 * circle]),
        "mask": Template.from_mask(mask(Hollow(Ellipsoid(centre, 19), Ellipsoid(centre, 11)), SIZE)),
    }[made]
    fit = fit_template(noisy(render(ring, SIZE)), template)
    assert boundary_error(fit.vertices, ring) < 0.1 and abs(size_error(fit, ring)) < 0.01
    assert dice(fit.mask(), mask(ring, SIZE)) > 0.99


@pytest.mark.parametrize(("shape", "size"), [(BLOB, SIZE), (SOLIDS["ellipsoid"], VOLUME)], ids=["2-D", "3-D"])
def test_a_rough_mask_serves_as_a_template(shape, size):
    rough = shape.distance(pixel_centres(size) + 1) < -1
    fit = fit_template(noisy(render(shape, size)), Template.from_mask(rough))
    assert fit.verdict.ok
    assert boundary_error(fit.vertices, shape) < 0.12
    assert dice(fit.mask(), mask(shape, size)) > 0.98 > dice(rough, mask(shape, size))


def test_a_large_object_is_found_from_a_small_start_off_centre():
    shape = Lobed((503.4, 495.8), 350, {2: (0.04, 1.0), 3: (0.03, 0.0), 7: (0.01, 2.0)})
    image = noisy(render(shape, (1000, 1000), blur=1.5, fine=1), 0.1)
    fit = fit_template(image, Template.circle((480, 520), 0.85 * 350))
    assert fit.verdict.ok, fit.verdict
    assert boundary_error(fit.vertices, shape) < 0.1 and abs(size_error(fit, shape)) < 0.0005


@pytest.mark.parametrize("prior", ["matern", "cyclic_mrf", "block_circulant"])
@pytest.mark.parametrize("ndim", [2, 3])
def test_with_no_evidence_the_outline_stays_where_it_was_put(prior, ndim):
    put = SHAPES["ellipse"] if ndim == 2 else SOLIDS["ellipsoid"]
    template = (Template.ellipse if ndim == 2 else Template.ellipsoid)(put.centre, put.radii, put.axes)
    fit = fit_template(noisy(np.zeros(SIZE if ndim == 2 else VOLUME)), template, prior=prior)
    assert abs(put.distance(fit.vertices)).max() < 0.05
    assert not fit.weights.any()
