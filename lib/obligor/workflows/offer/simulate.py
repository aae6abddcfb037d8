"""Simulated applicants, filtered by an old score and by their own taste for the offer.

The true log odds of going bad are those of the personal features, plus `offer_effect`. The old
policy saw only columns that the table has. `would_be_bad` is every applicant's outcome.
"""

import numpy as np
import pyarrow as pa
from scipy.special import expit

from obligor.workflows.job import Simulation

TABLES = ("applications",)
CHUNK_ROWS = 100_000


def offer_effect(
    amount: np.ndarray | float, term: np.ndarray | float, rate: np.ndarray | float
) -> np.ndarray | float:
    return 2e-5 * amount + 0.012 * (term - 36) + 3 * rate + 10 * rate**2


def personal_log_odds(
    quality: np.ndarray,
    earning: np.ndarray,
    utilisation: np.ndarray,
    inquiries: np.ndarray,
    owns_home: np.ndarray,
) -> np.ndarray:
    personal = -3.9 - 0.7 * quality - 0.25 * earning + 1.2 * utilisation
    return personal + 0.15 * inquiries - 0.2 * owns_home


def take_up(quality: np.ndarray, amount: np.ndarray, rate: np.ndarray) -> np.ndarray:
    return expit(4.2 - 22 * rate - 0.5 * quality + 1e-5 * amount)


def make_table(name: str, first: int, rows: int, seed: int) -> pa.RecordBatch:
    random = np.random.default_rng([seed, first])
    quality, earning = random.normal(size=(2, rows))
    utilisation = random.beta(2, 2, rows).round(3)
    inquiries = random.poisson(np.exp(-0.3 * quality))
    home = random.choice(3, rows, p=[0.45, 0.45, 0.1])
    personal = personal_log_odds(quality, earning, utilisation, inquiries, home > 0)
    old_score = (680 + 45 * quality - 40 * utilisation + 20 * random.normal(size=rows)).round()
    amount = np.exp(9.2 + 0.2 * earning + 0.5 * random.normal(size=rows))
    amount = amount.clip(1000, 40_000).round(-2)
    term = random.choice([24, 36, 48, 60], rows, p=[0.15, 0.45, 0.15, 0.25])
    rate = 0.14 - (old_score - 660) / 2000 + random.normal(0, 0.025, rows)
    rate = rate.clip(0.04, 0.32).round(4)
    bad = random.random(rows) < expit(personal + offer_effect(amount, term, rate))
    approved = random.random(rows) < expit((old_score - 630) / 18)
    taken = random.random(rows) < take_up(quality, amount, rate)
    fate = np.where(approved, np.where(taken, 0, 1), 2)
    return pa.RecordBatch.from_pydict(
        {
            "application_id": np.arange(first, first + rows),
            "bureau_score": (690 + 50 * quality).round(),
            "income": np.exp(11 + 0.45 * earning).round(-2),
            "utilisation": utilisation,
            "inquiries": inquiries,
            "home": np.array(["rent", "mortgage", "own"])[home],
            "old_score": old_score,
            "amount": amount,
            "term": term,
            "rate": rate,
            "status": np.array(["booked", "withdrawn", "declined"])[fate],
            "bad": pa.array(bad.astype(np.int32), mask=fate > 0),
            "would_be_bad": bad.astype(np.int32),
        }
    )


SIMULATION = Simulation(TABLES, CHUNK_ROWS, make_table)
