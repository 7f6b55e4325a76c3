"""The manual's code runs, its claims about verdicts hold, and its reference is complete."""

import pkgutil
import re

import pytest
from manual_pages import DOCS, pages, run_page

import napari_robust_templates as rt

# Reference pages, too slow for every run. Drawing the figures runs them.
SLOW = ("curvature", "more-templates")


@pytest.mark.parametrize(
    "page", [page for page in pages() if page.stem not in SLOW], ids=lambda page: page.stem
)
def test_a_page_runs_and_has_its_figures(page):
    assert [path.name for _, path in run_page(page) if not path.is_file()] == []


@pytest.mark.parametrize(("reasons", "claim"), [("('No edge.',)", "ok"), ("()", "not ok")])
def test_a_false_claim_fails(tmp_path, reasons, claim):
    page = tmp_path / "page.md"
    page.write_text(
        "```python\nimport types, napari_robust_templates as rt\n"
        f"fit = types.SimpleNamespace(verdict=rt.Verdict({reasons}))\nprint(fit.verdict)  # {claim}\n```\n"
    )
    with pytest.raises(AssertionError):
        run_page(page)


def test_every_public_name_is_in_the_reference():
    paths = re.findall(r"^::: (\S+)$", (DOCS / "api.md").read_text("utf-8"), re.MULTILINE)
    documented = [pkgutil.resolve_name(path) for path in paths]
    assert [name for name in rt.__all__ if getattr(rt, name) not in documented] == []
