"""Scores of each series, and their mean."""

import functools

import polars as pl

from polars_regmetrics.checks import check_number
from polars_regmetrics.columns import as_list
from polars_regmetrics.engine.frames import MODEL
from polars_regmetrics.engine.inputs import IntoKeys
from polars_regmetrics.engine.labels import LEVEL, Labels, output
from polars_regmetrics.engine.scoring import Scoring
from polars_regmetrics.formula.metric_set import own_counts
from polars_regmetrics.inference.distributions import critical_t
from polars_regmetrics.inference.intervals import BoundedRow
from polars_regmetrics.inference.spread import Spread


def split_keys(scoring: Scoring, over: IntoKeys, role: str) -> tuple[Labels, list[str]]:
    """The labels of a table whose last keys tell the series, and those keys."""
    request = scoring.request
    n_keys = len(request.keys) - sum(len(request.expand(key, role)) for key in as_list(over))
    if n_keys == len(request.keys):
        raise ValueError(f"{role} must name the column that tells the series apart")
    keys = dict(list(request.labels.keys.items())[:n_keys])
    request.key_names = list(keys.values())
    return request.labels._replace(keys=keys), request.keys[n_keys:]


def averaged(scoring: Scoring, over: IntoKeys, *, totals: bool, ci: float | None) -> pl.LazyFrame:
    """The table of `evaluate`, in which each series counts once."""
    if ci is not None:
        check_number("ci", ci, 0, 1, closed=False)
    labels, series = split_keys(scoring, over, "average_over")
    of_series = {name: pl.col(output(i)) for i, name in enumerate(scoring.columns)}
    alpha = 1 - (ci or 0)
    row = BoundedRow(alpha, functools.partial(critical_t, alpha=alpha))
    names = ["count", "n_missing", "n_series"]
    row.add(of_series["count"].sum(), of_series["n_missing"].sum(), pl.len().cast(pl.Int64))
    for name, metric in scoring.metrics.items():
        if ci is None:
            names.append(name)
            row.add(of_series[name].mean())
        else:
            names += [name, f"{name}_lower", f"{name}_upper"]
            spread = Spread.of_terms(of_series[name].cast(pl.Float64))
            row.add_estimate(of_series[name].mean(), spread, metric.range)
    names += [*(f"{name}_undefined" for name in scoring.metrics), *own_counts(scoring.metrics)]
    row.add(*(of_series[name].null_count().cast(pl.Int64) for name in scoring.metrics))
    row.add(*(of_series[name].sum() for name in own_counts(scoring.metrics)))
    scoring.request.check_output([*([LEVEL] if totals else []), *names])
    segments = scoring.measure(will_merge=totals)
    levels: list[pl.LazyFrame] = []
    if totals:
        segments = segments.with_frame(segments.frame.cache())
    for keys in labels.key_sets(totals):
        scores = segments.roll_up([*keys, *series]) if levels else segments
        levels.append(row.finished(scores.values().group_by(*keys, MODEL).agg(**row.figures), keys))
    return labels.table(levels, names, totals)
