"""From a group of images to a `Group`."""

from collections.abc import Sequence
from typing import Any

from ..core.blas import on_one_blas_thread
from ..core.running import Progress, Steps, finish
from ..core.version import __version__
from ..robust.rho import Rho
from .families import Family
from .members import common_frame, member_steps
from .objectives import Objective
from .options import GroupOptions
from .placement import placements_of
from .result import Group
from .schedule import run
from .solver import Solver


def register_group(
    images: Any,
    spacing: Any = None,
    objective: Objective | str | Sequence[Objective | str] = GroupOptions.objective,
    prior: Family | str = GroupOptions.prior,
    rho: Rho | str = GroupOptions.rho,
    *,
    masks: Any = None,
    names: Any = None,
    channel_axis: int | None = None,
    channel: int | None = None,
    order: str = GroupOptions.order,
    sweeps: int = GroupOptions.sweeps,
) -> Group:
    """Bring 1-D, 2-D or 3-D images into one frame that favours none of them.

    images: a list of arrays or layers, which may differ in size; or one whose first axis runs over the group.
    spacing: the pixel size of arrays: one value, one for each axis, or a row for each image.
    objective: "model", "msd", "mi", "nmi", "pdf" or "wavelets"; or a list of them, to be used in turn.
    prior: "bspline", "single_point", "multi_point" or "affine"; or one of `rt.group_priors`.
    masks: for each image, where it counts; or None. NaN pixels never count.
    channel_axis, channel: by default, channels are averaged.
    rho, order, sweeps: see `GroupOptions`.
    """
    options = GroupOptions(objective, prior, rho, order, sweeps)  # type: ignore[arg-type]
    given = {
        "spacing": spacing,
        "masks": masks,
        "names": names,
        "channel_axis": channel_axis,
        "channel": channel,
    }
    return finish(group_steps(images, options, **given))


def group_steps(images: Any, options: GroupOptions, **given: Any) -> Steps[Group]:
    """`register_group` as a generator of progress, with a `schedule.Preview` after each sweep."""
    return on_one_blas_thread(_steps(images, options, given))


def _steps(images: Any, options: GroupOptions, given: dict[str, Any]) -> Steps[Group]:
    members = yield from member_steps(images, **given)
    frame = common_frame(members)
    solver = Solver(members, frame, options)
    history = yield from run(solver)
    yield Progress("Checking", 1.0)
    return Group(frame, tuple(members), placements_of(solver), history, options, __version__)
