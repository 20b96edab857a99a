"""Errors against a yardstick in another column. A row counts only where that is not null."""

import polars as pl

from polars_regmetrics.columns import IntoColumn
from polars_regmetrics.formula.metric import built_in
from polars_regmetrics.formula.sample import Sample
from polars_regmetrics.metrics.shared import LOSS, SCORE, ratio


@built_in("yardstick", direction="maximize", range=SCORE, strict=True, elicits_mean=True)
def skill(s: Sample, *, baseline: IntoColumn) -> pl.Expr:
    """Skill score: `1 − MSE / the baseline's MSE`.

    Against a perfect baseline it is −inf, or null if the model is perfect too.

    >>> df = pl.DataFrame({"y": [3, 1, 2, 7], "pred": [2.5, 0, 2, 8], "naive": [2, 3, 1, 2]})
    >>> df.select(pl.col("y").reg.skill("pred", baseline="naive")).item()
    0.9274...
    """
    own, other = s.sum(s.error**2), s.sum((s.column(baseline) - s.actual) ** 2)
    return pl.when((own != 0) | (other != 0)).then(1 - own / other)


@built_in("yardstick", direction="minimize", range=LOSS)
def mase(s: Sample, *, scale: IntoColumn = "mae_scale") -> pl.Expr:
    """Mean absolute scaled error: `mean(|e| / scale)`, for a scale of 0 or more.

    `add_scales` adds the default scale from the training data.

    >>> df = pl.DataFrame({"y": [3.0, -0.5, 2, 7], "pred": [2.5, 0, 2, 8]})
    >>> df.select(pl.col("y").reg.mase("pred", scale=2)).item()
    0.25
    """
    return s.mean(_scaled_error(s, scale))


@built_in("yardstick", direction="minimize", range=LOSS, elicits_mean=True, is_root=True)
def rmsse(s: Sample, *, scale: IntoColumn = "rmse_scale") -> pl.Expr:
    """Root mean squared scaled error: `√mean((e / scale)²)`, for a scale of 0 or more.

    `add_scales` adds the default scale from the training data.

    >>> df = pl.DataFrame({"y": [3.0, -0.5, 2, 7], "pred": [2.5, 0, 2, 8]})
    >>> df.select(pl.col("y").reg.rmsse("pred", scale=2)).item()
    0.3061...
    """
    return s.mean(_scaled_error(s, scale) ** 2).sqrt()


def _scaled_error(s: Sample, scale: IntoColumn) -> pl.Expr:
    yardstick = s.column(scale)
    s.domain(yardstick >= 0)
    return ratio(s.error, yardstick)
