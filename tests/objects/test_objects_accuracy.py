"""Refined labels against the simulators' exact truth."""

import numpy as np
import pytest
from known_fields import (
    AREAS,
    CENTRES,
    IMAGE,
    RADII,
    centroids,
    covered,
    deepest_overlap,
    dices,
    fewest_hits,
    plain,
    refined_field,
    sampled,
)
from skimage.measure import regionprops_table

import napari_robust_templates as rt

FIELDS = {
    "nuclei": lambda: refined_field(60),
    "crowded": lambda: refined_field(30, crowding=1.0, seed=1),
    "thick slices": lambda: refined_field(14, 3, seed=5, radius=8.0, spacing=(0.5, 0.25, 0.25)),
    "membranes": lambda: refined_field(24, membranes=True),
}


@pytest.mark.parametrize(
    ("name", "least_dice", "size_error", "pixels_off"),
    [
        ("nuclei", 0.96, 0.03, 0.2),
        ("crowded", 0.95, 0.04, 0.3),
        ("thick slices", 0.92, 0.06, 0.3),
        ("membranes", 0.95, 0.03, 0.2),
    ],
)
def test_sizes_and_places(name, least_dice, size_error, pixels_off):
    field, result = FIELDS[name]()
    table, whole = result.table, field.whole
    assert table["id"].tolist() == list(range(1, len(whole) + 1))
    assert dices(result.labels, field.labels).mean() > max(
        least_dice, dices(field.rough, field.labels).mean()
    )
    assert np.median(abs(table[result.measure_name(None)] / field.sizes - 1)[whole]) < size_error
    misses = np.linalg.norm(centroids(table) - field.centres, axis=1) / min(field.spacing)
    assert np.median(misses[whole]) < pixels_off
    assert table["ok"][whole].mean() >= 0.8


@pytest.mark.parametrize("name", FIELDS)
def test_no_object_is_badly_wrong_with_an_ok_verdict(name):
    field, result = FIELDS[name]()
    assert dices(result.labels, field.labels)[result.table["ok"]].min() > 0.8


@pytest.mark.parametrize("name", FIELDS)
def test_intervals_hold_the_truth(name):
    field, result = FIELDS[name]()
    table, size = result.table, result.measure_name(None)
    used = field.whole & table["ok"].to_numpy()
    for measure, truth in {size: field.sizes, "centroid_x": field.centres[:, -1]}.items():
        assert covered(table, measure, truth)[used].sum() >= fewest_hits(used.sum()), measure
    assert np.median((table[f"{size}_high"] - table[f"{size}_low"]) / table[size]) < 0.35


def test_sampled_intervals_hold_the_truth():
    field, result = refined_field(30, crowding=0.0, seed=2)
    table = result.sample(120).table
    for measure, truth in {"area": field.sizes, "centroid_y": field.centres[:, 0]}.items():
        assert covered(table, measure, truth)[field.whole].sum() >= fewest_hits(field.whole.sum()), measure


@pytest.mark.parametrize("name", FIELDS)
def test_outlines_do_not_overlap(name):
    field, result = FIELDS[name]()
    assert deepest_overlap(result) < 0.25 * min(field.spacing)


@pytest.mark.parametrize("name", FIELDS)
def test_labels_hold_what_the_table_says(name):
    field, result = FIELDS[name]()
    sizes = np.bincount(result.labels.ravel())[1:] * np.prod(field.spacing)
    inner = ~result.table["at_border"]
    np.testing.assert_allclose(sizes[inner], result.table[result.measure_name(None)][inner], rtol=0.06)
    assert (result.labels.shape, result.labels.dtype) == (field.rough.shape, field.rough.dtype)


def test_cells_that_share_walls_leave_no_gaps():
    assert (FIELDS["membranes"]()[1].labels > 0).mean() > 0.95


@pytest.mark.parametrize("name", ["nuclei", "thick slices"])
def test_the_pooled_blur_is_the_microscopes(name):
    field, result = FIELDS[name]()
    optics = np.array([2, 1, 1])[-len(field.spacing) :] * min(field.spacing)
    # A pixel's own width may or may not count as blur; the two differ by less than the tolerance.
    np.testing.assert_allclose(result.pooled.psf_sigma[0], optics, rtol=0.25)


def test_the_pooled_noise_is_the_cameras():
    assert plain().pooled.noise[0] == pytest.approx(5, rel=0.2)


def test_objects_that_the_border_cuts_are_marked():
    field, result = FIELDS["nuclei"]()
    edges = np.r_[field.labels[[0, -1]].ravel(), field.labels[:, [0, -1]].ravel()]
    marked = result.table["at_border"].to_numpy()
    assert marked[np.bincount(edges, minlength=61)[1:] > 8].all() and not marked[field.whole].any()


@pytest.mark.parametrize("result", [plain, sampled])
def test_every_measure_of_a_disc(result):
    table = result().table
    assert result().verdict.ok and (table["verdict"] == "ok").all()
    np.testing.assert_allclose(centroids(table), CENTRES, atol=0.12)
    truths = {"area": AREAS, "perimeter": 2 * np.pi * RADII, "major_axis": 2 * RADII, "minor_axis": 2 * RADII}
    for name, truth in (truths | {"elongation": 1, "circularity": 1}).items():
        np.testing.assert_allclose(table[name], truth, rtol=0.04, err_msg=name)
    means = regionprops_table(result().labels, IMAGE, ["intensity_mean"])["intensity_mean"]
    np.testing.assert_allclose(table["mean_intensity"], means, rtol=0.01)
    for name in result().units:
        assert covered(table, name, table[name]).all() and (table[f"{name}_sd"] > 0).all()


def test_every_channel_is_measured_though_one_places_the_outlines():
    field = rt.samples.nuclei_field(8, channels=2, crowding=0.0)
    table = rt.refine_labels(field.image, field.rough, channel_axis=0, channels=0).table
    for channel, image in enumerate(field.image):
        means = regionprops_table(field.labels, image, ["intensity_mean"])["intensity_mean"]
        np.testing.assert_allclose(table[f"mean_intensity_{channel}"], means, rtol=0.03)
