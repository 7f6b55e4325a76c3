"""Input that cannot work raises an error that names the argument and the cause."""

import numpy as np
import pytest
from known_fields import CENTRES, IMAGE, ROUGH, SHAPE, plain

import napari_robust_templates as rt
from napari_robust_templates import InputError, Template

STACK = np.stack([IMAGE] * 3)
BAD_FIELDS = {
    "another shape": (
        {"labels": ROUGH[1:]},
        r"labels must have the image's shape, \(84, 124\); got \(83, 124",
    ),
    "transposed": ({"labels": ROUGH.T}, "labels must have the image's shape"),
    "unnamed axis": ({"image": STACK}, "labels must have .* channel_axis or time_axis"),
    "fractions": ({"labels": ROUGH / 4}, "labels must be whole numbers.*0.[257]"),
    "NaN": ({"labels": np.where(ROUGH, ROUGH, np.nan)}, "labels must be whole numbers.*nan"),
    "negative": ({"labels": ROUGH - 1}, "labels must be 0 for the background.*-1"),
    "beyond int64": ({"labels": ROUGH.astype("u8") << 61}, "labels must be 0 for the background"),
    "complex": ({"labels": ROUGH + 0j}, "labels must"),
    "text": ({"labels": ROUGH.astype(str)}, "labels must"),
    "file name": ({"labels": "labels.tif"}, "labels must be"),
    "none": ({"labels": None}, "labels must be"),
    "no pixels": ({"image": np.zeros((0, 5)), "labels": np.zeros((0, 5), int)}, "image"),
    "one row": ({"image": IMAGE[0], "labels": ROUGH[0]}, "image has 1 spatial"),
    "four axes": ({"image": STACK[None]}, "image has 4 spatial"),
    "constant image": ({"image": np.full(SHAPE, 7)}, "image is constant"),
    "all missing": ({"image": np.full(SHAPE, np.nan)}, "image has no data"),
    "spacing": ({"spacing": (1, 0)}, "spacing must be greater than zero"),
    "three spacings": ({"spacing": (1, 1, 1)}, "spacing must be one number or 2"),
    "prior": ({"prior": "smooth"}, "prior must be one of"),
    "three blurs": ({"psf_sigma": (1, 1, 1)}, "psf_sigma must be one number or 2"),
    "blur in other units": ({"psf_sigma": 250}, "psf_sigma is wider"),
    "not probabilities": ({"likelihood": "probability_map"}, "image must hold probab"),
    "one frame's labels": ({"image": STACK, "time_axis": 0}, "labels are of one frame.*follow_objects"),
    "late frame": ({"image": STACK, "time_axis": 0, "frame": 3}, "frame must be less than 3"),
    "frame without time": ({"frame": 1}, "frame: .* has no frames"),
    "no channel axis": ({"channels": 0}, "channels needs channel_axis"),
    "no such channel": ({"image": STACK, "channel_axis": 0, "channels": 5}, "channels must be less"),
    "no channels": ({"image": STACK, "channel_axis": 0, "channels": []}, "channels: choose at least one"),
    "axis named twice": ({"image": STACK, "channel_axis": 0, "time_axis": 0}, "axis 0 is named twice"),
    "plane": ({"image": STACK, "plane": 1}, "plane must map axes"),
    "sphere": ({"labels": Template.sphere((1, 20, 20), 8)}, "labels: each template must be closed, and 2-D"),
    "template outside": ({"labels": Template.circle((500, 20), 8)}, "outside the image"),
}
BAD_MOVIES = {
    "no time axis": ({"time_axis": None}, "time_axis is needed"),
    "late frame": ({"frame": 3}, "frame must be less than 3"),
    "another shape": ({"start": ROUGH[1:]}, "start must have the image's shape"),
    "fractions": ({"start": ROUGH / 4}, "must be whole numbers"),
    "motion": ({"motion": "cyclic"}, "motion must be one of .*'periodic'"),
    "changed pixels": ({"changed_pixels": "yes"}, "changed_pixels must be one of"),
    "two frames": ({"movie": STACK[:2], "changed_pixels": "background"}, "changed_pixels needs at least 3"),
    "gap": ({"gap": -1}, "gap must be"),
    "too few times": ({"frame_times": [0, 1]}, "frame_times must be .* 3 rising"),
    "falling times": ({"frame_times": [0, 2, 1]}, "frame_times must be .* rising"),
    "no interval": ({"frame_times": 0}, "frame_times must be"),
    "NaN times": ({"frame_times": [0, np.nan, 1]}, "frame_times must be finite"),
}
BAD_CALLS = {
    "unknown id": (lambda r: r.reject(99), "there is no 99"),
    "id as text": (lambda r: r.outline("1"), "id must be one whole number"),
    "several ids": (lambda r: r.reject([1, 2]), "id must be one whole number"),
    "rounded id": (lambda r: r.reject(2.0**53), "id must be one whole number"),
    "half a frame": (lambda r: r.reject(1, 0.5), "frame must be one whole number; got 0.5"),
    "unknown frame": (lambda r: r.outline(1, 4), "object 1 has no frame 4"),
    "far pin": (lambda r: r.pin(1, (70, 110)), "point must lie within"),
    "3-D pin": (lambda r: r.pin(1, (1, 2, 3)), "point must have 2 coordinates"),
    "NaN pin": (lambda r: r.pin(1, (np.nan, 3)), "point must be finite"),
    "far centre": (lambda r: r.refit(1, CENTRES[5]), "centre must lie within"),
    "negative radius": (lambda r: r.refit(1, radius=-3), "radius must be greater than zero"),
    "vast radius": (lambda r: r.refit(1, radius=900), "radius is far larger"),
    "nothing to undo": (lambda r: r.undo(), "no edit to undo"),
    "probability": (lambda r: r.probability(), "probability needs draws"),
    "region": (lambda r: r.region(), "region needs draws"),
    "level": (lambda r: r.table_at(95), "level must lie between 0 and 1"),
    "measure": (lambda r: r.values("volume"), "measure must be one of 'area'"),
    "draws": (lambda r: r.sample(5), "draws must be"),
    "seed": (lambda r: r.sample(seed=-1), "seed must be"),
}


@pytest.mark.parametrize("name", BAD_FIELDS)
def test_refining(name):
    arguments, message = BAD_FIELDS[name]
    with pytest.raises(InputError, match=message):
        rt.refine_labels(**{"image": IMAGE, "labels": ROUGH} | arguments)


@pytest.mark.parametrize("name", BAD_MOVIES)
def test_following(name):
    arguments, message = BAD_MOVIES[name]
    with pytest.raises(InputError, match=message):
        rt.follow_objects(**{"movie": STACK, "start": ROUGH, "time_axis": 0} | arguments)


@pytest.mark.parametrize("name", BAD_CALLS)
def test_using_a_result(name):
    call, message = BAD_CALLS[name]
    with pytest.raises(InputError, match=message):
        call(plain())
