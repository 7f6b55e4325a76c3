"""How alike the aligned images are, and which of them do not belong."""

import numpy as np

from ..core.errors import Array

_BINS, _ENOUGH = 24, 2**15  # samples
_LEAST_LIKENESS, _LEAST_OVERLAP = 0.5, 0.5
_ODD, _CLEARLY = 2.5, 0.1  # times the group's usual unexplained share; and that much more than it
_STRAINED = 2.5  # times the group's usual bend


def likenesses(textures: Array) -> Array:
    """The share of each image's variance that the others explain, by any relation between their intensities."""
    rows = textures.reshape(len(textures), -1)[:, :: textures[0].size // _ENOUGH | 1]
    seen = np.isfinite(rows)
    rows = np.where(
        seen, rows - np.nansum(rows, 1, keepdims=True) / np.maximum(seen.sum(1, keepdims=True), 1), 0
    )
    rows /= np.linalg.norm(rows, axis=1, keepdims=True) + 1e-20
    some = rows[:: len(rows) // 32 + 1]
    loadings = rows @ (np.linalg.eigh(some @ some.T)[1][:, -1] @ some)
    common, shares = loadings @ rows, np.zeros(len(rows))
    for number, (row, known) in enumerate(zip(rows, seen, strict=True)):
        if known.sum() > 8:
            others, bins = (common - loadings[number] * row)[known], min(_BINS, int(known.sum()) // 8 + 1)
            cells = ((others - others.min()) * ((bins - 1e-3) / (np.ptp(others) + 1e-20))).astype(np.intp)
            shares[number] = (np.bincount(cells, row[known]) ** 2 / np.maximum(np.bincount(cells), 1)).sum()
    return shares.clip(0, 1)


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


def redundancy(residuals: Array) -> float:
    """How many pixels make one independent residual, from the correlation of neighbours along each axis."""
    total, residuals = 1.0, np.nan_to_num(residuals)
    for axis in np.flatnonzero(np.greater(residuals.shape, 1)).tolist():
        own = np.moveaxis(residuals, axis, 0)
        near = float(np.clip((own[1:] * own[:-1]).sum() / ((own * own).sum() + 1e-20), 1e-3, 0.99))
        total *= max(np.sqrt(-np.pi / np.log(near)), 1)  # the sum of a Gaussian correlation
    return float(total)
