"""Each kind of result survives its file."""

import numpy as np
import pytest
from known_hearts import heart, sampled, tracked
from napari.layers import Image
from pandas.testing import assert_frame_equal

import napari_robust_templates as rt


def on_a_layer():
    layer = Image(heart().cine.data, scale=(40, 0.15, -1.2), units=("ms", "cm", "mm"))
    return rt.track_tags(layer, heart().myocardium, rho="huber")


KINDS = {
    "tracks": tracked,
    "tracks of a layer": on_a_layer,
    "posterior": sampled,
    "stack": lambda: rt.TagStack((*tracked(slices=3).slices, None), ("Slice 3: no wall.",)),
    "sampled stack": lambda: tracked(slices=3).sample(20),
}


@pytest.mark.parametrize("kind", KINDS)
def test_a_loaded_result_measures_the_same(kind, tmp_path):
    result = KINDS[kind]()
    loaded = rt.load(result.save(tmp_path / "heart"))
    assert type(loaded) is type(result) and loaded.verdict == result.verdict and repr(loaded) == repr(result)
    assert_frame_equal(loaded.table, result.table)
    before, after = (getattr(x, "slices", [x])[0] for x in (result, loaded))
    np.testing.assert_array_equal(after.positions, before.positions)
    np.testing.assert_array_equal(after.alive_probability, before.alive_probability)
    assert after.options == before.options


def test_loaded_tracks_give_the_same_draws(tmp_path):
    loaded = rt.load(tracked().save(tmp_path / "heart"))
    np.testing.assert_allclose(loaded.sample(20).coefficients, tracked().sample(20).coefficients, atol=1e-5)
