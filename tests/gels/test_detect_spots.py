"""Spot positions, volumes and errors against simulated truth."""

import numpy as np
import pytest
from scipy.spatial import KDTree

from napari_robust_templates.core.errors import InputError
from napari_robust_templates.core.storage import load
from napari_robust_templates.gels.spots import detect_spots
from napari_robust_templates.io.scan import Axis, Scan
from napari_robust_templates.samples.gels import gel_experiment

PLACES = np.array([[30.3, 40.6], [35.8, 120.2], [80.5, 75.1], [120.2, 30.9], [125.7, 130.4]])


def picture(places=PLACES, heights=100.0, width=2.5, noise=1.0, side=160):
    rows, cols = np.indices((side, side))
    image = np.random.default_rng(0).normal(0, noise, (side, side))
    for (row, col), height in zip(places, np.broadcast_to(heights, len(places)), strict=True):
        image += height * np.exp(-((rows - row) ** 2 + (cols - col) ** 2) / (2 * width**2))
    return image


def assert_found(spots, places, heights=100.0, width=2.5, near=0.15, within=0.05):
    distance, nearest = KDTree(spots.positions).query(places)
    assert len(spots) == len(places)
    assert distance.max() < near
    np.testing.assert_allclose(spots.volumes[nearest], 2 * np.pi * width**2 * np.array(heights), rtol=within)


@pytest.mark.parametrize("seed", [11, 12])
def test_a_crowded_gel_is_measured_with_honest_errors(seed):
    truth = gel_experiment(seed, replicates=1)
    places, volumes = (x[0][truth.volumes[0] > 0] for x in (truth.positions, truth.volumes))
    spots = detect_spots(truth.gels[0])
    distance, nearest = KDTree(spots.positions).query(places)
    apart = KDTree(places).query(places, 2)[0][:, 1] > 6
    assert spots.verdict.ok and spots.gel.polarity == "dark"
    assert (distance[apart] < 1).mean() > 0.96
    assert (KDTree(places).query(spots.positions)[0] > 3).mean() < 0.03
    assert np.median(distance) < 0.1
    assert np.median(abs(spots.volumes[nearest] / volumes - 1)) < 0.03
    assert (
        0.85
        < (abs(spots.volumes[nearest] - volumes) < 1.96 * spots.volume_errors[nearest])[apart].mean()
        < 0.995
    )
    assert (abs(spots.positions[nearest] - places) < 1.96 * spots.position_errors[nearest])[
        apart
    ].mean() > 0.85


def test_streaks_and_slopes_are_background():
    rows, cols = np.indices((160, 160))
    streaks = 40 * np.exp(-((rows - 80) ** 2) / 8) + 30 * np.exp(-((cols - 120) ** 2) / 8)
    assert_found(detect_spots(picture() + streaks + 0.2 * rows + 10 * np.sin(cols / 50)), PLACES)


def test_a_saturated_spot_is_measured_from_its_flanks():
    heights = [100, 100, 600, 100, 100]
    spots = detect_spots(picture(heights=heights).clip(max=150))
    assert_found(spots, PLACES, heights)
    assert spots.saturated.tolist() == [True, False, False, False, False]


def test_a_shoulder_is_a_spot_of_its_own():
    places, heights = np.vstack([PLACES, PLACES[2] + [0, 7]]), [100] * 5 + [40]
    assert_found(detect_spots(picture(places, heights)), places, heights, near=0.3, within=0.1)


def test_wide_spots_are_binned_and_reported_in_the_images_pixels():
    spots = detect_spots(picture(4 * PLACES, width=10, side=640))
    assert spots.gel.grid.shape[0] < 640
    assert_found(spots, 4 * PLACES, width=10)


def test_an_image_without_noise():
    assert_found(detect_spots(picture(noise=0)), PLACES)


def test_nan_pixels_are_left_out():
    image = picture()
    image[100:, 60:100] = image[80, 75] = np.nan
    assert_found(detect_spots(image), PLACES)


@pytest.mark.parametrize("gain", [-3.0, 1e-9, 250.0])
def test_gain_offset_and_polarity_change_only_the_volumes_unit(gain):
    image = np.rint(picture() + 20).astype(np.uint8)
    plain, other = detect_spots(image), detect_spots(gain * (image + 1000.0))
    np.testing.assert_allclose(other.positions, plain.positions, atol=1e-3)
    np.testing.assert_allclose(other.volumes, abs(gain) * plain.volumes, rtol=1e-3)


def test_rgb_and_world_coordinates():
    image = picture()
    plain = detect_spots(image)
    scan = Scan.from_axes(np.dstack([image] * 3), "gel", [Axis("y", 0.1, "mm", 5), Axis("x", 0.2, "mm")])
    np.testing.assert_allclose(detect_spots(scan).positions, plain.positions * [0.1, 0.2] + [5, 0], atol=1e-4)
    np.testing.assert_allclose(detect_spots(scan.data, spacing=2).volumes, 4 * plain.volumes, rtol=1e-4)


def test_noise_alone_has_no_spots():
    spots = detect_spots(picture([], []))
    assert not spots.verdict.ok and spots.table.empty


def test_spots_are_saved_and_loaded(tmp_path):
    spots = detect_spots(picture())
    assert load(spots.save(tmp_path / "spots")).table.equals(spots.table)


@pytest.mark.parametrize(
    ("image", "message"),
    [
        (np.zeros((50, 50)), "blank"),
        (np.full((50, 50), np.nan), "only NaN"),
        (np.zeros((5, 50, 50)), "one 2-D image"),
        (np.zeros((8, 50)), "at least 32"),
        (np.broadcast_to(0, (9000, 9000)), "at most"),
        (np.zeros((50, 50), complex), "real numbers"),
        ("gel.tif", "array or a layer"),
    ],
)
def test_a_bad_image_is_named(image, message):
    with pytest.raises(InputError, match=message):
        detect_spots(image)


def test_a_bad_polarity_is_named():
    with pytest.raises(InputError, match="polarity"):
        detect_spots(picture(), "black")
