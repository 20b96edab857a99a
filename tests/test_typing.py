"""Type checkers see each metric's own options, and the import stays light."""

import inspect
import pydoc
import re
import subprocess
import sys
from pathlib import Path

import polars_regmetrics as rm

PROGRAM = """
from typing import assert_type

import numpy as np
import polars as pl
import polars_regmetrics as rm

@rm.metric(direction="minimize")
def mine(s: rm.Sample, *, power: float = 2) -> pl.Expr:
    return s.mean(s.error.abs() ** power)

reg = rm.RegNamespace(pl.col("y"))
assert_type(rm.mape("y", "pred", weight="w", percent=True), pl.Expr)
assert_type(reg.pinball("pred", weight=2, quantile=0.9), pl.Expr)
assert_type(mine("y", "pred", power=3), pl.Expr)
assert_type(rm.evaluate(pl.LazyFrame(), "y", "pred", by="g"), pl.LazyFrame)
assert_type(rm.evaluate("a.parquet", "y", ["a", "b"], metrics=[rm.mae, "r2", mine]), pl.DataFrame)
assert_type(rm.r2([1.0, None], np.ones(2), weight=pl.Series([1, 2])), float | None)
rm.r2([1.0], "pred")  # wrong
rm.plot.segments(pl.DataFrame(), limit=3)
rm.mape("y", "pred", precent=True)  # wrong
rm.within("y", "pred")  # wrong
rm.aic("y", "pred", n_features=1, convention="sas")  # wrong
reg.pinball("pred", quantile="high")  # wrong
reg.rsme("pred")  # wrong
mine("y", "pred", pwoer=3)  # wrong
rm.evaluate(pl.LazyFrame(), "y", "pred", metric="mae")  # wrong
rm.evalute  # wrong
"""


def test_misuse_is_caught_and_good_use_is_not(tmp_path):
    (program := tmp_path / "program.py").write_text(PROGRAM)
    command = [sys.executable, "-m", "mypy", "--follow-imports=silent", str(program)]
    report = subprocess.run(
        command, cwd=Path(__file__).parents[1], capture_output=True, text=True
    ).stdout
    flagged = {int(line) for line in re.findall(r"program\.py:(\d+): error", report)}
    assert flagged == {n for n, line in enumerate(PROGRAM.splitlines(), 1) if "# wrong" in line}, (
        report
    )


def in_fresh_python(code):
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def test_expressions_and_tables_need_only_polars():
    code = (
        "import sys, polars_regmetrics as rm;"
        "rm.evaluate(rm.datasets.flights(), 'air_time', 'linear');"
        "print(*sys.modules.keys() & {'numpy', 'scipy', 'pyarrow', 'pandas', 'altair', 'dask'})"
    )
    assert in_fresh_python(code) == ""


def test_a_query_serializes_before_its_lazy_imports_are_resolved():
    code = (
        "import io, polars as pl, polars_regmetrics as rm;"
        "rows = rm.datasets.flights().lazy();"
        "query = rm.cutpoints(rows, pl.col('air_time') > 99, pl.col('linear') / 999);"
        "bounds = rm.evaluate(rows, 'air_time', 'linear', metrics='mae', ci=0.9);"
        "saved = [io.BytesIO(q.serialize()) for q in (query, bounds)];"
        "print(*(pl.LazyFrame.deserialize(s).collect().height > 0 for s in saved))"
    )
    assert in_fresh_python(code) == "True True"


def test_help_names_the_types_and_does_not_spell_them_out():
    for function in (rm.gate, rm.evaluate, rm.report):
        assert "data: Data," in pydoc.render_doc(function, renderer=pydoc.plaintext)
        assert "data: Data," in str(inspect.signature(function))
    assert inspect.signature(rm.mae).parameters["actual"].annotation == "IntoColumn | IntoArray"


def test_a_formula_may_name_types_that_only_a_type_checker_imports():
    def shifted(s: Sample, *, by: Decimal = 1) -> Expr:  # noqa: F821
        return s.mean(s.error) + by

    assert rm.Metric(shifted)([1.0, 2.0], [2.0, 5.0], by=10) == 12
