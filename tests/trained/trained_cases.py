"""Small training sets, and models that are trained on them only once."""

from functools import cache

import numpy as np

import napari_robust_templates as rt

TRAINING = {"heart": 8, "leaf": 10, "textured": 6, "worm": 16, "bean": 5}
UNSEEN = {"heart": 12, "leaf": 3, "textured": 3, "worm": 12, "bean": 3}  # the examples after those
PRIORS = ("pca", "normal", "clamped", "wavelet", "thin_plate", "fluid")


@cache
def examples(kind, tracer_error=True):
    return rt.samples.traced_examples(kind, TRAINING[kind] + UNSEEN[kind], tracer_error=tracer_error)


def training_set(kind):
    """Fresh lists of tracings and images."""
    made, count = examples(kind), TRAINING[kind]
    return list((made.masks or made.landmarks)[:count]), made.images[:count]


@cache
def model_of(kind):
    return rt.train_model(*training_set(kind), examples(kind).spacing)


def unseen(kind, number=0):
    """An image that was not trained on, a click near its object, and its tracing."""
    made, i = examples(kind), TRAINING[kind] + number
    return made.images[i], made.centres[i] + 2, (made.masks or made.landmarks)[i]


def fit_with(model, kind, number=0, **options):
    image, click, _ = unseen(kind, number)
    return rt.fit_template(image, model.template(click), examples(kind).spacing, **options)


@cache
def fit_of(kind, number=0):
    return fit_with(model_of(kind), kind, number)


def dice(a, b):
    return 2 * ((a > 0) & (b > 0)).sum() / ((a > 0).sum() + (b > 0).sum())


def apart(a, b):
    return np.linalg.norm(a - b, axis=-1)


def random_turn(rng, ndim):
    turn = np.linalg.qr(rng.normal(size=(ndim, ndim)))[0]
    turn[0] *= np.linalg.det(turn)
    return turn


def posed(shapes, rng):
    """Each turned, enlarged and shifted at random."""
    ndim = shapes.shape[2]
    return np.array([rng.uniform(5, 9) * s @ random_turn(rng, ndim) + rng.normal(0, 9, ndim) for s in shapes])


def comma(angles, weights=(0, 0, 0)):
    """Points on a closed curve with no symmetry, which has three modes."""
    modes = np.array([np.cos(2 * angles), np.sin(3 * angles), np.cos(4 * angles)])
    radii = (
        1
        + 0.3 * modes[0]
        + 0.2 * np.sin(3 * angles + 0.3)
        + 0.1 * np.sin(4 * angles)
        + np.dot(weights, modes)
    )
    return 30 * radii[:, None] * np.column_stack([np.cos(angles), np.sin(angles)]) + 60


def commas(count, seed=0, landmarks=16, noise=0.15):
    rng, angles = np.random.default_rng(seed), np.linspace(0, 2 * np.pi, landmarks, endpoint=False)
    return rng.normal([comma(angles, rng.normal(0, (0.06, 0.04, 0.03))) for _ in range(count)], noise)


@cache
def comma_model(prior="pca"):
    return rt.train_model(commas(30), prior=prior, joins="closed")
