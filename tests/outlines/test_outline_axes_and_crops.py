"""Picking a frame, a plane and channels, and reading no more of an image than the fit needs."""

import numpy as np
import pytest
from phantoms import BALL, BLOB, DISC, SIZE, VOLUME, Ellipsoid, boundary_error, dice, mask, noisy, render

from napari_robust_templates import Template, fit_template

START = Template.circle((33, 35), 15)
RADII = 12 + 0.5 * np.arange(12).reshape(2, 3, 2)  # a different disc for each time, slice and channel
STACK = noisy(np.reshape([render(Ellipsoid(DISC.centre, r), SIZE) for r in RADII.flat], (2, 3, 2, *SIZE)))


@pytest.mark.parametrize(
    ("image", "axes", "picked"),
    [
        (STACK[:, 0, 0], {"time_axis": 0, "frame": 1}, (1, 0, 0)),
        (np.moveaxis(STACK[:, 1, 0], 0, -1), {"time_axis": -1, "frame": -2}, (0, 1, 0)),
        (STACK[0, :, 0], {"plane": {0: 2}}, (0, 2, 0)),
        (np.moveaxis(STACK[1, :, 0], 0, 1), {"plane": {1: 1}}, (1, 1, 0)),
        (np.moveaxis(STACK[0, 0], 0, -1), {"channel_axis": -1, "channels": 1}, (0, 0, 1)),
        (STACK, {"time_axis": 0, "frame": 1, "plane": {1: 2}, "channel_axis": 2, "channels": [0]}, (1, 2, 0)),
    ],
    ids=["frame", "time last", "slice", "middle axis", "channel", "all at once"],
)
def test_the_named_part_of_the_image_is_fitted(image, axes, picked):
    fit, shape = fit_template(image, START, **axes), Ellipsoid(DISC.centre, RADII[picked])
    assert boundary_error(fit.vertices, shape) < 0.085
    assert fit.mask().shape == SIZE and dice(fit.mask(), mask(shape, SIZE)) > 0.99


def test_channels_that_are_left_out_do_not_count():
    image = np.stack([noisy(render(BLOB, SIZE)), 9 * STACK[0, 0, 0], noisy(render(BLOB, SIZE), seed=1)], -1)
    fit = fit_template(image, START, channel_axis=2, channels=[0, 2])
    assert len(fit.likelihood) == 2 and boundary_error(fit.vertices, BLOB) < 0.06


def test_a_frame_of_a_volume_series_is_fitted():
    series = noisy(np.stack([render(Ellipsoid(BALL.centre, radius), VOLUME) for radius in (6, 7)]))
    fit = fit_template(series, Template.sphere((14, 15, 15), 6.5), time_axis=0, frame=1)
    assert boundary_error(fit.vertices, BALL) < 0.085 and fit.mask().shape == VOLUME


class HugeImage:
    """Zero but for `tile` at `corner`. Makes pixels only on request, and counts them."""

    dtype = np.dtype(float)

    def __init__(self, shape, tile, corner):
        self.shape, self.ndim, self.tile, self.corner, self.read = shape, len(shape), tile, corner, 0

    def __getitem__(self, key):
        places = [np.arange(n)[part] - c for n, part, c in zip(self.shape, key, self.corner, strict=True)]
        self.read += np.prod([len(place) for place in places])
        assert self.read < 1e7
        padded = np.pad(self.tile, 1)
        return padded[np.ix_(*((p + 1).clip(0, n - 1) for p, n in zip(places, padded.shape, strict=True)))]


@pytest.mark.parametrize(
    ("size", "corner", "shape", "tile", "template"),
    [
        ((20_000, 20_000), (15_000, 9_000), BLOB, SIZE, START),
        ((512, 512, 512), (100, 400, 250), BALL, VOLUME, Template.sphere((14, 15, 15), 7)),
    ],
    ids=["2-D", "3-D"],
)
def test_only_the_surroundings_of_the_template_are_read_and_only_once(size, corner, shape, tile, template):
    image = HugeImage(size, noisy(np.pad(render(shape, tile), 20)), np.subtract(corner, 20))
    fit = fit_template(image, template.moved(template.centre + corner))
    assert boundary_error(fit.vertices - corner, shape) < 0.085
    posterior = fit.sample(20)
    assert posterior.probability(crop=True).sum() == pytest.approx(shape.size, rel=0.02)
    assert posterior.interval("mean_intensity")[0] > 0.7
    assert image.read == fit.mask(crop=True).size < (8 * template.radius) ** len(size)


def test_only_the_chunks_under_the_template_are_computed_from_a_dask_series():
    import dask.array as da

    tile, computed = noisy(np.pad(render(BLOB, SIZE), ((200, 736), (300, 628)))), []

    def chunk(block_id):
        computed.append(block_id)
        return tile[None]

    chunks = ((1,) * 5, (1000,) * 20, (1000,) * 20)
    series = da.map_blocks(chunk, chunks=chunks, meta=np.zeros((0, 0, 0)))
    corner = np.array([7200, 12_300])
    fit = fit_template(series, START.moved(START.centre + corner), time_axis=0, frame=3)
    assert computed == [(3, 7, 12)]
    assert boundary_error(fit.vertices - corner, BLOB) < 0.085
