"""Arguments that are easy to give by accident, and once gave a crash or a wrong answer."""

import dask.array as da
import numpy as np
import pytest
import tiny_jobs
from test_presentation_changes_nothing import plain

import napari_robust_templates as rt

IMAGE, LABELS = tiny_jobs.noisy(sum(tiny_jobs.pair_of_blobs())), tiny_jobs.rough_labels()


def test_a_result_cannot_pass_for_its_own_replicate(tmp_path):
    objects, other = plain("refined_labels").result, rt.refine_labels(IMAGE[::-1], LABELS[::-1])
    for repeat in (objects, rt.load(objects.save(tmp_path / "objects.npz")), objects.sample(40)):
        with pytest.raises(rt.InputError, match="numbers 0 and 2 of group 'a' are the same result"):
            rt.summarise_objects({"a": [objects, other, repeat]})
    assert rt.summarise_objects({"all": [objects, other], "one": objects})["images"].tolist() == [2, 1]


def test_results_with_no_objects_are_not_repeats():
    empty = rt.refine_labels(IMAGE, 0 * LABELS)
    assert rt.summarise_objects([plain("refined_labels").result, empty, empty])["images"].tolist() == [1]


@pytest.mark.parametrize(
    "job",
    [
        lambda **sizes: rt.refine_labels(IMAGE, LABELS, **sizes),
        lambda **sizes: rt.find_objects(IMAGE, (2.5, 5.5), draws=40, **sizes),
        lambda **sizes: rt.follow_objects(np.array([IMAGE, IMAGE]), LABELS, time_axis=0, **sizes),
    ],
    ids=["refine", "find", "follow"],
)
def test_an_arrays_spacing_may_have_a_unit(job):
    assert job(spacing=0.5, unit="µm").units["area"] == "um^2"
    with pytest.raises(rt.InputError, match="needs spacing"):
        job(unit="um")
    with pytest.raises(rt.InputError, match="unit of length"):
        job(spacing=0.5, unit="s")


def test_arrays_in_different_units_are_summarised_together():
    microns = rt.refine_labels(IMAGE, LABELS, 0.5, unit="um")
    nanometres = rt.refine_labels(IMAGE[::-1], LABELS[::-1], 500, unit="nm")
    mean = rt.summarise_objects([microns, nanometres])["mean"].item()
    assert mean == pytest.approx(microns.table["area"].mean(), rel=0.01)


def test_what_lies_under_a_mask_is_not_used():
    with pytest.raises(rt.InputError, match=r"points must be finite.*masked"):
        rt.robust_scatter(np.ma.masked_greater(tiny_jobs.bent_pairs(2)[0], 200))
    with pytest.raises(rt.InputError, match=r"cine must be finite.*masked"):
        rt.track_tags(np.ma.masked_greater(tiny_jobs.drifting(), 200))
    hidden = rt.Template.from_mask(np.ma.masked_equal(LABELS, 1))
    np.testing.assert_array_equal(hidden.vertices, rt.Template.from_mask(LABELS == 2).vertices)


def test_a_number_of_draws_may_be_unsigned():
    fit = plain("primitive").result
    np.testing.assert_array_equal(fit.sample(np.uint8(100)).parameters, fit.sample(100).parameters)


def test_a_member_in_the_wrong_unit_is_named():
    images, group = tiny_jobs.cells(), plain("group").result
    with pytest.raises(rt.InputError, match=r"image 2 spans only 0\.001 .* spacing"):
        rt.register_group(images, [[1, 1], [1, 1], [0.001, 0.001]])
    for newcomer in (group.add, group.model.fit):
        with pytest.raises(rt.InputError, match="check its spacing"):
            newcomer(images[0], 0.001)


def test_a_groups_table_ignores_a_vast_offset_and_dasks_own_names():
    images = tiny_jobs.cells()
    plain_table = rt.register_group(images, sweeps=3).table
    table = rt.register_group([da.from_array(image + 2.0**40) for image in images], sweeps=3).table
    np.testing.assert_allclose(table["uncertainty"], plain_table["uncertainty"], rtol=0.02)
    assert table["image"].tolist() == plain_table["image"].tolist()


@pytest.mark.parametrize("dtype", [">f2", "longdouble"])
def test_floats_that_scipy_lacks_are_resampled(dtype):
    warp = rt.warps.AffineWarp(np.eye(2), np.array([0.5, 0.0]))
    np.testing.assert_allclose(warp.resample(IMAGE.astype(dtype)), warp.resample(IMAGE), atol=1e-9)


def test_a_spacing_in_mixed_units_does_not_hang_a_census():
    with pytest.raises(rt.InputError, match="one unit on every axis"):
        rt.find_objects(IMAGE, (5e6, 1e7), spacing=(1, 1e6))
