"""Dates and times that arrive as text, as from a CSV file."""

import polars as pl

_DAYS = (
    *("%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%d-%b-%Y", "%d %B %Y", "%B %d, %Y", "%d-%b-%y"),
    *(
        f"{a}{mark}{b}{mark}{year}"
        for year in ("%y", "%Y")
        for mark in "/.-"
        for a, b in (("%d", "%m"), ("%m", "%d"))
    ),
)
_CLOCKS = ("", " %H:%M:%S%.f", " %H:%M", " %H:%M:%S%.f%#z", " %I:%M:%S %p", " %I:%M %p")
_MONTHS = ("%Y-%m", "%Y/%m", "%m/%Y", "%B %Y", "%B-%y")
_SORTS_AS_TEXT = r"^\d{4}[- ]?(?:Q[1-4]|W\d\d)$"


def holds_times(text: pl.Series) -> bool:
    """Whether all of the text is dates or times, in one way of writing them."""
    return text.len() > text.null_count() and bool(_readings(text))


def in_order(text: pl.Series, name: str) -> pl.Series:
    """Numbers that sort as the dates, times or numbers in the text do."""
    numbers = text.str.strip_chars().cast(pl.Float64, strict=False)
    if numbers.null_count() == text.null_count():
        return numbers
    if not (readings := _readings(text)):
        labels = text.drop_nulls().unique().sort()
        odd = next((label for label in labels[:1000] if not _readings(pl.Series([label]))), None)
        found = "times that are written in several ways" if odd is None else repr(odd)
        raise ValueError(
            f"time column {name!r} has {found}; write each like 2026-01-31, or as a number"
        )
    if any(not other.equals(readings[0]) for other in readings):
        raise ValueError(
            f"time column {name!r} has dates such as {text.drop_nulls()[0]!r}, in which day"
            " and month could be either way round; write them like 2026-01-31"
        )
    return readings[0]


def _readings(text: pl.Series) -> list[pl.Series]:
    """The ranks of the text under each format that fits all of it."""
    text = text.str.strip_chars().str.replace(r"(\d)T(\d)", "${1} ${2}")
    if text.str.contains(_SORTS_AS_TEXT).all():
        return [text.rank("dense").cast(pl.Float64)]
    sample, readings = text.drop_nulls()[:1], []
    for form in (*(day + clock for day in _DAYS for clock in _CLOCKS), *_MONTHS):
        # %Y would also take a year of two digits, which reads 01/02/03 in a third way.
        if "%Y" in form and not sample.str.contains(r"\d{4}").all():
            continue
        if not sample.str.to_datetime(form, strict=False).has_nulls():
            times = text.str.to_datetime(form, strict=False)
            if times.null_count() == text.null_count():
                readings.append(times.rank("dense").cast(pl.Float64))
    return readings
