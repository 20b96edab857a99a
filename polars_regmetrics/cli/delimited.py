"""CSV and its kin: where the table starts, what separates its cells, and its rows."""

import csv
import itertools
import os
import re
import shutil
from collections.abc import Callable
from typing import NamedTuple

import polars as pl

from polars_regmetrics.cli.cells import Cells
from polars_regmetrics.cli.columns import Wanted, folded
from polars_regmetrics.cli.text import lines_of

TITLE_LINES = 100
"""The header must be among the first lines, this many."""
_SEPARATORS = ",;\t|"
_OVERFLOW = "overflow"
_TAIL_BYTES = 65_536
_TOTAL = re.compile(r"(grand |sub)?(totals?|sum|average|mean|summe|gesamt)\W*", re.IGNORECASE)
_DATA = re.compile(r'^[\d\s.,+-]+$|"\s*$')  # a row cut short, or the end of a quoted cell


class Reading(NamedTuple):
    """The flags that settle how a file is read."""

    no_header: bool
    separator: str | None
    decimal: str | None
    encoding: str | None
    footer: int | None
    sheet: str | None


class _Layout(NamedTuple):
    separator: str
    header: list[str]
    skipped: int
    """The lines before the first row."""


class Delimited:
    def __init__(
        self,
        path: str,
        name: str,
        wanted: Wanted,
        reading: Reading,
        new_file: Callable[[], str],
    ) -> None:
        self._path, self._name, self._wanted, self._new_file = path, name, wanted, new_file
        self._decimal, separator, has_header = (
            reading.decimal,
            reading.separator,
            not reading.no_header,
        )
        separator = "\t" if separator in (r"\t", "tab") else separator
        if separator is not None and len(separator.encode()) != 1:
            raise ValueError(f"--separator must be one ASCII character, not {separator!r}")
        lines = list(itertools.islice(lines_of(self._path, self._name), TITLE_LINES + 50))
        if not any(line.strip() for line in lines):
            raise ValueError(f"{name} is empty")
        self._layout = (
            _find_header(lines, wanted, separator) if has_header else _headless(lines, separator)
        )
        self._places = wanted.positions(self._layout.header, name)
        self._line_end = "\r" if lines[0].endswith("\r") else "\n"
        # Where cells are parted by semicolons, a comma is as likely a decimal mark as a point.
        self._likely = None if self._layout.separator == ";" else "."
        rows = lines[self._layout.skipped :]
        self._cut_footer(reading.footer, rows)
        if self._layout.separator == " " or any(
            f'{self._layout.separator} "' in row for row in rows
        ):
            self._rewrite()
        try:
            self._cells = self._sample()
        except pl.exceptions.ComputeError:
            self._rewrite()
            self._cells = self._sample()
        self.looks_plain = self._cells.look_plain(self._decimal, self._likely)

    def plain(self) -> pl.LazyFrame:
        """The rows as Polars parses them. Anything unusual makes the query fail."""
        numbers = {str(self._places[name]) for name in self._cells.numbers}
        rows = self._scan(numbers, self._cells.missing_marks())
        return self._cells.plain(rows, unusual=pl.col(_OVERFLOW).is_not_null())

    def checked(self) -> pl.LazyFrame:
        """The rows, after a pass that finds the decimal mark and refuses what makes no sense."""
        try:
            return self._checked()
        except pl.exceptions.ComputeError:
            self._rewrite()
            return self._checked()

    def _checked(self) -> pl.LazyFrame:
        overflow = pl.col(_OVERFLOW).str.strip_chars() != ""
        long = self._scan().with_row_index("row").filter(overflow).select("row").head(1).collect()
        if long.height:
            raise self._too_many_cells(self._layout.skipped + 1 + long.item())
        return self._sample().checked(self._decimal, self._likely)

    def _sample(self) -> Cells:
        rows = self._scan().drop(_OVERFLOW)
        return Cells(
            rows, self._places, self._wanted, self._name, self._layout.skipped + 1, skip_blank=True
        )

    def _scan(
        self, numbers: set[str] | None = None, missing: dict[str, str] | None = None
    ) -> pl.LazyFrame:
        # Polars overlooks surplus cells when it reads only some columns; a spare column shows them.
        names = [*map(str, range(len(self._layout.header))), _OVERFLOW]
        return pl.scan_csv(
            self._path,
            has_header=False,
            separator=self._layout.separator,
            eol_char=self._line_end,
            skip_lines=self._layout.skipped,
            schema={name: pl.Float64 if name in (numbers or ()) else pl.String for name in names},
            null_values=missing or None,
            missing_columns="insert",
            raise_if_empty=False,
            glob=False,
        )

    def _rewrite(self) -> None:
        """Python's reader copes with what Polars refuses, such as the quote in `5" pipe`."""
        layout, target = self._layout, self._new_file()
        lines = itertools.islice(lines_of(self._path, self._name), layout.skipped, None)
        reader = csv.reader(lines, delimiter=layout.separator, skipinitialspace=True, strict=True)
        width = len(layout.header)
        with open(target, "w", encoding="utf-8", newline="") as file:
            file.write("\n" * layout.skipped)
            writer = csv.writer(file, lineterminator="\n")
            try:
                for row in reader:
                    if any(cell.strip() for cell in row[width:]):
                        raise self._too_many_cells(layout.skipped + reader.line_num)
                    writer.writerow(row[:width] + [""] * (width - len(row)))
            except csv.Error as error:
                line = layout.skipped + reader.line_num
                raise ValueError(
                    f"{self._name} has unbalanced quotes at or before row {line:,}: {error}"
                ) from error
        self._path, self._layout, self._line_end = target, layout._replace(separator=","), "\n"

    def _cut_footer(self, footer: int | None, first_rows: list[str]) -> None:
        """Leave out the last `footer` lines, or by default any notes below the table."""
        size, separator = os.path.getsize(self._path), self._layout.separator
        with open(self._path, "rb") as file:
            file.seek(max(size - _TAIL_BYTES, 0))
            tail = file.read().splitlines(keepends=True)
        end, cut = size, 0
        for line in reversed(tail[1:]):
            text = line.decode(errors="replace")
            cells = [cell.strip(' "\r\n') for cell in text.split(separator)]
            if any(cells):
                is_note = len(cells) == 1 < len(self._layout.header) and not _DATA.search(text)
                if cut == footer or (footer is None and not is_note):
                    label = next(filter(None, cells))
                    # A segment may be called Total, but then it has other rows too.
                    if (
                        footer is None
                        and _TOTAL.fullmatch(label)
                        and not any(label in row for row in first_rows if row != text)
                    ):
                        raise ValueError(
                            f"the last row of {self._name} is labelled {label!r}; pass"
                            f" --footer {cut + 1} to leave it out, or --footer {cut} to count it"
                        )
                    break
                cut += 1
            end -= len(line)
        if footer is not None and cut != footer:
            raise ValueError(f"--footer must be from 0 to {cut} for {self._name}, not {footer}")
        if end < size:
            self._path = shutil.copyfile(self._path, self._new_file())
            os.truncate(self._path, end)

    def _too_many_cells(self, row: int) -> ValueError:
        return ValueError(
            f"row {row:,} of {self._name} has more than {len(self._layout.header)} cells; put"
            f" quotes around any cell that holds {self._layout.separator!r}, or pass --separator"
        )


def _find_header(lines: list[str], wanted: Wanted, separator: str | None) -> _Layout:
    """The first line that names all the wanted columns, or else the one that comes nearest."""
    layouts: list[_Layout] = []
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


def _headless(lines: list[str], separator: str | None) -> _Layout:
    start = next(
        i for i, line in enumerate(lines) if line.strip() and not line.startswith(("#", "sep="))
    )
    first = _layout(lines, start, separator)
    return _Layout(first.separator, [str(place) for place in range(len(first.header))], start)


def _any_separator(lines: list[str]) -> bool:
    return any(separator in line for line in lines for separator in _SEPARATORS)


def _layout(lines: list[str], start: int, separator: str | None) -> _Layout:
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
    return _Layout(candidates[0], header, start + reader.line_num)
