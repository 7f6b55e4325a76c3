"""The numbers that sum up a trained model."""

from typing import TYPE_CHECKING

import numpy as np

from ..core.errors import Array
from ..trained.model import TrainedModel
from .overviews import measures
from .wording import unit_symbol

if TYPE_CHECKING:
    import pandas as pd


def overview(model: TrainedModel, level: float) -> "pd.DataFrame":
    rows = {
        "examples": (len(model.names), ""),
        "left_out": (int(model.alignment.outliers.sum()), ""),
        "modes": (model.modes, ""),
        "variance_explained": (100 * mode_shares(model)[: model.modes].sum(), "%"),
    }
    if (error := _usual_error(model)) is not None:
        rows["held_out_error"] = (error, model.unit)
    return measures(np.nan, **rows)


def mode_shares(model: TrainedModel) -> Array:
    """Each principal mode's share of the examples' variance."""
    variances = model.principal.variances
    return np.asarray(variances / (variances.sum() + 1e-300))


def example_table(model: TrainedModel) -> "pd.DataFrame":
    """The model's table, with `unpaired` where an image does not look like the others at its tracing."""
    table, unpaired = model.table.copy(), np.zeros(len(model.names), bool)
    if model.calibration is not None:
        tried = model.calibration.held_out
        unpaired[tried["example"]] = ~tried["paired"]
    if "unpaired" not in table:
        table.insert(list(table).index("mirrored") + 1, "unpaired", unpaired)
    return table


def model_facts(model: TrainedModel) -> str:
    """As in "20 examples; 5 modes hold 93% of their variance. Held-out fits miss by 0.4 px."."""
    modes = "1 mode holds" if model.modes == 1 else f"{model.modes} modes hold"
    share = mode_shares(model)[: model.modes].sum()
    facts = f"{len(model.names)} examples; {modes} {share:.0%} of their variance."
    if (error := _usual_error(model)) is None:
        return f"{facts} Shape only."
    return f"{facts} Held-out fits miss by {error:.2g} {unit_symbol(model.unit)}."


def _usual_error(model: TrainedModel) -> float | None:
    return None if model.calibration is None else float(np.nanmedian(model.calibration.held_out["error"]))
