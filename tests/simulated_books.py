"""Simulated secured loans and cards, as rows of a book, with what they will really lose."""

import numpy as np
from scipy.special import expit

from obligor.algorithms.survival.months import MacroSeries
from obligor.core.blocks import scramble
from obligor.core.columns import ColumnBatch
from obligor.core.reserved import HASH
from obligor.lending import book as columns
from obligor.lending.cash_flows import scheduled_share
from obligor.lending.lgd_fitting import REALISED

AS_OF = 71
TERM = 48
RATE = 0.1
MONTHS = np.arange(-12, AS_OF + TERM + 1)


def economy(stress=0.0):
    """From a year before the first loan. Stress raises unemployment and lowers prices."""
    ahead = np.clip((MONTHS - AS_OF) / 12, 0, 1)
    jobless = 6 + 1.5 * np.sin(MONTHS / 4) + 2 * stress * ahead
    prices = 100 * np.exp(0.002 * MONTHS + 0.15 * np.sin(MONTHS / 9) - 0.2 * stress * ahead)
    values = np.column_stack([jobless, prices])
    return MacroSeries(("jobless", "prices"), MONTHS[0], values, indexes=("prices",))


def batch(named):
    count = len(named[columns.STOP])
    usual = {columns.START: 0, columns.LANDMARK: 1, columns.FIRST: 1}
    usual |= dict.fromkeys([columns.BALANCE, columns.UNTIL, columns.LOST], np.nan)
    usual[HASH] = scramble(np.arange(count, dtype=np.uint64)).view(np.int64)
    whole = {name: v if np.ndim(v) else np.full(count, v) for name, v in (usual | named).items()}
    return ColumnBatch.of(whole)


class SecuredLoans:
    """Charge-offs follow unemployment 6 months before and loan to value; LGD follows both too."""

    def __init__(self, count, seed=0, ltv_effect=2.0):
        self.random = random = np.random.default_rng(seed)
        self.ltv_effect = ltv_effect
        self.origin = random.integers(0, AS_OF, count)
        self.score = random.normal(size=count)
        self.ltv = random.uniform(0.6, 1.2, count)
        self.kind = random.choice(["car", "boat"], count)
        self.amount = random.uniform(5_000, 20_000, count) * (1 + (self.kind == "boat"))
        charge_off, payoff, lgd = self.paths(economy())
        draws = random.random((2, count, TERM))
        ending = np.select([draws[0] < charge_off, draws[1] < payoff], [1, 2], 0)
        self.life = (ending > 0).argmax(axis=1) + 1
        last = np.arange(count), self.life - 1
        self.age = np.minimum(self.life, AS_OF - self.origin)
        self.status = ending[last] * (self.life == self.age)
        self.final_lgd = random.beta(6 * lgd[last], 6 * (1 - lgd[last]))
        self.months_since = AS_OF - self.origin - self.life

    def paths(self, economy):
        age = np.arange(1, TERM + 1)
        jobless, prices = economy.values.T
        first = self.origin[:, None] - economy.first
        owed = scheduled_share(np.array(RATE), np.array(TERM), age - 1)
        ltv = self.ltv[:, None] * owed * prices[first] / prices[first + age]
        lagged = jobless[first + age - 6] - 6
        risk = 0.5 * self.score[:, None] + 0.15 * lagged + self.ltv_effect * (ltv - 0.6)
        lgd = expit(-0.3 + 0.8 * (self.kind == "boat")[:, None] + 1.5 * (ltv - 0.6) + 0.1 * lagged)
        return expit(-4.9 + risk), np.where(age < TERM, 0.01, 1) + 0 * risk, lgd

    def truth(self, economy):
        """The open loans' expected charge-offs, and their expected loss."""
        charge_off, payoff, lgd = self.paths(economy)
        age = np.arange(1, TERM + 1)
        ahead = (age > self.age[:, None]) & (self.status == 0)[:, None]
        alive = np.cumprod(np.where(ahead, (1 - charge_off) * (1 - payoff), 1), axis=1)
        defaults = np.column_stack([np.ones(len(alive)), alive[:, :-1]]) * charge_off * ahead
        owed = self.amount[:, None] * scheduled_share(np.array(RATE), np.array(TERM), age - 1)
        return (defaults * owed).sum(), (defaults * owed * lgd).sum()

    def named(self, realised=None):
        realised = self.final_lgd if realised is None else realised
        return {
            "score": self.score,
            "ltv": self.ltv,
            "kind": self.kind,
            columns.ORIGIN: self.origin,
            columns.AMOUNT: self.amount,
            columns.RATE: RATE,
            columns.TERM: TERM,
            columns.STOP: self.age,
            columns.STATUS: self.status,
            REALISED: np.where(self.status == 1, realised, np.nan),
        }

    def rows(self, realised=None):
        return batch(self.named(realised))

    def panel(self, every=6):
        loan, age = np.nonzero(np.arange(TERM + 1) <= self.age[:, None])
        landmark = (loan + age) % every == 0
        kept = landmark | (age == 0) | (age == self.age[loan])
        loan = loan[kept]
        age = age[kept]
        named = {name: v[loan] if np.ndim(v) else v for name, v in self.named().items()}
        named |= {columns.START: age, columns.LANDMARK: landmark[kept], columns.FIRST: age == 0}
        named[columns.UNTIL] = np.where(age < self.age[loan], self.origin[loan] + age + 1, np.nan)
        return batch(named | {HASH: scramble(loan.astype(np.uint64)).view(np.int64)})


def card_panel(count, months, drawing=True, seed=0):
    """Cards are paid down and used again. One that fails draws a third of what is left monthly."""
    random = np.random.default_rng(seed)
    limit = random.choice([2_000.0, 5_000.0, 12_000.0], count)
    usual = random.beta(1.2, 2, count)
    life = random.geometric(expit(-5.2 + 2 * usual))
    owed = np.empty((count, months + 1))
    owed[:, 0] = usual * limit
    for month in range(1, months + 1):
        spent = 0.1 * usual * limit * random.gamma(2, 0.5, count)
        owed[:, month] = np.minimum(0.9 * owed[:, month - 1] + drawing * spent, limit)
        failing = drawing & (life - month <= 3)
        owed[failing, month] = (2 * owed[:, month - 1] + limit)[failing] / 3
    stop = np.minimum(life, months)
    loan, age = np.nonzero(np.arange(months + 1) <= stop[:, None])
    return batch(
        {
            "usual": usual[loan],
            columns.ORIGIN: 0,
            columns.AMOUNT: limit[loan],
            columns.RATE: 0.2,
            columns.TERM: np.nan,
            columns.BALANCE: owed[loan, age],
            columns.START: age,
            columns.STOP: stop[loan],
            columns.STATUS: (life <= months)[loan] * 1,
            columns.LOST: owed[loan, stop[loan] - 1],
            columns.FIRST: age == 0,
            columns.UNTIL: np.where(age < stop[loan], age + 1, np.nan),
            HASH: scramble(loan.astype(np.uint64)).view(np.int64),
        }
    )
