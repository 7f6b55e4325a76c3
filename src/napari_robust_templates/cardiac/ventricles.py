"""`measure_ventricle`: from the user's arguments to a result."""

from typing import Any

from ..core.blas import on_one_blas_thread
from ..core.running import Steps, finish
from ..core.version import __version__
from .inputs import checked_pins, checked_slices, read_stack
from .options import VentricleOptions
from .result import Ventricle
from .solving import solve

_DRAWS = 2000


def measure_ventricle(
    stack: Any,
    start: Any,
    spacing: Any = None,
    *,
    unit: str | None = None,
    time_axis: int | None = None,
    slice_axis: int | None = None,
    frame: int | None = None,
    slice: int | None = None,
    slices: tuple[int, int] | None = None,
    frame_times: Any = None,
    pins: Any = None,
    periodic: bool = VentricleOptions.periodic,
    edge_doubt: float = VentricleOptions.edge_doubt,
    density: float = VentricleOptions.density,
) -> Ventricle:
    """The left ventricle's volumes, ejection fraction and mass. For research, not for diagnosis.

    stack: bright-blood short-axis images, as an array, a layer or a `Scan`.
    start: a rough circle on the cavity, best at mid-ventricle: a 2-D template, or a layer that holds one.
    spacing, unit: an array's step along each spatial axis, and its unit, such as "mm". Between slices, it is
        the distance from centre to centre.
    time_axis, slice_axis: which axes those are. A `Scan` knows its own.
    frame, slice: where the start is. By default, where it was drawn; else frame 0 of the middle slice.
    slices: the first and the last slice to count. By default the ventricle's ends are found.
    frame_times: in seconds; evenly spaced unless given or read from the file.
    pins: a list of (point, frame, slice) or (point, frame, slice, wall); see `Ventricle.pin`.
    periodic, edge_doubt, density: see `VentricleOptions`.
    """
    options = VentricleOptions(periodic, edge_doubt, density)
    axes = {"time_axis": time_axis, "slice_axis": slice_axis, "frame": frame, "slice": slice}
    sizes = {"spacing": spacing, "unit": unit, "frame_times": frame_times}
    return finish(ventricle_steps(stack, start, options, pins, slices, **axes, **sizes))


def ventricle_steps(
    stack: Any,
    start: Any,
    options: VentricleOptions | None = None,
    pins: Any = None,
    slices: tuple[int, int] | None = None,
    **axes: Any,
) -> Steps[Ventricle]:
    """`measure_ventricle` as a generator of progress. `axes` are its other keyword arguments."""
    options = options or VentricleOptions()
    read = yield from read_stack(stack, start, **axes)
    slices, edits = checked_slices(slices, read), checked_pins(pins, read)
    sections, verdict = yield from on_one_blas_thread(solve(read, options, slices, edits))
    return Ventricle(sections, verdict, read, options, slices, edits, _DRAWS, 0, __version__)
