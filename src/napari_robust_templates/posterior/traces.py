"""A posterior's traces, for other tools."""

from typing import Any

from ..core.errors import Array


class Traced:
    traces: dict[str, Array]  # each (chains, draws per chain, ...)

    def to_arviz(self) -> Any:
        """The traces as the `posterior` group of a DataTree, for ArviZ's functions."""
        from arviz_base import from_dict

        return from_dict({"posterior": self.traces})
