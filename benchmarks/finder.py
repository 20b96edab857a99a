"""Weak segments and the report, on 16 features with a region of 1% that has twice the error."""

import importlib.util
import tempfile
import time

import numpy as np
import polars as pl
lazy import pysubgroup as ps

import polars_regmetrics as rm
from benchmarks.harness import alone, milliseconds, peak_megabytes

REGION = (pl.col("x3") > 1.13) & (pl.col("c1") == "level 4")


def planted(rows: int, seed: int = 0, factor: float = 2) -> pl.DataFrame:
    rng = np.random.default_rng(seed)
    numbers = {f"x{i}": rng.normal(size=rows) for i in range(12)}
    levels = pl.Series([f"level {i}" for i in range(13)])
    frame = pl.DataFrame(numbers | {f"c{i}": levels[rng.integers(0, 13, rows)] for i in range(4)})
    y, old, new = rng.normal(size=(3, rows))
    return frame.with_columns(
        y=y, old=y + old, new=pl.lit(y) + pl.lit(new) * (1 + (factor - 1) * REGION)
    )


def jaccard(frame: pl.DataFrame, rule: str) -> float:
    found = pl.sql_expr(rule)
    return frame.select((found & REGION).sum() / (found | REGION).sum()).item()


def false_findings(runs: int = 200) -> None:
    for kind in ("normal", "lognormal", "clustered"):
        hits = 0
        for seed in range(runs):
            rng, frame = (
                np.random.default_rng([seed, 1]),
                planted(10_000, seed, factor=1).drop("old"),
            )
            options = {}
            if kind == "lognormal":
                frame = frame.with_columns(new=pl.col("y") + rng.lognormal(0, 1.5, frame.height))
            if kind == "clustered":  # half of the features are the cluster's own
                shop, options = rng.integers(0, 200, frame.height), {"cluster": "shop"}
                error = (pl.col("new") - pl.col("y")) * rng.lognormal(0, 0.5, 200)[shop]
                frame = frame.with_columns(
                    pl.nth(range(0, 16, 2)).gather(shop), shop=shop, new=pl.col("y") + error
                )
            hits += rm.weak_segments(frame, "y", "new", **options).height > 0
        alone(f"runs on {kind} noise that find anything", 100 * hits / runs, "%")


def with_pysubgroup(frame: pl.DataFrame) -> None:
    rows = frame.select(pl.nth(range(16)), loss=(pl.col("new") - pl.col("y")).abs()).to_pandas()
    start = time.perf_counter()
    space = ps.create_selectors(rows, nbins=10, ignore=["loss"])
    task = ps.SubgroupDiscoveryTask(
        rows, ps.NumericTarget("loss"), space, ps.StandardQFNumeric(0.5), depth=2
    )
    ps.BeamSearch().execute(task)
    alone("1M rows: pysubgroup's beam search", 1e3 * (time.perf_counter() - start), "ms")


def run() -> None:
    frame = planted(1_000_000)
    for name, (rows, options) in {
        "alone": (frame.drop("old"), {}),
        "against a baseline": (frame, {"baseline": "old"}),
    }.items():

        def search(rows: pl.DataFrame = rows, options: dict = options) -> pl.DataFrame:
            return rm.weak_segments(rows, "y", "new", **options)

        alone(f"1M rows, {name}", milliseconds(search), "ms")
        alone(
            "overlap of the first finding with the region",
            100 * jaccard(frame, search()["rule"][0]),
            "%",
        )
    with tempfile.TemporaryDirectory() as folder:
        pl.concat([planted(1_000_000, seed).lazy() for seed in range(10)]).sink_parquet(
            path := f"{folder}/rows.parquet"
        )
        for call in ("weak_segments", "worst_rows"):
            code = (
                f"import polars_regmetrics as rm; rm.{call}({path!r}, 'y', 'new', baseline='old')"
            )
            alone(f"`{call}` on 10M rows from Parquet", peak_megabytes(code), "MB")
        start = time.perf_counter()
        rm.report(frame, "y", "new", baseline="old", by="c0").save(f"{folder}/report.html")
        alone("a report on 1M rows", 1e3 * (time.perf_counter() - start), "ms")
    false_findings()
    if importlib.util.find_spec("pysubgroup"):  # it pins an old NumPy, so no extra installs it
        with_pysubgroup(frame)
