"""Partial results: merging, saving, and refusing what does not fit."""

from pathlib import Path

import polars as pl
import pyarrow.parquet as pq
import pytest

import polars_regmetrics as rm
from tests.oracle import CASES, expected
from tests.support import assert_same, clean, close_to, each_weighting

MODELS = ["pred", "other"]
STORED = Path(__file__).parent / "stored"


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


@pytest.mark.parametrize("weight", [None, "w"])
def test_states_of_format_1_still_open(weight):
    """These files were saved by release 0.1 from `rows.parquet`. Never write them again."""
    rows = pl.read_parquet(STORED / "rows.parquet")
    table = rm.finalize(
        STORED / f"format-1-{'weighted' if weight else 'unweighted'}.parquet", by=[]
    )
    assert table.width > 55
    for column in table.columns[2:]:
        name, _, variant = column.partition(" ")
        right = expected(name, rows, weight, **CASES[name][int(variant)])
        assert table[column].item() == close_to(right)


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
    header = good.columns[-1]
    for call, message in (
        (
            lambda: rm.merge(
                [good, good.rename({header: header.replace('"format": 2', '"format": 3')})]
            ),
            "format 3",
        ),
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
