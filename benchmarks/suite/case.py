"""One feature at one size."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Case:
    """The calls are text, so that a new process can run them without loading the peers or the simulators."""

    name: str
    size: str
    inputs: dict[str, Any]  # arrays, which the calls know by these names
    api: str  # an expression for the answer, as an array
    error: Callable[[np.ndarray], float]  # of an answer
    measure: str  # what that error is
    widget: str  # its name
    preparation: str  # fills `viewer`, and sets `widget` up
    press: str
    command: str = ""
    files: dict[str, str] = field(default_factory=dict)  # for the command: each one's pixels or rows
    peer: str = ""
    peer_settings: Sequence[Callable[[], np.ndarray]] = ()  # the one that errs least is reported
