"""Read points, outlines and meshes from other programs' files, so that they land on their image."""

from .kinds import Marks, Points, Shapes, Surface
from .reading import SUFFIXES, read_marks

__all__ = ["SUFFIXES", "Marks", "Points", "Shapes", "Surface", "read_marks"]
