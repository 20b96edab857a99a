"""Arrow objects and files give the Polars frame's result."""

import decimal
import math
from datetime import datetime

import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.dataset as ds
import pytest

import polars_regmetrics as rm
from tests.support import assert_same, clean

FRAME = clean(600)


def reader(frame=FRAME):
    table = frame.to_arrow()
    return pa.RecordBatchReader.from_batches(table.schema, table.to_batches(50))


class Foreign:
    def __arrow_c_stream__(self, requested_schema=None):
        return reader().__arrow_c_stream__(requested_schema)


def written(path, write, **options):
    write(path, **options)
    return path


def in_parts(folder):
    for position, part in enumerate(FRAME.iter_slices(250)):
        part.write_parquet(folder / f"part[{position}].parquet")
    (folder / "_SUCCESS").touch()
    return folder


SOURCES = {
    "table": lambda _: pa.Table.from_batches(reader()),
    "sliced": lambda _: pl.concat([FRAME[:7], FRAME]).to_arrow().slice(7),
    "views": lambda _: FRAME.to_arrow(compat_level=pl.CompatLevel.newest()),
    "dictionary": lambda _: pa.Table.from_batches(
        batch.set_column(0, "g", batch["g"].dictionary_encode()) for batch in reader()
    ),
    "batch": lambda _: FRAME.rechunk().to_arrow().to_batches()[0],
    "reader": lambda _: reader(),
    "foreign": lambda _: Foreign(),
    "lazy stream": lambda _: pl.scan_arrow_c_stream(reader()),
    "dataset": lambda folder: ds.dataset(in_parts(folder)),
    "duckdb": lambda _: duckdb.connect().from_arrow(FRAME.to_arrow()),
    "pandas": lambda _: FRAME.to_pandas().assign(junk=[object(), 1] * 300).set_index("g"),
    "parquet": lambda folder: written(folder / "a.parquet", FRAME.write_parquet),
    "ipc": lambda folder: str(written(folder / "a.arrow", FRAME.write_ipc)),
    "folder": in_parts,
    "glob": lambda folder: f"{in_parts(folder)}/*.parquet",
    "hive": lambda folder: written(folder / "hive", FRAME.write_parquet, partition_by="g"),
}
OPTIONS = {"by": "g", "weight": "w"}
TABLES = {
    "evaluate": lambda data: rm.evaluate(data, "y", ["pred", "other"], totals=True, **OPTIONS),
    "median": lambda data: rm.evaluate(
        data, "y", "pred", metrics=["mae", "median_ae"], totals=True, **OPTIONS
    ),
    "intervals": lambda data: rm.evaluate(
        data, "y", "pred", metrics=["r2", "median_ae"], ci=0.9, **OPTIONS
    ),
    "compare": lambda data: rm.compare(
        data, "y", "pred", baseline="other", cluster="day", totals=True, **OPTIONS
    ),
    "time": lambda data: rm.compare(data, "y", "pred", baseline="other", time="day", **OPTIONS),
    "gate": lambda data: rm.gate(data, "y", "pred", baseline="other", **OPTIONS).table,
    "cutpoints": lambda data: rm.cutpoints(
        data, "event", "chance", cutpoints=[0.3, 0.6], **OPTIONS
    ),
    "calibration": lambda data: rm.calibration(data, "y", ["pred", "other"], **OPTIONS),
    "histogram": lambda data: rm.error_histogram(data, "y", "pred", bins=5, **OPTIONS),
    "state": lambda data: rm.finalize(rm.accumulate(data, "y", "pred", **OPTIONS)),
    "stepwise": lambda data: rm.stepwise(data, "y", ["pred", "day"], **OPTIONS).selected,
}


@pytest.mark.parametrize("table", TABLES)
@pytest.mark.parametrize("source", SOURCES)
def test_the_same_table(source, table, tmp_path):
    found = TABLES[table](SOURCES[source](tmp_path))
    assert isinstance(found, pl.DataFrame) or source == "lazy stream"
    assert_same(found.lazy().cast({"g": pl.String}).collect(), TABLES[table](FRAME), rel=1e-8)


@pytest.mark.parametrize(
    "table", ["evaluate", "median", "intervals", "compare", "cutpoints", "histogram"]
)
def test_a_filter_on_the_result_does_not_split_a_lazy_stream(table):
    found = TABLES[table](pl.scan_arrow_c_stream(reader())).filter(g="b").collect()
    assert_same(found, TABLES[table](FRAME).filter(g="b"), rel=1e-8)


def test_a_used_stream_is_an_error_but_a_refused_call_does_not_use_it():
    stream = reader()
    with pytest.raises(ValueError, match="did you mean 'pred'"):
        rm.evaluate(stream, "y", "perd")
    assert rm.evaluate(stream, "y", "pred")["count"].item() == 600
    for table in (rm.evaluate, rm.stepwise):
        with pytest.raises(ValueError, match="read only once"):
            table(stream, "y", "pred")


def test_an_empty_query_is_no_error():
    assert (
        rm.evaluate(duckdb.sql("select 1 y, 2 pred where false"), "y", "pred")["count"].item() == 0
    )


def test_only_the_columns_in_use_are_computed():
    relation = duckdb.sql("select range y, 1 pred, error('computed') junk from range(3)")
    assert rm.evaluate(relation, "y", "pred")["count"].item() == 3
    union = pa.UnionArray.from_sparse(pa.array([0], pa.int8()), [pa.array([1])])
    stream = pa.table({"y": [1], "pred": [2], "unsupported": union}).to_reader()
    assert rm.evaluate(stream, "y", "pred")["mae"].item() == 1


def test_decimals_and_pandas_nan():
    table = pa.table({"y": [decimal.Decimal("1.25")], "pred": [2]})
    assert rm.evaluate(table, "y", "pred")["mae"].item() == 0.75
    frame = pd.DataFrame({"y": [1, math.nan], "pred": [2, 2]})
    assert rm.evaluate(frame, "y", "pred")["count", "n_missing", "mae"].row(0) == (1, 1, 1)


def test_results_go_back_as_they_are():
    result = rm.evaluate(FRAME, "y", ["pred", "other"], by="g")
    assert pa.table(result).num_rows == len(result.to_pandas()) == 6
    assert duckdb.sql("select sum(count) from result").fetchall() == [(1200,)]


def test_hive_keys_stay_as_written(tmp_path):
    for store in ("007", "7"):
        (folder := tmp_path / f"store={store}" / "day=2026-01-02" / "n=3").mkdir(parents=True)
        FRAME.drop("day").write_parquet(folder / "0.parquet")
    table = rm.evaluate(tmp_path, "y", "pred", by=["store", "day", "n"])
    assert table["store"].to_list() == ["007", "7"]
    assert table.dtypes[:3] == [pl.String, pl.Date, pl.Int64]


def test_files_are_never_skipped_or_read_twice(tmp_path):
    assert (
        rm.evaluate([in_parts(tmp_path), f"{tmp_path}/*.parquet"], "y", "pred")["count"].item()
        == 600
    )
    with pytest.raises(FileNotFoundError, match="nothing"):
        rm.evaluate([tmp_path, tmp_path / "nothing*"], "y", "pred")
    FRAME.write_csv(tmp_path / "more.csv")
    with pytest.raises(ValueError, match=r"more\.csv"):
        rm.evaluate(tmp_path, "y", "pred")


def test_a_relation_is_opened_when_the_query_runs():
    connection = duckdb.connect()
    rows = rm.scan(connection.sql("select range y, 1 pred from range(300000)"))
    assert connection.sql("select 1").fetchall() == [(1,)]
    for _ in range(2):
        assert rm.evaluate(rows, "y", "pred").collect()["count"].item() == 300_000


@pytest.mark.parametrize(
    ("column", "value"),
    [
        (pa.array([0], pa.timestamp("us", "+05:30")), datetime(1970, 1, 1, 5, 30)),
        (pa.array([(1, 2, 3)], pa.month_day_nano_interval()), str(pa.MonthDayNano([1, 2, 3]))),
        (pa.array([decimal.Decimal("1.5")], pa.decimal256(50, 2)), 1.5),
        (pa.RunEndEncodedArray.from_arrays([1], [3]), 3),
        (pa.array([[1]], pa.list_view(pa.int8())), "[1]"),
    ],
)
def test_types_that_polars_lacks(column, value, capfd):
    table = pa.table({"k": column, "y": [1.0], "pred": [3.0]})
    with pa.ipc.new_file("a.arrow", table.schema) as file:
        file.write(table)
    sources = [table, table.to_reader(), "a.arrow"]
    if pa.types.is_timestamp(column.type):
        table.to_pandas().to_parquet("a.parquet")
        sources += [table.to_pandas(), "a.parquet"]
    for data in sources:
        assert rm.evaluate(data, "y", "pred", by="k")["k", "mae"].row(0) == (value, 2)
    assert capfd.readouterr().err == ""


def test_a_parquet_file_with_duckdbs_intervals(tmp_path):
    rows = duckdb.sql("select i y, i + 1 pred, to_days(i::int) h from range(3) t(i)")
    rows.write_parquet(path := str(tmp_path / "a.parquet"))
    assert rm.evaluate(path, "y", "pred")["mae"].item() == 1
