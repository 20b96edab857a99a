"""The reasons for which a release gate fails that its tables show."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Self

import polars as pl
import polars.selectors as cs

from polars_regmetrics.checks import check_number
from polars_regmetrics.columns import column_named
from polars_regmetrics.engine.labels import LEVEL
from polars_regmetrics.formula.metric import Metric
from polars_regmetrics.formula.metric_set import (
    UNLIKE_GRIDS,
    IntoMetric,
    MetricSet,
    own_counts,
    resolve_metrics,
)
from polars_regmetrics.formula.prediction import Prediction
from polars_regmetrics.inference.obstacles import FAVOURS_LOW, WINS_BY_BEING_LOW

type IntoBound = float | tuple[float, float]


class Failure(NamedTuple):
    text: str
    is_overall: bool = True


class Row(NamedTuple):
    """A row of a table: its model, the keys that are in force, and its other columns."""

    model: str
    segment: dict[str, object]
    values: dict[str, Any]

    @classmethod
    def of(cls, model: str, segment: dict[str, object], values: dict[str, Any]) -> Self:
        """In long form, the key `model` names the model."""
        return cls(str(segment.pop("model", model)), segment, values)

    def fails(self, reason: str) -> Failure:
        keys = (f"{key}={'null' if v is None else v}" for key, v in self.segment.items())
        return Failure(
            f"{self.model} in {', '.join(keys) or 'all rows'}: {reason}", not self.segment
        )


class Bound(NamedTuple):
    metric: Metric[...]
    least: float
    greatest: float


class Table(NamedTuple):
    """A finished table. Without a column `model`, its rows are those of the first of `models`."""

    frame: pl.DataFrame
    keys: Sequence[str]
    models: Sequence[str] = ()
    totals: bool = False

    def rows(self, where: pl.Expr | bool = True) -> list[Row]:
        has_models = "model" in self.frame.columns and "model" not in self.keys
        return [
            Row.of(
                row["model"] if has_models else next(iter(self.models), ""),
                {key: row[key] for key in self.keys[: row[LEVEL] if self.totals else None]},
                row,
            )
            for row in self.frame.filter(where).iter_rows(named=True)
        ]


def of_comparison(tables: Sequence[Table], metrics: MetricSet, limit: float) -> list[Failure]:
    rows = [*table.rows(_may_matter(table)) for table in tables]
    found, tested = [], {(r.model, r.values["metric"]) for r in rows if r.values["verdict"]}
    for row in rows:
        if row.values["note"] == FAVOURS_LOW:
            continue
        name, new, old = (row.values[column] for column in ("metric", "value", "baseline_value"))
        if row.values["note"] == WINS_BY_BEING_LOW:
            if not row.segment and new < old:
                found.append(row.fails(f"{name} cannot be trusted: {WINS_BY_BEING_LOW}"))
        elif new is not None and not math.isfinite(new) and (old is None or math.isfinite(old)):
            cause = row.values["note"]
            found.append(row.fails(f"{name} is {new}, and the baseline's is not ({cause})"))
        elif row.values["verdict"] == "worse":
            found.append(row.fails(f"{name} is worse, {new:.6g} against {old:.6g}"))
        elif row.values["note"] == UNLIKE_GRIDS:
            found.append(Failure(f"{row.model}: {name} cannot be compared: {UNLIKE_GRIDS}"))
        elif not row.segment and _is_over_limit(metrics[name], new, old, limit):
            over = f"by over {100 * limit:g}%"
            found.append(row.fails(f"{name} is worse {over}, {new:.6g} against {old:.6g}"))
        elif not row.segment and (row.model, name) not in tested:
            reason = f"{name} could not be compared in any segment ({row.values['note']})"
            found.append(Failure(f"{row.model}: {reason}"))
    return found


def _may_matter(table: Table) -> pl.Expr:
    """The rows that may fail, any grand total, and one tested row for each model and metric."""
    verdict = pl.col("verdict")
    kind = pl.struct(cs.by_name("model", "metric", require_all=False), verdict.is_null())
    return pl.any_horizontal(
        verdict == "worse",
        ~pl.col("value").is_finite(),
        kind.is_first_distinct(),
        pl.col(LEVEL) <= int(table.keys[:1] == ["model"]) if table.totals else False,
    )


def _is_over_limit(metric: Metric[...], new: float | None, old: float | None, limit: float) -> bool:
    """A metric such as `bias` has no limit, since a good baseline's is near the best by chance."""
    best = metric.best
    if new is None or old is None or metric.ideal is not None or not math.isfinite(best):
        return False
    return abs(new - best) > (1 + limit) * abs(old - best)


def checked_bounds(
    require: Mapping[IntoMetric, IntoBound] | None, models: Sequence[Prediction]
) -> dict[str, Bound]:
    if not isinstance(require, Mapping | None):
        raise TypeError("require takes a mapping from metric to bound, such as {'wape': 0.1}")
    bounds: dict[str, Bound] = {}
    for entry, given in (require or {}).items():
        ((name, metric),) = resolve_metrics([entry], (), models=models).items()
        ends = _ends(f"the bound for {name}", given, metric)
        bounds[repr(metric) if name in bounds else name] = Bound(metric, *ends)
    return bounds


def _ends(option: str, given: Any, metric: Metric[...]) -> tuple[float, float]:
    if isinstance(given, tuple | list) and len(given) == 2:
        check_number(option, given[0])
        check_number(option, given[1], given[0])
        return given[0], given[1]
    check_number(option, given)
    match metric.direction:
        case "minimize":
            return -math.inf, given
        case "maximize":
            return given, math.inf
        case "zero":
            return -abs(given), abs(given)
        case "level":
            return (given, math.inf) if given <= metric.options["level"] else (-math.inf, given)
    raise ValueError(f"{metric.name} has no direction; give its bound as (least, greatest)")


def of_bounds(table: Table, bounds: Mapping[str, Bound]) -> list[Failure]:
    """A segment without rows has nothing to meet. A model that skips rows fails anyway."""
    found, count = [], pl.col("count")
    for name, (metric, least, greatest) in bounds.items():
        ends = {"at least": least, "at most": greatest}
        wanted = " and ".join(f"{word} {end:g}" for word, end in ends.items() if math.isfinite(end))
        is_met = column_named(name).is_between(least, greatest).fill_null(False)
        for row in table.rows((count > 0) & ~is_met):
            shown = "undefined" if row.values[name] is None else f"{row.values[name]:.6g}"
            found.append(row.fails(f"{name} is {shown}, but must be {wanted or 'a number'}"))
        for own in own_counts({name: metric}):
            for row in table.rows(is_met & (column_named(own) < count)):
                n_left = row.values["count"] - row.values[own]
                reason = f"{name} leaves out {n_left:,} rows, on which a column of its own is null"
                found.append(row.fails(reason))
    return found
