"""Text files and plain arrays."""

import functools
import tempfile
import time
from pathlib import Path

import polars as pl
from sklearn import metrics

import polars_regmetrics as rm
from benchmarks.harness import alone, peak_megabytes, predictions, versus


def scores(data: object) -> pl.DataFrame:
    return rm.evaluate(data, "y", "pred", by="g").lazy().collect()


def text_files(folder: Path) -> None:
    frame = predictions(2_000_000, 100).with_columns(
        ("store" + pl.col("g").cast(pl.String)).alias("g"), (pl.col("y", "pred") * 100).round(2)
    )
    frame.write_csv(plain := folder / "plain.csv")
    versus(
        "2M rows of CSV",
        {"a path": lambda: scores(plain), "`rm.scan`": lambda: scores(rm.scan(plain))},
        {"`pl.scan_csv`": lambda: scores(pl.scan_csv(plain))},
    )
    grouped = pl.col("y", "pred").cast(pl.String).str.replace(r"(\d)(\d{3}\.)", "${1},${2}")
    frame.with_columns(grouped).write_csv(folder / "thousands marks.csv")
    frame.write_csv(folder / "decimal commas.csv", separator=";", decimal_comma=True)
    (folder / "blank rows.csv").write_text(plain.read_text().replace("\nstore7,", "\n\nstore7,"))
    kinds = ("blank rows", "thousands marks", "decimal commas")
    versus(
        "2M rows of CSV",
        {kind: functools.partial(scores, folder / f"{kind}.csv") for kind in kinds},
        {"the plain file": lambda: scores(plain)},
    )
    pl.concat([frame.lazy()] * 15).sink_csv(large := folder / "large.csv")
    code = f"import polars_regmetrics as rm; rm.evaluate({str(large)!r}, 'y', 'pred', by='g')"
    alone("30M rows of CSV", peak_megabytes(code), "MB")


def many_files(folder: Path) -> None:
    frame = predictions(100, 10)
    for ending, write in {"csv": frame.write_csv, "parquet": frame.write_parquet}.items():
        (folder / ending).mkdir()
        for number in range(10_000):
            write(folder / ending / f"{number}.{ending}")
        code = f"import polars_regmetrics as rm; rm.evaluate({str(folder / ending)!r}, 'y', 'pred')"
        started = time.perf_counter()
        megabytes = peak_megabytes(code)
        alone(f"10,000 {ending} files of 100 rows", time.perf_counter() - started, "s")
        alone("the same", megabytes, "MB")


def arrays() -> None:
    pairs = {
        rm.r2: metrics.r2_score,
        rm.mae: metrics.mean_absolute_error,
        rm.rmse: metrics.root_mean_squared_error,
    }
    for rows in (1000, 1_000_000, 10_000_000):
        actual, predicted = (column.to_numpy() for column in predictions(rows, 1)["y", "pred"])
        for ours, theirs in pairs.items():
            versus(
                f"arrays of {rows:,}",
                {ours.name: functools.partial(ours, actual, predicted)},
                {"scikit-learn": functools.partial(theirs, actual, predicted)},
            )


def run() -> None:
    with tempfile.TemporaryDirectory() as folder:
        text_files(Path(folder))
        many_files(Path(folder))
    arrays()
