"""Awkward images, bad input, and files."""

import dask.array as da
import numpy as np
import pytest
from known_regions import IMAGE, LIGHT, MASK, SHAPE, SIGMA, dice, photons, plain
from scipy import ndimage

import napari_robust_templates as rt

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
NOISES = {
    "gaussian": lambda rng: rng.normal(size=(128, 128)),
    "counts": lambda rng: rng.poisson(20, (128, 128)),
    "sparse counts": lambda rng: rng.poisson(0.05, (128, 128)),
    "correlated": lambda rng: ndimage.gaussian_filter(rng.normal(size=(128, 128)), 1.0),
    "on a slope": lambda rng: rng.poisson(np.linspace(10, 200, 128), (128, 128)),
    "a volume": lambda rng: rng.poisson(5, (12, 40, 40)),
}


@pytest.mark.parametrize("sigma", [None, 2.0])
@pytest.mark.parametrize("kind", NOISES)
def test_pure_noise_gives_no_objects(kind, sigma):
    for seed in range(3):
        assert rt.segment_regions(NOISES[kind](np.random.default_rng(seed)), sigma).count == 0


def test_a_result_with_no_objects_is_whole(tmp_path):
    regions = rt.load(rt.segment_regions(photons(0 * LIGHT), SIGMA).save(tmp_path / "none"))
    assert regions.verdict.ok and list(regions.table) == list(plain().table) and regions.table.empty
    assert regions.summary["estimate"]["area"] == 0 and regions.posterior.table.empty
    assert not np.any([*regions.region(), *regions.band(), regions.posterior.baddeley(), regions.membership])
    assert "no objects" in str(rt.colocalise(regions, plain()).verdict)


def test_nan_pixels_are_missing_and_hot_ones_too():
    image = np.where(np.random.default_rng(0).random(SHAPE) < 0.2, np.nan, IMAGE)
    image[:, 43:49], image[20:29, 60:66], image[50, 100], image[70, 24] = np.nan, np.inf, 6e4, 3e4
    regions = rt.segment_regions(image, SIGMA)
    assert regions.count == 6 and dice(regions.mask, MASK) > 0.96 and regions.verdict.ok
    assert np.isnan(regions.residual[~np.isfinite(image)]).all()


@pytest.mark.parametrize(
    "image",
    [
        ndimage.gaussian_filter(LIGHT, SIGMA),
        photons(LIGHT / 8, ground=0.02),
        np.minimum(IMAGE, 70),
        np.where(np.arange(128) < 121, photons(LIGHT, ground=300), 0),
    ],
    ids=["noiseless", "dark", "saturated", "padded"],
)
def test_awkward_images(image):
    assert dice(rt.segment_regions(image, SIGMA).mask, MASK) > 0.9


def test_a_boolean_image():
    assert dice(rt.segment_regions(MASK).mask, MASK) > 0.95
    assert rt.orientation_field(MASK).verdict.ok


@pytest.mark.parametrize("peak", [300, 3000])
def test_the_noise_round_a_bead_does_not_widen_the_blur(peak):
    spot = np.exp(-((np.indices((41, 41)) - 20) ** 2).sum(0) / (2 * SIGMA**2))
    regions = rt.segment_regions(IMAGE, psf=np.random.default_rng(0).poisson(100 + peak * spot))
    np.testing.assert_allclose(regions.psf_sigma, SIGMA, rtol=0.15)


def test_extra_axes_and_lazy_arrays():
    movie = np.zeros((3, *SHAPE, 2))
    movie[1, ..., 1] = IMAGE
    regions = rt.segment_regions(
        da.from_array(movie), SIGMA, channel_axis=-1, channel=1, time_axis=0, frame=1
    )
    assert np.array_equal(regions.labels, plain().labels)


@pytest.mark.parametrize(
    ("image", "arguments", "cause"),
    [
        (IMAGE, {"psf_sigma": 60}, "larger than the image"),
        (IMAGE, {"psf": np.ones((101, 9))}, "larger than the image"),
        (IMAGE, {"psf": np.ones((3, 3, 3))}, "2-D image"),
        (IMAGE, {"psf": np.zeros((9, 9))}, "bright spot"),
        (IMAGE, {"psf": np.ones((3, 3)), "psf_sigma": 1}, "not both"),
        (IMAGE, {"psf": np.random.default_rng(0).normal(size=(15, 15))}, "bright spot"),
        (IMAGE, {"psf_sigma": np.ones((9, 9))}, "as psf="),
        (IMAGE, {"psf_sigma": -1}, "greater than zero"),
        (IMAGE - 30, {"noise": "poisson"}, "negative"),
        (IMAGE, {"noise": "pink"}, "noise must be one of"),
        (IMAGE, {"phases": 2.5}, "phases"),
        (IMAGE, {"background": 1}, "at least 3 pixels"),
        (np.ones(SHAPE), {}, "constant"),
        (np.full(SHAPE, np.nan), {}, "NaN"),
        (IMAGE[0], {}, "2 or 3"),
        (np.dstack([IMAGE] * 3), {}, "channel_axis"),
        (np.dstack([IMAGE] * 3), {"channel_axis": 2}, "choose one"),
        (np.broadcast_to(np.uint8(0), (20_000, 20_000)), {}, "limit"),
    ],
)
def test_bad_input_names_its_cause(image, arguments, cause):
    with pytest.raises(rt.InputError, match=cause):
        rt.segment_regions(image, **arguments)


def test_bad_requests_of_a_result():
    for call in (
        lambda r: r.template(7),
        lambda r: r.region(95),
        lambda r: r.values("mass"),
        lambda r: r.sample(3),
    ):
        with pytest.raises(rt.InputError):
            call(plain())
    with pytest.raises(rt.InputError, match="no object 9; the ids run from 1 to 6"):
        plain().template(9)


def test_a_saved_result_reads_back_and_samples_alike(tmp_path):
    posterior = plain().sample(20)
    loaded = rt.load(posterior.save(tmp_path / "regions"))
    assert loaded.table.equals(posterior.table) and loaded.regions.options == plain().options
    assert np.array_equal(loaded.sample(20).probability(), posterior.probability())


def test_too_many_phases_are_doubted():
    assert "fewer phases" in str(rt.segment_regions(photons(60.0 * MASK), SIGMA, phases=3).verdict)


def test_an_image_of_two_beads_is_refused():
    beads = np.zeros((21, 41))
    beads[10, [10, 30]] = 1
    with pytest.raises(rt.InputError, match="one bead"):
        rt.segment_regions(IMAGE, psf=ndimage.gaussian_filter(beads, 1.5))
