"""A job built as docs/architecture.md describes needs only its entry in the registry."""

import sys
from types import SimpleNamespace

import pytest
from pyspark.sql import functions as F

import obligor
from helpers import borrowers
from obligor.data.labels import Labelling
from obligor.data.population import TARGET, prepare
from obligor.report.layout import render
from obligor.settings.job import JobConfig
from obligor.workflows import registry
from obligor.workflows.job import Job, JobParts, TrainingResult
from obligor.workflows.selection.simulate import SIMULATION


class AverageConfig(JobConfig):
    unit: float = 1.0


def train(spark, config, steps, built, scratch):
    population = prepare(spark, config, lambda _: Labelling(F.col(config.target), []), scratch)
    mean = population.frame.agg(F.avg(TARGET)).first()[0] / config.unit
    results = {"summary": f"The mean is {mean:.0f}.", "mean": mean, "notes": []}
    return TrainingResult(None, results | {"inputs": population.assembled.inputs}, {}, population)


def page(results, tables, config):
    return render("Average", results, {}, {})


def test_a_new_job_runs_and_reports(spark, tmp_path, monkeypatch):
    job = Job("average", AverageConfig, lambda: JobParts(train, page, SIMULATION))
    monkeypatch.setitem(sys.modules, "obligor.workflows.average", SimpleNamespace(JOB=job))
    monkeypatch.setattr(registry, "JOB_NAMES", (*registry.JOB_NAMES, "average"))
    rows = borrowers(300)
    config = {"job": "average", "data": rows, "target": "income", "features": "age", "unit": 1000}
    run = obligor.run(config | {"output": {"path": str(tmp_path), "format": "parquet"}}, spark)
    assert run.results["mean"] == pytest.approx(rows["income"].mean() / 1000)
    assert run.results["summary"] in run.report.read_text()
