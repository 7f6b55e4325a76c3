"""A recipe's text, from its tables."""

from collections.abc import Mapping, Sequence
from typing import Any

import tomlkit

from .recipe import FORMAT_VERSION


def recipe_text(
    steps: Mapping[str, dict[str, Any]], exports: Sequence[str] = (), notes: Mapping[str, str] | None = None
) -> str:
    """`notes` are comments, by the name of their table."""
    document = tomlkit.document()
    document.add(tomlkit.comment("Run with: robust-templates run RECIPE FILES --out DIR"))
    document.add("recipe", tomlkit.item(FORMAT_VERSION))
    if exports:
        document.add("export", tomlkit.item(list(exports)))
    for name, step in steps.items():
        table = tomlkit.table()
        if note := (notes or {}).get(name):
            table.add(tomlkit.comment(note))
        for key, value in step.items():
            table.add(key, _inline(value))
        document.add(name, table)
    return tomlkit.dumps(document)


def _inline(value: Any) -> Any:
    if isinstance(value, dict):
        table = tomlkit.inline_table()
        table.update({key: _inline(item) for key, item in value.items()})
        return table
    if isinstance(value, list):
        array = tomlkit.array()
        array.extend(map(_inline, value))
        return array
    return value
