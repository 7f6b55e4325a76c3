"""`train_model`: from tracings, and their images, to a model."""

from collections.abc import Generator
from dataclasses import replace
from itertools import count
from typing import Any

import numpy as np

from ..core.blas import on_one_blas_thread
from ..core.errors import Array, InputError
from ..core.results import Verdict
from ..core.running import Progress, Steps, finish, reported
from ..core.version import __version__
from .appearance import Appearance, Traced, learn_appearance
from .calibration import Calibration, calibrate
from .correspondence import correspond
from .deformation import Deformation
from .example_set import Examples
from .examples import KINDS, Example, check_alike, kind_of, listed, naming, read_example, spacings
from .figure import Figure
from .joining import joined_figure, resampled_curves
from .likelihoods import TrainedLikelihood
from .model import TrainedModel
from .modes import criteria, principal_modes
from .options import TrainOptions
from .picture import read_picture
from .poses import Poses, mirrors_are_usual
from .priors import ShapePrior
from .procrustes import Procrustes, procrustes
from .search import typical_shapes

_FOLDS = 5
_MOST_PICTURES = 100  # more would take time and memory, and teach little
_ENOUGH = 5


def train_model(
    shapes: Any,
    images: Any = None,
    spacing: Any = None,
    prior: ShapePrior | str = TrainOptions.prior,
    likelihood: TrainedLikelihood | str = TrainOptions.likelihood,
    *,
    kind: str = "auto",
    joins: Any = None,
    names: Any = None,
    channel_axis: int | None = None,
    criterion: str = TrainOptions.criterion,
    modes: int | None = TrainOptions.modes,
) -> TrainedModel:
    """Learn a structure's shape, and with `images` its appearance, from traced examples.

    shapes: (n, k, ndim) landmarks in physical units; or a list of masks, whose labels are the object's
        parts; or a list of templates. Layers serve for each. Or what `read_examples` gives.
    images: one array or layer for each example.
    spacing: the pixel size of arrays: one value, one for each axis, or a row for each example.
    prior, likelihood, criterion, modes: see `TrainOptions`.
    kind: "outlines" for closed polygons and "curves" for open ones, whose points need not correspond.
    joins: how landmarks are connected: "closed", "open", or lists of their numbers such as [[0, 1, 2, 0]].
    names: what to call each example in messages and tables; its number by default.
    """
    options = TrainOptions(prior, likelihood, criterion, modes)  # type: ignore[arg-type]
    given = {"spacing": spacing, "kind": kind, "joins": joins, "names": names, "channel_axis": channel_axis}
    if isinstance(shapes, Examples):
        given |= {"kind": shapes.kind, "names": shapes.names}
        shapes, images = shapes.shapes, shapes.images
    return finish(train_steps(shapes, images, options, **given))


def train_steps(shapes: Any, images: Any, options: TrainOptions, **given: Any) -> Steps[TrainedModel]:
    """`train_model` as a generator of progress. `given` are its other arguments."""
    return on_one_blas_thread(_steps(shapes, images, options, **given))


def _steps(
    shapes: Any,
    images: Any,
    options: TrainOptions,
    spacing: Any = None,
    kind: str = "auto",
    joins: Any = None,
    names: Any = None,
    channel_axis: int | None = None,
) -> Steps[TrainedModel]:
    if kind not in KINDS:
        raise InputError(f"kind must be one of {', '.join(map(repr, KINDS))}; got {kind!r}.")
    shapes, images, names = listed(shapes, images, names)
    with naming(names[0], "shapes"):
        kind = kind_of(shapes[0]) if kind == "auto" else kind
    examples: list[Example] = []
    if joins is not None and kind != "landmarks":
        raise InputError(f"joins is for landmarks; these examples are {kind}.")
    for name, shape, image, step in zip(names, shapes, images, spacings(spacing, len(shapes)), strict=True):
        yield Progress("Reading", 0.1 * len(examples) / len(shapes))
        examples.append(read_example(name, shape, image, kind, step, channel_axis))
    check_alike(examples, kind)
    grids = [example.grid for example in examples if example.grid is not None]
    pixel = float(np.median([grid.spacing.min() for grid in grids])) if grids else 0.0

    lengths, misses = np.zeros(0), np.zeros(len(examples))
    if kind in ("masks", "outlines"):
        matching = correspond([e.boundary for e in examples if e.boundary], names, pixel)
        figure, found, lengths, misses = yield from _paced(matching, "Finding correspondences", 0.1, 0.5)
    else:
        points = [example.points for example in examples if example.points is not None]
        found = procrustes(resampled_curves(points, pixel) if kind == "curves" else points)
        figure = joined_figure(found.mean, "open" if kind == "curves" else joins)

    yield Progress("Learning the shape", 0.5)
    aligned, poses = found.kept, Poses.of(found)
    variances = principal_modes(aligned).variances
    freedom = aligned[0].size if figure.labelled else figure.waves[1].shape[1]
    costs = criteria(variances, max(len(aligned) - 1, freedom))
    modes = min(
        int(costs[options.criterion].argmin()) if options.modes is None else options.modes, len(variances)
    )
    appearance = calibration = None
    if images[0] is not None:
        appearance, calibration = yield from _from_images(
            examples, figure, found, poses, options, modes, pixel
        )
    return TrainedModel(
        figure=figure,
        alignment=found,
        deformation=options.prior.learn(figure, aligned, modes),
        poses=poses,
        modes=modes,
        criteria=costs,
        description_lengths=lengths,
        appearance=appearance,
        calibration=calibration,
        names=tuple(names),
        labels=examples[0].labels if len(examples[0].labels) > 1 else (1,),
        unit=grids[0].unit if grids else "unit",
        verdict=_verdict(names, figure, found, misses, calibration),
        options=options,
        version=__version__,
    )


def _paced[T](pauses: Generator[None, None, T], stage: str, start: float, end: float) -> Steps[T]:
    steps = count(1)
    return reported(pauses, lambda _: Progress(stage, end - (end - start) * 0.85 ** next(steps)))


def _from_images(
    examples: list[Example],
    figure: Figure,
    found: Procrustes,
    poses: Poses,
    options: TrainOptions,
    modes: int,
    pixel: float,
) -> Steps[tuple[Appearance, Calibration]]:
    kept = np.flatnonzero(~found.outliers)
    used, traced = kept[np.unique(np.linspace(0, len(kept) - 1, _MOST_PICTURES).round().astype(int))], []
    for i in used:
        yield Progress("Reading the images", 0.5)
        with naming(examples[i].name, "images"):
            picture = read_picture(examples[i].image, found.pose(i), found.aligned[i], 1.0)[0]
        traced.append(Traced(picture, found.pose(i), found.aligned[i]))
    folds = [np.arange(k, len(used), _FOLDS) for k in range(min(_FOLDS, len(used)))]
    learning = learn_appearance(options.likelihood, figure, traced, pixel / poses.size, folds)
    appearance, without = yield from _paced(learning, "Learning the appearance", 0.5, 0.7)

    def with_shape(own: Appearance, held_out: Array) -> tuple[Deformation, Appearance]:
        aligned = found.aligned[np.setdiff1d(kept, used[held_out])]
        shape = options.prior.learn(figure, aligned, modes)
        return shape, replace(own, typical=typical_shapes(shape, aligned, own.looks[0].lens.step))

    boundaries = [examples[i].boundary for i in used]
    trying = calibrate(figure, poses, traced, boundaries, folds, map(with_shape, without, folds, strict=True))
    calibration = yield from _paced(trying, "Cross-validating", 0.7, 1.0)
    calibration.held_out["example"] = used[calibration.held_out["example"]]
    return with_shape(appearance, used[:0])[1], calibration


def _verdict(
    names: list[str],
    figure: Figure,
    found: Procrustes,
    misses: Array,
    calibration: Calibration | None,
) -> Verdict:
    reasons = []
    if (used := int((~found.outliers).sum())) < _ENOUGH:
        reasons.append(f"{used} examples are too few to learn how the shape varies; trace ten or more.")
    for i in np.flatnonzero(found.outliers):
        where = (
            f", most of all at landmark {found.worst[i]}; check its order"
            if figure.labelled
            else "; check its tracing"
        )
        reasons.append(f"Example {names[i]} is unlike the others{where}. It was left out.")
    if not mirrors_are_usual(found):
        reasons += [
            f"Example {names[i]} is a mirror image of the others. It was reflected to match them."
            for i in np.flatnonzero(found.mirrored & ~found.outliers)
        ]
    reasons += [
        f"The model's outline misses {misses[i]:.0%} of example {names[i]}; has it a piece of its own?"
        for i in np.flatnonzero((misses > 0.05) & ~found.outliers)
    ]
    if calibration is not None:
        tried = calibration.held_out
        reasons += [
            f"Example {names[i]}'s image does not look like the others' at its tracing; do the two pair up?"
            for i in tried["example"][~tried["paired"]]
        ]
        reasons += calibration.complaints
    return Verdict(tuple(reasons))
