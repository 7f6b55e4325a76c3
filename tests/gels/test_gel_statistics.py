"""Normalisation, presence and fold changes, on tables of volumes with known truth."""

import numpy as np
import pytest

from napari_robust_templates.gels.abundance import loadings, presence
from napari_robust_templates.gels.comparing import compare_groups, design_of
from napari_robust_templates.gels.sheets import SampleSheet

SPOTS = 4000
CHANGES = np.where(np.arange(SPOTS) < 600, 1.5, 0)


def compared(groups, replicates, batches):
    """Each letter is one gel. Replicates vary by 20%, batches by 50% and technical repeats by 3%."""
    rng = np.random.default_rng(0)
    spread = 0.2 * np.sqrt(6 / rng.chisquare(6, SPOTS))
    own = {unit: rng.normal(0, spread) for unit in zip(groups, replicates, strict=True)}
    run = {batch: rng.normal(0, 0.5, SPOTS) for batch in batches}
    gels = zip(groups, replicates, batches, strict=True)
    logs = np.column_stack([own[g, r] + run[b] + np.log(2) * CHANGES * (g == "t") for g, r, b in gels])
    volumes = 1000 * np.exp(logs + rng.normal(0, 0.03, logs.shape))
    sheet = SampleSheet(tuple(groups), tuple(groups), tuple(replicates), tuple(batches), "c")
    design = design_of(sheet, np.ones(len(groups), bool))
    return compare_groups(volumes, np.full(volumes.shape, 10.0), design)["t"], design


@pytest.mark.parametrize(
    "layout",
    [
        ("cccttt", "123123", "xxxxxx"),
        ("cccctttt", "12341234", "xxxyxyyy"),
        ("cccccctttttt", "111222111222", "x" * 12),
        ("cccuuuttt", "123123123", "xyzxyzxyz"),
    ],
    ids=["plain", "unbalanced batches", "technical repeats", "three groups"],
)
def test_intervals_cover_and_discoveries_are_true(layout):
    table, design = compared(*layout)
    covered = (table.fold_change_low < 2**CHANGES) & (table.fold_change_high > 2**CHANGES)
    found = table.q_value < 0.05
    assert not design.problems
    assert 0.93 < covered.mean() < 0.97
    assert found.sum() > 200 and (CHANGES[found] == 0).mean() < 0.08


@pytest.mark.parametrize("layout", [("ct", "11", "xx"), ("cctt", "1111", "xxxx"), ("ccct", "1231", "xxxx")])
def test_one_replicate_has_no_interval(layout):
    table, _ = compared(*layout)
    assert table.fold_change.notna().all()
    assert table.drop(columns="fold_change").isna().all(axis=None)


def test_a_batch_that_is_a_group_is_reported():
    assert "separate batches" in compared("cctt", "1212", "xxyy")[1].problems[0]


def test_loadings_ignore_changes_that_all_go_one_way():
    rng, true = np.random.default_rng(0), np.array([0.5, 1, 2, 1])
    volumes = rng.lognormal(7, 1, (SPOTS, 1)) * rng.lognormal(0, 0.1, (SPOTS, 4)) * true
    volumes[:800, 2:] *= 4
    np.testing.assert_allclose(loadings(volumes, np.ones_like(volumes), np.ones(4, bool)), true, rtol=0.015)


def test_presence_follows_the_evidence():
    volumes = np.array([[100, 0.5, 90, -30], [1e5, 1e5, 3000, 1], [0, 0, 0, 1e4]] + [[50.0] * 4] * 5)
    np.testing.assert_allclose(
        presence(volumes, np.ones_like(volumes), np.ones(4, bool)), volumes > 10, atol=0.2
    )
