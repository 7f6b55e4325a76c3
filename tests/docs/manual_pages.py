"""Run the Python blocks of the manual's pages.

A page's blocks share one namespace. `print(fit.verdict)  # ok` claims that verdict, and so does `# not ok`.
Each `plt.show()` makes the next picture that the page links to in figures/.

`python tests/docs/manual_pages.py [page.md ...]` runs the pages and draws those pictures again.
"""

import contextlib
import io
import re
import sys
import tempfile
from pathlib import Path
from unittest import mock

import matplotlib.pyplot as plt
from PIL import Image

DOCS = Path(__file__).resolve().parents[2] / "docs"
# Their code needs a viewer, or the reader's own files.
NOT_RUN = ("napari*", "reading-*", "exporting.md", "saved-results.md", "batch.md", "limits.md")

BLOCK = re.compile(r"^```python\n(.*?)^```$", re.MULTILINE | re.DOTALL)
CLAIM = re.compile(r"print\((.+\.verdict)\)  # (ok|not ok)\b.*")
FIGURE = re.compile(r"\]\((figures/[\w-]+\.png)\)")


def pages():
    return [
        page
        for page in sorted(DOCS.glob("*.md"))
        if BLOCK.search(page.read_text("utf-8")) and not any(map(page.match, NOT_RUN))
    ]


def run_page(page):
    """Each figure that the page shows, with the path that it links to."""
    text, namespace, figures = page.read_text("utf-8"), {"__name__": "__main__"}, []

    def show():
        figures.append(plt.gcf())
        plt.close()

    plt.switch_backend("agg")
    with (
        tempfile.TemporaryDirectory() as folder,
        contextlib.chdir(folder),
        mock.patch.object(plt, "show", show),
    ):
        for block in BLOCK.finditer(text):
            code = CLAIM.sub(r'assert str(\1).startswith("\2"), \1', block[1])
            lines_above = "\n" * text.count(
                "\n", 0, block.start(1)
            )  # so that a traceback points into the page
            exec(compile(lines_above + code, page, "exec"), namespace)
    return list(zip(figures, (DOCS / link for link in FIGURE.findall(text)), strict=True))


def save_small(figure, path):
    stream = io.BytesIO()
    figure.savefig(stream, dpi=100, bbox_inches="tight")
    # The octree keeps few greys, so noise compresses, and yet the colours of thin lines.
    small = Image.open(stream).convert("RGB").quantize(256, Image.Quantize.FASTOCTREE)
    small.putpalette([255 if level > 245 else level for level in small.getpalette()])  # it dulls white
    small.save(path, optimize=True)


if __name__ == "__main__":
    for page in [DOCS / Path(name).name for name in sys.argv[1:]] or pages():
        for figure, path in run_page(page):
            save_small(figure, path)
