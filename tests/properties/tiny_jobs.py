"""A tiny case of every public job. Each takes a `Change`, and gives its answers as if there had been none."""

from functools import cache
from typing import Any, NamedTuple

import numpy as np
from presentations import View
from scipy import ndimage

import napari_robust_templates as rt
from napari_robust_templates.samples.gels import gel_experiment

CASES = {}
FIELD, SOLID, SOLID_SPACING = (44, 52), (14, 22, 20), (1.5, 1.0, 1.25)
PLANE, SPACE = (256, 256), (256, 256, 256)  # where points lie
CENTRES = np.array([[14, 15], [27, 35]])
PROBES = np.array([[14, 18], [30, 22], [20, 34]])
EXACT = 1e-6  # the error of an answer in closed form
SAME = 0.02  # standard errors: room for rounding, and for where an iteration stops
REMESHED = 1.0  # the lattice, the order of a sweep or the random draws do not turn with the image
OVERLAPPING = 3.0  # a spot's error takes its background, and which neighbours it has, as known


class Answer(NamedTuple):
    values: Any
    errors: Any  # standard errors: the job's own, where it gives them
    rounding: float = 0.0  # of an image that comes back in the dtype that it went in


class Outcome(NamedTuple):
    view: View
    result: Any
    answers: dict  # name: the fields of an `Answer`


def case(turned=SAME):
    """`turned` is how many standard errors a flip or a permutation of the axes may move its answers."""

    def register(run):
        run.turned = turned
        CASES[run.__name__] = run
        return run

    return register


def grey(image):
    """Whole numbers from 0 to 255, so that arithmetic in a small integer type would overflow."""
    return np.rint(255 * (np.asarray(image, float) - np.min(image)) / np.ptp(image))


def noisy(image, noise=0.04):
    return grey(image + np.random.default_rng(0).normal(0, noise, image.shape))


def blob(shape, centre, radii, spacing=1.0):
    """A blurred, slanted ellipse or ellipsoid, which no flip maps to itself."""
    offsets = np.moveaxis(np.indices(shape), 0, -1) * spacing - centre
    offsets[..., 0] += 0.25 * offsets[..., -1]
    return 0.5 - 0.5 * np.tanh((np.linalg.norm(offsets / radii, axis=-1) - 1) * np.mean(radii))


def pair_of_blobs(shift=0.0):
    return blob(FIELD, CENTRES[0] + shift, (7, 8)), blob(FIELD, CENTRES[1] - shift, (9, 7))


def rough_labels():
    return sum(k * (part > 0.7) for k, part in enumerate(pair_of_blobs(0.6), 1))


def tabled(table, scales):
    """Rows of a table of measurements, over their scales."""
    return {
        name: (table.loc[name, "estimate"] / scale, table.loc[name, "sd"] / scale)
        for name, scale in scales.items()
    }


def columns(table, name, scale):
    """A column that has intervals, in order of size, since ids follow the scan lines."""
    table = table.sort_values(name)
    return table[name].to_numpy() / scale, (
        table[f"{name}_high"] - table[f"{name}_low"]
    ).to_numpy() / scale / 4


def outline_answers(view, fit):
    size = "area" if view.ndim == 2 else "volume"
    error = fit.uncertainty.mean() / view.unit
    vertices = view.plain_points(fit.vertices)
    corners = vertices[fit.cells]
    weights = abs(np.linalg.det(corners - vertices.mean(0)))  # of cones, so that the meshing cannot matter
    centre = (weights @ corners.sum(1) / weights.sum() + vertices.mean(0)) / (view.ndim + 1)
    return tabled(fit.table, {size: view.unit**view.ndim}) | {"centre": (centre, error)}


@case(REMESHED)
def outline(change):
    view = View(change, FIELD)
    start = rt.Template.circle(view.points([26, 34]), 7 * view.unit)
    fit = rt.fit_template(view.image(noisy(sum(pair_of_blobs()))), start, view.spacing)
    return Outcome(view, fit, outline_answers(view, fit))


@case(REMESHED)
def outline_from_a_mask_with_a_pin(change):
    view = View(change, FIELD)
    start = rt.Template.from_mask(view.mask(rough_labels() == 2), view.spacing)
    image, pins = view.image(noisy(sum(pair_of_blobs()))), view.points([[36, 35]])
    fit = rt.fit_template(image, start, view.spacing, pins=pins, psf_sigma=0.9 * view.unit)
    return Outcome(view, fit, outline_answers(view, fit))


@case(REMESHED)
def surface(change):
    view = View(change, SOLID, SOLID_SPACING)
    image = noisy(blob(SOLID, (10, 10, 12), (5.5, 6, 7), SOLID_SPACING))
    start = rt.Template.sphere(view.points([10, 11, 12]), 5.5 * view.unit)
    fit = rt.fit_template(view.image(image), start, view.spacing)
    return Outcome(view, fit, outline_answers(view, fit))


@case(REMESHED)
def outline_in_two_channels(change):
    view, inside = View(change, FIELD), sum(pair_of_blobs())
    image = view.image(np.array([noisy(inside), noisy(inside * (1 - inside))[::-1, ::-1]]))
    fit = rt.fit_template(
        image, rt.Template.circle(view.points([26, 34]), 7 * view.unit), view.spacing, channel_axis=0
    )
    return Outcome(view, fit, outline_answers(view, fit))


@case(REMESHED)
def superquadric(change):
    view = View(change, FIELD)
    start = rt.Template.superquadric(view.points([26, 34]), view.stored([7 * view.unit] * 2))
    fit = rt.fit_template(view.image(noisy(sum(pair_of_blobs()))), start, view.spacing)
    return Outcome(view, fit, outline_answers(view, fit))


def fibre(radius):
    along = np.linspace(11, 41, 100)
    offsets = np.moveaxis(np.indices(FIELD), 0, -1)[:, :, None] - np.c_[20 + 4 * np.sin(along / 12), along]
    return noisy(0.5 - 0.5 * np.tanh(np.linalg.norm(offsets, axis=-1).min(-1) - radius))


@case(REMESHED)
def tube(change):
    view = View(change, FIELD)
    start = rt.Template.tube(view.points([[23, 11], [23, 26], [19, 41]]), 4 * view.unit)
    fit = rt.fit_template(view.image(fibre(4)), start, view.spacing)
    return Outcome(view, fit, outline_answers(view, fit))


@case()
def open_curve(change):
    view = View(change, FIELD)
    start = rt.Template.open_curve(view.points([[23, 11], [22, 26], [19, 41]]))
    fit = rt.fit_template(view.image(fibre(1.5)), start, view.spacing)
    return Outcome(view, fit, landmark_answers(view, fit))


@case()
def landmark_set(change):
    view, places = View(change, FIELD), np.array([[10, 12], [12, 38], [33, 30], [28, 11], [20, 24]])
    image = noisy(sum(blob(FIELD, place, (1.5, 1.5)) for place in places + 0.3))
    start = rt.Template.from_landmarks(view.points(places + np.array([1, -1])))
    fit = rt.fit_template(view.image(image), start, view.spacing)
    return Outcome(view, fit, landmark_answers(view, fit))


@case(REMESHED)
def prior_draws(change):
    view = View(change, FIELD, free=True)
    template = rt.Template.from_polygon(view.points([[5, 6], [8, 30], [25, 34], [31, 15], [20, 4]]))
    draws = view.plain_points(rt.draw_from_prior(template, draws=40)[0])
    radii = np.sqrt(draws.var(1).sum(1))
    return Outcome(view, template, {"radius": (radii.mean(), 2 * radii.std() / np.sqrt(len(radii)))})


def object_answers(view, objects):
    return {
        "area": columns(objects.table, "area", view.unit**2),
        "pixels": (np.count_nonzero(view.plain_image(objects.labels)[..., :20, :26]), 3.0),
    }


@case(REMESHED)
def refined_labels(change):
    view = View(change, FIELD)
    objects = rt.refine_labels(
        view.image(noisy(sum(pair_of_blobs()))), view.mask(rough_labels()), view.spacing
    )
    summary = rt.summarise_objects(objects).loc[0, ["mean", "segmentation_sd"]] / view.unit**2
    return Outcome(view, objects, object_answers(view, objects) | {"summary": tuple(summary)})


@case(REMESHED)
def found_objects(change):
    view = View(change, FIELD)
    radii = view.stored(view.unit * np.array([5, 11]), change.dtype)
    objects = rt.find_objects(view.image(noisy(sum(pair_of_blobs()))), radii, None, view.spacing, draws=80)
    return Outcome(view, objects, object_answers(view, objects))


@case(REMESHED)
def followed_objects(change):
    view = View(change, FIELD)
    movie = view.image(noisy(np.array([sum(pair_of_blobs(shift)) for shift in (0, 0.7, 1.4)])))
    objects = rt.follow_objects(movie, view.mask(rough_labels() == 1), view.spacing, time_axis=0)
    return Outcome(view, objects, object_answers(view, objects))


@cache
def tracings():
    """Twelve landmarks of each of eight pears, to the nearest pixel; and their images."""
    rng, angles = np.random.default_rng(1), np.arange(12) * np.pi / 6
    offsets = np.moveaxis(np.indices(FIELD), 0, -1) - (22, 26)
    landmarks, images = [], []
    for size, stretch in zip(rng.uniform(12, 13.5, 8), rng.normal(0.15, 0.05, 8), strict=True):

        def radius(angle, size=size, stretch=stretch):
            return size * (1 - stretch * np.cos(2 * angle) + 0.12 * np.sin(3 * angle + 0.5))

        landmarks.append(np.rint(radius(angles)[:, None] * np.c_[np.cos(angles), np.sin(angles)] + (22, 26)))
        depth = radius(np.arctan2(offsets[..., 1], offsets[..., 0])) - np.linalg.norm(offsets, axis=-1)
        images.append(grey(np.tanh(depth) + rng.normal(0, 0.08, FIELD)))
    return np.array(landmarks), np.array(images)


def landmark_answers(view, fit):
    return {"landmarks": (view.plain_points(fit.vertices), fit.uncertainty.mean() / view.unit)}


@case(REMESHED)
def trained_on_landmarks(change):
    view, (landmarks, images) = View(change, FIELD), tracings()
    model = rt.train_model(view.points(landmarks[:3]), view.image(images[:3]), view.spacing, joins="closed")
    fit = rt.fit_template(view.image(images[-1]), model.template(view.points([21, 27])), view.spacing)
    return Outcome(view, fit, landmark_answers(view, fit))


@case(REMESHED)
def trained_on_masks(change):
    view = View(change, FIELD)
    model = rt.train_model(list(view.mask(tracings()[1][:3] > 128)), spacing=view.spacing)
    return Outcome(view, model, {"sizes": (model.table["size"].to_numpy() / view.unit, 0.1)})


@case()
def completed_shape(change):
    view, landmarks = View(change, FIELD, free=True), tracings()[0]
    known = np.where(np.arange(12)[:, None] % 2, np.nan, landmarks[-1])
    fit = rt.complete_shape(rt.train_model(view.points(landmarks[:-1]), joins="closed"), view.points(known))
    return Outcome(view, fit, landmark_answers(view, fit))


@case()
def shape_in_a_cloud(change):
    view, landmarks = View(change, FIELD, free=True), tracings()[0]
    cloud = np.vstack([landmarks[-1], np.rint((landmarks[-1] + np.roll(landmarks[-1], 1, 0)) / 2)])
    fit = rt.fit_points(rt.train_model(view.points(landmarks[:-1]), joins="closed"), view.points(cloud))
    return Outcome(view, fit, landmark_answers(view, fit))


@case()
def shape_coordinates(change):
    view = View(change, FIELD, free=True)
    found, coordinates = rt.procrustes(view.points(tracings()[0])), rt.bookstein(view.points(tracings()[0]))
    coordinates[..., 1] *= np.linalg.det(view.turn)  # a mirror image has the other hand
    values = {
        "distances": found.distances,
        "sizes": found.sizes / view.unit,
        "aligned": found.aligned @ view.turn.T,
        "bookstein": coordinates,
    }
    return Outcome(view, found, {name: (own, EXACT) for name, own in values.items()})


def bent_pairs(ndim, count=60):
    rng = np.random.default_rng(2)
    source = np.rint(rng.uniform(20, 235, (count, ndim)))
    return source, np.rint(source + 4 * np.sin(source[:, ::-1] / 60) + 3 + rng.normal(0, 0.5, source.shape))


@case()
def matched_points(change):
    view, (source, target) = View(change, PLANE, free=True), bent_pairs(2)
    match = rt.match_points(view.points(source[5:]), view.points(target[:-5]))
    moved = view.plain_map(match.warp, source[5:-5]), match.uncertainty.mean() / view.unit
    return Outcome(view, match, {"pairs": (match.pairs, EXACT), "moved": moved})


@case()
def matched_points_with_attributes(change):
    view, (source, target), rng = View(change, SPACE, free=True), bent_pairs(3), np.random.default_rng(6)
    sizes, ways = rng.integers(20, 230, 60), rng.normal(size=(60, 3))
    known = {
        "features": [view.values(sizes + rng.integers(-9, 9, 60)) for _ in range(2)],
        "directions": [view.stored((ways + rng.normal(0, 0.1, (60, 3))) @ view.turn) for _ in range(2)],
        "covariances": [view.stored(view.unit**2 * rng.uniform(0.1, 0.3, 60)) for _ in range(2)],
        "pinned": view.stored([[1, 1]], change.dtype),
    }
    match = rt.match_points(view.points(source), view.points(target), **known)
    moved = view.plain_map(match.warp, source), match.uncertainty.mean() / view.unit
    return Outcome(view, match, {"pairs": (match.pairs, EXACT), "moved": moved})


@case(REMESHED)
def fitted_warps(change):
    view, (source, target) = View(change, PLANE, free=True), bent_pairs(2, 20)
    pairs, answers = (view.points(source), view.points(target)), {}
    warps = {name: rt.warps.fit_warp(*pairs, name) for name in rt.warps.WarpPrior.members}
    for name, warp in (warps | {"linear": rt.warps.fit_linear(*pairs)}).items():
        answers[name] = view.plain_map(warp, source), 0.5  # the landmarks' noise
        answers[f"{name} inverse"] = view.plain_map(warp.inverse, target), 0.5
    return Outcome(view, warps, answers)


@case()
def warped_images(change):
    view, corners = View(change, FIELD), np.array([[0, 0], [40, 0], [0, 50]])
    warp = rt.warps.fit_linear(view.points(corners), view.points([[-3, -2], [45, -1], [-2, 54]]))
    image, labels = view.image(noisy(sum(pair_of_blobs()))), view.mask(rough_labels())
    answers = {}
    for order in (1, 3):
        moved = view.plain_image(warp.resample(image, spacing=view.spacing, order=order)).astype(float)
        # An integer image is cut where a spline overshoots.
        answers[f"order {order}"] = view.plain_values(moved).clip(0, 255), 0.1, 0.5
    moved = warp.resample(labels, spacing=view.spacing, labels=True)
    return Outcome(view, warp, answers | {"labels": (view.plain_image(moved), EXACT)})


@cache
def gels():
    return [grey(gel.data) for gel in gel_experiment(0, 1, 30, (96, 112)).gels]


@case(OVERLAPPING)
def detected_spots(change):
    view = View(change, gels()[0].shape)
    spots, scale = rt.detect_spots(view.image(gels()[0]), spacing=view.spacing), view.gain * view.unit**2
    answers = {
        "positions": (view.plain_points(spots.positions)[:8], spots.position_errors[:8].mean() / view.unit),
        "volumes": (spots.volumes[:8] / scale, spots.volume_errors[:8] / scale),
    }
    return Outcome(view, spots, answers)


@case(OVERLAPPING)
def matched_gels(change):
    view = View(change, gels()[0].shape)
    match = rt.match_gels(*map(view.image, gels()), spacing=view.spacing)
    answers = {
        "moved": (view.plain_map(match.warp, 2 * PROBES), match.matches[0].uncertainty.mean() / view.unit),
        "volumes": (match.volumes.to_numpy()[:5], match.volume_errors.to_numpy()[:5]),
    }
    return Outcome(view, match, answers)


@cache
def tagged_heart():
    gentle = {"snr": 40.0, "squeeze": 0.5, "late_contrast": 0.7, "cycle": 0.4}
    return rt.samples.tagged_heart(1, frames=4, side=72, radius=18.0, period=6.0, **gentle)


@case(REMESHED)
def tracked_tags(change):
    heart = tagged_heart()
    view, probes = View(change, heart.myocardium.shape), np.argwhere(heart.myocardium)[::50]
    tracks = rt.track_tags(view.image(grey(heart.cine.data)), view.mask(heart.myocardium), view.spacing)
    answers = {
        "moved": (view.plain_map(tracks.displace, probes), 0.1),
        "strain": (tracks.strain(view.points(probes)).circumferential, 0.01),
    }
    return Outcome(view, tracks, answers)


@cache
def beating_heart():
    return rt.samples.short_axis_cine(9, frames=2, pixel=2.5, slice_spacing=20.0)


@case(REMESHED)
def ventricle(change):
    heart = beating_heart()
    view = View(change, heart.scan.data.shape[-2:], 2.5)
    start = rt.Template.circle(view.points(heart.start.centre), heart.start.radius * view.unit)
    spacing = view.stored([20 * view.unit, *view.spacing])
    found = rt.measure_ventricle(view.image(grey(heart.scan.data)), start, spacing, time_axis=0, slice_axis=1)
    scales = {"end_diastolic_volume": view.unit**3, "ejection_fraction": 1}
    return Outcome(view, found, tabled(found.table, scales))


def region_answers(view, regions):
    size = "area" if view.ndim == 2 else "volume"
    return {
        size: columns(regions.table, size, view.unit**view.ndim),
        "blur": (regions.psf_sigma[np.argsort(view.order)] / view.unit, 0.1),
    }


@case(REMESHED)
def regions(change):
    view = View(change, FIELD)
    found = rt.segment_regions(view.image(noisy(sum(pair_of_blobs()))), spacing=view.spacing)
    return Outcome(view, found, region_answers(view, found))


@case(REMESHED)
def solid_regions(change):
    view = View(change, SOLID, SOLID_SPACING)
    image = noisy(blob(SOLID, (10, 10, 12), (4, 5, 6), SOLID_SPACING))
    found = rt.segment_regions(view.image(image), 0.9 * view.unit, view.spacing)
    return Outcome(view, found, region_answers(view, found))


@case(2 * REMESHED)  # it counts whole pixels, of two segmentations
def colocalised(change):
    view = View(change, FIELD)
    images = (view.image(noisy(sum(pair_of_blobs(shift)))) for shift in (0, 3))
    found = rt.colocalise(*(rt.segment_regions(x, 0.9 * view.unit, view.spacing).sample(200) for x in images))
    return Outcome(view, found, tabled(found.table, {"first_in_second_by_size": 1}))


@case()
def orientations(change):
    view, (rows, cols) = View(change, FIELD, (1.0, 1.25)), np.indices(FIELD)
    field = rt.orientation_field(view.image(noisy(np.sin(0.5 * rows + 0.3 * cols), 0.2)), None, view.spacing)
    ways = view.plain_image(np.moveaxis(field.directions @ view.turn.T, -1, 0))[:, 8:-8, 8:-8]
    return Outcome(view, field, {"directions": (np.tensordot(ways, ways, [(1, 2)] * 2) / ways[0].size, 0.01)})


@cache
def cells():
    return grey(np.array(rt.samples.deformed_cells(3, shape=(32, 36)).images))


@case(0.1)  # its errors come from random draws
def group(change):
    view = View(change, cells().shape[1:])
    masks = view.mask(np.indices(cells().shape)[1] > 0)
    found = rt.register_group(view.image(cells()), view.spacing, masks=masks, sweeps=12)
    moved = np.array([view.plain_map(warp, [[14, 16], [18, 22], [12, 20]]) for warp in found.warps])
    return Outcome(view, found, {"moved": (moved, found.table["uncertainty"].mean() / view.unit)})


def with_clutter(points, count):
    rng = np.random.default_rng(3)
    both = np.vstack([points + rng.normal(0, 1, points.shape), rng.uniform(0, 255, (count, points.shape[1]))])
    return np.rint(both)


def circle(centre, radius, count=40):
    angles = np.linspace(0, 2 * np.pi, count, endpoint=False)
    return centre + radius * np.c_[np.cos(angles), np.sin(angles)]


@case()
def regression(change):
    view, predictors = View(change, PLANE, free=True), bent_pairs(2)[0]
    rows = with_clutter(np.c_[predictors, predictors @ (0.6, -0.3) + 90], 15)
    fit = rt.regress(view.points(rows[:, :2]), view.values(rows[:, 2]))
    slopes = fit.coefficients[1:] @ view.turn.T, fit.table["sd"].to_numpy()[1:3].mean()
    answers = {
        "slopes": tuple(own * view.unit / view.gain for own in slopes),
        "inliers": (fit.inliers, EXACT),
    }
    return Outcome(view, fit, answers)


@case(REMESHED)
def primitive(change):
    view = View(change, PLANE, free=True)
    points = with_clutter(circle((120, 110), 70), 25)
    fit = rt.fit_primitive(
        view.points(points), "circle", sigma=view.stored(1 + np.arange(65) % 2, change.dtype)
    )
    return Outcome(view, fit, tabled(fit.table, {"radius": view.unit}) | {"inliers": (fit.inliers, EXACT)})


@case(REMESHED)
def transform(change):
    view, source = View(change, SPACE, free=True), bent_pairs(3, 40)[0]
    rows = with_clutter(np.hstack([source, 0.8 * source + 0.1 * source[:, ::-1] + 9]), 20)
    fit = rt.fit_transform(view.points(rows[:, :3]), view.points(rows[:, 3:]))
    moved = view.plain_map(fit.transform, source), fit.scale / view.unit / np.sqrt(10)
    return Outcome(view, fit, {"moved": moved, "inliers": (fit.inliers, EXACT)})


@case(REMESHED)
def structures(change):
    view = View(change, PLANE, free=True)
    points = with_clutter(np.vstack([circle((80, 90), 60), circle((170, 160), 45)]), 20)
    found = rt.find_structures(view.points(points), "circle")
    radii = np.array(sorted(tabled(fit.table, {"radius": view.unit})["radius"] for fit in found.fits))
    return Outcome(view, found, {"radii": tuple(radii.T)})


@case()
def edges(change):
    view = View(change, FIELD, (1.0, 1.25))
    found = rt.edge_points(view.image(noisy(sum(pair_of_blobs()))), spacing=view.spacing)
    return Outcome(view, found, {"points": (np.sort(view.plain_points(found), 0), 0.01)})


@case()
def scatter(change):
    view = View(change, SPACE, free=True)
    points = with_clutter(np.random.default_rng(4).normal(120, (5, 9, 14), (60, 3)), 15)
    found = rt.robust_scatter(view.points(points))
    covariance = view.turn @ found.covariance @ view.turn.T / view.unit**2
    return Outcome(
        view, found, {"centre": (view.plain_points(found.location), EXACT), "covariance": (covariance, EXACT)}
    )


@cache
def drifting():
    scene = ndimage.gaussian_filter(np.random.default_rng(5).normal(size=(60, 68)), 2)
    return noisy(np.array([ndimage.shift(scene, (0.8 * k, -1.3 * k))[8:-8, 8:-8] for k in range(3)]), 0.005)


@case(REMESHED)
def alignment(change):
    view = View(change, FIELD, (1.0, 1.25))
    found = rt.align_images(view.image(drifting()[0]), view.image(drifting()[2]), spacing=view.spacing)
    error = found.table["sd"].iloc[:2].mean() / view.unit
    return Outcome(view, found, {"moved": (view.plain_map(found.warp, PROBES), error)})


@case()
def drift(change):
    view = View(change, FIELD)
    stack = view.image(drifting())
    found = rt.correct_drift(stack, spacing=view.spacing)
    corrected = view.plain_values(view.plain_image(found.corrected(stack)).astype(float))[:, 5:-5, 5:-5]
    moved = [view.plain_map(warp, PROBES) for warp in found.warps]
    return Outcome(view, found, {"moved": (moved, 0.02), "corrected": (corrected, 0.1, 0.5)})
