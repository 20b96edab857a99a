"""Metrics as expressions: the built-in ones, `summary`, and a user's own."""

import polars as pl

import polars_regmetrics as rm
from tests.combinations.registry import covers
from tests.combinations.truth import assert_rows, counted, mean, score, segments
from tests.oracle import CASES, CLASSES

# A metric joins by its entry in the oracle's `CASES`.
VARIANTS = {f"{name}{options}": (name, options) for name in CASES for options in CASES[name]}


@rm.metric(direction="minimize", range=(0, 1))
def share_too_high(s, *, by_over=0):
    return s.mean(s.error > by_over)


@rm.metric(direction="minimize")
def mean_squared_z(s):
    return s.mean((s.error / s.part("sd")) ** 2)


def true_share_too_high(rows, by_over=0):
    return mean(counted(rows, "y", "pred"), lambda row: row["pred"] - row["y"] > by_over)


def true_mean_squared_z(rows, model="pred", sd="sd"):
    return mean(counted(rows, "y", model, sd), lambda row: ((row[model] - row["y"]) / row[sd]) ** 2)


def aggregated(case, **expressions):
    frame = case.in_polars()
    if not case.by:
        return frame.select(**expressions).lazy().collect()
    table = frame.group_by(case.by).agg(**expressions)
    return table.lazy().sort(case.by, nulls_last=True).collect()


@covers(*CASES)
def every_metric(case):
    expressions, groups = {}, list(segments(case))
    expected = [labels for labels, _ in groups]
    for column, (name, options) in VARIANTS.items():
        actual, model = ("event", "chance") if name in CLASSES else ("y", "pred")
        expressions[column] = getattr(rm, name)(actual, model, weight=case.weight, **options)
        method = getattr(pl.col(actual).reg, name)(model, weight=case.weight, **options)
        # The same expression, so one run checks both forms.
        assert method.meta.eq(expressions[column]), column
        for row, (_, rows) in zip(expected, groups, strict=True):
            row[column] = score(name, rows, actual, model, **options)
    assert_rows(aggregated(case, **expressions), expected)


@covers("summary", "SUMMARY")
def summary(case):
    table = aggregated(
        case,
        usual=rm.summary("y", "pred", weight=case.weight),
        sized=pl.col("y").reg.summary(
            rm.Prediction("pred", size=2), metrics=["adj_r2", "bic"], weight=case.weight
        ),
    )
    expected = [
        labels
        | {name: score(name, rows) for name in rm.SUMMARY}
        | {name: score(name, rows, n_features=2) for name in ("adj_r2", "bic")}
        for labels, rows in segments(case)
    ]
    assert_rows(table.unnest("usual", "sized"), expected)


@covers("metric", "Prediction")
def own_metrics(case):
    actual, model = pl.col("y"), rm.Prediction("pred", sd="sd")
    table = aggregated(
        case,
        high=share_too_high("y", "pred", weight=case.weight),
        far=actual.reg.share_too_high("pred", weight=case.weight, by_over=1),
        z=mean_squared_z("y", model, weight=case.weight),
        z_other=actual.reg.mean_squared_z(rm.Prediction("pred", sd="other"), weight=case.weight),
    )
    expected = [
        labels
        | {
            "high": true_share_too_high(rows),
            "far": true_share_too_high(rows, by_over=1),
            "z": true_mean_squared_z(rows),
            "z_other": true_mean_squared_z(rows, sd="other"),
        }
        for labels, rows in segments(case)
    ]
    assert_rows(table, expected)
