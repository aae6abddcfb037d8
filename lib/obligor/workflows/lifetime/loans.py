"""Turns a loan tape or a monthly panel into the rows of `obligor.lending.book`."""

import datetime
from dataclasses import dataclass
from math import isfinite

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from obligor.core.calendar import month_index
from obligor.data import loan_terms
from obligor.data.assembly import Assembled, first_that_holds, named_rules
from obligor.data.joins import SNAPSHOT
from obligor.data.labels import Labelling, coded_labels
from obligor.data.loan_terms import Fault, number, unless
from obligor.engine.frames import col, key_hash, readable, with_columns
from obligor.errors import ObligorError
from obligor.lending import book
from obligor.lending.lgd_fitting import REALISED
from obligor.settings.lending import MAX_LGD
from obligor.settings.loan_book import StatusLabels
from obligor.workflows.lifetime.config import LifetimeConfig
from obligor.workflows.lifetime.model import LoanColumns, whole_month
from obligor.workflows.lifetime.periods import (
    column_in_months,
    in_months,
    month_of_ending,
    period_name,
)

LEFT_OUT = "_obligor_left_out"
"""The rule that kept a row from the model, other than an `unscorable` one."""
EXCLUDED = "_obligor_excluded"
"""Whether the row is outside the book, and so carries no allowance."""
AFTER_END = "_obligor_after_end"
"""Whether a panel's row follows the month in which its loan ended."""

_CODE = "_obligor_code"
_BLANK = "_obligor_blank"
_MONTH = "_obligor_month"
_LANDMARK_ROWS = 500_000  # More starting months than this hardly change the fit.
_WIDEST_LANDMARKS = 12  # Each year of a loan is still a starting point once.
_PHASES = 720_720  # Divisible by every spacing up to 16, so that all phases are as likely.
WHOLE_NUMBER = r"^(-?[0-9]+)[.]0$"
"""A column of numbers with a blank is read as decimals, but its pool 36.0 is still called 36."""


def _as_name(column: Column) -> Column:
    text = column.cast("string")
    # The plain test spares most books a pattern on every row.
    return F.when(text.endswith(".0"), F.regexp_replace(text, WHOLE_NUMBER, "$1")).otherwise(text)


@dataclass(frozen=True)
class _Timeline:
    """When each row's loan was at risk, by a tape's rules or a panel's."""

    frame: DataFrame
    columns: dict[str, Column]
    age: Column
    """Null where the row cannot be dated."""
    month: Column
    """The calendar month of that age."""
    faults: list[Fault[Column]]
    refusals: dict[str, Column]


def status_code(column: str, statuses: StatusLabels) -> tuple[Column, Column]:
    return coded_labels(column, statuses.by_code())


def _named(frame: DataFrame, columns: dict[str, Column]) -> tuple[DataFrame, dict[str, Column]]:
    """Names each column once, or Spark would repeat its expression wherever it is used."""
    return with_columns(frame, columns), {name: col(name) for name in columns}


@dataclass
class LoanReader:
    """`label` also finds the months, which are infinite for a book without dates."""

    config: LifetimeConfig
    first_month: float = -float("inf")
    last_month: float = float("inf")
    landmark_months: int = 1

    @property
    def as_of(self) -> float | None:
        if self.config.as_of is not None:
            return self.month_of(self.config.as_of)
        return self.last_month if self.config.is_dated else None

    def month_of(self, date: float | datetime.date) -> float:
        return float(in_months(month_index(date), self.config.step))

    def book(self, month: float | None) -> book.BookAsOf:
        config = self.config
        known = month if month is not None and config.is_dated else float("inf")
        return book.BookAsOf(known, self.last_month, config.is_panel, config.lag)

    @property
    def missing_status(self) -> str:
        """The waterfall's step for a blank status that `statuses` does not list."""
        return f"missing {self.config.status}"

    def label(self, assembled: Assembled) -> Labelling:
        config = self.config
        frame = assembled.frame
        names = LoanColumns.of(config)
        loan = names.read(frame)
        pool = readable(frame, config.pool) if config.pool else loan[book.GROUP]
        if config.credit_quality:
            loan[book.QUALITY] = _as_name(readable(frame, config.credit_quality))
        if config.loan.individual_allowance:
            loan[book.ASSESSED] = number(frame, config.loan.individual_allowance)
        frame, loan = _named(frame, loan | {book.POOL: _as_name(pool)})
        code, is_blank = status_code(config.status, config.statuses)
        frame = frame.withColumns({_CODE: code, _BLANK: is_blank})
        status = col(_CODE)
        timeline = (self._panel if config.is_panel else self._tape)(frame, loan, status)
        frame, times = _named(timeline.frame, timeline.columns)

        age = F.coalesce(timeline.age, F.lit(0.0))
        faults = names.faults(loan_terms.frame_reader(frame), age, status == book.OPEN)
        if assessed := config.loan.individual_allowance:
            most = MAX_LGD * F.coalesce(loan[book.BALANCE], loan[book.AMOUNT])
            impossible = (status == book.OPEN) & ~loan[book.ASSESSED].between(0, most)
            faults.append(Fault(f"{assessed!r} below 0, or far above the balance", impossible))
        unknown = f"have a {config.status!r} that `statuses` does not list. Add it there"
        refusals = {unknown: status.isNull() & ~col(_BLANK)}
        refusals |= loan_terms.as_refusals([*faults, *timeline.faults]) | timeline.refusals

        gaps = [
            (self.missing_status, col(_BLANK)),
            ("no age or date", timeline.age.isNull() | times[book.START].isNull()),
        ]
        if config.is_dated:
            gaps.append(("no date of origination", loan[book.ORIGIN].isNull()))
        if config.is_panel:
            gaps.append(("after the loan ended", times[AFTER_END]))
        # A loan with such a gap is still on the book, unless nothing shows that it is open.
        exclusions = named_rules(frame, "exclude", config.exclude)
        no_sign_of_life = timeline.month.isNull() | (col(_BLANK) & unless(loan[book.BALANCE] > 0))
        carried = loan | times
        del carried[book.AGE]
        carried |= {
            LEFT_OUT: first_that_holds([*exclusions, *gaps]),
            EXCLUDED: first_that_holds(exclusions).isNotNull() | no_sign_of_life,
            # These stand in for the gaps, so that such a loan has a balance.
            book.START: F.coalesce(times[book.START], F.lit(0.0)),
            book.STOP: F.coalesce(times[book.STOP], F.lit(0.0)),
            book.STATUS: F.coalesce(times[book.STATUS], F.lit(float(book.OPEN))),
        }
        if config.is_dated:
            carried[book.ORIGIN] = F.coalesce(loan[book.ORIGIN], timeline.month - age)
        shown = {"status": col(config.status), "entry": times[book.START], "age": timeline.age}
        return Labelling(status, gaps, refusals, carried, shown, frame, config.is_panel)

    def _snapshot(self) -> Column:
        return column_in_months(F.floor(col(SNAPSHOT)).cast("double"), self.config.step)

    def _find_months(self, frame: DataFrame, first: Column, *lasts: Column) -> int:
        """The last month is that of the first of `lasts` to have one. Returns the rows."""
        extremes = frame.agg(F.count("*"), F.min(first), F.coalesce(*map(F.max, lasts)))
        ((rows, first_month, last_month),) = extremes.collect()
        if first_month is not None and last_month is not None:
            self.first_month = first_month
            self.last_month = last_month
        return rows

    def _final_age(self, frame: DataFrame, loan: dict[str, Column], status: Column) -> Column:
        """On a tape: the age at which each loan ended or was last seen."""
        dates = self.config.dates
        origin = loan[book.ORIGIN]
        age = loan[book.AGE]
        is_open = status.isNull() | (status == book.OPEN)
        if not dates:
            return age
        if self.config.duration:
            self._find_months(
                frame, origin, F.when(status == book.OPEN, origin + age), origin + age
            )
            return self._in_last_period(origin, age, is_open)
        end = whole_month(frame, dates.end or dates.last_payment, self.config.step)
        latest = F.greatest(F.when(~is_open, end), origin, F.lit(self.as_of))
        self._find_months(frame, origin, latest)
        if dates.last_payment:  # A loan that never paid counts from its origination.
            charged_off = F.coalesce(end, origin) + self.config.lag
            end = F.when(status == book.CHARGED_OFF, charged_off).otherwise(end)
        return F.when(is_open | (end > self.last_month), self.last_month).otherwise(end) - origin

    def _in_last_period(self, origin: Column, age: Column, is_open: Column) -> Column:
        """An age in whole quarters can be two months out, and does not take the data past as_of."""
        step = self.config.step
        if step == 1 or self.as_of is None or abs(self.last_month - self.as_of) >= step:
            return age
        self.last_month = self.as_of
        exact = self.as_of - origin
        return F.when((age > exact) | (is_open & (exact - age < step)), exact).otherwise(age)

    def _tape(self, frame: DataFrame, loan: dict[str, Column], status: Column) -> _Timeline:
        config = self.config
        origin = loan[book.ORIGIN]
        entry_date = config.dates.entry if config.dates else None
        start = F.lit(0.0)
        if config.entry or entry_date:
            entered = whole_month(frame, entry_date, config.step) - origin
            start = F.greatest(F.round(number(frame, config.entry) * config.step), entered)
        ended = status != book.OPEN
        stop = self._final_age(frame, loan, status)
        if config.duration:
            seed = key_hash(*map(col, config.key), loan[book.AMOUNT], loan[book.RATE])
            stop = month_of_ending(stop, start, status, loan[book.TERM], seed, config.step)
        # A loan that ends in its month of origination ends in its first month.
        stop = F.when(ended & (stop == 0) & (start == 0), 1.0).otherwise(stop)
        never_at_risk = (
            "do not enter before they end. A loan is at risk at ages above its entry. "
            "Exclude them or correct the data"
        )
        faults = []
        if config.snapshot:
            late = "a snapshot after their entry, so their features come from the future"
            faults.append(Fault(late, self._snapshot() > origin + start))
        columns = {
            book.START: start,
            book.STOP: stop,
            book.STATUS: status,
            book.UNTIL: F.lit(None).cast("double"),
            book.LANDMARK: F.lit(True),
            book.FIRST: F.lit(True),
            book.LOST: number(frame, config.loan.charged_off),
            book.RECOVERED: number(frame, config.loan.recovered),
            AFTER_END: F.lit(False),
        }
        if config.lgd_model and not config.model_from:
            columns[REALISED] = number(frame, config.lgd_model.realised)
        month = F.lit(min(self.book(self.as_of).month, self.last_month))
        refusals = {never_at_risk: (start < 0) | (start > stop) | ((start == stop) & ended)}
        return _Timeline(frame, columns, col(book.STOP), month, faults, refusals)

    def require_period(self, setting: str, month: float | None) -> None:
        """Refuses a month for which a panel has no rows."""
        step = self.config.step
        months = self.first_month, self.last_month
        if month is None or not all(map(isfinite, months)):
            return
        if not self.first_month <= month <= self.last_month or (self.last_month - month) % step:
            first, last, absent = (period_name(index, step) for index in (*months, month))
            raise ObligorError(
                f"{setting}: the panel runs by {self.config.period} from {first} to {last}, "
                f"and does not have {absent}."
            )

    def _panel(self, frame: DataFrame, loan: dict[str, Column], status: Column) -> _Timeline:
        config = self.config
        frame = frame.withColumn(_MONTH, self._snapshot())
        month = col(_MONTH)
        rows = self._find_months(frame, month, month)
        step = config.step
        self.require_period("as_of", self.as_of)
        spacing = min(rows // _LANDMARK_ROWS + 1, _WIDEST_LANDMARKS // step)
        self.landmark_months = config.landmark_months or spacing

        keys = list(map(col, config.key))
        in_order = Window.partitionBy(*keys).orderBy(month)
        whole = in_order.rowsBetween(Window.unboundedPreceding, Window.unboundedFollowing)
        owes = (status == book.OPEN) & (loan[book.BALANCE] > 0)
        stated = F.when(status == book.CHARGED_OFF, number(frame, config.loan.charged_off))
        recovered = F.when(month <= F.lit(self.as_of), number(frame, config.loan.recovered))
        of_loan = {
            "ended": F.min(F.when(status > book.OPEN, month)).over(whole),
            "ending": F.first(F.when(status > book.OPEN, status), ignorenulls=True).over(whole),
            "first": F.min(month).over(whole),
            "last": F.max(month).over(whole),
            "following": F.lead(month).over(in_order),
            "stated": F.first(stated, ignorenulls=True).over(whole),
            "owed": F.last(F.when(owes, loan[book.BALANCE]), ignorenulls=True).over(whole),
            "recovered": F.max(recovered).over(whole),
        }
        prefixed = {f"_obligor_loan_{name}": column for name, column in of_loan.items()}
        frame, named = _named(frame, prefixed)
        ended, ending, first, last, following, stated, owed, recovered = named.values()
        unended = F.when(last < self.last_month, float(book.VANISHED)).otherwise(float(book.OPEN))
        age = loan[book.AGE]
        phase = key_hash(*keys) % _PHASES + F.floor(age / step)
        status = F.coalesce(ending, unended)
        stop = F.coalesce(age, F.lit(0.0)) + F.coalesce(ended, last) - month
        entered = F.coalesce(age, F.lit(0.0)) + first - month
        stop = month_of_ending(stop, entered, status, loan[book.TERM], key_hash(*keys), step)
        columns = {
            book.START: age,
            book.STOP: stop,
            book.STATUS: status,
            book.UNTIL: F.when(unless(month >= ended), following),
            book.LANDMARK: F.pmod(phase, F.lit(self.landmark_months)) == 0,
            book.FIRST: month == first,
            book.LOST: F.coalesce(stated, owed),
            book.RECOVERED: recovered,
            AFTER_END: F.coalesce(month > ended, F.lit(False)),
        }
        if config.lgd_model and not config.model_from:
            known = F.when(month <= F.lit(self.as_of), number(frame, config.lgd_model.realised))
            columns[REALISED] = F.last(F.when(month >= ended, known), ignorenulls=True).over(whole)
        faults = [Fault("no key", F.coalesce(*(key.cast("string") for key in keys)).isNull())]
        repeated = "share their key and month with another. Exclude them or correct the data"
        refusals = {repeated: following == month}
        if step > 1:
            between = "are not a whole number of quarters before the last. Check `period`"
            refusals[between] = (self.last_month - month) % step != 0
        return _Timeline(frame, columns, age, month, faults, refusals)
