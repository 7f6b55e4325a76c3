"""Effective draws a second, beside emcee on a simpler model that is told the levels, blur and noise."""

from collections.abc import Iterator

import emcee
import numpy as np
from arviz_stats.base import array_stats
from scipy.special import erfc

from tests.outlines.phantoms import pixel_centres

from .scenes import BLUR, Scene, make_scene
from .timing import duration, timed

_WAVES, _WALKERS, _STEPS = np.arange(-8, 9), 40, 4000


def _waves(angles: np.ndarray) -> np.ndarray:
    return np.cos(np.outer(angles, _WAVES) + (_WAVES < 0) * np.pi / 2)


def _ours(scene: Scene) -> np.ndarray:
    radii = np.linalg.norm(scene.fit().sample(1000).vertices - scene.truth.centre, axis=-1)
    return radii.T.reshape(-1, 4, 250)


def _emcee(scene: Scene) -> np.ndarray:
    """The radius as a Fourier series, on the pixels near the true edge, and started there."""
    places = pixel_centres(scene.image.shape)
    depth = scene.truth.distance(places)
    near = abs(depth) < 3
    y, x = (places[near] - scene.truth.centre).T
    radii, waves, counts = np.hypot(y, x), _waves(np.arctan2(y, x)), scene.image[near]
    variance = 15 + 25 * erfc(depth[near] / (BLUR * 2**0.5))

    def log_likelihood(series: np.ndarray) -> np.ndarray:
        photons = 15 + 25 * erfc((radii - series @ waves.T) / (BLUR * 2**0.5))
        return -((counts - photons) ** 2 / variance).sum(1) / 2

    start = np.linalg.lstsq(waves, radii - depth[near])[0]
    walkers = start + np.random.default_rng(0).normal(0, 0.03, (_WALKERS, len(start)))
    sampler = emcee.EnsembleSampler(_WALKERS, len(start), log_likelihood, vectorize=True)
    sampler.run_mcmc(emcee.State(walkers, random_state=np.random.RandomState(0).get_state()), _STEPS)
    return (sampler.get_chain(discard=_STEPS // 8, thin=10) @ _waves(np.linspace(0, 6, 24)).T).T


def rows() -> Iterator[dict[str, str]]:
    scenes = [make_scene("plain", 2, seed) for seed in range(4)]
    _ours(scenes[0])
    for name, sampler in (("Fit and sample", _ours), ("emcee", _emcee)):
        runs = [timed(sampler, scene) for scene in scenes]
        draws, seconds = np.mean([(array_stats.ess(radii).min(), took) for radii, took in runs], 0)
        yield {
            "Sampler": name,
            "Effective draws": f"{draws:.0f}",
            "Time": duration(seconds),
            "Each second": f"{draws / seconds:.0f}",
        }
