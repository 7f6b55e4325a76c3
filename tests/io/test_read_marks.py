import json
import zipfile
from dataclasses import replace

import meshio
import nibabel as nib
import numpy as np
import openpyxl
import pytest
import SimpleITK as sitk
from numpy.testing import assert_allclose, assert_array_equal
from roifile import ROI_TYPE, roiwrite
from scipy.spatial.transform import Rotation
from specimens import CORNERS, FACES, FLAT, HYPERSTACK, box, composite, polydata, roi

import napari_robust_templates as rt
from napari_robust_templates.io.marks import SUFFIXES

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

TPS = "LM=3\n10 30\n20. 5\n30 12\nIMAGE=C:\\wings\\a.jpg\nSCALE=0.5\n"


@pytest.fixture
def read(tmp_path):
    def read(name, content, *image, **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return rt.read_marks(tmp_path / name, *image, **options)

    return read


@pytest.fixture
def oblique(tmp_path):
    """A scan, and ITK's LPS position of its voxel (z, y, x) = (3, 2, 1)."""
    steps = Rotation.from_rotvec([0.3, 0.4, 0.2]).as_matrix() @ np.diag([1, 2, -3])
    nib.Nifti1Image(np.zeros((8, 9, 10)), nib.affines.from_matvec(steps, [5, 6, 7])).to_filename(
        path := tmp_path / "a.nii"
    )
    return rt.read_image(path), np.array(sitk.ReadImage(path).TransformIndexToPhysicalPoint((1, 2, 3)))


@pytest.mark.parametrize(
    "text",
    [
        "x,y,kind\n10.5,20,a\n30,4,b\n",
        "\ufeffCells of Monday\r\n\r\nkind;Y;X\r\na;20;10,5\r\n;;\r\nb;4;30\r\nTotal;24;40,5\r\n",
        "row\tcol\tkind\n20\t10.5\ta\n4\t30\tb\n",
        '"","Centroid X (px)","Centroid Y (px)",kind\n1,10.5,20,a\n2,30,4,b\n',
        ",area,centroid-0,centroid-1,kind\n0,9,20,10.5,a\n1,9,4,30,b\n",
        ",Area,X,Y,kind\n0,9,10.5,20,a\n1,9,30,4,b\n",
        "index,axis-0,axis-1,kind\n0.0,20,10.5,a\n1.0,4,30,b\n",
        "x,y,z,kind\n10.5,20,0,a\n30,4,0,b\n",
        "x [nm],y_um,kind\n9625,13,a\n14500,5,b\n",
    ],
)
def test_a_table_lands_on_its_image_however_it_is_saved(read, text):
    (points,) = read("a.CSV", text, FLAT)
    assert_allclose(points.data, FLAT.data_to_world([[20, 10.5], [4, 30]]))
    assert points.units == ("um", "um")
    assert list(points.features["kind"]) == ["a", "b"]


def test_three_decimals_throughout_a_column_are_decimals(read):
    (points,) = read("a.csv", "x,y,z\n9.625,13.000,4\n120.500,14.500,25\n")
    assert_allclose(points.data, [[4, 13, 9.625], [25, 14.5, 120.5]])


def test_each_sheet_of_a_workbook_is_a_set(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Notes only"])
    for title in ("left", "right"):
        sheet = book.create_sheet(title)
        for row in (["A title"], [], ["X", "Y", "size"], [1.234, 200, 5], [3, 4, None]):
            sheet.append(row)
    book.save(tmp_path / "a.xlsx")
    left, right = rt.read_marks(tmp_path / "a.xlsx")
    assert (left.name, right.name) == ("a left", "a right")
    assert_allclose(left.data, [[200, 1.234], [4, 3]])
    assert_allclose(left.features["size"], [5, np.nan])


def test_a_table_of_several_images_is_split_and_put_in_order(read):
    text = "image,id,x,y\nb.tif,1,1,1\na.tif,10,5,6\nA.tif,2,3,4\n"
    assert [marks.name for marks in read("t.csv", text)] == ["b.tif", "a.tif"]
    (own,) = read("t.csv", text, FLAT)
    assert_allclose(own.data, FLAT.data_to_world([[4, 3], [6, 5]]))
    with pytest.warns(UserWarning, match="names several images, but not c"):
        assert len(read("t.csv", text, replace(FLAT, name="c"))) == 2


def test_blank_rows_and_points_off_the_image_are_reported(read):
    with pytest.warns(UserWarning, match="left out 1 of 2 rows.*line 3"):
        assert len(read("a.csv", "x,y\n1,2\n,3\n")[0].data) == 1
    with pytest.warns(UserWarning, match="outside a"):
        read("a.csv", "x,y\n100,200\n", FLAT)


def test_imagej_results_are_calibrated_and_count_from_a_corner(read):
    rows = ["1,a,4,5.25,2.25,2,3,2", "2,a,0,5,2,1,1,1"]  # an area's centroid, then a clicked point
    rows += [f"{k},{word},1,1,1,1,1,1" for k, word in enumerate(("Mean", "SD", "Min", "Max"), 3)]
    (points,) = read("Results.csv", "\n".join([" ,Label,Area,X,Y,Ch,Slice,Frame", *rows]), HYPERSTACK)
    assert_allclose(points, HYPERSTACK.data_to_world([[1, 1, 2, 4, 10], [0, 0, 0, 4, 10]]))


def test_rois_come_as_areas_lines_and_points(tmp_path):
    rois = [
        box(ROI_TYPE.RECT, 10, 4, 20, 8),
        box(ROI_TYPE.OVAL, 10, 4, 20, 8),
        roi([[1, 2], [3, 4]], ROI_TYPE.POINT, name="spots"),
        roi([[1, 2], [3, 4], [9, 4]], ROI_TYPE.POLYLINE, name="fibre"),
    ]
    roiwrite(path := tmp_path / "RoiSet.zip", rois)
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("__MACOSX/._spots.roi", b"not a ROI")
    areas, lines, points = rt.read_marks(path, FLAT)
    assert (areas.shape_type, lines.shape_type) == (["rectangle", "ellipse"], ["path"])
    assert_allclose(areas.data[0][[0, 2]], FLAT.data_to_world([[3.5, 9.5], [7.5, 19.5]]))
    assert_allclose(rt.template_from_layer(areas, 1).centre, FLAT.data_to_world([5.5, 14.5]))
    assert_allclose(lines.data[0][:2], points.data)
    assert_allclose(points.data, FLAT.data_to_world([[2, 1], [4, 3]]))
    assert list(points.features["roi"]) == ["spots", "spots"]


@pytest.mark.parametrize("place", [{"t_position": 3, "c_position": 2, "z_position": 2}, {"position": 20}])
def test_a_roi_keeps_its_frame_channel_and_slice(read, place):
    (shapes,) = read("a.roi", box(ROI_TYPE.RECT, 10, 4, 20, 8, **place).tobytes(), HYPERSTACK)
    assert_allclose(shapes.landmarks[0], HYPERSTACK.data_to_world([2, 1, 1, 3.5, 9.5]))


def test_a_hole_in_a_composite_roi_is_not_an_object(read):
    with pytest.warns(UserWarning, match="holes"):
        (shapes,) = read("a.roi", composite((0, 9), (3, 6), (20, 30)).tobytes())
    assert [shape.max() for shape in shapes.data] == [8.5, 29.5]


def test_tps_has_y_up_and_a_scale(read):
    assert_allclose(read("a.tps", TPS, FLAT)[0].data, FLAT.data_to_world([[10, 10], [35, 20], [28, 30]]))
    assert_allclose(read("a.tps", TPS)[0].data[0], [-15, 5])
    assert_allclose(read("a.tps", TPS.replace(".5", ",5").lower())[0].data[0], [-15, 5])
    assert_allclose(read("a.tps", TPS, coordinates="pixel")[0].data[0], [-30, 10])
    assert_allclose(read("a.tps", "LM3=1\n1 2 3\n")[0].data, [[3, 2, 1]])


def test_tps_curves_follow_the_landmarks_and_missing_ones_keep_their_place(read):
    with pytest.warns(UserWarning, match="7 has missing landmarks"):
        (points,) = read("a.tps", "LM=2\n-1 -1\n-1 2\nCURVES=1\nPOINTS=2\n3 4\n5 6\nID=7\n")
    assert_allclose(points.data, [[np.nan, np.nan], [-2, -1], [-4, 3], [-6, 5]])
    assert list(points.features["curve"]) == [0, 0, 1, 1]


def test_pts_counts_from_one_and_asf_in_fractions(read):
    assert_allclose(read("a.pts", "version: 1\nn_points:  2\n{\n1 1\n5 3\n}\n")[0].data, [[0, 0], [2, 4]])
    rows = ["0 0 .1 .1 0 2 1", "0 0 .5 .1 1 0 2", "0 0 .5 .5 2 1 0", "1 4 0 0 3 3 4", "1 4 .2 .2 4 3 4"]
    text = "\n".join(["# points", "5", *rows, "# host image", "a.bmp"])
    (shapes,) = read("a.asf", text, FLAT)
    assert shapes.shape_type == ["polygon", "path"]
    assert_allclose(shapes.data[0][1], FLAT.data_to_world([4, 30]))
    with pytest.raises(rt.InputError, match=r"size of a\.bmp. Give that image"):
        read("a.asf", text)


def test_slicer_points_land_on_the_voxel_that_itk_gives(read, oblique):
    scan, lps = oblique
    ras, listed = lps * (-1, -1, 1), lambda point: ",".join(map(str, point))
    header = "# CoordinateSystem = {}\n# columns = id,x,y,z,label,desc\n"
    markup = {"coordinateUnits": "um", "controlPoints": [{"label": "tip", "position": list(1000 * lps)}]}
    for name, text in [
        ("a.fcsv", header.format(0) + f"n,{listed(ras)},tip,\r,2,0\n"),
        ("a.fcsv", header.format("LPS") + f'n,{listed(lps)},tip,"a, b"\n'),
        ("a.mrk.json", json.dumps({"markups": [markup]})),
        ("a.csv", f"label,r,a,s\ntip,{listed(ras)}\n"),
    ]:
        (points,) = read(name, text, scan)
        assert_allclose(points.data, scan.data_to_world([[3, 2, 1]]), atol=1e-4)
        assert list(points.features["label"]) == ["tip"]
        with pytest.raises(rt.InputError, match="does not record its position"):
            read(name, text, HYPERSTACK)
    assert_allclose(read(name, text)[0].data, [lps[::-1]])


def test_bigwarp_gives_each_image_its_active_points(read):
    text = (
        '"a","true","1","2","3","4"\n"b","false","1","1","1","1"\n"c","true","1","1","Infinity","Infinity"\n'
    )
    moving, fixed = read("landmarks.csv", text, FLAT, moving=np.zeros((9, 9)))
    assert_allclose(moving.data, [[2, 1]])
    assert_allclose(fixed.data, FLAT.data_to_world([[8, 12]]))


@pytest.mark.parametrize("binary", [False, True])
@pytest.mark.parametrize("suffix", ["ply", "stl", "vtk"])
def test_a_mesh_faces_outwards_and_is_lps_on_a_scan(tmp_path, oblique, suffix, binary):
    scan, lps = oblique
    mesh = meshio.Mesh(CORNERS - 1 + lps, [("triangle", FACES.astype(np.int32))])
    mesh.write(path := tmp_path / f"a.{suffix}", binary=binary)
    (surface,) = rt.read_marks(path)
    assert np.linalg.det(surface.vertices[surface.faces]).sum() / 6 == pytest.approx(20, abs=1e-3)
    assert_allclose(surface.vertices[0], lps[::-1], atol=1e-4)
    assert_allclose(rt.read_marks(path, scan)[0].vertices[0], scan.data_to_world([3, 2, 1]), atol=1e-4)


@pytest.mark.parametrize("binary", [False, True])
@pytest.mark.parametrize("version", [4.2, 5.1])
def test_slicers_polydata_is_read_in_the_system_that_it_states(read, binary, version):
    (surface,) = read("a.vtk", polydata(binary, version) + b"POINT_DATA 4\n")
    assert_allclose(surface.vertices, (CORNERS * (-1, -1, 1))[:, ::-1])
    assert_array_equal(surface.faces, FACES[:, ::-1])
    with pytest.raises(rt.InputError, match="ends before"):
        read("a.vtk", polydata(binary, version)[:-6])


PLY = "ply\nformat ascii 1.0\nelement vertex 4\nproperty float x\nproperty float y\nproperty float z\n"
SQUARE = "end_header\n0 0 0\n1 0 0\n1 1 0\n0 1 0\n"
PLY_FACE = "element face 1\nproperty list uchar int vertex_index\n"


def test_ply_may_hold_quads_or_only_points(read):
    assert read("a.ply", PLY + PLY_FACE + SQUARE + "4 0 1 2 3\n")[0].faces.shape == (2, 3)
    assert read("a.ply", PLY + SQUARE)[0].data.shape == (4, 3)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.csv", "1,2\n3,4\n", "needs a header"),
        ("a.csv", " ,Area,Mean\n1,2,3\n", "Tick Centroid"),
        ("a.csv", "x,y\n1,two\n", "line 2 has 'two'"),
        ("a.csv", "x,y\n1,5,2,5\n", "more cells"),
        ("a.csv", 'x,y\n"1,200",30\n', "thousands"),
        ("a.csv", 'x,y\n"1,200","-1,300"\n50,60\n', "thousands"),
        ("a.csv", 'x,y,name\n1,2,a\n\n3,4,"b\n5,6,c\n', "line 4 has a quote that is not closed"),
        ("a.fcsv", '# columns = x,y,z,label\n1,2,3,"a\n4,5,6,b\n', "line 2 has a quote"),
        ("a.csv", "x;y\n9.625;13.000\n120;14.500\n", "thousands"),
        ("a.csv", "x,y,X\n1,2,3\n", "mean the same"),
        ("a.csv", "x,y\n1,2\ny,x\n3,4\n", "second header"),
        ("a.csv", "x (deg),y (deg)\n1,2\n", "not a known length"),
        ("a.csv", "x,y\n1e99,2\n", "beyond"),
        ("a.csv", "x,y\n1,2\n".encode("utf-16"), "UTF-8"),
        ("a.csv", "index,shape-type,axis-0,axis-1\n0,ellipse,1,2\n", "cannot have 1 vertices"),
        ("a.tps", "LM=999999999999\n1 2\n", "announces 999999999999 points, but 1"),
        ("a.tps", "LM=1\n1 2\nSCALE=0\n", "greater than zero"),
        ("a.tps", "LM=1\n1 2\nCURVES=2\n", "announces 2 curves"),
        ("a.pts", "n_points: 3\n{\n1 2\n}\n", "announces 3"),
        ("a.fcsv", "# CoordinateSystem = 2\nn,1,2,3\n", "only RAS and LPS"),
        ("a.json", "[]", "markups"),
        ("a.ply", PLY, "header is truncated"),
        ("a.ply", PLY.replace("4", "5") + SQUARE, "fewer vertices"),
        ("a.ply", PLY + PLY_FACE + SQUARE + "3 0 1 9\n", "not among its 4"),
        ("a.doc", "x,y\n1,2\n", "end in"),
    ],
)
def test_bad_input_names_its_cause(read, name, content, cause):
    with pytest.raises(rt.InputError, match=cause):
        read(name, content)


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_empty_and_random_files_are_refused_by_name(read, suffix):
    for content in (b"", np.random.default_rng(0).bytes(500)):
        with pytest.raises(rt.InputError, match=f"a{suffix}"):
            read(f"a{suffix}", content)
