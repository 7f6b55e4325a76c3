"""Small images of discs whose size is known, and recipes for them."""

import numpy as np
import tifffile
from scipy import ndimage

FIT = """recipe = 1

[image]
file = "{file}"

[fit]
call = "fit_template"
image = "$image"
template = {call = "Template.circle", centre = [32, 32], radius = 14}
rho = {call = "rho.Tukey", efficiency = 0.9}
"""


def disc(radius=15.0, seed=0):
    inside = np.hypot(*np.indices((64, 64)) - 32.3) < radius
    return (
        100
        + 80 * ndimage.gaussian_filter(inside * 1.0, 1)
        + np.random.default_rng(seed).normal(0, 5, (64, 64))
    )


def write_image(path, pixels, microns=None):
    calibration = (
        {"imagej": True, "resolution": (1 / microns,) * 2, "metadata": {"unit": "um"}} if microns else {}
    )
    path.parent.mkdir(parents=True, exist_ok=True)
    tifffile.imwrite(path, pixels.astype(np.uint16), **calibration)
    return path


def write_discs(folder, count):
    return [write_image(folder / f"disc {k:02}.tif", disc(13 + k % 5, k)) for k in range(count)]


def write_recipe(folder, text=FIT):
    (folder / "recipe.toml").write_text(text)
    return folder / "recipe.toml"
