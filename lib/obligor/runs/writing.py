"""Writes a run's results, tables, config and model."""

import json
import re
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import yaml

from obligor.core.paths import StoragePath
from obligor.core.stored import FORMAT_VERSION, check_format, decode, encode
from obligor.runs.folder import CONFIG, MODEL, RESULTS, Run, read_json
from obligor.settings.sources import FORMULA_START


def as_json(value: Any) -> Any:
    """Strict JSON has no NaN: an undefined figure is null."""
    if isinstance(value, pd.DataFrame):
        return as_json(value.to_dict("records"))
    if isinstance(value, dict):
        return {str(name): as_json(item) for name, item in value.items()}
    if isinstance(value, list | tuple | np.ndarray):
        return [as_json(item) for item in value]
    if isinstance(value, np.generic):
        return as_json(value.item())
    undefined = value is pd.NA or (isinstance(value, float) and not np.isfinite(value))
    return None if undefined else value


def _no_formula(cell: object) -> object:
    return re.sub(FORMULA_START, r"'\1", cell) if isinstance(cell, str) else cell


def write_results(
    folder: StoragePath,
    results: Mapping[str, Any],
    tables: Mapping[str, pd.DataFrame],
    config: Mapping[str, Any],
) -> None:
    everything = as_json({**results, "tables": dict(tables)})
    (folder / RESULTS).write_text(json.dumps(everything, indent=1, allow_nan=False) + "\n", "utf-8")
    settings = yaml.safe_dump(dict(config), sort_keys=False, allow_unicode=True)
    (folder / CONFIG).write_text(settings, "utf-8")
    (folder / "tables").mkdir()
    for name, table in tables.items():
        guarded = table.apply(lambda column: column.map(_no_formula)).rename(columns=_no_formula)
        (folder / "tables" / f"{name}.csv").write_text(guarded.to_csv(index=False), "utf-8")


def write_model(folder: StoragePath, model: object, outcomes: object) -> None:
    (folder / MODEL).mkdir(exist_ok=True)
    for name, value in {"model": model, "outcomes": outcomes}.items():
        saved = {"format_version": FORMAT_VERSION, name: encode(value)}
        (folder / MODEL / f"{name}.json").write_text(json.dumps(saved, allow_nan=False), "utf-8")


def read_model(run: Run, part: str = "model") -> Any:
    """Or with `outcomes`, the `ScoringInputs` that also reads what `obligor monitor` judges by."""
    saved = read_json(run.path / MODEL / f"{part}.json")
    check_format(saved.get("format_version"), f"The model in {run.path}")
    return decode(saved[part], saved["format_version"])
