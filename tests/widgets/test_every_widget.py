"""What all of the manifest's widgets have in common."""

from pathlib import Path

import numpy as np
import pytest
from npe2 import PluginManifest
from qtpy import QtWidgets as qt

from napari_robust_templates.widgets import warm_up
from napari_robust_templates.widgets.charts import Chart

MANIFEST = PluginManifest.from_file(Path(__file__).parents[2] / "napari.yaml")
NAMES = [widget.display_name for widget in MANIFEST.contributions.widgets]
LAPTOP = 1366, 690  # a 1366 × 768 screen, less a task bar and the window's title
CONTROLS = (
    *(qt.QPushButton, qt.QCheckBox, qt.QComboBox, qt.QAbstractSpinBox, qt.QLineEdit, qt.QSlider),
    *(qt.QTableView, qt.QListWidget, qt.QPlainTextEdit, Chart),
)
FIRST_WORDS = {"Fit", "Train", "Segment", "Match", "Register", "Align", "Track", "Apply", "Sample", "Run"}


def help_of(control, widget):
    """As in Qt, a control with no tooltip shows that of the row that it is in."""
    while control is not widget and not control.toolTip():
        control = control.parentWidget()
    return control.toolTip().removeprefix("<p>").removesuffix("</p>")


def contrast(label):
    """The range of greys in which it is painted."""
    image = label.window().grab().toImage()
    corner = label.mapTo(label.window(), label.rect().topLeft())
    rows, columns = range(corner.y(), corner.y() + 20), range(corner.x() + 10, corner.x() + 70)
    return np.ptp([image.pixelColor(x, y).lightness() for y in rows for x in columns])


def check_layout(widget):
    window, body = widget.window(), widget.scroller
    assert window.width() <= LAPTOP[0] and window.height() <= LAPTOP[1]
    assert widget.width() <= 400 and body.height() >= 400
    for fold in widget.findChildren(qt.QPushButton):
        if fold.text().startswith("▸"):
            fold.click()
    assert body.widget().minimumSizeHint().width() <= body.viewport().width()
    for button in widget.findChildren(qt.QPushButton):
        assert not button.isVisible() or button.width() >= button.minimumSizeHint().width(), button.text()
    buttons = [widget.buttons.itemAt(k).widget().text() for k in range(widget.buttons.count())]
    assert not buttons or buttons[0] in FIRST_WORDS
    if {"Export…", "Save…"} & set(buttons):
        assert buttons[-2:] == ["Export…", "Save…"]


@pytest.mark.parametrize("theme", ["dark", "light"])
def test_every_widget_fits_a_laptop_explains_itself_and_says_what_is_missing(
    user, subtests, monkeypatch, theme
):
    monkeypatch.setattr(
        warm_up, "_warm", {2, 3, "tags", "training", "regions", "points", "gels", "group", "geometry"}
    )
    user.viewer.window.resize(*LAPTOP)
    user.viewer.theme = theme
    assert len(NAMES) >= 13
    for name in NAMES:  # in one viewer, since opening it takes longer than all the checks
        with subtests.test(name):
            widget = user.open(name)
            user.qtbot.wait(20)
            try:
                check_layout(widget)
                for kind in CONTROLS:
                    assert all(help_of(own, widget) for own in widget.findChildren(kind)), kind
                for own in widget.findChildren(qt.QTabWidget):
                    assert all(map(own.tabToolTip, range(own.count())))
                assert any(
                    words in widget.message.text for words in ("Open Sample", "saved result", "Recipe…")
                )
                assert contrast(widget.message) > 120
                for chart in widget.findChildren(Chart):
                    assert (chart.backgroundBrush().color().lightness() > 128) == (theme == "light")
            finally:
                user.viewer.window.remove_dock_widget(user.widgets.pop())


def test_the_advice_follows_the_layers_and_a_hand_off_opens_a_tab(user, monkeypatch):
    monkeypatch.setattr(warm_up, "_warm", {2})
    widget = user.open("Match Points")
    for _ in range(2):
        user.viewer.add_points(np.eye(2))
    user.wait()
    assert widget.message.text == "Choose two Points layers, and press Match."
    user.viewer.layers.pop()
    user.wait()
    assert widget.message.text.startswith("Open two Points layers")
    assert widget.window().tabifiedDockWidgets(widget.bring_up("Fit Template").parent()) == [widget.parent()]
