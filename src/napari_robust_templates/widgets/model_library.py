"""The trained models that a viewer knows. A model stays known after its layers are deleted."""

from collections.abc import Callable
from inspect import ismethod, unwrap
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary, WeakMethod, ref

from ..core.errors import InputError
from ..core.running import Progress, Steps
from ..io.results import load
from ..layers.display import RESULT, tag_of

if TYPE_CHECKING:  # so that fitting a plain outline loads no training
    from ..trained.model import TrainedModel


class _Library:
    """Holds no reference to its viewer, so that the two go together."""

    def __init__(self) -> None:
        self.models: "dict[str, TrainedModel]" = {}
        self.watchers: list[ref[Callable[[], object]]] = []
        self._seen: "WeakKeyDictionary[Any, TrainedModel]" = WeakKeyDictionary()  # by layer

    def add(self, name: str, model: "TrainedModel") -> None:
        if self.models.get(name) is not model:
            self.models[name] = model
            self.watchers = [weak for weak in self.watchers if weak() is not None]
            for weak in list(self.watchers):
                if (callback := weak()) is not None:
                    callback()

    def free_name(self, name: str) -> str:
        names = (name if number == 1 else f"{name} {number}" for number in count(1))
        return next(free for free in names if free not in self.models)

    def notice(self, layer: Any) -> None:
        model, tag = layer.metadata.get(RESULT), tag_of(layer)
        if tag is None or not hasattr(model, "placed_like") or self._seen.get(layer) is model:
            return
        self._seen[layer] = model
        if model not in self.models.values():
            # Showing under a name replaces what had it; opening a file never does.
            self.add(tag.group if tag.owner == layer.unique_id else self.free_name(tag.group), model)

    def layers_changed(self, event: Any) -> None:
        if event.type == "inserted":
            self.notice(event.value)
        elif event.type == "metadata":
            self.notice(event.sources[0])


_libraries: WeakKeyDictionary[Any, _Library] = WeakKeyDictionary()


def _library(viewer: Any) -> _Library:
    viewer = unwrap(viewer)
    if viewer not in _libraries:
        _libraries[viewer] = _Library()
        viewer.layers.events.connect(_libraries[viewer].layers_changed)
    for layer in viewer.layers:
        _libraries[viewer].notice(layer)
    return _libraries[viewer]


def models_in(viewer: Any) -> "dict[str, TrainedModel]":
    """Every model that was trained, opened or shown in `viewer`, by name, the earliest first."""
    return dict(_library(viewer).models)


def add_model(viewer: Any, name: str, model: "TrainedModel") -> None:
    """In place of any other model of that name."""
    _library(viewer).add(name, model)


def free_name(viewer: Any, name: str) -> str:
    """`name`, with a number after it if a model has it already."""
    return _library(viewer).free_name(name)


def script_for(viewer: Any, name: str) -> str:
    """An expression that gives that model in the console."""
    return f"rt.models_in(viewer)[{name!r}]"


def watch_models(viewer: Any, callback: Callable[[], object]) -> None:
    """Call `callback()` after each change. It is held weakly, so pass a bound method, not a lambda."""
    _library(viewer).watchers.append(WeakMethod(callback) if ismethod(callback) else ref(callback))


def opened_model(path: str) -> "Steps[TrainedModel]":
    yield Progress("Opening", 0.0)
    model: "TrainedModel" = load(path)
    if not hasattr(model, "placed_like"):
        raise InputError(
            f"{Path(path).name} holds a {type(model).__name__}, not a trained model. Use File > Open for it."
        )
    return model
