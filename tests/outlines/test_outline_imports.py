"""Scripts can fit, sample and save without napari or Qt."""

import subprocess
import sys

SCRIPT = """
import sys

import numpy as np

import napari_robust_templates as rt

def report():
    print(*{name.partition(".")[0] for name in sys.modules})

report()
image = (np.hypot(*np.indices((40, 40)) - 20) < 10) + np.random.default_rng(0).normal(0, 0.1, (40, 40))
posterior = rt.fit_template(image, rt.Template.circle((21, 19), 9)).sample(20)
assert len(rt.load(posterior.save(sys.argv[1])).table)
report()
"""
GRAPHICAL = {"napari", "qtpy", "PyQt5", "PyQt6", "PySide2", "PySide6", "magicgui", "pyqtgraph", "vispy"}


def test_neither_importing_nor_fitting_loads_napari_or_qt(tmp_path):
    run = subprocess.run([sys.executable, "-c", SCRIPT, tmp_path / "out.npz"], capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    imported, fitted = (set(line.split()) for line in run.stdout.splitlines())
    assert "napari_robust_templates" in imported and "numba" in fitted
    assert not (imported | fitted) & GRAPHICAL
