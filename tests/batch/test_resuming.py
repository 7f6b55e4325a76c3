"""What a study's folder holds after its runs. Each has one file to do, and so starts no worker."""

import numpy as np
import pytest
from PIL import Image
from studies import FIT, disc, write_discs, write_image, write_recipe

import napari_robust_templates as rt


def _run(folder, files, text=FIT):
    return rt.run_study(write_recipe(folder, text), files, folder / "out", progress=False)


def test_a_moved_file_is_counted_once_and_a_mistyped_one_is_dropped(tmp_path):
    (file,) = write_discs(tmp_path / "old", 1)
    assert len(_run(tmp_path, file).table) == len(_run(tmp_path, tmp_path / "slip.tif").table) - 1
    moved = file.parent.rename(tmp_path / "new") / file.name
    assert set(_run(tmp_path, moved).table.file) == {file.name}


def test_an_earlier_file_that_has_changed_gives_no_numbers(tmp_path):
    first, second = write_discs(tmp_path, 2)
    _run(tmp_path, first)
    assert "also has 1 from earlier" in str(_run(tmp_path, second))
    write_image(first, disc(12))
    row = _run(tmp_path, second).table.query("file == @first.name")
    assert row.estimate.isna().all() and "have changed" in row.error.item()


def test_a_file_that_now_fails_leaves_no_exports_and_its_recipe_may_be_corrected(tmp_path):
    (file,), text = write_discs(tmp_path, 1), FIT.replace("\n", '\nexport = ["labels.tif"]\n', 1)
    with pytest.raises(rt.InputError, match=r"no labels\.png.*labels\.tif"):
        _run(tmp_path, file, text.replace(".tif", ".png"))
    _run(tmp_path, file, text)
    file.write_bytes(b"")
    assert _run(tmp_path, file, text).failed and not list(tmp_path.glob("out/results/*"))
    assert not _run(tmp_path, write_image(file, disc())).failed
    assert (tmp_path / "out" / "study.toml").read_text() == FIT


def test_mixed_units_are_pointed_out(tmp_path):
    _run(tmp_path, write_image(tmp_path / "a.tif", disc()))
    study = _run(tmp_path, write_image(tmp_path / "b.tif", disc(), 1.05))
    assert all("differ (pixel, um)" in text for text in (str(study), study.report.read_text("utf-8")))


def test_a_readers_warning_makes_a_file_doubtful(tmp_path):
    (tmp_path / "a.csv").write_text("x,y\n900,900\n")
    text = FIT.replace("[fit]", '[marks]\nfile = "{stem}.csv"\nlike = "$image"\n[fit]')
    file = write_image(tmp_path / "a.tif", disc())
    assert "lies outside" in _run(tmp_path, file, text).doubtful[file]


def test_a_folder_that_cannot_be_written_is_refused_before_any_fit(tmp_path, monkeypatch):
    def refuse(**_):
        raise PermissionError(13, "Permission denied")

    monkeypatch.setattr("tempfile.TemporaryFile", refuse)
    with pytest.raises(rt.InputError, match="cannot write in the folder"):
        _run(tmp_path, write_discs(tmp_path, 1))


def test_a_gels_picture_shows_its_spots(tmp_path):
    spots = sum(np.exp(-(np.hypot(*np.indices((64, 64)) - at) ** 2) / 12) for at in (15, 32, 48))
    file = write_image(tmp_path / "a.tif", disc(0) + 200 * spots)
    _run(tmp_path, file, FIT.partition("[fit]")[0] + '[spots]\ncall = "detect_spots"\nimage = "$image"')
    picture = np.array(Image.open(next(tmp_path.glob("out/records/*.jpg"))), int)
    assert (picture[..., 0] - picture[..., 2] > 100).sum() > 10
