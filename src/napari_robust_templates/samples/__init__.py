"""Sample images, none of which needs a download. Each is a `Scan`, which can stand for an Image layer.

`tagged_heart` gives a cine together with its true motion, and `traced_examples` a training set.
`nuclei_field` and `growing_colony` give many objects, with their true labels, sizes and centres.
`short_axis_cine` gives a beating left ventricle with its true volumes.
`blurred_fibres` and `two_channel_puncta` give regions of any shape, with their true masks and blur.
`points_on_circles` gives points among outliers, and `drifting_stack` a movie with its true drift.
`gel_experiment` gives gels to match, with their true spots and volumes.
"""

from .colonies import Colony as Colony
from .colonies import growing_colony as growing_colony
from .fibres import BlurredFibres as BlurredFibres
from .fibres import blurred_fibres as blurred_fibres
from .fields import NucleiField as NucleiField
from .fields import nuclei_field as nuclei_field
from .gels import gel_experiment as gel_experiment
from .geometry import DriftingStack as DriftingStack
from .geometry import drifting_stack as drifting_stack
from .geometry import points_on_circles as points_on_circles
from .groups import ImageGroup as ImageGroup
from .groups import bumps as bumps
from .groups import deformed_cells as deformed_cells
from .photographs import cell, coins
from .puncta import TwoChannelPuncta as TwoChannelPuncta
from .puncta import two_channel_puncta as two_channel_puncta
from .short_axis import ShortAxisCine as ShortAxisCine
from .short_axis import short_axis_cine as short_axis_cine
from .simulations import crawling_cell, nuclei_3d
from .tagged import TaggedHeart as TaggedHeart
from .tagged import tagged_cine
from .tagged import tagged_heart as tagged_heart
from .traced import TracedExamples as TracedExamples
from .traced import traced_examples as traced_examples

__all__ = ["cell", "coins", "crawling_cell", "nuclei_3d", "tagged_cine"]
