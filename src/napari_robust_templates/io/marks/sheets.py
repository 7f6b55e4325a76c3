"""The rows of a text table, or of each sheet of an Excel workbook."""

import zipfile
from contextlib import closing
from pathlib import Path

from ...core.delimited import IsHeader, Rows, cell_text, file_rows
from ...core.errors import InputError
from .found import MOST_TEXT_BYTES, check_size

MOST_WORKBOOK_BYTES = 2**27  # unpacked
MOST_CELLS = 2**24  # empty ones count: a few bytes can place a cell a million rows down


def sheets_of(path: Path, is_header: IsHeader) -> dict[str, Rows]:
    if path.suffix.lower() != ".xlsx":
        return {"": file_rows(path, is_header, "table", MOST_TEXT_BYTES)}
    from openpyxl import load_workbook

    if not zipfile.is_zipfile(path):
        raise InputError("it is not an Excel workbook, or it is truncated or has a password.")
    with zipfile.ZipFile(path) as archive:
        check_size(sum(member.file_size for member in archive.infolist()), MOST_WORKBOOK_BYTES)
    sheets: dict[str, Rows] = {}
    cells = 0
    with closing(load_workbook(path, read_only=True, data_only=True)) as book:
        for sheet in book.worksheets:
            sheet.reset_dimensions()  # some programs state them wrongly
            rows = sheets[sheet.title] = []
            for number, row in enumerate(sheet.values, 1):
                if (cells := cells + len(row) + 1) > MOST_CELLS:
                    raise InputError(f"it has more than the limit of {MOST_CELLS:,} cells.")
                if any(texts := ["" if cell is None else cell_text(cell) for cell in row]):
                    rows.append((f"row {number} of {sheet.title}", texts))
    return sheets
