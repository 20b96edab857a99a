"""Errors as shares of the actual."""

from typing import Literal

import polars as pl

from polars_regmetrics.checks import check_choice, check_flag
from polars_regmetrics.formula.metric import built_in
from polars_regmetrics.formula.reducer import is_rounding
from polars_regmetrics.formula.sample import Sample
from polars_regmetrics.metrics.shared import LOSS, nonzero, ratio


@built_in(
    "relative",
    direction="minimize",
    range=LOSS,
    strict=lambda options: not options["skip_zeros"],
    is_normalised=True,
)
def mape(s: Sample, *, percent: bool = False, skip_zeros: bool = False) -> pl.Expr:
    """Mean absolute percentage error: `mean(|e / actual|)`, as a share unless `percent`.

    An exact hit on a zero actual is error 0 and a miss is infinite. `skip_zeros` leaves out the
    rows whose actual is 0.

    >>> df = pl.DataFrame({"y": [3.0, -0.5, 2, 7], "pred": [2.5, 0, 2, 8]})
    >>> df.select(pl.col("y").reg.mape("pred")).item()
    0.3273...
    """
    check_flag("skip_zeros", skip_zeros)
    share = ratio(s.error, s.actual)
    return s.mean(pl.when(s.actual != 0).then(share) if skip_zeros else share) * _unit(percent)


@built_in("relative", direction="minimize", range=LOSS, strict=True, is_normalised=True)
def wape(s: Sample) -> pl.Expr:
    """Weighted absolute percentage error: `Σ|e| / Σ|actual|`.

    Zero actuals do not break it. If all of them are zero, it is 0 without a miss and infinite
    with one.

    >>> df = pl.DataFrame({"y": [3.0, -0.5, 2, 7], "pred": [2.5, 0, 2, 8]})
    >>> df.select(pl.col("y").reg.wape("pred")).item()
    0.16
    """
    return ratio(s.sum(s.error.abs()), s.sum(s.actual.abs()))


@built_in(
    "relative",
    direction="minimize",
    range=lambda options: (0, 2 * _unit(options["percent"])),
    strict=True,
    is_normalised=True,
)
def smape(s: Sample, *, percent: bool = False) -> pl.Expr:
    """Symmetric MAPE: `mean(2|e| / (|actual| + |predicted|))`, from 0 to 2 unless `percent`.

    >>> df = pl.DataFrame({"y": [3.0, -0.5, 2, 7], "pred": [2.5, 0, 2, 8]})
    >>> df.select(pl.col("y").reg.smape("pred")).item()
    0.5787...
    """
    return 2 * s.mean(ratio(s.error, s.actual.abs() + s.predicted.abs())) * _unit(percent)


@built_in("relative", direction="minimize", range=LOSS, strict=True, is_normalised=True)
def median_ape(s: Sample, *, percent: bool = False) -> pl.Expr:
    """Median absolute percentage error: `median(|e / actual|)`, as a share unless `percent`.

    >>> df = pl.DataFrame({"y": [3.0, -0.5, 2, 7], "pred": [2.5, 0, 2, 8]})
    >>> df.select(pl.col("y").reg.median_ape("pred")).item()
    0.1547...
    """
    return s.quantile(ratio(s.error, s.actual), 0.5) * _unit(percent)


@built_in("relative", direction="minimize", range=LOSS, strict=True)
def msle(s: Sample) -> pl.Expr:
    """Mean squared log error: `mean((ln(1 + predicted) − ln(1 + actual))²)`, for values above −1.

    >>> df = pl.DataFrame({"y": [3.0, -0.5, 2, 7], "pred": [2.5, 0, 2, 8]})
    >>> df.select(pl.col("y").reg.msle("pred")).item()
    0.1280...
    """
    s.domain((s.actual > -1) & (s.predicted > -1))
    return s.mean((s.predicted.log1p() - s.actual.log1p()) ** 2)


@built_in("relative", direction="minimize", range=LOSS, strict=True, is_root=True)
def rmsle(s: Sample) -> pl.Expr:
    """Root mean squared log error: `√msle`.

    >>> df = pl.DataFrame({"y": [3.0, -0.5, 2, 7], "pred": [2.5, 0, 2, 8]})
    >>> df.select(pl.col("y").reg.rmsle("pred")).item()
    0.3578...
    """
    return msle.formula(s).sqrt()


@built_in(
    "relative",
    direction="minimize",
    range=LOSS,
    strict=True,
    elicits_mean=True,
    is_root=True,
    is_normalised=True,
)
def nrmse(s: Sample, *, by: Literal["mean", "range", "sd"] = "mean") -> pl.Expr:
    """Normalised RMSE: `rmse / the size of the actual`, null where that size is 0.

    The size is the absolute mean, the range, or the population standard deviation.

    >>> df = pl.DataFrame({"y": [3.0, -0.5, 2, 7], "pred": [2.5, 0, 2, 8]})
    >>> df.select(pl.col("y").reg.nrmse("pred", by="range")).item()
    0.0816...
    """
    check_choice("by", by, ("mean", "range", "sd"))
    size: pl.Expr
    if by == "range":
        size = pl.when(~s.is_constant(s.actual)).then(s.max(s.actual) - s.min(s.actual))
    elif by == "mean":
        size = _actual_total(s).abs() / s.total_weight()
    else:
        size = s.variance(s.actual).sqrt()
    return s.mean(s.error**2).sqrt() / nonzero(size)


@built_in("relative", direction="zero", strict=True, is_normalised=True)
def relative_bias(s: Sample) -> pl.Expr:
    """Bias as a share of the actual: `Σe / Σactual`, null where the actuals add up to 0.

    At 0.05 the predicted total is 5% too high. Actual against expected is
    `1 / (1 + relative_bias)`.

    >>> df = pl.DataFrame({"y": [3.0, -0.5, 2, 7], "pred": [2.5, 0, 2, 8]})
    >>> df.select(pl.col("y").reg.relative_bias("pred")).item()
    0.0869...
    """
    return s.sum(s.error) / nonzero(_actual_total(s))


def _actual_total(s: Sample) -> pl.Expr:
    """0 also where positive and negative actuals cancel but for rounding."""
    total, size = s.sum(s.actual), s.sum(s.actual.abs())
    return pl.when(is_rounding(total.abs(), size)).then(0.0).otherwise(total)


def _unit(percent: bool) -> float:
    check_flag("percent", percent)
    return 100.0 if percent else 1.0
