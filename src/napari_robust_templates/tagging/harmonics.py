"""Each family of tags as a complex wave, whose phase moves with the tissue and whose size fades."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import fft

from ..core.errors import Array
from ..core.running import thread_count
from .lattice import TagLattice

_SAMPLES = 3.6  # for each period
_BAND = 0.52  # of the tags' frequency: room for the wall's strain, short of the anatomy at zero


class Harmonics(NamedTuple):
    """On a coarse grid, whose own `lattice` takes its indices to cells."""

    waves: Array  # (2, frames, rows, columns)
    clutter: Array  # (frames,) the size that a wave has where there are no tags
    lattice: TagLattice

    def strengths(self, cells: Array) -> Array:
        """(frames, n) at these places. An edge excites one wave only, so the weaker counts most."""
        rows, columns = (
            np.rint(self.lattice.to_index(cells)).astype(int).clip(0, np.subtract(self.waves.shape[2:], 1)).T
        )
        first, second = abs(self.waves[:, :, rows, columns]).astype(float) + 1e-30
        return np.asarray(2 * first * second / (first + second))


def harmonics_of(series: Sequence[Array], lattice: TagLattice) -> Harmonics:
    shape = np.array(series[0].shape[1:])
    wanted = np.minimum(_SAMPLES * shape * np.linalg.norm(lattice.waves, axis=1).max(), shape)
    coarse = np.minimum([fft.next_fast_len(int(length)) for length in wanted], shape)
    rows, columns = (np.rint(fft.fftfreq(length) * length).astype(int) for length in coarse)
    workers = thread_count() if series[0].size > 500_000 else 1
    spectra = [fft.fft2(x, workers=workers).take(rows, 1).take(columns, 2) for x in series]
    # Frequencies in units of the two tags' own.
    frequencies = np.stack(np.meshgrid(rows / shape[0], columns / shape[1], indexing="ij"))
    u, v = np.tensordot(np.linalg.inv(lattice.waves).T, frequencies, 1).astype(np.float32)
    share = np.float32(coarse.prod() / shape.prod())

    def band(centre_u: float, centre_v: float) -> Array:
        return np.asarray(share * np.exp(-((((u - centre_u) ** 2 + (v - centre_v) ** 2) / _BAND**2) ** 2)))

    first, second = band(1, 0), band(0, 1)
    bands = np.stack([spectra[0] * first, spectra[-1] * second])
    images = fft.ifft2(bands, overwrite_x=True, workers=workers)
    between = (abs(np.hypot(u, v) - 1) < 0.15) & (abs(abs(u) - abs(v)) < 0.3)
    powers = np.median(abs(spectra[0][:, between]) ** 2, 1) / np.log(2)
    clutter = np.sqrt(powers * (first**2).sum()) / coarse.prod()
    on_grid = TagLattice(lattice.waves * shape / coarse, lattice.phases)
    return Harmonics(images, clutter, on_grid)
