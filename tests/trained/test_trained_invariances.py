"""What must not change a trained model or its fits, saving included."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from trained_cases import (
    PRIORS,
    apart,
    comma_model,
    commas,
    dice,
    fit_of,
    fit_with,
    model_of,
    training_set,
    unseen,
)

import napari_robust_templates as rt
from napari_robust_templates.core import running
from napari_robust_templates.io.scan import Axis, Scan


@settings(max_examples=6)
@given(st.floats(-12, 12), st.floats(-1e4, 1e4))
def test_gain_and_offset_do_not_move_a_fit(power, offset):
    image, click, _ = unseen("leaf")
    fit = rt.fit_template(10**power * (image.astype(float) + offset), model_of("leaf").template(click))
    assert fit.verdict.ok and apart(fit.vertices, fit_of("leaf").vertices).max() < 0.02


@pytest.mark.parametrize("kind", ["heart", "textured"])
def test_the_dtype_does_not_move_a_fit(kind):
    image, click, _ = unseen(kind)
    levels = np.rint(255 * (image - image.min()) / np.ptp(image))
    images = levels, levels.astype("u1"), (257 * levels).astype(">u2"), (levels - 128).astype("i1")
    first, *others = (rt.fit_template(each, model_of(kind).template(click)).vertices for each in images)
    assert apart(np.array(others), first).max() < 0.05


def test_each_example_may_have_its_own_gain():
    shapes, images = training_set("leaf")
    model = rt.train_model(shapes, [10.0 ** (k - 5) * (image + 50 * k) for k, image in enumerate(images)])
    assert (
        apart(fit_with(model, "leaf").vertices, fit_of("leaf").vertices).max() < 0.05
    )  # the images are rounded anew


@pytest.mark.parametrize(("kind", "unit"), [("leaf", 1e-7), ("leaf", 3e4), ("textured", 1e-6)])
def test_the_unit_of_length_changes_nothing(kind, unit):
    (shapes, images), (image, click, _) = training_set(kind), unseen(kind)
    model = rt.train_model(np.multiply(shapes, unit) if kind == "leaf" else shapes, images, unit)
    fit, usual = rt.fit_template(image, model.template(click * unit), unit), fit_of(kind)
    if kind == "leaf":
        assert apart(fit.vertices / unit, usual.vertices).max() < 0.02
    else:
        assert dice(fit.mask(), usual.mask()) > 0.995
    assert fit.verdict.ok == usual.verdict.ok and fit.uncertainty.mean() / unit == pytest.approx(
        usual.uncertainty.mean(), rel=0.01
    )


def test_an_image_with_other_pixels_shows_the_same_object():
    image, click, truth = unseen("leaf")
    fit = rt.fit_template(image.repeat(2, 1), model_of("leaf").template(click), (1, 0.5))
    assert fit.verdict.ok and apart(fit.vertices - [0, 0.25], truth).mean() < 1.2


def stored_otherwise(layer, data, how):
    """A layer that shows `data` at the same place in the world, from an array in another order."""
    if how == "flipped":
        return layer(data[::-1], scale=(-1, 1), translate=(len(data) - 1, 0))
    return layer(data.T, affine=np.eye(3)[[1, 0, 2]]) if how == "transposed" else layer(data)


@pytest.mark.parametrize("how", ["flipped", "transposed"])
def test_a_layer_is_fitted_where_it_is_shown(how):
    from napari.layers import Image

    image, click, _ = unseen("heart")
    fit = rt.fit_template(stored_otherwise(Image, image, how), model_of("heart").template(click))
    assert apart(fit.vertices, fit_of("heart").vertices).max() < 0.1
    assert dice(fit.mask()[::-1] if how == "flipped" else fit.mask().T, fit_of("heart").mask()) > 0.998


def test_layers_are_trained_on_as_they_are_shown():
    from napari.layers import Image, Labels

    ways = ["plain", "flipped", "transposed", "flipped"] * 2
    masks, images = (
        [stored_otherwise(layer, data, how) for data, how in zip(arrays, ways, strict=True)]
        for layer, arrays in zip((Labels, Image), training_set("heart"), strict=True)
    )
    model = rt.train_model(masks, images)
    assert model.verdict.ok and not model.table.mirrored.any()
    assert dice(fit_with(model, "heart").mask(), fit_of("heart").mask()) > 0.99


def test_any_number_of_threads_gives_the_same_model_and_draws(monkeypatch):
    usual = fit_with(model_of("textured"), "textured").sample(20).vertices
    threads = 1 if running.thread_count() > 1 else 3
    monkeypatch.setattr(running, "thread_count", lambda: threads)
    fit = fit_with(rt.train_model(*training_set("textured")), "textured")
    np.testing.assert_array_equal(fit.sample(20).vertices, usual)


def test_reading_a_fit_does_not_change_its_draws():
    read, unread = (fit_with(model_of("textured"), "textured") for _ in range(2))
    assert (read.uncertainty > 0).all()
    np.testing.assert_array_equal(read.sample(20).vertices, unread.sample(20).vertices)


def test_training_and_fitting_leave_their_arguments_alone():
    shapes, images = (list(map(np.copy, arrays)) for arrays in training_set("leaf"))
    for array in (*shapes, *images):
        array.flags.writeable = False
    model = rt.train_model(shapes, images)
    first, second = (rt.fit_template(images[0], model.template(shapes[0].mean(0))) for _ in range(2))
    np.testing.assert_array_equal(first.vertices, second.vertices)


def reloaded(result, folder):
    result.save(folder / "saved.npz")
    return rt.load(folder / "saved.npz")


@pytest.mark.parametrize("kind", ["leaf", "heart", "textured", "bean"])
def test_a_saved_model_fits_and_a_saved_fit_samples_as_before(kind, tmp_path):
    model = reloaded(model_of(kind), tmp_path)
    fit = fit_with(model, kind)
    assert repr(model) == repr(model_of(kind))
    pd.testing.assert_frame_equal(model.table, model_of(kind).table)
    np.testing.assert_array_equal(fit.vertices, fit_of(kind).vertices)
    posterior = fit.sample(20, seed=3)
    again = reloaded(posterior, tmp_path)
    pd.testing.assert_frame_equal(again.table, posterior.table)
    np.testing.assert_array_equal(again.fit.sample(20, seed=3).vertices, posterior.vertices)


@pytest.mark.parametrize("prior", PRIORS)
def test_every_prior_survives_saving(prior, tmp_path):
    model, some = (
        reloaded(comma_model(prior), tmp_path),
        np.where(np.arange(16)[:, None] % 2, np.nan, commas(1)[0]),
    )
    assert model.options == comma_model(prior).options
    np.testing.assert_array_equal(model.draw(3), comma_model(prior).draw(3))
    fit = rt.complete_shape(model, some)
    np.testing.assert_array_equal(reloaded(fit, tmp_path).sample(20).vertices, fit.sample(20).vertices)


@pytest.mark.parametrize(("unit", "step"), [("millimeter", 1.0), ("um", 1000.0)])
def test_a_model_fits_an_image_in_another_spelling_or_unit(unit, step):
    def scan(image, unit, step):
        return Scan.from_axes(image, "leaf", [Axis(label, step, unit) for label in "yx"])

    shapes, images = training_set("leaf")
    model = rt.train_model(shapes, [scan(image, "mm", 1.0) for image in images])
    image, click, _ = unseen("leaf", 0)
    fit = rt.fit_template(scan(image, unit, step), model.template(step * click))
    assert fit.verdict.ok and apart(fit.vertices / step, fit_of("leaf").vertices).max() < 0.02
