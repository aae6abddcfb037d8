"""Settles a column of dates: its format, its century and its grain."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import date

from obligor.core import grammar
from obligor.core.grammar import COMPACT_FORMATS, DATE_FORMATS, EPOCHS, MONTH_COUNT, date_form
from obligor.schema.census import RawColumn, Spelling
from obligor.schema.columns import ColumnSchema, Grain
from obligor.schema.faults import ValueFault, fitting, is_mostly
from obligor.settings.sources import Source

_LARGEST_MONTH_COUNT = 3000
"""As a SAS day number this is in 1968, so a smaller number is no day of a lender's."""
_GRAINS: tuple[Grain, ...] = ("month", "day", "instant")


def stated_formats(source: Source, columns: Sequence[RawColumn]) -> list[str]:
    """The patterns of dates that the source's settings and the model add to the usual ones."""
    stated = [source.date_format, *(raw.trained.date_format for raw in columns if raw.trained)]
    usual = (None, *DATE_FORMATS, *EPOCHS, MONTH_COUNT)
    return [name for name in dict.fromkeys(stated) if name and name not in usual]


def _as_trained(column: RawColumn, grain: Grain, has_time: bool) -> tuple[Grain, bool]:
    """The coarser grain: training's 2024-03 is still a month when it comes as 2024-03-01."""
    trained = column.trained
    if trained is None:
        return grain, has_time
    if trained.grain is None:
        return grain, has_time and column.storage != "string"
    return min(grain, trained.grain, key=_GRAINS.index), has_time or trained.has_time


def typed_dates(column: RawColumn, not_midnight: Sequence[Spelling]) -> ColumnSchema:
    """Timestamps that are all at midnight are days, as pandas stores them."""
    if column.kind == "number":
        raise ValueFault("holds dates, not numbers.")
    has_time = column.storage != "date"
    is_instant = has_time and (column.trained or any(value.text for value in not_midnight))
    grain, has_time = _as_trained(column, "instant" if is_instant else "day", has_time)
    return ColumnSchema("date", column.storage, grain=grain, has_time=has_time)


def settle_counts(
    column: RawColumn, filled: Sequence[Spelling], source: Source
) -> ColumnSchema | None:
    """Numbers that date their rows: stamps, or counts of days or months. None for written dates."""
    stated = source.date_format or (column.trained.date_format if column.trained else None)
    filled = _without_zeros(filled)
    if not all(re.fullmatch(grammar.PLAIN_NUMBER, value.text) for value in filled):
        return None
    numbers = ColumnSchema(
        "number", column.storage, is_whole=column.storage in ("integer", "decimal")
    )
    formats = [*stated_formats(source, [column]), *COMPACT_FORMATS]
    for date_format in dict.fromkeys(formats) if filled else ():
        reads = _reads(date_format, source.century_from)
        if is_mostly(filled, reads):
            if column.kind == "date" or date_format not in COMPACT_FORMATS:
                return None
            fitting(column, filled, {date_format: reads}, "date")
            return replace(numbers, date_format=date_format, grain=_grain_of(date_format))
    if stated in COMPACT_FORMATS and column.kind == "number":  # Even if this batch has none.
        fitting(column, filled, {stated: _reads(stated, None)}, "date")
        return replace(numbers, date_format=stated, grain=_grain_of(stated))
    if stated in EPOCHS:
        has_time = EPOCHS[stated].seconds == 1
        grain: Grain = "instant" if has_time else "day"
        return ColumnSchema(
            "date", column.storage, date_format=stated, grain=grain, has_time=has_time
        )
    large = [value for value in filled if abs(float(value.text)) >= _LARGEST_MONTH_COUNT]
    was_accepted = column.trained and column.trained.kind == "number" and not column.is_remembered
    if large and stated != MONTH_COUNT and not was_accepted:
        raise ValueFault(
            f"has numbers such as {float(large[0].text):.15g}, which may count days, seconds or "
            "months. Set the source's `date_format` to a format, or to one of: "
            f"{', '.join([*EPOCHS, MONTH_COUNT])}."
        )
    must_be_dates = column.kind == "date" or (column.trained and column.trained.grain)
    return None if must_be_dates else replace(numbers, date_format=MONTH_COUNT)


def _grain_of(date_format: str) -> Grain:
    return "day" if "%d" in date_format else "month"


def _without_zeros(filled: Sequence[Spelling]) -> list[Spelling]:
    return [value for value in filled if not re.fullmatch(grammar.ZERO, value.text)]


def _reads(date_format: str, century_from: int | None) -> Callable[[Spelling], date | None]:
    form = date_form(date_format)
    return lambda spelling: form.read(spelling.text, century_from)


def settle_dates(
    column: RawColumn, filled: Sequence[Spelling], source: Source
) -> ColumnSchema | None:
    """None if the column need not hold dates, and does not."""
    century_from = source.century_from or (column.trained.century_from if column.trained else None)
    formats = [*stated_formats(source, [column]), *DATE_FORMATS]
    if column.may_be_compact:
        formats += COMPACT_FORMATS
        filled = _without_zeros(filled)
    readings = {name: _reads(name, century_from) for name in formats}
    if not column.may_be_compact and not is_mostly(
        filled, lambda value: any(reads(value) for reads in readings.values())
    ):
        return None
    fits = fitting(column, filled, readings, "date")
    date_format = _chosen_format(column, filled, source.date_format, fits, readings)
    form = date_form(date_format)
    if "y" in form.fields and not century_from:
        _require_certain_century(filled, readings[date_format])

    timed = [time[0] for value in filled if (time := re.search(grammar.TIME_OF_DAY, value.text))]
    has_time = any(not re.fullmatch(grammar.MIDNIGHT, time) for time in timed)
    is_instant = has_time or (timed and column.trained)
    grain: Grain = "instant" if is_instant else _grain_of(date_format)
    grain, has_time = _as_trained(column, grain, has_time)
    is_plain = all(re.fullmatch("[0-9]{4}-[0-9]{2}-[0-9]{2}", value.example) for value in filled)
    return ColumnSchema(
        "date",
        column.storage,
        is_plain=is_plain and date_format == grammar.ISO and column.storage == "string",
        date_format=date_format,
        century_from=century_from if "y" in form.fields else None,
        grain=grain,
        has_time=has_time,
    )


def _chosen_format(
    column: RawColumn,
    filled: Sequence[Spelling],
    stated: str | None,
    fits: list[str],
    readings: dict[str, Callable[[Spelling], date | None]],
) -> str:
    trained = column.trained.date_format if column.trained else None
    for known in (stated, trained):
        if known in fits:
            return known
    # A row that the known format reads otherwise must not change its date for its neighbours' sake.
    rivals = [*fits, *(known for known in [stated or trained] if known in readings)]
    for spelling in filled:
        if len({readings[name](spelling) for name in rivals} - {None}) > 1:
            options = " or ".join(f'"{name}"' for name in rivals)
            raise ValueFault(
                f"has dates such as {spelling.example!r}, which can be read two ways. "
                f"Set the source's `date_format` to {options}."
            )
    return fits[0]


def _require_certain_century(
    filled: Sequence[Spelling], reads: Callable[[Spelling], date | None]
) -> None:
    for spelling in filled:
        day = reads(spelling)
        if day and day.year > grammar.latest_certain_year():
            raise ValueFault(
                f"has two-digit years such as {spelling.example!r}, which may be {day.year - 100} "
                f"or {day.year}. Set the source's `century_from` to the earliest year that its "
                "dates can have."
            )
