"""A state means what it meant: reordered formulas read it, and changed ones are refused."""

import datetime

import polars as pl
import pytest

import polars_regmetrics as rm
from polars_regmetrics.formula.metric import CUSTOM
from tests.support import assert_same, clean, each_weighting

FRAME = clean().with_columns(date=datetime.date(2026, 1, 1) + pl.duration(days="day"))
Y, PRED, DATE = pl.col("y"), pl.col("pred"), pl.col("date")


def define(formula):
    formula.__name__ = "mine"
    return rm.metric(formula)


def state(formula, weight=None):
    return rm.accumulate(FRAME, "y", "pred", by="g", metrics=define(formula), weight=weight)


def forwards(s):
    a, b = s.sum(s.error.abs() * s.column("other")), s.sum(s.actual * s.column("day"))
    return a / b + s.covariance(s.actual, s.error) - s.mean(s.error > 1) * s.max(s.error)


def backwards(s):
    last = s.max(s.error) * s.mean(s.error > 1)
    shared, b = s.covariance(s.error, s.actual), s.sum(s.column("day") * s.actual)
    return s.sum(s.column("other") * s.error.abs()) / b + shared - last


@each_weighting
def test_a_reordered_formula_reads_and_merges_the_same_state(weight):
    before, after = state(forwards, weight), state(backwards, weight)
    right = rm.evaluate(pl.concat([FRAME] * 2), "y", "pred", by="g", metrics="mine", weight=weight)
    assert_same(rm.finalize([before, before]), right)
    assert_same(rm.finalize([before, after]), right)
    assert_same(rm.finalize(pl.concat([before, after], how="diagonal")), right)
    del CUSTOM["mine"]  # a worker can merge what it cannot finalize
    merged = rm.merge([before, after])
    with pytest.raises(ValueError, match="'mine', which is not defined here"):
        rm.finalize(merged)
    define(forwards)
    assert_same(rm.finalize(merged), right)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (lambda s: s.mean(s.error > 100), lambda s: s.mean(s.error > 101)),
        (lambda s: s.mean(s.error > 2e7), lambda s: s.mean(s.error > 3e7)),
        (lambda s: s.mean(s.error > 15), lambda s: s.mean(s.error >= 15)),
        (lambda s: s.mean(s.error < -0.005), lambda s: s.mean(s.error < -0.006)),
        (lambda s: s.mean(s.predicted > 0.5), lambda s: s.mean(s.predicted > 0.51)),
        (lambda s: s.mean(s.error), lambda s: s.mean(-s.error)),
        (lambda s: s.mean(s.error**2), lambda s: s.mean(s.error**2).sqrt()),
        (lambda s: s.mean(s.error), lambda s: s.sum(s.error)),
        (lambda s: s.max(s.error), lambda s: s.min(s.error)),
        (lambda s: s.mean(s.column("other")), lambda s: s.mean(s.column("day"))),
        (lambda s: s.mean(s.error), lambda s: s.domain(s.actual > 0) or s.mean(s.error)),
        (lambda s, k=1: s.mean(s.error * k), lambda s, j=1: s.mean(s.error * j)),
    ],
)
def test_a_changed_formula_is_refused_by_name(before, after):
    old, new = state(before), state(after)
    for call in (lambda: rm.finalize(old), lambda: rm.merge([old, new])):
        with pytest.raises(ValueError, match="'mine'"):
            call()
    define(before)  # as the message advises
    assert_same(rm.finalize(old), rm.evaluate(FRAME, "y", "pred", by="g", metrics="mine"))


def where(condition):
    return pl.when(condition).then(PRED).otherwise(0).alias("pred")


def inputs(actual="y", predicted="pred", **options):
    return rm.accumulate(FRAME, actual, predicted, **options)


@pytest.mark.parametrize(
    ("a", "b", "culprit"),
    [
        ({}, {"actual": Y.log()}, "the actual is computed from 'y'"),
        ({"actual": Y.log()}, {"actual": Y.log1p()}, "the actual"),
        *(({}, {"actual": pl.when(code != Y).then(Y)}, "the actual") for code in (-9999, 999_999)),
        *(({}, {"actual": y}, "the actual") for y in (Y.fill_nan(None), Y.clip(None, 2e7))),
        (*({"predicted": where(pl.col("day") >= year)} for year in (2001, 2002)), "the model"),
        ({"by": DATE.dt.month()}, {"by": DATE.dt.quarter()}, "the key 'date'"),
        ({"by": Y > 100}, {"by": Y > 1000}, "the key 'y'"),
        ({}, {"predicted": PRED.clip(0)}, "the model 'pred'"),
        ({"predicted": {"m": 1}}, {"predicted": {"m": 2}}, "the model 'm'"),
        ({"weight": "w"}, {"weight": pl.col("w") ** 2}, "the weight"),
        (*({"predicted": where(pl.col("g") == g)} for g in "ab"), "the model"),
        (*({"predicted": where(DATE.dt.month() == m)} for m in (1, 2)), "the model"),
        (*({"predicted": where(c)} for c in (pl.col("event"), ~pl.col("event"))), "the model"),
        (
            *({"metrics": rm.mase.with_options(scale=c)} for c in (pl.col("w"), pl.col("w") * 2)),
            "the column 'w' of mase",
        ),
        (*({"n_features": {"pred": size}} for size in (1, 2)), "the size of 'pred'"),
    ],
)
def test_a_changed_input_is_refused_by_name(a, b, culprit):
    with pytest.raises(ValueError, match=f"differ in how {culprit}"):
        rm.merge([inputs(**a), inputs(**b)])
    assert rm.finalize([inputs(**b), inputs(**b)], by=[])["count"].item() == 600


def test_an_input_may_be_written_in_another_way():
    looked_up = pl.col("h").replace_strict({0: 1.0, 1: 2.0})
    for a, b in (
        ({}, {"actual": Y.cast(pl.Float64)}),
        ({"by": DATE.dt.day()}, {"by": DATE.dt.day().cast(pl.Int64)}),
        ({"by": pl.lit("monday").alias("g")}, {"by": "g"}),
        ({"actual": Y * 2}, {"actual": Y + Y}),
        ({"weight": looked_up}, {"weight": looked_up}),
    ):
        assert rm.finalize([inputs(**a), inputs(**b)], by=[])["count"].item() == 600


def test_swapped_models_are_refused():
    states = [inputs(predicted={"a": a, "b": b}) for a, b in (("pred", "other"), ("other", "pred"))]
    with pytest.raises(ValueError, match=r"columns of the model 'a': \['pred'\] and \['other'\]"):
        rm.merge(states)


def test_a_formula_may_gain_an_option_that_changes_nothing():
    old = state(lambda s: s.mean(s.error))
    new = state(lambda s, k=1: s.mean(s.error * k))
    assert_same(rm.finalize([old, new]), rm.finalize([new, new]))
    doubled = rm.accumulate(FRAME, "y", "pred", by="g", metrics=CUSTOM["mine"].with_options(k=2))
    with pytest.raises(ValueError, match="formula of 'mine' differs"):
        rm.merge([old, doubled])
