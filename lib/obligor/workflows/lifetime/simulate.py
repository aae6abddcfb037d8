"""A growing book of simulated instalment loans, with sales, an economy and known hazards.

A loan stops paying four months before it is charged off. The panel shows those months as arrears,
beside arrears that cure. `truth` has each open loan's expected loss under the base scenario.
"""

from importlib.resources import files

import numpy as np
import pyarrow as pa
from scipy.special import expit

from obligor.workflows.job import Simulation

TABLES = ("loans", "panel", "truth")
CHUNK_ROWS = 20_000  # Each loan takes several arrays of 63 months.
PANEL_LOANS = 1_250_000  # About 20 million loan-months.
LAG = 4  # Instalment loans are charged off month 120 days past due.
LGD = 0.85
_FIRST_MONTH = np.datetime64("2021-01")
_AS_OF = 71  # Six years on, so that the first five-year loans have ended.
_AGES = np.arange(1, 60 + LAG)[:, None]
_GROWTH = 0.02  # Of new lending, and `_SALES` of open loans, each month.
_SALES = 0.003
_SUPPORTABLE = 24  # The config's default.


def unemployment(peak: float = 0.0) -> np.ndarray:
    """By month. The base scenario goes back to the historical mean."""
    past = (5 + 1.2 * np.sin(np.arange(_AS_OF + 1) / 6.5)).round(2)
    way = np.minimum(np.arange(1, 100) / _SUPPORTABLE, 1)
    return np.append(past, past[-1] + way * (past.mean() - past[-1]) + peak * np.sin(2 * way))


def small_files() -> dict[str, str]:
    past = enumerate(unemployment()[: _AS_OF + 1])
    history = [f"{_FIRST_MONTH + month},{value}" for month, value in past]
    paths = [
        f"{name},{_FIRST_MONTH + month},{unemployment(peak)[month]:.4f}"
        for name, peak in (("base", 0.0), ("adverse", 3.0), ("benign", -1.0))
        for month in range(_AS_OF + 1, _AS_OF + _SUPPORTABLE + 1)
    ]
    panel = files("obligor.workflows.lifetime") / "simulated_panel.yaml"
    return {
        "economy.csv": "\n".join(["month,unemployment", *history, ""]),
        "scenarios.csv": "\n".join(["scenario,month,unemployment", *paths, ""]),
        "lifetime_panel.yaml": panel.read_text("utf-8"),
    }


def _dates(months: np.ndarray) -> np.ndarray:
    return (_FIRST_MONTH + months + 1).astype("datetime64[D]") - 1


def make_table(
    name: str, first: int, rows: int, seed: int, growth: float = _GROWTH, sales: float = _SALES
) -> pa.RecordBatch:
    random = np.random.default_rng([seed, first])
    volume = np.exp(growth * np.arange(_AS_OF + 1))
    origin = random.choice(_AS_OF + 1, rows, p=volume / volume.sum())
    quality = random.normal(size=rows)
    utilisation = random.beta(2, 2, rows).round(3)
    product = random.choice(3, rows, p=[0.5, 0.3, 0.2])
    term = np.where(random.random(rows) < 0.25 + 0.2 * product, 60, 36)
    amount = np.exp(random.normal(8.9 + term / 100, 0.5)).round(-1)
    rate = np.clip(0.13 - 0.025 * quality + random.normal(0, 0.02, rows), 0.03, 0.35).round(4)
    inquiries = random.poisson(np.exp(-0.3 * quality))
    described = {
        "loan_id": np.arange(first, first + rows) + 7_000_000_000,
        "originated": _dates(origin),
        "product": np.array(["personal", "home improvement", "auto"])[product],
        "bureau_score": (700 + 45 * quality).round(),
        "utilisation": utilisation,
        "inquiries": inquiries,
        "amount": amount,
        "rate": rate,
        "term": term,
    }

    economy = unemployment()[origin + _AGES] - 5
    risk = -0.5 * quality + 0.9 * utilisation + 0.1 * inquiries - 0.25 * (product == 2) + 4 * rate
    seasoning = 0.9 * np.log(_AGES / 15) - (_AGES - 15) / 18
    can_fail = (_AGES >= LAG) & (term + LAG > _AGES)
    charge_off = expit(-6.3 + risk + seasoning + 0.15 * economy) * can_fail
    payoff = expit(-4.7 + 0.15 * quality + 3 * rate + 0.012 * _AGES - 0.08 * economy)
    payoff *= term > _AGES
    payoff = np.where(term + LAG - 1 <= _AGES, 1, payoff)
    ages = np.arange(-LAG, len(_AGES) + 1)[:, None].clip(0, term)
    owed = amount * (1 - ((1 + rate / 12) ** ages - 1) / ((1 + rate / 12) ** term - 1))

    draws = random.random((3, *charge_off.shape))
    loan = np.arange(rows)
    ending = np.select([draws[0] < charge_off, draws[1] < payoff, draws[2] < sales], [1, 2, 3], 0)
    life = (ending > 0).argmax(axis=0) + 1
    now = _AS_OF - origin
    fate = ending[life - 1, loan]
    age = np.minimum(life, now)
    status = np.where(life <= now, fate, 0)
    lost = owed[life, loan].round(2)
    if name == "truth":
        ahead = now < _AGES
        alive = np.cumprod(np.where(ahead, (1 - charge_off) * (1 - payoff), 1), axis=0)
        defaults = np.vstack([np.ones(rows), alive[:-1]]) * charge_off * ahead
        truth = {
            "loan_id": described["loan_id"],
            "lifetime_pd": defaults.sum(axis=0),
            "expected_loss": LGD * (defaults * owed[1 : len(_AGES) + 1]).sum(axis=0),
        }
        return pa.RecordBatch.from_pydict(truth).filter(status == 0)

    labels = np.array(["Current", "Charged Off", "Paid Off", "Sold"])
    if name == "loans":
        recovered = (lost * (status == 1) * random.uniform(0, 2 * (1 - LGD), rows)).round(2)
        outcome = {"age": age, "status": labels[status], "recovered": recovered}
        return pa.RecordBatch.from_pydict(described | outcome)

    seen = (np.arange(len(_AGES) + 1) <= age[:, None]) & (first + loan < PANEL_LOANS)[:, None]
    loan, month = np.nonzero(seen)
    failing = np.where(fate[loan] == 1, np.maximum(month - life[loan] + LAG, 0), 0)
    curing = random.choice(3, len(loan), p=[0.97, 0.025, 0.005]) * (month > 1)
    late = np.where(failing > 0, failing, curing)
    monthly = {
        "month": _dates(origin[loan] + month),
        "days_past_due": 30 * late,
        "balance": owed[month - late + LAG, loan].round(2),
        "status": labels[np.where(month == age[loan], status[loan], 0)],
    }
    repeated = {column: values[loan] for column, values in described.items()}
    return pa.RecordBatch.from_pydict(repeated | monthly)


SIMULATION = Simulation(TABLES, CHUNK_ROWS, make_table, small_files)
