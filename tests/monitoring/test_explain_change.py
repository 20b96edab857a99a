"""A change in a total, split among its segments."""

import math

import polars as pl
import pytest

import polars_regmetrics as rm
from polars_regmetrics.cli import main
from tests.monitoring.nights import daily, state_of
from tests.support import close_to, each_weighting

G, DAY = pl.col("g"), pl.col("day")


def explained(before, after, metric="mae"):
    """From each segment's errors on two days."""
    rows = [
        (g, day, 10.0, 10.0 + error)
        for day, segments in enumerate([before, after])
        for g, errors in segments.items()
        for error in errors
    ]
    frame = pl.DataFrame(rows, ["g", "day", "y", "p"], orient="row")
    state = rm.accumulate(frame, "y", "p", by=["g", "day"], metrics=metric)
    table = rm.explain_change(state, "day", recent=1)
    assert table["window_start", "window_end"].unique().rows() == [(1, 1)]
    return table.drop("metric", "window_start", "window_end")


def test_errors_that_change_are_within():
    table = explained({"a": [1], "b": [1, 1, 1]}, {"a": [5], "b": [1, 1, 1]})
    assert table.rows() == [("a", 0.25, 0.25, 1, 5, 0, 1, 1), ("b", 0.75, 0.75, 1, 1, 0, 0, 0)]


def test_shares_that_change_are_mix():
    table = explained({"easy": [1, 1, 1], "hard": [9]}, {"easy": [1], "hard": [9, 9, 9]})
    assert table["g", "mix", "within"].rows() == [("hard", 3, 0), ("easy", 1, 0)]


def test_a_segment_that_is_new_or_gone_is_all_mix():
    table = explained({"a": [2], "gone": [4]}, {"a": [2], "new": [10]})
    assert table.rows() == [
        ("new", 0, 0.5, None, 10, 3.5, 0, 3.5),
        ("gone", 0.5, 0, 4, None, -0.5, 0, -0.5),
        ("a", 0.5, 0.5, 2, 2, 0, 0, 0),
    ]


def root_of_cubes(s):
    return s.mean(s.error.abs() ** 3).sqrt()


@each_weighting
@pytest.mark.parametrize(
    "metric",
    [
        *("mae", "rmse", "bias", "wape", "relative_bias", "rmsle", "smape", "actual_mean"),
        rm.skill.with_options(baseline="old"),
        rm.mape.with_options(skip_zeros=True, percent=True),
        root_of_cubes,
    ],
)
def test_the_parts_add_up_to_the_change_in_the_total(metric, weight):
    metric = rm.metric(metric) if metric is root_of_cubes else metric
    rows = daily(6, 30, 3).remove(((G == 1) & (DAY < 23)) | ((G == 2) & (DAY > 20)))
    rows = rows.with_columns(pl.col("y") * (G != 3), w=1 + G * DAY % 4, old=pl.col("pred") + 3)
    rows = rows.with_columns(pl.col("y") * ((G != 4) | (DAY < 23)), other=pl.col("pred") + 1)
    options = {"metrics": {"m": metric}, "weight": weight}
    state = rm.accumulate(rows, "y", ["pred", "other"], by=["g", "date"], **options)
    table = rm.explain_change(state, "date", recent="7d", reference="2w")
    for (model,), own in table.group_by("model"):
        before, after = (
            rm.evaluate(rows.filter(DAY.is_between(*days)), "y", model, **options)["m"].item()
            for days in ((9, 22), (23, 29))
        )
        assert own["mix"].sum() + own["within"].sum() == close_to(after - before, rel=1e-9)
        assert (own["share_before"].sum(), own["share_after"].sum()) == close_to((1, 1))
        assert own["contribution"].abs().is_sorted(descending=True)


@pytest.mark.parametrize("metric", ["r2", "max_error", "sse", "nrmse", "pearson_r"])
def test_other_metrics_are_refused(metric):
    with pytest.raises(ValueError, match=rf"{metric} is no mean .* one of \['mae'\]"):
        rm.explain_change(state_of(daily(1, 9), [metric, "mae"]), "date", recent=1, metric=metric)


def test_a_total_without_a_value_names_the_cause():
    with pytest.raises(ValueError, match="nan in the recent window, because of g=b"):
        explained({"a": [1], "b": [1]}, {"a": [1], "b": [math.nan]})
    with pytest.raises(ValueError, match="undefined in the reference"):
        explained({}, {"a": [1]})


def test_the_command_takes_the_window_of_drift_and_draws(tmp_path, capsys):
    rows = daily(15, 40, 3)
    late = rows.tail(1).with_columns(pl.col("date").dt.offset_by("1w"), y=pl.lit(None, float))
    state_of(pl.concat([rows, late]), None).write_parquet(path := tmp_path / "a.parquet")
    flags = f"--time date --recent 7d --metric mae --format csv --plot {tmp_path}/a.svg"
    assert main(["explain-change", str(path), *flags.split()]) == 0
    assert capsys.readouterr().out.split()[1].startswith("0,")
    assert "3 others" in (tmp_path / "a.svg").read_text()
