"""The rows of CSV and its kin."""

import csv
import itertools
import os
import shutil
from collections.abc import Callable
from typing import NamedTuple

import polars as pl

from polars_regmetrics.cli.cells import Cells
from polars_regmetrics.cli.columns import Wanted
from polars_regmetrics.cli.layout import TITLE_LINES, find_header, headless, table_end
from polars_regmetrics.cli.text import lines_of

_OVERFLOW = "overflow"


class Reading(NamedTuple):
    """The flags that settle how a file is read."""

    no_header: bool
    separator: str | None
    decimal: str | None
    encoding: str | None
    footer: int | None
    sheet: str | None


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
        self._decimal = reading.decimal
        separator = "\t" if reading.separator in (r"\t", "tab") else reading.separator
        if separator is not None and len(separator.encode()) != 1:
            raise ValueError(f"--separator must be one ASCII character, not {separator!r}")
        lines = list(itertools.islice(lines_of(self._path, self._name), TITLE_LINES + 50))
        if not any(line.strip() for line in lines):
            raise ValueError(f"{name} is empty")
        layout = self._layout = (
            headless(lines, separator)
            if reading.no_header
            else find_header(lines, wanted, separator)
        )
        self._places = wanted.positions(self._layout.header, name)
        self._line_end = "\r" if lines[0].endswith("\r") else "\n"
        # Where cells are parted by semicolons, a comma is as likely a decimal mark as a point.
        self._likely = None if layout.separator == ";" else "."
        rows = lines[layout.skipped :]
        if (end := table_end(path, name, layout, rows, reading.footer)) < os.path.getsize(path):
            self._path = shutil.copyfile(path, new_file())
            os.truncate(self._path, end)
        if layout.separator == " " or any(f'{layout.separator} "' in row for row in rows):
            self._rewrite()
        try:
            self._cells = self._sample()
        except pl.exceptions.ComputeError:
            self._rewrite()
            self._cells = self._sample()
        self.plain_decimal = self._cells.plain_decimal(self._decimal, self._likely)

    def plain(self, decimal: str) -> pl.LazyFrame:
        """The rows in a single quick pass. Anything unusual makes the query fail."""
        numbers = {str(self._places[name]) for name in self._cells.numbers}
        rows = self._scan(numbers if decimal == "." else None, self._cells.missing_marks)
        return self._cells.plain(rows, decimal, unusual=pl.col(_OVERFLOW).is_not_null())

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

    def _too_many_cells(self, row: int) -> ValueError:
        return ValueError(
            f"row {row:,} of {self._name} has more than {len(self._layout.header)} cells; put"
            f" quotes around any cell that holds {self._layout.separator!r}, or pass --separator"
        )
