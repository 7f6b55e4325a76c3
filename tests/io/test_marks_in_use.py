"""What is read must serve the jobs, and napari."""

import meshio
import numpy as np
import pytest
from napari.components import ViewerModel
from npe2 import PluginManager
from numpy.testing import assert_allclose
from roifile import ROI_TYPE, ImagejRoi, roiwrite

import napari_robust_templates as rt
from napari_robust_templates.cardiac.inputs import read_stack
from napari_robust_templates.core.points import read_points
from napari_robust_templates.core.running import finish
from napari_robust_templates.io.marks import napari_reader
from napari_robust_templates.io.napari_readers import layer_data
from napari_robust_templates.io.scan import Axis, Scan
from napari_robust_templates.objects.inputs import Movie

PLUGIN = "napari-robust-templates"
AXES = [Axis("t", 0.03, "s"), Axis("z", 0.3, "mm", 5), Axis("y", 1.5, "mm", 9), Axis("x", 1.5, "mm")]
CINE = Scan.from_axes(np.random.default_rng(0).random((4, 3, 40, 50)), "cine", AXES, turn=np.diag([-1.0, 1]))


@pytest.fixture
def ovals(tmp_path):
    """On slice 1 of frames 2 and 3, about the pixel (19.5, 24.5)."""
    corners = {"left": 20, "top": 15, "right": 30, "bottom": 25}
    rois = [
        ImagejRoi(roitype=ROI_TYPE.OVAL, name=f"{t}", t_position=t, z_position=2, **corners) for t in (3, 4)
    ]
    roiwrite(tmp_path / "RoiSet.zip", rois)
    return tmp_path / "RoiSet.zip"


@pytest.fixture
def specimens(tmp_path):
    shapes = np.random.default_rng(0).normal([[5, 5], [30, 5], [30, 20], [9, 30]], 1, (10, 4, 2))
    blocks = (
        "LM=4\n" + "".join(f"{x} {y}\n" for x, y in own) + f"IMAGE={k}.jpg\n" for k, own in enumerate(shapes)
    )
    (tmp_path / "wings.TPS").write_text("".join(blocks))
    return tmp_path / "wings.TPS", shapes


@pytest.fixture
def viewer(monkeypatch):
    PluginManager.instance().discover()  # only a full viewer does this by itself
    model = ViewerModel()
    monkeypatch.setattr(napari_reader, "open_viewer", lambda: model)
    return model


def test_jobs_find_shapes_in_their_own_frame_and_slice(ovals):
    (shapes,) = rt.read_marks(ovals, CINE)
    found = [[len(Movie(CINE, plane={1: z}).blobs(shapes, t, "start")) for t in range(4)] for z in range(3)]
    assert found == [[0, 0, 0, 0], [0, 0, 1, 1], [0, 0, 0, 0]]
    assert finish(read_stack(CINE, shapes)).first == (3, 1)
    template = rt.template_from_layer(shapes, like=CINE, plane={0: 3, 1: 1})
    assert_allclose(template.centre, CINE.data_to_world([3, 1, 19.5, 24.5])[2:])


def test_specimens_go_straight_into_shape_analysis(specimens):
    path, shapes = specimens
    sets = rt.read_marks(path)
    assert_allclose(rt.procrustes(sets).mean, rt.procrustes(shapes[..., ::-1] * (-1, 1)).mean)
    assert rt.train_model(sets).ndim == 2
    assert_allclose(read_points(sets[0], "source")[0], sets[0].data)
    assert_allclose(rt.template_from_layer(sets[0], 1).centre, sets[0].data[1])
    assert len(rt.template_from_layer(sets[0], kind="landmarks").vertices) == 4


def test_a_mesh_is_a_template_and_a_layer(tmp_path, viewer):
    ball = rt.Template.ellipsoid((10, 20, 30), (4, 5, 6))
    meshio.write_points_cells(tmp_path / "a.vtk", ball.vertices[:, ::-1], [("triangle", ball.cells)])
    assert_allclose(rt.template_from_layer(*rt.read_marks(tmp_path / "a.vtk")).centre, (10, 20, 30), atol=0.1)
    assert_allclose(viewer.open(tmp_path / "a.vtk", plugin=PLUGIN)[0].vertices, ball.vertices)


def test_napari_puts_marks_on_the_image_that_is_shown(viewer, ovals):
    data, settings, _ = layer_data(CINE)
    image = viewer.add_image(data, **settings)
    (layer,) = viewer.open(ovals, plugin=PLUGIN)
    assert_allclose(layer.data[0].mean(0), centre := [2, 1, 19.5, 24.5])
    assert_allclose(layer.data_to_world(centre), image.data_to_world(centre))
    assert layer.units == image.units

    viewer.add_image(np.zeros((5, 5)))
    viewer.layers.selection.clear()
    with pytest.raises(rt.InputError, match="Select the one"):
        viewer.open(ovals, plugin=PLUGIN)


def test_napari_opens_an_images_specimen_or_else_all_in_one_layer(viewer, specimens):
    path, shapes = specimens
    assert viewer.open(path, plugin=PLUGIN)[0].data.shape == (40, 3)
    viewer.add_image(np.zeros((40, 50)), name="3")
    assert_allclose(viewer.open(path, plugin=PLUGIN)[0].data, shapes[3, :, ::-1] * (-1, 1) + (40, 0))


def test_what_napari_saves_is_read_back(viewer, tmp_path):
    shapes = [np.array([[1, 1], [1, 9], [5, 9], [5, 1]]), np.array([[0, 0], [3, 4], [8, 1]])]
    viewer.add_shapes(shapes, shape_type=["ellipse", "path"]).save(str(tmp_path / "s.csv"))
    (read,) = rt.read_marks(tmp_path / "s.csv")
    assert read.shape_type == ["ellipse", "path"]
    assert_allclose(read.landmarks, np.vstack(shapes))


@pytest.mark.parametrize(("name", "text"), [("a.csv", "gel,group\n1,a\n"), ("a.json", "{}")])
def test_other_files_are_left_to_other_readers(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    assert napari_reader.get_marks_reader(str(tmp_path / name)) is None
