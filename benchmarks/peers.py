"""The six core metrics as each library writes them."""

import duckdb
import pandas as pd
import polarbearings as pb
import polars as pl
import polars_ds as pds
from sklearn import metrics as sk

import polars_regmetrics as rm

SIX = ["mse", "rmse", "mae", "mape", "r2", "explained_variance"]


def ours(weight: str | None = None, predicted: str | pl.Expr = "pred") -> list[pl.Expr]:
    return [getattr(rm, name)("y", predicted, weight=weight) for name in SIX]


def polarbearings(weight: str | None = None, predicted: str = "pred") -> list[pl.Expr]:
    six = (pb.mse, pb.rmse, pb.mae, pb.mape, pb.r2_score, pb.explained_variance_score)
    return [metric("y", predicted, weight=weight) for metric in six]


def polars_ds() -> list[pl.Expr]:
    y, pred = pl.col("y"), pl.col("pred")
    six = (
        pds.query_l2(y, pred),
        pds.query_l2(y, pred).sqrt(),
        pds.query_l1(y, pred),
        pds.query_mape(y, pred),
        pds.query_r2(y, pred),
        1 - (y - pred).var() / y.var(),  # it has no explained variance
    )
    return [metric.alias(name) for metric, name in zip(six, SIX, strict=True)]


def duckdb_table(frame: pl.DataFrame) -> duckdb.DuckDBPyConnection:
    """The data in DuckDB's own storage, where it is fastest. Loading is not timed."""
    connection = duckdb.connect()
    connection.from_arrow(frame.to_arrow()).create("rows")
    return connection


def duckdb_sql(connection: duckdb.DuckDBPyConnection) -> pl.DataFrame:
    return connection.sql("""
        SELECT g, avg(e * e) AS mse, sqrt(avg(e * e)) AS rmse, avg(abs(e)) AS mae,
            avg(abs(e / y)) AS mape, 1 - avg(e * e) / var_pop(y) AS r2,
            1 - var_pop(e) / var_pop(y) AS explained_variance
        FROM (SELECT g, y, pred - y AS e FROM rows) GROUP BY g
    """).pl()


def scikit_learn(frame: pd.DataFrame) -> pd.DataFrame:
    six = (
        sk.mean_squared_error,
        sk.root_mean_squared_error,
        sk.mean_absolute_error,
        sk.mean_absolute_percentage_error,
        sk.r2_score,
        sk.explained_variance_score,
    )
    return frame.groupby("g").apply(lambda d: pd.Series([f(d["y"], d["pred"]) for f in six]))
