"""One press of Run in Segment Regions: the job that answers it, and the Python that repeats it."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..core.grid import Grid
from ..core.images import ImageSource
from ..core.options import Options, option
from ..core.results import Verdict
from ..core.running import Progress, Steps
from ..layers.display import Display, LayerData, Tag
from ..layers.results import layer_data
from ..regions.directions import orientation_field
from ..regions.options import RegionOptions, RegionSampleOptions
from ..regions.result import Regions
from ..regions.segmenting import segment_steps
from .channel_picker import opened
from .image_picker import ImageChoice
from .script import IMPORT, call, changed_fields


@dataclass(frozen=True)
class OrientationOptions(Options):
    scale: float | None = option(
        None,
        "The width of the window round each pixel: a standard deviation, in the image's unit. By default it "
        "follows the noise.",
        between=(1e-12, 1e12),
    )


@dataclass(frozen=True)
class RegionRequest:
    choice: ImageChoice
    options: RegionOptions
    psf: Any = None  # a layer
    orientation: OrientationOptions | None = None  # if that is all that is wanted

    @property
    def grid(self) -> Grid:
        return self.choice.overlay.grid

    @property
    def needs(self) -> tuple[Any, ...]:
        """The image's id comes first."""
        return tuple(layer.unique_id for layer in (self.choice.image, self.psf) if layer is not None)

    @property
    def fingerprint(self) -> tuple[Any, ...]:
        """Equal for requests that give the same regions, while the layers' data stay the same."""
        frame = np.vstack([self.grid.basis, self.grid.origin]).tolist()
        return self.needs, self.choice.arguments, frame, self.options

    def steps(self, level: float) -> Steps[list[LayerData]]:
        """The layers are read now, on the UI thread, and their pixels by the job."""
        image, axes = self.choice.image, self.choice.arguments
        if self.orientation is None:
            settings = changed_fields(self.options) | ({} if self.psf is None else {"psf": self.psf})
            line = f"regions = {call('rt.segment_regions', image, **settings, **axes)}"
            steps: Steps[Any] = segment_steps(opened(image, axes), self.options, self.psf)
        else:
            settings = changed_fields(self.orientation)
            settings |= {name: value for name, value in changed_fields(self.options).items() if name == "rho"}
            line = f"field = {call('rt.orientation_field', image, **settings, **axes)}"
            steps = _oriented(image, settings | axes)
        display = Display(level=level, channel_axis=axes.get("channel_axis"))
        return _drawn(steps, Tag("", display=display, script=f"{IMPORT}\n{line}", sources=self.needs))

    def window_steps(self, window: tuple[slice, ...]) -> Steps[Regions]:
        """The regions of one part of the image, which is all that is read."""
        return _within(opened(self.choice.image, self.choice.arguments), window, self.options, self.psf)


def sampled(regions: Regions, options: RegionSampleOptions, tag: Tag, start: str) -> Steps[list[LayerData]]:
    """`start` is Python that gives `regions`, for a result with no script of its own."""
    settings = {"draws": options.draws, "seed": options.seed} | changed_fields(options)
    first = tag.script.partition("\nposterior = ")[0] or f"{IMPORT}\nregions = {start}"
    script = f"{first}\nposterior = {call('regions.sample', **settings)}"
    return _drawn(regions.sample_steps(**settings), replace(tag, script=script))


def blur_advice(verdict: Verdict) -> list[str]:
    """A verdict names the argument, which the widget shows under another name."""
    return ["To give psf_sigma, change Blur."] if "psf_sigma" in str(verdict) else []


def _drawn(steps: Steps[Any], tag: Tag) -> Steps[list[LayerData]]:
    result = yield from steps
    yield Progress("Measuring", 0.98)
    return layer_data(result, display=tag.display, script=tag.script, sources=tag.sources)


def _oriented(image: Any, settings: dict[str, Any]) -> Steps[Any]:
    yield Progress("Fitting planes", 0.1)
    return orientation_field(image, **settings)


def _within(
    source: ImageSource, window: tuple[slice, ...], options: RegionOptions, psf: Any
) -> Steps[Regions]:
    yield Progress("Reading", 0.0)
    (pixels,), corner = source.read(window), np.array([part.start for part in window])
    grid = replace(source.grid, shape=pixels.shape, origin=source.grid.to_world(corner))
    return (yield from segment_steps(ImageSource(grid, ((pixels, (None,) * pixels.ndim),)), options, psf))
