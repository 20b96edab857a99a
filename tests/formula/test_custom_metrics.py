"""A user's formula gets the rules, the contexts and the tables."""

import math

import polars as pl
import pytest

import polars_regmetrics as rm
from tests.oracle import expected
from tests.support import assert_same, clean, close_to, dirty, each_weighting


@rm.metric(direction="minimize", range=(0, 1))
def missed(s, *, by_more_than=0.5):
    # This turns both null and NaN into a number.
    return s.mean(pl.when(s.error.abs() <= by_more_than).then(0).otherwise(1))


@rm.metric
def is_high(s):
    return pl.when(s.mean(s.error) > 0).then(1).otherwise(0)


@rm.metric
def overshoot(s):
    return s.mean(pl.max_horizontal(s.error, 0))


@rm.metric
def own_sst(s):
    return s.sum((s.actual - s.mean(s.actual)) ** 2)


@rm.metric
def bare_sst(s):
    return s.sum((s.actual - s.actual.mean()) ** 2)


def everywhere(metric, weight):
    frame, value = dirty(), metric("y", "pred", weight=weight)
    yield frame.group_by("g").agg(value).sort("g")[metric.name].to_list()
    yield frame.lazy().group_by("g").agg(value).sort("g").collect()[metric.name].to_list()
    yield rm.evaluate(frame, "y", "pred", by="g", weight=weight, metrics=metric)[
        metric.name
    ].to_list()


@each_weighting
@pytest.mark.parametrize(
    ("metric", "twin", "options", "convert"),
    [
        (missed, "within", {"tolerance": 0.5}, lambda share: 1 - share),
        (is_high, "bias", {}, lambda bias: bias if math.isnan(bias) else float(bias > 0)),
        (own_sst, "sst", {}, float),
    ],
)
def test_the_three_rules(metric, twin, options, convert, weight):
    values = [expected(twin, group, weight, **options) for group in dirty().partition_by("g")]
    right = close_to([None if value is None else convert(value) for value in values])
    assert list(everywhere(metric, weight)) == [right] * 3


def test_a_bare_aggregation_in_a_term_sees_only_the_rows_that_count():
    right = close_to([expected("sst", group) for group in dirty().partition_by("g")])
    assert list(everywhere(bare_sst, None)) == [right] * 3


def test_by_name_as_a_method_merged_and_with_intervals():
    frame = clean()
    whole = rm.evaluate(frame, "y", "pred", metrics=["missed"])
    assert frame.select(pl.col("y").reg.missed("pred")).item() == whole["missed"].item()
    states = [
        rm.accumulate(part, "y", "pred", metrics=[missed]) for part in frame.partition_by("g")
    ]
    assert_same(rm.finalize(rm.merge(states)), whole)
    twin = rm.within.with_options(tolerance=0.5)
    row = rm.evaluate(frame, "y", "pred", metrics=[missed, twin], ci=0.9).row(0, named=True)
    assert row["missed_lower"] == pytest.approx(1 - row["within_upper"], abs=1e-3)
    assert "missed" in rm.catalogue(custom=True)["name"]
    assert "missed" not in rm.catalogue()["name"]


def test_a_users_metric_does_not_replace_a_built_in_one():
    @rm.metric
    def mae(s):
        return s.mean(s.error)

    frame = clean()
    table = rm.evaluate(frame, "y", "pred", metrics={"theirs": mae, "ours": "mae", "bias": "bias"})
    assert table["theirs"].item() == table["bias"].item() != table["ours"].item()
    assert (
        rm.finalize(rm.accumulate(frame, "y", "pred", metrics=mae))["mae"].item()
        == table["bias"].item()
    )


def test_a_horizontal_function_never_mixes_models():
    frame = clean()
    right = [(frame[model] - frame["y"]).clip(0).mean() for model in ("pred", "other")]
    assert list(frame.select(overshoot("y", pl.col("pred", "other"))).row(0)) == close_to(right)
    table = rm.evaluate(frame, "y", ["pred", "other"], metrics=overshoot)
    assert table["overshoot"].to_list() == close_to(right)


@pytest.mark.parametrize(
    ("formula", "advice"),
    [
        (lambda s: s.error.mean(), r"write s\.mean"),
        (lambda s: s.sum(s.error) / pl.len(), r"write s\.mean"),
        (lambda s: s.mean(s.error / pl.col("size")), r"write s\.column\('size'\)"),
        (lambda s: s.mean("y"), "takes an expression"),
    ],
)
def test_a_formula_that_bypasses_the_sample_is_refused(formula, advice):
    with pytest.raises(TypeError, match=advice):
        rm.Metric(formula)("y", "pred")
