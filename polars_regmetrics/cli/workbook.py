"""A workbook's sheet as text, so that it is read by the same rules as a CSV file."""

import csv
import datetime
import itertools
import warnings
import zipfile
from typing import Any

from polars_regmetrics.checks import import_extra, suggestion
from polars_regmetrics.cli.columns import Wanted
from polars_regmetrics.cli.layout import TITLE_LINES


def sheet_as_csv(path: str, name: str, wanted: Wanted, sheet: str | None, target: str) -> str:
    openpyxl = import_extra("openpyxl", "xlsx")
    with open(path, "rb") as file, warnings.catch_warnings():
        warnings.simplefilter("ignore")  # they are about styles
        try:
            book = openpyxl.load_workbook(file, read_only=True, data_only=True)
        except (zipfile.BadZipFile, KeyError, OSError, SyntaxError) as error:
            raise ValueError(f"{name} is not an xlsx workbook: {error}") from error
        if sheet is not None and sheet not in book.sheetnames:
            raise ValueError(f"{name} has no sheet {sheet!r}; {suggestion(sheet, book.sheetnames)}")
        for page in book.worksheets:
            page.reset_dimensions()  # some writers state too small a range
        chosen = book[sheet] if sheet else max(book.worksheets, key=lambda p: _found(p, wanted))
        with open(target, "w", encoding="utf-8", newline="") as text:
            csv.writer(text).writerows(map(_text, row) for row in chosen.values)
    return target


def _found(page: Any, wanted: Wanted) -> int:
    top = itertools.islice(page.values, TITLE_LINES)
    return max((wanted.found_in([_text(cell) for cell in row]) for row in top), default=0)


def _text(cell: object) -> str:
    if isinstance(cell, datetime.datetime) and cell.time() == datetime.time():
        return cell.date().isoformat()
    return "" if cell is None else str(cell)
