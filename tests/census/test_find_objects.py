"""A census and its outlines, in one call."""

import numpy as np
import pytest
from known_censuses import balls

import napari_robust_templates as rt
from napari_robust_templates.objects.finding import find_objects

CENTRES = np.array([(14, 15), (30, 40), (31, 52.5)])
IMAGE = balls((48, 68), CENTRES)


def test_found_objects_are_refined_tabulated_and_saved(tmp_path):
    found = find_objects(IMAGE, (2, 4.5), spacing=0.5, draws=80)
    assert [found.labels[int(y), int(x)] for y, x in CENTRES] == found.ids.tolist() == [1, 2, 3]
    assert found.table.area.to_numpy() == pytest.approx(np.pi * 9, rel=0.1)
    assert (found.table.existence > 0.9).all()
    assert rt.load(found.save(tmp_path / "found")).census.count_interval() == found.census.count_interval()


def test_only_the_chosen_frame_and_channels_are_searched():
    other = balls(IMAGE.shape, [(36, 14)])
    movie = np.array([[other, other], [other, IMAGE]])
    axes = {"time_axis": 0, "channel_axis": 1, "draws": 80}
    assert len(find_objects(movie, (4, 9), frame=1, channels=1, **axes).ids) == 3
    with pytest.raises(rt.InputError, match="frame is needed"):
        find_objects(movie, (4, 9), **axes)


def test_an_empty_field_gives_an_empty_table():
    found = find_objects(balls((48, 48), []), (4, 9), draws=80)
    assert found.table.empty and not found.labels.any()
