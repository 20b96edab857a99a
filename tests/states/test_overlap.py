"""State files that hold the same segment at the same time."""

from datetime import date

import polars as pl
import pytest

import polars_regmetrics as rm
from polars_regmetrics.cli import main

ROWS = pl.DataFrame(
    {
        "g": ["a", None] * 4,
        "date": [date(2026, 1, day) for day in (1, 1, 1, 1, 2, 2, 2, 2)],
        "day": [1, 1, 1, 1, 2, 2, 2, 2],
        "y": 0.0,
    }
)
FIRST, SECOND = ROWS.partition_by("day")


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def save(name, rows, error=1.0, by=("g", "date"), models="p"):
    rows = rows.with_columns(p=error, q=error)
    rm.accumulate(rows, "y", models, by=by, metrics="mae").write_parquet(f"{name}.parquet")
    return f"{name}.parquet"


def total(states, **options):
    return rm.finalize(states, by=[], **options).select("count", "n_missing", "mae").row(0)


@pytest.mark.parametrize("models", ["p", ["p", "q"]])
def test_a_backfill_is_refused_and_its_advice_works(models):
    save("1", ROWS, models=models)
    save("1-again", SECOND, 3.0, models=models)
    with pytest.raises(ValueError, match=r"1.parquet and .*1-again.parquet both hold g=.*01-02"):
        rm.merge(".")
    assert total(".", overlap="replace") == (8, 0, 2)
    assert total(".", overlap="add") == (12, 0, pytest.approx(5 / 3))
    assert total(rm.merge(".", overlap="replace")) == (8, 0, 2)


def test_files_that_share_only_a_time_or_only_a_segment_add_up():
    for number, rows in enumerate(ROWS.partition_by("g", "day")):
        save(number, rows)
    assert total(".") == total(".", overlap="replace") == (8, 0, 1)


def test_later_is_the_order_of_the_list_and_then_of_the_names():
    ten, two = save("run-10", ROWS, 10.0), save("run-2", ROWS, 2.0)
    for states, error in ((".", 10), ("*.parquet", 10), ([ten, two], 2), ([".", two], 2)):
        assert total(states, overlap="replace") == (8, 0, error)


def test_late_actuals_replace_the_missing_ones_but_fewer_rows_do_not():
    save("1", ROWS.with_columns(y=None))
    save("2", ROWS)
    assert total(".", overlap="replace") == (8, 0, 1)
    save("3", ROWS[1:])
    with pytest.raises(ValueError, match=r"3.parquet has fewer rows than .*1.parquet for g=a"):
        total(".", overlap="replace")


def test_whole_numbers_are_a_time_where_the_call_says_so():
    paths = [save(name, ROWS, by=["g", "day"]) for name in "ab"]
    assert total(paths) == (16, 0, 1)
    for call in (
        lambda **more: rm.trailing(paths, "day", 2, by=[], **more)[-1],
        lambda **more: rm.drift(paths, "day", recent=2, by=[], **more),
        lambda **more: rm.finalize(paths, by=[], time="day", ci=0.9, **more),
    ):
        with pytest.raises(ValueError, match="both hold"):
            call()
        assert call(overlap="replace")["count"].item() == 8


def test_frames_always_add():
    path = save("a", ROWS)
    frame = pl.read_parquet(path)
    assert total([frame, frame, path, save("b", ROWS)], overlap="replace") == (24, 0, 1)


def test_states_without_keys_can_be_replaced():
    assert total([save("a", ROWS, by=[]), save("b", ROWS, 2.0, [])], overlap="replace") == (8, 0, 2)


def test_the_flag(capsys):
    words = ["finalize", save("a", FIRST), save("b", ROWS, 2.0), "--format=csv", "--by"]
    assert main(words) == 2
    assert main([*words, "--overlap=replace"]) == 0
    assert capsys.readouterr().out.split()[1] == "8,0,2.0"


def test_a_key_of_another_type_names_its_file(tmp_path):
    for name, key in {"good": date(2026, 1, 1), "bad": "0000-00-00"}.items():
        state = rm.accumulate(pl.DataFrame({"y": 1, "p": 2, "date": key}), "y", "p", by="date")
        state.write_parquet(tmp_path / f"{name}.parquet")
    with pytest.raises(ValueError, match=r"text in .*bad.parquet, Date in .*good.parquet"):
        rm.merge(tmp_path)


@pytest.mark.parametrize("overlap", ["error", "replace"])
def test_rows_without_a_time_add(tmp_path, overlap):
    for day in (1, 2):
        rows = pl.DataFrame({"y": 1, "p": 2, "date": [date(2026, 1, day), *[None] * (3 - day)]})
        rm.accumulate(rows, "y", "p", by="date").write_parquet(tmp_path / f"{day}.parquet")
    assert rm.finalize(tmp_path, overlap=overlap)["count"].to_list() == [1, 1, 3]
