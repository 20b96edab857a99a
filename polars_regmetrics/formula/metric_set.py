"""The `metrics` argument of summaries and tables."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TypeAlias

from polars_regmetrics.checks import check_distinct
from polars_regmetrics.columns import IntoColumn
from polars_regmetrics.formula.metric import Metric, find

IntoMetric: TypeAlias = str | Metric[...]
IntoMetrics: TypeAlias = IntoMetric | Iterable[IntoMetric] | Mapping[str, IntoMetric]
MetricSet: TypeAlias = dict[str, Metric[...]]

SIZED = ("adj_r2", "aic", "aicc", "bic")
"""What a model's size adds to a default list of metrics."""


def resolve_metrics(
    metrics: IntoMetrics | None,
    default: Sequence[str],
    n_features: IntoColumn | None = None,
    *,
    has_sizes: bool = False,
) -> MetricSet:
    """Metrics by output name, each with all its options set.

    `n_features` is a size that all models share. With `has_sizes`, each has its own.
    """
    if metrics is None:
        metrics = [*default, *(SIZED if has_sizes or n_features is not None else ())]
    if isinstance(metrics, Mapping):
        named = [(name, _resolve(entry, n_features)) for name, entry in metrics.items()]
    else:
        entries = [metrics] if isinstance(metrics, str | Metric) else metrics
        named = [(m.name, m) for m in (_resolve(entry, n_features) for entry in entries)]
    if not named:
        raise ValueError("metrics is empty; name at least one, or leave it out for the defaults")
    check_distinct(
        (name for name, _ in named), "give metrics as a mapping from column name to metric"
    )
    return dict(named)


def reusable(metrics: IntoMetrics | None) -> IntoMetrics | None:
    """The argument in a form that can be read again, which a generator cannot."""
    return metrics if isinstance(metrics, str | Metric | Mapping | None) else list(metrics)


def _resolve(entry: object, n_features: IntoColumn | None) -> Metric[...]:
    metric = find(entry) if isinstance(entry, str) else entry
    if not isinstance(metric, Metric):
        raise TypeError(
            f"metrics takes names and metric objects such as rm.mae, not {type(entry).__name__};"
            " a function becomes a metric with @rm.metric"
        )
    lacks_size = "n_features" in metric.parameters and metric.options.get("n_features") is None
    if lacks_size and n_features is not None:
        metric = metric.with_options(n_features=n_features)
    for option in metric.missing_options:
        raise ValueError(
            f"{metric.name} needs {option}; pass it as rm.{metric.name}.with_options({option}=...)"
        )
    return metric
