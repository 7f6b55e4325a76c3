"""The wait in a new process: with an empty kernel cache, as after installing, and with a full one."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator

from .timing import duration, timed

_IMPORT = "import napari_robust_templates as rt"
_FIT = f"{_IMPORT}; fit = rt.fit_template(rt.samples.coins(), rt.Template.circle((120, 205), 16))"
PROGRAMS = {
    "Import": _IMPORT,
    "Fit, 2-D": _FIT,
    "Fit and sample, 2-D": f"{_FIT}; fit.sample().table",
    "Fit, 3-D": f"{_IMPORT}; rt.fit_template(rt.samples.nuclei_3d(), rt.Template.sphere((8, 9, 9), 4))",
    "`demo --no-viewer`": "from napari_robust_templates.cli.main import main; main(['demo', '--no-viewer'])",
}


def _run(program: str, folder: str) -> None:
    environment = os.environ | {"NUMBA_CACHE_DIR": folder}
    subprocess.run(
        [sys.executable, "-c", program], env=environment, cwd=folder, check=True, capture_output=True
    )


def rows() -> Iterator[dict[str, str]]:
    for name, program in PROGRAMS.items():
        with tempfile.TemporaryDirectory() as folder:
            first, *later = (timed(_run, program, folder)[1] for _ in range(4))
        yield {"New process": name, "First time": duration(first), "Later": duration(sorted(later)[1])}
