"""The undeformed grid of tags, from the first frame's spectrum."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import fft

from ..core.errors import Array, InputError
from ..core.storage import Stored
from ..robust.scale import median

_SHORTEST, _LONGEST = 3.0, 20.0  # pixels
_PROMINENCE = 5.0  # a peak's amplitude over the median at its frequency; noise alone stays under 4.5
_TRIED = 24


@dataclass(frozen=True, eq=False)
class TagLattice(Stored):
    """cells = index @ waves.T + phases. Quads, the bright patches between tags, lie on whole cells."""

    waves: Array  # (2, 2) each row is one family of tags, in cycles for each pixel
    phases: Array

    @cached_property
    def steps(self) -> Array:
        """Rows: the move, in pixels, from a quad to the next along each lattice axis."""
        return np.linalg.inv(self.waves.T)

    @property
    def period(self) -> float:
        """The mean distance between tags, in pixels."""
        return float((1 / np.linalg.norm(self.waves, axis=1)).mean())

    def to_cells(self, index: Array) -> Array:
        return np.asarray(index @ self.waves.T + self.phases)

    def to_index(self, cells: Array) -> Array:
        return np.asarray((cells - self.phases) @ self.steps)

    def cropped(self, corner: Array) -> TagLattice:
        """The same lattice, for an image that starts at the index `corner`."""
        return TagLattice(self.waves, self.to_cells(corner))


def find_lattice(firsts: Sequence[Array]) -> TagLattice:
    """From the first frame of a grid-tagged series, or of each of two line-tagged ones."""
    tapered = [_tapered(image) for image in firsts]
    peaks = [_peaks(image) for image in tapered]
    for name, found in zip(("cine", "second"), peaks, strict=False):
        if not len(found):
            raise InputError(
                f"{name} shows no tags: its first frame has no stripes {_SHORTEST:g} to {_LONGEST:g} pixels "
                "apart. Is it the tagged series, and does it start at the tagging pulse?"
            )
    first, others = peaks[0][0], peaks[-1]
    lengths = np.linalg.norm(others, axis=1) / np.linalg.norm(first)
    across = (abs(others @ first) < 0.55 * lengths * (first @ first)) & (abs(np.log(lengths)) < 0.75)
    if not across.any():
        raise InputError(
            "cine has straight tags in one direction only. For line tags, give the series tagged across "
            "them as second; otherwise check time_axis, and that the cine starts at the tagging pulse."
            if len(firsts) == 1
            else "second must be tagged across the lines of cine, but its lines run the same way."
        )
    waves = np.array([first, others[across.argmax()]])
    waves[1] *= np.sign(np.linalg.det(waves))
    return TagLattice(waves, np.array([_phase(tapered[0], waves[0]), _phase(tapered[-1], waves[1])]))


def _tapered(image: Array) -> Array:
    taper = np.outer(*(np.hanning(length + 2)[1:-1] for length in image.shape))
    return np.asarray((image - np.vdot(image, taper) / taper.sum()) * taper, np.float32)


def _peaks(image: Array) -> Array:
    """(k, 2) the frequencies that stand out, the strongest first."""
    heights = abs(fft.fft2(image))
    rows, columns = fft.fftfreq(image.shape[0]), fft.fftfreq(image.shape[1])
    radii = np.hypot(rows[:, None], columns)
    half = (columns > 0) | (columns == 0) & (rows[:, None] > 0)
    wanted = np.flatnonzero(half & (radii > 1 / _LONGEST) & (radii < 1 / _SHORTEST))
    strongest = wanted[np.argsort(-heights.flat[wanted])[: 4 * _TRIED]]
    y, x = np.unravel_index(strongest, image.shape)
    sides = np.array([-1, 0, 1])[:, None]
    down, along = heights[(y + sides) % len(rows), x], heights[y, (x + sides) % len(columns)]
    found: list[tuple[float, Array]] = []
    for k in np.flatnonzero((down.argmax(0) == 1) & (along.argmax(0) == 1))[:_TRIED]:
        if found and down[1, k] < 0.25 * found[0][0]:
            break
        ring = heights.flat[wanted[abs(radii.flat[wanted] / radii[y[k], x[k]] - 1) < 0.15]]
        # A straight edge makes a ray of strong frequencies through the origin, and no peak along it.
        ray = np.rint(np.outer([0.55, 0.65, 0.75], [rows[y[k]], columns[x[k]]]) * image.shape).astype(int)
        if down[1, k] > max(_PROMINENCE * median(ring), 1.5 * heights[ray[:, 0], ray[:, 1]].max()):
            shifts = np.array([_vertex(down[:, k]), _vertex(along[:, k])]) / image.shape
            found.append((down[1, k], np.array([rows[y[k]], columns[x[k]]]) + shifts))
            if len(found) == 4:
                break
    return np.array([wave for _, wave in found]).reshape(-1, 2)


def _vertex(heights: Array) -> float:
    """A tone's offset from the middle of three bins; exact under a Hann window."""
    low, middle, high = heights
    return float(2 * (high - low) / (low + 2 * middle + high))


def _phase(image: Array, wave: Array) -> float:
    down, along = (np.exp(-2j * np.pi * k * np.arange(n)) for k, n in zip(wave, image.shape, strict=True))
    return float(np.angle(down @ (image @ along.real + 1j * (image @ along.imag))) / (2 * np.pi))
