"""Six metrics on 10M rows."""

import tempfile

import duckdb
import polars as pl

import polars_regmetrics as rm
from benchmarks import peers
from benchmarks.harness import alone, milliseconds, predictions, python, versus
from benchmarks.peers import SIX


def grouped(frame: pl.DataFrame, metrics: list[pl.Expr] | pl.Expr) -> pl.DataFrame:
    return frame.lazy().group_by("g").agg(metrics).collect()


def our_calls(frame: pl.DataFrame, weight: str | None = None) -> dict:
    options = {"by": "g", "metrics": SIX, "weight": weight}
    return {
        "lazy `group_by`": lambda: grouped(frame, peers.ours(weight)),
        "lazy `evaluate`": lambda: rm.evaluate(frame.lazy(), "y", "pred", **options).collect(),
        "eager `evaluate`": lambda: rm.evaluate(frame, "y", "pred", **options),
    }


def in_groups(groups: int) -> None:
    frame = predictions(10_000_000, groups)
    table = peers.duckdb_table(frame)
    versus(
        f"{groups:,} groups",
        our_calls(frame),
        {
            "polarbearings": lambda: grouped(frame, peers.polarbearings()),
            "polars-ds": lambda: grouped(frame, peers.polars_ds()),
            "DuckDB": lambda: peers.duckdb_sql(table),
        },
    )
    versus(
        f"{groups:,} groups, weighted",
        our_calls(frame, "w"),
        {"polarbearings": lambda: grouped(frame, peers.polarbearings("w"))},
    )


def other_sources(groups: int) -> None:
    frame, connection = predictions(10_000_000, groups), duckdb.connect()

    def against_duckdb(work: str, data: object) -> None:
        versus(
            f"{groups:,} groups, {work}",
            {"`evaluate`": lambda: rm.evaluate(data, "y", "pred", by="g", metrics=SIX)},
            {"DuckDB on the same": lambda: peers.duckdb_sql(connection)},
        )

    with tempfile.TemporaryDirectory() as folder:
        frame.write_parquet(path := f"{folder}/rows.parquet")
        connection.read_parquet(path).create_view("rows")
        against_duckdb("a Parquet file", path)
    named = frame.with_columns(g=pl.format("customer segment {}", "g"))
    connection.register("rows", named)
    against_duckdb("a frame with text keys", named)


def other_contexts(frame: pl.DataFrame, weight: str | None) -> None:
    label, lazy = "weighted" if weight else "unweighted", frame.lazy()
    ours, theirs = peers.ours(weight), peers.polarbearings(weight)
    options = {"metrics": SIX, "weight": weight}
    versus(
        f"no groups, {label}",
        {
            "lazy `evaluate`": lambda: rm.evaluate(lazy, "y", "pred", **options).collect(),
            "eager `evaluate`": lambda: rm.evaluate(frame, "y", "pred", **options),
            "lazy `select`": lambda: lazy.select(ours).collect(),
        },
        {"polarbearings, lazy": lambda: lazy.select(theirs).collect()},
    )
    versus(
        f"no groups, {label}",
        {"eager `select`": lambda: frame.select(ours)},
        {"polarbearings, eager": lambda: frame.select(theirs)},
    )
    versus(
        f"100 groups, {label}",
        {"eager `group_by`": lambda: frame.group_by("g").agg(ours)},
        {"polarbearings, eager": lambda: frame.group_by("g").agg(theirs)},
    )


def one_metric(frame: pl.DataFrame, name: str, bare: pl.Expr) -> None:
    ours = getattr(rm, name)("y", "pred")
    contexts = {
        "lazy `group_by`": lambda metric: grouped(frame, metric),
        "eager `group_by`": lambda metric: frame.group_by("g").agg(metric),
        "eager `select`": frame.select,
    }
    for context, query in contexts.items():
        versus(
            f"`{name}` alone",
            {context: lambda query=query: query(ours)},
            {"bare Polars": lambda query=query: query(bare)},
        )


def run() -> None:
    for groups in (100, 10_000, 1_000_000):
        in_groups(groups)
    for groups in (100, 10_000):
        other_sources(groups)
    frame = predictions(10_000_000, 100)
    other_contexts(frame, None)
    other_contexts(frame, "w")
    error = pl.col("pred") - pl.col("y")
    one_metric(frame, "rmse", (error**2).mean().sqrt())
    one_metric(frame, "mae", error.abs().mean())

    frame = predictions(1_000_000, 1_000)
    pandas = frame.to_pandas()
    versus(
        "1M rows, 1,000 groups",
        our_calls(frame),
        {"pandas and scikit-learn": lambda: peers.scikit_learn(pandas)},
    )
    small = predictions(1_000, 1)
    summary = milliseconds(lambda: small.select(rm.summary("y", "pred", weight="w")))
    alone("weighted `summary` of 1,000 rows, built and run", summary, "ms")
    timed = (
        "import time, polars; start = time.perf_counter(); import polars_regmetrics;"
        "print(time.perf_counter() - start)"
    )
    alone("`import` after Polars", min(float(python(timed)) for _ in range(7)) * 1e3, "ms")
