"""Simulated training sets: images of one kind of object, as a tracer would have marked them."""

from dataclasses import dataclass

import numpy as np

from ..core.errors import Array, InputError, whole_number
from .drawing import Canvas
from .specimens import KINDS, Kind, Specimen

# The tracer's errors, as standard deviations in physical units.
_WOBBLE, _WOBBLE_LENGTH = 0.3, 5.0  # smooth, along the edge
_OFFSET = 0.2  # of a whole wall, inwards or outwards
_CLICK = 0.4  # of each coordinate of a landmark


@dataclass(frozen=True, eq=False, repr=False)
class TracedExamples:
    """Coordinates are physical: index × `spacing`."""

    images: list[Array]  # of slightly different shapes
    masks: list[Array] | None  # 0 outside and 1 inside; for a heart, 1 in the cavity and 2 in the wall
    landmarks: Array | None  # (count, k, ndim)
    centres: Array  # (count, ndim) each true object's centroid; without masks, that of its true landmarks
    spacing: tuple[float, ...]

    def __repr__(self) -> str:
        marks = [name for name in ("masks", "landmarks") if getattr(self, name) is not None]
        return (
            f"<TracedExamples: {len(self.images)} {len(self.spacing)}-D images, with {' and '.join(marks)}>"
        )


def traced_examples(
    kind: str = "worm", count: int = 20, seed: int = 0, *, tracer_error: bool = True
) -> TracedExamples:
    """`count` images of a "worm", "hand", "heart", "textured" blob, "leaf" or, in 3-D, "bean".

    Example i depends only on `kind` and `seed`. With `tracer_error=False` the images are the same, and
    the masks and landmarks are the truth.
    """
    if not isinstance(kind, str) or kind not in KINDS:
        raise InputError(f"kind must be one of {', '.join(map(repr, KINDS))}; got {kind!r}.")
    count, seed = whole_number(count, "count", 1), whole_number(seed, "seed", 0)
    images, masks, landmarks, centres = [], [], [], []
    for index in range(count):
        canvas = _canvas(KINDS[kind], np.random.default_rng([seed, index, *kind.encode()]))
        specimen = KINDS[kind].draw(canvas)
        images.append(_photographed(specimen.light, KINDS[kind], canvas))
        centres.append(_centroid(specimen, canvas))
        if specimen.walls:
            masks.append(_traced(specimen.walls, canvas, tracer_error))
        if specimen.landmarks is not None:
            landmarks.append(canvas.rng.normal(specimen.landmarks, _CLICK * bool(tracer_error)))
    return TracedExamples(
        images,
        masks or None,
        np.array(landmarks) if landmarks else None,
        np.array(centres),
        KINDS[kind].spacing,
    )


def _canvas(kind: Kind, rng: np.random.Generator) -> Canvas:
    least, spacing = np.array(kind.shape), np.array(kind.spacing)
    shape = least + rng.integers(0, least // 12 + 2)
    middle = (shape - 1) * spacing * rng.uniform(0.47, 0.53, len(shape))
    return Canvas(tuple(shape.tolist()), spacing, middle, rng)


def _photographed(light: Array, kind: Kind, canvas: Canvas) -> Array:
    from scipy.ndimage import gaussian_filter

    rng = canvas.rng
    shaded = (0.3 + gaussian_filter(light, kind.blur / canvas.spacing)) * np.exp(0.08 * canvas.field(40))
    noisy = rng.normal(shaded, kind.noise * rng.uniform(0.7, 1.3))
    return np.asarray(100 * rng.lognormal(0, 0.4) * noisy + rng.uniform(20, 120), np.float32)


def _centroid(specimen: Specimen, canvas: Canvas) -> Array:
    if specimen.walls:
        return np.asarray(np.argwhere(specimen.walls[-1] < 0).mean(0) * canvas.spacing)
    return np.asarray(np.mean(np.asarray(specimen.landmarks), 0))


def _traced(walls: tuple[Array, ...], canvas: Canvas, tracer_error: bool) -> Array:
    from scipy.ndimage import binary_fill_holes

    mask = np.zeros(canvas.shape, np.uint8)
    for label, wall in reversed(list(enumerate(walls, 1))):
        if tracer_error:
            wall = wall + _WOBBLE * canvas.field(_WOBBLE_LENGTH) + canvas.rng.normal(0, _OFFSET)
        # A narrow gap, as between two fingers, can close round a pixel or two.
        mask[binary_fill_holes(wall < 0) if wall.ndim == 2 else wall < 0] = label
    return mask
