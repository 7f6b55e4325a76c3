import json
import shutil

import numpy as np
import pytest
import zarr
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import basic_indices
from napari.components import ViewerModel
from npe2 import PluginManager
from numpy.testing import assert_allclose, assert_array_equal
from zarr_folders import describe, new_group, write_labels, write_pyramid

import napari_robust_templates as rt
from napari_robust_templates.core.errors import InputError
from napari_robust_templates.io import read_image, read_images
from napari_robust_templates.io.zarr_pixels import ZarrPixels
from napari_robust_templates.objects import labelled, scratch

MOVIE = np.arange(3 * 2 * 4 * 6 * 8, dtype=np.uint16).reshape(3, 2, 4, 6, 8)
UNITS = ["millisecond", None, "micrometer", "nanometer", "nanometer"]
PLACED = {"scale": [500, 1, 2, 250, 125], "start": [1000, 0, 10, 20, 30], "units": UNITS}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "embryo.ome.zarr"


def labelled_movie(path, version="0.5"):
    image = write_pyramid(new_group(path, version), MOVIE, "tczyx", levels=2, **PLACED)
    write_labels(image, "cells", MOVIE[:, :1] // 100, "tczyx", levels=2, **PLACED)


@pytest.mark.parametrize("version", ["0.4", "0.5"])
def test_a_movie_keeps_its_calibration_and_its_labels(path, version):
    labelled_movie(path, version)
    scan = read_image(path)
    assert (scan.name, scan.axis_labels, scan.is_labels) == ("embryo", tuple("tczyx"), False)
    assert scan.units == ("s", "pixel", "nm", "nm", "nm")
    assert_allclose(scan.data_to_world([1, 1, 1, 1, 1]), (1.5, 1, 12000, 270, 155))
    assert_allclose(scan.frame_times, [1, 1.5, 2])
    assert_array_equal(scan.data, MOVIE)
    assert_array_equal(scan.coarser[0], MOVIE[..., ::2, ::2])
    for labels in (read_images(path)[1], read_image(path, 1), read_image(path / "labels/cells")):
        assert labels.axis_labels == tuple("tzyx")
        assert_array_equal(labels.data, MOVIE[:, 0] // 100)


def test_the_pyramids_transforms_follow_the_levels(path):
    outer = [{"type": "scale", "scale": [10, 100]}, {"type": "translation", "translation": [1, 2]}]
    write_pyramid(new_group(path), MOVIE[0, 0, 0], "yx", [2, 3], [4, 5], coordinateTransformations=outer)
    assert_allclose(read_image(path).data_to_world([1, 1]), (61, 802))


def test_axes_are_put_in_order_and_single_ones_dropped(path):
    write_pyramid(new_group(path), MOVIE[:1, :1], "tcxyz", [1, 1, 2, 3, 4])
    scan = read_image(path)
    assert (scan.axis_labels, scan.scale) == (tuple("zyx"), (4, 3, 2))
    assert_array_equal(scan.data, MOVIE[0, 0].T)


@settings(max_examples=40, deadline=None)
@given(st.permutations([0, 2, 3]), st.data())
def test_pixels_are_indexed_as_numpy_does(axes, data):
    stored = MOVIE[:, :1, 0]
    expected = stored.transpose(1, *axes)[0]
    key = data.draw(basic_indices(expected.shape))
    found = ZarrPixels(zarr.create_array({}, data=stored), axes, "memory")[key]
    assert_array_equal(found, expected[key], strict=True)


def test_a_plate_and_a_converted_file_hold_several_images(path):
    root = new_group(path)
    describe(root, plate={"wells": [{"path": "A/1"}, {"path": "B/2"}]})
    for k, well in enumerate(["A/1", "B/2"]):
        describe(root.create_group(well), well={"images": [{"path": "0"}]})
        write_pyramid(root.create_group(f"{well}/0"), MOVIE[k, 0, 0], "yx")
    assert [scan.name for scan in read_images(path)] == ["embryo [A/1/0]", "embryo [B/2/0]"]
    with pytest.raises(InputError, match="several series"):
        read_image(path)
    describe(root := new_group(path, "0.4"), **{"bioformats2raw.layout": 3})
    write_pyramid(root.create_group("0"), MOVIE[0, 0], "zyx")
    assert_array_equal(read_image(path).data, MOVIE[0, 0])


def test_a_bare_array(path):
    zarr.create_array(path, data=MOVIE[0, 0], dimension_names=list("tyx"))
    assert read_image(path).axis_labels == tuple("tyx")
    zarr.create_array(path, data=MOVIE[0].astype(">u2"), zarr_format=2, overwrite=True)
    scan = read_image(path)
    assert scan.axis_labels == ("axis 0", *"zyx") and scan.data[0].dtype.isnative
    with pytest.raises(InputError, match="read-only"):
        scan.data[0] = 1


def test_a_damaged_chunk_is_met_only_when_it_is_read(path):
    write_pyramid(new_group(path), MOVIE[0, 0, 0], "yx")
    (path / "s0/c/1/1").write_bytes(b"not zstd")
    scan = read_image(path)
    assert_array_equal(scan.data[:4], MOVIE[0, 0, 0, :4])
    with pytest.raises(InputError, match=r"embryo.*damaged"):
        scan.data[4:]


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"datasets": [{"path": "s9"}]}, "'s9', which is missing"),
        ({"datasets": [{"path": "../other"}]}, "damaged"),
        ({"datasets": []}, "damaged"),
        ({"datasets": [{"path": "s0"}], "axes": [{"name": name} for name in "zyx"]}, "names 3 axes"),
        ({"axes": ["y", "x"]}, "0.4 and 0.5 can be read"),
        ({"axes": [{"name": "t"}, {"name": "x"}]}, "rows and columns"),
        ({"coordinateTransformations": [{"type": "scale", "scale": [0, 1]}]}, "spacing 0"),
        ({"coordinateTransformations": [{"type": "scale", "scale": [1]}]}, "of 2 numbers"),
        ({"coordinateTransformations": [{"type": "affine"}]}, "'affine' transform"),
    ],
)
def test_bad_metadata(path, changes, cause):
    group = write_pyramid(new_group(path), MOVIE[0, 0, 0], "yx")
    describe(group, multiscales=[group.attrs["ome"]["multiscales"][0] | changes])
    with pytest.raises(InputError, match=f"embryo.*{cause}"):
        read_image(path)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"compressor": {"id": "pickle"}}, "pickle"),
        ({"filters": [{"id": "pickle"}]}, "pickle"),
        ({"dtype": "|O", "fill_value": "", "filters": [{"id": "vlen-utf8"}, {"id": "pickle"}]}, "pickle"),
        ({"shape": [10**9, 10**9]}, "more than can be believed"),
        ({"chunks": [10**6, 10**6]}, "2 GiB"),
        ({"dtype": "<c8", "fill_value": None}, "real numbers"),
    ],
)
def test_a_bad_array(path, changes, cause):
    zarr.create_array(path, data=MOVIE[0, 0, 0], zarr_format=2)
    (path / ".zarray").write_text(json.dumps(json.loads((path / ".zarray").read_text()) | changes))
    with pytest.raises(InputError, match=f"embryo.*{cause}"):
        read_image(path)


def test_folders_with_no_image(path):
    path.mkdir()
    with pytest.raises(InputError, match="hidden files"):
        read_image(path)
    new_group(path)
    with pytest.raises(InputError, match="lists no OME-Zarr image"):
        read_image(path)
    (path / "zarr.json").write_text("{")
    with pytest.raises(InputError, match="damaged"):
        read_image(path)


def test_missing_labels_leave_the_image(path):
    labelled_movie(path)
    shutil.rmtree(path / "labels/cells")
    with pytest.warns(UserWarning, match="'labels/cells', which is missing"):
        assert len(read_images(path)) == 1


def test_napari_gets_pyramids_whose_labels_lie_on_every_channel(path):
    labelled_movie(path)
    PluginManager.instance().discover()
    model = ViewerModel()
    image, labels = model.open(path, plugin="napari-robust-templates")
    assert image.multiscale and labels.multiscale and type(labels).__name__ == "Labels"
    assert_allclose(labels.data_to_world([2, 1, 3, 4, 5]), image.data_to_world([2, 1, 3, 4, 5]))
    assert_array_equal(image.data[1], MOVIE[..., ::2, ::2])
    assert_array_equal(labels.data[0][:, 1], MOVIE[:, 0] // 100)


def test_refining_reads_in_parts_and_gives_what_arrays_do(path, monkeypatch):
    field = rt.samples.nuclei_field(3)
    image, rough = (np.pad(own, (0, 500)) for own in (field.image, field.rough))
    expected = rt.refine_labels(image, rough)
    write_labels(write_pyramid(new_group(path), image, "yx", chunk=90), "rough", rough, "yx", chunk=50)
    sizes, read = [], ZarrPixels.__getitem__
    monkeypatch.setattr(ZarrPixels, "__getitem__", lambda *own: (sizes.append((a := read(*own)).size), a)[1])
    monkeypatch.setattr(labelled, "_SLAB", 1)
    monkeypatch.setattr(scratch, "SHELF_BYTES", 1)
    monkeypatch.setattr(scratch, "ZEROS_BYTES", 1)
    found = rt.refine_labels(*read_images(path))
    for own in (found, rt.load(found.save(path.parent / "result"))):
        assert own.table.equals(expected.table) and own.verdict == expected.verdict
        assert_array_equal(own.labels, expected.labels)
        assert own.refit(1).table.equals(expected.refit(1).table)
    assert max(sizes) < image.size / 10
    assert isinstance(found.tiles.pixels.base, np.memmap) and isinstance(found.labels.base, np.memmap)
