"""What a reader must be told on the income report's first page."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from obligor.report.layout import words
from obligor.workflows.income.model import COVERAGE

_STANDARD_ERRORS = 3
"""A gap is a finding only if it is this far beyond the noise of the test sample."""
_COVERAGE_GAP = 0.03
_LEVEL_GAP = 0.05
_WPE_FALL = 0.05
"""And only if it is at least this large, since millions of rows make any gap significant."""


def first_page(results: Mapping[str, Any], target: str) -> dict[str, Any]:
    """The `definition` and `findings` of the job's results."""
    name = words(results["test_sample"])
    test = results["metrics"][results["test_sample"]]
    findings = []
    noise = _STANDARD_ERRORS / np.sqrt(test["rows"])
    coverage = test["interval_coverage"]
    if abs(coverage - COVERAGE) > max(_COVERAGE_GAP, noise * np.sqrt(COVERAGE * (1 - COVERAGE))):
        findings.append(f"The 80% interval covers {coverage:.1%} of the {name} rows.")
    if abs(test["mean_to_actual"] - 1) > max(_LEVEL_GAP, noise * test["log_rmse"]):
        findings.append(
            f"In the {name} sample, income_mean adds up to {test['mean_to_actual']:.2f} times "
            "the actual income."
        )
    fitted = results.get("out_of_fold", results["metrics"]["development"])["wpe_20"]
    if fitted - test["wpe_20"] > max(_WPE_FALL, noise / 2):
        findings.append(
            f"WPE-20 falls from {fitted:.1%} in development to {test['wpe_20']:.1%} in the {name} "
            "sample."
        )
    if test["classification_area"] <= test["classification_area_no_model"]:
        findings.append("The model classifies incomes no better than a guess of the likelier side.")
    if "lift" in results and (lift := results["lift"][results["test_sample"]]["wpe_20"]) < 0:
        findings.append(f"WPE-20 is {-lift:.1%} below the older model's.")
    return {"definition": f"Income, as the column {target} gives it.", "findings": findings}
