import numpy as np
import pytest
from napari.components import ViewerModel
from npe2 import PluginManager
from numpy.testing import assert_array_equal
from PIL import Image

from napari_robust_templates.core.errors import InputError
from napari_robust_templates.io import read_image
from napari_robust_templates.io.pictures import read_picture

INDICES = np.random.default_rng(0).permutation(256).astype(np.uint8).reshape(8, 32)
GREYS = np.random.default_rng(1).permutation(256).astype(np.uint8)


def paletted(path, palette):
    picture = Image.fromarray(INDICES)
    picture.putpalette(palette.tobytes())
    picture.save(path)
    return path


@pytest.mark.parametrize("suffix", ["gif", "png", "bmp"])
def test_a_palette_is_looked_up(tmp_path, suffix):
    path = paletted(tmp_path / f"gel.{suffix}", np.repeat(GREYS, 3))
    assert_array_equal(read_image(path).data, GREYS[INDICES])
    assert_array_equal(read_picture(path, indexed=True).data, INDICES)
    colours = np.column_stack([GREYS, GREYS[::-1], GREYS // 2])
    assert_array_equal(read_image(paletted(path, colours)).data, colours[INDICES])


def test_an_animated_gif_is_a_movie(tmp_path):
    frames = [Image.fromarray(INDICES // k) for k in (1, 2, 3)]
    frames[0].save(tmp_path / "a.gif", append_images=frames[1:])
    scan = read_image(tmp_path / "a.gif")
    assert scan.axis_labels == tuple("tyx")
    assert_array_equal(scan.data, frames)


def test_sixteen_bits_are_kept(tmp_path):
    Image.fromarray(values := INDICES * np.uint16(257)).save(tmp_path / "a.png")
    assert_array_equal(read_image(tmp_path / "a.png").data, values, strict=True)


@pytest.mark.parametrize("suffix", ["gif", "png", "bmp", "jpg"])
def test_napari_opens_a_picture_and_a_truncated_one_is_refused(tmp_path, suffix):
    Image.fromarray(np.tile(INDICES, (8, 2))).save(path := tmp_path / f"gel.{suffix}")
    PluginManager.instance().discover()
    (layer,) = ViewerModel().open(path, plugin="napari-robust-templates")
    assert (layer.name, layer.data.shape) == ("gel", (64, 64))
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 3 // 4])
    with pytest.raises(InputError, match=r"gel.*truncated"):
        read_image(path)
