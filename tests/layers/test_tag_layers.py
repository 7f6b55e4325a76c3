from dataclasses import replace

import numpy as np
import pytest
from napari.components import ViewerModel
from npe2 import PluginManager

import napari_robust_templates as rt
from napari_robust_templates.layers.groups import members
from napari_robust_templates.layers.tag_origins import anatomy_arguments
from napari_robust_templates.layers.tag_pins import dragged
from napari_robust_templates.tagging.inputs import Cine

SMALL = {"frames": 6, "side": 80, "radius": 20, "period": 6, "cycle": 0.4}
PLACED = {"scale": (0.04, 1.5, 1.25), "translate": (2, -30, 12), "units": ("s", "mm", "mm")}


@pytest.fixture(scope="module")
def heart():
    return rt.samples.tagged_heart(**SMALL)


def shown(result, viewer, **display):
    rt.show(result, viewer, **display)
    return members(viewer, "fit")


def test_layers_lie_on_a_scaled_and_shifted_cine_in_every_frame(heart):
    viewer = ViewerModel()
    cine = viewer.add_image(heart.cine.data, **PLACED)
    sliders = viewer.dims.range[0], viewer.layers.extent.units
    tracks = rt.track_tags(cine, heart.myocardium)
    layers = shown(tracks, viewer, measure="displacement")
    assert (viewer.dims.range[0], viewer.layers.extent.units) == sliders

    quads, last = layers["quads"], layers["quads"].features.frame == 5
    world = np.array([quads.data_to_world(point) for point in quads.data[last]])
    np.testing.assert_allclose(world, np.insert(tracks.positions[5], 0, 2.2, 1))
    rows = layers["tracks"].data
    assert len(rows) == tracks.alive.sum()
    assert {tuple(row) for row in rows[:, 1:]} <= {tuple(row) for row in quads.data}
    np.testing.assert_array_equal(layers["wall"].data[0], heart.myocardium)

    # The map is read where the true motion has taken the wall.
    start = heart.midwall(24)
    end = heart.paths(start)[5]
    places = [cine.data_to_world((5, *point)) for point in end]
    index = np.rint([layers["strain"].world_to_data(place) for place in places]).astype(int)
    values = layers["strain"].data[tuple(index.T)]
    np.testing.assert_allclose(values, np.linalg.norm((end - start) * (1.5, 1.25), axis=1), atol=0.6)

    # In the first frame, the grid runs along the dark tags.
    lines = layers["grid"].data[layers["grid"].data[:, 0, 0] == 0]
    middles = np.rint(lines[:, 0] + lines[:, 1] / 2).astype(int)
    centres = np.rint(quads.data[quads.features.frame == 0]).astype(int)
    assert cine.data[tuple(middles.T)].mean() < 0.6 * cine.data[tuple(centres.T)].mean()


def test_lost_tags_are_marked_and_have_no_value(heart):
    tracks, viewer = rt.track_tags(heart.cine, heart.myocardium), ViewerModel()
    lives = np.ones(tracks.alive.shape)
    lives[2], lives[4, :5] = 0, 0
    layers = shown(replace(tracks, alive_probability=lives), viewer)
    values, marks = layers["strain"].data, layers["unsupported"].data > 0
    assert np.isnan(values[2]).all() and np.isnan(values[marks]).all()
    assert marks[2].sum() > 0.9 * np.isfinite(values[1]).sum() and not marks[1].any()
    assert np.bincount(layers["dead quads"].data[:, 0].astype(int)).tolist() == [0, 0, lives.shape[1], 0, 5]
    assert 2 not in layers["grid"].data[:, 0, 0]
    ids, frames = layers["tracks"].data[:, :2].T
    assert (np.diff(frames)[np.diff(ids) == 0] == 1).all()  # no line bridges a gap


def test_another_measure_rescales_the_map_and_an_unseen_one_is_refused(heart):
    tracks, viewer = rt.track_tags(heart.cine, heart.myocardium), ViewerModel()
    layer = shown(tracks, viewer)["strain"]
    assert np.nanmean(layer.data[5]) < -0.1
    assert shown(tracks, viewer, measure="rotation")["strain"] is layer
    assert layer.contrast_limits[1] > 2
    with pytest.raises(rt.InputError, match="'circumferential', 'radial'"):
        rt.show(tracks, viewer, measure="longitudinal")


@pytest.mark.parametrize("time_axis", [0, 1])
def test_a_stack_shows_the_tracks_of_the_slice_on_view(time_axis):
    heart, viewer = rt.samples.tagged_heart(slices=2, **SMALL), ViewerModel()
    data = np.moveaxis(heart.cine.data, 0, time_axis)
    cine = viewer.add_image(data, scale=(3, 3, 2, 2), translate=(6, 6, 5, 0))
    stack = rt.track_tags(cine, heart.myocardium, time_axis=time_axis)
    layers = shown(stack, viewer)
    assert layers["wall"].data.shape == data.shape and not len(dragged(layers["quads"]))
    for number in (1, 0):
        viewer.dims.set_current_step(1 - time_axis, number)
        part, layer = stack.slices[number], layers["tracks"]
        assert len(layer.data) == part.alive.sum()
        quad = np.flatnonzero(part.alive[0])[0]
        np.testing.assert_allclose(layer.data_to_world(layer.data[0, 1:])[-2:], part.positions[0, quad])


def test_a_saved_posterior_reopens_with_its_sampled_tracks(heart, tmp_path):
    posterior, viewer = rt.track_tags(heart.cine, heart.myocardium).sample(24, chains=2), ViewerModel()
    PluginManager.instance().discover()
    layers = shown(posterior, viewer)
    assert len(layers["sampled tracks"].data) == 12 * len(layers["tracks"].data)
    (path,) = viewer.layers.save(str(tmp_path / "heart.npz"), plugin="napari-robust-templates")
    opened = ViewerModel().open(path, plugin="napari-robust-templates")
    assert [x.name for x in opened] == [f"heart {role}" for role in layers]
    np.testing.assert_allclose(opened[-1].data, layers["quads"].data)
    assert shown(posterior, viewer, draws="slider")["draws"].ndim == 4 and viewer.dims.nsteps[:2] == (12, 6)


def test_a_stacks_landmarks_are_recovered_when_only_one_slice_has_two():
    from napari.layers import Points

    heart = rt.samples.tagged_heart(frames=6, side=80, radius=20, period=6, cycle=0.4, slices=2)
    cine = Cine(heart.cine.data, None, 0, "cine")
    marks = Points([[0, 0, 20, 40], [0, 0, 50, 57], [0, 1, 20, 40]])
    given = {"rv_insertion": marks, "level": ["apical", "mid"]}
    first = rt.track_tags(cine.image, heart.myocardium, time_axis=0, **given)
    arguments = anatomy_arguments(first, cine)
    again = rt.track_tags(cine.image, heart.myocardium, time_axis=0, **arguments)
    assert "centre" not in arguments
    for a, b in zip(first.slices, again.slices, strict=True):
        np.testing.assert_array_equal(a.segments(a.positions[0]), b.segments(a.positions[0]))
