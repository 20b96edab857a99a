"""`compare --fail-if-worse`: the reasons to stop a release."""

import math
from argparse import Namespace
from typing import Any

import polars as pl

from polars_regmetrics.cli.terminal import complain
from polars_regmetrics.columns import column_named
from polars_regmetrics.engine.frames import reduce_by, sort_by

FAILED = 1


class Gate:
    def __init__(self, args: Namespace, rows: pl.LazyFrame, table: pl.DataFrame) -> None:
        self._keys: list[str] = args.by or []
        self._failures: list[str] = []
        for row in table.iter_rows(named=True):
            self._check_scores(row)
        for model in args.predicted:
            self._check_predictions(rows, model, args.baseline)
        for (model, metric), part in table.group_by("model", "metric", maintain_order=True):
            if part["verdict"].is_null().all():
                self._failures.append(f"{model}: {metric} could not be compared in any segment")
        if table.is_empty():
            self._failures.append("there are no rows to compare")
        self._untested = table["verdict"].null_count()

    def report(self) -> int:
        for failure in dict.fromkeys(self._failures):
            complain(f"gate failed: {failure}")
        if self._untested and not self._failures:
            complain(f"gate passed, but {self._untested:,} rows of the table allow no test")
        return FAILED if self._failures else 0

    def _check_scores(self, row: dict[str, Any]) -> None:
        in_force = row["level"] if "level" in row and "level" not in self._keys else len(self._keys)
        where = f"{row['model']} in {self._segment([row[key] for key in self._keys[:in_force]])}"
        new, old = row["value"], row["baseline_value"]
        if row["verdict"] == "worse":
            self._failures.append(f"{where}: {row['metric']} is worse, {new:.6g} against {old:.6g}")
        if new is not None and not math.isfinite(new) and (old is None or math.isfinite(old)):
            self._failures.append(f"{where}: {row['metric']} is {new}, and the baseline's is not")
        if (skipped := row["n_missing"] - row["baseline_missing"]) > 0:
            self._failures.append(f"{where}: predicts fewer rows than the baseline, by {skipped:,}")

    def _check_predictions(self, rows: pl.LazyFrame, model: str, baseline: str) -> None:
        """A score can hide these: an infinite prediction is just another miss for `within`."""
        new, old = (column_named(name).cast(pl.Float64).is_finite() for name in (model, baseline))
        keys = {str(position): column_named(key) for position, key in enumerate(self._keys)}
        broken = rows.filter(~new & old.fill_null(True)).select(broken=~new, **keys)
        counts = reduce_by(broken, list(keys), [pl.len()]).filter(pl.col("len") > 0)
        for *values, count in sort_by(counts, list(keys)).collect().rows():
            self._failures.append(
                f"{model} in {self._segment(values)}: NaN or inf in {count:,} of its predictions,"
                " where the baseline has none"
            )

    def _segment(self, values: list[object]) -> str:
        pairs = zip(self._keys, values, strict=False)
        return ", ".join(f"{key}={'null' if v is None else v}" for key, v in pairs) or "all rows"
