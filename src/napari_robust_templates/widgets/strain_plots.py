"""The Strain Plots widget: tracked tags by segment, as curves and as a bullseye."""

from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

from matplotlib.backends.backend_qtagg import FigureCanvasQTAgg
from matplotlib.figure import Figure
from qtpy.QtWidgets import QComboBox, QSizePolicy

from ..core.errors import InputError
from ..core.running import Progress, Steps
from ..io.tables import with_context, write_table
from ..layers.display import RESULT
from ..layers.tags import map_measures
from ..plots import tag_figures, tags
from ..plots.pictures import KINDS, write_picture
from ..tagging.result import SliceResult
from ..tagging.stack import TagStack
from .files import ask_for_file, ask_for_table, writing
from .options import spelled
from .parts import Form, plain_label, row, tooltip
from .result_base import ResultWidget
from .runner import Job
from .script import Code, call, source

if TYPE_CHECKING:
    import napari.viewer

_PICTURES = f"Picture ({' '.join(f'*.{kind}' for kind in KINDS)})"
_PLOTS = {
    "curves": (tags.curve_numbers, tag_figures.curves_figure),
    "bullseye": (tags.bullseye_numbers, tag_figures.bullseye_figure),
}
_HELP = {
    "curves": "Each segment's mean through the beat, with its band. Dotted where the motion is unsupported.",
    "bullseye": "Each AHA segment's peak. Hatched where the motion is unsupported.",
}


class _Numbers(NamedTuple):
    curves: Any
    bullseye: Any  # a table, or why there is none


class StrainPlotsWidget(ResultWidget):
    kinds, has_recipe = (SliceResult, TagStack), False
    advice = "Track a cine with Track Tags first, or open a saved result."

    def __init__(self, napari_viewer: "napari.viewer.Viewer") -> None:
        super().__init__(napari_viewer)
        self._form = Form()
        self.measure, self.slice, self.note = QComboBox(), QComboBox(), plain_label()
        self._form.add("Result", self.picker, "Tracks or their posterior, also ones opened from a file.")
        self._form.add("Measure", self.measure, "Twist is the apex's rotation less the base's.")
        self._form.add("Slice", self.slice, "The slice whose curves are shown. The bullseye holds them all.")
        self.body.addWidget(self._form)
        self.canvases = {name: FigureCanvasQTAgg(Figure(layout="constrained", dpi=96)) for name in _PLOTS}
        self._exports = {}
        for name, canvas in self.canvases.items():
            canvas.setMinimumHeight(220)
            canvas.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Ignored)  # share the height
            canvas.setToolTip(tooltip(_HELP[name]))
            picture = partial(self.export_picture, name)
            ask = partial(ask_for_file, self, "Export picture", f"{name}.png", _PICTURES, picture)
            numbers = partial(ask_for_table, self, name, partial(self.export_numbers, name))
            self._exports[name] = row(
                self.result_button(f"{spelled(name)} picture…", "Write this plot as PNG, SVG or PDF.", ask),
                self.result_button(
                    f"{spelled(name)} table…", "Write this plot's numbers to a file.", numbers
                ),
            )
            self.body.addWidget(canvas, 1)
            self.body.addWidget(self._exports[name])
        self.body.addWidget(self.note)
        self.body.addWidget(self.script)
        self.body.addStretch()
        for choice in (self.measure, self.slice):
            choice.activated.connect(self.redraw)
        self.show_result()

    def describe(self, layer: Any) -> None:
        slices = list(getattr(self.result, "tracked", ()))
        measures = () if layer is None else map_measures(self.result)
        twist = ("twist",) if len(slices) > 1 and "rotation" in measures else ()
        _offer(self.measure, {spelled(name): name for name in (*measures, *twist)}, 0)
        _offer(self.slice, {str(number): number for number in slices}, len(slices) // 2)
        self._form.show_row(self.slice, bool(slices))
        self._draw(None)
        self.redraw()

    def redraw(self) -> None:
        self.runner.cancel()
        if (layer := self.picker.layer) is not None:
            steps = _numbered(self.result, self._settings("curves"), self._settings("bullseye"))
            self.run(Job(steps, self._draw), "Measuring")
            fit = Code(f"{source(layer)}.metadata[{RESULT!r}]")
            lines = [f"{n} = {call(f.__name__, fit, **self._settings(n))}" for n, (_, f) in _PLOTS.items()]
            lines = lines[: 1 if self.measure.currentData() == "twist" else 2]
            self.script.set(
                "\n".join([f"from {tag_figures.__name__} import bullseye_figure, curves_figure", *lines])
            )

    def facts(self) -> list[str]:
        sampled = hasattr(self.result, "diagnostics")
        return [] if sampled else ["These bands are approximate. Sample the tracks for better ones."]

    def say_state(self) -> None:
        if not self.busy:
            super().say_state()

    def export_picture(self, plot: str, path: str) -> None:
        """`plot` is "curves" or "bullseye"."""
        draw = partial(_PLOTS[plot][1], self.result, **self._settings(plot))
        self.write(writing(lambda: write_picture(draw(), path), self.message))

    def export_numbers(self, plot: str, path: str) -> None:
        result, settings = self.result, self._settings(plot)

        def write() -> Any:
            table = _PLOTS[plot][0](result, **settings).assign(level=settings["level"])
            return write_table(with_context(table, result).set_index("measure"), path)

        self.write(writing(write, self.message))

    def _settings(self, plot: str) -> dict[str, Any]:
        settings = {"measure": self.measure.currentData(), "level": self._shown.level}
        return settings | (
            {"slice": self.slice.currentData()} if plot == "curves" and self.slice.count() else {}
        )

    def _draw(self, numbers: _Numbers | None) -> None:
        curves, bullseye = (canvas.figure for canvas in self.canvases.values())
        curves.clear()
        bullseye.clear()
        missing = numbers.bullseye if numbers is not None and isinstance(numbers.bullseye, str) else ""
        if numbers is not None:
            tag_figures.draw_curves(curves, numbers.curves, self._shown.level, tags.time_unit_of(self.result))
            if not missing:
                tag_figures.draw_bullseye(bullseye, numbers.bullseye)
            self.say_state()
        self.note.setText(missing)
        self.note.setVisible(bool(missing))
        for name, canvas in self.canvases.items():
            for part in (canvas, self._exports[name]):
                part.setVisible(self.result is not None and not (missing and name == "bullseye"))
            canvas.draw_idle()


def _offer(box: QComboBox, choices: dict[str, Any], default: int) -> None:
    """The choice stays, if it is still on offer."""
    before = box.currentText()
    box.clear()
    for text, value in choices.items():
        box.addItem(text, value)
    box.setCurrentIndex(box.findText(before) if before in choices else default)


def _numbered(result: Any, of_curves: dict[str, Any], of_bullseye: dict[str, Any]) -> Steps[_Numbers]:
    yield Progress("Measuring", 0.1)
    curves = tags.curve_numbers(result, **of_curves)
    yield Progress("Measuring", 0.6)
    try:
        return _Numbers(curves, tags.bullseye_numbers(result, **of_bullseye))
    except InputError as error:
        return _Numbers(curves, str(error))
