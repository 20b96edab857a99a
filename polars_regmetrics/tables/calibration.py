"""What happened against what was predicted, by the size of the prediction."""

import polars as pl

from polars_regmetrics.checks import check_whole
from polars_regmetrics.columns import IntoColumn, as_list
from polars_regmetrics.engine.delivery import lazy_in_lazy_out
from polars_regmetrics.engine.frames import within
from polars_regmetrics.engine.inputs import IntoKeys
from polars_regmetrics.engine.long_rows import (
    BAD_WEIGHT,
    PREDICTED,
    WEIGHT,
    labelled,
    long_rows,
    segment_keys,
)
from polars_regmetrics.engine.request import IntoModels, Request
from polars_regmetrics.expressions import order
from polars_regmetrics.formula.metric import Metric
from polars_regmetrics.formula.sample import Sample
from polars_regmetrics.formula.traits import Traits
from polars_regmetrics.metrics.descriptive import actual_mean, predicted_mean
from polars_regmetrics.sources import Data
from polars_regmetrics.tables.evaluate import evaluate

_COLUMNS = ("bin", "lower", "upper", "count", "predicted_mean", "actual_mean", "weight")


def _lower(s: Sample) -> pl.Expr:
    return s.min(s.predicted)


def _upper(s: Sample) -> pl.Expr:
    return s.max(s.predicted)


def _weight(s: Sample) -> pl.Expr:
    return s.total_weight()


@lazy_in_lazy_out
def calibration(
    data: Data,
    actual: IntoColumn,
    predicted: IntoModels,
    *,
    by: IntoKeys = None,
    weight: IntoColumn | None = None,
    bins: int = 10,
    along: str | pl.Expr | None = None,
    ci: float | None = None,
    cluster: IntoKeys = None,
    time: str | pl.Expr | None = None,
) -> pl.LazyFrame:
    """Compare the mean prediction with the mean actual in quantile bins of the prediction.

    Each segment and model has its own `bins` bins of about equal weight, numbered from 0, with
    the least and greatest prediction in `lower` and `upper`. Equal predictions share a bin, so
    some bins may be absent. A segment that cannot be ranked has one row, with a null `bin`.

    With `along`, the bins are those of another column, which shows lift, or bias along a feature.
    Each level of a category is then a bin, and rows without a value have a null `bin`. `ci` adds
    an interval for `actual_mean`. The other arguments are those of `evaluate`.

    >>> rm.calibration(rm.datasets.flights(), "air_time", "boosted", bins=3)
    shape: (3, 7)
    ┌─────┬───────┬───────┬───────┬────────────────┬─────────────┬─────────┐
    │ bin ┆ lower ┆ upper ┆ count ┆ predicted_mean ┆ actual_mean ┆ weight  │
    │ --- ┆ ---   ┆ ---   ┆ ---   ┆ ---            ┆ ---         ┆ ---     │
    │ i64 ┆ f64   ┆ f64   ┆ i64   ┆ f64            ┆ f64         ┆ f64     │
    ╞═════╪═══════╪═══════╪═══════╪════════════════╪═════════════╪═════════╡
    │ 0   ┆ 25.5  ┆ 106.7 ┆ 13071 ┆ 65.049575      ┆ 67.14995    ┆ 13071.0 │
    │ 1   ┆ 106.8 ┆ 153.7 ┆ 13141 ┆ 129.554478     ┆ 133.928925  ┆ 13141.0 │
    │ 2   ┆ 153.8 ┆ 630.2 ┆ 12990 ┆ 256.479985     ┆ 265.903002  ┆ 12990.0 │
    └─────┴───────┴───────┴───────┴────────────────┴─────────────┴─────────┘
    """
    check_whole("bins", bins, 1, 10_000)
    units = [*as_list(cluster), *as_list(time)]
    request = Request(data, actual, predicted, by, weight, labels=units, either=as_list(along))
    bounds = [] if ci is None else ["actual_mean_lower", "actual_mean_upper"]
    request.check_output([*_COLUMNS, *bounds])
    clusters = [
        request.select(c.source, "cluster")
        for key in as_list(cluster)
        for c in request.expand(key, "cluster")
    ]
    times = [request.select(request.one(key, "time").source, "time") for key in as_list(time)]
    feature = None if along is None else request.select(request.one(along, "along").source, "along")
    rows, keys = long_rows(request, [*clusters, *times, *filter(None, [feature])])
    segment = segment_keys(request, keys)
    weights = None if weight is None else WEIGHT
    metrics: dict[str, Metric[...]] = {"predicted_mean": predicted_mean, "actual_mean": actual_mean}
    metrics["weight"] = Metric(_weight, Traits(in_sample=True))  # which spares its interval
    if feature is None:
        number = pl.when(~(PREDICTED.is_nan() | BAD_WEIGHT).any()).then(
            order.quantile_bin(PREDICTED, weights, bins)
        )
        rows, ends = rows.with_columns(bin=within(number, segment).cast(pl.Int64)), []
        metrics |= {"lower": Metric(_lower), "upper": Metric(_upper)}
    else:
        rows, ends = _binned_along(rows, feature, segment, weights, bins), ["lower", "upper"]
    table = evaluate(
        rows if ci is None else request.hold(rows),
        "actual",
        "predicted",
        by=[*segment, "bin", *ends],
        weight=None if weight is None else "weight",
        metrics=metrics,
        ci=ci,
        cluster=clusters,
        time=next(iter(times), None),
    )
    is_only_row = within(pl.len(), segment) == 1
    return labelled(request, table.filter((pl.col("count") > 0) | is_only_row), *_COLUMNS, *bounds)


def _binned_along(
    rows: pl.LazyFrame, feature: str, segment: list[str], weights: pl.Expr | None, bins: int
) -> pl.LazyFrame:
    """Numbers and times fall into quantile bins. Any other value is a bin of its own."""
    dtype = rows.collect_schema()[feature]
    number: pl.Expr
    value: pl.Expr = pl.when(WEIGHT.is_not_null()).then(feature)
    value = value.fill_nan(None) if dtype.is_float() else value
    if dtype.is_numeric() or dtype.is_temporal():
        own = None if weights is None else pl.when(value.is_not_null()).then(weights)
        number = pl.when(~BAD_WEIGHT.any()).then(order.quantile_bin(value.to_physical(), own, bins))
    else:
        number = value.rank("dense") - 1
    rows = rows.with_columns(bin=within(number, segment).cast(pl.Int64))
    in_bin = [*segment, "bin"]
    return rows.with_columns(lower=value.min().over(in_bin), upper=value.max().over(in_bin))
