import os
import subprocess
import sys

import pandas as pd
import pytest
from matplotlib.image import imread

import napari_robust_templates as rt
from napari_robust_templates.cli.main import main

WITHOUT_QT = """
import sys
from napari_robust_templates.cli.main import main

code = main(["demo"])
assert not {"napari", "qtpy", "PyQt6", "PySide6"} & set(sys.modules)
sys.exit(code)
"""


def test_with_no_screen_the_demo_writes_files_and_loads_no_qt(tmp_path):
    environment = os.environ | {"QT_QPA_PLATFORM": "offscreen"}
    command = [sys.executable, "-c", WITHOUT_QT]
    run = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    folder = tmp_path.resolve() / "demo-output"
    assert "napari cannot open" in run.stdout
    assert str(folder / "cell.png") in run.stdout
    assert imread(folder / "cell.png").std() > 0.1
    area = pd.read_csv(folder / "cell.csv", index_col="measure").loc["area"]
    assert area["unit"] == "micrometer^2"
    assert area["verdict"] == "ok"
    assert area["low"] < area["estimate"] < area["high"]
    assert area["estimate"] == pytest.approx(145, rel=0.1)  # a disc about 13.6 µm across
    assert rt.load(folder / "cell.npz").table.loc["area", "estimate"] == pytest.approx(area["estimate"])


def test_a_folder_that_cannot_be_made_is_a_plain_error(tmp_path, capsys):
    (tmp_path / "file").touch()
    assert main(["demo", "--no-viewer", "--out", str(tmp_path / "file")]) == 1
    assert "cannot make the folder" in capsys.readouterr().err
