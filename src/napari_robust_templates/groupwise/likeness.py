"""How alike the aligned images are, and which of them do not belong."""

import numpy as np

from ..core.errors import Array

_BINS, _ENOUGH = 24, 2**15  # samples
_LEAST_LIKENESS, _LEAST_OVERLAP = 0.5, 0.5
_ODD, _CLEARLY = 2.5, 0.03  # times the group's usual unexplained share; and that much more than it
_STRAINED = 2.5  # times the group's usual bend


class Expectations:
    """What the other images lead one to expect of each, by any relation between their intensities."""

    def __init__(self, textures: Array) -> None:
        self._textures = textures
        self._shared = sum(np.isfinite(texture).astype(np.uint16) for texture in textures) > 1
        rows = np.array(
            [_standardised(texture.ravel()[:: texture.size // _ENOUGH | 1]) for texture in textures]
        )
        some = rows[:: len(rows) // 32 + 1]
        self._loadings = rows @ (np.linalg.eigh(some @ some.T)[1][:, -1] @ some)
        self._common = sum(
            loading * _standardised(texture)
            for loading, texture in zip(self._loadings, textures, strict=True)
        )

    def of(self, number: int) -> Array:
        """The image's mean value at each level of the others' first principal component."""
        texture = self._textures[number]
        others, known = self._common - self._loadings[number] * _standardised(texture), np.isfinite(texture)
        known &= self._shared
        if not known.any():
            return np.zeros_like(texture)
        bins = min(_BINS, int(known.sum()) // 8 + 1)
        cells = ((others - others.min()) * ((bins - 1e-3) / (np.ptp(others) + 1e-20))).astype(np.intp)[known]
        counts = np.bincount(cells)
        levels, values = (
            np.bincount(cells, own[known])[counts > 0] / counts[counts > 0] for own in (others, texture)
        )
        return np.asarray(np.interp(others, levels, values), np.float32)

    def likeness(self, number: int) -> float:
        """The share of the image's variance that this explains, where another image has data too."""
        known = np.isfinite(texture := self._textures[number]) & self._shared
        if known.sum() < 8:
            return 0.0
        return max(
            1 - float(np.mean((texture - self.of(number))[known] ** 2) / (texture[known].var() + 1e-20)), 0.0
        )


def _standardised(values: Array) -> Array:
    """With a mean of 0 and a mean square of 1; and 0 in the gaps."""
    known = np.isfinite(values)
    centred = np.where(known, values - values.sum(where=known) / max(int(known.sum()), 1), 0)
    return np.asarray(centred / (np.sqrt(np.mean(centred**2)) + 1e-20))


def complaints(likeness: Array, overlap: Array, strain: Array) -> list[str]:
    """For each image, why it is in doubt; or nothing."""
    usual, reasons = 1 - float(np.median(likeness)), []
    for own, share, bent in zip(likeness, overlap, strain, strict=True):
        if share < _LEAST_OVERLAP:
            reasons.append(f"it covers only {share:.0%} of the frame")
        elif own < _LEAST_LIKENESS or 1 - own > max(_ODD * usual, usual + _CLEARLY):
            reasons.append(f"the others explain only {own:.0%} of it")
        elif bent > max(_STRAINED * np.median(strain), 0.15):
            reasons.append("it had to be bent far more than the others")
        else:
            reasons.append("")
    return reasons
