"""Intervals."""

import numpy as np
import polars as pl
import rapidstats

import polars_regmetrics as rm
from benchmarks.harness import alone, milliseconds, predictions, versus


def bootstrapped(frame: pl.DataFrame) -> list[tuple[float, float, float]]:
    parts = frame.sort("g").partition_by("g")
    return [rapidstats.Bootstrap().r2(part["y"], part["pred"]) for part in parts]


def check(ours: pl.DataFrame, theirs: list) -> None:
    np.testing.assert_allclose(ours["r2_lower", "r2", "r2_upper"].to_numpy(), theirs, atol=2e-3)


def bounded(frame: pl.DataFrame) -> pl.DataFrame:
    return rm.evaluate(frame, "y", "pred", by="g", metrics="r2", ci=0.95)


def run() -> None:
    frame, tenfold = predictions(1_000_000, 100), predictions(10_000_000, 100)
    versus(
        "R² intervals, 1M rows, 100 groups",
        {"`evaluate`": lambda: bounded(frame)},
        {"rapidstats' bootstrap": lambda: bootstrapped(frame)},
        check,
    )
    growth = milliseconds(lambda: bounded(tenfold)) / milliseconds(lambda: bounded(frame))
    alone("the same on ten times the rows", growth, "times as long")
