"""A griffe extension that lays out the source's own style of documentation for the API reference."""

import ast
import re
from typing import Any

import griffe

ARGUMENTS = re.compile(r"^(\w+(?:, \w+)*): ", re.MULTILINE)


class SourceStyle(griffe.Extension):
    def on_instance(self, *, obj: griffe.Object, **_: Any) -> None:
        """Lines such as "spacing: the pixel size" become a list, which Markdown would run together."""
        if obj.docstring:
            summary, gap, rest = obj.docstring.value.partition("\n\n")
            obj.docstring.value = summary + gap + ARGUMENTS.sub(r"\n- `\1`: ", rest)

    def on_attribute_instance(self, *, node: Any, attr: griffe.Attribute, agent: Any, **_: Any) -> None:
        """A field is described by its option's help, or by the comment that ends its line."""
        if attr.docstring or not attr.parent or not attr.parent.is_class:
            return
        match node:
            case ast.AnnAssign(value=ast.Call(func=ast.Name("option"), args=[default, ast.Constant(text)])):
                attr.value, attr.docstring = ast.unparse(default), griffe.Docstring(str(text), parent=attr)
            case ast.AnnAssign():
                comment = agent.code.splitlines()[node.lineno - 1].partition("  # ")[2]
                attr.docstring = griffe.Docstring(comment, parent=attr)
