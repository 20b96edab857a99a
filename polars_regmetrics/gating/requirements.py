"""The bounds of `require`, and their checks."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import polars as pl

from polars_regmetrics.checks import check_number
from polars_regmetrics.columns import column_named
from polars_regmetrics.engine.frames import MODEL
from polars_regmetrics.engine.labels import LEVEL, Labels
from polars_regmetrics.formula.metric import Metric
from polars_regmetrics.formula.metric_set import IntoMetric, own_counts, resolve_metrics
from polars_regmetrics.formula.prediction import Prediction
from polars_regmetrics.gating.checks import Rule, checks, located

type IntoBound = float | tuple[float, float]


class Bound(NamedTuple):
    metric: Metric[...]
    least: float
    greatest: float


def checked_bounds(
    require: Mapping[IntoMetric, IntoBound] | None, models: Sequence[Prediction]
) -> dict[str, Bound]:
    if not isinstance(require, Mapping | None):
        raise TypeError("require takes a mapping from metric to bound, such as {'wape': 0.1}")
    bounds: dict[str, Bound] = {}
    for entry, given in (require or {}).items():
        ((name, metric),) = resolve_metrics([entry], (), models=models).items()
        ends = _ends(f"the bound for {name}", given, metric)
        bounds[repr(metric) if name in bounds else name] = Bound(metric, *ends)
    return bounds


def _ends(option: str, given: Any, metric: Metric[...]) -> tuple[float, float]:
    if isinstance(given, tuple | list) and len(given) == 2:
        check_number(option, given[0])
        check_number(option, given[1], given[0])
        return given[0], given[1]
    check_number(option, given)
    match metric.direction:
        case "minimize":
            return -math.inf, given
        case "maximize":
            return given, math.inf
        case "zero":
            return -abs(given), abs(given)
        case "level":
            return (given, math.inf) if given <= metric.options["level"] else (-math.inf, given)
    raise ValueError(f"{metric.name} has no direction; give its bound as (least, greatest)")


def of_bounds(
    scores: pl.DataFrame, labels: Labels, bounds: Mapping[str, Bound], *, totals: bool
) -> Iterator[pl.DataFrame]:
    """From the table of `evaluate`. A segment without rows has nothing to meet."""
    places = scores.select(
        *(column_named(name).alias(key) for key, name in labels.keys.items()),
        *([LEVEL] if totals else []),
        pl.int_range(pl.len()).mod(len(labels.models)).alias(MODEL),
    )
    places = located(places, labels).with_columns(scores["count"])
    value, count = pl.col("value"), pl.col("count")
    for name, (metric, least, greatest) in bounds.items():
        table = places.with_columns(value=scores[name].cast(pl.Float64)).filter(count > 0)
        is_near_least = (value.fill_nan(None) < (least + greatest) / 2).fill_null(False)
        yield checks(
            table,
            Rule.REQUIRE,
            metric=pl.lit(name),
            figure=value,
            bound=pl.when(is_near_least | (greatest == math.inf)).then(least).otherwise(greatest),
            passed=value.is_between(least, greatest).fill_null(False),
            value=value,
        )
        for own in own_counts({name: metric}):
            table = places.with_columns(n=count - scores[own])
            passed = pl.col("n") == 0
            yield checks(
                table, Rule.UNSCORED, metric=pl.lit(name), figure="n", bound=0, passed=passed
            )
