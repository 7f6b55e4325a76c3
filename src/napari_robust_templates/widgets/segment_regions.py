"""The Segment Regions widget."""

from contextlib import suppress
from dataclasses import fields, replace
from functools import partial
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

from qtpy.QtWidgets import QCheckBox

from ..core.errors import InputError
from ..core.grid import Grid
from ..core.running import Steps
from ..io.tables import with_context
from ..layers import directions, regions
from ..layers.display import RESULT, TAG, Display, LayerData
from ..layers.following import centre_on, go_to
from ..layers.groups import claim, members, uncover, unused_group
from ..layers.overlay import Overlay, place_of
from ..plots.wording import headline, place_name, unit_symbol
from ..regions.colocalisation import Colocalisation, colocalise_steps
from ..regions.directions import OrientationField
from ..regions.options import RegionOptions, RegionSampleOptions
from ..regions.picture import FEWEST_PIXELS
from ..regions.posterior import RegionPosterior
from ..regions.result import Regions
from .blur_picker import BlurPicker
from .channel_picker import ChannelPicker
from .image_picker import NO_IMAGE
from .layer_picker import LayerPicker
from .modes import ONE, REFINE
from .options import OptionsEditor
from .parts import Form, button, folded
from .region_preview import LivePreview
from .region_request import OrientationOptions, RegionRequest, blur_advice, sampled
from .region_tables import COLOCALISATION, RegionTables, Tables, table_steps
from .result_base import ResultWidget
from .runner import Job
from .script import IMPORT, Code, call, shown_script, source
from .warm_up import warm_up_regions

if TYPE_CHECKING:
    import napari.viewer

_WIDTHS_ON_VIEW, _LEAST_ON_VIEW = 2.5, 48  # of an object that is gone to; and pixels
_channels: WeakKeyDictionary[Grid, int | None] = WeakKeyDictionary()  # a grid does not record an RGB colour


class SegmentRegionsWidget(ResultWidget):
    group, kinds, noun = regions.USUAL_NAME, (Regions, RegionPosterior, OrientationField), "segmentation"
    advice = "Choose an image, and press Segment. Live preview tries the settings on the area on view."
    missing = NO_IMAGE

    def __init__(self, napari_viewer: "napari.viewer.Viewer") -> None:
        super().__init__(napari_viewer)
        self.colocalisation: Colocalisation | None = None
        self._measuring = self.new_runner()
        self._build()
        self.image.image_changed.connect(self._image_picked)
        self.image.changed.connect(self._suit_blur)
        for changed in (self.image.changed, self.blur.changed, self.options.changed):
            changed.connect(self.preview.renew)
        self.orientation_only.toggled.connect(self._show_options)
        self.display.changed.connect(self._level_changed)
        self.other.changed.connect(self._forget_shares)
        self.tables.objects.chosen.connect(lambda row: self.go_to(int(row["id"])))
        self._show_options()
        self._suit_blur()
        self.show_result()
        self.warm(warm_up_regions())

    def _build(self) -> None:
        inputs, model, self._view, comparing, expert = (Form() for _ in range(5))
        self.image, self.blur = ChannelPicker(self, inputs), BlurPicker(self, inputs)
        self.orientation_only = QCheckBox("Orientation only")
        inputs.add("", self.orientation_only, "Measure the image's directions, and segment nothing.")
        self.orientation = OptionsEditor(OrientationOptions, inputs, expert)
        self.preview = LivePreview(self, inputs, self._read_request)
        names = [field.name for field in fields(RegionOptions) if field.name != "psf_sigma"]
        self.options = OptionsEditor(RegionOptions, model, expert, only=names)
        self.sampling = OptionsEditor(RegionSampleOptions, model, expert)
        self._view.add("Result", self.picker, "Regions in the viewer, also ones opened from a file.")
        self.display = OptionsEditor(Display, self._view, expert, only=["level"])
        self.other = LayerPicker(self, self._holds_regions, none="Choose another channel's result")
        comparing.add("With", self.other, "The second channel's regions. The first's are those under Result.")
        help = "Measure how far each channel's objects lie in the other's. Unsampled regions are sampled."
        self.colocalise_button = button("Colocalise", help, self.colocalise)
        comparing.add("", self.colocalise_button, help)
        self.tables, self._model = RegionTables(comparing), folded("Options", model)
        parts = inputs, self._model, folded("Expert options", expert), self._view, self.tables, self.script
        for part in parts:
            self.body.addWidget(part)
        self.body.addStretch()
        self.run_button = button("Segment", "Segment all of the frame, slice or volume.", self.segment)
        help = "Draw regions by MCMC, for the confidence region and better intervals."
        self.sample_button = button("Sample", help, self.sample)
        help = "Hand the table's chosen object to Fit Template, which fits its outline."
        self.fit_button = button("Fit outline", help, self.fit_object)
        help = "Hand every object to Fit Template, which fits their outlines together."
        self.refine_button = button("Fit all outlines", help, self.fit_objects)
        self.add_buttons(self.run_button, self.sample_button)
        self.offer_next(self.fit_button, self.refine_button)

    def has_inputs(self) -> bool:
        return self.image.layer is not None

    def segment(self) -> None:
        with self.reporting():
            request = self._read_request()
            steps = request.steps(self.display.value.level)
            self.preview.switch_off()
            self._stop_side_jobs()
            self.run(Job(steps, partial(self._segmented, request), needs=request.needs), "Segmenting")

    def sample(self) -> None:
        with self.reporting():
            layer = self._regions_layer()
            result = layer.metadata[RESULT]
            steps = sampled(
                result.regions, self.sampling.value, layer.metadata[TAG], f"{_held(layer)}.regions"
            )
            self._stop_side_jobs()
            self.run(Job(steps, partial(self._sampled, layer, result), needs=(layer.unique_id,)), "Sampling")

    def colocalise(self) -> None:
        with self.reporting():
            first, second = self._regions_layer(), self.other.layer
            if second is None or second.metadata[RESULT].regions is self.result.regions:
                raise InputError("Segment the other channel too, then choose its result under “With”.")
            results = first.metadata[RESULT], second.metadata[RESULT]
            done, needs = partial(self._compared, results), (first.unique_id, second.unique_id)
            self.run(Job(colocalise_steps(*results), done, needs=needs), "Comparing")

    def go_to(self, id: int) -> None:
        """Bring an object to the middle of the view, and make it the labels layer's selected one."""
        layer, grid = self.picker.layer, self.result.grid
        index, width = regions.extent_of(self.result.regions, id)
        overlay = Overlay(grid, self._shown.channel_axis)
        place = overlay.points(index)
        place[overlay.fixed_axes] = 0  # the layer holds only its own plane
        layer.selected_label = id
        sliders = self.viewer.dims.point
        centre_on(
            self.viewer, layer, place, max(_WIDTHS_ON_VIEW * width, _LEAST_ON_VIEW * grid.spacing.min())
        )
        for axis in overlay.channel_axes:  # the layer shows in every channel, so stay in this one
            self.viewer.dims.set_point(axis - layer.ndim, sliders[axis - layer.ndim])

    def fit_object(self) -> None:
        with self.reporting():
            layer, id = self._regions_layer(), self.tables.chosen_id
            if id is None:
                raise InputError("Select an object's row in the table first.")
            image = self._image_of(layer)
            self.go_to(id)
            fitting = self.bring_up("Fit Template")
            fitting.mode.value = ONE
            fitting.template.layer = None
            fitting.image.take(image, self.result.grid.ndim, self._shown.channel_axis, _channel_of(layer))
            fitting.template.layer = layer
            fitting.fit()

    def fit_objects(self) -> None:
        with self.reporting():
            image = self._image_of(layer := self._regions_layer())
            go_to(self.viewer, layer)
            mode = self.bring_up("Fit Template").mode
            mode.value = REFINE
            inputs = mode.page.inputs
            inputs.image.take(image, self.result.grid.ndim, self._shown.channel_axis, _channel_of(layer))
            inputs.starts.layer = layer
            inputs.every_frame.setChecked(False)
            mode.page.start()

    def export_table(self, path: str) -> None:
        """The one on view."""
        with self.reporting():
            result, table = self.needed_result(), self.tables.on_view()
            if self.tables.currentIndex() == COLOCALISATION and self.colocalisation is not None:
                table = table.assign(verdict=str(self.colocalisation.verdict))
            self.write_table(partial(with_context, table, result, self._shown.channel_axis), path)

    def export_name(self) -> str:
        return self.tables.file_name

    def describe(self, layer: Any) -> None:
        self.colocalisation = None
        self._measuring.cancel()
        self.tables.show_tables(None)
        segmented = isinstance(self.result, Regions | RegionPosterior)
        for part in (self._view, self.tables):
            part.setVisible(layer is not None)
        self.sample_button.setEnabled(segmented)
        self.hand_offs.setVisible(segmented)
        self.display.set_visible(segmented)
        self.display.value = self._shown
        if layer is not None:
            self._measuring.start(Job(table_steps(self.result, self._shown.level), self._show_tables))

    def facts(self) -> list[str]:
        result, table = self.result, self.tables.image.table
        unit, facts = unit_symbol(result.grid.unit), ["Measuring…" if table is None else headline(table)]
        if isinstance(result, OrientationField):
            facts.append(f"Scale {result.scale:.3g} {unit}.")
        else:
            count, blur = result.regions.count, " × ".join(f"{x:.3g}" for x in result.regions.psf_sigma)
            if not count:
                facts.clear()
            facts.append(f"{count or 'No'} object{'s' * (count != 1)}, under a blur of sigma {blur} {unit}.")
            if count and isinstance(result, RegionPosterior):
                facts.append(f"R-hat {result.diagnostics.max_rhat:.3f}, from {result.draws} draws.")
            elif count:
                facts.append("Sample gives the confidence region, and better intervals.")
        facts[:0] = blur_advice(result.verdict)
        if place := place_of(result, self._shown.channel_axis):
            facts.append(f"At {place_name(place)}.")
        return facts

    def say_state(self) -> None:
        if self.colocalisation is not None and (table := self.tables.shares.table) is not None:
            rows = (table.loc[[f"{side}_by_number"]] for side in ("first_in_second", "second_in_first"))
            verdict = self.colocalisation.verdict
            self.message.judge(verdict, *blur_advice(verdict), *map(headline, rows))
        else:
            super().say_state()

    def put_down_tools(self) -> None:
        self.preview.switch_off()

    def _read_request(self) -> RegionRequest:
        choice = self.image.choice()
        shape = choice.overlay.grid.shape
        if len(shape) == 3 and min(shape) < FEWEST_PIXELS[3]:  # most often channels, in a plain TIFF
            raise InputError(
                f"A stack of {' × '.join(map(str, shape))} is too thin to segment in 3-D. If it holds "
                "channels, choose their Channel axis; otherwise set Segment in to 2-D."
            )
        if self.orientation_only.isChecked():
            options = RegionOptions(rho=self.options.editors["rho"].value)
            return RegionRequest(choice, options, orientation=self.orientation.value)
        blur = self.blur.arguments(choice.image, choice.overlay.grid)
        return RegionRequest(
            choice, replace(self.options.value, psf_sigma=blur.get("psf_sigma")), blur.get("psf")
        )

    def _regions_layer(self) -> Any:
        self._follow_result()
        if isinstance(self.needed_result(), OrientationField):
            raise InputError(
                "This result is only an orientation field. Untick Orientation only, and press Segment."
            )
        return self.picker.layer

    def _image_of(self, layer: Any) -> Any:
        sources = layer.metadata[TAG].sources[:1]
        image = next((x for x in self.image.picker.offered if x.unique_id in sources), self.image.layer)
        if image is None:
            raise InputError("Open the image that these regions came from first.")
        return image

    def _holds_regions(self, layer: Any) -> bool:
        return self._stands_for_result(layer) and not isinstance(layer.metadata[RESULT], OrientationField)

    def _stop_side_jobs(self) -> None:
        self._drawing.cancel()
        self._warming.cancel()

    def _segmented(self, request: RegionRequest, layers: list[LayerData]) -> Steps[None]:
        _channels[layers[-1][1]["metadata"][RESULT].grid] = request.choice.arguments.get("channel")
        yield from self.show_layers(self._group_for(request), layers)
        uncover(self.viewer, self.picker.layer, None)
        if isinstance(self.result, Regions) and request.choice.image is self.image.layer:
            self.blur.offer(self.result.psf_sigma)

    def _group_for(self, request: RegionRequest) -> str:
        """Each channel of each image has its own layers, so that two can be compared."""
        image, channel = request.choice.image, request.choice.arguments.get("channel")
        usual = self.group if request.orientation is None else directions.USUAL_NAME
        for layer in self.picker.offered:
            tag = layer.metadata[TAG]
            own = tag.owner == layer.unique_id and tag.sources[:1] == (image.unique_id,)
            if own and tag.group.partition(" (")[0] == usual and _channel_of(layer) == channel:
                return str(tag.group)
        if not members(self.viewer, usual):
            return usual
        return unused_group(self.viewer, f"{usual} ({image.name}{f', {channel}' * (channel is not None)})")

    def _sampled(self, layer: Any, result: Any, layers: list[LayerData]) -> Steps[None]:
        if layer.metadata.get(RESULT) is result:
            yield from self.show_layers(claim(self.viewer, layer), layers)
        else:  # replaced from the console meanwhile
            self.say_state()

    def _compared(self, results: tuple[Any, Any], shares: Colocalisation) -> None:
        layers = self.picker.layer, self.other.layer
        if tuple(getattr(layer, "metadata", {}).get(RESULT) for layer in layers) == results:
            self.colocalisation = shares
            self.tables.show_shares(shares, self._shown.level)
            self.tables.setCurrentIndex(COLOCALISATION)
            start = shown_script(layers[0].metadata[TAG]) or IMPORT
            self.script.set(f"{start}\nshares = {call('rt.colocalise', *map(_held, layers))}")
        self.say_state()

    def _forget_shares(self) -> None:
        if self.colocalisation is not None:
            self.show_result()

    def _show_tables(self, tables: Tables) -> None:
        self.tables.show_tables(tables)
        if self.colocalisation is not None:
            self.tables.show_shares(self.colocalisation, self._shown.level)
        if not self.busy and self.message.text.startswith("Verdict"):  # any other news stays
            self.say_state()

    def _level_changed(self) -> None:
        with self.reporting():
            if (level := self.display.value.level) != self._shown.level:
                self.restyle(level=level)

    def _show_options(self) -> None:
        only = self.orientation_only.isChecked()
        for part in (self.blur, self.preview, self.options, self.sampling):
            part.set_visible(not only)
        self._model.setVisible(not only)
        self.options.editors["rho"].set_visible(True)
        self.orientation.set_visible(only)

    def _suit_blur(self) -> None:
        with suppress(InputError):  # Segment says what is wrong
            self.blur.suit(self.image.choice().overlay.grid)

    def _image_picked(self) -> None:
        self._suit_blur()
        self.preview.renew()
        if self.result is None and not self.busy:
            self.say_state()


def _channel_of(layer: Any) -> int | None:
    """That of the result which a layer carries, if it is known."""
    grid = layer.metadata[RESULT].grid
    axes = Overlay(grid, layer.metadata[TAG].display.channel_axis).channel_axes
    return _channels.get(grid, grid.position[axes[0]] if axes else None)


def _held(layer: Any) -> Code:
    """Python for the result that a layer carries."""
    return Code(f"{source(layer)}.metadata[{RESULT!r}]")
