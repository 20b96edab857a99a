"""Scales, means over series and the leaderboard."""

import json
import math
from datetime import date, datetime, timedelta

import numpy as np
import polars as pl
import pytest
from scipy import stats
from utilsforecast import losses

import polars_regmetrics as rm
from polars_regmetrics.cli import main
from tests.support import assert_same, close_to

RNG = np.random.default_rng(0)
SERIES = {"series": "unique_id", "time": "ds"}
HISTORY = pl.DataFrame(
    {"unique_id": f"s{i:02}", "ds": date(2026, 1, 1) + timedelta(day), "y": RNG.gamma(4, 1 + i)}
    for i in range(12)
    for day in range(i, 70)
)
MODELS = ["ETS", "Naive", "Theta"]


def backtest():
    cutoffs = pl.DataFrame({"cutoff": [date(2026, 2, 15), date(2026, 2, 28)]})
    rows = HISTORY.join(cutoffs, how="cross")
    rows = rows.filter((pl.col("ds") - pl.col("cutoff")).dt.total_days().is_between(1, 7))
    for position, model in enumerate(MODELS):
        point = rows["y"] * RNG.lognormal(0, 0.2 + 0.05 * position, rows.height)
        bounds = {"lo-95": 0.5, "lo-80": 0.75, "hi-80": 1.3, "hi-95": 1.8}
        rows = rows.with_columns(
            point.alias(model), **{f"{model}-{b}": point * f for b, f in bounds.items()}
        )
    return rows


BACKTEST = backtest()
FORECASTS = rm.find_forecasts(BACKTEST)
SCALED = rm.add_scales(BACKTEST, HISTORY, "y", **SERIES, season=7, cutoff="cutoff")
QUANTILES = {m: [f"{m}-{b}" for b in ("lo-95", "lo-80", "hi-80", "hi-95")] for m in MODELS}
SHARES = np.array([0.025, 0.1, 0.9, 0.975])


@pytest.mark.parametrize(
    ("metric", "factor", "theirs"),
    [
        (rm.mase, 1, lambda: losses.mase(BACKTEST, MODELS, 7, HISTORY)),
        (rm.rmsse, 1, lambda: losses.rmsse(BACKTEST, MODELS, 7, HISTORY)),
        (rm.smape, 2, lambda: losses.smape(BACKTEST, MODELS)),
        (rm.crps, 2, lambda: losses.mqloss(BACKTEST, QUANTILES, SHARES)),
        (rm.wql, 1, lambda: losses.scaled_crps(BACKTEST, QUANTILES, SHARES)),
        (rm.coverage.with_options(level=0.8), 1, lambda: losses.coverage(BACKTEST, MODELS, 80)),
        (
            rm.interval_score.with_options(level=0.95),
            1,
            lambda: losses.winkler_score(BACKTEST, MODELS, 95),
        ),
    ],
)
def test_agreement_with_utilsforecast(metric, factor, theirs):
    keys = ["unique_id", "cutoff"]
    right = theirs().sort(keys).select(MODELS).to_numpy() * factor
    table = rm.evaluate(SCALED, "y", FORECASTS, by=keys, metrics=metric)
    assert table[metric.name].to_list() == close_to(right.ravel().tolist())
    table = rm.evaluate(SCALED, "y", FORECASTS, average_over=keys, metrics=metric)
    assert table[metric.name].to_list() == close_to(right.mean(axis=0).tolist())


@pytest.mark.parametrize("cutoff", [None, "cutoff"])
@pytest.mark.parametrize("season", [7, "1w", timedelta(7)])
def test_the_order_and_the_types_of_the_training_rows_do_not_matter(season, cutoff):
    data = BACKTEST if cutoff else BACKTEST.drop("cutoff", "ds")
    right = rm.add_scales(data, HISTORY, "y", **SERIES, season=7, cutoff=cutoff)
    assert_same(right.drop("mae_scale", "rmse_scale"), data)
    for train in (
        HISTORY.sample(fraction=1, shuffle=True, seed=0).lazy(),
        HISTORY.sort("ds").cast({"unique_id": pl.Categorical}).to_pandas(),
        HISTORY.reverse(),
    ):
        assert_same(rm.add_scales(right, train, "y", **SERIES, season=season, cutoff=cutoff), right)


@pytest.mark.parametrize(
    ("times", "season"),
    [
        ([1, 2, 4, 5], "1i"),
        ([date(2026, 1, day) for day in (1, 8, 22, 29)], "1w"),
        ([date(2026, 1, 31), date(2026, 2, 28), date(2026, 4, 30), date(2026, 5, 31)], "1mo"),
        (
            pl.Series([datetime(2026, 3, day) for day in (26, 27, 29, 30)]).dt.replace_time_zone(
                "CET"
            ),
            "1d",
        ),
    ],
)
def test_a_duration_steps_over_gaps(times, season):
    train = pl.DataFrame({"ds": times, "y": [1, 4, 100, 104]})
    scaled = rm.add_scales(pl.DataFrame({"y": [1]}), train, "y", time="ds", season=season)
    assert list(scaled.row(0)) == close_to([1, 3.5, math.sqrt(12.5)])


def test_the_periods_of_pandas_are_dates():
    train = pl.DataFrame(
        {"ds": [date(2026, m, 1) for m in (1, 2, 4, 5)], "y": [1, 4, 100, 104]}
    ).to_pandas()
    train["ds"] = train["ds"].dt.to_period("M")
    data = train.assign(cutoff=train["ds"] + 1)
    scaled = rm.add_scales(data, train, "y", time="ds", season="1mo", cutoff="cutoff")
    assert scaled["mae_scale"].to_list() == [3, 3, 3.5, 3.5]


def test_series_without_a_scale():
    train = pl.DataFrame(
        {"id": [1, 2, 2, 3, 3, 3, 3], "ds": [1, 1, 2, 1, 2, 3, 4], "y": [5, 5, 5, 1, None, 2, 6]}
    )
    test = pl.DataFrame({"id": [4, 3, 2, 1], "y": 1, "p": 3}, schema_overrides={"id": pl.UInt8})
    scaled = rm.add_scales(test, train, "y", series="id", time="ds")
    assert scaled["mae_scale"].to_list() == [None, 4, 0, None]
    table = rm.evaluate(scaled.remove(id=2), "y", "p", metrics="mase", average_over="id")
    assert table["n_series", "mase", "mase_undefined"].row(0) == (3, 0.5, 2)


@pytest.mark.parametrize(
    ("train", "options", "message"),
    [
        (pl.concat([HISTORY, HISTORY[:1]]), {}, "several rows for unique_id=s00 and the time 2026"),
        (HISTORY.with_columns(pl.col("ds").shift()), {}, "without a time"),
        (HISTORY, {"season": "-1w"}, "duration like '1w'"),
        (HISTORY, {}, "could not know; pass cutoff='cutoff'"),
        (HISTORY, {"season": "12m"}, "whole days"),
        (HISTORY, {"season": "1y"}, "one season apart"),
        (HISTORY, {"season": 0}, "season must be"),
        (HISTORY, {"cutoff": "y"}, "the cutoff is Float64"),
        (HISTORY.cast({"ds": pl.String}), {}, "convert it to dates"),
    ],
)
def test_bad_training_data(train, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        rm.add_scales(BACKTEST, train, "y", **SERIES, **options)


def test_mase_says_where_its_scale_comes_from():
    with pytest.raises(ValueError, match="add_scales"):
        rm.evaluate(BACKTEST, "y", "ETS", metrics="mase")


def test_a_mean_over_series_with_totals_and_intervals():
    options = {"metrics": ["rmse", "median_ae"], "totals": True, "ci": 0.9}
    table = rm.evaluate(BACKTEST, "y", "ETS", by="cutoff", average_over="unique_id", **options)
    scores = rm.evaluate(BACKTEST, "y", "ETS", by="unique_id", metrics=options["metrics"])
    total = table.row(-1, named=True)
    assert (total["level"], total["count"], total["n_series"]) == (0, BACKTEST.height, 12)
    assert total["median_ae"] == close_to(scores["median_ae"].mean())
    lower, upper = stats.ttest_1samp(scores["rmse"], 0).confidence_interval(0.9)
    mean = scores["rmse"].mean()  # Student's steps are taken on the log scale
    right = [mean * math.exp(end / mean - 1) for end in (lower, upper)]
    assert [total["rmse_lower"], total["rmse_upper"]] == close_to(right)


@pytest.mark.parametrize(
    ("metric", "loss"), [("mase", lambda v: v), ("r2", lambda v: 1 - v), ("bias", abs)]
)
def test_the_leaderboard_follows_its_definitions(metric, loss):
    scores = rm.evaluate(SCALED, "y", MODELS, by="unique_id", metrics=metric)[metric]
    values = scores.to_numpy().reshape(12, 3)
    own = loss(values)
    table = rm.leaderboard(
        SCALED, "y", FORECASTS, over="unique_id", metric=metric, baseline="Naive"
    )
    assert table["model"].to_list() == [MODELS[i] for i in own.mean(axis=0).argsort()]
    for row in table.to_dicts():
        i = MODELS.index(row["model"])
        assert [
            row[name] for name in ("value", "mean_rank", "win_rate", "best_in", "skill")
        ] == close_to(
            [
                values[:, i].mean(),
                stats.rankdata(own, axis=1)[:, i].mean(),
                (own[:, [i]] < np.delete(own, i, axis=1)).mean(),
                (own.argmin(axis=1) == i).sum(),
                1 - stats.gmean((own[:, i] / own[:, 1]).clip(0.01, 100)),
            ]
        )


def test_ties_gaps_and_nan_on_a_leaderboard():
    frame = pl.DataFrame(
        {"id": range(4), "y": 0.0, "a": [0, 1, None, math.nan], "b": [0, 2, 9, 1.0]}, strict=False
    )
    table = rm.leaderboard(frame, "y", "a", over="id", baseline="b", metric="mae")
    assert table.row(0) == ("b", 3, 1, 1.0, 1.5, 0.5, 1, 0.0)
    assert math.isnan(table["value"][1])
    table = rm.leaderboard(frame[:3], "y", ["b", "a"], over="id", baseline="b", metric="mae")
    assert list(table.row(0)[1:]) == close_to([2, 1, 0.5, 1.25, 0.75, 1, 1 - math.sqrt(0.5)])


def test_the_command_line_names_distributions(tmp_path, capsys):
    BACKTEST.write_csv(path := tmp_path / "backtest.csv")
    interval = rm.Interval("ETS-lo-80", "ETS-hi-80", 0.8, "ETS")
    named = {"a": rm.Normal("ETS", "Naive"), "ETS": rm.Ensemble(MODELS)}
    for words, right in {
        "evaluate --forecasts --average-over unique_id": rm.evaluate(
            BACKTEST, "y", FORECASTS, average_over="unique_id"
        ),
        "evaluate --predicted interval:ETS-lo-80,ETS-hi-80,level=0.8,point=ETS": rm.evaluate(
            BACKTEST, "y", interval
        ),
        "evaluate --predicted a=normal:ETS,Naive ensemble:ETS,Naive,Theta": rm.evaluate(
            BACKTEST, "y", named
        ),
        "evaluate --predicted quantiles:0.5=ETS": rm.evaluate(
            BACKTEST, "y", rm.Quantiles({0.5: "ETS"})
        ),
        "compare --forecasts --baseline Naive": rm.compare(
            BACKTEST, "y", FORECASTS, baseline="Naive"
        ),
        "leaderboard --forecasts --over unique_id --metric wql --baseline Naive": rm.leaderboard(
            BACKTEST, "y", FORECASTS, over="unique_id", metric="wql", baseline="Naive"
        ),
    }.items():
        command, *flags = words.split()
        assert main([command, str(path), "--actual", "y", *flags, "--format", "json"]) == 0
        assert_same(
            pl.DataFrame(json.loads(capsys.readouterr().out), right.schema), right, rel=1e-8
        )
    assert main(["evaluate", str(path), "--actual", "y", "--predicted", "interval:a,b"]) == 2
    assert "like interval:LOWER,UPPER,level=0.8" in capsys.readouterr().err


@pytest.mark.parametrize("season", ["365d", "12m", "52w"])
def test_monthly_rows_need_a_season_in_months(season):
    months = pl.datetime_range(pl.datetime(2018, 1, 1), pl.datetime(2022, 12, 1), "1mo")
    train = pl.select(ds=months).with_columns(y=pl.int_range(pl.len()))
    with pytest.raises(ValueError, match="'12mo'"):
        rm.add_scales(train[-1:], train[:-1], "y", time="ds", season=season)
    assert (
        rm.add_scales(train[-1:], train[:-1], "y", time="ds", season="12mo")["mae_scale"][0] == 12
    )


def test_the_forecast_period_may_not_be_in_the_history():
    whole = pl.DataFrame({"ds": range(8), "y": [1, 2, 4, 5, 7, 8, 50, 90]})
    options = {"actual": "y", "time": "ds"}
    with pytest.raises(ValueError, match="end train before they begin"):
        rm.add_scales(whole[6:], whole[:7], **options)
    assert rm.add_scales(whole[6:], whole[:6], **options)["mae_scale"][0] == 1.4
    assert rm.add_scales(whole[6:], whole, cutoff=pl.lit(5), **options)["mae_scale"][0] == 1.4
    assert rm.add_scales(whole[:6], whole[:6], **options)["mae_scale"][0] == 1.4


def test_rows_out_of_order_may_come_late():
    train = pl.select(ds=pl.int_range(30_000)).with_columns(y=pl.col("ds") ** 2)
    late = pl.concat([train[:25_000], train[25_000:].reverse()])
    scaled = rm.add_scales(pl.DataFrame({"y": [1]}), late, "y", time="ds")
    assert scaled["mae_scale"].item() == 29_999


@pytest.mark.parametrize("metric", [None, "rmse"])
def test_a_leaderboard_ranks_by_the_root_of_the_mean_mse(metric):
    # One sale in six series: zeros have the lower mean RMSE, and the higher mean MSE.
    frame = pl.DataFrame({"id": range(6), "y": [6.0, 0, 0, 0, 0, 0], "zero": 0.0, "mean": 1.0})
    table = rm.leaderboard(frame, "y", ["zero", "mean"], over="id", metric=metric)
    assert table["model"].to_list() == ["mean", "zero"]
    assert table["value"].to_list() == close_to([5**0.5, 6**0.5])
