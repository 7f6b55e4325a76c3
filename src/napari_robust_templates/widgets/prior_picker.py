"""The options of a fit, with the viewer's trained models listed among the priors."""

from dataclasses import dataclass, fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

from qtpy.QtCore import Qt, Signal
from qtpy.QtWidgets import QFileDialog

from ..outlines.options import FitOptions
from ..shapes.priors import Prior
from .base import JobWidget
from .model_library import add_model, free_name, models_in, opened_model, script_for, watch_models
from .options import ChoiceEditor, OptionsEditor
from .parts import Form, tooltip
from .runner import Job
from .script import Code

if TYPE_CHECKING:
    from ..trained.model import TrainedModel

_MODEL, _OPEN = "model:", "open:"  # the list's values for its entries that are not built in


@dataclass(frozen=True)
class ChosenModel:
    name: str
    model: "TrainedModel"
    source: Code


class PriorPicker(ChoiceEditor):
    model_changed = Signal()

    def __init__(self, widget: JobWidget, basic: Form, expert: Form) -> None:
        self.chosen: ChosenModel | None = None
        super().__init__(Prior, next(f for f in fields(FitOptions) if f.name == "prior"), basic, expert)
        self._widget, self._last, self._opening = widget, self.picker.value, widget.new_runner()
        self._list_models()
        watch_models(widget.viewer, self._models_changed)

    @property
    def value(self) -> Any:
        return self.members[self.picker.value].value if self.chosen is None else FitOptions.prior

    @value.setter
    def value(self, member: Any) -> None:
        ChoiceEditor.value.fset(self, member)  # type: ignore[attr-defined]

    def choose_model(self, name: str) -> None:
        self.picker.value = _MODEL + name

    def open_model(self, path: str) -> None:
        """Add a saved model to the viewer's, and choose it."""

        def opened(model: "TrainedModel") -> None:
            add_model(self._widget.viewer, name := free_name(self._widget.viewer, Path(path).stem), model)
            self.choose_model(name)

        self._opening.start(Job(opened_model(path), opened))

    def _list_models(self) -> None:
        box = self.picker.native
        box.blockSignals(True)
        while box.count() > len(self.members):
            box.removeItem(box.count() - 1)
        for name, model in models_in(self._widget.viewer).items():
            box.addItem(f"{name} (trained, {model.ndim}-D)", _MODEL + name)
            box.setItemData(box.count() - 1, tooltip(repr(model)[1:-1]), Qt.ItemDataRole.ToolTipRole)
        box.addItem("Open model…", _OPEN)
        box.setCurrentIndex(box.findData(self._last))
        box.blockSignals(False)

    def _models_changed(self) -> None:
        if self._widget.parent() is None:  # it has been closed
            return
        self._list_models()
        if self.chosen and models_in(self._widget.viewer)[self.chosen.name] is not self.chosen.model:
            self._picked()  # trained again

    def _picked(self) -> None:
        entry, viewer, before = self.picker.value, self._widget.viewer, self.chosen
        if entry == _OPEN:
            self._list_models()
            if path := QFileDialog.getOpenFileName(self._widget, "Open model", "", "Model (*.npz)")[0]:
                self.open_model(path)
            return
        self._last, self.chosen = entry, None
        if entry not in self.members:
            name = entry.removeprefix(_MODEL)
            self.chosen = ChosenModel(name, models_in(viewer)[name], Code(script_for(viewer, name)))
        if self.chosen != before:
            self.model_changed.emit()
        super()._picked()


class FitOptionsEditor(OptionsEditor):
    """While a model is chosen, `value` has the default prior, as `fit_template` needs."""

    def __init__(self, widget: JobWidget, basic: Form, expert: Form) -> None:
        prior = PriorPicker(widget, basic, expert)
        super().__init__(FitOptions, basic, expert, [f.name for f in fields(FitOptions) if f.name != "prior"])
        self.prior = self.editors["prior"] = prior
        prior.changed.connect(self._changed)
