"""One pass over the rows, which leaves a small triangular factor per segment."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple, TypeAlias

import numpy as np
import polars as pl

from polars_regmetrics.selection.arrays import Floats, Integers
from polars_regmetrics.selection.factor import triangular

MAX_COEFFICIENTS = 2000
MAX_FACTOR_BYTES = 2 * 1024**3
_BATCH_ROWS = 250_000
_BLOCK_VALUES = 250_000

_Rows: TypeAlias = tuple[None, slice] | Integers


class Term(NamedTuple):
    name: str
    source: pl.Expr
    """How to compute it from the user's data."""
    column: str
    """Its column in the batches."""
    is_category: bool


class Codes:
    """Numbers the distinct rows of some columns, in the order in which they turn up."""

    def __init__(self, schema: pl.Schema) -> None:
        self._columns = schema.names()
        self.known = pl.DataFrame(schema=schema).with_columns(code=pl.lit(0, pl.Int64))

    def encode(self, rows: pl.DataFrame, within: str | None = None) -> Integers:
        """The rows' codes. With `within`, they start at 0 for each value of that column."""
        rows = rows.select(self._columns)
        codes = self._known_codes(rows)
        if codes.has_nulls():
            new = rows.filter(codes.is_null()).unique(maintain_order=True)
            code = pl.int_range(pl.len())
            self.known = pl.concat([self.known.drop("code"), new]).with_columns(
                code=code.over(within) if within else code
            )
            codes = self._known_codes(rows)
        return codes.to_numpy()

    def _known_codes(self, rows: pl.DataFrame) -> pl.Series:
        return rows.join(
            self.known, on=self._columns, how="left", nulls_equal=True, maintain_order="left"
        )["code"]


class Reader:
    """The factor of √w·[1, numbers − shift, indicators] for each segment.

    The numbers are the numeric terms and then the actual. Subtracting a first estimate of each
    mean keeps the digits of columns far from 0. A level gets an indicator when it first turns up
    in a segment, bar the first one; earlier rows are 0 there, so the factor only needs padding.
    """

    def __init__(
        self,
        rows: pl.LazyFrame,
        keys: Sequence[str],
        terms: Sequence[Term],
        actual: Term,
        weight: Term | None,
    ) -> None:
        schema = rows.collect_schema()
        self._weight = weight
        self.numbers = [*(term for term in terms if not term.is_category), actual]
        self.categories = [term for term in terms if term.is_category]
        self.checked = [*self.numbers, *([weight] if weight else [])]
        self.segments = Codes(pl.Schema({key: schema[key] for key in keys})) if keys else None
        self.levels = {
            term.column: Codes(pl.Schema({"segment": pl.Int64(), term.column: schema[term.column]}))
            for term in self.categories
        }
        self.indicators: list[list[int]] = [[] for _ in self.categories]
        """For each category, the factor's column for its second level, its third, and so on."""
        self.factor = np.zeros((0, 1 + len(self.numbers), 1 + len(self.numbers)))
        self.shift = np.zeros((0, len(self.numbers)))
        self.is_invalid = np.zeros((0, len(self.checked)), dtype=bool)
        self.count, self.n_missing = np.zeros((2, 0), dtype=np.int64)
        self.sum_log_weights = np.zeros(0)
        self._grow(0 if keys else 1)
        for batch in rows.collect_batches(chunk_size=_BATCH_ROWS):
            self._read(batch)

    def _read(self, batch: pl.DataFrame) -> None:
        if self.segments is None:
            segment = np.zeros(batch.height, dtype=np.int64)
        else:
            segment = self.segments.encode(batch)
            self._grow(self.segments.known.height)
        size = len(self.count)
        read = [term.column for term in (*self.checked, *self.categories)]
        batch = batch.select(read).with_columns(segment=segment).drop_nulls()
        self.n_missing += np.bincount(segment, minlength=size)
        self.n_missing -= np.bincount(batch["segment"].to_numpy(), minlength=size)
        if self._weight:
            batch = batch.filter(pl.col(self._weight.column) != 0)
        if batch.is_empty():
            return
        segment = batch["segment"].to_numpy()
        codes = [levels.encode(batch, within="segment") for levels in self.levels.values()]
        self._add_indicators(codes)

        values = [self._finite(batch, segment, position) for position in range(len(self.checked))]
        weight = values.pop() if self._weight else np.ones(batch.height)
        lengths = np.bincount(segment, minlength=size)
        self.count += lengths
        if self._weight:
            self.sum_log_weights += np.bincount(segment, np.log(weight), minlength=size)
        # NumPy sorts narrow integers in linear time.
        order = np.argsort(segment.astype(np.min_scalar_type(size)), kind="stable")

        def fold(segments: Integers, first: Integers, taken: Integers) -> None:
            offsets = np.arange(taken.max())
            rows: _Rows = (None, slice(first[0], first[0] + taken[0]))
            if size > 1:  # shorter segments are padded with rows of weight 0
                rows = order[first[:, None] + np.minimum(offsets, taken[:, None] - 1)]
            self._update(segments, rows, weight[rows] * (offsets < taken[:, None]), values, codes)

        with ThreadPoolExecutor(pl.thread_pool_size()) as pool:
            for stacks in _rounds(lengths, self.factor.shape[-1]):
                if len(stacks) == 1:
                    fold(*stacks[0])
                else:
                    list(pool.map(fold, *zip(*stacks, strict=True)))

    def _finite(self, batch: pl.DataFrame, segment: Integers, position: int) -> Floats:
        """A column's values. An invalid one marks its segment, and is replaced to do no harm."""
        term = self.checked[position]
        values: Floats = batch[term.column].to_numpy()
        valid = np.isfinite(values) & (values > 0) if term is self._weight else np.isfinite(values)
        if valid.all():
            return values
        self.is_invalid[segment[~valid], position] = True
        return np.where(valid, values, 1.0)

    def _update(
        self,
        segments: Integers,
        rows: _Rows,
        weight: Floats,
        values: list[Floats],
        codes: list[Integers],
    ) -> None:
        """Fold some rows of each of the segments into its factor."""
        width, factor = self.factor.shape[-1], self.factor[segments]
        stacked = np.empty((len(segments), width, width + weight.shape[1]))
        stacked[:, :, :width] = factor.mT
        block = stacked[:, :, width:]
        numbers = block[:, 1 : 1 + len(values)]
        block[:, 0], block[:, 1 + len(values) :] = 1, 0
        for j, column in enumerate(values):
            numbers[:, j] = column[rows]
        for columns, code in zip(self.indicators, codes, strict=True):
            np.put_along_axis(block, np.array([0, *columns])[code[rows]][:, None], 1.0, axis=1)
        with np.errstate(all="ignore"):  # an overflow is found and noted afterwards
            if (is_new := factor[:, 0, 0] == 0).any():
                means = (numbers @ weight[:, :, None])[:, :, 0] / weight.sum(axis=1, keepdims=True)
                self.shift[segments[is_new]] = means[is_new]
            numbers -= self.shift[segments, :, None]
            if (weight != 1).any():
                block *= np.sqrt(weight)[:, None]
            self.factor[segments] = triangular(stacked.mT)

    def _add_indicators(self, codes: list[Integers]) -> None:
        sizes = [max(len(own), int(c.max())) for own, c in zip(self.indicators, codes, strict=True)]
        if sizes and len(self.numbers) + sum(sizes) > MAX_COEFFICIENTS:
            raise ValueError(
                f"the full model has over {MAX_COEFFICIENTS:,} coefficients:"
                f" {self.categories[np.argmax(sizes)].name!r} has at least {max(sizes) + 1:,}"
                " levels; leave it out of features, or group its levels"
            )
        width = self.factor.shape[-1]
        for columns, size in zip(self.indicators, sizes, strict=True):
            added = range(width, width + size - len(columns))
            columns.extend(added)
            width = added.stop
        self._grow(len(self.count), width)

    def _grow(self, segments: int, width: int = 0) -> None:
        more, wider = segments - len(self.count), max(width - self.factor.shape[-1], 0)
        if 8 * segments * (self.factor.shape[-1] + wider) ** 2 > MAX_FACTOR_BYTES:
            raise ValueError(
                f"{segments:,} segments of {self.factor.shape[-1] + wider - 1:,} coefficients need"
                f" over {MAX_FACTOR_BYTES / 1024**3:g} GB; use fewer of either, or search in parts"
            )
        if more or wider:
            self.factor = np.pad(self.factor, ((0, more), (0, wider), (0, wider)))
            self.shift = np.pad(self.shift, ((0, more), (0, 0)))
            self.is_invalid = np.pad(self.is_invalid, ((0, more), (0, 0)))
            self.count, self.n_missing = np.pad([self.count, self.n_missing], ((0, 0), (0, more)))
            self.sum_log_weights = np.pad(self.sum_log_weights, (0, more))


def _rounds(lengths: Integers, width: int) -> Iterator[list[tuple[Integers, Integers, Integers]]]:
    """Cut the rows, in order of segment, into stacks of a few MB: segments, first rows, rows.

    No two stacks of one round share a segment.
    """
    first, left = np.cumsum(lengths) - lengths, lengths.copy()
    most = max(_BLOCK_VALUES // width, 4 * width)
    while (waiting := np.flatnonzero(left)).size:
        taken = np.minimum(left, most)
        # Segments of about equal length go together, so that padding wastes little.
        size_class = np.ceil(3 * np.log2(taken[waiting] + width))
        stacks = []
        for size in np.unique(size_class):
            alike = waiting[size_class == size]
            at_once = max(1, _BLOCK_VALUES // (width * (width + int(taken[alike].max()))))
            for start in range(0, len(alike), at_once):
                segments = alike[start : start + at_once]
                stacks.append((segments, first[segments], taken[segments]))
        yield stacks
        first, left = first + taken, left - taken
