"""An offer run is measured as a bad-account run is, but its drift is that of the applicants."""

from obligor.workflows.bad_account.monitor import accuracy, as_tested, outcomes, watched

SCORE = "log_odds_personal"

__all__ = ["SCORE", "accuracy", "as_tested", "outcomes", "watched"]
