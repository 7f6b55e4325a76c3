"""Turn a widget's console script into a recipe, so that the two cannot disagree."""

import ast
import os
from pathlib import Path
from typing import Any

from ..batch.calls import parameters_of
from ..batch.names import absolute
from ..batch.recipe import Recipe
from ..batch.writing import recipe_text
from ..core.errors import InputError
from ..core.storage import atomic_file
from ..layers.display import RESULT, tag_of
from .model_library import models_in
from .recipe_inputs import Inputs

_OF_FOLDERS = {"match_gels": "read_group", "register_group": "read_group"}
_NO_RESULTS = ("carried",)
_CORRECTIONS = ("pins", "pinned", "forbidden")  # they belong to one image, as edits do
_IN_ORDER = (
    "It takes all of a folder's images, in the order of their names. Another order gives other numbers."
)


def save_recipe(script: str, viewer: Any, path: str | os.PathLike[str]) -> str:
    """Returns what to tell the user. Inputs that no file holds, such as a model, are written beside it."""
    if not script:
        raise InputError("There is no recipe yet. Run the widget once, with the settings that you want.")
    target = absolute(path)
    target = target if target.suffix.lower() == ".toml" else Path(f"{target}.toml")
    tables = _Tables(viewer, Inputs(target))
    tables.read(script)
    text = Recipe(recipe_text(tables.steps, notes=tables.inputs.notes), target.parent).text
    for write in tables.inputs.writers:
        write()
    with atomic_file(target) as stream:
        stream.write(text.encode())
    left_out = ["Pins and edits belong to this image, and were left out."] * tables.corrected
    return "\n".join([f"Saved {target}", *tables.inputs.remarks, *left_out, *[_IN_ORDER] * tables.listed])


class _Tables:
    def __init__(self, viewer: Any, inputs: Inputs) -> None:
        self.viewer, self.inputs, self.steps = viewer, inputs, inputs.steps
        self.corrected = self.listed = False
        self._variables: dict[str, str] = {}

    def read(self, script: str) -> str:
        """Adds the script's tables, and returns a reference to its result."""
        outer, self._variables, last = self._variables, {}, ""
        for line in ast.parse(script).body:
            if not isinstance(line, ast.Assign) or (name := ast.unparse(line.targets[0])) in _NO_RESULTS:
                continue
            if ast.unparse(line.value).startswith(f"{name}."):
                self.corrected = True
            else:
                self._variables[name] = last = self._named(name, self._value(line.value))
        self._variables = outer
        return last

    def _named(self, name: str, value: Any) -> str:
        return value if isinstance(value, str) else self.inputs.add(name, value)

    def _layer(self, node: ast.expr) -> Any:
        match node:
            case ast.Subscript(ast.Attribute(ast.Name("viewer"), "layers"), ast.Constant(str(name))):
                if name not in self.viewer.layers:
                    raise InputError(f"The layer {name!r} was renamed or deleted. Run the widget again.")
                return self.viewer.layers[name]
        return None

    def _value(self, node: ast.expr) -> Any:
        if (layer := self._layer(node)) is not None:
            return self.inputs.layer(layer)
        match node:
            case ast.Constant(None):
                return {"none": True}
            case ast.Constant(str(text)):
                return f"${text}" if text.startswith("$") else text
            case ast.Constant() | ast.UnaryOp():
                return ast.literal_eval(node)
            case ast.List(items) | ast.Tuple(items):
                return [self._value(item) for item in items]
            case ast.Dict(keys, values):
                return {
                    str(ast.literal_eval(k)): self._value(v) for k, v in zip(keys, values, strict=True) if k
                }
            case ast.Name(name) if name in self._variables:
                return self._variables[name]
            case ast.Call(ast.Name("float"), [ast.Constant(str(text))]):
                return float(text)
            case ast.Call():
                return self._call(node)
            case ast.Subscript(ast.Call(ast.Attribute(_, "models_in")), ast.Constant(str(name))):
                return self.inputs.kept("model", models_in(self.viewer)[name])
            case ast.Subscript(ast.Attribute(held, "metadata"), ast.Constant(key)) if key == RESULT:
                layer = self._layer(held)
                script = getattr(tag_of(layer), "script", "")
                return self.read(script) if script else self.inputs.result(layer.metadata[RESULT])
            case ast.Subscript(ast.Attribute(points, "features"), names):
                return {"call": "columns", "points": self._value(points), "names": self._value(names)}
            case ast.Compare(ast.Attribute(labels, "data"), [ast.Eq()], [label]):
                return {"call": "mask_of", "labels": self._value(labels), "label": self._value(label)}
            case ast.Attribute(owner, name):
                return f"{self._named('start', self._value(owner))}.{name}"
        raise InputError(
            f"A recipe cannot hold {ast.unparse(node)}. Save that to a file, and choose the file."
        )

    def _call(self, node: ast.Call) -> Any:
        name, given = ast.unparse(node.func).removeprefix("rt."), list(node.args)
        first = given[0] if given else None
        if name == "load" and first:
            return self.inputs.saved(ast.literal_eval(first))
        if name == "examples_from_fits":
            raise InputError(
                "These fits belong to this viewer, so they make no recipe. Save the model, or fit with it "
                "and save that recipe."
            )
        if name in ("read_group", "read_group_masks", "read_examples", "examples_from_layers"):
            return self.inputs.folder("read_examples" if name == "examples_from_layers" else name)
        public = (ast.unparse(node.func).startswith("rt.") and "(" not in name) or isinstance(
            node.func, ast.Name
        )
        if not public:
            table = {"call": self._value(node.func)} | (
                {"args": [self._value(own) for own in given]} if given else {}
            )
        else:
            names, table = list(parameters_of(name)), {"call": name}
            if name in _OF_FOLDERS and isinstance(first, ast.List | ast.ListComp):
                table[names.pop(0)], given = self.inputs.folder(_OF_FOLDERS[name]), given[1:]
                self.listed = True
            table |= {own: self._value(value) for own, value in zip(names, given, strict=False)}
        for keyword in node.keywords:
            if keyword.arg in _CORRECTIONS:
                self.corrected = True
            elif keyword.arg == "masks" and isinstance(keyword.value, ast.List | ast.ListComp):
                table["masks"] = self.inputs.folder("read_group_masks")
            elif keyword.arg == "samples" and isinstance(keyword.value, ast.Constant):
                # As a path, a change to the sheet is noticed on resuming.
                table["samples"] = {"path": str(absolute(str(keyword.value.value)))}
            else:
                table[keyword.arg or "with"] = self._value(keyword.value)
        return table
