"""Censuses of simulated fields."""

import numpy as np
import pytest
from known_censuses import balls, census, finds
from scipy import ndimage

from napari_robust_templates import InputError, Template
from napari_robust_templates.census import sampling
from napari_robust_templates.core import running, storage
from napari_robust_templates.shapes.raster import rasterise

# Two touch, and the border cuts one.
CENTRES = [(1, 40), (16, 15), (30, 50), (31, 61.5), (50, 20), (60, 70)]
SHAPE = (72, 84)
IMAGE = balls(SHAPE, CENTRES)


@pytest.fixture(scope="module")
def plain():
    return census(IMAGE)


def test_touching_and_cut_objects_are_counted_and_labelled_in_raster_order(plain):
    assert finds(plain, CENTRES) and plain.verdict.ok
    assert np.mean(plain.counts == 6) > 0.8
    assert (plain.count_interval(0.5), plain.count_interval()) == ((6, 6), (5, 7))
    assert plain.count_table.probability.sum() == pytest.approx(1)
    assert plain.existence.min() > 0.9
    labels = plain.labels()
    assert [labels[int(y), int(x)] for y, x in CENTRES] == [1, 2, 3, 4, 5, 6]
    assert plain.candidates.radius[1:6].to_numpy() == pytest.approx(6, abs=0.6)


def test_dim_objects_beside_bright_ones_on_an_uneven_background():
    image = balls(SHAPE, CENTRES, contrasts=[1, 0.35, 1, 0.4, 1.5, 1], noise=0.03)
    assert finds(census(image + np.linspace(0, 1, SHAPE[1])), CENTRES, within=2.5)


@pytest.mark.parametrize("blur", [0, 1, 2])
def test_noise_holds_no_objects(blur):
    found = census(ndimage.gaussian_filter(np.random.default_rng(3).normal(size=(128, 128)), blur))
    assert not found.chosen.any() and not found.labels().any()
    assert found.count_interval(0.5)[0] == 0


def test_a_constant_image_holds_none():
    found = census(np.full((40, 40), 7))
    assert found.count_interval(0.5) == (0, 0) and not len(found.existence)


def test_missing_and_hot_pixels():
    image, rng = IMAGE.copy(), np.random.default_rng(0)
    image[rng.random(SHAPE) < 0.1] = np.nan
    image[40:, 34:56] = np.nan
    image[8, 70], image[50, 21] = 1e6, np.inf
    assert finds(census(image), CENTRES, within=2.5)


def test_channels_pool_their_objects_and_one_of_noise_does_no_harm():
    noise = np.random.default_rng(0).normal(0, 50, SHAPE)
    channels = [balls(SHAPE, CENTRES[:3]), -9 * balls(SHAPE, CENTRES[3:], seed=1), noise, np.zeros(SHAPE)]
    assert finds(census(np.stack(channels), channel_axis=0), CENTRES, within=2.5)


def test_polarity():
    assert finds(census(-IMAGE), CENTRES)
    assert finds(census(-IMAGE, polarity="dark"), CENTRES)
    assert not finds(census(-IMAGE, polarity="bright", draws=20), CENTRES)


def test_balls_in_a_volume_with_thick_slices():
    centres, spacing = [(10, 10, 12), (14, 28, 14), (14, 28, 25.5), (24, 10, 30)], np.array([2.0, 1, 1])
    found = census(balls((17, 40, 42), centres, spacing=spacing), spacing=spacing)
    assert finds(found, centres)
    assert found.labels().max() == 4


def test_large_objects_are_binned_and_keep_their_places():
    centres = [(50.0, 60), (120, 150)]
    assert finds(census(balls((181, 203), centres, radius=30), (20, 45)), centres, within=1.5)


def test_a_template_is_found_at_any_turn():
    ell = Template.from_polygon([(0, 0), (0, 20), (7, 20), (7, 7), (20, 7), (20, 0)])
    placed = [
        ell.moved(c, s, turn)
        for c, s, turn in [((22, 22), 1, 0), ((24, 66), 1.15, 130), ((62, 44), 0.9, 250)]
    ]
    truth = sum(rasterise(part.vertices, part.cells, (88, 92)) for part in placed) > 0
    found = census(truth + np.random.default_rng(0).normal(0, 0.1, truth.shape), (7, 11), ell, draws=200)
    assert finds(found, [part.centre for part in placed])
    assert ((found.labels() > 0) & truth).sum() > 0.8 * ((found.labels() > 0) | truth).sum()


def test_faint_objects_exist_about_as_often_as_they_are_said_to():
    centres = np.argwhere(np.ones((7, 7))) * 26 + 13
    probabilities, real = [], []
    for seed in range(4):
        image = balls((182, 182), centres, contrasts=np.linspace(0.6, 1.2, 49), noise=1.3, seed=seed)
        found = census(image, polarity="bright")
        gaps = np.linalg.norm(found.centres[:, None] - centres, axis=-1)
        # Of rival accounts of one object, only the nearest is right.
        real += list(((gaps == gaps.min(0)) & (gaps < 4)).any(1))
        probabilities += list(found.probability)
    groups = np.digitize(probabilities, [0.2, 0.9])
    assert np.bincount(groups).min() > 30
    said, seen = (np.bincount(groups, values) / np.bincount(groups) for values in (probabilities, real))
    assert seen == pytest.approx(said, abs=0.25)


def test_dtype_gain_offset_unit_threads_and_step_length_do_not_matter(monkeypatch):
    image = (IMAGE * 100 + 50).astype(np.uint8)
    first = census(image, draws=40)
    monkeypatch.setattr(running, "thread_count", lambda: 1)
    monkeypatch.setattr(sampling, "_PIXELS_A_STEP", 4e5)
    second = census(image * 3.7e-5 - 11, (4 * 0.013, 9 * 0.013), spacing=0.013, draws=40)
    assert np.array_equal(first.counts, second.counts)
    assert second.centres == pytest.approx(first.centres * 0.013)
    assert np.array_equal(first.labels(), second.labels())


def test_a_saved_census_reads_back(plain, tmp_path):
    loaded = storage.load(plain.save(tmp_path / "census"))
    assert np.array_equal(loaded.labels(), plain.labels())
    assert loaded.table.equals(plain.table) and loaded.options == plain.options


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"radii": (9, 4)}, "in that order"),
        ({"radii": 5}, "least, most"),
        ({"radii": (4, np.nan)}, "finite"),
        ({"radii": (0.4, 3)}, "under one pixel"),
        ({"radii": (20, 60)}, "larger than the image"),
        ({"radii": (1, 30)}, "separately"),
        ({"template": Template.open_curve([(0, 0), (5, 5)])}, "closed"),
        ({"template": Template.sphere((0, 0, 0), 1)}, "3-D"),
        ({"template": "disc"}, "must be a Template"),
        ({"polarity": "light"}, "polarity"),
        ({"draws": 2.5}, "whole number"),
        ({"image": np.full((30, 30), np.nan)}, "no finite pixel"),
        ({"image": np.broadcast_to(0, (10**5, 10**5))}, "too large"),
    ],
)
def test_bad_input(arguments, message):
    with pytest.raises(InputError, match=message):
        census(**{"image": IMAGE} | arguments)
