"""Each feature's simulated input, at `scale` times its usual size, with its calls and its peer."""

from dataclasses import replace
from functools import partial
from itertools import product
from typing import Any

import numpy as np
from scipy import ndimage
from skimage import data as pictures

import napari_robust_templates as rt
from napari_robust_templates.samples.gels import gel_experiment
from tests.matching.scatter import scatter
from tests.outlines.phantoms import boundary_error

from .. import finding, fitting, geometry, objects, regions
from ..overlap import dice
from ..scenes import make_scene
from . import peers
from .case import Case

_SEED = 77


def _sides(array: np.ndarray) -> str:
    return " × ".join(f"{side:,}" for side in array.shape)


def _tried(peer: Any, *arguments: Any, over: Any) -> list[Any]:
    return [partial(peer, *arguments, *setting) for setting in product(*over)]


def _distance(truth: np.ndarray, answer: np.ndarray) -> float:
    return float(np.sqrt(((answer - truth) ** 2).sum(-1).mean()))


def _mismatch(truth: np.ndarray, labels: np.ndarray) -> float:
    return 1 - float(np.nanmean(objects.dice_by_id(labels, truth)))


def outline(scale: int, ndim: int = 2) -> Case:
    scene = make_scene("plain", ndim, _SEED, (30 if ndim == 2 else 12) * scale ** (1 / ndim))
    start = f"{scene.centre.round(1).tolist()}, {scene.radius:.1f}"
    snakes = _tried(fitting.snake, scene, over=((1, 2, 3.5), (0.1, 3), (False,))) if ndim == 2 else []
    return Case(
        f"Outline, {ndim}-D",
        _sides(scene.image),
        {"image": scene.image},
        f"rt.fit_template(image, rt.Template.{'circle' if ndim == 2 else 'sphere'}({start})).vertices",
        lambda vertices: boundary_error(vertices, scene.truth),
        "px",
        "Fit Template",
        "viewer.add_image(image)",
        f"widget.place({start})",
        f"fit-template image.tif --template {start.replace(' ', '').replace('[', '').replace(']', '')}",
        {"image.tif": "image"},
        "snake" if ndim == 2 else "Chan-Vese",
        snakes or _tried(fitting.morphological, scene, over=((1, 2), (False,))),
    )


def draws(scale: int) -> Case:
    """Its peer is in the `sampling` benchmark, which counts effective draws."""
    case = outline(scale)
    return replace(
        case,
        name="Outline and 1,000 draws",
        api=case.api.replace(".vertices", ".sample().vertices.mean(0)"),
        press=f"{case.press}; widget.sample()",
        command=f"{case.command} --sample 1000",
        peer_settings=(),
    )


def refining(scale: int) -> Case:
    field = rt.samples.nuclei_field(60 * scale, seed=_SEED)
    return Case(
        "Refine labels",
        f"{60 * scale} nuclei",
        {"image": field.image, "rough": field.rough},
        "rt.refine_labels(image, rough).labels",
        partial(_mismatch, field.labels),
        "1 − Dice",
        "Fit Template",
        "viewer.add_image(image); viewer.add_labels(rough); widget.mode.value = 'refine'",
        "widget.mode.page.start()",
        "refine-labels image.tif --labels rough.tif",
        {"image.tif": "image", "rough.tif": "rough"},
        "watershed",
        _tried(objects.seeded, field.image, field.rough, over=((0.7, 1.2), (0.3, 0.6), (2, 4))),
    )


def counting(scale: int) -> Case:
    field = rt.samples.nuclei_field(30 * scale, seed=_SEED)
    return Case(
        "Find objects",
        f"{30 * scale} nuclei",
        {"image": field.image},
        "rt.find_objects(image, (6, 16)).labels",
        lambda labels: 1 - finding.f1(np.array(finding.tally(labels, field.labels))),
        "1 − F1",
        "Fit Template",
        "viewer.add_image(image); widget.mode.value = 'find'\n"
        "for box, radius in zip(widget.mode.page.inputs.radii, (6, 16)): box.setValue(radius)",
        "widget.mode.page.start()",
        "find-objects image.tif --radii 6,16",
        {"image.tif": "image"},
        "Otsu, watershed",
        _tried(finding.peer, field.image, 10, over=((0.1, 0.2), (0.08, 0.16), (0.5, 0.75))),
    )


def following(scale: int) -> Case:
    colony = rt.samples.growing_colony(10, 4 * scale, seed=_SEED, divisions=0, disappearances=0)

    def flooded(*setting: Any) -> np.ndarray:
        labels = [colony.rough]
        for frame in colony.image:
            labels.append(objects.seeded(frame, labels[-1], *setting))
        return np.array(labels[1:])

    return Case(
        "Follow objects",
        f"{4 * scale} cells, 10 frames",
        {"movie": colony.image, "rough": colony.rough},
        "rt.follow_objects(movie, rough, time_axis=0).labels",
        partial(_mismatch, colony.labels),
        "1 − Dice",
        "Fit Template",
        "viewer.add_image(movie, axis_labels=tuple('tyx')); viewer.add_labels(rough)\n"
        "viewer.dims.set_current_step(0, 0); widget.mode.value = 'follow'",
        "widget.mode.page.start()",
        "follow-objects movie.tif --start rough.tif",
        {"movie.tif": "dict(data=movie, metadata={'axes': 'TYX'})", "rough.tif": "rough"},
        "watershed",
        _tried(flooded, over=((0.7, 1.2), (0.3, 0.6), (4,))),
    )


def ventricle(scale: int) -> Case:
    heart = rt.samples.short_axis_cine(_SEED, 6 * scale)
    steps, (row, column), radius = list(heart.scan.scale[1:]), heart.start.centre.tolist(), heart.start.radius
    stack, steps = np.asarray(heart.scan.data), np.array(steps).tolist()
    return Case(
        "Left ventricle",
        _sides(stack),
        {"stack": stack},
        f"rt.measure_ventricle(stack, rt.Template.circle({row, column}, {radius}), {steps}, "
        "time_axis=0, slice_axis=1).table.loc['ejection_fraction', 'estimate']",
        lambda fraction: abs(fraction - heart.ejection_fraction),
        "EF points",
        "Fit Template",
        f"viewer.add_image(stack, scale=[1, *{steps}], axis_labels=tuple('tzyx'), units=['s', *['mm'] * 3])\n"
        f"viewer.dims.current_step = 0, {stack.shape[1] // 2}, 0, 0; widget.mode.value = 'ventricle'",
        f"widget.mode.page.inputs.place({row, column}, {radius})",
        f"measure-ventricle stack.tif --start {row},{column},{radius} --unit mm "
        f"--spacing {','.join(map(str, steps))}",
        {"stack.tif": "dict(data=stack, metadata={'axes': 'TZYX'}, photometric='minisblack')"},
    )


def segmenting(scale: int) -> Case:
    side = round(256 * scale**0.5)
    fibres = rt.samples.blurred_fibres(seed=_SEED, count=round(7 * scale**0.5), shape=(side, side))
    return Case(
        "Segment regions",
        _sides(fibres.image),
        {"image": fibres.image},
        "rt.segment_regions(image).mask",
        lambda mask: 1 - dice(mask, fibres.mask),
        "1 − Dice",
        "Segment Regions",
        "viewer.add_image(image)",
        "widget.segment()",
        "segment-regions image.tif",
        {"image.tif": "image"},
        "deconvolution, Otsu",
        _tried(regions.deconvolved, fibres.image, 1.5, over=((1, 2), (5, 20))),
    )


def training(scale: int) -> Case:
    count = 6 * scale
    hearts = rt.samples.traced_examples("worm", count + 1, _SEED)
    shape = np.max([image.shape for image in hearts.images], 0)
    images, masks = (
        np.array([np.pad(own, [(0, extra) for extra in shape - own.shape], "edge") for own in arrays])
        for arrays in (hearts.images, hearts.masks)
    )
    files = {f"traced/{k}.tif": f"images[{k}]" for k in range(count)}
    return Case(
        "Train a model, and fit it",
        f"{count} tracings",
        {"images": images[:-1], "masks": masks[:-1], "unseen": images[-1]},
        f"rt.fit_template(unseen, rt.train_model(list(masks), list(images)).template("
        f"{hearts.centres[-1].tolist()})).mask()",
        lambda mask: 1 - dice(mask > 0, masks[-1] > 0),
        "1 − Dice",
        "Train Model",
        "viewer.add_image(images); viewer.add_labels(masks)",
        "widget.train()",
        "train-model traced",
        files | {f"traced/{k}_mask.tif": f"masks[{k}]" for k in range(count)},
    )


def matching(scale: int) -> Case:
    truth = scatter(round(1000 * scale / 0.9), 2, _SEED)
    return Case(
        "Match points",
        f"{1000 * scale:,} points",
        {"source": truth.source, "target": truth.target},
        "rt.match_points(source, target).pairs",
        lambda pairs: 1 - 2 * truth.right(pairs).sum() / (len(pairs) + len(truth.pairs)),
        "1 − F1",
        "Match Points",
        "viewer.add_points(source, size=0.3); viewer.add_points(target, size=0.3)",
        "widget.match()",
        "match-points source.csv --target target.csv",
        {"source.csv": "source", "target.csv": "target"},
        "rustcpd",
        _tried(peers.drifted_pairs, *truth.sets, over=((2, 50), (10, 40))),
    )


def gels(scale: int) -> Case:
    truth = gel_experiment(_SEED, 3, 250 * scale, (round(384 * scale**0.5), round(448 * scale**0.5)))
    stack, spots = np.array([gel.data for gel in truth.gels]), truth.positions[0]
    return Case(
        "Match gels",
        _sides(stack),
        {"gels": stack, "spots": spots},
        "rt.match_gels(list(gels)).warp(spots)",
        lambda moved: np.median(np.linalg.norm(moved - truth.positions[1], axis=1)),
        "px",
        "Match Gels",
        "for gel in gels: viewer.add_image(gel)",
        "widget.match()",
        "match-gels gels",
        {f"gels/{k}.tif": f"gels[{k}]" for k in range(len(stack))},
        "OpenCV DIS",
        _tried(lambda patch: peers.flowed(stack, spots, patch)[1], over=((8, 16, 32),)),
    )


def tags(scale: int) -> Case:
    length = scale**0.4
    heart = rt.samples.tagged_heart(
        _SEED, frames=round(20 * scale**0.2), side=round(160 * length), radius=30 * length
    )
    cine, points = np.asarray(heart.cine.data), heart.midwall(72)
    return Case(
        "Track tags",
        _sides(cine),
        {"cine": cine, "points": points},
        "rt.track_tags(cine).displace(points)",
        partial(_distance, heart.paths(points)),
        "px",
        "Track Tags",
        "viewer.add_image(cine, axis_labels=tuple('tyx'))",
        "widget.track()",
        "track-tags cine.tif",
        {"cine.tif": "dict(data=cine, metadata={'axes': 'TYX'})"},
        "OpenCV DIS",
        _tried(peers.flowed, cine, points, over=((6, 8, 12),)),
    )


def group(scale: int) -> Case:
    cells = rt.samples.deformed_cells(10 * scale, seed=_SEED)
    inside = (cells.labels > 0).mean(0) > 0.9

    def scatter_of_sources(places: np.ndarray) -> float:
        found = np.array(list(map(peers.sampled, cells.sources, places[:, inside], strict=True)))
        return _distance(found.mean(0), found)

    return Case(
        "Register a group",
        _sides(cells.images),
        {"images": cells.images, "grid": np.stack(np.indices(inside.shape), -1)},
        "[warp(grid) for warp in rt.register_group(list(images)).warps]",
        scatter_of_sources,
        "px",
        "Register Group",
        "viewer.add_image(images)",
        "widget.register()",
        "register-group cells",
        {f"cells/{k}.tif": f"images[{k}]" for k in range(len(cells.images))},
        "ITK demons",
        _tried(peers.demons_group, cells.images, over=((2, 4),)),
    )


def circle(scale: int) -> Case:
    points = geometry.round_points("circle", 500 * scale, 0.6, _SEED)
    return Case(
        "Fit a circle",
        f"{len(points):,} points",
        {"points": points},
        "np.hypot(*rt.fit_primitive(points, 'circle').coefficients[:2] - 50)",
        float,
        "px",
        "Robust Fit",
        "viewer.add_points(points, size=1); widget.model.setCurrentText('Circle')",
        "widget.fit()",
        "fit-primitive points.csv --kind circle",
        {"points.csv": "points"},
        "ransac",
        [partial(geometry.their_centre, "circle", points)],
    )


def aligning(scale: int) -> Case:
    side, rng = round(256 * scale**0.5), np.random.default_rng(_SEED)
    scene = ndimage.zoom(ndimage.gaussian_filter(pictures.camera() / 1, 1), (side + 40) / 512)
    matrix = np.eye(2, 3) + rng.normal(0, 3, (2, 3)) / [side, side, 1]
    moved = ndimage.affine_transform(scene, matrix[:, :2], matrix[:, 2] + 20, (side, side))
    source, target = (rng.normal(own, 3).astype(np.float32) for own in (moved, scene[20:-20, 20:-20]))
    corners = np.array([*product((0, side), (0, side), (1,))])
    return Case(
        "Align images",
        _sides(source),
        {"source": source, "target": target},
        "rt.align_images(source, target, 'affine').matrix[:2]",
        lambda found: _distance(corners @ matrix.T, corners @ found.T),
        "px",
        "Align Images",
        "viewer.add_image(source); viewer.add_image(target); widget.options.editors['kind'].value = 'affine'",
        "widget.align()",
        "align-images source.tif --target target.tif --kind affine",
        {"source.tif": "source", "target.tif": "target"},
        "OpenCV ECC",
        _tried(peers.enhanced_correlation, source, target, over=((1, 5),)),
    )


def drift(scale: int) -> Case:
    movie = rt.samples.drifting_stack(12, round(128 * scale**0.5), _SEED)
    return Case(
        "Correct drift",
        _sides(movie.stack),
        {"stack": movie.stack},
        "rt.correct_drift(stack, time_axis=0).table[['shift_y', 'shift_x']]",
        partial(_distance, -movie.shifts),
        "px",
        "Align Images",
        "viewer.add_image(stack, axis_labels=tuple('tyx')); widget.input.setCurrentIndex(1)",
        "widget.align()",
        "correct-drift stack.tif",
        {"stack.tif": "dict(data=stack, metadata={'axes': 'TYX'})"},
        "phase correlation",
        _tried(peers.correlated_shifts, movie.stack, over=(("phase", None),)),
    )


CASES = {"outline": outline, "surface": partial(outline, ndim=3)} | {
    make.__name__: make
    for make in (
        *(draws, refining, counting, following, ventricle, segmenting, training),
        *(matching, gels, tags, group, circle, aligning, drift),
    )
}
