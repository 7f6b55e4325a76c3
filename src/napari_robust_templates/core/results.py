"""What every result has: a verdict, a table and a file."""

import os
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING

from . import storage

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class Verdict(storage.Stored):
    """Whether an answer can be trusted. `reasons` says in plain words why not."""

    reasons: tuple[str, ...] = ()

    @property
    def ok(self) -> bool:
        return not self.reasons

    def __bool__(self) -> bool:
        return self.ok

    def __str__(self) -> str:
        return "ok" if self.ok else "not ok: " + " ".join(self.reasons)


class Result(storage.Stored, ABC):
    verdict: Verdict

    @property
    @abstractmethod
    def table(self) -> "pd.DataFrame":
        """Measurements, with units and intervals."""

    def save(self, path: str | os.PathLike[str]) -> Path:
        """Write one .npz file, atomically, and return its path. `load` reads it back."""
        return storage.save(self, path)


def home_of(result: object, homes: Mapping[str, str], package: str | None) -> ModuleType | None:
    """The module of `package` that `homes` names for the result's class, or for one of its bases."""
    names = (homes[kind.__name__] for kind in type(result).__mro__ if kind.__name__ in homes)
    return next((import_module(f".{name}", package) for name in names), None)
