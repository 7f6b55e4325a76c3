"""Trained models on images and clouds that they have not seen."""

import numpy as np
import pytest
from scipy.ndimage import binary_fill_holes
from scipy.spatial import KDTree
from skimage.measure import find_contours, marching_cubes
from trained_cases import (
    PRIORS,
    TRAINING,
    UNSEEN,
    apart,
    comma,
    comma_model,
    commas,
    dice,
    examples,
    fit_of,
    fit_with,
    model_of,
    training_set,
    unseen,
)

import napari_robust_templates as rt


@pytest.mark.parametrize("kind", ["heart", "worm", "textured", "bean"])
def test_unseen_outlines_are_found(kind):
    assert model_of(kind).verdict.ok
    assert min(dice(fit_of(kind, k).mask(), unseen(kind, k)[2]) for k in range(3)) > 0.92


@pytest.mark.parametrize("kind", TRAINING)
def test_good_fits_are_trusted(kind):
    assert sum(fit_of(kind, k).verdict.ok for k in range(3)) >= 2, fit_of(kind).verdict


@pytest.mark.parametrize("prior", PRIORS)
def test_every_prior_finds_landmarks(prior):
    fit = fit_with(rt.train_model(*training_set("leaf"), prior=prior), "leaf")
    assert fit.verdict.ok and apart(fit.vertices, unseen("leaf")[2]).mean() < 1.5
    assert apart(fit.sample(100).mean, fit.vertices).max() < 1


@pytest.mark.parametrize(
    ("kind", "prior"), [*(("heart", prior) for prior in PRIORS), ("bean", "normal"), ("bean", "thin_plate")]
)
def test_every_prior_describes_outlines_and_surfaces(kind, prior):
    model = model_of(kind)
    shape = rt.shape_priors.ShapePrior.resolve(prior, "prior").learn(model.figure, model.alignment.kept, 2)
    draws = shape.draw(12, np.random.default_rng(0))
    drawn, seen = (
        ((s - shape.mean) * model.figure.mean_normals).sum(2).std() for s in (draws, model.alignment.kept)
    )
    assert 0.5 < drawn / seen < 3


@pytest.mark.parametrize("likelihood", ["profiles", "patches", "edges"])
def test_every_likelihood_of_levels_finds_the_cavity(likelihood):
    masks, images = training_set("heart")
    model = rt.train_model([mask == 1 for mask in masks[:5]], images[:5], likelihood=likelihood)
    assert dice(fit_with(model, "heart").mask(), unseen("heart")[2] == 1) > 0.95
    assert ("profiles" in repr(model)) == (likelihood != "patches")


def test_texture_is_used_only_where_it_helps_and_suffices_there():
    assert "texture" in repr(model_of("textured")) and "texture" not in repr(model_of("heart"))
    fit = fit_with(rt.train_model(*training_set("textured"), likelihood="texture"), "textured")
    assert "of texture" in repr(fit) and dice(fit.mask(), unseen("textured")[2]) > 0.93


def test_parts_keep_their_labels():
    fit, truth = fit_of("heart"), unseen("heart")[2]
    posterior = fit.sample(100)
    assert model_of("heart").labels == (1, 2)
    for label in (1, 2):
        assert dice(fit.label_image() == label, truth == label) > 0.92
        low, high = posterior.interval("area", 0.99, part=label)
        assert low < (truth == label).sum() < high < 1.5 * low
    assert not (fit.mask(part=1) & fit.mask(part=2)).sum() > 0.02 * fit.mask().sum()
    assert fit.table.estimate["area"] == pytest.approx(fit.mask().sum(), rel=0.02)


def test_touching_parts_leave_no_gap():
    for number in range(3):
        fit = fit_of("heart", number)
        np.testing.assert_array_equal(fit.mask(), binary_fill_holes(fit.mask()))
        np.testing.assert_array_equal(fit.mask(), fit.label_image() > 0)


def test_polarity_and_clutter_are_learned_for_each_place():
    model = model_of("heart")
    edges, radii = model.edges, apart(model.mean, 0)
    outer = model.figure.walls == model.figure.walls[radii.argmax()]
    cavity = model.figure.parts == 0
    assert edges.polarity[cavity].mean() > 0.9 and edges.tilt[cavity].median() < 5
    # The wall is darker than the right ventricle beside it, and brighter than the lung.
    assert edges.polarity[outer].min() == -1 and edges.polarity[outer].max() == 1
    assert edges.clutter[outer].mean() > 3 * edges.clutter[cavity].mean()
    worst = edges.clutter.to_numpy().argmax()
    assert outer[worst]
    narrowing = model.appearance.looks[-1].narrowing
    assert narrowing[worst] < 0.8 * np.median(narrowing)


def test_the_stronger_false_edge_beside_the_wall_is_passed_over():
    misses = []
    for number in range(UNSEEN["heart"]):
        truth = examples("heart", False).masks[TRAINING["heart"] + number]
        found = np.vstack(find_contours(binary_fill_holes(fit_of("heart", number).mask()), 0.5))
        misses.append(KDTree(np.vstack(find_contours(truth > 0, 0.5))).query(found)[0])
    # The false edge lies 3 pixels or more outside a fifth of the wall. A few vertices may stray, seldom.
    assert max((miss >= 2.5).mean() for miss in misses) < 0.03
    assert sum(miss.max() >= 2.5 for miss in misses) <= 2


@pytest.mark.parametrize("kind", ["heart", "worm", "bean"])
@pytest.mark.usually("heart", "bean")
def test_regions_hold_nearly_all_of_unseen_tracings_and_intervals_their_size(kind):
    held, covered, spacing = 0, 0, examples(kind).spacing
    for number in range(UNSEEN[kind]):
        posterior, truth = fit_of(kind, number).sample(60), unseen(kind, number)[2] > 0
        (inner, outer), mask = posterior.region(0.95), posterior.fit.mask()
        assert (inner <= mask).all() and (mask <= outer).all() and outer.sum() < 2.5 * mask.sum()
        low, high = posterior.interval("volume" if truth.ndim == 3 else "area")
        held += (inner & ~truth).sum() + (truth & ~outer).sum() < 0.002 * truth.sum()
        covered += low < truth.sum() * np.prod(spacing) < high < 1.6 * low
    assert min(held, covered) >= {3: 2, 12: 9}[UNSEEN[kind]]


@pytest.mark.parametrize("kind", ["heart", "leaf"])
def test_images_of_something_else_are_rejected(kind):
    image, click, _ = unseen(kind)
    others = {other: unseen(other)[:2] for other in ("heart", "worm", "leaf", "textured") if other != kind}
    others["noise"] = np.random.default_rng(0).normal(size=image.shape), click
    fits = {name: rt.fit_template(other, model_of(kind).template(at)) for name, (other, at) in others.items()}
    assert [name for name, fit in fits.items() if fit.verdict.ok] == []


@pytest.mark.parametrize("count", [8, 12, 30])
def test_a_mislabelled_example_is_named_and_left_out(count):
    shapes = commas(count)
    shapes[3, [5, 6]] = shapes[3, [6, 5]]
    model = rt.train_model(shapes, names=[f"wing{k}" for k in range(count)])
    (reason,) = model.verdict.reasons
    assert "wing3" in reason and ("landmark 5" in reason or "landmark 6" in reason)
    np.testing.assert_allclose(model.mean, rt.train_model(np.delete(shapes, 3, 0)).mean, atol=1e-4)


def test_clean_examples_are_seldom_accused():
    found = [rt.procrustes(commas(12, seed)) for seed in range(40)]
    assert sum(each.outliers.any() or each.mirrored.any() for each in found) <= 2


@pytest.mark.parametrize(("kind", "odd"), [("landmarks", 0), ("landmarks", 4), ("outlines", 0)])
def test_a_mirrored_example_is_named(kind, odd):
    shapes = commas(8, landmarks=60, noise=0.01)
    shapes[odd] *= [1, -1]
    model = rt.train_model(shapes, kind=kind)
    (reason,) = model.verdict.reasons
    assert f"Example {odd} is a mirror image" in reason and model.table.distance.max() < 0.15


def test_examples_of_both_hands_teach_a_model_to_find_either():
    shapes, images = training_set("leaf")
    image, click, truth = unseen("leaf")
    for k in range(0, 10, 2):
        shapes[k], images[k] = shapes[k] * [-1, 1] + [len(images[k]) - 1, 0], images[k][::-1]
    model, last = rt.train_model(shapes, images), [len(image) - 1, 0]
    assert model.poses.both_hands
    flipped = rt.fit_template(image[::-1], model.template(click * [-1, 1] + last))
    assert apart(flipped.vertices, truth * [-1, 1] + last).mean() < 1.5
    assert apart(fit_with(model, "leaf").vertices, truth).mean() < 1.5


def test_swapped_images_are_named():
    shapes, images = training_set("leaf")
    images[2], images[7] = images[7], images[2]
    model = rt.train_model(shapes, images)
    assert [reason[:9] for reason in model.verdict.reasons if "pair up" in reason] == [
        "Example 2",
        "Example 7",
    ]


def test_too_few_or_identical_examples_still_give_a_model():
    assert "too few" in str(rt.train_model(commas(2)).verdict)
    for prior in PRIORS:
        model = rt.train_model([commas(1)[0]] * 6, prior=prior)
        assert model.modes == 0 and apart(model.draw(5), model.mean).max() < 2
        assert len(model.table) == 6 and len(model.report) == 1


def test_a_pinned_landmark_stays_on_its_pin():
    pin = fit_of("leaf").vertices[4] + [2, -2]
    fit = fit_with(model_of("leaf"), "leaf", pins=[pin])
    assert apart(fit.vertices[4], pin) < 0.1 and apart(fit.sample(50).vertices[:, 4], pin).max() < 0.3
    assert np.median(apart(fit.vertices, fit_of("leaf").vertices)) < 0.7


def test_an_outline_passes_through_its_pin():
    free = fit_of("worm")
    pin = free.vertices[20] + 2.5 * free.located.normals[20] @ free.to_world_matrix / free.located.size
    fit = fit_with(model_of("worm"), "worm", pins=[pin])
    along = np.linspace(*fit.vertices[fit.cells.T], 30)
    assert apart(along, pin).min() < 0.3 and dice(fit.mask(), free.mask()) > 0.95


def test_a_start_may_be_landmarks_or_another_template():
    (image, click, truth), model = unseen("leaf"), model_of("leaf")
    some = np.where(np.arange(len(truth))[:, None] % 3, np.nan, truth + 2)
    assert apart(rt.fit_template(image, model.template(landmarks=some)).vertices, truth).mean() < 1.2
    fit = rt.fit_template(image, rt.Template.circle(click, 9), prior=model)
    np.testing.assert_allclose(fit.vertices, fit_of("leaf").vertices, atol=1e-3)


def test_missing_pixels_widen_the_uncertainty_there():
    image, click, truth = unseen("leaf")
    hidden = apart(np.moveaxis(np.indices(image.shape), 0, 2), truth[3]) < 10
    fit = rt.fit_template(np.where(hidden, np.nan, image), model_of("leaf").template(click))
    assert apart(fit.vertices, truth).mean() < 1.5
    assert fit.uncertainty[3] > 1.1 * fit_of("leaf").uncertainty[3]


def test_the_channel_that_shows_the_object_is_the_one_used():
    rng, (shapes, images), (image, click, truth) = (
        np.random.default_rng(0),
        training_set("leaf"),
        unseen("leaf"),
    )

    def stacked(image):
        return np.stack([rng.normal(0, 1e3, image.shape), image, 0 * image], -1)

    model = rt.train_model(shapes, [*map(stacked, images)], channel_axis=-1)
    fit = rt.fit_template(np.moveaxis(stacked(image), 2, 0), model.template(click), channel_axis=0)
    assert fit.verdict.ok and apart(fit.vertices, truth).mean() < 1.3
    with pytest.raises(rt.InputError, match="trained on 3"):
        rt.fit_template(image, model.template(click))


def test_a_partial_cloud_with_strays_gives_the_outline():
    rng, weights = np.random.default_rng(0), (0.07, -0.04, 0.03)
    model = rt.train_model(commas(20, landmarks=60, noise=0.02), joins="closed")
    cloud = np.vstack(
        [rng.normal(comma(rng.uniform(0, 5.3, 300), weights), 0.3), rng.uniform(15, 105, (60, 2))]
    )
    fit = rt.fit_points(model, cloud)
    assert fit.verdict.ok
    assert KDTree(comma(np.linspace(0, 2 * np.pi, 3000), weights)).query(fit.vertices)[0].mean() < 0.3
    assert not rt.fit_points(model, rng.uniform(15, 105, (300, 2))).verdict.ok


def test_a_cloud_gives_a_surface_its_volume():
    truth, spacing = unseen("bean")[2], examples("bean").spacing
    fit = rt.fit_points(model_of("bean"), marching_cubes(truth, 0.5, spacing=spacing)[0][::12])
    assert fit.table.estimate["volume"] == pytest.approx(truth.sum() * np.prod(spacing), rel=0.05)


def test_a_draw_that_turns_inside_out_holds_nothing():
    fit = fit_of("textured")
    mirrored = 2 * fit.vertices.mean(0) * [1, 0] + fit.vertices * [-1, 1]
    assert fit.measurer(np.array([fit.vertices, mirrored]))("area").tolist() == [
        fit.table.estimate["area"],
        0,
    ]


def test_shuffled_landmarks_get_their_labels_back():
    truth = commas(1, seed=3)[0]
    fit = rt.fit_points(comma_model(), np.random.default_rng(0).permutation(truth))
    assert apart(fit.vertices, truth).mean() < 1


def test_landmarks_among_many_stray_points_are_doubted():
    model = model_of("leaf")
    points = np.random.default_rng(0).uniform(model.mean.min(0), model.mean.max(0), (100, 2))
    assert not rt.fit_points(model, points).verdict.ok
