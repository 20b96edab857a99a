"""The shape of `evaluate`'s table, its rows, its totals and its refusals."""

import polars as pl
import polars.selectors as cs
import pytest

import polars_regmetrics as rm
from tests.oracle import expected
from tests.support import assert_same, clean, close_to, dirty, each_weighting

GAPS = pl.DataFrame(
    {
        "g": ["b", None, "a", "a", "a", "b"],
        "y": [1.0, 2, 3, None, 5, 9],
        "old": [2.0, 2, 1, 1, 9, 9],
        "new": [1.0, 4, 3, 1, None, 8],
    }
)


def test_rows_columns_and_order():
    table = rm.evaluate(GAPS, "y", ["old", "new"], by="g")
    assert table.columns == [
        "g",
        "model",
        "count",
        "n_missing",
        "mae",
        "rmse",
        "bias",
        "wape",
        "r2",
    ]
    assert table.dtypes[:4] == [pl.String, pl.String, pl.Int64, pl.Int64]
    assert table[:, :5].rows() == [
        ("a", "old", 1, 2, 2),
        ("a", "new", 1, 2, 0),
        ("b", "old", 2, 0, 0.5),
        ("b", "new", 2, 0, 0.5),
        (None, "old", 1, 0, 0),
        (None, "new", 1, 0, 2),
    ]


def test_each_model_on_its_own_rows():
    table = rm.evaluate(GAPS, "y", ["old", "new"], rows="each")
    assert table[:, :4].rows() == [("old", 5, 1, 1.4), ("new", 4, 2, 0.75)]


def test_a_zero_weight_is_neither_counted_nor_missing():
    table = rm.evaluate(GAPS, "y", "old", weight=pl.col("y") != 9)
    assert table["count", "n_missing"].row(0) == (4, 1)


@pytest.mark.parametrize(
    ("predicted", "models"),
    [
        ("old", None),
        (pl.col("old") * 2, None),
        (2.5, None),
        (["old"], ["old"]),
        (cs.by_name("old", "new"), ["old", "new"]),
        (pl.col("new", "old") + 1, ["new", "old"]),
        ({"mean": 4, "blend": (pl.col("old") + pl.col("new")) / 2}, ["mean", "blend"]),
    ],
)
def test_only_several_models_give_a_model_column(predicted, models):
    table = rm.evaluate(GAPS, "y", predicted)
    assert (table["model"].to_list() if "model" in table.columns else None) == models


def test_an_expression_that_aggregates_sees_its_segment():
    table = rm.evaluate(clean(), "y", pl.col("y").mean(), by="g", metrics="r2")
    assert table["r2"].to_list() == close_to([0] * 3)


def test_a_yardsticks_nulls_affect_only_its_metric():
    frame, skill = dirty(), rm.skill.with_options(baseline="other")
    table = rm.evaluate(frame, "y", "pred", by="g", metrics=["mae", skill])
    assert_same(
        table.drop("skill", "skill_count"), rm.evaluate(frame, "y", "pred", by="g", metrics="mae")
    )


def test_each_model_may_have_its_own_size():
    frame, sizes = clean(), {"other": 5, "pred": 1}
    table = rm.evaluate(frame, "y", ["pred", "other"], n_features=sizes)
    for name in ("adj_r2", "aic"):
        right = [
            expected(name, frame.with_columns(pred=m), n_features=sizes[m]) for m in table["model"]
        ]
        assert table[name].to_list() == close_to(right)


def test_the_summarys_list_and_odd_column_names():
    names = {"g": "model", "y": "^y$", "old": "input 1", "new": "*"}
    table = rm.evaluate(
        GAPS.rename(names), "^y$", "*", by="model", metrics=rm.SUMMARY, weight="input 1"
    )
    right = rm.evaluate(GAPS, "y", "new", by="g", metrics=rm.SUMMARY, weight="old")
    assert_same(table.rename({"model": "g"}), right)
    assert table.columns == ["model", "count", "n_missing", *rm.SUMMARY[1:]]


@each_weighting
@pytest.mark.parametrize("ci", [None, 0.9])
def test_totals_equal_the_tables_of_each_prefix(weight, ci):
    frame = clean().with_columns(h=pl.when(pl.col("h") == 1).then("h"))
    options = {"metrics": ["r2", "max_error", "median_ae"], "weight": weight, "ci": ci}
    table = rm.evaluate(frame, "y", ["pred", "other"], by=["g", "h"], totals=True, **options)
    assert table["level"].to_list() == [2, 2, 2, 2, 1, 1] * 3 + [0, 0]
    for level, dropped in enumerate((["g", "h"], ["h"], [])):
        right = rm.evaluate(frame, "y", ["pred", "other"], by=["g", "h"][:level], **options)
        assert_same(table.filter(level=level).drop("level", *dropped), right)


def test_a_lazy_frame_stays_unread():
    def fail(_):
        raise AssertionError("read")

    unread = clean().lazy().map_batches(fail)
    for table in (rm.evaluate, rm.calibration, rm.error_histogram, rm.cutpoints):
        assert isinstance(table(unread, "y", "pred", by="g", weight="w"), pl.LazyFrame)
    assert (
        rm.compare(unread, "y", "pred", baseline="other", cluster="day").collect_schema()["q_value"]
        == pl.Float64
    )
    bounded = rm.evaluate(
        unread, "y", "pred", metrics=["r2", "median_ae"], ci=0.9, totals=True, by="g"
    )
    assert bounded.collect_schema()["median_ae_lower"] == pl.Float64


@each_weighting
def test_no_rows(weight):
    options = {"weight": weight, "metrics": ["r2", "median_ae"], "ci": 0.9}
    assert rm.evaluate(clean().clear(), "y", ["pred", "other"], by="g", **options).is_empty()
    table = rm.evaluate(clean().clear(), "y", "pred", by="g", totals=True, **options)
    assert table.rows() == [(None, 0, 0, 0, *[None] * 6)]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"predicted": "nwe"}, "predicted column 'nwe' is not in the data; did you mean 'new'"),
        ({"by": pl.col("G").str.len_chars()}, "by column 'G' is not in the data; did you mean 'g'"),
        ({"weight": "g"}, "weight column 'g' is String, not a number"),
        ({"actual": cs.numeric()}, "actual must be one column"),
        ({"predicted": cs.starts_with("z")}, "predicted matches no column"),
        ({"predicted": GAPS["old"]}, "not the predictions themselves"),
        ({"by": 3}, "by takes column names"),
        ({"predicted": []}, "predicted is empty"),
        ({"predicted": ["old", "old"]}, "'old' would appear twice"),
        ({"metrics": ["rsme"]}, "unknown metric 'rsme'; did you mean 'rmse'"),
        ({"metrics": [len]}, "@rm.metric"),
        ({"metrics": ["mape", rm.mape.with_options(percent=True)]}, "'mape' would appear twice"),
        ({"metrics": {"g": "mae"}, "by": "g"}, "'g' would appear twice"),
        ({"metrics": ["aic"]}, "aic needs n_features"),
        ({"metrics": ["within"]}, r"with_options\(tolerance="),
        ({"n_features": {"old": 1}}, "no size for model 'new'"),
        ({"n_features": 1, "rows": "each"}, "aic compares models only on equal rows"),
        ({"rows": "all"}, "rows must be one of"),
        ({"ci": 95}, "ci must be a number strictly between 0 and 1"),
        ({"cluster": "g"}, "pass ci"),
        ({"data": {"y": [1]}}, "data must be a Polars or pandas frame"),
    ],
)
def test_refusals(options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        rm.evaluate(**{"data": GAPS.lazy(), "actual": "y", "predicted": ["old", "new"]} | options)


def test_a_null_key_gets_its_median_and_its_interval():
    frame = clean().with_columns(pl.col("g").replace("c", None))
    options = {"by": "g", "metrics": ["median_ae", "mae"], "ci": 0.9}
    found, right = (rm.evaluate(data, "y", "pred", **options) for data in (frame, clean()))
    assert_same(found.drop("g"), right.drop("g"))


LAGGED = pl.col("y").shift()


@pytest.mark.parametrize(
    "naive",
    [
        LAGGED.over("h"),
        LAGGED.over("h", "g").fill_null(0) * 2,
        LAGGED.over("h", order_by="w", descending=True),
        LAGGED.over(order_by=["day", "w"]),
        LAGGED.over(cs.string()),
        cs.by_name("y").shift().over("h"),
        pl.col("y").map_batches(lambda y: y.shift(), pl.Float64).over("h"),
        pl.concat_list(LAGGED.over("h")).list.eval(pl.element() + 1).list.first(),
    ],
)
def test_an_input_with_its_own_window_sees_the_whole_frame(naive):
    found = rm.evaluate(clean(), "y", {"m": naive}, by="day", totals=True)
    right = rm.evaluate(clean().with_columns(m=naive), "y", ["m"], by="day", totals=True)
    assert_same(found, right)


@each_weighting
def test_a_frame_that_is_large_enough_to_stream_gives_the_same_table(weight):
    options = {"by": "g", "weight": weight, "metrics": ["mae", "r2", "mape"]}
    small = rm.evaluate(dirty(), "y", "pred", **options)
    large = rm.evaluate(pl.concat([dirty()] * 100), "y", "pred", **options)
    assert_same(large, small.with_columns(pl.col("count", "n_missing") * 100))


def test_a_metric_may_be_named_like_a_private_column():
    names = ["key 0", "level", "sum0", "output 0", "model index"]
    table = rm.evaluate(GAPS, "y", ["old"], by="g", metrics=dict.fromkeys(names, "mae"))
    assert table.row(0) == ("a", "old", 2, 1, *[3] * 5)
