import shutil

import numpy as np
import pydicom
import pytest
from dicom_files import (
    ACROSS,
    CORNER,
    DOWN,
    IDENTIFIERS,
    NORMAL,
    SPACING,
    decimals,
    item,
    plane,
    position,
    write_cine,
    write_dicom,
    write_stack,
)
from numpy.testing import assert_allclose, assert_array_equal
from pydicom.uid import BasicTextSRStorage, EnhancedMRImageStorage, RLELossless

from napari_robust_templates.core.errors import InputError
from napari_robust_templates.io import read_image, read_images
from napari_robust_templates.io.napari_readers import read_layers

UNPLACED = {"ImagePositionPatient": None, "ImageOrientationPatient": None}


def test_one_file_is_a_plane_in_millimetres(tmp_path):
    scan = read_image(write_dicom(tmp_path / "no_suffix", plane(1)))
    assert_array_equal(scan.data, plane(1))
    assert (scan.ndim, scan.units, scan.time_axis, scan.rgb) == (2, ("mm", "mm"), None, False)
    assert_allclose(scan.scale, SPACING, rtol=1e-5)


@pytest.mark.parametrize("as_list", [False, True])
def test_slices_are_sorted_and_spaced_by_position_not_thickness(tmp_path, as_list):
    files = write_stack(tmp_path, [0, 10, 20, 30])
    scan = read_image(files[::-1] if as_list else tmp_path)
    assert_array_equal(scan.data, [plane(k) for k in range(4)])
    assert_allclose(scan.scale, (10, *SPACING), rtol=1e-5)


@pytest.mark.parametrize("index", [(4, 5), (2, 4, 5)])
def test_an_oblique_voxel_maps_to_its_place_in_the_scanner(tmp_path, index):
    stacked = len(index) == 3
    scan = read_image(write_stack(tmp_path, [0, 10, 20] if stacked else [0]))
    lps = CORNER + 20 * stacked * NORMAL + 4 * SPACING[0] * DOWN + 5 * SPACING[1] * ACROSS
    assert_allclose(scan.to_scanner @ (2 * stacked, 4, 5, 1), [-lps[0], -lps[1], lps[2], 1], atol=1e-4)
    assert_allclose(scan.world_to_scanner(scan.data_to_world(index)), lps * [-1, -1, 1], atol=1e-4)
    assert_array_equal(scan.rotate, np.eye(len(index)))


def test_one_slice_through_time(tmp_path):
    scan = read_image(write_cine(tmp_path, slices=1))
    assert (scan.axis_labels, scan.units, scan.time_axis) == (("t", "y", "x"), ("s", "mm", "mm"), 0)
    assert_array_equal(scan.data[:, 0, 0], [0, 1000, 2000, 3000])
    assert scan.scale[0] == pytest.approx(0.03)


def test_a_cine_of_several_slices_with_their_own_heart_rates(tmp_path):
    scan = read_image(write_cine(tmp_path))
    assert scan.axis_labels == ("t", "z", "y", "x")
    assert_array_equal(scan.data[..., 0, 0], 100 * (10 * np.arange(4)[:, None] + np.arange(3)))
    assert_allclose(scan.frame_times, [0, 0.04, 0.08, 0.12])


def test_one_phase_with_unequal_trigger_times_is_a_volume(tmp_path):
    for k, trigger in enumerate([720, 690, 705]):
        write_dicom(tmp_path / f"{k}.dcm", plane(k), 10 * k, TriggerTime=trigger)
    assert read_image(tmp_path).axis_labels == ("z", "y", "x")


def test_uneven_frames_are_counted_and_keep_their_times(tmp_path):
    files = write_cine(tmp_path, slices=1)
    scan = read_image(files[:2] + files[3:])
    assert (scan.scale[0], scan.units[0]) == (1, "pixel")
    assert_allclose(scan.frame_times, [0, 0.03, 0.09])


def test_a_dynamic_series_across_midnight_keeps_only_elapsed_time(tmp_path):
    for k, (date, time) in enumerate(
        [("20190417", "235958"), ("20190418", "000000"), ("20190418", "000002")]
    ):
        write_dicom(tmp_path / f"{9 - k}.dcm", plane(k), AcquisitionDate=date, AcquisitionTime=time)
    scan = read_image(tmp_path)
    assert_array_equal(scan.data[:, 0, 0], [0, 100, 200])
    assert_allclose(scan.frame_times, [0, 2, 4])


def test_each_slice_is_rescaled_by_its_own_slope(tmp_path):
    for k in range(2):
        write_dicom(tmp_path / f"{k}.dcm", plane(1), k, RescaleSlope=k + 0.5, RescaleIntercept=-1024)
    assert_allclose(read_image(tmp_path).data, [plane(1) * 0.5 - 1024, plane(1) * 1.5 - 1024])


def test_an_enhanced_file_with_shuffled_frames(tmp_path):
    cells = [(1, 2), (0, 0), (1, 0), (0, 2), (0, 1), (1, 1)]
    shared = item(
        PixelMeasuresSequence=[item(PixelSpacing=[2, 3])],
        PlaneOrientationSequence=[item(ImageOrientationPatient=decimals([*ACROSS, *DOWN]))],
    )
    per_frame = [
        item(
            PlanePositionSequence=[item(ImagePositionPatient=position(5 * z))],
            CardiacSynchronizationSequence=[item(NominalCardiacTriggerDelayTime=50.0 * t)],
            PixelValueTransformationSequence=[item(RescaleSlope=2, RescaleIntercept=z)],
        )
        for t, z in cells
    ]
    path = write_dicom(
        tmp_path / "enhanced.dcm",
        np.array([plane(10 * t + z) for t, z in cells]),
        SOPClassUID=EnhancedMRImageStorage,
        SharedFunctionalGroupsSequence=[shared],
        PerFrameFunctionalGroupsSequence=per_frame,
        PixelSpacing=None,
        **UNPLACED,
    )
    scan = read_image(path)
    assert_array_equal(scan.data[..., 0, 0], [[0, 201, 402], [2000, 2201, 2402]])
    assert_allclose(scan.scale, (0.05, 5, 2, 3), rtol=1e-5)


def test_a_classic_colour_loop_with_no_geometry(tmp_path):
    pixels = np.arange(4 * 6 * 8 * 3).reshape(4, 6, 8, 3).astype(np.uint8)
    scan = read_image(
        write_dicom(tmp_path / "a.dcm", pixels, 0, "RGB", FrameTime=25, PixelSpacing=None, **UNPLACED)
    )
    assert_array_equal(scan.data, pixels)
    assert (scan.rgb, scan.units, scan.scale[0]) == (True, ("s", "pixel", "pixel"), pytest.approx(0.025))
    with pytest.raises(InputError, match="does not record its position"):
        scan.world_to_scanner((0, 0))


def test_a_classic_volume_with_frame_offsets(tmp_path):
    pixels = np.array([plane(k) for k in range(3)])
    scan = read_image(write_dicom(tmp_path / "a.dcm", pixels, GridFrameOffsetVector=[0, -4, -8]))
    assert_array_equal(scan.data, pixels[::-1])
    assert scan.scale[0] == pytest.approx(4)


def test_compressed_pixels(tmp_path):
    path = write_dicom(tmp_path / "a.dcm", plane(2))
    dataset = pydicom.dcmread(path)
    dataset.compress(RLELossless)
    dataset.save_as(path)
    assert_array_equal(read_image(path).data, plane(2))


@pytest.mark.parametrize(
    "difference",
    [
        {"SeriesInstanceUID": "1.2.3"},
        {"EchoNumbers": 2},
        {"ImageType": ["ORIGINAL", "PRIMARY", "P"]},
        {"ImageOrientationPatient": [1, 0, 0, 0, 1, 0]},
    ],
)
def test_several_series_become_several_images(tmp_path, difference):
    write_stack(tmp_path / "a", [0, 10, 20])
    write_stack(tmp_path / "b", [0], **difference)
    assert [scan.data.shape for scan in read_images(tmp_path)] == [(3, 6, 8), (6, 8)]
    assert read_image(tmp_path, index=1).ndim == 2
    with pytest.raises(InputError, match="several series"):
        read_image(tmp_path)


def test_a_bad_series_is_reported_and_the_good_one_opens(tmp_path):
    write_stack(tmp_path / "a", [0, 10, 20])
    write_stack(tmp_path / "b", [0, 10, 30], SeriesNumber=4)
    with pytest.warns(UserWarning, match="DICOM series 4.*gaps"):
        assert [scan.name for scan in read_images(tmp_path)] == ["DICOM series 3"]


def test_other_files_in_the_folder_are_ignored(tmp_path):
    write_stack(tmp_path, [0, 10])
    (tmp_path / "notes.txt").write_text("not an image")
    (tmp_path / "._99.dcm").write_bytes(b"a macOS resource fork")
    write_dicom(tmp_path / "report.dcm", None, SOPClassUID=BasicTextSRStorage)
    assert read_image(tmp_path).data.shape == (2, 6, 8)


@pytest.mark.parametrize(
    ("depths", "cause"),
    [
        ([0, 10, 30, 40], "vary from 10 to 20 mm"),
        ([0, 10, 20, 31.5], "unevenly spaced"),
        ([0, 10, 10, 20], "missing or duplicated"),
        ([0, 0, 10, 10], "duplicated"),
    ],
)
def test_an_irregular_stack_is_refused(tmp_path, depths, cause):
    write_stack(tmp_path, depths)
    with pytest.raises(InputError, match=cause):
        read_image(tmp_path)


def test_a_cine_with_a_frame_missing_or_copied_is_refused(tmp_path):
    files = write_cine(tmp_path)
    with pytest.raises(InputError, match="from 3 to 4 images"):
        read_image(files[1:])
    with pytest.raises(InputError, match="duplicated"):
        read_image([*files[:4], shutil.copy(files[0], tmp_path / "copy.dcm")])


def test_a_slice_shifted_sideways_is_refused(tmp_path):
    files = write_stack(tmp_path, [0, 10, 20])
    write_dicom(files[1], plane(1), ImagePositionPatient=decimals(CORNER + 10 * NORMAL + 3 * DOWN))
    with pytest.raises(InputError, match="shifted within their planes"):
        read_image(tmp_path)


def test_gantry_tilt_warns_and_keeps_the_volume(tmp_path):
    for k in range(3):
        corner = decimals(CORNER + k * (10 * NORMAL + 2 * DOWN))
        write_dicom(tmp_path / f"{k}.dcm", plane(k), ImagePositionPatient=corner)
    with pytest.warns(UserWarning, match="11.3° off their normal"):
        scan = read_image(tmp_path)
    assert np.prod(scan.scale) == pytest.approx(abs(np.linalg.det(scan.to_scanner)))


@pytest.mark.parametrize(
    ("tags", "cause"),
    [
        ({"PixelSpacing": [0, 1]}, "pixel spacing"),
        ({"ImageOrientationPatient": [0] * 6}, "perpendicular unit vectors"),
        ({"ImagePositionPatient": [1, 2]}, "3 finite numbers"),
        ({"ImageType": ["ORIGINAL", "PRIMARY", "MOSAIC"]}, "mosaic"),
        ({"Rows": 65535, "Columns": 65535}, "header claims"),
        ({"NumberOfFrames": 2_000_000_000}, "header claims"),
    ],
)
def test_an_unusable_header_is_refused(tmp_path, tags, cause):
    path = write_dicom(tmp_path / "bad.dcm", plane(0))
    dataset = pydicom.dcmread(path)
    dataset.update(item(**tags))
    dataset.save_as(path)
    with pytest.raises(InputError, match=rf"bad\.dcm.*{cause}"):
        read_image(path)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_truncated_end_slice_never_just_shortens_the_stack(tmp_path):
    last = write_stack(tmp_path, [0, 10, 20])[-1]
    whole = last.read_bytes()
    for length in range(0, len(whole), 7):
        last.write_bytes(whole[:length])
        with pytest.raises(InputError, match=last.name):
            read_image(tmp_path)


def test_no_identifier_reaches_the_scan_or_its_layer(tmp_path):
    folder = tmp_path / IDENTIFIERS["PatientID"]
    write_cine(folder)
    exposed = repr([vars(read_image(folder)), read_layers(folder)])
    assert "DICOM series 3" in exposed
    assert [value for value in IDENTIFIERS.values() if value in exposed] == []
