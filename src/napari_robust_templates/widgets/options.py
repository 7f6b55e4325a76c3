"""Editors derived from option dataclasses, so that a new field or a new prior shows up by itself."""

from ast import literal_eval
from collections.abc import Collection
from dataclasses import Field, fields
from inspect import getdoc
from typing import Any, get_type_hints

from magicgui.widgets import CheckBox, ComboBox, FloatSpinBox, LineEdit, SpinBox
from qtpy.QtCore import QObject, Qt, Signal

from ..core.errors import InputError
from ..core.options import Choice
from .parts import Form, tooltip

_SPELLINGS = {
    "rho": "ρ-function",
    "bspline": "B-spline",
    "psf_sigma": "PSF sigma",
    "pca": "Principal modes",
    "aic": "AIC",
    "bic": "BIC",
    "mdl": "MDL",
    "msd": "MSD",
    "mi": "Mutual information",
    "nmi": "Normalised MI",
    "pdf": "PDF",
    "matern": "Matérn",
    "cyclic_mrf": "Cyclic MRF",
    "ppht": "Progressive Hough",
    "lmeds": "LMedS",
    **{name: name.upper() for name in ("gm", "mm", "cm", "lts", "ransac", "msac", "mlesac")},
    "student_t": "Student-t",
    "geman_mcclure": "Geman-McClure",
    "gaussian_mixture": "Gaussian plus outliers",
}
_LARGEST = 2**31 - 1


def spelled(name: Any) -> str:
    return _SPELLINGS.get(name, str(name).replace("_", " ").capitalize())


class OptionsEditor(QObject):
    """Adds a row for each field of `kind`: to `expert` if it is marked so, else to `basic`."""

    changed = Signal()

    def __init__(
        self,
        kind: type[Any],
        basic: Form,
        expert: Form,
        only: Collection[str] | None = None,
        owner: str = "",
        details: Form | None = None,
    ) -> None:
        """`details` takes the options of a chosen prior or ρ-function, which otherwise follow its picker."""
        super().__init__(basic)
        self._kind, hints = kind, get_type_hints(kind)
        self.editors: dict[str, Any] = {}
        self._forms: dict[str, Form] = {}
        for field in fields(kind):
            if only is not None and field.name not in only:
                continue
            hint, help = hints[field.name], field.metadata.get("help", "")
            form = expert if field.metadata.get("expert") else basic
            if isinstance(hint, type) and issubclass(hint, Choice):
                editor: Any = ChoiceEditor(hint, field, form, expert, details)
            else:
                editor = _field_editor(field, hint)
                form.add(spelled(field.name), editor.native, f"{owner}: {help}" if owner else help)
                self._forms[field.name] = form
            editor.changed.connect(self._changed)
            self.editors[field.name] = editor

    @property
    def value(self) -> Any:
        """Raises InputError if an entry is not allowed."""
        return self._kind(**self.entries)

    @value.setter
    def value(self, options: Any) -> None:
        """Emits no `changed`."""
        self.blockSignals(True)
        for name, editor in self.editors.items():
            entry = getattr(options, name)
            editor.value = ("" if entry is None else repr(entry)) if isinstance(editor, _Literal) else entry
        self.blockSignals(False)

    @property
    def entries(self) -> dict[str, Any]:
        return {n: e.parsed(n) if isinstance(e, _Literal) else e.value for n, e in self.editors.items()}

    def set_visible(self, visible: bool) -> None:
        for name, editor in self.editors.items():
            if isinstance(editor, ChoiceEditor):
                editor.set_visible(visible)
            else:
                self._forms[name].show_row(editor.native, visible)

    def show_field(self, name: str, visible: bool) -> None:
        self._forms[name].show_row(self.editors[name].native, visible)

    def _changed(self) -> None:
        self.changed.emit()


class ChoiceEditor(QObject):
    """Picks a member of a family, and shows that member's own options."""

    changed = Signal()

    def __init__(
        self, family: type[Choice], field: Field[Any], basic: Form, expert: Form, details: Form | None = None
    ) -> None:
        super().__init__(basic)
        self._form, self._visible = basic, True
        self.picker = ComboBox(choices=[(spelled(name), name) for name in family.members])
        basic.add(spelled(field.name), self.picker.native, field.metadata.get("help", ""))
        self.members: dict[str, OptionsEditor] = {}
        for number, (name, member) in enumerate(family.members.items()):
            self.picker.native.setItemData(number, tooltip(getdoc(member) or ""), Qt.ItemDataRole.ToolTipRole)
            self.members[name] = OptionsEditor(member, details or basic, expert, owner=spelled(field.name))
            self.members[name].changed.connect(self.changed)
        self.value = family.resolve(field.default, field.name)  # type: ignore[arg-type]
        self.set_visible(True)
        self.picker.changed.connect(self._picked)

    @property
    def value(self) -> Any:
        return self.members[self.picker.value].value

    @value.setter
    def value(self, member: Any) -> None:
        self.members[member.name].value = member
        self.picker.value = member.name

    def set_visible(self, visible: bool) -> None:
        self._visible = visible
        self._form.show_row(self.picker.native, visible)
        for name, editor in self.members.items():
            editor.set_visible(visible and name == self.picker.value)

    def _picked(self) -> None:
        self.set_visible(self._visible)
        self.changed.emit()


class _Literal:
    """A number, several numbers, or nothing. It counts as changed only once typing has ended."""

    def __init__(self, default: Any) -> None:
        self._box = LineEdit(value="" if default is None else repr(default))
        self._default, self.native = default, self._box.native
        self.native.setPlaceholderText("estimated" if default is None else repr(default))
        self.changed = self.native.editingFinished

    @property
    def value(self) -> str:
        return str(self._box.value)

    @value.setter
    def value(self, text: str) -> None:
        self._box.value = text

    def parsed(self, name: str) -> Any:
        try:
            return literal_eval(self.value.strip()) if self.value.strip() else self._default
        except (ValueError, SyntaxError) as error:
            raise InputError(f"{spelled(name)} must be a number, or empty; got {self.value!r}.") from error


def _field_editor(field: Field[Any], hint: Any) -> Any:
    default: Any = field.default
    low, high = field.metadata.get("between") or (0 if hint is int else -_LARGEST, _LARGEST)
    if choices := field.metadata.get("choices"):
        return ComboBox(value=default, choices=[(spelled(choice), choice) for choice in choices])
    if hint is bool:
        return CheckBox(value=default)
    if hint is int:
        box: Any = SpinBox(value=default, min=int(low), max=int(high))
    elif hint is float and field.metadata.get("between"):
        box = FloatSpinBox(value=default, min=low, max=high, step=0.01 if high - low < 1 else 0.1)
        box.native.setDecimals(3)
        box.max, box.value = high, default  # both were rounded to the earlier decimals
    else:
        return _Literal(default)
    box.native.setKeyboardTracking(False)
    return box
