"""Comparisons against independent references, and the reasons for giving no verdict."""

import math

import numpy as np
import polars as pl
import pytest
import scipy.optimize
import scipy.stats
import statsmodels.api as sm
from statsmodels.stats.multitest import multipletests

import polars_regmetrics as rm
from tests.oracle import expected
from tests.support import assert_same, clean, close_to


def cautious(t, skew):
    """The smaller in size of t and Hall's transformation of it."""
    return max(0, min(abs(t), np.sign(t) * (t + skew * t**2 / 3 + skew**2 * t**3 / 27 + skew / 6)))


def reference(estimate, error, skew, degrees, alpha):
    """The p-value, and the interval found by searching for where it equals alpha."""

    def p(value):
        return 2 * scipy.stats.t.sf(cautious((estimate - value) / error, skew), degrees)

    ends = [
        scipy.optimize.brentq(
            lambda v: p(v) - alpha, estimate, estimate + side * 50 * error, xtol=1e-14
        )
        for side in (-1, 1)
    ]
    return [p(0), *ends]


def one(frame, predicted="pred", baseline="other", metrics="mae", **options):
    table = rm.compare(frame, "y", predicted, baseline=baseline, metrics=metrics, **options)
    return table.row(0, named=True)


def p_and_bounds(row):
    return [row["p_value"], row["lower"], row["upper"]]


@pytest.mark.parametrize(("name", "loss"), [("mae", np.abs), ("mse", np.square)])
def test_comparisons_are_cautious_paired_t_tests_adjusted_for_their_number(name, loss):
    frame = clean(900).with_columns(pl.col("day") // 2, other=pl.col("other") * 0.92)
    table = rm.compare(frame, "y", ["pred"], baseline="other", by="day", metrics=name, totals=True)
    segments, total = table[:-1], table[-1]
    rejected, q, *_ = multipletests(segments["p_value"], method="fdr_bh")
    assert 0 < rejected.sum() < 10
    for row in segments.iter_rows(named=True):
        y, new, old = frame.filter(day=row["day"])["y", "pred", "other"].to_numpy().T
        gaps, n = loss(new - y) - loss(old - y), len(y)
        skew, alpha = scipy.stats.skew(gaps) / n**0.5, 0.05 * rejected.mean()
        right = reference(gaps.mean(), scipy.stats.sem(gaps), skew, n - 1, alpha)
        if abs(skew) < 0.3:  # beyond, the cubic is held at its turn
            assert p_and_bounds(row) == close_to(right, rel=1e-8)
        assert row["p_value"] >= scipy.stats.ttest_1samp(gaps, 0).pvalue * (1 - 1e-9)
        assert row["relative_difference"] == close_to(gaps.mean() / loss(old - y).mean())
    assert segments["q_value"].to_list() == close_to(list(q))
    assert segments["verdict"].to_list() == ["better" if r else "unclear" for r in rejected]
    assert total["q_value"].item() == total["p_value"].item()


def test_clusters_of_equal_size_give_statsmodels_robust_errors():
    frame = clean(200).with_columns(day=pl.int_range(200) // 10)
    gaps = ((frame["pred"] - frame["y"]).abs() - (frame["other"] - frame["y"]).abs()).to_numpy()
    fit = sm.OLS(gaps, np.ones(200)).fit(
        cov_type="cluster", cov_kwds={"groups": frame["day"].to_numpy()}
    )
    skew = scipy.stats.skew(gaps.reshape(20, 10).sum(axis=1)) / 20**0.5
    right = reference(gaps.mean(), fit.bse[0], skew, 19, 0.05)
    assert p_and_bounds(one(frame, cluster="day")) == close_to(right, rel=1e-8)


def test_a_difference_in_r2_is_the_brute_force_jackknife():
    def difference(rows):
        return expected("r2", rows, "w") - expected("r2", rows.with_columns(pred="other"), "w")

    frame = clean(40).with_row_index()
    left_out = np.array([difference(frame.remove(index=i)) for i in range(40)])
    error, skew = math.sqrt(39 * left_out.var()), -scipy.stats.skew(left_out) / 40**0.5
    right = reference(difference(frame), error, skew, 39, 0.05)
    assert p_and_bounds(one(frame, metrics="r2", weight="w")) == close_to(right, rel=1e-8)


@pytest.mark.parametrize("options", [{}, {"cluster": "c"}, {"time": "day", "weight": "w"}], ids=str)
def test_an_interval_leaves_out_zero_exactly_where_there_is_a_verdict(options):
    frame = clean(6000).with_columns(g=pl.int_range(6000) % 60, c=pl.int_range(6000) // 600)
    frame = frame.with_columns(pl.col("pred") + pl.col("g") / 20 - 1, pl.col("other") - 1)
    metrics = ["mae", "rmse", "bias", "r2", "spearman_r"]
    table = rm.compare(frame, "y", "pred", baseline="other", by="g", metrics=metrics, **options)
    assert set(table["verdict"]) >= {"better", "unclear"}
    bounded = table.drop_nulls("lower")
    assert bounded.height > 250
    assert ((bounded["lower"] * bounded["upper"] > 0) == (bounded["verdict"] != "unclear")).all()
    assert bounded["difference"].is_between(bounded["lower"], bounded["upper"]).all()
    assert table["note"].is_null().equals(table["lower"].is_not_null())


def test_the_difference_in_bias_is_that_of_the_sizes():
    frame = clean(400).with_columns(new=pl.col("pred") - 3, old=pl.col("other") + 2.3)
    row = one(frame, "new", "old", "bias")
    assert row["difference"] == close_to(-row["value"] - row["baseline_value"])
    assert row["verdict"] == "unclear"
    assert row["lower"] < 0 < row["upper"]


def first_row(column, value):
    return pl.when(pl.int_range(pl.len()) == 0).then(value).otherwise(column).alias(column)


RARE = {"y": pl.int_range(pl.len()) < 2, "pred": pl.col("w") / 100, "other": pl.col("w") / 70}


@pytest.mark.parametrize(
    ("change", "options", "note"),
    [
        ({"y": None}, {}, "no row has an actual and both predictions"),
        ({"y": first_row("y", math.nan)}, {}, "an actual is NaN"),
        ({"pred": first_row("pred", math.nan)}, {}, "the model predicts NaN"),
        ({"other": first_row("other", math.nan)}, {}, "the baseline predicts NaN"),
        ({"w": first_row("w", -1)}, {"weight": "w"}, "a weight is negative, infinite or NaN"),
        (
            {"other": first_row("other", -1)},
            {"metrics": "gamma_deviance"},
            "the baseline's gamma_deviance is NaN: a value is outside its domain",
        ),
        ({"pred": first_row("pred", math.inf)}, {}, "the model's mae is infinite"),
        ({"y": 1}, {"metrics": "r2"}, "r2 is undefined on these rows"),
        (
            {"y": pl.int_range(pl.len()) == 0},
            {"metrics": "r2"},
            "too few rows: without one of them, r2 is undefined",
        ),
        (
            {"y": pl.when(pl.int_range(100) < 5).then("y")},
            {},
            "too few rows: 5, and a test needs 6",
        ),
        ({}, {"cluster": "g"}, "too few clusters: 3, and a test needs 6"),
        ({}, {"time": "h"}, "too few periods: 2, and a test needs 6"),
        (RARE, {}, "too few events: 2, and a test needs about 10"),
        (
            {n: 5000 * c for n, c in RARE.items()},
            {},
            "too few events: 2, and a test needs about 10",
        ),
        ({n: 1 - c for n, c in RARE.items()}, {}, "too few events: 2, and a test needs about 10"),
    ],
)
def test_a_note_says_why_there_is_no_verdict(change, options, note):
    row = one(clean(100).with_columns(**change), **options)
    assert (row["note"], row["verdict"], row["p_value"]) == (note, None, None)
    assert row["lower"] is None or math.isnan(row["lower"])


def test_events_that_the_loser_expects_and_that_do_not_come_are_evidence():
    frame = clean(300).with_columns(**RARE).with_columns(pl.col("other") * 10)
    assert one(frame, metrics="poisson_deviance")["verdict"] == "better"


def test_a_steady_difference_has_a_verdict_but_no_interval_of_zero_width():
    frame = pl.select(y=pl.int_range(10, 40), pred=pl.int_range(11, 41), other=pl.int_range(12, 42))
    row = one(frame)
    assert (row["verdict"], row["p_value"], row["lower"]) == ("better", 2**-29, None)
    assert row["note"] == "no interval: the difference never varies"
    assert one(frame.head(2))["verdict"] is None


@pytest.mark.parametrize("metric", ["mae", "rmse", "r2", "bias"])
def test_predictions_that_differ_by_rounding_are_equal(metric):
    frame = clean(5000).with_columns(pl.col("y", "other") + 1e6)
    row = one(frame, pl.col("other") * 100 / 100, metrics=metric)
    assert (row["difference"], row["verdict"], row["lower"]) == (0, "unclear", None)


def test_a_difference_that_drowns_beside_a_sentinel_gets_no_interval():
    row = one(clean(60).with_columns(first_row("y", 1e12)), metrics="rmse")
    assert (row["verdict"], row["lower"]) == ("unclear", None)


def test_data_in_long_form_gives_the_same_table():
    frame = clean().with_columns(third=pl.col("pred") + 1)
    long = frame.unpivot(["pred", "third"], index=["g", "y", "other"], variable_name="model")
    assert_same(
        rm.compare(long, "y", "value", baseline="other", by=["g", "model"]),
        rm.compare(frame, "y", ["pred", "third"], baseline="other", by="g"),
    )


def test_the_baseline_may_name_one_of_the_predictions():
    models = {name: rm.Prediction(name, size=1) for name in ("pred", "other")}
    table = rm.compare(clean(), "y", models, baseline="other", metrics="adj_r2")
    right = expected("adj_r2", clean().with_columns(pred="other"), n_features=1)
    assert table["model", "baseline_value"].rows() == [("pred", close_to(right))]


def test_verdicts_follow_each_metrics_direction():
    frame = clean(2000).with_columns(
        low=pl.col("pred") - 0.3, lower=pl.col("pred") - 2, high=pl.col("pred") + 2
    )
    table = rm.compare(
        frame, "y", ["low", "lower"], baseline=pl.col("pred") + 1, metrics=["mae", "r2", "bias"]
    )
    assert table.columns[:3] == ["model", "metric", "count"]
    assert table["verdict"].to_list() == ["better"] * 3 + ["worse"] * 3
    mirrored = pl.col("pred") - 2 * (pl.col("high") - pl.col("y")).mean() + 2.01
    assert (
        rm.compare(frame, "y", mirrored, baseline="high", metrics="bias")["verdict"].item()
        == "unclear"
    )


@pytest.mark.parametrize("metric", ["mae", "r2", "bias"])
def test_the_margin_is_part_of_the_test(metric):
    frame = clean(5000).with_columns(old=pl.col("pred") + 1, new=pl.col("pred") + 1.05)

    def row(margin):
        return rm.compare(frame, "y", "new", baseline="old", metrics=metric, margin=margin).row(
            0, named=True
        )

    best = 1 if metric == "r2" else 0
    change = abs(row(0)["difference"] / (row(0)["baseline_value"] - best))
    assert [row(change * share)["verdict"] for share in (0, 0.5, 0.999, 2)] == [
        "worse",
        "worse",
        "unclear",
        "unclear",
    ]
    assert row(change * 2)["p_value"] == 1
    assert metric == "bias" or "margin" in row(change * 2)["note"]


def test_identical_predictions_untestable_segments_and_missing_rows():
    frame = pl.concat([clean(50_000), clean(1).with_columns(g=pl.lit("one"))])
    metrics = ["mae", "r2", "bias", "explained_variance"]
    same = rm.compare(frame, "y", "pred", baseline="pred", by="g", metrics=metrics, weight="w")
    assert set(same[:12]["difference", "p_value", "q_value", "verdict"].rows()) == {
        (0, 1, 1, "unclear")
    }
    assert set(same[12:]["p_value", "q_value", "verdict"].rows()) == {(None, None, None)}
    shifted = rm.compare(
        frame, "y", pl.col("pred") + 0.1, baseline="pred", metrics="explained_variance"
    )
    assert shifted["verdict"].item() == "unclear"

    gaps = pl.DataFrame(
        {
            "y": [1, 2, 3, 4, 5],
            "a": [None, None, 1, 2, 4],
            "b": [1, 1, 1, 1, 1],
            "old": [1, 1, 1, 1, None],
        }
    )
    table = rm.compare(gaps, "y", ["a", "b"], baseline="old", metrics="mae")
    assert table["count", "n_missing", "baseline_missing", "baseline_value"].rows() == [
        (2, 2, 1, 2.5),
        (4, 0, 1, 1.5),
    ]


def test_a_nan_is_not_tested_and_takes_no_part_in_the_adjustment():
    frame = clean()
    invalid = pl.concat([frame, frame.head(9).with_columns(g=pl.lit("z"), pred=math.nan)])
    table = rm.compare(invalid, "y", "pred", baseline="other", by="g", metrics="mae")
    assert_same(table[:3], rm.compare(frame, "y", "pred", baseline="other", by="g", metrics="mae"))
    assert list(table["difference", "lower", "p_value", "verdict"].row(3)) == close_to(
        [math.nan, math.nan, None, None]
    )


@pytest.mark.parametrize("name", ["count", "sst", "max_error", "median_ae"])
def test_a_metric_without_a_direction_or_a_test_is_refused(name):
    with pytest.raises(ValueError, match=f"{name} has no"):
        rm.compare(clean(), "y", "pred", baseline="other", metrics=[name])


def test_the_margin_is_a_share_of_a_negative_baselines_size():
    frame = clean(5000).with_columns(old=pl.col("pred") + 9, new=pl.col("pred") + 9.1)
    row = rm.compare(frame, "y", "new", baseline="old", metrics="r2").row(0, named=True)
    assert row["baseline_value"] < 0
    margin = -0.9999 * row["relative_difference"]
    table = rm.compare(frame, "y", "new", baseline="old", metrics="r2", margin=margin)
    assert (row["verdict"], table["verdict"].item()) == ("worse", "unclear")


def test_a_difference_that_is_only_rounding_has_p_1():
    shifted = pl.col("pred") + 0.1
    table = rm.compare(
        clean(2000), "y", shifted, baseline="pred", by="day", metrics="explained_variance"
    )
    assert set(table["p_value"]) == {1}


def test_the_default_mae_judges_a_lower_model_that_has_more_to_show():
    rng = np.random.default_rng(0)
    y, noise = rng.uniform(8, 12, 40), rng.normal(size=(2, 40))
    noisy, too_high = y + 1.5 + 4 * (noise[0] - noise[0].mean()), y + 3 + noise[0] / 2
    for old in (noisy, too_high):
        frame = pl.DataFrame({"y": y, "new": y + noise[1] / 2, "old": old})
        assert rm.compare(frame, "y", "new", baseline="old")["verdict"][0] == "better"


def test_the_default_is_rmse_which_the_mean_wins_and_mae_has_to_be_named():
    frame = clean(3000).with_columns(y=pl.col("day") < 4)
    table = rm.compare(frame, "y", 0, baseline=0.2)
    assert table.select("metric", "verdict").rows() == [("rmse", "worse")]
    assert_same(rm.compare(frame, "y", 0, baseline=0.2, metrics="rmse"), table)
    assert one(frame, 0, 0.2, "mae")["verdict"] == "better"


@pytest.mark.parametrize("options", [{}, {"weight": "w"}, {"time": "day"}, {"cluster": "day"}])
def test_a_root_has_the_test_of_its_square(options):
    root, square = (one(clean(300), metrics=name, **options) for name in ("rmse", "mse"))
    both = root["value"] + root["baseline_value"]
    found = [root["p_value"], root["lower"] * both, root["upper"] * both]
    assert found == pytest.approx([square[name] for name in ("p_value", "lower", "upper")])


@pytest.mark.parametrize(
    ("predicted", "baseline", "names", "value"),
    [
        ({"b": "c", "new": "a"}, "b", ("new", "b"), 3),
        ({"b": rm.Prediction("c"), "new": "a"}, "b", ("new", "b"), 3),
        (["a", "b"], "b", ("a", "b"), 2),
        (pl.col("^[ab]$"), "b", ("a", "b"), 2),
        ({"new": "a"}, "b", ("new", "b"), 2),
        ([pl.col("b") / 2], "b", ("b", "b (baseline)"), 2),
        (pl.col("b") / 2, "b", ("b", "b (baseline)"), 2),
    ],
)
def test_a_baseline_means_the_same_in_every_function(predicted, baseline, names, value):
    frame = pl.select(id=pl.int_range(30) % 3, y=5.0, a=6.0, b=7.0, c=8.0)
    options = {"baseline": baseline}
    for table in (
        rm.compare(frame, "y", predicted, **options),
        rm.gate(frame, "y", predicted, **options).table,
        rm.report(frame, "y", predicted, **options).gate.table,
    ):
        assert table.select("model", "baseline", "baseline_value").rows() == [(*names, value)]
    board = rm.leaderboard(frame, "y", predicted, over="id", **options)
    assert board.filter(skill=0).select("model", "value").rows() == [(names[1], value)]


def test_a_list_of_only_the_baseline_is_refused():
    with pytest.raises(ValueError, match="no model besides the baseline"):
        rm.gate(clean(), "y", ["other"], baseline="other")
