"""Each reason for which the release gate fails, and what it lets pass."""

import math

import numpy as np
import polars as pl
import pytest

import polars_regmetrics as rm
from tests.support import assert_same

RNG = np.random.default_rng(0)
ROW, Y, NEW, OLD = pl.int_range(pl.len()), pl.col("y"), pl.col("new"), pl.col("old")
FRAME = (
    pl.DataFrame({"y": RNG.normal(50, 10, 1200), "a": RNG.normal(size=1200)})
    .with_columns(b=RNG.normal(size=1200), g=ROW % 3)
    .with_columns(new=Y + pl.col("a"), old=Y + pl.col("b"))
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
    assert_same(result.table, rm.compare(FRAME, "y", {"new": new}, baseline="old", by="g"))


@pytest.mark.parametrize(
    ("new", "options", "reason"),
    [
        (NEW + (pl.col("g") == 1), {}, "new in g=1: mae is worse, "),
        (once(9999), {"limit": math.inf}, "new in g=1: a wild prediction is off by 99"),
        (once(9999, Y + 5 * pl.col("a")), {}, "new in all rows: rmse is worse by over 50%"),
        (once(Y + 25), {"limit": 0.1}, "new in all rows: rmse is worse by over 10%"),
        (once(Y + 30), {"metrics": "r2"}, "new in all rows: r2 is worse by over 50%"),
        (once(None), {}, "new in g=1: predicts fewer rows than the baseline, by 1"),
        (once(math.nan), {}, "new in g=1: NaN or inf in 1 of its predictions"),
        (once(-1), {"metrics": "msle"}, "new in g=1: msle is nan, and the baseline's is not"),
        (NEW, {"cluster": "g"}, "new: mae could not be compared in any segment (too few clusters"),
        (NEW, {"require": {"mae": 0.5}}, "new in g=0: mae is 0."),
    ],
)
def test_each_reason(new, options, reason):
    assert any(failure.startswith(reason) for failure in failures(new, by="g", **options))


def test_segments_that_are_each_a_little_worse_fail_together():
    found = failures(Y + 1.2 * pl.col("a"), by=(ROW % 150).alias("level"))
    assert [failure.partition(",")[0] for failure in found] == [
        "new in all rows: mae is worse",
        "new in all rows: rmse is worse",
    ]


@pytest.mark.parametrize("sigma", [0, 2])
@pytest.mark.parametrize("share", [0, 0.5])
def test_too_low_a_model_of_rare_claims_fails_and_the_true_one_passes(share, sigma):
    rng = np.random.default_rng(1)
    rate = rng.uniform(0.05, 0.4, 5000)
    y = rng.poisson(rate) * rng.lognormal(-(sigma**2) / 2, sigma, 5000)
    frame = pl.DataFrame({"y": y, "old": rate, "low": rate * share})
    assert "of the actual's total" in failures(pl.col("low"), frame)[0]
    assert failures(OLD, frame, baseline="low") == []


def test_a_series_that_breaks_for_a_while_fails_though_its_verdict_is_unclear():
    frame = FRAME.with_columns(g=ROW % 40, t=ROW // 40, y=Y / 2, old=OLD - Y / 2, new=NEW - Y / 2)
    broken = pl.when((pl.col("g") == 7) & (pl.col("t") > 20)).then(Y - 20).otherwise(NEW)
    (found,) = failures(broken, frame, by="g", time="t", metrics="mae")
    assert found.startswith("new in g=7: its errors are")
    assert failures(broken, frame, by="g", time="t", metrics="mae", limit=math.inf) == []
    assert failures(broken, frame, by="g", time="t", metrics="mae", margin=100) == []


def test_rows_that_the_baseline_lacks_do_not_make_up_for_skipped_ones():
    frame = FRAME.with_columns(old=pl.when(ROW > 50).then(OLD))
    found = failures(pl.when(ROW < 1170).then(NEW), frame)
    assert found == ["new in all rows: has no prediction for 30 rows that the baseline predicts"]


def test_rows_that_do_not_count_are_not_wild():
    assert failures(once(9999), weight=ROW != 4) == []


@pytest.mark.parametrize(
    ("require", "wanted"),
    [
        ({"mae": 2, "r2": 0.9, "bias": 1, "count": (400, math.inf), "max_error": 9}, None),
        ({"r2": 0.999}, "at least 0.999"),
        ({"bias": 0.1}, "at least -0.1 and at most 0.1"),
        ({"count": (401, math.inf)}, "at least 401"),
        ({rm.within.with_options(tolerance=k): 0.9 for k in (9, 1)}, "at least 0.9"),
    ],
)
def test_bounds_need_no_baseline(require, wanted):
    found = failures(NEW - 0.5, baseline=None, by="g", require=require)
    assert [failure.partition("must be ")[2] for failure in found] == [wanted] * 3 * bool(wanted)


def test_without_a_baseline_no_row_may_be_skipped_and_no_value_undefined():
    options = {"baseline": None, "require": {"r2": 0}}
    assert "predicts fewer rows than have an actual" in failures(once(None), **options)[0]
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


def books_of_claims(policies, count):
    rng = np.random.default_rng(1)
    for _ in range(count):
        claims = (rng.random(policies) < 0.05) * rng.lognormal(0, 1.5, policies)
        yield pl.DataFrame({"y": claims, "old": 0.05 * math.exp(1.5**2 / 2)})


def test_predicting_no_claims_fails_on_a_small_book_too():
    for book in books_of_claims(300, 10):
        assert any("predicts 0% of the actual's total" in f for f in failures(0.0, book))
        assert not any("total" in f for f in failures(OLD * 0.8, book))


def test_a_tiny_segment_fails_only_far_beyond_the_usual_errors():
    tiny = FRAME.with_columns(g=ROW < 4, old=pl.when(ROW < 4).then(Y + 0.01).otherwise(OLD))
    assert failures(NEW, tiny, by="g") == []
    found = failures(pl.when(ROW < 4).then(Y + 15).otherwise(NEW), tiny, by="g")
    assert "new in g=True: its errors are 1.5e+03 times the baseline's, on 4 rows" in found


def test_a_bound_is_not_met_on_rows_that_its_metric_leaves_out():
    scaled = FRAME.with_columns(mae_scale=pl.when(ROW >= 7).then(2.0))
    assert failures(frame=scaled, require={"mase": 1}) == [
        "new in all rows: mase leaves out 7 rows, on which a column of its own is null"
    ]
    assert failures(frame=scaled.drop_nulls(), require={"mase": 1}) == []


def test_the_limit_applies_to_the_grand_total_among_other_totals():
    # Six periods leave every verdict unclear.
    frame = FRAME.with_columns(t=ROW % 6, h=ROW % 5)
    worse = Y + pl.col("a") * pl.when(pl.col("t") == 0).then(6).otherwise(1)
    found = failures(worse, frame, by="h", time="t", totals=True, metrics="mae")
    assert [reason.partition(",")[0] for reason in found] == [
        "new in all rows: mae is worse by over 50%"
    ]


def test_too_few_expected_deaths_do_not_win_where_a_death_ends_the_exposure():
    rng = np.random.default_rng(0)
    hazard = rng.lognormal(-3, 0.8, 8000)
    lifetime = rng.exponential(1 / hazard)
    frame = pl.DataFrame({"y": lifetime < 12, "right": hazard * lifetime.clip(max=12)})
    frame = frame.with_columns(low=0.78 * pl.col("right"))
    named = rm.compare(frame, "y", "low", baseline="right", metrics=["rmse", "poisson_deviance"])
    assert named["verdict"].to_list() == ["better", "worse"]
    assert rm.compare(frame, "y", "low", baseline="right")["verdict"].is_null().all()
    assert "judge by a deviance" in rm.gate(frame, "y", "low", baseline="right").failures[0]
    assert rm.gate(frame, "y", "right", baseline="low").passed
