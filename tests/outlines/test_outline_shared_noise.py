"""Channels count as separate evidence only as far as their noise is their own."""

import numpy as np
import pytest
from phantoms import BLOB, SIZE, noisy, render

from napari_robust_templates import Template, fit_template

START, CLEAN = Template.circle((33, 35), 14), render(BLOB, SIZE)
GREY = noisy(CLEAN, 0.2)


def spread(*channels):
    return fit_template(np.array(channels), START, channel_axis=0).uncertainty.mean()


def test_grey_saved_as_rgb_fits_as_the_grey_does():
    assert spread(GREY, GREY, GREY) == spread(GREY)


def test_nearly_equal_channels_count_as_one_and_independent_ones_as_three():
    assert spread(*(noisy(GREY, 0.02, seed) for seed in (1, 2, 3))) == pytest.approx(spread(GREY), rel=0.15)
    assert spread(*(noisy(CLEAN, 0.2, seed) for seed in (1, 2, 3))) < 0.75 * spread(GREY)
