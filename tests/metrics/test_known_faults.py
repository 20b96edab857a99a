"""Faults that metric libraries are known to have, each with the right value."""

import math

import polars as pl
import pytest

import polars_regmetrics as rm
from tests.oracle import NAN
from tests.support import close_to


def case(fault, metric, actual, predicted, right, w=None, dtypes=(pl.Float64,) * 2, **options):
    columns = {"y": (actual, dtypes[0]), "pred": (predicted, dtypes[1])}
    if w:
        columns["w"] = (w, pl.Float64)
    frame = pl.DataFrame([pl.Series(name, *column) for name, column in columns.items()])
    return pytest.param(frame, metric.with_options(**options), w and "w", right, id=fault)


@pytest.mark.parametrize(
    ("frame", "metric", "weight", "right"),
    [
        case(
            "unsigned subtraction wraps",
            rm.mae,
            [3, 7, 10],
            [5, 6, 14],
            7 / 3,
            dtypes=(pl.UInt32, pl.UInt32),
        ),
        case(
            "a squared integer overflows",
            rm.mse,
            [100000, 250000, 400000],
            [160000, 200000, 470000],
            11000000000 / 3,
            dtypes=(pl.Int32, pl.Int32),
        ),
        case(
            "Float32 loses the spread around a large mean",
            rm.r2,
            [8388608, 8388609, 8388609, 8388609],
            [8388609, 8388609, 8388609, 8388609],
            -1 / 3,
            dtypes=(pl.Float32, pl.Float32),
        ),
        case(
            "mixed dtypes meet in the narrower one",
            rm.mae,
            [16777217, 1],
            [16777216, 1],
            1 / 2,
            dtypes=(pl.Int64, pl.Float32),
        ),
        case(
            "a constant actual whose mean rounds gives -3e31",
            rm.r2,
            [0.1, 0.1, 0.1],
            [0.2, 0.1, 0],
            None,
        ),
        case(
            "two constant columns correlate", rm.pearson_r, [0.1, 0.1, 0.1], [0.7, 0.7, 0.7], None
        ),
        case("one row earns a perfect score", rm.explained_variance, [3], [10], None),
        case(
            "SST includes a row that has no prediction",
            rm.r2,
            [1, 2, 3, 4, 100],
            [2, 2, 2, 5, None],
            2 / 5,
        ),
        case(
            "a model with no predictions gets error 0", rm.mse, [1, 2, 3], [None, None, None], None
        ),
        case("a maximum hides NaN", rm.max_error, [1, 2, 3], [2, 4, NAN], NAN),
        case("a median hides NaN", rm.median_ae, [1, 2, 3], [2, 4, NAN], NAN),
        case(
            "a missed zero actual is dropped or divided by epsilon",
            rm.mape,
            [0, 2, 4],
            [1, 1, 5],
            math.inf,
        ),
        case(
            "zero actuals left out on request",
            rm.mape,
            [0, 2, 4],
            [1, 1, 5],
            3 / 8,
            skip_zeros=True,
        ),
        case("an exact hit on zero gives NaN", rm.smape, [0, 2], [0, 6], 1 / 2),
        case(
            "a negative weight gives a negative MSE",
            rm.mse,
            [1, 2, 4],
            [2, 2, 4],
            NAN,
            w=[-1, 3, 3],
        ),
        case(
            "zero-weight rows make the actual look varied",
            rm.r2,
            [1, 2, 0.1],
            [2, 2, 3],
            None,
            w=[0, 0, 3],
        ),
        case(
            "weighted R2 centred on the unweighted mean",
            rm.r2,
            [10, 12, 20],
            [11, 12, 18],
            35 / 41,
            w=[1, 2, 5],
        ),
        case(
            "equal weights move the median",
            rm.median_ae,
            range(1, 21),
            [0] * 20,
            21 / 2,
            w=[0.1] * 20,
        ),
        case(
            "the mean error is removed wrongly",
            rm.explained_variance,
            [1, 2, 3, 6],
            [3, 5, 5, 9],
            13 / 14,
        ),
        case("the domain is > -1, not >= 0", rm.msle, [-0.5, 1], [0, 3], 0.4804530139182014),
        case("outside the domain", rm.msle, [1, 2], [1, -2], NAN),
        case("a zero count breaks the deviance", rm.poisson_deviance, [0, 2], [1, 2], 1),
        case("a misplaced factor", rm.tweedie_deviance, [0, 4], [1, 1], 4, power=1.5),
        case("divides by n - p", rm.adj_r2, [1, 2, 3, 4, 5], [2, 2, 3, 4, 4], 3 / 5, n_features=2),
        case(
            "an unsigned count wraps below zero",
            rm.adj_r2,
            [1, 2, 3, 4, 5],
            [2, 2, 3, 4, 4],
            None,
            n_features=6,
        ),
        case(
            "the penalty turns negative, so the largest model wins",
            rm.aicc,
            [1, 2, 3, 4, 5],
            [2, 2, 3, 4, 4],
            None,
            n_features=4,
        ),
        case(
            "a zero-weight row counts in n",
            rm.adj_r2,
            [1, 3, 2, 5, 4, 50],
            [1.4, 2.2, 3, 3.8, 4.6, 5.4],
            13 / 25,
            n_features=1,
            w=[1, 1, 1, 1, 1, 0],
        ),
        case(
            "tools disagree on AIC",
            rm.aic,
            [1, 3, 2, 5, 4],
            [1.4, 2.2, 3, 3.8, 4.6],
            2.3574796651398193,
            n_features=1,
            convention="rss",
        ),
        case(
            "tools disagree on AIC",
            rm.aic,
            [1, 3, 2, 5, 4],
            [1.4, 2.2, 3, 3.8, 4.6],
            16.546864997186546,
            n_features=1,
            convention="statsmodels",
        ),
        case(
            "tools disagree on AIC",
            rm.aic,
            [1, 3, 2, 5, 4],
            [1.4, 2.2, 3, 3.8, 4.6],
            18.546864997186546,
            n_features=1,
            convention="r",
        ),
    ],
)
def test_the_right_value(frame, metric, weight, right):
    value = metric("y", "pred", weight=weight)
    right = close_to(right, rel=1e-13, abs=0)
    assert frame.select(value).item() == right
    assert frame.lazy().with_columns(g=1).group_by("g").agg(value).collect()[0, 1] == right
    assert rm.evaluate(frame, "y", "pred", weight=weight, metrics=metric)[0, -1] == right
