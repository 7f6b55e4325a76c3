import base64
import io
import os
import re
import signal
import subprocess
import sys
import time

import numpy as np
import pytest
from PIL import Image
from studies import FIT, disc, write_discs, write_image, write_recipe

import napari_robust_templates as rt
from napari_robust_templates.batch import running
from napari_robust_templates.batch.calls import JOBS
from napari_robust_templates.batch.cluster import connected
from napari_robust_templates.batch.running import study_steps
from napari_robust_templates.cli.main import main
from napari_robust_templates.core.running import finish


@pytest.fixture(scope="module")
def cluster():
    from distributed import Client, LocalCluster

    rt.fit_template(disc(), rt.Template.circle((32, 32), 14))  # so that the workers need not compile
    with (
        LocalCluster(
            n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
        ) as own,
        Client(own, set_as_default=False) as client,
    ):
        yield client


def _times(out):
    return {path.name: path.stat().st_mtime_ns for path in (out / "results").glob("*.npz")}


def test_a_study_records_bad_files_and_goes_on(tmp_path, cluster):
    files, out = write_discs(tmp_path / "data", 3), tmp_path / "out"
    write_image(tmp_path / "data" / "more" / "disc 00.tif", disc(0))
    (tmp_path / "data" / "=<b>µ.tif").write_bytes(b"no image")
    address = cluster.scheduler.address
    study = rt.run_study(write_recipe(tmp_path), tmp_path / "data" / "**" / "*.tif", out, scheduler=address)
    assert str(study) == "3 ok, 1 doubtful, 1 failed."

    areas = study.table[study.table.measure == "area"].set_index("file")
    own = rt.read_recipe(tmp_path / "recipe.toml").run(files[1])
    assert areas.estimate["disc 01.tif"] == own.table.estimate["area"]
    assert study.result(files[1]).table.equals(own.table)
    assert areas.file_verdict["more/disc 00.tif"].startswith("not ok")
    assert study.table.dropna(subset="error").file.tolist() == ["'=<b>µ.tif"]

    page = study.report.read_text("utf-8")
    assert re.findall("<b>(.*?)</b>", page)[:3] == ["more/disc 00.tif", "=&lt;b&gt;µ.tif", "disc 00.tif"]
    assert "rho.Tukey(efficiency = 0.9)" in page and "prior = matern" in page
    assert "5 files were analysed" in page
    assert str(tmp_path) not in page + (out / "table.csv").read_text("utf-8")
    picture = np.array(Image.open(io.BytesIO(base64.b64decode(re.findall('base64,(.*?)"', page)[-1]))), int)
    outline = np.argwhere(picture[..., 0] - picture[..., 2] > 100)
    assert np.hypot(*(outline - outline.mean(0)).T).std() < 3 and len(outline) > 300


def test_only_what_is_new_changed_or_failed_is_run_again(tmp_path, cluster):
    files, out, recipe = write_discs(tmp_path, 4), tmp_path / "out", write_recipe(tmp_path)
    files[2].write_bytes(b"")
    assert list(rt.run_study(recipe, files[:3], out, scheduler=cluster).failed) == [files[2]]
    before = _times(out)
    for file in files[1:3]:
        write_image(file, disc(12))
    study = rt.run_study(recipe, files, out, scheduler=cluster)
    assert study.resumed == 1 and not study.failed and len(before.items() & _times(out).items()) == 1
    assert study.result(files[1]).table.estimate["area"] == pytest.approx(np.pi * 144, rel=0.03)


def test_a_worker_may_be_killed_mid_run(tmp_path, cluster):
    files, victim = write_discs(tmp_path, 24), next(iter(cluster.run(os.getpid).values()))
    steps = study_steps(write_recipe(tmp_path), files, tmp_path / "out", scheduler=cluster)
    while (next(steps).preview or [0])[0] < 4:
        pass
    os.kill(victim, signal.SIGKILL)
    study = finish(steps)
    assert not study.failed and study.table.file.nunique() == 24
    assert victim not in cluster.run(os.getpid).values()


def test_the_command_resumes_after_a_kill_and_needs_no_napari(tmp_path):
    write_discs(tmp_path, 40)
    (tmp_path / "absent").mkdir()
    for name in ("napari", "qtpy"):
        (tmp_path / "absent" / f"{name}.py").write_text("raise ImportError")
    program = "import sys; from napari_robust_templates.cli.main import main; sys.exit(main())"
    command = [
        sys.executable,
        "-c",
        program,
        "run",
        write_recipe(tmp_path),
        "*.tif",
        "--out",
        "out",
        "--workers",
        "1",
    ]
    where = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(tmp_path / "absent")}}
    with subprocess.Popen(command, start_new_session=True, **where) as first:
        while first.poll() is None and len(list(tmp_path.glob("out/records/*.json"))) < 3:
            time.sleep(0.01)
        os.killpg(first.pid, signal.SIGKILL)
    finished = {f"{path.stem}.npz" for path in tmp_path.glob("out/records/*.json")}
    before = {name: at for name, at in _times(tmp_path / "out").items() if name in finished}
    (tmp_path / "empty.tif").touch()
    second = subprocess.run(command, capture_output=True, text=True, **where)
    assert 3 <= len(before) < 40 and before.items() <= _times(tmp_path / "out").items()
    assert second.returncode == 1 and "failed: empty.tif" in second.stderr and "41/41" in second.stderr
    assert f"40 ok, 0 doubtful, 1 failed. {len(before)} had been done before." in second.stdout


def test_nothing_that_is_not_the_studys_is_overwritten(tmp_path):
    (file,), recipe = write_discs(tmp_path / "data", 1), write_recipe(tmp_path)
    (tmp_path / "table.csv").write_text("mine")
    study = rt.run_study(recipe, file, tmp_path / "out", progress=False)
    other = write_recipe(tmp_path / "data", FIT.replace("14", "15"))
    for arguments, cause in [
        ((recipe, file, tmp_path), "not this study's"),
        ((other, file, study.folder), "another recipe"),
        ((recipe, study.folder / "results" / "*", study.folder), "among what this study writes"),
        ((recipe, file.parent, file.parent / "out"), "within the input"),
        ((recipe, file, file), "within the input"),
    ]:
        with pytest.raises(rt.InputError, match=cause):
            rt.run_study(*arguments)
    assert (tmp_path / "table.csv").read_text() == "mine" and study.result(file).verdict.ok


def test_a_worker_is_stopped_in_mid_fit(tmp_path):
    def spin():
        (tmp_path / "begun").touch()
        sum(range(10**15))  # it holds the GIL, so the worker cannot close by itself

    with connected(None, 1) as client:
        (pid,) = client.run(os.getpid).values()
        busy = client.submit(spin)
        while not (tmp_path / "begun").exists() and not busy.done():
            time.sleep(0.01)
    with pytest.raises(ProcessLookupError):
        os.kill(pid, 0)


def test_a_few_small_files_wait_for_no_workers_unless_they_are_slow(tmp_path, cluster, monkeypatch):
    asked = []
    monkeypatch.setattr(
        "napari_robust_templates.batch.cluster.connected",
        lambda _, workers: asked.append(workers) or connected(cluster, workers),
    )
    files, recipe = write_discs(tmp_path, 3), write_recipe(tmp_path)
    monkeypatch.setattr(running, "_START_SECONDS", 600)
    here = rt.run_study(recipe, files, tmp_path / "here", workers=2, progress=False)
    assert not asked
    monkeypatch.setattr(running, "_START_SECONDS", 0)
    there = rt.run_study(recipe, files, tmp_path / "there", workers=2, progress=False)
    assert asked == [2] and here.table.equals(there.table) and not here.failed


def test_a_scheduler_that_is_not_one_is_named():
    with pytest.raises(rt.InputError, match="cannot reach"), connected("nonsense://", 1):
        pass


def test_a_job_has_a_plain_subcommand(tmp_path, capsys):
    file = write_image(tmp_path / "a.tif", disc())
    flags = ["--template", "16,16,7", "--spacing", "0.5", "--unit", "um", "--rho", "huber", "--sample", "400"]
    assert (
        main(["fit-template", str(file), "--out", str(tmp_path / "out"), *flags, "--export", "outlines.roi"])
        == 0
    )
    posterior = rt.load(next(tmp_path.glob("out/results/*.npz")))
    assert posterior.table.estimate["area"] == pytest.approx(np.pi * 7.5**2, rel=0.03)
    assert (posterior.fit.options.rho.name, len(posterior.vertices)) == ("huber", 400)
    assert next(tmp_path.glob("out/results/a-*_outlines.roi")).read_bytes()[:4] == b"Iout"
    assert "1 ok" in capsys.readouterr().out


def test_any_table_can_be_regressed(tmp_path, capsys):
    rows = "".join(
        f"{k};{k % 5};{2 + 3 * k - k % 5 + (-1) ** k / 99 + 50 * (k == 7):.4f}\n" for k in range(30)
    )
    (file := tmp_path / "a.csv").write_text(f"Mice\nDose;age;mass (g)\n{rows.replace('.', ',')}")
    flags = [str(file), "--columns", "dose,age", "--out"]
    assert main(["regress", *flags, str(tmp_path / "fit"), "--y", "mass (g)"]) == 0
    fit = rt.load(next(tmp_path.glob("fit/results/*.npz")))
    assert fit.coefficients == pytest.approx([2, 3, -1], abs=0.02) and "dose" in fit.table.index
    assert main(["robust-scatter", *flags, str(tmp_path / "scatter")]) == 0
    file.write_text("dose,age\n1,2\n3,\n")
    assert main(["robust-scatter", *flags, str(tmp_path / "scatter")]) == 1
    assert "line 3 lacks a value" in capsys.readouterr().err


@pytest.mark.parametrize("job", JOBS)
def test_each_job_has_help(job, capsys):
    with pytest.raises(SystemExit, match="0"):
        main([job.replace("_", "-"), "--help"])
    assert "the job:" in capsys.readouterr().out
