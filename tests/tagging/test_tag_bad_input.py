"""Input that cannot work names its fault; input that can be tried gets a verdict; neither warns."""

import numpy as np
import pytest
from known_hearts import heart, tracked
from napari.layers import Image, Labels, Points, Shapes
from scipy.ndimage import gaussian_filter

import napari_robust_templates as rt

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

CINE, MASK, CENTRE = heart().cine.data, heart().myocardium, heart().centre
NOISE = np.random.default_rng(0).rayleigh(25, CINE.shape)
SQUARE = np.array([[20, 20], [20, 70], [70, 70], [70, 20]])


def changed(array, where, value):
    copy = array.astype(float)
    copy[where] = value
    return copy


def patch(*window):
    return changed(0 * MASK, window, 1)


def lazy(*shape):
    return np.broadcast_to(np.uint8(0), shape)


REFUSED = {
    "untagged": (lambda: {"cine": gaussian_filter(1.0 * CINE, (0, 4, 4)) + NOISE}, "no tags"),
    "noise": (lambda: {"cine": NOISE}, "no tags"),
    "noise, no mask": (lambda: {"cine": NOISE, "myocardium": None}, "no tags"),
    "constant": (lambda: {"cine": 0 * CINE + 5}, "no tags"),
    "constant, no mask": (lambda: {"cine": 0 * CINE, "myocardium": None}, "no tags"),
    "blank first frame": (lambda: {"cine": changed(CINE, 0, 0)}, "first frame"),
    "faint first frame": (lambda: {"cine": changed(CINE, 0, 1e-40 * CINE[0])}, "first frame"),
    "still, no mask": (lambda: {"cine": CINE[0] + NOISE, "myocardium": None}, "outline it"),
    "an image": (lambda: {"cine": CINE[0]}, "single frame"),
    "one frame": (lambda: {"cine": CINE[:1]}, "single frame"),
    "five axes": (lambda: {"cine": CINE[None, None]}, "frames, rows, columns"),
    "NaN": (lambda: {"cine": changed(CINE, (3, 4, 5), np.nan)}, "cine must be finite"),
    "infinity": (lambda: {"cine": changed(CINE, (0, 4, 5), np.inf)}, "cine must be finite"),
    "complex": (lambda: {"cine": 1j * CINE}, "real numbers"),
    "a path": (lambda: {"cine": "heart.dcm"}, "read_image"),
    "None": (lambda: {"cine": None}, "array or a layer"),
    "colour": (lambda: {"cine": Image(np.zeros((4, 32, 32, 3), np.uint8), rgb=True)}, "grey"),
    "tiny": (lambda: {"cine": CINE[:, :8, :8]}, "pixels a side"),
    "wide": (lambda: {"cine": lazy(4, 100, 50_000)}, "pixels a side"),
    "long": (lambda: {"cine": lazy(5000, 96, 96)}, "200 frames"),
    "huge": (lambda: {"cine": lazy(200, 2048, 2048)}, "values in a slice"),
    "no slices": (lambda: {"cine": lazy(0, 4, 96, 96)}, "slices"),
    "time last": (lambda: {"time_axis": 2}, "time_axis"),
    "lines alone": (lambda: {"cine": heart(lines=True).cine}, "one direction"),
    "lines twice": (lambda: dict.fromkeys(["cine", "second"], heart(lines=True).cine), "same way"),
    "short second": (lambda: {"second": CINE[1:]}, "second must have cine's shape"),
    "untagged second": (lambda: {"second": NOISE}, "second shows no tags"),
    "narrow mask": (lambda: {"myocardium": MASK[1:]}, "first frame's shape"),
    "deep mask": (lambda: {"myocardium": np.array([MASK] * 3)}, "first frame's shape"),
    "flat mask": (lambda: {"myocardium": MASK[0]}, "first frame's shape"),
    "narrow Labels": (
        lambda: {"cine": Image(CINE), "myocardium": Labels(1 * MASK[1:])},
        "first frame's shape",
    ),
    "empty mask": (lambda: {"myocardium": 0 * MASK}, "covers none"),
    "NaN mask": (lambda: {"myocardium": np.where(MASK, np.nan, 0)}, "myocardium must be finite"),
    "two labels": (lambda: {"myocardium": MASK + 1}, "one label"),
    "three pixels": (lambda: {"myocardium": patch(48, slice(28, 31))}, "myocardium must cover"),
    "one pixel": (lambda: {"myocardium": patch(48, 30)}, "myocardium must cover"),
    "no shapes": (lambda: {"myocardium": Shapes()}, "covers none"),
    "a line": (
        lambda: {"myocardium": Shapes(SQUARE[:2], shape_type="line")},
        "myocardium: shape 0 is a line",
    ),
    "later shapes": (lambda: {"myocardium": Shapes(np.insert(SQUARE, 0, 2, 1))}, "covers none"),
    "a sphere": (lambda: {"myocardium": rt.Template.sphere((9, 9, 9), 5)}, "2-D Template"),
    "far outline": (lambda: {"myocardium": rt.Template.circle((900, 900), 20)}, "covers none"),
    "points as wall": (lambda: {"myocardium": Points(SQUARE)}, "myocardium"),
    "zero spacing": (lambda: {"spacing": 0}, "spacing"),
    "three spacings": (lambda: {"spacing": (1, 1, 1)}, "spacing"),
    "spacing twice": (lambda: {"cine": heart().cine, "spacing": 2}, "has its own"),
    "few times": (lambda: {"frame_times": [0, 1]}, "8 rising times"),
    "falling times": (lambda: {"frame_times": -0.1}, "rising times"),
    "view": (lambda: {"view": "axial"}, "view"),
    "level": (lambda: {"level": "top"}, "level must be"),
    "two levels": (lambda: {"level": ["mid", "basal"]}, "level must be"),
    "prior": (lambda: {"prior": "smoothest"}, "prior"),
    "two centres": (lambda: {"centre": SQUARE[:2]}, "centre must be one point"),
    "centre outside": (lambda: {"centre": (48, 900)}, "centre: a position lies outside"),
    "insertion in the cavity": (lambda: {"rv_insertion": CENTRE}, "belongs on the wall"),
    "3-D insertion": (lambda: {"rv_insertion": (0, 30, 40)}, "two coordinates"),
    "no insertion": (lambda: {"rv_insertion": Points()}, "1 to 2 points"),
    "shapes as insertion": (lambda: {"rv_insertion": Shapes(SQUARE)}, "Points layer"),
    "short pin": (lambda: {"pinned": [1, 2, 3]}, "pinned must be rows"),
    "half a quad": (lambda: {"pinned": [1.5, 2, 30, 30]}, "whole"),
    "negative quad": (lambda: {"pinned": [-1, 2, 30, 30]}, "count from 0"),
    "no such quad": (lambda: {"pinned": [1e30, 2, 30, 30]}, "quads, counted from 0"),
    "no such frame": (lambda: {"pinned": [1, 8, 30, 30]}, "8 frames"),
    "pin outside": (lambda: {"pinned": [1, 2, 30, 300]}, "outside the image"),
    "NaN pin": (lambda: {"pinned": [1, 2, 30, np.nan]}, "pinned must be finite"),
}


@pytest.mark.parametrize("case", REFUSED)
def test_input_that_cannot_work_is_refused_by_name(case):
    arguments, message = REFUSED[case]
    with pytest.raises(rt.InputError, match=message):
        rt.track_tags(**{"cine": CINE, "myocardium": MASK} | arguments())


HOPELESS = {
    "tags only at first": lambda: {"cine": changed(CINE, slice(1, None), NOISE[1:] + 700)},
    "black after the first": lambda: {"cine": changed(CINE, slice(1, None), 0)},
    "a mask on air": lambda: {
        "cine": changed(CINE, np.s_[:, 66:, 66:], NOISE[:, 66:, 66:]),
        "myocardium": patch(*np.s_[72:92, 72:92]),
    },
    "a mask on padding": lambda: {
        "cine": changed(CINE, np.s_[:, 66:, 66:], 0),
        "myocardium": patch(*np.s_[72:92, 72:92]),
    },
    "a mask on blood": lambda: {"myocardium": np.hypot(*(np.indices(MASK.shape).T - CENTRE).T) < 11},
    "a pin across the heart": lambda: {"pinned": [0, 3, *(2 * CENTRE - tracked().positions[3, 0])]},
    "a pin in a corner": lambda: {"pinned": [0, 3, 95, 95]},
}


@pytest.mark.parametrize("case", HOPELESS)
def test_hopeless_input_is_not_called_ok(case):
    try:
        tracks = rt.track_tags(**{"cine": CINE, "myocardium": MASK} | HOPELESS[case]())
    except rt.InputError as error:
        assert "myocardium" in str(error) or "no tags" in str(error)
    else:
        assert not tracks.verdict.ok and not tracks.sample(20).verdict.ok
        assert np.isfinite(tracks.positions).all() and np.isfinite(tracks.table[["peak", "low", "high"]]).all(
            axis=None
        )


AWKWARD = {
    "two frames": lambda: {"cine": CINE[:2]},
    "identical frames": lambda: {"cine": CINE[[0, 0, 0]]},
    "one black frame": lambda: {"cine": changed(CINE, 4, 0)},
    "black and white": lambda: {"cine": CINE > 600},
    "a wall cut by the border": lambda: {"cine": CINE[:, :56], "myocardium": MASK[:56]},
    "everything as wall": lambda: {"cine": CINE[:3], "myocardium": MASK | True},
    "a straight wall": lambda: {
        "myocardium": patch(*np.s_[30:66, 24:38]),
        "view": "two_chamber",
        "rv_insertion": (30, 30),
    },
    "a pin in the first frame": lambda: {"pinned": [0, 0, *tracked().positions[0, 0]]},
    "one pin twice": lambda: {"pinned": [[0, 3, *tracked().positions[3, 0]]] * 2},
    "uneven times": lambda: {"frame_times": [0, 1e-6, 1, 2, 3, 4, 5, 500]},
}


@pytest.mark.parametrize("case", AWKWARD)
def test_awkward_input_gives_finite_measurements(case):
    tracks = rt.track_tags(**{"cine": CINE, "myocardium": MASK} | AWKWARD[case]())
    for result in (tracks, tracks.sample(20)):
        assert np.isfinite(result.displace(SQUARE)).all()
        assert np.isfinite(result.table[["peak", "low", "high"]]).all(axis=None)


@pytest.mark.parametrize("points", [[], [1, 2, 3], [[np.nan, 1]], np.zeros((2, 2, 2)), "wall", [1e200, 0]])
@pytest.mark.parametrize("measure", ["displace", "supported", "strain", "rotation", "segments"])
def test_bad_points_are_refused(measure, points):
    with pytest.raises(rt.InputError, match="points"):
        getattr(tracked(), measure)(points)
