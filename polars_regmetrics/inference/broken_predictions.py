"""The reasons for which a release gate fails that no test would show.

A score can hide them: to `within`, an infinite prediction is just another miss. And one wild row
or one bad stretch of time adds so much variance that a verdict stays "unclear".
"""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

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
_LEAST_EVENTS, _FEW_EVENTS, _MANY_EVENTS = 3, 6, 30
_BEYOND_CHANCE = 3
_CLEAR_DEVIANCE = 12


class _Rule(NamedTuple):
    applies: pl.Expr
    reason: Callable[[dict[str, Any]], str]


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
    models, usual = request.labels.models, table["baseline largest"].max()

    def failures(rows: pl.DataFrame, rules: Iterable[_Rule]) -> Iterator[Failure]:
        for applies, reason in rules:
            for row in rows.filter(applies).iter_rows(named=True):
                keys = request.labels.keys
                segment = {name: row[key] for key, name in keys.items() if key in row}
                yield Row.of(models[row[MODEL]], segment, row).fails(reason(row))

    found = list(failures(table, _missing(has_baseline=baseline is not None)))
    if baseline is None:
        return found
    of_model = [key for key, name in request.labels.keys.items() if name == "model"]
    found += failures(table, [_wild(usual)] if usual is not None else [])
    found += failures(table, [_far_off(limit)] if len(request.keys) > len(of_model) else [])
    if check_total:
        per_model = table.drop(set(request.keys) - set(of_model))
        totals = per_model.group_by(MODEL, *of_model, maintain_order=True).sum()
        found += failures(totals, [_total_off(limit)])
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
        "baseline largest": largest_error(old),
        "events": count_true(is_paired & (y != 0)),
        "negatives": count_true(is_paired & (y < 0)),
        "loss": total((new - y).abs()),
        "baseline loss": total((old - y).abs()),
        "actual": total(y),
        "squares": total(weight * y**2),
        "total": total(new),
        "baseline total": total(old),
    }
    return pl.struct(column.alias(name) for name, column in sums.items())


def _missing(*, has_baseline: bool) -> list[_Rule]:
    has_skipped, has_added = pl.col("skipped") > 0, pl.col("added") > 0
    than = "the baseline" if has_baseline else "have an actual"
    unlike = ", where the baseline has none" if has_baseline else ""
    return [
        _Rule(
            has_skipped & has_added,
            lambda row: f"has no prediction for {row['skipped']:,} rows that the baseline predicts",
        ),
        _Rule(
            has_skipped & ~has_added,
            lambda row: f"predicts fewer rows than {than}, by {row['skipped']:,}",
        ),
        _Rule(
            pl.col("broken") > 0,
            lambda row: f"NaN or inf in {row['broken']:,} of its predictions{unlike}",
        ),
    ]


def _wild(usual: Any) -> _Rule:
    never = f"and the baseline never by more than {usual:.6g}"
    return _Rule(
        pl.col("largest") > _WILD * usual,
        lambda row: f"a wild prediction is off by {row['largest']:.6g}, {never}",
    )


def _far_off(limit: float) -> _Rule:
    """Among few rows, or many zeros, one model can be several times worse by chance."""
    events, rows, new, old = map(pl.col, ("events", "rows", "loss", "baseline loss"))
    factor = max(_SEGMENT_FACTOR, 1 + limit) * (1 + 12 / events)

    def excess(worse: pl.Expr, better: pl.Expr) -> pl.Expr:
        # In a tiny segment the better one may have been lucky, so its usual error counts too.
        typical = (better.sum() / rows.sum()).over(MODEL) * rows
        usual = (
            pl.when(events < _FEW_EVENTS).then(pl.max_horizontal(better, typical)).otherwise(better)
        )
        can_tell = (better > 0) & (events >= _LEAST_EVENTS) & (2 * events >= rows)
        return pl.when(can_tell).then(worse / usual / factor)

    # The baseline's own worst small segment shows what chance does among so many.
    if_small = pl.when(events < _MANY_EVENTS)
    by_chance = if_small.then(_BEYOND_CHANCE * if_small.then(excess(old, new)).max().over(MODEL))
    return _Rule(
        excess(new, old) > pl.max_horizontal(1, by_chance),
        lambda row: (
            f"its errors are {row['loss'] / row['baseline loss']:.3g} times the baseline's,"
            f" on {row['rows']:,} rows"
        ),
    )


def _total_off(limit: float) -> _Rule:
    """Large claims drown any other difference in `rmse`, even that of predicting none."""
    actual, events = pl.col("actual"), pl.col("events")
    new, old = (pl.col(total) / actual for total in ("total", "baseline total"))
    allowed = max(_TOTAL_SHARE, limit / 2)
    is_further = (new - 1).abs() - (old - 1).abs() > allowed
    # With fewer events, Poisson's deviance must tell the totals apart. Uneven claims count as few.
    deviance, usual = (2 * (share - 1 - share.clip(0).log()) for share in (new, old))
    is_clear = actual**2 / pl.col("squares") * (deviance - usual) > _CLEAR_DEVIANCE
    is_clear &= usual.is_finite() & ((new - 1).abs() > allowed)
    is_off = pl.when(events >= _MANY_EVENTS).then(is_further).otherwise(is_clear)
    return _Rule(
        (pl.col("negatives") == 0) & (actual > 0) & is_off,
        lambda row: (
            f"it predicts {row['total'] / row['actual']:.0%} of the actual's total,"
            f" and the baseline {row['baseline total'] / row['actual']:.0%}"
        ),
    )
