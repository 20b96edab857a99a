"""Arrow, files, states and clusters."""

import os
import tempfile
import time

import polars as pl
from distributed import Client, LocalCluster
from polars.io.plugins import register_io_source

import polars_regmetrics as rm
from benchmarks.harness import alone, milliseconds, peak_megabytes, predictions, python, versus

IMPORTS = "import polars as pl, polars_regmetrics as rm;"
CALL = IMPORTS + "print(rm.evaluate({}, 'y', 'pred', by='g'{}))"
PAIR = "'y', 'pred', baseline=pl.col('w') * 100, by='g'"
DAY = "(pl.col('w') * 60).round()"
TESTS = {
    "intervals": "rm.evaluate(rows, 'y', 'pred', by='g', ci=0.95)",
    "`compare`, lazy, with totals": f"rm.compare(lazy, {PAIR}, totals=True).collect()",
    "`compare` along time": f"rm.compare(rows, {PAIR}, time={DAY})",
    "the same with clusters": f"rm.compare(rows, {PAIR}, time={DAY}, cluster=pl.col('y') // 20)",
    "`gate`": f"rm.gate(rows, {PAIR}, require={{'wape': 0.1}})",
}
STREAM = (
    "import pyarrow as pa; from benchmarks.harness import predictions;"
    "batch = lambda seed: predictions(200_000, 1000, seed).to_arrow().to_batches()[0];"
    "stream = pa.RecordBatchReader.from_batches(batch(0).schema, map(batch, range(500)));"
)


def in_memory(frame: pl.DataFrame) -> None:
    table, two = frame.to_arrow(), frame.with_columns(g2=pl.col("g") % 7, g=pl.col("g") // 7)
    versus(
        "10M rows, 1,000 groups",
        {"an Arrow table": lambda: rm.evaluate(table, "y", "pred", by="g")},
        {"our Polars frame": lambda: rm.evaluate(frame, "y", "pred", by="g")},
    )
    versus(
        "10M rows, two keys",
        {"`totals=True`": lambda: rm.evaluate(two, "y", "pred", by=["g", "g2"], totals=True)},
        {"our plain table": lambda: rm.evaluate(two, "y", "pred", by=["g", "g2"])},
        check=None,
    )
    states = [rm.accumulate(part, "y", "pred", by="g") for part in frame.iter_slices(10_000)]
    alone("merging 1,000 states of 1,000 segments", milliseconds(lambda: rm.merge(states)), "ms")


def beyond_32_bits() -> None:
    """Polars' own counts wrap around at 4,294,967,296."""
    million = pl.select(y=pl.zeros(1_000_000, eager=True), pred=1.0)

    def rows() -> pl.LazyFrame:
        return register_io_source(lambda *_: iter([million] * 4300), schema=million.schema)

    for call, query in (
        ("`evaluate`", rm.evaluate(rows(), "y", "pred", metrics="mae").drop("n_missing")),
        ("`.reg`", rows().select(rm.count("y", "pred"), rm.mae("y", "pred"))),
    ):
        start = time.perf_counter()
        assert query.collect().row(0) == (4_300_000_000, 1)
        alone(
            f"4.3 billion rows, with count and MAE exact: {call}", time.perf_counter() - start, "s"
        )


def command_line(path: str) -> None:
    arguments = ["evaluate", path, "--actual", "y", "--predicted", "pred", "--by", "g"]
    ours = f"from polars_regmetrics.cli import main; assert main({arguments}) == 0"
    kind = path.rpartition(".")[2]
    library = CALL.format(f"pl.scan_{kind}({path!r})", ").collect(")
    work = f"{os.path.getsize(path) / 1e6:,.2f} MB of {kind}"
    versus(
        work,
        {"the command line": lambda: python(ours)},
        {"our library call": lambda: python(library)},
        check=None,
    )
    alone(f"{work}: the command line's memory", peak_megabytes(ours), "MB")


def cluster(path: str) -> None:
    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    options["scheduler_kwargs"] = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    options["env"] = {"POLARS_MAX_THREADS": "1"}
    with (
        LocalCluster(n_workers=1, **options) as one,
        LocalCluster(n_workers=2, **options) as two,
        Client(one) as single,
        Client(two) as double,
    ):
        versus(
            "100M rows of Parquet",
            {
                "two workers": lambda: rm.distributed.evaluate(
                    path, "y", "pred", by="g", client=double
                )
            },
            {
                "one worker": lambda: rm.distributed.evaluate(
                    path, "y", "pred", by="g", client=single
                )
            },
        )


def run() -> None:
    frame = predictions(10_000_000, 1000)
    in_memory(frame)
    beyond_32_bits()
    alone("a stream of 100M rows", peak_megabytes(STREAM + CALL.format("stream", "")), "MB")
    with tempfile.TemporaryDirectory() as folder:
        for copies in (1, 10, 4):
            pl.concat([frame.lazy()] * copies).sink_parquet(f"{folder}/{copies}.parquet")
        for copies in (1, 10):
            for label, more in (("", ""), (", weighted", ", weight='w'")):
                peak = peak_megabytes(CALL.format(repr(f"{folder}/{copies}.parquet"), more))
                alone(f"{10 * copies}M rows of Parquet{label}", peak, "MB")
        start = f"{IMPORTS} rows = '{folder}/10.parquet'; lazy = pl.scan_parquet(rows);"
        for label, call in TESTS.items():
            alone(f"100M rows of Parquet: {label}", peak_megabytes(start + call), "MB")
        cluster(f"{folder}/10.parquet")
        command_line(f"{folder}/4.parquet")
        named = frame.lazy().with_columns(g=pl.format("store {}", "g"))
        pl.concat([named] * 2).head(15_000_000).sink_csv(f"{folder}/rows.csv")
        command_line(f"{folder}/rows.csv")
        named.head(1000).sink_csv(f"{folder}/few.csv")
        command_line(f"{folder}/few.csv")
