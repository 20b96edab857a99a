"""`cutpoints`, `calibration` and `error_histogram`."""

import math

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import confusion_matrix

import polars_regmetrics as rm
from tests.oracle import expected
from tests.support import assert_same, clean, close_to, dirty, each_weighting

SCORES = ["accuracy", "precision", "recall", "specificity", "f1"]


@each_weighting
@pytest.mark.parametrize("grid", [None, [0.5, -1, 0.25, 2]])
def test_cutpoints_give_each_metrics_exact_value(weight, grid):
    frame = dirty(binary=True)
    table = rm.cutpoints(frame, "y", "pred", by="g", weight=weight, cutpoints=grid)
    assert table["g"].unique().to_list() == list(range(90))
    assert table.equals(table.sort("g", "cutpoint"))
    for row in table.iter_rows(named=True):
        rows = frame.filter(g=row["g"])
        right = [expected(name, rows, weight, cutpoint=row["cutpoint"]) for name in SCORES]
        assert [row[name] for name in SCORES] == close_to(right)
    if grid:
        assert table["cutpoint"].to_list() == sorted(grid) * 90


def test_every_distinct_prediction_has_its_confusion_matrix():
    frame = clean()
    table = rm.cutpoints(frame, "event", "chance", weight="w")
    assert table["cutpoint"].to_list() == frame["chance"].unique().sort().to_list()
    for cutpoint, *counts in table["cutpoint", "tn", "fp", "fn", "tp"].rows()[::10]:
        right = confusion_matrix(
            frame["event"], frame["chance"] >= cutpoint, sample_weight=frame["w"]
        )
        assert counts == close_to(list(right.ravel()))


@pytest.mark.parametrize("best", [*SCORES, "youden"])
def test_the_best_cutpoint_is_the_lowest_that_reaches_the_top(best):
    frame, models = clean(), {"a": "chance", "b": 1 - pl.col("chance")}
    every = rm.cutpoints(frame, "event", models, by="g")
    score = (pl.col("recall") + pl.col("specificity") if best == "youden" else pl.col(best)).round(
        9
    )
    right = every.filter(score == score.max().over("g", "model")).unique(
        ["g", "model"], keep="first", maintain_order=True
    )
    assert_same(rm.cutpoints(frame, "event", models, by="g", best=best), right)


def test_an_invalid_or_empty_segment_has_no_best_cutpoint():
    frame = pl.DataFrame({"g": [1, 1, 2], "y": [0, 2, None], "pred": 0.5})
    assert rm.cutpoints(frame, "y", "pred", by="g", best="f1")["cutpoint"].to_list() == close_to(
        [math.nan, None]
    )


def test_calibration_bins_by_quantile():
    frame = clean(200)
    table = (
        rm.calibration(frame, "y", ["pred", "other"], bins=4).drop("weight").filter(model="other")
    )
    parts = list(frame.sort("other").iter_slices(50))
    right = [
        [i, p["other"].min(), p["other"].max(), 50, p["other"].mean(), p["y"].mean()]
        for i, p in enumerate(parts)
    ]
    assert [list(row[1:]) for row in table.rows()] == close_to(right)


def test_calibration_weights_equal_repeated_rows_and_ties_stay_together():
    frame = clean().with_columns(w=pl.col("day") % 4)
    repeated = frame.select(pl.col("event", "chance").repeat_by("w").explode())
    table = rm.calibration(frame, "event", "chance", weight="w").drop("weight")
    assert_same(
        table.drop("count"),
        rm.calibration(repeated, "event", "chance").drop("weight").drop("count"),
    )
    assert (table["lower"][1:] > table["upper"][:-1]).all()


@each_weighting
@pytest.mark.parametrize("table", [rm.calibration, rm.error_histogram])
def test_no_row_or_segment_is_lost(table, weight):
    frame = dirty().with_columns(
        pl.when(pl.int_range(pl.len()) == 9).then(math.inf).otherwise("pred").alias("pred")
    )
    found = table(frame, "y", ["pred", "other"], by="g", weight=weight, bins=3)
    counts = found.group_by("g", "model", maintain_order=True).agg(pl.col("count").sum())
    assert_same(counts, rm.evaluate(frame, "y", ["pred", "other"], by="g", weight=weight)[:, :3])


def test_a_nan_prediction_spoils_its_segments_bins():
    frame = pl.DataFrame({"y": [1.0, 2, 3], "pred": [1, math.nan, 3]}, strict=False)
    assert list(rm.calibration(frame, "y", "pred").drop("weight").row(0)) == close_to(
        [None, math.nan, math.nan, 3, math.nan, 2]
    )
    histogram = rm.error_histogram(frame, "y", "pred", bins=[-1, 1])
    assert [list(row) for row in histogram.rows()] == close_to(
        [[-1, 1, 2, math.nan], [math.nan, math.nan, 1, math.nan]]
    )


@pytest.mark.parametrize("bins", [1, 7, 50])
def test_the_histogram_matches_numpy_with_shared_edges(bins):
    frame = clean().with_columns(pl.col("y", "pred", "other").round(1))
    table = rm.error_histogram(frame, "y", ["pred", "other"], by="g", weight="w", bins=bins)
    edges = np.histogram_bin_edges([frame[m] - frame["y"] for m in ("pred", "other")], bins)
    for (g, model), part in table.group_by("g", "model"):
        rows = frame.filter(g=g)
        errors = (rows[model] - rows["y"]).to_numpy()
        assert part["lower"].to_list() == close_to(list(edges[:-1]))
        assert part["count"].to_list() == list(np.histogram(errors, edges)[0])
        weights = np.histogram(errors, edges, weights=rows["w"])[0]
        assert part["share"].to_list() == close_to(list(weights / weights.sum()))


def test_errors_beyond_the_edges_have_their_own_bins():
    frame = pl.DataFrame({"y": 0, "pred": [-math.inf, -5, 0, 1, 2, 2.5]})
    table = rm.error_histogram(frame, "y", "pred", bins=[0, 1, 2])
    assert table[:, :3].rows() == [(-math.inf, 0, 2), (0, 1, 1), (1, 2, 2), (2, math.inf, 1)]
    assert rm.error_histogram(frame[2], "y", "pred", bins=1).rows() == [(-0.5, 0.5, 1, 1)]


@pytest.mark.parametrize(
    ("table", "options"),
    [
        (rm.error_histogram, {"bins": [1, 0]}),
        (rm.error_histogram, {"bins": 10**9}),
        (rm.calibration, {"bins": 0}),
        (rm.cutpoints, {"cutpoints": [math.nan]}),
        (rm.cutpoints, {"best": "auc"}),
    ],
)
def test_refusals(table, options):
    with pytest.raises(ValueError, match=f"{next(iter(options))} must"):
        table(clean(), "event", "chance", **options)


@pytest.mark.parametrize("bins", [7, 49, 300])
def test_an_error_on_an_edge_is_in_the_bin_that_the_table_shows(bins):
    edges = np.linspace(-0.3, 0.8, bins + 1)
    errors = np.concatenate([edges, np.nextafter(edges[1:], -1)])
    table = rm.error_histogram(pl.DataFrame({"y": 0.0, "pred": errors}), "y", "pred", bins=bins)
    shown = [*table["lower"], table["upper"][-1]]
    assert table["count"].to_list() == list(np.histogram(errors, shown)[0])


def test_the_last_edge_may_be_infinite():
    frame = pl.DataFrame({"y": 0.0, "pred": [-1, 0, 5, math.inf]}, strict=False)
    table = rm.error_histogram(frame, "y", "pred", bins=[-math.inf, 0, math.inf])
    assert table.rows() == [(-math.inf, 0, 1, 0.25), (0, math.inf, 3, 0.75)]


def test_the_worst_rows_of_many_batches():
    row = pl.int_range(700_000)
    frame = pl.select(g=row % 3, y=0, pred=row * 7919 % 700_001)
    right = frame.sort("pred", descending=True).group_by("g").head(20).sort("g", -pl.col("pred"))
    assert rm.worst_rows(frame, "y", "pred", 20, by="g")["pred"].equals(right["pred"])
