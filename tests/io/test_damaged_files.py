"""Whatever a file holds, a reader gives the right numbers or an InputError, and harms nothing."""

import json
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from random import Random

import nibabel as nib
import numpy as np
import pytest
import tifffile
from dicom_files import decimals, plane, write_dicom
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose, assert_equal
from scipy.spatial.transform import Rotation
from specimens import EDITS, PIXELS, SPECIMENS, TOKENS, edited
from zarr_folders import new_group, write_pyramid

import napari_robust_templates as rt

pytestmark = pytest.mark.filterwarnings("ignore")


def check_damage(name, folder, contents):
    specimen, path = SPECIMENS[name], folder / name
    specimen.write(path, specimen.content)
    whole = specimen.read(path)
    for content in contents:
        specimen.write(path, content)
        with suppress(rt.InputError):
            found = specimen.read(path)
            if specimen.sealed or (specimen.counted and specimen.content.startswith(content)):
                assert_equal(found, whole)


@pytest.mark.parametrize("name", SPECIMENS)
@settings(max_examples=3)  # some hundreds make a search in earnest
@given(seed=st.integers(0))
def test_a_damaged_file(name, tmp_path_factory, seed):
    random, content = Random(f"{name} {seed}"), SPECIMENS[name].content

    def damaged(content, edit):
        return edited(content, edit, random.random(), random.choice(TOKENS))

    once = [damaged(content, edit) for edit in EDITS]
    twice = damaged(random.choice(once), random.choice(EDITS))
    check_damage(name, tmp_path_factory.mktemp("damaged"), [*once, twice])


@pytest.mark.parametrize("name", ["text.stl", "text 4.2.vtk", "binary 4.2.vtk", "points.roi"])
def test_a_file_cut_anywhere_is_not_taken_for_a_shorter_one(name, tmp_path):
    content = SPECIMENS[name].content
    check_damage(name, tmp_path, [content[:length] for length in range(len(content))])


@pytest.mark.parametrize("name", ["a.png", "a.nii.gz"])
def test_checksums_are_verified(name, tmp_path):
    content = SPECIMENS[name].content
    check_damage(name, tmp_path, [edited(content, "repeat", at, b"abc") for at in np.arange(100) / 100])


def test_a_result_whose_array_has_lost_its_length(tmp_path):
    (tmp_path / "a.npz").write_bytes(SPECIMENS["a.npz"].content.replace(b"(600,)", b"(60 ,)"))
    with pytest.raises(rt.InputError, match="does not hold"):
        rt.load(tmp_path / "a.npz")


def test_damaged_ome_xml_is_pointed_out(tmp_path):
    specimen = SPECIMENS["ome text.tif"]
    specimen.write(tmp_path / "a.tif", specimen.content.replace(b"<Image", b"<"))
    with pytest.warns(UserWarning, match="OME-XML"):
        assert rt.read_image(tmp_path / "a.tif").units == ("pixel",) * 3


def test_a_failed_formula_is_not_a_group_of_gels(tmp_path):
    (tmp_path / "a.csv").write_bytes(SPECIMENS["gels.csv"].content.replace(b"well", b"#N/A"))
    with pytest.raises(rt.InputError, match="line 3 has #N/A for its group"):
        SPECIMENS["gels.csv"].read(tmp_path / "a.csv")


def test_a_dicom_slope_that_is_no_number(tmp_path):
    path = write_dicom(tmp_path / "a.dcm", plane(0), RescaleSlope=2.25)
    path.write_bytes(path.read_bytes().replace(b"2.25", b"NaN "))
    with pytest.raises(rt.InputError, match="RescaleSlope"):
        rt.read_image(path)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces a cap on address space")
def test_files_that_ask_for_too_much_are_refused_under_a_memory_cap(tmp_path):
    command = [sys.executable, Path(__file__).with_name("oversized_files.py"), tmp_path]
    child = subprocess.run(command, capture_output=True, text=True)
    assert child.returncode == 0, child.stdout + child.stderr
    outcomes = dict(map(json.loads, child.stdout.splitlines()))
    harmless = ["ImageJ's frames", "lazy Zarr", "result of one array many times"]
    rest = {fault: outcome for fault, outcome in outcomes.items() if not outcome.startswith("refused")}
    assert rest == dict.fromkeys(harmless, "opened")


@given(
    points=arrays(float, st.tuples(st.integers(1, 5), st.just(3)), elements=st.floats(0, 1e6)),
    separator=st.sampled_from(",;\t"),
    order=st.permutations(range(3)),
    newline=st.sampled_from(["\n", "\r\n", "\r"]),
    style=st.sampled_from(["{!r}", "{:.17e}", ' "{!r}"']),
)
def test_any_points_come_back_from_each_text_format(
    tmp_path_factory, points, separator, order, newline, style
):
    def lines(rows, separator, style="{!r}"):
        return [separator.join(map(style.format, row)) for row in rows.tolist()]

    table = [separator.join("zyx"[k] for k in order), *lines(points[:, order], separator, style)]
    files = {
        "a.csv": [line.replace(".", "," if separator == ";" else ".") for line in table],
        "a.tps": [f"LM3={len(points)}", *lines(points[:, ::-1], " ")],
        "a.pts": ["{", *lines(points[:, ::-1] + 1, " "), "}"],
        "a.fcsv": ["# columns = z,y,x", *lines(points * (1, -1, -1), ",")],
    }
    for name, text in files.items():
        (path := tmp_path_factory.getbasetemp() / name).write_text(newline.join(text), newline="")
        try:
            assert_allclose(rt.read_marks(path)[0], points, atol=1e-9)
        except rt.InputError as error:
            assert name == "a.csv" and "may be thousands" in str(error)


@given(
    steps=arrays(float, 3, elements=st.floats(0.01, 100)),
    unit=st.sampled_from([("nm", 1e-3), ("µm", 1), ("mm", 1e3)]),
    order=st.permutations(range(3)),
    signs=arrays(float, 3, elements=st.sampled_from([-1, 1])),
)
def test_any_calibration_comes_back(tmp_path_factory, steps, unit, order, signs):
    folder, volume = tmp_path_factory.getbasetemp(), PIXELS[0]
    sizes = {f"PhysicalSize{axis}": step for axis, step in zip("ZYX", steps, strict=True)}
    notes = {"axes": "ZYX", "PhysicalSizeZUnit": unit[0]} | sizes
    tifffile.imwrite(folder / "a.ome.tif", volume, photometric="minisblack", metadata=notes)
    assert_allclose(rt.read_image(folder / "a.ome.tif").scale, steps * (unit[1], 1, 1))

    affine = nib.affines.from_matvec(np.diag(signs * steps)[order], [5, 6, 7])
    nib.Nifti2Image(volume.T, affine).to_filename(folder / "a.nii")
    scan = rt.read_image(folder / "a.nii")
    corner = scan.world_to_scanner(scan.data_to_world([2, 5, 7]))
    assert_allclose(corner, nib.affines.apply_affine(affine, [7, 5, 2]), atol=1e-6)


@settings(max_examples=6)
@given(
    steps=arrays(float, 3, elements=st.floats(0.1, 10)),
    turn=arrays(float, 3, elements=st.floats(-3, 3)),
    order=st.permutations(range(3)),
)
def test_any_dicom_stack_and_any_order_of_zarr_axes_come_back(tmp_path_factory, steps, turn, order):
    folder, directions = tmp_path_factory.mktemp("scans"), Rotation.from_rotvec(turn).as_matrix()
    across, down, normal = directions.T
    shared = {"PixelSpacing": decimals(steps[1:]), "ImageOrientationPatient": decimals([*across, *down])}
    for name, z in enumerate(order):
        place = decimals(z * steps[0] * normal + 5)
        write_dicom(folder / "dicom" / f"{name}.dcm", PIXELS[0, z], ImagePositionPatient=place, **shared)
    scan = rt.read_image(folder / "dicom")
    corner = scan.world_to_scanner(scan.data_to_world([2, 5, 7])) * (-1, -1, 1)
    assert_allclose(corner, directions @ (steps * (2, 5, 7))[::-1] + 5, atol=1e-3)
    assert_equal(scan.data, PIXELS[0])

    names, units = ["zyx"[k] for k in order], np.array(["millimeter", "micrometer", "micrometer"])[order]
    group = new_group(folder / "a.zarr")
    write_pyramid(group, PIXELS[0].transpose(order), names, steps[order], units=units.tolist(), chunk=8)
    scan = rt.read_image(folder / "a.zarr")
    assert_allclose(np.multiply(scan.scale, {"mm": 1000, "um": 1}[scan.units[0]]), steps * (1000, 1, 1))
    assert_equal(scan.data[...], PIXELS[0])
