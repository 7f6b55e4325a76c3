"""What a search of an image for a freely moving shape returns."""

from typing import NamedTuple

from .located import Located


class Found(NamedTuple):
    located: Located
    reasons: tuple[str, ...]  # to doubt it
    description: str  # of the likelihood
    width: float = float("nan")  # of the edge, ridge or spots: a standard deviation, as a true length
