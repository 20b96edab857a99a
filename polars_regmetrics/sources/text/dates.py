"""Dates and times as people write them."""

from collections.abc import Sequence

import polars as pl

# No cell is read in this form. It is there because Jan-15 may be a day as well as a month.
_NO_YEAR = "%B-%d"
DAYS = (
    *(f"%Y{mark}%m{mark}%d" for mark in "-/."),
    *("%d-%b-%y", "%d-%b-%Y", "%d %B %Y", "%B %d, %Y", "%d%b%Y"),
    *(f"%d{mark}%m{mark}{year}" for mark in "/.-" for year in ("%y", "%Y")),
    *(f"%m{mark}%d{mark}{year}" for mark in "/.-" for year in ("%y", "%Y")),
    *(f"%y{mark}%m{mark}%d" for mark in "-/."),
)
MONTHS = ("%m/%Y", "%B %Y", "%B-%y", "%B-%Y", _NO_YEAR)
ZONE = r":\d\d(?:\.\d+)? ?(?:Z|[+-]\d\d(?::?\d\d)?)$"

_CLOCKS = (" %H:%M:%S%.f", " %H:%M", " %I:%M:%S %p", " %I:%M %p", "")
_ZONED_CLOCKS = (" %H:%M:%S%.f%#z", " %H:%M%#z")
_WEEKDAY = r"(?i)^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? +"


def readings(labels: pl.Series, forms: Sequence[str]) -> dict[str, pl.Series]:
    """The labels as times, under each form of date that fits any; null where it does not.

    A time of day may follow the date. One with a zone is given in UTC.
    """
    text = labels.str.strip_chars().str.replace(_WEEKDAY, "").str.replace(r"(\d)T(\d)", "${1} ${2}")
    # Polars wants two digits for a day, a month or an hour. Tenths of a second get theirs behind.
    text = text.str.replace(r"(:\d\d\.\d)\b", "${1}0").str.replace_all(r"\b(\d)\b", "0${1}")
    clocks = (*_CLOCKS, *_ZONED_CLOCKS) if text.str.contains(":").any() else ("",)
    found = text.to_frame("text").select(
        pl.coalesce(
            _parsed(form + clock) for clock in (("",) if _has_clock(form) else clocks)
        ).alias(form)
        for form in forms
    )
    return {times.name: times for times in found if times.count()}


def parse(cells: pl.Series, form: str, dtype: pl.DataType) -> pl.Series:
    """Dates or times; null where a cell is none, or has a time of day that a date would lose."""
    if form == DAYS[0] and dtype == pl.Date and (cells.str.len_bytes() == len("2026-01-31")).all():
        return cells.str.to_date(form, strict=False)
    labels = cells.unique()
    times = readings(labels, [form]).get(form, pl.Series([None] * len(labels), dtype=pl.Datetime))
    if dtype == pl.Date:
        times = times.set(times != times.dt.truncate("1d"), None)
    return cells.replace_strict(labels, times.cast(dtype), default=None)


def _has_clock(form: str) -> bool:
    return any(code in form for code in ("%H", "%I", "%T", "%R"))


def _parsed(form: str) -> pl.Expr:
    text, form = pl.col("text"), form.replace("%dT", "%d ")
    if form == _NO_YEAR:
        text, form = text + " 1904", f"{form} %Y"
    times = text.str.to_datetime(form, time_unit="us", strict=False).dt.replace_time_zone(None)
    # Polars would also take 01/02/03 for a date in the year 1.
    return pl.when(times.dt.year() >= 1000).then(times)
