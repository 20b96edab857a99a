"""A prediction with named parts."""

import numpy as np
import polars as pl
import pytest

import polars_regmetrics as rm
from tests.oracle import expected
from tests.support import assert_same, clean, close_to

FRAME = clean().with_columns(wide=pl.when(pl.col("day") > 2).then(pl.col("w") * 2))
MODELS = {"a": rm.Prediction("pred", sd="w"), "b": rm.Prediction("other", sd="wide")}


@rm.metric(direction="minimize")
def standardised(s):
    return s.mean((s.error / s.part("sd")).abs())


def exact(frame, model):
    y, point, sd = frame.select("y", model.point, model.parts["sd"]).drop_nulls().to_numpy().T
    return np.abs((point - y) / sd).mean()


def test_each_model_supplies_its_own_part():
    own_rows = close_to([exact(FRAME, model) for model in MODELS.values()])
    assert [FRAME.select(standardised("y", m)).item() for m in MODELS.values()] == own_rows
    each = rm.evaluate(FRAME, "y", MODELS, metrics=standardised, rows="each")
    assert each["standardised"].to_list() == own_rows


def test_no_model_gains_from_a_part_that_is_missing_on_some_rows():
    right = close_to([exact(FRAME.drop_nulls(), model) for model in MODELS.values()])
    table = rm.evaluate(FRAME, "y", MODELS, metrics=standardised)
    assert table["standardised"].to_list() == right
    states = [rm.accumulate(p, "y", MODELS, metrics=standardised) for p in FRAME.partition_by("g")]
    assert_same(rm.finalize(states), table)
    paired = rm.compare(FRAME, "y", MODELS["a"], baseline=MODELS["b"], metrics=standardised)
    assert list(paired["value", "baseline_value"].row(0)) == right


def test_the_size_is_a_part():
    models = [rm.Prediction("pred", size=1), rm.Prediction("other", size=4)]
    table = rm.evaluate(FRAME, "y", models)
    assert_same(
        table, rm.evaluate(FRAME, "y", ["pred", "other"], n_features={"pred": 1, "other": 4})
    )
    summary = FRAME.select(rm.summary("y", models[0])).item()
    assert summary["aic"] == close_to(expected("aic", FRAME, n_features=1))
    with pytest.raises(ValueError, match="its own size"):
        rm.evaluate(FRAME, "y", models, n_features=2)


def test_a_missing_part_is_named():
    with pytest.raises(ValueError, match=r"part 'sd', and the model 'other' has none.*sd=\.\.\."):
        rm.evaluate(FRAME, "y", [MODELS["a"], "other"], metrics=standardised)
    with pytest.raises(ValueError, match="needs the part 'sd'"):
        standardised("y", "pred")


def test_an_in_sample_metric_has_no_interval_and_needs_equal_rows():
    @rm.metric(direction="minimize", in_sample=True)
    def mallows(s):
        return s.sum(s.error**2) + 2 * s.constant(s.part("size"))

    model = rm.Prediction("pred", size=3)
    table = rm.evaluate(FRAME, "y", model, metrics=mallows)
    assert table.row(0) == (300, 0, close_to(expected("sse", FRAME) + 6))
    assert_same(rm.evaluate(FRAME, "y", "pred", metrics=mallows, n_features=3), table)
    with pytest.raises(ValueError, match="no interval for mallows"):
        rm.evaluate(FRAME, "y", model, metrics=mallows, ci=0.9)
    with pytest.raises(ValueError, match="only on equal rows"):
        rm.evaluate(FRAME, "y", model, metrics=mallows, rows="each")
