"""The page that every job's report is laid out on."""

import re

import pandas as pd

from obligor.report.layout import WHOLE, folded, listing, render, table
from obligor.workflows.selection.config import SelectionConfig

RUN = {"run": "1", "obligor_version": "1", "spark_version": "4", "summary": "It works."}


def test_the_first_page_has_its_parts_in_order_and_keeps_text_as_text():
    first = {
        "about": {"model_owner": "<b>Ann</b>"},
        "definition": "Bad is late.",
        "samples": [{"sample": "out_of_time", "rows": 1200}],
        "findings": ["x < y"],
    }
    page = render("Model", RUN | first, {}, {"Result": ["Fine."]})
    expected = ["Model owner", "&lt;b&gt;Ann", "Bad is late.", "1,200", "x &lt; y", "Validator"]
    positions = [page.index(text) for text in [*expected, "Fine."]]
    assert positions == sorted(positions)
    assert "raised none" in render("Model", RUN | {"findings": []}, {}, {})


def test_a_settings_name_is_code_and_all_else_is_text():
    page = render("Model", RUN, {}, {"Result": ["Put <i>late`s</i> under `drop`."]})
    assert "Put &lt;i&gt;late`s&lt;/i&gt; under <code>drop</code>." in page


def test_about_takes_whatever_yaml_makes_of_free_text():
    about = {"version": 1.2, "reviewed": pd.Timestamp("2025-03-01").date(), "by": ["A", "B"]}
    given = {"job": "selection", "data": __file__, "target": "y", "features": ["x"], "output": "o"}
    config = SelectionConfig.model_validate(given | {"about": about | {"approved": None}})
    assert config.about == {"version": "1.2", "reviewed": "2025-03-01", "by": "A, B"}


def test_a_wide_table_is_continued_and_a_folded_one_can_print():
    frame = pd.DataFrame([range(100, 130)]).rename(columns=str)
    wide = table(frame, {name: (name, WHOLE) for name in frame})
    page = render("Model", RUN, {}, {"Result": [folded("More", wide)]})
    rows = [re.findall(r">(1\d\d)</td>", row) for row in page.split("<tr>") if "</td>" in row]
    assert [len(row) for row in rows] == [13, 13, 6]
    assert {row[0] for row in rows} == {"100"}
    assert [int(cell) for row in rows for cell in row[1:]] == list(range(101, 130))
    assert "<details><summary>More</summary></details>" in page


def test_a_listing_reads_as_a_sentence():
    assert [listing(list(text)) for text in ("a", "ab", "abc")] == ["a", "a and b", "a, b and c"]
    assert listing(list("abcdefghij")).endswith("f, g and 3 more")
