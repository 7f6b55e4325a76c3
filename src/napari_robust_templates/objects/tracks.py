"""One object on its way through the frames, and where it is expected next."""

from dataclasses import replace

import numpy as np

from ..core.errors import Array
from ..robust.scale import median
from .blobs import Blob, Box, corner_of, shared, widened
from .dividing import levels_of
from .field import Field, blob_of
from .measuring import Layout
from .records import Fitted

_MEMORY = 5  # frames
_SEARCH = 1.2  # radii from the predicted place
_LEAST_LIKENESS, _DISTANCE_COST = 0.35, 0.15  # correlations
_FAINTEST = 0.3  # of its recent contrast
_MOST_GROWTH = 1.5  # in radius, from one sighting to the next
NOT_SEEN = "It was not seen in this frame, so its outline is bridged from the other frames."


class Track:
    def __init__(self, first: Fitted, field: Field) -> None:
        self.fits, self._field, self._seen = [first], field, list[Fitted]()
        self.unseen, self._velocity = 0, np.zeros(field.setup.grid.ndim)  # pixels a frame
        self.whole = False  # whether it has been seen as one, and so can be seen to divide
        self._remember(first)

    @property
    def last(self) -> Fitted:
        return self._seen[-1]

    def image(self, frame: int, box: Box) -> Array:
        """The first fitted channel."""
        return self._field.pixels.read(frame, box)[self._field.setup.fitted_channels[0]].astype(float)

    def box_round(self, blob: Blob, radii: float) -> Box:
        box = widened(blob.box, np.ceil(radii / 2 * np.array(blob.mask.shape) + 2).astype(int).tolist())
        grid = self._field.setup.grid
        low = np.minimum(corner_of(box), np.subtract(grid.shape, 2))
        return grid.window(low, np.maximum([part.stop - 1 for part in box], 1))

    def _remember(self, fit: Fitted) -> None:
        blob = blob_of(fit, self._field.setup)
        if self._seen:
            step = (blob.centre - self.blob.centre) / abs(fit.frame - self.last.frame)
            self._velocity = (self._velocity + step) / 2
        self._seen, self.unseen = [*self._seen[1 - _MEMORY :], fit], 0
        self.blob: Blob = blob
        self._box = self.box_round(blob, 0.2)
        self._look = self.image(fit.frame, self._box)
        self.levels = levels_of(self._look, blob.within(self._box))

    def expected(self, frame: int) -> Blob:
        """The last outline, carried on at its speed, and then to where the image is most like it was."""
        from skimage.feature import match_template

        ahead = np.rint(self._velocity * min(abs(frame - self.last.frame), _MEMORY)).astype(np.int64)
        guess = Blob(self.blob.mask, self.blob.corner + ahead)
        box, look = self.box_round(guess, _SEARCH + 0.2), self._look
        image = self.image(frame, box)
        if (
            (np.subtract(image.shape, look.shape) < 0).any()
            or not np.isfinite(image).any()
            or np.isnan(look).all()
        ):
            return guess
        image, look = (np.nan_to_num(pixels - median(pixels), posinf=0, neginf=0) for pixels in (image, look))
        likeness = match_template(image / (image.std() + 1e-300), look / (look.std() + 1e-300))
        shifts = np.moveaxis(np.indices(likeness.shape), 0, -1) + corner_of(box) - corner_of(self._box)
        scores = likeness - _DISTANCE_COST * (((shifts - ahead) * 2 / self.blob.mask.shape) ** 2).sum(-1)
        best = np.unravel_index(scores.argmax(), scores.shape)
        # Where the border cuts the pattern, it cannot be slid outwards; the guess knows better.
        cut = shared(guess.box, box)[0] != tuple(slice(0, size) for size in guess.mask.shape)
        if likeness[best] < _LEAST_LIKENESS or cut:
            return guess
        return Blob(self.blob.mask, self.blob.corner + shifts[best])

    @property
    def contrast(self) -> float:
        return float(np.median([fit.contrast for fit in self._seen]))

    def growth(self, fit: Fitted) -> float:
        """In radius, since it was last seen."""
        return float(max(fit.estimate[0] / self.last.estimate[0], 1e-9) ** (1 / len(self._velocity)))

    def shows(self, fit: Fitted) -> bool:
        """Whether this fit is of the same object."""
        alike = 1 / _MOST_GROWTH < self.growth(fit) < _MOST_GROWTH or not self.last.found
        return fit.found and alike and (fit.contrast > _FAINTEST * self.contrast or not fit.reasons)

    def see(self, fit: Fitted) -> None:
        self.fits.append(fit)
        self._remember(fit)

    def miss(self, attempt: Fitted, counted: bool) -> None:
        """Stand the last outline in for this frame's."""
        estimate = self.last.estimate.copy()
        estimate[Layout(len(self._velocity)).intensities] = np.nan
        unseen = {"reasons": (NOT_SEEN,), "found": False, "bridged": True, "supported": 0.0, "contrast": 0.0}
        self.fits.append(replace(self.last, **attempt.as_fields, **unseen, estimate=estimate))  # type: ignore[arg-type]
        self.unseen += counted
