"""The size of the error `e = predicted − actual`, in the units of the actual."""

import math

import polars as pl

from polars_regmetrics.checks import check_flag, check_number
from polars_regmetrics.formula.metric import built_in
from polars_regmetrics.formula.sample import Sample
from polars_regmetrics.metrics.shared import LOSS, SHARE


@built_in("error", direction="minimize", range=LOSS, strict=True, elicits_mean=True)
def sse(s: Sample) -> pl.Expr:
    """Sum of squared errors: `Σe²`.

    >>> df = pl.DataFrame({"y": [3.0, -0.5, 2, 7], "pred": [2.5, 0, 2, 8]})
    >>> df.select(pl.col("y").reg.sse("pred")).item()
    1.5
    """
    return s.sum(s.error**2)


@built_in("error", direction="minimize", range=LOSS, strict=True, elicits_mean=True)
def mse(s: Sample) -> pl.Expr:
    """Mean squared error: `mean(e²)`.

    >>> df = pl.DataFrame({"y": [3.0, -0.5, 2, 7], "pred": [2.5, 0, 2, 8]})
    >>> df.select(pl.col("y").reg.mse("pred")).item()
    0.375
    """
    return s.mean(s.error**2)


@built_in("error", direction="minimize", range=LOSS, strict=True, elicits_mean=True, is_root=True)
def rmse(s: Sample) -> pl.Expr:
    """Root mean squared error: `√mean(e²)`.

    >>> df = pl.DataFrame({"y": [3.0, -0.5, 2, 7], "pred": [2.5, 0, 2, 8]})
    >>> df.select(pl.col("y").reg.rmse("pred")).item()
    0.6123...
    """
    return s.mean(s.error**2).sqrt()


@built_in("error", direction="minimize", range=LOSS, strict=True)
def mae(s: Sample) -> pl.Expr:
    """Mean absolute error: `mean(|e|)`.

    >>> df = pl.DataFrame({"y": [3.0, -0.5, 2, 7], "pred": [2.5, 0, 2, 8]})
    >>> df.select(pl.col("y").reg.mae("pred")).item()
    0.5
    """
    return s.mean(s.error.abs())


@built_in("error", direction="zero", strict=True)
def bias(s: Sample) -> pl.Expr:
    """Mean error: `mean(e)`. Positive means that the model predicts too high.

    >>> df = pl.DataFrame({"y": [3.0, -0.5, 2, 7], "pred": [2.5, 0, 2, 8]})
    >>> df.select(pl.col("y").reg.bias("pred")).item()
    0.25
    """
    return s.mean(s.error)


@built_in("error", direction="minimize", range=LOSS, strict=True)
def max_error(s: Sample) -> pl.Expr:
    """The largest miss: `max(|e|)`.

    >>> df = pl.DataFrame({"y": [3.0, -0.5, 2, 7], "pred": [2.5, 0, 2, 8]})
    >>> df.select(pl.col("y").reg.max_error("pred")).item()
    1.0
    """
    return s.max(s.error.abs())


@built_in("error", direction="minimize", range=LOSS, strict=True)
def median_ae(s: Sample) -> pl.Expr:
    """Median absolute error: `median(|e|)`.

    >>> df = pl.DataFrame({"y": [3.0, -0.5, 2, 7], "pred": [2.5, 0, 2, 8]})
    >>> df.select(pl.col("y").reg.median_ae("pred")).item()
    0.5
    """
    return s.quantile(s.error.abs(), 0.5)


@built_in(
    "error",
    direction=lambda options: "minimize" if options["absolute"] else None,
    range=lambda options: LOSS if options["absolute"] else (-math.inf, math.inf),
    strict=True,
)
def error_quantile(s: Sample, *, quantile: float, absolute: bool = True) -> pl.Expr:
    """A quantile of the errors: `quantile(|e|)`, or of `e` with `absolute=False`.

    >>> df = pl.DataFrame({"y": [3.0, -0.5, 2, 7], "pred": [2.5, 0, 2, 8]})
    >>> df.select(pl.col("y").reg.error_quantile("pred", quantile=0.9)).item()
    1.0
    """
    check_number("quantile", quantile, 0, 1)
    check_flag("absolute", absolute)
    return s.quantile(s.error.abs() if absolute else s.error, quantile)


@built_in("error", direction="maximize", range=SHARE, is_share=True)
def within(s: Sample, *, tolerance: float, relative: bool = False) -> pl.Expr:
    """The share of rows that are close enough: `mean(|e| ≤ tolerance)`.

    With `relative=True` the tolerance is a share of `|actual|`.

    >>> df = pl.DataFrame({"y": [3.0, -0.5, 2, 7], "pred": [2.5, 0, 2, 8]})
    >>> df.select(pl.col("y").reg.within("pred", tolerance=0.5)).item()
    0.75
    """
    check_number("tolerance", tolerance, 0)
    check_flag("relative", relative)
    return s.mean(s.error.abs() <= (tolerance * s.actual.abs() if relative else tolerance))


@built_in("error", direction="minimize", range=LOSS, strict=True)
def huber(s: Sample, *, delta: float = 1.0) -> pl.Expr:
    """Huber loss: `mean(e²/2)` where `|e| ≤ delta`, and `delta·(|e| − delta/2)` beyond.

    >>> df = pl.DataFrame({"y": [3.0, -0.5, 2, 7], "pred": [2.5, 0, 2, 8]})
    >>> df.select(pl.col("y").reg.huber("pred")).item()
    0.1875
    """
    check_number("delta", delta, 0, closed=False)
    size = s.error.abs()
    near = size.clip(upper_bound=delta)
    return s.mean(near * (size - near / 2))


@built_in("error", direction="minimize", range=LOSS, strict=True)
def log_cosh(s: Sample) -> pl.Expr:
    """Log-cosh loss: `mean(ln cosh e)`.

    >>> df = pl.DataFrame({"y": [3.0, -0.5, 2, 7], "pred": [2.5, 0, 2, 8]})
    >>> df.select(pl.col("y").reg.log_cosh("pred")).item()
    0.1685...
    """
    size = s.error.abs()
    # Beyond 40 the curve is a straight line to the last digit, and cosh would soon overflow.
    near = size.clip(upper_bound=40.0)
    # Near 0, cosh rounds to 1, while four terms of the series are exact.
    square = size**2
    series = square * (1 / 2 - square * (1 / 12 - square * (1 / 45 - square * (17 / 2520))))
    return s.mean(pl.when(size < 0.04).then(series).otherwise(near.cosh().log() + (size - near)))
