"""`model_from`: an approved run's model, set to measure another book under other scenarios."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from obligor.core.paths import storage_path
from obligor.engine.frames import require_numbers
from obligor.errors import ObligorError
from obligor.runs.folder import Run, finished_runs, load_run
from obligor.runs.writing import read_model
from obligor.settings.base import matches
from obligor.settings.loan_book import BacktestSettings
from obligor.workflows.lifetime.config import LifetimeConfig
from obligor.workflows.lifetime.model import LifetimeModel
from obligor.workflows.lifetime.prepared import PreparedBook
from obligor.workflows.lifetime.training import FittedModel, model_of

_ADOPTED = ("default_lag", "segment", "discounted", "payoffs")
"""The model's settings by which a book is also read and valued."""
_OF_MODEL = {*_ADOPTED, "model", "treatments", "selection", "loan_features", "landmark_months"}
_OF_MODEL |= {"lgd", "recovery_months", "loan.paydown", "loan.exposure", "moving_features"}
_OF_QUARTER = {"history", "scenarios", "date", "weights", "downside"}
_OF_QUARTER |= {"supportable_months", "reversion_months"}
"""The keys of `macro` that describe the scenarios. Its others are part of the model."""
_SPELLED_OUT = ("special_codes", "categorical")
"""A run has by now replaced the patterns in these, so they cannot be compared as written."""


def _model_settings(config: Mapping[str, Any]) -> dict[str, Any]:
    """By their dotted names."""
    dotted = dict(config)
    for section in ("loan", "macro"):
        dotted |= {
            f"{section}.{name}": value for name, value in (config.get(section) or {}).items()
        }
    return {
        name: value
        for name, value in dotted.items()
        if name in _OF_MODEL
        or (name.startswith("macro.") and name.removeprefix("macro.") not in _OF_QUARTER)
    }


def _differs(stated: Any, approved: Any) -> bool:
    """A key that an earlier version did not have is no difference."""
    if isinstance(stated, dict) and isinstance(approved, dict) and stated.keys() & approved.keys():
        shared = (stated.keys() & approved.keys()) - set(_SPELLED_OUT)
        return any(_differs(stated[name], approved[name]) for name in shared)
    return stated != approved and bool(stated or approved)


def fitted_by(run: Run) -> str:
    """The name of the run that fitted this one's model."""
    return run.results.get("model_run") or run.results["run"]


def _named_run(location: str) -> Run:
    """A folder of runs will do if they all use one model. Its latest may be an unapproved refit."""
    runs = [run for run in finished_runs(storage_path(location)) if not run.results.get("what_if")]
    if len(set(map(fitted_by, runs))) > 1:
        names = ", ".join(run.path.name for run in runs[-5:])
        raise ObligorError(
            f"model_from: the runs in {location} have different models. Name the folder of the "
            f"approved one. The latest are {names}."
        )
    return runs[0] if runs else load_run(location)


@dataclass(frozen=True)
class ApprovedRun:
    run: Run
    model: LifetimeModel

    @staticmethod
    def open(config: LifetimeConfig) -> "ApprovedRun | None":
        if not config.model_from:
            return None
        run = _named_run(config.model_from)
        if run.results["job"] != "lifetime":
            raise ObligorError(f"model_from: {run.path} is not a lifetime run.")
        if run.results.get("what_if") and not config.what_if:
            raise ObligorError(f"model_from: {run.path} is a what-if run. Name an approved one.")
        return ApprovedRun(run, read_model(run))

    @property
    def settings(self) -> dict[str, Any]:
        """Those under which the model was fitted, though this run may itself have borrowed it."""
        return self.run.results.get("model_settings") or _model_settings(self.run.config)

    def _conflicts(self, config: LifetimeConfig) -> list[str]:
        stated = _model_settings(config.model_dump(mode="json", exclude_unset=True))
        approved = self.settings
        inputs = self.model.treatments.inputs.names
        conflicts = [
            f"`{name}` is {value!r} here, and {approved.get(name)!r} there"
            for name, value in stated.items()
            if _differs(value, approved.get(name))
            and not (name == "treatments" and set(value) <= set(_SPELLED_OUT))
        ]
        considered = [*self._considered(), *config.implied_features(), *config.matched_by_pattern()]
        listed = set(config.features) - set(config.implied_features())
        conflicts += [
            f"`features` adds {name!r}" for name in sorted(listed) if not matches(name, considered)
        ]
        conflicts += [
            f"`features` lacks {name!r}"
            for name in inputs
            if listed and not matches(name, config.features)
        ]
        needed = {
            "macro": self.model.scenarios[0].economy.names and not config.macro,
            "moving_features": approved.get("moving_features") and not config.moving_features,
            "loan.days_past_due": self.model.forecast.roll_rates and not config.loan.days_past_due,
            "loan.paydown": self.model.columns.revolving and not config.loan.paydown,
        }
        unread = self.model.forecast.loss_columns() - {*config.loss_columns(), *inputs}
        conflicts += [f"`lgd` or `loan.paydown` lacks {name!r}" for name in sorted(unread)]
        return conflicts + [f"the model needs `{name}`" for name, lacks in needed.items() if lacks]

    def _considered(self) -> list[str]:
        """The features that were offered to the model, of which selection may have kept few."""
        offered = self.run.results.get("model_features") or self.run.config["features"]
        return [*offered, *self.run.results["selected"]]

    def adopted(self, config: LifetimeConfig) -> LifetimeConfig:
        """The config with the model's own settings. One that is stated otherwise is refused."""
        if conflicts := self._conflicts(config):
            raise ObligorError(
                f"model_from: the model of {self.run.path} is used as it was fitted, but "
                f"{'; '.join(conflicts)}. Correct the config, or leave out `model_from` to refit."
            )
        inputs = self.model.treatments.inputs
        treatments = config.treatments.model_copy(update={"categorical": tuple(inputs.levels)})
        adopted = config.model_copy(
            update={name: self.settings[name] for name in _ADOPTED}
            | {"treatments": treatments, "selection": None}
            | {"backtest": BacktestSettings(enabled=False)}
        )
        # Named outright, so that none is taken for an identifier on a small tape.
        return adopted.model_copy(update={"features": inputs.names}).with_features(
            list(inputs.names)
        )

    def fitted(self, prepared: PreparedBook) -> FittedModel:
        """The same forecast, with today's columns, scenarios and costs."""
        config = prepared.config
        require_numbers(prepared.population.assembled.frame, self.model.treatments.inputs.numbers)
        forecast = self.model.forecast
        forecast = replace(forecast, rules=replace(forecast.rules, **config.costs.model_dump()))
        model = model_of(prepared, self.model.treatments, forecast)
        model = replace(model, input_baseline=self.model.input_baseline)
        oldest_ages = {
            term or float("inf"): age for term, age in self.run.results.get("oldest_ages", ())
        }
        return FittedModel(model, self.run.results["model"], oldest_ages, {}, ())

    def record(self, findings: list[str]) -> dict[str, Any]:
        """What the new run's results say of its model, with one more of its own `findings`."""
        results = self.run.results
        raised = results.get("model_findings", results.get("findings", []))
        raised = [finding for finding in raised if finding not in findings]
        recalled = f"When the model was fitted, {len(raised)} findings were raised: see Back-test."
        if len(raised) == 1:
            recalled = f"When the model was fitted: {raised[0]}"
        return {
            "findings": [*findings, recalled] if raised else findings,
            "model_run": fitted_by(self.run),
            "model_as_of": results.get("model_as_of", results["as_of"]),
            "model_settings": self.settings,
            "model_features": list(dict.fromkeys(self._considered())),
            "model_findings": raised,
        }
