"""The rows of a text table, or of each sheet of an Excel workbook."""

import io
import zipfile
from contextlib import closing
from pathlib import Path

from ...core.archives import check_members, unpacked
from ...core.delimited import MOST_CELLS, IsHeader, Rows, cell_text, file_rows
from ...core.errors import InputError
from .found import MOST_TEXT_BYTES

MOST_WORKBOOK_BYTES = 2**27  # unpacked
_LAST_ROW = 2**20  # that Excel has


def sheets_of(path: Path, is_header: IsHeader) -> dict[str, Rows]:
    if path.suffix.lower() != ".xlsx":
        return {"": file_rows(path, is_header, "table", MOST_TEXT_BYTES)}
    from openpyxl import load_workbook

    sheets: dict[str, Rows] = {}
    cells = 0
    with closing(load_workbook(_verified(path), read_only=True, data_only=True)) as book:
        for sheet in book.worksheets:
            sheet.reset_dimensions()  # some programs state them wrongly
            rows = sheets[sheet.title] = []
            for number, row in enumerate(sheet.values, 1):
                if (cells := cells + len(row) + 1) > MOST_CELLS or number > _LAST_ROW:
                    raise InputError(f"it has more than {_LAST_ROW:,} rows, or {MOST_CELLS:,} cells.")
                if row and any(texts := ["" if cell is None else cell_text(cell) for cell in row]):
                    rows.append((f"row {number} of {sheet.title}", texts))
    return sheets


def _verified(path: Path) -> io.BytesIO:
    """A copy with no compression, whose members are known to be whole, and of the sizes that they state."""
    if not zipfile.is_zipfile(path):
        raise InputError("it is not an Excel workbook, or it is truncated or has a password.")
    with zipfile.ZipFile(path) as archive, zipfile.ZipFile(content := io.BytesIO(), "w") as copy:
        check_members(archive.infolist(), MOST_WORKBOOK_BYTES, "it")
        for member in archive.infolist():
            copy.writestr(member.filename, unpacked(archive, member))
    return content
