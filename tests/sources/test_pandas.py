"""pandas frames, in memory and after `to_parquet`."""

import numpy as np
import pandas as pd
import pytest

import polars_regmetrics as rm
from tests.sources.saving import mae


@pytest.fixture(params=["frame", "file"])
def passed(request):
    def as_file(frame):
        frame.to_parquet("a.parquet")
        return "a.parquet"

    return as_file if request.param == "file" else lambda frame: frame


@pytest.mark.parametrize("name", [None, "id"])
def test_the_index_is_a_column_only_by_name(passed, name):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"y": np.sort(rng.normal(size=90)), "x": rng.normal(size=90)})
    data = passed(frame.sample(frac=0.8, random_state=0).rename_axis(name))
    assert rm.scan(data).collect_schema().names() == ["y", "x"]
    assert set(rm.stepwise(data, "y").selected["features"].item()) <= {"x"}
    if name:
        assert rm.stepwise(data, "y", [name]).predict(data)["predicted"].null_count() == 0


def test_a_named_range_is_an_index_too(passed):
    frame = pd.DataFrame({"y": [1.0, 2], "p": 2.0}, pd.RangeIndex(5, 9, 2, name="id"))
    assert mae(passed(frame), by="id") == [(5, 1, 0, 1), (7, 1, 0, 0)]


def test_categories_and_periods_keep_their_order(passed):
    frame = pd.DataFrame({"y": [1.0, 2, 3], "p": 2.0})
    frame["size"] = pd.Categorical(["large", "small", None], ["small", "large"], ordered=True)
    frame["month"] = pd.PeriodIndex(["2024-10", None, "2024-02"], freq="M")
    assert [row[0] for row in mae(passed(frame), by="size")] == ["small", "large", None]
    assert [row[0] for row in mae(passed(frame), by="month")] == ["2024-02", "2024-10", None]


def test_bins_stay_readable_and_in_order():
    frame = pd.DataFrame({"y": [2.0, 7, 30], "p": 2.0})
    frame["bin"] = pd.cut(frame["y"], [0, 5, 10, 50])
    assert [row[0] for row in mae(frame, by="bin")] == ["(0, 5]", "(5, 10]", "(10, 50]"]


def test_a_category_of_integers(passed):
    level = np.arange(90) % 3
    y = (level == 1) * 5 + np.random.default_rng(0).normal(size=90)
    data = passed(pd.DataFrame({"c": pd.Categorical(level), "y": y, "p": pd.Categorical(level)}))
    fit = rm.stepwise(data, "y", ["c"])
    assert fit.selected["r2"].item() > 0.8
    assert fit.predict(data)["predicted"].null_count() == 0
    assert mae(data, by="c")[2] == (2, 30, 0, pytest.approx(np.abs(y[2::3] - 2).mean()))


def test_integer_labels_are_never_constants():
    frame = pd.DataFrame([[1, 1], [5, 5], [6, 6]])
    with pytest.raises(TypeError, match="write '0' for that column"):
        rm.evaluate(frame, 0, 1)
    assert rm.evaluate(frame, "0", "1", n_features=1)["mae"].item() == 0
