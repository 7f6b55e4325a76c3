"""PNG, JPEG, BMP and GIF files. Their pixels have no physical size."""

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ..core.errors import Array
from .guards import check_claimed_size, check_fits_memory, reading
from .scan import Axis, Scan

if TYPE_CHECKING:
    from PIL.Image import Image


def read_picture(path: Path, *, indexed: bool = False) -> Scan:
    """With `indexed`, a palette image gives its palette's numbers, which are a mask's labels."""
    from PIL import Image, ImageSequence

    with reading(path), Image.open(path, formats=("PNG", "JPEG", "BMP", "GIF")) as picture:
        if picture.format == "PNG":  # decoding skips the checksums, and verifying uses the file up
            with Image.open(path, formats=("PNG",)) as again:
                again.verify()
        axes = [Axis("y"), Axis("x")]
        # The further frames of a JPEG are previews.
        if picture.format == "GIF" and (frames := getattr(picture, "n_frames", 1)) > 1:
            count = frames * picture.width * picture.height
            check_claimed_size(count, path.stat().st_size, compressed=True)
            check_fits_memory(2 * 3 * count)  # in colour, as frames and then as one array
            data = np.array([_colours(frame) for frame in ImageSequence.Iterator(picture)])
            axes.insert(0, Axis("t"))
        elif len(picture.getbands()) == 1 and (indexed or picture.mode != "P"):
            data = np.array(picture)
        else:
            data = _colours(picture)
        if data.ndim > len(axes) and (data == data[..., :1]).all():
            data = data[..., 0].copy()
        return Scan.from_axes(data, path.stem, axes)


def _colours(picture: "Image") -> Array:
    return np.array(picture.convert("RGBA").convert("RGB"))
