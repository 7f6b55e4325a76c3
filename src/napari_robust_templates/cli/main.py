"""Parse the command line and run a subcommand."""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path

from ..batch.calls import JOBS
from ..core.errors import InputError
from ..core.version import __version__
from . import studies


def main(arguments: Sequence[str] | None = None) -> int:
    arguments = sys.argv[1:] if arguments is None else arguments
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
    summary = "Run a recipe on many files."
    recipe = commands.add_parser("run", help=summary, description=summary)
    recipe.add_argument("recipe", metavar="RECIPE", help="a TOML file, such as a widget saves")
    studies.add_study_flags(recipe)
    recipe.set_defaults(run=studies.run, job=None)
    for job, summary in JOBS.items():
        own = commands.add_parser(name := job.replace("_", "-"), help=summary)
        own.set_defaults(run=studies.run, job=job)
        if name in arguments[:1]:  # its flags need its module, which is slow to load
            studies.add_job_flags(own, job)
    given = parser.parse_args(arguments)
    try:
        return given.run(given) or 0
    except InputError as error:
        print(f"{parser.prog}: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        if given.run is studies.run:
            print("Stopped before the table was written. Run the same command to resume.", file=sys.stderr)
        return 130


def _demo(given: argparse.Namespace) -> None:
    from .demo import run_demo

    run_demo(given.out, viewer=not given.no_viewer)
