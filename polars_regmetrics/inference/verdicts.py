"""From the columns of `paired` to p-values, verdicts, and intervals that agree with them.

A difference is tested by its gap. Two values of a metric such as `bias` differ in size only if
their *mirror*, value + baseline_value, differs from 0 as well.
"""

import functools
import math
from collections.abc import Iterator

import polars as pl

from polars_regmetrics.engine.labels import LEVEL
from polars_regmetrics.inference import skewed_t
from polars_regmetrics.inference.intervals import has_width
from polars_regmetrics.inference.paired import (
    DIFFERENCE,
    IS_BETTER,
    IS_TIED,
    NOISE,
    OLD,
    PAIRED,
    gap,
)
from polars_regmetrics.inference.untestable import REASON, Reason, first_of

type Stage = dict[str, pl.Expr]

_P, _LOWER, _UPPER, _THRESHOLD = map(pl.col, ("p_value", "lower", "upper", "threshold"))
_PLAIN, _TRANSFORMED = pl.col("plain"), pl.col("transformed")
_LEAST_P = skewed_t.least_p(PAIRED.n_units)


def stretches(margin: float, *, has_mirror: bool = False) -> list[float]:
    """What `paired.measure` must measure for a test with this margin."""
    found = {1.0, 1 + margin, 1 - margin}
    return [*found, *(-stretch for stretch in found if has_mirror)]


def judge(
    table: pl.LazyFrame, n_keys: int, alpha: float, margin: float, *, has_mirror: bool
) -> pl.LazyFrame:
    """Add `relative_difference`, `p_value`, `q_value`, `verdict`, `lower` and `upper`."""
    for stage in _stages(n_keys, alpha, margin, (1, -1) if has_mirror else (1,)):
        table = table.with_columns(**stage)
    return table


@functools.lru_cache(maxsize=32)
def _stages(n_keys: int, alpha: float, margin: float, signs: tuple[int, ...]) -> list[Stage]:
    """Each stage reads the columns of those before it. The sign −1 stands for the mirror."""
    size = pl.when(PAIRED.is_two_sided).then(OLD).otherwise(PAIRED.baseline_value).abs()
    return [
        {"relative_difference": pl.when(DIFFERENCE == 0).then(0.0).otherwise(DIFFERENCE / size)},
        *_p_values(margin, signs),
        *adjusted(pl.col(LEVEL) == n_keys, alpha, IS_BETTER),
        *_intervals(signs),
    ]


def _p_values(margin: float, signs: tuple[int, ...]) -> Iterator[Stage]:
    """Two-sided, for the difference exceeding the margin."""
    grows = (DIFFERENCE > 0) == (PAIRED.is_two_sided | (OLD >= 0))
    tests = [(pl.lit(True), 1.0), *([(grows, 1 + margin), (~grows, 1 - margin)] if margin else [])]
    found = [
        [
            pl.when(applies & (PAIRED.is_two_sided | (sign > 0))).then(t)
            for t in gap(sign * stretch).statistics()
        ]
        for applies, stretch in tests
        for sign in signs
    ]
    exceeds = pl.when(~IS_TIED & (DIFFERENCE.abs() > margin * OLD.abs()))
    # Every test that applies must succeed, so the least statistic of each kind counts.
    plain, transformed = (
        exceeds.then(pl.min_horizontal(kind)).otherwise(0.0) for kind in zip(*found, strict=True)
    )
    yield {"plain": plain, "transformed": transformed}
    p = skewed_t.p_value(_PLAIN, _TRANSFORMED, PAIRED.degrees, PAIRED.n_units)
    yield {"p_value": pl.when(REASON.is_null()).then(p)}


def adjusted(family: pl.Expr, alpha: float, is_better: pl.Expr) -> Iterator[Stage]:
    """From `p_value` to Benjamini and Hochberg's `q_value`, a `verdict` and its `threshold`."""
    yield {"q_value": (_P * _P.count() / _P.rank("max")).over(family)}
    yield {"q_value": pl.col("q_value").cum_min().over(family, order_by=-_P)}
    is_decided = pl.col("q_value") < alpha
    side = pl.when(is_better).then(pl.lit("better")).otherwise(pl.lit("worse"))
    yield {
        "verdict": pl.when(is_decided).then(side).when(~is_decided).then(pl.lit("unclear")),
        "threshold": (alpha * is_decided.sum().clip(lower_bound=1) / _P.count()).over(family),
    }


def _intervals(signs: tuple[int, ...]) -> Iterator[Stage]:
    """Intervals at the verdicts' own threshold (Benjamini and Yekutieli, 2005).

    Such an interval leaves out 0 exactly where there is a verdict.
    """
    plain, transformed = skewed_t.critical_values(_THRESHOLD, PAIRED.degrees, PAIRED.n_units)
    yield {"plain": plain, "transformed": transformed}
    ends = {1: ("lower", "upper"), -1: ("mirror lower", "mirror upper")}
    for sign in signs:
        yield dict(zip(ends[sign], gap(sign).interval(_PLAIN, _TRANSFORMED), strict=True))
    if -1 in signs:
        # |a| − |b| is the smaller in size of a − b and a + b, with the sign of their product.
        corners = [
            (own * mirror).sign() * pl.min_horizontal(own.abs(), mirror.abs())
            for own in (_LOWER, _UPPER)
            for mirror in map(pl.col, ends[-1])
        ]
        two_sided = pl.when(PAIRED.is_two_sided)
        yield {
            "lower": two_sided.then(pl.min_horizontal(corners)).otherwise(_LOWER),
            "upper": two_sided.then(pl.max_horizontal(corners)).otherwise(_UPPER),
        }
    is_beside_zero = _LOWER * _UPPER > 0
    no_interval = {
        Reason.ROUNDING: IS_TIED & ((gap().error <= NOISE) | is_beside_zero),
        Reason.MANY_TESTS: _LEAST_P >= _THRESHOLD,
        Reason.NO_SPREAD: ~has_width(_LOWER, _UPPER),
    }
    yield {"reason": REASON.fill_null(first_of(no_interval))}
    bounded = pl.when(DIFFERENCE.is_nan()).then(math.nan).when(REASON.is_null())
    within_margin = {Reason.WITHIN_MARGIN: (pl.col("verdict") == "unclear") & is_beside_zero}
    yield {
        "lower": bounded.then(_LOWER),
        "upper": bounded.then(_UPPER),
        "reason": REASON.fill_null(first_of(within_margin)),
    }
