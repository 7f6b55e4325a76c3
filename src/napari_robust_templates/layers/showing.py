"""`show`: a result in a viewer."""

from inspect import unwrap
from typing import Any

from ..core.errors import InputError
from .display import RESULT, Display
from .following import go_to, open_viewer
from .groups import members, update_group
from .results import layer_data, usual_name
from .screen import why_no_viewer


def show(result: Any, viewer: Any = None, *, name: str | None = None, **display: Any) -> list[Any]:
    """Add a result's layers to `viewer` (by default the current one, or a new one), and return them.

    Layers shown earlier under the same `name` are updated in place; another name adds new ones.
    Each has the result in `layer.metadata["result"]`. The sliders move to a result that is new there.

    display: `level`, `region` ("whole" or "pointwise"), `draws` ("overlaid" or "slider"), `colour`
        ("uncertainty", "weight", "curvature" or "part"), `ridges` and `channel_axis`; for a match, `lines`
        ("auto", "original" or "warped") and `gel`; for tags, `measure`. See `Display`.
    """
    name = usual_name(result) if name is None else name
    layers = layer_data(result, name, Display(**display))
    viewer = (open_viewer() or _new_viewer()) if viewer is None else unwrap(viewer)
    new = all(layer.metadata.get(RESULT) is not result for layer in members(viewer, name).values())
    shown = update_group(viewer, name, layers)
    if new:
        go_to(viewer, shown[-1])
    return shown


def _new_viewer() -> Any:
    if reason := why_no_viewer():
        raise InputError(
            f"viewer: none is open, and napari cannot open one ({reason}). "
            "Write the result with result.save(path), and open that file in napari elsewhere."
        )
    import napari

    return napari.Viewer()
