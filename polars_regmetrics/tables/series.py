"""Scores of each series, and their mean."""

import math
from collections.abc import Sequence

import polars as pl

from polars_regmetrics.checks import check_number
from polars_regmetrics.columns import as_list
from polars_regmetrics.engine.frames import MODEL
from polars_regmetrics.engine.inputs import IntoKeys
from polars_regmetrics.engine.labels import LEVEL, Labels, output, outputs
from polars_regmetrics.engine.scoring import Scoring
from polars_regmetrics.formula.metric_set import own_counts
from polars_regmetrics.inference.distributions import critical_t
from polars_regmetrics.inference.intervals import has_width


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
    values = [of_series[name] for name in scoring.metrics]
    columns = [(name, of_series[name].sum()) for name in ("count", "n_missing")]
    columns.append(("n_series", pl.len().cast(pl.Int64)))
    for name, value in zip(scoring.metrics, values, strict=True):
        columns.append((name, value.mean()))
        if ci is not None:
            columns += zip((f"{name}_lower", f"{name}_upper"), _bounds(value, 1 - ci), strict=True)
    for name, value in zip(scoring.metrics, values, strict=True):
        columns.append((f"{name}_undefined", value.null_count().cast(pl.Int64)))
    columns += [(name, of_series[name].sum()) for name in own_counts(scoring.metrics)]
    names, means = [name for name, _ in columns], outputs(mean for _, mean in columns)
    scoring.request.check_output([*([LEVEL] if totals else []), *names])
    segments = scoring.measure(will_merge=totals)
    levels: list[pl.LazyFrame] = []
    if totals:
        segments = segments.with_frame(segments.frame.cache())
    for keys in labels.key_sets(totals):
        scores = segments.roll_up([*keys, *series]) if levels else segments
        levels.append(scores.values().group_by(*keys, MODEL).agg(**means))
    return labels.table(levels, names, totals)


def _bounds(value: pl.Expr, alpha: float) -> Sequence[pl.Expr]:
    """Student's interval, with the series as independent units."""
    n, mean = value.count().cast(pl.Float64), value.mean()
    half_width = critical_t(n - 1, alpha) * value.std() / n.sqrt()
    ends = (mean - half_width, mean + half_width)
    return [pl.when(mean.is_nan()).then(math.nan).when(has_width(*ends)).then(e) for e in ends]
