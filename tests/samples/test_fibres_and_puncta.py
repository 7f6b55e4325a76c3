import numpy as np
import pytest
from napari.components import ViewerModel
from npe2 import PluginManager
from scipy import ndimage

import napari_robust_templates as rt


@pytest.mark.parametrize("shape", [(96, 128), (16, 48, 48)])
def test_fibres_have_the_noise_and_the_blur_that_they_were_given(shape):
    fibres = rt.samples.blurred_fibres(len(shape), snr=4, psf_sigma=0.75, spacing=0.5, count=3, shape=shape)
    assert fibres.image.shape == shape and fibres.psf_sigma == (0.75,) * len(shape)
    assert 0.01 < fibres.mask.mean() < 0.3
    light = 200 + 100 * ndimage.gaussian_filter(fibres.mask.astype(float), 1.5)
    assert (fibres.image - light).std() == pytest.approx(25, rel=0.03)


def test_a_seed_gives_the_same_fibres_at_any_noise():
    one, noisier, other = (
        rt.samples.blurred_fibres(2, seed, snr=snr) for seed, snr in ((1, 3), (1, 1), (2, 3))
    )
    assert (one.mask == noisier.mask).all() and (one.mask != other.mask).any()


@pytest.mark.parametrize("ndim", [2, 3])
def test_the_stated_share_of_puncta_have_a_partner(ndim):
    puncta = rt.samples.two_channel_puncta(ndim, count=10, colocalised=0.33)
    assert puncta.image.shape == puncta.masks.shape and puncta.colocalised == 0.3
    for own, other in (puncta.masks, puncta.masks[::-1]):
        labels, count = ndimage.label(own)
        shares = ndimage.mean(other, labels, np.arange(1, count + 1))
        assert (count, (shares > 0.5).sum(), (shares == 0).sum()) == (10, 3, 7)


@pytest.mark.parametrize("sample", [rt.samples.blurred_fibres, rt.samples.two_channel_puncta])
@pytest.mark.parametrize("bad", [{"ndim": 4}, {"snr": 0}, {"psf_sigma": (1, 1, 1)}, {"shape": (64,)}])
def test_bad_arguments_are_named(sample, bad):
    with pytest.raises(rt.InputError, match=next(iter(bad))):
        sample(**bad)


def test_too_many_puncta_are_refused():
    with pytest.raises(rt.InputError, match="do not fit"):
        rt.samples.two_channel_puncta(shape=(24, 24))


@pytest.mark.parametrize(
    ("key", "ndims"), [("blurred_fibres", [2]), ("blurred_fibres_3d", [3]), ("two_channel_puncta", [2, 2])]
)
def test_they_open_from_the_menu(key, ndims):
    PluginManager.instance().discover()
    layers = ViewerModel().open_sample("napari-robust-templates", key)
    assert [layer.ndim for layer in layers] == ndims
    assert layers[0].scale[-1] == 0.1
