"""What happened against what was predicted, by the size of the prediction."""

import polars as pl

from polars_regmetrics.checks import check_whole
from polars_regmetrics.columns import IntoColumn
from polars_regmetrics.engine.delivery import lazy_in_lazy_out
from polars_regmetrics.engine.inputs import IntoKeys
from polars_regmetrics.engine.long_rows import BAD_WEIGHT, PREDICTED, WEIGHT, labelled, long_rows
from polars_regmetrics.engine.request import IntoModels, Request
from polars_regmetrics.expressions import order
from polars_regmetrics.formula.metric import Metric
from polars_regmetrics.formula.sample import Sample
from polars_regmetrics.metrics.descriptive import actual_mean, predicted_mean
from polars_regmetrics.sources import Data
from polars_regmetrics.tables.evaluate import evaluate

_COLUMNS = ("bin", "lower", "upper", "count", "predicted_mean", "actual_mean")


def _lower(s: Sample) -> pl.Expr:
    return s.min(s.predicted)


def _upper(s: Sample) -> pl.Expr:
    return s.max(s.predicted)


@lazy_in_lazy_out
def calibration(
    data: Data,
    actual: IntoColumn,
    predicted: IntoModels,
    *,
    by: IntoKeys = None,
    weight: IntoColumn | None = None,
    bins: int = 10,
) -> pl.LazyFrame:
    """Compare the mean prediction with the mean actual in quantile bins of the prediction.

    Each segment and model has its own `bins` bins of about equal weight, numbered from 0, with
    the least and greatest prediction in `lower` and `upper`. Equal predictions share a bin, so
    some bins may be absent. A segment that cannot be ranked has one row, with a null `bin`.
    The other arguments are those of `evaluate`.

    >>> rm.calibration(rm.datasets.flights(), "air_time", "boosted", bins=3)
    shape: (3, 6)
    ┌─────┬───────┬───────┬───────┬────────────────┬─────────────┐
    │ bin ┆ lower ┆ upper ┆ count ┆ predicted_mean ┆ actual_mean │
    │ --- ┆ ---   ┆ ---   ┆ ---   ┆ ---            ┆ ---         │
    │ i64 ┆ f64   ┆ f64   ┆ i64   ┆ f64            ┆ f64         │
    ╞═════╪═══════╪═══════╪═══════╪════════════════╪═════════════╡
    │ 0   ┆ 25.5  ┆ 106.7 ┆ 13071 ┆ 65.049575      ┆ 67.14995    │
    │ 1   ┆ 106.8 ┆ 153.7 ┆ 13141 ┆ 129.554478     ┆ 133.928925  │
    │ 2   ┆ 153.8 ┆ 630.2 ┆ 12990 ┆ 256.479985     ┆ 265.903002  │
    └─────┴───────┴───────┴───────┴────────────────┴─────────────┘
    """
    check_whole("bins", bins, 1, 10_000)
    request = Request(data, actual, predicted, by, weight)
    request.check_output(_COLUMNS)
    rows, keys = long_rows(request)
    is_invalid = (PREDICTED.is_nan() | BAD_WEIGHT).any()
    number: pl.Expr = pl.when(~is_invalid).then(
        order.quantile_bin(PREDICTED, None if weight is None else WEIGHT, bins)
    )
    if request.keys or len(request.models) > 1:
        number = number.over(keys)
    table = evaluate(
        rows.with_columns(bin=number.cast(pl.Int64)),
        "actual",
        "predicted",
        by=[*keys, "bin"],
        weight=None if weight is None else "weight",
        metrics={
            "lower": Metric(_lower),
            "upper": Metric(_upper),
            "predicted_mean": predicted_mean,
            "actual_mean": actual_mean,
        },
    )
    is_only_row = pl.len().over(keys) == 1
    return labelled(request, table.filter((pl.col("count") > 0) | is_only_row), *_COLUMNS)
