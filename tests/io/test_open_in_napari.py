import nibabel as nib
import numpy as np
import pint
import pytest
import tifffile
from dicom_files import write_cine
from napari.components import ViewerModel
from npe2 import PluginManager
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.transform import Rotation

from napari_robust_templates.io import read_image
from napari_robust_templates.io.napari_readers import get_image_reader

PLUGIN = "napari-robust-templates"

pytestmark = pytest.mark.filterwarnings("error:Non-orthogonal slicing")


@pytest.fixture
def model():
    PluginManager.instance().discover()  # only a full viewer does this by itself
    return ViewerModel()


def oblique_cine(folder):
    write_cine(folder)
    return folder


def oblique_flipped_skewed_nifti(folder):
    steps = Rotation.from_rotvec([0.3, 0.4, 0.2]).as_matrix() @ [[1, 0.2, 0], [0, 2, 0], [0, 0, -3]]
    data = np.arange(360.0).reshape(4, 5, 6, 3)
    nib.Nifti1Image(data, nib.affines.from_matvec(steps, [5, 6, 7])).to_filename(folder / "a.nii.gz")
    return folder / "a.nii.gz"


def hyperstack(folder):
    data = np.arange(480, dtype=np.uint16).reshape(5, 2, 6, 8)
    metadata = {"axes": "ZCYX", "unit": "micron", "spacing": 2}
    tifffile.imwrite(folder / "a.tif", data, imagej=True, resolution=(4, 4), metadata=metadata)
    return folder / "a.tif"


def turned_rgb(folder):
    data = np.arange(144, dtype=np.uint8).reshape(6, 8, 3)
    tifffile.imwrite(folder / "a.tif", data, resolution=(200, 400), extratags=[("Orientation", "H", 1, 6)])
    return folder / "a.tif"


EXAMPLES = [oblique_cine, oblique_flipped_skewed_nifti, hyperstack, turned_rgb]


@pytest.mark.parametrize("write", EXAMPLES)
def test_a_scan_and_its_layer_agree(model, tmp_path, write):
    path = write(tmp_path)
    scan, (layer,) = read_image(path), model.open(path, plugin=PLUGIN)
    for key in ("name", "ndim", "rgb", "multiscale", "axis_labels"):
        assert getattr(scan, key) == getattr(layer, key)
    for key in ("data", "scale", "translate", "rotate", "shear"):
        assert_allclose(getattr(scan, key), getattr(layer, key))
    assert_array_equal(scan.affine, layer.affine.affine_matrix)
    assert [pint.Unit(unit) for unit in scan.units] == list(layer.units)
    point = np.arange(scan.ndim) + 1.5
    assert_allclose(scan.data_to_world(point), layer.data_to_world(point))
    np.testing.assert_equal(layer.metadata, scan.metadata)


@pytest.mark.parametrize("write", EXAMPLES[:3])
def test_the_viewer_shows_the_slice_under_its_sliders(make_napari_viewer, tmp_path, write):
    viewer = make_napari_viewer()
    (layer,) = viewer.open(write(tmp_path), plugin=PLUGIN)
    index = (1, 2, 3, 1)
    viewer.dims.point = tuple(layer.data_to_world(index))
    assert layer.get_value(viewer.dims.point, world=True) == layer.data[index]


def test_the_slider_reaches_the_last_slice_whatever_the_spacing(model, tmp_path):
    rng = np.random.default_rng(0)
    for slices in range(2, 22):
        steps = np.diag([1, 1, rng.choice([-1, 1]) * rng.uniform(0.1, 10)])
        affine = nib.affines.from_matvec(steps, rng.uniform(-100, 100, 3))
        nib.Nifti2Image(np.zeros((4, 4, slices)), affine).to_filename(tmp_path / "a.nii")
        (layer,) = model.open(tmp_path / "a.nii", plugin=PLUGIN)
        assert model.dims.nsteps[0] == slices
        assert layer.scale[0] == pytest.approx(abs(steps[2, 2]), rel=1e-12)
        model.layers.clear()


def test_a_list_of_files_opens_as_one_layer(model, tmp_path):
    (layer,) = model.open(write_cine(tmp_path), stack=True, plugin=PLUGIN)
    assert layer.data.shape == (4, 3, 6, 8)


def test_a_folder_with_no_dicom_is_left_to_other_readers(tmp_path):
    hyperstack(tmp_path)
    assert get_image_reader(str(tmp_path)) is None
