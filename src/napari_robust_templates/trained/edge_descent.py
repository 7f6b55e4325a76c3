"""Draw a trained shape onto untrained edges or ridges, from coarse to fine."""

from functools import partial

import numpy as np

from ..core.errors import Array
from ..core.pixels import offsets_within
from ..robust.rho import Rho
from ..robust.scale import robust_scale
from ..shapes.mesh import diffuse
from ..shapes.template import size_of
from .features import STEP, Feature, Measured, Sites, contrast_filter, measure
from .figure import Figure
from .frames import carried_frames
from .picture import Picture
from .pinning import pinned
from .solver import Sightings, Solver

_REACH, _TAPS = 5, 3  # samples searched each way, and each side of the filter's middle
_FAR_COST = 0.5  # at the reach, where a clear edge scores 1
_SHARED = 2.5  # samples along the outline that make the same mistake
_LEAST_SPREAD = 0.04  # widths


class EdgeDescent:
    """`signs` are the walls' polarities. Vertices that no cell joins are left to the prior."""

    def __init__(
        self,
        picture: Picture,
        feature: Feature,
        signs: Array,
        figure: Figure,
        solver: Solver,
        rho: Rho,
        pins: Array,
    ) -> None:
        self.picture, self.figure, self.solver, self.rho, self.pins = picture, figure, solver, rho, pins
        self.across = figure.ndim + 1 - figure.cells.shape[1]
        self.walls = [own for own in figure.members(figure.walls) if len(own) > 1]
        self.features = [feature._replace(sign=int(signs[figure.walls[own[0]]])) for own in self.walls]
        self.measured: list[Measured] = []
        self.noise = 1.0  # how much larger the misses are than the image's noise explains

    def _frames(self) -> Array:
        normals = self.figure.normals(self.solver.points, 0 if self.figure.labelled else 2)
        return carried_frames(normals, normals, self.across > 1)

    def smoothed(self, own: Array, values: Array) -> Array:
        if self.figure.labelled:
            return values
        whole = np.zeros((len(self.figure.points), *values.shape[1:]))
        whole[own] = values
        return diffuse(whole, self.figure.graph, 2)[own]

    def _sightings(self, own: Array, frames: Array, gaps: Array, spreads: Array, width: float) -> Sightings:
        """From (vertices, across) true lengths; a vertex with an infinite spread is left out."""
        size = size_of(self.solver.pose)
        news = min(self.figure.gap * size / (_SHARED * STEP * width), 1) ** (self.figure.ndim - self.across)
        seen = Sightings.along(
            own, frames[own, : self.across], gaps / size, spreads / size, news, spreads / size
        )
        return seen.take(np.isfinite(seen.spreads))

    def _with_pins(self, parts: list[Sightings]) -> Sightings:
        if len(self.pins):
            parts = [*parts, pinned(self.figure, self.solver, self.pins, self.picture.spacing.min())]
        return Sightings.joined(*parts)

    def approach(self, width: float) -> None:
        """One move towards the best edge within a few widths of each vertex."""
        from scipy.ndimage import correlate

        frames, pose, step, across = self._frames(), self.solver.pose, STEP * width, self.across
        offsets, rest, parts = offsets_within([_REACH] * across), self.figure.ndim - across, []
        shape = (2 * (_REACH + _TAPS) + 1,) * across + (3,) * rest
        for own, feature in zip(self.walls, self.features, strict=True):
            centres, strides = self.solver.world[own], step * frames[own] @ pose.matrix / size_of(pose)
            blocks = self.picture.blocks(feature.channel, centres, strides, shape, width)
            blocks = feature.sign * blocks.reshape(len(own), *shape[:across], -1).mean(-1)
            taps = contrast_filter(feature.kind, across, _TAPS, STEP).reshape(1, *(2 * _TAPS + 1,) * across)
            responses = correlate(blocks, taps)[:, *(slice(_TAPS, -_TAPS),) * across].reshape(len(own), -1)
            responses /= max(np.median(responses.max(1)), 1e-6)
            # An edge far stronger than the rest of the wall's is something else's.
            scores = np.minimum(responses, 1 + 0.1 * responses) - _FAR_COST * (offsets**2).sum(1) / _REACH**2
            best = scores.argmax(1)
            near = abs(offsets - offsets[best][:, None]).max(2) <= 1
            weights = near * (responses - 0.6 * responses[np.arange(len(own)), best, None]).clip(1e-9)
            heights = scores.max(1) * self.picture.shows(centres)
            spreads = np.where(heights > 0.15, 0.6 * width / heights.clip(0.15, 1), np.inf)
            gaps = step * weights @ offsets / weights.sum(1, keepdims=True)
            parts.append(self._sightings(own, frames, gaps, spreads[:, None], width))
        self.features = [feature._replace(width=width) for feature in self.features]
        self.solver.step(self._with_pins(parts), self.rho, 3, width / size_of(pose))

    def read(self) -> Sightings:
        """Exactly where the feature lies, for vertices that are already on it."""
        frames, pose, parts = self._frames(), self.solver.pose, []
        self.measured = []
        for own, feature in zip(self.walls, self.features, strict=True):
            sites = Sites(self.solver.world[own], frames[own] @ pose.matrix / size_of(pose), self.across)
            measured = measure(self.picture, feature, sites, partial(self.smoothed, own))
            spreads = np.hypot(measured.spreads, _LEAST_SPREAD * feature.width)
            parts.append(self._sightings(own, frames, measured.gaps, spreads, feature.width))
            self.measured.append(measured)
        seen = Sightings.joined(*parts)
        self.noise = max(1.1 * robust_scale(seen.gaps / seen.spreads), 1.0) if len(seen.gaps) else 1.0
        spreads = self.noise * seen.spreads
        return self._with_pins([seen._replace(spreads=spreads, tolerances=1.3 * spreads)])

    def refine(self) -> None:
        leeway = 0.5 * self.features[0].width / size_of(self.solver.pose)
        self.solver.step(self.read(), self.rho, 2, leeway)
        pairs = zip(self.features, self.measured, strict=True)
        self.features = [feature._replace(width=measured.width) for feature, measured in pairs]

    @property
    def on_feature(self) -> Array:
        """(n,) from 0 to 1, at the last reading."""
        out = np.zeros(len(self.figure.points))
        for own, measured, feature in zip(self.walls, self.measured, self.features, strict=True):
            strength = self.smoothed(own, measured.amplitudes) / (0.6 * measured.typical)
            near = abs(self.smoothed(own, measured.gaps)).max(1) < feature.width
            out[own] = strength.clip(0, 1) * (measured.shown & near)
        return out

    @property
    def merit(self) -> float:
        """Grows with the feature's clearness and with how much of the shape lies on it."""
        on, total = self.on_feature, 0.0
        for own, measured in zip(self.walls, self.measured, strict=True):
            strength = np.minimum(measured.amplitudes, measured.typical).mean()
            total += len(own) * on[own].mean() * measured.likeness**2 * max(strength, 0) ** 0.5
        surprise = self.solver.prior_cost(self.solver.deviations)[0].sum() / (
            self.solver.deformation.size + 20
        )
        return float(total / len(on) / (1 + surprise))
