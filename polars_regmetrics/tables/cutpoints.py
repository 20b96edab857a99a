"""The confusion matrix and its scores at each cutpoint of a predicted probability."""

import math
from collections.abc import Callable, Iterable
from typing import Literal

import polars as pl

from polars_regmetrics.checks import check_choice, check_number
from polars_regmetrics.columns import IntoColumn, as_list
from polars_regmetrics.engine.delivery import lazy_in_lazy_out
from polars_regmetrics.engine.frames import MODEL, each_with_each, sort_by
from polars_regmetrics.engine.inputs import IntoKeys
from polars_regmetrics.engine.long_rows import (
    ACTUAL,
    BAD_WEIGHT,
    PREDICTED,
    WEIGHT,
    labelled,
    long_rows,
    segment_keys,
)
from polars_regmetrics.engine.request import IntoModels, Request
from polars_regmetrics.metrics.probability import is_binary
from polars_regmetrics.metrics.shared import nonzero
from polars_regmetrics.sources import Data

type Best = Literal["accuracy", "precision", "recall", "specificity", "f1", "youden"]

_TP, _FP, _FN, _TN = map(pl.col, ("tp", "fp", "fn", "tn"))
_SCORES = frozendict(
    accuracy=(_TP + _TN) / nonzero(_TP + _FP + _FN + _TN),
    precision=_TP / nonzero(_TP + _FP),
    recall=_TP / nonzero(_TP + _FN),
    specificity=_TN / nonzero(_TN + _FP),
    f1=2 * _TP / nonzero(2 * _TP + _FP + _FN),
)
_COLUMNS = ("cutpoint", "tp", "fp", "fn", "tn", *_SCORES)
_CUTPOINT = pl.col("cutpoint")


@lazy_in_lazy_out
def cutpoints(
    data: Data,
    actual: IntoColumn,
    predicted: IntoModels,
    *,
    by: IntoKeys = None,
    weight: IntoColumn | None = None,
    cutpoints: float | Iterable[float] | None = None,
    best: Best | None = None,
) -> pl.LazyFrame:
    """Judge a probability model at each cutpoint. A prediction at or above it is positive.

    The table has a row per segment, model and cutpoint, with the weighted counts `tp fp fn tn`
    and `accuracy precision recall specificity f1`.

    Parameters
    ----------
    data, actual, predicted, by, weight
        As in `evaluate`. The actual is 0, 1 or Boolean; any other makes its segment NaN.
    cutpoints
        By default, every distinct prediction of the segment.
    best
        Keep only the row with the best of this score, the lowest cutpoint among equals.
        "youden" is recall + specificity − 1.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [0, 0, 1, 1, 1], "pred": [0.1, 0.6, 0.4, 0.7, 0.9]})
    >>> rm.cutpoints(df, "y", "pred", best="f1").select("cutpoint", "tp", "fp", "fn", "tn", "f1")
    shape: (1, 6)
    ┌──────────┬─────┬─────┬─────┬─────┬──────────┐
    │ cutpoint ┆ tp  ┆ fp  ┆ fn  ┆ tn  ┆ f1       │
    │ ---      ┆ --- ┆ --- ┆ --- ┆ --- ┆ ---      │
    │ f64      ┆ f64 ┆ f64 ┆ f64 ┆ f64 ┆ f64      │
    ╞══════════╪═════╪═════╪═════╪═════╪══════════╡
    │ 0.4      ┆ 3.0 ┆ 1.0 ┆ 0.0 ┆ 1.0 ┆ 0.857143 │
    └──────────┴─────┴─────┴─────┴─────┴──────────┘
    """
    if best is not None:
        check_choice("best", best, Best)
    grid = None if cutpoints is None else _grid(cutpoints)
    request = Request(data, actual, predicted, by, weight)
    request.check_output(_COLUMNS)
    rows, keys = long_rows(request)
    event = ACTUAL == 1
    rows = rows.select(
        *keys,
        cutpoint=PREDICTED,
        positive=pl.when(event).then(WEIGHT).otherwise(0.0),
        negative=pl.when(~event).then(WEIGHT).otherwise(0.0),
        invalid=~is_binary(ACTUAL) | PREDICTED.is_nan() | BAD_WEIGHT,
    )
    if grid is not None:
        rows = _on_grid(request, rows, keys, grid)
    table = _confusion(rows, segment_keys(request, keys))
    if grid is not None:
        table = table.drop_nulls("cutpoint")
    table = table.with_columns(**_SCORES)
    return labelled(request, table if best is None else _best(table, keys, best), *_COLUMNS)


def _grid(cutpoints: object) -> pl.Series:
    values = as_list(cutpoints)
    if not values:
        raise ValueError("cutpoints is empty; leave it out to use every distinct prediction")
    for value in values:
        check_number("cutpoints", value)
    return pl.Series("cutpoint", values, dtype=pl.Float64, strict=False).unique().sort()


def _on_grid(
    request: Request, rows: pl.LazyFrame, keys: list[str], grid: pl.Series
) -> pl.LazyFrame:
    """Round each prediction down to a cutpoint, or to null, and give every cutpoint a row."""
    below = pl.concat([pl.Series([None], dtype=pl.Float64), grid])
    sums = request.hold(
        rows.group_by(*keys, _CUTPOINT.bin_intervals(grid, labels=False))
        .agg(pl.col("positive", "negative").sum(), pl.col("invalid").any())
        .with_columns(cutpoint=pl.lit(below).gather(_CUTPOINT))
    )
    every = each_with_each(sums.select(keys).unique(), grid, "cutpoints")
    return pl.concat([sums, every.with_columns(positive=0.0, negative=0.0)], how="diagonal")


def _confusion(rows: pl.LazyFrame, keys: list[str]) -> pl.LazyFrame:
    """Sort each segment once. The first row of each prediction then sees what lies on each side."""
    invalid = pl.col("invalid").any()
    if keys:
        ordered = pl.struct("cutpoint", "positive", "negative").sort_by("cutpoint").alias("row")
        counts = pl.col("row").list.eval(pl.struct(_sides(pl.element().struct.field)))
        segments = sort_by(rows.group_by(keys).agg(ordered, invalid), keys)
        table = segments.with_columns(counts).explode("row").unnest("row")
    else:
        table = rows.sort("cutpoint").select(MODEL, *_sides(pl.col), invalid)
    nan_if_invalid = pl.when("invalid").then(math.nan).otherwise(pl.col("tp", "fp", "fn", "tn"))
    return table.filter("is_first").with_columns(nan_if_invalid.name.keep())


def _sides(column: Callable[[str], pl.Expr]) -> list[pl.Expr]:
    """The weights at or above each of a segment's sorted rows, and below it."""
    cutpoint, positive, negative = map(column, ("cutpoint", "positive", "negative"))
    is_first = cutpoint.ne_missing(cutpoint.shift())
    # A segment in which no row counts keeps one row, with a null cutpoint.
    is_first |= (pl.int_range(pl.len()) == 0) & cutpoint.last().is_null()
    return [
        cutpoint,
        is_first.alias("is_first"),
        positive.cum_sum(reverse=True).alias("tp"),
        negative.cum_sum(reverse=True).alias("fp"),
        positive.cum_sum().shift(fill_value=0.0).alias("fn"),
        negative.cum_sum().shift(fill_value=0.0).alias("tn"),
    ]


def _best(table: pl.LazyFrame, keys: list[str], best: Best) -> pl.LazyFrame:
    score = pl.col("recall") + pl.col("specificity") if best == "youden" else pl.col(best)
    # Equal scores that were summed in another order must not differ in their last digit.
    rank = score.round(12).fill_nan(None).fill_null(-1.0)
    chosen = (
        table.with_columns(score=score, rank=rank)
        .group_by(keys)
        .agg(pl.col("score", *_COLUMNS).get(pl.col("rank").arg_max()))
    )
    found = pl.col("score")
    return sort_by(chosen, keys).with_columns(
        pl.when(found.is_not_nan()).then(pl.col(_COLUMNS)).otherwise(found).name.keep()
    )
