"""The `metrics` argument of summaries and tables."""

from collections.abc import Iterable, Mapping, Sequence

from polars_regmetrics.checks import check_distinct
from polars_regmetrics.columns import IntoColumn
from polars_regmetrics.formula.distributions import Distribution, Interval
from polars_regmetrics.formula.metric import Metric, find
from polars_regmetrics.formula.prediction import Part, Prediction

type IntoMetric = str | Metric[...]
type IntoMetrics = IntoMetric | Iterable[IntoMetric] | Mapping[str, IntoMetric]
type MetricSet = dict[str, Metric[...]]

UNLIKE_GRIDS = "the models have different quantiles, so compare interval_score or pinball instead"
_USUAL_LEVEL = 0.8
SIZED = ("adj_r2", "aic", "aicc", "bic")
"""What a model's size adds to a default list of metrics."""


def resolve_metrics(
    metrics: IntoMetrics | None,
    default: IntoMetrics,
    n_features: IntoColumn | None = None,
    *,
    has_sizes: bool = False,
    models: Sequence[Prediction] = (),
) -> MetricSet:
    """Metrics by output name, each with all its options set.

    `n_features` is a size that all models share. With `has_sizes`, each has its own. A `level`
    that is left out is the one that the `models` have.
    """
    if metrics is None:
        metrics = resolve_metrics(default, ()) if default else {}
        metrics |= {name: find(name) for name in SIZED if has_sizes or n_features is not None}
    if isinstance(metrics, Mapping):
        named = [(name, _resolve(entry, n_features)) for name, entry in metrics.items()]
    else:
        entries = [metrics] if isinstance(metrics, str | Metric) else metrics
        resolved = [(entry, _resolve(entry, n_features)) for entry in entries]
        named = [(entry if isinstance(entry, str) else m.name, m) for entry, m in resolved]
    if not named:
        raise ValueError("metrics is empty; name at least one, or leave it out for the defaults")
    check_distinct(
        (name for name, _ in named), "give metrics as a mapping from column name to metric"
    )
    return {name: _with_level(metric, models) for name, metric in named}


def suited_to(
    models: Sequence[Prediction], for_points: Sequence[str], for_intervals: Sequence[str]
) -> MetricSet:
    """The default metrics: those that every one of the models can be scored by, and fairly.

    Distributions that have points also get the first three of those `for_points`.
    """
    distributions = [model for model in models if isinstance(model, Distribution)]
    if not models or len(distributions) < len(models):
        return {name: find(name) for name in for_points}
    is_interval = any(isinstance(model, Interval) for model in models)
    chosen = {"crps": find("crps")} if have_one_grid(models) and not is_interval else {}
    levels = _common_levels(distributions)
    for level in [_USUAL_LEVEL] if levels is None else levels:
        suffix = "" if levels and len(levels) == 1 else f"_{100 * level:g}"
        names = [n for n in for_intervals if n != "interval_score" or "crps" not in chosen]
        chosen |= {name + suffix: find(name).with_options(level=level) for name in names}
    if not chosen:
        raise ValueError(
            "the models have neither the same quantiles nor an interval in common; name the metrics"
        )
    has_points = all(model.has_point for model in models)
    return chosen | {name: find(name) for name in for_points[:3] if has_points}


def deciding(metrics: IntoMetrics | None, models: Sequence[Prediction]) -> MetricSet:
    """The metrics that models are compared by. The first one ranks them.

    By default that is `rmse`, or for distributions a proper score and their `coverage`. Their
    median is no forecast of the mean, so `rmse` judges only a point that was given with them.
    """
    if metrics is None:
        metrics = suited_to(models, ["rmse"], ["interval_score", "coverage"])
        if len(metrics) > 1 and any(model.point is None for model in models):
            metrics.pop("rmse", None)
    return resolve_metrics(metrics, (), models=models)


def one_deciding(metric: IntoMetric | None, models: Sequence[Prediction]) -> Metric[...]:
    return next(iter(deciding(None if metric is None else [metric], models).values()))


def have_one_grid(models: Sequence[Prediction]) -> bool:
    """Whether their CRPS can be compared. One from a few quantiles has a scale of its own."""
    return len({tuple(m.shares or ()) for m in models if isinstance(m, Distribution)}) <= 1


def is_comparable(metric: Metric[...], models: Sequence[Prediction]) -> bool:
    parts = (column for column in metric.recipe.columns if isinstance(column, Part))
    return have_one_grid(models) or not any(part.name.endswith("crps") for part in parts)


def _common_levels(models: Sequence[Distribution]) -> list[float] | None:
    own = [set(model.levels) for model in models if model.levels is not None]
    return sorted(set.intersection(*own)) if own else None


def _with_level(metric: Metric[...], models: Sequence[Prediction]) -> Metric[...]:
    takes_level = metric.family == "distribution" or metric.direction == "level"
    if not takes_level or metric.options.get("level", 0) is not None:
        return metric
    distributions = [model for model in models if isinstance(model, Distribution)]
    if not distributions and metric.direction != "level":
        return metric
    match _common_levels(distributions):
        case [level]:
            return metric.with_options(level=level)
        case None:
            has = "" if distributions else "; give the model as rm.Interval or another distribution"
        case levels:
            has = f"; the levels that every model has are {levels}"
    raise ValueError(
        f"{metric.name} needs a level, as in rm.{metric.name}.with_options(level=0.8) or on the"
        f" command line {metric.name}:level=0.8{has}"
    )


def own_counts(metrics: MetricSet) -> list[str]:
    """The last columns of a table: how many rows each metric with rows of its own was scored on."""
    return [f"{name}_count" for name, metric in metrics.items() if metric.recipe.has_own_rows]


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
    if option := next(iter(metric.missing_options), None):
        raise ValueError(
            f"{metric.name} needs {option}; pass it as rm.{metric.name}.with_options({option}=...)"
        )
    return metric
