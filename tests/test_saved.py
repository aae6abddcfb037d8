"""A small model of each kind, saved in each released format, still opens and scores the same."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import obligor
from helpers import JOBS, load_stage
from obligor.workflows.registry import find_job

SAVED = Path(__file__).parent / "saved"


def stage_outputs(model, frame):
    scored = model.transform(frame)
    column = next(name for name in ("treated", "pd", "prediction") if name in scored.columns)
    return [np.array(row[0]).tolist() for row in scored.select(column).collect()]


@pytest.fixture(scope="module", params=["format-1", "format-2"])
def saved(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("saved")
    shutil.unpack_archive(SAVED / f"{request.param}.zip", folder)
    return folder


def test_stages(spark, saved):
    rows = spark.read.parquet(str(saved / "rows.parquet"))
    for name, expected in json.loads((saved / "stages.json").read_text()).items():
        model = load_stage(saved / name, spark)
        assert_allclose(stage_outputs(model, rows), expected, rtol=1e-9, atol=1e-12, err_msg=name)


@pytest.mark.parametrize("job", JOBS)
def test_runs(saved, job):
    if job == "selection":
        assert "x007" in find_job(job).read_model(obligor.load_run(saved / job)).selected
        return
    found = obligor.load_model(saved / job).predict(pd.read_parquet(saved / job / "rows.parquet"))
    expected = pd.read_parquet(saved / job / "scores.parquet")
    pd.testing.assert_frame_equal(
        *(each.mask(each.isna()) for each in (found, expected)), check_dtype=False
    )
