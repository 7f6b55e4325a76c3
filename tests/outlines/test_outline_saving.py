"""Saved fits and posteriors open again as the same results."""

import numpy as np
import pytest
from pandas.testing import assert_frame_equal
from phantoms import BALL, BLOB, SIZE, VOLUME, noisy, render

import napari_robust_templates as rt

START = rt.Template.circle((33, 35), 14)
IMAGE = noisy(render(BLOB, SIZE))
PINS = [(23.5, 18.0)]
CHOICES = {
    "prior": rt.priors.CyclicMRF(flat_top=1.0, order=1),
    "likelihood": rt.likelihoods.Levels(polarity="bright", local_levels=False),
    "rho": rt.rho.Cauchy(),
    "psf_sigma": (0.5, 0.55),
    "reach": 0.5,
}


def with_choices():
    counts = (1000 + 500 * np.stack([IMAGE, IMAGE[::-1, ::-1] * 0.01 + IMAGE], -1)).astype("u2")
    return rt.fit_template(
        counts, rt.Template.circle((16.5, 17.5), 7), 0.5, pins=PINS, channel_axis=-1, **CHOICES
    )


FITS = {
    "defaults": lambda: rt.fit_template(IMAGE, START),
    "choices": with_choices,
    "polygon": lambda: rt.fit_template(IMAGE, rt.Template.from_polygon(START.vertices[::32])),
    "no object": lambda: rt.fit_template(noisy(0 * IMAGE), START),
    "surface": lambda: rt.fit_template(noisy(render(BALL, VOLUME)), rt.Template.sphere((14, 15, 15), 7)),
}


@pytest.mark.parametrize("name", FITS)
def test_a_loaded_fit_is_the_same_and_samples_the_same_draws(tmp_path, name):
    fit = FITS[name]()
    loaded = rt.load(fit.save(tmp_path / "fit.npz"))
    assert type(loaded) is rt.OutlineFit
    for field in ("vertices", "cells", "weights", "psf_sigma", "uncertainty", "residuals"):
        np.testing.assert_array_equal(getattr(loaded, field), getattr(fit, field))
    assert (loaded.verdict, loaded.likelihood, loaded.options) == (fit.verdict, fit.likelihood, fit.options)
    np.testing.assert_array_equal(loaded.mask(), fit.mask())
    assert_frame_equal(loaded.table, fit.table)
    np.testing.assert_array_equal(loaded.sample(20, seed=2).vertices, fit.sample(20, seed=2).vertices)


def test_a_loaded_posterior_keeps_its_draws_options_pins_seed_and_version(tmp_path):
    posterior = with_choices().sample(60, seed=7, chains=3, temperatures=2)
    loaded = rt.load(posterior.save(tmp_path / "posterior.npz"))
    assert type(loaded) is rt.OutlinePosterior
    assert (loaded.seed, loaded.options.chains, loaded.options.temperatures) == (7, 3, 2)
    assert {name: getattr(loaded.fit.options, name) for name in CHOICES} == CHOICES
    assert loaded.version == loaded.fit.version == rt.__version__
    assert (loaded.verdict, loaded.diagnostics) == (posterior.verdict, posterior.diagnostics)
    np.testing.assert_array_equal(loaded.fit.pins, PINS)
    np.testing.assert_array_equal(loaded.vertices, posterior.vertices)
    np.testing.assert_array_equal(loaded.probability(), posterior.probability())
    np.testing.assert_array_equal(loaded.region(), posterior.region())
    assert_frame_equal(loaded.table, posterior.table)
    assert loaded.to_arviz()["posterior"].equals(posterior.to_arviz()["posterior"])
    np.testing.assert_array_equal(loaded.sample(60, 7, chains=3, temperatures=2).vertices, posterior.vertices)
