"""The Robust Fit widget."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from napari.layers import Layer
from qtpy.QtWidgets import QComboBox

from ..core.errors import InputError
from ..core.running import Progress, Steps
from ..geometry.edges import EdgeOptions
from ..geometry.model import RobustModel
from ..geometry.options import RobustOptions
from ..geometry.posterior import RobustPosterior
from ..geometry.result import RobustFit, Structures
from ..layers.display import RESULT, TAG, Display, Tag
from ..layers.following import centre_on
from ..layers.groups import claim
from ..layers.robust_fits import USUAL_NAME, least_squares, places_of, start_layer, world_of
from ..layers.traits import fit_of
from ..layers.world import MOST_SHOWN
from ..plots.wording import unit_symbol
from .apply_warp import holds_warp, warp_button
from .charts import RhoChart
from .colour_key import ColourKey
from .geometry_base import GeometryWidget
from .image_picker import ImageChoice, ImagePicker
from .layer_picker import LayerPicker, holds_points, tell_apart
from .modes import ONE
from .options import OptionsEditor, spelled
from .parts import OPEN_SAMPLE, Form, button
from .robust_request import RobustRequest
from .script import IMPORT, changed_fields, source
from .warm_up import warm_up_geometry

if TYPE_CHECKING:
    import napari.viewer

POINTS, EDGES, MATCHES = "Points", "An image's edges", "Matched points"
_CLOSED = ("circle", "ellipse", "sphere", "ellipsoid")


class RobustFitWidget(GeometryWidget):
    group, kinds, noun = USUAL_NAME, (RobustFit, RobustPosterior, Structures), "fit"
    advice = "Choose points or an image, and a model, and press Fit."
    missing = f"Open points or an image first, or try {OPEN_SAMPLE} > Points on circles."

    def __init__(self, napari_viewer: "napari.viewer.Viewer") -> None:
        super().__init__(napari_viewer, "The fit's measures with 95% intervals, or a row for each structure.")
        self._build()
        for signal in (self.input.currentIndexChanged, self.points.changed, self.image.changed):
            signal.connect(self._suit_input)
        self.image.image_changed.connect(self._suit_input)
        self.input.currentIndexChanged.connect(self._tell_apart)
        self.listen(self.viewer.layers.events.inserted, self._tell_apart)
        self.count.currentIndexChanged.connect(self._suit_count)
        self.options.changed.connect(self._show_rho)
        self.display.changed.connect(self._restyle)
        self.table.chosen.connect(self._row_chosen)
        if self.points.layer is None and self.image.layer is not None:
            self.input.setCurrentText(EDGES)
        self._suit_input()
        self._show_rho()
        self.show_result()
        self.warm(warm_up_geometry())

    def _build(self) -> None:
        self.input, self.model, self.count = QComboBox(), QComboBox(), QComboBox()
        self.input.addItems([POINTS, EDGES, MATCHES])
        self.count.addItems(["One", "Several, as many as there are"])
        self.points, self.target = (LayerPicker(self, holds_points) for _ in range(2))
        self.inputs.add("Fit to", self.input, "Points or edges give a shape; matches give a transform.")
        self.inputs.add("Points", self.points, "The points to fit, or those that the transform moves.")
        self.inputs.add("Target", self.target, "Where each of the source's points goes, row for row.")
        self._image_form, model = Form(), Form()
        self.image = ImagePicker(self, self._image_form)
        self._image_form.relabel(self.image.picker, "Image", "The image whose edges are the points.")
        self.edges = OptionsEditor(EdgeOptions, self._image_form, self.expert)
        model.add("Model", self.model, "The shape or the transform to fit.")
        model.add("Find", self.count, "The one that most points lie on, or all that stand out from chance.")
        self.options = OptionsEditor(RobustOptions, model, self.expert)
        self.chart, self._key = RhoChart(self, lengths=True), ColourKey()
        self.view.add("Weight", self._key, "What the points' colours mean.")
        self.display = OptionsEditor(Display, self.expert, self.expert, only=["level", "region"])
        self.expert.relabel(self.display.editors["level"].native, "Band's level")
        self.fit_button = button("Fit", "Fit with these settings.", self.fit)
        self.sample_button = button("Sample", "Draw fits from the posterior.", self.sample)
        help = "Start Fit Template from this closed shape, or from the one selected in the table."
        self.send_button = button("Fit outline", help, self.send)
        self.lay_out([self._image_form, model, self.chart], [self.fit_button, self.sample_button])
        self._warp_button = warp_button(self)
        self.offer_next(self.send_button, self._warp_button)

    def has_inputs(self) -> bool:
        return self.points.layer is not None or self.image.layer is not None

    def fit(self) -> None:
        with self.reporting():
            request = self._request()
            display = Display(**self.display.entries)
            ids = tuple(layer.unique_id for layer in request.layers)
            # Little of a wire frame lies in any one slice.
            if self._ndim() == 3 and getattr(self.picker.layer, "ndim", 2) == 2:
                self.viewer.dims.ndisplay = 3
            tag = Tag("", self.group, display=display, script=request.script(), sources=ids)
            self.compute(request.steps(), tag, ids, doing="Fitting")

    def sample(self) -> None:
        with self.reporting():
            self.show_result()
            if not isinstance(fit := fit_of(self.needed_result()), RobustFit):
                raise InputError("Several structures are sampled one by one, as in fit.fits[0].sample().")
            layer = self.picker.layer
            group, tag = claim(self.viewer, layer), layer.metadata[TAG]
            opened = f"{IMPORT}\nfit = {source(layer)}.metadata[{RESULT!r}]"
            script = f"{tag.script.partition('\nposterior = ')[0] or opened}\nposterior = fit.sample()"
            tag = replace(tag, group=group, script=script)
            self.compute(_sampled(fit), tag, (layer.unique_id,), doing="Sampling")

    def send(self) -> None:
        with self.reporting():
            fit = fit_of(self.needed_result())
            if isinstance(fit, Structures):
                if not len(chosen := self.table.selected):
                    raise InputError("Select a structure's row in the table first.")
                fit = fit.fits[int(chosen["label"].iloc[0]) - 1]
            sources = self.picker.layer.metadata[TAG].sources
            start = self.viewer.add_layer(Layer.create(*start_layer(fit)))
            fitting = self.bring_up("Fit Template")
            fitting.mode.value = ONE
            if images := [layer for layer in fitting.image.picker.offered if layer.unique_id in sources]:
                fitting.image.picker.layer = images[-1]
            fitting.template.layer = start

    def describe(self, layer: Any) -> None:
        fit = fit_of(self.result)
        one = isinstance(fit, RobustFit)
        self.view.show_row(self._key, one and self._key.describe(layer))
        self.sample_button.setEnabled(one)
        self.send_button.setEnabled(layer is not None and fit.problem.model.name in _CLOSED)
        self._warp_button.setEnabled(layer is not None and holds_warp(layer))
        self.hand_offs.setVisible(self.send_button.isEnabled() or self._warp_button.isEnabled())
        residuals = layer.features.get("residual", ()) if one and fit.scale else ()
        self.chart.show_residuals(abs(np.asarray(residuals, float)) / (getattr(fit, "scale", 0) or 1))
        if layer is not None:
            self.display.value = self._shown
        self.table.show_table(_compared(self.result) if one else getattr(self.result, "table", None))

    def facts(self) -> list[str]:
        fit = fit_of(self.result)
        count, noun = len(fit.problem), "matches" if fit.problem.model.pairs else "points"
        if isinstance(fit, Structures):
            found, outliers = len(fit.estimates), np.count_nonzero(fit.labels == 0)
            facts = [f"{found} structure{'s' * (found != 1)}; {outliers:,} of {count:,} {noun} are outliers."]
        else:
            noise = f"{fit.scale:.3g} {unit_symbol(fit.unit)}"
            facts = [f"{fit.inliers.sum():,} of {count:,} {noun} are inliers, with noise {noise}."]
            if fit.kind != "fundamental":
                facts.append("Violet: the fit. Green: its confidence. Magenta: least squares.")
        return [*facts, f"{MOST_SHOWN:,} of the {noun} are drawn."] if count > MOST_SHOWN else facts

    def _request(self) -> RobustRequest:
        mode, image, layers = self.input.currentText(), None, [self.points.layer]
        if mode == EDGES:
            layers = (image := self._image_choice()).layers
        elif layers[0] is None:
            raise InputError("Add a Points layer first, or fit to an image's edges.")
        elif mode == MATCHES:
            if self.target.layer is layers[0]:
                raise InputError("Choose two different Points layers.")
            layers.append(self.target.layer)
        several = self.count.currentIndex() == 1
        options = self.options.value
        if several:  # each structure has its own scale, and the search needs no ρ-function
            options = RobustOptions(method=options.method, seed=options.seed)
        return RobustRequest(layers, image, self.model.currentData(), several, options)

    def _image_choice(self) -> ImageChoice:
        choice = self.image.choice()
        axes = choice.overlay.spatial_axes
        if axes[0] != -len(axes):  # a fit's layers have only its own axes, which napari takes for the last
            raise InputError("Edges are fitted along the image's last axes. Show those, or fit in 3-D.")
        return replace(choice, arguments=choice.arguments | changed_fields(self.edges.value))

    def _ndim(self) -> int:
        if self.input.currentText() == EDGES:
            return self.image.ndim
        return 3 if getattr(self.points.layer, "ndim", 2) > 2 else 2

    def _suit_input(self) -> None:
        """Show the input's pickers, and offer the models that it can take."""
        mode, ndim = self.input.currentText(), self._ndim()
        pairs = mode == MATCHES
        self._image_form.setVisible(mode == EDGES)
        self.inputs.show_row(self.points, mode != EDGES)
        self.inputs.show_row(self.target, pairs)
        self.inputs.relabel(self.points, "Source" if pairs else "Points")
        names = [
            name for name, own in RobustModel.members.items() if own.pairs == pairs and ndim in own.dimensions
        ]
        if names != list(map(self.model.itemData, range(self.model.count()))):
            wanted = self.model.currentData(), "affine", "line"
            self.model.clear()
            for name in names:
                self.model.addItem(spelled(name), name)
            self.model.setCurrentIndex(next(names.index(name) for name in wanted if name in names))

    def _tell_apart(self) -> None:
        if self.input.currentText() == MATCHES:
            tell_apart(self.points, self.target)

    def _suit_count(self) -> None:
        one = self.count.currentIndex() == 0
        self.options.editors["rho"].set_visible(one)
        self.options.show_field("scale", one)
        self.chart.setVisible(one)

    def _show_rho(self) -> None:
        with self.reporting():
            self.chart.show_rho(self.options.editors["rho"].value)

    def _restyle(self) -> None:
        with self.reporting():
            self.restyle(**self.display.entries)

    def _row_chosen(self, chosen: pd.Series) -> None:
        if isinstance(found := self.result, Structures):
            places = places_of(found)[found.labels == chosen["label"], -1]
            if len(places):
                span = 1.5 * np.ptp(places, axis=0).max() + world_of(found).size
                centre_on(self.viewer, self.picker.layer, (places.min(0) + places.max(0)) / 2, span)


def _sampled(fit: RobustFit) -> Steps[RobustPosterior]:
    yield Progress("Sampling", 0.1)
    return fit.sample()


def _compared(result: RobustFit | RobustPosterior) -> pd.DataFrame:
    """The result's measures, beside those of least squares."""
    fit, table = fit_of(result), result.table[["estimate", "low", "high"]]
    if (plain := least_squares(fit)) is not None:
        table = table.assign(**{"least squares": [values[1] for _, values, _ in fit.named(plain[None])]})
    return table.assign(unit=result.table["unit"].map(unit_symbol)).reset_index()
