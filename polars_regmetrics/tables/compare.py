"""Paired comparisons of models with a baseline."""

import polars as pl
import polars.selectors as cs

from polars_regmetrics.checks import check_flag, check_number
from polars_regmetrics.columns import IntoColumn, as_list
from polars_regmetrics.engine.delivery import lazy_in_lazy_out
from polars_regmetrics.engine.inputs import IntoKeys
from polars_regmetrics.engine.labels import LEVEL, label
from polars_regmetrics.engine.request import IntoModels, Request
from polars_regmetrics.formula.metric_set import IntoMetrics, resolve_metrics
from polars_regmetrics.formula.prediction import IntoPrediction, to_prediction
from polars_regmetrics.inference import paired
from polars_regmetrics.inference.units import Units
from polars_regmetrics.sources import Data

_COLUMNS = (
    *("count", "n_missing", "baseline_missing", "baseline_value", "value", "difference"),
    *("relative_difference", "lower", "upper", "p_value", "q_value", "verdict"),
)


@lazy_in_lazy_out
def compare(
    data: Data,
    actual: IntoColumn,
    predicted: IntoModels,
    *,
    baseline: IntoPrediction,
    by: IntoKeys = None,
    metrics: IntoMetrics | None = None,
    weight: IntoColumn | None = None,
    cluster: IntoKeys = None,
    ci: float = 0.95,
    margin: float = 0.0,
    totals: bool = False,
) -> pl.LazyFrame:
    """Test in each segment whether models are better than a baseline.

    The table has a row per segment, model and metric. Each model is paired with the baseline on
    the rows that both predicted; `n_missing` and `baseline_missing` are each one's own.
    `difference` is `value − baseline_value`, and `lower` and `upper` bound it. `q_value` is
    Benjamini and Hochberg's adjustment of `p_value` for the table's many rows, and `verdict` is
    "better" or "worse" where it is below `1 − ci`, else "unclear", or null where no test exists.

    Parameters
    ----------
    data, actual, predicted, by, weight, totals
        As in `evaluate`.
    baseline
        The predictions to beat.
    metrics
        As in `evaluate`; by default `mae`.
    cluster
        Rows that share these keys are dependent.
    ci
        The confidence level.
    margin
        The share of the baseline's value that a difference must be shown to exceed.

    Examples
    --------
    >>> flights = rm.datasets.flights()
    >>> table = rm.compare(
    ...     flights, "air_time", "boosted", baseline="linear", by="origin", cluster="date"
    ... )
    >>> table.select("origin", "baseline_value", "value", "lower", "upper", "verdict")
    shape: (3, 6)
    ┌────────┬────────────────┬──────────┬───────────┬───────────┬─────────┐
    │ origin ┆ baseline_value ┆ value    ┆ lower     ┆ upper     ┆ verdict │
    │ ---    ┆ ---            ┆ ---      ┆ ---       ┆ ---       ┆ ---     │
    │ str    ┆ f64            ┆ f64      ┆ f64       ┆ f64       ┆ str     │
    ╞════════╪════════════════╪══════════╪═══════════╪═══════════╪═════════╡
    │ EWR    ┆ 10.698952      ┆ 9.688068 ┆ -1.168713 ┆ -0.853055 ┆ better  │
    │ JFK    ┆ 11.132077      ┆ 9.856928 ┆ -1.42532  ┆ -1.124978 ┆ better  │
    │ LGA    ┆ 8.576521       ┆ 7.886071 ┆ -0.834038 ┆ -0.546863 ┆ better  │
    └────────┴────────────────┴──────────┴───────────┴───────────┴─────────┘
    """
    check_flag("totals", totals)
    check_number("margin", margin, 0)
    chosen = resolve_metrics(metrics, ["mae"])
    for metric in chosen.values():
        paired.check_comparable(metric)
    if isinstance(predicted, cs.Selector) and isinstance(baseline, str):
        predicted -= cs.by_name(baseline, require_all=False)
    reference = to_prediction(baseline)
    further = [column for metric in chosen.values() for column in metric.recipe.columns]
    request = Request(
        data, actual, predicted, by, weight, [*reference.columns(), *further, *as_list(cluster)]
    )
    request.labels = request.labels._replace(several=True)
    request.check_output([*([LEVEL] if totals else []), "metric", *_COLUMNS])
    old = request.model(reference, "baseline")
    pairs = [
        paired.Pair.of(request, metric, new, old)
        for new in request.models
        for metric in chosen.values()
    ]
    units = Units(request, cluster, ci)
    labels = request.labels._replace(models=[m.name for m in request.models for _ in chosen])

    rows = request.frame(reread=True)
    levels = [paired.measure(units, pairs, rows, keys) for keys in labels.key_sets(totals)]
    table = paired.judge(labels.stack(levels), units, margin)
    metric_names = label([*chosen] * len(request.models)).alias("metric")
    return table.select(*labels.columns(totals), metric_names, *_COLUMNS)
