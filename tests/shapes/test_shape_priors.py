"""The priors' spectra against the models that they are named for, and draws from them."""

import numpy as np
import pytest
from known_shapes import C_SHAPE, crosses_by_brute_force
from scipy import integrate, special, stats

from napari_robust_templates import InputError, Template
from napari_robust_templates.outlines.prior_draws import draw_from_prior
from napari_robust_templates.shapes import priors
from napari_robust_templates.shapes.crossing import crosses_itself
from napari_robust_templates.shapes.lattice import lattice_for
from napari_robust_templates.shapes.measures import moments
from napari_robust_templates.shapes.mesh import lift
from napari_robust_templates.shapes.meshing import encloses, split
from napari_robust_templates.shapes.priors import BlockCirculant, CyclicMRF, Matern, Prior

DISC, BALL = Template.circle((30, 40), 10), Template.sphere((5, 6, 7), 10)
TEMPLATES = {
    "circle": DISC,
    "C": Template.from_polygon(C_SHAPE),
    "ring": Template.nested(DISC, DISC.moved(scale=0.8)),
    "sphere": BALL,
}
every_prior = pytest.mark.parametrize("kind", Prior.members.values(), ids=list(Prior.members))


def ring_precision(count, length, order):
    """The precision of a field on `count` points round the unit circle, each tied to its neighbours."""
    difference = (np.roll(np.eye(count), 1, 1) - np.eye(count)) * count / (2 * np.pi)
    return np.linalg.matrix_power(np.eye(count) + length**2 * difference.T @ difference, order)


@pytest.mark.parametrize("order", [1, 2])
def test_the_cyclic_mrf_inverts_a_banded_precision_matrix(order):
    harmonics = np.arange(9)
    waves = np.cos(np.outer(np.arange(200) * np.pi / 100, harmonics))
    for length, profile in zip(
        priors._RANGES, CyclicMRF(order=order).profiles(harmonics**2.0, 2), strict=True
    ):
        precision = ring_precision(200, length, order)
        assert np.count_nonzero(precision[0]) == 2 * order + 1
        variances = (waves * np.linalg.solve(precision, waves)).sum(0) / (waves**2).sum(0)
        np.testing.assert_allclose(profile / profile[0], variances / variances[0], rtol=0.015)


@pytest.mark.parametrize("order", [1.5, 3.0, 8.0])
def test_the_matern_spectrum_gives_the_matern_correlation(order):
    harmonics, length = np.arange(-2000, 2001), priors._RANGES[3]
    profile, distance = Matern(order=order).profiles(harmonics**2.0, 2)[3], np.linspace(0.01, 1, 30)
    scaled = np.sqrt(2 * order) * distance / length
    expected = 2 ** (1 - order) / special.gamma(order) * scaled**order * special.kv(order, scaled)
    np.testing.assert_allclose(
        np.cos(np.outer(distance, harmonics)) @ profile / profile.sum(), expected, atol=1e-4
    )


@pytest.mark.parametrize(("row", "stretch"), [(0, 0.1), (1, 10.0), (2, 1000.0)])
def test_the_block_circulant_spectrum_matches_a_polygon_with_stretched_and_turned_edges(row, stretch):
    rng, count, harmonics = np.random.default_rng(0), 128, np.arange(2, 8)
    corners = np.exp(2j * np.pi * np.arange(count) / count)
    root = np.linalg.cholesky(np.linalg.inv(ring_precision(count, priors._RANGES[4], 2)))
    stretches, turns = rng.normal(size=(2, 4000, count)) @ root.T
    changes = (corners - np.roll(corners, 1)) * (np.sqrt(stretch) * stretches + 1j * turns)
    moves = np.cumsum(changes - changes.mean(1, keepdims=True), 1)  # the polygon must close
    power = (abs(np.fft.rfft((moves / corners).real)[:, harmonics]) ** 2).mean(0)
    ratio = power / BlockCirculant().profiles(harmonics**2.0, 2).reshape(3, -1, 6)[row, 4]
    np.testing.assert_allclose(ratio, ratio.mean(), rtol=0.06)


@every_prior
@pytest.mark.parametrize("name", TEMPLATES)
def test_spectra_are_proper_and_the_amplitude_is_the_deviation_in_shape(kind, name):
    lattice = lattice_for(TEMPLATES[name].shape, 8)
    spectra = kind().spectra(lattice)
    assert np.isfinite(spectra.variances).all() and spectra.variances.min() > 0
    assert spectra.variances.shape == (len(spectra.log_prior), len(lattice.eigenvalues))
    shape = spectra.variances[:, lattice.walls * (lattice.ndim + 1) :]
    np.testing.assert_allclose(np.sqrt(shape.sum(1)), spectra.amplitudes, rtol=1e-6)
    roughness = shape @ lattice.eigenvalues[-shape.shape[1] :] / shape.sum(1)
    assert roughness[spectra.stiff] == pytest.approx(roughness.min())
    assert set(kind(amplitude=0.03).spectra(lattice).amplitudes) == {0.03}


@pytest.mark.parametrize("width", [0, 1, 4])
def test_the_flat_top(width):
    white = np.linspace(-12, 12, 4801) + 1e-3
    cost, slope = priors.flat_top_cost(white, width)
    np.testing.assert_allclose(slope, np.gradient(cost, white, edge_order=2), atol=2e-3)
    assert (abs(slope) <= 0.06 * abs(white))[abs(white) < width].all()
    np.testing.assert_allclose(np.gradient(slope, white)[abs(white) > width + 0.01], 1)
    mass = integrate.cumulative_trapezoid(np.exp(-cost), white, initial=0)
    draws = priors.draw_white(np.random.default_rng(0), (20000,), width)
    assert stats.kstest(draws, lambda x: np.interp(x, white, mass / mass[-1])).pvalue > 0.001


@every_prior
@pytest.mark.parametrize(("template", "draws"), [(DISC, 400), (BALL, 100)], ids=["circle", "sphere"])
def test_draws_centre_on_the_template_and_deviate_by_the_amplitude(kind, template, draws):
    outlines, _ = draw_from_prior(template, kind(amplitude=0.02), draws)
    deviation = np.linalg.norm(outlines - template.centre, axis=-1) / 10 - 1
    assert abs(deviation.mean()) < 0.003
    pose = np.column_stack([np.ones(outlines.shape[1]), outlines.mean(0) - template.centre])
    in_shape = deviation.T - pose @ np.linalg.lstsq(pose, deviation.T)[0]
    assert np.sqrt((in_shape**2).mean()) == pytest.approx(0.02, rel=0.08)


@every_prior
@pytest.mark.parametrize("name", TEMPLATES)
def test_wild_draws_neither_cross_nor_turn_inside_out(kind, name):
    template = TEMPLATES[name]
    outlines, cells = draw_from_prior(template, kind(amplitude=0.4, flat_top=1), 30)
    assert not any(crosses_itself(lift(outline), cells) for outline in outlines)
    assert moments(outlines, cells).size.min() > 0
    if name == "circle":
        assert not crosses_by_brute_force(outlines[0], cells)


def test_a_small_hole_stays_a_hole():
    outlines, cells = draw_from_prior(
        Template.nested(DISC, DISC.moved((36, 40), 0.15)), Matern(amplitude=0.3), 200
    )
    for outline in outlines:
        outer, hole = split(outline, cells)
        assert encloses(outer, hole) and moments(*hole).size < 0 < moments(*outer).size


def test_the_seed_decides_the_draws():
    first, again, other = (draw_from_prior(DISC, "cyclic-mrf", 3, seed)[0] for seed in (1, 1, 2))
    assert np.array_equal(first, again) and not np.array_equal(first, other)


@pytest.mark.parametrize(
    ("name", "call"),
    [
        ("prior", lambda: draw_from_prior(DISC, "snake")),
        ("draws", lambda: draw_from_prior(DISC, draws=0)),
        ("seed", lambda: draw_from_prior(DISC, seed=-1)),
        ("template", lambda: draw_from_prior(C_SHAPE)),
        ("flat_top", lambda: Matern(flat_top=-1)),
        ("amplitude", lambda: BlockCirculant(amplitude=0)),
        ("order", lambda: CyclicMRF(order=3)),
    ],
)
def test_bad_input_is_named(name, call):
    with pytest.raises(InputError, match=name):
        call()
