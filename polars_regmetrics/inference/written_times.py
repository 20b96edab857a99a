"""Dates and times that arrive as text, as from a CSV file."""

from collections.abc import Iterator

import polars as pl

from polars_regmetrics.sources.text import dates

# Where times are asked for, these forms are no mere numbers.
_FORMS = (
    *dates.DAYS,
    *dates.MONTHS,
    "%Y%m%d",
    "%d%m%Y",
    "%m%d%Y",
    "%Y-%m",
    "%Y/%m",
    "%Y.%m",
    "%YM%m",
    "%m.%Y",
)
_QUARTER_OR_WEEK = r"^\d{4}([- ]?(?:Q[1-4]|W\d\d)|-\d\d-\d\d/\d{4}-\d\d-\d\d)$"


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
            f"time column {name!r} has dates such as {labels[0]!r}, which have two readings; write"
            " them like 2026-01-31, or give a date_format (--date-format) such as %d/%m/%Y"
        )
    return text.replace_strict(labels, best, default=None).cast(pl.Float64)


def _readings(labels: pl.Series) -> Iterator[pl.Series]:
    """The labels' ranks under each format that fits any of them; null where it does not."""
    text = labels.str.strip_chars()
    if (is_sortable := text.str.contains(_QUARTER_OR_WEEK)).any():
        yield text.set(~is_sortable, None).rank("dense").cast(pl.Float64)
    forms = list(dates.readings(text.gather_every(len(text) // 20 + 1), _FORMS))
    for times in dates.readings(text, forms).values():
        times = times.set(~times.dt.year().is_between(1700, 2200), None)
        if times.count():
            yield times.rank("dense").cast(pl.Float64)
