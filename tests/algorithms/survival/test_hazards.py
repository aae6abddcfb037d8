"""The logistic hazards' horizons, signs and effects of time, against peers and known truths."""

from dataclasses import replace

import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy.special import expit
from scipy.stats import multivariate_normal

from obligor.algorithms.survival import hazard_priors, time_effects
from obligor.algorithms.survival.boosted_hazards import fit_boosted_hazards
from obligor.algorithms.survival.hazards import fit_logistic_hazards
from obligor.algorithms.survival.months import MacroSeries
from obligor.algorithms.survival.spells import Spells
from obligor.algorithms.training_rows import TrainingSchema
from obligor.core.blocks import scramble
from obligor.core.passes import run
from obligor.core.stored import decode, encode
from obligor.settings.survival import (
    BookHazardSettings,
    BoostedHazardSettings,
    LogisticHazardSettings,
)

ECONOMY = MacroSeries(("jobs",), 0, np.sin(np.arange(100) / 5)[:, None])
AHEAD = np.arange(1, 21)


def loans(count, log_odds, first_ages=1):
    """Each is followed for 20 months. `log_odds` takes x, the origin and the age."""
    random = np.random.default_rng(0)
    x = random.normal(size=(count, 1))
    origin = random.integers(0, 48, (count, 1))
    start = random.integers(0, first_ages, (count, 1))
    fails = random.random((count, 20)) < expit(log_odds(x, origin, start + AHEAD))
    months = np.where(fails.any(axis=1), fails.argmax(axis=1) + 1, 20)
    return Spells.of(
        x,
        start=1.0 * start[:, 0],
        stop=1.0 * start[:, 0] + months,
        status=fails.any(axis=1).astype(int),
        origin=1.0 * origin[:, 0],
        key=scramble(np.arange(count, dtype=np.uint64) // np.uint64(2)),
    )


def fit(rows, settings=None, **more):
    schema = TrainingSchema(tuple("ab"[: rows.x.shape[1]]), len(rows))
    halves = [rows.take(np.arange(len(rows)) % 2 == half) for half in (0, 1)]
    return run(fit_logistic_hazards(schema, settings or BookHazardSettings(), **more), halves)


def test_a_panels_slopes_fade_in_a_line_and_share_the_macro_slope(monkeypatch):
    monkeypatch.setattr(hazard_priors, "_LEVEL_SPREAD", 1e3)
    rows = loans(
        4000, lambda x, origin, age: -3 + x / age**0.5 + 0.3 * np.sin((origin + age) / 5), 4
    )
    settings = LogisticHazardSettings(smoothing=1e-7, shrinkage=1e-6)
    model = fit(rows, settings, economy=ECONOMY, from_snapshots=True, keyed=True)

    loan, month = np.nonzero((rows.stop - rows.start)[:, None] >= AHEAD)
    age = (rows.start[loan] + month + 1).astype(int)
    knots = [1, 2, 3, 4, 5, 6, 12, 24]
    shares = np.column_stack([np.interp(month + 1, knots, unit) for unit in np.eye(8)])
    jobs = ECONOMY.values[rows.origin[loan].astype(int) + age]
    x = np.hstack([shares * rows.x[loan], jobs, shares[:, :-1], np.eye(23)[age - 1]])
    clusters = {
        "groups": np.unique(rows.key, return_inverse=True)[1][loan],
        "use_correction": False,
    }
    peer = sm.Logit(rows.status[loan] * (age == rows.stop[loan]), x).fit(
        disp=False, cov_type="cluster", cov_kwds=clusters
    )
    terms = model.summary()
    for name, columns in (("a", np.arange(8)), ("jobs", [8] * 8)):
        assert_allclose(terms.loc[name, "coefficient"], peer.params[columns], atol=1e-3)
        assert_allclose(terms.loc[name, "std_error"], peer.bse[columns], rtol=5e-3)
    forecast = decode(encode(model)).conditional(1, rows, 20, ECONOMY)
    assert_allclose(forecast[loan, month], peer.predict(x), atol=2e-4)
    later = replace(rows, start=rows.start + 8, elapsed=rows.elapsed + 8)
    assert_allclose(model.conditional(1, later, 12, ECONOMY), forecast[:, 8:])


def test_a_series_against_its_sign_is_held_at_zero():
    rows = loans(3000, lambda x, origin, age: -4 + x - 0.4 * np.sin((origin + age) / 5))
    settings = LogisticHazardSettings()
    free, obeyed, held = (
        fit(rows, settings, economy=replace(ECONOMY, signs=signs))
        for signs in ({}, {"jobs": -1}, {"jobs": 1})
    )
    assert free.parts[0].slopes[1] == pytest.approx(-0.4, abs=0.1)
    assert_allclose(obeyed.parts[0].slopes, free.parts[0].slopes)
    assert held.parts[0].slopes[1] == 0
    assert held.slopes == pytest.approx(fit(rows, settings).slopes, abs=1e-4)
    assert "contradicts the sign of jobs" in held.notes[0]


def test_a_category_without_events_has_no_p_value():
    rows = loans(2000, lambda x, origin, age: -4 + x + 0 * age)
    flag = (rows.status == 0) & (np.arange(2000) < 40)
    model = fit(replace(rows, x=np.column_stack([rows.x, flag])))
    assert model.summary()["p_value"].isna().to_dict() == {"a": False, "b": True}
    assert "No charge-off had b" in model.notes[0]


def test_bad_early_vintages_are_not_read_as_age():
    """Only they have reached old ages, and a shock hit every loan in months 24 to 32."""

    def log_odds(x, origin, age):
        return -4 + 0.7 * (origin < 12) + 0.5 * (abs(origin + age - 28) <= 4)

    rows = loans(40_000, log_odds)
    rows = rows.censored_at(np.minimum(48 - rows.origin, np.where(rows.origin < 12, 20, 10)))
    new = Spells.of(np.zeros((1, 1)), start=0.0, origin=40.0)
    model = fit(rows)
    plain = fit(rows, BookHazardSettings(vintage_effects=False, calendar_effects=False))
    late = [each.conditional(1, new, 20, MacroSeries())[0, 12:].mean() for each in (model, plain)]
    assert late[1] > 2 * expit(-4)
    assert late[0] == pytest.approx(expit(-4), rel=0.25)
    # Only turns are compared, since a straight trend could belong to any of the three.
    assert model.vintage[1].at([5, 18, 31]) @ [1, -2, 1] == pytest.approx(0.7, abs=0.15)
    calendar = model.calendar[1].at([18, 28, 38])
    assert calendar[1] - calendar[[0, 2]].mean() == pytest.approx(0.5, abs=0.1)


def test_the_paths_prior_is_weighted_by_the_marginal_likelihood():
    path = time_effects.TimePath.over(0, 12)
    noise = np.diag([0.01, 0.02, 0.01, 0.03, 0.01])
    measured = np.array([0.3, 0.1, -0.2, -0.1, 0.2])
    candidates = time_effects.CALENDAR.candidates(path.knots)
    weights = [
        np.exp(log_prior) * multivariate_normal(cov=covariance[:5, :5] + noise).pdf(measured)
        for covariance, log_prior in candidates
    ]
    information = np.pad(np.linalg.inv(noise), (0, len(path.knots) - 5))
    score = information[:, :5] @ measured
    centre, covariance = time_effects.learn_prior(
        [(time_effects.CALENDAR, path)], information, score
    )
    covariances = [each.covariance for each in candidates]
    assert_allclose(covariance, np.average(covariances, axis=0, weights=weights))
    kriged = [each[:, :5] @ np.linalg.solve(each[:5, :5] + noise, measured) for each in covariances]
    precision = np.linalg.inv(covariance)
    mode = np.linalg.solve(information + precision, score + precision @ centre)
    assert_allclose(mode, np.average(kriged, axis=0, weights=weights), atol=1e-9)


def test_the_mean_hazard_holds_past_the_months_that_a_short_panel_has_followed():
    """The slope fades there, and without a higher level half of the hazard would go with it."""
    rows = loans(40_000, lambda x, origin, age: -6.5 + 1.5 * x + 0 * age, first_ages=24)
    rows = rows.censored_at(rows.start + 2)
    model = fit(rows, LogisticHazardSettings(), from_snapshots=True)
    by_month = model.conditional(1, rows, 6, MacroSeries()).mean(axis=0)
    assert model.parts[5].slopes[0] < 0.5 * model.parts[1].slopes[0]
    assert_allclose(by_month[2:], by_month[1], rtol=0.1)


def test_a_short_panels_later_months_are_as_sure_as_its_last():
    """The bare priors of unseen horizons and ages would make the interval a hundredfold wide."""
    rows = loans(20_000, lambda x, origin, age: -4 + x + 0 * age).censored_at(np.full(20_000, 4.0))
    model = fit(rows, LogisticHazardSettings(), from_snapshots=True)
    hazard = model.conditional(1, rows, 12, MacroSeries())
    gradient = model.gradient(1, rows, hazard * (1 - hazard), MacroSeries())
    assert 0.05 < np.sqrt(model.uncertainty[1].variance(gradient)) / hazard.sum() < 0.4


def test_boosted_hazards_obey_the_sign_of_a_series():
    rows = loans(1500, lambda x, origin, age: -4 + x - 0.8 * np.sin((origin + age) / 5))
    loan = Spells.of(np.zeros((1, 1)), start=5.0, origin=0.0)

    def rises(signs):
        settings = BoostedHazardSettings(trees=10)
        schema = TrainingSchema(("a",), len(rows))
        model = run(fit_boosted_hazards(schema, settings, replace(ECONOMY, signs=signs)), [rows])
        levels = (replace(ECONOMY, values=np.array([[level]])) for level in np.linspace(-1, 1, 9))
        return np.diff([model.conditional(1, loan, 1, level)[0, 0] for level in levels])

    assert rises({}).sum() < 0
    assert rises({"jobs": 1}).min() >= 0
    obeyed = rises({"jobs": -1})
    assert obeyed.max() <= 0 > obeyed.sum()
