"""`run`, and a subcommand for each job, whose flags are the job's arguments."""

import argparse
import inspect
import sys
import tomllib
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Any

from ..batch.calls import function_named, parameters_of
from ..batch.names import MAIN, absolute, listed, varies
from ..core.errors import InputError
from ..core.options import Choice, Options

_LABELS = ("labels", "start", "myocardium", "masks")  # files that lie on the main one
_FILES = (*_LABELS, "template", "target", "second", "psf", "model")
_OF_FOLDERS = {"match_gels": "read_group", "register_group": "read_group", "train_model": "read_examples"}
_OF_TABLES = ("regress", "robust_scatter")
_COLUMNS = {  # of those tables
    "y": "The heading of the column to predict.",
    "sigma": "The heading of a column that gives each row's standard deviation.",
}
_NOT_FLAGS = {
    "train_model": ("images", "names", "kind"),
    "match_gels": ("target",),
    "match_points": ("start",),
}
_MOST_SHOWN = 20  # files with a complaint
_FILE_HELP = "A file, or a pattern such as '{stem}_labels.tif' for one beside each of FILES."
_CIRCLE_HELP = "A centre and a radius, as in 120,205,16"
_HELPS = {
    "template": f"{_CIRCLE_HELP}; an ROI, a mask or a mesh; or a saved model, put in each image's middle.",
    "start": f"{_CIRCLE_HELP}; or labels or marks, such as '{{stem}}_labels.tif'.",
    "masks": "For stacks, a pattern such as '{stem}_mask.tif'. For folders that hold their masks, '{file}'.",
}


def add_study_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", nargs="+", metavar="FILES", help="files, folders, or patterns in quotes")
    group = parser.add_argument_group("running")
    group.add_argument(
        "--out",
        type=Path,
        required=True,
        metavar="DIR",
        help="the folder for the results; a run resumes in it",
    )
    where = group.add_mutually_exclusive_group()
    where.add_argument(
        "--workers", type=int, metavar="N", help="processes on this machine; by default, one for each core"
    )
    where.add_argument(
        "--scheduler", metavar="ADDRESS", help="of a dask.distributed cluster that sees the same files"
    )
    group.add_argument("--quiet", action="store_true", help="show no progress")


def add_job_flags(parser: argparse.ArgumentParser, job: str) -> None:
    function = function_named(job)
    parser.description, parser.formatter_class = (
        inspect.getdoc(function),
        argparse.RawDescriptionHelpFormatter,
    )
    parser.epilog = "Lists are typed as 10,20. Any value may also be written as in a recipe."
    add_study_flags(parser)
    helps, group = _helps(function), parser.add_argument_group("the job")
    if job in _OF_TABLES:
        group.add_argument(
            "--columns",
            required=True,
            metavar="X",
            help="The headings of the columns to analyse, as in dose,age.",
        )
        helps |= _COLUMNS
    for name, parameter in _flagged(job).items():
        default, needed = parameter.default, parameter.default is parameter.empty
        said = _HELPS.get(name) or (_FILE_HELP if name in _FILES else helps.get(name, "See above."))
        if isinstance(default, Choice):
            said += f" One of {', '.join(default.members)}."
        if name == "prior" and job == "fit_template":
            said += " Or a saved model, which is put at the template's centre."
        if not needed and default is not None:
            said += f" By default, {getattr(default, 'name', default)}."
        group.add_argument(
            f"--{name.replace('_', '-')}",
            dest=f"job_{name}",
            metavar="X",
            required=needed,
            help=said.replace("%", "%%"),
        )
    group = parser.add_argument_group("before and after it")
    group.add_argument(
        "--spacing", metavar="X", help="the pixel size, in place of the files' own; one, or one for each axis"
    )
    group.add_argument(
        "--unit", metavar="UNIT", help="of all lengths, such as um or pixel; by default, each file's own"
    )
    group.add_argument("--sample", type=int, metavar="DRAWS", help="sample the posterior, for its intervals")
    group.add_argument(
        "--export",
        nargs="+",
        default=[],
        metavar="NAME",
        help="such as labels.tif or outlines.zip, for each file",
    )


def run(given: argparse.Namespace) -> int:
    from ..batch.running import run_study

    recipe = given.recipe if given.job is None else _recipe(given)
    study = run_study(
        recipe,
        given.files,
        given.out,
        workers=given.workers,
        scheduler=given.scheduler,
        progress=not given.quiet,
    )
    for word, complaints in (("doubtful", study.doubtful), ("failed", study.failed)):
        for file, complaint in list(complaints.items())[:_MOST_SHOWN]:
            print(f"{word}: {file.name}: {complaint}", file=sys.stderr)
    print(f"{study}\nTable:  {study.folder / 'table.csv'}\nReport: {study.report}")
    return 1 if study.failed else 0


def _main_argument(job: str) -> str:
    return "points" if job == "fit_points" else next(iter(parameters_of(job)))


def _flagged(job: str) -> dict[str, inspect.Parameter]:
    return {
        name: own
        for name, own in parameters_of(job).items()
        if name not in (_main_argument(job), "spacing", "unit", *_NOT_FLAGS.get(job, ()))
    }


def _helps(function: Any) -> dict[str, str]:
    """From the declarations of the options that its module uses."""
    kinds: list[Any] = [
        own for own in function.__globals__.values() if isinstance(own, type) and issubclass(own, Options)
    ]
    declared = [field for kind in kinds if is_dataclass(kind) for field in fields(kind)]
    helps = {
        own.name: own.metadata.get("help", "")
        + (f" One of {', '.join(map(str, choices))}." if (choices := own.metadata.get("choices")) else "")
        for own in declared
    }
    return {
        "channel_axis": "The axis of the channels, if the file does not say.",
        "time_axis": "The axis of time, if the file does not say.",
        "channel": "The one to use, from 0.",
        "channels": "Those to use, from 0.",
        "frame": "Of a movie, from 0.",
        "plane": "One slice of a stack, as in '{0 = 12}'.",
        "frame_times": "The seconds between frames, if the file does not say.",
        "radii": "The least and the most, as in 3,8.",
        "kind": "A shape such as line or circle; or, for matched points, a map such as affine.",
        "seed": "The same seed gives the same result.",
    } | helps


def _typed(text: str) -> Any:
    for attempt in (text, f"[{text}]"):
        try:
            return tomllib.loads(f"value = {attempt}")["value"]
        except tomllib.TOMLDecodeError:
            continue
    return f"${text}" if text.startswith("$") else text


def _recipe(given: argparse.Namespace) -> Any:
    from ..batch.recipe import Recipe
    from ..batch.writing import recipe_text

    job, main = given.job, _main_argument(given.job)
    placing = {"unit": given.unit} if given.unit else {}
    placing |= {"spacing": _typed(given.spacing), "override": True} if given.spacing else {}
    steps: dict[str, Any] = {main: {"file": MAIN} | placing}
    arguments: dict[str, Any] = {"call": job, main: f"${main}"}
    if job in _OF_FOLDERS and (job != "register_group" or any(map(_is_group, listed(given.files)))):
        if placing:
            raise InputError("--spacing and --unit apply to single files; a folder's images keep their own.")
        steps[main] = {"call": _OF_FOLDERS[job], "folder": {"path": MAIN}}
        arguments = {"call": job, "with": f"${main}"} if job == "train_model" else arguments
    if job in _OF_TABLES:
        if placing:
            raise InputError("--spacing and --unit do not apply to a table's columns.")
        steps[main] = _columns([name.strip() for name in given.columns.split(",")])
    for name in _flagged(job):
        if (text := getattr(given, f"job_{name}")) is None:
            continue
        if job in _OF_TABLES and name in _COLUMNS:
            arguments[name] = _columns(text)
        else:
            arguments[name] = _argument(name, _typed(text), main, placing, "call" in steps[main])
    steps["result"] = arguments
    if given.sample is not None:
        steps["posterior"] = {"call": "$result.sample", "draws": given.sample}
    return Recipe(recipe_text(steps, given.export), Path.cwd())


def _columns(names: str | list[str]) -> dict[str, Any]:
    return {"call": "read_columns", "path": {"path": MAIN}, "names": names}


def _is_group(path: Path) -> bool:
    return path.is_dir() and path.suffix.lower() != ".zarr"


def _argument(name: str, value: Any, main: str, placing: dict[str, Any], of_folder: bool) -> Any:
    if name in ("template", "start") and isinstance(value, list):
        if len(value) not in (3, 4):
            raise InputError(f"--{name}: {_HELPS[name]}")
        return {
            "call": "Template.circle" if len(value) == 3 else "Template.sphere",
            "centre": value[:-1],
            "radius": value[-1],
        }
    saved = isinstance(value, str) and value.lower().endswith(".npz")
    if not saved and (not isinstance(value, str) or name not in (*_FILES, "samples")):
        return value
    pattern = value if varies(value) else str(absolute(value))
    if name == "samples":
        return {"path": pattern}
    if name == "masks" and of_folder:
        return {"call": "read_group_masks", "folder": {"path": pattern}}
    if name == "template" and saved:
        return {"call": "in_middle", "model": {"file": pattern}, "image": f"${main}"}
    if name not in (*_LABELS, "template"):
        return {"file": pattern} | (placing if name in ("target", "second") else {})
    layer = {"file": pattern, "like": f"${main}", "labels": True}
    return (
        {"call": "template_from_layer", "layer": layer, "like": f"${main}"} if name == "template" else layer
    )
