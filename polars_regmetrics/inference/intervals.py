"""Confidence intervals for the metrics of `evaluate`."""

import math
from collections.abc import Sequence

import polars as pl

from polars_regmetrics.engine.labels import LEVEL, outputs
from polars_regmetrics.engine.plan import Subject
from polars_regmetrics.engine.scoring import Scoring
from polars_regmetrics.formula.metric import Metric
from polars_regmetrics.inference.jackknife import Jackknife, has_replicates, variance_factor
from polars_regmetrics.inference.quantile_bounds import is_one_quantile, quantile_bounds
from polars_regmetrics.inference.units import Units

_AT_END = 1e-14


def has_interval(metric: Metric[...]) -> bool:
    return not metric.traits.in_sample and (has_replicates(metric) or is_one_quantile(metric))


def table_with_intervals(scoring: Scoring, units: Units, *, totals: bool) -> pl.LazyFrame:
    request = scoring.request
    names = ["count", "n_missing", *(["n_clusters"] if units.clusters else [])]
    for name, metric in scoring.metrics.items():
        names += [name, f"{name}_lower", f"{name}_upper"] if has_interval(metric) else [name]
    request.check_output([*([LEVEL] if totals else []), *names])
    rows = request.frame(reread=True)
    levels = [_level(scoring, units, rows, keys) for keys in request.labels.key_sets(totals)]
    return request.labels.table(levels, names, totals)


def _level(scoring: Scoring, units: Units, rows: pl.LazyFrame, keys: Sequence[str]) -> pl.LazyFrame:
    jackknife, tables = Jackknife(units, keys), []
    for required, subjects in scoring.tasks:
        model = jackknife.plan.model(required, subjects)
        columns = [pl.col(model.n_rows), pl.col(model.n_missing)]
        if units.clusters:
            columns.append(jackknife.n_units(model.n_rows))
        for metric, subject, score in zip(
            scoring.metrics.values(), subjects, model.scores, strict=True
        ):
            columns.append(score.value)
            if has_interval(metric):
                bounds = _bounds(jackknife, metric, subject, score.value, rows)
                columns += [
                    pl.when(score.value.is_nan()).then(math.nan).otherwise(b) for b in bounds
                ]
        tables.append(outputs(columns))
    return jackknife.run(rows).per_model(tables)


def _bounds(
    jackknife: Jackknife, metric: Metric[...], subject: Subject, value: pl.Expr, rows: pl.LazyFrame
) -> list[pl.Expr]:
    if is_one_quantile(metric):
        ends = quantile_bounds(jackknife.units, jackknife.plan, subject, rows, jackknife.keys)
        return jackknife.attach(ends, ["lower", "upper"])
    replicates = jackknife.replicates(metric, subject)
    n_units = jackknife.over_units(replicates.count()).cast(pl.Float64)
    variance = jackknife.over_units(replicates.var(ddof=0)) * variance_factor(metric, n_units)
    half_width = jackknife.per_segment(jackknife.units.critical_value(n_units) * variance.sqrt())
    value = jackknife.per_segment(value) if subject.recipe.merges else value
    is_finite = half_width.is_finite() & value.is_finite()
    return [
        pl.when(is_finite).then(_moved(value, side * half_width, *metric.range)) for side in (-1, 1)
    ]


def _moved(value: pl.Expr, step: pl.Expr, low: float, high: float) -> pl.Expr:
    """`value + step`, taken on a scale on which the metric's range has no ends."""
    above, below = value - low, high - value
    if low == -math.inf and high == math.inf:
        return value + step
    if high == math.inf:
        moved = low + above * (step / above).exp()
    elif low == -math.inf:
        moved = high - below * (-step / below).exp()
    else:
        # The logit, which for a correlation is Fisher's z. A share of 0 or 1 shows no spread
        # however small its sample, so it has no interval.
        odds_against = below / above * (-step * (high - low) / (above * below)).exp()
        return pl.when((above > _AT_END) & (below > _AT_END)).then(
            low + (high - low) / (1 + odds_against)
        )
    return pl.when(step == 0).then(value).when((above > 0) & (below > 0)).then(moved)
