"""What makes a group's aligned images alike. Each is a cost in nats, seen from one image at a time."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from ..core.errors import Array
from ..core.options import Choice
from .subspace import Subspace

# δ, in mean eigenvalues. It charges for residuals, so that modes cannot explain a misalignment away.
_FLOOR = 2.0
_LEAST_VARIANCE = 1e-5  # of an image's squared range
_BINS = 32


class Coder(ABC):
    """The cost of an image, given the others.

    `textures` is (images, samples), with no gaps; it is not kept.
    """

    def __init__(self, textures: Array, busy: Array, shape: tuple[int, ...], subspace: Subspace) -> None:
        """`busy` is 1 where there is something to align, and averages the noise there."""
        self.count, self.shape = len(textures), shape
        self.mean = textures.mean(0)
        self.busy = busy / busy.sum()
        squares = np.array([(texture - self.mean) ** 2 @ self.busy for texture in textures])
        self.variance = max(float(np.median(squares)) * self.count / (self.count - 1), _LEAST_VARIANCE)
        self.costs = np.full(self.count, math.log(self.variance) / 2)  # each image's, for a sample
        self.prepare(textures, subspace)

    def prepare(self, textures: Array, subspace: Subspace) -> None:  # noqa: B027
        """Learn whatever else the cost needs."""

    @abstractmethod
    def derivatives(self, number: int, texture: Array) -> tuple[Array, Array | float]:
        """The cost's gradient by each sample of one image, and its curvature there."""

    def change(self, number: int, difference: Array) -> None:
        """One image has moved."""
        self.mean += difference / self.count


class MeanCoder(Coder):
    def derivatives(self, number: int, texture: Array) -> tuple[Array, Array | float]:
        return (texture - self.mean) / np.float32(self.variance), (1 - 1 / self.count) / self.variance


class ModelCoder(Coder):
    """½ Σ log(λ + δ).

    Its gradient is what the others' modes leave of an image, over that residual's variance.
    """

    def prepare(self, textures: Array, subspace: Subspace) -> None:
        self._modes, energies, total = subspace.improve(textures, self.mean)
        self._coordinates = subspace.coordinates.astype(np.float32)
        left = max(total - energies.sum(), 0) / max(self.count - 1 - len(energies), 1)
        usual = total / (self.count - 1) + 1e-30
        floor = _FLOOR * usual
        self._kept = (1 - (left + floor) / (np.maximum(energies, left) + floor)).astype(np.float32)
        spectrum = np.append(energies, np.full(self.count - 1 - len(energies), left))
        self.costs += np.log((spectrum + floor) / (usual + floor)).mean() / 2
        self._precision = (usual + floor) / (left + floor) / self.variance

    def derivatives(self, number: int, texture: Array) -> tuple[Array, Array | float]:
        own = self._coordinates[number]
        residual = texture - self.mean - (own * self._kept) @ self._modes
        return residual * np.float32(self._precision), self._precision * (
            1 - 1 / self.count - float(own**2 @ self._kept)
        )

    def change(self, number: int, difference: Array) -> None:
        super().change(number, difference)
        self._modes += np.outer(self._coordinates[number], difference)


class DensityCoder(Coder):
    """Each sample has an exponential density of its own over the group."""

    def prepare(self, textures: Array, subspace: Subspace) -> None:
        self._floor = np.float32(0.3 * math.sqrt(self.variance))
        self._spread = sum(np.hypot(texture - self.mean, self._floor) for texture in textures) / self.count
        self.costs[:] = np.log(self._spread) @ self.busy

    def derivatives(self, number: int, texture: Array) -> tuple[Array, Array | float]:
        residual = texture - self.mean
        weights = np.float32(0.5) / (self._spread * np.hypot(residual, self._floor))
        return weights * residual, weights


class WaveletCoder(Coder):
    """The residual's Daubechies coefficients have a heavy-tailed code."""

    def derivatives(self, number: int, texture: Array) -> tuple[Array, Array | float]:
        import pywt

        shape = tuple(size for size in self.shape if size > 1)
        levels = max(min(pywt.dwt_max_level(min(shape), "db2"), 3), 1)
        residual = np.pad((texture - self.mean).reshape(shape), [(0, -size % 2**levels) for size in shape])
        coefficients, places = pywt.coeffs_to_array(pywt.wavedecn(residual, "db2", "periodization", levels))
        pulls = coefficients / np.sqrt(1 + coefficients**2 / np.float32(4 * self.variance))
        self.costs[number] = math.log(abs(coefficients).mean() + 1e-12)
        gradient = pywt.waverecn(pywt.array_to_coeffs(pulls, places), "db2", "periodization")
        return gradient[tuple(map(slice, shape))].ravel() / np.float32(self.variance), 1 / self.variance


class InformationCoder(Coder):
    """Mutual information with the others' first principal component, which opposite contrasts do
    not cancel.
    """

    normalised: ClassVar[bool] = False

    def prepare(self, textures: Array, subspace: Subspace) -> None:
        levels = textures.mean(1)
        self._signs = np.ones(self.count, np.float32)
        self._reference = textures[np.argsort(levels)[self.count // 2]] - np.median(levels)
        for _ in range(3):
            self._reference -= self._reference.mean()
            self._signs = np.sign(textures @ self._reference)
            self._reference = self._signs @ textures

    def change(self, number: int, difference: Array) -> None:
        super().change(number, difference)
        self._reference += self._signs[number] * difference

    def derivatives(self, number: int, texture: Array) -> tuple[Array, Array | float]:
        from scipy.ndimage import gaussian_filter

        bins = min(_BINS, round(2 * len(texture) ** (1 / 3)))
        own, theirs = (
            (x - x.min()) * ((bins - 1.001) / (np.ptp(x) + 1e-12))
            for x in (texture, self._reference - self._signs[number] * texture)
        )
        cells, share = np.rint(theirs).astype(np.intp) * bins + own.astype(np.intp), own % 1
        counts = np.bincount(cells, 1 - share, bins**2) + np.bincount(cells + 1, share, bins**2)
        joint = gaussian_filter(counts.reshape(bins, bins), 0.8) + 0.1 / bins
        joint /= joint.sum()
        costs, alone = -np.log(joint), -np.log(joint.sum(0))
        others, together = joint.sum(1), (joint * costs).sum()
        apart = joint.sum(0) @ alone - others @ np.log(others)
        self.costs[number] = -apart / together if self.normalised else together - apart
        if self.normalised:
            costs *= apart / together
        slopes = np.diff(gaussian_filter(costs - alone, 0.8), append=0).ravel()
        gradient = (slopes[cells] * bins / (np.ptp(texture) + 1e-12)).astype(np.float32)
        return gradient, 2 * float(gradient**2 @ self.busy) + 1e-6


class NormalisedInformationCoder(InformationCoder):
    normalised = True


@dataclass(frozen=True)
class Objective(Choice):
    """Base of the objectives."""

    coder: ClassVar[type[Coder]]
    models_shape: ClassVar[bool] = False  # whether bends that the group shares cost less
    one_modality: ClassVar[bool] = True  # whether the images' intensities compare


@dataclass(frozen=True)
class Model(Objective):
    """The description length of the group's appearance model, in shape and texture."""

    name, coder, models_shape = "model", ModelCoder, True


@dataclass(frozen=True)
class Msd(Objective):
    """The mean squared difference from the group's mean."""

    name, coder = "msd", MeanCoder


@dataclass(frozen=True)
class Mi(Objective):
    """Mutual information, for images of different contrasts."""

    name, coder, one_modality = "mi", InformationCoder, False


@dataclass(frozen=True)
class Nmi(Objective):
    """Normalised mutual information."""

    name, coder, one_modality = "nmi", NormalisedInformationCoder, False


@dataclass(frozen=True)
class Pdf(Objective):
    """How tightly the group's values gather at each pixel."""

    name, coder = "pdf", DensityCoder


@dataclass(frozen=True)
class WaveletCode(Objective):
    """How well the differences from the mean compress."""

    name, coder = "wavelets", WaveletCoder
