"""A window's value depends on its own rows alone."""

import numpy as np
import polars as pl
import pytest

import polars_regmetrics as rm
from tests.oracle import CLASSES, expected
from tests.support import close_to, configured, each_case, each_weighting

FILL_VALUES = [1e13, 9.96921e36, 1e150]


def series(seed, unit=1.0):
    rng = np.random.default_rng(seed)
    y = rng.normal(50, 5, 240)
    columns = {"y": y, "pred": y + rng.normal(size=240), "other": y + rng.normal(size=240)}
    frame = pl.DataFrame({name: values * unit for name, values in columns.items()})
    return frame.with_columns(w=rng.uniform(1, 2, 240), t=pl.int_range(240))


def filled(frame, column, value):
    size = pl.lit(np.random.default_rng(0).uniform(0.5, 1, frame.height)) * value
    is_hit = pl.col("t").is_in([31, 34, 40, 41, 57])
    return frame.with_columns(pl.when(is_hit).then(size).otherwise(column).alias(column))


def last_windows(frame, value):
    yield frame.rolling("t", period="20i").agg(value)[-1, 1]
    yield frame.lazy().rolling("t", period="20i").agg(value).collect()[-1, 1]
    yield frame.group_by_dynamic("t", every="5i", period="20i").agg(value).filter(t=220)[0, 1]


@each_case
@each_weighting
def test_a_window_forgets_huge_values_that_have_left_it(name, options, weight):
    frame = series(1)
    if name in CLASSES:
        frame = frame.with_columns(y=(pl.col("y") > 50) * 1.0, pred=pl.col("pred") / 100)
    value = configured(name, options)("y", "pred", weight=weight)
    right = close_to(expected(name, frame.tail(20), weight, **options), rel=1e-7)
    for column, fill in zip(("y", "pred", weight or "other"), FILL_VALUES, strict=True):
        assert list(last_windows(filled(frame, column, fill), value)) == [right] * 3


@pytest.mark.parametrize("unit", [1e-12, 1e-4, 1e4, 1e8])
@pytest.mark.parametrize("name", ["mae", "rmse", "r2", "wape"])
def test_in_any_unit_and_under_large_weights(name, unit):
    frame = series(2, unit).with_columns(pl.col("w") * 1e9)
    right = close_to(expected(name, frame.tail(20), "w"), rel=1e-7, abs=0)
    value = getattr(rm, name)("y", "pred", weight="w")
    assert list(last_windows(filled(frame, "y", 9.96921e36), value)) == [right] * 3


def test_a_window_that_holds_a_huge_value_shows_it():
    frame = filled(series(3), "y", 1e30)
    found = frame.rolling("t", period="20i").agg(rm.mae("y", "pred"))["mae"][45]
    assert found == close_to(expected("mae", frame[26:46]))
