"""Delimited text as typed columns. No cell is guessed at, and none becomes null unasked."""

import collections
import contextlib
import functools
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

import polars as pl

from polars_regmetrics.sources.text import kinds
from polars_regmetrics.sources.text.column import Role, TextColumn
from polars_regmetrics.sources.text.delimited import ROW, Delimited, RowError
from polars_regmetrics.sources.text.totals import Block, Totals
from polars_regmetrics.sources.wanted import Wanted

type Read = Callable[[bytes], tuple[pl.DataFrame, int]]
"""Gives a block's rows, and how many it had before blank ones and headers were left out."""

_SAMPLE_ROWS = 2000
_BLOCKS_AHEAD = min(pl.thread_pool_size() + 1, 8)


class TextTable:
    """It keeps no rows, so a great many can be open. Inside, a column is named by its place."""

    def __init__(self, text: Delimited, wanted: Wanted) -> None:
        self._text, self._options, self._file = text, text.options, text.content.name
        self._places = wanted.places(text.layout.header, self._file)
        sample = self._first_cells([*self._places.values()])
        self.has_rows = not sample.is_empty()
        self._columns = {
            name: TextColumn(
                name,
                self._role(name, wanted),
                sample[str(place)].head(_SAMPLE_ROWS),
                text,
                functools.partial(self._all_cells, [place]),
            )
            for name, place in self._places.items()
        }
        if sample.height > _SAMPLE_ROWS or not self._is_one_block:
            self._widen()

    @property
    def schema(self) -> pl.Schema:
        return pl.Schema({name: column.dtype for name, column in self._columns.items()})

    def date_columns(self) -> list[str]:
        """Those of the whole file, wanted or not."""
        header = self._text.layout.header
        sample = self._first_cells(range(len(header))).head(_SAMPLE_ROWS).drop(ROW)
        forms = (kinds.date_forms(cells, self._options.date_format) for cells in sample)
        dated = [name for name, found in zip(header, forms, strict=True) if name and found]
        return [*dated, *self._text.other_dates]

    def read(self, names: list[str], as_text: Sequence[str]) -> Iterator[pl.DataFrame]:
        """The columns in `as_text` stay as they are written, since other files may have text."""
        own = self._columns | {name: self._columns[name].as_text() for name in as_text}
        numbers = [name for name, column in own.items() if column.dtype.is_numeric()]
        for name in names:
            self._check_not_merged(own[name], numbers)
        # Every query reads some numbers, which tell a total or a repeated header from a row.
        given = [name for name in numbers if own[name].role == "numbers"]
        read = {*names, *(given or ([] if len({*names} & {*numbers}) > 1 else numbers[:2]))}
        columns = {place: own[name] for name, place in self._places.items() if name in read}
        pointed = [name for name in as_text if self._options.are_for_many and own[name].is_pointed]
        summed = [str(self._places[name]) for name in numbers if name in read]
        totals = Totals(self._text, summed) if summed and self._options.footer != 0 else None
        for block in self._each_block(functools.partial(self._values, columns), _BLOCKS_AHEAD):
            if totals:
                totals.add(block)
            values = {name: block.rows[str(self._places[name])] for name in names}
            whole = {name: values[name].str.replace(kinds.POINTED, "${1}") for name in pointed}
            yield pl.DataFrame(values | whole)
        if totals:
            totals.check()

    def _role(self, name: str, wanted: Wanted) -> Role:
        if name in wanted.numbers:
            return "numbers"
        if Wanted(either=self._options.text).found_in([name]):
            return "text"
        return "labels" if name in wanted.labels else "either"

    @functools.cached_property
    def _is_one_block(self) -> bool:
        return self._text.content.is_one_block(self._text.layout.start, self._text.end)

    def _widen(self) -> None:
        """A first 1.5 or 007 may come after any number of whole numbers."""
        narrow = {self._places[n]: c for n, c in self._columns.items() if c.dtype in kinds.NARROW}
        for cells in self._all_cells([*narrow], _BLOCKS_AHEAD) if narrow else ():
            for place, column in narrow.items():
                column.dtype = kinds.widened(column.dtype, cells[str(place)])

    def _first_cells(self, places: Sequence[int]) -> pl.DataFrame:
        first = next(self._all_cells(places), None)
        schema = dict.fromkeys([ROW, *map(str, places)], pl.String)
        return pl.DataFrame(schema=schema) if first is None else first

    def _all_cells(self, places: Sequence[int], ahead: int = 0) -> Iterator[pl.DataFrame]:
        """Here `ROW` is the row's number in the file."""

        def read(block: bytes) -> tuple[pl.DataFrame, int]:
            cells = self._text.cells(block, places)
            return self._without_headers(cells, block), cells.height

        for _, first_row, rows in self._each_block(read, ahead):
            yield rows.replace_column(0, rows[ROW].cast(pl.Int64) + first_row)

    def _each_block(self, read: Read, ahead: int) -> Iterator[Block]:
        first_row = self._text.layout.lines_above + 1
        for block, result in _in_threads(
            read, self._text.blocks(), ahead * (not self._is_one_block)
        ):
            try:
                rows, n_rows = result()
            except RowError as error:
                fault = error.fault + self._advice(block, error.row)
                raise ValueError(f"row {first_row + error.row:,} of {self._file} {fault}") from None
            yield Block(block, first_row, rows)
            first_row += n_rows

    def _advice(self, block: bytes, row: int) -> str:
        """For a row that may be no data."""
        lines = block.rstrip().split(b"\n")
        if row < len(lines) and lines[row].startswith(b"#"):
            return f"; if it is a comment, use {self._options.spelt('comment', '#')}"
        if row == len(lines) - 1 and block == collections.deque(self._text.blocks(), 1)[0]:
            with contextlib.suppress(RowError):
                return f"; if that last row is no data, use {self._text.footer_from(block, row)}"
        return ""

    def _without_headers(self, cells: pl.DataFrame, block: bytes) -> pl.DataFrame:
        """Exports that were joined repeat the header. No number is a name, so `plain` has none."""
        if self._options.no_header or any(dtype != pl.String for dtype in cells.dtypes[1:]):
            return cells
        header = {place: self._text.layout.header[int(place)] for place in cells.columns[1:]}
        names = header.values()
        # A row could equal names that are numbers.
        if all(map(str.isdigit, names)) or not all(name.encode() in block for name in names):
            return cells
        same = (pl.col(c).str.strip_chars(' \r\ufeff"').eq_missing(n) for c, n in header.items())
        return cells.filter(~pl.all_horizontal(same))

    def _check_not_merged(self, column: TextColumn, numbers: Sequence[str]) -> None:
        """Where the call names no keys, they are likely the texts to the left of the numbers."""
        is_left = numbers and self._places[column.name] < self._places[numbers[0]]
        if column.looks_merged and (
            column.role == "labels" or (is_left and column.dtype == pl.String)
        ):
            raise ValueError(
                f"each key in column {column.name!r} of {self._file} stands once, above empty"
                " cells, as merged cells do; fill it down, or pass the workbook. To read the empty"
                " cells as null, to keep or to fill in Polars, use"
                f" {self._options.spelt('text', column.name)}"
            )

    def _values(self, columns: dict[int, TextColumn], block: bytes) -> tuple[pl.DataFrame, int]:
        plain = {place: found for place, column in columns.items() if (found := column.plain)}
        cells = self._text.cells(block, [*columns], plain)
        n_rows, cells = cells.height, self._without_headers(cells, block)
        is_tidy = functools.cache(
            lambda: block.isascii() and b" " not in block and b'"' not in block
        )
        values = [
            own if column.dtype == pl.String and is_tidy() else column.values(own, cells[ROW])
            for column, own in zip(columns.values(), cells.get_columns()[1:], strict=True)
        ]
        rows = pl.DataFrame([cells[ROW], *values])
        if all(column.has_nulls() for column in values):
            empty = rows.filter(pl.all_horizontal(pl.exclude(ROW).is_null()))[ROW]
            if len(empty):
                blank = empty.filter(self._text.are_blank(block, empty, n_rows))
                rows = rows.filter(~pl.col(ROW).is_in(blank.implode()))
        return rows, n_rows


def _in_threads[T](
    work: Callable[[bytes], T], blocks: Iterator[bytes], ahead: int
) -> Iterator[tuple[bytes, Callable[[], T]]]:
    """Each block with the way to its result. One at a time would leave cores idle."""
    if not ahead:
        yield from ((block, functools.partial(work, block)) for block in blocks)
        return
    pending: collections.deque[tuple[bytes, Callable[[], T]]] = collections.deque()
    with ThreadPoolExecutor(ahead) as pool:
        for block in blocks:
            pending.append((block, pool.submit(work, block).result))
            if len(pending) > ahead:
                yield pending.popleft()
        yield from pending
