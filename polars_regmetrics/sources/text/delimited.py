"""Blocks of delimited text as cells."""

import csv
import io
import itertools
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import polars as pl

from polars_regmetrics.sources.content import Content
from polars_regmetrics.sources.options import Options
from polars_regmetrics.sources.text.footer import is_filled
from polars_regmetrics.sources.text.layout import Layout, decoded

ROW = "row"
_SPARE = "spare"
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
    other_dates: Sequence[str] = ()
    """The fields of JSON that look like dates, whether or not they were copied."""

    def blocks(self) -> Iterator[bytes]:
        """A comment becomes a blank line, so that the rows keep their numbers."""
        blocks = self.content.blocks(self.layout.start, self.end, self.layout.dialect.quote)
        if not self.options.comment:
            return blocks
        comment = re.compile(b"(?m)^" + re.escape(self.options.comment.encode()) + b".*")
        return (comment.sub(b" ", block) for block in blocks)

    def cells(
        self, block: bytes, places: Sequence[int], plain: Mapping[int, Plain] = frozendict()
    ) -> pl.DataFrame:
        """Each `ROW` of the block, in columns named by place. They are text unless `plain`."""
        if len(places) > 16 and len(places) * block.count(b"\n") > _MOST_CELLS_IN_A_BLOCK:
            raise ValueError(f"{self.content.name} has far fewer cells in its rows than names")
        separator, quote = (mark.encode() for mark in self.layout.dialect)
        # Looking for one byte is far quicker than for three.
        is_padded = quote and quote in block and b" " in block and separator + b" " + quote in block
        for types in [] if is_padded or separator == b" " else [plain, {}] if plain else [{}]:
            try:
                return self._by_polars(block, places, types).with_row_index(ROW)
            except pl.exceptions.PolarsError, OSError:  # it takes some text for compressed data
                continue
        return self._by_python(block, places).with_row_index(ROW)

    def are_blank(self, block: bytes, rows: pl.Series, n_rows: int) -> pl.Series:
        """Whether these rows are empty in all their cells, not just in those that were read."""
        lines = pl.read_lines(b"\n" + block).to_series()[1:]
        if len(lines) == n_rows:
            marks = pl.escape_regex("".join(self.layout.dialect))
            return lines.gather(rows).str.contains(rf"^[\s\ufeff{marks}]*$")
        return pl.Series([not "".join(row).strip() for row, _ in self._rows(block)]).gather(rows)

    def footer_from(self, block: bytes, row: int) -> str:
        """The option that leaves out a row of the last block, and all the lines below it."""
        below = self.content.read(self.end, self.content.size - self.end).decode(errors="replace")
        own = (text for _, text in itertools.islice(self._rows(block), row, None))
        lines = "".join([*own, below]).split("\n")
        n_lines = sum(is_filled(line, self.layout, self.options) for line in lines)
        return self.options.spelt("footer", n_lines)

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
            separator=self.layout.dialect.separator,
            quote_char=self.layout.dialect.quote or None,
            schema={**schema, **types},
            null_values=missing or None,
            missing_columns="insert",
        )
        cells = rows.select(*map(str, places), _SPARE).collect()
        spare = cells.drop_in_place(_SPARE)
        if spare.null_count() < len(spare) and len(
            long := (spare.str.strip_chars() != "").arg_true()
        ):
            raise self._too_many_cells(long[0])
        return cells

    def _by_python(self, block: bytes, places: Sequence[int]) -> pl.DataFrame:
        """Python's reader copes with what Polars refuses, such as the quote in `5" pipe`."""
        columns: dict[int, list[str | None]] = {place: [] for place in places}
        width, is_spaced = len(self.layout.header), self.layout.dialect.separator == " "
        for number, (row, text) in enumerate(self._rows(block)):
            if "".join(row[width:]).strip():
                raise self._too_many_cells(number)
            if is_spaced and any(row) and len(row) - text.rstrip("\r\n").endswith(" ") < width:
                # Only single spaces show which cell is empty.
                row = next(self.layout.dialect.reader([text], padded=False))
                if len(row) != width:
                    fault = f"has fewer than {width} cells, and spaces do not show which is empty"
                    raise RowError(number, f"{fault}; write NA there")
            for place, cells in columns.items():
                cells.append(row[place] or None if place < len(row) else None)
        return pl.DataFrame(pl.Series(str(p), cells, pl.String) for p, cells in columns.items())

    def _rows(self, block: bytes) -> Iterator[tuple[list[str], str]]:
        """Each row's cells, and the text that they were read from."""
        lines = io.StringIO(decoded(block, self.content.name, self.options), newline="").readlines()
        reader, n_rows, n_lines = self.layout.dialect.reader(lines, strict=True), 0, 0
        try:
            for row in reader:
                yield row, "".join(lines[n_lines : reader.line_num])
                n_rows, n_lines = n_rows + 1, reader.line_num
        except csv.Error as error:
            advice = f"if no cell is quoted, use {self.options.spelt('quote', '')}"
            raise RowError(n_rows, f"has unbalanced quotes: {error}; {advice}") from error

    def _too_many_cells(self, row: int) -> RowError:
        return RowError(
            row,
            f"has more than {len(self.layout.header)} cells; put quotes around any cell that holds"
            f" {self.layout.dialect.separator!r}, and give every column a name in the header",
        )
