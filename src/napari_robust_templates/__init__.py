"""Fit deformable templates to images, robustly and with honest uncertainty.

Names load on first use, so that importing the package is quick and needs neither napari nor Qt.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from .core.errors import InputError
from .core.version import __version__

if TYPE_CHECKING:
    from .outlines.fitting import fit_template as fit_template
    from .shapes.template import Template as Template

_HOMES = {
    "Template": "shapes.template",
    "template_from_layer": "shapes.from_layers",
    "fit_template": "outlines.fitting",
    "draw_from_prior": "outlines.prior_draws",
    "OutlineFit": "outlines.result",
    "OutlinePosterior": "outlines.posterior",
    "refine_labels": "objects.refining",
    "find_objects": "objects.finding",
    "follow_objects": "objects.following",
    "summarise_objects": "objects.groups",
    "Objects": "objects.result",
    "train_model": "trained.training",
    "TrainedModel": "trained.model",
    "read_examples": "io.folders",
    "examples_from_layers": "layers.tracings",
    "examples_from_fits": "layers.fitted_examples",
    "ModelFit": "outlines.model_fit",
    "ModelPosterior": "outlines.model_posterior",
    "complete_shape": "outlines.point_fitting",
    "fit_points": "outlines.point_fitting",
    "procrustes": "trained.procrustes",
    "bookstein": "trained.procrustes",
    "match_points": "matching.points",
    "PointMatch": "matching.result",
    "MatchPosterior": "matching.posterior",
    "match_gels": "gels.experiment",
    "GelMatch": "gels.result",
    "apply_warp": "layers",
    "detect_spots": "gels.spots",
    "track_tags": "tagging.tracks",
    "TagTracks": "tagging.result",
    "TagPosterior": "tagging.posterior",
    "TagStack": "tagging.stack",
    "measure_ventricle": "cardiac.ventricles",
    "Ventricle": "cardiac.result",
    "segment_regions": "regions.segmenting",
    "Regions": "regions.result",
    "RegionPosterior": "regions.posterior",
    "colocalise": "regions.colocalisation",
    "orientation_field": "regions.directions",
    "read_group": "io.groups",
    "read_group_masks": "io.groups",
    "register_group": "groupwise.registering",
    "Group": "groupwise.result",
    "AppearanceModel": "groupwise.appearance",
    "regress": "geometry.fitting",
    "fit_primitive": "geometry.fitting",
    "fit_transform": "geometry.fitting",
    "find_structures": "geometry.fitting",
    "edge_points": "geometry.edges",
    "RobustFit": "geometry.result",
    "Structures": "geometry.result",
    "robust_scatter": "geometry.scatter",
    "align_images": "geometry.alignment",
    "correct_drift": "geometry.drift",
    "read_recipe": "batch.recipe",
    "run_study": "batch.running",
    "Verdict": "core.results",
    "read_image": "io",
    "read_images": "io",
    "read_marks": "io.marks",
    "load": "io.results",
    "export": "io.exports",
    "show": "layers",
    "models_in": "widgets.model_library",
}
_MODULES = {
    "priors": "shapes.priors",
    "likelihoods": "outlines.likelihoods",
    "shape_priors": "trained.priors",
    "trained_likelihoods": "trained.likelihoods",
    "region_priors": "regions.priors",
    "noises": "regions.noise",
    "objectives": "groupwise.objectives",
    "group_priors": "groupwise.families",
    "rho": "robust.rho",
    "samples": "samples",
    "warps": "warps",
}

__all__ = ["InputError", "__version__", *_HOMES, *_MODULES]


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        value = getattr(import_module(f".{_HOMES[name]}", __name__), name)
    elif name in _MODULES:
        value = import_module(f".{_MODULES[name]}", __name__)
    else:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    globals()[name] = value
    return value


def __dir__() -> list[str]:
    return sorted(__all__)
