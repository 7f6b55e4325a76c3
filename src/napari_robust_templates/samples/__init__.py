"""Sample images, none of which needs a download. Each is a `Scan`, which can stand for an Image layer."""

from .photographs import cell, coins
from .simulations import crawling_cell, nuclei_3d

__all__ = ["cell", "coins", "crawling_cell", "nuclei_3d"]
