"""Where the table in a text file starts and ends, and what separates its cells."""

import csv
import os
import re
from typing import NamedTuple

from polars_regmetrics.cli.columns import Wanted, folded

TITLE_LINES = 100
"""The header must be among the first lines, this many."""
_SEPARATORS = ",;\t|"
_MOST_NOTES = 10
_TAIL_BYTES = 65_536
_TOTAL = re.compile(r"(grand |sub)?(totals?|sum|average|mean|summe|gesamt)\W*", re.IGNORECASE)
_DATA = re.compile(r'^[\d\s.,+-]+$|"\s*$')  # a row cut short, or the end of a quoted cell


class Layout(NamedTuple):
    separator: str
    header: list[str]
    skipped: int
    """The lines before the first row."""


def find_header(lines: list[str], wanted: Wanted, separator: str | None) -> Layout:
    """The first line that names all the wanted columns, or else the one that comes nearest."""
    layouts: list[Layout] = []
    for start, line in enumerate(lines[:TITLE_LINES]):
        mentions = any(folded(name).replace('"', '""') in folded(line) for name in wanted.names)
        if line.strip() and (mentions or not layouts):
            layouts.append(_layout(lines, start, separator))
            if wanted.found_in(layouts[-1].header) == len(wanted.names) and (
                layouts[-1].separator != " " or not _any_separator(lines[start:])
            ):
                return layouts[-1]
    return max(
        layouts, key=lambda layout: (layout.separator != " ", wanted.found_in(layout.header))
    )


def headless(lines: list[str], separator: str | None) -> Layout:
    rows = [
        i for i, line in enumerate(lines) if line.strip() and not line.startswith(("# ", "sep="))
    ]
    # A title has no separator, where the rows have.
    start = next((i for i in rows if _any_separator([lines[i]])), rows[0] if rows else 0)
    first = _layout(lines, start, separator)
    return Layout(first.separator, [str(place) for place in range(len(first.header))], start)


def table_end(
    path: str, name: str, layout: Layout, first_rows: list[str], footer: int | None
) -> int:
    """The byte at which the last `footer` lines begin, or by default any notes below the table."""
    end = size = os.path.getsize(path)
    with open(path, "rb") as file:
        file.seek(max(size - _TAIL_BYTES, 0))
        tail = file.read().splitlines(keepends=True)[1:]
    cut = 0
    for line in reversed(tail):
        text = line.decode(errors="replace")
        cells = [cell.strip(' "\r\n') for cell in text.split(layout.separator)]
        if label := next(filter(None, cells), None):
            if cut == footer:
                break
            is_note = len(cells) == 1 < len(layout.header) and not _DATA.search(text)
            if footer is None and not is_note:
                # A segment may be called Total, but then it has other rows too.
                if _TOTAL.fullmatch(label) and not any(label in r for r in first_rows if r != text):
                    raise ValueError(
                        f"the last row of {name} is labelled {label!r}; pass --footer {cut + 1}"
                        f" to leave it out, or --footer {cut} to count it"
                    )
                break
            cut += 1
        end -= len(line)
    if footer is not None and cut != footer:
        raise ValueError(f"--footer must be from 0 to {cut} for {name}, not {footer}")
    return size if footer is None and cut > _MOST_NOTES else end


def _any_separator(lines: list[str]) -> bool:
    return any(separator in line for line in lines for separator in _SEPARATORS)


def _layout(lines: list[str], start: int, separator: str | None) -> Layout:
    candidates = (
        [separator] if separator else [s for s in _SEPARATORS if s in lines[start]] or [" "]
    )
    if len(candidates) > 1:
        import clevercsv

        dialect = clevercsv.Detector().detect(
            "".join(lines[start : start + 30]), delimiters=candidates
        )
        candidates = [dialect.delimiter] if dialect and dialect.delimiter else candidates
    reader = csv.reader(lines[start:], delimiter=candidates[0], skipinitialspace=True)
    try:
        header = next(reader)
    except csv.Error:
        header = []
    return Layout(candidates[0], header, start + reader.line_num)
