"""Losses for quantiles and for skewed actuals, and the share of each that a model removes."""

import polars as pl

from polars_regmetrics.checks import check_number
from polars_regmetrics.formula.distributions import pinball_loss
from polars_regmetrics.formula.metric import built_in
from polars_regmetrics.formula.sample import Sample
from polars_regmetrics.metrics.shared import LOSS, SCORE, explained


@built_in("deviance", direction="minimize", range=LOSS, strict=True, judges_quantile=True)
def pinball(s: Sample, *, quantile: float = 0.5) -> pl.Expr:
    """Pinball loss: `mean(quantile·max(−e, 0) + (1 − quantile)·max(e, 0))`.

    Of a distribution, it judges that quantile.

    >>> df = pl.DataFrame({"y": [3.0, -0.5, 2, 7], "pred": [2.5, 0, 2, 8]})
    >>> df.select(pl.col("y").reg.pinball("pred", quantile=0.9)).item()
    0.15
    """
    return s.mean(pinball_loss(s.error, quantile))


@built_in("deviance", direction="minimize", range=LOSS, strict=True, elicits_mean=True)
def poisson_deviance(s: Sample) -> pl.Expr:
    """Mean Poisson deviance: `mean(2(y ln(y/μ) − y + μ))`, for actuals y ≥ 0 and predictions μ > 0.

    >>> df = pl.DataFrame({"y": [3.0, 0.5, 2, 7], "pred": [2.5, 1, 2, 8]})
    >>> df.select(pl.col("y").reg.poisson_deviance("pred")).item()
    0.1328...
    """
    return tweedie_deviance.formula(s, power=1)


@built_in("deviance", direction="minimize", range=LOSS, strict=True, elicits_mean=True)
def gamma_deviance(s: Sample) -> pl.Expr:
    """Mean gamma deviance: `mean(2(ln(μ/y) + y/μ − 1))`, for actuals y > 0 and predictions μ > 0.

    >>> df = pl.DataFrame({"y": [3.0, 0.5, 2, 7], "pred": [2.5, 1, 2, 8]})
    >>> df.select(pl.col("y").reg.gamma_deviance("pred")).item()
    0.1096...
    """
    return tweedie_deviance.formula(s, power=2)


@built_in("deviance", direction="minimize", range=LOSS, strict=True, elicits_mean=True)
def tweedie_deviance(s: Sample, *, power: float = 0.0) -> pl.Expr:
    """Mean Tweedie deviance: `mean(2(y^(2−p)/((1−p)(2−p)) − y·μ^(1−p)/(1−p) + μ^(2−p)/(2−p)))`.

    A `power` p of 0 gives MSE, 1 the Poisson and 2 the gamma deviance; none lies between 0 and 1.
    Unless p is 0, predictions μ must be above 0. Actuals y must be 0 or more from p = 1, and
    above 0 from p = 2.

    >>> df = pl.DataFrame({"y": [3.0, 0.5, 2, 7], "pred": [2.5, 1, 2, 8]})
    >>> df.select(pl.col("y").reg.tweedie_deviance("pred", power=1.5)).item()
    0.1119...
    """
    check_number("power", power, closed=False)
    if 0 < power < 1:
        raise ValueError(f"power must be at most 0 or at least 1, not {power!r}")
    if power == 0:
        return s.mean(s.error**2)
    s.domain(s.predicted > 0)
    if power >= 1:
        s.domain(s.actual > 0 if power >= 2 else s.actual >= 0)
    return s.mean(_tweedie(s.actual, s.predicted, power))


@built_in("deviance", direction="maximize", range=SCORE, strict=True, is_normalised=True)
def d2_absolute_error(s: Sample) -> pl.Expr:
    """The share of absolute error removed: `1 − MAE / the MAE of the actual's median`.

    >>> df = pl.DataFrame({"y": [3.0, -0.5, 2, 7], "pred": [2.5, 0, 2, 8]})
    >>> df.select(pl.col("y").reg.d2_absolute_error("pred")).item()
    0.7647...
    """
    return d2_pinball.formula(s, quantile=0.5)


@built_in(
    "deviance",
    direction="maximize",
    range=SCORE,
    strict=True,
    judges_quantile=True,
    is_normalised=True,
)
def d2_pinball(s: Sample, *, quantile: float = 0.5) -> pl.Expr:
    """The share of pinball loss removed: `1 − pinball / the pinball of the actual's quantile`.

    >>> df = pl.DataFrame({"y": [3.0, -0.5, 2, 7], "pred": [2.5, 0, 2, 8]})
    >>> df.select(pl.col("y").reg.d2_pinball("pred", quantile=0.9)).item()
    0.6363...
    """
    loss = pinball.formula(s, quantile=quantile)
    best = s.best_constant(s.quantile(s.actual, quantile))
    score = explained(loss, s.mean(pinball_loss(best - s.actual, quantile)))
    return pl.when(~s.is_constant(s.actual)).then(score)


@built_in(
    "deviance",
    direction="maximize",
    range=SCORE,
    strict=True,
    elicits_mean=True,
    is_normalised=True,
)
def d2_tweedie(s: Sample, *, power: float = 0.0) -> pl.Expr:
    """The share of Tweedie deviance removed: `1 − deviance / the deviance of the actual's mean`.

    >>> df = pl.DataFrame({"y": [3.0, 0.5, 2, 7], "pred": [2.5, 1, 2, 8]})
    >>> df.select(pl.col("y").reg.d2_tweedie("pred", power=1)).item()
    0.9284...
    """
    loss = tweedie_deviance.formula(s, power=power)
    if power == 0:
        return explained(loss, s.variance(s.actual))
    best = s.best_constant(s.mean(s.actual))
    score = explained(loss, s.mean(_tweedie(s.actual, best, power)))
    return pl.when(~s.is_constant(s.actual)).then(score)


def _tweedie(actual: pl.Expr, mean: pl.Expr, power: float) -> pl.Expr:
    """The unit deviance, written in differences so that it keeps its digits near a hit."""
    excess = actual - mean
    positive = actual.clip(lower_bound=0.0) if power < 0 else actual
    smaller = pl.when(excess < 0).then(positive.abs()).otherwise(mean)
    log_ratio = excess.sign() * (excess.abs() / smaller).log1p()
    if power == 1:
        return 2 * (pl.when(actual == 0).then(0.0).otherwise(actual * log_ratio) - excess)
    if power == 2:
        return 2 * (excess / mean - log_ratio)
    half = (log_ratio * (1 - power / 2)).clip(lower_bound=-40.0)
    grown = 2 * half.sinh() * half.exp()  # (actual / mean) ** (2 − power) − 1
    return 2 * mean ** (2.0 - power) * (grown / (2 - power) - excess / mean) / (1 - power)
