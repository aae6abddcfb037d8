"""A small simulated table, on which the examples in the library's help run."""

import numpy as np
import pandas as pd
from scipy.special import expit


def make_loans(rows: int = 1000, seed: int = 0) -> pd.DataFrame:
    """Simulates instalment loans. Risk falls with the bureau score and rises with utilisation.

    Parameters
    ----------
    rows : int, default 1000
        The number of loans.
    seed : int, default 0
        Changes the draws.

    Returns
    -------
    pandas.DataFrame
        `id`; the features `bureau`, `utilisation`, `home`, `rate` and `noise`, of which the last
        predicts nothing; and the outcomes `income`, `bad`, and `status` after `months`.

    Examples
    --------
    >>> from obligor import datasets
    >>> sorted(set(datasets.make_loans()["status"]))
    ['charged off', 'open', 'paid off']
    """
    random = np.random.RandomState(seed)  # Its draws are the same in every version of NumPy.
    quality = random.normal(size=rows)
    utilisation = random.uniform(size=rows).round(2)
    home = random.choice(["rent", "mortgage", "own"], rows, p=[0.5, 0.35, 0.15])
    rate = random.uniform(0.06, 0.24, rows).round(3)
    risk = -quality + 2 * utilisation + 0.7 * (home == "rent") + 4 * rate - 2
    charge_off = random.exponential(60 * np.exp(-risk))
    payoff = random.exponential(60, rows)
    last_seen = random.uniform(12, 36, rows)
    ends = np.array([last_seen, charge_off, payoff])
    income = 50_000 + 15_000 * np.maximum(quality, -0.5) + 8_000 * (home == "mortgage")
    return pd.DataFrame(
        {
            "id": np.arange(rows) + 1,
            "bureau": (690 + 50 * quality).round(),
            "utilisation": utilisation,
            "home": home,
            "rate": rate,
            "noise": random.normal(size=rows).round(2),
            "income": (income * random.lognormal(0, 0.15, rows)).round(-2),
            "bad": random.binomial(1, expit(risk - 1.5)),
            "months": np.ceil(ends.min(axis=0)),
            "status": np.array(["open", "charged off", "paid off"])[ends.argmin(axis=0)],
        }
    )
