"""Small pieces that widgets are made of."""

from collections.abc import Callable
from html import escape

from qtpy.QtCore import QSize, Qt
from qtpy.QtGui import QFontDatabase, QGuiApplication
from qtpy.QtWidgets import (
    QComboBox,
    QGridLayout,
    QHBoxLayout,
    QLabel,
    QPlainTextEdit,
    QPushButton,
    QSizePolicy,
    QTabWidget,
    QVBoxLayout,
    QWidget,
)
from superqt import QCollapsible

from ..core.results import Verdict

OPEN_SAMPLE = "File > Open Sample > Robust Templates"

_LABEL_WIDTH = 96
_MOST_REASONS = 5


def tooltip(text: str) -> str:
    """Qt wraps only rich text."""
    return f"<p>{escape(text)}</p>"


def button(text: str, help: str, action: Callable[[], object], checkable: bool = False) -> QPushButton:
    made = QPushButton(text)
    made.setToolTip(tooltip(help))
    made.setCheckable(checkable)
    made.clicked.connect(lambda: action())
    return made


def row(*widgets: QWidget) -> QWidget:
    made = QWidget()
    layout = QHBoxLayout(made)
    layout.setContentsMargins(0, 0, 0, 0)
    for widget in widgets:
        layout.addWidget(widget)
    return made


def page(*parts: QWidget, margin: int = 3, stretch: bool = False) -> QWidget:
    """One above another. With `stretch`, they keep to the top."""
    made = QWidget()
    layout = QVBoxLayout(made)
    layout.setContentsMargins(margin, margin, margin, margin)
    layout.setSpacing(3)
    for part in parts:
        layout.addWidget(part)
    if stretch:
        layout.addStretch()
    return made


def tabs(*pages: tuple[str, QWidget, str]) -> QTabWidget:
    """From each one's title, content and help."""
    made = QTabWidget()
    for title, content, help in pages:
        made.setTabToolTip(made.addTab(content, title), tooltip(help))
    return made


def folded(title: str, content: QWidget) -> QCollapsible:
    # The arrows are text, since an icon would keep its colour when the theme changes.
    made = QCollapsible(f"▸ {title}")
    made.toggleButton().setIconSize(QSize(0, 0))
    made.toggled.connect(lambda shown: made.setText(f"{'▾' if shown else '▸'} {title}"))
    made.toggleButton().setToolTip(tooltip(f"Show or hide the {title.lower()}."))
    made.setDuration(0)
    for layout in (made.layout(), made.content().layout()):
        if layout is not None:
            layout.setContentsMargins(0, 0, 0, 0)
    made.addWidget(content)
    content.hide()  # QCollapsible only flattens it, so the Tab key would still reach it
    made.toggled.connect(content.setVisible)
    return made


def copy_text(text: str) -> None:
    if clipboard := QGuiApplication.clipboard():
        clipboard.setText(text)


def plain_label() -> QLabel:
    """Wraps, and never reads a layer's name as markup."""
    label = QLabel()
    label.setWordWrap(True)
    label.setTextFormat(Qt.TextFormat.PlainText)
    label.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
    return label


class Form(QWidget):
    """Labelled rows. All forms line up with each other."""

    def __init__(self) -> None:
        super().__init__()
        self._grid = QGridLayout(self)
        self._grid.setContentsMargins(0, 0, 0, 0)
        self._grid.setVerticalSpacing(3)
        self._grid.setColumnMinimumWidth(0, _LABEL_WIDTH)
        self._grid.setColumnStretch(1, 1)
        self._labels: dict[QWidget, QLabel] = {}

    def add(self, text: str, widget: QWidget, help: str) -> None:
        if isinstance(widget, QComboBox):  # a long layer name must not widen the dock
            widget.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self._labels[widget] = label = QLabel(text)
        for column, part in enumerate((label, widget)):
            part.setToolTip(tooltip(help))
            self._grid.addWidget(part, len(self._labels), column)

    @property
    def empty(self) -> bool:
        return not self._labels

    def relabel(self, widget: QWidget, text: str, help: str | None = None) -> None:
        self._labels[widget].setText(text)
        if help is not None:
            for part in (self._labels[widget], widget):
                part.setToolTip(tooltip(help))

    def show_row(self, widget: QWidget, visible: bool) -> None:
        widget.setVisible(visible)
        self._labels[widget].setVisible(visible)


class Message(QWidget):
    """What happened, or what to do next. The bar's colours read well in both themes."""

    def __init__(self) -> None:
        super().__init__()
        self._label = plain_label()
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addWidget(self._label)

    @property
    def text(self) -> str:
        return self._label.text()

    def say(self, text: str, colour: str = "#808890") -> None:
        self._label.setText(text)
        self._label.setToolTip("")
        self._label.setStyleSheet(f"border-left: 4px solid {colour}; padding: 2px 2px 2px 4px;")

    def warn(self, text: str) -> None:
        self.say(text, "#e8890c")

    def judge(self, verdict: Verdict, *facts: str) -> None:
        if verdict.ok:
            self.say("\n".join(["Verdict: ok", *facts]), "#2ea44f")
        else:
            reasons = list(verdict.reasons)
            if len(reasons) > _MOST_REASONS:  # a stack's would push the controls out of the window
                reasons[_MOST_REASONS - 1 :] = [f"Point here for {len(reasons) - _MOST_REASONS + 1} more."]
            self.warn("\n".join(["Verdict: not ok", *reasons, *facts]))
            self._label.setToolTip("".join(map(tooltip, verdict.reasons)))


class ScriptBox(QWidget):
    """The Python that repeats the last run; and, given a way to save one, the button for its recipe."""

    def __init__(self, ask_for_recipe: Callable[[], object] | None = None) -> None:
        super().__init__()
        self._editor = QPlainTextEdit()
        self._editor.setReadOnly(True)
        self._editor.setFont(QFontDatabase.systemFont(QFontDatabase.SystemFont.FixedFont))
        self._editor.setPlaceholderText("The Python that repeats a run appears here.")
        self._editor.setToolTip(tooltip("Paste this into napari's console to repeat the run."))
        self._editor.setStyleSheet("font-size: 8pt;")
        self.setFixedHeight(84)
        self.copy_button = button("Copy", "Copy the Python to the clipboard.", lambda: copy_text(self.text))
        layout = QHBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addWidget(self._editor)
        layout.addLayout(buttons := QVBoxLayout())
        buttons.addWidget(self.copy_button)
        if ask_for_recipe is not None:
            help = "Save these settings, to run on many files in the Batch widget or from the command line."
            buttons.addWidget(button("Recipe…", help, ask_for_recipe))
        buttons.addStretch()

    @property
    def text(self) -> str:
        return self._editor.toPlainText()

    def set(self, text: str) -> None:
        self._editor.setPlainText(text)
