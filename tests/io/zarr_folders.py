"""Write small OME-Zarr folders, laid out as versions 0.4 and 0.5 of the specification say."""

import numpy as np
import zarr

TYPES = {"t": "time", "c": "channel"}


def describe(group, **metadata):
    group.attrs.update(
        {"ome": {"version": "0.5", **metadata}} if group.metadata.zarr_format == 3 else metadata
    )


def new_group(path, version="0.5"):
    return zarr.open_group(path, mode="w", zarr_format=3 if version == "0.5" else 2)


def write_pyramid(group, data, axes, scale=None, start=None, units=None, levels=1, chunk=4, **pyramid):
    """Each level halves the last two axes."""
    scale, datasets = np.ones(data.ndim) if scale is None else np.array(scale, float), []
    for level in range(levels):
        own = data[..., :: 2**level, :: 2**level]
        group.create_array(f"s{level}", data=own, chunks=(chunk,) * data.ndim)
        transforms = [{"type": "scale", "scale": [*scale[:-2], *scale[-2:] * 2**level]}]
        transforms += [{"type": "translation", "translation": start}] if start else []
        datasets.append({"path": f"s{level}", "coordinateTransformations": transforms})
    described = [
        {"name": name, "type": TYPES.get(name, "space")} | ({"unit": unit} if unit else {})
        for name, unit in zip(axes, units or [None] * len(axes), strict=True)
    ]
    version = {"version": "0.4"} if group.metadata.zarr_format == 2 else {}
    describe(group, multiscales=[{"axes": described, "datasets": datasets, **version, **pyramid}])
    return group


def write_labels(image, name, data, axes, **arguments):
    describe(image.create_group("labels"), labels=[name])
    return write_pyramid(image.create_group(f"labels/{name}"), data, axes, **arguments)
