"""Whole experiments against simulated truth."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial import KDTree

from napari_robust_templates.core.errors import InputError
from napari_robust_templates.core.storage import load
from napari_robust_templates.gels.experiment import match_gels, match_gels_steps
from napari_robust_templates.io.scan import Axis, Scan
from napari_robust_templates.samples.gels import gel_experiment


@pytest.fixture(scope="module")
def truth():
    return gel_experiment(21)


@pytest.fixture(scope="module")
def result(truth):
    return match_gels(list(truth.gels), samples=truth.samples)


@pytest.fixture(scope="module")
def small():
    return gel_experiment(22, replicates=2, proteins=90, shape=(224, 256))


@pytest.fixture(scope="module")
def pair(small):
    return match_gels(small.gels[0].data, small.gels[1].data)


@pytest.fixture(scope="module")
def rows(truth, result):
    """Proteins that are found and clear of their neighbours, and their rows in the tables."""
    places = result.warps[0].inverse(truth.positions[0])
    distance, nearest = KDTree(result.spots[["row", "col"]]).query(places)
    apart = KDTree(places).query(places, 2)[0][:, 1] > 6
    assert (distance[apart] < 1.5).mean() > 0.95
    proteins = np.flatnonzero(apart & (distance < 1.5))
    return proteins, nearest[proteins]


def warp_error(warp, source, target):
    return np.linalg.norm(warp(source) - target, axis=1).mean()


def test_warps_carry_proteins_between_gels(truth, result):
    assert result.verdict.ok and len(result.matches) == 5
    assert warp_error(result.warp, *truth.positions[:2]) < 0.6
    assert warp_error(result.warp_between("treated 1", 5), truth.positions[3], truth.positions[5]) < 0.7


def test_the_mean_frame_has_the_mean_shape(truth, result):
    places = np.column_stack([result.warps[0].inverse(truth.positions[0]), np.ones(250)])
    mean = truth.positions.mean(0)
    assert np.linalg.norm(places @ np.linalg.lstsq(places, mean)[0] - mean, axis=1).mean() < 0.6
    assert result.fused.shape == result.aligned(2).shape == result.grid.shape


def test_the_table_has_no_gaps_and_true_volumes(truth, result, rows):
    assert result.table.notna().all(axis=None) and np.isfinite(result.volume_errors).all(axis=None)
    for gel, true in enumerate(truth.volumes[:, rows[0]]):
        picks = result.pick_list(gel).iloc[rows[1]][true > 0]
        assert np.median(abs(picks.volume / true[true > 0] - 1)) < 0.03
        assert np.median(abs(picks[["row", "col"]] - truth.positions[gel, rows[0]][true > 0])) < 0.1


def test_absent_proteins_are_told_from_present_ones(truth, result, rows):
    there, probability = truth.volumes.T[rows[0]] > 0, result.present.to_numpy()[rows[1]]
    assert (~there).sum() > 15
    assert (probability[~there] < 0.5).mean() > 0.9 and (probability[there] > 0.5).mean() > 0.995


def test_fold_changes_cover_the_truth(truth, result, rows):
    table, true = result.fold_changes().iloc[rows[1]], 2 ** truth.log2_fold_changes[rows[0]]
    finite, found = (true > 0) & np.isfinite(true), (table.q_value < 0.05).to_numpy()
    assert 0.9 < ((table.fold_change_low < true) & (true < table.fold_change_high))[finite].mean() < 0.99
    assert found[true != 1].mean() > 0.7 and (true[found] == 1).mean() < 0.15


def test_a_spot_changes_as_the_sum_of_its_proteins(truth):
    proteins = replace(
        truth,
        positions=np.array([[(0, 0), (0, 2), (20, 0), (40, 0), (60, 9)]]),
        typical_volumes=np.array([[1, 1, 2, 0, 1], [1, 4, 2, 3, 5]]),
    )
    changes = proteins.spot_fold_changes(np.array([(0, 1), (20, 0), (40, 0), (60, 0)]))
    assert changes.tolist() == [2.5, 1, np.inf, 1]


def test_discoveries_on_crowded_gels_are_true_of_their_spots():
    wrong, covered = [], []
    for seed in (31, 32, 33):
        crowded = gel_experiment(seed, proteins=800)
        found = match_gels(list(crowded.gels), samples=crowded.samples)
        true = crowded.spot_fold_changes(found.warps[0](found.spots[["row", "col"]].to_numpy()))
        table, finite = found.fold_changes(), (true > 0) & np.isfinite(true)
        wrong += list((np.sign(table.fold_change - 1) != np.sign(true - 1))[table.q_value < 0.05])
        covered += list(((table.fold_change_low < true) & (true < table.fold_change_high))[finite])
    assert len(wrong) > 200 and np.mean(wrong) < 0.08
    assert 0.925 < np.mean(covered) < 0.975


def test_a_gel_that_matches_only_in_part_is_named_and_used(truth):
    spliced = truth.gels[1].data.copy()
    spliced[200:] = gel_experiment(24, 1).gels[0].data[200:]
    part = match_gels(truth.gels[0].data, spliced)
    assert part.matched.all() and part.verdict.reasons[0].startswith("gel 2 matches gel 1 only in part")
    match = part.match_to(1)
    alone, rows = match.source_unmatched, match.source[:, 0]
    assert (alone[rows < 170] < 0.5).mean() > 0.9 and (alone[rows > 230] > 0.5).mean() > 0.5


def test_gain_offset_polarity_and_units_do_not_matter(small, pair):
    other = match_gels(7 - 0.01 * small.gels[0].data, 3.0 * small.gels[1].data, spacing=0.1)
    np.testing.assert_allclose(
        other.warp(small.positions[0] / 10) * 10, pair.warp(small.positions[0]), atol=0.02
    )
    np.testing.assert_allclose(other.volumes, pair.volumes, rtol=0.02, atol=20)


def test_gels_may_differ_in_resolution_and_place(small):
    fine = Scan.from_axes(
        np.kron(small.gels[1].data, np.ones((3, 3))), "fine", [Axis("y", 2, "mm", 50), Axis("x", 2, "mm")]
    )
    warp = match_gels(small.gels[0], fine).warp
    assert warp_error(warp, small.positions[0], (3 * small.positions[1] + 1) * 2 + [50, 0]) < 6 * 0.7


def test_a_gel_scanned_upside_down_is_matched(small):
    turned = match_gels(small.gels[0].data, small.gels[1].data[::-1, ::-1])
    assert turned.verdict.ok
    assert warp_error(turned.warp, small.positions[0], [223, 255] - small.positions[1]) < 0.7


@pytest.mark.parametrize("place", [0, 2])
def test_a_gel_of_something_else_is_named_and_left_out(small, place):
    gels = [(gel.name, gel.data) for gel in small.gels[:3]]
    gels.insert(place, ("stranger", gel_experiment(23, 1, 90, (224, 256)).gels[0].data))
    mixed = match_gels(dict(gels))
    assert mixed.matched.tolist() == [k != place for k in range(4)]
    assert len(mixed.verdict.reasons) == 1 and mixed.verdict.reasons[0].startswith("stranger does not match")


def test_landmarks_are_pinned_and_forbidden(small):
    apart = KDTree(small.positions[0]).query(small.positions[0], 2)[0][:, 1] > 10
    marks = small.positions[:2, np.argsort(-small.volumes[0] * apart)[:3]].swapaxes(0, 1)
    held = match_gels(*small.gels[:2], pinned=marks[:2] + 1, forbidden=marks[2:])
    rows = np.column_stack([KDTree(held.detections[k].positions).query(marks[:, k])[1] for k in range(2)])
    assert [row in held.matches[0].pairs.tolist() for row in rows.tolist()] == [True, True, False]


def test_edits_give_new_results(pair):
    before, (spot, last) = pair.volumes, pair.spots.index[[0, -1]]
    deleted = pair.delete_spot(spot)
    assert deleted.pick_list(1).volume.equals(pair.pick_list(1).volume.drop(spot))
    restored = deleted.add_spot(pair.spots.loc[spot, ["row", "col"]] + 0.5)
    assert restored.pick_list(1, last + 1).volume.item() == pytest.approx(
        pair.pick_list(1).volume[spot], rel=0.05
    )
    halves = pair.split_spot(spot).pick_list(1).volume
    assert spot not in halves.index
    assert halves[[last + 1, last + 2]].sum() == pytest.approx(pair.pick_list(1).volume[spot], rel=0.15)
    assert (pair.add_spot([6, 128]).present.iloc[-1] < 0.9).all()
    assert pair.volumes.equals(before)


def test_a_result_is_saved_and_can_still_be_edited(result, tmp_path):
    loaded = load(result.save(tmp_path / "gels"))
    assert loaded.table.equals(result.table)
    assert loaded.split_spot(3).table.equals(result.split_spot(3).table)


def test_the_posterior_can_be_sampled(pair):
    assert pair.sample(draws=40, seed=1).verdict is not None


def test_progress_only_advances(small):
    fractions = [step.fraction for step in match_gels_steps(list(small.gels))]
    assert fractions == sorted(fractions) and fractions[0] >= 0 and fractions[-1] <= 1


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda a, _: match_gels(a), "two images"),
        (lambda a, _: match_gels([a]), "from 2 to"),
        (lambda a, _: match_gels([a, a], "sheet.csv"), "samples="),
        (lambda a, _: match_gels(a, a * 0), "gel 2 is blank"),
        (lambda a, _: match_gels(a, np.random.default_rng(0).normal(size=(99, 99))), "gel 2 has 0"),
        (lambda a, _: match_gels(a, a, prior="wobbly"), "prior"),
        (lambda a, _: match_gels(a, a, polarity="grey"), "polarity"),
        (lambda a, _: match_gels(a, a, control="x"), "needs samples"),
        (lambda a, _: match_gels(a, a, pinned=[[1, 2]]), "pinned must have shape"),
        (lambda a, _: match_gels(a, a, pinned=[[1, 2, 900, 4]]), "does not lie on gel 2"),
        (lambda _, r: r.pick_list("none"), "gel must be"),
        (lambda _, r: r.delete_spot(9999), "spot must be"),
        (lambda _, r: r.add_spot([-50, 3]), "must lie on"),
        (lambda _, r: r.add_spot(r.spots.iloc[0, :2]), "split_spot"),
        (lambda _, r: r.fold_changes(), "sample sheet"),
    ],
)
def test_bad_input_is_named(small, pair, call, message):
    with pytest.raises(InputError, match=message):
        call(small.gels[0].data, pair)
