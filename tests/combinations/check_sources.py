"""`scan`, arrays and `scorer`."""

import numpy as np
import polars as pl
from sklearn.dummy import DummyRegressor

import polars_regmetrics as rm
from tests.combinations.registry import covers
from tests.combinations.truth import assert_rows, complete, score, scores, segments
from tests.support import close_to


@covers("scan")
def scan(case):
    table = rm.evaluate(rm.scan(case.data), "y", "pred", metrics="mae", **case.options)
    assert_rows(table.collect(), scores(case, ["mae"]))


@covers("scan")
def text_files(case):
    """Text has no categories and no empty labels, so only the scores are compared."""
    case.frame.write_csv(path := case.folder / "rows.csv", separator=";", decimal_comma=True)
    by = [key for key in case.by if key == "g"]
    table = rm.evaluate(rm.scan(path, decimal=","), "y", "pred", by=by, weight=case.weight)
    right = sorted((row["count"], row["mae"] or 0) for row in scores(case, ["mae"], by=by))
    found = table.select("count", pl.col("mae").fill_null(0)).sort(pl.all()).collect()
    assert_rows(found, [{"count": count, "mae": mae} for count, mae in right])


@covers("scorer", "mae")
def arrays(case):
    ((_, rows),) = segments(case, by=[])
    frame = case.frame.to_pandas() if case.source == "pandas" else case.frame
    weight = frame["w"] if case.weight else None
    assert rm.mae(frame["y"], frame["pred"], weight=weight) == close_to(score("mae", rows))
    if rows := complete(rows, "y"):
        model = DummyRegressor(strategy="constant", constant=20).fit([[0]], [0])
        found = rm.scorer("mae")(model, np.zeros((len(frame), 1)), frame["y"], sample_weight=weight)
        assert found == close_to(-score("mae", [row | {"pred": 20.0} for row in rows]))


@covers("pair")
def pair(case):
    rows = case.frame.with_row_index("id")
    sides = {"predictions": rows.drop("y"), "actuals": rows.select("id", "y").reverse()}
    paired = rm.pair(*(case.as_source(side, name) for name, side in sides.items()), on="id")
    table = rm.evaluate(paired, "y", "pred", metrics="mae", **case.options)
    assert_rows(table.collect(), scores(case, ["mae"]))
