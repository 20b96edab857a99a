"""The table of metrics per segment and model."""

from collections.abc import Sequence

import polars as pl

from polars_regmetrics.core.checks import check_flag
from polars_regmetrics.core.inputs import IntoColumn
from polars_regmetrics.core.metric_set import IntoMetrics
from polars_regmetrics.sources import Data
from polars_regmetrics.tables import moments
from polars_regmetrics.tables.delivery import lazy_in_lazy_out
from polars_regmetrics.tables.frames import by_model, key_sets, stack_levels
from polars_regmetrics.tables.inputs import IntoKeys, as_list
from polars_regmetrics.tables.intervals import Intervals, has_interval
from polars_regmetrics.tables.jackknife import Units
from polars_regmetrics.tables.plan import Plan
from polars_regmetrics.tables.request import LEVEL, IntoModels
from polars_regmetrics.tables.scoring import IntoSizes, RowRule, Scoring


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
) -> pl.LazyFrame:
    """Score models in each segment.

    The table has a row per segment and model, sorted by segment and then by model as given. Its
    columns are the keys, `model` if there are several, `count`, `n_missing` (the rows left out for
    a null) and the metrics. A LazyFrame gives a LazyFrame; other data gives a DataFrame.

    Parameters
    ----------
    data
        A Polars frame, an Arrow table, dataset or stream, or paths of Parquet or IPC files.
    actual
        What happened: a column name or an expression.
    predicted
        One model's column, or several as a list, a selector or a mapping from name to column.
    by
        The keys of the segments. A null key is a segment.
    metrics
        Names or metrics, as a list or as a mapping from column name to metric. By default
        `mae rmse bias wape r2`, and with `n_features` also `adj_r2 aic aicc bic`.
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
    if cluster is not None and ci is None:
        raise ValueError("cluster only affects intervals; pass ci=0.95 as well")
    scoring = Scoring(
        data, actual, predicted, by, metrics, weight, n_features, rows, as_list(cluster)
    )
    request = scoring.request
    groupings = key_sets(request.keys, totals)
    intervals = None if ci is None else Intervals(Units(request, cluster, ci))
    counts = ["count", "n_missing", *([] if cluster is None else ["n_clusters"])]
    output = [(name, pl.col(name)) for name in counts]
    for name, metric in scoring.metrics.items():
        value = scoring.value(name)
        output.append((name, value))
        if intervals and has_interval(metric):
            output += intervals.bounds(name, metric, value).items()
    request.check_output([*([LEVEL] if totals else []), *(name for name, _ in output)])

    if intervals is None:
        levels, columns = _levels(scoring, groupings)
    else:
        levels, columns = _levels_with_intervals(scoring, groupings, intervals)
    table = by_model(stack_levels(levels, request.keys), [*request.keys, LEVEL], columns)
    return table.select(*request.labels(totals), **dict(output))


def _levels(
    scoring: Scoring, groupings: Sequence[list[str]]
) -> tuple[list[pl.LazyFrame], list[dict[str, str]]]:
    """A frame of statistics for each set of keys. Totals are merged from the finest."""
    request = scoring.request
    plan = Plan(request)
    columns = [names for names, _ in scoring.add_to(plan)]
    frame = request.frame(reread=bool(plan.unmergeable))
    levels = [plan.reduce(frame, request.keys)]
    for keys in groupings[1:]:
        levels[-1] = request.hold(levels[-1])
        levels.append(moments.merged(levels[-1], keys, plan.statistics))
    pairs = zip(levels, groupings, strict=True)
    return [plan.with_unmergeable(level, frame, keys) for level, keys in pairs], columns


def _levels_with_intervals(
    scoring: Scoring, groupings: Sequence[list[str]], intervals: Intervals
) -> tuple[list[pl.LazyFrame], list[dict[str, str]]]:
    frame = scoring.request.frame(reread=True)
    levels = []
    for keys in groupings:
        plan = Plan(scoring.request)
        scored = scoring.add_to(plan)
        level, columns = intervals.measure(plan, frame, keys, scored)
        levels.append(plan.with_unmergeable(level, frame, keys))
    return levels, columns
