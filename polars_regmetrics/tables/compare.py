"""Paired comparisons of models with a baseline."""

from collections.abc import Iterator, Mapping, Sequence

import polars as pl
import polars.selectors as cs

from polars_regmetrics.checks import check_flag, check_number
from polars_regmetrics.columns import IntoColumn, as_list
from polars_regmetrics.engine.delivery import lazy_in_lazy_out
from polars_regmetrics.engine.inputs import IntoKeys
from polars_regmetrics.engine.labels import LEVEL, label
from polars_regmetrics.engine.request import IntoModels, Request, models_in
from polars_regmetrics.formula.metric_set import IntoMetrics, MetricSet, resolve_metrics, suited_to
from polars_regmetrics.formula.prediction import IntoPrediction, Prediction, to_prediction
from polars_regmetrics.inference import paired, verdicts
from polars_regmetrics.inference.units import Units
from polars_regmetrics.sources import Data

DEFAULT_METRICS = ("mae", "rmse")
_COLUMNS = (
    *("count", "n_missing", "baseline_missing", "baseline_value", "value", "difference"),
    *("relative_difference", "lower", "upper", "p_value", "q_value", "verdict", "note"),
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
    time: str | pl.Expr | None = None,
    ci: float = 0.95,
    margin: float = 0.0,
    totals: bool = False,
) -> pl.LazyFrame:
    """Test in each segment whether models are better than a baseline.

    The table has a row per segment, model and metric. Each model is paired with the baseline on
    the rows that both predicted; `n_missing` and `baseline_missing` are each one's own.
    `difference` is `value − baseline_value`, or the difference of their distances from the best
    value for `bias` and `coverage`. `q_value` adjusts `p_value` for the table's many rows, and
    `verdict` is "better" or "worse" where it is below `1 − ci`, else "unclear". The interval from
    `lower` to `upper` is adjusted alike. Where no test is possible the verdict is null, and `note`
    says why.

    Parameters
    ----------
    data, actual, predicted, by, weight, cluster, time, totals
        As in `evaluate`.
    baseline
        The predictions to beat.
    metrics
        As in `evaluate`; by default `mae` and `rmse`, or for distributions a score and `coverage`.
    ci
        The confidence level.
    margin
        The share of the baseline's value that a difference must be shown to exceed.

    Examples
    --------
    >>> flights = rm.datasets.flights()
    >>> table = rm.compare(flights, "air_time", "boosted", baseline="linear", time="date")
    >>> table.select("metric", pl.col("difference", "lower", "upper").round(2), "verdict").rows()
    [('mae', -0.99, -1.25, -0.73, 'better'), ('rmse', -1.03, -1.26, -0.8, 'better')]

    """
    check_flag("totals", totals)
    check_number("margin", margin, 0)
    predicted, reference = without_baseline(predicted, baseline)
    chosen = compared_by(metrics, [*models_in(predicted), reference])
    for metric in chosen.values():
        paired.check_comparable(metric)
    further = [*metric.recipe.columns for metric in chosen.values()]
    request = Request(
        data,
        actual,
        predicted,
        by,
        weight,
        [*reference.columns(), *further],
        [*as_list(cluster), *as_list(time)],
    )
    # Data in long form has its own key `model`.
    has_models = request.labels.several or "model" not in request.key_names
    request.labels = request.labels._replace(several=has_models)
    request.check_output([*([LEVEL] if totals else []), "metric", *_COLUMNS, "baseline"])
    old = request.model(reference, "baseline", baseline if isinstance(baseline, str) else None)
    pairs = [
        paired.Pair.of(request, metric, new, old, is_default=metrics is None)
        for new in request.models
        for metric in chosen.values()
    ]
    units = Units(request, cluster, time, ci)
    labels = request.labels._replace(models=[m.name for m in request.models for _ in chosen])

    levels = [paired.measure(units, pairs, keys, margin) for keys in labels.key_sets(totals)]
    has_mirror = any(metric.ideal is not None for metric in chosen.values())
    metric_names = label([*chosen] * len(request.models))
    table = verdicts.judge(
        labels.stack(levels),
        len(request.keys),
        units.alpha,
        margin,
        has_mirror=has_mirror,
    )
    return table.select(
        *labels.columns(totals), metric_names.alias("metric"), *_COLUMNS, baseline=pl.lit(old.name)
    )


def compared_by(metrics: IntoMetrics | None, models: Sequence[Prediction]) -> MetricSet:
    if metrics is None:
        metrics = suited_to(models, DEFAULT_METRICS, ("interval_score", "coverage"))
    return resolve_metrics(metrics, (), models=models)


def without_baseline(
    predicted: IntoModels, baseline: IntoPrediction
) -> tuple[IntoModels, Prediction]:
    """A baseline's name may be among a selector's columns, or name a `Prediction` of the models."""
    if isinstance(predicted, Iterator):
        predicted = list(predicted)
    if isinstance(predicted, cs.Selector) and isinstance(baseline, str):
        return predicted - cs.by_name(baseline, require_all=False), Prediction(baseline)
    if isinstance(predicted, Mapping) and isinstance(baseline, str):
        others = dict(predicted)
        if isinstance(named := others.pop(baseline, None), Prediction):
            return others, named
    return predicted, to_prediction(baseline)
