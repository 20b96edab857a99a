"""Delimited text as typed columns. No cell is guessed at, and none becomes null unasked."""

import collections
import functools
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor

import polars as pl

from polars_regmetrics.columns import column_named
from polars_regmetrics.sources.batches import scan_batches
from polars_regmetrics.sources.text import dates, kinds, numbers
from polars_regmetrics.sources.text.delimited import ROW, Delimited, Plain, RowError
from polars_regmetrics.sources.text.totals import Totals
from polars_regmetrics.sources.text.workbook import UNCALCULATED
from polars_regmetrics.sources.wanted import Wanted

_POINTED = r"^\s*(-?\d+)\.0\s*$"
_SAMPLE_ROWS = 2000
_CELLS_FOR_MARKS = 200
_BLOCKS_AHEAD = min(pl.thread_pool_size() + 1, 8)


class TextTable:
    """The first rows settle the types and the marks. All rows are then parsed strictly.

    Inside, a column is named by its place in the file.
    """

    def __init__(self, text: Delimited, wanted: Wanted, *, is_one_of_many: bool) -> None:
        self._text, self._options, self._file = text, text.options, text.content.name
        self._places = wanted.places(text.layout.header, self._file)
        self._names = {place: name for name, place in self._places.items()}
        first = next(self._each_block(self._cells_at(list(self._names)), ahead=0), None)
        self._sample = self._no_cells() if first is None else first.head(_SAMPLE_ROWS)
        self._given = {self._places[name] for name in wanted.numbers}
        self._forms: dict[int, list[str]] = {}
        self._types = self._settle_types({self._places[name] for name in wanted.labels})
        self._numbers = [place for place, dtype in self._types.items() if dtype.is_numeric()]
        for name in wanted.labels:
            self._check_not_merged(name)
        # pandas writes the key 7 as 7.0 in any file that also has a missing key.
        texts = [place for place, dtype in self._types.items() if dtype == pl.String]
        self._pointed = [
            p for p in texts if is_one_of_many and self._sample[str(p)].str.contains(_POINTED).all()
        ]
        self._decimal = self._options.decimal or self._mark_in(self._sample, _CELLS_FOR_MARKS)[0]
        self._plain = {p: plain for p in self._numbers if (plain := self._as_plain(p))}

    def scan(self) -> pl.LazyFrame:
        schema = pl.Schema({name: self._types[place] for name, place in self._places.items()})
        return scan_batches(schema, self._batches, is_file=True).with_columns(
            column_named(self._names[place]).str.replace(_POINTED, "${1}")
            for place in self._pointed
        )

    def _batches(self, names: list[str]) -> Iterator[pl.DataFrame]:
        # Where the call names no keys, they are likely the texts to the left of the numbers.
        for name in names:
            place = self._places[name]
            if self._types[place] == pl.String and place < min(self._numbers, default=0):
                self._check_not_merged(name)
        # Every query reads some numbers, which tell a total or a repeated header from a row.
        always = self._given or self._numbers[:2]
        places = sorted({*(self._places[name] for name in names), *always})
        summed = [str(place) for place in places if place in self._numbers]
        watches = summed and self._options.footer != 0
        totals = Totals(self._text, summed) if watches else None
        for rows in self._each_block(functools.partial(self._values, places)):
            if totals:
                totals.add(rows)
            yield pl.DataFrame([rows[str(self._places[name])].alias(name) for name in names])
        if totals:
            totals.check()

    def _each_block(
        self, read: Callable[[bytes], tuple[pl.DataFrame, int]], ahead: int = _BLOCKS_AHEAD
    ) -> Iterator[pl.DataFrame]:
        """`read` gives a block's rows and how many it had. `ROW` becomes the row in the file."""
        first_row = self._text.layout.lines_above + 1
        try:
            for rows, n_rows in _in_threads(read, self._text.blocks(), ahead):
                rows = rows.replace_column(0, rows[ROW].cast(pl.Int64) + first_row)
                yield rows
                first_row += n_rows
        except RowError as error:
            row = first_row + error.row
            raise ValueError(f"row {row:,} of {self._file} {error.fault}") from None

    def _cells_at(self, places: Sequence[int]) -> Callable[[bytes], tuple[pl.DataFrame, int]]:
        def read(block: bytes) -> tuple[pl.DataFrame, int]:
            cells = self._text.cells(block, places, {})
            return self._without_headers(cells), cells.height

        return read

    def _no_cells(self) -> pl.DataFrame:
        return pl.DataFrame(schema={ROW: pl.Int64, **{str(p): pl.String for p in self._names}})

    def _without_headers(self, cells: pl.DataFrame) -> pl.DataFrame:
        """Exports that were joined repeat the header. No number is a name, so `plain` has none."""
        if self._options.no_header or any(dtype != pl.String for dtype in cells.dtypes[1:]):
            return cells
        header = {place: self._text.layout.header[int(place)] for place in cells.columns[1:]}
        last = cells.columns[-1]
        if not cells[last].str.contains(header[last], literal=True).any():
            return cells
        same = (pl.col(c).str.strip_chars(' \r\ufeff"').eq_missing(n) for c, n in header.items())
        is_numbered = all(name.isdigit() for name in header.values())  # a row could equal those
        return cells if is_numbered else cells.filter(~pl.all_horizontal(same))

    def _check_not_merged(self, name: str) -> None:
        """A spreadsheet exports a merged key in its first row, and leaves the others empty."""
        cells = self._sample[str(self._places[name])].str.strip_chars().replace("", None)
        keys, is_filled = cells.drop_nulls(), cells.is_not_null()
        is_sparse = 1 < len(keys) == keys.n_unique() and 2 * len(keys) <= len(cells)
        if is_sparse and is_filled[0] and not Wanted(either=self._options.text).found_in([name]):
            raise ValueError(
                f"each key in column {name!r} of {self._file} stands once, above empty cells, as"
                " merged cells do; fill it down, or pass the workbook. To read the empty cells as"
                f" null, to keep or to fill in Polars, use {self._options.spelt('text', name)}"
            )

    def _settle_types(self, labels: set[int]) -> dict[int, pl.DataType]:
        types: dict[int, pl.DataType] = {}
        as_text = Wanted(either=self._options.text)
        for place, name in self._names.items():
            cells = self._sample[str(place)]
            if place in self._given:
                types[place] = pl.Float64()
            elif as_text.found_in([name]):
                types[place] = pl.String()
            elif forms := kinds.date_forms(cells, self._options.date_format):
                self._forms[place], types[place] = forms, kinds.time_type(cells)
            else:
                types[place] = pl.String() if place in labels else kinds.type_of(cells)()
        # A first 1.5 or 007 may come after any number of whole numbers.
        if narrow := [place for place, dtype in types.items() if dtype in kinds.WIDENING[:3]]:
            for rows in self._each_block(self._cells_at(narrow)):
                for place in (p for p in narrow if types[p] != pl.String):
                    found = kinds.type_of(rows[str(place)])()
                    if {type(found), type(types[place])} == {pl.Boolean, pl.Int64}:
                        found = pl.Float64()
                    types[place] = max(types[place], found, key=kinds.WIDENING.index)
        return types

    def _as_plain(self, place: int) -> Plain | None:
        """Until the decimal mark is known to be a point, only whole numbers are plain."""
        is_float = self._decimal == "." and self._types[place] == pl.Float64
        dtype = pl.Float64 if is_float else pl.Int64
        cells = self._sample[str(place)].drop_nulls()
        odd = cells.filter(cells.cast(dtype, strict=False).is_null()).unique()
        if odd.is_empty() or (len(odd) == 1 and numbers.is_missing(odd).all()):
            return Plain(dtype, odd[0] if len(odd) else None)
        return None

    def _mark_in(
        self, rows: pl.DataFrame, most: int | None = None
    ) -> tuple[str | None, str | None]:
        """The decimal mark that most cells need, and else a cell that has a value under either."""
        columns = [rows[str(place)].head(most or rows.height) for place in self._numbers]
        shown = numbers.marks_shown(pl.concat(columns or [pl.Series(dtype=pl.String)]))
        if len(shown["."]) or len(shown[","]):
            return max(".,", key=lambda mark: len(shown[mark])), None
        unclear = shown["either"]
        # A point is taken for the decimal mark, except between semicolons, or beside a whole 950.
        separator = self._text.layout.separator
        has_hundreds = any(column.str.contains(r"^\D*[1-9]\d\d\D*$").any() for column in columns)
        if separator == "," or (separator != ";" and not has_hundreds):
            unclear = unclear.filter(unclear.str.contains(","))
        return None, unclear[0] if len(unclear) else None

    def _settle_mark(self) -> str:
        """Read on until a cell shows the decimal mark."""
        doubt = None
        for rows in self._each_block(self._cells_at(self._numbers), ahead=0):
            mark, unclear = self._mark_in(rows)
            if mark:
                return mark
            if unclear and not doubt:
                row = rows.filter(pl.any_horizontal(pl.exclude(ROW) == unclear))[ROW][0]
                doubt = f"row {row:,} of {self._file} has {unclear!r}"
        if doubt:
            point, comma = (self._options.spelt("decimal", mark) for mark in ".,")
            raise ValueError(
                f"{doubt}, where the mark may part decimals or thousands; use {point} or {comma}"
            )
        return "."

    def _settle_form(self, place: int) -> str:
        """Read on until a date shows whether the day or the month comes first."""
        forms, doubt = self._forms[place], None
        for rows in self._each_block(self._cells_at([place]), ahead=0) if forms[1:] else ():
            labels = rows[str(place)].unique(maintain_order=True)
            found = dates.readings(labels, forms)
            most = max((times.count() for times in found.values()), default=0)
            forms = [form for form, times in found.items() if times.count() == most] or forms
            if len(forms) == 1:
                break
            if found and len(differing := labels.filter(found[forms[0]] != found[forms[1]])):
                doubt = doubt or differing[0]
        if doubt and len(forms) > 1:
            first, second = (self._options.spelt("date_format", form) for form in forms[:2])
            raise ValueError(
                f"column {self._names[place]!r} of {self._file} has dates such as {doubt!r}, in"
                f" which day and month could be either way round; use {first} or {second}"
            )
        self._forms[place] = forms[:1]
        return forms[0]

    def _values(self, places: Sequence[int], block: bytes) -> tuple[pl.DataFrame, int]:
        plain = {place: self._plain[place] for place in places if place in self._plain}
        cells = self._text.cells(block, places, plain)
        n_rows, cells = cells.height, self._without_headers(cells)
        is_tidy = block.isascii() and not any(mark in block for mark in (b" ", b'"'))
        columns = [
            cells[str(place)]
            if is_tidy and self._types[place] == pl.String
            else self._column(place, cells[str(place)], cells[ROW])
            for place in places
        ]
        rows = pl.DataFrame([cells[ROW], *columns])
        if all(column.has_nulls() for column in columns):
            empty = rows.filter(pl.all_horizontal(pl.exclude(ROW).is_null()))[ROW]
            if len(empty):
                blank = empty.filter(self._text.are_blank(block, empty, n_rows))
                rows = rows.filter(~pl.col(ROW).is_in(blank.implode()))
        return rows, n_rows

    def _column(self, place: int, cells: pl.Series, rows: pl.Series) -> pl.Series:
        dtype = self._types[place]
        if cells.dtype != pl.String:
            return cells.cast(dtype)
        if dtype == pl.String:
            values = kinds.tidy_labels(cells)
            is_bad = values == UNCALCULATED
        else:
            values = self._parsed(place, cells)
            if values.null_count() == cells.null_count():
                return values
            is_bad = values.is_null() & cells.is_not_null()
            is_bad = is_bad.scatter(is_bad.arg_true(), ~numbers.is_missing(cells.filter(is_bad)))
        if is_bad.any():
            first = is_bad.arg_true()[0]
            raise RowError(rows[first], self._fault(place, cells[first : first + 1]))
        return values

    def _parsed(self, place: int, cells: pl.Series) -> pl.Series:
        dtype = self._types[place]
        if place in self._forms:
            return dates.parse(cells, self._settle_form(place), dtype)
        if dtype == pl.Int64:
            return cells.str.strip_chars().cast(dtype, strict=False)
        if self._decimal is None and dtype == pl.Float64 and cells.str.contains("[.,]").any():
            self._decimal = self._settle_mark()
        return numbers.parse(cells, self._decimal or ".").cast(dtype, strict=False)

    def _fault(self, place: int, cell: pl.Series) -> str:
        name, spelt = self._names[place], self._options.spelt
        if cell[0] == UNCALCULATED:
            return (
                f"has a formula in column {name!r} that was never calculated;"
                " open the workbook in a spreadsheet program, calculate it and save it"
            )
        fault = f"has {cell[0][:60]!r} in column {name!r}, which is not a "
        if place in self._forms:
            fault += f"date like those above ({self._forms[place][0]})"
        elif numbers.parse(cell, "." if self._decimal == "," else ",").count():
            return fault + f"number with the decimal mark {self._decimal!r} of the other cells"
        else:
            fault += "number"
        if place not in self._given:
            fault += f"; for a column of labels use {spelt('text', name)}"
        lines = self._text.last_lines()
        if [i for i, line in enumerate(lines, 1) if cell[0] in line] == [len(lines)]:
            fault += f"; if that is the last row and no data, use {self._text.footer_of(1)}"
        return fault


def _in_threads[T](work: Callable[[bytes], T], blocks: Iterator[bytes], ahead: int) -> Iterator[T]:
    """The results in order. One block at a time would leave cores idle between the steps."""
    if not ahead:
        yield from map(work, blocks)
        return
    pending: collections.deque[Future[T]] = collections.deque()
    with ThreadPoolExecutor(ahead) as pool:
        for block in blocks:
            pending.append(pool.submit(work, block))
            if len(pending) > ahead:
                yield pending.popleft().result()
        yield from (future.result() for future in pending)
