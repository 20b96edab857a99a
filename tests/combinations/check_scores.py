"""The tables of scores: `evaluate`, `compare` and `gate`."""

import re

import polars as pl
import pytest

import polars_regmetrics as rm
from tests.combinations.check_expressions import mean_squared_z, true_mean_squared_z
from tests.combinations.registry import covers
from tests.combinations.truth import assert_rows, complete, counted, counts, score, scores, segments

# One of each way to compute: a mean, a variance, an extreme and a sort.
METRICS = ["mae", "r2", "max_error", "median_ae"]
MODELS = ["pred", "other"]
WITH_PARTS = {
    "pred": rm.Prediction("pred", sd="sd", size=1),
    "other": rm.Prediction("other", sd="chance", size=3),
}


def assert_enclosed(table, value, lower, upper):
    bounded = table.select(lower, value, upper).drop_nulls([lower, upper]).rows()
    assert all(low <= middle <= high for low, middle, high in bounded)


def scores_with_parts(case):
    """The rows for `WITH_PARTS`. A null part leaves a row out only of the metric that reads it."""
    return [
        labels
        | {"model": model}
        | counts(rows, "y", *MODELS)
        | {
            "aic": score("aic", complete(rows, *MODELS), model=model, n_features=size),
            "mean_squared_z": true_mean_squared_z(
                complete(rows, *MODELS, "sd", "chance"), model, sd
            ),
        }
        for labels, rows in segments(case)
        for model, sd, size in [("pred", "sd", 1), ("other", "chance", 3)]
    ]


@covers("evaluate")
def evaluate_one_model(case):
    table = case.collected(rm.evaluate(case.data, "y", "pred", **case.options))
    assert_rows(table, scores(case, ["mae", "rmse", "bias", "wape", "r2"]))


@covers("evaluate")
def evaluate_models_with_totals(case):
    table = rm.evaluate(case.data, "y", MODELS, metrics=METRICS, totals=True, **case.options)
    assert_rows(case.collected(table), scores(case, METRICS, MODELS, totals=True))


@covers("evaluate", "metric", "Prediction")
def evaluate_models_with_parts(case):
    table = rm.evaluate(case.data, "y", WITH_PARTS, metrics=["aic", mean_squared_z], **case.options)
    assert_rows(case.collected(table), scores_with_parts(case))


@covers("evaluate")
def evaluate_with_intervals(case):
    metrics = ["r2", "median_ae", "spearman_r"]
    table = case.collected(
        rm.evaluate(case.data, "y", "pred", metrics=metrics, ci=0.8, **case.options)
    )
    assert_rows(table, scores(case, metrics))
    for name in metrics:
        assert_enclosed(table, name, f"{name}_lower", f"{name}_upper")


def distinct(case, keys):
    return [
        len({tuple(row[key] for key in keys) for row in counted(rows, "y", "pred")})
        for _, rows in segments(case)
    ]


@covers("evaluate")
def evaluate_along_time(case):
    metrics = ["rmse", "median_ae", "spearman_r"]
    options = {"metrics": metrics, "ci": 0.8, "time": "x", "cluster": "noise", **case.options}
    table = case.collected(rm.evaluate(case.data, "y", "pred", **options))
    assert_rows(table, scores(case, metrics))
    assert table["n_periods"].to_list() == distinct(case, ["x"])
    for name in metrics:
        assert_enclosed(table, name, f"{name}_lower", f"{name}_upper")


@covers("evaluate")
def evaluate_with_clusters(case):
    options = {"metrics": "mae", "ci": 0.8, "cluster": ["kind", "noise"], **case.options}
    table = case.collected(rm.evaluate(case.data, "y", "pred", **options))
    assert_rows(table, scores(case, ["mae"]))
    # A cluster of dates is the time, and the other one stays a cluster.
    keys = ["noise"] if case.types == "dates" else ["kind", "noise"]
    assert table["n_clusters"].to_list() == distinct(case, keys)
    assert_enclosed(table, "mae", "mae_lower", "mae_upper")


@covers("compare")
def compare(case):
    metrics, expected = ["mae", "r2"], []
    for labels, rows in segments(case, totals=True):
        for name in metrics:
            new, old = (score(name, complete(rows, *MODELS), model=model) for model in MODELS)
            expected.append(
                labels
                | {
                    "model": "pred",
                    "metric": name,
                    "count": len(counted(rows, "y", *MODELS)),
                    "n_missing": counts(rows, "y", "pred")["n_missing"],
                    "baseline_missing": counts(rows, "y", "other")["n_missing"],
                    "value": new,
                    "baseline_value": old,
                    "difference": None if new is None else new - old,
                }
            )
    options = {"baseline": "other", "metrics": metrics, "totals": True, **case.options}
    table = case.collected(rm.compare(case.data, "y", "pred", **options))
    assert_rows(table, expected)
    assert_enclosed(table, "difference", "lower", "upper")
    assert (table["verdict"].is_not_null() | table["note"].is_not_null()).all()


@covers("gate")
def gate(case):
    worse = pl.col("other").cast(pl.Float64) * 3
    options = {"baseline": "other", "time": "x", "require": {"mae": 1.5}, **case.options}
    result = rm.gate(case.data, "y", {"pred": "pred", "worse": worse}, **options)
    values = [score("mae", rows) for _, rows in segments(case)]
    missed = [f"{value:.6g}" for value in values if value is not None and value > 1.5]
    found = [re.fullmatch(r"pred in .*: mae is (.*), but must .*", f) for f in result.failures]
    assert [match[1] for match in found if match] == missed
    ((_, rows),) = segments(case, by=[])
    both = complete(complete(rows, "other"), "pred")
    old, new = (score("rmse", [r | {"pred": r[m]} for r in both]) for m in ("other", "pred"))
    (limit,) = result.checks.filter(model="pred", rule="limit")["figure"]
    assert limit == (None if old is None else pytest.approx(new / old - 1))
    has_rows = bool(counted(rows, "y", "other"))
    assert any(f.startswith("worse in all rows: rmse is") for f in result.failures) == has_rows
    assert not result.passed
