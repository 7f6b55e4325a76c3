"""Parse the command line and run a subcommand."""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path

from ..core.errors import InputError
from ..core.version import __version__


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        prog="robust-templates", description="Fit deformable templates to images, with uncertainty."
    )
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    summary = "Fit and sample a real cell, in napari or, with no display, into a figure and a table."
    demo = commands.add_parser("demo", help=summary, description=summary)
    demo.add_argument("--no-viewer", action="store_true", help="write files even where napari could open")
    demo.add_argument(
        "--out", type=Path, default=Path("demo-output"), metavar="DIR", help="the folder for those files"
    )
    demo.set_defaults(run=_demo)
    given = parser.parse_args(arguments)
    try:
        given.run(given)
    except InputError as error:
        print(f"{parser.prog}: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return 0


def _demo(given: argparse.Namespace) -> None:
    from .demo import run_demo

    run_demo(given.out, viewer=not given.no_viewer)
