"""Files that released versions wrote from `stored/rows.parquet`. Never write them again."""

import math
import shutil
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow.dataset
import pytest

import polars_regmetrics as rm
from polars_regmetrics.formula.metric import BUILT_IN, CUSTOM, Metric, _built_in_recipe
from tests.oracle import CASES, expected
from tests.support import assert_same, close_to, configured, each_weighting

STORED = Path(__file__).parent / "stored"
ROWS = pl.read_parquet(STORED / "rows.parquet")
SIZES = {"pred": 1, "other": 2}
each_format = pytest.mark.parametrize("version", [1, 2, 3])


def blend(s, *, share=0.5):
    """Every method that format 1 could store."""
    high = pl.when(s.actual > 0.5).then(s.error)
    s.domain(s.predicted > 0)
    spread = s.variance(s.error) + s.variance(high) + s.covariance(s.actual, s.column("other"))
    extremes = s.max(s.error) - s.min(high) + s.is_constant(s.actual) + s.constant(s.column(3))
    sums = s.sum(s.error**2) / s.total_weight() + s.sum_log_weights() / s.count()
    return spread + extremes + sums + share * s.mean(high)


def exact_blend(model, weight):
    rows = ROWS.with_columns(w=pl.col(weight) if weight else 1).drop_nulls().filter(pl.col("w") > 0)
    y, other, w = rows["y", "other", "w"].to_numpy().T
    e, high = rows[model].to_numpy() - y, y > 0.5
    spread = sum(np.cov(a, aweights=v, ddof=0) for a, v in ((e, w), (e[high], w[high])))
    spread += np.cov(y, other, aweights=w, ddof=0)[0, 1]
    sums = np.average(e**2, weights=w) + np.log(w).mean()
    return spread + e.max() - e[high].min() + 3 + sums + np.average(e[high], weights=w[high]) / 2


def sample(version, weight, kind=""):
    return STORED / f"format-{version}-{kind}{'weighted' if weight else 'unweighted'}.parquet"


def built_in_state(weight):
    columns = [c for c in rm.finalize(sample(1, weight)).columns[3:] if not c.endswith("_count")]
    cases = {column: column.split() for column in columns}
    metrics = {column: configured(name, CASES[name][int(i)]) for column, (name, i) in cases.items()}
    return rm.accumulate(ROWS, "y", "pred", by="g", weight=weight, metrics=metrics)


def own_state(weight):
    metrics = [rm.metric(blend), "adj_r2", "bic"]
    options = {"by": "g", "weight": weight, "metrics": metrics, "n_features": SIZES}
    return rm.accumulate(ROWS, "y", list(SIZES), **options)


def check_built_in(table, rows, weight):
    assert table.width > 55
    for column in table.columns[2:]:
        name, _, variant = column.partition(" ")
        if column.endswith("_count") and name != "count":
            complete = rows.drop_nulls(["y", "pred", "other", *filter(None, [weight])])
            assert table[column].item() == expected("count", complete, weight)
            continue
        right = expected(name, rows, weight, **CASES[name][int(variant)])
        assert table[column].item() == close_to(right)


@each_format
@each_weighting
def test_every_built_in_metric_opens_and_merges(version, weight):
    check_built_in(rm.finalize(sample(version, weight), by=[]), ROWS, weight)
    old, new = pl.read_parquet(sample(version, weight)), built_in_state(weight)
    for merged in (rm.merge([old, new]), pl.concat([new, old], how="diagonal")):
        check_built_in(rm.finalize(merged, by=[]), pl.concat([ROWS, ROWS]), weight)


@each_format
@each_weighting
def test_a_users_metric_and_sizes_per_model_open_and_merge(version, weight):
    new, path = own_state(weight), sample(version, weight, "own-")
    table = rm.finalize(path, by=[])
    assert table["blend"].to_list() == close_to([exact_blend(model, weight) for model in SIZES])
    common = ROWS.drop_nulls(list(SIZES))
    right = [
        expected("bic", common.with_columns(pred=m), weight, n_features=k) for m, k in SIZES.items()
    ]
    assert table["bic"].to_list() == close_to(right)
    assert_same(rm.finalize([path, new]), rm.finalize([new, new]))


def test_format_1_merges_before_its_metric_is_defined():
    new, old = own_state("w"), pl.read_parquet(sample(1, "w", "own-"))
    del CUSTOM["blend"]
    merged = rm.merge([old, old])
    with pytest.raises(ValueError, match="'blend', which is not defined here"):
        rm.merge([old, new])
    rm.metric(blend)
    assert_same(rm.finalize(merged), rm.finalize([new, new]))


def test_format_1_refuses_a_formula_with_other_statistics():
    @rm.metric
    def blend(s, *, share=0.5):
        return s.mean(s.error)

    with pytest.raises(ValueError, match="formula of 'blend' differs"):
        rm.finalize(sample(1, None, "own-"))


def test_a_nan_maximum_of_format_1_survives_pandas():
    old = pl.read_parquet(sample(1, None)).with_columns(pl.lit(math.nan).alias("max_error 0:0.max"))
    assert rm.finalize(old.to_pandas())["max_error 0"].is_nan().all(ignore_nulls=False)


@each_format
def test_a_built_in_formula_may_be_rewritten(version, monkeypatch):
    def r2(s):
        spread = s.variance(s.actual)
        return 1 - s.mean(s.error * s.error) / spread

    monkeypatch.setitem(BUILT_IN, "r2", Metric(r2, rm.r2.traits))
    _built_in_recipe.cache_clear()
    try:
        found = rm.finalize(sample(version, "w"), by=[])["r2 0"].item()
    finally:
        _built_in_recipe.cache_clear()
    assert found == close_to(expected("r2", ROWS, "w"))


def test_two_formats_that_were_read_as_one_table_are_refused(tmp_path):
    shutil.copy(sample(1, None, "own-"), tmp_path / "a.parquet")
    own_state(None).write_parquet(tmp_path / "b.parquet")
    with pytest.raises(ValueError, match="pass the folder itself"):
        rm.finalize(pyarrow.dataset.dataset(tmp_path))
    assert_same(rm.finalize(tmp_path), rm.finalize([own_state(None)] * 2))
