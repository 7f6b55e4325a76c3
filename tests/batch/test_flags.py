"""The recipe that a job's flags make."""

import pytest
from studies import disc, write_discs, write_image

import napari_robust_templates as rt
from napari_robust_templates.batch.report import methods
from napari_robust_templates.cli import studies
from napari_robust_templates.cli.main import main


@pytest.fixture
def recipe_of(monkeypatch):
    monkeypatch.setattr(studies, "run", studies._recipe)
    return lambda *words: main([*map(str, words), "--out", "unused"])


def test_a_pattern_of_folders_gives_groups_with_their_masks(tmp_path, recipe_of):
    write_discs(tmp_path / "a", 2)
    steps = recipe_of("register-group", tmp_path / "*", "--masks", "{file}").steps
    assert (steps["images"]["call"], steps["result"]["masks"]["call"]) == ("read_group", "read_group_masks")


def test_a_ventricle_starts_from_a_circle(recipe_of):
    start = recipe_of("measure-ventricle", "cine", "--start", "19,35,25").steps["result"]["start"]
    assert start == {"call": "Template.circle", "centre": [19, 35], "radius": 25}


def test_a_saved_model_is_a_template_or_a_prior(tmp_path, recipe_of):
    for flags in (["--template", "m.npz"], ["--template", "3,3,2", "--prior", "m.npz"]):
        said = methods([], recipe_of("fit-template", "a.tif", *flags))
        assert "prior = a trained model" in said and "matern" not in said
    image = rt.read_image(write_image(tmp_path / "a.tif", disc()[:41], 0.5))
    model = rt.train_model([[[0, 0], [0, 4 + k], [3 + k % 2, 0], [4, 4]] for k in range(5)])
    placed = studies.function_named("in_middle")(model, image)
    assert placed.vertices.mean(0) == pytest.approx([10, 15.75])
