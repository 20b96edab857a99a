"""`weak_segments`, `worst_rows` and `report`."""

import polars as pl

import polars_regmetrics as rm
from tests.combinations.registry import covers
from tests.combinations.truth import assert_rows, complete, counted, score, segments


@covers("weak_segments")
def weak_segments(case):
    """The model is far off where `kind` has its first value."""
    is_weak = pl.col("kind") == case.frame["kind"].first() if case.frame.height else pl.lit(False)
    frame = pl.concat([case.frame] * 10).with_columns(x=pl.col("x") + pl.int_range(pl.len()))
    frame = frame.with_columns(pred=pl.col("pred").cast(pl.Float64) + 50 * is_weak.fill_null(False))
    data = case.as_source(frame)
    table = case.collected(rm.weak_segments(data, "y", "pred", ["kind", "x"], weight=case.weight))
    weak = frame.filter(is_weak).cast({"y": pl.Float64, "w": pl.Float64})
    rows = weak.with_columns(w=pl.col("w") if case.weight else 1.0).to_dicts()
    right = [{"count": score("count", rows), "value": score("rmse", rows)}]
    assert_rows(table.head(1), right if case.size == "many_rows" else [])


@covers("worst_rows")
def worst_rows(case):
    table = case.collected(rm.worst_rows(case.data, "y", "pred", 2, by=case.by))
    right = [
        labels | {"error": size}
        for labels, rows in segments(case)
        for size in sorted(
            (abs(r["pred"] - r["y"]) for r in rows if None not in (r["y"], r["pred"])), reverse=True
        )[:2]
    ]
    assert_rows(table.with_columns(pl.col("error").abs()), right)


@covers("report")
def report(case):
    found = rm.report(case.data, "y", "pred", baseline="other", **case.options)
    ((_, rows),) = segments(case, by=[])
    rmse = score("rmse", complete(rows, "other"))
    start = f"On {len(counted(rows, 'y', 'pred', 'other'))} rows, the rmse of pred is "
    assert found.answer[0].startswith(start + ("null" if rmse is None else f"{rmse:.3g}"))
    assert ("The gate passed" in found.to_markdown()) == found.gate.passed
