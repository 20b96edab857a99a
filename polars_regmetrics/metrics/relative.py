"""Errors as shares of the actual."""

import polars as pl

from polars_regmetrics.checks import check_flag
from polars_regmetrics.formula.metric import built_in
from polars_regmetrics.formula.sample import Sample
from polars_regmetrics.metrics.shared import LOSS, ratio


@built_in(
    "relative", direction="minimize", range=LOSS, strict=lambda options: not options["skip_zeros"]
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


@built_in("relative", direction="minimize", range=LOSS, strict=True)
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
)
def smape(s: Sample, *, percent: bool = False) -> pl.Expr:
    """Symmetric MAPE: `mean(2|e| / (|actual| + |predicted|))`, from 0 to 2 unless `percent`.

    >>> df = pl.DataFrame({"y": [3.0, -0.5, 2, 7], "pred": [2.5, 0, 2, 8]})
    >>> df.select(pl.col("y").reg.smape("pred")).item()
    0.5787...
    """
    return 2 * s.mean(ratio(s.error, s.actual.abs() + s.predicted.abs())) * _unit(percent)


@built_in("relative", direction="minimize", range=LOSS, strict=True)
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


@built_in("relative", direction="minimize", range=LOSS, strict=True)
def rmsle(s: Sample) -> pl.Expr:
    """Root mean squared log error: `√msle`.

    >>> df = pl.DataFrame({"y": [3.0, -0.5, 2, 7], "pred": [2.5, 0, 2, 8]})
    >>> df.select(pl.col("y").reg.rmsle("pred")).item()
    0.3578...
    """
    return msle.formula(s).sqrt()


def _unit(percent: bool) -> float:
    check_flag("percent", percent)
    return 100.0 if percent else 1.0
