"""python -m benchmarks [NAME ...], from the project's folder, on an idle machine. Prints Markdown tables."""

import argparse
from importlib import import_module
from inspect import signature
from pathlib import Path

from .parts import print_tables

NAMES = (
    *("suite", "fitting", "sampling", "calibration", "scaling"),
    *("matching", "match_calibration", "gels", "tagging", "tag_calibration"),
    *("training", "templates"),
    *("objects", "finding", "following", "ventricles", "regions", "groups", "geometry", "studies"),
    "large_volume",
)

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("names", nargs="*", metavar="NAME", help=f"of {', '.join(NAMES)}; all by default")
parser.add_argument("--data", type=Path, metavar="FOLDER", help="real data; see each benchmark")
arguments = parser.parse_args()
names = arguments.names or NAMES
if not set(names) <= set(NAMES):
    parser.error(f"choose from {', '.join(NAMES)}")
if arguments.data and not arguments.data.is_dir():
    parser.error(f"--data: {arguments.data} is not a folder")
for name in names:
    print(f"\n## {name}")
    rows = import_module(f"benchmarks.{name}").rows
    print_tables(rows(arguments.data) if "data" in signature(rows).parameters else rows())
