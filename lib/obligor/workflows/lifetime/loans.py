"""Turns a loan tape or a monthly panel into the rows of `obligor.lending.book`."""

from dataclasses import dataclass

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from obligor.algorithms.survival.months import MAX_MONTHS
from obligor.core.calendar import month_index, month_name
from obligor.data.assembly import Assembled
from obligor.data.joins import SNAPSHOT
from obligor.data.labels import Labelling, coded_labels
from obligor.data.loan_terms import number, unless
from obligor.engine.frames import col, key_hash, readable
from obligor.errors import ObligorError
from obligor.lending import book
from obligor.workflows.lifetime.config import LifetimeConfig, Statuses
from obligor.workflows.lifetime.model import LoanColumns, whole_month

_CODE, _BLANK, _MONTH = "_obligor_code", "_obligor_blank", "_obligor_month"
_LANDMARK_ROWS, _WIDEST_LANDMARKS = 500_000, 12


def status_code(column: str, statuses: Statuses) -> tuple[Column, Column]:
    """The user's own labels come first, so that they can take over a default one."""
    names = sorted(
        enumerate(Statuses.model_fields), key=lambda each: each[1] not in statuses.model_fields_set
    )
    return coded_labels(column, {code: getattr(statuses, name) for code, name in names})


def _named(frame: DataFrame, columns: dict[str, Column]) -> tuple[DataFrame, dict[str, Column]]:
    return frame.withColumns(columns), {name: col(name) for name in columns}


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
            return month_index(self.config.as_of)
        return self.last_month if self.config.is_dated else None

    def book(self, month: float | None) -> book.Book:
        config = self.config
        known = month if month is not None and config.is_dated else float("inf")
        return book.Book(known, self.last_month, config.is_panel, config.lag)

    def label(self, assembled: Assembled) -> Labelling:
        frame, config = assembled.frame, self.config
        columns, (status, blank) = (
            LoanColumns.of(config),
            status_code(config.status, config.statuses),
        )
        made = columns.read(frame)
        made[book.POOL] = (
            readable(frame, config.pool).cast("string")
            if config.pool
            else made[book.GROUP].cast("string")
        )
        # Named once, or Spark would repeat each expression wherever it is used.
        frame, found = _named(frame, made | {_CODE: status, _BLANK: blank})
        made, status, blank = {name: found[name] for name in made}, found[_CODE], found[_BLANK]
        frame, own, exclusions, refusals = (self._panel if config.is_panel else self._tape)(
            frame, made, status
        )
        frame, own = _named(frame, own)
        age = own[book.START if config.is_panel else book.STOP]
        advice = ". Exclude them or correct the data"
        faults = columns.faults(frame, status == book.OPEN)
        faults[f"have an age outside 0 to {MAX_MONTHS:,} months"] = ~age.between(0, MAX_MONTHS)
        unknown = f"have a {config.status!r} that `statuses` does not list. Add it there"
        hint = ", or for revolving accounts give `loan.paydown`"
        refusals = (
            {unknown: status.isNull() & ~blank}
            | columns.unclear(frame)
            | {
                text + advice + hint * (f"positive {columns.term!r}" in text): it
                for text, it in (faults | refusals).items()
            }
        )
        missing = [
            (f"missing {config.status}", blank),
            ("no age or date", age.isNull() | own[book.START].isNull()),
        ]
        if config.is_dated:
            missing.append(("no date of origination", made[book.ORIGIN].isNull()))
        del made[book.AGE]
        shown = {"status": col(config.status).cast("string"), "entry": own[book.START], "age": age}
        return Labelling(status, [*missing, *exclusions], refusals, made | own, shown, frame)

    def _find_months(self, frame: DataFrame, first: Column, *lasts: Column) -> int:
        """The last month is that of the first of `lasts` to have one. Returns the rows."""
        (found,) = frame.agg(F.count("*"), F.min(first), F.coalesce(*map(F.max, lasts))).collect()
        if found[1] is not None and found[2] is not None:
            self.first_month, self.last_month = found[1:]
        return found[0]

    def _tape(
        self, frame: DataFrame, made: dict[str, Column], status: Column
    ) -> tuple[DataFrame, dict, list, dict]:
        config, origin, stop = self.config, made[book.ORIGIN], made[book.AGE]
        dates, start = config.dates, F.lit(0.0)
        if config.entry or (dates and dates.entry):
            entered = whole_month(frame, dates.entry if dates else None) - origin
            start = F.greatest(F.round(number(frame, config.entry)), entered)
        is_open = status == book.OPEN
        if dates and config.duration:
            self._find_months(frame, origin, F.when(is_open, origin + stop), origin + stop)
        elif dates:
            end = whole_month(frame, dates.end or dates.last_payment)
            self._find_months(
                frame, origin, F.greatest(F.when(~is_open, end), origin, F.lit(self.as_of))
            )
            if dates.last_payment:  # A loan that never paid counts from its origination.
                end = F.when(
                    status == book.CHARGED_OFF, F.coalesce(end, origin) + config.lag
                ).otherwise(end)
            stop = (
                F.when(is_open | (end > self.last_month), self.last_month).otherwise(end) - origin
            )
        # A loan that ends in its month of origination ends in its first month.
        stop = F.when(~is_open & (stop == 0) & (start == 0), 1.0).otherwise(stop)
        refusals = {
            "do not enter before they end. A loan is at risk at ages above its entry": (
                (start < 0) | (start > stop) | ((start == stop) & ~is_open)
            )
        }
        if config.snapshot:
            late = "have a snapshot after their entry, so their features come from the future"
            refusals[late] = F.floor(col(SNAPSHOT)) > origin + start
        own = {
            book.START: start,
            book.STOP: stop,
            book.STATUS: status,
            book.UNTIL: F.lit(None).cast("double"),
            book.LANDMARK: F.lit(True),
            book.FIRST: F.lit(True),
            book.LOST: number(frame, config.loan.charged_off),
            book.RECOVERED: number(frame, config.loan.recovered),
        }
        return frame, own, [], refusals

    def _panel(
        self, frame: DataFrame, made: dict[str, Column], status: Column
    ) -> tuple[DataFrame, dict, list, dict]:
        config, month, age = self.config, col(_MONTH), made[book.AGE]
        frame = frame.withColumn(_MONTH, F.floor(col(SNAPSHOT)).cast("double"))
        rows = self._find_months(frame, month, month)
        if self.as_of is not None and not self.first_month <= self.as_of <= self.last_month:
            raise ObligorError(
                f"as_of: the panel runs from {month_name(self.first_month)} to "
                f"{month_name(self.last_month)}, and does not have {month_name(self.as_of)}."
            )
        self.landmark_months = config.landmark_months or min(
            rows // _LANDMARK_ROWS + 1, _WIDEST_LANDMARKS
        )

        keys = list(map(col, config.key))
        in_order = Window.partitionBy(*keys).orderBy(month)
        whole = in_order.rowsBetween(Window.unboundedPreceding, Window.unboundedFollowing)
        owes = (status == book.OPEN) & (made[book.BALANCE] > 0)
        stated = F.when(status == book.CHARGED_OFF, number(frame, config.loan.charged_off))
        recovered = F.when(month <= F.lit(self.as_of), number(frame, config.loan.recovered))
        of_loan = {
            "ended": F.min(F.when(status > book.OPEN, month)).over(whole),
            "ending": F.first(F.when(status > book.OPEN, status), ignorenulls=True).over(whole),
            "first": F.min(month).over(whole),
            "last": F.max(month).over(whole),
            "following": F.lead(month).over(in_order),
            "stated": F.first(stated, ignorenulls=True).over(whole),
            "owed": F.last(F.when(owes, made[book.BALANCE]), ignorenulls=True).over(whole),
            "recovered": F.max(recovered).over(whole),
        }
        frame, named = _named(
            frame, {f"_obligor_loan_{name}": each for name, each in of_loan.items()}
        )
        ended, ending, first, last, following, stated, owed, recovered = named.values()
        unended = F.when(last < self.last_month, float(book.VANISHED)).otherwise(float(book.OPEN))
        phase = key_hash(*keys) % 720_720 + age.cast("long")
        own = {
            book.START: age,
            book.STOP: age + F.coalesce(ended, last) - month,
            book.STATUS: F.coalesce(ending, unended),
            book.UNTIL: F.when(unless(month >= ended), following),
            book.LANDMARK: F.pmod(phase, F.lit(self.landmark_months)) == 0,
            book.FIRST: month == first,
            book.LOST: F.coalesce(stated, owed),
            book.RECOVERED: recovered,
        }
        refusals = {
            "have no key": F.coalesce(*(each.cast("string") for each in keys)).isNull(),
            "share their key and month with another": following == month,
        }
        return frame, own, [("after the loan ended", month > ended)], refusals
