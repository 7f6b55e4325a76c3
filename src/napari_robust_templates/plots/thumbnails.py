"""A small picture of any result on its image, drawn in an array: a figure takes longer than most fits."""

import io
from dataclasses import dataclass
from typing import Any

import numpy as np
from PIL import Image

from ..core.errors import Array
from ..core.images import layer_frame, pixels_of, settings_frame

SIDE = 420
_MOST_MARKS = 20_000
_LEFT_OUT = (
    "draws",
    "grid",
    "least squares",
    "confidence",
    "region",
    "unsupported",
    "landmark draws",
    "ellipses",
)
_PICTURES = ("aligned", "mean", "overlay", "image")  # results in themselves, unlike a map of probability
_DOT = np.argwhere(np.ones((3, 3))) - 1
_MAIN, _OTHER = (255, 214, 0), (0, 200, 255)


@dataclass(frozen=True)
class _Part:
    kind: str
    data: Any
    basis: Array  # world = data @ basis + origin
    origin: Array
    colour: tuple[int, int, int] = _OTHER

    @property
    def places(self) -> Array:
        """(marks, 2, ndim) in the world: each one's two ends, or a raster's corners."""
        if self.kind in ("image", "labels"):
            index = np.array([[np.zeros(len(self.basis)), self.data.shape[: len(self.basis)]]]) - 0.5
        else:
            index = self.data.cumsum(1) if self.kind == "vectors" else np.stack([self.data] * 2, 1)
        return np.asarray(index @ self.basis + self.origin)


def thumbnail(layers: list[Any], image: Any = None) -> bytes:
    """A JPEG of napari's layer tuples, in the plane that holds most of them; over `image`, if they fit it."""
    parts = [part for layer in layers if (part := _part(*layer))]
    marks = [part for part in parts if part.kind != "image"]
    ndim = len(parts[-1].basis) if parts else getattr(image, "ndim", 2)
    own = [part for part in parts if part.kind == "image"]
    ground = own[-1] if own else None
    if ground is None and getattr(image, "ndim", None) == ndim:
        ground = _Part("image", pixels_of(image), *layer_frame(image))
    marks = [part for part in marks if len(part.basis) == ndim]
    if not (bounded := [part.places.reshape(-1, ndim) for part in _or_ground(marks, ground)]):
        return b""
    low, high = _view(np.concatenate(bounded)[:, -2:], ground)
    step, plane = (high - low).max() / SIDE, _plane(marks, ground, ndim)
    rows, columns = (np.arange(a + step / 2, max(b, a + step), step) for a, b in zip(low, high, strict=True))
    pixels = np.zeros((len(rows), len(columns), 3), np.uint8)
    if ground is not None:
        pixels[:] = _grey(_sampled(ground, plane, rows, columns))
    for part in (
        part for part in marks if part.kind == "labels" and not any(o.kind == "vectors" for o in marks)
    ):
        ids = _sampled(part, plane, rows, columns)[..., 0]
        pixels[
            (np.diff(ids, axis=0, append=ids[-1:]) != 0) | (np.diff(ids, axis=1, append=ids[:, -1:]) != 0)
        ] = part.colour
    for part in (part for part in marks if part.kind != "labels"):
        places = part.places
        if ground is not None:  # with no image, all of them are projected
            reach = abs(part.basis.diagonal()[:-2]) * 0.501
            places = places[(abs(places[:, 0, :-2] - plane) <= reach).all(1)]
        ends = np.nan_to_num((places[:: len(places) // _MOST_MARKS + 1, :, -2:] - low) / step)
        dots = _along(ends) if part.kind == "vectors" else (ends[:, :1] + _DOT).reshape(-1, 2)
        pixels[*dots[((dots >= 0) & (dots < pixels.shape[:2])).all(1)].astype(int).T] = part.colour
    Image.fromarray(pixels).save(stream := io.BytesIO(), "JPEG", quality=80, subsampling=0)
    return stream.getvalue()


def _along(ends: Array) -> Array:
    """Points a pixel apart along (lines, 2, 2) ends."""
    ways = ends[:, 1] - ends[:, 0]
    counts = np.minimum(abs(ways).max(1, initial=0), 2 * SIDE).astype(int) + 2
    lines = np.repeat(np.arange(len(ends)), counts)
    shares = (np.arange(len(lines)) - (counts.cumsum() - counts)[lines]) / (counts[lines] - 1)
    return np.asarray(ends[lines, 0] + shares[:, None] * ways[lines])


def _part(data: Any, settings: dict[str, Any], kind: str) -> _Part | None:
    tag = settings["metadata"]["robust_templates"]
    shown = settings.get("visible", True) and tag.role not in _LEFT_OUT
    if not shown or kind not in ("labels", "vectors", "points", "image") or not data.shape[0]:
        return None
    if kind == "image" and tag.role not in _PICTURES:
        return None
    ndim = data.shape[-1] if kind in ("vectors", "points") else data.ndim - bool(settings.get("rgb"))
    drawn = (tag.main or tag.role in ("outlines", "model")) and tag.role not in ("weights", "structures")
    return _Part(kind, data, *settings_frame(settings, ndim), _MAIN if drawn else _OTHER)


def _or_ground(marks: list[_Part], ground: _Part | None) -> list[_Part]:
    return marks or ([] if ground is None else [ground])


def _view(places: Array, ground: _Part | None) -> tuple[Array, Array]:
    """The corners of the result with its surroundings, within the image."""
    low, high = np.nanmin(places, 0), np.nanmax(places, 0)
    margin = (0.05 if ground is None else 0.5) * (high - low).max() or 1.0
    low, high = low - margin, high + margin
    if ground is None:
        return low, high
    first, last = np.sort(ground.places[0, :, -2:], 0)
    within = np.maximum(low, first), np.minimum(high, last)
    return within if (within[1] > within[0]).all() and margin > 0.01 * (last - first).min() else (first, last)


def _plane(marks: list[_Part], ground: _Part | None, ndim: int) -> Array:
    """Along each axis but the last two: the middle one of the places that the marks have."""
    drawn = [part for part in marks if part.kind != "labels"] or _or_ground(marks, ground)
    places = np.concatenate([part.places.mean(1) for part in drawn])[:, :-2]
    plane = np.empty(ndim - 2)
    for axis in range(ndim - 2):
        plane[axis] = np.sort(places[:, axis])[len(places) // 2]
        places = places[places[:, axis] == plane[axis]]
    return plane


def _sampled(part: _Part, plane: Array, rows: Array, columns: Array) -> Array:
    """(rows, columns, colours) nearest pixels, and 0 beyond the raster. Only what shows is read."""
    shape, inverse = np.array(part.data.shape[: len(part.basis)]), np.linalg.inv(part.basis)
    start = (np.r_[plane, 0, 0] - part.origin) @ inverse
    index = [
        np.rint(start[k] + rows[:, None] * inverse[-2, k] + columns * inverse[-1, k]).astype(int)
        for k in (-2, -1)
    ]
    inside = (index[0] >= 0) & (index[0] < shape[-2]) & (index[1] >= 0) & (index[1] < shape[-1])
    index = [own.clip(0, size - 1) for own, size in zip(index, shape[-2:], strict=True)]
    stride = max(int(np.ptp(own)) for own in index) // (2 * SIDE) + 1
    fixed = np.rint(start[:-2]).astype(int).clip(0, shape[:-2] - 1).tolist()
    window = np.asarray(part.data[*fixed, *(slice(own.min(), own.max() + 1, stride) for own in index)])
    values = np.atleast_3d(window)[*((own - own.min()) // stride for own in index)][..., :3]
    return np.asarray(values * inside[..., None])


def _grey(values: Array) -> Array:
    values = np.nan_to_num(values.astype(np.float32), posinf=0, neginf=0)
    low, high = np.quantile(values[::3, ::3], [0.002, 0.998])
    return np.asarray((255 * (values - low) / (high - low or 1)).clip(0, 255))
