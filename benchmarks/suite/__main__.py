"""python -m benchmarks.suite [FEATURE ...]"""

import argparse

from ..parts import print_tables
from . import CASES, rows

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("names", nargs="*", metavar="FEATURE", choices=CASES, help=f"of {', '.join(CASES)}")
parser.add_argument("--scales", nargs="+", type=int, default=(1, 10), help="times the usual size")
arguments = parser.parse_args()
print_tables(rows(arguments.names or CASES, arguments.scales))
