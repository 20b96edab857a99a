"""Folders, globs and tables of several files."""

import glob
from datetime import date, datetime
from pathlib import Path

import pandas as pd
import polars as pl
import pytest

import polars_regmetrics as rm
from tests.sources.saving import mae, save

ROWS = pl.DataFrame({"y": [1.0, 2.0], "p": [1.0, 2.5]})


@pytest.mark.parametrize("suffix", ["parquet", "csv"])
@pytest.mark.parametrize("source", ["y=1/rows", "y=1/rows/*/*", "y=1/rows/**", "listed"])
def test_keys_come_from_below_the_root_only(source, suffix):
    for key in ("a", "b%2Fc", "__HIVE_DEFAULT_PARTITION__"):
        save(ROWS, f"y=1/rows/g={key}/part.{suffix}")
    source = glob.glob("y=1/rows/*/*") if source == "listed" else source
    assert mae(source, by="g") == [(key, 2, 0, 0.25) for key in ("a", "b/c", None)]


@pytest.mark.parametrize("suffix", ["parquet", "csv"])
def test_a_key_may_be_stored_too_but_must_agree(suffix):
    save(ROWS.with_columns(g=pl.lit("a")), f"rows/g=a/part.{suffix}")
    assert mae("rows", by="g") == [("a", 2, 0, 0.25)]
    save(ROWS.with_columns(g=pl.lit("b")), f"rows/g=c/part.{suffix}")
    with pytest.raises(ValueError, match=r"holds 'b'.* g=c"):
        mae("rows", by="g")
    save(ROWS, f"other/y=2024/part.{suffix}")
    with pytest.raises(ValueError, match="y=2024"):
        mae("other")


@pytest.mark.parametrize("key", [True, 1.5, datetime(2026, 1, 2, 3), date(2026, 1, 2), "", None])
def test_polars_own_partitions_agree(key):
    ROWS.with_columns(g=pl.lit(key, pl.String if key is None else None)).write_parquet(
        "rows", partition_by="g"
    )
    assert mae("rows", by="g") == [(key, 2, 0, 0.25)]


def test_wildcards_pass_over_hidden_folders_unless_spelt_out():
    for name in ("rows/part.parquet", "rows/_temporary/0/a.parquet", "rows/.old/a.parquet"):
        save(ROWS, name)
    save("", "rows/_SUCCESS")
    for source in ("rows", "rows/*", "rows/**/*.parquet", "rows/_temporary/*/*", "*/_temp*/0/*"):
        assert mae(source) == [(2, 0, 0.25)], source


@pytest.mark.parametrize(
    ("first", "second", "key"),
    [
        (pl.lit(1, pl.Int8), pl.lit(1.0), 1.0),
        (pl.lit(1, pl.UInt64), pl.lit(1, pl.Int16), 1),
        (pl.lit("1"), pl.lit(1), "1"),
        (pl.lit("a", pl.Categorical), pl.lit("a"), "a"),
        (pl.lit(date(2026, 1, 2)), pl.lit(datetime(2026, 1, 2)), datetime(2026, 1, 2)),
        (pl.lit(None), pl.lit(None, pl.String), None),
    ],
)
def test_types_widen(first, second, key):
    save(ROWS.cast(pl.Float32).with_columns(g=first), "a.parquet")
    save(ROWS.select("p", "y", g=second, more=1), "b.parquet")
    assert mae(".", by="g") == [(key, 4, 0, 0.25)]


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (pl.lit(2**60), pl.lit(1.0)),
        (pl.lit(1), pl.lit(date(2026, 1, 2))),
        (pl.lit(datetime(2026, 1, 2)), pl.lit(datetime(2026, 1, 2)).dt.replace_time_zone("CET")),
    ],
)
def test_types_that_cannot_widen_name_both_files(first, second):
    save(ROWS.with_columns(g=first), "a.parquet")
    save(ROWS.with_columns(g=second), "b.parquet")
    with pytest.raises(ValueError, match=r"a\.parquet but .* in b\.parquet"):
        mae(".", by="g")
    assert mae(".") == [(4, 0, 0.25)]


def test_a_column_that_one_file_lacks_matters_only_when_it_is_read():
    save(ROWS, "a.parquet")
    save(ROWS.with_columns(more=1), "b.parquet")
    assert mae(rm.scan(".")) == [(4, 0, 0.25)]
    with pytest.raises(ValueError, match=r"a\.parquet has no column 'more'"):
        rm.scan(".").collect()


def test_an_arrow_stream_under_any_name():
    for name in ("a.arrow", "a.feather", "a.bin"):
        ROWS.write_ipc_stream(name)
        assert rm.compare(name, "y", "p", baseline=0)["count"][0] == 2


def test_a_delta_table_is_read_by_its_log():
    ROWS.with_columns(p=99.0).write_delta("lake/table")
    ROWS.write_delta("lake/table", mode="overwrite")
    assert mae("lake/table") == [(2, 0, 0.25)]
    for source in (
        "lake",
        glob.glob("lake/table/**/*.parquet", recursive=True)[0],
        "lake/table/**/*.parquet",
        glob.glob("lake/table/**/*.parquet", recursive=True),
    ):
        with pytest.raises(ValueError, match=r"pl\.scan_delta"):
            mae(source)


def test_an_iceberg_table_is_refused_with_the_call_that_reads_it():
    save(ROWS, "table/data/g=a/part.parquet")
    save("{}", "table/metadata/00001-a.metadata.json")
    for source in ("table", "table/data", "table/**/*.parquet"):
        with pytest.raises(ValueError, match=r"pl\.scan_iceberg"):
            mae(source)


@pytest.mark.parametrize("writer", ["csv", "ipc_stream"])
def test_more_files_than_polars_has_threads(writer):
    for day in range(530):
        Path(f"day={day}").mkdir()
        getattr(ROWS, f"write_{writer}")(f"day={day}/a.{'csv' if writer == 'csv' else 'arrows'}")
    assert mae(".", by="day") == [(day, 2, 0, 0.25) for day in range(530)]


def test_a_file_without_rows_does_not_turn_dates_into_text():
    save("d,y,p\n")
    save("d,y,p\n2026-01-02,1,2\n", "b.csv")
    assert mae(".", by="d") == [(date(2026, 1, 2), 1, 0, 1)]


def test_a_named_range_index_that_the_partitions_lack():
    rows = pd.DataFrame({"part": list("aabb"), "y": 1.0, "p": 2.0}).rename_axis("policy")
    rows.to_parquet("t", partition_cols=["part"])
    assert mae("t", by="part") == [("a", 2, 0, 1), ("b", 2, 0, 1)]
    with pytest.raises(ValueError, match="policy"):
        mae("t", by="policy")
