import numpy as np
import pytest
import tifffile
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image, ImageOps

from napari_robust_templates.core.errors import InputError
from napari_robust_templates.io import read_image, read_images, tiff
from napari_robust_templates.io.napari_readers import read_layers


def ramp(*shape, dtype=np.uint16):
    return np.arange(np.prod(shape)).reshape(shape).astype(dtype)


@pytest.fixture
def written(tmp_path):
    def write_and_read(data, **options):
        tifffile.imwrite(tmp_path / "a.tif", data, **options)
        return read_image(tmp_path / "a.tif")

    return write_and_read


@pytest.mark.parametrize("micron", ["um", "micron", "\\u00B5m"])
def test_an_imagej_hyperstack(written, micron):
    data = ramp(2, 5, 3, 6, 8)
    metadata = {"axes": "TZCYX", "unit": micron, "spacing": 500, "zunit": "nm", "xorigin": 4}
    scan = written(data, imagej=True, resolution=(4, 5), metadata=metadata | {"finterval": 2, "tunit": "min"})
    assert_array_equal(scan.data, data.swapaxes(1, 2))
    assert (scan.axis_labels, scan.time_axis, scan.channel_axis) == (tuple("tczyx"), 0, 1)
    assert scan.units == ("s", "pixel", "um", "um", "um")
    assert_allclose(scan.scale, (120, 1, 0.5, 0.2, 0.25))
    assert_allclose(scan.translate, (0, 0, 0, 0, -1))


def test_an_unknown_unit_keeps_only_proportions(written):
    metadata = {"axes": "ZYX", "unit": "a.u.", "spacing": 1.5}
    scan = written(ramp(5, 6, 8), imagej=True, resolution=(2, 2), metadata=metadata)
    assert (scan.scale, scan.units) == ((3, 1, 1), ("pixel",) * 3)


def test_ome_sizes_and_plane_times(written):
    metadata = {
        "axes": "TZYX",
        "PhysicalSizeX": 100,
        "PhysicalSizeXUnit": "nm",
        "PhysicalSizeY": 0.2,
        "PhysicalSizeZ": 1.5,
        "Plane": {"DeltaT": [0, 0.1, 3, 3.1, 6, 6.1]},
    }
    scan = written(ramp(3, 2, 6, 8), ome=True, metadata=metadata)
    assert scan.units == ("s", "nm", "nm", "nm")
    assert_allclose(scan.scale, (3, 1500, 200, 100))


def test_each_ome_image_has_its_own_size_and_none_its_name(tmp_path):
    path = tmp_path / "wells.ome.tif"
    with tifffile.TiffWriter(path) as writer:
        for size in (0.5, 2):
            writer.write(
                ramp(6, 8), metadata={"PhysicalSizeX": size, "PhysicalSizeY": size, "Name": "Quixote"}
            )
    scans = read_images(path)
    assert [(scan.name, scan.scale) for scan in scans] == [("wells [0]", (0.5, 0.5)), ("wells [1]", (2, 2))]
    assert "Quixote" not in repr([[vars(scan) for scan in scans], read_layers(path)])


@pytest.mark.parametrize(
    ("resolution", "tag", "scale", "unit"),
    [
        ((20000, 40000), "centimeter", (0.25, 0.5), "um"),
        ((254, 254), "inch", (0.1, 0.1), "mm"),
        ((72, 72), "inch", (1, 1), "pixel"),
        ((96, 96), "inch", (1, 1), "pixel"),
        ((28.35, 28.35), "centimeter", (1, 1), "pixel"),
        ((1, 1), "inch", (1, 1), "pixel"),
        ((0, 0), "inch", (1, 1), "pixel"),
        ((10, 5), "none", (2, 1), "pixel"),
    ],
)
def test_resolution_tags(written, resolution, tag, scale, unit):
    scan = written(ramp(6, 8), resolution=resolution, resolutionunit=tag)
    assert_allclose(scan.scale, scale)
    assert scan.units == (unit, unit)


def test_a_screen_default_that_passed_through_imagej(written):
    assert written(ramp(6, 8), imagej=True, resolution=(72, 72), metadata={"unit": "inch"}).scale == (1, 1)


def test_plain_pages_are_slices_of_unknown_spacing(written):
    scan = written(ramp(5, 6, 8), metadata=None, resolution=(1e4, 1e4), resolutionunit="centimeter")
    assert (scan.axis_labels, scan.units) == (tuple("zyx"), ("pixel", "um", "um"))


@pytest.mark.parametrize("planar", [False, True])
def test_rgb_comes_last(written, planar):
    data = ramp(6, 8, 3, dtype=np.uint8)
    scan = written(np.moveaxis(data, 2, 0) if planar else data, photometric="rgb", planarconfig=1 + planar)
    assert_array_equal(scan.data, data)
    assert (scan.rgb, scan.ndim, scan.channel_axis) == (True, 2, None)


def test_three_grey_samples_are_channels(written):
    scan = written(ramp(6, 8, 3), photometric="minisblack", planarconfig="contig")
    assert (scan.rgb, scan.channel_axis, scan.data.shape) == (False, 0, (3, 6, 8))


@pytest.mark.parametrize(
    "options",
    [
        {"compression": "lzw"},
        {"compression": "zlib", "tile": (16, 16)},
        {"byteorder": ">"},
        {"bigtiff": True},
    ],
)
def test_encodings(written, options):
    assert_array_equal(written(ramp(5, 20, 40), **options).data, ramp(5, 20, 40))


def test_a_thumbnail_is_not_a_second_image(tmp_path):
    with tifffile.TiffWriter(tmp_path / "a.tif") as writer:
        writer.write(ramp(60, 80), metadata=None)
        writer.write(ramp(7, 8, dtype=np.uint8), subfiletype=1, metadata=None)
    assert read_image(tmp_path / "a.tif").data.shape == (60, 80)


@pytest.mark.parametrize("orientation", range(1, 9))
def test_the_orientation_tag_places_pixels_as_pillow_does(written, orientation):
    data = ramp(3, 5, dtype=np.uint8)
    scan = written(data, extratags=[("Orientation", "H", 1, orientation)])
    reference = Image.fromarray(data)
    reference.getexif()[274] = orientation
    rows, columns = scan.data_to_world(list(np.ndindex(3, 5))).astype(int).T
    assert min(rows.min(), columns.min()) == 0
    assert_array_equal(np.array(ImageOps.exif_transpose(reference))[rows, columns], data.ravel())


def test_only_a_large_file_is_memory_mapped(written, monkeypatch):
    data, options = ramp(5, 2, 6, 8), {"imagej": True, "truncate": True, "metadata": {"axes": "ZCYX"}}
    assert not isinstance(written(data, **options).data, np.memmap)
    monkeypatch.setattr(tiff, "MEMORY_MAP_BYTES", 100)
    mapped = written(data, **options).data
    assert isinstance(mapped, np.memmap)
    assert_array_equal(mapped, data.swapaxes(0, 1))


@pytest.mark.parametrize("compression", [None, "zlib"])
@pytest.mark.parametrize("tags", [["ImageWidth"], ["ImageWidth", "ImageLength"]])
def test_an_absurd_size_is_refused(tmp_path, compression, tags):
    path = tmp_path / "huge.tif"
    tifffile.imwrite(path, ramp(6, 8), compression=compression, metadata=None)
    with tifffile.TiffFile(path, mode="r+") as file:
        for tag in tags:
            file.pages.first.tags[tag].overwrite(2_000_000_000)
    with pytest.raises(InputError, match=r"huge\.tif.*header claims"):
        read_image(path)


def test_missing_ome_planes_are_not_filled_with_zeros(tmp_path):
    path = tmp_path / "a.ome.tif"
    tifffile.imwrite(path, ramp(5, 6, 8), metadata={"axes": "ZYX"})
    tifffile.tiffcomment(path, tifffile.tiffcomment(path).replace('SizeZ="5"', 'SizeZ="7"').encode())
    with pytest.raises(InputError, match="planes are missing"):
        read_image(path)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"metadata": None},
        {"compression": "zlib"},
        {"imagej": True},
        {"imagej": True, "truncate": True},
        {"ome": True},
    ],
)
def test_a_truncated_file_is_refused_unless_nothing_was_lost(tmp_path, options):
    path, data = tmp_path / "cut.tif", ramp(5, 12, 16)
    tifffile.imwrite(path, data, **options)
    whole, labels = path.read_bytes(), read_image(path).axis_labels
    for length in range(0, len(whole), 37):
        path.write_bytes(whole[:length])
        try:
            scan = read_image(path)
        except InputError as error:
            assert "cut.tif" in str(error)
        else:
            assert_array_equal(scan.data, data)
            assert scan.axis_labels == labels
