"""Results as napari layers.

`layer_data` is pure: it gives napari's (data, keyword arguments, layer type) tuples. `show` puts them in a
viewer. `results` says which module draws each kind of result.
"""

from .display import Display
from .groups import keep
from .results import layer_data, result_layers
from .showing import show
from .warping import apply_warp

__all__ = ["Display", "apply_warp", "keep", "layer_data", "result_layers", "show"]
