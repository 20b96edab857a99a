"""No alert means that the usual volume was tested and is fine."""

from datetime import date, datetime, timedelta

import polars as pl
import pytest

import polars_regmetrics as rm
from polars_regmetrics.cli import main
from tests.monitoring.nights import START, daily, state_of
from tests.support import close_to

ROWS = daily(4, 91)
G, DAY, Y, PRED = map(pl.col, ("g", "day", "y", "pred"))
ROW = pl.int_range(pl.len())


def day(number):
    return START + timedelta(number)


def drift(rows, metrics="mae", **options):
    return rm.drift(state_of(rows, metrics), "date", **{"recent": "7d"} | options)


def alerts(rows, **options):
    return " | ".join(drift(rows, **options)["alert"].drop_nulls())


def worse(rows, where, factor=20):
    return rows.with_columns(pred=Y + (PRED - Y) * pl.when(where).then(factor).otherwise(1))


def without(rows, column, where):
    return rows.with_columns(pl.when(~where).then(column).alias(column))


def test_the_total_is_tested_beside_the_segments():
    table = drift(ROWS)
    assert table["g", "level"].rows() == [(0, 1), (1, 1), (2, 1), (3, 1), (None, 0)]
    assert table["window_start", "window_end", "alert"].unique().rows() == [
        (day(84), day(90), None)
    ]
    figures = ("count", "value", "reference_value", "usual_upper", "p_value")
    assert table[figures].row(-1) == close_to(drift(ROWS, by=[])[figures].row(0))


def test_a_shift_towards_a_hard_segment_shows_in_the_total():
    is_hard = pl.when(DAY >= 84).then(6).otherwise(2) > ROW % 10
    table = drift(worse(daily(4, 91).with_columns(g=is_hard), G, 10))
    assert table["verdict"].to_list() == ["unclear", "unclear", "worse"]


@pytest.mark.parametrize("reference", [None, "12w"])
def test_a_row_in_the_far_future(reference):
    rows = pl.concat([worse(ROWS, DAY >= 84), ROWS[:2].with_columns(date=date(2042, 1, 1))])
    assert "up to 2042-01-01 holds 2 rows, against a usual 560" in alerts(rows, reference=reference)
    assert drift(rows, as_of=day(91), reference=reference)["verdict"].eq("worse").all()


def test_a_row_in_the_far_past():
    rows = pl.concat([ROWS, ROWS[:1].with_columns(date=date(1900, 1, 1))])
    assert (alerts(rows), "is worse" in alerts(worse(rows, DAY >= 84))) == ("", True)


@pytest.mark.parametrize(
    ("rows", "reason"),
    [
        (ROWS.with_columns(G + 9 * ((G == 0) & (DAY >= 84))), "40% of the volume could not"),
        (ROWS.remove(G == 0, DAY >= 77), "25% of the volume could not be tested (the segment has"),
        (ROWS.filter(DAY < 21), "100% of the volume could not be tested (too few earlier"),
        (ROWS.filter((DAY < 84) | (ROW % 4 == 0)), "holds 140 rows, against a usual 560"),
    ],
)
def test_volume_that_was_not_tested(rows, reason):
    assert reason in alerts(rows)


def test_segments_may_come_and_go_a_few_at_a_time():
    rows = daily(20, 91).remove(((G == 0) & (DAY >= 84)) | ((G == 1) & (DAY < 84)))
    assert alerts(rows.remove(G < 10, G > 1, DAY > 20)) == ""


def test_a_job_that_has_stopped():
    assert alerts(ROWS, as_of=day(91)) == alerts(ROWS, as_of=str(day(91)), recent="1d") == ""
    assert f"the state ends at {day(90)}" in alerts(ROWS, as_of=day(95))
    assert "holds 0 rows" in alerts(ROWS, as_of=day(92), recent="1d")
    assert "holds 0 rows" in alerts(ROWS, as_of=day(900))


def test_the_usual_volume_is_that_of_the_weekday():
    rows = daily(1, 91).filter((DAY % 7 < 5) | ((DAY % 7 == 5) & (ROW % 5 == 0)))
    for today in range(85, 92):
        assert "holds" not in alerts(rows, recent="1d", as_of=day(today))
    assert "against a usual 20" in alerts(rows, recent="1d", as_of=day(92))


@pytest.mark.parametrize("key", ["month_start", "month_end"])
@pytest.mark.parametrize("last", [date(2026, 12, 31), date(2027, 1, 31), date(2027, 2, 28)])
def test_monthly_states_are_due_when_the_month_is_over(key, last):
    rows = daily(1, 420).filter(pl.col("date") <= last)
    rows = rows.with_columns(getattr(pl.col("date").dt, key)())
    due = (last + timedelta(33)).replace(day=1)
    for today in (last + timedelta(1), due - timedelta(2), due - timedelta(1), due):
        assert ("holds 0 rows" in alerts(rows, recent="1mo", as_of=today)) == (today == due)


def test_today_includes_its_hours():
    hours = pl.col("date").cast(pl.Datetime).dt.offset_by("9h").dt.replace_time_zone("CET")
    for today in (day(80), datetime.combine(day(80), datetime.max.time()), f"{day(80)}T09:00"):
        table = drift(ROWS.with_columns(hours), as_of=today, by=[])
        assert (table["window_end"][0].date(), table["alert"][0]) == (day(80), None)


@pytest.mark.parametrize("labelled", [1, 4])
@pytest.mark.parametrize("late", [3, 10, 28])
def test_the_latest_window_with_its_actuals_is_tested(late, labelled):
    rows = without(ROWS, "y", (90 - late < DAY) | (ROW % labelled > 0))
    table = drift(rows)
    assert table["window_end", "alert"].unique().rows() == [(day(90 - late), None)]
    errors = rows.filter(DAY.is_between(84 - late, 90 - late)).select((PRED - Y).abs().mean())
    assert table["value"][-1] == close_to(errors.item())
    assert "is worse" in alerts(worse(rows, 84 - late <= DAY))


@pytest.mark.parametrize(("others_late", "their_end"), [(0, 90), (2, 83)])
def test_late_actuals_of_one_segment_do_not_hold_back_the_others(others_late, their_end):
    is_late = pl.when(G == 0).then(69).otherwise(90 - others_late) < DAY
    table = drift(rows := without(ROWS, "y", is_late))
    assert table["window_end"].to_list() == [day(71), *[day(their_end)] * 3, day(71)]
    assert (table["window_end"] - table["window_start"]).eq(timedelta(6)).all()
    errors = rows.filter(G == 1, DAY.is_between(their_end - 6, their_end))
    assert table["value"][1] == close_to(errors.select((PRED - Y).abs().mean()).item())
    assert table["alert"].count() == 0
    faulty = without(worse(ROWS, (G == 1) & (DAY > 76)), "y", is_late)
    assert drift(faulty).drop_nulls("alert")["g"].to_list() == [1]


@pytest.mark.parametrize("column", ["y", "pred"])
def test_rows_that_no_longer_count_never_become_usual(column):
    rows = without(daily(4, 181), column, (G == 0) & (DAY > 80))
    assert "25% of the volume could not be tested (every recent row lacks" in alerts(rows)


def test_a_segment_that_never_has_actuals_is_not_expected_to():
    assert alerts(without(ROWS, "y", G == 0)) == ""


def test_actuals_that_are_too_late():
    rows = without(ROWS, "y", DAY > 61)
    assert f"ends at {day(61)}, which is past the lag" in alerts(rows)
    assert alerts(rows, lag="30d") == ""
    assert "could not be tested" in alerts(without(ROWS, "y", DAY >= 0))


def test_missing_predictions_alert_at_once_even_before_their_actuals_arrive():
    rows = without(without(ROWS, "y", DAY > 80), "pred", DAY == 90)
    assert f"14.3% of the rows up to {day(90)} lack a prediction" in alerts(rows)
    table = drift(without(daily(200, 91), "pred", (G == 3) & (DAY >= 88)))
    assert table.drop_nulls("alert")["g"].to_list() == [3]


def test_predictions_may_be_missing_at_their_usual_share():
    rows = without(ROWS, "pred", ROW.hash(0) % 10 == 0)
    assert alerts(rows) == ""
    assert "lack a prediction" in alerts(without(rows, "pred", DAY >= 89))


@pytest.mark.parametrize(
    ("stored", "asked", "watched"),
    [
        (None, None, ["mae", "rmse", "bias"]),
        (None, ["r2", "mae"], ["r2", "mae"]),
        (["wape", "r2"], None, ["wape", "r2"]),
        (["wape", "sse"], None, ["wape", "sse"]),
    ],
)
def test_the_metrics_that_are_watched(stored, asked, watched):
    table = rm.drift(state_of(ROWS, stored), "date", recent="7d", by=[], metrics=asked)
    assert table["metric"].to_list() == watched


def test_only_the_alert_is_adjusted_across_metrics():
    rows = worse(daily(1, 91), DAY >= 84, 1.5)
    ci = 1 - 2 * drift(rows, by=[])["p_value"].item()
    alone, among = (drift(rows, m, by=[], ci=ci)[0] for m in ("mae", ["mae", "rmse", "bias"]))
    figures = ("reference_value", "usual_lower", "usual_upper", "q_value")
    assert alone[figures].row(0) == close_to(among[figures].row(0))
    assert alone["verdict"][0] == among["verdict"][0] == "worse"
    assert (alone["alert"].count(), among["alert"].count()) == (1, 0)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"metrics": "mea"}, "no metric 'mea'; did you mean 'mae'"),
        ({"metrics": []}, "no metric"),
        ({"as_of": "01/02/2026"}, "as_of must be a date like"),
        ({"as_of": 5}, "as_of must be a date like"),
        ({"as_of": "2020-01-01"}, "the state begins only at 2026-01-05"),
        ({"lag": 3}, "lag must be a duration"),
        ({"overlap": "sum"}, "overlap"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(ValueError, match=message):
        rm.drift(state_of(ROWS), "date", recent="7d", **options)


def test_the_exit_status_follows_the_alerts(tmp_path, capsys):
    state_of(without(ROWS, "y", DAY > 85), None).write_parquet(path := tmp_path / "a.parquet")
    words = ["drift", str(path), "--time=date", "--recent=7d", "--fail-if-worse"]
    assert main([*words, f"--as-of={day(91)}", "--plot", str(tmp_path / "a.svg")]) == 0
    assert main([*words, "--lag=2d", "--metrics", "mae", "r2"]) == 1
    assert capsys.readouterr().err == (
        f"regmetrics: drift: pred in all rows: the latest window that can be scored ends at "
        f"{day(85)}, which is past the lag\n"
    )
