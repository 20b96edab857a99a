"""Intervals and comparisons against independent references."""

import math

import numpy as np
import polars as pl
import pytest
import scipy.stats
import statsmodels.api as sm
from statsmodels.stats.multitest import multipletests

import polars_regmetrics as rm
from benchmarks import coverage
from tests.oracle import expected
from tests.support import (
    assert_same,
    clean,
    close_to,
    configured,
    dirty_for,
    each_case,
    each_weighting,
)


def bounds(frame, metric, columns=("y", "pred"), **options):
    return list(
        rm.evaluate(frame, *columns, metrics={"m": metric}, ci=0.95, **options)[
            "m_lower", "m_upper"
        ].row(0)
    )


def jackknife_reach(frame, value, cluster):
    units = frame[cluster] if cluster else pl.int_range(frame.height, eager=True)
    left_out = np.array([value(frame.filter(units != unit)) for unit in units.unique()])
    return scipy.stats.t.ppf(0.975, len(left_out) - 1) * math.sqrt(
        (len(left_out) - 1) * left_out.var()
    )


@each_weighting
@pytest.mark.parametrize("cluster", [None, "day"])
@pytest.mark.parametrize("name", ["r2", "rmse", "wape", "explained_variance", "pearson_r"])
def test_intervals_are_the_brute_force_jackknife_on_an_unbounded_scale(name, cluster, weight):
    frame = clean(40).with_columns(pl.when(pl.col("day") != 3).then("pred"))
    counted = frame.drop_nulls()
    value = expected(name, counted, weight)
    reach = jackknife_reach(counted, lambda rows: expected(name, rows, weight), cluster)
    if name == "pearson_r":
        right = [math.tanh(math.atanh(value) + side * reach / (1 - value**2)) for side in (-1, 1)]
    elif name in ("rmse", "wape"):
        right = [value * math.exp(side * reach / value) for side in (-1, 1)]
    else:
        right = [1 - (1 - value) * math.exp(side * reach / (1 - value)) for side in (1, -1)]
    assert bounds(frame, name, weight=weight, cluster=cluster) == close_to(right, rel=1e-8)


def test_clusters_of_equal_size_give_statsmodels_robust_errors():
    frame = clean(200).with_columns(day=pl.int_range(200) // 10)
    gain = (frame["pred"] - frame["y"]).abs() - (frame["other"] - frame["y"]).abs()
    fit = sm.OLS(gain.to_numpy(), np.ones(200)).fit(
        cov_type="cluster", cov_kwds={"groups": frame["day"].to_numpy()}, use_t=True
    )
    row = rm.compare(frame, "y", "pred", baseline="other", cluster="day")[
        "lower", "upper", "p_value"
    ].row(0)
    assert list(row) == close_to([*fit.conf_int()[0], fit.pvalues[0]], rel=1e-8)
    assert rm.evaluate(frame, "y", "pred", ci=0.9, cluster="day")["n_clusters"].item() == 20


@pytest.mark.parametrize(("name", "loss"), [("mae", np.abs), ("mse", np.square)])
def test_comparisons_are_paired_t_tests_adjusted_by_benjamini_hochberg(name, loss):
    frame = clean(500)
    table = rm.compare(
        frame, "y", ["pred"], baseline="other", by="day", metrics=[name], totals=True
    )
    segments, total = table[:-1], table[-1]
    for row in segments.iter_rows(named=True):
        y, new, old = frame.filter(day=row["day"])["y", "pred", "other"].to_numpy().T
        test = scipy.stats.ttest_rel(loss(new - y), loss(old - y))
        found = [row[column] for column in ("p_value", "lower", "upper", "relative_difference")]
        change = loss(new - y).mean() / loss(old - y).mean() - 1
        assert found == close_to([test.pvalue, *test.confidence_interval(), change], rel=1e-8)
    rejected, q, *_ = multipletests(segments["p_value"], method="fdr_bh")
    assert segments["q_value"].to_list() == close_to(list(q))
    assert segments["verdict"].to_list() == ["better" if r else "unclear" for r in rejected]
    assert total["q_value"].item() == total["p_value"].item()


def test_a_difference_in_r2_is_the_brute_force_jackknife():
    def difference(rows):
        return expected("r2", rows, "w") - expected("r2", rows.with_columns(pred="other"), "w")

    frame = clean(40)
    row = rm.compare(frame, "y", "pred", baseline="other", metrics="r2", weight="w")[
        "lower", "upper"
    ].row(0)
    reach = jackknife_reach(frame, difference, None)
    assert list(row) == close_to([difference(frame) - reach, difference(frame) + reach], rel=1e-8)


def test_roc_auc_has_delongs_variance():
    frame = clean().with_columns(blurred=(pl.col("chance") + pl.col("w") / 5).round(1))
    event = frame["event"].to_numpy()

    def placements(column):
        wins = (np.sign(np.subtract.outer(column[event], column[~event])) + 1) / 2
        return wins.mean(axis=1), wins.mean(axis=0)

    def reach(parts):
        return scipy.stats.t.ppf(0.975, 299) * math.sqrt(sum(p.var(ddof=1) / len(p) for p in parts))

    new, old = placements(frame["chance"].to_numpy()), placements(frame["blurred"].to_numpy())
    area = new[0].mean()
    right = scipy.special.expit(
        scipy.special.logit(area) + np.array([-1, 1]) * reach(new) / (area * (1 - area))
    )
    assert bounds(frame, "roc_auc", ("event", "chance")) == close_to(list(right), rel=1e-8)
    row = rm.compare(frame, "event", "chance", baseline="blurred", metrics="roc_auc").row(
        0, named=True
    )
    assert row["upper"] - row["difference"] == close_to(
        reach([a - b for a, b in zip(new, old, strict=True)])
    )


@pytest.mark.parametrize(
    "metric", [rm.spearman_r, rm.d2_absolute_error, rm.d2_tweedie.with_options(power=1)], ids=repr
)
@pytest.mark.parametrize("cluster", [None, "day"])
def test_linearised_intervals_are_near_the_jackknifes(metric, cluster):
    frame = clean(200)
    reach = jackknife_reach(
        frame, lambda rows: rows.select(metric("y", "pred", weight="w")).item(), cluster
    )
    lower, upper = bounds(frame, metric, weight="w", cluster=cluster)
    assert (upper - lower) / 2 == close_to(reach, rel=0.1)


@pytest.mark.parametrize("rows", [5, 6, 30, 101, 400])
@pytest.mark.parametrize("share", [0.5, 0.9])
def test_quantiles_get_binomial_order_statistics(rows, share):
    frame, metric = clean(rows), rm.error_quantile.with_options(quantile=share)
    test = scipy.stats.quantile_test((frame["pred"] - frame["y"]).abs().to_numpy(), p=share)
    right = list(test.confidence_interval(0.95))
    right = [None, None] if np.isnan(right).any() else right
    assert bounds(frame, metric) == bounds(frame, metric, weight=0.3) == right


def test_copies_of_a_row_in_one_cluster_do_not_narrow_an_interval():
    frame = clean(100).with_row_index()
    copies = pl.concat([frame] * 9)
    assert bounds(copies, "r2", cluster="index") == close_to(bounds(frame, "r2"), rel=1e-8)
    assert bounds(copies, "median_ae", cluster="index") == close_to(
        bounds(frame, "median_ae"), rel=0.1
    )


@each_case
@each_weighting
def test_bounds_keep_the_rules_the_range_and_ignore_row_order(name, options, weight):
    metric, frame = configured(name, options), dirty_for(name)
    arguments = {"by": "g", "metrics": metric, "weight": weight, "ci": 0.8}
    table = rm.evaluate(frame, "y", "pred", **arguments)
    if name in ("count", "max_error", "aic", "aicc", "bic"):
        assert f"{name}_lower" not in table.columns
        return
    assert_same(rm.evaluate(frame.reverse(), "y", "pred", **arguments), table, rel=1e-5)
    least, greatest = metric.range
    assert table[f"{name}_lower"].is_finite().any() or name == "multiple_r"
    for count, _, value, lower, upper in table.drop("g").rows():
        if value is not None and math.isnan(value):
            assert math.isnan(lower)
        elif value is None or count < 2 or lower is None:
            assert lower is upper is None
        else:
            assert least <= lower <= value + 1e-12
            assert value - 1e-12 <= upper <= greatest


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

    change = abs(row(0)["relative_difference"])
    assert [row(change * share)["verdict"] for share in (0, 0.5, 0.999, 2)] == [
        "worse",
        "worse",
        "unclear",
        "unclear",
    ]
    assert row(change * 2)["p_value"] == 1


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
    table = rm.compare(gaps, "y", ["a", "b"], baseline="old")
    assert table["count", "n_missing", "baseline_missing", "baseline_value"].rows() == [
        (2, 2, 1, 2.5),
        (4, 0, 1, 1.5),
    ]


def test_a_nan_is_not_tested_and_takes_no_part_in_the_adjustment():
    frame = clean()
    spoilt = pl.concat([frame, frame.head(9).with_columns(g=pl.lit("z"), pred=math.nan)])
    table = rm.compare(spoilt, "y", "pred", baseline="other", by="g")
    assert_same(table[:3], rm.compare(frame, "y", "pred", baseline="other", by="g"))
    assert list(table["difference", "lower", "p_value", "verdict"].row(3)) == close_to(
        [math.nan, math.nan, None, None]
    )


@pytest.mark.parametrize("name", ["count", "sst", "max_error", "median_ae"])
def test_a_metric_without_a_direction_or_a_test_is_refused(name):
    with pytest.raises(ValueError, match=f"{name} has no"):
        rm.compare(clean(), "y", "pred", baseline="other", metrics=[name])


@pytest.mark.parametrize("errors", ["normal", "weights", "clusters"])
def test_simulated_coverage(errors):
    covered = coverage.ours(coverage.draw(errors, 100, 2000), errors)
    assert all(0.93 <= share <= 0.97 for share in covered.values()), covered


def test_equally_good_models_rarely_get_a_verdict():
    assert coverage.false_alarms(runs=100, rows=30) <= 0.07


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


def test_roc_auc_has_no_interval_when_one_cluster_holds_all_the_positives():
    frame = clean().with_columns(day=pl.when("event").then(-1).otherwise("day"))
    assert bounds(frame, "roc_auc", ("event", "chance"), cluster="day") == [None, None]
