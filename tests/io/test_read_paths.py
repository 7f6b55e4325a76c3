import subprocess
import sys

import nibabel as nib
import numpy as np
import pytest
from dicom_files import plane, write_dicom

from napari_robust_templates.core.errors import InputError
from napari_robust_templates.io import read_image


@pytest.mark.parametrize("name", ["a.nii", "a.nii.gz", "a.dcm", "a.tif", "a.xyz"])
@pytest.mark.parametrize(
    ("content", "cause"), [(None, "no such file"), (b"", "empty"), (b"text " * 200, "not a")]
)
def test_a_file_that_is_no_image(tmp_path, name, content, cause):
    if content is not None:
        (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=f"{name}.*({cause}|damaged)"):
        read_image(tmp_path / name)


@pytest.mark.parametrize("name", ["a.nii", "a.nii.gz"])
def test_a_truncated_nifti(tmp_path, name):
    path = tmp_path / name
    nib.Nifti1Image(np.random.default_rng(0).random((4, 5, 6)), np.eye(4)).to_filename(path)
    whole = path.read_bytes()
    for length in [*range(1, len(whole), 53), len(whole) - 1]:
        path.write_bytes(whole[:length])
        with pytest.raises(InputError, match=f"{name}.*truncated"):
            read_image(path)


def test_bad_arguments(tmp_path):
    with pytest.raises(InputError, match="no DICOM image"):
        read_image(tmp_path)
    with pytest.raises(InputError, match="empty list"):
        read_image([])
    with pytest.raises(InputError, match="path must be"):
        read_image(np.zeros((3, 3)))
    with pytest.raises(InputError, match="index must be below 1"):
        read_image(write_dicom(tmp_path / "a.dcm", plane(0)), index=1)


def test_the_readers_load_neither_napari_nor_qt():
    code = "import sys, napari_robust_templates.io.napari_readers; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "napari_robust_templates.io.scan" in loaded
    assert not {"napari", "qtpy", "PyQt6"} & set(loaded)
