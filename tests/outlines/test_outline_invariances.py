"""What must not change a fit or its draws."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from phantoms import BALL, BLOB, SIZE, VOLUME, distance_to_curve, enclosed, noisy, render

from napari_robust_templates import Template, fit_template
from napari_robust_templates.core import running
from napari_robust_templates.outlines import target

CENTRE, RADIUS = np.array([32.8, 35.1]), 13.7
START = Template.circle(CENTRE, RADIUS)
CLEAN = render(BLOB, SIZE)
seeds = st.integers(0, 1000)
powers_of_ten = st.floats(-9, 9).map(lambda power: 10**power)
likelihoods = st.sampled_from(["auto", "nearest_edge", "conditioned_edge"])


def counts(seed):
    """Whole numbers that every dtype holds exactly."""
    return noisy(30 + 60 * CLEAN, 4, seed).round()


def assert_same(vertices, fit):
    np.testing.assert_allclose(vertices, fit.vertices, rtol=0, atol=1e-3)


@given(seeds, st.sampled_from(["u1", "i1", "u2", ">u2", "i2", "i4", "u8", "f2", "f4", ">f4"]))
def test_dtype(seed, dtype):
    assert_same(fit_template(counts(seed).astype(dtype), START).vertices, fit_template(counts(seed), START))


def test_a_signed_image_may_span_its_whole_dtype():
    image = counts(0)
    image = (np.interp(image, [image.min(), image.max()], [-32768, 32767])).round()
    assert_same(fit_template(image.astype("i2"), START).vertices, fit_template(image, START))


def test_a_boolean_image_is_its_zeros_and_ones():
    assert_same(fit_template(CLEAN > 0.5, START).vertices, fit_template(1.0 * (CLEAN > 0.5), START))


@given(seeds, powers_of_ten, st.floats(-1e6, 1e6), likelihoods)
def test_gain_and_offset(seed, gain, offset, likelihood):
    image = noisy(CLEAN, seed=seed)
    changed = fit_template(gain * (image + offset), START, likelihood=likelihood)
    assert_same(changed.vertices, fit_template(image, START, likelihood=likelihood))


@given(seeds, powers_of_ten, st.sampled_from([None, 1.1]), st.booleans())
def test_unit_of_length(seed, unit, blur, pinned):
    def fit_in(unit):
        return fit_template(
            counts(seed),
            Template.circle(CENTRE * unit, RADIUS * unit),
            unit,
            psf_sigma=blur and blur * unit,
            pins=np.array([47.0, 36.0]) * unit if pinned else None,
        )

    fit, scaled = fit_in(1), fit_in(unit)
    assert_same(scaled.vertices / unit, fit)
    np.testing.assert_allclose(scaled.psf_sigma / unit, fit.psf_sigma, rtol=1e-3)
    np.testing.assert_allclose(scaled.uncertainty / unit, fit.uncertainty, rtol=1e-2)
    assert scaled.verdict == fit.verdict


def test_intervals_follow_the_unit_of_length_and_not_the_gain():
    plain = fit_template(counts(0), START).sample(400)
    scaled = fit_template(1e5 * counts(0), Template.circle(CENTRE * 1e-6, RADIUS * 1e-6), 1e-6).sample(400)
    low, high = plain.interval("area")
    np.testing.assert_allclose(np.array(scaled.interval("area")) * 1e12, (low, high), atol=0.2 * (high - low))
    assert (scaled.region()[1] != plain.region()[1]).sum() <= 5


@pytest.mark.parametrize("layout", ["fortran", "strided", "reversed", "read-only"])
def test_memory_layout(layout):
    image = {
        "fortran": np.asfortranarray(counts(0)),
        "strided": counts(0).repeat(3, 1)[:, ::3],
        "reversed": counts(0)[::-1].copy()[::-1],
        "read-only": np.broadcast_to(counts(0), SIZE),
    }[layout]
    np.testing.assert_array_equal(
        fit_template(image, START).vertices, fit_template(counts(0), START).vertices
    )


def test_the_image_is_neither_changed_nor_relied_on_afterwards():
    image = counts(0).astype("f4")
    image[30, 30], image[20, 40] = np.nan, 1e4
    before, fit = image.copy(), fit_template(image, START)
    np.testing.assert_array_equal(image, before)
    image[:] = 0
    np.testing.assert_array_equal(fit.table.to_numpy(), fit_template(before, START).table.to_numpy())


@given(seeds, st.integers(0, 300), st.integers(0, 300))
def test_translation_by_whole_pixels(seed, down, across):
    image = noisy(np.pad(CLEAN, 10), seed=seed)
    moved = fit_template(
        np.pad(image, ((down, 0), (across, 0))), START.moved(np.add(CENTRE + 10, (down, across)))
    )
    assert_same(moved.vertices - (down, across), fit_template(image, START.moved(CENTRE + 10)))


@given(seeds, st.sampled_from(["rows", "columns", "transpose", "negative"]))
def test_flips_and_transposes(seed, change):
    image = noisy(CLEAN, seed=seed)
    changed, mirror = {
        "rows": (image[::-1], lambda points: points * (-1, 1) + (SIZE[0] - 1, 0)),
        "columns": (image[:, ::-1], lambda points: points * (1, -1) + (0, SIZE[1] - 1)),
        "transpose": (image.T, lambda points: points[..., ::-1]),
        "negative": (-image, lambda points: points),
    }[change]
    fit, other = fit_template(image, START), fit_template(changed, START.moved(mirror(CENTRE)))
    # The vertices fall elsewhere, which may tip the choice between two smoothnesses that fit equally well.
    assert distance_to_curve(mirror(other.vertices), fit.vertices, fit.cells).mean() < 0.05


def test_the_order_of_a_volumes_axes():
    image = noisy(render(BALL, VOLUME))
    fit = fit_template(image, Template.sphere((14, 15, 16), 6.5))
    other = fit_template(image.T, Template.sphere((16, 15, 14), 6.5))
    assert enclosed(other.vertices, other.cells) == pytest.approx(
        enclosed(fit.vertices, fit.cells), rel=0.003
    )
    assert (fit.mask() != other.mask().T).sum() < 0.01 * fit.mask().sum()


def test_the_seed_alone_decides_the_draws():
    fit = fit_template(counts(0), START)
    first, other = fit.sample(40, seed=3), fit.sample(40, seed=4)
    assert not np.array_equal(other.vertices, first.vertices)
    np.testing.assert_array_equal(fit.sample(40, seed=3).vertices, first.vertices)
    np.testing.assert_array_equal(fit_template(counts(0), START).sample(40, seed=3).vertices, first.vertices)


@pytest.mark.parametrize("case", ["plain", "pins and channels", "edges", "surface"])
def test_the_draws_are_the_same_on_any_number_of_threads(monkeypatch, case):
    image, template, options = {
        "plain": (counts(0), START, {}),
        "pins and channels": ([counts(0), counts(1)], START, {"channel_axis": 0, "pins": [(47, 36)]}),
        "edges": (counts(0), START, {"likelihood": "nearest_edge"}),
        "surface": (noisy(render(BALL, VOLUME)), Template.sphere((14, 15, 15), 7), {}),
    }[case]
    monkeypatch.setattr(target, "_THREADED_WORK", -1)  # share out even this little work
    draws = []
    for threads in (1, 5):
        monkeypatch.setattr(running, "thread_count", lambda threads=threads: threads)
        draws.append(fit_template(image, template, **options).sample(20).vertices)
    np.testing.assert_array_equal(*draws)
