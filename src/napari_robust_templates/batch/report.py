"""A study's report: one HTML file that needs no other."""

import base64
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict
from importlib import resources
from typing import Any

import jinja2

from ..core.options import Choice
from ..core.storage import atomic_file
from .calls import JOBS, function_named, parameters_of
from .folder import REPORT, Record, StudyFolder
from .names import short_names
from .recipe import Recipe


def write_report(folder: StudyFolder, records: list[Record], recipe: Recipe) -> None:
    named = list(zip(short_names([record.file for record in records]), records, strict=True))
    groups = {
        "Doubtful": sorted((own for own in named if own[1].reasons), key=lambda own: -own[1].doubt),
        "Failed": [own for own in named if own[1].error],
        "Ok": [own for own in named if not own[1].reasons and not own[1].error],
    }

    def picture(record: Record) -> str:
        with suppress(OSError):
            return (
                ""
                if record.error
                else base64.b64encode(folder.beside_record(record.file, ".jpg").read_bytes()).decode()
            )
        return ""

    page = jinja2.Template(resources.read_text(__name__, "report.html", encoding="utf-8"), autoescape=True)
    parts = page.generate(
        title=folder.path.name, groups=groups, picture=picture, methods=methods(records, recipe)
    )
    with atomic_file(folder.path / REPORT) as stream:
        stream.writelines(part.encode(errors="replace") for part in parts)


def methods(records: list[Record], recipe: Recipe) -> str:
    """A paragraph for a paper: what was run, with every setting, and how it went."""
    done = [record for record in records if not record.error]
    versions = " and ".join(sorted({record.version for record in records}))
    doubtful = sum(bool(record.reasons) for record in done)
    counted = "One file was" if len(records) == 1 else f"{len(records)} files were"
    opening = f"{counted} analysed with napari-robust-templates {versions}."
    closing = f"Of these, {doubtful} gave a doubtful result, and {len(records) - len(done)} none."
    return " ".join([opening, *_steps(recipe), closing, mixed_units(records)]).rstrip()


def mixed_units(records: list[Record]) -> str:
    """A warning, if the same settings and the same columns are in several units."""
    units = sorted({record.unit for record in records if record.unit and not record.error})
    said = f"The files' units differ ({', '.join(units)}), and so do those of the settings and the results."
    return f"{said} Give the recipe a unit." if len(units) > 1 else ""


def _steps(recipe: Recipe) -> Iterator[str]:
    for name, step in recipe.steps.items():
        if "call" not in step:
            if placing := {key: own for key, own in step.items() if key in ("spacing", "unit")}:
                yield f"The {name.replace('_', ' ')} was read with {_listed(placing)}."
            continue
        call = step["call"].rpartition(".")[2]
        given = {key: own for key, own in step.items() if key not in ("call", "with") and not _is_input(own)}
        if call == "fit_template" and _has_model(step):
            given["prior"] = "a trained model"
        settings = _listed(_defaults(call) | given if call in JOBS else given) or "its defaults"
        if call == "sample":
            yield f"The posterior was sampled with {settings}."
        elif call in JOBS:
            purpose = (function_named(call).__doc__ or "").partition("\n")[0].partition(". ")[0].rstrip(".")
            yield f"{call} (“{purpose}”) was run with {settings}."
        else:
            yield f"{call} was applied with {settings}."


def _has_model(step: dict[str, Any]) -> bool:
    """It takes the place of the default prior."""
    maker = own.get("call", "") if isinstance(own := step.get("template"), dict) else ""
    return _is_input(step.get("prior")) or maker == "in_middle" or maker.endswith(".template")


def _defaults(job: str) -> dict[str, Any]:
    parameters = parameters_of(job).values()
    return {own.name: own.default for own in parameters if own.default not in (None, own.empty)}


def _is_input(value: Any) -> bool:
    """Paths stay out of a report, which is meant to be passed on."""
    if isinstance(value, dict):
        return "file" in value or "path" in value or any(map(_is_input, value.values()))
    return isinstance(value, str) and value.startswith("$")


def _listed(settings: dict[str, Any]) -> str:
    def worded(value: Any) -> str:
        if isinstance(value, dict) and "call" in value:
            return f"{value['call']}({_listed({key: own for key, own in value.items() if key != 'call'})})"
        if isinstance(value, Choice):
            own = _listed({key: item for key, item in asdict(value).items() if item is not None})  # type: ignore[call-overload]
            return value.name + f" ({own})" * bool(own)
        return str(value)

    return ", ".join(f"{key} = {worded(value)}" for key, value in settings.items())
