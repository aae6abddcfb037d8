"""The README and the tutorials do what they show, and the manual's links lead somewhere."""

import re

import pytest

import obligor
from tutorial_pages import ROOT, follow_page

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def test_the_readmes_first_model(spark, tmp_path):
    follow_page("README.md", tmp_path, spark)
    assert len((tmp_path / "loans.yaml").read_text().splitlines()) == 10


def test_the_income_tutorial(spark, tmp_path):
    done = follow_page("docs/tutorial-income.md", tmp_path, spark)
    assert done.first.results["metrics"]["test"]["wpe_20"] == pytest.approx(0.39, abs=0.03)
    assert len(done.scores) == 1000
    assert done.scores.eval("income_low < income_estimate < income_high").all()


def test_the_scorecard_tutorial(spark, tmp_path):
    done = follow_page("docs/tutorial-scorecard.md", tmp_path, spark)
    assert done.final.results["metrics"]["test"]["auc"] > 0.8
    assert done.table["points"].tolist() == done.editor.table["points"].tolist()
    assert done.explanation["score"] < 515
    codes = [f"reason_code_{rank}" for rank in range(1, 5)]
    assert done.by_engine[codes].fillna("").equals(done.scores[codes].fillna(""))


def test_the_offer_tutorial(spark, tmp_path):
    offers = follow_page("docs/tutorial-offer.md", tmp_path, spark).offers
    assert offers["best_amount"].fillna(0).tolist() == [18_000, 12_000, 0]
    assert offers["best_rate"][1] < offers["best_rate"][2]


def test_the_selection_tutorial(spark, tmp_path):
    fooled = follow_page("docs/tutorial-selection.md", tmp_path, spark).searches
    assert fooled["placebos_let_through"]["stepwise"] == 0 < fooled["placebos_let_through"]["lasso"]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.M)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`.*?`", "", page.read_text("utf-8"), flags=re.S)
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / file if file else page
        assert target.exists(), file
        assert not anchor or anchor in anchors(target), f"{file}#{anchor}"


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text("utf-8")
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in readme] == []


def test_the_wheel_is_named_by_todays_version():
    text = "".join(page.read_text("utf-8") for page in PAGES)
    assert set(re.findall(r"obligor-([\d.]+)-py3", text)) == {obligor.__version__}
