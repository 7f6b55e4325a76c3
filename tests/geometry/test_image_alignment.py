import numpy as np
import pytest
from scipy import ndimage

import napari_robust_templates as rt


def _scene(shape, seed=0):
    noise = np.random.default_rng(seed).normal(size=shape)
    scene = sum(own / own.std() for own in (ndimage.gaussian_filter(noise, width) for width in (1.5, 5)))
    return 500 + 50 * scene


def _noisy(image, seed, noise=3):
    return image + np.random.default_rng(seed).normal(0, noise, image.shape)


def _moved(image, linear, shift):
    """What is at x goes to linear (x - middle) + middle + shift."""
    middle, back = (np.array(image.shape) - 1) / 2, np.linalg.inv(linear)
    return ndimage.affine_transform(image, back, middle - back @ (middle + shift), mode="reflect")


def _turn(degrees):
    cosine, sine = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    return np.array([[cosine, sine], [-sine, cosine]])


def test_lighting_a_highlight_and_a_moving_part(tmp_path):
    source, linear = _scene((140, 160)), 1.05 * _turn(8) + [[0, 0.03], [0, 0]]
    gain = np.linspace(0.6, 1.4, 160) * np.ones((140, 1))
    target = gain * _moved(source, linear, [6, -9]) + 40
    target[30:50, 40:60], target[80:120, 90:130] = 2000, target[70:110, 80:120]
    found = rt.load(rt.align_images(_noisy(source, 1), _noisy(target, 2)).save(tmp_path / "aligned"))
    assert found.verdict.ok
    np.testing.assert_allclose(found.matrix[:2, :2], linear, atol=1e-3)
    np.testing.assert_allclose(found.table.estimate[["shift_y", "shift_x"]], [6, -9], atol=0.05)
    assert abs(found.gain / gain - 1)[20:-20, 20:-20].max() < 0.1
    assert found.outliers[30:50, 40:60].all() and found.outliers[80:120, 90:130].mean() > 0.6
    assert found.outliers[55:75].mean() < 0.02


@pytest.mark.parametrize("degrees", [35, -110, 180])
def test_any_turn_is_found(degrees):
    source = _scene((96, 96))
    found = rt.align_images(source, _noisy(_moved(source, _turn(degrees), [3, 5]), 0), "rigid")
    assert found.verdict.ok and abs(found.matrix[:2, :2] - _turn(degrees)).max() < 2e-3


def test_volumes_with_their_spacing():
    source = _scene((20, 48, 48))
    found = rt.align_images(source, _moved(source, np.eye(3), [1.5, -4, 6]), "rigid", spacing=(2, 0.5, 0.5))
    np.testing.assert_allclose(found.table.estimate[:3], [3, -2, 3], atol=0.1)


def test_intervals_cover_in_heavy_noise():
    held = []
    for seed in range(25):
        source, shift = _scene((64, 64), seed), np.random.default_rng(seed).uniform(-4, 4, 2)
        table = rt.align_images(
            _noisy(source, 100 + seed, 25),
            _noisy(_moved(source, np.eye(2), shift), 200 + seed, 25),
            "translation",
        ).table
        held.append((table.low < shift) & (shift < table.high))
    assert np.mean(held) > 0.85 and table.sd.max() < 0.2


def test_unrelated_images_and_stripes_are_doubted():
    assert not rt.align_images(_scene((96, 96)), _scene((96, 96), 1), "rigid").verdict.ok
    stripes = _scene((1, 96)).repeat(96, 0)
    assert not rt.align_images(_noisy(stripes, 0), _noisy(stripes, 1), "translation").verdict.ok


def test_drift_is_taken_out_of_a_bleaching_stack_with_a_blank_frame(tmp_path):
    scene, path = _scene((80, 80)), np.outer(np.arange(8), [1.3, -2.1])
    stack = np.array(
        [_noisy(0.9**k * _moved(scene, np.eye(2), shift), k) for k, shift in enumerate(path)]
    ).astype(np.uint16)
    stack[4] = 0
    drift = rt.load(rt.correct_drift(stack).save(tmp_path / "drift"))
    ok, corrected = drift.table.ok, drift.corrected(stack)
    assert ok.tolist() == [k != 4 for k in range(8)] and ": 4." in str(drift.verdict)
    np.testing.assert_allclose(drift.table[ok][["shift_y", "shift_x"]], -path[ok], atol=0.05)
    assert corrected.dtype == np.uint16
    assert np.corrcoef(corrected[7, :60, 20:].ravel(), scene[:60, 20:].ravel())[0, 1] > 0.98


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: rt.align_images(np.ones((30, 30)), _scene((30, 30))), "source is constant"),
        (lambda: rt.align_images(_scene((30, 30)), _scene((9, 30, 30))), "2-D"),
        (lambda: rt.align_images(_scene((30, 30)), _scene((30, 30)), "bent"), "kind"),
        (lambda: rt.correct_drift(np.zeros((3, 30, 30))), "blank"),
    ],
)
def test_bad_input_names_its_cause(call, cause):
    with pytest.raises(rt.InputError, match=cause):
        call()


def test_a_colour_movie_and_its_labels_are_corrected():
    from napari.layers import Image

    frames = np.array([np.roll(_scene((48, 48)), 3 * k, 0) for k in range(3)]) / 4
    movie = Image(np.stack([frames] * 3, -1).astype(np.uint8), rgb=True)
    drift, labels = rt.correct_drift(movie), (frames > 125).astype(int)
    assert abs(np.diff(drift.corrected(movie)[:, 1:40, 1:-1].astype(int), axis=0)).max() <= 1
    assert (drift.corrected(labels, labels=True)[:, :40] == labels[0, :40]).all()


@pytest.mark.parametrize(("channel_axis", "time_axis"), [(0, 1), (1, 0), (3, 0)])
def test_labels_need_not_have_the_channels_that_were_measured(channel_axis, time_axis):
    frames = np.array([np.roll(_scene((48, 56)), 2 * k, 1) for k in range(3)])
    stack = np.stack([frames, 2 * frames], channel_axis)
    drift = rt.correct_drift(stack, channel_axis=channel_axis, time_axis=time_axis)
    steady = drift.corrected(7 * (frames > 500), labels=True)
    np.testing.assert_array_equal(steady[2, :, :50], steady[0, :, :50])
    assert drift.corrected(stack).shape == stack.shape
