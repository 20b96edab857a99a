"""The table of metrics per segment and model."""

from typing import Any

import polars as pl

from polars_regmetrics.checks import check_flag
from polars_regmetrics.columns import IntoColumn, as_list
from polars_regmetrics.engine.delivery import lazy_in_lazy_out
from polars_regmetrics.engine.inputs import IntoKeys
from polars_regmetrics.engine.labels import LEVEL
from polars_regmetrics.engine.request import IntoModels
from polars_regmetrics.engine.scoring import IntoSizes, RowRule, Scoring
from polars_regmetrics.formula.metric_set import IntoMetrics
from polars_regmetrics.inference.intervals import table_with_intervals
from polars_regmetrics.inference.units import Units
from polars_regmetrics.sources import Data
from polars_regmetrics.tables.series import averaged


@lazy_in_lazy_out
def evaluate(
    data: Data,
    actual: IntoColumn,
    predicted: IntoModels,
    *,
    by: IntoKeys = None,
    metrics: IntoMetrics | None = None,
    weight: IntoColumn | None = None,
    n_features: IntoSizes = None,
    rows: RowRule = "common",
    totals: bool = False,
    ci: float | None = None,
    cluster: IntoKeys = None,
    time: str | pl.Expr | None = None,
    average_over: IntoKeys = None,
) -> pl.LazyFrame:
    """Score models in each segment.

    The table has a row per segment and model, sorted by segment and then by model as given. Its
    columns are the keys, `model` if there are several, `count`, `n_missing` (the rows left out for
    a null) and the metrics. A metric that reads a further column, as `mase` does, leaves out the
    rows where that is null, so it has its own `<metric>_count`. A LazyFrame gives a LazyFrame;
    other data gives a DataFrame.

    Parameters
    ----------
    data
        A Polars or pandas frame, an Arrow table, dataset or stream, or paths as in `scan`.
    actual
        What happened: a column name or an expression.
    predicted
        One model's column, `Prediction` or distribution, or several as a list, a selector or a
        mapping from name to model.
    by
        The keys of the segments. A null key is a segment.
    metrics
        Names or metrics, as a list or as a mapping from column name to metric. By default
        `mae rmse bias wape r2`, and with `n_features` also `adj_r2 aic aicc bic`. Distributions
        get `crps` or `interval_score`, `coverage` and `interval_width`.
    weight
        The weight of each row.
    n_features
        The models' size, or a mapping from model to size.
    rows
        "common" scores all models on the rows that all predicted; "each" on each one's own.
    totals
        Add the subtotal of each prefix of `by`, and a column `level`: the number of keys in force.
    ci
        A confidence level such as 0.95, which adds `<metric>_lower` and `<metric>_upper`.
    cluster
        Rows that share these keys are dependent. Intervals allow for it; adds `n_clusters`.
        A cluster that holds dates or times is treated as `time`.
    time
        Dates, times or numbers along which errors depend on their neighbours; adds `n_periods`.
    average_over
        The keys of series, each of which is scored alone. The table gives the mean of those scores,
        `n_series`, and for each metric how many series had no value. Intervals treat the series as
        independent.

    Examples
    --------
    >>> flights = rm.datasets.flights()
    >>> rm.evaluate(flights, "air_time", ["linear", "boosted"], by="origin", metrics=["mae", "r2"])
    shape: (6, 6)
    ┌────────┬─────────┬───────┬───────────┬───────────┬──────────┐
    │ origin ┆ model   ┆ count ┆ n_missing ┆ mae       ┆ r2       │
    │ ---    ┆ ---     ┆ ---   ┆ ---       ┆ ---       ┆ ---      │
    │ str    ┆ str     ┆ i64   ┆ i64       ┆ f64       ┆ f64      │
    ╞════════╪═════════╪═══════╪═══════════╪═══════════╪══════════╡
    │ EWR    ┆ linear  ┆ 13837 ┆ 341       ┆ 10.698952 ┆ 0.976568 │
    │ EWR    ┆ boosted ┆ 13837 ┆ 341       ┆ 9.688068  ┆ 0.979567 │
    │ JFK    ┆ linear  ┆ 12579 ┆ 158       ┆ 11.132077 ┆ 0.982677 │
    │ JFK    ┆ boosted ┆ 12579 ┆ 158       ┆ 9.856928  ┆ 0.985432 │
    │ LGA    ┆ linear  ┆ 12786 ┆ 299       ┆ 8.576521  ┆ 0.946047 │
    │ LGA    ┆ boosted ┆ 12786 ┆ 299       ┆ 7.886071  ┆ 0.953332 │
    └────────┴─────────┴───────┴───────────┴───────────┴──────────┘
    """
    check_flag("totals", totals)
    units = [*as_list(cluster), *as_list(time)]
    if units and ci is None:
        raise ValueError("cluster and time only affect intervals; pass ci=0.95 as well")
    if average_over is not None:
        if units:
            raise ValueError(
                "average_over takes the series for independent; to allow for cluster or time,"
                " leave it out and pass the series as cluster"
            )
        keys: Any = [*as_list(by), *as_list(average_over)]
        scoring = Scoring(data, actual, predicted, keys, metrics, weight, n_features, rows)
        return averaged(scoring, average_over, totals=totals, ci=ci)
    scoring = Scoring(data, actual, predicted, by, metrics, weight, n_features, rows, units)
    request = scoring.request
    if ci is not None:
        return table_with_intervals(scoring, Units(request, cluster, time, ci), totals=totals)
    request.check_output([*([LEVEL] if totals else []), *scoring.columns])
    return scoring.measure(will_merge=totals).table(request.labels, scoring.columns, totals=totals)
