"""Summaries of groups of images, against Student's t and by simulation."""

from functools import cache

import numpy as np
import pytest
from known_fields import CENTRES, IMAGE, RADII, ROUGH, disc_labels, discs, fewest_hits, movie_of, plain
from napari.layers import Image
from scipy import stats

import napari_robust_templates as rt

SHAPE, MEAN_AREA, SPREAD = (44, 84), 250.0, 30.0


@cache
def refined(seed, copy=0):
    """Mean areas are evenly spread quantiles of a normal distribution. Odd images hold two discs.

    A copy differs by a hair, since an exact repeat is refused.
    """
    area, centres = stats.norm.ppf((seed + 0.5) / 24, MEAN_AREA, SPREAD), CENTRES[: 1 + seed % 2]
    image = discs(centres, np.sqrt(area / np.pi), SHAPE, seed=seed)
    hair = 1e-4 * image.std() * np.random.default_rng(copy).normal(size=SHAPE) * (copy > 0)
    return rt.refine_labels(image + hair, disc_labels(centres, 8, SHAPE))


def images():
    return [refined(seed, 0) for seed in range(24)]


def summary(*arguments, **options):
    (row,) = rt.summarise_objects(*arguments, **options).itertuples()
    return row


@pytest.mark.parametrize("level", [0.5, 0.95])
def test_where_images_differ_much_it_is_the_t_interval_of_their_means(level):
    chosen = images()[::5]
    means = [result.table["area"].mean() for result in chosen]
    row = summary(chosen, level=level)
    low, high = stats.ttest_1samp(means, 0).confidence_interval(level)
    assert row.mean == pytest.approx(np.mean(means))
    assert high - low <= row.high - row.low < 1.03 * (high - low)
    assert row.between_images_sd == pytest.approx(np.std(means, ddof=1), rel=0.02)
    assert (row.images, row.objects, row.left_out, row.verdict, row.level) == (5, 7, 0, "ok", level)


def test_intervals_hold_the_populations_mean():
    rng = np.random.default_rng(0)
    picks = rng.choice(24, (150, 4)).tolist()
    groups = {k: [refined(i, row[:n].count(i)) for n, i in enumerate(row)] for k, row in enumerate(picks)}
    table = rt.summarise_objects(groups, level=0.8)
    hits = ((table["low"] < MEAN_AREA) & (table["high"] > MEAN_AREA)).sum()
    assert fewest_hits(150, 0.8) <= hits <= 150 - fewest_hits(150, 0.2)


def test_identical_images_still_carry_the_segmentations_error():
    alike = [refined(1, copy) for copy in range(40)]
    few, many = summary(alike[:2]), summary(alike)
    assert few.between_images_sd == 0 and few.high - few.mean >= 1.9 * few.segmentation_sd > 0
    # The error that all edges share does not average out.
    assert few.segmentation_sd / 4 < many.segmentation_sd < few.segmentation_sd


def test_one_image_gives_the_interval_of_its_objects_and_says_so():
    row, areas = summary(plain()), plain().table["area"]
    assert "one image" in row.verdict and np.isnan(row.between_images_sd)
    np.testing.assert_allclose(
        (row.low, row.high), stats.ttest_1samp(areas, 0).confidence_interval(), rtol=0.01
    )
    assert row.segmentation_sd == pytest.approx(plain().values().mean(0).std(), rel=0.2)


def test_groups_keep_their_order_and_any_measure_can_be_chosen():
    table = rt.summarise_objects({"small": images()[:3], "large": tuple(images()[-3:])}, "major axis")
    assert table["group"].tolist() == ["small", "large"] and (table["measure"] == "major_axis").all()
    assert table["high"][0] < table["low"][1]


def test_doubtful_and_cut_objects_are_left_out_unless_asked_for():
    result = rt.refine_labels(discs(CENTRES[1:], RADII[1:])[:, :108], ROUGH[:, :108])
    assert not result.table["ok"][0] and result.table["at_border"].sum() == 2
    row = summary(result)
    assert (row.objects, row.left_out) == (3, 3)
    assert row.mean == pytest.approx(result.table["area"][[1, 3, 4]].mean())
    assert summary(result, doubtful=True).objects == 4
    assert summary(result, doubtful=True, at_border=True).left_out == 0


def test_an_image_without_objects_does_not_count():
    empty = rt.refine_labels(IMAGE, 0 * ROUGH)
    assert summary([empty, *images()[:2]]) == summary(images()[:2])
    assert np.isnan(summary(empty).mean) and "No object" in summary(empty).verdict


def test_units_are_converted_to_the_first_results():
    microns, nanometres = (
        rt.refine_labels(Image(IMAGE, scale=(size, size), units=unit), ROUGH)
        for size, unit in ((0.2, "um"), (200, "nm"))
    )
    for measure in ("area", "perimeter", "circularity", "mean_intensity"):
        row = summary([microns, nanometres], measure)
        assert row.mean == pytest.approx(microns.table[measure].mean(), rel=1e-3)
        assert row.unit == microns.units[measure]
    with pytest.raises(rt.InputError, match=r"area is in .* give all a spacing"):
        rt.summarise_objects([microns, plain()])


def test_movies_give_a_row_for_each_frame():
    radii, start = np.array([[8.0], [9], [10]]), rt.Template.circle((22, 22), 8)
    movies = [movie_of(np.full((3, 1, 2), 22.3), radii, (44, 44), seed=seed) for seed in range(2)]
    table = rt.summarise_objects([rt.follow_objects(movie, start, time_axis=0) for movie in movies])
    assert table["frame"].tolist() == [0, 1, 2] and (table["images"] == 2).all()
    np.testing.assert_allclose(table["mean"], np.pi * radii[:, 0] ** 2, rtol=0.02)


@pytest.mark.parametrize(
    "results", [[], {}, {"a": []}, None, "results.npz", [IMAGE]], ids=lambda r: str(r)[:12]
)
def test_anything_but_results_is_refused(results):
    with pytest.raises(rt.InputError, match="results must be results of"):
        rt.summarise_objects(results)


def test_an_unknown_measure_or_level():
    with pytest.raises(rt.InputError, match="measure must be one of"):
        rt.summarise_objects(plain(), "volume")
    with pytest.raises(rt.InputError, match="level must lie"):
        rt.summarise_objects(plain(), level=95)


def test_results_may_come_from_any_iterable():
    by_file = dict(enumerate(images()[:3]))
    assert summary(by_file.values()) == summary({"all": iter(by_file.values())}) == summary(images()[:3])
