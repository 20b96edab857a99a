"""Other inputs and interfaces."""

import functools
from collections.abc import Callable

import duckdb
import numpy as np
import polarbearings as pb
import polars as pl

import polars_regmetrics as rm
from benchmarks import peers
from benchmarks.catalogue import with_probabilities
from benchmarks.harness import alone, check_same, milliseconds, predictions, versus
from benchmarks.peers import SIX

G, Y = pl.col("g"), pl.col("y")


def inputs(rows: int) -> dict[str, pl.DataFrame]:
    groups = min(rows // 100, 2000)
    frame, rng = predictions(rows, groups, seed=5), np.random.default_rng(5)
    return {
        "text keys": frame.with_columns(g=pl.format("customer segment {}", G)),
        "two keys": frame.with_columns(g=(G // 5).cast(pl.String), g2=G % 5),
        "skewed groups": frame.with_columns(g=rng.zipf(1.3, rows) % groups),
        "20% nulls": frame.with_columns(pl.when(pl.lit(rng.random(rows) > 0.2)).then(Y)),
        "Float32 and Int32": frame.cast({"y": pl.Int32, "pred": pl.Float32}),
    }


def six_metrics(label: str, frame: pl.DataFrame) -> None:
    keys = [key for key in ("g", "g2") if key in frame.columns]
    query, complete = frame.lazy().group_by(keys), frame.lazy().drop_nulls().group_by(keys)
    theirs = complete if frame["y"].has_nulls() else query  # no peer leaves nulls out by itself
    versus(
        label,
        {
            "`.reg`": lambda: query.agg(getattr(Y.reg, name)("pred") for name in SIX).collect(),
            "`evaluate`": lambda: rm.evaluate(frame, "y", "pred", by=keys, metrics=SIX),
        },
        {"polars-ds": lambda: theirs.agg(peers.polars_ds()).collect()},
        functools.partial(check_same, tolerance=1e-4),  # it computes Float32 in Float32
    )


def contexts(size: str, frame: pl.DataFrame) -> None:
    timed = frame.with_row_index("t").head(1_000_000)
    queries: dict[str, Callable[[pl.Expr], pl.DataFrame]] = {
        "`over`": lambda r2: frame.lazy().select(r2.over("g")).collect(),
        "eager `over`": lambda r2: frame.select(r2.over("g")),
        "lazy `select`": lambda r2: frame.lazy().select(r2).collect(),
        "`rolling` of 50 (1M rows at most)": lambda r2: (
            timed.rolling("t", period="50i").agg(r2).drop("t")
        ),
        "`group_by_dynamic` (1M rows at most)": lambda r2: (
            timed.cast({"t": pl.Int64}).group_by_dynamic("t", every="100i").agg(r2).drop("t")
        ),
    }
    for context, query in queries.items():
        versus(
            f"{size}, `r2`",
            {context: lambda query=query: query(rm.r2("y", "pred"))},
            {"polarbearings": lambda query=query: query(pb.r2_score("y", "pred"))},
        )


def with_models(frame: pl.DataFrame, count: int) -> tuple[pl.DataFrame, list[str]]:
    models = {f"m{i}": pl.col("pred") + i / 10 for i in range(count)}
    return frame.with_columns(**models), list(models)


def many_models(size: str, frame: pl.DataFrame) -> None:
    frame, models = with_models(frame.head(1_000_000), 50)

    def theirs() -> pl.DataFrame:
        six = [metric for model in models for metric in peers.polarbearings(predicted=model)]
        return frame.lazy().group_by("g").agg(six).collect()

    versus(
        f"{size} (1M at most), 50 models",
        {"`evaluate`": lambda: rm.evaluate(frame, "y", models, by="g", metrics=SIX)},
        {"polarbearings": theirs},
    )


def other_tables(size: str, frame: pl.DataFrame) -> None:
    table, odds = frame.to_arrow(), with_probabilities(frame)
    connection = duckdb.connect()
    connection.register("rows", table)
    versus(
        f"{size}, an Arrow table",
        {"`evaluate`": lambda: rm.evaluate(table, "y", "pred", by="g", metrics=SIX)},
        {"DuckDB": lambda: peers.duckdb_sql(connection)},
    )
    versus(
        size,
        {"`calibration`": lambda: rm.calibration(odds, "y", "pred")},
        {
            "polarbearings": lambda: pb.calibration_curve(
                odds, "y", "pred", n_bins=10, strategy="quantile"
            ).collect()
        },
        lambda ours, theirs: check_same(ours["actual_mean"], theirs["prob_true"], 0.03),
    )
    versus(
        size,
        {"`error_histogram`": lambda: rm.error_histogram(frame, "y", "pred", bins=50)},
        {"NumPy": lambda: np.histogram((frame["pred"] - frame["y"]).to_numpy(), 50)[0]},
        lambda ours, theirs: check_same(ours["count"], theirs),
    )


def growth() -> None:
    def rows_of(rows: int, groups: int, count: int) -> tuple[pl.DataFrame, str, list[str]]:
        frame, models = with_models(predictions(rows, groups), count)
        return frame, "y", models

    tables = {
        "`evaluate`": functools.partial(rm.evaluate, by="g"),
        "`evaluate(ci=...)`": functools.partial(rm.evaluate, by="g", ci=0.95),
        "`compare`": functools.partial(rm.compare, by="g", baseline="pred"),
    }
    for what, *shapes in (
        ("rows", (1_000_000, 1000, 1), (10_000_000, 1000, 1)),
        ("groups", (10_000_000, 100_000, 1), (10_000_000, 1_000_000, 1)),
        ("models, from 5", (100_000, 100, 5), (100_000, 100, 50)),
        ("models, from 20", (100_000, 100, 20), (100_000, 100, 200)),
    ):
        small, large = (rows_of(*shape) for shape in shapes)
        for call, table in tables.items():
            less, more = (milliseconds(functools.partial(table, *own)) for own in (small, large))
            alone(f"{call} on ten times the {what}", more / less, "times as long")
    rows = rows_of(1_000_000, 1, 1)
    for table in (rm.calibration, rm.error_histogram):
        less, more = (milliseconds(functools.partial(table, *rows, bins=n)) for n in (10, 100))
        alone(f"`{table.__name__}` on ten times the bins", more / less, "times as long")


def run() -> None:
    for size, rows in (("1,000 rows", 1000), ("10M rows", 10_000_000)):
        for label, frame in inputs(rows).items():
            six_metrics(f"{size}, {label}", frame)
        frame = predictions(rows, min(rows // 100, 1000), seed=6)
        contexts(size, frame)
        many_models(size, frame)
        other_tables(size, frame)
    growth()
