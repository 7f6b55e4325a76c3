"""`show`: a result in a viewer."""

from typing import Any

from .display import CURRENT, Display
from .groups import update_group
from .results import layer_data


def show(result: Any, viewer: Any = None, *, name: str = CURRENT, **display: Any) -> list[Any]:
    """Add a result's layers to `viewer` (by default the current one, or a new one), and return them.

    Layers shown earlier under the same `name` are updated in place; another name adds new ones.
    Each has the result in `layer.metadata["result"]`.

    display: `level`, `region` ("whole" or "pointwise"), `draws` ("overlaid" or "slider"), `colour`
        ("uncertainty" or "weight") and `channel_axis`; see `Display`.
    """
    layers = layer_data(result, name, Display(**display))
    if viewer is None:
        import napari

        viewer = napari.current_viewer() or napari.Viewer()
    return update_group(viewer, name, layers)
