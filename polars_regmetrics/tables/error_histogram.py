"""The distribution of the errors."""

import itertools
import math
from collections.abc import Iterable, Sequence

import polars as pl

from polars_regmetrics.checks import check_number, check_whole
from polars_regmetrics.columns import IntoColumn
from polars_regmetrics.engine.delivery import lazy_in_lazy_out
from polars_regmetrics.engine.frames import MODEL, each_with_each, sort_by
from polars_regmetrics.engine.inputs import IntoKeys
from polars_regmetrics.engine.long_rows import (
    BAD_WEIGHT,
    ERROR,
    WEIGHT,
    labelled,
    long_rows,
    segment_keys,
)
from polars_regmetrics.engine.request import IntoModels, Request
from polars_regmetrics.metrics.shared import nonzero
from polars_regmetrics.sources import Data

MAX_BINS = 100_000
_MOST_BODIES = 6
"""The errors' range may be so many times that of their middle 80% before its tails are left out."""
_USUAL_BINS = 50
_COLUMNS = frozendict(lower=pl.Float64, upper=pl.Float64, count=pl.Int64, share=pl.Float64)
_BIN = pl.col("bin")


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
    if isinstance(bins, Iterable):
        bins = _checked_edges(bins)
    elif bins is not None:
        check_whole("bins", bins, 1, MAX_BINS)
    request = Request(data, actual, predicted, by, weight)
    request.check_output(_COLUMNS)
    rows, keys = long_rows(request)
    if isinstance(bins, list):
        return _histogram(request, rows, keys, bins)

    def over_all_errors() -> pl.DataFrame:
        own = rows if request.can_reread else rows.collect().lazy()
        edges = _equal_edges(*_span(own, without_tails=bins is None), bins or _USUAL_BINS)
        return _histogram(request, own, keys, edges).collect()

    schema = labelled(request, rows).collect_schema() | _COLUMNS
    return pl.defer(over_all_errors, schema=schema)


def _histogram(
    request: Request, rows: pl.LazyFrame, keys: list[str], edges: Sequence[float]
) -> pl.LazyFrame:
    # Bin 0 lies below the edges. Polars sorts NaN above infinity, so that gets the last bin.
    *inner, last = edges
    above = [last] if last < math.inf else []
    breaks = [*inner, *(math.nextafter(edge, math.inf) for edge in above), math.nan]
    lower = pl.Series([-math.inf, *inner, *above, math.nan])
    upper = pl.Series([*edges, *(math.inf for _ in above), math.nan])
    number = ERROR.bin_intervals(breaks, labels=False).alias("bin")
    sums = {"count": pl.len().cast(pl.Int64)}
    if request.weight is not None:
        sums |= {"weight": WEIGHT.sum(), "invalid": BAD_WEIGHT.any()}
    if segment_keys(request, keys):
        found = rows.group_by(*keys, number).agg(**sums)
    else:  # which is quicker without nulls, and has its bins even with no rows
        found = rows.drop_nulls("error").group_by(number).agg(**sums)
        found = pl.concat([found, pl.LazyFrame({"bin": [None]})], how="diagonal_relaxed")
        found = found.with_columns(pl.lit(0, pl.Int32).alias(MODEL))
    if request.weight is None:
        found = found.with_columns(weight=pl.col("count").cast(pl.Float64), invalid=False)
    found = request.hold(found)
    empty = pl.int_range(1, len(edges), dtype=pl.UInt32, eager=True).alias("bin")
    is_invalid = (pl.col("invalid") | (len(breaks) == _BIN)).any()
    share = pl.when(is_invalid).then(math.nan).otherwise(WEIGHT / nonzero(WEIGHT.sum()))
    table = (
        each_with_each(found.select(keys).unique(), empty, "bins")
        .join(found.drop_nulls("bin"), [*keys, "bin"], "full", nulls_equal=True, coalesce=True)
        .with_columns(pl.col("count", "weight").fill_null(0))
        .with_columns(
            lower=pl.lit(lower).gather(_BIN),
            upper=pl.lit(upper).gather(_BIN),
            share=share.over(keys),
        )
    )
    return labelled(request, sort_by(table, [*keys, "bin"]), *_COLUMNS)


def _checked_edges(edges: Iterable[float]) -> list[float]:
    given = list(itertools.islice(edges, MAX_BINS + 2))
    for edge in given:
        check_number("an edge in bins", edge)
    if not 2 <= len(given) <= MAX_BINS + 1 or any(a >= b for a, b in itertools.pairwise(given)):
        raise ValueError(f"bins must hold from 2 to {MAX_BINS + 1:,} edges in rising order")
    return [float(edge) for edge in given]


def _span(rows: pl.LazyFrame, *, without_tails: bool) -> tuple[float, float]:
    finite = rows.select(pl.when(ERROR.is_finite()).then(ERROR))
    # Mostly all errors are finite, and then they need no mask.
    for errors in (rows, finite):
        low, high = errors.select(low=ERROR.min(), high=ERROR.max()).fill_null(0.0).collect().row(0)
        if math.isfinite(low) and math.isfinite(high):
            break
    if without_tails and low < high:
        first, last = finite.select(ERROR.quantile([0.1, 0.9])).collect().item()
        if 0 < _MOST_BODIES * (body := last - first) < high - low:
            low, high = max(low, first - body), min(high, last + body)
    padding = max(0.5, abs(low) * 1e-6) if low == high else 0
    return low - padding, high + padding


def _equal_edges(low: float, high: float, bins: int) -> list[float]:
    """Fewer, if there are not so many floats between the ends."""
    half_width = (high / 2 - low / 2) / bins  # the whole range may be too large for a float
    return sorted({*(2 * (low / 2 + number * half_width) for number in range(bins)), high})
