"""Faults in the reference of `drift`. Left there, they would come to pass for the usual."""

import polars as pl

from polars_regmetrics.engine.frames import join_on
from polars_regmetrics.engine.windows import SEGMENT
from polars_regmetrics.formula.metric import Metric
from polars_regmetrics.inference.distributions import critical_t
from polars_regmetrics.monitoring import change

# Each single window of a fault that lasts need only lie above a range of this level.
_LOOSE_ALPHA = 0.1
# To be left out, a fault must have so many times the usual loss, or for a bias be beyond doubt.
_LEAST_FACTOR, _STRICT_ALPHA = 1.5, 0.001
_LOSS, _FAMILY, _N, _CENTRE = map(pl.col, ("loss", "family", "n", "centre"))


def unmarked(windows: pl.DataFrame) -> pl.DataFrame:
    """Add `is faulty`, false for every window."""
    return windows.with_columns(pl.lit(False).alias("is faulty"))


def marked(windows: pl.DataFrame, metric: Metric[...], alpha: float) -> pl.DataFrame:
    """Add `is faulty`, for the windows that touch a fault.

    The first fault is two windows in a row above the usual range of those before. The top of that
    range then tells all later ones.
    """
    first = (
        _first_faults(_splits(unmarked(windows), metric), metric, alpha)
        .group_by(SEGMENT)
        .agg(pl.col("ceiling").min_by("start"), since=pl.col("start").min())
    )
    start, end = pl.col("start"), pl.col("end")
    is_later, is_high = end > pl.col("since"), metric.loss(pl.col("value")) > pl.col("ceiling")
    if_faulty = pl.when(_FAMILY == change.CONSECUTIVE, is_later, is_high)
    # A fault seldom begins or ends just where a window does, so its neighbours hold part of it.
    last_end, next_start = if_faulty.then(end).forward_fill(), if_faulty.then(start).backward_fill()
    touches = (last_end >= start) | (next_start <= end)
    flag = (is_later & touches.over(SEGMENT, order_by=end)).fill_null(False).alias("is faulty")
    flagged = join_on(windows.lazy(), first, [SEGMENT]).with_columns(flag)
    return flagged.drop("ceiling", "since").collect()


def onsets(windows: pl.DataFrame, metric: Metric[...], alpha: float) -> pl.DataFrame:
    """The `onset` of each segment with a fault that still lasts, from `marked` windows.

    After that time two or more windows are all high, and on average above the usual range of the
    windows before it. Of several such times, it is the least-squares change point.
    """
    explained = (pl.col("mean since") - _CENTRE) ** 2 / (1 / _N + 1 / pl.col("n since"))
    found = _lasting_faults(_splits(windows, metric), alpha)
    return found.group_by(SEGMENT).agg(onset=pl.col("start").max_by(explained)).collect()


def suspects(windows: pl.DataFrame, metric: Metric[...], alpha: float) -> pl.Series:
    """The few segments in which `marked` or `onsets` can find anything."""
    splits = _splits(unmarked(windows), metric).collect().lazy()
    found = (_first_faults(splits, metric, alpha), _lasting_faults(splits, alpha))
    return pl.concat(rows.select(SEGMENT) for rows in found).collect().to_series()


def _first_faults(splits: pl.LazyFrame, metric: Metric[...], alpha: float) -> pl.LazyFrame:
    if change.takes_log(metric):
        centre, bound = (scaled.exp() - pl.col("offset") for scaled in (_CENTRE, _bound(alpha)))
        ceiling = pl.max_horizontal(bound, _LEAST_FACTOR * centre)
    else:
        ceiling = _bound(min(alpha, _STRICT_ALPHA))
    return splits.with_columns(ceiling=ceiling).filter(pl.col("least of two") > pl.col("ceiling"))


def _lasting_faults(splits: pl.LazyFrame, alpha: float) -> pl.LazyFrame:
    mean, least = pl.col("mean since"), pl.col("least since")
    return splits.filter(
        "is reporting", mean.is_finite(), mean > _bound(alpha), least > _bound(_LOOSE_ALPHA)
    )


def _bound(alpha: float) -> pl.Expr:
    """The top of the usual range before a split."""
    return _CENTRE + critical_t(_N - 1, alpha) * pl.col("error") + change.ROUNDING * _CENTRE.abs()


def _splits(windows: pl.DataFrame, metric: Metric[...]) -> pl.LazyFrame:
    """For each earlier window, the spread of the usual losses before it, and the losses since."""
    is_usual = ~change.is_wild(_LOSS).over(SEGMENT) & ~pl.col("is faulty")
    losses = (
        windows.lazy()
        .filter(_FAMILY.is_in([change.CONSECUTIVE, change.RECENT]), pl.col("value").is_finite())
        .select(SEGMENT, "family", "start", "value", "is faulty", loss=change.signed_loss(metric))
        .sort("start")
        .with_columns(is_usual=is_usual)
    )
    if change.takes_log(metric):
        offset = change.log_offset(pl.when("is_usual").then(_LOSS)).over(SEGMENT)
        losses = losses.with_columns((_LOSS + offset).log(), offset=offset)
    figures = pl.struct(column.alias(name) for name, column in _figures(metric).items())
    splits = losses.with_columns(figures.over(SEGMENT).struct.unnest())
    return splits.filter(_FAMILY != change.RECENT, _N >= change.MIN_WINDOWS)


def _figures(metric: Metric[...]) -> dict[str, pl.Expr]:
    def sum_before(term: pl.Expr) -> pl.Expr:
        return pl.when("is_usual").then(term).otherwise(0.0).cum_sum().shift()

    def size(loss: pl.Expr) -> pl.Expr:
        return loss if metric.ideal is None else loss.abs()

    # Measured from the first loss, the squares keep their digits.
    gap, n = _LOSS - _LOSS.first(), sum_before(pl.lit(1.0))
    mean = sum_before(gap) / n
    variance = (sum_before(gap**2) - n * mean**2).clip(0) / (n - 1)
    unscaled = metric.loss(pl.col("value"))
    return {
        "n": n,
        "centre": size(_LOSS.first() + mean),
        "error": (variance * (1 + 1 / n)).sqrt(),
        "n since": _LOSS.cum_count(reverse=True),
        "least since": size(_LOSS).cum_min(reverse=True),
        "mean since": size(_LOSS).cum_sum(reverse=True) / _LOSS.cum_count(reverse=True),
        "least of two": unscaled.rolling_min(2).shift(-1),
        "is reporting": _FAMILY.last() == change.RECENT,
    }
