import csv
import gzip
import io
from datetime import date, datetime

import openpyxl
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sipreg.tables import ReadOptions, read_table

CLEAN = "dose,größe\n0.5,-1.25\n1500,2\n3,4.5\n"
VALUES = {"dose": [0.5, 1500, 3], "größe": [-1.25, 2, 4.5]}


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("tables") / "data"

    def read(content, expected=(), **options):
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(path, ReadOptions(**options), expected)

    return read


def numbers(table):
    return {column.name: table.numbers(column).to_list() for column in table.columns}


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(buffer := io.BytesIO())
    return buffer.getvalue()


def parquet(columns):
    pl.DataFrame(columns, strict=False).write_parquet(buffer := io.BytesIO())
    return buffer.getvalue()


SAME_TABLE = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "quoted decimal commas": 'dose,größe\n"0,5","-1,25"\n1.500,2\n3,"4,5"\n',
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "UTF-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "Windows-1252": CLEAN.encode("cp1252"),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "gzip": gzip.compress(CLEAN.encode()),
    "title": "Trial 7, second run\n\n" + CLEAN,
    "export details": "sep=,\nExported,2024-01-31\nRows,3\n" + CLEAN,
    "blank rows": "\n" + CLEAN.replace("\n3", "\n\n  \n,\n3") + "\n\n",
    "spaces": CLEAN.replace(",", " , "),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "total": CLEAN + "Total,5.25\n",
    "workbook": workbook(
        a=[], b=[["Title"], [], [None, *VALUES], [None, 0.5, -1.25], [None, "1500", 2], [None, 3, 4.5]]
    ),
    "Parquet": parquet(VALUES),
}


@pytest.mark.parametrize("form", SAME_TABLE)
def test_every_form_gives_the_same_table(read, form):
    assert numbers(read(SAME_TABLE[form])) == VALUES


@pytest.mark.parametrize(
    ("name", "encoding"),
    [("temp °C", "cp1252"), ("año €", "cp1252"), ("éé", "utf-8"), ("η", "utf-8"), ("温度", "utf-16")],
)
def test_spreadsheet_encodings(read, name, encoding):
    assert read(f"{name},y\n1,2\n".encode(encoding)).columns[0].name == name


def test_a_stated_encoding_is_used(read):
    assert read("čas,y\n1,2\n".encode("cp1250"), encoding="cp1250").columns[0].name == "čas"


def test_expected_names_tell_the_header_from_details_above_it(read):
    table = read("Source,Lab export\n" + CLEAN, expected=["DOSE"])
    assert numbers(table) == VALUES
    assert table.notes == ("Skipped everything above the header on line 2.",)


def test_a_header_can_be_stated_or_absent(read):
    assert numbers(read("0,1\n5,6\n", header_line=1)) == {"0": [5], "1": [6]}
    assert numbers(read("0,1\n5,6\n", header_line=0)) == {"x1": [0, 5], "x2": [1, 6]}


def test_numbers_can_be_names(read):
    assert numbers(read("400,410,fat\n1,2,3\n")) == {"400": [1], "410": [2], "fat": [3]}


def test_one_column_with_decimal_commas(read):
    assert numbers(read("x\n1,5\n2,25\n3\n")) == {"x": [1.5, 2.25, 3]}


def test_lines_count_titles_blanks_and_cells_that_span_lines(read):
    table = read('title\n\nnote,x\n"a\nb",1\n\nc,2\n')
    assert table.lines.to_list() == [4, 7]


def test_a_label_that_only_looks_like_a_total_stays(read):
    assert len(read("kind,x\ntotal,1\nfree,2\ntotal,3\n")) == 3


def test_workbook_cells_keep_every_digit(read):
    table = read(
        workbook(a=[["x", "when"], [1.23456789012e-8, date(1970, 1, 3)], ["7", datetime(1970, 1, 1, 6)]])
    )
    assert table.numbers(table.column("x")).to_list() == [1.23456789012e-8, 7]
    assert table.days(table.column("when")).to_list() == [2, 0.25]


def test_a_decimal_comma_leaves_a_workbooks_true_numbers_alone(read):
    assert numbers(read(workbook(a=[["x"], [1.234], ["2,5"]]))) == {"x": [1.234, 2.5]}


def test_the_sheet_with_the_expected_names_is_found(read):
    book = workbook(Notes=[["Read"], ["me"], ["first"]], Data=[["x"], [2]])
    assert numbers(read(book, expected=["X"])) == {"x": [2]}


def test_sheets_are_chosen_by_name(read):
    book = workbook(First=[["x"], [1]], Second=[["x"], [2]])
    assert numbers(read(book, sheet="second")) == {"x": [2]}
    with pytest.raises(ValueError, match="no sheet 'third'; its sheets are First, Second"):
        read(book, sheet="third")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("\n,,\n", "is empty"),
        (workbook(a=[]), "is empty"),
        ("x,y\n", "has no rows of data"),
        ("1,2\n3,4\n", "has no column names; give --header-line 0"),
        ("x,y\n1,2\n3,4,5\n6,7\n", "line 3 has more cells than the header"),
        ("x,y\n" + "1,2\n" * 300 + "3,4,5,6\n", "line 302 has more cells than the header"),
        ('x,y\n1,2\n3,5" pipe\n4,5\n', "line 3: a stray quotation mark"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + bytes(range(256)), "is not a workbook, Parquet or readable text"),
        (gzip.compress(CLEAN.encode())[:-9], "damaged or incomplete gzip"),
        (parquet(VALUES)[:-20], "damaged or incomplete Parquet"),
        (workbook(a=[["x"]])[:-50], "cannot be read as a workbook"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 50 else "",
)
def test_refusals_name_the_cause(read, content, message):
    with pytest.raises(ValueError, match=message):
        read(content)


def test_names_match_loosely_but_never_ambiguously(read):
    table = read("T,t,Wind  Speed,a,a\n1,2,3,4,5\n")
    assert [table.numbers(table.column(name))[0] for name in ("T", "t", " wind speed")] == [1, 2, 3]
    with pytest.raises(ValueError, match="2 columns called 'a'"):
        table.column("a")
    with pytest.raises(ValueError, match="the nearest name is 'Wind  Speed'"):
        table.column("windspeed")


@given(
    st.lists(
        st.tuples(st.floats(allow_nan=False, allow_infinity=False), st.text('ab ,;"\n\t|é')), min_size=1
    ),
    st.sampled_from(",;\t"),
)
def test_what_the_csv_module_writes_is_read_back(read, rows, separator):
    csv.writer(text := io.StringIO(), delimiter=separator).writerows([("x", "note"), *rows])
    table = read(text.getvalue(), expected=["x"], decimal=".")
    assert table.numbers(table.column("x")).to_list() == [x for x, _ in rows]
    assert table.column("note").cells.fill_null("").to_list() == [note for _, note in rows]
