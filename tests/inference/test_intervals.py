"""Intervals against independent references."""

import math
import pickle

import numpy as np
import polars as pl
import pytest
import scipy.optimize
import scipy.stats

import polars_regmetrics as rm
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

UNBOUNDED_WHEN_SMALL = ("multiple_r", "error_quantile", "precision", "recall")


def bounds(frame, metric, columns=("y", "pred"), **options):
    return list(
        rm.evaluate(frame, *columns, metrics={"m": metric}, ci=0.95, **options)[
            "m_lower", "m_upper"
        ].row(0)
    )


def jackknife_steps(frame, value, cluster):
    """From the estimate down to the lower bound, and up to the upper one."""
    units = frame[cluster] if cluster else pl.int_range(frame.height, eager=True)
    left_out = np.array([value(frame.filter(units != unit)) for unit in units.unique()])
    n = len(left_out)
    return steps(math.sqrt((n - 1) * left_out.var()), -scipy.stats.skew(left_out), n)


def steps(error, skewness, n):
    critical, skew = scipy.stats.t.ppf(0.975, n - 1), abs(skewness) / math.sqrt(n)

    def hall(t):
        product = min(t * skew, 4.5)
        return t * (1 - product / 3 + product**2 / 27) - skew / 6

    long = scipy.optimize.brentq(lambda t: hall(t) - critical, 0, 100, xtol=1e-14)
    long = long if n < 25 * skewness**2 else critical
    down, up = (critical, long) if skewness > 0 else (long, critical)
    return [-down * error, up * error]


@each_weighting
@pytest.mark.parametrize("cluster", [None, "day"])
@pytest.mark.parametrize("name", ["r2", "rmse", "wape", "explained_variance", "pearson_r"])
def test_intervals_are_the_brute_force_jackknife_on_an_unbounded_scale(name, cluster, weight):
    frame = clean(40).with_columns(pl.when(pl.col("day") != 3).then("pred"))
    counted = frame.drop_nulls()
    value = expected(name, counted, weight)
    moves = jackknife_steps(counted, lambda rows: expected(name, rows, weight), cluster)
    if name == "pearson_r":
        right = [math.tanh(math.atanh(value) + step / (1 - value**2)) for step in moves]
    elif name in ("rmse", "wape"):
        right = [value * math.exp(step / value) for step in moves]
    else:
        right = [1 - (1 - value) * math.exp(-step / (1 - value)) for step in moves]
    assert bounds(frame, name, weight=weight, cluster=cluster) == close_to(right, rel=1e-8)


def test_roc_auc_has_delongs_variance():
    frame = clean().with_columns(blurred=(pl.col("chance") + pl.col("w") / 5).round(1))
    event = frame["event"].to_numpy()

    def placements(column):
        wins = (np.sign(np.subtract.outer(column[event], column[~event])) + 1) / 2
        return wins.mean(axis=1), wins.mean(axis=0)

    def half_width(parts):
        return scipy.stats.t.ppf(0.975, 299) * math.sqrt(sum(p.var(ddof=1) / len(p) for p in parts))

    new, old = placements(frame["chance"].to_numpy()), placements(frame["blurred"].to_numpy())
    area = new[0].mean()
    right = scipy.special.expit(
        scipy.special.logit(area) + np.array([-1, 1]) * half_width(new) / (area * (1 - area))
    )
    assert bounds(frame, "roc_auc", ("event", "chance")) == close_to(list(right), rel=1e-8)
    row = rm.compare(frame, "event", "chance", baseline="blurred", metrics="roc_auc").row(
        0, named=True
    )
    # Skew lengthens one side of the interval.
    assert min(row["upper"] - row["difference"], row["difference"] - row["lower"]) == close_to(
        half_width([a - b for a, b in zip(new, old, strict=True)])
    )


@pytest.mark.parametrize(
    "metric", [rm.spearman_r, rm.d2_absolute_error, rm.d2_tweedie.with_options(power=1)], ids=repr
)
@pytest.mark.parametrize("cluster", [None, "day"])
def test_linearised_intervals_are_near_the_jackknifes(metric, cluster):
    frame = clean(200)
    down, up = jackknife_steps(
        frame, lambda rows: rows.select(metric("y", "pred", weight="w")).item(), cluster
    )
    lower, upper = bounds(frame, metric, weight="w", cluster=cluster)
    assert upper - lower == close_to(up - down, rel=0.1)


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
    if name in ("count", "max_error", "aic", "aicc", "bic") or options == {"by": "range"}:
        with pytest.raises(ValueError, match=f"no interval for {name}"):
            rm.evaluate(frame, "y", "pred", **arguments)
        return
    table = rm.evaluate(frame, "y", "pred", **arguments)
    assert_same(rm.evaluate(frame.reverse(), "y", "pred", **arguments), table, rel=1e-5)
    least, greatest = metric.range
    assert table[f"{name}_lower"].is_finite().any() or name in UNBOUNDED_WHEN_SMALL
    for count, _, value, lower, upper, *_ in table.drop("g").rows():
        if value is not None and math.isnan(value):
            assert math.isnan(lower)
        elif value is None or count < 2 or lower is None:
            assert lower is upper is None
        else:
            assert least <= lower <= value + 1e-12
            assert value - 1e-12 <= upper <= greatest
            assert lower < upper


def test_roc_auc_has_no_interval_when_one_cluster_holds_all_the_positives():
    frame = clean().with_columns(day=pl.when("event").then(-1).otherwise("day"))
    assert bounds(frame, "roc_auc", ("event", "chance"), cluster="day") == [None, None]


@pytest.mark.parametrize(
    ("y", "pred", "metric"),
    [
        ([1, 2, 3, 4], [2, 3, 4, 5], "mae"),
        ([1, 2, 3, 4], [1, 2, 3, 4], "rmse"),
        ([1, 2, 3, 4] * 9, [2, 3, 4, 5] * 9, "median_ae"),
        ([1, 1.001, 5], [2, 3, 4], "r2"),
    ],
)
def test_an_interval_of_no_width_or_of_absurd_width_is_null(y, pred, metric):
    assert bounds(pl.DataFrame({"y": y, "pred": pred}, strict=False), metric) == [None, None]


@pytest.mark.parametrize(
    ("rows", "events", "is_bounded"), [(20, 0, False), (200, 9, False), (200, 10, True)]
)
def test_rare_events_support_no_interval(rows, events, is_bounded):
    frame = clean(rows).with_columns(y=pl.int_range(rows) < events, pred=pl.col("w") / 30)
    for data in (frame, frame.select(y=~pl.col("y"), pred=1 - pl.col("pred"))):
        assert (None not in bounds(data, "bias")) == is_bounded
    assert None not in bounds(frame, "predicted_mean")


def test_along_time_the_skew_has_the_degrees_of_freedom_of_all_periods():
    n, waves = 90, 7
    errors = np.random.default_rng(0).lognormal(0, 2.5, n)
    frame = pl.DataFrame({"t": range(n), "y": 5.0, "pred": 5 + errors})
    lower, upper = bounds(frame, "bias", time="t")
    critical = scipy.stats.t.ppf(0.975, waves)
    error = (errors.mean() - lower) / critical
    _, up = steps(error, scipy.stats.skew(errors), n)
    assert upper == close_to(errors.mean() + up)
    assert up > critical * error


@pytest.mark.parametrize(("events", "rows"), [(0, 40), (1, 40), (3, 500), (260, 500), (40, 40)])
def test_a_mean_of_zeros_and_ones_has_wilsons_interval(events, rows):
    frame = pl.select(y=pl.int_range(rows) < events, one=1.0, w=2.5)
    right = scipy.stats.binomtest(events, rows).proportion_ci(0.9, "wilson")
    metrics = {"mean": "actual_mean", "share": "accuracy"}
    for weight in (None, "w"):
        row = rm.evaluate(frame, "y", "one", metrics=metrics, weight=weight, ci=0.9)
        for name in metrics:
            assert row.select(f"{name}_lower", f"{name}_upper").row(0) == pytest.approx(right)


@pytest.mark.parametrize("events", [0, 3])
def test_rows_that_repeat_within_a_cluster_do_not_narrow_it(events):
    once = pl.select(id=pl.int_range(60), y=pl.int_range(60) < events)
    alone, repeated = (
        rm.evaluate(frame, "y", 0, metrics="actual_mean", ci=0.9, cluster="id")["actual_mean_upper"]
        for frame in (once, pl.concat([once] * 20))
    )
    assert alone.item() <= repeated.item() < 1.05 * alone.item()


def test_a_segment_of_amounts_that_are_all_zero_is_no_share():
    frame = pl.select(g=pl.int_range(80) % 2).with_columns(y=pl.col("g") * pl.int_range(80))
    table = rm.evaluate(frame, "y", 0, by="g", metrics="actual_mean", ci=0.9)
    assert table["actual_mean_upper"].is_null().to_list() == [True, False]


def test_a_plan_with_intervals_can_be_pickled():
    options = {"by": "g", "weight": "w", "time": "day"}
    for plan in (
        rm.evaluate(clean().lazy(), "y", "pred", ci=0.9, **options),
        rm.compare(clean().lazy(), "y", "pred", baseline="other", **options),
    ):
        assert_same(pickle.loads(pickle.dumps(plan)).collect(), plan.collect())
