"""Dates and times that arrive as text, as from a CSV file."""

from collections.abc import Iterator

import polars as pl

_DAYS = (
    *(f"%Y{mark}%m{mark}%d" for mark in ("-", "/", ".", "")),
    *("%d-%b-%Y", "%d-%b-%y", "%d %B %Y", "%B %d, %Y", "%d%m%Y", "%m%d%Y"),
    *(f"%d{mark}%m{mark}{year}" for mark in "/.-" for year in ("%y", "%Y")),
    *(f"%m{mark}%d{mark}{year}" for mark in "/.-" for year in ("%y", "%Y")),
)
_CLOCKS = (" %H:%M:%S%.f", " %H:%M", " %H:%M:%S%.f%#z", " %I:%M:%S %p", " %I:%M %p")
_MONTHS = ("%Y-%m", "%Y/%m", "%Y.%m", "%YM%m", "%m/%Y", "%m.%Y", "%B %Y", "%B-%y")
_WEEKDAY = r"(?i)^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? +"
_QUARTER_OR_WEEK = r"^\d{4}[- ]?(?:Q[1-4]|W\d\d)$"


def holds_times(labels: pl.Series) -> bool:
    """Whether most of these distinct labels are dates or times, written in one way.

    Bare numbers are more often codes, so all of several must be dates.
    """
    if labels.cast(pl.Float64, strict=False).has_nulls():
        return any(reading.null_count() < len(labels) / 2 for reading in _readings(labels))
    return len(labels) > 1 and any(not reading.has_nulls() for reading in _readings(labels))


def in_order(text: pl.Series, name: str) -> pl.Series:
    """Numbers that sort as the dates, times or numbers in the text do."""
    labels = text.drop_nulls().unique().sort()
    numbers = labels.str.strip_chars().cast(pl.Float64, strict=False)
    readings = list(_readings(labels))
    best, *others = [r for r in readings if not r.has_nulls()] or [numbers]
    if best.has_nulls():
        odd = labels.filter(min([*readings, numbers], key=pl.Series.null_count).is_null())[0]
        raise ValueError(
            f"time column {name!r} has {odd!r}; write each time like 2026-01-31, or as a number"
        )
    if any(not other.equals(best) for other in others):
        raise ValueError(
            f"time column {name!r} has dates such as {labels[0]!r}, in which day and month could be"
            " either way round; write them like 2026-01-31"
        )
    return text.replace_strict(labels, best, default=None).cast(pl.Float64)


def _readings(labels: pl.Series) -> Iterator[pl.Series]:
    """The labels' ranks under each format that fits any of them; null where it does not."""
    text = labels.str.strip_chars().str.replace(_WEEKDAY, "").str.replace(r"(\d)T(\d)", "${1} ${2}")
    # Polars wants two digits for a day, a month or an hour. Tenths of a second get theirs behind.
    text = text.str.replace(r"(:\d\d\.\d)\b", "${1}0").str.replace_all(r"\b(\d)\b", "0${1}")
    sample = text.gather_every(len(text) // 20 + 1)
    forms = [*_DAYS, *_MONTHS]
    if sample.str.contains(":").any():
        forms += [day + clock for day in _DAYS for clock in _CLOCKS]
    if (is_sortable := text.str.contains(_QUARTER_OR_WEEK)).any():
        yield text.set(~is_sortable, None).rank("dense").cast(pl.Float64)
    for form in forms:
        if _parsed(sample, form).count():
            yield _parsed(text, form).rank("dense").cast(pl.Float64)


def _parsed(text: pl.Series, form: str) -> pl.Series:
    # Polars would also take 01/02/03 for a date in the year 1.
    times = text.str.to_datetime(form, strict=False)
    return pl.select(pl.when(times.dt.year().is_between(1700, 2200)).then(times)).to_series()
