"""A recipe: named inputs and calls, in TOML, whose last one gives the result."""

import inspect
import os
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from ..core.errors import InputError
from ..core.results import Result
from .calls import JOBS, function_named, member_of
from .names import MAIN, absolute, located, varies

FORMAT_VERSION = 1
MOST_BYTES = 2**24
_OWN_KEYS = ("call", "args", "with")


def read_recipe(path: str | os.PathLike[str]) -> Recipe:
    """The recipe in a TOML file."""
    file = absolute(path)
    try:
        if file.stat().st_size > MOST_BYTES:
            raise InputError(f"it is larger than the limit of {MOST_BYTES >> 20} MiB.")
        return Recipe(file.read_text("utf-8-sig"), file.parent)
    except OSError as error:
        raise InputError(f"Cannot read the recipe {file}: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise InputError(f"The recipe {file} is not UTF-8 text.") from error
    except InputError as error:
        raise InputError(f"{file.name}: {error}") from error


@dataclass(frozen=True)
class Recipe:
    text: str
    home: Path = Path()  # where its fixed files are

    def __post_init__(self) -> None:
        document, known = self.document, set[str]()
        if document.get("recipe") != FORMAT_VERSION:
            raise InputError(
                f"A recipe begins with recipe = {FORMAT_VERSION}; a higher one needs a newer release."
            )
        if stray := [key for key in document if key not in ("recipe", "export", *self.steps)]:
            raise InputError(f"{stray[0]} must be in a table, such as [fit].")
        if not isinstance(self.exports, list) or not all(
            isinstance(own, str) and own.replace(".", "").replace("_", "").isalnum() and "." in own[1:]
            for own in self.exports
        ):
            raise InputError('export must be a list of names such as "labels.tif" or "outlines.zip".')
        for name, step in self.steps.items():
            try:
                for value in _within(step):
                    _check(value, known)
            except InputError as error:
                raise InputError(f"[{name}]: {error}") from None
            except RecursionError:
                raise InputError(f"[{name}] is nested too deeply.") from None
            known.add(name)
        if not any("call" in step for step in self.steps.values()) or not any(map(varies, self.patterns)):
            raise InputError(f'A recipe needs an input with file = "{MAIN}", and then a table with a call.')

    @cached_property
    def document(self) -> dict[str, Any]:
        try:
            return tomllib.loads(self.text)
        except (tomllib.TOMLDecodeError, RecursionError) as error:
            raise InputError(f"It is not valid TOML: {error}.") from error

    @property
    def steps(self) -> dict[str, dict[str, Any]]:
        return {name: step for name, step in self.document.items() if isinstance(step, dict)}

    @property
    def exports(self) -> list[str]:
        return self.document.get("export", [])

    @cached_property
    def patterns(self) -> list[str]:
        """Of every file or folder that it reads."""
        tables = (value for step in self.steps.values() for value in _within(step) if isinstance(value, dict))
        return [own[key] for own in tables for key in ("file", "path") if key in own and "call" not in own]

    def inputs(self, file: Path) -> list[Path]:
        return [located(pattern, file, self.home) for pattern in self.patterns]

    def values(self, file: str | os.PathLike[str]) -> dict[str, Any]:
        """What each table gives, for one file."""
        path, made = absolute(file), dict[str, Any]()
        for name, step in self.steps.items():
            made[name] = self._value(step, made, path)
        if not isinstance(last := made[name], Result):
            raise InputError(
                f"The recipe's last table, [{name}], gives a {type(last).__name__}, not a result."
            )
        return made

    def main_input(self, file: Path) -> Any:
        """The file as the recipe reads it; None if a call reads it."""
        return next(
            (self._value(step, {}, file) for step in self.steps.values() if step.get("file") == MAIN), None
        )

    def aligned_to(self, values: dict[str, Any], file: Path) -> Any:
        """The target image, if the recipe aligns the file to one."""
        steps = (step for step in self.steps.values() if step.get("call") == "align_images")
        return next((self._value(step.get("target"), values, file) for step in steps), None)

    def run(self, file: str | os.PathLike[str]) -> Any:
        """The result for one file."""
        return list(self.values(file).values())[-1]

    def _value(self, value: Any, made: dict[str, Any], file: Path) -> Any:
        if isinstance(value, str):
            return _referred(value, made) if _is_reference(value) else value.removeprefix("$")
        if isinstance(value, list):
            return [self._value(item, made, file) for item in value]
        if not isinstance(value, dict):
            return value
        own = {key: self._value(item, made, file) for key, item in value.items() if key != "call"}
        if "call" in value:
            name = value["call"]
            function = _referred(name, made) if _is_reference(name) else function_named(name)
            with _given_to(name):
                arguments, keywords = own.pop("args", ()), {**own.pop("with", {}), **own}
            _bind(function, name, arguments, keywords, whole=True)
            with nullcontext() if name in JOBS else _given_to(name):  # a job checks its own arguments
                return function(*arguments, **keywords)
        if "file" in own:
            from .reading import read_input

            with _given_to(f"file = {own['file']!r}"):
                return read_input(located(own.pop("file"), file, self.home), **own)
        if "path" in own:
            return str(located(own["path"], file, self.home))
        if "points" in own or "shapes" in own:
            from .reading import drawn_marks

            with _given_to("The table of points or shapes"):
                return drawn_marks(**own)
        return (
            None
            if own == {"none": True}
            else {int(key) if key.removeprefix("-").isdecimal() else key: item for key, item in own.items()}
        )


@contextmanager
def _given_to(name: str) -> Iterator[None]:
    """TOML lets any key have any kind of value."""
    try:
        yield
    except InputError:
        raise
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise InputError(f"{name} cannot use what the recipe gives it ({error}).") from error


def _within(value: Any) -> Iterator[Any]:
    yield value
    for item in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        yield from _within(item)


def _is_reference(text: str) -> bool:
    return text.startswith("$") and not text.startswith("$$")


def _referred(text: str, made: dict[str, Any]) -> Any:
    name, *members = text[1:].split(".")
    value = made[name]
    for member in members:
        value = member_of(value, member)
    return value


def _bind(function: Any, name: str, arguments: Any, keywords: dict[str, Any], whole: bool) -> None:
    try:
        signature = inspect.signature(function)
        signature.bind_partial(*arguments, **keywords)  # a misspelt name says more than the missing one
        if whole:
            signature.bind(*arguments, **keywords)
    except TypeError as error:
        raise InputError(f"{name}: {error}.") from None


def _check(value: Any, known: set[str]) -> None:
    """What can be told before any file is read."""
    if isinstance(value, str) and _is_reference(value) and value[1:].partition(".")[0] not in known:
        raise InputError(f"{value} names no table above it.")
    if not isinstance(value, dict):
        return
    kind = next((key for key in ("call", "file", "path") if key in value), None)
    for key in ("call",) if kind == "call" else ("file", "path"):
        if not isinstance(value.get(key, ""), str):
            raise InputError(f"{key} must be text.")
    if not isinstance(value.get("args", []), list | str):
        raise InputError("args must be a list.")
    if kind == "call" and not _is_reference(name := value["call"]):
        keywords = {key: item for key, item in value.items() if key not in _OWN_KEYS}
        function = function_named(name)
        _bind(function, name, value.get("args", ()), keywords, whole="with" not in value)
    elif kind == "file":
        from .reading import read_input

        # Any text would pass for true.
        if wrong := [key for key in ("labels", "override") if not isinstance(value.get(key, False), bool)]:
            raise InputError(f"{wrong[0]} must be true or false, with no quotes.")
        _bind(read_input, "file", [None], {key: item for key, item in value.items() if key != "file"}, True)
