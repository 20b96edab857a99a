"""The reasons for which a release gate fails that no test would show.

A score can hide them: to `within`, an infinite prediction is just another miss. And one wild row
or one bad stretch of time adds so much variance that a verdict stays "unclear".
"""

from collections.abc import Iterator
from typing import Any

import polars as pl

from polars_regmetrics.engine.frames import MODEL, by_model, reduce_by, sort_by
from polars_regmetrics.engine.request import ModelColumns, Request
from polars_regmetrics.expressions.aggregates import count_true
from polars_regmetrics.formula.distributions import Distribution
from polars_regmetrics.formula.prediction import as_float
from polars_regmetrics.inference.failures import Failure, Row

_WILD = 10
_SEGMENT_FACTOR = 3
_TOTAL_SHARE = 0.25
_EVENTS_FOR_A_TOTAL = 30


def of_predictions(
    request: Request, baseline: ModelColumns | None, limit: float, *, check_total: bool
) -> list[Failure]:
    """Without a baseline, the actual shows where a finite prediction can be expected."""
    old = _as_one_column(request, baseline) if baseline else pl.col(request.actual)
    sums = [_sums(request, _as_one_column(request, model), old) for model in request.models]
    wide = reduce_by(request.frame(), request.keys, (s.alias(str(i)) for i, s in enumerate(sums)))
    columns = [{"sums": pl.col(str(position))} for position in range(len(sums))]
    table = by_model(sort_by(wide, request.keys), request.keys, columns).unnest("sums").collect()
    if not table["rows"].sum():
        return [Failure("there are no rows to judge")]
    found: list[Failure] = []
    models, usual = request.labels.models, table["baseline's largest"].max()

    def placed(row: dict[str, Any]) -> Row:
        segment = {name: row[key] for key, name in request.labels.keys.items() if key in row}
        return Row.of(models[row[MODEL]], segment, row)

    for row in map(placed, table.iter_rows(named=True)):
        found += map(row.fails, _missing(row.values, baseline is not None))
        if baseline is not None:
            found += map(row.fails, _far_off(row.values, usual, limit if row.segment else None))
    if baseline is not None and check_total:
        of_model = [key for key, name in request.labels.keys.items() if name == "model"]
        per_model = table.drop(set(request.keys) - set(of_model))
        totals = per_model.group_by(MODEL, *of_model, maintain_order=True).sum()
        for row in map(placed, totals.iter_rows(named=True)):
            found += map(row.fails, _total_off(row.values, limit))
    return found


def _as_one_column(request: Request, model: ModelColumns) -> pl.Expr:
    """A distribution's centre, but null or NaN where any of its columns is not finite."""
    if not isinstance(model.prediction, Distribution):
        return pl.col(model.point)
    # Its score for any fixed actual reads all of them, except a point beside quantiles.
    whole = model.prediction.crps(pl.lit(0.0), fair=False)
    if model.prediction.point is not None:
        whole += as_float(model.prediction.point)
    return pl.col(model.point) + 0 * pl.col(request.select(whole, "predicted"))


def _sums(request: Request, new: pl.Expr, old: pl.Expr) -> pl.Expr:
    y = pl.col(request.actual)
    weight = pl.col(request.weight) if request.weight else pl.lit(1.0)
    counts = y.is_not_null() & (weight != 0)
    is_paired = counts & (new - y).is_finite() & (old - y).is_finite()

    def largest_error(column: pl.Expr) -> pl.Expr:
        error = (column - y).abs()
        return pl.when(counts & error.is_finite()).then(error).max()

    def total(term: pl.Expr) -> pl.Expr:
        return pl.when(is_paired).then(weight * term).sum()

    sums = {
        "rows": count_true(counts),
        "skipped": count_true(counts & new.is_null() & old.is_not_null()),
        "added": count_true(counts & old.is_null() & new.is_not_null()),
        "broken": count_true(~new.is_finite() & old.is_finite().fill_null(True)),
        "largest": largest_error(new),
        "baseline's largest": largest_error(old),
        "events": count_true(is_paired & (y != 0)),
        "negatives": count_true(is_paired & (y < 0)),
        "loss": total((new - y).abs()),
        "baseline's loss": total((old - y).abs()),
        "actual": total(y),
        "total": total(new),
        "baseline's total": total(old),
    }
    return pl.struct(column.alias(name) for name, column in sums.items())


def _missing(row: dict[str, Any], has_baseline: bool) -> Iterator[str]:
    if row["skipped"] and row["added"]:
        yield f"has no prediction for {row['skipped']:,} rows that the baseline predicts"
    elif row["skipped"]:
        than = "the baseline" if has_baseline else "have an actual"
        yield f"predicts fewer rows than {than}, by {row['skipped']:,}"
    if row["broken"]:
        unlike = ", where the baseline has none" if has_baseline else ""
        yield f"NaN or inf in {row['broken']:,} of its predictions{unlike}"


def _far_off(row: dict[str, Any], usual: Any, limit: float | None) -> Iterator[str]:
    """One wild prediction, or with a `limit`, a segment whose errors are far too large."""
    if usual is not None and (row["largest"] or 0) > _WILD * usual:
        yield (
            f"a wild prediction is off by {row['largest']:.6g},"
            f" and the baseline never by more than {usual:.6g}"
        )
    # Among few rows, or many zeros, one model can be several times worse by chance.
    events, usual_loss = row["events"], row["baseline's loss"]
    if limit is not None and usual_loss > 0 and events >= max(6, row["rows"] / 2):
        factor = row["loss"] / usual_loss
        if factor > max(_SEGMENT_FACTOR, 1 + limit) * (1 + 12 / events):
            yield f"its errors are {factor:.3g} times the baseline's"


def _total_off(row: dict[str, Any], limit: float) -> Iterator[str]:
    """Large claims drown any other difference in `rmse`, even that of predicting none."""
    if row["events"] >= _EVENTS_FOR_A_TOTAL and not row["negatives"] and row["actual"] > 0:
        new, old = (row[total] / row["actual"] for total in ("total", "baseline's total"))
        if abs(new - 1) - abs(old - 1) > max(_TOTAL_SHARE, limit / 2):
            yield f"it predicts {new:.0%} of the actual's total, and the baseline {old:.0%}"
