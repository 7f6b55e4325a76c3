"""The button that hands fitted outlines to Train Model. It loads none of that widget."""

from collections.abc import Callable
from typing import Any

from qtpy.QtWidgets import QPushButton

from ..layers.display import RESULT, tag_of
from ..layers.results import reviewed_as
from ..layers.traits import traits_of
from .base import JobWidget
from .parts import button


def holds_outlines(layer: Any) -> bool:
    """Whether it stands for a fit of one closed outline, or of many."""
    if not (tag := tag_of(layer)) or not tag.main:
        return False
    traits = traits_of(result := layer.metadata.get(RESULT))
    return reviewed_as(result) == "objects" if traits is None else traits.closed


def train_button(widget: JobWidget, layers: Callable[[], list[Any]]) -> QPushButton:
    help = "Learn a model from the fitted outlines. Ten or more are best."
    return button("Train Model", help, lambda: widget.bring_up("Train Model").take_fits(layers()))
