"""A simulated population: payroll records, a bureau file and trended attributes.

Log income is a known function of the attributes, with hinges, an interaction and a spread that
varies. The tables then hide some of those attributes, as real ones do.
"""

import numpy as np
import pyarrow as pa
from scipy.special import expit

from obligor.workflows.job import Simulation

TABLES = ("payroll", "bureau", "trended", "truth")
CHUNK_ROWS = 50_000

_NO_SUCH_TRADE = -1.0
_NOT_REPORTED = 999.0
"""Special codes, of the kind that bureaus use."""
_CODED = {
    "mortgage_payment": ("mortgage_balance", _NO_SUCH_TRADE),
    "mortgage_months": ("mortgage_balance", _NO_SUCH_TRADE),
    "auto_payment": ("auto_balance", _NO_SUCH_TRADE),
    "months_since_late": ("late_30_24m", _NOT_REPORTED),
}
"""Each field has the code where the other field is 0."""
_MISSING_SHARES = {"credit_score": 0.04, "highest_card_limit": 0.07, "region": 0.01}
_REGIONS = np.array(["Northeast", "Midwest", "South", "Mountain", "Pacific"])


def _bureau(random: np.random.Generator, rows: int) -> dict[str, np.ndarray]:
    means, age, risk = random.normal(size=(3, rows))

    def amount(log_median: float, loading: np.ndarray, spread: float) -> np.ndarray:
        return np.exp(log_median + loading + spread * random.normal(size=rows)).round()

    def count(typical: float, loading: np.ndarray) -> np.ndarray:
        return random.poisson(typical * np.exp(loading)).astype(np.int32)

    def holds(log_odds: np.ndarray) -> np.ndarray:
        return random.random(rows) < expit(log_odds)

    mortgage = holds(-0.5 + means + 0.7 * age)
    auto = holds(-0.2 + 0.3 * means)
    limit = amount(9.7, 0.6 * means + 0.3 * age - 0.4 * risk, 0.6) + 300
    utilisation = expit(-0.8 + risk + 0.9 * random.normal(size=rows))
    oldest = np.clip(amount(5.0, 0.5 * age, 0.2), 3, 700)
    cards = 1 + count(3, 0.25 * means + 0.2 * age)
    late = count(0.25, 0.9 * risk)
    mortgage_balance = amount(12.0, 0.35 * means, 0.45) * mortgage
    auto_balance = amount(9.6, 0.2 * means, 0.55) * auto
    return {
        "oldest_trade_months": oldest,
        "average_trade_months": (oldest * random.uniform(0.25, 0.7, rows)).round(),
        "newest_trade_months": np.minimum(amount(2.4, 0.2 * age, 0.9), oldest),
        "open_trades": cards + mortgage + auto + count(2, 0.2 * means),
        "closed_trades": count(8, 0.4 * age + 0.2 * means),
        "cards": cards,
        "retail_cards": count(1.2, 0.2 * risk),
        "revolving_limit": limit,
        "revolving_balance": (limit * utilisation).round(),
        "revolving_available": (limit * (1 - utilisation)).round(),
        "utilisation": utilisation.round(3),
        "highest_card_limit": (limit * random.uniform(1 / cards, 1)).round(),
        "mortgage_balance": mortgage_balance,
        "mortgage_payment": (mortgage_balance * random.uniform(0.005, 0.009, rows)).round(),
        "mortgage_months": (oldest * random.random(rows)).round() * mortgage,
        "home_equity_limit": amount(10.8, 0.3 * means, 0.5) * (mortgage & holds(means - 2)),
        "auto_balance": auto_balance,
        "auto_payment": (auto_balance * random.uniform(0.018, 0.04, rows)).round(),
        "student_balance": amount(10.0, 0.2 * means, 0.9) * holds(-1.2 - 0.8 * age),
        "personal_loan_balance": amount(8.7, 0.3 * means, 0.8) * holds(-1.6 + 0.4 * risk),
        "inquiries_6m": count(0.7, 0.5 * risk),
        "inquiries_24m": count(2.5, 0.4 * risk),
        "late_30_24m": late,
        "late_90_24m": random.binomial(late, 0.25).astype(np.int32),
        "months_since_late": random.integers(1, 25, rows) * 1.0,
        "collections": count(0.1, risk),
        "bankruptcy": holds(-5.3 + 0.5 * risk).astype(np.int32),
        "credit_score": np.clip(
            705 - 55 * risk + 12 * age + 20 * random.normal(size=rows), 300, 850
        ).round(),
        "housing": np.where(mortgage, "mortgage", np.where(holds(age - 1.5), "own", "rent")),
        "region": _REGIONS[random.choice(5, rows, p=[0.18, 0.21, 0.37, 0.08, 0.16])],
        "_means": means,
    }


def _trended(random: np.random.Generator, bureau: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    means = bureau["_means"]
    rows = len(means)
    spend = np.exp(6.6 + 0.6 * means + 0.7 * random.normal(size=rows))
    paid = expit(1 - 4 * bureau["utilisation"] + random.normal(size=rows))
    drift = random.normal(0, 0.012, rows)
    columns: dict[str, np.ndarray] = {}
    for months in (3, 6, 12, 24):
        noise = np.exp(random.normal(size=(4, rows)) / (1.5 * np.sqrt(months)))
        columns |= {
            f"card_spend_{months}m": (spend * noise[0]).round(),
            f"payment_ratio_{months}m": np.minimum(paid * noise[1], 1).round(3),
            f"peak_balance_{months}m": (
                bureau["revolving_balance"] * (1 + noise[2] * months / 60)
            ).round(),
            f"balance_slope_{months}m": (drift + np.log(noise[3]) / 20).round(4),
            f"limit_increases_{months}m": random.poisson(months / 30 * np.exp(0.3 * means)).astype(
                np.int32
            ),
        }
    return columns


def _truth(known: dict[str, np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """The median and the spread of log income."""
    limit = np.log(known["revolving_limit"]) - 9.7
    spend = np.log1p(known["card_spend_12m"]) - 6.6
    has_mortgage = known["mortgage_balance"] > 0
    median = (
        10.72
        + 0.13 * limit
        + 0.10 * np.maximum(limit - 1, 0)
        + 0.12 * spend
        + 0.04 * np.tanh(limit) * np.tanh(spend)
        + has_mortgage * (0.15 + 0.28 * (np.log1p(known["mortgage_payment"]) - 7.1))
        + 0.22 * np.minimum(np.log(known["oldest_trade_months"]) - 5, 0)
        + 0.00025 * known["auto_payment"]
        + 0.012 * np.log1p(known["student_balance"])
        + 0.10 * known["utilisation"]
        - 0.15 * known["bankruptcy"]
        + 0.10 * np.isin(known["region"], ["Northeast", "Pacific"])
    )
    return median, 0.28 + 0.14 * (known["oldest_trade_months"] < 90) + 0.14 * (limit > 0.9)


def _make_table(name: str, first: int, rows: int, seed: int) -> pa.RecordBatch:
    """`rows` people from number `first` on. Each table draws the same people."""
    random = np.random.default_rng([seed, first])
    bureau = _bureau(random, rows)
    trended = _trended(random, bureau)
    median, spread = _truth(bureau | trended)
    del bureau["_means"]
    income = np.exp(median + spread * random.normal(size=rows)).round(-2)
    # Multiplying by an odd number modulo a power of two scatters the keys without a clash.
    key = {"person_id": (np.arange(first, first + rows) * 2_654_435_761 + 97) % 2**40}
    on_file = random.random(rows) > 0.02

    def sometimes(share: float) -> np.ndarray:
        return random.random(rows) < share

    def hidden(values: np.ndarray, where: np.ndarray) -> pa.Array:
        return pa.array(values, mask=where)

    kept = np.ones(rows, bool)
    if name == "truth":
        columns = {"median_income": np.exp(median), "log_spread": spread}
    elif name == "payroll":
        months = np.datetime64("2024-01") + random.integers(0, 30, rows)
        statuses = np.array(["active", "inactive", "retired", "new"])
        old = np.exp(10.95 + 0.75 * (median - 10.95) + 0.25 * random.normal(size=rows)).round(-3)
        income = np.where(sometimes(0.002), income * 100, income * ~sometimes(0.003))
        columns = {
            "observed": months.astype("datetime64[D]"),
            "status": statuses[random.choice(4, rows, p=[0.94, 0.03, 0.02, 0.01])],
            "annual_income": hidden(income, sometimes(0.005)),
            "old_estimate": hidden(old, sometimes(0.08) | ~on_file),
        }
    elif name == "bureau":
        kept = on_file
        columns = dict(bureau)
        for field, (needs, code) in _CODED.items():
            columns[field] = np.where(bureau[needs] > 0, bureau[field], code)
        for field, share in _MISSING_SHARES.items():
            columns[field] = hidden(bureau[field], sometimes(share))
        columns |= {"deceased": sometimes(0.002), "inquiry_only": sometimes(0.005)}
    else:
        kept = on_file & sometimes(0.93)
        young = bureau["oldest_trade_months"] < 48
        columns = {
            field: hidden(trended[field], young & field.endswith("24m")) for field in trended
        }
    return pa.RecordBatch.from_pydict(key | columns).filter(kept)


SIMULATION = Simulation(TABLES, CHUNK_ROWS, _make_table)
