"""How closely the prediction and the actual move together."""

import polars as pl

from polars_regmetrics.formula.metric import built_in
from polars_regmetrics.formula.sample import Sample
from polars_regmetrics.metrics import influence
from polars_regmetrics.metrics.shared import nonzero


@built_in("correlation", direction="maximize", range=(-1, 1), strict=True, is_normalised=True)
def pearson_r(s: Sample) -> pl.Expr:
    """Pearson's correlation: `Cov(actual, predicted) / √(Var(actual)·Var(predicted))`.

    It is null where either is constant.

    >>> df = pl.DataFrame({"y": [3.0, -0.5, 2, 7], "pred": [2.5, 0, 2, 8]})
    >>> df.select(pl.col("y").reg.pearson_r("pred")).item()
    0.9848...
    """
    spread = s.variance(s.actual).sqrt() * s.variance(s.predicted).sqrt()
    return (s.covariance(s.actual, s.predicted) / nonzero(spread)).clip(-1, 1)


@built_in(
    "correlation",
    direction="maximize",
    range=(-1, 1),
    influence=influence.on_spearman_r,
    is_normalised=True,
)
def spearman_r(s: Sample) -> pl.Expr:
    """Spearman's correlation: `pearson_r` of the ranks, with average ranks for ties.

    >>> df = pl.DataFrame({"y": [3.0, -0.5, 2, 7], "pred": [2.5, 0, 2, 8]})
    >>> df.select(pl.col("y").reg.spearman_r("pred")).item()
    1.0
    """
    return s.rank_correlation(s.actual, s.predicted).clip(-1, 1)


@built_in("correlation", direction="maximize", range=(-1, 1), strict=True, is_normalised=True)
def ccc(s: Sample) -> pl.Expr:
    """Lin's concordance correlation: `2·Cov / (Var(actual) + Var(predicted) + bias²)`.

    It uses population moments, and is null where the actual is constant.

    >>> df = pl.DataFrame({"y": [3.0, -0.5, 2, 7], "pred": [2.5, 0, 2, 8]})
    >>> df.select(pl.col("y").reg.ccc("pred")).item()
    0.9767...
    """
    spread = nonzero(s.variance(s.actual)) + s.variance(s.predicted) + s.mean(s.error) ** 2
    return (2 * s.covariance(s.actual, s.predicted) / spread).clip(-1, 1)


@built_in(
    "correlation",
    direction="maximize",
    range=(-1, 1),
    influence=influence.on_gini,
    is_normalised=True,
)
def gini(s: Sample) -> pl.Expr:
    """Normalised Gini: `Cov(actual, rank(predicted)) / Cov(actual, rank(actual))`.

    It is 1 if the predictions order the rows as the actuals do, and 0 for a constant prediction.
    Ties share their rank. For a rate, such as claims per year, give the exposure as the weight. For
    a binary actual it is `2·roc_auc − 1`.

    >>> df = pl.DataFrame({"y": [0, 0, 5, 1], "pred": [0.1, 0.6, 0.9, 0.4]})
    >>> df.select(pl.col("y").reg.gini("pred")).item()
    0.875
    """
    centred = s.actual - s.mean(s.actual)
    found, best = (s.mean(centred * (s.rank(order) - 0.5)) for order in (s.predicted, s.actual))
    value = pl.when(s.max(s.predicted) == s.min(s.predicted)).then(0.0).otherwise(found / best)
    return pl.when(~s.is_constant(s.actual)).then(value.clip(-1, 1))
