"""The Batch widget: a recipe on many files."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd
from qtpy.QtCore import QUrl
from qtpy.QtGui import QDesktopServices
from qtpy.QtWidgets import QFileDialog, QLineEdit, QSpinBox

from ..batch.names import short_names
from ..batch.recipe import read_recipe
from ..batch.running import MOST_WORKERS, Study, study_steps
from ..core.errors import InputError
from ..core.running import Progress, Steps, thread_count
from ..io.napari_readers import layer_data as image_layer
from ..io.scan import Scan
from ..layers.groups import group_steps
from ..layers.results import layer_data
from .base import JobWidget
from .files import path_row, typed_path
from .frame_table import FrameTable
from .parts import Form, button, folded, row
from .runner import Job
from .script import IMPORT, call

if TYPE_CHECKING:
    import napari

_ADVICE = (
    "Save a recipe with Recipe…, beside the Python of any widget. Then choose it, the files and a folder."
)
_GROUP = "batch"  # its own, so that it replaces no result that the user is working on


class BatchWidget(JobWidget):
    has_recipe = False

    def __init__(self, napari_viewer: "napari.viewer.Viewer") -> None:
        super().__init__(napari_viewer)
        self.study: Study | None = None
        self._chosen: list[str] = []
        self._recipe: Any = None
        self._files: dict[str, Path] = {}
        self._image: Any = None
        self._opening = self.new_runner()
        self.recipe, self.files, self.out, self.scheduler = (QLineEdit() for _ in range(4))
        self.files.setPlaceholderText("data/*.tif")
        self.files.textEdited.connect(lambda: self._chosen.clear())
        self.scheduler.setPlaceholderText("This machine")
        self.workers = QSpinBox()
        self.workers.setRange(1, MOST_WORKERS)
        self.workers.setValue(thread_count())
        basic, expert = Form(), Form()
        basic.add("Recipe", path_row(self.recipe, "Recipe", "Recipe (*.toml)"), "A file that a widget saved.")
        files = row(self.files, button("Browse…", "Choose the files.", self._ask_for_files))
        basic.add("Files", files, "A pattern, in which ** stands for any subfolders; or choose them.")
        help = "The folder to write into. A run resumes in it."
        basic.add("Results", path_row(self.out, "Folder for the results"), help)
        expert.add("Workers", self.workers, "How many processes to use on this machine.")
        expert.add("Scheduler", self.scheduler, "The address of a dask cluster that sees the same files.")
        self.table = FrameTable("Each file, the doubtful ones first.")
        self.table.chosen.connect(lambda chosen: self.open_file(self._files[chosen["file"]]))
        self.report_button = button("Report", "Open the report in your browser.", self._open_report)
        self.report_button.setEnabled(False)
        for part in (basic, folded("Expert options", expert), self.table, self.script):
            self.body.addWidget(part, part is self.table)
        self.buttons.addWidget(
            button("Run", "Run the recipe on each file that has no result yet.", self.start)
        )
        self.buttons.addWidget(self.report_button)
        self.say_state()

    def start(self) -> None:
        with self.reporting():
            recipe, files, out = map(typed_path, (self.recipe, self.files, self.out))
            if not (recipe and files and out):
                raise InputError(_ADVICE)
            scheduler, given = self.scheduler.text().strip() or None, list(self._chosen) or files
            where = {"scheduler": scheduler} if scheduler else {"workers": self.workers.value()}
            self.script.set(f"{IMPORT}\nstudy = {call('rt.run_study', recipe, given, out, **where)}")
            self.run(Job(_run(recipe, given, out, where), self._show_study), "Starting")

    def open_file(self, file: Path) -> None:
        """Show its result, on its image."""
        if self.study is not None and file in self.study.failed:
            self.message.warn(self.study.failed[file])
        elif self.study is not None:
            self._opening.start(Job(_opened(self.study, self._recipe, file), self._show_file))

    def say_state(self) -> None:
        if self.study is None:
            self.message.say(_ADVICE)
        else:
            say = (
                self.message.warn
                if self.study.failed or self.study.doubtful or self.study.notes
                else self.message.say
            )
            say(f"{self.study}\nThe table and the report are in {self.study.folder}.")

    def _show_study(self, made: tuple[Study, Any]) -> None:
        study, self._recipe = made
        self.study, self._files = (
            study,
            dict(zip(short_names(list(map(str, study.files))), study.files, strict=True)),
        )
        rows = [
            (
                name,
                "doubtful" if file in study.doubtful else "failed" if file in study.failed else "ok",
                study.doubtful.get(file) or study.failed.get(file, ""),
            )
            for name, file in self._files.items()
        ]
        self.table.show_table(
            pd.DataFrame(sorted(rows, key=lambda own: own[1]), columns=["file", "verdict", "why"])
        )
        self.report_button.setEnabled(True)
        self.say_state()

    def _show_file(self, made: tuple[Any, Any, list[Any]]) -> Steps[None]:
        result, image, layers = made
        if self._image is not None and self._image in self.viewer.layers:
            self.viewer.layers.remove(self._image)
        if image is not None:
            data, settings, _ = image_layer(image)
            self._image = self.viewer.add_image(data, **settings | {"name": f"{_GROUP} image"})
            self.viewer.layers.move(len(self.viewer.layers) - 1, 0)
        yield from group_steps(self.viewer, _GROUP, layers)
        self.message.judge(result.verdict)

    def _open_report(self) -> None:
        if self.study is not None:
            QDesktopServices.openUrl(QUrl.fromLocalFile(str(self.study.report)))

    def _ask_for_files(self) -> None:
        if paths := QFileDialog.getOpenFileNames(self, "Files")[0]:
            self._chosen[:] = paths
            self.files.setText(f"{len(paths)} chosen")


def _run(path: str, files: Any, out: str, where: dict[str, Any]) -> Steps[tuple[Study, Any]]:
    yield Progress("Reading the recipe", 0.0)
    recipe = read_recipe(path)
    return (yield from study_steps(recipe, files, out, **where)), recipe


def _opened(study: Study, recipe: Any, file: Path) -> Steps[tuple[Any, Scan | None, list[Any]]]:
    yield Progress("Opening", 0.0)
    result, main = study.result(file), recipe.main_input(file)
    return result, main if isinstance(main, Scan) else None, layer_data(result, _GROUP)
