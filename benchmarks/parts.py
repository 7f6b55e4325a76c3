"""Run some parts of a long benchmark: python -m benchmarks.NAME [PART ...] [--data FOLDER]."""

import argparse
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path

Row = dict[str, str]
Simulated = Mapping[str, Callable[[], Iterable[Row]]]
Real = Mapping[str, Callable[[Path], Iterable[Row]]]


def print_tables(rows: Iterable[Row]) -> None:
    """As Markdown. A row with other columns starts another table."""
    columns: list[str] = []
    for row in rows:
        if set(row) != set(columns):
            columns = list(row)
            print("\n| " + " | ".join(columns) + " |\n" + "|---" * len(columns) + "|")
        print("| " + " | ".join(row[column] for column in columns) + " |", flush=True)


def all_rows(simulated: Simulated, real: Real, data: Path | None) -> Iterator[Row]:
    for part in simulated.values():
        yield from part()
    for reading in real.values() if data else ():
        yield from reading(data)


def run_parts(description: str | None, simulated: Simulated, real: Real, on_request: Simulated) -> None:
    parser, known = argparse.ArgumentParser(description=description), [*simulated, *real, *on_request]
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"of {', '.join(known)}")
    parser.add_argument("--data", type=Path, metavar="FOLDER", help=f"needed by {', '.join(real)}")
    arguments = parser.parse_args()
    parts = arguments.parts or [*simulated, *(real if arguments.data else ())]
    if not set(parts) <= set(known):
        parser.error(f"choose from {', '.join(known)}")
    if set(parts) & set(real) and not (arguments.data and arguments.data.is_dir()):
        parser.error("--data must be the folder of real data")
    for part in parts:
        print_tables(real[part](arguments.data) if part in real else {**simulated, **on_request}[part]())
