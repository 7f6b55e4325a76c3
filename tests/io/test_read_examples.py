"""Folders of traced examples, and tables of landmarks as people save them."""

import numpy as np
import pandas as pd
import pytest
import tifffile
from PIL import Image

import napari_robust_templates as rt
from napari_robust_templates.io.tables import write_csv
from napari_robust_templates.trained.example_set import all_pixels

MASK = np.pad(np.ones((3, 4), np.uint8), 2)
TABLE = "image,id,row,col\n01.png,0,1.5,2\n01.png,1,3,4.25\n2.png,0,2,3\n2.png,1,4,5\n"
POINTS = [[[1.5, 2], [3, 4.25]], [[2, 3], [4, 5]]]


def write(folder, *names):
    """Each file's value is its number in `names`, from 1."""
    for value, name in enumerate(names, 1):
        (path := folder / name).parent.mkdir(exist_ok=True)
        if name.lower().endswith(".tif"):
            tifffile.imwrite(path, MASK * value)
        else:
            Image.fromarray(MASK * value).save(path)
    return folder


def with_table(folder, text):
    (write(folder, "01.png", "2.png") / "marks.csv").write_text(text, encoding="utf-8")
    return folder


@pytest.mark.parametrize(
    "names",
    [
        ("img_2.tif", "img_2_mask.tif", "img_10.tif", "IMG_10_Mask.PNG"),
        ("2_image.tif", "2_labels.tif", "10_image.tif", "10_labels.tif"),
        ("Images/a2.tif", "MASKS/a2.png", "Images/a10.tif", "MASKS/a10_mask.png"),
        ("a2.bmp", "labels/a2.tif", "a10.bmp", "labels/a10.tif"),
        ("label-free 2.tif", "label-free 2 mask.tif", "label-free 10.tif", "label-free 10 mask.tif"),
    ],
)
def test_images_pair_with_masks_by_name(tmp_path, names):
    for stray in ("._img_2.tif", "notes.txt", "groups.csv"):
        (tmp_path / stray).write_text("a,b\n")
    examples = rt.read_examples(write(tmp_path, *names))
    assert examples.names == [name.rpartition("/")[2] for name in names[::2]]
    assert [all_pixels(image).max() for image in examples.images] == [1, 3]
    assert [all_pixels(mask).max() for mask in examples.shapes] == [2, 4]


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (("a.tif", "a_mask.tif", "b.tif"), "b.tif has no tracing"),
        (("a.tif", "a_mask.tif", "masks/b.tif"), "masks/b.tif has no image"),
        (("a.tif", "a_mask.tif", "a_labels.tif"), "a_labels.tif and a_mask.tif are named alike"),
        (("a.tif", "b.tif"), "a.tif has no tracing"),
        ((), "holds no images"),
    ],
)
def test_a_file_that_does_not_pair_is_named(tmp_path, names, message):
    with pytest.raises(rt.InputError, match=message):
        rt.read_examples(write(tmp_path, *names))


def test_masks_may_stand_alone_and_have_a_palette_or_one_colour(tmp_path):
    indexed = Image.fromarray(2 * MASK)
    indexed.putpalette([0, 0, 0, 255, 0, 0, 0, 255, 0])
    indexed.save(tmp_path / "a_mask.png")
    Image.fromarray(MASK[..., None] * np.uint8([255, 0, 9])).save(tmp_path / "b_mask.png")
    examples = rt.read_examples(tmp_path)
    assert examples.images is None
    assert [np.unique(all_pixels(mask)).tolist() for mask in examples.shapes] == [[0, 2], [0, 255]]
    (tmp_path / "c_mask.png").write_bytes(b"not a picture")
    with pytest.raises(rt.InputError, match=r"c_mask\.png"):
        rt.read_examples(tmp_path)


@pytest.mark.parametrize(
    "text",
    [
        TABLE,
        "\ufeffWings, 2024\n\n" + TABLE.upper().replace("\n", "\r\n,,,\r\n"),
        TABLE.replace(",", ";").replace(".5", ",5").replace(".25", ",25"),
        TABLE.replace(",", "\t").replace("01.png", "1").replace("2.png", "C:\\wings\\2.png"),
        "Y,X,Landmark,File\n4,5,10,2\n3,4.25,10,01\n1.5,2,9,01\n2,3,9,2\n",
        "image,x,y,z\n01,2,1.5,\n01,4.25,3,\n2,3,2,\n2,5,4,\n",
    ],
)
def test_spellings_of_a_table_give_the_same_landmarks(tmp_path, text):
    examples = rt.read_examples(with_table(tmp_path, text))
    assert examples.names == ["01.png", "2.png"]
    assert np.array_equal(examples.shapes, POINTS)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("row,col", "u,v", "marks.csv needs a header"),
        ("id,", "y,", "y and row mean the same"),
        ("1.5", "1,5", "line 2 has more cells"),
        ("1.5", '"1,5"', "line 3 has 4.25 but line 2 has 1,5"),
        ("1.5,2\n01.png,1,3,4.25", '"1,500",200\n01.png,1,3,4', "thousands or a fraction"),
        ("1.5", "NA", "line 2 has 'NA'"),
        ("1.5", "", "line 2 has no row"),
        ("2.png,1", "2.png,0", "line 5 gives landmark 0 of 2.png a second time"),
        ("2.png,1,4,5\n", "", "01.png has a landmark 1"),
        ("2.png", "3.png", "lists the image 3.png"),
        ("2.png,0,2,3\n2.png,1,4,5\n", "", "2.png has no rows"),
    ],
)
def test_a_bad_table_is_explained(tmp_path, old, new, message):
    with pytest.raises(rt.InputError, match=message):
        rt.read_examples(with_table(tmp_path, TABLE.replace(old, new)))


def test_one_of_two_tables_must_be_named(tmp_path):
    (with_table(tmp_path, TABLE) / "old.csv").write_text(TABLE.replace("1.5", "0"))
    with pytest.raises(rt.InputError, match=r"both marks\.csv and old\.csv"):
        rt.read_examples(tmp_path)
    assert np.array_equal(rt.read_examples(tmp_path / "marks.csv").shapes, POINTS)


def test_a_table_counts_pixels_and_the_image_gives_their_size(tmp_path):
    calibration = {"resolution": (2, 4), "metadata": {"spacing": 3, "unit": "um", "axes": "ZYX"}}
    tifffile.imwrite(tmp_path / "a.tif", np.zeros((5, 6, 7), np.uint8), imagej=True, **calibration)
    (tmp_path / "marks.csv").write_text("image,x,y,z\na,2,4,1\n")
    assert np.allclose(rt.read_examples(tmp_path).shapes, [[[3, 1, 1]]])


def test_names_are_written_as_text(tmp_path):
    names = ["=1+1", "-/-", "007", "Flügel", "-1"]
    table = pd.DataFrame({"group": names, "score": -1.5}, pd.Index(names, name="example"))
    written = pd.read_csv(write_csv(table, tmp_path / "a"), dtype=str)
    assert written.example.tolist() == written.group.tolist() == ["'=1+1", "'-/-", *names[2:]]
    assert set(written.score) == {"-1.5"}
