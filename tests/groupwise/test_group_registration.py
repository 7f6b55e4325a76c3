"""Groups whose correspondence is known, and bad input."""

import numpy as np
import pytest
import tifffile
from known_groups import CELLS, GRID, IMAGES, SHAPE, UNREGISTERED, dice, error, misses, plain, register
from scipy import ndimage

import napari_robust_templates as rt
from napari_robust_templates.core import running
from napari_robust_templates.groupwise import solver

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def test_the_default_finds_the_correspondence_and_favours_no_image():
    group = plain()
    assert group.verdict.ok and error(group.warps) < 0.2 * UNREGISTERED
    assert abs(np.mean([warp(GRID) for warp in group.warps], 0) - GRID).max() < 0.1
    assert group.jacobians.min() > 0 and group.aligned.shape == IMAGES.shape
    np.testing.assert_allclose(group.inverse_warps[3](group.warps[3](GRID)), GRID, atol=1e-5)
    assert abs(register(IMAGES[::-1]).warps[-1](GRID) - group.warps[0](GRID)).mean() < 0.1
    assert (
        np.nanmean(group.variance)
        < 0.2 * np.var(IMAGES / IMAGES.mean((1, 2), keepdims=True), 0).mean() * IMAGES.mean() ** 2
    )
    last = group.history.query("level == level.max()")
    assert last["cost"].iloc[-1] < last["cost"].iloc[0]


@pytest.mark.parametrize(
    "options",
    [
        *({"objective": name} for name in ("msd", "mi", "nmi", "pdf", "wavelets", ["msd", "model"])),
        *({"prior": name} for name in ("single_point", "multi_point")),
        {"order": "sequential"},
        {"order": "sequential", "objective": "nmi"},
        {"rho": "tukey"},
    ],
    ids=str,
)
def test_the_other_choices(options):
    group = register(**options)
    assert error(group.warps) < 0.3 * UNREGISTERED and group.jacobians.min() > 0


def test_a_schedule_runs_in_turn_and_an_affine_prior_does_not_bend():
    assert (
        register(objective=["msd", "pdf"]).history["objective"].tolist()[-24:] == ["msd"] * 12 + ["pdf"] * 12
    )
    group = register(prior="affine")
    assert np.ptp(group.jacobians, (1, 2)).max() < 1e-4 and error(group.warps) < 0.6 * UNREGISTERED


def test_mixed_contrasts_need_mutual_information_and_say_so():
    images = [(image, -image, np.sqrt(image.clip(0)))[k % 3] for k, image in enumerate(IMAGES)]
    group = register(images, objective="nmi")
    assert group.verdict.ok and error(group.warps) < 0.35 * UNREGISTERED
    assert not register(images).verdict.ok


def test_a_lesion_does_not_bend_the_rest(monkeypatch):
    monkeypatch.setattr(solver, "_MOST_STIFFENING", 1.0)  # which only the group with no lesion would get
    images = IMAGES.copy()
    images[0, 22:34, 10:22] = 2 * images[0].max()
    robust, squares = (register(images, rho=rho).warps for rho in ("tukey", "quadratic"))
    rest = CELLS.sources[1:], CELLS.labels[1:]
    usual = error(register().warps[1:], *rest)
    for warps in (robust, register(images).warps):
        assert error(warps[1:], *rest) < 1.3 * usual
    assert error(robust) < 0.7 * error(squares)


def test_masks_and_nan_leave_pixels_out():
    images, masks = IMAGES.copy(), np.ones(IMAGES.shape, bool)
    images[0, 10:30, 20:34], masks[0, 10:30, 20:34], images[1, 30:40] = 5000, False, np.nan
    group = register(images, masks=masks)
    assert (
        group.verdict.ok
        and error(group.warps) < 0.3 * UNREGISTERED
        and np.isfinite(group.mean[4:-4, 4:-4]).all()
    )


def test_what_one_image_alone_shows_is_not_held_against_it():
    assert register(IMAGES[:6], masks=[None, *[GRID[..., 0] > 14] * 5], sweeps=8).verdict.ok


def test_one_image_is_taken_as_rows_and_the_verdict_says_so():
    assert "Each row was taken as a 1-D image" in register(IMAGES[0, ::4], sweeps=1).verdict.reasons[0]


def test_an_array_joins_a_calibrated_group_in_its_unit(tmp_path):
    for k, image in enumerate(IMAGES[:3]):
        tifffile.imwrite(
            tmp_path / f"{k}.tif", image, imagej=True, resolution=(2, 2), metadata={"unit": "um"}
        )
    with pytest.raises(rt.InputError, match=r"use rt\.read_group"):
        register(tmp_path)
    group = register(scans := rt.read_group(tmp_path), sweeps=4)
    with pytest.raises(rt.InputError, match=r"image 1 has no scale, but 0\.tif is measured in um"):
        register([scans[0], IMAGES[1]])
    for take in (group.add, group.model.fit):
        with pytest.raises(rt.InputError, match=r"spacing is needed .* \(0.5, 0.5\) um"):
            take(IMAGES[3])
    assert group.add(IMAGES[3, ::2], (1, 0.5)).verdict.ok


def test_hard_structure_is_not_shrunk_away():
    patch = np.hypot(*(GRID - (24, 28)).T).T < 9
    noise = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(8, *SHAPE)), (0, 1, 1))
    group = register(IMAGES[0] + 800 * patch * noise)
    sizes = [ndimage.map_coordinates(patch * 1.0, warp(GRID).T, order=1).sum() for warp in group.warps]
    assert np.mean(sizes) == pytest.approx(patch.sum(), rel=0.08)


@pytest.mark.parametrize(
    "stranger", [np.sin(GRID[..., 0] / 2), np.random.default_rng(0).normal(size=SHAPE), IMAGES[0].T]
)
def test_the_verdict_names_an_image_that_does_not_belong(stranger):
    group = register([*IMAGES, stranger], names=list("abcdefghi"))
    assert group.sample(10).table["ok"].tolist() == [True] * 8 + [False]
    assert str(group.verdict).startswith("not ok: i may")
    assert error(group.warps[:8]) < 0.3 * UNREGISTERED


def test_noise_is_no_group():
    assert not register(np.random.default_rng(0).normal(size=(6, 32, 32))).verdict.ok


def test_sizes_spacings_and_far_shifts():
    images, spacings, shifts = list(IMAGES), np.ones((8, 2)), np.zeros((8, 2))
    images[1], spacings[1] = IMAGES[1][::2], (2, 1)
    images[2], shifts[2] = np.pad(IMAGES[2], [(30, 0), (0, 24)], "edge"), (30, 0)
    group = register(images, 0.5 * spacings)
    assert group.grid.shape == SHAPE and group.verdict.ok
    points = group.grid.to_world(GRID)
    warps = [
        lambda _, warp=warp, shift=shift: 2 * warp(points) - shift
        for warp, shift in zip(group.warps, shifts, strict=True)
    ]
    assert error(warps) < 0.3 * UNREGISTERED
    assert [own.shape for own in group.carry_labels(np.ones(SHAPE, int))] == [own.shape for own in images]


def test_gain_unit_and_threads_do_not_matter(monkeypatch):
    expected = plain().warps[2](GRID)
    other = register(1e-9 * IMAGES.astype(float) - 4e-7, 0.013)
    assert abs(other.warps[2](0.013 * GRID) / 0.013 - expected).mean() < 0.02
    monkeypatch.setattr(running, "thread_count", lambda: 1)
    assert np.array_equal(register().warps[2](GRID), expected)


def test_volumes_with_thick_slices():
    cells = rt.samples.deformed_cells(4, 3, shape=(20, 24, 24))
    group, grid = (
        register(cells.images[:, ::2], (2, 1, 1)),
        np.moveaxis(np.indices((19, 24, 24), float), 0, -1),
    )
    known = cells.sources, cells.labels, grid
    assert error(group.warps, *known) < 0.45 * error([lambda points: points] * 4, *known)
    assert group.verdict.ok and group.uncertainty(0).shape == group.model.synthesise([1]).shape == (
        10,
        24,
        24,
    )


def test_bumps_in_one_dimension():
    bumps = rt.samples.bumps(10)
    group = register(bumps.images)
    assert (
        error(group.warps, bumps.sources, bumps.labels, np.arange(200.0)[:, None]) < 0.03 and group.verdict.ok
    )


def test_two_images_and_identical_ones():
    assert error(register(IMAGES[:2]).warps) < 0.3 * UNREGISTERED
    same = register([IMAGES[0]] * 3)
    assert abs(same.warps[1](GRID) - GRID).max() < 1e-3 and same.verdict.ok and np.isfinite(same.model.score)


def test_uncertainty_covers_the_errors_and_is_greatest_where_there_is_no_detail():
    group, (errors, inside) = plain(), misses(plain().warps)
    spreads = np.array([group.uncertainty(k) for k in range(8)])
    assert 0.88 < np.mean(abs(errors) < 1.96 * spreads[:, None, inside]) < 0.995
    edges = ndimage.gaussian_gradient_magnitude(np.nan_to_num(group.mean), 1)
    assert spreads[:, :4, :4].mean() > 1.3 * spreads[:, inside & (edges > np.quantile(edges, 0.9))].mean()
    points = group.sample(30).carry_points([(24, 28)])
    assert points.shape == (30, 8, 1, 2)
    assert points.std(0).mean() == pytest.approx(spreads[:, 24, 28].mean(), rel=0.25)
    sizes = (CELLS.labels[:8] > 0).sum((1, 2))
    assert (group.table_at(0.5)["size_low"] > group.table["size_low"]).all()
    np.testing.assert_allclose(group.table["size"], sizes / sizes.mean(), atol=0.05)


def test_a_drawing_on_the_mean_trains_a_model():
    group = plain()
    drawn = ndimage.map_coordinates(CELLS.labels[0], np.moveaxis(group.warps[0](GRID), -1, 0), order=0)
    carried = group.carry_labels(drawn)
    assert (
        np.mean([dice(own == 2, truth == 2) for own, truth in zip(carried, CELLS.labels, strict=False)]) > 0.9
    )
    points = group.carry_points([(12, 28), (24, 10), (36, 28), (24, 46)])
    assert rt.train_model(points).modes >= 1 and rt.train_model([own > 0 for own in carried]).modes >= 1


def test_an_image_is_added_to_a_saved_group(tmp_path):
    loaded = rt.load(plain().save(tmp_path / "group"))
    assert loaded.table.equals(plain().table) and loaded.options == plain().options
    grown = loaded.add(CELLS.images[8], name="new")
    assert grown.names[-1] == "new" and grown.verdict.ok and error(grown.warps) < 0.25 * UNREGISTERED
    assert np.array_equal(grown.warps[0](GRID), plain().warps[0](GRID))


@pytest.mark.parametrize(
    ("images", "options", "cause"),
    [
        ([IMAGES[0]], {}, "image 0 is the only one"),
        ([IMAGES[0], IMAGES[:5]], {}, "image 1 is 3-D, but image 0 is 2-D"),
        ([IMAGES[0], np.ones(SHAPE)], {"names": ["a", "flat"]}, "flat: it is constant"),
        ([IMAGES[0], np.full(SHAPE, np.nan)], {}, "image 1: it has no data"),
        (np.zeros((2, 5, 5, 5, 5)), {}, "1 to 3"),
        (np.stack([IMAGES] * 3, -1), {}, "channel_axis"),
        (IMAGES, {"masks": np.ones((8, 5, 5))}, "image 0: its mask"),
        (IMAGES, {"names": ["a"]}, "one entry for each"),
        (IMAGES, {"objective": "best"}, "objective must be one of"),
        (IMAGES, {"spacing": np.ones((3, 2))}, "a row for each"),
        (np.broadcast_to(np.uint8(0), (400, 1000, 1000)), {}, "bin or crop"),
        ([IMAGES[0], None], {}, r"images\[1\] must be an array"),
        ("folder", {}, "not a path"),
    ],
)
def test_bad_input_names_its_cause(images, options, cause):
    with pytest.raises(rt.InputError, match=cause):
        rt.register_group(images, **options)
