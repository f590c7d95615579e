import datetime
import io

import numpy as np
import openpyxl
import pandas as pd
import pytest

from dnnuo_tf.data import limits
from dnnuo_tf.data.csv_output import write_csv
from dnnuo_tf.data.readers.tables import read_table

CLEAN = "mass,count,town\n1250.5,3,Zürich\n,1500,\n-0.25,7,Oslo\n"
EXPECTED = pd.DataFrame(
    {
        "mass": [1250.5, np.nan, -0.25],
        "count": [3.0, 1500.0, 7.0],
        "town": ["Zürich", None, "Oslo"],
    }
)
GERMAN = "mass;count;town\n1.250,5;3;Zürich\n;1.500;\n-0,25;7;Oslo\n"


@pytest.fixture
def read(tmp_path):
    def read(content, name="t.csv", **options):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(path, **options)

    return read


def xlsx(**sheets):
    workbook = openpyxl.Workbook()
    workbook.remove(workbook.active)
    for title, rows in sheets.items():
        sheet = workbook.create_sheet(title)
        sheet.sheet_state = "hidden" if title == "hidden" else "visible"
        for row in rows:
            sheet.append(row)
    workbook.save(buffer := io.BytesIO())
    return buffer.getvalue()


SAVED_AS = {
    "clean": CLEAN,
    "byte-order mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no final newline": CLEAN.strip(),
    "tabs": CLEAN.replace(",", "\t"),
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": GERMAN,
    "title above decimal commas": "Survey, 2024\n\n" + GERMAN,
    "sep line": "sep=;\r\n" + GERMAN,
    "title": "Survey,,\n,,\n" + CLEAN,
    "comments": "# Exported today\n" + CLEAN,
    "empty rows": "\n" + CLEAN.replace("\n", "\n\n,,\n  \n"),
    "spaces": CLEAN.replace(",", " , "),
    "trailing columns": CLEAN.replace("\n", ",,\n"),
    "rule": CLEAN.replace("town\n", "town\n-,-,\n"),
    "thousands": CLEAN.replace("1250.5", '"1,250.5"').replace("1500", '"1,500"'),
    "thin spaces": CLEAN.replace("1250.5", "1\u202f250.5"),
    "accounting": CLEAN.replace("1250.5", "$1250.50").replace("-0.25", "($0.25)"),
    "percent": CLEAN.replace("-0.25", "−25%"),
    "missing word": CLEAN.replace("\n,", "\nn/a,"),
    "separate accent": CLEAN.replace("ü", "u\u0308"),
    "row index": EXPECTED.to_csv(),
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_spreadsheet_forms_give_the_clean_result(read, form):
    pd.testing.assert_frame_equal(read(SAVED_AS[form]), EXPECTED)


def test_parquet_gives_the_clean_result(read):
    content = EXPECTED.astype({"count": "int32"}).set_axis([9, 4, 6]).to_parquet()
    pd.testing.assert_frame_equal(read(content, "t.parquet"), EXPECTED)


def test_xlsx_passes_over_titles_notes_and_hidden_sheets(read):
    rows = [["Survey"], [], [None, "mass ", "count", "town"]]
    rows += [[None, 1250.5, "3", "Zürich"], [None, "#N/A", 1500], []]
    rows += [[None, -0.25, 7, "Oslo"]]
    content = xlsx(notes=[["Read"], ["me"]], hidden=[[1, 2], [3, 4]], data=rows)
    pd.testing.assert_frame_equal(read(content, "T.XLSX"), EXPECTED)


def test_numbers_round_trip_exactly(read):
    values = np.random.default_rng(0).normal(size=200)
    table = read(pd.DataFrame({"a": values}).to_csv(index=False))
    np.testing.assert_array_equal(table["a"], values)


def test_three_decimals_are_decimals_in_a_comma_separated_file(read):
    assert read("a,b\n1.234,+2\n").to_dict("list") == {"a": [1.234], "b": [2]}


def test_quoted_cells_keep_separators_and_line_breaks(read):
    table = read('a,b\n1,"x; y, z"\n2,"p;\nq"\n')
    assert table["b"].tolist() == ["x; y, z", "p;\nq"]


def test_text_columns_stay_as_typed(read):
    table = read("a,b\n1,007\n2,NA\n3,None\n4,1.50\n5,\n", text_columns=["b"])
    assert table["b"].astype(object).fillna("gap").tolist() == [
        "007",
        "NA",
        "None",
        "1.50",
        "gap",
    ]


def test_stored_integers_become_text_without_a_point(read):
    rows = [["a", "b"], [1, 3], [2, None], [3, datetime.datetime(2024, 2, 1)]]
    table = read(xlsx(data=rows), "t.xlsx", text_columns=["b"])
    assert table["b"].astype(object).fillna("gap").tolist() == [
        "3",
        "gap",
        "2024-02-01",
    ]

    frame = pd.DataFrame(
        {
            "a": pd.array([2**60 + 1, None], "Int64"),
            "b": np.float32([3, 0.1]),
            "c": pd.Categorical(["x", None]),
            "d": [b"y", None],
        }
    )
    table = read(frame.to_parquet(), "t.parquet", text_columns=["a", "b"])
    assert table.astype(object).fillna("gap").to_dict("list") == {
        "a": [str(2**60 + 1), "gap"],
        "b": ["3", "0.1"],
        "c": ["x", "gap"],
        "d": ["y", "gap"],
    }
    assert read(frame.to_parquet(), "t.parquet")["a"].isna().tolist() == [False, True]


def test_a_mostly_text_column_is_text_and_an_empty_one_is_numeric(read):
    table = read("a,b,c\n1,red,\n2,7,\n3,NA,\n4,blue,\n")
    assert table["b"].tolist() == ["red", "7", "NA", "blue"]
    assert table["c"].dtype == np.float64


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a,b\n1,2\n\n3,oops\n5,6\n", "column 'b', row 4: 'oops' is not a number"),
        ("a,b\ncm,kg\n1,2\n3,4\n", "row 2: 'cm' is not a number"),
        ("a,b\n1,2\n3,-inf\n", "column 'b', row 3: the value is infinite"),
        ("a,b\n1,2\n3,1e999\n", "infinite"),
        ("a;b\n1.234;x\n", "row 2: '1.234' may have a decimal mark or a thousands"),
        ('a,b\n"1,234",x\n', "'1,234' may have"),
        ("a\tb\n1.234\t0,5\n", "'1.234' may have"),
        ("a,b,a \n1,2,3\n", "more than one column is named 'a'"),
        ("a,,c\n1,2,3\n", "column 2 has values but no name"),
        ("a,b,c\n1,2,3\n4,5", "row 3 has 2 cells but the header names 3"),
        ("a,b,c\n1,2,3\n4,5,6,7\n", "row 3 has 4 cells"),
        ("a,b,c\n1,2,3,4\n5,6,7,8\n", "row 2 has 4 cells"),
        ('a,b\n1,"unfinished', "truncated"),
        ("a,b\nx,1\ny,2\nTotal,3\n", "row 4 looks like a row of totals"),
        ("a,b\n", "no rows"),
        ("", "empty"),
        (",,\n,,\n", "empty"),
        (CLEAN.encode("cp1252"), "not UTF-8"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
    ],
)
def test_bad_text_names_its_cause_in_one_line(read, content, message):
    with pytest.raises(ValueError, match=message) as error:
        read(content)
    assert "t.csv" in str(error.value)
    assert "\n" not in str(error.value)


def test_named_columns_are_checked(read):
    with pytest.raises(ValueError, match="column 'town', row 2: 'Zürich' is not a"):
        read(CLEAN, numeric_columns=["town"])
    with pytest.raises(ValueError, match=r"'size'.*are 'mass', 'count', 'town'"):
        read(CLEAN, text_columns=["size"])


def test_bad_binary_files_name_their_cause(read):
    rows = [["a", "b"], [1, 2]]
    for name, content in {
        "t.xlsx": xlsx(data=rows),
        "t.parquet": EXPECTED.to_parquet(),
    }.items():
        with pytest.raises(ValueError, match=f"{name}: truncated"):
            read(content[:-100], name)
    with pytest.raises(ValueError, match=r"\['one', 'two'\] each hold a table"):
        read(xlsx(one=rows, two=rows), "t.xlsx")
    assert (
        read(xlsx(one=rows, two=[["c", "d"], [3, 4]]), "t.xlsx", sheet="two").c[0] == 3
    )
    with pytest.raises(ValueError, match="row 2: the value is infinite"):
        read(pd.DataFrame({"a": [1, np.inf]}).to_parquet(), "t.parquet")


def test_a_far_off_cell_is_refused(read):
    workbook = openpyxl.Workbook()
    workbook.active["A1"] = workbook.active["XFD1048576"] = 1
    workbook.save(buffer := io.BytesIO())
    with pytest.raises(ValueError, match="over the limit of 500,000,000 cells"):
        read(buffer.getvalue(), "t.xlsx")


def test_size_limits(read, monkeypatch):
    monkeypatch.setattr(limits, "MAX_XLSX_BYTES", 1000)
    monkeypatch.setattr(limits, "MAX_TABLE_CELLS", 8)
    with pytest.raises(ValueError, match="inflates to"):
        read(xlsx(data=[["a"], [1]]), "t.xlsx")
    with pytest.raises(ValueError, match="limit of 8 cells"):
        read(EXPECTED.to_parquet(), "t.parquet")
    with pytest.raises(ValueError, match="limit of 8 cells"):
        read(CLEAN)


def test_write_csv_escapes_formulas_and_nothing_else(tmp_path):
    cells = ["=1+1", "+a", "-", "@b", "-1.50", "+3", "007", "é,=", None, 3]
    frame = pd.DataFrame({"=h": cells, "p": -0.5})
    write_csv(frame, stream := io.StringIO())
    expected = ["'=1+1", "'+a", "'-", "'@b", "-1.50", "+3", "007", '"é,="', "", "3"]
    assert stream.getvalue() == "'=h,p\n" + "".join(f"{c},-0.5\n" for c in expected)
    assert frame.iloc[0, 0] == "=1+1"

    write_csv(pd.DataFrame({"a": ["=é"]}), tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_bytes() == "a\n'=é\n".encode()


def test_a_json_number_stays_one_whatever_its_column_is_called(tmp_path):
    path = tmp_path / "t.jsonl"
    path.write_text('{"date": 1700000000}\n{"date": 1700000001}\n')
    assert read_table(path)["date"].tolist() == [1700000000, 1700000001]
