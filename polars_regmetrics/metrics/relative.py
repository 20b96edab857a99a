"""Errors as shares of the actual."""

import polars as pl

from polars_regmetrics.core.checks import check_flag
from polars_regmetrics.core.metric import metric
from polars_regmetrics.core.sample import Sample
from polars_regmetrics.metrics.shared import LOSS, ratio


@metric(direction="minimize", range=LOSS)
def mape(s: Sample, *, percent: bool = False, skip_zeros: bool = False) -> pl.Expr:
    """Mean absolute percentage error: `mean(|e / actual|)`, as a share unless `percent`.

    An exact hit on a zero actual is error 0 and a miss is infinite. `skip_zeros` leaves out the
    rows whose actual is 0.

    >>> df = pl.DataFrame({"y": [3.0, -0.5, 2, 7], "pred": [2.5, 0, 2, 8]})
    >>> df.select(pl.col("y").reg.mape("pred"))
    shape: (1, 1)
    ┌──────────┐
    │ mape     │
    │ ---      │
    │ f64      │
    ╞══════════╡
    │ 0.327381 │
    └──────────┘
    """
    check_flag("skip_zeros", skip_zeros)
    share = ratio(s.error, s.actual)
    return s.mean(pl.when(s.actual != 0).then(share) if skip_zeros else share) * _unit(percent)


@metric(direction="minimize", range=LOSS)
def wape(s: Sample) -> pl.Expr:
    """Weighted absolute percentage error: `Σ|e| / Σ|actual|`.

    Zero actuals do not break it. If all of them are zero, it is 0 without a miss and infinite
    with one.

    >>> df = pl.DataFrame({"y": [3.0, -0.5, 2, 7], "pred": [2.5, 0, 2, 8]})
    >>> df.select(pl.col("y").reg.wape("pred"))
    shape: (1, 1)
    ┌──────┐
    │ wape │
    │ ---  │
    │ f64  │
    ╞══════╡
    │ 0.16 │
    └──────┘
    """
    return ratio(s.sum(s.error.abs()), s.sum(s.actual.abs()))


@metric(direction="minimize", range=lambda options: (0, 2 * _unit(options["percent"])))
def smape(s: Sample, *, percent: bool = False) -> pl.Expr:
    """Symmetric MAPE: `mean(2|e| / (|actual| + |predicted|))`, from 0 to 2 unless `percent`.

    >>> df = pl.DataFrame({"y": [3.0, -0.5, 2, 7], "pred": [2.5, 0, 2, 8]})
    >>> df.select(pl.col("y").reg.smape("pred"))
    shape: (1, 1)
    ┌──────────┐
    │ smape    │
    │ ---      │
    │ f64      │
    ╞══════════╡
    │ 0.578788 │
    └──────────┘
    """
    return 2 * s.mean(ratio(s.error, s.actual.abs() + s.predicted.abs())) * _unit(percent)


@metric(direction="minimize", range=LOSS)
def median_ape(s: Sample, *, percent: bool = False) -> pl.Expr:
    """Median absolute percentage error: `median(|e / actual|)`, as a share unless `percent`.

    >>> df = pl.DataFrame({"y": [3.0, -0.5, 2, 7], "pred": [2.5, 0, 2, 8]})
    >>> df.select(pl.col("y").reg.median_ape("pred"))
    shape: (1, 1)
    ┌────────────┐
    │ median_ape │
    │ ---        │
    │ f64        │
    ╞════════════╡
    │ 0.154762   │
    └────────────┘
    """
    return s.quantile(ratio(s.error, s.actual), 0.5) * _unit(percent)


@metric(direction="minimize", range=LOSS)
def msle(s: Sample) -> pl.Expr:
    """Mean squared log error: `mean((ln(1 + predicted) − ln(1 + actual))²)`, for values above −1.

    >>> df = pl.DataFrame({"y": [3.0, -0.5, 2, 7], "pred": [2.5, 0, 2, 8]})
    >>> df.select(pl.col("y").reg.msle("pred"))
    shape: (1, 1)
    ┌──────────┐
    │ msle     │
    │ ---      │
    │ f64      │
    ╞══════════╡
    │ 0.128039 │
    └──────────┘
    """
    s.domain((s.actual > -1) & (s.predicted > -1))
    return s.mean((s.predicted.log1p() - s.actual.log1p()) ** 2)


@metric(direction="minimize", range=LOSS)
def rmsle(s: Sample) -> pl.Expr:
    """Root mean squared log error: `√msle`.

    >>> df = pl.DataFrame({"y": [3.0, -0.5, 2, 7], "pred": [2.5, 0, 2, 8]})
    >>> df.select(pl.col("y").reg.rmsle("pred"))
    shape: (1, 1)
    ┌──────────┐
    │ rmsle    │
    │ ---      │
    │ f64      │
    ╞══════════╡
    │ 0.357826 │
    └──────────┘
    """
    return msle.formula(s).sqrt()


def _unit(percent: bool) -> float:
    check_flag("percent", percent)
    return 100.0 if percent else 1.0
