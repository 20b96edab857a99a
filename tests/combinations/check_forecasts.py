"""Distributions, scales, means over series, the leaderboard, and bins along a feature."""

import itertools
import statistics

import polars as pl

import polars_regmetrics as rm
from tests.combinations.check_charts import assert_drawn
from tests.combinations.registry import covers
from tests.combinations.truth import (
    assert_rows,
    complete,
    counted,
    in_order,
    mean,
    score,
    segments,
    total_weight,
)
from tests.forecasts.oracle import expected
from tests.oracle import OF_DISTRIBUTIONS

MODELS = {
    "interval": rm.Interval("pred", "other", 0.5, point="x"),
    "quantiles": rm.Quantiles({0.25: "pred", 0.5: "x", 0.75: "other"}),
    "normal": rm.Normal("x", "sd"),
    "columns": rm.Ensemble(["pred", "x", "other", "sd"]),
}


@covers(*OF_DISTRIBUTIONS, "Interval", "Quantiles", "Normal", "Ensemble")
def distributions(case):
    names = sorted(OF_DISTRIBUTIONS)
    table = rm.evaluate(
        case.data, "y", MODELS, metrics=names, rows="each", totals=True, **case.options
    )
    right = []
    for (labels, rows), kind in itertools.product(segments(case, totals=True), MODELS):
        own = [row | {"a": row["pred"], "b": row["x"], "c": row["other"]} for row in rows]
        right.append(labels | {"model": kind} | {name: expected(kind, name, own) for name in names})
    assert_rows(case.collected(table), right)


@covers("coverage_curve", "plot.coverage_curve", "find_forecasts")
def coverage_curve(case):
    data = case.as_source(case.frame.rename({"pred": "m-lo-50", "other": "m-hi-50"}))
    table = rm.coverage_curve(data, "y", rm.find_forecasts(data), **case.options)
    right = [
        labels
        | {
            "nominal": share,
            "observed": mean(
                counted(rows, "y", "pred", "other"), lambda r, c=column: r["y"] <= r[c]
            ),
        }
        for labels, rows in segments(case)
        for share, column in ((0.25, "pred"), (0.75, "other"))
    ]
    assert_rows(case.collected(table), right)
    if len(right) <= 24:
        assert_drawn(
            rm.plot.coverage_curve(table), table, case.by, nominal="nominal", observed="observed"
        )


def scores_of_series(rows, model):
    series = [
        [row for row in rows if row["kind"] == kind] for kind in {row["kind"] for row in rows}
    ]
    return [score("mae", complete(own, "pred", "other"), model=model) for own in series]


@covers("evaluate", "leaderboard", "plot.leaderboard")
def means_over_series(case):
    models, means, ranked = ["pred", "other"], [], []
    for labels, rows in segments(case):
        own = []
        for model in models if rows else ():
            scores = scores_of_series(rows, model)
            defined = [value for value in scores if value is not None]
            value = statistics.fmean(defined) if defined else None
            means.append(
                labels
                | {"n_series": len(scores), "mae": value, "mae_undefined": scores.count(None)}
            )
            own.append(labels | {"model": model, "n_series": len(defined), "value": value})
        ranked += sorted(own, key=lambda row: row["value"] or 0)
    table = rm.evaluate(case.data, "y", models, metrics="mae", average_over="kind", **case.options)
    assert_rows(case.collected(table), means)
    table = rm.leaderboard(case.data, "y", models, over="kind", metric="mae", **case.options)
    assert_rows(case.collected(table), ranked)
    assert_drawn(rm.plot.leaderboard(table), table, case.by, model="model", value="value")


@covers("add_scales")
def scales(case):
    frame = case.frame.with_row_index("time")
    train, data = case.as_source(frame.reverse(), "train"), case.as_source(frame)
    table = rm.add_scales(data, train, "y", series=case.by, time="time", season=2, cutoff="time")
    right, history = [], {}
    for row in frame.cast({"y": pl.Float64}).to_dicts():
        (own := history.setdefault(tuple(row[key] for key in case.by), [])).append(row["y"])
        errors = [abs(b - a) for a, b in zip(own, own[2:], strict=False) if None not in (a, b)]
        right.append(
            {"time": row["time"], "mae_scale": statistics.fmean(errors) if errors else None}
        )
    assert_rows(case.collected(table), right)


@covers("calibration")
def calibration_along_a_feature(case):
    table = rm.calibration(case.data, "y", "pred", along="kind", bins=1000, ci=0.9, **case.options)
    right = []
    for labels, rows in segments(case):
        kept = counted(rows, "y", "pred")
        for kind in in_order([row["kind"] for row in kept], case.frame.schema["kind"]) or [
            None
        ] * bool(rows):
            held = [row for row in kept if row["kind"] == kind]
            found = {
                "lower": kind,
                "weight": total_weight(held) or None,
                "actual_mean": score("actual_mean", held),
            }
            right.append(labels | found)
    assert_rows(case.collected(table), right)
