"""Information criteria. They are for the rows that a model was fitted on."""

import math
from typing import Literal, NamedTuple

import polars as pl

from polars_regmetrics.checks import check_choice, check_flag
from polars_regmetrics.columns import IntoColumn
from polars_regmetrics.formula.metric import built_in
from polars_regmetrics.formula.sample import Sample
from polars_regmetrics.metrics.probability import log_loss
from polars_regmetrics.metrics.shared import model_size

type Convention = Literal["rss", "statsmodels", "r"]
type Family = Literal["gaussian", "binomial"]


class Likelihood(NamedTuple):
    """A fit to `n` rows, with deviance D and `k` parameters."""

    n: pl.Expr
    deviance: pl.Expr
    k: pl.Expr

    def aic(self) -> pl.Expr:
        return self.deviance + 2 * self.k

    def aicc(self) -> pl.Expr:
        freedom = self.n - self.k - 1
        return pl.when(freedom > 0).then(self.aic() + 2 * self.k * (self.k + 1) / freedom)

    def bic(self) -> pl.Expr:
        return self.deviance + self.k * self.n.log()

    def criteria(self) -> dict[str, pl.Expr]:
        return {"aic": self.aic(), "aicc": self.aicc(), "bic": self.bic()}


def likelihood(
    n: pl.Expr,
    sse: pl.Expr,
    sum_log_weights: pl.Expr,
    coefficients: pl.Expr,
    convention: Convention,
) -> Likelihood:
    check_choice("convention", convention, Convention)
    deviance = n * (sse / n).log()
    if convention != "rss":
        deviance += n * (math.log(2 * math.pi) + 1) - sum_log_weights
    # R also counts the variance of the errors as a parameter.
    return Likelihood(n, deviance, coefficients + 1 if convention == "r" else coefficients)


@built_in("criteria", direction="minimize", strict=True, in_sample=True)
def aic(
    s: Sample,
    *,
    n_features: IntoColumn | None = None,
    intercept: bool = True,
    convention: Convention = "rss",
    family: Family = "gaussian",
) -> pl.Expr:
    """Akaike's information criterion: `D + 2k`.

    For the rows that the model was fitted on. `convention` sets D and k: "rss" as in R's
    `step()`, "statsmodels", or "r" as in R's `AIC()`. For the family "binomial", D is −2 times the
    log-likelihood of the predicted probabilities under any convention.

    >>> df = pl.DataFrame({"y": [3.0, -0.5, 2, 7], "pred": [2.5, 0, 2, 8]})
    >>> df.select(pl.col("y").reg.aic("pred", n_features=1)).item()
    0.0766...
    """
    return _fit(s, n_features, intercept, convention, family).aic()


@built_in("criteria", direction="minimize", strict=True, in_sample=True)
def aicc(
    s: Sample,
    *,
    n_features: IntoColumn | None = None,
    intercept: bool = True,
    convention: Convention = "rss",
    family: Family = "gaussian",
) -> pl.Expr:
    """AIC for small samples: `AIC + 2k(k + 1)/(n − k − 1)`, null unless n − k − 1 > 0.

    For the rows that the model was fitted on. `convention` sets D and k: "rss" as in R's
    `step()`, "statsmodels", or "r" as in R's `AIC()`. For the family "binomial", D is −2 times the
    log-likelihood of the predicted probabilities under any convention.

    >>> df = pl.DataFrame({"y": [3.0, -0.5, 2, 7], "pred": [2.5, 0, 2, 8]})
    >>> df.select(pl.col("y").reg.aicc("pred", n_features=1)).item()
    12.0766...
    """
    return _fit(s, n_features, intercept, convention, family).aicc()


@built_in("criteria", direction="minimize", strict=True, in_sample=True)
def bic(
    s: Sample,
    *,
    n_features: IntoColumn | None = None,
    intercept: bool = True,
    convention: Convention = "rss",
    family: Family = "gaussian",
) -> pl.Expr:
    """Bayesian information criterion: `D + k ln n`.

    For the rows that the model was fitted on. `convention` sets D and k: "rss" as in R's
    `step()`, "statsmodels", or "r" as in R's `AIC()`. For the family "binomial", D is −2 times the
    log-likelihood of the predicted probabilities under any convention.

    >>> df = pl.DataFrame({"y": [3.0, -0.5, 2, 7], "pred": [2.5, 0, 2, 8]})
    >>> df.select(pl.col("y").reg.bic("pred", n_features=1)).item()
    -1.1507...
    """
    return _fit(s, n_features, intercept, convention, family).bic()


def _fit(
    s: Sample,
    n_features: IntoColumn | None,
    intercept: bool,
    convention: Convention,
    family: Family,
) -> Likelihood:
    check_choice("family", family, Family)
    check_flag("intercept", intercept)
    coefficients = model_size(s, n_features) + int(intercept)
    if family == "binomial":
        return Likelihood(s.count(), 2 * s.total_weight() * log_loss.formula(s), coefficients)
    return likelihood(s.count(), s.sum(s.error**2), s.sum_log_weights(), coefficients, convention)
