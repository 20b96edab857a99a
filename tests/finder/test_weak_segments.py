"""Finding weak segments, and the worst rows."""

import importlib
import math
from datetime import date, datetime, time, timedelta
from decimal import Decimal

import duckdb
import numpy as np
import polars as pl
import pytest

import polars_regmetrics as rm
from tests.support import assert_same, close_to

N = 20_000
REGION = (pl.col("a") > 0.8) & pl.col("kind").is_in(["b", "e"])


def rows(region=REGION, factor=3, seed=0, n=N, **columns):
    rng = np.random.default_rng(seed)
    y, old, new = rng.normal(size=(3, n))
    frame = pl.DataFrame(
        {"a": rng.random(n), "b": rng.normal(size=n), "kind": rng.choice([*"abcdefgh"], n)}
    )
    frame = frame.with_columns(**columns, y=9 + 3 * y, w=rng.uniform(0.5, 2, n))
    scale = 1 + (factor - 1) * region.fill_null(False)
    return frame.with_columns(old=pl.col("y") + pl.lit(old), new=pl.col("y") + pl.lit(new) * scale)


def overlap(frame, rule, region):
    found, region = pl.sql_expr(rule).fill_null(False), region.fill_null(False)
    return frame.select((found & region).sum() / (found | region).sum()).item()


@rm.metric(direction="maximize", range=(0, 1))
def near(s):
    return s.mean(s.error.abs() < 1)


@pytest.mark.parametrize("metric", ["mae", "rmse", "wape", "r2", "max_error", near])
@pytest.mark.parametrize("options", [{}, {"baseline": "old", "weight": "w"}])
def test_a_planted_region_is_the_one_finding(metric, options):
    frame = rows()
    (found,) = rm.weak_segments(
        frame, "y", "new", ["a", "b", "kind"], metric=metric, **options
    ).to_dicts()
    assert overlap(frame, found["rule"], REGION) > 0.9
    inside = pl.sql_expr(found["rule"])
    other = (frame.filter(inside), "old") if options else (frame.remove(inside), "new")
    value, reference = (
        rm.evaluate(part, "y", model, metrics={"m": metric}, weight=options.get("weight"))
        for part, model in ((frame.filter(inside), "new"), other)
    )
    assert [found[name] for name in ("count", "share", "value", "reference_value")] == close_to(
        [value["count"].item(), value["count"].item() / N, value["m"].item(), reference["m"].item()]
    )
    assert metric == "max_error" or found["lower"] <= found["difference"] <= found["upper"]


def test_bias_is_found_on_both_sides():
    shift = (pl.col("kind") == "a").cast(pl.Float64) - (pl.col("kind") == "b").cast(pl.Float64) / 2
    found = rm.weak_segments(
        rows(factor=1).with_columns(pl.col("new") + shift),
        "y",
        "new",
        metric="bias",
        features=["a", "kind"],
    )
    assert found["rule"].to_list()[:2] == ["\"kind\" = 'a'", "\"kind\" = 'b'"]


def test_three_conditions_and_two_regions():
    region = (pl.col("a") > 0.5) & (pl.col("b") < 0) & (pl.col("kind") == "c")
    frame = rows(region | (pl.col("a") < 0.02))
    first, second = rm.weak_segments(frame.drop("old"), "y", "new", depth=3)["rule"]
    assert min(overlap(frame, first, region), overlap(frame, second, pl.col("a") < 0.02)) > 0.85


STEP = pl.int_range(N) * 7919 % 100
NAME = 'it\'s "x".*'


@pytest.mark.parametrize(
    "values",
    [
        [f'o\'k "{i}"\\' for i in range(100)],
        [i >= 90 for i in range(100)],
        [None if i >= 90 else i for i in range(100)],
        [math.nan if i >= 95 else i / 7 for i in range(100)],
        pl.Series([i / 10 for i in range(100)], dtype=pl.Float32),
        [Decimal(i) / 8 for i in range(100)],
        [-1e-9 * (100 - i) for i in range(100)],
        [date(2026, 1, 1) + timedelta(i) for i in range(100)],
        [datetime(2026, 1, 1, 0, 0, 1, 5) + timedelta(hours=i) for i in range(100)],
        pl.Series(
            [datetime(2026, 1, 1) + timedelta(hours=i) for i in range(100)]
        ).dt.replace_time_zone("Asia/Kolkata"),
        [timedelta(hours=i - 30) for i in range(100)],
        [time(i // 5, i % 5) for i in range(100)],
    ],
    ids=lambda values: str(pl.Series(values).dtype),
)
def test_a_rule_runs_in_polars_and_duckdb(values):
    values = pl.Series(values)
    region = (97 if values.dtype == pl.String else 90) <= STEP
    frame = rows(region, **{NAME: pl.lit(values).gather(STEP)})
    found = rm.weak_segments(frame, "y", "new", [NAME]).row(0, named=True)
    assert overlap(frame, found["rule"], region) > 0.85
    assert frame.filter(pl.sql_expr(found["rule"])).height == found["count"]
    with duckdb.connect() as connection:
        connection.register("given", frame.to_arrow())
        connection.execute("create table own as select * from given")
        assert connection.sql(f"select count(*) from own where {found['rule']}").fetchall() == [
            (found["count"],)
        ]


def test_row_order_identifiers_and_many_levels():
    number = pl.int_range(N)
    frame = rows(
        row=number,
        name=number.cast(pl.String),
        shop=(number % 5000).cast(pl.String),
        tags=pl.lit([1]),
    )
    frame = frame.sort(pl.col("new") - pl.col("y")).with_columns(row=number).drop("old")
    found = rm.weak_segments(frame, "y", "new")
    assert found.height == 1
    assert_same(rm.weak_segments(frame.sample(fraction=1, shuffle=True, seed=1), "y", "new"), found)


@pytest.mark.parametrize("kind", ["skewed", "clustered", "discrete"])
def test_noise_gives_next_to_nothing(kind):
    hits = 0
    for seed in range(10):
        rng, frame, options = (
            np.random.default_rng([seed, 1]),
            rows(factor=1, seed=seed, n=3000),
            {},
        )
        if kind == "skewed":
            frame = frame.with_columns(new=pl.col("y") + pl.lit(rng.lognormal(0, 1.5, 3000)))
        elif kind == "clustered":
            shop, options = rng.integers(0, 60, 3000), {"cluster": "shop"}
            error = pl.lit(rng.lognormal(0, 1, 60)[shop])
            frame = frame.with_columns(
                pl.col("a", "kind").gather(shop), shop=shop, new=pl.col("y") + error
            )
        else:
            frame = frame.with_columns(a=pl.col("a") > 0.5, y=pl.col("y") > 12, new=0.2)
        hits += rm.weak_segments(frame, "y", "new", ["a", "kind"], **options).height > 0
    assert hits <= 1


def test_a_model_that_is_worse_everywhere():
    assert rm.weak_segments(rows(pl.lit(True)), "y", "new", baseline="old")["rule"].to_list() == [
        "TRUE"
    ]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"metric": "median_ae"}, "merges"),
        ({"metric": "poisson_deviance"}, "NaN or an infinity"),
        ({"depth": 4}, "depth"),
        ({"features": [pl.col("a") * 2]}, "only columns"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(ValueError, match=message):
        rm.weak_segments(rows(), "y", "new", **options)


def test_the_worst_rows(monkeypatch):
    monkeypatch.setattr("polars_regmetrics.tables.worst_rows._BATCH_ROWS", 700)
    frame = rows(n=3000).with_columns(error=1)
    size = (pl.col("new") - pl.col("y")).abs()
    found = rm.worst_rows(frame.lazy(), "y", "new", 3, by="kind", baseline="old").collect()
    right = frame.sort(size - (pl.col("old") - pl.col("y")).abs(), descending=True)
    assert_same(
        found.select(frame.columns),
        right.group_by("kind").head(3).select(frame.columns).sort("kind", maintain_order=True),
    )
    assert found.columns[-3:] == ["error_", "baseline_error", "loss"]
    dirty = pl.DataFrame({"y": [1, 1, 1, None], "p": [0, -9, math.nan, 1]}, strict=False)
    assert rm.worst_rows(dirty, "y", "p")["error"].to_list() == close_to([math.nan, -10, -1])


def test_a_weak_level_is_not_cut_down_to_its_worst_part():
    rng = np.random.default_rng(0)
    size, kind = rng.random(20_000), rng.integers(0, 30, 20_000)
    scale = 1 + (kind == 7) * np.where(size > 0.6, 8, 3)
    frame = pl.DataFrame({"size": size, "kind": kind.astype(str), "y": 0.0})
    found = rm.weak_segments(frame.with_columns(p=rng.normal(0, scale)), "y", "p")
    assert found["rule"][0] == "\"kind\" = '7'"


@pytest.mark.parametrize("role", ["cluster", "time"])
def test_too_few_units_are_no_all_clear(role):
    frame = pl.select(x=pl.int_range(1000) % 41, y=0.0).with_columns(p="x", unit=pl.col("x") % 5)
    with pytest.raises(ValueError, match=f"{role} has too few values"):
        rm.weak_segments(frame, "y", "p", "x", **{role: "unit"})


def test_a_large_segment_may_do_more_harm_than_a_worse_one():
    rng = np.random.default_rng(0)
    a, b = rng.integers(0, 4, 40_000), rng.integers(0, 60, 40_000)
    error = 1 + (a == 1) + 5 * (b == 7) + rng.normal(0, 0.1, 40_000)
    frame = pl.DataFrame({"a": a.astype(str), "b": b.astype(str), "y": 0.0, "p": error})
    assert rm.weak_segments(frame, "y", "p")["rule"].to_list() == ["\"a\" = '1'", "\"b\" = '7'"]


def test_a_slope_is_one_finding():
    rng = np.random.default_rng(0)
    x = rng.random(40_000)
    frame = pl.DataFrame({"x": x, "y": 0.0, "p": 1 + 5 * x**3 + rng.normal(0, 0.1, len(x))})
    assert rm.weak_segments(frame, "y", "p").height == 1


def test_a_cluster_lies_in_one_half(monkeypatch):
    module, seen = importlib.import_module("polars_regmetrics.finder.findings"), []
    halves = module.halves
    monkeypatch.setattr(module, "halves", lambda *args: seen.extend(halves(*args)) or seen)
    i = pl.int_range(2000)
    frame = pl.select(x=i % 7, y=0.0, p=i % 11, shop=i % 50)
    rm.weak_segments(frame, "y", "p", "x", cluster="shop")
    assert sum(len(set(half.clusters)) for half in seen) == 50
