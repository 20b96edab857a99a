"""Metrics of plain arrays, and scorers for scikit-learn."""

import math

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import sklearn
from sklearn import metrics
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV, cross_val_score

import polars_regmetrics as rm
from tests.oracle import expected
from tests.support import close_to, dirty_for, each_case, each_weighting

RNG = np.random.default_rng(0)
X = RNG.normal(size=(60, 2))
Y, W = X @ [2, 1] + 9 + RNG.normal(size=60), RNG.uniform(0.5, 3, 60)


@each_case
@each_weighting
def test_every_metric_gives_the_exact_value(name, options, weight):
    for rows in [*dirty_for(name).partition_by("g")[:12], dirty_for(name).clear()]:
        given = {option: rows[v] if v == "other" else v for option, v in options.items()}
        found = getattr(rm, name)(rows["y"], rows["pred"], weight=weight and rows["w"], **given)
        assert found == close_to(expected(name, rows, weight, **options))
        assert found is None or type(found) is float


@pytest.mark.parametrize(
    "make",
    [
        *[list, tuple, pl.Series, pd.Series, pa.array, lambda v: pa.chunked_array([v[:1], v[1:]])],
        lambda values: pd.Series(values, index=[9, 3, 5, 1], dtype="Int8"),
        lambda values: np.array(values, dtype=object),
        lambda values: np.ma.masked_invalid(np.array(values, dtype=float)),
        lambda values: [[value] for value in values],
        lambda values: pd.DataFrame({0: values}),
        lambda values: pa.table({"a": values}),
    ],
)
def test_every_kind_of_array_with_a_missing_value(make):
    assert (
        rm.mae(make([1, 2, None, 7]), np.array([2, 0, 5, 7], np.uint8), weight=make([1, 2, 1, 1]))
        == 1.25
    )


def test_nan_in_numpy_is_nan():
    assert math.isnan(rm.mae(np.array([1, np.nan]), [1, 2.5]))


@pytest.mark.parametrize("make", [np.asarray, pd.DataFrame, pl.DataFrame, np.ndarray.tolist])
def test_several_columns_give_their_mean(make):
    actual, predicted = X + 1, X * 1.2 + 0.9
    right = metrics.r2_score(actual, predicted, sample_weight=W)
    assert rm.r2(make(actual), make(predicted), weight=W) == close_to(right)


def test_long_arrays_and_constants():
    actual = RNG.normal(1e6, 1, 300_000)
    assert rm.r2(actual, 1e6) == close_to(metrics.r2_score(actual, np.full(300_000, 1e6)), abs=1e-9)


@pytest.mark.parametrize(
    ("actual", "predicted", "options", "message"),
    [
        ([1, 2], [1], {}, "actual has 2 rows, but predicted has 1"),
        ([1, 2], [1, 2], {"weight": [1]}, "but weight has 1"),
        (X, Y, {}, "actual has 2 columns, but predicted has 1"),
        (Y, X, {}, "but predicted has 2"),
        ("y", Y, {}, "actual names a column"),
        (Y, Y, {"weight": pl.col("w")}, "weight names a column"),
        (np.array(["1"]), [1], {}, "not numbers"),
        ([1, "2"], [1, 2], {}, "must hold numbers"),
        (np.ones((1, 1, 1)), [1], {}, "one or two dimensions"),
    ],
)
def test_bad_arrays(actual, predicted, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        rm.mae(actual, predicted, **options)


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (rm.scorer("mae"), "neg_mean_absolute_error"),
        (rm.scorer(rm.r2), "r2"),
        (metrics.make_scorer(rm.mae, greater_is_better=False), "neg_mean_absolute_error"),
    ],
)
def test_a_weighted_search_in_two_processes(ours, theirs):
    def scores(scoring, n_jobs):
        search = GridSearchCV(Ridge(), {"alpha": [1, 50]}, scoring=scoring, cv=2, n_jobs=n_jobs)
        return search.fit(X, Y, sample_weight=W).cv_results_["mean_test_score"]

    assert scores(ours, 2) == pytest.approx(scores(theirs, 1))


def test_routed_weights():
    with sklearn.config_context(enable_metadata_routing=True):
        model = Ridge().set_fit_request(sample_weight=False)
        found, right = (
            cross_val_score(
                model,
                X,
                Y,
                scoring=s.set_score_request(sample_weight=True),
                params={"sample_weight": W},
            )
            for s in (rm.scorer("r2"), metrics.make_scorer(metrics.r2_score))
        )
    assert found == pytest.approx(right)


def test_probabilities_and_metrics_that_are_best_at_zero():
    found, right = (
        cross_val_score(LogisticRegression(), X, Y > 9, scoring=scoring)
        for scoring in (rm.scorer("log_loss"), "neg_log_loss")
    )
    assert found == pytest.approx(right)
    model = Ridge().fit(X, Y)
    assert [rm.scorer("bias")(model, X, Y + shift) for shift in (-2, 2)] == pytest.approx([-2, -2])
    assert math.isnan(rm.scorer("r2")(model, X, np.ones(60)))
    with pytest.raises(ValueError, match="no direction"):
        rm.scorer("count")


def test_one_row_may_hold_nearly_all_the_weight():
    rng = np.random.default_rng(0)
    y = 1e9 + rng.normal(size=1000)
    predicted, weight = y + rng.normal(size=1000) / 2, np.append(1e12, np.ones(999))
    predicted[0] = y[0]
    spread = np.cov(y - y[0], aweights=weight, ddof=0)
    right = 1 - np.average((predicted - y) ** 2, weights=weight) / spread
    assert rm.r2(y, predicted, weight=weight) == pytest.approx(right, rel=1e-5)


class Amounts(pd.Series):
    pass


@pytest.mark.parametrize("kind", [Amounts, pd.array, pd.Index])
def test_nan_is_missing_in_every_kind_of_pandas_array(kind):
    assert rm.mae(kind([1, 2, np.nan]), kind([2, 3, 4.0])) == 1
