"""Scores of predictions that are intervals, quantiles or whole distributions."""

import math

import polars as pl

from polars_regmetrics.checks import check_flag
from polars_regmetrics.formula.distributions import bounds_of
from polars_regmetrics.formula.metric import built_in
from polars_regmetrics.formula.sample import Sample
from polars_regmetrics.metrics.shared import LOSS, SHARE, ratio


@built_in("distribution", direction="level", range=SHARE, strict=True, is_share=True)
def coverage(s: Sample, *, level: float | None = None) -> pl.Expr:
    """The share of actuals within the interval, bounds included: `mean(lower ≤ actual ≤ upper)`.

    It is better the nearer it is to `level`, which may be left out if the model has just one.

    >>> df = pl.DataFrame({"y": [3.0, -0.5, 2, 7], "lo": [1, 0, 2, 5], "hi": [4, 1, 3, 9]})
    >>> df.select(pl.col("y").reg.coverage(rm.Interval("lo", "hi", level=0.8))).item()
    0.75
    """
    lower, upper = _bounds(s, level)
    has_nan = lower.is_nan() | upper.is_nan() | s.actual.is_nan()
    return s.mean(pl.when(has_nan).then(math.nan).otherwise(s.actual.is_between(lower, upper)))


@built_in("distribution", direction="minimize", range=(-math.inf, math.inf), strict=True)
def interval_width(s: Sample, *, level: float | None = None) -> pl.Expr:
    """The mean width of the interval: `mean(upper − lower)`.

    Narrower is better only at the same coverage; `interval_score` weighs both.

    >>> df = pl.DataFrame({"y": [3.0, -0.5, 2, 7], "lo": [1, 0, 2, 5], "hi": [4, 1, 3, 9]})
    >>> df.select(pl.col("y").reg.interval_width(rm.Interval("lo", "hi", level=0.8))).item()
    2.25
    """
    lower, upper = _bounds(s, level)
    return s.mean(upper - lower)


@built_in("distribution", direction="minimize", range=LOSS, strict=True)
def interval_score(s: Sample, *, level: float | None = None) -> pl.Expr:
    """Winkler's score: `mean(upper − lower + 2/(1 − level) · the distance outside the interval)`.

    >>> df = pl.DataFrame({"y": [3.0, -0.5, 2, 7], "lo": [1, 0, 2, 5], "hi": [4, 1, 3, 9]})
    >>> df.select(pl.col("y").reg.interval_score(rm.Interval("lo", "hi", level=0.8))).item()
    3.5...
    """
    lower, upper = _bounds(s, level)
    misses = [
        pl.when(gap < 0).then(0.0).otherwise(gap) for gap in (lower - s.actual, s.actual - upper)
    ]
    penalty = 2 / (1 - (s.part("level") if level is None else level))
    return s.mean(upper - lower + penalty * (misses[0] + misses[1]))


@built_in("distribution", direction="minimize", range=LOSS, strict=True)
def crps(s: Sample, *, fair: bool = False) -> pl.Expr:
    """Continuous ranked probability score: `mean(E|X − actual| − E|X − X′| / 2)`.

    X and X′ are independent draws from the predicted distribution. The score is exact for a normal
    distribution and for an ensemble's members, and it is the MAE for a point. With `fair`, it
    estimates the score of the distribution from which two or more members were drawn. For quantiles
    it is twice their mean pinball loss, so compare it only between models that have the same ones.

    >>> df = pl.DataFrame({"y": [3.0, -0.5, 2, 7], "pred": [2.5, 0, 2, 8]})
    >>> df.select(pl.col("y").reg.crps(rm.Normal("pred", 1))).item()
    0.37...
    """
    check_flag("fair", fair)
    return s.mean(s.part("fair crps" if fair else "crps"))


@built_in("distribution", direction="minimize", range=LOSS, strict=True, is_normalised=True)
def wql(s: Sample) -> pl.Expr:
    """Weighted quantile loss, or scaled CRPS: `Σ crps / Σ|actual|`.

    >>> df = pl.DataFrame({"y": [3.0, -0.5, 2, 7], "lo": [1, 0, 2, 5], "hi": [4, 1, 3, 9]})
    >>> df.select(pl.col("y").reg.wql(rm.Quantiles({0.1: "lo", 0.9: "hi"}))).item()
    0.11...
    """
    return ratio(s.sum(s.part("crps")), s.sum(s.actual.abs()))


@built_in("distribution", direction="minimize", range=SHARE, strict=True, is_share=True)
def crossing_rate(s: Sample) -> pl.Expr:
    """The share of rows in which a quantile lies above a higher one: `mean(any(qᵢ > qᵢ₊₁))`.

    >>> df = pl.DataFrame({"y": [3.0, -0.5, 2, 7], "lo": [1, 2, 2, 5], "hi": [4, 1, 3, 9]})
    >>> df.select(pl.col("y").reg.crossing_rate(rm.Quantiles({0.1: "lo", 0.9: "hi"}))).item()
    0.25
    """
    return s.mean(s.part("crossed"))


def _bounds(s: Sample, level: float | None) -> tuple[pl.Expr, pl.Expr]:
    if level is not None:
        bounds_of(level)  # refuses 80 for 0.8
    return s.part("lower", level), s.part("upper", level)
