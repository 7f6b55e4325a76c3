"""Real images that ship inside scikit-image."""

from ..io.scan import Axis, Scan


def cell() -> Scan:
    """A cell floating in saline: a quantitative phase image with 0.107 µm pixels. CC0.

    Müller, Schürmann, Girardo, Cojoc and Guck, Optics Express 26, 10729 (2018).
    """
    from skimage import data

    return Scan.from_axes(data.cell(), "cell", [Axis(label, 0.107, "micrometer") for label in "yx"])


def coins() -> Scan:
    """Greek coins from Pompeii, unevenly lit. Brooklyn Museum Collection; no known copyright restrictions."""
    from skimage import data

    return Scan.from_axes(data.coins(), "coins", [Axis("y"), Axis("x")])
