"""What is done to a result after its run: the work, and the Python that repeats it."""

from dataclasses import dataclass, field
from typing import Any

from ..core.running import Progress, Steps
from ..layers.display import RESULT, TAG, Display, LayerData
from ..layers.results import layer_data, reviewed_as
from .script import IMPORT, call, source
from .warm_up import warm_labels

_DOING = {
    "pin": "Pinning",
    "refit": "Refitting",
    "reject": "Rejecting",
    "undo": "Undoing",
    "sample": "Sampling",
}
_EDITS = ("pin", "refit", "reject")


@dataclass(frozen=True)
class Change:
    """A call of one of a result's methods, which returns a new result."""

    verb: str
    arguments: dict[str, Any] = field(default_factory=dict)

    @property
    def doing(self) -> str:
        return _DOING[self.verb]

    def steps(self, result: Any) -> Steps[Any]:
        if self.verb == "sample":
            return (yield from result.sample_steps(**self.arguments))
        yield Progress(self.doing, 0.1)
        changed = getattr(result, self.verb)(**self.arguments)
        return (yield from changed.assemble_steps()) if hasattr(changed, "assemble_steps") else changed

    def after(self, script: str, result: Any) -> str:
        """`script`, which gives `result`, with this change. An edit that is undone at once leaves no line."""
        if not script:  # it is the layer's own result that changes
            return ""
        name, (earlier, _, last) = reviewed_as(result), script.rpartition("\n")
        if self.verb == "undo" and last.startswith(tuple(f"{name} = {name}.{verb}(" for verb in _EDITS)):
            return earlier
        return f"{script}\n{name} = {call(f'{name}.{self.verb}', **self.arguments)}"


def script_of(layer: Any) -> str:
    """For a result that no widget made, the line that fetches it from its layer."""
    result = layer.metadata[RESULT]
    held = "".join(f"# It holds: {str(edit).lstrip('.')}\n" for edit in result.edits)
    fetching = f"{reviewed_as(result)} = {source(layer)}.metadata[{RESULT!r}]"
    return layer.metadata[TAG].script or f"{IMPORT}\n{held}{fetching}"


def drawn(
    steps: Steps[Any], display: Display, script: str, sources: tuple[Any, ...]
) -> Steps[list[LayerData]]:
    """The layers of a job's result. Its tables are cached on the way, so the UI thread computes none."""
    result = yield from steps
    yield Progress("Drawing", 0.99)
    for name in ("table", "curve", "planes"):
        getattr(result, name, None)
    layers = layer_data(result, display=display, script=script, sources=sources)
    for data, _, kind in layers:
        if kind == "labels":
            warm_labels(data.dtype)
    return layers
