"""What a recipe may call. It is data: nothing in it is run as code, and no call writes a file."""

import inspect
from annotationlib import Format
from collections.abc import Callable, Mapping
from importlib import import_module
from typing import Any

import numpy as np

from ..core.errors import InputError
from ..core.images import layer_frame, pixels_of
from ..core.options import Choice

PACKAGE = __name__.partition(".")[0]
JOBS = {
    "fit_template": "Fit one outline or surface in each image.",
    "refine_labels": "Fit an outline to every label of each image.",
    "find_objects": "Find, count and outline the objects of each image.",
    "follow_objects": "Follow objects through each movie.",
    "measure_ventricle": "Measure the left ventricle in each short-axis stack.",
    "segment_regions": "Segment blurred objects of any shape in each image.",
    "orientation_field": "Map the local orientation of each image.",
    "track_tags": "Track each tagged cine, and measure its strain.",
    "detect_spots": "Find the spots of each gel.",
    "match_gels": "Match the gels of each folder.",
    "match_points": "Match each set of points to a target.",
    "register_group": "Register the images of each folder, or of each stack.",
    "train_model": "Train a model on the traced examples of each folder.",
    "fit_points": "Fit a trained model to each set of points.",
    "fit_primitive": "Fit a line, a plane or a round shape to each set of points.",
    "fit_transform": "Fit a map to each set of matched points.",
    "find_structures": "Find every line, plane or round shape in each set of points.",
    "regress": "Regress one column of each table on others.",
    "robust_scatter": "Find the centre and the covariance of columns of each table.",
    "align_images": "Align each image to a target.",
    "correct_drift": "Measure the drift of each movie.",
}
_STEPS = (
    "colocalise",
    "edge_points",
    "read_examples",
    "read_group",
    "read_group_masks",
    "template_from_layer",
)
_ELSEWHERE = {
    "covariances_of": "layers.point_extras",
    "directions_of": "layers.point_extras",
    "read_columns": "io.measurements",
}
_WRITERS = ("save",)


def columns(points: Any, names: list[str]) -> Any:
    """Some of the features of a set of points."""
    if missing := [name for name in names if name not in points.features]:
        raise InputError(f"{points.name} has no column {missing[0]!r}.")
    return points.features[names]


def mask_of(labels: Any, label: int) -> Any:
    return np.asarray(pixels_of(labels, "labels")) == label


def in_middle(model: Any, image: Any) -> Any:
    """A trained model's template, at the middle of the image. Anything else stands for itself."""
    if not isinstance(model, import_module(PACKAGE).TrainedModel):
        return model
    basis, origin = layer_frame(image)
    middle = (np.array(image.data.shape[: image.ndim]) - 1) / 2 @ basis + origin
    return model.template(middle[-model.ndim :])


def function_named(name: str) -> Callable[..., Any]:
    """A job, a step of one, a maker of templates, or a part such as `rho.Huber`."""
    public, (owner, _, member) = import_module(PACKAGE), name.partition(".")
    found: Any = None
    if name in JOBS or name in _STEPS:
        found = getattr(public, name)
    elif name in _ELSEWHERE:
        found = getattr(import_module(f"{PACKAGE}.{_ELSEWHERE[name]}"), name)
    elif owner == "Template":
        found = (
            None if member in _WRITERS or member.startswith("_") else getattr(public.Template, member, None)
        )
    elif member and owner in public.__all__:
        part = getattr(getattr(public, owner), member, None)
        found = part if isinstance(part, type) and issubclass(part, Choice) else None
    else:
        found = {"columns": columns, "mask_of": mask_of, "in_middle": in_middle}.get(name)
    if not callable(found):
        raise InputError(f"A recipe cannot call {name!r}. The jobs are {', '.join(JOBS)}.")
    return found


def parameters_of(name: str) -> Mapping[str, inspect.Parameter]:
    return inspect.signature(function_named(name), annotation_format=Format.STRING).parameters


def member_of(owner: Any, name: str) -> Any:
    """A public attribute or method of one of the package's own objects."""
    if not type(owner).__module__.startswith(f"{PACKAGE}.") or name.startswith("_") or name in _WRITERS:
        raise InputError(f"A recipe cannot use {name!r} of a {type(owner).__name__}.")
    if not hasattr(owner, name):
        raise InputError(f"A {type(owner).__name__} has no {name!r}.")
    return getattr(owner, name)
