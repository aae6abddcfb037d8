"""Every line of a CSV file or a sheet is a row, is counted as something else, or is refused."""

import csv
import io
import json
import zipfile
from datetime import datetime

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from obligor.data.readers.csv_files import csv_to_parquet
from obligor.data.readers.listing import format_of_files, local_files
from obligor.data.readers.local_files import open_text
from obligor.errors import ObligorError
from obligor.settings.sources import Source

LOANS = "id,amount,home\n1,100,rent\n2,250,own\n3,400,NA\n"
ROWS = [("1", "100", "rent"), ("2", "250", "own"), ("3", "400", "NA")]
PEOPLE = "surname,id,amount\nLee,1,100\nDe Vries,2,250\n"


def read(path, names=("id", "amount", "home"), trained_on=None, **options):
    source = Source(path=str(path), **options).with_layout(
        trained_on.layout() if trained_on else {}
    )
    files = local_files(source.path)
    layouts = open_text(source, format_of_files(source, files), files, names, path.parent)
    lines = csv_to_parquet(layouts, names, None, path.parent / "cells.parquet")
    rows = [tuple(row.values()) for row in pq.read_table(path.parent / "cells.parquet").to_pylist()]
    assert lines.rows == len(rows)
    return rows, lines.skipped


def saved(folder, text, name="loans.csv", encoding="utf-8"):
    (folder / name).parent.mkdir(parents=True, exist_ok=True)
    (folder / name).write_bytes(text.encode(encoding))
    return folder / name


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-be", "mac_roman", "gb18030"])
def test_any_encoding(tmp_path, encoding):
    path = saved(tmp_path, LOANS.replace("own", "Zoë €"), encoding=encoding)
    assert read(path, encoding=encoding)[0][1] == ("2", "250", "Zoë €")
    with pytest.raises(ObligorError, match="`encoding`"):
        read(path)


@pytest.mark.parametrize(("suffix", "codec"), [("gz", "gzip"), ("bz2", "bz2"), ("zst", "zstd")])
def test_compressed_files_open_unless_cut_short(tmp_path, suffix, codec):
    path = tmp_path / f"loans.csv.{suffix}"
    with pa.output_stream(path, codec) as file:
        file.write(LOANS.encode())
    assert read(path) == (ROWS, {})
    path.write_bytes(path.read_bytes()[:-6])
    with pytest.raises(ObligorError, match="cannot be read"):
        read(path)


def test_every_member_of_a_zip_is_read(tmp_path):
    with zipfile.ZipFile(tmp_path / "loans.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("q2.csv", "home;id;amount\nown;4;50\n")
        archive.writestr("q1.csv", LOANS)
        archive.writestr("__MACOSX/._q1.csv", "\0\5")
    assert read(tmp_path / "loans.zip")[0] == [*ROWS, ("4", "50", "own")]


@pytest.mark.parametrize(("mark", "stated"), [("|", None), (" ", " "), ("~", "~"), ("\t", "tab")])
def test_a_stated_header_serves_files_with_and_without_one(tmp_path, mark, stated):
    options = {"header": ["id", "amount", "home"], "separator": stated}
    text = LOANS.replace(",", mark)
    assert read(saved(tmp_path, text), **options) == (ROWS, {})
    assert read(saved(tmp_path, text.partition("\n")[2]), **options) == (ROWS, {})


def test_trainings_layout_serves_a_file_of_its_form_and_spares_others(tmp_path):
    text = LOANS.replace("own", "Zoë €")
    bare = saved(tmp_path, text.partition("\n")[2].replace(",", "~"), "bare.txt", "cp1252")
    trained_on = Source(
        path=bare, header=["id", "amount", "home"], separator="~", encoding="cp1252"
    )
    expected = [ROWS[0], ("2", "250", "Zoë €"), ROWS[2]]
    assert read(bare, trained_on=trained_on, encoding="cp1252")[0] == expected
    assert read(saved(tmp_path, text), trained_on=trained_on)[0] == expected
    with pytest.raises(ObligorError, match="is not utf-8 text"):
        read(bare, trained_on=trained_on)


def test_a_hive_folder_gives_its_partitions_and_only_committed_files(tmp_path):
    book = tmp_path / "book"
    saved(book, "id,amount\n1,100\n", "home=a%2Fb/part-0-tid-7-x.csv")
    saved(book, "id,amount\n8,1\n", "home=a%2Fb/part-0-tid-6-x.csv")
    saved(book, "id,amount\n9,1\n", "home=a%2Fb/part-0-tid-8-x.csv")
    commit = {"added": ["part-0-tid-7-x.csv"], "removed": ["part-0-tid-6-x.csv"]}
    saved(book, json.dumps(commit), "home=a%2Fb/_committed_7")
    saved(book, "", "home=a%2Fb/_started_8")
    saved(book, "id,amount\n2,250\n", "home=__HIVE_DEFAULT_PARTITION__/0.csv")
    saved(book, "", "home=__HIVE_DEFAULT_PARTITION__/1.csv")
    saved(book, "id,amount,home\n3,400,own\n", "late.csv")
    assert read(book)[0] == [("2", "250", None), ("1", "100", "a/b"), ("3", "400", "own")]


@pytest.mark.parametrize(
    ("line", "kind"),
    [
        ("Loans that do not meet the credit policy", "notes"),
        ("Total amount funded in policy code 1: 296,150", "notes"),
        ("Amount funded in all: 52000,,", "notes"),
        ("Source: the ledger, as audited", "notes"),
        ("(3 rows affected)", "notes"),
        ("Confidential", "notes"),
        ("# 2024-01-01 10:00", "notes"),
        ("Subtotal,350,", "totals lines"),
        ("Sum,9,", "totals lines"),
        ("\ufeffID,Amount,Home", "repeated headers"),
        (" \t", "empty lines"),
    ],
)
def test_other_lines_are_counted_between_and_below_the_rows(tmp_path, line, kind):
    text = LOANS.replace("3,400", f"{line}\n3,400") + line
    assert read(saved(tmp_path, text)) == (ROWS, {kind: 2})


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (LOANS + "4\n", "line 5 has fewer"),
        (LOANS + "4, 75\n5\n", "line 5 has fewer.*So do 1 more"),
        (LOANS + "4;75;own home\n", "line 5 has fewer"),
        (LOANS + "4 75 own\n", "line 5 has fewer"),
        ("Loan book\n\n" + LOANS + "4,1,a,b\n5,2\n", "line 7 has more.*\n.*line 8 has fewer"),
        (PEOPLE + "Van Dam\n", "line 4 has fewer"),
        (PEOPLE + "Ana Maria de la Cruz,3\n", "line 4 has fewer"),
        (LOANS.replace("rent", '"rent').replace("NA", 'NA"'), "stray quote"),
        ("7,50,own\n" + LOANS, "line 1 holds data, but stands above"),
        ("1,100,rent\n", "`header`"),
    ],
)
def test_a_line_that_holds_data_is_never_skipped(tmp_path, text, message):
    with pytest.raises(ObligorError, match=message):
        read(saved(tmp_path, text), ["id", "amount"])


@pytest.mark.parametrize(
    ("line", "rows"),
    [
        ("Sum,3,90", 3),
        ("Total,4,", 3),
        ("Sum,,", 3),
        ("Sum,3,350", 2),
        ('Total,,"$350.00"', 2),
        ("Grand total,,1", 2),
    ],
)
def test_a_borrower_called_sum_is_told_from_a_total(tmp_path, line, rows):
    assert len(read(saved(tmp_path, PEOPLE + line), ["id"])[0]) == rows


def test_the_faults_of_all_files_are_listed_together(tmp_path):
    saved(tmp_path, LOANS + "4\n", "in/a.csv")
    saved(tmp_path, "id,amount\n", "in/b.csv")
    with pytest.raises(ObligorError, match=r"a\.csv: line 5.*\n.*b\.csv has no column 'home'"):
        read(tmp_path / "in")


@settings(max_examples=25)
@given(
    st.lists(st.tuples(st.text('ab" é\n', max_size=6), st.integers(0, 2)), min_size=1, max_size=6),
    st.lists(st.sampled_from(["\n", "\r\n"]), min_size=6, max_size=6),
)
def test_cells_come_untouched_and_every_line_is_counted(tmp_path_factory, cells, endings):
    text = io.StringIO(newline="")
    text.write("id,home,amount\n")
    for number, ((home, blanks), ending) in enumerate(zip(cells, endings, strict=False)):
        csv.writer(text, lineterminator=ending).writerow([number, home, 5])
        text.write(ending * blanks)
    rows, skipped = read(saved(tmp_path_factory.mktemp("csv"), text.getvalue()), ["id", "home"])
    assert rows == [(str(number), home or None) for number, (home, _) in enumerate(cells)]
    assert sum(skipped.values()) == sum(blanks for _, blanks in cells)


def test_units_below_the_names_belong_to_the_header(tmp_path):
    assert read(saved(tmp_path, LOANS.replace("home\n", "home\n,$,-\n"))) == (ROWS, {})


def test_a_file_of_over_a_thousand_columns(tmp_path):
    text = ",".join(f"x{number}" for number in range(1200)) + '\n"a\nb"' + ",1" * 1199
    assert read(saved(tmp_path, text), ["x0", "x1199"]) == ([("a\nb", "1")], {})


def test_a_file_of_one_column(tmp_path):
    assert read(saved(tmp_path, "id\n1\n\n2\n"), ["id"]) == ([("1",), ("2",)], {"empty lines": 1})


def workbook(*rows):
    book = openpyxl.Workbook()
    for row in [("id", "amount", "home"), *rows]:
        book.active.append(row)
    return book


def test_a_sheet_gives_hidden_and_merged_rows_whatever_size_it_claims(tmp_path):
    book = workbook((1, 0, "own"), (2, datetime(2024, 3, 31), None), ("Made by the risk team",))
    book.active.merge_cells("C2:C3")
    book.active.row_dimensions[2].hidden = True
    book.create_sheet("Read me").append(["Exported on Monday"])
    book.save(tmp_path / "true.xlsx")
    with (
        zipfile.ZipFile(tmp_path / "true.xlsx") as true,
        zipfile.ZipFile(tmp_path / "loans.xlsx", "w") as claimed,
    ):
        for name in true.namelist():
            claimed.writestr(name, true.read(name).replace(b'ref="A1:C4"', b'ref="A1:A1"'))
    rows = [("1", "0", "own"), ("2", "2024-03-31", "own")]
    assert read(tmp_path / "loans.xlsx") == (rows, {"notes": 1})


def test_a_workbook_that_would_lose_rows_is_refused(tmp_path):
    workbook((1, "=50*2", "own")).save(tmp_path / "loans.xlsx")
    with pytest.raises(ObligorError, match=r"1 formulas without a saved result \(first: B2\)"):
        read(tmp_path / "loans.xlsx")
    book = workbook((1, 100, "own"))
    book.create_sheet("Continued").append([2, 250, "rent"])
    book.save(tmp_path / "loans.xlsx")
    with pytest.raises(ObligorError, match="`sheet` to one of: Sheet, Continued"):
        read(tmp_path / "loans.xlsx")
