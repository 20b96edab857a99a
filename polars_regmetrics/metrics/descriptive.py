"""What the rows look like, before any judgement."""

import math

import polars as pl

from polars_regmetrics.formula.metric import built_in
from polars_regmetrics.formula.sample import Sample


@built_in("descriptive", range=(0, math.inf), dtype=pl.Int64)
def count(s: Sample) -> pl.Expr:
    """The number of rows that count: `n`.

    >>> df = pl.DataFrame({"y": [3.0, -0.5, 2, 7], "pred": [2.5, 0, 2, 8]})
    >>> df.select(pl.col("y").reg.count("pred")).item()
    4
    """
    return s.count()


@built_in("descriptive", strict=True)
def actual_mean(s: Sample) -> pl.Expr:
    """The mean of the actual: `ȳ`.

    >>> df = pl.DataFrame({"y": [3.0, -0.5, 2, 7], "pred": [2.5, 0, 2, 8]})
    >>> df.select(pl.col("y").reg.actual_mean("pred")).item()
    2.875
    """
    return s.mean(s.actual)


@built_in("descriptive", strict=True)
def predicted_mean(s: Sample) -> pl.Expr:
    """The mean of the predictions: `mean(predicted)`.

    >>> df = pl.DataFrame({"y": [3.0, -0.5, 2, 7], "pred": [2.5, 0, 2, 8]})
    >>> df.select(pl.col("y").reg.predicted_mean("pred")).item()
    3.125
    """
    return s.mean(s.predicted)


@built_in("descriptive", range=(0, math.inf), strict=True)
def ssr(s: Sample) -> pl.Expr:
    """Regression sum of squares: `Σ(predicted − ȳ)²`.

    It equals SST − SSE only on the rows that a least-squares model was fitted on.

    >>> df = pl.DataFrame({"y": [3.0, -0.5, 2, 7], "pred": [2.5, 0, 2, 8]})
    >>> df.select(pl.col("y").reg.ssr("pred")).item()
    35.4375
    """
    return s.total_weight() * (s.variance(s.predicted) + s.mean(s.error) ** 2)


@built_in("descriptive", range=(0, math.inf), strict=True)
def sst(s: Sample) -> pl.Expr:
    """Total sum of squares: `Σ(actual − ȳ)²`.

    >>> df = pl.DataFrame({"y": [3.0, -0.5, 2, 7], "pred": [2.5, 0, 2, 8]})
    >>> df.select(pl.col("y").reg.sst("pred")).item()
    29.1875
    """
    return s.total_weight() * s.variance(s.actual)
