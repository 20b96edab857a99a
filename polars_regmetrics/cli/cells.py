"""Cells of text as numbers and keys. No cell is guessed at, and none becomes null unasked."""

import functools
from collections.abc import Mapping

import polars as pl

from polars_regmetrics.cli.columns import Wanted

SAMPLE_ROWS = 2000

_MISSING = ["", "na", "n/a", "#n/a", "<na>", "null", "none", "\\n"]
_WORDS = {"true": "1", "false": "0", "∞": "inf", "-∞": "-inf"}
_SPACES = " \u00a0\u202f\u2009'’"


def _tidy(cell: pl.Expr) -> pl.Expr:
    return cell.str.strip_chars().str.to_lowercase().str.replace("−", "-", literal=True)


def _bare_number(cell: pl.Expr, decimal: str, *, strict: bool) -> pl.Expr:
    """The value of a cell that has no thousands marks or other trimmings."""
    if decimal == ",":  # swapping the marks makes any point an error
        cell = cell.str.replace_many([",", "."], [".", ","])
    return cell.cast(pl.Float64, strict=strict)


def _number(text: pl.Expr, decimal: str) -> pl.Expr:
    """The value of tidy text under a decimal mark; null if it is no number that way."""
    marks = ("," if decimal == "." else ".") + _SPACES
    # Groups of three, or of two as in India.
    grouped = rf"^[+-]?[1-9]\d{{0,2}}(?:[{marks}]\d{{2,3}})*[{marks}]\d{{3}}(?:[{decimal}]\d*)?$"
    bare = (
        pl.when(text.str.contains(grouped))
        .then(text.str.replace_all(f"[{marks}]", ""))
        .otherwise(text)
    )
    if decimal == ",":
        bare = pl.when(~bare.str.contains(".", literal=True)).then(
            bare.str.replace(",", ".", literal=True)
        )
    return bare.replace(_WORDS).cast(pl.Float64, strict=False)


class Cells:
    """Rows of text in columns named by position, of which `places` are wanted."""

    def __init__(
        self,
        rows: pl.LazyFrame,
        places: Mapping[str, int],
        wanted: Wanted,
        file: str,
        first_row: int,
        *,
        skip_blank: bool = False,
    ) -> None:
        self._rows, self._file, self._first_row, self._skip_blank = (
            rows,
            file,
            first_row,
            skip_blank,
        )
        self._columns = {name: pl.col(str(place)) for name, place in places.items()}
        self._sample = rows.head(SAMPLE_ROWS).collect()
        self.numbers = [
            name
            for name, cell in self._columns.items()
            if name in wanted.numbers or (name not in wanted.keys and self._holds_numbers(cell))
        ]

    def plain_decimal(self, decimal: str | None, likely: str | None) -> str | None:
        """The decimal mark, if the first rows settle it and hold nothing but bare numbers."""
        marks = self.missing_marks
        for candidate in [decimal] if decimal else [".", ","]:
            cells = [self._columns[name] for name in self.numbers]
            is_bare = (
                _bare_number(cell, candidate, strict=False).is_not_null()
                | (cell == marks[cell.meta.output_name()]).fill_null(True)
                for cell in cells
            )
            if self._sample.select(pl.all_horizontal(is_bare).all()).item() and (
                candidate in (decimal, likely)
                or candidate == self._evidence(self._sample.lazy()).get("certain")
            ):
                return candidate
        return None

    @functools.cached_property
    def missing_marks(self) -> dict[str, str]:
        """For each column of numbers, the one way of writing null that a plain file may use."""
        marks = {}
        for name in self.numbers:
            cell = self._columns[name]
            found = self._sample.select(cell.filter(_tidy(cell).is_in(_MISSING[1:])).first()).item()
            marks[cell.meta.output_name()] = found or "NA"
        return marks

    def plain(self, rows: pl.LazyFrame, decimal: str, unusual: pl.Expr) -> pl.LazyFrame:
        """Rows that Polars has parsed, made to fail on any that would need `checked`."""
        keys = {}
        for name, stripped in self._keys().items():
            cell = self._columns[name]
            # Looking for spaces is cheaper than stripping them.
            is_padded = cell.str.starts_with(" ") | cell.str.ends_with(" ") | (cell == "")
            if self._sample.select(is_padded.any()).item():
                keys[name] = stripped
            else:
                unusual |= is_padded
        unusual |= pl.all_horizontal(cell.is_null() for cell in self._columns.values())
        alarm = unusual.cast(pl.Int8).neg().cast(pl.UInt8)  # −1 does not fit, which is an error
        numbers = {n: _bare_number(self._columns[n], decimal, strict=True) for n in self.numbers}
        return rows.filter(alarm.ne_missing(1)).select(**(self._columns | keys | numbers))

    def _keys(self) -> dict[str, pl.Expr]:
        return {
            name: cell.str.strip_chars(" ").replace("", None)
            for name, cell in self._columns.items()
            if name not in self.numbers
        }

    def checked(self, decimal: str | None, likely: str | None) -> pl.LazyFrame:
        """The rows, once every cell of a number is known to be one, and what it means."""
        found = self._evidence(self._rows)
        if "neither" in found:
            raise ValueError(f"{found['neither']}, which is not a number")
        decimal = decimal or found.get("certain")
        if decimal is None and "." in found and "," in found:
            raise ValueError(
                f"{found['.']}, with a decimal point, but {found[',']}, with a decimal comma"
            )
        if decimal is None and (
            unclear := found.get("either,") or (likely is None and found.get("either."))
        ):
            raise ValueError(
                f"{unclear}, where the mark may part decimals or thousands;"
                " pass --decimal . or --decimal ,"
            )
        decimal = decimal or "."
        if misfit := found.get("," if decimal == "." else "."):
            raise ValueError(f"{misfit}, which is not a number with the decimal mark {decimal!r}")
        rows = self._rows
        if self._skip_blank:
            rows = rows.filter(pl.any_horizontal(pl.all().str.strip_chars() != ""))
        numbers = {name: _number(_tidy(self._columns[name]), decimal) for name in self.numbers}
        return rows.select(**(self._columns | self._keys() | numbers))

    def _evidence(self, rows: pl.LazyFrame) -> dict[str, str]:
        """Where each kind of cell first occurs.

        A cell may be a number with "." only, with "," only, in "neither" way, or in "either" way
        with two values. "certain" holds the decimal mark if just one kind of cell settles it.
        """
        names = {self._columns[name].meta.output_name(): name for name in self.numbers}
        text, point, comma = pl.col("text"), pl.col("point"), pl.col("comma")
        kind = (
            pl.when(point.is_null() & comma.is_null()).then(pl.lit("neither"))
            .when(comma.is_null()).then(pl.lit("."))
            .when(point.is_null()).then(pl.lit(","))
            .when(point != comma).then("either" + text.str.extract("([.,])"))
        )  # fmt: skip
        firsts = (
            rows.with_row_index("row", self._first_row)
            .unpivot(list(names), index="row", variable_name="column", value_name="cell")
            .with_columns(text=_tidy(pl.col("cell")))
            .filter(~text.is_in(_MISSING))
            .with_columns(point=_number(text, "."), comma=_number(text, ","))
            .group_by(kind=kind)
            .agg(pl.col("column", "cell").min_by("row"), pl.col("row").min())
            .drop_nulls("kind")
            .collect()
        )
        found = {
            kind: f"row {row:,} of {self._file} has {cell[:60]!r} in column {names[column]!r}"
            for kind, column, cell, row in firsts.rows()
        }
        if len(marks := found.keys() & {".", ","}) == 1:
            found["certain"] = marks.pop()
        return found

    def _holds_numbers(self, cell: pl.Expr) -> bool:
        """Whether most of the first cells are numbers, and none is a code like 007."""
        text = _tidy(cell).filter(~_tidy(cell).is_in(_MISSING))
        is_number = _number(text, ".").is_not_null() | _number(text, ",").is_not_null()
        verdict = (is_number.mean().fill_null(1) > 0.5) & ~text.str.contains(r"^0\d+$").any()
        return bool(self._sample.select(verdict).item())
