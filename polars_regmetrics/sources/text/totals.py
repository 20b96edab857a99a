"""Rows that sum up other rows, known by their arithmetic."""

import math
from collections.abc import Sequence
from typing import Literal, NamedTuple

import polars as pl

from polars_regmetrics.sources.text.delimited import ROW, Delimited

# A total may have been rounded. Without a label to speak for it, it must be more exact.
_LABELLED, _UNLABELLED = 0.02, 0.002
_OF_THE_SPREAD = 0.2
_LEAST_PARTS = 3
_WORDS = "totals?|sum|summe|gesamt|ergebnis|average|mean|mittelwert|durchschnitt|moyenne"
_LABEL = rf"(?i)\b(?:sub-?|zwischen|teil|gesamt)?({_WORDS})\b"
_LABEL_CELLS, _MOST_NAMED = 8, 20


class Block(NamedTuple):
    text: bytes
    first_row: int
    rows: pl.DataFrame
    """`ROW` counts from the block's start. Other columns are named by their place in the file."""


class Totals:
    """Watches the numbers of a file go by, and refuses it if some rows sum up others."""

    def __init__(self, text: Delimited, columns: Sequence[str]) -> None:
        self._text, self._columns = text, columns
        self._sums, self._counts = [0.0] * len(columns), [0] * len(columns)
        self._nonzero = [0] * len(columns)
        self._suspects: dict[int, tuple[float | None, ...]] = {}
        """The first row, and each block's largest and smallest, by their numbers in the file."""
        self._last: Block | None = None
        self._above_last = self._sums, self._counts
        self._is_last_suspect = False

    def add(self, block: Block) -> None:
        if block.rows.is_empty():
            return
        if self._last and self._is_last_suspect:
            self._check_labels(self._last, is_end=False)
        columns = [block.rows[name] for name in self._columns]
        sums = [float(column.cast(pl.Float64).sum()) for column in columns]
        # A total of parts of one sign is the extreme on that side.
        places = [c.arg_min() if s < 0 else c.arg_max() for c, s in zip(columns, sums, strict=True)]
        for place in {*places, *([] if self._last else [0])} - {None}:
            self._suspect(block, place)
        # The first subtotal is as large as all the rows above, which spares most blocks a search.
        self._is_last_suspect = any(
            place is not None and abs(column[place]) >= (1 - _LABELLED) * abs(above)
            for column, place, above in zip(columns, places, self._sums, strict=True)
        )
        self._last, self._above_last = block, (self._sums, self._counts)
        self._sums = [a + b for a, b in zip(self._sums, sums, strict=True)]
        self._counts = [n + c.count() for n, c in zip(self._counts, columns, strict=True)]
        for i, column in enumerate(columns):
            self._nonzero[i] += int((column != 0).sum()) if self._nonzero[i] <= _LEAST_PARTS else 0

    def check(self) -> None:
        if not (last := self._last) or max(self._counts) < _LEAST_PARTS:
            return
        self._check_labels(last, is_end=True)
        ends = min(self._suspects), self._suspect(last, -1)
        columns = zip(*self._suspects.values(), strict=True)
        largest = [max(abs(value or 0) for value in column) for column in columns]
        for number, row in self._suspects.items():
            # Among values of both signs, some row would equal the sum of the others by chance.
            n_sums = sum(
                abs(total - 2 * value) < _UNLABELLED * abs(value)
                for value, total, size, n in zip(
                    row, self._sums, largest, self._nonzero, strict=True
                )
                if value and n > _LEAST_PARTS and (number in ends or abs(value) == size)
            )
            if n_sums > 1:
                raise self._refusal([number], last if number == ends[1] else None)

    def _suspect(self, block: Block, place: int | None) -> int:
        row = block.rows.row(place, named=True)
        number: int = block.first_row + row[ROW]
        self._suspects[number] = tuple(row[name] for name in self._columns)
        return number

    def _check_labels(self, block: Block, *, is_end: bool) -> None:
        if not pl.Series([block.text.decode(errors="replace")]).str.contains(f"(?i){_WORDS}")[0]:
            return
        places = range(min(len(self._text.layout.header), _LABEL_CELLS))
        cells = self._text.cells(block.text, places).drop(ROW)[block.rows[ROW]]
        word = pl.coalesce(pl.all().str.extract(_LABEL)).str.to_lowercase()
        labels = cells.select(key=pl.first(), word=word)
        if not labels["word"].count():
            return
        # One row stands for all the blocks above.
        parts = {f"sum {name}": pl.col(name).cast(pl.Float64) for name in self._columns}
        parts |= {f"count {name}": pl.col(name).is_not_null().cast(int) for name in self._columns}
        above = pl.DataFrame([[*self._above_last[0], *self._above_last[1]]], [*parts], orient="row")
        rows = pl.concat([above, block.rows.select(ROW, **parts).hstack(labels)], how="diagonal")
        if len(found := _summaries(rows, self._columns)):
            is_tail = is_end and found.equals(block.rows[ROW].tail(len(found)))
            raise self._refusal([block.first_row + r for r in found], block if is_tail else None)

    def _refusal(self, numbers: Sequence[int], last: Block | None) -> ValueError:
        """With the `last` block, the rows end the table."""
        *others, final = (f"{number:,}" for number in numbers[:_MOST_NAMED])
        file = self._text.content.name
        finding = f"row {final} of {file} sums"
        if others:
            finding = f"rows {', '.join(others)} and {final} of {file} sum"
        advice = "other rows; delete all such rows"
        if last:
            footer = self._text.footer_from(last.text, numbers[0] - last.first_row)
            advice = f"the rows above; leave it out with {footer} and delete any subtotals"
            if self._text.options.are_for_many:
                advice = f"the rows above; delete it and any subtotals, use {footer}"
        keep = self._text.options.spelt("footer", 0)
        return ValueError(f"{finding} up {advice}, or score every row with {keep}")


def _summaries(rows: pl.DataFrame, columns: Sequence[str]) -> pl.Series:
    """The labelled rows that are the sum or the mean of the rows next to them, above or below.

    Those rows reach to the next label, or as far as their first cell stays the same.
    """
    is_part = pl.col("word").is_null()

    def fits(run: str, side: Literal["forward", "backward"]) -> pl.Expr:
        def beside(figure: pl.Expr) -> pl.Expr:
            return pl.when(is_part).then(figure.over(run)).fill_null(strategy=side)

        near, telling = [], []
        for name in columns:
            value = pl.col(f"sum {name}")
            total, count = beside(value.sum()), beside(pl.col(f"count {name}").sum())
            spread = beside(value.filter(pl.col(ROW).is_not_null()).std().fill_null(math.inf))
            # Any row is near the mean of rows that hardly differ, such as years.
            slack, off_mean = _LABELLED * value.abs(), (total / count - value).abs()
            is_mean = (off_mean < slack) & (off_mean < _OF_THE_SPREAD * spread)
            near.append((count > 1) & (is_mean | ((total - value).abs() < slack)))
            telling.append((value != 0) & ((spread > 0) | (off_mean >= slack)))
        return pl.sum_horizontal(near) >= pl.sum_horizontal(telling).clip(1, 2)

    is_summary = pl.any_horizontal(
        fits(run, side) for run in ("stretch", "group") for side in ("forward", "backward")
    )
    rows = rows.with_columns(stretch=is_part.rle_id(), group=pl.struct(is_part, "key").rle_id())
    labelled = rows.with_columns(fits=is_summary).remove(is_part)
    # Where "Average" is a grade, a few of its rows are near a mean by chance.
    return labelled.filter("fits", pl.col("fits").mean().over("word") > 0.5)[ROW]
