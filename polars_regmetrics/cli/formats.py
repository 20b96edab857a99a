"""A table as text. What the user wrote stays text in each format."""

import itertools
import json
import math
import unicodedata
from collections.abc import Iterator
from pathlib import Path

import polars as pl
import polars.selectors as cs

from polars_regmetrics.checks import import_extra
from polars_regmetrics.texts import harmless, markdown_table, shown

_SHEET_ROWS = 2**20
_SHEET_DIGITS = 10**15
"""A sheet rounds a whole number from this size on."""
_FORMULA = r"^(\s*[=+\-@]|[\t\r])"
_PLAIN_NUMBER = r"^[+-]?\d+(\.\d+)?$"


def as_table(table: pl.DataFrame) -> Iterator[str]:
    """Aligned columns with six digits. A single row is turned on its side."""
    rows = [[harmless(shown(value, 6)) for value in row] for row in table.iter_rows()]
    header = [harmless(name) for name in table.columns]
    to_right = [dtype.is_numeric() for dtype in table.dtypes]
    if len(rows) == 1:
        lines, to_right = [list(pair) for pair in zip(header, rows[0], strict=True)], [False, False]
    else:
        lines = [header, *rows]
    widths = [max(map(_width, column)) for column in zip(*lines, strict=True)]
    if len(rows) != 1:
        lines.insert(1, ["-" * width for width in widths])
    for line in lines:
        cells = []
        for cell, width, right in zip(line, widths, to_right, strict=True):
            padding = " " * (width - _width(cell))
            cells.append(padding + cell if right else cell + padding)
        yield "  ".join(cells).rstrip() + "\n"


def as_markdown(table: pl.DataFrame) -> Iterator[str]:
    rows = ([shown(value, None) for value in row] for row in table.iter_rows())
    return markdown_table(table.columns, [dtype.is_numeric() for dtype in table.dtypes], rows)


def as_csv(table: pl.DataFrame, separator: str = ",") -> Iterator[str]:
    """Text that a spreadsheet would run as a formula gets an apostrophe in front."""
    table = table.with_columns(
        cs.list().list.join(", "), cs.categorical().cast(pl.String), cs.enum().cast(pl.String)
    )
    header = pl.DataFrame([table.columns], orient="row")
    text = cs.string()
    is_formula = text.str.contains(_FORMULA) & ~text.str.contains(_PLAIN_NUMBER)
    for part in (header, *table.iter_slices()):
        guarded = part.with_columns(
            pl.when(is_formula).then("'" + text).otherwise(text).name.keep()
        )
        yield guarded.write_csv(separator=separator, include_header=False)


def as_json(table: pl.DataFrame) -> Iterator[str]:
    """A list of records. JSON has no NaN or infinity, so they are written as text."""
    yield "["
    for position, row in enumerate(table.iter_rows(named=True)):
        record = {name: _finite(value) for name, value in row.items()}
        yield ("," if position else "") + "\n  " + json.dumps(record, default=str, allow_nan=False)
    yield "\n]\n"


def write_workbook(table: pl.DataFrame, path: Path) -> None:
    """Text is stored as text, so that `=1+1` is no formula. A sheet has no NaN or time zone."""
    openpyxl = import_extra("openpyxl", "xlsx")
    if table.height >= _SHEET_ROWS:
        raise ValueError(f"a sheet holds under {_SHEET_ROWS:,} rows; write .csv or .parquet")
    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet("table")
    sheet.freeze_panes = "A2"
    for place, name in enumerate(table.columns, 1):
        letter = openpyxl.utils.get_column_letter(place)
        sheet.column_dimensions[letter].width = max(len(name) + 2, 12)

    def cell(value: object) -> object:
        value = _finite(value)
        is_long = isinstance(value, int) and abs(value) >= _SHEET_DIGITS
        if is_long or isinstance(value, list) or getattr(value, "tzinfo", None):
            value = shown(value, None)
        if not isinstance(value, str):
            return value
        text = openpyxl.cell.WriteOnlyCell(sheet, harmless(value, keep="\n\t"))
        text.data_type = "s"
        return text

    for row in itertools.chain([table.columns], table.iter_rows()):
        sheet.append([cell(value) for value in row])
    book.save(path)


def _finite(value: object) -> object:
    return json.dumps(value) if isinstance(value, float) and not math.isfinite(value) else value


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    return sum(
        0 if unicodedata.combining(c) else 1 + (unicodedata.east_asian_width(c) in "WF")
        for c in text
    )
