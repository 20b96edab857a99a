"""Blocks of delimited text as cells."""

import csv
import io
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import polars as pl

from polars_regmetrics.sources.content import Content
from polars_regmetrics.sources.options import Options
from polars_regmetrics.sources.text.layout import Layout, decoded

ROW = "row"
_SPARE = "spare"
_LINE_BYTES = 16_384
_MOST_CELLS_IN_A_BLOCK = 20_000_000


class RowError(Exception):
    """A fault in a row of a block. Only the reader of all blocks knows that row's number."""

    def __init__(self, row: int, fault: str) -> None:
        self.row, self.fault = row, fault


class Plain(NamedTuple):
    """How Polars can parse a column by itself, going by its first cells."""

    dtype: type[pl.DataType]
    missing: str | None


class Delimited(NamedTuple):
    content: Content
    layout: Layout
    end: int
    options: Options

    def blocks(self) -> Iterator[bytes]:
        return self.content.blocks(self.layout.start, self.end, quoted=True)

    def cells(
        self, block: bytes, places: Sequence[int], plain: Mapping[int, Plain]
    ) -> pl.DataFrame:
        """Each `ROW` of the block, in columns named by place. They are text unless `plain`."""
        if len(places) > 16 and len(places) * block.count(b"\n") > _MOST_CELLS_IN_A_BLOCK:
            raise ValueError(f"{self.content.name} has far fewer cells in its rows than names")
        separator = self.layout.separator
        # Looking for one byte is far quicker than for three.
        is_padded = b'"' in block and b" " in block and f'{separator} "'.encode() in block
        is_padded |= separator == " "
        for types in [] if is_padded else [plain, {}] if plain else [{}]:
            try:
                return self._by_polars(block, places, types).with_row_index(ROW)
            except pl.exceptions.PolarsError, OSError:  # it takes some text for compressed data
                continue
        return self._by_python(block, places).with_row_index(ROW)

    def are_blank(self, block: bytes, rows: pl.Series, n_rows: int) -> pl.Series:
        """Whether these rows are empty in all their cells, not just in those that were read."""
        lines = pl.read_lines(b"\n" + block).to_series()[1:]
        if len(lines) == n_rows:
            separator = pl.escape_regex(self.layout.separator)
            return lines.gather(rows).str.contains(rf'^[\s\ufeff"{separator}]*$')
        return pl.Series([not "".join(row).strip() for row in self._rows(block)]).gather(rows)

    def last_lines(self) -> list[str]:
        start = max(self.end - _LINE_BYTES, 0)
        text = self.content.read(start, self.end - start).decode(errors="replace")
        return [line.rstrip() for line in text.split("\n") if line.strip(self._padding)]

    def footer_of(self, n_rows: int) -> str:
        """The option that leaves out the last rows, and any lines below them."""
        below = self.content.read(self.end, self.content.size - self.end).decode(errors="replace")
        n_lines = sum(bool(line.strip(self._padding)) for line in below.split("\n"))
        return self.options.spelt("footer", n_rows + n_lines)

    @property
    def _padding(self) -> str:
        return f' \t\r\n"{self.layout.separator}'

    def _by_polars(
        self, block: bytes, places: Sequence[int], plain: Mapping[int, Plain]
    ) -> pl.DataFrame:
        # Polars overlooks surplus cells when it reads only some columns; a spare column shows them.
        schema = dict.fromkeys([*map(str, range(len(self.layout.header))), _SPARE], pl.String)
        types = {str(place): column.dtype for place, column in plain.items()}
        missing = {str(place): c.missing for place, c in plain.items() if c.missing is not None}
        rows = pl.scan_csv(
            block,
            has_header=False,
            separator=self.layout.separator,
            schema={**schema, **types},
            null_values=missing or None,
            missing_columns="insert",
        )
        cells = rows.select(*map(str, places), _SPARE).collect()
        spare = cells.drop_in_place(_SPARE)
        if spare.count() and len(long := (spare.str.strip_chars() != "").arg_true()):
            raise self._too_many_cells(long[0])
        return cells

    def _by_python(self, block: bytes, places: Sequence[int]) -> pl.DataFrame:
        """Python's reader copes with what Polars refuses, such as the quote in `5" pipe`."""
        columns: dict[int, list[str | None]] = {place: [] for place in places}
        for number, row in enumerate(self._rows(block)):
            if "".join(row[len(self.layout.header) :]).strip():
                raise self._too_many_cells(number)
            for place, cells in columns.items():
                cells.append(row[place] or None if place < len(row) else None)
        return pl.DataFrame(pl.Series(str(p), cells, pl.String) for p, cells in columns.items())

    def _rows(self, block: bytes) -> Iterator[list[str]]:
        lines = io.StringIO(decoded(block, self.content.name, self.options), newline="")
        reader = csv.reader(
            lines, delimiter=self.layout.separator, skipinitialspace=True, strict=True
        )
        n_read = 0
        try:
            for row in reader:
                yield row
                n_read += 1
        except csv.Error as error:
            raise RowError(n_read, f"has unbalanced quotes: {error}") from error

    def _too_many_cells(self, row: int) -> RowError:
        return RowError(
            row,
            f"has more than {len(self.layout.header)} cells; put quotes around any cell that holds"
            f" {self.layout.separator!r}, and give every column a name in the header",
        )
