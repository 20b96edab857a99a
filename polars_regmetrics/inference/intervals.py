"""Confidence intervals for the metrics of `evaluate`."""

import math
from collections.abc import Iterable

import polars as pl

from polars_regmetrics.engine.labels import LEVEL, outputs
from polars_regmetrics.engine.plan import Subject
from polars_regmetrics.engine.scoring import Scoring
from polars_regmetrics.formula.metric import Metric
from polars_regmetrics.formula.metric_set import MetricSet, own_counts
from polars_regmetrics.inference.jackknife import Jackknife, Spread, has_replicates
from polars_regmetrics.inference.obstacles import MIN_EVENTS, event_counts
from polars_regmetrics.inference.quantile_bounds import is_one_quantile, quantile_bounds
from polars_regmetrics.inference.skewed_t import Estimate
from polars_regmetrics.inference.units import Units

_AT_END = 1e-14
# An interval is null if it is narrower than this share of its value: the units are all alike.
_NARROWEST = 1e-10
# On a log or logit scale, it is also null if an end is over a thousand times the estimate.
_WIDEST = math.log(1000)
# Cochran's rule: Student's t needs at least 25 times as many units as their squared skewness.
_MOST_SKEW = 0.2


def has_interval(metric: Metric[...]) -> bool:
    return not metric.traits.in_sample and (has_replicates(metric) or is_one_quantile(metric))


def has_width(lower: pl.Expr, upper: pl.Expr) -> pl.Expr:
    return (upper - lower).fill_nan(0.0) > _NARROWEST * upper.abs()


def table_with_intervals(scoring: Scoring, units: Units, *, totals: bool) -> pl.LazyFrame:
    request, names = scoring.request, column_names(scoring.metrics, units, totals)
    levels = [_level(scoring, Jackknife(units, keys)) for keys in request.labels.key_sets(totals)]
    return request.labels.table(levels, names, totals)


def column_names(metrics: MetricSet, units: Units, totals: bool) -> list[str]:
    if not any(map(has_interval, metrics.values())):
        raise ValueError(
            f"there is no interval for {' or '.join(metrics) or 'count'}; leave out ci,"
            " or add a metric that has one (see `interval` in the catalogue)"
        )
    names = ["count", "n_missing", *units.count_names]
    for name, metric in metrics.items():
        names += [name, f"{name}_lower", f"{name}_upper"] if has_interval(metric) else [name]
    names += own_counts(metrics)
    units.request.check_output([*([LEVEL] if totals else []), *names])
    return names


def with_bounds(
    jackknife: Jackknife,
    metric: Metric[...],
    subject: Subject,
    value: pl.Expr,
    events: Iterable[pl.Expr],
) -> list[pl.Expr]:
    """A metric's value, and its bounds if it has any. `events` are its `event_counts`."""
    value = jackknife.per_segment(value) if subject.recipe.merges else value
    if not has_interval(metric):
        return [value]
    ends = _bounds(jackknife, metric, subject, value)
    is_supported = has_width(*ends)
    if 0 in subject.recipe.reads:
        is_supported &= ~has_few_events(*events)
    unless_nan = pl.when(value.is_nan()).then(math.nan)
    return [value, *(unless_nan.when(is_supported).then(end) for end in ends)]


def _level(scoring: Scoring, jackknife: Jackknife) -> pl.LazyFrame:
    plan, tables = jackknife.plan, []
    for required, subjects in scoring.tasks:
        model = plan.model(required, subjects)
        columns = [pl.col(model.n_rows), pl.col(model.n_missing), *jackknife.unit_counts(required)]
        for metric, subject, score in zip(
            scoring.metrics.values(), subjects, model.scores, strict=True
        ):
            events = event_counts(plan, subject.required).values()
            columns += with_bounds(jackknife, metric, subject, score.value, events)
        tables.append(outputs([*columns, *map(pl.col, model.own_counts)]))
    return jackknife.run().per_model(tables)


def has_few_events(rows: pl.Expr, *others: pl.Expr) -> pl.Expr:
    """Whether most actuals are 0, or 1, and the others too few to show how much they vary."""
    events = pl.min_horizontal(others)
    # A hundred rows without any event are taken for a constant actual.
    return (events < MIN_EVENTS) & (2 * events < rows) & ((events > 0) | (rows < 10 * MIN_EVENTS))


def _bounds(
    jackknife: Jackknife, metric: Metric[...], subject: Subject, value: pl.Expr
) -> list[pl.Expr]:
    units = jackknife.units
    if is_one_quantile(metric):
        ends = quantile_bounds(units, jackknife.plan, subject, jackknife.keys)
        return jackknife.attach(ends, ["lower", "upper"])
    spread = jackknife.spread(metric, subject, jackknife.replicates(metric, subject))
    steps = [jackknife.per_segment(step) for step in _steps(jackknife, spread)]
    return [
        pl.when(step.is_finite() & value.is_finite()).then(_moved(value, step, *metric.range))
        for step in steps
    ]


def _steps(jackknife: Jackknife, spread: Spread) -> list[pl.Expr]:
    """From the value to each bound. A sample tends to lack the far units of its skewed side."""
    plain, transformed = map(jackknife.critical_t, (spread.degrees, spread.n_units - 1.0))
    ends = Estimate(pl.lit(0.0), spread.error, spread.skew).interval(plain, transformed)
    return [
        pl.when(side * spread.skew > _MOST_SKEW).then(end).otherwise(side * plain * spread.error)
        for side, end in zip((-1, 1), ends, strict=True)
    ]


def _moved(value: pl.Expr, step: pl.Expr, low: float, high: float) -> pl.Expr:
    """`value + step`, taken on a scale on which the metric's range has no ends."""
    above, below = value - low, high - value
    if low == -math.inf and high == math.inf:
        return value + step
    if high == math.inf:
        shift = step / above
        moved = low + above * shift.exp()
    elif low == -math.inf:
        shift = step / below
        moved = high - below * (-shift).exp()
    else:
        # The logit, which for a correlation is Fisher's z. A share of 0 or 1 shows no spread
        # however small its sample, so it has no interval.
        shift = pl.when((above > _AT_END) & (below > _AT_END)).then(
            step * (high - low) / (above * below)
        )
        moved = low + (high - low) / (1 + below / above * (-shift).exp())
    return pl.when((above > 0) & (below > 0) & (shift.abs() <= _WIDEST)).then(moved)
