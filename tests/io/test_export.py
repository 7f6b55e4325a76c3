"""Exports, each checked by a reader that shares no code with its writer."""

import csv
import json
import lzma
import struct
import subprocess
import sys
import zipfile
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
import SimpleITK as sitk
from PIL import Image
from scipy.interpolate import RBFInterpolator
from scipy.ndimage import gaussian_filter
from scipy.spatial.transform import Rotation
from skimage.draw import polygon2mask

import napari_robust_templates as rt
from napari_robust_templates.io.exports import FORMATS, exportable
from napari_robust_templates.io.scan import Axis, Scan
from napari_robust_templates.io.tables import write_excel

FORMAT_1 = Path(__file__).parent / "format_1"
SHAPE, CENTRE, RADIUS = (22, 34, 38), np.array([10.0, 15.0, 21.0]), 9.0


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder = tmp_path_factory.mktemp("saved")
    for packed in FORMAT_1.glob("*.xz"):
        (folder / packed.stem).write_bytes(lzma.decompress(packed.read_bytes()))
    return {file.stem: rt.load(file) for file in (*folder.iterdir(), *FORMAT_1.glob("*.npz"))}


def nifti(path, values, turn=(25, -15, 40), zooms=(0.9, 1.1, 1.6), origin=(30, -20, 12)):
    affine = np.eye(4)
    affine[:3] = np.c_[Rotation.from_euler("xyz", turn, degrees=True).as_matrix() * zooms, origin]
    nib.save(nib.Nifti1Image(values.T.astype(np.float32), affine), path)
    return rt.read_image(path), sitk.ReadImage(path)


@pytest.fixture(scope="module", params=[1, -1], ids=["right-handed", "left-handed"])
def oblique(request, tmp_path_factory):
    """A ball in an oblique scan: the Scan, ITK's view of the same file, and a fit."""
    offsets = (np.moveaxis(np.indices(SHAPE), 0, -1) - CENTRE) * (1.6, 1.1, 0.9)
    ball = gaussian_filter((np.linalg.norm(offsets, axis=-1) < RADIUS) * 1.0, 0.7)
    noisy = ball + np.random.default_rng(0).normal(0, 0.05, SHAPE)
    path = tmp_path_factory.mktemp("scan") / "Doe Jane.nii"
    scan, itk = nifti(path, noisy, zooms=(0.9 * request.param, 1.1, 1.6))
    return scan, itk, rt.fit_template(scan, rt.Template.sphere(scan.data_to_world(CENTRE), RADIUS))


def calibrated(values, *leading):
    plane = [Axis("y", 0.25, "um", 3.0), Axis("x", 0.25, "um", -2.0)]
    return Scan.from_axes(values, "cells", [*leading, *plane])


def same_geometry(image, other):
    for name in ("GetSpacing", "GetOrigin", "GetDirection"):
        np.testing.assert_allclose(getattr(image, name)(), getattr(other, name)(), atol=1e-4)


def decoded(content):
    """An ROI, by the layout in ImageJ's RoiDecoder: its type, rings of (x, y), position, and (c, z, t)."""
    magic, kind, count = struct.unpack_from(">4s2xB9xH", content)
    (size,), (position, second) = (
        struct.unpack_from(">i", content, 36),
        struct.unpack_from(">2i", content, 56),
    )
    assert magic == b"Iout"
    rings = [np.frombuffer(content, ">f4", 2 * count, 64 + 4 * count).reshape(2, -1).T] if count else []
    steps = np.frombuffer(content, ">f4", size, 64).tolist()
    while steps:
        if (step := steps.pop(0)) == 0:
            rings.append([])
        if step != 4:
            rings[-1].append([steps.pop(0), steps.pop(0)])
    return kind, [np.array(own) for own in rings], position, struct.unpack_from(">3i", content, second + 4)


def roi_set(path):
    with zipfile.ZipFile(path) as archive:
        return {name.removesuffix(".roi"): decoded(archive.read(name)) for name in archive.namelist()}


def filled(rings, shape):
    """As in ImageJ, a pixel's centre is at a half, and a second ring over it makes a hole."""
    return np.logical_xor.reduce([polygon2mask(shape, ring[:, ::-1] - 0.5) for ring in rings])


def triangles(path):
    """(n, 3, 3) corners, from binary STL, PLY or VTK."""
    content = path.read_bytes()
    if path.suffix == ".stl":
        return np.frombuffer(content, [("", "<f4", 3), ("at", "<f4", (3, 3)), ("", "<u2")], offset=84)["at"]

    def after(key):
        line = content[(start := content.index(key)) : (end := content.index(b"\n", start))]
        return int(line[len(key) :].split()[0]), end + 1

    if path.suffix == ".vtk":
        (count, start), (faces, later) = after(b"POINTS "), after(b"CELLS ")
        points = np.frombuffer(content, ">f8", 3 * count, start).reshape(-1, 3)
        return points[np.frombuffer(content, ">i4", 4 * faces, later).reshape(-1, 4)[:, 1:]]
    start = content.index(b"end_header\n") + 11
    rows = np.frombuffer(content, [("at", "<f8", 3), ("id", "<i4")], after(b"element vertex ")[0], start)
    return rows["at"][
        np.frombuffer(content, [("", "u1"), ("at", "<i4", 3)], offset=start + rows.nbytes)["at"]
    ]


def volume(corners):
    return np.linalg.det(corners.astype(float)).sum() / 6


def test_a_mask_has_the_oblique_scans_geometry_and_not_its_name(oblique, tmp_path):
    scan, itk, fit = oblique
    written = sitk.ReadImage(rt.export(fit, tmp_path / "mask.nii.gz", like=scan))
    same_geometry(written, itk)
    np.testing.assert_array_equal(sitk.GetArrayFromImage(written), fit.mask())
    assert b"Doe" not in rt.export(scan, tmp_path / "scan.nii").read_bytes()


def test_a_fit_in_one_slice_stays_in_that_slice(oblique, tmp_path):
    scan, itk, _ = oblique
    fit = rt.fit_template(scan, rt.Template.circle(scan.data_to_world(CENTRE)[1:], RADIUS), plane={0: 10})
    same_geometry(sitk.ReadImage(rt.export(fit, tmp_path / "a.nii", like=scan)), itk[:, :, 10:11])
    kind, rings, position, _ = decoded(rt.export(fit, tmp_path / "a.roi").read_bytes())
    assert (kind, position) == (0, 11)
    np.testing.assert_array_equal(filled(rings, SHAPE[1:]), fit.mask())
    across = rt.fit_template(scan, rt.Template.circle(scan.data_to_world(CENTRE)[:2], RADIUS), plane={2: 21})
    same_geometry(sitk.ReadImage(rt.export(across, tmp_path / "b.nii", like=scan)), itk[21:22])
    with pytest.raises(rt.InputError, match="lies in one slice"):
        rt.export(across, tmp_path / "b.roi")


@pytest.mark.parametrize("suffix", [".stl", ".ply", ".vtk"])
def test_a_mesh_lies_in_the_scanner_and_faces_outwards(oblique, tmp_path, suffix):
    scan, itk, fit = oblique
    path = rt.export(fit, tmp_path / f"ball{suffix}", like=scan)
    corners = triangles(path)
    assert volume(corners) == pytest.approx(fit.table.loc["volume", "estimate"], rel=0.02)
    middle = itk.TransformContinuousIndexToPhysicalPoint(CENTRE[::-1].tolist())
    np.testing.assert_allclose(np.linalg.norm(corners - middle, axis=-1), RADIUS, atol=0.8)
    (surface,) = rt.read_marks(path, scan)
    np.testing.assert_allclose(np.sort(surface.vertices, 0), np.sort(fit.vertices, 0), atol=1e-3)
    again = rt.export(surface, tmp_path / f"again{suffix}", like=scan)
    assert volume(triangles(again)) == pytest.approx(volume(corners))
    assert volume(triangles(rt.export(fit, path))) == pytest.approx(volume(corners), rel=1e-4)


def test_a_surface_is_cut_into_a_roi_for_each_slice(oblique, tmp_path):
    mask = np.zeros(SHAPE, bool)
    for _, rings, position, _ in roi_set(rt.export(oblique[2], tmp_path / "ball.zip")).values():
        mask[position - 1] = filled(rings, SHAPE[1:])
    np.testing.assert_array_equal(mask, oblique[2].mask())


def test_slicer_points_are_lps(oblique, tmp_path):
    scan, itk, fit = oblique
    index = fit.grid.to_index(fit.vertices)
    expected = [itk.TransformContinuousIndexToPhysicalPoint(own[::-1].tolist()) for own in index]
    (markup,) = json.loads(rt.export(fit, tmp_path / "a.mrk.json", like=scan).read_text())["markups"]
    lines = rt.export(fit, tmp_path / "a.fcsv", like=scan).read_text().splitlines()
    assert markup["coordinateSystem"] == "LPS" and lines[1] == "# CoordinateSystem = LPS"
    np.testing.assert_allclose([own["position"] for own in markup["controlPoints"]], expected, atol=1e-3)
    np.testing.assert_allclose(np.loadtxt(lines, delimiter=",", usecols=(1, 2, 3)), expected, atol=1e-3)


@pytest.mark.parametrize("suffix", [".fcsv", ".mrk.json", ".csv", ".xlsx", ".tps", ".pts"])
def test_points_of_a_scan_come_back_where_they_were(oblique, tmp_path, suffix):
    scan, _, fit = oblique
    (points,) = rt.read_marks(rt.export(fit, tmp_path / f"a{suffix}", "points", like=scan), scan)
    np.testing.assert_allclose(points, fit.vertices, atol=1e-4)


def test_flat_points_follow_each_formats_convention(tmp_path):
    image = calibrated(np.zeros((40, 60)))
    (tmp_path / "in.csv").write_text("name,x,y\n=eye,10.5,4\nnose,20,30.25\n")
    (marks,) = rt.read_marks(tmp_path / "in.csv", image)
    paths = {own: rt.export(marks, tmp_path / f"a.{own}", like=image) for own in ("tps", "pts", "roi", "csv")}
    assert paths["tps"].read_text().split() == ["LM=2", "10.5", "36", "20", "9.75", "ID=0", "SCALE=0.25"]
    assert paths["pts"].read_text() == "version: 1\nn_points: 2\n{\n11.5 5\n21 31.25\n}\n"
    assert paths["csv"].read_text().splitlines()[:2] == ["name,x (um),y (um)", "'=eye,0.625,4.0"]
    kind, (points,), *_ = decoded(paths["roi"].read_bytes())
    assert (kind, points.tolist()) == (10, [[10.5, 4], [20, 30.25]])
    for path in paths.values():
        np.testing.assert_allclose(rt.read_marks(path, image)[0], marks)


def test_the_rois_of_a_movie_fill_its_labels(saved, tmp_path):
    objects = saved["followed_objects"]
    labels = np.zeros_like(objects.labels)
    for name, (_, rings, position, _) in roi_set(rt.export(objects, tmp_path / "RoiSet.zip")).items():
        labels[position - 1][filled(rings, labels.shape[1:])] = int(name.split("-")[0])
    assert (labels != objects.labels).sum() <= 0.002 * (labels > 0).sum()
    assert {own[2] for own in roi_set(rt.export(objects, tmp_path / "one.zip", item=3)).values()} == {4}
    centres = pd.read_csv(rt.export(objects, tmp_path / "centres.csv", "points"))
    np.testing.assert_allclose(centres.iloc[:, 1:], objects.table[["frame", "centroid_x", "centroid_y"]])


def test_the_rois_of_regions_fill_their_labels(saved, tmp_path):
    labels = saved["region_posterior"].regions.labels
    rois = roi_set(rt.export(saved["region_posterior"], tmp_path / "RoiSet.zip"))
    np.testing.assert_array_equal(
        sum(int(k) * filled(own[1], labels.shape) for k, own in rois.items()), labels
    )


def test_a_ventricle_has_frames_slices_and_solid_walls(saved, tmp_path):
    heart = saved["ventricle"]
    labels = sitk.ReadImage(rt.export(heart, tmp_path / "heart.nii.gz"))
    np.testing.assert_array_equal(sitk.GetArrayFromImage(labels), heart.labels)
    np.testing.assert_allclose(
        labels.GetSpacing()[:3], [*heart.grid.spacing[::-1], heart.stack.gap], rtol=1e-6
    )
    _, rings, _, at = roi_set(rt.export(heart, tmp_path / "heart.zip"))["inner-t2-z7"]
    assert at == (0, 7, 2)
    np.testing.assert_array_equal(filled(rings, heart.grid.shape), heart.labels[1, 6] == 1)
    both = ((heart.labels[0] > 0).sum() + (heart.labels[0] == 1).sum()) * np.prod(labels.GetSpacing()[:3])
    assert volume(triangles(rt.export(heart, tmp_path / "heart.stl", item=0))) == pytest.approx(
        both, rel=0.15
    )


def test_tiffs_are_calibrated(saved, tmp_path):
    values = np.random.default_rng(0).integers(0, 70_000, (2, 3, 4, 5))
    movie = calibrated(values, Axis("t", 1.5, "s"), Axis("z", 2.0, "um"))
    with Image.open(rt.export(movie, tmp_path / "a.tif")) as tiff:
        notes = dict(line.split("=") for line in tiff.tag_v2[270].split())
        assert [notes[key] for key in ("frames", "slices", "unit")] == ["2", "3", "um"]
        assert (float(notes["spacing"]), float(notes["finterval"]), tiff.tag_v2[282]) == (2, 1.5, 4)
        tiff.seek(4)
        np.testing.assert_array_equal(tiff, values[1, 1])
    again = rt.read_image(tmp_path / "a.tif")
    assert (again.scale, again.units, again.translate) == (movie.scale, movie.units, movie.translate)
    with Image.open(rt.export(movie, tmp_path / "a.ome.tif")) as tiff:
        pixels = ElementTree.fromstring(tiff.tag_v2[270].encode("latin-1")).find("{*}Image/{*}Pixels")
    sizes = [float(pixels.get(key)) for key in ("PhysicalSizeX", "PhysicalSizeZ", "TimeIncrement")]
    assert (sizes, pixels.get("PhysicalSizeXUnit")) == ([0.25, 2, 1.5], "µm")
    np.testing.assert_array_equal(rt.read_image(tmp_path / "a.ome.tif").data, values)
    posterior = saved["outline_posterior"]
    with Image.open(rt.export(posterior, tmp_path / "p.tif", "probability")) as tiff:
        np.testing.assert_allclose(tiff, posterior.probability(), atol=1e-7)
    with pytest.raises(rt.InputError, match=r"write \.ome\.tif"):
        rt.export(replace(movie, data=values + 2**24), tmp_path / "b.tif")


def bent(moving, fixed):
    """A smooth warp that lays one image roughly over the other."""
    rng = np.random.default_rng(1)
    shares = rng.uniform(size=(40, fixed.ndim))
    source = moving.data_to_world(shares * moving.data.shape)
    target = fixed.data_to_world((shares + 0.03 * np.sin(4 * shares[:, ::-1])) * fixed.data.shape)
    return rt.warps.fit_warp(source, target, "thin_plate")


def through_field(path, moving, fixed):
    transform = sitk.DisplacementFieldTransform(sitk.ReadImage(path, sitk.sitkVectorFloat64))
    return sitk.GetArrayFromImage(sitk.Resample(moving, fixed, transform, sitk.sitkLinear, np.nan))


def agree(ours, theirs):
    both = np.isfinite(ours + theirs)
    assert both.mean() > 0.7
    np.testing.assert_allclose(ours[both], theirs[both], atol=0.01 * np.ptp(ours[both]))


def texture(shape):
    return gaussian_filter(np.random.default_rng(2).normal(size=shape), 1.5).astype(np.float32)


def test_itk_resamples_between_oblique_scans_as_the_warp_does(oblique, tmp_path):
    fixed, fixed_itk, _ = oblique
    moving, moving_itk = nifti(
        tmp_path / "b.nii", texture((20, 24, 28)), (80, 5, -30), (1.2, 1.3, 1.5), (0, 9, 4)
    )
    warp = bent(moving, fixed)
    path = rt.export(warp, tmp_path / "warp.nii.gz", like=fixed, moving=moving)
    agree(warp.resample(moving, fixed, fill=np.nan), through_field(path, moving_itk, fixed_itk))


def test_a_flat_warp_goes_to_itk_and_to_bigwarp(tmp_path):
    fixed = calibrated(np.zeros((50, 70), np.float32))
    moving = Scan.from_axes(texture((60, 64)), "b", [Axis("y", 0.2, "um"), Axis("x", 0.3, "um", 5)])
    warp = bent(moving, fixed)
    images = [sitk.ReadImage(rt.export(own, tmp_path / "image.nii")) for own in (moving, fixed)]
    path = rt.export(warp, tmp_path / "warp.nii", like=fixed, moving=moving)
    agree(warp.resample(moving, fixed, fill=np.nan), through_field(path, *images))

    path = rt.export(warp, tmp_path / "landmarks.csv", like=fixed, moving=moving)
    rows = list(csv.reader(path.read_text().splitlines()))
    assert rows[0][:2] == ["Pt-0", "true"]
    # BigWarp fits a thin-plate spline from fixed to moving, in (x, y) × spacing.
    table = np.array([row[2:] for row in rows], float)
    index = np.random.default_rng(0).uniform(0, 49, (50, 2))
    found = RBFInterpolator(table[:, 2:], table[:, :2])(0.25 * index[:, ::-1])[:, ::-1]
    np.testing.assert_allclose(found + moving.translate, warp.inverse(fixed.data_to_world(index)), atol=0.02)
    source, target = rt.read_marks(path, fixed, moving=moving)
    np.testing.assert_allclose(warp(source), target, atol=1e-4)


def test_a_group_has_a_field_for_each_image(saved, tmp_path):
    group = saved["group_posterior"].group
    with zipfile.ZipFile(rt.export(group, tmp_path / "warps.zip", "warp")) as archive:
        assert len(archive.namelist()) == len(group.members)
        path = archive.extract("warp_002.nii.gz", tmp_path)
    moving = sitk.GetImageFromArray(group.members[2].values.astype(np.float32))
    mean = sitk.ReadImage(rt.export(group, tmp_path / "mean.nii", "image"))
    ours = group.inverse_warps[2].resample(group.members[2].values, group.grid, fill=np.nan)
    agree(ours, through_field(path, moving, mean))


@pytest.mark.parametrize("kind", ["point_match", "alignment", "gel_experiment"])
def test_a_results_warp_needs_no_image(saved, tmp_path, kind):
    warp = saved[kind].warp
    if kind == "gel_experiment":  # towards the reference
        warp = saved[kind].match_to(1 - saved[kind].reference).warp.inverted
    rows = np.loadtxt(rt.export(saved[kind], tmp_path / "a.csv", "warp"), str, delimiter=",", quotechar='"')
    moving, fixed = np.hsplit(rows[:, 2:].astype(float), 2)
    np.testing.assert_allclose(warp(moving[:, ::-1]), fixed[:, ::-1], atol=1e-3)
    field = sitk.ReadImage(rt.export(saved[kind], tmp_path / "a.nii"), sitk.sitkVectorFloat64)
    transform = sitk.DisplacementFieldTransform(field)
    np.testing.assert_allclose([transform.TransformPoint(own) for own in fixed], moving, atol=0.05)


def test_excel_keeps_text_as_text(tmp_path):
    names = ["=1+1", "#N/A", "-/-", "007", "µ\x07"]
    table = pd.DataFrame({"=A1": names, "size": [1.5, np.nan, 2, 3, 4]}, pd.Index(names, name="@name"))
    path = write_excel(table, tmp_path / "table")
    with zipfile.ZipFile(path) as archive:
        sheet = ElementTree.fromstring(archive.read("xl/worksheets/sheet1.xml"))
    assert path.name == "table.xlsx" and sheet.find(".//{*}f") is None
    assert "e" not in {cell.get("t") for cell in sheet.findall(".//{*}c")}
    read = pd.read_excel(path, dtype=object, keep_default_na=False)
    assert read.columns.tolist() == ["@name", "=A1", "size"] and read["size"][0] == 1.5
    assert read["=A1"].tolist() == read["@name"].tolist() == [*names[:-1], "µ\ufffd"]
    assert rt.export(table.reset_index(), tmp_path / "a.csv").read_text("utf-8-sig").startswith("'@name,")
    with pytest.raises(rt.InputError, match="too large for Excel"):
        write_excel(pd.DataFrame({"a": np.zeros(2**20)}), path)


def test_every_kind_of_result_writes_all_that_it_offers(saved, tmp_path):
    results = {type(own).__name__: own for own in saved.values() if not isinstance(own, rt.warps.Warp)}
    for name, result in results.items():
        for what in exportable(result):
            for suffix in {own.suffixes[0] for own in FORMATS if what in own.holds} - {".xlsx"}:
                with suppress(rt.InputError):  # such as a curve as STL
                    rt.export(result, tmp_path / f"{name} {what}{suffix}", what)
            assert any(tmp_path.glob(f"{name} {what}.*"))
    assert not any(tmp_path.glob(".*"))


@pytest.mark.parametrize(
    ("kind", "name", "arguments", "message"),
    [
        ("tube", "a.png", {}, "must end in one of"),
        ("tube", "a.tif", {"what": "probability"}, "no 'probability'.*'outlines' as .zip"),
        ("scatter", "a.nii", {}, "nothing for a .nii file. It can export 'table'"),
        ("tube", "a.tif", {"like": np.zeros((9, 9))}, "like has the shape"),
        ("tube", "a.stl", {}, "these outlines are curves"),
        ("tube", "missing/a.tif", {}, "cannot write"),
        ("found_objects", "a.roi", {}, "write a RoiSet"),
        ("followed_objects", "a.fcsv", {}, "has no frames"),
        ("followed_objects", "a.tif", {"item": 99}, "no frame 99"),
        ("drift", "a.nii", {}, "There are 3 warps"),
        ("point_match", "a.nii", {"like": np.zeros((5, 5, 5))}, "like has 3 spatial"),
    ],
)
def test_a_refusal_names_its_cause_and_keeps_the_older_file(saved, tmp_path, kind, name, arguments, message):
    (older := tmp_path / Path(name).name).write_text("older")
    with pytest.raises(rt.InputError, match=message):
        rt.export(saved[kind], tmp_path / name, **arguments)
    assert list(tmp_path.iterdir()) == [older] and older.read_text() == "older"


def test_exporting_needs_neither_napari_nor_qt(tmp_path):
    script = (
        "import sys, napari_robust_templates as rt; rt.export(rt.load(sys.argv[1]), sys.argv[2]);"
        "assert not {'napari', 'qtpy'} & set(sys.modules)"
    )
    subprocess.run(
        [sys.executable, "-c", script, FORMAT_1 / "outline_posterior.npz", tmp_path / "a.zip"], check=True
    )
