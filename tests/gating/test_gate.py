"""Each reason for which the release gate fails, and what it lets pass."""

import math

import numpy as np
import polars as pl
import pytest
import scipy.stats

import polars_regmetrics as rm
from tests.support import assert_same, close_to

RNG = np.random.default_rng(0)
ROW, Y, NEW, OLD = pl.int_range(pl.len()), pl.col("y"), pl.col("new"), pl.col("old")
FRAME = (
    pl.DataFrame({"y": RNG.normal(50, 10, 1200), "a": RNG.normal(size=1200)})
    .with_columns(b=RNG.normal(size=1200), g=ROW % 3)
    .with_columns(new=Y + 0.8 * pl.col("a") + 0.5 * pl.col("b"), old=Y + pl.col("b"))
)


def failures(new=NEW, frame=FRAME, **options):
    return rm.gate(
        frame.with_columns(new=new), "y", "new", **{"baseline": "old"} | options
    ).failures


def once(value, others=NEW):
    return pl.when(ROW == 4).then(value).otherwise(others)


@pytest.mark.parametrize("new", [NEW, OLD, (NEW + Y) / 2, OLD * 100 / 100])
def test_a_model_that_is_no_worse_passes(new):
    result = rm.gate(FRAME, "y", {"new": new}, baseline="old", by="g")
    assert (result.passed, bool(result), result.failures, result.check()) == (True, True, [], None)
    assert_same(
        result.table, rm.compare(FRAME, "y", {"new": new}, baseline="old", by="g", margin=0.01)
    )


@pytest.mark.parametrize("sigma", [0, 2])
@pytest.mark.parametrize("share", [0, 0.5])
def test_too_low_a_model_of_rare_claims_fails_and_the_true_one_passes(share, sigma):
    rng = np.random.default_rng(1)
    rate = rng.uniform(0.05, 0.4, 5000)
    y = rng.poisson(rate) * rng.lognormal(-(sigma**2) / 2, sigma, 5000)
    frame = pl.DataFrame({"y": y, "old": rate, "low": rate * share})
    assert any("% too low, and the baseline's" in f for f in failures(pl.col("low"), frame))
    assert failures(OLD, frame, baseline="low") == []


def test_rows_that_the_baseline_lacks_do_not_make_up_for_skipped_ones():
    frame = FRAME.with_columns(old=pl.when(ROW > 50).then(OLD))
    found = failures(pl.when(ROW < 1170).then(NEW), frame)
    assert found == ["new in all rows: it has no prediction for 30 rows"]


@pytest.mark.parametrize(
    ("require", "wanted"),
    [
        ({"mae": 2, "r2": 0.9, "bias": 1, "count": (400, math.inf), "max_error": 9}, None),
        ({"r2": 0.999}, "at least 0.999"),
        ({"bias": 0.1}, "at least -0.1"),
        ({"count": (401, math.inf)}, "at least 401"),
        ({rm.within.with_options(tolerance=k): 0.9 for k in (9, 1)}, "at least 0.9"),
    ],
)
def test_bounds_need_no_baseline(require, wanted):
    found = failures(NEW - 0.5, baseline=None, by="g", require=require)
    assert [failure.partition("must be ")[2] for failure in found] == [wanted] * 3 * bool(wanted)


def test_without_a_baseline_no_row_may_be_skipped_and_no_value_undefined():
    options = {"baseline": None, "require": {"r2": 0}}
    assert "no prediction for 1 row" in failures(once(None), **options)[0]
    assert "r2 is undefined" in failures(frame=FRAME.head(1), **options)[0]
    assert failures(frame=FRAME.clear(), **options) == ["there are no rows to judge"]


def test_check_raises_with_the_reasons():
    result = rm.gate(FRAME, "y", ["new", "old"], by=(ROW % 15).alias("k"), require={"mae": 0})
    with pytest.raises(AssertionError, match=r"(?s)failed:\n- new in k=0: mae.*and 10 more"):
        result.check()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"baseline": None}, "needs a baseline"),
        ({"limit": -1}, "limit must be"),
        ({"segment_floor": math.nan}, "segment_floor must be"),
        ({"metrics": "bias"}, "judges bias only by a bound in require"),
        ({"require": {"count": 5}}, r"as \(least, greatest\)"),
        ({"require": {"mae": "low"}}, "the bound for mae must be a number"),
        ({"require": {"mae": math.nan}}, "the bound for mae must be a number"),
        ({"require": {"mae": (2, 1)}}, "the bound for mae must be a number of 2 or more"),
        ({"require": ["mae"]}, "require takes a mapping"),
    ],
)
def test_refusals(options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        failures(**options)


def test_data_in_long_form_fails_for_the_same_reasons():
    frame = FRAME.with_columns(low=once(9999, NEW * 0.6), fine=NEW)
    long = frame.unpivot(["fine", "low"], index=["g", "y", "old"], variable_name="model")
    right = rm.gate(frame, "y", ["fine", "low"], baseline="old", by="g").failures
    assert rm.gate(long, "y", "value", baseline="old", by=["g", "model"]).failures == right
    assert {failure.split()[0] for failure in right} == {"low"}


def test_a_bound_is_not_met_on_rows_that_its_metric_leaves_out():
    scaled = FRAME.with_columns(mae_scale=pl.when(ROW >= 7).then(2.0))
    assert failures(frame=scaled, require={"mase": 1}) == [
        "new in all rows: mase leaves out 7 rows, on which a column of its own is null"
    ]
    assert failures(frame=scaled.drop_nulls(), require={"mase": 1}) == []


def test_too_few_expected_deaths_do_not_win_where_a_death_ends_the_exposure():
    rng = np.random.default_rng(0)
    hazard = rng.lognormal(-3, 0.8, 8000)
    lifetime = rng.exponential(1 / hazard)
    frame = pl.DataFrame({"y": lifetime < 12, "right": hazard * lifetime.clip(max=12)})
    frame = frame.with_columns(low=0.78 * pl.col("right"))
    named = rm.compare(frame, "y", "low", baseline="right", metrics=["rmse", "poisson_deviance"])
    assert named["verdict"].to_list() == ["better", "worse"]
    assert "too low, and the baseline's" in rm.gate(frame, "y", "low", baseline="right").failures[0]
    assert rm.gate(frame, "y", "right", baseline="low", metrics="poisson_deviance").passed


def broken_rules(new, frame=FRAME, **options):
    result = rm.gate(frame.with_columns(new=new), "y", "new", baseline="old", **options)
    assert result.passed == (not result.failures)
    return set(result.checks.remove("passed")["rule"])


def times(factor):
    return Y + (OLD - Y) * factor


IN_ONE = pl.col("g") == 1
ONE_SEGMENT = times(pl.when(IN_ONE).then(1.1).otherwise(0.9))
CENTRED = FRAME.with_columns(y=Y - 50, old=Y - 50 + 10 * pl.col("b"))


@pytest.mark.parametrize(
    ("new", "frame", "rule", "relaxed"),
    [
        (once(Y + 25, OLD), FRAME, "limit", {"limit": 0.5}),
        (times(1.02), FRAME, "margin", {"margin": 0.021}),
        (ONE_SEGMENT, FRAME, "segment", {"segment_margin": 0.11}),
        (ONE_SEGMENT, FRAME, "segment", {"segment_floor": 0.11}),
        (times(0.9) + 1.5, CENTRED, "total", {"total_margin": 0.25}),
        (times(0.9) + 1.5, CENTRED, "total", {"metrics": "mae"}),
        (OLD, FRAME.head(9), "events", {"min_events": 9}),
    ],
)
def test_each_rule_decides_alone_and_has_its_constant(new, frame, rule, relaxed):
    assert broken_rules(new, frame, by="g") == {rule}
    assert broken_rules(new, frame, by="g", **relaxed) == set()


@pytest.mark.parametrize(
    ("new", "options", "reason"),
    [
        (times(1.2), {}, "new in all rows: rmse is 20.0% worse (1.1"),
        (times(1.2), {"metrics": "r2"}, "new in all rows: r2 is 44.0% worse (0.98"),
        (ONE_SEGMENT, {}, "new in g=1: rmse is 10.0% worse ("),
        (once(None), {}, "new in g=1: it has no prediction for 1 row"),
        (once(math.nan), {}, "new in g=1: 1 of its predictions is NaN or inf"),
        (once(-1), {"metrics": "msle"}, "new in all rows: msle cannot be compared: the model's"),
        (NEW, {"weight": once(-1, 1)}, "new in all rows: rmse cannot be compared: a weight is"),
        (NEW, {"require": {"mae": 0.5}}, "new in g=0: mae is 0."),
    ],
)
def test_each_sentence(new, options, reason):
    assert any(failure.startswith(reason) for failure in failures(new, by="g", **options))


@pytest.mark.parametrize("value", [math.nan, math.inf])
def test_a_broken_baseline_lets_nothing_through(value):
    assert broken_rules(NEW, FRAME.with_columns(old=once(value, OLD)), by="g") == {"limit"}


def test_the_figures_and_the_test_of_the_margin():
    frame = FRAME.with_columns(new=times(1.03) + 0.2 * pl.col("a"), w=1.0)
    y, old, new = frame.select("y", "old", "new").to_numpy().T
    growth = math.sqrt(((new - y) ** 2).sum() / ((old - y) ** 2).sum()) - 1
    excess = (new - y) ** 2 - (1.01 * (old - y)) ** 2
    t, skew = excess.mean() / scipy.stats.sem(excess), scipy.stats.skew(excess) / len(y) ** 0.5
    hall = t + skew * t**2 / 3 + skew**2 * t**3 / 27 + skew / 6
    further = (abs((new - y).sum()) - abs((old - y).sum())) / abs(y).sum()
    for weight in (None, "w"):
        checks = rm.gate(frame, "y", "new", baseline="old", weight=weight).checks
        found = {check["rule"]: check for check in checks.to_dicts()}
        figures = [found[rule]["figure"] for rule in ("events", "limit", "margin", "total")]
        assert figures == close_to([1200, growth, growth, further])
        right = 2 * scipy.stats.t.sf(hall, len(y) - 1)
        assert found["margin"]["q_value"] == pytest.approx(right, rel=1e-5)


@pytest.mark.parametrize("units", ["cluster", "time"])
def test_with_too_few_units_the_limit_alone_decides_and_the_result_says_so(units):
    options = {"by": "g", units: (ROW % 5).alias("fold")}
    assert broken_rules(times(1.06), **options) == {"limit"}
    result = rm.gate(FRAME, "y", {"new": ONE_SEGMENT}, baseline="old", **options)
    assert result.passed
    assert "only the limit was checked (too few" in repr(result)
    assert "3 of 3 segments could not be tested, such as g=1" in result.caveats[1]
    assert "where rmse is 10.0% worse" in result.caveats[1]


def test_a_pass_says_which_rows_it_did_not_cover():
    result = rm.gate(FRAME, "y", "new", baseline=pl.when(ROW < 200).then(OLD))
    assert result.caveats == ["new: the baseline lacks 1,000 rows, which were not compared"]


def test_bias_and_coverage_are_judged_only_by_a_bound():
    options = {"metrics": ["mae", "bias"]}
    assert broken_rules(times(0.5) + 0.3, **options) == set()
    assert broken_rules(times(0.5) + 0.3, require={"bias": 0.1}, **options) == {"require"}


def test_a_loss_without_a_best_value_may_be_negative():
    @rm.metric(direction="minimize")
    def shifted(s):
        return s.mean(s.error**2) - 2

    options = {"metrics": shifted}
    assert broken_rules(times(1.01), **options) == {"margin"}
    assert broken_rules(times(0.5), **options) == set()


def test_a_model_is_judged_alike_alone_and_beside_others():
    models = {"new": ONE_SEGMENT, "gappy": once(None), "wild": times(9)}
    together = rm.gate(FRAME, "y", models, baseline="old", by="g").checks
    alone = rm.gate(FRAME, "y", {"new": ONE_SEGMENT}, baseline="old", by="g").checks
    assert_same(together.filter(model="new"), alone.filter(model="new"))


@pytest.mark.parametrize("first", [0.0, -1.0, 1e6])
def test_no_single_row_lets_a_model_of_zeros_through(first):
    rng = np.random.default_rng(3)
    rate = rng.uniform(0.03, 0.1, 2500)
    frame = pl.DataFrame({"y": rng.poisson(rate) * rng.gamma(2, 500, 2500), "old": 1000 * rate})
    assert "total" in broken_rules(0.0, frame.with_columns(y=once(first, Y)))
