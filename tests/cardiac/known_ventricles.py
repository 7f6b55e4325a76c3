"""One simulated heart and its measurement, shared by the tests."""

from dataclasses import replace
from functools import cache

import numpy as np

import napari_robust_templates as rt
from napari_robust_templates.samples.short_axis import short_axis_cine

SPACING = (10, 1.5, 1.5)
MEASURES = ["end_diastolic_volume", "end_systolic_volume", "ejection_fraction", "mass"]


@cache
def heart():
    return short_axis_cine(9, frames=6)


@cache
def measured():
    return rt.measure_ventricle(heart().scan, heart().start)


@cache
def still():
    """Of the first frame alone."""
    return measure_still(heart().scan.data[0])


def measure_still(data, start=None, **arguments):
    arguments = {"unit": "mm", "slice_axis": 0} | arguments
    return rt.measure_ventricle(data, start or heart().start, arguments.pop("spacing", SPACING), **arguments)


def measure_like(data, **arguments):
    return rt.measure_ventricle(replace(heart().scan, data=data), heart().start, **arguments)


def holds_truth(result, truth):
    table, values = result.table.loc[MEASURES], np.array([getattr(truth, name) for name in MEASURES])
    return bool(((table.low < values) & (values < table.high)).all())


def dice(first, second):
    return 2 * (first & second).sum() / (first.sum() + second.sum())
