"""Predictions and actuals in two files."""

import json
from datetime import UTC, date, datetime

import duckdb
import polars as pl
import pytest

import polars_regmetrics as rm
from polars_regmetrics.cli import main
from tests.sources.saving import mae, save

PREDICTIONS = pl.DataFrame({"id": [3, 1, 2, 1], "p": [30.0, 11, 25, 13]})
ACTUALS = pl.DataFrame({"id": [1, 2], "y": [10.0, 20]})
DAYS = [date(2026, 1, 13), date(2026, 1, 2)]


def test_predictions_keep_their_order_may_repeat_a_key_and_may_lack_an_actual():
    rows = rm.pair(save(PREDICTIONS), save(ACTUALS, "b.parquet"), on="id")
    assert rows.collect()["p", "y"].rows() == [(30, None), (11, 10), (25, 20), (13, 10)]
    assert mae(rows) == [(3, 1, 3)]


def test_actuals_without_a_prediction():
    actuals = pl.concat([ACTUALS, pl.DataFrame({"id": [8, None, None], "y": 1.0})])
    with pytest.raises(ValueError, match="3 of the 5 actuals have no prediction, such as id=8"):
        rm.pair(PREDICTIONS, actuals, on="id")
    assert mae(rm.pair(PREDICTIONS, actuals, "id", unmatched="drop")) == [(3, 1, 3)]
    kept = rm.pair(PREDICTIONS, actuals, "id", unmatched="keep")
    assert mae(kept, by="id")[-2:] == [(8, 0, 1, None), (None, 0, 2, None)]
    assert "no prediction for 3 rows" in rm.gate(kept, "y", "p", require={"mae": 9}).failures[0]


@pytest.mark.parametrize(
    ("own", "other"),
    [
        (["7", "8"], [7, 8]),
        (["7.0", "8.0"], [7, 8]),
        (["7", "8.5"], [7.0, 8.5]),
        (pl.Series([7, 8], dtype=pl.UInt8), [7.0, 8.0]),
        (pl.Series(["a", "b"], dtype=pl.Categorical), ["a", "b"]),
        (["2026-01-13", "2026-01-02"], DAYS),
        (["13/01/2026", "02/01/2026"], DAYS),
        ([datetime(2026, 1, 13), datetime(2026, 1, 2)], DAYS),
        (
            pl.Series([0, 1], dtype=pl.Datetime("ms", "CET")),
            [datetime(1970, 1, 1, microsecond=n, tzinfo=UTC) for n in (0, 1000)],
        ),
    ],
)
@pytest.mark.parametrize("step", [1, -1])
def test_keys_match_across_types(own, other, step):
    own, other = (own, other)[::step]
    sides = pl.DataFrame({"k": own, "p": [1, 5]}), pl.DataFrame({"k": other, "y": [2, 6]}).reverse()
    assert mae(rm.pair(*sides, on="k")) == [(2, 0, 1)]
    names = ["a.csv", "b.parquet"][::step]
    assert mae(rm.pair(*map(save, sides, names, strict=False), on="k")) == [(2, 0, 1)]


@pytest.mark.parametrize("door", [str, rm.scan])
@pytest.mark.parametrize(("own", "other"), [("007", "7"), ("1.10", "1.1")])
def test_text_keys_match_only_as_written(own, other, door):
    sides = save(f"k,p\n{own},1\n"), save(f"k,y\n{other},1\n", "b.csv")
    with pytest.raises(ValueError, match=f"no key matches: .* k='{own}', .* k='{other}'"):
        rm.pair(*map(door, sides), on="k", unmatched="drop")


@pytest.mark.parametrize(
    ("actuals", "on", "message"),
    [
        (ACTUALS[[0, 1, 1]], "id", "2 actuals share their key with another, such as id=2"),
        (ACTUALS.rename({"id": "ids"}), "id", "the actuals have no key 'id'; did you mean 'ids'"),
        (ACTUALS.with_columns(id=pl.Series(DAYS)), "id", "Int64 among the predictions but Date"),
        (ACTUALS, [], "on takes the names"),
    ],
)
def test_refusals(actuals, on, message):
    with pytest.raises((ValueError, TypeError), match=message):
        rm.pair(PREDICTIONS, actuals, on=on)


def test_long_keys_do_not_fall_together_as_floats():
    own = pl.DataFrame({"k": [2**60, 2**60 + 1], "p": 1})
    with pytest.raises(TypeError, match="give both one type"):
        rm.pair(own, pl.DataFrame({"k": [2.0**60], "y": 1}), on="k")


def test_a_column_of_both_is_one_only_if_they_agree():
    own = save("id,store,price\n1,4,9.5\n2,5,8\n3,5,1\n")
    other = pl.DataFrame({"id": [1, 2], "store": [4, 5], "price": [9.0, 7]})
    rows = rm.pair(own, other, on="id").collect()
    assert rows.columns == ["id", "store", "price_predicted", "price_actual"]
    assert rows.rows() == [(1, 4, 9.5, 9), (2, 5, 8, 7), (3, None, 1, None)]


def test_two_relations_of_one_connection():
    connection = duckdb.connect()
    own, other = (connection.sql(f"select range k, {c} from range(5000)") for c in ("1 p", "3 y"))
    assert mae(rm.pair(own, other, on="k")) == [(5000, 0, 2)]


def test_the_commands(capsys):
    def run(*words, status=0):
        flags = ["--actuals", "b.csv", "--on", "id", "--format", "json"]
        assert main(["evaluate", "a.csv", "--metrics", "mae", *words, *flags]) == status
        out, err = capsys.readouterr()
        return err if status else [list(row.values()) for row in json.loads(out)]

    save("id,p,y\n1,11,0\n2,25,0\n")
    save("ID;version;y\n1;1.1;10,5\n2;1.10;20\n3;1.1;4\n", "b.csv")
    columns = ["--actual", "y", "--predicted", "p"]
    assert "1 of the 3 actuals" in run(*columns, status=2)
    assert run(*columns, "--unmatched", "keep", "--by", "version") == [
        ["1.1", 1, 1, 0.5],
        ["1.10", 1, 0, 5],
    ]
    assert "did you mean 'version'" in run(*columns, "--unmatched=drop", "--by=versoin", status=2)
    assert "y_predicted" in run("--actual=y", "--predicted=y", "--unmatched=drop", status=2)
    assert run("--actual=y_actual", "--predicted=y_predicted", "--unmatched=drop") == [
        [2, 0, 15.25]
    ]
    assert (
        main(["evaluate", "a.csv", *columns, "--actuals=b.csv", "--on=id", "--output=b.csv"]) == 2
    )
    assert "is an input" in capsys.readouterr().err


def test_a_placeholder_among_the_predictions_is_no_actual():
    own = save("id,g,y,p\n1,a,10,11\n2,a,20,22\n3,b,0,100\n")
    rows = rm.pair(own, save("id,g,y\n1,a,10\n2,a,20\n", "b.csv"), on="id")
    assert mae(rows, by="g") == [("a", 2, 0, 1.5), ("b", 0, 1, None)]


def test_whole_keys_of_text_files_are_numbers_even_if_pandas_wrote_a_point():
    rows = rm.pair(save("k,p\n10.0,1\n2.0,5\n"), save("k,y\n2,7\n10,2\n", "b.csv"), on="k")
    assert mae(rows, by="k") == [(2, 1, 0, 2), (10, 1, 0, 1)]


@pytest.mark.parametrize(
    ("own", "other", "flag"),
    [
        ("1,1\n2,2\n3,9\nTotal,12\n", "k,y\n1,2\n2,3\n3,4\n", "--footer 1"),
        ("1,1\n2,2\n3,9\n", "k,y\n1,2\n2,3\n3,4\nTotal,9\n", "--actuals-footer 1"),
        ("1,1.125\n2,2.125\n3,9.125\n", "k;y\n1;2,125\n2;3,125\n3;4,125\n", "--actuals-decimal ,"),
    ],
)
def test_each_side_has_its_own_reading_flags(own, other, flag, capsys):
    words = ["evaluate", save(f"k,p\n{own}"), "--actuals", save(other, "b.csv"), "--on=k"]
    words += ["--actual=y", "--predicted=p", "--metrics=mae", "--format=csv"]
    assert main(words) == 2
    assert flag in capsys.readouterr().err
    assert main([*words, *flag.split()]) == 0
    assert capsys.readouterr().out.split()[1].startswith("3,0,2.3333")
