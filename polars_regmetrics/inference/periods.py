"""Time as a unit: how much an estimate varies when periods depend on their neighbours.

Only the slow swings of a series move its mean. So the variance comes from the first few cosine
waves of the periods' replicates, and has a degree of freedom for each wave. This is the equally
weighted cosine estimator of Lazarus, Lewis, Stock and Watson (2018).
"""

import math
from collections.abc import Sequence

import polars as pl

from polars_regmetrics.columns import is_text
from polars_regmetrics.engine.frames import within
from polars_regmetrics.inference.written_times import in_order

PHASE, BLOCK = "phase", "block"
# More waves would narrow an interval by at most a tenth, and allow for less dependence.
MAX_WAVES = 12


def waves(phase: pl.Expr) -> list[pl.Expr]:
    return [(math.pi * j * phase).cos() for j in range(1, MAX_WAVES + 1)]


WAVES = frozendict({f"wave {j}": wave for j, wave in enumerate(waves(pl.col(PHASE)))})


def n_waves(n_periods: pl.Expr) -> pl.Expr:
    """The authors' factor is 0.4. With it, `rmse` rejects too often on overlapping forecasts."""
    return (0.35 * n_periods ** (2 / 3)).round().clip(upper_bound=MAX_WAVES)


def variance(covariances: Sequence[pl.Expr], n_periods: pl.Expr) -> pl.Expr:
    """What stands in for the replicates' variance, from their covariances with the `WAVES`."""
    count = n_waves(n_periods)
    squares = (pl.when(count > j).then(c**2).otherwise(0.0) for j, c in enumerate(covariances))
    return 2 * (n_periods - 1) * pl.sum_horizontal(squares) / count


def timeline(periods: pl.LazyFrame, keys: Sequence[str], time: str, name: str) -> pl.LazyFrame:
    """For each distinct period, its `PHASE` from 0 to 1 in its segment. A null time comes last.

    Its `BLOCK` is one of as many runs of periods as there are waves, plus one.
    """
    moment = pl.col(time)
    if (dtype := periods.collect_schema()[time]) == pl.Extension:
        moment = moment.ext.storage()
    elif is_text(dtype):
        moment = moment.cast(pl.String).map_batches(lambda text: in_order(text, name), pl.Float64)
    place, count = pl.col("place"), pl.col("periods")
    rank = place.rank("dense").cast(pl.Float64)
    phase = (place - 0.5) / count
    return (
        periods.select(*keys, time, place=moment)
        .with_columns(place=within(rank.fill_null(rank.max().fill_null(0) + 1), keys))
        .with_columns(periods=within(place.max(), keys))
        .select(
            *keys, time, phase.alias(PHASE), (phase * (n_waves(count) + 1)).floor().alias(BLOCK)
        )
    )
