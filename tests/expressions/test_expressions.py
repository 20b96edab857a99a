"""The contract of the expressions: names, types, accuracy, plans and errors."""

import datetime
import inspect
import math
import pickle
import pydoc
from decimal import Decimal

import numpy as np
import polars as pl
import polars.selectors as cs
import pytest

import polars_regmetrics as rm
from tests.oracle import expected
from tests.support import assert_same, clean, close_to, dirty, each_weighting, streams

Y = pl.col("y")
SMALL = pl.DataFrame({"y": [3.0, -0.5, 2, 7], "pred": [2.5, 0, 2, 8]})


def test_the_textbook_values():
    right = {
        "r2": 0.9486081370449679,
        "explained_variance": 0.9571734475374732,
        "mse": 0.375,
        "rmse": 0.6123724356957945,
        "mae": 0.5,
        "mape": 0.3273809523809524,
    }
    found = SMALL.select(Y.reg.summary("pred", metrics=list(right))).item()
    assert found == pytest.approx(right, rel=1e-15)
    assert SMALL.select(Y.reg.mape("pred", percent=True)).item() == close_to(32.73809523809524)


@each_weighting
def test_a_summary_is_its_metrics_and_streams(weight):
    frame, sized = dirty(), ["adj_r2", "aic", "aicc", "bic"]
    summary = Y.reg.summary("pred", weight=weight, n_features=1)
    apart = [getattr(rm, name)("y", "pred", weight=weight) for name in rm.SUMMARY]
    apart += [getattr(rm, name)("y", "pred", weight=weight, n_features=1) for name in sized]
    query = frame.lazy().group_by("g").agg(summary)
    assert streams(query)
    assert_same(
        query.unnest("summary").sort("g").collect(), frame.group_by("g").agg(apart).sort("g")
    )


def test_a_summary_of_several_predictions_is_one_struct():
    frame, metrics = (
        clean(),
        {"n": "count", "d2": "d2_pinball", "pct": rm.mape.with_options(percent=True)},
    )
    both = frame.select(Y.reg.summary(cs.by_name("pred", "other"), metrics=metrics)).item()
    for model in ("pred", "other"):
        alone = frame.select(Y.reg.summary(model, metrics=metrics)).item()
        assert [both[f"{model}_{name}"] for name in metrics] == close_to(list(alone.values()))


@pytest.mark.parametrize(
    "dtype",
    [
        *(pl.Int8, pl.Int16, pl.Int32, pl.Int64, pl.Int128, pl.UInt8, pl.UInt16, pl.UInt32),
        *(pl.UInt64, pl.Float16, pl.Float32, pl.Decimal(12, 3), pl.Boolean),
    ],
    ids=str,
)
def test_every_numeric_type_is_computed_in_float64(dtype):
    frame = pl.DataFrame({"y": [0, 120, 3, 0], "pred": [127, 1, 0, 0], "w": [100, 100, 1, 7]}).cast(
        dtype
    )
    found = frame.select(Y.reg.summary("pred", weight="w")).item()
    right = [expected(name, frame.cast(pl.Float64), "w") for name in found]
    assert list(found.values()) == close_to(right)


def test_a_column_of_nulls_has_no_rows():
    frame = pl.DataFrame({"y": [1.0, 2.0], "pred": [None, None]})
    assert frame.select(Y.reg.count("pred"), Y.reg.sse("pred")).row(0) == (0, None)


@pytest.mark.parametrize(
    "column",
    [
        pl.Series(["1", "2"]),
        pl.Series(["1", "2"], dtype=pl.Categorical),
        pl.Series(["1", "2"], dtype=pl.Enum(["1", "2"])),
        pl.Series([b"1", b"2"]),
        pl.Series([datetime.date(2020, 1, 1)] * 2),
        pl.Series([datetime.datetime(2020, 1, 1)] * 2),
        pl.Series([datetime.timedelta(1)] * 2),
        pl.Series([[1], [2]]),
        pl.Series([{"a": 1}] * 2),
    ],
    ids=lambda column: str(column.dtype),
)
def test_other_types_are_refused_by_name(column):
    frame = SMALL.head(2).with_columns(odd=column)
    for metric in (
        rm.mae("odd", "pred"),
        rm.count("y", "odd"),
        rm.r2("y", "pred", weight="odd"),
        rm.mase("y", "pred", scale="odd"),
        rm.summary("y", pl.col("pred", "odd")),
    ):
        with pytest.raises(pl.exceptions.PolarsError, match=r'(?s)col\("odd"\).*cast it first'):
            frame.select(metric)


def test_numbers_are_constants():
    found = SMALL.select(
        a=Y.reg.r2(2.875),
        b=Y.reg.sse("pred", weight=2),
        c=rm.sse(1, Decimal(3)),
        d=rm.actual_mean(5, "pred"),
    )
    assert list(found.row(0)) == close_to([0, 3, 16, 5])


def test_the_model_size_may_be_a_column():
    sizes = {1: [1] * 4, 2: [1, 1, 2, 1], 3: [-1] * 4, 4: [1, 1, 1, None]}
    frame = pl.concat(SMALL.with_columns(g=g, k=pl.Series(k)) for g, k in sizes.items())
    for name in ("adj_r2", "aic"):
        right = [expected(name, rows, n_features=1) for rows in (SMALL, SMALL.head(3))]
        right[1:1] = [math.nan, math.nan]
        metric = getattr(rm, name)("y", "pred", n_features="k")
        assert frame.group_by("g").agg(metric).sort("g")[name].to_list() == close_to(right)
        assert rm.evaluate(frame, "y", "pred", by="g", n_features="k")[name].to_list() == close_to(
            right
        )


def test_an_infinite_prediction_has_an_infinite_error():
    frame = pl.DataFrame({"y": [1.0, 2, 3], "pred": [math.inf, -math.inf, 3], "w": [1, 2, 3]})
    names = ["sse", "mse", "rmse", "mae", "mape", "max_error", "huber", "log_cosh", "pinball", "r2"]
    for weight in (None, "w"):
        summary = frame.select(Y.reg.summary("pred", metrics=names, weight=weight)).item()
        table = rm.evaluate(frame, "y", "pred", metrics=names, weight=weight)
        assert list(summary.values()) == list(table[names].row(0)) == [math.inf] * 9 + [-math.inf]


def test_sorting_does_not_hide_the_nan_of_two_infinities():
    frame = pl.DataFrame({"y": [1.0, 2, math.inf], "pred": [2.0, 2, math.inf], "w": 1})
    found = frame.select(a=Y.reg.median_ae("pred"), b=Y.reg.median_ae("pred", weight="w"))
    assert list(found.row(0)) == close_to([math.nan] * 2)


@pytest.mark.parametrize("offset", [1e6, 1e9])
@each_weighting
def test_a_large_offset_keeps_its_digits(offset, weight):
    frame = clean(200).with_columns(pl.col("y", "pred") + offset)
    frame = pl.DataFrame(
        [c[:cut].append(c[cut:]) for cut, c in zip(range(9, 99, 10), frame, strict=True)]
    )
    for name in ("r2", "sst", "ssr", "pearson_r", "ccc", "poisson_deviance", "gamma_deviance"):
        right = close_to(expected(name, frame, weight), rel=offset * 1e-15, abs=0)
        metric = getattr(rm, name)("y", "pred", weight=weight)
        assert frame.select(metric).item() == right
        assert frame.lazy().group_by(pl.lit(1)).agg(metric).collect()[name].item() == right
        assert rm.evaluate(frame, "y", "pred", weight=weight, metrics=name)[name].item() == right


def test_dominant_weights_give_the_right_variance_or_nan_and_tables_the_right_one():
    rng, groups = np.random.default_rng(0), []
    for g in range(150):
        n = rng.integers(3, 9)
        y, w = 10.0 ** rng.choice([0, 4, 9]) + rng.normal(size=n), np.exp(rng.uniform(0, 30, n))
        if g % 5 == 0:  # two heavy rows that agree
            y[1], w[:2] = y[0], (1e21, 1e18) * rng.uniform(1, 2, 2)
        groups.append(pl.DataFrame({"g": g, "y": y, "pred": 0.0, "w": w}))
    frame, right = pl.concat(groups), [expected("sst", group, "w") for group in groups]
    found = frame.lazy().group_by("g").agg(Y.reg.sst("pred", weight="w")).sort("g").collect()["sst"]
    assert 20 < found.is_nan().sum() < 130
    assert all(
        math.isnan(a) or a == close_to(b, rel=1e-3) for a, b in zip(found, right, strict=True)
    )
    for data in (frame, frame.lazy()):
        table = rm.evaluate(data, "y", "pred", by="g", weight="w", metrics="sst").lazy().collect()
        assert table["sst"].to_list() == close_to(right, rel=1e-4)
    queries = [rm.evaluate(g.lazy(), "y", "pred", weight="w", metrics="sst") for g in groups[:30]]
    alone = [query.collect()["sst"].item() for query in queries]
    assert alone == close_to(right[:30], rel=1e-12)


@each_weighting
def test_rolling_squares_recover_from_huge_errors(weight):
    rng = np.random.default_rng(0)
    errors = rng.normal(size=400)
    errors[[5, 7, 8]] = 1e9 * rng.uniform(0.5, 2, 3)
    errors[300:] = 0
    frame = pl.DataFrame({"y": 0.0, "pred": errors, "w": rng.uniform(1, 2, 400)}).with_row_index()
    for size in (10, 20, 50):
        metrics = Y.reg.summary("pred", metrics=["mse", "sse", "wape"], weight=weight)
        found = frame.rolling("index", period=f"{size}i").agg(metrics).unnest("summary")
        right = [expected("mse", frame[i - size + 1 : i + 1], weight) for i in range(70, 290, 20)]
        assert found["mse"][70:290:20].to_list() == close_to(right, rel=1e-6)
        assert found["sse", "wape"].row(-1) == (0, 0)


def test_equal_fractional_weights_give_the_ordinary_median_of_many_rows():
    frame = pl.select(y=pl.int_range(1_000_000), w=0.1)
    assert frame.select(Y.reg.median_ae(0, weight="w")).item() == 499_999.5
    assert frame.head(100).select(Y.reg.error_quantile(0, quantile=0.07)).item() == 6.5


def test_log_cosh_neither_overflows_nor_rounds_to_zero():
    for error in (1e6, 41, 0.041, 0.039, 1e-9):
        frame = pl.DataFrame({"y": 0.0, "pred": [float(error)]})
        assert frame.select(Y.reg.log_cosh("pred")).item() == close_to(
            expected("log_cosh", frame), 1e-12, 0
        )


def test_only_the_columns_in_use_are_read(tmp_path):
    clean().write_parquet(tmp_path / "rows.parquet")
    rows = pl.scan_parquet(tmp_path / "rows.parquet")
    table = rm.evaluate(rows, "y", "pred", by="g", weight="w")
    for query in (rows.group_by("g").agg(Y.reg.summary("pred", weight="w")), table):
        assert "PROJECT 4/9 COLUMNS" in query.explain()
    assert streams(rm.evaluate(rows, "y", ["pred", "other"], by="g"))


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("pinball", {"quantile": 1.5}),
        ("d2_pinball", {"quantile": -0.1}),
        ("error_quantile", {"quantile": math.nan}),
        ("huber", {"delta": 0}),
        ("within", {"tolerance": -1}),
        ("tweedie_deviance", {"power": 0.5}),
        ("f1", {"cutpoint": "high"}),
        ("mape", {"percent": "no"}),
        ("adj_r2", {"n_features": -1}),
        ("adj_r2", {"n_features": 1.5}),
        ("aic", {"convention": "sas", "n_features": 1}),
    ],
)
def test_a_bad_option_is_refused_when_the_expression_is_built(name, options):
    with pytest.raises(ValueError, match=f"{next(iter(options))} must be"):
        getattr(Y.reg, name)("pred", **options)


def test_mistakes_in_a_call_get_advice():
    with pytest.raises(TypeError, match="did you mean 'percent'"):
        Y.reg.mape("pred", precent=True)
    with pytest.raises(TypeError, match="needs the option tolerance"):
        Y.reg.within("pred")
    with pytest.raises(ValueError, match="aic needs n_features"):
        Y.reg.aic("pred")
    with pytest.raises(TypeError, match=r"pl\.col\('a', 'b'\)"):
        Y.reg.mae(["a", "b"])
    with pytest.raises(AttributeError, match="did you mean 'rmse'"):
        Y.reg.rsme("pred")


def test_help_shows_each_metrics_own_signature_and_example():
    text = pydoc.render_doc(Y.reg.huber, renderer=pydoc.plaintext)
    assert "huber(predicted" in "".join(text.split())
    assert "delta: float = 1.0" in text
    assert '>>> df.select(pl.col("y").reg.huber("pred"))' in text
    assert list(inspect.signature(rm.huber).parameters) == [
        "actual",
        "predicted",
        "weight",
        "sample_weight",
        "delta",
    ]


def test_a_configured_metric_can_be_pickled():
    metric = pickle.loads(pickle.dumps(rm.mape.with_options(percent=True)))
    assert SMALL.select(metric("y", "pred")).item() == close_to(32.73809523809524)


def test_an_infinite_weight_is_invalid():
    assert math.isnan(SMALL.select(Y.reg.median_ae("pred", weight=math.inf)).item())


def test_an_input_may_be_any_expression():
    frame = clean()
    blend = pl.mean_horizontal(cs.by_name("pred", "other"))
    called = pl.col("pred").map_batches(lambda column: column, pl.Float64, is_elementwise=True)
    chosen = pl.when(pl.col("g").is_in(["a"])).then("pred").otherwise("other")
    for predicted in (blend, 2 * blend.abs(), called, chosen, pl.lit(frame["other"])):
        stored = frame.with_columns(stored=predicted)
        for metric in (rm.r2, rm.d2_pinball):
            assert_same(frame.select(metric(Y, predicted)), stored.select(metric(Y, "stored")))
        assert_same(
            rm.evaluate(frame, "y", predicted, by="g"), rm.evaluate(stored, "y", "stored", by="g")
        )


@each_weighting
def test_a_plain_bias_explains_all_the_variance(weight):
    metric = Y.reg.explained_variance(Y + 0.1, weight=weight)
    assert clean().group_by("g").agg(metric)["explained_variance"].to_list() == [1, 1, 1]


@pytest.mark.parametrize("seed", range(8))
def test_weights_chunked_unlike_the_actual_keep_the_digits(seed):
    frame = clean(3000, seed).select(pl.col("y") + 1e9, "w")
    y, w = frame["y"], frame["w"]
    right = np.cov(y - 1e9, aweights=w, ddof=0) * w.sum()
    for columns in ([y[:77].append(y[77:]), w], [y, w[:1001].append(w[1001:])]):
        for engine in ("in-memory", "streaming"):
            query = pl.DataFrame(columns).lazy().select(Y.reg.sst(0, weight="w"))
            assert query.collect(engine=engine).item() == close_to(float(right), rel=1e-6)


@each_weighting
@pytest.mark.parametrize("size", [1e-30, 1, -1e30])
def test_an_actual_that_is_constant_but_for_rounding_explains_nothing(size, weight):
    frame = pl.DataFrame({"y": [0.3, 0.1 + 0.2, 0.3], "pred": [0.2, 0.4, 0.3], "w": [1, 2, 3]})
    frame = frame.with_columns(pl.col("y", "pred") * size, g=pl.int_range(3))
    names = ["r2", "explained_variance", "pearson_r", "spearman_r", "ccc", "d2_pinball", "sst"]
    options, right = {"metrics": names, "weight": weight}, (*[None] * 6, 0)
    assert tuple(frame.select(Y.reg.summary("pred", **options)).item().values()) == right
    assert rm.evaluate(frame, "y", "pred", **options)[names].row(0) == right
    assert rm.evaluate(frame, "y", "pred", by="g", totals=True, **options)[names].row(-1) == right


@pytest.mark.parametrize("size", [1e-150, 1e150])
def test_the_range_in_which_squares_hold(size):
    frame = SMALL * size
    for found in (
        frame.select(Y.reg.rmse("pred"), Y.reg.r2("pred")),
        rm.evaluate(frame, "y", "pred")["rmse", "r2"],
    ):
        assert list(found.row(0)) == close_to([0.375**0.5 * size, expected("r2", SMALL)], abs=0)


def test_selectors_are_paired_only_with_themselves():
    frame = pl.DataFrame({"b_hat": 7.0, "a": [1.0, 3], "a_hat": 1.0, "b": [5.0, 9]})
    actuals = cs.matches("^[ab]$")
    for paired in (
        actuals.reg.mae(cs.ends_with("_hat")),
        rm.skill("a", actuals, baseline=cs.ends_with("_hat")),
        rm.summary("a", actuals, weight=cs.ends_with("_hat")),
    ):
        with pytest.raises(ValueError, match="pair 'a' with 'b_hat'"):
            frame.select(paired)
    assert frame.select(actuals.reg.mae(actuals.shift())).to_dicts() == [{"a_mae": 2, "b_mae": 4}]


def test_an_expression_of_several_columns_can_be_serialized():
    both = Y.reg.r2(pl.col("pred", "other"))
    assert_same(clean().select(pickle.loads(pickle.dumps(both))), clean().select(both))
    assert streams(clean().lazy().group_by("g").agg(both))


@pytest.mark.parametrize("name", ["mae", "r2", "median_ae", "d2_absolute_error", "count"])
def test_metrics_work_on_elements(name):
    frame, value = clean().with_columns(pred=6.0), getattr(pl.element().reg, name)(6)
    right = close_to([expected(name, part) for part in frame.sort("g").partition_by("g")])
    wide = frame.sort("g").pivot("g", index="pred", values="y", aggregate_function=value)
    assert list(wide.row(0)[1:]) == right
    assert frame.group_by("g").agg(Y).sort("g").select(Y.list.agg(value))["y"].to_list() == right
    with pytest.raises(pl.exceptions.PolarsError, match="cast it first"):
        frame.pivot("h", index="pred", values="g", aggregate_function=value)


def test_counts_are_summed_in_64_bits():
    rows = clean().lazy()
    for query in (rows.select(Y.reg.count("pred")), rm.evaluate(rows, "y", "pred", weight="w")):
        plan = query.explain()
        assert "cast(Int64).sum()" in plan
        assert ".count()" not in plan
