"""How the cells of one column are read. Only its own cells decide that."""

import copy
from collections.abc import Callable, Iterable
from typing import Literal, Self

import polars as pl

from polars_regmetrics.sources.text import dates, kinds, numbers
from polars_regmetrics.sources.text.delimited import ROW, Delimited, Plain, RowError
from polars_regmetrics.sources.text.workbook import UNCALCULATED

type Role = Literal["numbers", "labels", "text", "either"]
type AllCells = Callable[[], Iterable[pl.DataFrame]]
"""The whole column, a block at a time: `ROW` and the cells."""

_CELLS_FOR_MARKS = 200


class TextColumn:
    """Its type comes from its role and its first cells. Later ones are parsed strictly."""

    def __init__(
        self, name: str, role: Role, sample: pl.Series, text: Delimited, all_cells: AllCells
    ) -> None:
        self.name, self.role, self._text, self._all_cells = name, role, text, all_cells
        self._form, self._decimal = "", text.options.decimal
        self.dtype = self._type_of(sample)
        self.looks_merged = role in ("labels", "either") and kinds.look_merged(sample)
        self.is_pointed = role != "numbers" and kinds.are_pointed(sample)
        self._odd: list[str] = []
        """Up to two of the first cells that Polars cannot read as numbers."""
        if self.dtype.is_numeric():
            self._odd = numbers.not_bare(sample).unique().head(2).to_list()
            self._decimal = self._decimal or self._mark_in(sample.head(_CELLS_FOR_MARKS))[0]

    @property
    def plain(self) -> Plain | None:
        """Until the decimal mark is known to be a point, only whole numbers are plain."""
        if not self.dtype.is_numeric() or self._odd[1:]:
            return None
        if self._odd and not numbers.is_missing(pl.Series(self._odd)).all():
            return None
        is_float = self._decimal == "." and self.dtype == pl.Float64
        return Plain(pl.Float64 if is_float else pl.Int64, next(iter(self._odd), None))

    def as_text(self) -> Self:
        twin = copy.copy(self)
        twin.dtype = pl.String()
        return twin

    def values(self, cells: pl.Series, rows: pl.Series) -> pl.Series:
        if cells.dtype != pl.String:
            return cells if cells.dtype == self.dtype else cells.cast(self.dtype)
        if self.dtype == pl.String:
            values = kinds.tidy_labels(cells)
            is_bad = values == UNCALCULATED
        else:
            values = self._parsed(cells)
            if values.null_count() == cells.null_count():
                return values
            is_bad = values.is_null() & cells.is_not_null()
            is_bad = is_bad.scatter(is_bad.arg_true(), ~numbers.is_missing(cells.filter(is_bad)))
        if is_bad.any():
            first = is_bad.arg_true()[0]
            raise RowError(rows[first], self._fault(cells[first]))
        return values

    def _type_of(self, sample: pl.Series) -> pl.DataType:
        if self.role in ("numbers", "either") and numbers.are_lists(sample):
            return pl.List(pl.Float64)
        if self.role in ("numbers", "text"):
            return pl.Float64() if self.role == "numbers" else pl.String()
        if forms := kinds.date_forms(sample, self._text.options.date_format):
            self._form = self._only_form(forms)
            return kinds.time_type(sample) if self._form else pl.String()
        return (
            pl.String()
            if self.role == "labels" or kinds.would_merge(sample)
            else kinds.type_of(sample)()
        )

    def _only_form(self, forms: list[str]) -> str:
        """Read on until one form of date is left. Dates with two readings have none."""
        has_two_readings = False
        for block in self._all_cells() if forms[1:] else ():
            found = dates.readings(block.to_series(1).unique(), forms)
            most = max((times.count() for times in found.values()), default=0)
            forms = [form for form, times in found.items() if times.count() == most] or forms
            if len(forms) == 1:
                return forms[0]
            has_two_readings |= any(not found[f].equals(found[forms[0]]) for f in forms if found)
        return "" if has_two_readings else forms[0]

    def _parsed(self, cells: pl.Series) -> pl.Series:
        if self._form:
            return dates.parse(cells, self._form, self.dtype)
        if self.dtype == pl.List:
            return numbers.parse_lists(cells)
        if self.dtype == pl.Int64:
            return cells.str.strip_chars().cast(self.dtype, strict=False)
        if self._decimal is None and self.dtype == pl.Float64 and cells.str.contains("[.,]").any():
            self._decimal = self._settle_mark()
        return numbers.parse(cells, self._decimal or ".").cast(self.dtype, strict=False)

    def _mark_in(self, cells: pl.Series) -> tuple[str | None, str | None]:
        """The decimal mark that most cells need, and else a cell that has a value under either."""
        shown = numbers.marks_shown(cells)
        if len(shown["."]) or len(shown[","]):
            return max(".,", key=lambda mark: len(shown[mark])), None
        unclear, separator = shown["either"], self._text.layout.dialect.separator
        # A point is taken for the decimal mark, except between semicolons, or beside a whole 950.
        has_hundreds = len(unclear) and cells.str.contains(r"^\D*[1-9]\d\d\D*$").any()
        if len(unclear) and (separator == "," or (separator != ";" and not has_hundreds)):
            unclear = unclear.filter(unclear.str.contains(","))
        return None, unclear[0] if len(unclear) else None

    def _settle_mark(self) -> str:
        """Read on until a cell shows the decimal mark."""
        doubt = None
        for block in self._all_cells():
            mark, unclear = self._mark_in(cells := block.to_series(1))
            if mark:
                return mark
            if unclear and not doubt:
                row = block.filter(cells == unclear)[ROW][0]
                doubt = f"row {row:,} of {self._text.content.name} has {unclear!r}"
        if doubt:
            point, comma = (self._text.options.spelt("decimal", mark) for mark in ".,")
            raise ValueError(
                f"{doubt} in column {self.name!r}, where the mark may part decimals or thousands;"
                f" use {point} or {comma}"
            )
        return "."

    def _fault(self, cell: str) -> str:
        name, spelt = self.name, self._text.options.spelt
        if cell == UNCALCULATED:
            return (
                f"has a formula in column {name!r} that was never calculated, or only manually;"
                " open the workbook in a spreadsheet program, set calculation to automatic and save"
            )
        fault = f"has {cell[:60]!r} in column {name!r}, which is not a "
        if self._form:
            fault += f"date like those above ({self._form})"
        elif self.dtype == pl.List:
            fault += "list of numbers"
        elif numbers.parse(pl.Series([cell]), "." if self._decimal == "," else ",").count():
            return fault + f"number with the decimal mark {self._decimal!r} of the other cells"
        else:
            fault += "number"
        return fault + ("" if self.role == "numbers" else f"; for labels use {spelt('text', name)}")
