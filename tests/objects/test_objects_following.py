"""Following objects through movies whose truth is known."""

from functools import cache

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from known_fields import (
    RADIUS,
    assert_same_outlines,
    centroids,
    covered,
    deepest_overlap,
    dices,
    disc_labels,
    fewest_hits,
    movie_of,
)
from napari.layers import Image

import napari_robust_templates as rt

SHAPE, FRAMES = (64, 96), np.arange(8)
PATHS = np.array([(18.3, 20.6), (45.2, 72.4)]) + FRAMES[:, None, None] * np.array([(0.4, 2.5), (-0.3, -2.0)])
MOVIE = movie_of(PATHS)
MOVIE.flags.writeable = False


def follow(movie, paths=PATHS, frame=0, **options):
    start = disc_labels(paths[frame] + 1, 8, SHAPE)
    return rt.follow_objects(movie, start, **{"time_axis": 0, "frame": frame} | options)


@cache
def followed():
    return follow(MOVIE)


@cache
def colony_and_result():
    colony = rt.samples.growing_colony(14, 5, blank=[3])
    return colony, rt.follow_objects(colony.image, colony.rough, time_axis=0)


def misses(result, paths=PATHS):
    table = result.table
    return np.linalg.norm(centroids(table) - paths[table["frame"], table["id"] - 1], axis=1)


def events(result):
    return list(result.events[["frame", "event", "id"]].itertuples(index=False, name=None))


def frames_of(result, label):
    return result.table.query("id == @label")["frame"].tolist()


@pytest.mark.parametrize("frame", [0, 4, -1])
def test_objects_are_followed_both_ways_from_any_frame(frame):
    result = follow(MOVIE, frame=frame)
    assert frames_of(result, 1) == frames_of(result, 2) == FRAMES.tolist()
    assert misses(result).max() < 0.15 and result.verdict.ok and not events(result)
    np.testing.assert_allclose(result.table["area"], np.pi * RADIUS**2, rtol=0.02)
    assert dices(result.labels, np.array([disc_labels(at, RADIUS, SHAPE) for at in PATHS])).min() > 0.98


@pytest.mark.parametrize(
    ("movie", "axes"),
    [
        (np.moveaxis(MOVIE, 0, -1), {"time_axis": -1}),
        (da.from_array(MOVIE, (1, 32, 32)), {}),
        (np.stack([0 * MOVIE, MOVIE], 1), {"channel_axis": 1, "channels": 1}),
        (np.stack([0 * MOVIE, MOVIE]), {"plane": {0: 1}, "time_axis": 1}),
        (MOVIE.astype(np.uint8), {"frame_times": 1e-4}),
    ],
    ids=["time last", "dask", "channel", "slice", "bytes and seconds"],
)
def test_how_the_movie_is_stored(movie, axes):
    result = follow(movie, **axes)
    assert_same_outlines(result, followed())
    assert result.labels.shape == (movie.shape if axes == {"time_axis": -1} else MOVIE.shape)


def test_a_layer_gives_the_times_and_the_lengths():
    layer = Image(MOVIE, scale=(5, -0.5, 0.5), translate=(60, 0, 10), units=("min", "um", "um"))
    table = follow(layer).table
    assert table["time"][:8].tolist() == (60 + 5 * FRAMES).tolist() and table["time_unit"][0] == "minute"
    np.testing.assert_allclose(
        centroids(table), centroids(followed().table) * (-0.5, 0.5) + (0, 10), atol=0.03
    )


def test_a_result_or_a_template_is_a_start():
    first = rt.refine_labels(MOVIE, disc_labels(PATHS[2], 8, SHAPE), time_axis=0, frame=2)
    for start in (first, rt.Template.circle(PATHS[2, 0], 7)):
        assert misses(rt.follow_objects(MOVIE, start, time_axis=0, frame=2)).max() < 0.15


def test_nothing_to_follow():
    result = rt.follow_objects(MOVIE, np.zeros(SHAPE, int), time_axis=0)
    assert result.table.empty and result.events.empty and result.labels.shape == MOVIE.shape
    assert list(result.table) == list(followed().table)


@pytest.mark.parametrize("motion", ["auto", "drift", "trend", "periodic"])
@pytest.mark.parametrize("count", [1, 2, 3])
def test_very_short_movies(count, motion):
    result = follow(MOVIE[:count], motion=motion)
    assert len(result.table) == 2 * count and misses(result).max() < 0.15


@pytest.mark.parametrize(
    "blank", [np.nan, 0.0, movie_of(PATHS[:1], 0.0, seed=1)[0]], ids=["NaN", "black", "background"]
)
def test_blank_frames_are_flagged_and_bridged(blank):
    movie = MOVIE.copy()
    movie[3:5] = blank
    result = follow(movie)
    table, bridged = result.table, result.table["frame"].isin([3, 4])
    assert events(result) == [(3, "blank", 0), (4, "blank", 0)] and "frames 3, 4" in str(result.verdict)
    assert len(table) == 16 and (table["ok"] == ~bridged).all() and misses(result).max() < 0.4
    assert table["mean_intensity"][bridged].isna().all()
    assert covered(table, "centroid_x", PATHS[..., 1].T.ravel())[bridged].all()
    assert set(result.review["frame"][:4]) == {3, 4} and set(np.unique(result.labels[3])) == {0, 1, 2}


def test_a_blank_last_frame_is_no_disappearance():
    movie = MOVIE.copy()
    movie[-1] = np.nan
    assert events(follow(movie)) == [(7, "blank", 0)]


def test_a_lone_objects_missing_frames_are_blank():
    movie = MOVIE.copy()
    movie[2:4] = np.nan
    result = follow(movie, PATHS[:, :1], gap=1)
    assert events(result) == [(2, "blank", 0), (3, "blank", 0)] and frames_of(result, 1) == FRAMES.tolist()


def test_a_sudden_dimming_of_everything_is_followed():
    result = follow(100 + (MOVIE - 100) * np.where(FRAMES < 2, 1, 0.2)[:, None, None])
    assert len(result.table) == 16 and misses(result).max() < 0.5


def test_a_jolt_of_the_stage_is_followed():
    paths = PATHS + (FRAMES >= 3)[:, None, None] * (0, 12)
    result = follow(movie_of(paths), paths)
    assert len(result.table) == 16 and misses(result, paths).max() < 0.2


def test_a_blank_first_frame_is_doubted():
    movie = MOVIE.copy()
    movie[0] = movie_of(PATHS[:1], 0.0)[0]
    result = follow(movie)
    assert not result.table.query("frame == 0")["ok"].any()
    assert (0, "blank", 0) in events(result) and "No object shows in frame 0" in str(result.verdict)
    assert misses(result)[result.table["ok"]].max(initial=0) < 0.3


def hidden(frames):
    radii = np.full((8, 2), RADIUS)
    radii[frames, 1] = 0
    return movie_of(PATHS, radii)


def test_one_object_that_blinks_is_bridged_unless_the_gap_is_too_long():
    result = follow(hidden([3, 4]))
    assert not events(result) and result.table.query("not ok")["frame"].tolist() == [3, 4]
    assert misses(result).max() < 0.4
    assert events(follow(hidden([3, 4]), gap=1)) == [(3, "disappearance", 2)]


def test_a_disappearance_ends_the_track():
    result = follow(hidden([5, 6, 7]))
    assert events(result) == [(5, "disappearance", 2)] and frames_of(result, 2) == [0, 1, 2, 3, 4]
    assert not (result.labels[5:] == 2).any() and frames_of(result, 1) == FRAMES.tolist()


def test_followed_backwards_it_is_an_appearance():
    result = follow(hidden([0, 1, 2]), frame=6)
    assert events(result) == [(3, "appearance", 2)] and frames_of(result, 2) == [3, 4, 5, 6, 7]


def test_leaving_the_image():
    paths = np.array([(18.3, 20.6), (45.2, 76.4)]) + np.arange(12)[:, None, None] * [(0, 1), (0, 4)]
    result = follow(movie_of(paths), paths)
    ((frame, event, label),) = events(result)
    assert (event, label) == ("left the image", 2) and 5 <= frame <= 8
    assert misses(result, paths)[~result.table["at_border"]].max() < 0.2


def test_identities_hold_when_two_pass_each_other_quickly():
    paths = np.array([(23.0, 14.0), (41.0, 82.0)]) + np.arange(10)[:, None, None] * [(0, 7), (0, -7)]
    result = follow(movie_of(paths), paths)
    assert len(result.table) == 20 and misses(result, paths).max() < 0.5 and not events(result)
    assert deepest_overlap(result, 5) < 0.25


def test_a_colonys_events_and_lineage():
    colony, result = colony_and_result()
    found = sorted(events(result), key=lambda event: event[1:])
    true = sorted(colony.events.itertuples(index=False, name=None), key=lambda event: event[1:])
    assert [event[1:] for event in found] == [event[1:] for event in true]
    assert all(abs(own[0] - other[0]) <= 1 for own, other in zip(found, true, strict=True))
    assert result.parents == colony.parents
    assert (
        result.table.groupby("id")["parent"].max().to_dict() == dict.fromkeys(range(1, 6), 0) | colony.parents
    )
    for daughter in colony.parents:
        true_ids = colony.labels[-1][result.labels[-1] == daughter]
        assert np.isin(true_ids, list(colony.parents)).mean() > 0.9


def test_a_colonys_sizes_and_places():
    colony, result = colony_and_result()
    rows = result.table.query("parent == 0").join(colony.truth, ["id", "frame"], "inner")
    assert len(rows) >= len(colony.truth.loc[1:5]) - 1
    assert np.median(abs(rows["area"] / rows["size"] - 1)) < 0.02
    assert np.hypot(rows["centroid_y"] - rows["y"], rows["centroid_x"] - rows["x"]).max() < 1.5
    for measure, truth in (("area", "size"), ("centroid_x", "x")):
        assert covered(rows, measure, rows[truth]).sum() >= fewest_hits(len(rows)), measure
    assert max(deepest_overlap(result, frame) for frame in range(14)) < 0.25


def test_divisions_can_be_switched_off():
    colony = rt.samples.growing_colony(8, 1, disappearances=0)
    assert rt.follow_objects(colony.image, colony.rough, time_axis=0).ids.tolist() == [1, 2, 3]
    assert rt.follow_objects(colony.image, colony.rough, time_axis=0, divisions=False).ids.tolist() == [1]


def test_a_daughter_of_the_largest_byte_gets_a_new_id():
    colony = rt.samples.growing_colony(8, 1, disappearances=0)
    result = rt.follow_objects(colony.image, (255 * colony.rough).astype(np.uint8), time_axis=0)
    assert np.unique(result.labels).tolist() == [0, 255, 256, 257]


def test_a_cycle_bridges_across_its_ends():
    radii = 11 + 3 * np.sin(2 * np.pi * np.arange(14) / 14)
    movie = movie_of(np.full((14, 1, 2), 23.4), radii[:, None], (48, 48))
    movie[[0, -1]] = np.nan
    start = rt.Template.circle((24, 24), 10)
    table = rt.follow_objects(movie, start, time_axis=0, frame=7, motion="periodic").table
    np.testing.assert_allclose(table["area"], np.pi * radii**2, rtol=0.06)
    assert covered(table, "area", np.pi * radii**2)[[0, -1]].all()


def test_a_trend_bridges_by_time_and_not_by_frame():
    times = np.array([0, 1, 2, 3, 3.3, 6, 7, 8])
    paths, radii = np.array([(30.3, 20.6)]) + times[:, None, None] * [(0, 2.0)], 8 * np.exp(0.04 * times)
    movie = movie_of(paths, radii[:, None])
    movie[4] = np.nan
    result = follow(movie, paths, motion="trend", frame_times=times)
    assert result.table["time"].tolist() == times.tolist() and misses(result, paths).max() < 0.2
    np.testing.assert_allclose(result.table["area"], np.pi * radii**2, rtol=0.025)


def test_smoothing_beats_separate_fits_in_noise():
    paths = PATHS[0] + np.arange(20)[:, None, None] * np.array([(0.1, 0.8), (0, -0.5)])
    movie = movie_of(paths, noise=0.4)
    apart = rt.refine_labels(movie, np.array([disc_labels(at, 8, SHAPE) for at in paths]), time_axis=0)
    together = follow(movie, paths)
    assert len(together.table) == 40 and misses(together, paths).mean() < 0.75 * misses(apart, paths).mean()
    errors = [abs(own.table["area"] - np.pi * RADIUS**2).mean() for own in (together, apart)]
    assert errors[0] < 0.75 * errors[1]
    assert covered(together.table, "centroid_x", paths[..., 1].T.ravel()).sum() >= fewest_hits(40)


def test_smoothing_keeps_a_sudden_change():
    radii = np.where(FRAMES < 4, 8.0, 10.5)
    table = follow(movie_of(PATHS[:, :1], radii[:, None]), PATHS[:, :1]).table
    np.testing.assert_allclose(table["area"], np.pi * radii**2, rtol=0.025)


@pytest.mark.parametrize("reference", ["background", "neighbours"])
def test_changed_pixels_show_camouflaged_objects(reference):
    scores = []
    for seed in range(3):
        colony = rt.samples.growing_colony(
            14, 2, 2, seed, speed=4.0, growth=0.0, divisions=0, disappearances=0, noise=0.03, camouflaged=True
        )
        result = rt.follow_objects(colony.image, colony.rough, time_axis=0, changed_pixels=reference)
        scores += list(dices(result.labels, colony.labels))
    # No wall shows between two that touch, and such a pair may be confused.
    assert np.median(scores) > 0.85 and min(scores) > 0.6
    assert list(result.table) == list(followed().table)
    assert result.table["mean_intensity"].median() == pytest.approx(np.median(colony.image), rel=0.15)


def test_volumes():
    colony = rt.samples.growing_colony(5, 2, 3, divisions=0, disappearances=0, blank=[2], radius=7.0)
    result = rt.follow_objects(colony.image, colony.rough, colony.spacing, time_axis=0)
    assert events(result) == [(2, "blank", 0)] and dices(result.labels, colony.labels).min() > 0.88
    np.testing.assert_allclose(centroids(result.table), colony.truth[["z", "y", "x"]], atol=0.7)
    assert covered(result.table, "volume", colony.truth["size"].to_numpy()).sum() >= fewest_hits(10)


def test_edits_of_one_frame_and_of_a_whole_track(tmp_path):
    point = PATHS[3, 0] + (0, 11)
    with pytest.raises(rt.InputError, match="frame is needed"):
        followed().pin(1, point)
    result = followed().pin(1, point, 3).refit(1, frame=5).reject(1, 6).reject(2)
    assert np.linalg.norm(result.outline(1, 3)[0] - point, axis=1).min() < 0.7
    assert frames_of(result, 1) == [0, 1, 2, 3, 4, 5, 7] and result.ids.tolist() == [1]
    loaded = rt.load(result.save(tmp_path / "tracks"))
    replayed = eval("result" + "".join(f".{edit}" for edit in loaded.edits), {"result": followed()})
    pd.testing.assert_frame_equal(replayed.table, result.table)
    pd.testing.assert_frame_equal(loaded.undo().undo().undo().undo().table, followed().table)


def test_a_rejected_mother_is_nobodys_parent_and_events_are_saved(tmp_path):
    colony, result = colony_and_result()
    pd.testing.assert_frame_equal(rt.load(result.save(tmp_path / "colony")).events, result.events)
    rest = result.reject(min(colony.parents.values()))
    assert "division" not in set(rest.events["event"]) and set(rest.table["parent"]) <= {0, *rest.ids}


def test_sampling_and_refitting_a_track_with_a_bridged_frame():
    movie = MOVIE[:5].copy()
    movie[2] = np.nan
    result = follow(movie, PATHS[:, :1])
    drawn = result.sample(80)
    assert drawn.values().shape == (5, 80) and misses(drawn).max() < 0.4
    assert drawn.probability().shape == drawn.region()[1].shape == movie.shape
    assert not drawn.probability()[2].any() and "bridged" in drawn.table["verdict"][2]
    # The region of an unseen outline lies round where it was bridged to.
    assert (drawn.region()[1][2] > 0).sum() < 1.5 * (drawn.labels[2] > 0).sum()
    assert misses(result.refit(1, frame=2)).max() < 0.4
