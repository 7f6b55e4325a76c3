"""The display options of a fitted template, which offer only what the result has."""

from typing import Any

from ..layers.traits import traits_of
from .options import OptionsEditor


def suit_display(editor: OptionsEditor, result: Any) -> None:
    """With no result, everything is on offer."""
    traits = traits_of(result)
    shown = {"colour": traits, "ridges": traits and traits.bends, "region": traits and traits.closed}
    for name in shown.keys() & editor.editors.keys():
        editor.show_field(name, result is None or bool(shown[name]))
    box = editor.editors["colour"].native
    for row in range(box.count()):
        box.model().item(row).setEnabled(traits is None or box.itemData(row) in traits.colours)
