"""Features as codes of one byte: bins between rounded quantiles, or frequent levels."""

import itertools
import math
import re
from collections.abc import Mapping
from typing import Any, NamedTuple

import polars as pl

from polars_regmetrics.columns import is_text
from polars_regmetrics.finder import rules

NULL, RARE = 255, 254
"""The codes of null, and of the levels that have none of their own."""
_MOST_CODES = 250
_SAMPLE_ROWS = 50_000
_MOST_LEVELS = 200_000
_NAMED_AS_ID = re.compile(r"(^|[_ .])(?i:id)$|[a-z]Id$")


class Feature(NamedTuple):
    name: str
    column: str
    """Its private name."""
    dtype: pl.DataType
    edges: list[float]
    """For an ordered feature. Bin i holds the values from edge i − 1 up to below edge i."""
    levels: list[Any]
    """For a category."""

    @property
    def n_codes(self) -> int:
        return len(self.levels) or len(self.edges) + 1

    def codes(self) -> pl.Expr:
        column = pl.col(self.column)
        if self.levels:
            column = column.cast(pl.String) if is_text(self.dtype) else column
            code = column.replace_strict(self.levels, range(len(self.levels)), default=RARE)
        else:
            number = rules.as_number(column, self.dtype)
            code = number.bin_intervals(self.edges, labels=False) if self.edges else pl.lit(0)
        return (
            pl.when(column.is_null()).then(NULL).otherwise(code).cast(pl.UInt8).alias(self.column)
        )

    def condition(self, codes: tuple[int, ...], name: str) -> str:
        """The SQL for the rows with these codes, which are neighbours if the feature is ordered."""
        if codes == (NULL,):
            return f"{rules.quoted(name)} IS NULL"
        if self.levels:
            return rules.membership(name, sorted(self.levels[code] for code in codes))
        lower = [(">=", self.edges[codes[0] - 1])] if codes[0] else []
        upper = [("<", edge) for edge in self.edges[codes[-1] :][:1]]
        ends = [*lower, *upper]
        if len(ends) == 2 and ends[1][1] - ends[0][1] == 1 and _is_whole(self.dtype):
            ends = [("=", ends[0][1])]
        found = (rules.comparison(name, self.dtype, *end) for end in ends)
        return " AND ".join(found) or f"{rules.quoted(name)} IS NOT NULL"


def can_search(dtype: pl.DataType) -> bool:
    return dtype.is_numeric() or dtype.is_temporal() or is_text(dtype) or dtype == pl.Boolean


def features_of(rows: pl.LazyFrame, names: Mapping[str, str], min_share: float) -> list[Feature]:
    """`names` gives the user's name for each column. Identifiers are passed over."""
    schema = rows.collect_schema()
    sizes = rows.select(pl.len(), *(pl.col(c).to_physical().approx_n_unique() for c in names))
    n_rows, *n_distinct = sizes.collect().row(0)
    # Rows are sampled by their content, so that their order does not matter.
    is_sampled = pl.struct(*names).hash() % max(n_rows // _SAMPLE_ROWS, 1) == 0
    sample, queries = rows.select(*names).filter(is_sampled).collect(), {}
    for (column, name), distinct in zip(names.items(), n_distinct, strict=True):
        dtype, own = schema[column], rows.select(column).drop_nulls()
        if _is_category(name, dtype):
            if distinct <= _MOST_LEVELS:
                queries[column] = (
                    own.group_by(column)
                    .len()
                    .filter(pl.col("len") >= max(min_share * n_rows / 4, 2))
                )
        elif distinct < _MOST_CODES * 0.9:
            queries[column] = own.unique()
        elif not (dtype.is_integer() and _numbers_the_rows(sample[column], distinct, n_rows)):
            queries[column] = sample.lazy().select(column).drop_nulls()
    found = []
    for column, values in zip(queries, pl.collect_all(queries.values()), strict=True):
        name, dtype = names[column], schema[column]
        if not _is_category(name, dtype):
            numbers = values.select(rules.as_number(pl.col(column), dtype)).to_series()
            found.append(Feature(name, column, dtype, _edges(numbers, dtype), []))
        elif values.height:
            levels = values.sort("len", column, descending=True)[column][:_MOST_CODES]
            found.append(Feature(name, column, dtype, [], levels.to_list()))
    return found


def _is_category(name: str, dtype: pl.DataType) -> bool:
    is_code = dtype.is_integer() and bool(_NAMED_AS_ID.search(name))
    return is_code or is_text(dtype) or dtype == pl.Boolean


def _is_whole(dtype: pl.DataType) -> bool:
    return dtype.is_integer() or dtype == pl.Date


def _numbers_the_rows(sample: pl.Series, n_distinct: int, n_rows: int) -> bool:
    return n_distinct > 0.9 * n_rows and sample.n_unique() == len(sample)


def _edges(numbers: pl.Series, dtype: pl.DataType) -> list[float]:
    """The roundest number near each quantile."""
    ordered = numbers.cast(pl.Float64).filter(numbers.is_finite()).sort()
    if len(ordered) > _MOST_CODES:
        ordered = ordered.gather(
            [i * (len(ordered) - 1) // _MOST_CODES for i in range(_MOST_CODES + 1)]
        )
    pairs = itertools.pairwise(ordered.unique(maintain_order=True))
    edges = [_roundest(low, high, dtype) for low, high in pairs]
    # Polars' SQL has no negative interval.
    return [edge for edge in edges if edge >= 0 or dtype != pl.Duration]


def _roundest(low: float, high: float, dtype: pl.DataType) -> float:
    """Above `low`, and at most `high`."""
    if dtype == pl.Date:
        return high
    if dtype.is_temporal():
        return next(n for step in (86_400, 3600, 60, 1) if (n := high // step * step) > low)
    top = math.floor(math.log10(max(abs(low), abs(high)))) + 1
    for digits in range(-top, 17 - top):
        for halves in (1, 2):  # 2,500 is rounder than 2,600
            nearest = round(high * halves, digits) / halves
            for edge in (nearest, round(nearest - 10.0**-digits / halves, digits + 1)):
                is_apart = dtype != pl.Float32 or edge - low > 1e-7 * abs(low)
                if low < edge <= high and is_apart and (edge % 1 == 0 or not _is_whole(dtype)):
                    return edge + 0.0
    return high
