"""Trailing windows and alerts: 2,000 segments × 365 days from 20M rows."""

import datetime
import tempfile
import time

import numpy as np
import polarbearings as pb
import polars as pl

import polars_regmetrics as rm
from benchmarks.harness import alone, check_same, milliseconds, peak_megabytes, predictions, versus

THEIRS = {
    "mae": pb.mae,
    "mse": pb.mse,
    "rmse": lambda y, pred: pb.mse(y, pred).sqrt(),
    "mape": pb.mape,
    "r2": pb.r2_score,
    "max_error": pb.max_error,
}


def state_of(rows: object) -> pl.DataFrame:
    return rm.accumulate(rows, "y", "pred", by=["g", "date"], metrics=list(THEIRS))


def alarms(runs: int) -> None:
    """200 segments, 12 weeks of reference, a weekly pattern and shocks that last."""
    rng, (segments, days, rows) = np.random.default_rng(0), (200, 91, 30)
    g, day = (np.repeat(index.ravel(), rows) for index in np.indices((segments, days)))
    counts = dict.fromkeys(["any verdict", "any alert", "found"], 0)
    for _ in range(runs):
        shocks = rng.normal(0, 0.1, (segments, days))
        for t in range(1, days):
            shocks[:, t] = 0.5 * shocks[:, t - 1] + np.sqrt(0.75) * shocks[:, t]
        scale = np.exp(shocks) * np.array([1, 0.9, 0.9, 1, 1.1, 1.5, 1.4])[np.arange(days) % 7]
        y, error = rng.normal(50, 10, len(g)), rng.normal(0, scale[g, day])
        for factor in (1, 2):
            pred = y + error * np.where((g == 0) & (day >= days - 7), factor, 1)
            frame = pl.DataFrame({"g": g, "day": day, "y": y, "pred": pred})
            state = rm.accumulate(
                frame, "y", "pred", by=["g", "day"], metrics=["mae", "bias", "r2"]
            )
            table = rm.drift(state, "day", recent=7, metrics=["mae", "bias", "r2"])
            if factor == 1:
                counts["any verdict"] += (table["verdict"] != "unclear").any()
                counts["any alert"] += table["alert"].count() > 0
            else:
                counts["found"] += table["alert"][0] is not None
    alone("stable runs with any verdict", 100 * counts["any verdict"] / runs, "%")
    alone("stable runs with any alert", 100 * counts["any alert"] / runs, "%")
    alone("runs that find the segment whose errors doubled", 100 * counts["found"] / runs, "%")


def a_year_of_files(folder: str) -> None:
    """10,000 segments and the default metrics, in a file for each day."""
    rows = predictions(50_000, 1).with_columns(g=pl.format("store {}", pl.row_index() % 10_000))
    for day in range(365):
        own = rows.with_columns(
            pl.col("g").shuffle(day), date=datetime.date(2026, 1, 1) + datetime.timedelta(day)
        )
        rm.accumulate(own, "y", "pred", by=["g", "date"]).write_parquet(f"{folder}/{day}.parquet")
    for function in ("drift", "explain_change"):
        started = time.perf_counter()
        megabytes = peak_megabytes(
            f"import polars_regmetrics as rm; rm.{function}({folder!r}, 'date', recent='7d')"
        )
        alone(f"`{function}` on 365 files of 10,000 segments", time.perf_counter() - started, "s")
        alone("the same", megabytes, "MB")


def run() -> None:
    days = pl.int_range(pl.len()) * 365 // pl.len()
    frame = predictions(20_000_000, 2000).drop("w")
    frame = frame.with_columns(date=pl.lit(datetime.date(2026, 1, 1)) + pl.duration(days=days))

    def theirs() -> pl.DataFrame:
        windows = frame.lazy().group_by_dynamic(
            "date",
            every="1d",
            period="28d",
            offset="-28d",
            closed="right",
            label="right",
            group_by="g",
        )
        return windows.agg(
            metric("y", "pred").alias(name) for name, metric in THEIRS.items()
        ).collect()

    def same_windows(ours: pl.DataFrame, other: pl.DataFrame) -> None:
        both = ours.join(other, ["g", "date"])
        check_same(both[list(THEIRS)].to_numpy(), both[[f"{n}_right" for n in THEIRS]].to_numpy())

    versus(
        "28-day windows",
        {"`accumulate` and `trailing`": lambda: rm.trailing(state_of(frame), "date", "28d")},
        {"polarbearings": theirs},
        same_windows,
    )
    state = state_of(frame)
    for period in ("7d", "28d", "365d"):
        alone(
            f"`trailing` over {period}",
            milliseconds(lambda p=period: rm.trailing(state, "date", p)),
            "ms",
        )
    alone("`drift`", milliseconds(lambda: rm.drift(state, "date", recent="7d")), "ms")
    with tempfile.TemporaryDirectory() as folder:
        frame.write_parquet(path := f"{folder}/rows.parquet")
        code = "import polars_regmetrics as rm; rm.trailing(rm.accumulate"
        code += f"({path!r}, 'y', 'pred', by=['g', 'date'], metrics={list(THEIRS)}), 'date', '28d')"
        alone("both, from Parquet", peak_megabytes(code), "MB")
    with tempfile.TemporaryDirectory() as folder:
        a_year_of_files(folder)
    alarms(300)
