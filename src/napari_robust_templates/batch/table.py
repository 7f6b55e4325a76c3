"""Join the files' tables into one, without holding them all in memory."""

import codecs
import csv
import io
import shutil
import tempfile
from collections.abc import Iterator

from ..core.results import Verdict
from ..core.storage import atomic_file
from ..io.tables import as_text
from .folder import TABLE, Record, StudyFolder
from .names import short_names


def write_table(folder: StudyFolder, records: list[Record]) -> None:
    """A file that failed, or that has no rows, still gets one."""
    own = dict.fromkeys(as_text(column) for record in records for column in record.columns)
    columns = ["file", *(column for column in own if column != "verdict"), "verdict", "file_verdict", "error"]
    with atomic_file(folder.path / TABLE) as stream, tempfile.TemporaryFile(dir=folder.path) as body:
        is_ascii = True
        for text in _texts(folder, records, columns):
            is_ascii &= text.isascii()
            body.write(text.encode(errors="replace"))
        # Without the mark, Excel takes UTF-8 for a local code page; with it, R spoils the first name.
        stream.write(b"" if is_ascii else codecs.BOM_UTF8)
        body.seek(0)
        shutil.copyfileobj(body, stream)


def _texts(folder: StudyFolder, records: list[Record], columns: list[str]) -> Iterator[str]:
    writer = csv.DictWriter(text := io.StringIO(), columns, lineterminator="\n")
    writer.writeheader()
    for record, name in zip(records, short_names([record.file for record in records]), strict=True):
        rows: list[dict[str, str]] = []
        if not record.error:
            with open(folder.beside_record(record.file, ".csv"), encoding="utf-8-sig", newline="") as stream:
                rows = list(csv.DictReader(stream))
        verdict = "failed" if record.error else str(Verdict(tuple(record.reasons)))
        said = {"file": as_text(name), "file_verdict": verdict, "error": as_text(record.cause)}
        writer.writerows(row | said for row in rows or [{}])
        yield text.getvalue()
        text.seek(0)
        text.truncate()
