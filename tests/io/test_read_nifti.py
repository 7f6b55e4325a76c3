import gzip

import nibabel as nib
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import pdist
from scipy.spatial.transform import Rotation

from napari_robust_templates.core.errors import InputError
from napari_robust_templates.io import nifti, read_image
from napari_robust_templates.io.napari_readers import read_layers

VOLUME = np.arange(120, dtype=np.int16).reshape(4, 5, 6)
AFFINE = nib.affines.from_matvec(np.diag([0.5, 0.75, 3.0]), [10, 20, 30])


def write(path, data=VOLUME, affine=AFFINE, kind=nib.Nifti1Image, units=("mm", "msec"), **fields):
    image = kind(data, affine)
    image.header.set_xyzt_units(*units)
    image.header["pixdim"][4] = 40
    for key, value in fields.items():
        image.header[key] = value
    image.to_filename(path)
    return path


def rewrite_header(path, **fields):
    content = path.read_bytes()
    header = nib.Nifti1Header(content[:348])
    for key, value in fields.items():
        header[key] = value
    path.write_bytes(header.binaryblock + content[348:])
    return path


@pytest.mark.parametrize("kind", [nib.Nifti1Image, nib.Nifti2Image])
@pytest.mark.parametrize("suffix", [".nii", ".nii.gz"])
def test_a_volume_is_read_as_z_y_x(tmp_path, suffix, kind):
    scan = read_image(write(tmp_path / f"brain{suffix}", kind=kind))
    assert_array_equal(scan.data, VOLUME.T)
    assert (scan.name, scan.scale, scan.units) == ("brain", (3, 0.75, 0.5), ("mm",) * 3)


@pytest.mark.parametrize(
    ("shape", "labels"),
    [
        ((4, 5), "yx"),
        ((4, 5, 1), "yx"),
        ((4, 5, 1, 3), "tyx"),
        ((4, 5, 6, 3), "tzyx"),
        ((4, 5, 6, 1, 2), "czyx"),
    ],
)
def test_axes_are_named(tmp_path, shape, labels):
    data = np.random.default_rng(0).random(shape)
    scan = read_image(write(tmp_path / "a.nii", data))
    assert scan.axis_labels == tuple(labels)
    assert_array_equal(scan.data, data.T.squeeze())
    assert (scan.time_axis, scan.channel_axis) == (0 if "t" in labels else None, 0 if "c" in labels else None)


def test_units_of_length_and_time(tmp_path):
    scan = read_image(write(tmp_path / "a.nii", np.zeros((4, 5, 6, 3)), units=("micron", "msec")))
    assert scan.units == ("s", "um", "um", "um")
    assert_allclose(scan.scale, (0.04, 3, 0.75, 0.5))
    assert_allclose(scan.world_to_scanner(scan.translate[1:]), [0.01, 0.02, 0.03])


def test_slope_and_intercept(tmp_path):
    path = rewrite_header(write(tmp_path / "a.nii"), scl_slope=0.5, scl_inter=-3)
    assert_allclose(read_image(path).data, VOLUME.T * 0.5 - 3)


def test_rgb(tmp_path):
    data = np.zeros((4, 5, 6), dtype=[("R", "u1"), ("G", "u1"), ("B", "u1")])
    data["G"] = VOLUME
    scan = read_image(write(tmp_path / "a.nii", data))
    assert (scan.rgb, scan.ndim) == (True, 3)
    assert_array_equal(scan.data[..., 1], VOLUME.T)


@given(st.integers(0, 2**32), st.tuples(*[st.sampled_from([-1, 1])] * 3), st.sampled_from([0, 0.2]))
def test_any_orientation_keeps_lengths_and_stays_sliceable(tmp_path_factory, seed, flips, skew):
    rng = np.random.default_rng(seed)
    steps = np.array([[0.5, skew, 0], [0, 0.75, 0], [0, 0, 3]]) * flips
    affine = nib.affines.from_matvec(Rotation.random(rng=rng).as_matrix() @ steps, rng.normal(0, 50, 3))
    scan = read_image(write(tmp_path_factory.mktemp("oblique") / "a.nii", affine=affine))
    indices = rng.uniform(0, 4, (6, 3))
    world, scanner = scan.data_to_world(indices), nib.affines.apply_affine(affine, indices[:, ::-1])
    assert_allclose(pdist(world), pdist(scanner), atol=1e-4)
    assert_allclose(scan.world_to_scanner(world), scanner, atol=1e-4)
    assert_allclose(np.abs(world[:, 0] - scan.translate[0]), 3 * indices[:, 0], atol=1e-4)


def test_a_flipped_crop_overlays_its_source(tmp_path):
    whole = read_image(write(tmp_path / "whole.nii"))
    nib.load(tmp_path / "whole.nii").slicer[::-1, 1:4, ::-1].to_filename(tmp_path / "part.nii")
    part = read_image(tmp_path / "part.nii")
    places = [scan.data_to_world(np.argwhere(scan.data == VOLUME[1, 2, 1])[0]) for scan in (whole, part)]
    assert_allclose(*places)
    assert_allclose(places[0], [33, -21.5, -10.5])  # superior, posterior, left


def test_a_file_with_no_orientation_keeps_its_spacing(tmp_path):
    scan = read_image(rewrite_header(write(tmp_path / "a.nii"), sform_code=0, qform_code=0))
    assert (scan.scale, scan.translate, scan.to_scanner) == ((3, 0.75, 0.5), (0, 0, 0), None)


def is_mapped(array):
    return isinstance(array, np.ndarray) and (isinstance(array, np.memmap) or is_mapped(array.base))


def test_only_a_large_file_is_memory_mapped(tmp_path, monkeypatch):
    path = write(tmp_path / "a.nii")
    assert not is_mapped(read_image(path).data)
    monkeypatch.setattr(nifti, "MEMORY_MAP_BYTES", 100)
    assert is_mapped(read_image(path).data)
    assert_array_equal(read_image(path).data, VOLUME.T)


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"dim": [3, 30000, 30000, 30000, 1, 1, 1, 1]}, "header claims"),
        ({"dim": [3, 4, 0, 6, 1, 1, 1, 1]}, "no pixels"),
        ({"srow_x": [0, 0, 0, 0]}, "spacing or orientation"),
        ({"srow_x": [np.nan, 0, 0, 0]}, "spacing or orientation"),
        ({"sform_code": 0, "pixdim": [1, 1, 0, 1, 1, 1, 1, 1]}, "spacing is zero"),
    ],
)
def test_an_unusable_header_is_refused(tmp_path, fields, cause):
    plain = rewrite_header(write(tmp_path / "bad.nii"), **fields)
    zipped = tmp_path / "bad.nii.gz"
    zipped.write_bytes(gzip.compress(plain.read_bytes()))
    for path in (plain, zipped):
        with pytest.raises(InputError, match=rf"bad\.nii.*{cause}"):
            read_image(path)


def test_complex_pixels_are_refused(tmp_path):
    with pytest.raises(InputError, match="only real numbers"):
        read_image(write(tmp_path / "a.nii", VOLUME.astype(np.complex64)))


def test_a_changed_byte_fails_the_gzip_checksum(tmp_path):
    plain = write(tmp_path / "a.nii", np.ones((40, 40, 40), np.int16))
    content = bytearray(gzip.compress(plain.read_bytes(), compresslevel=0))
    content[-50] ^= 0xFF
    (tmp_path / "a.nii.gz").write_bytes(content)
    with pytest.raises(InputError, match="CRC"):
        read_image(tmp_path / "a.nii.gz")


def test_free_text_reaches_neither_scan_nor_layer(tmp_path):
    path = write(tmp_path / "a.nii", descrip=b"Quixote", aux_file=b"Quixote", db_name=b"Quixote")
    assert "Quixote" not in repr([vars(read_image(path)), read_layers(path)])
