"""Where Register Group's images come from: a stack, the selected layers, or a folder."""

from dataclasses import dataclass
from typing import Any

from qtpy.QtWidgets import QCheckBox, QComboBox, QLineEdit, QSpinBox

from ..core.errors import InputError
from ..core.images import MOST_CHANNELS, axis_role
from ..core.running import Progress, Steps
from ..io.groups import mask_steps, read_group_steps
from ..layers.display import tag_of
from ..layers.tracings import is_tracing
from ..trained.pairing import Named, paired
from .base import JobWidget
from .files import path_row, typed_path
from .layer_picker import LayerPicker, holds_image
from .parts import OPEN_SAMPLE, Form, plain_label
from .script import call, listed
from .train_inputs import FOLDER, SELECTED

STACK = "A stack"
NO_GROUP = f"Open a stack of images, or set Images to a folder; or try {OPEN_SAMPLE} > Deformed cells."

_MOST_AXES = 5


@dataclass(frozen=True)
class GroupRequest:
    steps: Steps[tuple[Any, Any]]  # give the images and their masks
    images: Any  # these two are as the script names them
    masks: Any
    layers: tuple[Any, ...] = ()


class GroupInputs(Form):
    def __init__(self, widget: JobWidget, expert: Form) -> None:
        super().__init__()
        self._viewer = widget.viewer
        self.source, self.folder, self._selected = QComboBox(), QLineEdit(), plain_label()
        self.source.addItems([STACK, SELECTED, FOLDER])
        self.stack = LayerPicker(widget, lambda x: holds_image(x) and x.ndim > 2 and not is_tracing(x))
        self.masks = LayerPicker(widget, lambda x: _is_mask(x) and x.ndim > 2, none="None")
        self.use_masks = QCheckBox("Use each image's mask")
        self._folder_row = path_row(self.folder, "Folder of images")
        self.channel_axis, self.channel = _index("as recorded", _MOST_AXES), _index("mean", MOST_CHANNELS)
        self.add("Images", self.source, "A stack with one image on each slice, a layer for each, or files.")
        self.add("Stack", self.stack, "Its first axis counts the images, which may be 2-D or 3-D.")
        self.add("Masks", self.masks, "A stack of the same shape. Only its labelled pixels count.")
        self.add("Folder", self._folder_row, "One image in each file. Masks and labels are not members.")
        self.add("Selected", self._selected, "Select every image in the layer list, and any masks.")
        help = "Only the masked pixels count. Masks pair with images by name, as in a.tif and a_mask.tif."
        self.add("Masks", self.use_masks, help)
        expert.add("Channel axis", self.channel_axis, "The axis that holds channels, where no file says so.")
        expert.add("Channel", self.channel, "The channel or colour to register by.")
        self.source.currentIndexChanged.connect(self._show_rows)
        widget.listen(self._viewer.layers.selection.events.changed, self._show_rows)
        self._show_rows()

    @property
    def stacked(self) -> bool:
        return self.source.currentText() == STACK

    @property
    def channels(self) -> dict[str, int]:
        """As `register_group` takes them."""
        boxes = {"channel_axis": self.channel_axis, "channel": self.channel}
        return {name: box.value() for name, box in boxes.items() if box.value() >= 0}

    def request(self) -> GroupRequest:
        """What is chosen now. Raises InputError if something is missing."""
        masked = self.use_masks.isChecked()
        if self.source.currentText() == FOLDER:
            if not (folder := typed_path(self.folder)):
                raise InputError("Choose the folder that holds the images.")
            masks = call("rt.read_group_masks", folder) if masked else None
            return GroupRequest(_read(folder, masked), call("rt.read_group", folder), masks)
        if self.source.currentText() == SELECTED:
            images, others = self._selection()
            if len(images) < 2:
                raise InputError("Select at least two images in the layer list.")
            self._check_dimensions(images, 0)
            own = _masks_of(images, others) if masked else None
            return GroupRequest(
                _given(images, own), listed(images), own and listed(own), (*images, *(own or ()))
            )
        if (stack := self.stack.layer) is None:
            raise InputError(NO_GROUP)
        self._check_dimensions([stack], 1)
        mask = self.masks.layer
        return GroupRequest(_given(stack, mask), stack, mask, (stack,) if mask is None else (stack, mask))

    def _check_dimensions(self, layers: list[Any], leading: int) -> None:
        """The library takes 1-D images too, which napari could not show."""
        for layer in layers:
            channels = "channel_axis" in self.channels or axis_role(layer, "channel_axis") is not None
            if layer.ndim - leading - (channels and not layer.rgb) < 2:
                raise InputError(
                    f"Without its channel axis, {layer.name!r} holds no group of 2-D or 3-D images."
                )

    def _selection(self) -> tuple[list[Any], list[Any]]:
        """The images, and the masks."""
        chosen = [layer for layer in self._viewer.layers if layer in self._viewer.layers.selection]
        return [x for x in chosen if holds_image(x) and not is_tracing(x)], list(filter(_is_mask, chosen))

    def _show_rows(self) -> None:
        source, (images, masks) = self.source.currentText(), self._selection()
        rows = {self.stack: STACK, self.masks: STACK, self._folder_row: FOLDER, self._selected: SELECTED}
        for part, own in rows.items():
            self.show_row(part, source == own)
        self.show_row(self.use_masks, source != STACK)
        counts = ((len(images), "image"), (len(masks), "mask"))
        self._selected.setText(", ".join(f"{n} {noun}{'s' * (n != 1)}" for n, noun in counts))


def _is_mask(layer: Any) -> bool:
    raster = hasattr(layer, "multiscale") and hasattr(layer.data, "dtype")
    return raster and is_tracing(layer) and not hasattr(layer, "symbol") and not tag_of(layer)


def _masks_of(images: list[Any], masks: list[Any]) -> list[Any]:
    """By name, or else in order."""
    if len(masks) != len(images):
        raise InputError(f"Select a mask for each of the {len(images)} images; there are {len(masks)}.")
    try:
        pairs = paired([Named(x, repr(x.name), x.name, x in masks) for x in (*images, *masks)], "layers")
    except InputError:
        return masks
    own = {image.item: mask.item for image, mask in pairs if image}
    return [own[image] for image in images] if len(own) == len(images) else masks


def _index(unset: str, count: int) -> QSpinBox:
    box = QSpinBox()
    box.setRange(-1, count - 1)
    box.setSpecialValueText(unset)
    box.setValue(-1)
    return box


def _given(images: Any, masks: Any) -> Steps[tuple[Any, Any]]:
    yield Progress("Reading", 0.0)
    return images, masks


def _read(folder: str, masked: bool) -> Steps[tuple[Any, Any]]:
    images = yield from read_group_steps(folder)
    return images, ((yield from mask_steps(folder)) if masked else None)
