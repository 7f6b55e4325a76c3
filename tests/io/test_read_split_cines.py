"""A cine stored as one series for each slice."""

import numpy as np
import pytest
from dicom_files import plane, write_dicom
from numpy.testing import assert_allclose, assert_array_equal

from napari_robust_templates.io import read_image, read_images


def write_slice(folder, z, depth=None, phases=3, **changes):
    tags = {
        "StudyInstanceUID": "1.2.3",
        "SeriesInstanceUID": f"1.2.3.{z + 1}",
        "FrameOfReferenceUID": f"1.2.9.{z + 1}",
        "SeriesNumber": 12 - z,
        "SeriesDescription": f"cine_sax_b{z + 1}",
    }
    for t in range(phases):
        own = tags | {"TriggerTime": t * (30 + 10 * z)} | changes
        write_dicom(folder / f"{z}/{t}.dcm", plane(10 * t + z), 10 * z if depth is None else depth, **own)


def test_the_slices_make_one_stack(tmp_path):
    for z in range(3):
        write_slice(tmp_path, z)
    scan = read_image(tmp_path)
    assert (scan.name, scan.axis_labels) == ("DICOM series 10-12", tuple("tzyx"))
    assert_array_equal(scan.data[..., 0, 0], 100 * (10 * np.arange(3)[:, None] + np.arange(3)))
    assert_allclose(scan.scale, (0.04, 10, 1.5, 0.75), rtol=1e-5)


@pytest.mark.parametrize(
    "other",
    [
        {"StudyInstanceUID": "1.2.4"},
        {"SeriesDescription": "tagged_sax_b3"},
        {"ImageOrientationPatient": [1, 0, 0, 0, 1, 0]},
        {"PixelSpacing": [1, 1]},
    ],
)
def test_a_series_of_another_kind_stays_apart(tmp_path, other):
    for z in range(3):
        write_slice(tmp_path, z, **other if z == 2 else {})
    assert [scan.data.shape for scan in read_images(tmp_path)] == [(3, 6, 8), (3, 2, 6, 8)]


@pytest.mark.parametrize("last", [{"depth": 30}, {"depth": 10}, {"phases": 4}])
def test_slices_that_make_no_regular_stack_open_one_by_one(tmp_path, last):
    for z in range(3):
        write_slice(tmp_path, z, **last if z == 2 else {})
    assert [scan.axis_labels for scan in read_images(tmp_path)] == [tuple("tyx")] * 3


@pytest.mark.parametrize("every", [{"SliceThickness": 3}, {"StudyInstanceUID": None}, {"phases": 1}])
def test_slices_that_may_be_unrelated_open_one_by_one(tmp_path, every):
    for z in range(2):
        write_slice(tmp_path, z, **every)
    assert len(read_images(tmp_path)) == 2
