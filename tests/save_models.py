"""Writes the saved models that test_saved.py opens. Run it once for each new format version.

python tests/save_models.py
"""

import json
import shutil
import tempfile
import warnings
from pathlib import Path

import obligor
from helpers import JOBS, small_job
from models import test_estimators
from obligor import models
from obligor.core.stored import FORMAT_VERSION
from test_saved import SAVED, stage_outputs


def save(spark, folder):
    rows = test_estimators.ROWS
    rows[:5].to_parquet(folder / "rows.parquet")
    estimators = [*map(test_estimators.build, test_estimators.ESTIMATORS), models.KaplanMeier()]
    expected = {}
    for estimator in estimators:
        model = estimator.fit(spark.createDataFrame(rows))
        model.save(str(folder / type(model).__name__))
        expected[type(model).__name__] = stage_outputs(
            model, spark.read.parquet(str(folder / "rows.parquet"))
        )
    (folder / "stages.json").write_text(json.dumps(expected))

    for job in JOBS:
        config, data = small_job(job, folder / "work", 1500)
        run = obligor.run(config | {"data": data}, spark)
        shutil.copytree(run.path / "model", folder / job / "model")
        (folder / job / "results.json").write_text(
            json.dumps({name: run.results[name] for name in ("job", "summary")})
        )
        if job != "selection":
            data[:5].to_parquet(folder / job / "rows.parquet")
            obligor.load_model(run).predict(data[:5]).to_parquet(folder / job / "scores.parquet")
    shutil.rmtree(folder / "work")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as temporary:
        save(obligor.start_spark(delta=False), Path(temporary))
        shutil.make_archive(str(SAVED / f"format-{FORMAT_VERSION}"), "zip", temporary)
