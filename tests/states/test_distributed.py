"""A real cluster of processes on this machine."""

import os
from pathlib import Path

import polars as pl
import pytest
from distributed import Client, LocalCluster

import polars_regmetrics as rm
from tests.support import assert_same, clean

FRAME = clean(2000)


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": None, "worker_dashboard_address": None}
    scheduler = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            scheduler_kwargs=scheduler,
            silence_logs=60,
            **options,
        ) as cluster,
        Client(cluster) as client,
    ):
        yield client


@pytest.fixture
def folder(tmp_path):
    FRAME.write_parquet(tmp_path / "rows", partition_by="day")
    return tmp_path / "rows"


def test_it_equals_evaluate(client, folder, tmp_path):
    @rm.metric
    def cubed(s):
        return s.mean(s.error**3)

    FRAME.write_parquet(tmp_path / "one.parquet", row_group_size=90)
    options = {"by": ["g", "day"], "weight": "w", "metrics": ["r2", "mae", cubed], "totals": True}
    right = rm.evaluate(FRAME, "y", ["pred", "other"], **options)
    for paths in (folder, tmp_path / "one.parquet"):
        assert_same(
            rm.distributed.evaluate(paths, "y", ["pred", "other"], client=client, **options), right
        )


def test_a_worker_that_dies_mid_run_changes_nothing(client, folder, tmp_path):
    died, driver = tmp_path / "died", os.getpid()

    def fatal(values):
        tasks = Path(f"{died}.{os.getpid()}")
        if os.getpid() != driver and not died.exists():
            with tasks.open("a") as file:
                file.write("x")
            if tasks.stat().st_size > 2:  # by now it holds finished parts
                died.touch()
                os._exit(1)
        return values

    model = pl.col("pred").map_batches(fatal, pl.Float64, is_elementwise=True)
    table = rm.distributed.evaluate(folder, "y", model, by="g", metrics="mae", client=client)
    assert died.exists()
    assert_same(table, rm.evaluate(FRAME, "y", "pred", by="g", metrics="mae"))


def test_an_unreadable_file_fails_the_run_by_name(client, folder):
    (folder / "day=7" / "torn.parquet").write_bytes(b"PAR1 torn")
    with pytest.raises(OSError, match=r"torn\.parquet"):
        rm.distributed.evaluate(folder, "y", "pred", client=client)


def test_bad_arguments_are_refused_before_any_work(folder):
    with pytest.raises(ValueError, match="median_ae needs all"):
        rm.distributed.evaluate(folder, "y", pl.col("pred"), metrics="median_ae")


def test_it_reads_files_as_evaluate_does(client, tmp_path):
    for number, part in enumerate(FRAME.iter_slices(FRAME.height // 2)):
        part.write_csv(tmp_path / f"{number}.csv", separator=";", decimal_comma=True)
        part.cast({"day": [pl.Int8, pl.Float64][number]}).write_parquet(tmp_path / f"{number}.pq")
    for paths in (f"{tmp_path}/*.csv", f"{tmp_path}/*.pq"):
        table = rm.distributed.evaluate(paths, "y", "pred", by="day", client=client, decimal=",")
        assert_same(table, rm.evaluate(paths, "y", "pred", by="day"))
        assert_same(table.drop("day"), rm.evaluate(FRAME, "y", "pred", by="day").drop("day"))


@pytest.mark.parametrize(
    "units", [{}, {"cluster": "shop"}, {"time": "day"}, {"cluster": "shop", "time": "day"}]
)
def test_intervals_and_verdicts(client, tmp_path, units):
    frame = FRAME.with_columns(shop=pl.int_range(pl.len()) % 13)
    frame.write_parquet(tmp_path / "rows", partition_by="h")
    options = {"by": "g", "metrics": ["mae", "r2", "bias"], "totals": True, "ci": 0.9, **units}
    found = rm.distributed.evaluate(tmp_path, "y", "pred", weight="w", client=client, **options)
    assert_same(found, rm.evaluate(frame, "y", "pred", weight="w", **options), rel=1e-7)
    found = rm.distributed.compare(
        tmp_path, "y", "pred", baseline="other", client=client, **options
    )
    assert_same(found, rm.compare(frame, "y", "pred", baseline="other", **options), rel=1e-6)
