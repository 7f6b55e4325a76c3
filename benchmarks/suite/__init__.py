"""Every feature through the API, its widget and the command line, beside a peer. Linux only.

Some features run alone as python -m benchmarks.suite [FEATURE ...]. The widgets need a display, or xvfb-run.
"""

from collections.abc import Iterable, Iterator

from ..parts import Row
from .cases import CASES
from .measuring import measured


def rows(names: Iterable[str] = CASES, scales: Iterable[int] = (1, 10)) -> Iterator[Row]:
    """Three tables: the API, the widgets and the command line."""
    later = []
    for name in names:
        for scale in scales:
            api, *others = measured(CASES[name](scale), installing=scale == 1)
            later.append(others)
            yield api
    for table in zip(*later, strict=True):
        yield from filter(None, table)
