"""Many metrics in one struct."""

import polars as pl

from polars_regmetrics.columns import IntoColumn
from polars_regmetrics.expressions.build import struct_expression
from polars_regmetrics.formula.metric_set import IntoMetrics, resolve_metrics
from polars_regmetrics.formula.prediction import IntoPrediction, to_prediction

SUMMARY = [
    "count",
    "actual_mean",
    "predicted_mean",
    "sse",
    "ssr",
    "sst",
    "mse",
    "rmse",
    "mae",
    "mape",
    "r2",
    "multiple_r",
    "explained_variance",
]


def summary(
    actual: IntoColumn,
    predicted: IntoPrediction,
    *,
    metrics: IntoMetrics | None = None,
    weight: IntoColumn | None = None,
    n_features: IntoColumn | None = None,
) -> pl.Expr:
    """Many metrics as one struct named `summary`, sharing their statistics.

    By default those of `SUMMARY`, and with `n_features` also `adj_r2`, `aic`, `aicc` and `bic`.

    >>> df = pl.DataFrame({"y": [3.0, -0.5, 2, 7], "pred": [2.5, 0, 2, 8]})
    >>> df.select(pl.col("y").reg.summary("pred", metrics=["count", "mae", "r2"])).unnest("summary")
    shape: (1, 3)
    ┌───────┬─────┬──────────┐
    │ count ┆ mae ┆ r2       │
    │ ---   ┆ --- ┆ ---      │
    │ i64   ┆ f64 ┆ f64      │
    ╞═══════╪═════╪══════════╡
    │ 4     ┆ 0.5 ┆ 0.948608 │
    └───────┴─────┴──────────┘
    """
    model = to_prediction(predicted)
    chosen = resolve_metrics(
        metrics, SUMMARY, n_features, has_sizes="size" in model.parts, models=[model]
    )
    recipes = {name: metric.recipe for name, metric in chosen.items()}
    return struct_expression(recipes, actual, predicted, weight).alias("summary")
