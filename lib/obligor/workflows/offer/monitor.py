"""An offer run is measured as a bad-account run is, but its drift is that of the applicants."""

from typing import Any

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from obligor.algorithms.metrics.paired import ACTUAL, compare_risks
from obligor.core.passes import Fit
from obligor.data.labels import coded_labels
from obligor.lending.rejects import BOOKED
from obligor.runs.folder import Run
from obligor.workflows.bad_account import monitor as bad_account

SCORE = "log_odds_personal"
COMPARED: tuple[str, ...] = ("pd", SCORE)
FOLLOWS_OWN_ROWS = False

accuracy = bad_account.accuracy
as_tested = bad_account.as_tested
scorable_in_training = bad_account.scorable_in_training
watched = bad_account.watched


def outcomes(rows: DataFrame, run: Run) -> dict[str, Column]:
    """Only a booked loan has one, whatever the others' rows were filled with."""
    actual = bad_account.outcomes(rows, run)[ACTUAL]
    applications = run.config["applications"]
    if applications and applications["status"] in rows.columns:
        fate, _ = coded_labels(applications["status"], {BOOKED: applications["booked"]})
        actual = F.when(fate == BOOKED, actual)
    return {ACTUAL: actual}


def compare(first: Run, second: Run) -> Fit[dict[str, Any]]:
    return compare_risks(COMPARED)
