import numpy as np
import pandas as pd

import obligor


def test_the_headline_names_leaks_and_the_report_names_what_was_left_out(spark, tmp_path):
    rng = np.random.default_rng(0)
    seen = pd.Timestamp("2024-03-15")
    days = pd.to_timedelta(rng.integers(1, 900, 1500), "D")
    rows = pd.DataFrame({"id": range(1500), "seen": seen, "opened": seen - days})
    rows = rows.assign(
        paid=seen + days[::-1],
        ssn=rng.integers(10**8, 9 * 10**8, 1500),
        income=rng.lognormal(11, 0.5, 1500).round(),
    )
    rows = rows.assign(tax=rows["income"] * 0.21, pay=rows["income"] / 12)
    conf = {
        "job": "income",
        "data": pd.concat([rows, rows[:3]]),
        "key": "id",
        "snapshot": "seen",
        "derive": {"gap": "datediff(paid, seen)"},
        "target": "income",
        "features": ["*"],
        "drop": ["paid"],
        "selection": {"bar": ["pay", "ssn"], "from_columns": 40},
        "model": {"candidates": ["linear"], "first_layer": 1, "second_layer": 1},
        "output": {"path": str(tmp_path), "format": "parquet"},
    }
    run = obligor.run(conf, spark)
    assert run.results["summary"].startswith("Likely leak in tax, gap:")
    assert run.results["leak_evidence"]["gap"] == "100% of paid's dates are after seen"
    assert run.results["selected"] == ["opened", "tax", "gap"]
    assert run.results["identifiers_left_out"] == {"ssn": "named like an identifier"}
    assert run.results["duplicate_rows"] == 3
    page = run.report.read_text()
    assert page.count("3 rows are exact duplicates") == 1
    assert "<td>ssn</td><td>named like an identifier</td>" in page
    assert page.index("Likely leaks</h2>") < page.index("Result</h2>")
