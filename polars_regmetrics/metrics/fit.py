"""How much of the actual the model explains. All are null where the actual is constant."""

import polars as pl

from polars_regmetrics.columns import IntoColumn
from polars_regmetrics.formula.metric import built_in
from polars_regmetrics.formula.sample import Sample
from polars_regmetrics.metrics.shared import SCORE, SHARE, explained, model_size


@built_in(
    "fit", direction="maximize", range=SCORE, strict=True, elicits_mean=True, is_normalised=True
)
def r2(s: Sample) -> pl.Expr:
    """Coefficient of determination: `1 − SSE/SST`.

    >>> df = pl.DataFrame({"y": [3.0, -0.5, 2, 7], "pred": [2.5, 0, 2, 8]})
    >>> df.select(pl.col("y").reg.r2("pred")).item()
    0.9486...
    """
    return explained(s.mean(s.error**2), s.variance(s.actual))


@built_in("fit", direction="maximize", range=SHARE, strict=True, is_normalised=True)
def multiple_r(s: Sample) -> pl.Expr:
    """Multiple correlation: `√R²`, null where R² is negative.

    >>> df = pl.DataFrame({"y": [3.0, -0.5, 2, 7], "pred": [2.5, 0, 2, 8]})
    >>> df.select(pl.col("y").reg.multiple_r("pred")).item()
    0.9739...
    """
    score = r2.formula(s)
    return pl.when(score >= 0).then(score.sqrt())


@built_in("fit", direction="maximize", range=SCORE, strict=True, is_normalised=True)
def explained_variance(s: Sample) -> pl.Expr:
    """Explained variance: `1 − Var(e)/Var(actual)`. Unlike R², it forgives a bias.

    >>> df = pl.DataFrame({"y": [3.0, -0.5, 2, 7], "pred": [2.5, 0, 2, 8]})
    >>> df.select(pl.col("y").reg.explained_variance("pred")).item()
    0.9571...
    """
    return explained(s.variance(s.error), s.variance(s.actual))


@built_in(
    "fit", direction="maximize", range=SCORE, strict=True, elicits_mean=True, is_normalised=True
)
def adj_r2(s: Sample, *, n_features: IntoColumn | None = None) -> pl.Expr:
    """Adjusted R²: `1 − (1 − R²)(n − 1)/(n − p − 1)`, with p = `n_features`.

    It is null unless n − p − 1 > 0.

    >>> df = pl.DataFrame({"y": [3.0, -0.5, 2, 7], "pred": [2.5, 0, 2, 8]})
    >>> df.select(pl.col("y").reg.adj_r2("pred", n_features=1)).item()
    0.9229...
    """
    return adjusted(r2.formula(s), s.count(), model_size(s, n_features))


def adjusted(r2: pl.Expr, n: pl.Expr, n_features: pl.Expr) -> pl.Expr:
    freedom = n - n_features - 1
    return pl.when(freedom > 0).then(1 - (1 - r2) * (n - 1) / freedom)
