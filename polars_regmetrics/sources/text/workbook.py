"""A workbook's sheet as text with tabs. Commas would suggest that 1.234 has a decimal point."""

import csv
import datetime
import io
import itertools
import re
import warnings
import zipfile
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

lazy from openpyxl.utils import column_index_from_string

from polars_regmetrics.checks import import_extra, suggestion
from polars_regmetrics.sources.content import Content, chunks_of
from polars_regmetrics.sources.limits import check_expansion
from polars_regmetrics.sources.text.layout import TITLE_LINES
from polars_regmetrics.sources.text.numbers import STORED_POINT
from polars_regmetrics.sources.wanted import Wanted

UNCALCULATED = "\ue001"
"""Stands for a formula whose stored value may not be its result."""

_LAST_ROW = 2**20
# openpyxl tells neither of these while it streams a sheet.
_MERGED = re.compile(rb'mergeCell ref="([A-Z]+)(\d+):[A-Z]+(\d+)"')
_FORMULA_OF_ZERO = re.compile(rb'<c r="([A-Z]+)(\d+)"[^<]*<f[^<]*(?:</f>)?<v>0</v>')
_FORMULA = re.compile(rb'<c r="([A-Z]+)(\d+)"[^<]*<f')
_LONGEST_MATCH = 2**16


def sheet_as_csv(content: Content, wanted: Wanted, sheet: str | None) -> Iterator[bytes]:
    openpyxl = import_extra("openpyxl", "xlsx")
    name, file = content.name, io.BytesIO(content.read(0, content.size))
    try:
        archive = zipfile.ZipFile(file)
        check_expansion(name, content.size, sum(part.file_size for part in archive.infolist()))
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # they are about styles
            book = openpyxl.load_workbook(file, read_only=True, data_only=True)
            rows = _rows(_chosen(book, name, wanted, sheet), archive)
            size = 0
            while some := list(itertools.islice(rows, 100)):
                csv.writer(text := io.StringIO(), delimiter="\t").writerows(some)
                check_expansion(name, content.size, size := size + text.tell())
                yield text.getvalue().encode()
    except (zipfile.BadZipFile, KeyError, SyntaxError) as error:
        raise ValueError(f"{name} is not an xlsx workbook: {error}") from error


def _chosen(book: Any, name: str, wanted: Wanted, sheet: str | None) -> Any:
    for page in book.worksheets:
        page.reset_dimensions()  # some writers state too small a range
    if sheet is not None:
        if sheet not in book.sheetnames:
            raise ValueError(f"{name} has no sheet {sheet!r}; {suggestion(sheet, book.sheetnames)}")
        return book[sheet]

    def merit(page: Any) -> tuple[bool, bool, int]:
        rows = itertools.islice(page.values, TITLE_LINES)
        top = [[str(value) for value in row if value is not None] for row in rows]
        found = max(map(wanted.found_in, top), default=0)
        has_table = sum(len(row) > 1 for row in top) > 1
        is_fit = found == len(wanted.names) if wanted.names else has_table
        return is_fit, page.sheet_state == "visible", found

    return max(book.worksheets, key=merit)


def _rows(page: Any, archive: zipfile.ZipFile) -> Iterator[list[str]]:
    merged, formulas = _places(page, archive)
    running: dict[int, tuple[int, str]] = {}
    for number, cells in enumerate(page.rows, 1):
        if number > _LAST_ROW:
            raise KeyError(f"it has a row past {_LAST_ROW:,}")
        row = dict(enumerate(map(_text, cells))) | dict.fromkeys(formulas[number], UNCALCULATED)
        running = {place: cell for place, cell in running.items() if cell[0] >= number}
        running |= {place: (last, row.get(place, "")) for place, last in merged[number]}
        row |= {place: text for place, (_, text) in running.items()}
        # The empty cell at the end keeps a row with only a key from passing for a note.
        yield [row.get(place, "") for place in range(max(row, default=0) + 2)]


def _places(
    page: Any, archive: zipfile.ZipFile
) -> tuple[dict[int, set[tuple[int, int]]], dict[int, set[int]]]:
    """By row: the place and last row of each merged cell, and the places of uncalculated ones."""

    def place(letters: bytes) -> int:
        return int(column_index_from_string(letters.decode())) - 1

    settings, stale = archive.read("xl/workbook.xml"), None
    if re.search(rb'calcMode="manual"', settings):
        stale = _FORMULA
    elif re.search(rb'fullCalcOnLoad="(1|true)"', settings):  # XlsxWriter, which stores 0 for each
        stale = _FORMULA_OF_ZERO
    merged, formulas, xml = defaultdict(set), defaultdict(set), b""
    with archive.open(page._worksheet_path) as part:
        for chunk in chunks_of(part):
            xml = xml[-_LONGEST_MATCH:] + chunk
            for letters, first, last in _MERGED.findall(xml):
                merged[int(first)].add((place(letters), int(last)))
            for letters, row in stale.findall(xml) if stale else ():
                formulas[int(row)].add(place(letters))
    return merged, formulas


def _text(cell: Any) -> str:
    value = cell.value
    if isinstance(value, float):
        return str(value).replace(".", STORED_POINT)
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        return str(value if "h" in cell.number_format.lower() else value.date())
    return "" if value is None else str(value)
