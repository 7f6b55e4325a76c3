"""Files written by each released format version, which must keep opening. Never regenerate them."""

import inspect
import io
import json
import lzma
import pkgutil
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest

import napari_robust_templates as rt
from napari_robust_templates.core import storage

FORMAT_1 = Path(__file__).parent / "format_1"


def test_an_outline_posterior_of_format_1_opens_whole():
    posterior = rt.load(FORMAT_1 / "outline_posterior.npz")
    fit = posterior.fit
    assert (posterior.seed, len(posterior.vertices)) == (7, 24)
    assert posterior.interval("area") == pytest.approx((298.563, 302.869), abs=1e-3)
    assert posterior.mask().sum() == 1203
    assert "chains disagree" in posterior.verdict.reasons[0]
    assert fit.options.prior == rt.priors.CyclicMRF(flat_top=1)
    assert (fit.options.likelihood, fit.options.rho) == (rt.likelihoods.Levels("bright"), rt.rho.Huber(0.9))
    np.testing.assert_array_equal(fit.pins, [(14.5, 23.6)])
    assert fit.table.loc["area", "unit"] == "millimeter^2"
    assert fit.table.loc["area", "estimate"] == pytest.approx(300.926, abs=1e-3)
    assert fit.sample(200).values("area").mean() == pytest.approx(300.9, rel=0.02)


def test_a_point_match_of_format_1_opens_whole():
    match = rt.load(FORMAT_1 / "point_match.npz")
    np.testing.assert_array_equal(match.pairs, np.column_stack([np.arange(5, 40), np.arange(35)]))
    np.testing.assert_allclose(match.warp([50, 50]), 50 + 3 * np.sin(50 / 40), atol=0.4)
    np.testing.assert_array_equal(match.extras.pinned, [(5, 0)])
    assert match.verdict.ok and match.options.prior == rt.warps.ThinPlate()
    np.testing.assert_array_equal(match.sample(40).pairs, match.pairs)


def test_a_gel_experiment_of_format_1_opens_whole(tmp_path):
    # Kept packed, because the file holds each warp twice.
    gels = rt.load(_unpacked("gel_experiment", tmp_path))
    assert gels.verdict.ok and gels.names == ("control 1", "treated 1")
    assert (gels.options.prior, gels.options.rho) == (rt.warps.BSpline(), rt.rho.StudentT())
    assert (gels.options.polarity, gels.options.seed) == ("auto", 5)
    np.testing.assert_allclose(gels.pinned, [[(21.449, 111.260), (21.401, 113.654)]], atol=1e-3)
    np.testing.assert_allclose(gels.warp([16, 64]), (15.701, 66.101), atol=1e-3)
    np.testing.assert_allclose(gels.warps[1]([16, 64]), (15.711, 66.042), atol=1e-3)
    assert gels.table.index.tolist() == [1, 2, 3, *range(5, 21)]
    assert gels.pick_list("treated 1").volume[1] == pytest.approx(1_852_085, abs=1)
    assert gels.detections[1].table.volume[1] == pytest.approx(1_927_055, abs=1)
    assert gels.fold_changes("treated").fold_change[6] == pytest.approx(0.237, rel=0.02)
    assert gels.fused.sum() == pytest.approx(217.391, abs=1e-2)
    assert gels.split_spot(1).spots.index[-2:].tolist() == [21, 22]
    assert len(gels.match_to(1).pairs) == len(gels.sample(40).pairs) == 13


def test_a_sampled_tag_stack_of_format_1_opens_whole(tmp_path):
    stack = rt.load(_unpacked("tag_stack", tmp_path))
    posterior = stack.slices[0]
    tracks = posterior.fit
    assert stack.slices[1] is None and stack.failures[0].startswith("Slice 1")
    assert (tracks.time_unit, tracks.time_axis, tracks.options.view) == ("s", 1, "short_axis")
    np.testing.assert_allclose(tracks.tag_spacing, 2 * 7, rtol=0.02)
    np.testing.assert_allclose(tracks.positions[2, 3], tracks.pinned[0, 2:], atol=0.1)
    assert set(stack.table.segment) == {0, 7, 8, 9, 10, 11, 12}
    for result in (tracks, posterior, tracks.sample(20)):
        peak = result.table.query("measure == 'circumferential' and segment == 0").iloc[0]
        assert peak.low < peak.peak < peak.high
        assert peak.peak == pytest.approx(-0.099, abs=0.004)


def test_a_fresh_process_imports_what_each_file_needs_and_no_more(tmp_path):
    for name in ("tag_stack", "gel_experiment"):
        _unpacked(name, tmp_path)
    paths = [
        *(FORMAT_1 / name for name in ("outline_posterior.npz", "point_match.npz")),
        *sorted(tmp_path.iterdir())[::-1],
    ]
    script = (
        "import sys, napari_robust_templates as rt\n"
        "for path in sys.argv[1:]: print(type(rt.load(path)).__name__, rt.__name__ + '.gels' in sys.modules)"
    )
    lines = subprocess.run(
        [sys.executable, "-c", script, *paths], capture_output=True, text=True, check=True
    ).stdout.splitlines()
    assert lines == ["OutlinePosterior False", "PointMatch False", "TagStack False", "GelMatch True"]


def _unpacked(name, tmp_path):
    path = tmp_path / f"{name}.npz"
    path.write_bytes(lzma.decompress((FORMAT_1 / f"{name}.npz.xz").read_bytes()))
    return path


def test_a_trained_model_of_format_1_opens_whole(tmp_path):
    model = rt.load(_unpacked("trained_outline", tmp_path))
    assert (model.names, model.modes, model.mean.shape) == (tuple("abcdef"), 3, (64, 2))
    assert model.options.prior == rt.shape_priors.ClampedModes()
    assert model.poses.size == pytest.approx(14.29, abs=0.01)
    assert model.table.error["a"] == pytest.approx(0.32, abs=0.05)
    assert len(model.edges) == 64 and len(model.report) == 6
    unseen = rt.samples.traced_examples("textured", 7)
    fit = rt.fit_template(unseen.images[6][::2, ::2], model.template(unseen.centres[6] / 2))
    assert fit.mask().sum() == pytest.approx(unseen.masks[6].sum() / 4, rel=0.1)


def test_a_completed_shape_of_format_1_opens_whole(tmp_path):
    posterior = rt.load(_unpacked("completed_shape", tmp_path))
    np.testing.assert_allclose(posterior.fit.vertices[3], (54.232, 71.598), atol=1e-3)
    assert posterior.interval("centroid_size") == pytest.approx((106.022, 107.741), abs=1e-3)
    assert posterior.sample(100).values("centroid_size").mean() == pytest.approx(106.9, rel=0.01)


@pytest.mark.parametrize(
    ("name", "measure", "value"),
    [
        ("tube", "length", 31.6),
        ("superquadric", "radius_2", 11.5),
        ("open_curve", "length", 36.0),
        ("landmark_set", "tail_x", 30.0),
    ],
)
def test_the_other_templates_of_format_1_open_in_a_fresh_process(name, measure, value, tmp_path):
    path = _unpacked(name, tmp_path)
    for result in (fit := rt.load(path), fit.sample(20)):
        assert result.table.estimate[measure] == pytest.approx(value, rel=0.03)
    subprocess.run(
        [sys.executable, "-c", "import sys, napari_robust_templates as rt; rt.load(sys.argv[1])", path],
        check=True,
    )


def test_found_objects_of_format_1_open_whole(tmp_path):
    objects = rt.load(_unpacked("found_objects", tmp_path))
    np.testing.assert_allclose(objects.table["area"], (323.66, 232.90, 261.74), atol=0.01)
    assert objects.table["area_low"][0] == pytest.approx(319.90, abs=0.01)
    assert objects.census.count_interval(0.5) == (4, 4) and objects.probability().shape == (71, 71)
    assert objects.undo().ids.tolist() == [1, 2, 3, 4]
    assert objects.refit(1).table["area"][0] == pytest.approx(323.66, rel=0.05)


def test_followed_objects_of_format_1_open_whole(tmp_path):
    objects = rt.load(_unpacked("followed_objects", tmp_path))
    assert objects.events.to_numpy().tolist() == [[5, "division", 1, (2, 3)]]
    np.testing.assert_allclose(objects.table["area"][[0, 5, 10]], (335.32, 185.62, 199.00), rtol=0.005)


def test_a_ventricle_of_format_1_opens_whole(tmp_path):
    ventricle = rt.load(_unpacked("ventricle", tmp_path))
    np.testing.assert_allclose(ventricle.table["estimate"], (106.65, 59.78, 46.87, 43.95, 76.99), atol=0.01)
    assert ventricle.reject(4).table["estimate"]["mass"] == pytest.approx(77, rel=0.15)


def test_a_region_posterior_of_format_1_opens_whole(tmp_path):
    posterior = rt.load(_unpacked("region_posterior", tmp_path))
    regions = posterior.regions
    assert (posterior.draws, posterior.options.seed, regions.mask.sum()) == (200, 3, 197)
    assert regions.options.prior == rt.region_priors.Anisotropic() and posterior.verdict.ok
    np.testing.assert_allclose(regions.psf_sigma, 0.6)
    np.testing.assert_allclose(posterior.table["area"], (7.75, 12.75, 17.0, 11.75))
    assert posterior.probability().sum() == pytest.approx(199.275, abs=1e-2)
    assert regions.sample(40).values("area").sum(0).mean() == pytest.approx(49.8, rel=0.05)


def test_a_colocalisation_of_format_1_opens_whole(tmp_path):
    both = rt.load(_unpacked("colocalisation", tmp_path))
    row = both.table.loc["first_in_second_by_size"]
    assert (row.estimate, row.low, row.high) == pytest.approx((0.4365, 0.4175, 0.4495), abs=1e-4)
    assert both.objects()["probability"].tolist() == [0, 1] * 4 and both.verdict.ok


def test_an_orientation_field_of_format_1_opens_whole(tmp_path):
    field = rt.load(_unpacked("orientation_field", tmp_path))
    assert (field.scale, field.directions.shape) == (1, (48, 56, 2)) and field.verdict.ok
    assert field.table["estimate"]["angle"] == pytest.approx(35.442, abs=1e-3)
    assert np.median(field.angles) == pytest.approx(35, abs=1)


def test_a_group_posterior_of_format_1_opens_whole(tmp_path):
    posterior = rt.load(_unpacked("group_posterior", tmp_path))
    group = posterior.group
    assert (posterior.draws, posterior.seed, group.names) == (20, 3, tuple("abcde")) and posterior.verdict.ok
    assert [objective.name for objective in group.options.schedule] == ["msd", "model"]
    assert group.options.prior == rt.group_priors.BSplines(stiffness=2) and len(group.history) == 28
    assert group.members[0].mask.sum() == 21 * 28 and group.members[1].mask is None
    np.testing.assert_allclose(group.warps[1]([6, 7]), (6.342, 7.086), atol=1e-3)
    assert group.mean[12, 14] == pytest.approx(538.5, rel=0.01)
    np.testing.assert_allclose(posterior.table["size"], (0.983, 1.003, 1.049, 0.928, 1.040), atol=0.005)
    assert posterior.uncertainty("b").mean() == pytest.approx(0.115, rel=0.2)
    assert group.add(rt.samples.deformed_cells(6, shape=(24, 28)).images[5], 0.5).verdict.ok


def test_an_appearance_fit_of_format_1_opens_whole_with_its_model(tmp_path):
    fit = rt.load(_unpacked("appearance_fit", tmp_path))
    np.testing.assert_allclose(fit.parameters, (-1.005, -0.242, 0.100, -0.617), atol=1e-3)
    np.testing.assert_allclose(fit.warp([6, 7]), (5.923, 7.406), atol=1e-3)
    assert fit.verdict.ok and fit.outliers[12:18, 6:12].all() and fit.outliers.mean() < 0.1
    np.testing.assert_allclose(fit.model.table["share"], (0.489, 0.214, 0.165, 0.132), atol=1e-3)
    assert fit.model.synthesise([1])[12, 14] == pytest.approx(511.1, abs=0.1)
    np.testing.assert_allclose(fit.model.fit(fit.member.values, 0.5).parameters, fit.parameters, atol=0.3)


def test_robust_fits_of_format_1_open_whole(tmp_path):
    posterior, lines, scatter = (
        rt.load(_unpacked(name, tmp_path)) for name in ("robust_posterior", "structures", "scatter")
    )
    fit = posterior.fit
    assert (posterior.seed, len(posterior.values("radius")), fit.options.method.name) == (3, 200, "mm")
    np.testing.assert_allclose(posterior.table.estimate, (50, 50, 30), atol=0.4)
    np.testing.assert_allclose(fit.refit("mm").coefficients, fit.coefficients, atol=1e-3)
    np.testing.assert_allclose(np.sort(lines.table.angle), (30, 60), atol=0.3)
    assert lines.verdict.ok and lines.probability.shape == (100, 3)
    assert scatter.verdict.ok and scatter.inliers[:40].mean() > 0.9 and len(scatter.table) == 2


def test_an_alignment_and_a_drift_of_format_1_open_whole(tmp_path):
    found, drift = (rt.load(_unpacked(name, tmp_path)) for name in ("alignment", "drift"))
    np.testing.assert_allclose(found.table.estimate, (2, 0, 0), atol=0.1)
    assert found.verdict.ok and np.median(found.gain) == pytest.approx(1.5, abs=0.05)
    np.testing.assert_allclose(drift.table.shift_x, (0, -1, -2), atol=0.1)
    assert drift.corrected(np.ones((3, 32, 32)))[2, 16, 31] == 0


def test_a_match_posterior_of_format_1_opens_whole(tmp_path):
    posterior = rt.load(_unpacked("match_posterior", tmp_path))
    np.testing.assert_array_equal(posterior.pairs, np.column_stack([np.arange(5, 40), np.arange(35)]))
    assert posterior.table.warp_sd[0] == pytest.approx(0.1898, abs=1e-4) and posterior.options.seed == 3
    assert posterior.fit.verdict.ok and "chains disagree" in posterior.verdict.reasons[0]


def test_warps_of_format_1_open_whole(tmp_path):
    flow, inverse = (rt.load(_unpacked(name, tmp_path)) for name in ("flow_warp", "inverse_clamped_plate"))
    np.testing.assert_allclose(flow([50, 50]), (54.731, 51.784), atol=1e-3)
    np.testing.assert_allclose(inverse([50, 50]), (45.347, 48.132), atol=1e-3)


def _manifest(path):
    content = lzma.decompress(path.read_bytes()) if path.suffix == ".xz" else path.read_bytes()
    return json.loads(np.load(io.BytesIO(content))["manifest"].tobytes())


def test_every_kind_that_can_be_saved_is_in_a_file_of_format_1():
    """A kind within another's file counts, since it is written the same way there."""
    for module in pkgutil.walk_packages(rt.__path__, f"{rt.__name__}."):
        if module.name.split(".")[1] not in ("widgets", "cli"):
            import_module(module.name)
    kinds = {
        name
        for name, kind in storage._KINDS.items()
        if hasattr(kind, "save") and not inspect.isabstract(kind) and kind.__module__.startswith(rt.__name__)
    }
    assert {"OutlineFit", "Objects", "FlowWarp"} <= kinds
    manifests = [_manifest(path) for path in FORMAT_1.glob("*.npz*")]
    assert {manifest["format_version"] for manifest in manifests} == {1}
    kept = {kind for manifest in manifests for kind in storage._kinds_in(manifest["result"])}
    assert kinds - kept == {"ControlGridWarp", "PlateWarp"}  # bases, of which no job makes one
