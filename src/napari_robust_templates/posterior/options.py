"""The options that every sampler has, and the limit on draws."""

from dataclasses import dataclass, fields

from ..core.errors import InputError, whole_number
from ..core.options import Options, option

MOST_DRAWN_VALUES = 2**27


def checked_draws(draws: int, size: int, what: str) -> int:
    """Refuse more draws than can be kept, where each has `size` values."""
    if whole_number(draws, "draws", 1) > (most := MOST_DRAWN_VALUES // size):
        raise InputError(f"draws: at most {most:,} draws of this {what} are allowed; got {draws:,}.")
    return int(draws)


@dataclass(frozen=True)
class ChainOptions(Options):
    draws: int = option(
        1000, "Draws, over all chains. More gives steadier intervals.", between=(20, 1_000_000)
    )
    seed: int = option(0, "The same seed gives the same draws.", expert=True)
    chains: int = option(4, "Chains, whose agreement checks the sampling.", between=(2, 32), expert=True)

    def __post_init__(self) -> None:
        for field in fields(self):
            least = (field.metadata["between"] or (0,))[0]
            object.__setattr__(self, field.name, whole_number(getattr(self, field.name), field.name, least))
        super().__post_init__()
        if self.draws < 5 * self.chains:
            raise InputError(
                f"draws must be at least 5 for each of the {self.chains} chains; got {self.draws}."
            )
