"""The spots of one gel."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from ..core.errors import Array
from ..core.results import Result, Verdict
from .finding import find_spots
from .gel import MISSING, SATURATED, Gel, open_gel
from .options import SpotOptions
from .spot_model import SpotModel, rendered, volumes_of

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False, repr=False)
class GelSpots(Result):
    """Spots from the largest volume to the smallest. Positions and widths are in world coordinates."""

    gel: Gel
    parameters: Array  # rows as in `spot_kernels`
    errors: Array  # as from `SpotModel.errors`
    background: Array  # in the units of `gel.stain`
    noise: float
    options: SpotOptions
    verdict: Verdict

    def __repr__(self) -> str:
        return f"<GelSpots: {len(self)} {self.gel.polarity} spots; {self.verdict}>"

    def __len__(self) -> int:
        return len(self.parameters)

    @property
    def positions(self) -> Array:
        return self.gel.grid.to_world(self.parameters[:, 1:3])

    @property
    def position_errors(self) -> Array:
        return np.asarray(np.sqrt(self.errors[:, 1:3] ** 2 @ self.gel.grid.basis**2))

    @property
    def widths(self) -> Array:
        """(n, 2) standard deviations of the Gaussians."""
        return np.asarray(np.sqrt(np.exp(2 * self.parameters[:, 3:]) @ self.gel.grid.basis**2))

    @property
    def volumes(self) -> Array:
        """Grey levels above the background × area."""
        return volumes_of(self.parameters) * self.gel.gain * self.gel.pixel_area

    @property
    def volume_errors(self) -> Array:
        return self.errors[:, 3] * self.gel.gain * self.gel.pixel_area

    @property
    def saturated(self) -> Array:
        """Spots whose top is cut off, so that their volume comes from their flanks."""
        return state_at(self.gel, self.parameters[:, 1:3]) == SATURATED

    def cleaned(self) -> Array:
        """`gel.stain` without its background, with saturated tops restored and NaN where it is missing."""
        image, state = self.gel.stain - self.background, self.gel.state
        image = np.where(state == SATURATED, np.maximum(image, rendered(self.parameters, image.shape)), image)
        return np.where(state == MISSING, np.float32(np.nan), image)

    @property
    def table(self) -> "pd.DataFrame":
        import pandas as pd

        columns = {
            **dict(zip(("row", "col"), self.positions.T, strict=True)),
            **dict(zip(("row_error", "col_error"), self.position_errors.T, strict=True)),
            **dict(zip(("row_width", "col_width"), self.widths.T, strict=True)),
            "volume": self.volumes,
            "volume_error": self.volume_errors,
            "saturated": self.saturated,
            "unit": self.gel.grid.unit,
        }
        return pd.DataFrame(columns, pd.RangeIndex(1, len(self) + 1, name="spot"))


def state_at(gel: Gel, index: Array) -> Array:
    """The state of the nearest pixel; MISSING outside the image."""
    nearest = np.rint(index).astype(int)
    within = nearest.clip(0, np.subtract(gel.state.shape, 1))
    return np.where((nearest == within).all(1), gel.state[tuple(within.T)], MISSING)


def spots_of(model: SpotModel, options: SpotOptions) -> GelSpots:
    gel, order = model.gel, np.argsort(-volumes_of(model.spots), kind="stable")
    reasons = () if len(order) else (f"No {gel.polarity} spot stands out from the noise.",)
    errors = model.errors()[order]
    return GelSpots(gel, model.spots[order], errors, model.background, model.noise, options, Verdict(reasons))


def detect_spots(image: Any, polarity: str = "auto", *, spacing: Any = None) -> GelSpots:
    """Find the spots of a gel, with sub-pixel positions, volumes and their standard errors.

    `image` is a 2-D array or layer, grey or RGB; NaN marks pixels to leave out. `polarity` is "dark" or
    "light" for the spots, or "auto".
    """
    options = SpotOptions(polarity)
    return spots_of(find_spots(open_gel(image, polarity, spacing, "image")), options)
