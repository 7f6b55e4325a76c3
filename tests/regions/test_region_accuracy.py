"""Segmentations of known scenes, and what they estimate on the way."""

import numpy as np
import pytest
from known_regions import (
    DISCS,
    HEIGHTS,
    IMAGE,
    LIGHT,
    MASK,
    RADII,
    SHAPE,
    SIGMA,
    ball,
    dice,
    nearest_rows,
    photons,
    plain,
)
from scipy import ndimage, signal

import napari_robust_templates as rt


def test_each_object_has_its_size_and_its_own_intensity():
    regions = plain()
    assert regions.verdict.ok and regions.count == 6 and dice(regions.mask, MASK) > 0.975
    assert np.array_equal(regions.mask, regions.membership > 0.5) and regions.gap <= 0.1
    table = nearest_rows(regions.table)
    np.testing.assert_allclose(table["area"], DISCS.sum((1, 2)), rtol=0.08)
    np.testing.assert_allclose(table["intensity"], HEIGHTS, rtol=0.08)
    np.testing.assert_allclose(table["perimeter"], 2 * np.pi * RADII, rtol=0.06)
    np.testing.assert_allclose(table["length"], 2 * RADII, rtol=0.25)
    np.testing.assert_allclose(regions.background, 20, atol=0.5)
    assert np.std(regions.residual / np.sqrt(regions.model)) == pytest.approx(1, abs=0.05)
    assert regions.summary["estimate"]["area"] == regions.mask.sum()


@pytest.mark.parametrize("noise", ["gaussian", "poisson", rt.noises.Camera(gain=1)])
@pytest.mark.parametrize("prior", ["length", "geodesic"])
def test_the_other_noises_and_priors(noise, prior):
    assert dice(rt.segment_regions(IMAGE, SIGMA, noise=noise, prior=prior).mask, MASK) > 0.965


def test_a_heavier_prior_shortens_the_boundary():
    star = np.add(*abs(np.indices((64, 64)) - 31.5) ** 0.6) < 7.5
    light, heavy = (
        rt.segment_regions(photons(12.0 * star), SIGMA, prior=rt.region_priors.Length(weight))
        for weight in (0.5, 8)
    )
    assert heavy.table["perimeter"].sum() < 0.92 * light.table["perimeter"].sum()


def test_the_cameras_gain_and_offset():
    image = 4 * photons(np.tile(6 * LIGHT, (2, 2))) + 100 + np.random.default_rng(1).normal(0, 2, (192, 256))
    noise = rt.segment_regions(image, SIGMA).noise
    assert noise.gain == pytest.approx(4, rel=0.12) and noise.offset == pytest.approx(100, abs=15)


@pytest.mark.parametrize("sigma", [1.0, 2.5])
def test_the_blur_is_estimated(sigma):
    regions = rt.segment_regions(photons(LIGHT, sigma), spacing=0.1)
    np.testing.assert_allclose(regions.psf_sigma, 0.1 * sigma, rtol=0.2)
    assert dice(regions.mask, MASK) > 0.95


def test_a_measured_blur_with_a_tail_and_a_background():
    rows, columns = np.indices((21, 21)) - 10
    psf = np.exp(-(rows**2 + columns**2) / 3) + 0.3 * np.exp(-((rows - 2) ** 2 + (columns - 3) ** 2) / 8)
    image = photons(signal.fftconvolve(LIGHT, psf / psf.sum(), "same").clip(0), 0)
    regions = rt.segment_regions(image, psf=np.pad(900 * psf + 50, [(3, 0), (0, 5)], "edge"))
    assert dice(regions.mask, MASK) > 0.96 > dice(rt.segment_regions(image, 2.0).mask, MASK)
    inner, outer = regions.sample(40).region()
    assert (MASK & ~outer).sum() + (inner & ~MASK).sum() < 0.01 * MASK.sum()


def test_a_curved_background():
    ground = 20 + 40 * np.exp(-((np.indices(SHAPE) - np.array([30, 90])[:, None, None]) ** 2).sum(0) / 5000)
    regions = rt.segment_regions(photons(LIGHT, ground=ground), SIGMA)
    assert dice(regions.mask, MASK) > 0.955 and abs(regions.background - ground).mean() < 1.5


def test_the_anisotropic_prior_joins_faint_fibres():
    rows, columns = np.indices((160, 160))
    fibres = (0.8 * rows + 0.6 * columns + 6 * np.sin(columns / 30)) % 32 < 6
    image = photons(3.3 * fibres, 2.0)
    steered, plain = (rt.segment_regions(image, 2.0, prior=prior) for prior in ("anisotropic", "length"))
    assert dice(steered.mask, fibres) > max(0.85, dice(plain.mask, fibres) + 0.08)


def test_dim_spots_beside_bright_ones():
    centres = np.argwhere(np.ones((5, 6))) * 20 + 10.3
    heights = np.random.default_rng(0).permutation(np.geomspace(35, 140, 30))
    light = sum(
        height * ball((100, 120), centre, 2.2) for centre, height in zip(centres, heights, strict=True)
    )
    table = rt.segment_regions(photons(light), SIGMA).table
    assert len(table) == 30
    np.testing.assert_allclose(
        nearest_rows(table, centres)["total_intensity"], heights * (light > 0).sum() / 30, rtol=0.3
    )


def test_sparse_spots_in_a_volume():
    scene = rt.samples.two_channel_puncta(3, count=6, shape=(20, 64, 64))
    regions = rt.segment_regions(scene.image[0], scene.psf_sigma)
    assert regions.count == 6 and dice(regions.mask, scene.masks[0]) > 0.85


def test_one_large_object_among_small_ones_is_no_background():
    mask = np.zeros((200, 200), bool)
    for centre in np.argwhere(np.ones((2, 12))) * 16 + 10:
        mask |= ball(mask.shape, centre, 4)
    mask |= ball(mask.shape, (120, 100), 50)
    assert dice(rt.segment_regions(photons(40.0 * mask), SIGMA).mask, mask) > 0.97


def test_three_phases():
    cores = ndimage.binary_erosion(MASK, iterations=5)
    regions = rt.segment_regions(photons(30.0 * MASK + 50 * cores, 1.0), 1.0, phases=3)
    assert dice(regions.phases >= 1, MASK) > 0.96 and dice(regions.phases == 2, cores) > 0.88
    np.testing.assert_allclose(regions.table.groupby("phase")["intensity"].mean(), (30, 50), rtol=0.15)
    assert np.unique(regions.labels).tolist() == list(range(13))
    assert dice(regions.sample(20).mpm(phase=2), cores) > 0.88


@pytest.mark.parametrize("given", [True, False])
def test_a_volume_with_thick_slices(given):
    shape, spacing, sigma = (20, 48, 64), np.array([2.0, 1, 1]), np.array([3.0, 1.2, 1.2])
    rod = np.hypot(*(np.indices(shape)[:2].T * spacing[:2] - (20, 38)).T) < 4.5
    mask = ball(shape, (19, 16, 20), 10, spacing) | rod
    regions = rt.segment_regions(photons(25.0 * mask, sigma / spacing), sigma if given else None, spacing)
    assert regions.count == 2 and dice(regions.mask, mask) > 0.93
    np.testing.assert_allclose(regions.psf_sigma, sigma, rtol=0.3)
    table = regions.table.sort_values("centroid_y")
    assert table["surface_area"].iloc[0] == pytest.approx(400 * np.pi, rel=0.1)
    assert table["length"].iloc[1] == pytest.approx(64, rel=0.15)
    assert table["at_border"].tolist() == [False, True]
    if given:
        inner, outer = regions.sample(40).region()
        assert (mask & ~outer).sum() + (inner & ~mask).sum() < 0.005 * mask.sum()


def test_dark_objects_are_found_if_named_and_doubted_if_not():
    image = photons(-LIGHT, ground=90)
    regions = rt.segment_regions(image, SIGMA, polarity="dark")
    assert dice(regions.mask, MASK) > 0.955 and (regions.table["intensity"] < -20).all()
    assert "polarity" in str(rt.segment_regions(image, SIGMA).verdict)


@pytest.mark.parametrize("change", [lambda x: 1e-7 * x - 3, lambda x: np.asfortranarray(x).astype(np.uint8)])
def test_gain_offset_dtype_and_unit_do_not_matter(change):
    regions = rt.segment_regions(change(IMAGE), SIGMA * 0.013, 0.013)
    assert np.count_nonzero(regions.mask != plain().mask) <= 2
    np.testing.assert_allclose(regions.table["area"], plain().table["area"] * 0.013**2, rtol=0.01)


def test_a_region_starts_a_template():
    regions = rt.segment_regions(IMAGE, 2 * SIGMA, 2.0)
    fit = rt.fit_template(IMAGE, regions.template(2), 2.0)
    assert dice(fit.mask(), regions.labels == 2) > 0.95
