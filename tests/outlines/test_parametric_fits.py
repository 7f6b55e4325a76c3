"""Superquadrics and tubes fitted to simulated images, from rough starts."""

from functools import cache

import numpy as np
import pytest
from parametric_phantoms import C_TUBE, HELIX, S_TUBE, Brick, Worm, turned
from phantoms import SIZE, Ellipsoid, Lobed, Membrane, boundary_error, fewest_hits, noisy, render
from scipy.spatial.transform import Rotation

import napari_robust_templates as rt

BRICK = Brick((31.3, 36.6), (20, 13), 4, turned(25)), SIZE
ROD = Worm(lambda t: (20.3 + 6 * np.sin(3 * t), 14.4 + 40 * t), lambda t: 4 + t), (44, 70)


@cache
def picture(case):
    return render(*case, fine=5 - len(case[1]))


def rough_tube(case, seed, clicks=7):
    """It misses the middle by 1.2 radii, and its radius by 38%."""
    worm = case[0]
    return rt.Template.tube(worm.clicks(clicks, 1.2, seed), worm.radius * (0.62, 1.38)[seed % 2])


def check_tube(fit, worm, tolerance=0.15):
    assert fit.verdict.ok, fit.verdict
    assert boundary_error(fit.vertices, worm) < tolerance
    assert fit.template.length == pytest.approx(worm.length, abs=5 * tolerance)
    np.testing.assert_allclose(fit.template.radii, worm.radii_near(fit.template.path), atol=3 * tolerance)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("case", [C_TUBE, S_TUBE], ids="CS")
def test_a_long_curved_tube_is_found(case, seed):
    check_tube(rt.fit_template(noisy(picture(case), 0.1, seed), rough_tube(case, seed)), case[0])


def test_a_helix_is_found_in_anisotropic_voxels():
    image = noisy(render(HELIX[0], (23, 43, 43), np.array([1.4, 1, 1]), (2, 1, 1), fine=2), 0.1)
    check_tube(rt.fit_template(image, rough_tube(HELIX, 0, clicks=10), spacing=(2, 1, 1)), HELIX[0])


@pytest.mark.parametrize("look", ["dark and shaded", "membrane", "cut in two", "missing band"])
def test_a_tube_is_found_whatever_its_look(look):
    (worm, size), image = S_TUBE, picture(S_TUBE).copy()
    if look == "dark and shaded":
        image *= -np.linspace(0.6, 1.4, size[1])
    elif look == "membrane":
        image = render(Membrane(worm), size)
    elif look == "cut in two":
        image *= 1 - render(Ellipsoid((40, 75), 8), size)
    else:
        image[:, 60:68] = np.nan
    check_tube(rt.fit_template(noisy(image), rough_tube(S_TUBE, 0)), worm)


@pytest.mark.parametrize("start", [(0.7, 2, 5), (1.35, 4, 50)])
@pytest.mark.parametrize(
    ("radii", "power", "taper"), [((18, 18), 6, 0), ((26, 7), 4, 0), ((22, 14), 1.3, 0), ((20, 12), 10, 0.3)]
)
def test_a_superellipse_gives_its_parameters(radii, power, taper, start):
    brick, (scale, squareness, degrees) = Brick((31.3, 36.6), radii, power, turned(25), taper), start
    template = rt.Template.superquadric((33, 35), scale * brick.radii, squareness, degrees)
    fit = rt.fit_template(noisy(render(brick, SIZE)), template)
    assert fit.verdict.ok and boundary_error(fit.vertices, brick) < 0.1
    np.testing.assert_allclose(fit.template.radii, radii, atol=0.3)
    assert fit.template.squareness == pytest.approx(power, rel=0.1)
    assert fit.template.taper == pytest.approx(taper, abs=0.03)


def test_a_tilted_cylinder_gives_both_exponents():
    brick = Brick((17.3, 16.6, 17.1), (12, 7, 7), (6, 2), Rotation.from_rotvec([0.3, 0.4, 0.2]).as_matrix())
    image = noisy(render(brick, (35, 35, 35), fine=2), 0.1)
    fit = rt.fit_template(image, rt.Template.superquadric((18, 18, 16), (9, 5, 5), 2))
    assert fit.verdict.ok and boundary_error(fit.vertices, brick) < 0.1
    np.testing.assert_allclose(fit.template.squareness, (6, 2), rtol=0.1)
    assert abs(fit.template.rotation[:, 0] @ brick.axes[:, 0]) > 0.999


def test_intervals_cover_the_true_parameters():
    (worm, _), (brick, _), trials, hits = ROD, BRICK, 10, []
    for seed in range(trials):
        tube = rt.fit_template(noisy(picture(ROD), 0.15, seed), rough_tube(ROD, seed, 3))
        box = rt.fit_template(noisy(picture(BRICK), 0.15, seed), rt.Template.superquadric((32, 36), (18, 14)))
        tubes, boxes = (fit.sample(40, temperatures=1) for fit in (tube, box))
        middle = len(tube.template.path) // 2
        found = [
            (tubes.interval(tube.template.length_of, 0.9), worm.length, 1.2),
            (
                np.array(tubes.interval(tube.template.radii_of, 0.9))[:, middle],
                worm.radii_near(tube.template.path[middle]),
                0.5,
            ),
            (boxes.interval(box.template.squareness_of, 0.9), brick.powers[0], 0.6),
        ]
        hits.append([low <= truth <= high and high - low < widest for (low, high), truth, widest in found])
    assert np.sum(hits, 0).min() >= fewest_hits(trials, 0.9)
    assert np.sum(hits) >= fewest_hits(3 * trials, 0.9)


@pytest.mark.parametrize("case", [ROD, BRICK], ids=["tube", "superquadric"])
def test_a_loaded_fit_samples_and_measures_as_before(case, tmp_path):
    start = rough_tube(ROD, 0, 3) if case is ROD else rt.Template.superquadric((32, 36), (18, 14))
    posterior = rt.fit_template(noisy(picture(case)), start).sample(20, temperatures=1)
    loaded, template = rt.load(posterior.save(tmp_path / "posterior")), posterior.fit.template
    assert type(loaded.fit.template) is type(start) and repr(loaded.fit.template) == repr(template)
    again = loaded.sample(20, temperatures=1)
    np.testing.assert_allclose(
        again.values(loaded.fit.template.radii_of), posterior.values(template.radii_of)
    )


def test_the_unit_of_length_and_the_gain_change_nothing():
    image, start = noisy(picture(ROD)), rough_tube(ROD, 0, 3)
    fit = rt.fit_template(image, start)
    other = rt.fit_template(500 * image + 7, start.moved(1e-6 * start.centre, 1e-6), spacing=1e-6)
    np.testing.assert_allclose(1e6 * other.template.radii, fit.template.radii, atol=0.01)


@pytest.mark.parametrize("start", [rough_tube(ROD, 0, 3), rt.Template.superquadric((22, 30), 10)], ids=repr)
def test_noise_leaves_the_template_as_given(start):
    fit = rt.fit_template(noisy(np.zeros(ROD[1]), 1), start)
    assert "No object" in str(fit.verdict) and fit.template is start


def test_an_end_that_is_not_seen_is_doubted():
    image, worm = noisy(picture(S_TUBE)), S_TUBE[0]
    cut = rt.fit_template(image[:, :110], rough_tube(S_TUBE, 0))
    assert "last end lies on no edge" in str(cut.verdict) and "first end" not in str(cut.verdict)
    part = rt.fit_template(image, rt.Template.tube(worm.clicks(9, 0.5, 0)[2:7], 5))
    assert "first end" in str(part.verdict) and "last end" in str(part.verdict)


def test_a_tube_as_thin_as_the_blur_is_doubted():
    fit = rt.fit_template(noisy(render(*ROD, blur=3.2), 0.02), rt.Template.tube(ROD[0].clicks(3, 0, 0), 5))
    assert "hardly wider than the blur" in str(fit.verdict)


def test_another_shape_is_followed_but_its_parameters_are_doubted():
    flower = Lobed((31, 36), 15, {5: (0.2, 0)})
    fit = rt.fit_template(noisy(render(flower, SIZE)), rt.Template.superquadric((31, 36), 15))
    assert boundary_error(fit.vertices, flower) < 0.15
    assert "describe it poorly" in str(fit.verdict)


def test_fixed_ends_cut_a_stretch_from_a_longer_tube(tmp_path):
    worm, first, last = S_TUBE[0], 400, 1100
    template = rt.Template.tube(worm.line[[first, 630, 860, last]], 5, ends="fixed")
    fit = rt.load(rt.fit_template(noisy(picture(S_TUBE)), template).save(tmp_path / "stretch"))
    assert fit.verdict.ok and fit.template.moved(scale=2).ends == ("fixed", "fixed")
    length, radius = fit.table.loc[["length", "radius"], "estimate"]
    assert length == pytest.approx(worm.along[last] - worm.along[first], abs=0.4)
    assert radius == pytest.approx(worm.radii[first:last].mean(), abs=0.15)


def test_the_table_has_the_parameters():
    fit = rt.fit_template(noisy(picture(BRICK)), rt.Template.superquadric((32, 36), (18, 14)))
    posterior = fit.sample(20, temperatures=1)
    assert fit.table.loc["squareness", "estimate"] == pytest.approx(4, rel=0.05)
    np.testing.assert_allclose(
        posterior.values("squareness"), posterior.values(fit.template.squareness_of), rtol=0.01
    )
