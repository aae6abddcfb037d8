import gzip
from datetime import date

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest

from obligor.data.readers.csv_files import csv_to_parquet, parquet_to_csv
from obligor.data.readers.listing import local_files
from obligor.data.readers.local_files import open_text
from obligor.errors import ObligorError
from obligor.schema.census import RawColumn
from obligor.schema.in_duckdb import DuckDbConversion
from obligor.settings.sources import Source

NAMES = ["id", "amount", "rate", "opened", "home"]
CLEAN = (
    'id,amount,rate,opened,home\n007,1200.5,0.135,2015-12-01,"a ""b"", c"\n'
    "008,,0.07,2016-01-01,own\n"
)
EXPECTED = [
    ("007", 1200.5, 0.135, date(2015, 12, 1), 'a "b", c'),
    ("008", None, 0.07, date(2016, 1, 1), "own"),
]


def read(folder, *contents, names=NAMES, suffix=".csv", **options):
    (folder / "in").mkdir()
    for number, content in enumerate(contents):
        (folder / "in" / f"{number}{suffix}").write_bytes(
            content.encode() if isinstance(content, str) else content
        )
    source = Source(path=str(folder / "in"), **options)
    layouts = open_text(source, "csv", local_files(source.path), names, folder)
    file = folder / "typed.parquet"
    columns = [RawColumn(name, "string", "key" if name == "id" else None) for name in names]
    convert = DuckDbConversion(source, columns, "UTC", True, layouts[0].separator != ",")
    skipped = csv_to_parquet(layouts, names, convert, file).skipped
    return [tuple(row.values()) for row in pq.read_table(file).to_pylist()], skipped


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        "Loans, as of March\n\n" + CLEAN,
        ",X1,X2,X3,Y\n" + CLEAN,
        CLEAN.replace("id,amount,rate", " ID ,Amount, RATE"),
        CLEAN.replace(",,", ",n/a,") + ",,,,\n\n",
        CLEAN.replace("008", "  \n008"),
        CLEAN + "Total,1200.5,,,\n",
        CLEAN.replace("1200.5", '"$1,200.50"').replace("0.135", "13.5%").replace("0.07", " 7 %"),
        CLEAN.replace("2015-12-01", "Dec-2015").replace("2016-01-01", "Jan-2016"),
        CLEAN.replace("-01,", "-01 00:00:00,"),
        (
            'id;amount;rate;opened;home\n007;1.200,5;0,135;01.12.2015;"a ""b"", c"\n'
            "008;NA;0,07;01.01.2016;own\n"
        ),
        (
            'id\tamount\trate\topened\thome\n007\t1200.5\t0.135\t1 Dec 2015\t"a ""b"", c"\n'
            "008\t\t.07\t1 Jan 2016\town"
        ),
    ],
)
def test_untidy_files_give_the_clean_result(tmp_path, content):
    assert read(tmp_path, content)[0] == EXPECTED


def test_gzip_and_a_stated_encoding(tmp_path):
    packed = gzip.compress(CLEAN.replace("own", "é").encode("latin-1"))
    assert read(tmp_path, packed, suffix=".csv.gz", encoding="latin-1")[0][1][-1] == "é"


def test_files_are_aligned_by_name_and_skipped_lines_counted(tmp_path):
    rows, skipped = read(tmp_path, "id,x\n1,10\n,\n", "x,id\n20,2\nx,id\n", names=["id", "x"])
    assert rows == [("1", 10), ("2", 20)]
    assert skipped == {"empty lines": 1, "repeated headers": 1}


def test_long_files_keep_their_order(tmp_path):
    # DuckDB converts row groups side by side, and the short files would be finished first.
    keys = np.split(np.arange(390_000), [120_000, 130_000, 250_000, 260_000, 380_000])
    files = ["id,x\n" + "".join(f"{key},{key}\n" for key in part) for part in keys]
    rows, _ = read(tmp_path, *files, names=["id", "x"])
    assert (np.array([x for _, x in rows]) == np.concatenate(keys)).all()


@pytest.mark.parametrize(
    ("content", "message", "setting", "value"),
    [
        (
            "id,x\n1,03/04/2020\n",
            "'x' has dates such as '03/04/2020'.*date_format",
            {"date_format": "%d/%m/%Y"},
            date(2020, 4, 3),
        ),
        ("id;x\n1;1.200\n", "'x' has numbers such as '1.200'.*decimal", {"decimal": ","}, 1200),
    ],
)
def test_what_is_ambiguous_names_the_setting(tmp_path_factory, content, message, setting, value):
    with pytest.raises(ObligorError, match=message):
        read(tmp_path_factory.mktemp("csv"), content, names=["id", "x"])
    assert read(tmp_path_factory.mktemp("csv"), content, names=["id", "x"], **setting)[0] == [
        ("1", value)
    ]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("id,x\n" + "1,5\n" * 20 + "2,5o\n", "'x' has 1 of 21 values that are not numbers.*'5o'"),
        ("id,x\n1,5\n2,6,secret\n", "line 3 has more fields"),
        ("id,x\n1,5\n2\n", "line 3 has fewer fields"),
        (b"id,x\n1,caf\xe9\n", "not utf-8 text"),
        ('id,x\n1,"open\n2,6\n', "line 2 has a quote that is never closed"),
        (b"id,x\n" + b"1,abcdef\n" * 9000 + b"1,caf\xe9\n", "line 9002 is in another encoding"),
        ("\n\n", "is empty"),
    ],
    ids=range(7),
)
def test_a_bad_file_names_the_cause(tmp_path, content, message):
    with pytest.raises(ObligorError, match=message) as refused:
        read(tmp_path, content, names=["id", "x"])
    assert "secret" not in str(refused.value)


def test_formulas_stay_text_in_csv_output(tmp_path):
    pd.DataFrame({"id": ["=1+1", "-5", "@x", "+A1"], "x": -1.5}).to_parquet(tmp_path / "0.parquet")
    parquet_to_csv(tmp_path, tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text().split()[1:] == [
        "'=1+1,-1.5",
        "-5,-1.5",
        "'@x,-1.5",
        "'+A1,-1.5",
    ]


def test_flags_and_columns_declared_as_text(tmp_path):
    content = "id,flag,status\n" + "1,True,5\n" * 9 + "2,false,C\n"
    rows, _ = read(tmp_path, content, names=["id", "flag", "status"], text="STATUS")
    assert rows[-2:] == [("1", True, "5"), ("2", False, "C")]
