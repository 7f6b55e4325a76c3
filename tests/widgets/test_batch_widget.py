"""A widget's recipe gives the widget's numbers, and the Batch widget runs it."""

import numpy as np
import pytest
import tifffile
from napari.components import ViewerModel

import napari_robust_templates as rt
from napari_robust_templates.widgets.recipes import save_recipe

PLUGIN = "napari-robust-templates"


def _write_field(folder, seed):
    field = rt.samples.nuclei_field(4, seed=seed)
    calibration = {"imagej": True, "resolution": (2, 2), "metadata": {"unit": "um"}}
    tifffile.imwrite(folder / f"field{seed}.tif", field.image.astype(np.float32), **calibration)
    tifffile.imwrite(folder / f"field{seed} mask.tif", field.rough.astype(np.uint16))
    return folder / f"field{seed}.tif", field


def test_a_fit_is_saved_as_a_recipe_and_run_on_many_files(user, tmp_path):
    file, field = _write_field(tmp_path, 0)
    (tmp_path / "field1.tif").write_bytes(file.read_bytes())
    (tmp_path / "field2.tif").touch()
    user.viewer.open(file, plugin=PLUGIN)
    fitting = user.open()
    fitting.save_recipe(str(tmp_path / "recipe"))
    assert "no recipe yet" in fitting.message.text
    fitting.place(0.5 * field.centres[0], 5)
    user.wait()
    fitting.save_recipe(str(tmp_path / "recipe"))
    table = user.repeat(fitting)["fit"].table

    batch = user.open("Batch")
    for edit, name in ((batch.recipe, "recipe.toml"), (batch.files, "field?.tif"), (batch.out, "out")):
        edit.setText(str(tmp_path / name))
    batch.workers.setValue(1)
    batch.start()
    user.wait()
    assert batch.message.text.startswith("2 ok, 0 doubtful, 1 failed.")
    assert batch.study.table.estimate[: len(table)].tolist() == table.estimate.tolist()
    batch.table.selectRow(0)
    assert "empty" in batch.message.text
    batch.table.selectRow(2)
    user.wait()
    assert batch.message.text == "Verdict: ok" and user.viewer.layers[0].name == "batch image"


def _agree(script, viewer, folder, file):
    variables = {"viewer": viewer, "rt": rt}
    exec(script, variables)
    said = save_recipe(script, viewer, folder / "recipe.toml")
    ours, theirs = rt.read_recipe(folder / "recipe.toml").run(file).table, variables["fit"].table
    assert ours.select_dtypes("number").equals(theirs.select_dtypes("number"))
    return said, (folder / "recipe.toml").read_text()


def test_labels_are_found_by_their_name_and_a_typed_scale_is_kept(tmp_path):
    viewer, (file, _) = ViewerModel(), _write_field(tmp_path, 0)
    (image,) = viewer.open(file, plugin="napari")
    (labels,) = viewer.open(tmp_path / "field0 mask.tif", plugin="napari", layer_type="labels")
    image.scale = labels.scale = (3, 3)
    script = "fit = rt.refine_labels(viewer.layers['field0'], viewer.layers['field0 mask'], rho='huber')"
    assert 'file = "{stem} mask.tif"' in _agree(script, viewer, tmp_path, file)[1]
    said = save_recipe(f"{script}\nfit = fit.reject(1)", viewer, tmp_path / "edited.toml")
    assert "left out" in said and "reject" not in (tmp_path / "edited.toml").read_text()


def test_a_drawn_start_and_a_target_with_no_file_go_with_the_recipe(tmp_path):
    viewer, (file, field) = ViewerModel(), _write_field(tmp_path, 1)
    (image,) = viewer.open(file, plugin=PLUGIN)
    placing = {"scale": image.scale, "units": image.units}
    viewer.add_shapes(
        [field.centres[0] + 9 * np.array([[-1, -1], [-1, 1], [1, 1], [1, -1]])],
        shape_type="ellipse",
        name="$a",
        **placing,
    )
    viewer.add_image(np.roll(image.data, 3, 0), name="b", **placing)
    start = "rt.template_from_layer(viewer.layers['$a'], 0, like=viewer.layers['field1'])"
    _agree(f"fit = rt.fit_template(viewer.layers['field1'], {start})", viewer, tmp_path, file)
    _agree(
        "fit = rt.align_images(viewer.layers['field1'], viewer.layers['b'], 'rigid')", viewer, tmp_path, file
    )
    image.rotate = 30
    with pytest.raises(rt.InputError, match="turned"):
        save_recipe("fit = rt.segment_regions(viewer.layers['field1'])", viewer, tmp_path / "recipe.toml")


def test_points_that_their_file_alone_would_misplace_are_refused(user, tmp_path):
    user.viewer.open(_write_field(tmp_path, 0)[0], plugin=PLUGIN)
    for name, head in (("pixels", "n,size,x,y"), ("results", " ,Area,XM,YM")):
        (tmp_path / f"{name}.csv").write_text(f"{head}\n1,9,10,5\n2,9,12,8\n3,9,14,12\n")
        user.viewer.open(tmp_path / f"{name}.csv", plugin=PLUGIN)
    script = "fit = rt.fit_primitive(viewer.layers[{!r}], 'line')"
    save_recipe(script.format("pixels"), user.viewer, tmp_path / "recipe")
    with pytest.raises(rt.InputError, match="file alone"):
        save_recipe(script.format("results"), user.viewer, tmp_path / "recipe")


def test_a_sample_sheet_is_an_input_and_the_order_of_gels_is_pointed_out(tmp_path):
    script = f"gels = rt.match_gels([viewer.layers['b'], viewer.layers['a']], samples={str(tmp_path)!r})"
    assert "order of their names" in save_recipe(script, ViewerModel(), tmp_path / "recipe")
    assert str(tmp_path) in rt.read_recipe(tmp_path / "recipe.toml").patterns
