"""Simulated objects with known boundaries, and the rough start that a user would place on each."""

from dataclasses import dataclass
from typing import Any

import numpy as np

import napari_robust_templates as rt
from tests.outlines import phantoms

BLUR = 1.2


@dataclass(frozen=True)
class Scene:
    image: np.ndarray
    truth: Any
    centre: np.ndarray
    radius: float
    spacing: np.ndarray

    def fit(self) -> Any:
        ball = rt.Template.circle if self.image.ndim == 2 else rt.Template.sphere
        return rt.fit_template(self.image, ball(self.centre, self.radius), self.spacing)


def make_scene(kind: str, ndim: int, seed: int, radius: float | None = None) -> Scene:
    """`kind` is plain, faint, shaded, crowded, bitten, membrane or, in 3-D, thick slices."""
    rng = np.random.default_rng([seed, ndim])
    radius = radius or (rng.uniform(20, 45) if ndim == 2 else rng.uniform(10, 15))
    spacing = np.array([3.0 if kind == "thick slices" else 1.0, *[1.0] * (ndim - 1)])
    size = tuple(np.ceil((3.6 * radius + 12) / spacing).astype(int))
    centre = size * spacing / 2 + rng.uniform(-2, 2, ndim)
    if ndim == 2:
        waves = {k: (rng.normal(0, 0.25 / k**2), rng.uniform(0, 7)) for k in range(2, 9)}
        truth: Any = phantoms.Lobed(centre, radius, waves)
    else:
        truth = phantoms.Ellipsoid(centre, radius * rng.uniform(0.85, 1.15, 3), rng.uniform(0, 180))

    def drawn(shape: Any) -> np.ndarray:
        return phantoms.render(shape, size, BLUR * spacing, spacing, fine=2)

    def ball_beside(share: float, gap: float) -> np.ndarray:
        ray = rng.normal(size=ndim)
        ray /= np.linalg.norm(ray)
        line = centre + np.linspace(0.5, 1.6, 200)[:, None] * radius * ray
        edge = line[abs(truth.distance(line)).argmin()]
        return drawn(phantoms.Ellipsoid(edge + gap * ray, share * radius))

    light = 2 * drawn(phantoms.Membrane(truth)) if kind == "membrane" else drawn(truth)
    for _ in range(4 if kind == "crowded" else 0):
        light = light + 2 * ball_beside(0.3, 0.3 * radius + 1.5)
    if kind == "bitten":
        light = light * (1 - ball_beside(0.35, 0))
    photons = 15 + (5 if kind == "faint" else 50) * light
    if kind == "shaded":
        photons = photons * np.linspace(0.4, 1.8, size[-1])
    start = centre + rng.normal(0, 0.1 * radius, ndim), radius * rng.uniform(0.85, 1.15)
    return Scene(rng.poisson(photons).astype(np.uint16), truth, *start, spacing)
