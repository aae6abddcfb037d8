"""Runs the scorecard tutorial's code, and checks the output that the page shows."""

import re
from contextlib import chdir
from pathlib import Path

import obligor

PAGE = Path(__file__).parents[1] / "docs" / "tutorial-scorecard.md"


def test_the_tutorial_goes_from_raw_file_to_next_month(spark, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(obligor, "start_spark", lambda **_: spark)
    names = {}
    with chdir(tmp_path):
        for kind, block in re.findall(r"```(python|text)\n(.*?)```", PAGE.read_text("utf-8"), re.S):
            if kind == "python":
                exec(block, names)
                printed = capsys.readouterr().out
            else:
                assert printed.split() == block.split()

    assert names["final"].results["metrics"]["test"]["auc"] > 0.8
    assert names["table"]["points"].tolist() == names["editor"].table["points"].tolist()
    assert names["explanation"]["score"] < 515
    codes = [f"reason_code_{rank}" for rank in range(1, 5)]
    assert names["by_engine"][codes].fillna("").equals(names["scores"][codes].fillna(""))
    assert names["month"]["alerts"] == []
