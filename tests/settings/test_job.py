import pytest

from obligor.errors import ObligorError
from obligor.workflows.common.config import load_config

BASE = {"job": "bad_account", "target": "bad", "features": ["a", "b1", "b2"], "output": "unused"}


def loaded(**settings):
    return load_config(BASE | {"data": {"table": "t"}} | settings)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"approval_rate": 0.5}, "`approval_rate` would have no effect without `protected`"),
        ({"selection": {"tabu_moves": 5}}, "without `tabu` among the searches"),
        ({"selection": {"max_psi": 0.1}}, "max_psi` would have no effect without `date`"),
        ({"split": {"date": "d", "out_of_time_from": 3, "test": 0.3}}, "`split.test`"),
        ({"model": {"candidates": [{"learner": "scorecard", "pdo": 40}]}}, "under `points`"),
        ({"job": "selection", "refit": True}, "`refit` would have no effect in the selection job"),
        ({"job": "selection", "treatments": {"interactions": 0}}, "`treatments.interactions`"),
        (
            {"model": {"candidates": [{"learner": "logistic", "l1_ratio": 1}]}},
            "`model.candidates.logistic.l1_ratio` would have no effect without a `penalty`",
        ),
        ({"selection": {"overdispersion": False}}, "`selection.overdispersion` would have no"),
        ({"drop": ["A"]}, "'a' is also asked for"),
        ({"selection": {"force": ["c"]}}, "no feature matches 'c'"),
        ({"selection": {"groups": {"bureau": ["c*"]}}}, "no feature matches 'c"),
        ({"selection": {"force": ["b*"], "bar": ["b1"]}}, "'b1' is barred, but"),
        ({"derive": {"z": "a - avg(a) over (partition by b1)"}}, "window function"),
        ({"derive": {"z": "a / mean(a)"}}, r"mean\(\) reads other rows"),
        ({"exclude": {"z": "a = max(a)"}}, r"max\(\) reads other rows"),
        ({"exclude": {"z": "rand(1) < 0.5"}}, "is random"),
        ({"unscorable": {"z": "datediff(current_date, a) > 9"}}, "clock"),
        ({"derive": {"z": "datediff(date'today', a)"}}, "clock"),
        ({"derive": {"z": "unix_timestamp() - a"}}, "clock"),
        ({"wide_history": {"columns": {"z": ["randn()"]}}}, "is random"),
    ],
)
def test_a_setting_that_cannot_be_obeyed_is_refused(settings, message):
    with pytest.raises(ObligorError, match=message):
        loaded(**settings).with_features(BASE["features"])


@pytest.mark.parametrize("job", ["bad_account", "income", "selection"])
def test_a_config_with_every_default_stated_loads_as_it_was(job):
    config = loaded(job=job, derive={"z": "a / 1.5"})
    assert load_config(config.model_dump(mode="json")).model_dump() == config.model_dump()


def test_settings_of_the_funnel_run_it_however_few_the_features():
    assert loaded(selection={"cap": 1}).selection.from_columns == 0
    barring = loaded(selection={"bar": ["b*"], "force": ["b2"]})
    assert barring.selection.from_columns == 40
    assert barring.unbarred(barring.features) == ["a", "b2"]


def test_only_the_decimals_of_arithmetic_become_doubles():
    derive = {"y": "if(`1.5` = '2.5', t1.x / .5, 3.0 + 1.5D + 2.5e1)", "z": "a > 0.1"}
    assert loaded(derive=derive).derive == {
        "y": "if(`1.5` = '2.5', t1.x / .5E0, 3.0E0 + 1.5D + 2.5e1)",
        "z": "a > 0.1",
    }
