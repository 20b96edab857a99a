"""JSON in its usual shapes."""

import json

import pandas as pd
import polars as pl
import pytest

import polars_regmetrics as rm
from tests.sources.saving import mae, save
from tests.support import assert_same

pytestmark = pytest.mark.usefixtures("_any_block_size")

FRAME = pd.DataFrame({"g": ["a", "a", "b"], "y": [1.5, 2, None], "p": [2.0, 4.5, None]})
RIGHT = [("a", 2, 0, 1.5), ("b", 0, 1, None)]


@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize("orient", ["records", "columns", "index", "split", "table"])
def test_as_pandas_writes_it(orient, indent):
    save(FRAME.to_json(orient=orient, indent=indent), "a.json")
    assert mae("a.json", by="g") == mae(rm.scan("a.json"), by="g") == RIGHT


def test_lists_of_columns():
    assert mae(save('{"y": [1, 2], "p": [2, 4], "name": "run"}', "a.json")) == [(2, 0, 1.5)]
    with pytest.raises(ValueError, match="differ in length"):
        mae(save('{"y": [1, 2], "p": [2]}', "a.json"))


@pytest.mark.parametrize("score", [3, float("inf")])
def test_nested_records_and_a_field_that_comes_late(score):
    records = [{"y": 1}] * 200 + [{"y": 1, "metadata": {"score": score}}, {}]
    save("\n".join(map(json.dumps, records)), "a.jsonl")
    table = rm.evaluate("a.jsonl", "y", "metadata.score", metrics="mae")
    assert table.row(0) == (1, 201, score - 1)


def test_a_decimal_mark_is_for_text_only():
    save('{"y": 1.234, "p": 0}\n{"y": "2,5", "p": 0}\n', "a.jsonl")
    assert mae("a.jsonl") == mae(rm.scan("a.jsonl", decimal=",")) == [(2, 0, 1.867)]


def test_lists_are_the_members_of_an_ensemble():
    frame = pl.DataFrame({"y": [2.0, 5, 1], "m": [[1.0, 2e-3, -4], [3.0, 4], None]})
    frame.write_ndjson("a.jsonl")
    frame.write_json("a.json")
    right = rm.evaluate(frame, "y", rm.Ensemble("m"))
    for name in ("a.jsonl", "a.json"):
        assert_same(rm.evaluate(name, "y", rm.Ensemble("m")), right)
        assert rm.scan(name).collect()["m"].equals(frame["m"])


def test_a_late_comma_does_not_change_stored_numbers():
    save('{"y": 1.234, "p": 0}\n' * 300 + '{"y": "2,5", "p": 0}\n', "a.jsonl")
    assert mae("a.jsonl") == [(301, 0, pytest.approx((300 * 1.234 + 2.5) / 301))]


def test_a_list_may_hold_nan():
    rows = rm.scan(save('{"m": [1, 2]}\n{"m": [NaN, 2]}\n', "a.jsonl")).collect()
    assert rows["m"].explode().is_nan().to_list() == [False, False, True, False]
