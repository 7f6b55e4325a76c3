"""The live preview of Segment Regions: the part of the image that is on view, segmented as it changes."""

from collections.abc import Callable
from functools import partial
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from qtpy.QtCore import QObject
from qtpy.QtWidgets import QCheckBox

from ..core.errors import InputError
from ..core.grid import Grid
from ..core.running import Steps
from ..layers.display import LayerData
from ..layers.groups import members, remove_roles, update_group
from ..layers.overlay import Overlay
from ..layers.regions import PREVIEW, preview_layer
from .image_picker import in_layer_world
from .parts import Form, plain_label
from .region_request import RegionRequest, blur_advice
from .result_base import ResultWidget
from .runner import Job, one_shot

MOST_SIDES = {2: 384, 3: 96}  # pixels along an axis on view, by the number of dimensions
MOST_SLICES = 24
_LEAST_SIDE = 48  # the noise and the background need some pixels
_SETTLE_MILLISECONDS = 250
_CHANGES = ("data", "scale", "translate", "rotate", "shear", "affine", "units")  # a layer's events


class Window(NamedTuple):
    box: tuple[slice, ...]
    axes: list[int]  # those in the plane of the view
    capped: bool  # whether more than this is on view


class LivePreview(QObject):
    def __init__(self, widget: ResultWidget, form: Form, request: Callable[[], RegionRequest]) -> None:
        super().__init__(widget)
        self._viewer, self._group, self._form, self._request = widget.viewer, widget.guides, form, request
        self._shown: Any = None  # what the layer is a preview of
        self._needs: tuple[Any, ...] = ()
        self.runner = widget.new_runner()
        self._settle = one_shot(self, _SETTLE_MILLISECONDS, self._start)
        self.box, self.status = QCheckBox("Of the area on view"), plain_label()
        help = "Segment only what is on view, again after each move or change. Segment switches it off."
        form.add("Live preview", self.box, help)
        form.add("", self.status, "The noise, blur and background are those of the preview's own area.")
        self._say("")
        self.box.toggled.connect(self._toggled)
        self.runner.failed.connect(lambda: self._fail(""))
        camera, dims = self._viewer.scene.camera.events, self._viewer.dims.events
        for event in (camera.center, camera.zoom, dims.point, dims.order, dims.ndisplay):
            widget.listen(event, self.renew)
        widget.listen(self._viewer.layers.events, self._layers_changed)

    def renew(self) -> None:
        """Drop the preview that is under way, and start another once things have settled."""
        if self.box.isChecked():
            self.runner.cancel()
            self._settle.start()

    def switch_off(self) -> None:
        self.box.setChecked(False)

    def set_visible(self, visible: bool) -> None:
        self._form.show_row(self.box, visible)
        if not visible:
            self.switch_off()

    def _toggled(self, on: bool) -> None:
        if on:
            self._start()
        else:
            self._settle.stop()
            self.runner.cancel()
            self._fail("")

    def _start(self) -> None:
        if self._shown is not None and PREVIEW not in members(self._viewer, self._group):
            self.switch_off()  # the user deleted its layer
            return
        try:
            request = self._request()
            window = window_on_view(self._viewer, request.choice.image, request.grid)
        except InputError as error:
            self._fail(str(error))
            return
        asked, self._needs = (request.fingerprint, window), request.needs
        if self._shown is not None and asked == self._shown[0]:
            self._say(self._shown[1])
        else:
            self._say("Segmenting…")
            steps = _previewed(request.choice.overlay, request.window_steps(window.box), window)
            self.runner.start(Job(steps, partial(self._show, asked), needs=request.needs))

    def _show(self, asked: Any, outcome: tuple[LayerData | None, str]) -> None:
        layer, text = outcome
        if layer is None:
            self._fail(text)
        else:
            self._shown = asked, text
            update_group(self._viewer, self._group, [layer], prune=False)
            self._say(text)

    def _fail(self, text: str) -> None:
        """An old preview must not pass for that of the new settings."""
        self._shown = None
        remove_roles(self._viewer, self._group, PREVIEW)
        self._say(text)

    def _say(self, text: str) -> None:
        self.status.setText(text)
        self._form.show_row(self.status, bool(text))

    def _layers_changed(self, event: Any) -> None:
        if event.type == "removed" and self._shown is not None:
            self.renew()
        elif event.type in _CHANGES and event.sources[0].unique_id in self._needs:
            self._shown = self._shown and (None, "")
            self.renew()


def window_on_view(viewer: Any, layer: Any, grid: Grid) -> Window:
    """The pixels on view, or as many round their middle as a preview may have."""
    dims, camera, shape = viewer.dims, viewer.scene.camera, np.array(grid.shape)
    shown = list(dims.displayed)
    reach = np.array(viewer.canvas.size) / (2 * camera.zoom)
    if len(shown) == 3:  # however it is turned
        reach = np.full(3, reach.max())
    points = np.tile(np.array(dims.point, float), (2 ** len(shown), 1))
    points[:, shown] = camera.center[-len(shown) :] + reach * list(product((-1, 1), repeat=len(shown)))
    index = np.array([layer.world_to_data(in_layer_world(viewer, layer, x)) for x in points])[:, grid.axes]
    low, high = np.maximum(index.min(0) + 0.5, 0), np.minimum(index.max(0) + 0.5, shape)
    if (low > high).any():
        raise InputError("The image is out of view.")
    flat = [axis + dims.ndim - layer.ndim in shown[-2:] for axis in grid.axes]
    most = np.where(flat, MOST_SIDES[grid.ndim], MOST_SLICES)
    sides = np.minimum(np.ceil(high - low).clip(np.minimum(_LEAST_SIDE, most), most), shape).astype(int)
    starts = np.rint((low + high - sides) / 2).clip(0, shape - sides).astype(int)
    box = tuple(map(slice, starts.tolist(), (starts + sides).tolist(), strict=True))
    return Window(box, np.flatnonzero(flat).tolist(), bool((high - low > most).any()))


def _previewed(overlay: Overlay, steps: Steps[Any], window: Window) -> Steps[tuple[LayerData | None, str]]:
    try:
        regions = yield from steps
    except InputError as error:  # such as a blank area, which says nothing against the whole image
        return None, f"No preview here: {error}"
    size = "the middle " * window.capped + " × ".join(map(str, regions.grid.shape))
    count = f"{regions.count} object{'s' * (regions.count != 1)} in {size} pixels."
    layer = preview_layer(overlay, regions.mask, window.box, window.axes)
    return layer, " ".join([count, *regions.verdict.reasons, *blur_advice(regions.verdict)])
