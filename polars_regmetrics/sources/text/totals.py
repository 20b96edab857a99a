"""Rows that are the sum of other rows, known by their arithmetic."""

import re
from collections.abc import Sequence

import polars as pl

from polars_regmetrics.sources.text.delimited import ROW, Delimited
from polars_regmetrics.sources.text.numbers import STORED_POINT

# A total may have been rounded, or computed before its parts were.
_TOLERANCE = 0.002
_TOLERANCE_WITH_LABEL = 0.02
# Small whole numbers add up by chance, as 1, 2, 3 do.
_LEAST_WHOLE_TOTAL = 20
_ROWS_FOR_TWO_COLUMNS, _ROWS_FOR_ONE_COLUMN, _ROWS_FOR_SUBTOTALS = 3, 8, 20
_LABEL = re.compile(r"\b((sub)?totals?|sum|summe|gesamt|average|mean)\b", re.IGNORECASE)


class Totals:
    """Watches the numbers of a file go by, and refuses it if some rows sum up others."""

    def __init__(self, text: Delimited, columns: Sequence[str]) -> None:
        self._text, self._file, self._columns = text, text.content.name, columns
        self._sums = [0.0] * len(columns)
        self._n_rows = 0
        self._head = pl.DataFrame()
        self._tail: list[tuple[float, ...]] = []

    def add(self, rows: pl.DataFrame) -> None:
        rows = pl.DataFrame([rows[name] for name in (ROW, *self._columns)])
        if self._head.is_empty():
            self._head = rows.cast(dict.fromkeys(self._columns, pl.Float64)).fill_null(0)
            if len(subtotals := self._subtotals()) > 1:
                raise self._has_subtotals(f"as in rows {subtotals[0]:,} and {subtotals[1]:,}")
        self._sums = [
            t + float(rows[c].sum()) for t, c in zip(self._sums, self._columns, strict=True)
        ]
        self._n_rows += rows.height
        self._tail = [*self._tail, *rows.tail(2).rows()][-2:]

    def check(self) -> None:
        """A label such as Total proves nothing, but with one fewer rows rule out chance."""
        if self._n_rows < 3:
            return
        before, last = ([value or 0 for value in row] for row in self._tail)
        first, second = self._head.head(2).rows() if len(self._head) > 1 else (last, before)
        last_line = self._text.last_line()
        is_labelled = bool(_LABEL.search(last_line))
        can_have_subtotals = is_labelled or self._n_rows >= _ROWS_FOR_SUBTOTALS
        if self._sums_up(last, before, 1, is_labelled):
            what = "sum"
        elif is_labelled and self._sums_up(last, before, self._n_rows - 1, is_labelled):
            what = "mean"
        elif can_have_subtotals and any(
            self._sums_up(last, before, n, is_labelled) for n in (2, 3)
        ):
            raise self._has_subtotals(f"and a grand total in row {last[0]:,}")
        elif self._sums_up(first, second, 1, is_labelled=False):
            raise self._refusal(f"row {first[0]:,} of {self._file} is the sum of the rows below")
        else:
            return
        shown = last_line.replace(STORED_POINT, ".")[:60]
        raise self._refusal(
            f"row {last[0]:,} of {self._file}, {shown!r}, is the {what} of the rows above",
            f"leave it out with {self._text.footer_from_last_row()}",
        )

    def _sums_up(
        self, row: Sequence[float], neighbour: Sequence[float], times: int, is_labelled: bool
    ) -> bool:
        """Whether the other rows add up to a multiple of this one, and not by chance."""
        tolerance = _TOLERANCE_WITH_LABEL if is_labelled else _TOLERANCE
        n_parts = []
        for name, total, value, near in zip(
            self._columns, self._sums, row[1:], neighbour[1:], strict=True
        ):
            # In a series that doubles, every row is the sum of those before it.
            is_telling = _is_telling(value) and not _agree(value, 2 * near)
            if _agree(times * value, total - value, tolerance) and (is_labelled or is_telling):
                n_parts.append(max(int((self._head[name] != 0).sum()) - 1, 0))
        if is_labelled:
            return len(n_parts) >= min(2, sum(value != 0 for value in row[1:])) > 0
        return sum(n >= _ROWS_FOR_TWO_COLUMNS for n in n_parts) > 1 or (
            times == 1 and any(n >= _ROWS_FOR_ONE_COLUMN for n in n_parts)
        )

    def _subtotals(self) -> list[int]:
        """The first rows that, in two columns, are the sum of the rows since the last such row."""
        values = pl.col(self._columns)
        is_sum = (values.cum_sum() - 2 * values).abs() < _TOLERANCE * values.abs()
        if not self._head.select((pl.sum_horizontal(is_sum) > 1).any()).item():
            return []
        found, sums, start = [], [0.0] * len(self._columns), 0
        rows = self._head.rows()
        for place, (number, *row) in enumerate(rows):
            matches = [i for i, value in enumerate(row) if _agree(value, sums[i])]
            if len(matches) < 2:
                sums = [total + value for total, value in zip(sums, row, strict=True)]
                continue
            # Steps such as 10, 20, 30 add up by their nature, and so do repeated rows.
            opening = rows[start][1:]
            is_steady = any(all(_agree(row[i], n * opening[i]) for i in matches) for n in (1, 2, 3))
            if not is_steady and all(_is_telling(row[i]) for i in matches):
                found.append(number)
            sums, start = [0.0] * len(sums), place + 1
        return found

    def _has_subtotals(self, where: str) -> ValueError:
        return self._refusal(f"{self._file} has subtotals, {where}", "delete all such rows")

    def _refusal(self, finding: str, advice: str = "delete it") -> ValueError:
        keep = self._text.options.spelt("footer", 0)
        return ValueError(f"{finding}; {advice}, or score every row with {keep}")


def _agree(value: float, total: float, tolerance: float = _TOLERANCE) -> bool:
    return abs(value - total) < tolerance * abs(value)


def _is_telling(total: float) -> bool:
    return abs(total) >= _LEAST_WHOLE_TOTAL or total % 0.5 != 0
