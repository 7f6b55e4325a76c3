"""Heavily saturated images, on which the sampler's trajectories may diverge."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import phantoms
import pytest
from phantoms import BLOB, SIZE, fewest_hits, noisy, render

from napari_robust_templates import Template, fit_template

SETUP = """
import numpy as np
from phantoms import BLOB, SIZE, noisy, render
from napari_robust_templates import Template, fit_template
from napari_robust_templates.outlines.target import OutlineTarget

clean, start = render(BLOB, SIZE), Template.circle((33, 35), 14)
"""
SCRIPTS = {
    "saturated at half the contrast": """
for seed in (5, 13):
    posterior = fit_template(noisy(clean, 0.1, seed).clip(None, 0.5), start).sample(120, temperatures=1)
    assert np.isfinite(posterior.vertices).all()
""",
    **{
        f"{likelihood} at {far}": f"""
target = OutlineTarget(fit_template(noisy(clean), start, likelihood="{likelihood}").solved[1])
rng = np.random.default_rng(0)
far = target.evaluate(float("{far}") * rng.standard_normal((8, target.size)), target.first_labels(8, rng))
assert not (far.cost(1.0) < 1e6).any()
"""
        for likelihood in ("levels", "nearest_edge")
        for far in ("1e6", "nan")
    },
}


@pytest.mark.parametrize("name", SCRIPTS)
def test_a_diverging_trajectory_does_not_crash_the_process(name):
    command = [sys.executable, "-c", SETUP + SCRIPTS[name]]
    run = subprocess.run(command, cwd=Path(phantoms.__file__).parent, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr


def test_an_interval_that_passes_the_verdict_covers_the_truth():
    clean, start = render(BLOB, SIZE), Template.circle((33, 35), 14)
    fits = [fit_template(noisy(clean, 0.1, seed).clip(None, 0.3), start) for seed in range(20)]
    intervals = [fit.sample(120, temperatures=1).interval("area") for fit in fits if fit.verdict.ok]
    assert np.sum([low < BLOB.size < high for low, high in intervals]) >= fewest_hits(len(intervals), 0.95)
