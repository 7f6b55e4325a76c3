"""Fit an appearance model to a new image."""

from dataclasses import dataclass
from functools import cached_property
from statistics import NormalDist
from typing import TYPE_CHECKING

import numpy as np

from ..core.blas import one_blas_thread
from ..core.errors import Array, InputError
from ..core.results import Result, Verdict
from ..robust.rho import Cauchy, Rho, Tukey
from ..robust.scale import redundancy, robust_scale
from ..warps import Warp
from .appearance import AppearanceModel
from .eigenimages import robust_coefficients
from .lattice import Sampling, along_axes
from .members import Member
from .placement import warp_of
from .poses import centre_of_edges, within_limits
from .reading import placed, read, reduced

if TYPE_CHECKING:
    import pandas as pd

_SAMPLES, _MOST_SAMPLES = (16, 32, 64, 128), 20_000  # along the frame's longest side; and in all
_STEPS, _AFRESH = 12, 4  # at each level; and between two searches for the occlusion
_TOLERANCE = 2.5  # scales
_LEAST_DETAIL, _PATCH = 0.25, 0.025  # of the mean detail; and a blur, as a share of the frame's longest side
_MOST_HIDDEN, _LEAST_LIKENESS, _MOST_DISTANCE = 0.5, 0.5, 3.0


@dataclass(frozen=True, eq=False, repr=False)
class AppearanceFit(Result):
    model: AppearanceModel
    member: Member
    parameters: Array
    covariance: Array  # of the parameters
    affine: Array
    lighting: tuple[
        float, float
    ]  # the gain and the offset that take the model's texture to the member's pixels
    tolerance: float  # beyond which a pixel is hidden
    verdict: Verdict

    def __repr__(self) -> str:
        return f"<AppearanceFit: {len(self.parameters)} modes; {self.verdict}>"

    @cached_property
    def warp(self) -> Warp:
        """From the common frame to the image."""
        model, turn = self.model, np.eye(len(self.affine)) + self.affine[:, :-1]
        return warp_of(
            model.lattice,
            self.affine,
            np.tensordot(turn, model.shape(self.parameters), 1),
            self.member,
            model.frame,
        )

    @cached_property
    def image(self) -> Array:
        """The model's version of the image, on its grid and in its values; NaN beyond the model."""
        model, member, (gain, offset) = self.model, self.member, self.lighting
        texture = (model.texture(self.parameters) - model.scale[0]) / model.scale[1]
        return model.painted(
            member.zero + member.unit * (gain * texture + offset), self.warp, member.grid, np.nan
        )

    @cached_property
    def outliers(self) -> Array:
        """The image's pixels that count, and that the model does not explain: alone, or as a patch.

        Where subjects differ in fine detail, one pixel's residual says little; but those average out.
        """
        from scipy.ndimage import gaussian_filter, gaussian_gradient_magnitude

        member, frame = self.member, self.model.frame
        expected = (self.image - member.zero) / member.unit
        residuals = member.counted.reshape(member.grid.shape) - expected
        known, residuals = np.isfinite(residuals), np.nan_to_num(residuals)
        if not known.any():
            return known
        blur = _PATCH * frame.extents.max() * frame.scale_to(member) / member.grid.spacing
        patches, detail = abs(gaussian_filter(residuals, blur)), gaussian_gradient_magnitude(expected, 0.5)
        busy = known & (detail > _LEAST_DETAIL * np.nan_to_num(detail[known]).mean())
        usual = robust_scale(patches[busy if busy.any() else known])
        least = max(2 * _TOLERANCE * usual, self.tolerance / 4)
        return np.asarray((abs(residuals) > self.tolerance) | (np.minimum(patches, abs(residuals)) > least))

    @property
    def table(self) -> "pd.DataFrame":
        import pandas as pd

        errors = np.sqrt(np.diag(self.covariance))
        reach = NormalDist().inv_cdf(0.975) * errors
        columns = {
            "estimate": self.parameters,
            "low": self.parameters - reach,
            "high": self.parameters + reach,
        }
        return pd.DataFrame({"mode": np.arange(len(errors)), **columns, "sd": errors, "level": 0.95})


class _Level:
    """The model and the image at one level of detail, on the samples where the model has any."""

    def __init__(self, model: AppearanceModel, member: Member, size: float) -> None:
        self.sampling = sampling = Sampling(model.frame, size)
        ndim, frame = model.frame.ndim, model.frame
        self.image = reduced(member.counted, *placed(member, frame), sampling)
        own, still = (
            placed(Member("", model.mean_texture, 0, 1, frame.grid, None), frame),
            np.zeros((ndim, *sampling.shape)),
        )
        self.mean_image = reduced(model.mean_texture, *own, sampling)
        mean, slopes = read(self.mean_image, sampling, still)
        modes = [
            read(reduced(mode, *own, sampling), sampling, still, False)[0] for mode in model.texture_modes
        ]
        # An even ground would agree with a model of no contrast.
        detail = np.linalg.norm(slopes, axis=0) * sampling.steps.max() + np.linalg.norm(modes, axis=0)
        known = np.isfinite(mean + detail)
        self.rows = np.flatnonzero(
            known & (detail > _LEAST_DETAIL * detail.sum(where=known) / max(known.sum(), 1))
        )
        self.textures = np.array([mean, *modes]).reshape(1 + model.modes, -1)[:, self.rows]
        shapes = along_axes(
            np.array([model.mean_shape, *model.shape_modes]), model.lattice.matrices(sampling.axes)
        )
        self.shapes = shapes.reshape(1 + model.modes, ndim, -1)[..., self.rows]
        self.places = np.array(np.meshgrid(*sampling.axes, indexing="ij"))[-ndim:].reshape(ndim, -1)[
            :, self.rows
        ]

    def look(self, parameters: Array, affine: Array) -> tuple[Array, Array, Array]:
        """The bent places with a row of ones; and the image's values and slopes where the pose takes them."""
        bent = self.places + self.shapes[0] + np.tensordot(parameters, self.shapes[1:], 1)
        lifted, field = (
            np.vstack([bent, np.ones(len(self.rows))]),
            np.zeros((len(bent), np.prod(self.sampling.shape))),
        )
        field[:, self.rows] = bent + affine @ lifted - self.places
        values, slopes = read(self.image, self.sampling, field.reshape(-1, *self.sampling.shape))
        return lifted, values.ravel()[self.rows], slopes.reshape(len(bent), -1)[:, self.rows]


class _Search:
    def __init__(self, model: AppearanceModel, shift: Array) -> None:
        self.model, self.parameters = model, np.zeros(model.modes)
        self.affine = np.column_stack([np.zeros((len(shift), len(shift))), shift])
        self.gain, self.offset, self.scale, self.redundancy = 1.0, 0.0, 0.1, 1.0
        self.covariance, self.hidden, self.likeness = np.eye(model.modes), 1.0, 0.0

    def _errors(self, level: _Level, values: Array, seen: Array) -> Array:
        """What the texture's modes leave of each sample, whatever their coefficients. Sets the lighting."""
        basis = np.column_stack([level.textures[0], np.ones(len(values)), level.textures[1:].T])
        precision = np.append([1e-6, 1e-6], np.full(self.model.modes, self.scale**2 * self.redundancy))
        found = robust_coefficients(basis[seen], values[seen], precision, _TOLERANCE * self.scale)
        self.gain, self.offset = max(float(found.model[0]), 0.1), float(found.model[1])
        return np.asarray(np.nan_to_num(values - basis @ found.model, nan=np.inf))

    def refine(self, level: _Level, rho: Rho, bend: bool) -> None:
        modes, ndim, errors = self.model.modes, len(self.affine), np.zeros(0)
        for count in range(_STEPS):
            places, values, slopes = level.look(self.parameters, self.affine)
            if (seen := np.isfinite(values)).sum() < 4 * (ndim + 2):
                self.hidden, self.likeness = 1.0, 0.0
                return
            if count % _AFRESH == 0:
                errors = self._errors(level, values, seen)
            texture = level.textures[0] + self.parameters @ level.textures[1:]
            residuals = np.nan_to_num(values - self.gain * texture - self.offset)
            visible = seen & (abs(errors) < 2 * _TOLERANCE * self.scale)
            self.scale = max(
                robust_scale(residuals[visible if visible.any() else seen]), 0.5 * self.model.noise, 1e-3
            )
            weights = seen * rho.weight(residuals / self.scale) * np.where(visible, 1, 0.05) / self.scale**2
            turned = (np.eye(ndim) + self.affine[:, :-1]).T @ slopes
            by_modes = (level.shapes[1:] * turned).sum(1) - self.gain * level.textures[1:]
            by_pose = (slopes[:, None] * places).reshape(-1, len(values))
            jacobian = np.vstack([by_modes, by_pose, -texture, -np.ones(len(values))])
            field = np.zeros(level.sampling.shape)
            field.ravel()[level.rows] = residuals * np.sqrt(weights)
            self.redundancy = redundancy(field)
            # The modes hold the group's stretches, so the pose's own are dear.
            ties = np.tile(np.append(np.full(ndim, 100.0), 1e-6), ndim)
            prior = np.concatenate([np.full(modes, 1.0 if bend else 1e6), ties, [1e-3, 1e-3]])
            hessian = (jacobian * weights) @ jacobian.T / self.redundancy + np.diag(prior)
            now = np.concatenate([self.parameters, self.affine.ravel(), [0, 0]])
            step = -np.linalg.solve(hessian, jacobian @ (weights * residuals) / self.redundancy + prior * now)
            self.parameters, self.gain, self.offset = (
                self.parameters + step[:modes],
                self.gain + step[-2],
                self.offset + step[-1],
            )
            self.affine = within_limits(self.affine + step[modes:-2].reshape(self.affine.shape))
        self.covariance = np.linalg.inv(hessian)[:modes, :modes]
        self.hidden = 1 - float(np.mean(seen & (abs(residuals) < 2 * _TOLERANCE * self.scale)))
        self.likeness = 1 - (self.scale / (self.gain * texture.std() + 1e-20)) ** 2 if self.gain > 0 else 0.0

    @property
    def verdict(self) -> Verdict:
        reasons = []
        if self.hidden > _MOST_HIDDEN:
            reasons.append(f"{self.hidden:.0%} of the model is hidden, or lies beyond the image.")
        if self.likeness < _LEAST_LIKENESS:
            reasons.append("The image does not look like the group's.")
        if np.sqrt(np.mean(self.parameters**2)) > _MOST_DISTANCE:
            reasons.append("The parameters are far beyond the group's.")
        return Verdict(tuple(reasons))


def search(model: AppearanceModel, member: Member) -> AppearanceFit:
    """From the image's middle and from the centre of its edges; the better start goes on to the
    finer levels.
    """
    frame, ndim = model.frame, model.frame.ndim
    finest = max((np.prod(frame.extents) / _MOST_SAMPLES) ** (1 / ndim), 1)
    sizes = sorted({max(frame.extents.max() / count, finest) for count in _SAMPLES}, reverse=True)
    with one_blas_thread():
        levels = [_Level(model, member, size) for size in sizes]
        if not len(levels[0].rows):
            raise InputError("The model has no detail to fit: its images are even.")
        shift = centre_of_edges(levels[0].image, ndim) - centre_of_edges(levels[0].mean_image, ndim)
        searches = [_Search(model, own) for own in (0 * shift, shift)]
        for own in searches:
            own.refine(levels[0], Cauchy(), bend=False)
            for level in levels[:2]:
                own.refine(level, Cauchy(), bend=True)
        best = max(searches, key=lambda own: own.likeness - own.hidden)
        for level in levels[2:] or levels[-1:]:
            best.refine(level, Tukey(), bend=True)
    lighting, tolerance = (float(best.gain), float(best.offset)), 2 * _TOLERANCE * best.scale
    return AppearanceFit(
        model, member, best.parameters, best.covariance, best.affine, lighting, tolerance, best.verdict
    )
