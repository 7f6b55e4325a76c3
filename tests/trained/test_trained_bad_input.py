"""Input that cannot work raises an InputError, which names the example if one is at fault."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from trained_cases import PRIORS, comma_model, commas, fit_of, model_of, training_set, unseen

import napari_robust_templates as rt

NAMES = list("abcdefghij")
SPOILED_LANDMARKS = {
    "one fewer": lambda points: points[1:],
    "none": lambda points: points[:0],
    "missing": lambda points: None,
    "NaN": lambda points: np.vstack([points[1:], [np.nan, 1]]),
    "infinite": lambda points: np.vstack([points[1:], [np.inf, 1]]),
    "coincident": lambda points: 0 * points + 40,
    "3-D": lambda points: np.column_stack([points, points[:, 0]]),
    "transposed": lambda points: points.T,
    "flat": lambda points: points.ravel(),
    "ragged": lambda points: [*points[1:].tolist(), [1]],
    "a file name": lambda points: "wing.tps",
}
SPOILED_MASKS = {
    "empty": lambda mask: 0 * mask,
    "full": lambda mask: 0 * mask + 1,
    "missing": lambda mask: None,
    "all NaN": lambda mask: np.nan * mask,
    "probabilities": lambda mask: 0.4 * mask,
    "an image": lambda mask: np.arange(mask.size).reshape(mask.shape),
    "a part missing": lambda mask: mask == 1,
    "other labels": lambda mask: 3 * mask,
    "3-D": lambda mask: np.stack([0 * mask, mask, mask, 0 * mask]),
    "RGB": lambda mask: np.dstack([mask] * 3),
    "a file name": lambda mask: "mask.tif",
}
SPOILED_IMAGES = {
    "missing": lambda image: None,
    "cropped": lambda image: image[:20, :20],
    "constant": lambda image: 0 * image,
    "all NaN": lambda image: np.nan * image,
    "RGB": lambda image: np.dstack([image] * 3),
    "a row": lambda image: image[0],
    "complex": lambda image: 1j * image,
    "a file name": lambda image: "image.tif",
}


@pytest.mark.parametrize("place", [0, 3])
@pytest.mark.parametrize(
    ("kind", "how"),
    [*(("leaf", how) for how in SPOILED_LANDMARKS), *(("heart", how) for how in SPOILED_MASKS)],
)
def test_a_bad_tracing_is_named(kind, how, place):
    shapes = training_set(kind)[0][:4]
    shapes[place] = (SPOILED_LANDMARKS if kind == "leaf" else SPOILED_MASKS)[how](shapes[place])
    with pytest.raises(rt.InputError, match=rf"example {NAMES[place]}\b"):
        rt.train_model(shapes, names=NAMES[:4])


@pytest.mark.parametrize("how", SPOILED_IMAGES)
def test_a_bad_image_is_named(how):
    shapes, images = training_set("leaf")
    images[3] = SPOILED_IMAGES[how](images[3])
    with pytest.raises(rt.InputError, match=r"images, example d\b"):
        rt.train_model(shapes, images, names=NAMES)


@pytest.mark.parametrize("outline", [[[0, 0], [5, 5]], [[0, 0], [5, 5], [9, 9]], np.full((5, 2), np.nan)])
def test_a_bad_outline_is_named(outline):
    with pytest.raises(rt.InputError, match="example 2"):
        rt.train_model([*commas(2), outline], kind="outlines")


def test_a_speck_of_a_mask_is_named():
    masks = [mask > 0 for mask in training_set("textured")[0]]
    masks[2] = np.pad([[True]], 40)
    try:
        message = str(rt.train_model(masks).verdict)
    except rt.InputError as error:
        message = str(error)
    assert "example 2" in message.lower()


def test_one_example_is_too_few():
    mask = training_set("heart")[0][0]
    for shapes in (commas(1), commas(1)[0], [mask], mask):
        with pytest.raises(rt.InputError, match=r"at least 2 examples.*example 0"):
            rt.train_model(shapes)


def test_images_and_masks_must_pair_up():
    masks, images = training_set("heart")
    for arguments, message in [
        ((masks, images[:-1]), "example 7 has no image"),
        ((masks[:-1], images), "example 7 has no tracing"),
        ((masks, [*images[:5], images[5][1:], *images[6:]]), "example 5.*do not pair up"),
        ((images, masks), "example 0.*tracings come first"),
    ]:
        with pytest.raises(rt.InputError, match=message):
            rt.train_model(*arguments)


def test_names_may_be_any_sequence():
    for names in (np.array(NAMES), tuple(NAMES)):
        assert list(rt.train_model(commas(10), names=names).table.index) == NAMES


@pytest.mark.parametrize(
    ("argument", "value"),
    [
        *(
            ("shapes", value)
            for value in ([], None, "folder", 3, np.array(3), np.ones((10, 2, 2)).cumsum(1) * 30)
        ),
        *(("spacing", value) for value in (0, -1, np.nan, (1, 1, 1), np.ones((3, 2)), "1 mm")),
        *(
            ("joins", value)
            for value in ("ring", [0, 1, 2], [[0, 99]], [[0]], [[0, 1], [1, 2]], [[0, 1.5]], 3)
        ),
        *(("modes", value) for value in (-1, 2.5, "all")),
        *(("names", value) for value in (["a"], "abcdefghij")),
        *(("likelihood", value) for value in ("levels", "texture", "profiles", 3)),
        *(("prior", value) for value in ("smooth", 3)),
        ("images", "folder"),
        ("kind", "mask"),
        ("criterion", "best"),
        ("channel_axis", 5),
    ],
)
def test_a_bad_argument_of_training_is_named(argument, value):
    given = dict(zip(("shapes", "images"), training_set("leaf"), strict=True))
    with pytest.raises(rt.InputError, match=argument):
        rt.train_model(**given | {argument: value})


MISUSES = {
    "centre": lambda model: model.template((1, 2, 3)),
    "not both": lambda model: model.template((1, 2), model.mean),
    "scores": lambda model: model.shape(np.ones(99)),
    "draws": lambda model: model.draw(10**9),
    "seed": lambda model: model.draw(seed=-1),
    "no edges": lambda model: model.edges,
    "model's shape": lambda model: rt.complete_shape(model, model.mean[1:]),
    "one known": lambda model: rt.complete_shape(model, np.nan * model.mean),
    "coincide": lambda model: rt.complete_shape(model, 0 * model.mean),
    "error": lambda model: rt.complete_shape(model, model.mean, error=-1),
    "model comes first": lambda model: rt.fit_points(model.mean, model),
    "points must": lambda model: rt.fit_points(model, np.ones((9, 3))),
    "points": lambda model: rt.fit_points(model, np.full((9, 2), np.nan)),
    "baseline": lambda model: rt.bookstein(model.mean, (1, 1)),
    "baseline must": lambda model: rt.bookstein(model.mean, 1),
    "only one": lambda model: rt.procrustes(commas(1)),
    "template": lambda model: rt.fit_template(unseen("leaf")[0], model.template((900, 900))),
    "model is 2-D": lambda model: rt.fit_template(
        np.ones((9, 9, 9)), rt.Template.sphere((4, 4, 4), 3), prior=model
    ),
    "no inside": lambda model: fit_of("leaf").mask(),
    "measure": lambda model: fit_of("leaf").sample(20).interval("area"),
    "part must": lambda model: fit_of("heart").mask(part=3),
}


@pytest.mark.parametrize("message", MISUSES)
def test_misuse_of_a_model_is_explained(message):
    with pytest.raises(rt.InputError, match=message):
        MISUSES[message](comma_model())


@pytest.mark.parametrize("case", ["blank", "all NaN", "corner", "coarse", "fine", "inverted"])
def test_a_hopeless_fit_is_refused_or_doubted(case):
    image, click, _ = unseen("heart")
    image, click, spacing = {
        "blank": (0 * image, click, 1),
        "all NaN": (np.nan * image, click, 1),
        "corner": (image, (0, 0), 1),
        "coarse": (image, 30 * click, 30),
        "fine": (image, click / 30, 1 / 30),
        "inverted": (-image, click, 1),
    }[case]
    try:
        trusted = rt.fit_template(image, model_of("heart").template(click), spacing).verdict.ok
    except rt.InputError:
        trusted = False
    assert not trusted


@pytest.mark.parametrize("prior", ["pca", "wavelet", "thin_plate", "fluid"])
@pytest.mark.parametrize("case", ["two landmarks coincide", "in a line", "in a plane", "triangles"])
def test_degenerate_landmarks_still_train(case, prior):
    shapes = commas(8)
    shapes = {
        "two landmarks coincide": shapes[:, [*range(16), 0]],
        "in a line": shapes * [1, 0],
        "in a plane": np.dstack([shapes, 0 * shapes[..., 0]]),
        "triangles": shapes[:, ::6],
    }[case]
    model = rt.train_model(shapes, prior=prior)
    assert abs(model.draw(5) - model.mean).max() < model.poses.size
    fit = rt.complete_shape(model, np.vstack([np.nan * shapes[0, :1], shapes[0, 1:]]))
    assert abs(fit.vertices - shapes[0]).max() < 0.3 * model.poses.size


@given(
    st.integers(0, 10**6), st.integers(2, 9), st.integers(3, 7), st.integers(2, 3), st.sampled_from(PRIORS)
)
def test_unrelated_shapes_give_a_finite_model(seed, count, landmarks, ndim, prior):
    model = rt.train_model(np.random.default_rng(seed).normal(size=(count, landmarks, ndim)), prior=prior)
    assert np.isfinite(model.draw(2)).all() and np.isfinite(model.table.distance).all()


def test_an_inverted_mask_is_named():
    masks, images = training_set("textured")
    masks[2] = masks[2] == 0
    with pytest.raises(rt.InputError, match=r"example 2: .*inverted"):
        rt.train_model(masks, images)


def test_joins_that_cross_are_refused():
    squares = np.array([(0, 0), (0, 9), (9, 9), (9, 0)]) + np.random.default_rng(0).normal(0, 0.2, (5, 4, 2))
    with pytest.raises(rt.InputError, match="crosses itself"):
        rt.train_model(squares, joins=[[0, 2, 1, 3, 0]])
