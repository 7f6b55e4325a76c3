"""A case's rows: each interface runs in a new process, and the peer straight after the API."""

import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import psutil
import tifffile

from ..parts import Row
from ..timing import duration, timed
from .case import Case

_DRIVER = Path(__file__).with_name("driver.py")
_QUICK, _REPEATS = 0.5, 5  # a call of under so many seconds is timed so many times


def _write(case: Case, folder: Path) -> None:
    np.savez(folder / "inputs.npz", **case.inputs)
    calls = {name: getattr(case, name) for name in ("api", "widget", "preparation", "press", "command")}
    (folder / "calls.json").write_text(json.dumps(calls | {"quick": _QUICK, "repeats": _REPEATS}))
    for name, expression in case.files.items():
        (path := folder / name).parent.mkdir(exist_ok=True)
        content = eval(expression, dict(case.inputs))
        if path.suffix == ".csv":
            np.savetxt(path, content, delimiter=",", header="y,x", comments="")
        else:
            content = content if isinstance(content, dict) else {"data": content}
            tifffile.imwrite(path, **content)


def _driven(interface: str, folder: Path, **environment: str) -> dict[str, Any]:
    """The driver's readings, with the peak of its memory and its workers' together."""
    command, began, peak = [sys.executable, "-P", _DRIVER, interface], time.time(), 0
    process = psutil.Popen(command, cwd=folder, env=os.environ | environment, stdout=subprocess.DEVNULL)
    while process.poll() is None:
        with suppress(psutil.Error):
            peak = max(peak, sum(own.memory_info().rss for own in (process, *process.children(True))))
        time.sleep(0.2)
    if process.returncode:
        raise RuntimeError(f"The {interface} driver failed; its messages are above.")
    readings = json.loads((folder / "readings.json").read_text())
    peak = max(peak, readings["peak"])
    return readings | {"Memory": f"{peak / 2**30:.2f} GiB", "cold": readings["answered"] - began}


def _peer(case: Case, ours: float) -> Row:
    if not case.peer_settings:
        return dict.fromkeys(("Peer", "Its error", "Its time over ours"), "")
    errors = [case.error(setting()) for setting in case.peer_settings]
    best = case.peer_settings[np.argmin(errors)]
    seconds = [timed(best)[1]]
    seconds += [timed(best)[1] for _ in range(_REPEATS - 1) if seconds[0] < _QUICK]
    ratio = np.median(seconds) / ours
    return {"Peer": case.peer, "Its error": f"{min(errors):.2g}", "Its time over ours": f"{ratio:.2g}×"}


def measured(case: Case, installing: bool) -> tuple[Row, Row, Row]:
    """For the API, the widget and the command line. `installing` also times an empty kernel cache."""
    title = {"Feature": case.name, "Size": case.size}
    with tempfile.TemporaryDirectory() as name:
        _write(case, folder := Path(name))
        first = _driven("once", folder, NUMBA_CACHE_DIR=f"{name}/kernels")["cold"] if installing else None
        if installing:
            _driven("once", folder)  # in case the usual cache is not yet full
        api = _driven("api", folder)
        peer, error = _peer(case, api["warm"]), case.error(np.load(folder / "answer.npy"))
        widget, command = _driven("widget", folder), _driven("command", folder)
    return (
        title
        | {"First ever": duration(first) if first else ""}
        | {"Cold": duration(api["cold"]), "Warm": duration(api["warm"]), "Memory": api["Memory"]}
        | {"Error": f"{error:.2g} ({case.measure})"}
        | peer,
        title
        | {label: duration(widget[label]) for label in ("Open", "First press", "Second press")}
        | {
            label: duration(widget[label])
            for label in ("Pause in the run", "Pause to show", "Wait to cancel")
        }
        | {"Memory": widget["Memory"]},
        title
        | {"Command": duration(command["cold"]), "Again in its process": duration(command["warm"])}
        | {"Memory": command["Memory"]},
    )
