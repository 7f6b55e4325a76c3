"""Requests that no machine could hold. As a script, it makes each under a memory cap, and prints the ends."""

import json
import resource
from functools import cache

import dask.array as da
import numpy as np
import tiny_jobs
import zarr
from presentations import Change

import napari_robust_templates as rt

SPARE_BYTES = 2**30
SIDE = 2**20
DISC, POINTS = rt.Template.circle((20, 20), 8), tiny_jobs.bent_pairs(2)[0]
SMALL = tiny_jobs.drifting()[0]

CONTAINERS = {
    "view": lambda *shape: np.broadcast_to(np.uint8(1), shape),
    "dask": lambda *shape: da.ones(shape, dtype=np.uint8, chunks=-1),
    "zarr": lambda *shape: zarr.create_array({}, shape=shape, dtype="uint8", fill_value=1),
}


@cache
def result(name):
    return tiny_jobs.CASES[name](Change()).result


@cache
def shape_model():
    return rt.train_model(tiny_jobs.tracings()[0], joins="closed")


@cache
def large_object():
    image = tiny_jobs.blob((26, 26, 26), (13, 13, 13), (8, 8, 8))
    return rt.refine_labels(tiny_jobs.noisy(image), image > 0.5)


@cache
def posterior_in_a_vast_image():
    image = zarr.create_array({}, shape=(SIDE, SIDE), chunks=(64, 64), dtype="uint8")
    image[:44, :52] = tiny_jobs.noisy(sum(tiny_jobs.pair_of_blobs()))
    return rt.fit_template(image, rt.Template.circle((14, 15), 6)).sample(20)


# Each takes a maker of arrays that claim any shape.
VAST_INPUTS = {
    "fit_template": lambda vast: rt.fit_template(vast(SIDE, SIDE), rt.Template.circle((5e5, 5e5), 1e5)),
    "fit_template pins": lambda vast: rt.fit_template(SMALL, DISC, pins=vast(SIDE**2, 2)),
    "fit_template list": lambda vast: rt.fit_template([vast(SIDE, 2**10)] * 2**10, DISC, plane={0: 0}),
    "Template.from_mask": lambda vast: rt.Template.from_mask(vast(SIDE, SIDE)),
    "Template.from_polygon": lambda vast: rt.Template.from_polygon(vast(SIDE**2, 2)),
    "Template.from_mesh": lambda vast: rt.Template.from_mesh(np.eye(4, 3), vast(SIDE**2, 3)),
    "Template.tube": lambda vast: rt.Template.tube(vast(SIDE**2, 3), 2),
    "refine_labels": lambda vast: rt.refine_labels(vast(SIDE, SIDE), vast(SIDE, SIDE)),
    "refine_labels frames": lambda vast: rt.refine_labels(*[vast(2**30, 32, 32)] * 2, time_axis=0),
    "find_objects": lambda vast: rt.find_objects(vast(SIDE, SIDE), (5, 10)),
    "follow_objects": lambda vast: rt.follow_objects(vast(2**30, 44, 52), DISC, time_axis=0),
    "train_model masks": lambda vast: rt.train_model([vast(SIDE, SIDE)] * 3),
    "train_model landmarks": lambda vast: rt.train_model([vast(SIDE**2, 2)] * 3),
    "train_model examples": lambda vast: rt.train_model(vast(SIDE**2, 12, 2)),
    "train_model images": lambda vast: rt.train_model(tiny_jobs.tracings()[0], vast(2**30, 44, 52)),
    "complete_shape": lambda vast: rt.complete_shape(shape_model(), vast(SIDE**2, 2)),
    "fit_points": lambda vast: rt.fit_points(shape_model(), vast(SIDE**2, 2)),
    "procrustes": lambda vast: rt.procrustes(vast(SIDE, SIDE, 2)),
    "bookstein": lambda vast: rt.bookstein([vast(SIDE**2 >> 10, 2)] * 2**10),
    "match_points": lambda vast: rt.match_points(vast(SIDE**2, 2), POINTS),
    "match_points features": lambda vast: rt.match_points(POINTS, POINTS, features=[vast(60, SIDE**2)] * 2),
    "match_gels": lambda vast: rt.match_gels(vast(SIDE, SIDE), vast(SIDE, SIDE)),
    "match_gels pinned": lambda vast: rt.match_gels(SMALL, SMALL, pinned=vast(SIDE**2, 2, 2)),
    "detect_spots": lambda vast: rt.detect_spots(vast(SIDE, SIDE)),
    "warps.fit_warp": lambda vast: rt.warps.fit_warp(vast(SIDE**2, 2), vast(SIDE**2, 2)),
    "warps.fit_linear": lambda vast: rt.warps.fit_linear(vast(SIDE**2, 2), vast(SIDE**2, 2)),
    "warp points": lambda vast: rt.warps.AffineWarp.identity(2)(vast(SIDE**2, 2)),
    "resample": lambda vast: rt.warps.AffineWarp.identity(2).resample(vast(SIDE, SIDE)),
    "resample like": lambda vast: rt.warps.AffineWarp.identity(2).resample(SMALL, like=vast(SIDE, SIDE)),
    "track_tags wall": lambda vast: rt.track_tags(tiny_jobs.drifting(), vast(SIDE, SIDE)),
    "track_tags": lambda vast: rt.track_tags(vast(2**18, 2048, 2048)),
    "track_tags points": lambda vast: result("tracked_tags").displace(vast(SIDE**2, 2)),
    "measure_ventricle": lambda vast: rt.measure_ventricle(vast(2**28, 64, 64), DISC, slice_axis=0),
    "segment_regions": lambda vast: rt.segment_regions(vast(SIDE, SIDE)),
    "segment_regions psf": lambda vast: rt.segment_regions(SMALL, psf=vast(SIDE, SIDE)),
    "orientation_field": lambda vast: rt.orientation_field(vast(SIDE, SIDE)),
    "register_group": lambda vast: rt.register_group([vast(SIDE, SIDE)] * 2),
    "register_group masks": lambda vast: rt.register_group([SMALL] * 2, masks=[vast(SIDE, SIDE)] * 2),
    "register_group labels": lambda vast: result("group").carry_labels(vast(SIDE, SIDE)),
    "register_group fit": lambda vast: result("group").model.fit(vast(SIDE, SIDE)),
    "regress": lambda vast: rt.regress(vast(SIDE**2, 2), vast(SIDE**2)),
    "fit_primitive": lambda vast: rt.fit_primitive(vast(SIDE, SIDE), "line"),
    "fit_transform": lambda vast: rt.fit_transform(vast(SIDE**2, 2), vast(SIDE**2, 2)),
    "find_structures": lambda vast: rt.find_structures(vast(SIDE**2, 2), "line"),
    "edge_points": lambda vast: rt.edge_points(vast(SIDE, SIDE)),
    "robust_scatter": lambda vast: rt.robust_scatter(vast(SIDE**2, 2)),
    "align_images": lambda vast: rt.align_images(vast(SIDE, SIDE), SMALL),
    "correct_drift": lambda vast: rt.correct_drift(vast(2, SIDE, SIDE)),
    "correct_drift frames": lambda vast: rt.correct_drift(vast(2**30, 32, 32)),
    "correct_drift channels": lambda vast: result("drift").corrected(vast(3, 44, 52, 2**28)),
}

SAMPLED = [
    "outline", "surface", "refined_labels", "trained_on_landmarks", "matched_points", "matched_gels",
    "tracked_tags", "ventricle", "regions", "group", "primitive", "alignment",
]  # fmt: skip
OTHER_REQUESTS = {f"{name}.sample": lambda name=name: result(name).sample(10**12) for name in SAMPLED} | {
    "a million surfaces": lambda: result("surface").sample(10**6),
    "draw_from_prior": lambda: rt.draw_from_prior(rt.Template.sphere((0, 0, 0), 1), draws=10**6),
    "many of a large object": lambda: large_object().sample(10**5),
    "landmarks of a warp": lambda: rt.warps.fit_warp(*[np.tile(POINTS, (20_000, 1))] * 2),
    "a model's draws": lambda: shape_model().draw(10**12),
    "a census's draws": lambda: rt.find_objects(SMALL, (5, 10), draws=10**12),
    "a vast image's mask": lambda: posterior_in_a_vast_image().fit.mask(),
    "a vast image's probability": lambda: posterior_in_a_vast_image().probability(),
}


def ending(request, *arguments):
    try:
        request(*arguments)
    except Exception as error:
        return f"{type(error).__name__}: {error}"
    return "accepted"


def cap_memory():
    with open("/proc/self/statm") as sizes:
        most = int(sizes.read().split()[0]) * resource.getpagesize() + SPARE_BYTES
    resource.setrlimit(resource.RLIMIT_AS, (most, most))


if __name__ == "__main__":
    # Threads and compilers reserve address space, so the honest work comes before the cap.
    for name in (*SAMPLED, "drift"):
        result(name)
    result("group").model, large_object(), posterior_in_a_vast_image()
    cap_memory()
    endings = {name: [ending(request)] for name, request in OTHER_REQUESTS.items()}
    for name, request in VAST_INPUTS.items():
        endings[name] = [ending(request, make) for make in CONTAINERS.values()]
    print(json.dumps(endings))
