"""Export… in the widgets, and napari's own Save Selected Layers."""

import zipfile

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from qtpy.QtWidgets import QFileDialog, QMessageBox
from scipy.ndimage import gaussian_filter
from scipy.spatial.transform import Rotation

import napari_robust_templates as rt
from napari_robust_templates.io.exports.napari_writers import write_layers

PLUGIN = "napari-robust-templates"


def answer(monkeypatch, path, kind):
    def choose(parent, title, name, kinds):
        return str(path), next(own for own in kinds.split(";;") if own.startswith(kind))

    monkeypatch.setattr(QFileDialog, "getSaveFileName", choose)


def test_a_result_of_a_scan_is_exported_in_its_scanner(user, tmp_path, monkeypatch):
    affine = np.eye(4)
    affine[:3] = np.c_[Rotation.from_rotvec((0.3, -0.2, 0.5)).as_matrix() * (1, 1, 3), (30, -20, 12)]
    disc = gaussian_filter((np.hypot(*np.indices((48, 48)) - 22) < 10) * 1.0, 1)
    noisy = disc + np.random.default_rng(0).normal(0, 0.05, disc.shape)
    nib.save(nib.Nifti1Image(noisy[..., None], affine), tmp_path / "scan.nii")
    (scan,) = user.viewer.open(tmp_path / "scan.nii", plugin=PLUGIN)
    fit = rt.fit_template(scan, rt.Template.circle(scan.data_to_world((22, 22)), 10))
    rt.show(fit, user.viewer)
    widget = user.open("Posterior")
    user.wait()
    main = widget.picker.layer

    for kind in ("Labels: NIfTI", "Table: Excel", "Outlines: ImageJ ROI "):
        answer(monkeypatch, tmp_path / "out", kind)
        widget.export_button.click()
        user.wait()
    np.testing.assert_allclose(nib.load(tmp_path / "out.nii.gz").affine, affine, atol=1e-5)
    assert "area" in pd.read_excel(tmp_path / "out.xlsx", index_col=0).index
    assert (tmp_path / "out.roi").read_bytes().startswith(b"Iout")

    # The dialog asked about "out", and not about the name with its ending.
    (tmp_path / "out.roi").write_text("older")
    monkeypatch.setattr(QMessageBox, "question", lambda *_: QMessageBox.StandardButton.No)
    widget.export_button.click()
    user.wait()
    assert (tmp_path / "out.roi").read_text() == "older"

    main.save(str(tmp_path / "saved.nii"), plugin=PLUGIN)
    np.testing.assert_allclose(nib.load(tmp_path / "saved.nii").affine, affine, atol=1e-5)

    # A user's own layers, drawn in the world, and selected with the scan.
    index = np.array([[10.0, 12], [30, 25]])
    points = user.viewer.add_points([scan.data_to_world(own) for own in index])
    write_layers(str(tmp_path / "a.fcsv"), [own.as_layer_data_tuple() for own in (scan, points)])
    ras = nib.affines.apply_affine(affine, np.c_[index[:, ::-1], [0, 0]])
    lps = np.loadtxt(tmp_path / "a.fcsv", delimiter=",", usecols=(1, 2, 3))
    np.testing.assert_allclose(lps * (-1, -1, 1), ras, atol=1e-4)
    painted = user.viewer.add_labels(fit.mask(), rotate=scan.rotate, translate=scan.translate, units="mm")
    write_layers(str(tmp_path / "b.nii"), [own.as_layer_data_tuple() for own in (scan, painted)])
    np.testing.assert_allclose(nib.load(tmp_path / "b.nii").affine, affine, atol=1e-4)
    with pytest.raises(rt.InputError, match="Select one layer"):
        write_layers(str(tmp_path / "c.csv"), [own.as_layer_data_tuple() for own in (painted, points)])


def test_a_users_layers_are_exported(tmp_path):
    from napari.layers import Labels, Points, Shapes

    labels = np.zeros((30, 40), np.int64)
    labels[5:20, 5:25], labels[10:14, 10:15], labels[24:28, 30:34] = 3, 0, 2**40
    Labels(labels, scale=(0.5, 0.5)).save(str(tmp_path / "RoiSet.zip"), plugin=PLUGIN)
    with zipfile.ZipFile(tmp_path / "RoiSet.zip") as archive:
        assert archive.namelist() == ["3.roi", f"{2**40}.roi"]
    with pytest.warns(UserWarning, match="has holes"):
        rt.read_marks(tmp_path / "RoiSet.zip")

    box = np.array([[2.0, 4], [2, 24], [12, 24], [12, 4]])
    shapes = Shapes([box, box, box[:3]], shape_type=["rectangle", "ellipse", "path"])
    areas, lines = rt.read_marks(rt.export(shapes, tmp_path / "shapes.zip"))
    np.testing.assert_allclose(areas.data[0], box)
    np.testing.assert_allclose(np.hypot(*((areas.data[1] - (7, 14)) / (5, 10)).T), 1, atol=1e-5)
    np.testing.assert_allclose(lines.data[0], box[:3])

    Points(box).save(str(tmp_path / "points.csv"))  # napari's own writer keeps its endings
    assert (tmp_path / "points.csv").read_text().startswith("index,axis-0")
