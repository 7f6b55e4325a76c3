"""Say how the image is blurred: estimate it, give a width for each axis, or choose an image of the PSF."""

from typing import Any

import numpy as np
from napari.layers import Image
from qtpy.QtCore import QObject, Signal
from qtpy.QtWidgets import QAbstractSpinBox, QComboBox, QDoubleSpinBox, QSizePolicy

from ..core.errors import Array, InputError
from ..core.grid import Grid
from ..core.images import layer_frame, unit_ratios
from ..layers.display import tag_of
from ..plots.wording import unit_symbol
from .base import JobWidget
from .layer_picker import LayerPicker
from .parts import Form, row

ESTIMATED, WIDTHS, MEASURED = "Estimated", "Gaussian, of given widths", "An image of the PSF"

_USUAL_PIXELS = 1.5
_SAME_SPACING = 0.05  # as a share


class BlurPicker(QObject):
    changed = Signal()

    def __init__(self, widget: JobWidget, form: Form) -> None:
        super().__init__(widget)
        self._form, self._visible = form, True
        self._suited: tuple[Any, ...] = ()  # the spacing and the unit that the widths are for
        self.kind, self._boxes = QComboBox(), [QDoubleSpinBox() for _ in range(3)]
        self.kind.addItems([ESTIMATED, WIDTHS, MEASURED])
        self.widths = self._boxes[1:]
        for box in self._boxes:
            box.setButtonSymbols(QAbstractSpinBox.ButtonSymbols.NoButtons)
            box.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
            box.setStyleSheet("min-width: 40px; padding: 1px 2px;")
            box.setKeyboardTracking(False)
            box.valueChanged.connect(lambda: self.changed.emit())
        self._row = row(*self._boxes)
        self.psf = LayerPicker(
            widget, lambda x: isinstance(x, Image) and not tag_of(x), none="Choose a layer"
        )
        form.add("Blur", self.kind, "The point-spread function (PSF) of the microscope.")
        form.add("Sigma", self._row, "The blur's standard deviation along each axis, in the image's unit.")
        form.add("PSF", self.psf, "An image of one bead or of a computed PSF, with the image's own spacing.")
        self.kind.currentIndexChanged.connect(self._picked)
        self.psf.changed.connect(self.changed)
        self.set_visible(True)

    def arguments(self, image: Any, grid: Grid) -> dict[str, Any]:
        """`psf_sigma` or `psf`, as `segment_regions` takes them; or neither."""
        self.suit(grid)
        if self.kind.currentText() == WIDTHS:
            return {"psf_sigma": tuple(box.value() for box in self.widths)}
        if self.kind.currentText() == ESTIMATED:
            return {}
        if (layer := self.psf.layer) is None or layer is image:
            raise InputError("Choose a layer that shows the PSF, other than the image; or change Blur.")
        _check_spacing(layer, image, grid)
        return {"psf": layer}

    def suit(self, grid: Grid) -> None:
        """Offer a width for each of the grid's axes. They start afresh only for another pixel size."""
        if (suited := (*grid.spacing.round(12).tolist(), grid.unit)) == self._suited:
            return
        self._suited, self.widths = suited, self._boxes[-grid.ndim :]
        self._boxes[0].setVisible(grid.ndim == 3)
        self._form.relabel(self._row, f"Sigma ({unit_symbol(grid.unit)})")
        self.blockSignals(True)
        for box, name, step in zip(self.widths, "zyx"[-grid.ndim :], grid.spacing.tolist(), strict=True):
            box.setDecimals(max(2 - int(np.floor(np.log10(step))), 0))
            box.setRange(step / 10, 1000 * step)
            box.setSingleStep(step / 10)
            box.setPrefix(f"{name} ")
            box.setValue(_USUAL_PIXELS * step)
        self.blockSignals(False)

    def offer(self, estimate: Array) -> None:
        """Start the widths from an estimate, unless the user has given their own."""
        if self.kind.currentText() == ESTIMATED and len(estimate) == len(self.widths):
            self.blockSignals(True)
            for box, width in zip(self.widths, estimate.tolist(), strict=True):
                box.setValue(width)
            self.blockSignals(False)

    def set_visible(self, visible: bool) -> None:
        self._visible = visible
        self._form.show_row(self.kind, visible)
        self._form.show_row(self._row, visible and self.kind.currentText() == WIDTHS)
        self._form.show_row(self.psf, visible and self.kind.currentText() == MEASURED)

    def _picked(self) -> None:
        self.set_visible(self._visible)
        self.changed.emit()


def _check_spacing(psf: Any, image: Any, grid: Grid) -> None:
    """A PSF is used pixel for pixel. One with no calibration is taken on trust."""
    if psf.ndim != grid.ndim or "pixel" in (grid.unit, *map(str, psf.units)):
        return
    own = np.linalg.norm(layer_frame(psf)[0], axis=1)
    own *= unit_ratios(psf.units, [image.units[grid.axes[-1]]] * psf.ndim)
    if not np.allclose(own, grid.spacing, rtol=_SAME_SPACING, atol=0):
        sizes = [" × ".join(f"{step:.3g}" for step in steps) for steps in (own, grid.spacing)]
        raise InputError(
            f"The PSF's pixels are {sizes[0]} {unit_symbol(grid.unit)}, but the image's are {sizes[1]}. "
            "Resample the PSF, or give the blur's widths."
        )
