"""PNG, JPEG and BMP files. Their pixels have no physical size."""

from pathlib import Path

import numpy as np

from .guards import reading
from .scan import Axis, Scan

SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp")


def read_picture(path: Path, *, indexed: bool = False) -> Scan:
    """With `indexed`, a palette image gives its palette's numbers, which are a mask's labels."""
    from PIL import Image

    with reading(path), Image.open(path, formats=("PNG", "JPEG", "BMP")) as picture:
        plain = len(picture.getbands()) == 1 and (indexed or picture.mode != "P")
        data = np.array(picture if plain else picture.convert("RGBA").convert("RGB"))
        if data.ndim == 3 and (data == data[..., :1]).all():
            data = data[..., 0].copy()
        return Scan.from_axes(data, path.stem, [Axis("y"), Axis("x")])
