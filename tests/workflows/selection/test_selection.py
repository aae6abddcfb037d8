"""The selection job, and the funnel inside other jobs."""

import pytest

import obligor
from helpers import borrowers, run_notebook
from obligor.errors import ObligorError


def test_the_notebook(spark, tmp_path):
    done = run_notebook("selection", spark, tmp_path, 12_000)
    results, columns = done.run.results, done.run.tables["columns"]
    assert len([name for name in results["selected"] if name < "x020"]) >= 15
    assert (columns["reason"][~columns["selected"]] != "").all()
    assert done.run.tables["searches"]["auc"].between(0.7, 0.9).all()
    assert len(done.run.tables["searches"]) == 9
    assert 0.7 < done.names["auc"] < results["test"]["auc"] + 0.02
    with pytest.raises(ObligorError, match="no model to score with"):
        obligor.score(done.run, tmp_path / "accounts", tmp_path / "scores", spark)


@pytest.mark.parametrize("job", ["selection", "income"])
def test_any_job_runs_the_funnel_on_its_own_rows(spark, tmp_path, job):
    rows = borrowers(3000)
    rows = rows.assign(noise=rows["balance"].sample(frac=1, random_state=1).to_numpy())
    filters = ["profile", {"method": "iv", "rows": "home = 'RENT'"}]
    config = {"job": job, "data": rows, "key": "id", "target": "income", "features": "*"}
    config |= {"output": {"path": tmp_path, "format": "parquet"}}
    config |= {"selection": {"date": "opened", "filters": filters, "searches": ["stepwise"]}}
    if job == "income":
        config["model"] = {"candidates": ["linear"]}
    else:
        config |= {"execution": "spark", "selection": config["selection"] | {"family": "gamma"}}
    run = obligor.run(config, spark)
    assert set(run.results["selected"]) == {"balance", "age", "home"}
    assert "The funnel kept 3 of 4" in run.report.read_text()
