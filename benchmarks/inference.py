"""Intervals."""

import numpy as np
import polars as pl

import polars_regmetrics as rm
from benchmarks.harness import alone, milliseconds, predictions, versus
from benchmarks.rapidstats_peer import rapidstats_peer


def check(ours: pl.DataFrame, theirs: list) -> None:
    np.testing.assert_allclose(ours["r2_lower", "r2", "r2_upper"].to_numpy(), theirs, atol=2e-3)


def bounded(frame: pl.DataFrame) -> pl.DataFrame:
    return rm.evaluate(frame, "y", "pred", by="g", metrics="r2", ci=0.95)


def run() -> None:
    frame, tenfold = predictions(1_000_000, 100), predictions(10_000_000, 100)
    work, time = "R² intervals, 1M rows, 100 groups", milliseconds(lambda: bounded(frame))
    alone(work, time, "ms")
    with rapidstats_peer("bootstrap", frame) as peer:
        versus(work, {"`evaluate`": lambda: bounded(frame)}, peer, check)
    growth = milliseconds(lambda: bounded(tenfold)) / time
    alone("the same on ten times the rows", growth, "times as long")
