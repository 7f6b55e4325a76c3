"""Many objects as layers and as figures."""

import numpy as np
import pytest
from napari.components import ViewerModel

import napari_robust_templates as rt
from napari_robust_templates.core.errors import InputError
from napari_robust_templates.io.napari_results import read_results, write_result
from napari_robust_templates.io.tables import with_context
from napari_robust_templates.layers import objects as object_layers
from napari_robust_templates.plots.objects import count_figure, curves_figure, overview_figure
from napari_robust_templates.plots.overviews import overview

BILLIONS = 5_000_000_000


@pytest.fixture(scope="module")
def field():
    return rt.samples.nuclei_field(6)


@pytest.fixture(scope="module")
def followed():
    colony = rt.samples.growing_colony(10, 2, disappearances=0)
    rough = np.where(colony.rough, colony.rough.astype(np.int64) + BILLIONS, 0)
    return rt.follow_objects(colony.image, rough, time_axis=0)


def by_role(layers):
    return {layer.name.split(" ", 1)[1]: layer for layer in layers}


def test_layers_lie_on_a_turned_image_and_hover_with_their_own_row(field):
    viewer = ViewerModel()
    image = viewer.add_image(field.image, scale=(0.5, 0.5), translate=(30, -12), rotate=25)
    result = rt.refine_labels(image, np.where(field.rough, field.rough.astype(np.int64) + BILLIONS, 0))
    layers = by_role(rt.show(result, viewer))
    labels, outlines = layers["labels"], layers["outlines"]
    assert not labels.editable and set(result.table) <= set(labels.features)
    for row in result.table.itertuples():
        centre = (row.centroid_y, row.centroid_x)
        assert labels.get_value(centre, world=True) == row.id
        assert f"id: {row.id}" in labels.get_status(centre, world=True)["value"]
    drawn = np.array([outlines.data_to_world(point) for point in outlines.data[:, 0]])
    true = np.vstack([piece.vertices for piece in result.pieces])
    assert np.allclose(np.sort(drawn, 0), np.sort(true, 0), atol=1e-3)


def test_doubt_is_orange_and_confidence_blue(field):
    rough = field.rough.copy()
    image = np.where(field.labels == 1, np.median(field.image), field.image)  # nothing is there
    result = rt.refine_labels(image, rough)
    labels = rt.show(result, ViewerModel())[-1]
    worst, best = (labels.get_color(int(result.review["id"].iloc[k])) for k in (0, -1))
    assert worst[0] > 0.8 > 0.2 > worst[2] and best[2] > 0.8 > 0.5 > best[0]
    assert with_context(result.table, result)["verdict"].tolist() == result.table["verdict"].tolist()


def test_features_follow_the_frame_and_tracks_hold_the_division(followed):
    viewer = ViewerModel()
    layers = by_role(rt.show(followed, viewer))
    for frame in (9, 0, 4):
        viewer.dims.set_point(0, frame)
        rows = followed.table.query("frame == @frame")
        assert layers["labels"].features["area"].tolist() == rows["area"].tolist()
    tracks = layers["tracks"]
    ids = dict(zip(tracks.data[:, 0].astype(int), tracks.features["id"], strict=True))
    assert {ids[own]: ids[mother] for own, (mother,) in tracks.graph.items()} == followed.parents != {}
    mother = next(iter(followed.parents.values()))
    assert by_role(rt.show(followed.reject(mother), viewer))["tracks"] is tracks and not tracks.graph


@pytest.mark.parametrize("axes", ["tcyx", "ctyx", "yxt", "ztyx"])
def test_any_order_of_axes(axes):
    colony = rt.samples.growing_colony(3, 1, divisions=0, disappearances=0)
    extra = next((name for name in "cz" if name in axes), None)
    data = np.stack([colony.image] * 2) if extra else colony.image
    own = (extra or "") + "tyx"
    viewer = ViewerModel()
    image = viewer.add_image(data.transpose([own.index(a) for a in axes]), axis_labels=tuple(axes), rgb=False)
    other = {"c": {"channel_axis": axes.find("c")}, "z": {"plane": {0: 1}}}.get(extra, {})
    result = rt.follow_objects(image, colony.rough, time_axis=axes.index("t"), **other)
    layers = by_role(rt.show(result, viewer))
    row = result.table.iloc[-1]
    place = {"t": 2, "c": 1, "z": 1, "y": row["centroid_y"], "x": row["centroid_x"]}
    labels = layers["labels"]
    index = np.rint(labels.world_to_data([place[a] for a in axes])).astype(int)
    assert labels.data[tuple(index)] == row["id"]
    assert ("tracks" in layers) == (axes != "yxt")


def test_only_the_least_certain_outlines_are_drawn_of_very_many(field, monkeypatch):
    result = rt.refine_labels(field.image, field.rough)
    monkeypatch.setattr(
        object_layers, "_MOST_CELLS_ON_VIEW", len(result.outline(result.review["id"].iloc[0])[1])
    )
    outlines = by_role(rt.show(result, ViewerModel()))["outlines"]
    assert np.allclose(outlines.features["confidence"], result.table["confidence"].min())


def test_no_objects_show_as_empty_labels(field):
    result = rt.refine_labels(field.image, 0 * field.rough)
    (labels,) = rt.show(result, ViewerModel())
    assert not labels.data.any() and overview(result, 0.95).loc["objects", "estimate"] == 0


def test_the_writer_and_the_reader_keep_the_edits(followed, tmp_path):
    edited = followed.reject(int(followed.ids[0]), 0)
    layers = rt.show(edited, ViewerModel())
    (path,) = write_result(str(tmp_path / "colony.npz"), [layer.as_layer_data_tuple() for layer in layers])
    data, settings, _ = read_results(path)[-1]
    assert np.array_equal(data, edited.labels)
    assert settings["metadata"]["result"].undo().table.equals(followed.table)


def test_figures(followed):
    (axes,) = curves_figure(followed, "perimeter").axes
    assert len(axes.collections) == len(axes.lines) == len(followed.ids)
    assert len(overview_figure(followed).axes) == 2
    with pytest.raises(InputError, match="find_objects"):
        count_figure(followed)
    with pytest.raises(InputError, match="there is no 99"):
        curves_figure(followed, ids=[followed.ids[0], 99])
