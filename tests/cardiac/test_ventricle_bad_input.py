"""Arguments that cannot work."""

import numpy as np
import pytest
from known_ventricles import heart, measure_still, still

import napari_robust_templates as rt


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"slice_axis": None}, "Name the others"),
        ({"time_axis": 0}, "must differ"),
        ({"slice_axis": 5}, "slice_axis"),
        ({"slice": 40}, "slice must be less"),
        ({"frame": 2}, "frame must be less"),
        ({"spacing": 1.5}, "three numbers"),
        ({"spacing": (0, 1, 1)}, "greater than zero"),
        ({"spacing": None}, "needs spacing"),
        ({"unit": "litres"}, "unit of length"),
        ({"slices": 3}, "first and the last"),
        ({"slices": (0, 2)}, "include the start"),
        ({"frame_times": [0, 1]}, "frame_times"),
        ({"pins": [(70, 70)]}, "pins must be"),
        ({"pins": [((70, 70), 0, 5, "middle")]}, "wall must be"),
        ({"pins": [((70, np.nan), 0, 5)]}, "finite"),
        ({"pins": [((7000, 70), 0, 5)]}, "far from"),
        ({"edge_doubt": -1}, "edge_doubt"),
        ({"start": (70, 70)}, "closed 2-D template"),
        ({"start": rt.Template.sphere((50, 70, 70), 20)}, "closed 2-D template"),
        ({"start": rt.Template.circle((700, 70), 20)}, "outside the image"),
        ({"start": rt.Template.circle((70, 70), 0.5)}, "radius"),
    ],
)
def test_arguments(arguments, message):
    with pytest.raises(rt.InputError, match=message):
        measure_still(heart().scan.data[0], **arguments)


@pytest.mark.parametrize(
    ("stack", "message"),
    [
        (np.zeros((5, 96, 96)), "blank"),
        (np.full((5, 96, 96), np.nan), "blank"),
        (np.zeros((0, 96, 96)), "planes"),
        (np.zeros((5, 96, 96), complex), "real numbers"),
        ("cine/", "not a path"),
    ],
)
def test_stacks(stack, message):
    with pytest.raises(rt.InputError, match=message):
        measure_still(stack)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda result: result.undo(), "no edit"),
        (lambda result: result.reject(99), "slice"),
        (lambda result: result.pin((1, 2, 3)), "row, column"),
        (lambda result: result.sample(5), "draws"),
        (lambda result: result.sample(10**9), "draws"),
        (lambda result: result.values("girth"), "measure must be"),
        (lambda result: result.table_at(95), "level"),
    ],
)
def test_methods(call, message):
    with pytest.raises(rt.InputError, match=message):
        call(still())
