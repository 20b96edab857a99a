"""What the rows look like, before any judgement."""

import math

import polars as pl

from polars_regmetrics.core.metric import metric
from polars_regmetrics.core.sample import Sample


@metric(range=(0, math.inf))
def count(s: Sample) -> pl.Expr:
    """The number of rows that count: `n`.

    >>> df = pl.DataFrame({"y": [3.0, -0.5, 2, 7], "pred": [2.5, 0, 2, 8]})
    >>> df.select(pl.col("y").reg.count("pred"))
    shape: (1, 1)
    ┌───────┐
    │ count │
    │ ---   │
    │ i64   │
    ╞═══════╡
    │ 4     │
    └───────┘
    """
    return s.count()


@metric
def actual_mean(s: Sample) -> pl.Expr:
    """The mean of the actual: `ȳ`.

    >>> df = pl.DataFrame({"y": [3.0, -0.5, 2, 7], "pred": [2.5, 0, 2, 8]})
    >>> df.select(pl.col("y").reg.actual_mean("pred"))
    shape: (1, 1)
    ┌─────────────┐
    │ actual_mean │
    │ ---         │
    │ f64         │
    ╞═════════════╡
    │ 2.875       │
    └─────────────┘
    """
    return s.mean(s.actual)


@metric
def predicted_mean(s: Sample) -> pl.Expr:
    """The mean of the predictions: `mean(predicted)`.

    >>> df = pl.DataFrame({"y": [3.0, -0.5, 2, 7], "pred": [2.5, 0, 2, 8]})
    >>> df.select(pl.col("y").reg.predicted_mean("pred"))
    shape: (1, 1)
    ┌────────────────┐
    │ predicted_mean │
    │ ---            │
    │ f64            │
    ╞════════════════╡
    │ 3.125          │
    └────────────────┘
    """
    return s.mean(s.predicted)


@metric(range=(0, math.inf))
def ssr(s: Sample) -> pl.Expr:
    """Regression sum of squares: `Σ(predicted − ȳ)²`.

    It equals SST − SSE only on the rows that a least-squares model was fitted on.

    >>> df = pl.DataFrame({"y": [3.0, -0.5, 2, 7], "pred": [2.5, 0, 2, 8]})
    >>> df.select(pl.col("y").reg.ssr("pred"))
    shape: (1, 1)
    ┌─────────┐
    │ ssr     │
    │ ---     │
    │ f64     │
    ╞═════════╡
    │ 35.4375 │
    └─────────┘
    """
    return s.total_weight() * (s.variance(s.predicted) + s.mean(s.error) ** 2)


@metric(range=(0, math.inf))
def sst(s: Sample) -> pl.Expr:
    """Total sum of squares: `Σ(actual − ȳ)²`.

    >>> df = pl.DataFrame({"y": [3.0, -0.5, 2, 7], "pred": [2.5, 0, 2, 8]})
    >>> df.select(pl.col("y").reg.sst("pred"))
    shape: (1, 1)
    ┌─────────┐
    │ sst     │
    │ ---     │
    │ f64     │
    ╞═════════╡
    │ 29.1875 │
    └─────────┘
    """
    return s.total_weight() * s.variance(s.actual)
