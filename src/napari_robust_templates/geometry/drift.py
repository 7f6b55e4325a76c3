"""`correct_drift`, and its result."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from ..core.blas import on_one_blas_thread
from ..core.errors import Array, InputError, check_size, whole_index
from ..core.grid import Grid
from ..core.images import MOST_FRAMES, MOST_LOADED_VALUES, axis_role, open_image, pixels_of
from ..core.results import Result, Verdict
from ..core.running import Progress, Steps, finish, reported
from ..core.version import __version__
from ..robust.rho import Rho
from ..warps import AffineWarp
from .alignment import AlignOptions, ImageMotion, length_of, motion_of
from .intensities import aligned
from .pyramid import Pyramid, is_blank, read_pixels

if TYPE_CHECKING:
    import pandas as pd

_FADED = 0.8  # of the likeness of neighbouring frames: below it, a frame takes over as the key
_BLANK = "It is blank, and keeps its neighbour's map."


@dataclass(frozen=True, eq=False, repr=False)
class Drift(Result):
    motions: tuple[ImageMotion, ...]  # from each frame to the reference
    reference: int
    grid: Grid  # of a frame
    time_axis: int
    options: AlignOptions
    version: str

    def __repr__(self) -> str:
        return f"<Drift: {len(self.motions)} frames, {self.options.kind}; {self.verdict}>"

    @property
    def warps(self) -> tuple[AffineWarp, ...]:
        return tuple(motion.warp for motion in self.motions)

    @property
    def verdict(self) -> Verdict:  # type: ignore[override]
        doubted = [str(frame) for frame, motion in enumerate(self.motions) if motion.reasons]
        listed = ", ".join(doubted[:8]) + ", …" * (len(doubted) > 8)
        return Verdict(
            (f"These frames could not be aligned surely: {listed}. See the table.",) * bool(doubted)
        )

    def table_at(self, level: float) -> "pd.DataFrame":
        """One row for each frame: the correction that takes it to the reference."""
        import pandas as pd

        centre, rows = self.grid.to_world((np.array(self.grid.shape) - 1) / 2), []
        ends = {"estimate": "", "low": "_low", "high": "_high", "sd": "_sd"}
        for frame, motion in enumerate(self.motions):
            own = motion.table(centre, self.options.kind, self.grid.unit, level).to_dict("index")
            values = {
                f"{name}{end}": row[column] for name, row in own.items() for column, end in ends.items()
            }
            said = {
                "likeness": motion.likeness,
                "unit": self.grid.unit,
                "level": level,
                "verdict": str(Verdict(motion.reasons)),
            }
            rows.append({"frame": frame, "ok": not motion.reasons} | values | said)
        return pd.DataFrame(rows)

    @cached_property
    def table(self) -> "pd.DataFrame":
        return self.table_at(0.95)

    def corrected(self, stack: Any, *, labels: bool | None = None, fill: float = 0, order: int = 1) -> Array:
        """The stack without its drift, in its own dtype: the one that was measured, or labels or
        channels of it.
        """
        data, grid = pixels_of(stack, "stack"), self.grid
        axes, ndim = [self.time_axis, *grid.axes], len(data.shape)
        if ndim == len(axes):  # without the channels, if there were any
            axes = [sorted(axes).index(axis) for axis in axes]
        time_axis, wanted = axes[0], [len(self.motions), *grid.shape]
        if ndim > len(axes) + 1 or max(axes) >= ndim or [data.shape[axis] for axis in axes] != wanted:
            raise InputError(
                f"stack must have the axes of the one that was measured; its shape is {data.shape}."
            )
        check_size(data.shape, MOST_LOADED_VALUES, "stack", "values", "Resample each frame with its warp.")
        labels = labels if labels is not None else data.dtype == bool or hasattr(stack, "selected_label")
        others = [axis for axis in range(len(data.shape)) if axis not in axes]
        channel, out = (others[0] - (others[0] > time_axis)) if others else None, None
        to_world = AffineWarp(grid.basis.T, grid.origin)
        for frame, warp in enumerate(self.warps):
            at: Any = (*(slice(None),) * time_axis, frame)
            in_pixels = to_world.then(warp).then(to_world.inverted)
            moved = in_pixels.resample(
                np.asarray(data[at]), labels=labels, fill=fill, order=order, channel_axis=channel
            )
            out = np.empty(data.shape, moved.dtype) if out is None else out
            out[at] = moved
        return np.asarray(out)


def correct_drift(
    stack: Any,
    kind: str = "translation",
    rho: Rho | str = AlignOptions.rho,
    *,
    time_axis: int | None = None,
    reference: int = 0,
    spacing: Any = None,
    channel_axis: int | None = None,
    channel: int | None = None,
) -> Drift:
    """Measure each frame's drift from the `reference` frame; `corrected(stack)` then takes it out.

    time_axis: the one that a layer or a file records, and otherwise the first. The rest is as for
    `align_images`.
    """
    options = AlignOptions(kind, rho)  # type: ignore[arg-type]
    return finish(
        drift_steps(
            stack, options, time_axis, reference, spacing=spacing, channel_axis=channel_axis, channels=channel
        )
    )


def drift_steps(
    stack: Any, options: AlignOptions, time_axis: int | None = None, reference: int = 0, **axes: Any
) -> Steps[Drift]:
    """`correct_drift` as a generator of progress.

    Frames are aligned to a key frame, so that errors do not add up; it changes only once the scene has.
    """
    shape = pixels_of(stack, "stack").shape
    time_axis = whole_index(
        (axis_role(stack, "time_axis") or 0) if time_axis is None else time_axis, len(shape), "time_axis"
    )
    reference, count = whole_index(reference, shape[time_axis], "reference"), shape[time_axis]
    check_size([count], MOST_FRAMES, "stack", "frames")
    grid = open_image(stack, None, time_axis=time_axis, frame=reference, **axes).grid

    def pyramid(frame: int) -> Pyramid | None:
        pixels = read_pixels(open_image(stack, None, time_axis=time_axis, frame=frame, **axes), "stack")
        return None if is_blank(pixels) else Pyramid(pixels, grid, length_of(grid))

    if (first := pyramid(reference)) is None:
        raise InputError(f"reference: frame {reference} is blank; choose another.")
    identity = np.eye(grid.ndim + 1)
    motions = {reference: ImageMotion(identity, np.zeros((1, *identity.shape)), 1.0, ())}
    for frames in (range(reference + 1, count), range(reference - 1, -1, -1)):
        key, base, last, pull, usual = first, motions[reference], motions[reference], identity, 0.0
        for frame in frames:
            if (own := pyramid(frame)) is None:
                motions[frame] = replace(last, likeness=0.0, reasons=(_BLANK,))
                continue
            steps = aligned(own, key, options.kind, options.rho, [pull], turn=False)
            state = yield from on_one_blas_thread(
                reported(steps, lambda _: Progress("Aligning", len(motions) / count))
            )
            step = motion_of(state, own, key, options.kind)
            if step.reasons:
                motions[frame] = replace(
                    last, likeness=step.likeness, reasons=(*step.reasons, "It keeps its neighbour's map.")
                )
                continue
            errors = np.concatenate([base.errors, base.matrix @ step.errors @ np.linalg.inv(base.matrix)])
            motions[frame] = last = ImageMotion(base.matrix @ step.matrix, _fewest(errors), step.likeness, ())
            pull, usual = state.pull, usual or step.likeness
            if step.likeness < _FADED * usual or state.overlap < 0.6:
                key, base, pull, usual = own, last, identity, 0.0
    return Drift(
        tuple(motions[frame] for frame in range(count)), reference, grid, time_axis, options, __version__
    )


def _fewest(errors: Array) -> Array:
    """As few independent errors as have the same covariance."""
    return np.asarray(np.linalg.qr(errors.reshape(len(errors), -1), "r").reshape(-1, *errors.shape[1:]))
