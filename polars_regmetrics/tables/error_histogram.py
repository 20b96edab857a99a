"""The distribution of the errors."""

import itertools
import math
from collections.abc import Iterable

import polars as pl

from polars_regmetrics.checks import check_number, check_whole
from polars_regmetrics.columns import IntoColumn
from polars_regmetrics.engine.delivery import lazy_in_lazy_out
from polars_regmetrics.engine.frames import each_with_each, sort_by
from polars_regmetrics.engine.inputs import IntoKeys
from polars_regmetrics.engine.long_rows import (
    ACTUAL,
    BAD_WEIGHT,
    PREDICTED,
    WEIGHT,
    labelled,
    long_rows,
)
from polars_regmetrics.engine.request import IntoModels, Request
from polars_regmetrics.metrics.shared import nonzero
from polars_regmetrics.sources import Data

MAX_BINS = 100_000
_MOST_BODIES = 6
"""The errors' range may be so many times that of their middle 80% before its tails are left out."""
_COLUMNS = ("lower", "upper", "count", "share")
_ERROR, _EDGE, _LOW, _HIGH, _WIDTH = map(pl.col, ("error", "edge", "low", "high", "width"))


@lazy_in_lazy_out
def error_histogram(
    data: Data,
    actual: IntoColumn,
    predicted: IntoModels,
    *,
    by: IntoKeys = None,
    weight: IntoColumn | None = None,
    bins: int | Iterable[float] | None = None,
) -> pl.LazyFrame:
    """Count the errors `predicted − actual` in bins that all segments and models share.

    `bins` is a number of equal bins over the finite errors, or their edges. By default there are
    50, which leave out a tail that would squeeze most errors into a few of them. A bin holds its
    `lower` edge, and the last one its `upper` edge too. `count` is its rows and `share` its part of
    the segment's weight. Errors beyond the edges get a bin that reaches to infinity, and NaN errors
    one with NaN edges. The other arguments are those of `evaluate`.

    >>> rm.error_histogram(rm.datasets.flights(), "air_time", "boosted", bins=[-20, 0, 20])
    shape: (4, 4)
    ┌───────┬───────┬───────┬──────────┐
    │ lower ┆ upper ┆ count ┆ share    │
    │ ---   ┆ ---   ┆ ---   ┆ ---      │
    │ f64   ┆ f64   ┆ i64   ┆ f64      │
    ╞═══════╪═══════╪═══════╪══════════╡
    │ -inf  ┆ -20.0 ┆ 4085  ┆ 0.104204 │
    │ -20.0 ┆ 0.0   ┆ 21164 ┆ 0.53987  │
    │ 0.0   ┆ 20.0  ┆ 13792 ┆ 0.351819 │
    │ 20.0  ┆ inf   ┆ 161   ┆ 0.004107 │
    └───────┴───────┴───────┴──────────┘
    """
    is_default, bins = bins is None, 50 if bins is None else bins
    if isinstance(bins, Iterable):
        bins = _checked_edges(bins)
    else:
        check_whole("bins", bins, 1, MAX_BINS)
    request = Request(data, actual, predicted, by, weight)
    request.check_output(_COLUMNS)
    rows, keys = long_rows(request)
    rows = rows.select(*keys, WEIGHT, error=PREDICTED - ACTUAL)
    if isinstance(bins, Iterable):
        given = pl.Series("edge", bins, pl.Float64)
        last, edges = len(given) - 1, given.to_frame().lazy()
        position = pl.lit(given).search_sorted(_ERROR, side="right") - (given[-1] == _ERROR)
    else:
        rows = request.hold(rows)
        span = request.hold(_span(rows, bins, without_tails=is_default))
        last, edges = bins, span.select(edge=_equal_edge(pl.int_range(bins + 1), bins))
        rows, position = rows.join(span, how="cross"), _position_among_equal(bins)
    # Bin i lies between the edges i − 1 and i, so 0 is below them all and last + 1 above.
    number = pl.when(_ERROR.is_nan()).then(last + 2).when(_ERROR.is_not_null()).then(position)
    found = request.hold(
        rows.group_by(*keys, bin=number.cast(pl.Int64)).agg(
            count=_ERROR.count().cast(pl.Int64),
            weight=WEIGHT.sum(),
            invalid=(_ERROR.is_nan() | BAD_WEIGHT).any(),
        )
    )
    inner = pl.int_range(1, last + 1, eager=True).alias("bin")
    table = (
        pl.concat(
            [found, each_with_each(found.select(keys).unique(), inner, "bins")], how="diagonal"
        )
        .drop_nulls("bin")
        .group_by(*keys, "bin")
        .agg(pl.col("count", "weight").sum(), pl.col("invalid").any())
        .with_columns(
            share=pl.when(pl.col("invalid").any())
            .then(math.nan)
            .otherwise(WEIGHT / nonzero(WEIGHT.sum()))
            .over(keys)
        )
        .join(_bins(edges), on="bin")
    )
    return labelled(request, sort_by(table, [*keys, "bin"]), *_COLUMNS)


def _checked_edges(edges: Iterable[float]) -> list[float]:
    given = list(itertools.islice(edges, MAX_BINS + 2))
    for edge in given:
        check_number("an edge in bins", edge)
    if not 2 <= len(given) <= MAX_BINS + 1 or any(a >= b for a, b in itertools.pairwise(given)):
        raise ValueError(f"bins must hold from 2 to {MAX_BINS + 1:,} edges in rising order")
    return [float(edge) for edge in given]


def _span(rows: pl.LazyFrame, bins: int, *, without_tails: bool) -> pl.LazyFrame:
    finite = pl.when(_ERROR.is_finite()).then(_ERROR)
    span = rows.select(low=finite.min(), high=finite.max())
    if without_tails:
        middle = rows.select(finite).select(_ERROR.quantile([0.1, 0.9]))
        first, last = (_ERROR.list.get(end, null_on_oob=True) for end in (0, 1))
        body = pl.when(last > first).then(last - first)
        if_squeezed = pl.when(_MOST_BODIES * body < _HIGH - _LOW)
        span = span.join(middle, how="cross").select(
            low=if_squeezed.then(pl.max_horizontal(_LOW, first - body)).otherwise(_LOW),
            high=if_squeezed.then(pl.min_horizontal(_HIGH, last + body)).otherwise(_HIGH),
        )
    span = span.fill_null(0.0)
    padding = (_LOW == _HIGH) * pl.max_horizontal(0.5, _LOW.abs() * 1e-6)
    span = span.select(low=_LOW - padding, high=_HIGH + padding)
    return span.with_columns(width=(_HIGH - _LOW) / bins)


def _equal_edge(number: pl.Expr, bins: int) -> pl.Expr:
    # `abs` keeps Polars from fusing the product and the sum, which it does in only some queries.
    return pl.when(number == bins).then(_HIGH).otherwise(_LOW + (number * _WIDTH).abs())


def _position_among_equal(bins: int) -> pl.Expr:
    guess = ((_ERROR - _LOW) / _WIDTH).floor().clip(0, bins - 1)
    # The division may round an error across the edge that the table shows.
    over = (_equal_edge(guess + 1, bins) <= _ERROR) & (_ERROR != _HIGH)
    return guess + 1 + over - (_equal_edge(guess, bins) > _ERROR)


def _bins(edges: pl.LazyFrame) -> pl.LazyFrame:
    return edges.select(
        lower=pl.concat([pl.lit(-math.inf), _EDGE, pl.lit(math.nan)]),
        upper=pl.concat([_EDGE, pl.lit(math.inf), pl.lit(math.nan)]),
    ).with_columns(bin=pl.int_range(pl.len()))
