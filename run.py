"""Set up a private environment in .venv, then run the demo or the tests. Needs only Python.

python run.py demo [arguments for the demo]
python run.py test [arguments for pytest]
"""

import hashlib
import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
ENVIRONMENT = ROOT / ".venv"
PROGRAMS = ENVIRONMENT / ("Scripts" if os.name == "nt" else "bin")
PYTHON = PROGRAMS / "python"
STAMP = ENVIRONMENT / "installed.sha256"


def install() -> None:
    # The environment holds copies of these two files, and the folder's own path.
    inputs = [(ROOT / "pyproject.toml").read_bytes(), (ROOT / "napari.yaml").read_bytes(), bytes(ROOT)]
    digest = hashlib.sha256(b"\0".join(inputs)).hexdigest()
    if STAMP.exists() and STAMP.read_text() == digest:
        return
    print(f"Installing into {ENVIRONMENT}. The first time takes a few minutes.", flush=True)
    if not STAMP.exists():
        venv.create(ENVIRONMENT, with_pip=True, symlinks=os.name != "nt")
    command = [str(PYTHON), "-m", "pip", "install", "--quiet", "--editable", ".[test]"]
    if not sys.dont_write_bytecode:  # most modules are never imported, and the rest compile when they are
        command.append("--no-compile")
    if subprocess.call(command, cwd=ROOT):
        sys.exit("The installation failed; pip's messages are above.")
    STAMP.write_text(digest)


def main(arguments: list[str]) -> int:
    if sys.version_info < (3, 14):
        sys.exit("Python 3.14 or newer is needed.")
    if arguments[:1] not in (["demo"], ["test"]):
        sys.exit(__doc__)
    install()
    if arguments[0] == "demo":
        return subprocess.call([PROGRAMS / "robust-templates", *arguments])
    return subprocess.call([PYTHON, "-m", "pytest", *arguments[1:]], cwd=ROOT)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
