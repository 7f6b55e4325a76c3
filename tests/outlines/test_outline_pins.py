"""Points that the outline must pass through."""

import numpy as np
import pytest
from phantoms import BALL, DISC, SIZE, VOLUME, Ellipsoid, directions, distance_to_curve, noisy, render

from napari_robust_templates import Template, fit_template

START = Template.circle((33, 35), 14)
CLEAN = render(DISC, SIZE)


def worst_miss(pins, outlines, cells):
    return max(distance_to_curve(pins, outline, cells).max() for outline in outlines)


@pytest.mark.parametrize("offsets", [[-2], [0], [2], [1.5, -1.5, 1]], ids=str)
def test_the_fit_and_every_draw_pass_through_the_pins(offsets):
    pins = DISC.centre + np.add(15, offsets)[:, None] * directions(0.4 + 2 * np.arange(len(offsets)))
    fit = fit_template(noisy(CLEAN, 0.2), START, pins=pins)
    assert worst_miss(pins, [fit.vertices], fit.cells) < 0.1
    posterior = fit.sample(100)
    assert worst_miss(pins, posterior.vertices, posterior.cells) < 0.25
    assert np.median(abs(DISC.distance(fit.vertices))) < 0.2 + 0.1 * len(pins)


def test_a_pin_leads_the_outline_where_the_image_is_missing():
    image, pin = noisy(CLEAN), DISC.centre + np.array([18, 0])
    image[40:] = np.nan
    free, pinned = fit_template(image, START), fit_template(image, START, pins=pin)
    assert worst_miss(pin, [pinned.vertices], pinned.cells) < 0.1
    assert worst_miss(pin, [free.vertices], free.cells) > 2
    assert abs(DISC.distance(pinned.vertices[pinned.vertices[:, 0] < 35])).max() < 0.3


@pytest.mark.parametrize("radius", [12, 20])
def test_a_pin_chooses_between_two_edges(radius):
    image = noisy(sum(render(Ellipsoid(DISC.centre, r), SIZE) for r in (12, 20)))
    fit = fit_template(image, Template.circle(DISC.centre, 16), pins=DISC.centre + radius * directions(1.0))
    assert abs(Ellipsoid(DISC.centre, radius).distance(fit.vertices)).max() < 0.3


def test_pins_hold_with_no_object_at_all():
    pins = [(50, 35), (33, 24)]
    fit = fit_template(noisy(0 * CLEAN), START, pins=pins)
    assert worst_miss(pins, [fit.vertices], fit.cells) < 0.1
    assert worst_miss(pins, fit.sample(40).vertices, fit.cells) < 0.3


def test_a_surface_and_its_draws_pass_through_a_pin():
    way = np.array([2, 3, 6]) / 7
    pin = BALL.centre + 8 * way
    fit = fit_template(noisy(render(BALL, VOLUME), 0.2), Template.sphere((14, 15, 15), 7), pins=pin)
    for vertices in (fit.vertices, *fit.sample(20).vertices):
        # The pin as a sum of each triangle's corners, seen from the centre: on it, the shares add up to 1.
        shares = np.linalg.solve((vertices - BALL.centre)[fit.cells].mT, 8 * way)
        assert abs(8 / shares[shares.min(1).argmax()].sum() - 8) < 0.25
