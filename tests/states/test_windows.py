"""Trailing windows and intervals from states."""

from datetime import UTC, date, datetime, timedelta
from zoneinfo import ZoneInfo

import polars as pl
import pytest

import polars_regmetrics as rm
from tests.monitoring.nights import START, daily
from tests.support import (
    assert_same,
    clean,
    configured,
    dirty_for,
    each_case,
    each_weighting,
)

MODELS = ["pred", "other"]


def merges(metric):
    return rm.catalogue().filter(name=metric.name)["merges"].item() and metric.recipe.merges


@each_case
@each_weighting
def test_each_window_equals_evaluate_on_dirty_rows(name, options, weight):
    if not merges(metric := configured(name, options)):
        pytest.skip("it sorts")
    frame, arguments = (
        dirty_for(name).filter(pl.col("g") < 50),
        {"metrics": metric, "weight": weight},
    )
    table = rm.trailing(rm.accumulate(frame, "y", "pred", by="g", **arguments), "g", 3)
    copies = pl.concat(frame.with_columns(pl.col("g") + lag) for lag in range(3))
    right = rm.evaluate(copies.filter(pl.col("g") < 50), "y", "pred", by="g", **arguments)
    assert_same(table.drop("n_periods"), right)


HOURS = pl.datetime_range(
    datetime(2026, 3, 26), datetime(2026, 4, 2), "9h", time_zone="CET", eager=True
)


@pytest.mark.parametrize(
    ("times", "period", "every"),
    [
        (pl.Series([START + timedelta(day**2 // 5) for day in range(20)]), "13d", None),
        (pl.Series([START + timedelta(day * 9) for day in range(20)]), "2mo", "1mo"),
        (HOURS, "2d", None),
        (HOURS, "1d3h", "1d"),
    ],
)
def test_calendars_gaps_and_steps(times, period, every):
    frame = clean().with_columns(time=pl.lit(times).gather(pl.col("day") % len(times)))
    frame = frame.with_columns(y=pl.when(pl.col("day") == 1).then(1e30).otherwise("y"))
    options = {"metrics": ["r2", "mae", "max_error", "pearson_r"], "weight": "w"}
    state = rm.accumulate(frame, "y", MODELS, by=["time", "g", "h"], **options)
    table = rm.trailing(state, "time", period, every=every, by="g")
    if every is None:
        assert (
            table["g", "time"]
            .unique(maintain_order=True)
            .equals(frame["g", "time"].unique().sort(pl.all()))
        )
    else:
        assert table["time"].max() == times.max()
    for (end,), found in table.group_by("time"):
        end = pl.lit(end, times.dtype)
        rows = frame.filter(pl.col("time").is_between(end.dt.offset_by(f"-{period}"), end, "right"))
        rows = rows.join(found["g"].unique().to_frame(), "g")
        right = rm.evaluate(rows, "y", MODELS, by="g", time="time", ci=0.9, **options)
        assert_same(found.drop("time"), right.select(found.drop("time").columns), rel=1e-9)


@pytest.mark.parametrize(
    ("time", "period", "message"),
    [
        ("day", "7d", "like '7i'"),
        ("day", 0, "must be a duration"),
        ("g", 7, "whole numbers"),
        ("dya", 7, "did you mean 'day'"),
    ],
)
def test_bad_windows(time, period, message):
    with pytest.raises((TypeError, ValueError), match=message):
        rm.trailing(rm.accumulate(clean(), "y", "pred", by=["g", "day"]), time, period)


@pytest.mark.parametrize(
    "units", [{"time": "day"}, {"cluster": "shop"}, {"cluster": "shop", "time": "day"}]
)
@each_weighting
def test_intervals_equal_those_of_evaluate(units, weight):
    frame = clean(900).with_columns(
        shop=pl.int_range(900) % 11,
        other=pl.when(pl.col("day") != 3).then("other"),
        y=pl.col("y") * ((pl.col("g") != "a") | (pl.int_range(900) < 15)),
    )
    metrics = ["r2", "wape", "bias", "max_error", rm.skill.with_options(baseline="other")]
    options = {"metrics": metrics, "weight": weight}
    states = [
        rm.accumulate(part, "y", ["pred", "chance"], by=["g", "shop", "day"], **options)
        for part in frame.iter_slices(400)
    ]
    right = rm.evaluate(
        frame, "y", ["pred", "chance"], by="g", ci=0.9, totals=True, **units, **options
    )
    assert right["wape_lower"].null_count() == 2  # the segment with few events
    assert_same(rm.finalize(states, by="g", ci=0.9, totals=True, **units), right, rel=1e-7)


def test_keys_may_be_expressions_and_added_columns():
    flights, month = rm.datasets.flights(), pl.col("date").dt.month().alias("month")
    state = rm.accumulate(flights, "air_time", "boosted", by=["origin", "date"])
    state, flights = (f.with_columns(is_jfk=pl.col("origin") == "JFK") for f in (state, flights))
    right = rm.evaluate(flights, "air_time", "boosted", by=["is_jfk", month])
    assert_same(rm.finalize(state, by=["is_jfk", month]), right)
    with pytest.raises(ValueError, match="cluster or time"):
        rm.finalize(state, ci=0.95)


@each_weighting
def test_every_table_counts_the_rows_of_a_metric_with_its_own_column(weight):
    frame = daily(2, 20).with_columns(w=2.0, mae_scale=pl.when(pl.col("day") % 4 > 0).then(1.0))
    skill = rm.skill.with_options(baseline="mae_scale")
    options = {"metrics": ["mae", "mase", skill], "weight": weight}
    state = rm.accumulate(frame, "y", "pred", by=["g", "date"], **options)
    inference = {"ci": 0.9, "time": "date"}
    for table in (
        rm.evaluate(frame, "y", "pred", **options),
        rm.evaluate(frame, "y", "pred", **options, **inference),
        rm.evaluate(frame, "y", "pred", average_over="g", **options),
        rm.finalize(state, by=[]),
        rm.finalize(state, by=[], **inference),
        rm.trailing(state, "date", "20d", by=[]).tail(1),
    ):
        assert table.columns[-2:] == ["mase_count", "skill_count"]
        assert table["count", "mase_count", "skill_count"].row(0) == (
            frame.height,
            *[frame["mae_scale"].count()] * 2,
        )


def counts(times, period, **options):
    frame = pl.DataFrame({"t": times, "y": 1.0, "p": 2.0})
    return rm.trailing(rm.accumulate(frame, "y", "p", by="t"), "t", period, **options)["count"]


FIRSTS = pl.date_range(date(2024, 1, 1), date(2025, 12, 1), "1mo", eager=True)


@pytest.mark.parametrize(
    "times", [FIRSTS, FIRSTS.dt.month_end(), FIRSTS.dt.offset_by("27d")], ids=["1", "last", "28"]
)
@pytest.mark.parametrize(("period", "n"), [("1mo", 1), ("1q", 3), ("1y", 12)])
def test_a_window_of_months_holds_that_many(times, period, n):
    right = [min(place + 1, n) for place in range(24)]
    assert counts(times, period).to_list() == right
    assert counts(times, period, every="1mo").to_list() == right


def test_a_month_of_days_is_the_calendars():
    days = pl.date_range(date(2024, 1, 1), date(2024, 4, 30), eager=True)
    assert counts(days, "1mo", every="1mo").to_list() == [31, 29, 31, 30]


@pytest.mark.parametrize(
    ("zone", "first"),
    [
        ("CET", datetime(2026, 3, 25, 2)),
        ("CET", datetime(2026, 10, 21, 2)),
        ("Cuba", datetime(2026, 3, 4)),
    ],
)
def test_a_day_holds_one_daily_time_when_the_clocks_change(zone, first):
    walls = (first.replace(tzinfo=ZoneInfo(zone)) + timedelta(n) for n in range(9))
    times = pl.Series([wall.astimezone(UTC) for wall in walls]).dt.convert_time_zone(zone)
    assert counts(times, "1d").to_list() == [1] * 9
    assert counts(times, "1d", every="1d").to_list() == [1] * 9


def test_a_day_of_hours_has_23_or_25_when_the_clocks_change():
    for first, n in ((datetime(2026, 3, 27), 23), (datetime(2026, 10, 23), 25)):
        hours = pl.datetime_range(first, first + timedelta(5), "1h", time_zone="CET", eager=True)
        assert set(counts(hours, "1d")[24:]) == {24, n}
