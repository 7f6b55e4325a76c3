import numpy as np
import pytest
import tifffile

import napari_robust_templates as rt


def write(folder, *names, shape=(8, 9), **settings):
    for value, name in enumerate(names, 1):
        (folder / name).parent.mkdir(exist_ok=True)
        tifffile.imwrite(folder / name, np.full(shape, value, np.uint8), **settings)


@pytest.mark.parametrize("masks", [("c10_mask.tif", "c2_mask.tif"), ("masks/c10.tif", "masks/c2.tif")])
def test_images_come_in_natural_order_and_masks_come_apart(tmp_path, masks):
    write(tmp_path, "c10.tif", "c2.tif", *masks, ".hidden.tif")
    (tmp_path / "notes.txt").write_text("not an image")
    assert [(scan.name, scan.data[0, 0]) for scan in rt.read_group(tmp_path)] == [
        ("c2.tif", 2),
        ("c10.tif", 1),
    ]
    assert [scan.data[0, 0] for scan in rt.read_group_masks(tmp_path)] == [4, 3]


def test_a_word_in_every_name_marks_no_mask(tmp_path):
    write(tmp_path, "labels_1.tif", "labels_2.tif")
    assert len(rt.read_group(tmp_path)) == 2


def test_errors_name_the_file(tmp_path):
    def refused(words, read=rt.read_group, folder=tmp_path):
        with pytest.raises(rt.InputError, match=words):
            read(folder)

    refused("must be the path", folder=3)
    refused("does not exist", folder=tmp_path / "missing")
    refused("holds no NIfTI")
    write(tmp_path, "a.tif")
    refused("only the image a.tif")
    write(tmp_path, "b.tif")
    refused("a.tif has no mask", rt.read_group_masks)
    write(tmp_path, "b.tif", shape=(6, 8, 9), imagej=True, metadata={"axes": "ZYX"})
    refused("b.tif is 3-D, but a.tif is 2-D")
    write(tmp_path, "b.tif", shape=(6, 8, 9), imagej=True, metadata={"axes": "TYX"})
    refused("b.tif is a movie")
    (tmp_path / "b.tif").write_bytes(b"damaged")
    refused("Cannot read .*b.tif")
