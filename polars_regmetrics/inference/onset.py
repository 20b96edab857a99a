"""When a fault began that still lasts. Left in the reference, it would come to pass for usual."""

from collections.abc import Sequence

import polars as pl

from polars_regmetrics.formula.metric import Metric
from polars_regmetrics.inference import change
from polars_regmetrics.inference.distributions import critical_t

# Each single window of a fault need only lie above a range of this level.
_LOOSE_ALPHA = 0.1
_ROUNDING = 1e-9
_LOSS, _FAMILY, _N = map(pl.col, ("loss", "family", "n"))


def onsets(
    windows: pl.DataFrame, keys: Sequence[str], metric: Metric[...], alpha: float
) -> pl.DataFrame:
    """The `onset` of each segment that has such a fault.

    After that time two or more windows are all high, and on average above the usual range of the
    windows before it. Of several such times, it is the least-squares change point.
    """
    losses = (
        windows.lazy()
        .filter(_FAMILY.is_in([change.CONSECUTIVE, change.RECENT]), pl.col("value").is_finite())
        .select(*keys, "family", "start", loss=change.signed_loss(metric))
        .sort("start")
        .with_columns(is_usual=~change.is_wild(_LOSS).over(keys))
    )
    if change.takes_log(metric):
        offset = change.log_offset(pl.when("is_usual").then(_LOSS)).over(keys)
        losses = losses.with_columns((_LOSS + offset).log())
    splits = _split_at_each(losses, keys, has_sides=metric.ideal is not None)

    def is_above(column: str, level: float) -> pl.Expr:
        centre = pl.col("centre")
        half_width = critical_t(_N - 1, level) * pl.col("error") + _ROUNDING * centre.abs()
        return pl.col(column) > centre + half_width

    found = splits.filter(is_above("mean since", alpha), is_above("least since", _LOOSE_ALPHA))
    explained = (pl.col("mean since") - pl.col("centre")) ** 2 / (1 / _N + 1 / pl.col("n since"))
    return found.group_by(keys).agg(onset=pl.col("start").max_by(explained)).collect()


def _split_at_each(losses: pl.LazyFrame, keys: Sequence[str], *, has_sides: bool) -> pl.LazyFrame:
    """For each earlier window, the spread of the usual losses before it, and the losses since."""

    def sum_before(term: pl.Expr) -> pl.Expr:
        return pl.when("is_usual").then(term).otherwise(0.0).cum_sum().shift()

    def size(loss: pl.Expr) -> pl.Expr:
        return loss.abs() if has_sides else loss

    # Measured from the first loss, the squares keep their digits.
    gap, n = _LOSS - _LOSS.first(), sum_before(pl.lit(1.0))
    mean = sum_before(gap) / n
    variance = (sum_before(gap**2) - n * mean**2).clip(0) / (n - 1)
    columns = {
        "n": n,
        "centre": size(_LOSS.first() + mean),
        "error": (variance * (1 + 1 / n)).sqrt(),
        "n since": _LOSS.cum_count(reverse=True),
        "least since": size(_LOSS).cum_min(reverse=True),
        "mean since": size(_LOSS).cum_sum(reverse=True) / _LOSS.cum_count(reverse=True),
        "lasts": (_FAMILY.last() == change.RECENT) & (_FAMILY != change.RECENT),
    }
    named = pl.struct(column.alias(name) for name, column in columns.items())
    splits = losses.with_columns(named.over(keys).struct.unnest())
    return splits.filter("lasts", _N >= change.MIN_WINDOWS, pl.col("mean since").is_finite())
