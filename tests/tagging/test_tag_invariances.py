"""What must not change tracks or strain."""

import os
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from known_hearts import heart, rms, tracked, turning
from napari.layers import Image

import napari_robust_templates as rt

FEW = settings(max_examples=10)
POINTS = heart().midwall(24) + 0.01


def assert_same(tracks, place=lambda points: points, back=lambda points: points, pixels=2e-3, turn=1):
    """`place` takes the original's points to this image's world, and `back` undoes it."""
    points, original = place(POINTS), tracked()
    assert rms(back(tracks.displace(points)) - original.displace(POINTS)) < pixels
    for name in ("circumferential", "radial"):
        assert (
            abs(getattr(tracks.strain(points), name) - getattr(original.strain(POINTS), name)).mean() < pixels
        )
    assert abs(turn * tracks.rotation(points) - original.rotation(POINTS)).mean() < 20 * pixels


@FEW
@given(st.sampled_from(["u2", ">u2", "i2", "i4", "u8", "f4", ">f8"]), st.sampled_from("CF"), st.booleans())
def test_dtype_memory_order_and_write_protection(dtype, order, strided):
    data, mask = np.array(heart().cine.data, dtype, order=order), np.array(heart().myocardium, order=order)
    data = data.repeat(2, 2)[..., ::2] if strided else data
    data.flags.writeable = mask.flags.writeable = False
    assert_same(rt.track_tags(data, mask))


@FEW
@given(st.integers(-30, 30), st.floats(-1e5, 1e5))
def test_gain_and_offset(power, offset):
    assert_same(rt.track_tags((heart().cine.data + offset) * 10.0**power, heart().myocardium))


def test_integers_that_span_their_type():
    data = heart().cine.data
    wide = (data.astype(int) * (65535 // data.max()) - 32768).astype(np.int16)
    assert_same(rt.track_tags(wide, heart().myocardium))


@FEW
@given(st.floats(-9, 9), st.floats(-4, 4))
def test_units_of_length_and_time(length_power, time_power):
    size, truth = 10.0**length_power, heart()
    tracks = rt.track_tags(truth.cine.data, truth.myocardium, size, frame_times=10.0**time_power)
    assert_same(tracks, lambda points: size * points, lambda points: points / size)


@pytest.mark.parametrize("size", [1e-12, 1e12])
def test_the_table_scales_with_the_unit_of_length(size):
    truth, expected = heart(), tracked().table
    known = {"frame_times": truth.cine.frame_times, "rv_insertion": size * truth.rv_insertion}
    table = rt.track_tags(truth.cine.data, truth.myocardium, size, **known).table
    factors = np.where(table.measure == "displacement", size, 1)
    for column in ("peak", "low", "high"):
        np.testing.assert_allclose(table[column] / factors, expected[column], rtol=0.01)


@FEW
@given(st.floats(-180, 180), st.sampled_from([1, -1]), st.floats(0.1, 10), st.floats(-1e4, 1e4))
def test_a_layers_placement(degrees, flip, size, shift):
    matrix, affine = size * np.diag([flip, 1]) @ turning(degrees), np.eye(4)
    affine[1:3, 1:3], affine[1:3, 3] = matrix.T, shift
    tracks = rt.track_tags(Image(heart().cine.data, affine=affine), heart().myocardium)
    assert_same(
        tracks, lambda x: x @ matrix + shift, lambda x: (x - shift) @ np.linalg.inv(matrix), turn=flip
    )


@FEW
@given(st.sampled_from([1, -1]), st.sampled_from([1, -1]), st.booleans())
def test_flips_and_transposes(down, along, swap):
    truth, signs, order = heart(), np.array([down, along]), slice(None, None, -1 if swap else 1)

    def turned(image):
        image = image[..., ::down, ::along]
        return image.mT if swap else image

    def flipped(points):
        return 47.5 + signs * (points - 47.5)

    tracks = rt.track_tags(turned(truth.cine.data), turned(truth.myocardium))
    turn = down * along * (-1 if swap else 1)
    assert_same(tracks, lambda x: flipped(x)[..., order], lambda x: flipped(x[..., order]), 0.03, turn)


THREADED = """
import sys
import numpy as np
import napari_robust_templates as rt

tracks = rt.track_tags(np.load(sys.argv[1]))
np.savez(sys.argv[2], tracks.positions, tracks.table.low, tracks.sample(20).coefficients)
"""


def test_any_number_of_threads_gives_the_same_result(tmp_path):
    np.save(tmp_path / "cine.npy", heart().cine.data)
    threads = dict.fromkeys(["NUMBA_NUM_THREADS", "OPENBLAS_NUM_THREADS"], "1" if os.cpu_count() > 1 else "3")
    if os.environ.get("OPENBLAS_NUM_THREADS") == "1":  # as under xdist
        threads["OPENBLAS_NUM_THREADS"] = "2"
    tracks = rt.track_tags(heart().cine.data)
    command = [sys.executable, "-c", THREADED, tmp_path / "cine.npy", tmp_path / "other.npz"]
    subprocess.run(command, env=os.environ | threads, check=True)
    here = tracks.positions, tracks.table.low, tracks.sample(20).coefficients
    with np.load(tmp_path / "other.npz") as there:
        for mine, other in zip(here, there.values(), strict=True):
            np.testing.assert_array_equal(mine, other)
