import numpy as np
import pytest
from studies import FIT, disc, write_image, write_recipe

import napari_robust_templates as rt
from napari_robust_templates.batch.names import located, pattern_for, without_companions
from napari_robust_templates.batch.reading import read_input

REFINE = """recipe = 1
[image]
file = "{file}"
[labels]
file = "{stem}_labels.*"
like = "$image"
labels = true
[objects]
call = "refine_labels"
image = "$image"
labels = "$labels"
"""


def _recipe(tmp_path, text):
    return rt.read_recipe(write_recipe(tmp_path, text))


def test_a_recipe_gives_the_numbers_of_the_call(tmp_path):
    file = write_image(tmp_path / "a.tif", disc())
    text = FIT + '[posterior]\ncall = "$fit.sample"\ndraws = 60\nseed = 4\n'
    fit = rt.fit_template(rt.read_image(file), rt.Template.circle((32, 32), 14), rho=rt.rho.Tukey(0.9))
    assert _recipe(tmp_path, text).run(file).table.equals(fit.sample(60, 4).table)


def test_plain_labels_lie_on_their_calibrated_image(tmp_path):
    file = write_image(tmp_path / "b [1].tif", disc(), 0.5)
    write_image(tmp_path / "b [1]_labels.tiff", 7 * (disc(13) > 140))
    table = _recipe(tmp_path, REFINE).run(file).table
    assert table.area.item() == pytest.approx(np.pi * 7.5**2, rel=0.03) and table.id.item() == 7


@pytest.mark.parametrize(
    ("keys", "microns", "area"),
    [
        ('unit = "pixel"', 0.3, 225),
        ('unit = "nm"', 0.001, 225),
        ('unit = "um"\nspacing = 1.05', None, 225 * 1.05**2),
        ('unit = "um"\nspacing = 7', 1.05, 225 * 1.05**2),
        ('unit = "um"\nspacing = [1, 1]\noverride = true', 40, 225),
    ],
)
def test_lengths_are_in_the_recipes_unit(tmp_path, keys, microns, area):
    recipe = _recipe(tmp_path, FIT.replace("[fit]", f"{keys}\n[fit]"))
    fit = recipe.run(write_image(tmp_path / "a.tif", disc(), microns))
    assert fit.table.estimate["area"] == pytest.approx(np.pi * area, rel=0.03)


def test_a_file_with_no_pixel_size_is_not_measured_in_microns(tmp_path):
    with pytest.raises(rt.InputError, match="no pixel size"):
        _recipe(tmp_path, FIT.replace("[fit]", 'unit = "um"\n[fit]')).run(
            write_image(tmp_path / "a.tif", disc())
        )


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("recipe = 1", "recipe = 2", "newer release"),
        ("recipe = 1", "recipe = ", "not valid TOML"),
        ("recipe = 1", 'recipe = 1\nexport = ["../a.tif"]', "export must be"),
        ('"fit_template"', '"os.system"', "cannot call"),
        ('"fit_template"', '"export"', "cannot call"),
        ('"rho.Tukey"', '"samples.cell"', "cannot call"),
        ("rho =", "rhoo =", "rhoo"),
        ('"$image"', '"$picture"', "names no table"),
        ('"{file}"', '"a.tif"', "needs an input"),
        ("[fit]", "spaceing = 2\n[fit]", "spaceing"),
        ("[fit]", 'override = "false"\n[fit]', "true or false"),
        ("[fit]", "path = 5\n[fit]", "path must be text"),
    ],
)
def test_a_bad_recipe_is_refused_before_any_file_is_read(tmp_path, old, new, cause):
    with pytest.raises(rt.InputError, match=cause):
        _recipe(tmp_path, FIT.replace(old, new))


@pytest.mark.parametrize("call", ["$fit.save", "$fit.table.to_csv", "$image.data.tofile", "$fit.__class__"])
def test_a_recipe_cannot_write_files(tmp_path, call):
    recipe = _recipe(tmp_path, f'{FIT}[last]\ncall = "{call}"\nargs = [{str(tmp_path / "x")!r}]')
    with pytest.raises(rt.InputError, match="cannot use"):
        recipe.run(write_image(tmp_path / "a.tif", disc()))
    assert not list(tmp_path.glob("x*"))


def test_companions_are_told_from_the_files_that_they_go_with(tmp_path):
    files = [tmp_path / name for name in ("a.nii.gz", "a_labels.tif", "b_labels.tif", "masks/a.nii.gz")]
    assert without_companions(files, ["{file}", "{stem}_labels.*", "masks/{name}"]) == [files[0], files[2]]
    for name in ("a_labels.tif", "a_labels.png"):
        (tmp_path / name).touch()
    with pytest.raises(rt.InputError, match="both match"):
        located("{stem}_labels.*", files[0], tmp_path)


@pytest.mark.parametrize(
    ("file", "other", "is_labels", "pattern"),
    [
        ("04_image.png", "04_labels.nii.gz", True, "{stem:image=labels}.nii.gz"),
        ("img_04.tif", "rois_04.zip", False, "{stem:img=rois}.zip"),
        ("images/a_0000.tif", "labels [1]/a.tif", True, "../labels [[]1]/{stem:_0000=}.tif"),
        ("cell.tif", "cellmask.tif", True, "{stem}mask.tif"),
        ("cell1.tif", "cell10.tif", False, None),
        ("a.tif", "atlas.tif", False, None),
        ("t200.csv", "t210.csv", False, None),
        ("04_image.png", "05_labels.png", True, None),
    ],
)
def test_a_pattern_is_told_from_two_names(tmp_path, file, other, is_labels, pattern):
    files = [write_image(tmp_path / name, disc()) for name in (file, other)]
    assert pattern_for(files[1], files[0], is_labels) == pattern
    if pattern:
        assert located(pattern, files[0], tmp_path).resolve() == files[1]


def test_a_part_of_the_name_may_be_changed(tmp_path):
    files, pattern = [tmp_path / f"1_{own}.nii.gz" for own in ("image", "labels")], "{stem:image=labels}.*"
    assert without_companions(files, [pattern]) == files[:1]
    with pytest.raises(rt.InputError, match="has no 'image'"):
        located(pattern, files[1], tmp_path)


@pytest.mark.parametrize(("unit", "step"), [("um", 0.5), ("nm", 500), ("pixel", 1)])
def test_imagej_results_are_in_the_unit_of_the_file_not_of_the_recipe(tmp_path, unit, step):
    (tmp_path / "a.csv").write_text(" ,Area,XM,YM\n1,9,10.25,5.25\n")
    image = read_input(write_image(tmp_path / "a.tif", disc(), 0.5), unit=unit)
    np.testing.assert_allclose(read_input(tmp_path / "a.csv", image), [[10 * step, 20 * step]])


def test_a_spacing_for_points_that_have_a_unit_is_not_ignored(tmp_path):
    (tmp_path / "a.csv").write_text("x (um),y (um)\n1,2\n")
    with pytest.raises(rt.InputError, match="cannot be given a spacing"):
        read_input(tmp_path / "a.csv", unit="um", spacing=2, override=True)
