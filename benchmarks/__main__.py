"""python -m benchmarks [NAME ...], from the project's folder, on an idle machine. Prints Markdown tables."""

import argparse
from importlib import import_module

NAMES = (
    *("fitting", "sampling", "calibration", "scaling", "starting", "widgets"),
    *("matching", "match_calibration", "gels", "tagging", "tag_calibration"),
)

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("names", nargs="*", metavar="NAME", help=f"of {', '.join(NAMES)}; all by default")
names = parser.parse_args().names or NAMES
if not set(names) <= set(NAMES):
    parser.error(f"choose from {', '.join(NAMES)}")
for name in names:
    print(f"\n## {name}\n")
    for number, row in enumerate(import_module(f"benchmarks.{name}").rows()):
        if not number:
            print("| " + " | ".join(row) + " |\n" + "|---" * len(row) + "|")
        print("| " + " | ".join(row.values()) + " |", flush=True)
