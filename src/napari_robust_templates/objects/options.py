"""The options of following objects, and of sampling them."""

from dataclasses import dataclass

from ..core.errors import whole_number
from ..core.options import Options, option
from ..outlines.options import SampleOptions
from ..posterior.series import MOTIONS


@dataclass(frozen=True)
class FollowOptions(Options):
    motion: str = option(
        "auto",
        "How objects change from frame to frame: by a random drift, along a trend such as growth, or round "
        "one cycle, as in a cine. Auto weighs drift against trend.",
        choices=MOTIONS,
    )
    changed_pixels: str = option(
        "off",
        "Find moving objects by the pixels that differ from the still background, or from both neighbouring "
        "frames, and not by their edges.",
        choices=("off", "background", "neighbours"),
    )
    gap: int = option(
        3, "For how many frames an object may go unseen and still be bridged.", between=(0, 100), expert=True
    )
    divisions: bool = option(True, "Look for divisions, and follow the daughters.", expert=True)

    def __post_init__(self) -> None:
        object.__setattr__(self, "gap", whole_number(self.gap, "gap", 0))
        super().__post_init__()


@dataclass(frozen=True)
class ObjectSampleOptions(SampleOptions):
    """Many short chains in one batch cost far less than a few long ones."""

    draws: int = option(400, "Draws of each object. More gives steadier intervals.", between=(20, 100_000))
    chains: int = option(8, "Chains, whose agreement checks the sampling.", between=(2, 32), expert=True)
    temperatures: int = option(
        1,
        "Replicas of each chain at rising temperature. More cross higher barriers, and take longer.",
        between=(1, 16),
        expert=True,
    )
