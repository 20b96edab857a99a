"""The test of a window against its reference."""

import json
import math
import re
from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
from scipy import stats

import polars_regmetrics as rm
from polars_regmetrics.cli import main
from tests.monitoring.nights import START, daily, state_of
from tests.support import (
    assert_same,
    close_to,
)


def of_segments(*args, **options):
    return rm.drift(*args, **options).filter(level=1)


@pytest.mark.parametrize(("change", "verdict"), [(2.5, "worse"), (0.1, "better"), (1, "unclear")])
def test_a_change_in_one_segment(change, verdict):
    frame = daily(20, 94, change)
    table = of_segments(state_of(frame, ["mae", "r2"]), "date", recent="7d", metrics=["mae", "r2"])
    assert table["verdict"][0] == verdict
    assert set(table["verdict"][2:]) == {"unclear"}
    for column, rows in (("value", pl.col("day") >= 87), ("reference_value", pl.col("day") < 87)):
        right = rm.evaluate(frame.filter(rows), "y", "pred", by="g", metrics=["mae", "r2"])
        assert table[column].to_list() == close_to(right["mae", "r2"].to_numpy().ravel().tolist())
    for row in table.to_dicts():
        assert row["lower"] < row["difference"] < row["upper"]
        assert (row["lower"] * row["upper"] > 0) == (row["verdict"] != "unclear")
        assert (row["usual_lower"] < row["value"] < row["usual_upper"]) == (
            row["verdict"] == "unclear"
        )
    assert set(of_segments(state_of(frame), "date", recent="7d", margin=2)["verdict"]) == {
        "unclear"
    }


def test_the_p_value_is_that_of_a_prediction_interval():
    frame = daily(1, 91, 1.4).with_columns(date=pl.col("date").dt.truncate("1w"))
    weeks = rm.evaluate(frame, "y", "pred", by=pl.col("day") // 7, metrics="mae")["mae"].to_numpy()
    t = min(
        (f(weeks[-1]) - centre) / (f(weeks[:-1]).std(ddof=1) * math.sqrt(1 + 1 / 12))
        for f in (lambda loss: np.log(loss + weeks[:-1].mean() / 4), np.abs)
        for centre in (f(weeks[:-1]).mean(), f(weeks[:-1].mean()))
    )
    assert of_segments(state_of(frame), "date", recent="1w")["p_value"].item() == close_to(
        2 * stats.t.sf(t, 11)
    )


def test_a_busy_weekday_raises_no_alarm():
    alarms = [
        of_segments(state_of(daily(1, 90, seed=seed)), "date", recent="1d")["verdict"].item()
        for seed in range(12)
    ]
    assert alarms.count("worse") <= 1


def test_bias_is_worse_farther_from_zero():
    for before, after, verdict in ((0, -3, "worse"), (3, 0, "better"), (3, -3, "unclear")):
        shift = pl.when(pl.col("day") >= 84).then(after).otherwise(before)
        frame = daily(1, 91).with_columns(pl.col("pred") + shift)
        row = of_segments(state_of(frame, "bias"), "date", recent="7d").row(0, named=True)
        assert row["verdict"] == verdict
        assert row["difference"] == close_to(abs(row["value"]) - abs(row["reference_value"]))


def test_the_reference_may_be_a_duration_or_fixed():
    frame = daily(1, 91)
    for reference, days in (("35d", (49, 83)), ((START + timedelta(3), "2026-02-15"), (3, 41))):
        table = of_segments(state_of(frame), "date", recent="7d", reference=reference)
        right = frame.filter(pl.col("day").is_between(*days)).select(rm.mae("y", "pred")).item()
        assert table["reference_value", "verdict"].row(0) == (close_to(right), "unclear")


def test_every_row_without_a_test_says_why():
    g, day = pl.col("g"), pl.col("day")
    frame = daily(7, 91).remove(
        ((g == 0) & (day < 84)) | ((g == 1) & (day >= 84)) | ((g == 2) & (day < 70))
    )
    pred = (
        pl.when((g == 3) & (day == 90) | (g == 5) & (day == 9))
        .then(math.nan)
        .when((g != 4) | (day < 84))
        .then("pred")
    )
    table = of_segments(
        state_of(frame.with_columns(pred=pred), ["mae", "sse"]), "date", recent="7d"
    )
    notes = [
        "is new",
        "stopped reporting",
        "too few earlier windows",
        "NaN",
        "lacks its actual",
        "left out",
    ]
    mae = table.filter(metric="mae")
    assert all(part in note for part, note in zip(notes, mae["note"], strict=False))
    assert mae["verdict"].to_list() == [None] * 5 + ["unclear"] * 2
    assert "number of rows" in table["note"][-1]


def test_an_old_wild_row_does_not_hide_a_change():
    frame = daily(1, 91, 3).with_columns(
        pl.when(pl.int_range(pl.len()) == 200).then(-9999).otherwise("y").alias("y")
    )
    table = of_segments(state_of(frame, ["mae", "rmse"]), "date", recent="7d")
    assert table["verdict"].to_list() == ["worse", "worse"]
    assert "with a fault were left out" in table["note"][0]


def test_a_date_that_ends_the_reference_is_a_whole_day():
    frame = daily(1, 91).with_columns(pl.col("date").cast(pl.Datetime).dt.offset_by("9h"))
    table = of_segments(
        state_of(frame), "date", recent="7d", reference=(START, START + timedelta(41))
    )
    right = frame.filter(pl.col("day") <= 41).select(rm.mae("y", "pred")).item()
    assert table["reference_value"].item() == close_to(right)


def test_an_outage_fails_the_nightly_job(tmp_path):
    frame = daily(2, 63).with_columns(pl.when(pl.col("day") < 56).then("pred"))
    state_of(frame).write_parquet(path := tmp_path / "state.parquet")
    assert main(["drift", str(path), "--time", "date", "--recent", "7d", "--fail-if-worse"]) == 1


def test_a_reference_that_never_varies():
    frame = daily(2, 91).with_columns(pred=pl.col("y") + 1)
    is_off = (pl.col("g") == 0) & (pl.col("day") >= 84)
    one_miss = pl.int_range(pl.len()) == pl.len() - 1
    frame = frame.with_columns(pl.col("pred") + 4 * is_off + 1e-9 * one_miss)
    table = of_segments(
        state_of(frame, ["mae", rm.within.with_options(tolerance=1 + 1e-10)]), "date", recent="7d"
    )
    assert table["verdict"].to_list() == ["worse", "worse", "unclear", "unclear"]


def test_a_nightly_job(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    frame = daily(2, 63, 3)
    for (week,), rows in frame.group_by(pl.col("day") // 7):
        rows.write_csv("rows.csv")
        flags = (
            f"--actual y --predicted pred --by g date --metrics mae --output states/{week}.parquet"
        )
        assert main(["accumulate", "rows.csv", *flags.split()]) == 0
    state = state_of(frame.cast({"g": pl.String}))
    for words, right in {
        "finalize --by g --ci 0.9 --time date": rm.finalize(state, by="g", ci=0.9, time="date"),
        "trailing --time date --period 28d --every 1w --by": rm.trailing(
            state, "date", "28d", every="1w", by=[]
        ),
        "drift --time date --recent 7d --plot drift.svg": rm.drift(state, "date", recent="7d"),
    }.items():
        command, *flags = words.split()
        assert main([command, "states", "--output", "out.parquet", *flags]) == 0
        assert_same(pl.read_parquet("out.parquet"), right, rel=1e-8)
    assert main("drift states --time date --recent 7d --fail-if-worse --format json".split()) == 1  # noqa: SIM905
    out, err = capsys.readouterr()
    assert [row["verdict"] for row in json.loads(out)] == ["worse", "unclear", "worse"]
    assert "pred in g=0: mae is worse" in err


def with_fault(frame, first, last=999, metric="mae"):
    y, pred = pl.col("y"), pl.col("pred")
    is_hit = (pl.col("g") == 0) & pl.col("day").is_between(first, last)
    faulty = pred - 3 if metric == "bias" else 2 * pred - y
    return frame.with_columns(pred=pl.when(is_hit).then(faulty).otherwise(pred))


@pytest.mark.parametrize("metric", ["mae", "r2", "bias"])
@pytest.mark.parametrize("lasted", [7, 10, 14, 25, 60, 150])
def test_a_lasting_fault_does_not_become_the_usual(lasted, metric):
    frame = with_fault(daily(5, 84 + lasted), 84, metric=metric)
    table = of_segments(state_of(frame, metric), "date", recent="7d")
    assert table["verdict"][0] == "worse"
    assert table["note"][1:].is_null().all()
    if lasted >= 14:
        onset = date.fromisoformat(re.search(r"ends at (\S+),", table["note"][0])[1])
        assert abs((onset - START).days - 83) <= 7
        # A last window that holds the fault's first days is left out too.
        ends = (onset, onset - timedelta(7))
        before = (frame.filter(pl.col("date") <= end, g=0) for end in ends)
        right = [close_to(rows.select(getattr(rm, metric)("y", "pred")).item()) for rows in before]
        assert table["reference_value"][0] in right


def test_a_fault_that_is_over_or_before_the_reference_raises_no_alarm():
    mended = of_segments(state_of(with_fault(daily(1, 140), 84, 125)), "date", recent="7d")
    lasting = state_of(with_fault(daily(1, 160), 84))
    accepted = of_segments(lasting, "date", recent="7d", reference="8w")
    fixed = of_segments(lasting, "date", recent="7d", reference=(START, START + timedelta(150)))
    assert mended["verdict"].item() == "unclear"
    for table in (accepted, fixed):
        assert table["verdict", "note"].row(0) == ("unclear", None)


def of_weekly_losses(losses, others=()):
    """The first row of `drift`, for a segment whose rows of each week have these errors."""
    weeks = [
        (g, week, loss) for g, own in enumerate([losses, *others]) for week, loss in enumerate(own)
    ]
    frame = pl.DataFrame(weeks, ["g", "week", "pred"], orient="row").with_columns(y=5.0)
    state = rm.accumulate(frame, "y", pl.col("pred") + 5, by=["g", "week"], metrics="mae")
    return of_segments(state, "week", recent=1).row(0, named=True)


STEADY = [10.0, 11.0, 9.0, 10.5, 9.5, 10.0] * 2


def test_windows_that_are_only_a_little_high_stay_in_the_reference():
    row = of_weekly_losses([*STEADY, 11.5, 11.5], [[*STEADY, 10.0, 10.0]] * 9)
    assert (row["reference_value"], row["note"]) == (close_to(131.5 / 13), None)


def test_an_old_spike_does_not_hide_a_lasting_fault():
    row = of_weekly_losses([10.0, 900.0, *STEADY, *[20.0] * 6])
    assert (row["verdict"], "ends at 13," in row["note"]) == ("worse", True)


def test_a_segment_that_has_stopped_keeps_its_whole_reference():
    row = of_weekly_losses([*STEADY, 14.0, 14.0, 14.0], [[*STEADY, *STEADY]])
    assert row["reference_value"] == close_to(10.8)


@pytest.mark.parametrize("metric", ["mae", "bias"])
@pytest.mark.parametrize("lasted", [7, 12, 30])
def test_a_mended_fault_does_not_hide_its_return(lasted, metric):
    frame = with_fault(daily(1, 130 + lasted), 70, 104, metric)
    state = state_of(with_fault(frame, 130, metric=metric), metric)
    assert of_segments(state, "date", recent="7d")["verdict"].item() == "worse"
    calm = of_segments(state_of(frame, metric), "date", recent="7d", ci=0.99).row(0, named=True)
    assert (calm["verdict"], "with a fault were left out" in calm["note"]) == ("unclear", True)


def test_the_reference_value_holds_no_earlier_fault():
    row = of_weekly_losses([*STEADY, 15.0, 30.0, 30.0, 30.0, 14.0, *STEADY, 13.0])
    assert row["reference_value"] == close_to(10, rel=0.01)
    assert row["lower"] < row["difference"] < row["upper"]


def test_segments_may_be_judged_a_few_at_a_time(monkeypatch):
    state = state_of(with_fault(daily(7, 120), 90), ["mae", "bias"])
    right = rm.drift(state, "date", recent="7d")
    monkeypatch.setattr("polars_regmetrics.engine.windows._PART_ROWS", 250)
    assert_same(rm.drift(state, "date", recent="7d"), right, rel=1e-8)
