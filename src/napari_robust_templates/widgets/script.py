"""Write the Python that repeats a run in napari's console."""

from dataclasses import fields
from types import ModuleType
from typing import Any

import numpy as np

import napari_robust_templates as rt

from ..core.options import Choice
from ..layers.display import CURRENT, Tag

IMPORT = "import napari_robust_templates as rt"


class Code(str):
    """Source text, to be put in as it is."""


def source(value: Any) -> str:
    """An expression for `value`."""
    if isinstance(value, Code):
        return value
    if isinstance(value, Choice):
        settings = changed_fields(value)
        return call(_class_source(type(value)), **settings) if settings else repr(value.name)
    if isinstance(value, np.ndarray | np.generic):
        return source(value.tolist())
    if isinstance(value, float) and np.isnan(value):
        return "float('nan')"
    if isinstance(value, list):
        return f"[{', '.join(map(source, value))}]"
    if hasattr(value, "data_to_world"):
        return f"viewer.layers[{value.name!r}]"
    return repr(value)


def call(function: str, *arguments: Any, **keywords: Any) -> Code:
    parts = [*map(source, arguments), *(f"{name}={source(value)}" for name, value in keywords.items())]
    return Code(f"{function}({', '.join(parts)})")


def listed(layers: list[Any]) -> Code:
    return Code(f"[viewer.layers[name] for name in {[layer.name for layer in layers]!r}]")


def changed_fields(options: Any) -> dict[str, Any]:
    """The fields of a dataclass that differ from their defaults."""
    return {f.name: value for f in fields(options) if (value := getattr(options, f.name)) != f.default}


def shown_script(tag: Tag, usual: str = CURRENT) -> str:
    """A result's script, then the line that shows it; empty if it has none. `usual` needs no `name`."""
    if not tag.script:
        return ""
    variable = Code(tag.script.rpartition("\n")[2].partition(" = ")[0])
    settings = ({} if tag.group == usual else {"name": tag.group}) | changed_fields(tag.display)
    return f"{tag.script}\n{call('rt.show', variable, Code('viewer'), **settings)}"


def _class_source(member: type[Choice]) -> str:
    """By way of the package's public modules. A user's own class is reached through its family."""
    family = next(base for base in member.__mro__ if Choice in base.__bases__)
    for alias in rt.__all__:
        module = getattr(rt, alias)
        if isinstance(module, ModuleType) and family.__module__.startswith(module.__name__):
            if getattr(module, member.__name__, None) is member:
                return f"rt.{alias}.{member.__name__}"
            return f"rt.{alias}.{family.__name__}.members[{member.name!r}]"
    return f"__import__('importlib').import_module({member.__module__!r}).{member.__qualname__}"
