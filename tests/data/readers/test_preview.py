"""`obligor check` finds in the files what a run would refuse."""

import pandas as pd
import pytest

from obligor.errors import ObligorError
from obligor.workflows.common.config import check_columns, load_config


def check(folder, **settings):
    usual = {"job": "income", "key": "id", "target": "income", "features": ["limit"]}
    return check_columns(load_config(usual | {"output": str(folder / "runs")} | settings))


def test_the_faults_of_every_source_are_listed_together(tmp_path):
    (tmp_path / "people.csv").write_text("id,income,limit,LIMIT\n1,5,6,7\n2,5\n")
    (tmp_path / "bureau.csv").write_text("id,score\n1,700,1\n")
    with pytest.raises(ObligorError) as refused:
        check(
            tmp_path,
            data=tmp_path / "people.csv",
            joins=[tmp_path / "bureau.csv"],
            features=["limit", "scor", "trend_*"],
        )
    faults = [
        "people.csv has 2 columns called 'limit'",
        "people.csv: line 3 has fewer fields",
        "bureau.csv: line 2 has more fields",
        "Did you mean 'score'?",
        "no column matches 'trend_*'",
    ]
    for fault, line in zip(faults, str(refused.value).splitlines(), strict=True):
        assert fault in line


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ({"header": ["a"]}, "`header` is only for csv or excel files"),
        ({"sheet": "a"}, "`sheet` is only for excel files"),
        ({"version": 1}, "only a Delta table has a `version`"),
        ({"format": "delta"}, "has no _delta_log"),
        ({"encoding": "base64"}, "Python knows no encoding 'base64'"),
        ({"separator": "::"}, "one character"),
    ],
)
def test_a_setting_is_obeyed_or_refused(tmp_path, setting, message):
    pd.DataFrame({"id": [1], "income": 5, "limit": 6}).to_parquet(tmp_path / "people.parquet")
    assert check(tmp_path, data=tmp_path / "people.parquet")
    with pytest.raises(ObligorError, match=message):
        check(tmp_path, data={"path": tmp_path / "people.parquet"} | setting)


def test_a_folder_of_mixed_or_broken_files(tmp_path):
    (tmp_path / "a.parquet").write_bytes(b"PAR1 cut short")
    with pytest.raises(ObligorError, match=r"a\.parquet is not a whole Parquet file"):
        check(tmp_path, data=tmp_path)
    (tmp_path / "b.csv").write_text("id\n")
    with pytest.raises(ObligorError, match="several formats"):
        check(tmp_path, data=tmp_path)
