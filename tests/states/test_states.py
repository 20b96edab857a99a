"""Partial results: merging, saving, and refusing what does not fit."""

import datetime
import json
import math

import duckdb
import polars as pl
import pyarrow.parquet as pq
import pytest

import polars_regmetrics as rm
from tests.oracle import expected
from tests.support import assert_same, clean, close_to, each_weighting

MODELS = ["pred", "other"]


def state(frame, predicted=MODELS, **options):
    return rm.accumulate(frame, "y", predicted, **{"by": ["g", "h"]} | options)


@each_weighting
def test_any_order_and_grouping_agrees_with_one_pass_far_from_zero(weight):
    frame = clean(3000).with_columns(pl.col("y", *MODELS) + 3e5).sort("y")
    options = {
        "weight": weight,
        "metrics": [*rm.SUMMARY, "pearson_r", "aic"],
        "n_features": {"pred": 1, "other": 2},
    }
    a, b, c, d = (
        state(part, **options) for part in (frame[:1], frame[1:900], frame[900:], frame.clear())
    )
    whole = rm.evaluate(frame, "y", MODELS, by=["g", "h"], **options)
    for merged in (
        rm.merge([a, b, c, d]),
        rm.merge([rm.merge([d, c]), rm.merge([b, a])]),
        pl.concat([c, a, b]),
    ):
        assert_same(rm.finalize(merged), whole, rel=1e-9)
    for by, totals in (([], False), ("h", False), (["h", "g"], True)):
        right = rm.evaluate(frame, "y", MODELS, by=by, totals=totals, **options)
        assert_same(rm.finalize(merged, by=by, totals=totals), right, rel=1e-9)


def test_constancy_is_of_all_the_parts():
    parts = [pl.DataFrame({"y": [y, y], "pred": [0.0, 1.0]}) for y in (0.1, 0.1, 0.3)]
    states = [rm.accumulate(part, "y", "pred") for part in parts]
    assert rm.finalize(rm.merge(states[:2]))["r2"].item() is None
    assert rm.finalize(rm.merge(states))["r2"].item() == close_to(expected("r2", pl.concat(parts)))


def test_counts_pass_32_bits():
    merged = rm.accumulate(clean(3), "y", "pred")
    for _ in range(32):
        merged = rm.merge([merged, merged])
    assert rm.finalize(merged)["count"].item() == 3 * 2**32
    assert_same(rm.finalize(merged).drop("count"), rm.evaluate(clean(3), "y", "pred").drop("count"))


@pytest.mark.parametrize("rows", [300, 0])
def test_a_state_survives_files(tmp_path, rows):
    saved = state(clean().head(rows), weight="w")
    saved.write_ipc(tmp_path / "a.arrow")
    pq.write_table(saved.to_arrow(), tmp_path / "b.parquet")
    for path in tmp_path.iterdir():
        assert_same(
            rm.finalize(path, by=[]), rm.evaluate(clean().head(rows), "y", MODELS, weight="w")
        )
    assert_same(rm.merge(tmp_path.iterdir()), rm.merge([saved, saved]))


def test_key_types_may_differ_where_the_meaning_does_not():
    frame = clean()
    other = state(frame.cast({"g": pl.Categorical, "h": pl.Int8}))
    assert_same(rm.merge([state(frame), other]), rm.merge([state(frame)] * 2))


@pytest.mark.parametrize(
    ("options", "difference"),
    [
        ({"metrics": ["mae"]}, "in metrics"),
        ({"metrics": [rm.mape.with_options(percent=True)]}, "options of 'mape'.*percent"),
        ({"by": "g"}, "in keys"),
        ({"by": ["g", pl.col("h").cast(pl.String)]}, "type of key 'h'"),
        ({"weight": "w"}, "in weighting"),
        ({"predicted": ["pred"]}, "in models"),
        ({"rows": "each"}, "in rows"),
    ],
)
def test_different_states_are_refused(options, difference):
    with pytest.raises(ValueError, match=difference):
        rm.merge(
            [state(clean(), metrics=["mape"]), state(clean(), **{"metrics": ["mape"]} | options)]
        )


def test_other_refusals():
    good = state(clean())
    newer = pl.last().cast(pl.String).str.replace('"format":3', '"format":4')
    for call, message in (
        (lambda: rm.merge([good, good.with_columns(newer)]), "format 4"),
        (lambda: rm.merge([clean()]), "not a state"),
        (lambda: rm.merge([]), "no states"),
        (lambda: rm.finalize(good, by="day"), "no key 'day'"),
        (lambda: rm.finalize(good.drop("mae:sum0")), "lost its column 'mae:sum0'"),
        (lambda: state(clean(), weight=pl.col("w") / pl.col("w").sum()), "weight looks beyond"),
        (
            lambda: rm.finalize(state(clean(), metrics=rm.Metric(lambda s: s.mean(s.error)))),
            "not defined here",
        ),
    ):
        with pytest.raises(ValueError, match=message):
            call()


@pytest.mark.parametrize("weight", [None, 0.7])
def test_large_parts_of_a_constant_stay_constant(weight):
    # The streaming sums of these parts round differently, so their means differ.
    parts = [pl.select(y=pl.repeat(0.1, n), pred=0.2, g=0).lazy() for n in (300_000, 70_001)]
    states = [rm.accumulate(part, "y", "pred", by="g", weight=weight) for part in parts]
    assert rm.finalize(states)["r2"].item() is None
    halves = pl.concat([parts[0], parts[1].with_columns(g=1)])
    assert rm.evaluate(halves, "y", "pred", by="g", totals=True).collect()["r2"].is_null().all()


def through_duckdb(frame):
    return duckdb.connect().from_df(frame.to_pandas())


@each_weighting
@pytest.mark.parametrize("convert", [pl.DataFrame.to_pandas, through_duckdb])
def test_a_state_survives_pandas_and_duckdb(convert, weight):
    nan, inf, day = math.nan, math.inf, datetime.date(2026, 1, 1)
    frame = pl.DataFrame(
        {
            "g": [1, 1, 2, 2, 3, 3, None, None, 5],
            "y": [1, 2, 1, 2, inf, 2, 4, 6, None],
            "pred": [nan, 2, inf, -inf, inf, 3, 5, 5, 1],
            "other": 1,
            "w": 2,
            "day": day,
        },
        strict=False,
    )
    metrics = ["max_error", "bias", "explained_variance", "accuracy", "mae"]
    options = {"by": ["g", "day"], "metrics": metrics, "weight": weight}
    saved, right = state(frame, **options), rm.evaluate(frame, "y", MODELS, **options)
    assert right["max_error"].to_list()[::2] == close_to([nan, inf, nan, None, 1])
    assert_same(rm.finalize(convert(saved)), right)
    assert_same(rm.finalize([convert(saved), saved]), rm.finalize([saved, saved]))


def test_a_file_counts_once_however_it_is_named(tmp_path):
    state(clean()).write_parquet(path := tmp_path / "monday.parquet")
    (tmp_path / "link.parquet").symlink_to(path)
    names = [path, str(path), tmp_path, f"{tmp_path}/*.parquet"]
    for table in (rm.finalize(names, by=[]), rm.finalize(rm.merge(names), by=[])):
        assert table["count"].to_list() == [300, 300]


@pytest.mark.parametrize("read", [rm.merge, rm.finalize])
def test_a_folder_of_unlike_states_says_how_they_differ(tmp_path, read):
    for metric in ("mae", "rmse"):
        state(clean(), metrics=metric).write_parquet(tmp_path / f"{metric}.parquet")
    with pytest.raises(ValueError, match=r"differ in metrics: \['mae'\] and \['rmse'\]"):
        read(tmp_path)


def test_keys_may_come_from_hive_folders(tmp_path):
    saved = state(clean(), by=["h", "event", pl.col("h").cast(pl.Date).alias("date")])
    saved.to_pandas().to_parquet(tmp_path, partition_cols=["h", "event", "date"])
    assert_same(rm.finalize(tmp_path), rm.finalize(saved))


def test_a_state_prints_readably():
    saved = state(clean())
    assert max(map(len, saved.columns)) < 30
    assert json.loads(saved.item(0, -1))["format"] == 3


def test_a_state_without_rows_adds_nothing_even_if_it_has_lost_its_header():
    empty = state(clean().clear()).with_columns(pl.last().cast(pl.String))
    assert_same(rm.finalize([empty, state(clean())]), rm.finalize(state(clean())))
