"""What a column of text holds, and labels in one spelling."""

import polars as pl

from polars_regmetrics.sources.text import dates, numbers

NARROW = (pl.Null, pl.Boolean, pl.Int64)
_WIDENING = (*NARROW, pl.Float64, pl.String)
"""Each of these types can hold what those before it can."""
POINTED = r"^\s*(-?\d+)\.0\s*$"

_CODE = r"^\s*(0\d+|\d{19,})\s*$"
_MONTH = "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec"
# A version such as 2.1.10 is no date.
_DATE = (
    r"(?i)\d/\d+/\d|\d{4}[.-]\d\d?[.-]\d|\d[.-]\d\d?[.-]\d{4}|\b\d\d[.-]\d\d[.-]\d\d\b|\d/\d{4}"
    rf"|({_MONTH}).*\d\d"
)
_ISO_DATE = r"^\d{4}-(0[1-9]|1[0-2])-[0-3]\d$"
_MOST_LABELS = 100


def type_of(cells: pl.Series) -> type[pl.DataType]:
    """Numbers if most cells are numbers, and none is a code such as 007."""
    cells = cells.drop_nulls()
    if cells.len() and cells.cast(pl.Int64, strict=False).cast(pl.String).equals(cells):
        return pl.Int64
    cells = cells.filter(~numbers.is_missing(cells))
    if cells.is_empty():
        return pl.Null
    if (is_truth := numbers.is_truth(cells)).all():
        return pl.Boolean
    if cells.str.contains(_CODE).any():
        return pl.String
    if not cells.str.strip_chars().cast(pl.Int64, strict=False).has_nulls():
        return pl.Int64
    values = numbers.parse(cells, ".")
    if values.has_nulls():
        values = values.fill_null(numbers.parse(cells, ","))
    return pl.Float64 if values.filter(~is_truth).count() > len(cells) / 2 else pl.String


def widened(dtype: pl.DataType, cells: pl.Series) -> pl.DataType:
    """A type that holds these cells as well."""
    found = dtype if dtype == pl.String else type_of(cells)()
    if {type(found), type(dtype)} == {pl.Boolean, pl.Int64}:
        return pl.Float64()
    return max(dtype, found, key=_WIDENING.index)


def would_merge(cells: pl.Series) -> bool:
    """Whether two cells, such as the versions 1.1 and 1.10, differ only by zeros at the end."""
    written = cells.filter(cells.str.contains(r"^\d+\.\d*[1-9]0*$")).unique()
    return written.str.strip_chars_end("0").n_unique() < len(written)


def are_pointed(cells: pl.Series) -> bool:
    """pandas writes the key 7 as 7.0 in any file that also has a missing key."""
    return cells.str.contains(POINTED).all()


def look_merged(cells: pl.Series) -> bool:
    """A spreadsheet exports a merged key in its first row, and leaves the others empty."""
    if not cells.has_nulls():
        return False
    keys = cells.drop_nulls()
    return 1 < len(keys) == keys.n_unique() and 2 * len(keys) <= len(cells) and cells[0] is not None


def date_forms(cells: pl.Series, given: str | None) -> list[str]:
    """The forms of date under which the first labels are all dates."""
    if not given:
        if not cells.str.contains(_DATE).any():
            return []
        if cells.str.contains(_ISO_DATE).all():  # the usual case, and quicker
            return [dates.DAYS[0]]
    labels = cells.unique(maintain_order=True).head(_MOST_LABELS)
    labels = labels.filter(~numbers.is_missing(labels))
    usual = [*dates.DAYS, *dates.MONTHS] if labels.str.contains(_DATE).all() else []
    for forms in ([given] if given else [], usual):
        found = dates.readings(labels, forms) if forms and labels.len() else {}
        if fitting := [form for form, times in found.items() if not times.has_nulls()]:
            return fitting
    return []


def time_type(cells: pl.Series) -> pl.DataType:
    if not cells.str.contains(":").any():
        return pl.Date()
    return pl.Datetime("us", "UTC" if cells.str.contains(dates.ZONE).any() else None)


def tidy_labels(cells: pl.Series) -> pl.Series:
    """Labels that look the same become the same, and an empty one is null."""
    written = cells.unique().drop_nulls()
    if not written.str.contains(r"^ | $|^$|[^ -~]").any():
        return cells
    tidy = written.str.normalize("NFC").str.replace_all(r"\p{Zs}", " ")
    tidy = tidy.str.replace_many(["\u200b", "\ufeff", numbers.STORED_POINT], ["", "", "."])
    tidy = tidy.str.strip_chars(" \r").replace("", None)
    return cells if tidy.equals(written) else cells.replace_strict(written, tidy, default=None)
