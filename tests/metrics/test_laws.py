"""What holds for every metric in the registry, on dirty data and in every context."""

import io
import math
import operator

import polars as pl
import pytest

import polars_regmetrics as rm
from tests.oracle import CASES, CLASSES, OF_DISTRIBUTIONS, USES_N, expected
from tests.support import (
    assert_same,
    clean,
    close_to,
    configured,
    dirty_for,
    each_case,
    each_weighting,
    streams,
)


def per_group(frame, expression):
    return frame.group_by("g").agg(expression).sort("g")


def test_every_metric_has_a_case_an_export_and_a_method():
    names = set(rm.catalogue()["name"])
    assert names == set(CASES) | OF_DISTRIBUTIONS
    assert names <= set(rm.__all__)
    assert names <= set(vars(rm.RegNamespace))


@each_case
@each_weighting
def test_every_context_gives_the_exact_value(name, options, weight):
    frame = dirty_for(name)
    groups = frame.partition_by("g")
    right = close_to([expected(name, group, weight, **options) for group in groups])
    value = getattr(pl.col("y").reg, name)("pred", weight=weight, **options)
    restored = pl.Expr.deserialize(io.BytesIO(value.meta.serialize()))

    assert [group.select(value).item() for group in groups] == right
    assert per_group(frame, restored)[name].to_list() == right
    for engine in ("streaming", "in-memory"):
        lazy = frame.lazy()
        queries = [
            per_group(lazy, value),
            lazy.select("g", value.over("g")).unique("g", maintain_order=True),
            lazy.group_by_dynamic("g", every="1i").agg(value),
            lazy.rolling("g", period="1i").agg(value).unique("g", maintain_order=True),
        ]
        for query in queries:
            result = query.collect(engine=engine)[name]
            assert result.to_list() == right
            assert result.dtype == (pl.Int64 if name == "count" else pl.Float64)
    table = rm.evaluate(
        frame, "y", "pred", by="g", weight=weight, metrics=configured(name, options)
    )
    assert table[name].to_list() == right


@each_case
@each_weighting
def test_ungrouped_lazy_queries_and_no_rows(name, options, weight):
    metric = configured(name, options)
    for rows in [*dirty_for(name).partition_by("g")[:8], dirty_for(name).clear()]:
        right = close_to(expected(name, rows, weight, **options))
        assert rows.lazy().select(metric("y", "pred", weight=weight)).collect().item() == right
        assert rm.evaluate(rows, "y", "pred", weight=weight, metrics=metric)[name].item() == right
    assert rows.select(metric("y", "pred", weight=weight)).item() == right


@each_case
@each_weighting
def test_overlapping_windows(name, options, weight):
    frame = dirty_for(name).head(120).rechunk().with_row_index()
    value = configured(name, options)("y", "pred", weight=weight)
    right = [expected(name, frame[max(i - 3, 0) : i + 1], weight, **options) for i in range(120)]
    result = frame.rolling("index", period="4i").agg(value)[name]
    assert result.to_list() == close_to(right, rel=1e-8, abs=1e-7)


@each_case
def test_row_order_and_zero_weights_are_irrelevant(name, options):
    frame = dirty_for(name)
    value = configured(name, options)("y", "pred", weight="w")
    whole = per_group(frame, value)
    assert_same(per_group(frame.sample(fraction=1, shuffle=True, seed=1), value), whole)
    dropped = per_group(frame.remove(pl.col("w") == 0), value)
    assert_same(dropped, whole.join(dropped, on="g", how="semi").sort("g"))


@each_case
def test_integer_weights_equal_repeated_rows(name, options):
    metric = configured(name, options)
    frame = dirty_for(name).with_columns(w=pl.int_range(pl.len()) % 3 + 1)
    repeated = frame.select(pl.all().repeat_by("w").explode())
    weighted = per_group(frame, metric("y", "pred", weight="w"))
    if name in USES_N:  # n is the number of rows, never the sum of their weights
        assert not weighted.equals(per_group(repeated, metric("y", "pred")))
    else:
        assert_same(weighted, per_group(repeated, metric("y", "pred")))


@each_case
@each_weighting
def test_several_predictions_equal_each_alone(name, options, weight):
    frame = dirty_for(name).with_columns(second=pl.col("pred").reverse())
    metric = configured(name, options)
    alone = [metric("y", p, weight=weight).alias(f"{p}_{name}") for p in ("pred", "second")]
    together = metric("y", pl.col("pred", "second"), weight=weight)
    assert_same(per_group(frame, together), per_group(frame, alone))
    assert_same(per_group(frame.lazy(), together).collect(), per_group(frame, alone))


@each_case
@each_weighting
def test_metrics_that_do_not_sort_stream_and_merge(name, options, weight):
    metric, frame = configured(name, options), dirty_for(name)
    sorts = any(
        part in name for part in ("median", "quantile", "spearman", "auc", "gini", "d2_a", "d2_p")
    )
    if sorts or (options.get("power") == 1 and name == "d2_tweedie"):
        with pytest.raises(ValueError, match=f"{name} needs all of a segment's rows"):
            rm.accumulate(frame, "y", "pred", metrics=metric)
        return
    assert streams(frame.lazy().group_by("g").agg(metric("y", "pred", weight=weight)))
    arguments = {"by": "g", "weight": weight, "metrics": metric}
    parts = [rm.accumulate(frame.gather_every(3, i), "y", "pred", **arguments) for i in range(3)]
    assert_same(rm.finalize(rm.merge(parts)), rm.evaluate(frame, "y", "pred", **arguments))


@each_case
def test_values_lie_in_the_declared_range(name, options):
    metric = configured(name, options)
    values = per_group(dirty_for(name), metric("y", "pred", weight="w"))[name].drop_nulls()
    least, greatest = metric.range
    assert all(least <= value <= greatest for value in values if not math.isnan(value))


@each_case
def test_the_direction_prefers_a_better_model(name, options):
    metric = configured(name, options)
    low, high = (0.0, 1.0) if name in CLASSES else (1.0, 2.0)
    frame = pl.DataFrame({"y": [low, high] * 4, "other": 0.5})
    near = pl.col("y") * 0.98 + 0.011
    far = pl.lit(pl.Series([0.1, 0.9, 0.9, 0.2, 0.2, 0.9, 0.2, 0.9])) + low
    good, bad = (frame.select(metric("y", predicted)).item() for predicted in (near, far))
    if metric.direction is None:
        assert metric.family == "descriptive" or options.get("absolute") is False
    else:
        loss = {"minimize": float, "maximize": operator.neg, "zero": abs}[metric.direction]
        assert loss(good) < loss(bad)


@each_case
@pytest.mark.parametrize("factor", [1e-200, 1e200])
def test_scaling_the_weights_changes_only_sums(name, options, factor):
    if name in ("sse", "ssr", "sst") or (name, options) == ("aic", {"n_features": 1}):
        pytest.skip("it grows with the weights")
    metric = configured(name, options)
    frame = clean(90).with_columns(**({"y": "event", "pred": "chance"} if name in CLASSES else {}))
    frame = frame.with_columns(scaled=pl.col("w") * factor)
    for query in (
        lambda weight: frame.lazy().select(metric("y", "pred", weight=weight)),
        lambda weight: rm.evaluate(
            frame.lazy(), "y", "pred", weight=weight, metrics={"m": metric, "mae": "mae"}, ci=0.9
        ),
    ):
        assert_same(query("scaled").collect(), query("w").collect(), rel=1e-7)
