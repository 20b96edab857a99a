"""Rows that sum up other rows, known by their arithmetic."""

import functools
import itertools
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import cast

import polars as pl

from polars_regmetrics.sources.text.delimited import ROW, Delimited
from polars_regmetrics.sources.text.numbers import STORED_POINT

type Row = Sequence[float]
"""A row's number in the file, and then its values."""

# A total may have been rounded. The less else speaks for one, the more exact it must be.
_WITH_A_LABEL, _AT_AN_END, _ANYWHERE = 0.02, 0.002, 0.0001
# Small whole numbers add up by chance, as 1, 2, 3 do.
_LEAST_WHOLE_TOTAL = 20
_ROWS_FOR_TWO_COLUMNS, _ROWS_FOR_ONE_COLUMN = 3, 8
_LAST_ROWS = 3
_WORDS = "totals?|sum|summe|gesamt|ergebnis|average|mean|median|mittelwert|durchschnitt|moyenne"
_LABEL = re.compile(rf"(grand |sub)?({_WORDS})\W*", re.IGNORECASE)
_GROUP_LABEL = re.compile(
    rf"(?i)(?P<of>.*?)\W*\b(sub-?|zwischen|teil|gesamt)?({_WORDS})\b\W*(?P<for>.*)"
)
_KEY_CELLS, _LONGEST_LABEL = 8, 60
_MOST_IN_A_MEAN, _MOST_NAMED = 100, 20


class Totals:
    """Watches the numbers of a file go by, and refuses it if some rows sum up others."""

    def __init__(self, text: Delimited, columns: Sequence[str]) -> None:
        self._text, self._file, self._columns = text, text.content.name, columns
        self._sums = [0.0] * len(columns)
        self._n_rows = 0
        self._head = pl.DataFrame()
        self._tail: list[Row] = []
        self._largest: list[Row] = []
        self._lone_subtotal: float | None = None

    def add(self, rows: pl.DataFrame) -> None:
        columns = [rows[name].cast(pl.Float64).fill_null(0) for name in self._columns]
        rows = pl.DataFrame([rows[ROW], *columns])
        if self._head.is_empty():
            self._head = rows
            downwards, upwards = map(_subtotals, (rows, rows.reverse()))
            self._lone_subtotal = next(iter(downwards), None)
            for found in (downwards, upwards):
                if len(found) > 1:
                    raise self._has_subtotals(_in_rows({*found, *self._labelled_summaries()}))
        self._sums = [t + float(c.sum()) for t, c in zip(self._sums, columns, strict=True)]
        self._n_rows += rows.height
        self._tail = [*self._tail, *rows.tail(_LAST_ROWS + 1).rows()][-_LAST_ROWS - 1 :]
        if (place := columns[0].arg_max()) is not None:
            self._largest.append(rows.row(place))

    def check(self) -> None:
        if self._n_rows < 3:
            return
        largest = max(self._largest, key=lambda row: row[1], default=self._tail[-1])
        others = _less(self._sums, largest)
        self._check_last_rows()
        if self._is_sum(largest, others, _ANYWHERE, self._nearest(largest), at_end=False):
            raise self._refusal(f"row {largest[0]:,} of {self._file} is the sum of the others")
        if self._n_rows >= _ROWS_FOR_ONE_COLUMN:
            for levels in (2, 3):  # each level of subtotals counts every row once more
                sums = [total / levels for total in others]
                if self._is_sum(largest, sums, _ANYWHERE, None, at_end=False):
                    raise self._has_subtotals(f"and a grand total in row {largest[0]:,}")
        if (number := self._lone_subtotal) is not None and self._is_exact_subtotal(number):
            raise self._has_subtotals(_in_rows([number]))
        if found := self._labelled_summaries():
            raise self._has_subtotals(_in_rows(found))

    def _is_exact_subtotal(self, number: float) -> bool:
        """No other subtotal speaks for it, so it must be exact, in columns that differ."""
        row = self._head.row(by_predicate=pl.col(ROW) == number)
        above = self._head.filter(pl.col(ROW) < number)
        exact = {row[i + 1] for i in _matches(row, above.drop(ROW).sum().row(0), _ANYWHERE)}
        return len(exact) > 1 and above.height >= _ROWS_FOR_TWO_COLUMNS

    def _labelled_summaries(self) -> list[int]:
        """The rows of the first block with a label such as "B Total", and the numbers of one."""
        labelled = dict(itertools.islice(self._labelled_rows(), _MOST_NAMED))
        found = [number for number, is_own in labelled.items() if self._sums_up(number, is_own)]
        # Where "Average" is a grade, a few of its rows are near a mean by chance.
        return found if 2 * len(found) > len(labelled) else []

    @functools.cached_property
    def _first_block(self) -> str:
        return next(self._text.blocks()).decode(errors="replace")

    def _labelled_rows(self) -> Iterator[tuple[int, bool]]:
        """Each one's number, and whether its label names no other key than its neighbours'."""
        lines = self._first_block.split("\n")
        separator, first = self._text.layout.separator, self._text.layout.lines_above + 1
        for place in pl.Series(lines).str.contains(f"(?i){_WORDS}").arg_true():
            near = "".join([*lines[max(place - 1, 0) : place], *lines[place + 1 : place + 2]])
            cells = [cell.strip(' \r"') for cell in lines[place].split(separator)[:_KEY_CELLS]]
            matches = (_GROUP_LABEL.fullmatch(c) for c in cells if len(c) <= _LONGEST_LABEL)
            # A label that a neighbour has too is the name of a segment.
            if labels := [match for match in matches if match and match[0] not in near]:
                yield first + place, any(label["of"] + label["for"] in near for label in labels)

    def _sums_up(self, number: int, may_be_average: bool) -> bool:
        """Whether a row is the sum or an average of two or more rows just above or below it."""
        n_rows, place = pl.int_range(1, pl.len() + 1), pl.col(ROW)
        summaries: list[Callable[[pl.Expr], pl.Expr]] = [pl.Expr.cum_sum]
        if may_be_average:  # any row is near some mean of many
            is_near = (n_rows <= _MOST_IN_A_MEAN) | (n_rows == pl.len())
            summaries += [lambda v: pl.when(is_near).then(v.cum_sum() / n_rows), pl.Expr.median]
        own = [r for r in self._head.filter(place == number).rows() if any(map(_is_telling, r[1:]))]
        sides = (self._head.filter(place < number).reverse(), self._head.filter(place > number))
        for row, side, summary in itertools.product(own, sides, summaries):
            fits = pl.sum_horizontal(
                (summary(pl.col(name)) - value).abs() < _AT_AN_END * abs(value)
                for name, value in zip(self._columns, row[1:], strict=True)
            )
            if side.select(((fits >= min(2, len(self._columns))) & (n_rows > 1)).any()).item():
                return True
        return False

    def _check_last_rows(self) -> None:
        """A total may have a mean or a count below it, so the highest such row counts."""
        above, refusal = self._sums, None
        lines = self._text.last_lines()
        for back, line in zip(range(1, len(self._tail)), reversed(lines), strict=False):
            row, n_above = self._tail[-back], self._n_rows - back
            above = _less(above, row)
            means = [total / n_above for total in above]
            cells = [cell.strip(' "') for cell in line.split(self._text.layout.separator)[:2]]
            label = next(filter(None, map(_LABEL.fullmatch, cells)), None)
            if label and n_above > 1 and (label[1] or not self._is_a_level(label[0])):
                # A label proves nothing, unless it is such as no segment has. It rules out chance.
                needed = min(2, sum(value != 0 for value in row[1:])) or 1
                fits = (
                    len(_matches(row, sums, _WITH_A_LABEL)) >= needed for sums in (above, means)
                )
                is_summary = bool(label[1]) or any(fits)
            else:
                is_summary = self._is_sum(
                    row, above, _AT_AN_END, self._tail[-back - 1], at_end=True
                )
                is_summary = is_summary or self._is_mean(row, means, n_above)
            if is_summary:
                shown = line.replace(STORED_POINT, ".")[:60]
                footer = self._text.footer_of(back)
                advice = (
                    f"leave it out with {footer} and delete any subtotals above it"
                    if back == 1
                    else f"delete it. Only if the rows below it are no data either, use {footer}"
                )
                finding = f"row {row[0]:,} of {self._file}, {shown!r}, sums up the rows above"
                refusal = self._refusal(finding, advice)
        if refusal:
            raise refusal

    def _is_a_level(self, label: str) -> bool:
        """Whether rows above have the label too, as they have the grade "Average"."""
        cells = re.split(f'[{re.escape(self._text.layout.separator)}"\r\n]', self._first_block)
        return cells.count(label) > _LAST_ROWS

    def _is_sum(
        self, row: Row, sums: Sequence[float], tolerance: float, near: Row | None, *, at_end: bool
    ) -> bool:
        """At the end, one column may show it. In a series that doubles, each row is a sum."""
        parts = self._head.filter(pl.col(ROW) < row[0] if at_end else pl.col(ROW) != row[0])
        columns = [
            (parts[self._columns[i]], row[i + 1])
            for i in _matches(row, sums, tolerance)
            if _is_telling(row[i + 1]) and not (near and _agree(row[i + 1], 2 * near[i + 1]))
        ]
        in_two = sum((column != 0).sum() >= _ROWS_FOR_TWO_COLUMNS for column, _ in columns) > 1
        # Values of both signs cancel to a sum that any one of them could equal.
        in_one = any(
            (column != 0).sum() >= _ROWS_FOR_ONE_COLUMN and (column.abs() < abs(total)).all()
            for column, total in columns
        )
        return in_two or (at_end and in_one)

    def _is_mean(self, row: Row, means: Sequence[float], n_above: int) -> bool:
        """Any row is near the mean, so it must be nearly exact and unlike every row above."""
        if n_above <= _ROWS_FOR_TWO_COLUMNS or self._head.height < 2:
            return False
        above = self._head.filter(pl.col(ROW) < row[0])
        columns = [(above[self._columns[i]], i) for i in _matches(row, means, _AT_AN_END)]
        n_exact = sum(
            row[i + 1] not in column
            and abs(row[i + 1] - means[i]) < cast(float, column.std()) / 1000
            for column, i in columns
        )
        return n_exact > 1

    def _nearest(self, row: Row) -> Row | None:
        """The largest of the first rows that is not this one."""
        others = self._head.filter(pl.col(ROW) != row[0]).top_k(1, by=self._columns[0])
        return others.row(0) if others.height else None

    def _has_subtotals(self, where: str) -> ValueError:
        return self._refusal(f"{self._file} has subtotals, {where}", "delete all such rows")

    def _refusal(self, finding: str, advice: str = "delete it") -> ValueError:
        keep = self._text.options.spelt("footer", 0)
        return ValueError(f"{finding}; {advice}, or score every row with {keep}")


def _in_rows(numbers: Iterable[float]) -> str:
    *others, last = (f"{number:,}" for number in sorted(numbers)[:_MOST_NAMED])
    return f"as in rows {', '.join(others)} and {last}" if others else f"as in row {last}"


def _subtotals(rows: pl.DataFrame) -> list[float]:
    """The rows that, in two columns, are the sum of the rows since the last such row."""
    values = pl.exclude(ROW)
    is_sum = (values.cum_sum() - 2 * values).abs() < _AT_AN_END * values.abs()
    if not rows.select((pl.sum_horizontal(is_sum) > 1).any()).item():
        return []
    found: list[float] = []
    group: list[Row] = []
    sums = [0.0] * (rows.width - 1)
    for row in rows.rows():
        if len(matches := _matches(row, sums, _AT_AN_END)) < 2:
            group.append(row)
            sums = [total + value for total, value in zip(sums, row[1:], strict=True)]
            continue
        # Steps such as 10, 20, 30 add up by their nature, and so do repeated rows.
        parts = [part for part in group if any(part[1:])][:3]
        ratios = {round(row[i + 1] / (part[i + 1] or 1), 2) for i in matches for part in parts}
        if not ratios <= {1, 1.5, 2, 3} and all(_is_telling(row[i + 1]) for i in matches):
            found.append(row[0])
        group, sums = [], [0.0] * len(sums)
    return sorted(found)


def _less(sums: Sequence[float], row: Row) -> list[float]:
    return [total - value for total, value in zip(sums, row[1:], strict=True)]


def _matches(row: Row, sums: Sequence[float], tolerance: float) -> list[int]:
    return [i for i, total in enumerate(sums) if _agree(row[i + 1], total, tolerance)]


def _agree(value: float, total: float, tolerance: float = _AT_AN_END) -> bool:
    return abs(value - total) < tolerance * abs(value)


def _is_telling(total: float) -> bool:
    return abs(total) >= _LEAST_WHOLE_TOTAL or total % 0.5 != 0
