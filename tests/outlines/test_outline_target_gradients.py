"""The gradients that drive the sampler, against finite differences of its costs."""

import numpy as np
import pytest
from phantoms import BALL, BLOB, SIZE, VOLUME, Membrane, noisy, render

from napari_robust_templates import Template, fit_template
from napari_robust_templates.outlines.target import OutlineTarget
from napari_robust_templates.shapes.priors import Matern

START = Template.circle((33, 35), 14)
CLEAN, LINE = render(BLOB, SIZE), 2 * render(Membrane(BLOB), SIZE)
IMAGE = noisy(CLEAN, 0.1)
CASES = {
    "levels": (IMAGE, {}),
    "ridge": (noisy(LINE, 0.1), {}),
    "photon noise": (np.random.default_rng(0).poisson(3 + 40 * CLEAN), {}),
    "pins": (IMAGE, {"pins": [(47, 36), (31, 22)]}),
    "flat top": (IMAGE, {"prior": Matern(flat_top=1.0)}),
    "channels": (noisy(np.stack([CLEAN, LINE, -CLEAN]), 0.1), {"channel_axis": 0}),
    "saturated": (IMAGE.clip(None, 0.8), {}),
    "clipped at the floor": (IMAGE.clip(0.1, None), {}),
    "missing pixels": (np.where(np.indices(SIZE)[0] > 42, np.nan, IMAGE), {}),
    "quadratic": (IMAGE, {"rho": "quadratic"}),
    "cauchy": (IMAGE, {"rho": "cauchy"}),
    "nearest edge": (IMAGE, {"likelihood": "nearest_edge"}),
    "conditioned edge": (IMAGE, {"likelihood": "conditioned_edge"}),
    "probability map": (IMAGE.clip(0, 1), {"likelihood": "probability_map"}),
    "surface": (noisy(render(BALL, VOLUME), 0.1), {"template": Template.sphere((14, 15, 15), 7)}),
}


def dispersed_states(name, count):
    """Round the mode, with a spread of spectra and a fifth of the patches hidden."""
    image, options = CASES[name]
    fit = fit_template(image, **{"template": START} | options)
    assert fit.supported > 0.5
    target, rng = OutlineTarget(fit.solved[1]), np.random.default_rng(0)
    labels = target.first_labels(count, rng)
    labels[:, 1:] *= rng.random(labels[:, 1:].shape) > 0.2
    return target, rng.standard_normal((count, target.size)), labels


@pytest.mark.parametrize("name", CASES)
def test_gradients_match_finite_differences(name):
    target, positions, labels = dispersed_states(name, 2)
    here, step = target.evaluate(positions, labels), 0.02
    steps = step * np.eye(target.size)
    for row, position in enumerate(positions):
        same = np.tile(labels[row], (target.size, 1))
        ahead, behind = target.evaluate(position + steps, same), target.evaluate(position - steps, same)
        for part, tolerance in (("prior", 0.005), ("data", 0.03)):
            slopes = (getattr(ahead, f"{part}_cost") - getattr(behind, f"{part}_cost")) / (2 * step)
            gradient = getattr(here, f"{part}_gradient")[row]
            assert np.linalg.norm(gradient - slopes) < tolerance * np.linalg.norm(slopes), part


@pytest.mark.parametrize("name", ["levels", "pins", "channels", "nearest edge"])
def test_after_a_jump_the_costs_and_gradients_are_those_of_the_new_labels(name):
    target, positions, labels = dispersed_states(name, 12)
    before = target.evaluate(positions, labels.copy())
    jumped = target.jump(before, np.geomspace(1, 0.05, 12), np.random.default_rng(1))
    assert (jumped.labels != labels).any()
    for kept, fresh in zip(jumped, target.evaluate(jumped.position, jumped.labels), strict=True):
        np.testing.assert_allclose(kept, fresh, rtol=1e-9, atol=1e-9)
