"""Sample sheets as people and spreadsheets write them."""

import io

import pandas as pd
import pytest

from napari_robust_templates.core.errors import InputError
from napari_robust_templates.gels.sheets import SampleSheet, read_sheet

TEXT = "gel,group,replicate,batch\nb,NA,1,x\na,drug,1,x\nc,drug,2,y\n"
NAMES = ["a", "b", "c"]
SHEET = SampleSheet(("a", "b", "c"), ("drug", "NA", "drug"), ("1", "1", "2"), ("x", "x", "y"), "NA")


def read(tmp_path, text, names=NAMES, encoding="utf-8"):
    (tmp_path / "sheet.csv").write_bytes(text.encode(encoding))
    return read_sheet(tmp_path / "sheet.csv", names)


@pytest.mark.parametrize(
    "text",
    [
        TEXT,
        "\ufeff" + TEXT.replace("\n", "\r\n"),
        TEXT.replace(",", ";"),
        TEXT.replace(",", "\t"),
        TEXT.replace(",", " , ").replace("\n", "\r"),
        "Liver, 2nd run\n\n" + TEXT.replace("\na", "\n,,,\n\na"),
        TEXT.replace("gel,group", "GEL,Group").replace("c,drug,2", "c,Drug,2.0"),
    ],
)
def test_spellings_give_one_sheet(tmp_path, text):
    assert read(tmp_path, text) == SHEET


def test_a_data_frame_is_read_like_a_file():
    frame = pd.read_csv(io.StringIO(TEXT), keep_default_na=False)
    assert read_sheet(frame, NAMES) == read_sheet(frame.set_index("gel"), NAMES) == SHEET
    assert read_sheet(frame, NAMES, "DRUG").control == "drug"


def test_gels_are_found_by_name_then_number_then_order(tmp_path):
    assert read(tmp_path, TEXT, ["A.tif", "b.png", "c"]) == SHEET
    assert read(tmp_path, TEXT, ["c", "b"]).groups == ("drug", "NA")
    assert read(tmp_path, "gel,group\n2,u\n1,v\n3,w").groups == ("v", "u", "w")
    assert read(tmp_path, TEXT, [None] * 3).gels == ("b", "a", "c")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "needs a header"),
        ("gel,group\n", "no rows"),
        (TEXT.replace("batch", "group"), "more than one column"),
        (TEXT.replace("c,drug", "c,"), "line 4 .* has no group"),
        (TEXT.replace("c,drug", "c,drug, high"), "line 4 has more cells"),
        (TEXT.replace("c,drug", "a,drug"), "'a' more than once"),
        (TEXT.replace("c,drug", "d,drug"), "gel 'c'"),
    ],
)
def test_a_bad_sheet_is_explained(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, text)


def test_an_unreadable_sheet_is_explained(tmp_path):
    with pytest.raises(InputError, match="CSV UTF-8"):
        read(tmp_path, TEXT, encoding="utf-16")
    with pytest.raises(InputError, match="cannot read"):
        read_sheet(tmp_path / "none.csv", NAMES)
    with pytest.raises(InputError, match="3 rows, but there are 2 gels"):
        read(tmp_path, TEXT, [None] * 2)
