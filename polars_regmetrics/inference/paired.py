"""What the rows say about a model against a baseline, before any verdict."""

import functools
from collections.abc import Sequence
from typing import NamedTuple, Self

import polars as pl

from polars_regmetrics.engine.plan import Plan, Subject
from polars_regmetrics.engine.request import ModelColumns, Request
from polars_regmetrics.engine.statistics import Statistic
from polars_regmetrics.formula.metric import Metric
from polars_regmetrics.formula.metric_set import is_comparable
from polars_regmetrics.formula.reducer import is_rounding
from polars_regmetrics.inference.jackknife import Jackknife, Spread, has_replicates
from polars_regmetrics.inference.obstacles import event_counts
from polars_regmetrics.inference.units import Units


class Pair(NamedTuple):
    """One metric of a model and of the baseline, on the rows that both predicted."""

    metric: Metric[...]
    new: Subject
    old: Subject
    predicted: tuple[tuple[str, ...], ...]
    """For each of the two, the columns that are not null on a row that it predicted."""
    is_fair: bool
    is_default: bool
    """Whoever names a metric wants its verdict, even if that favours too low a model."""

    @classmethod
    def of(
        cls,
        request: Request,
        metric: Metric[...],
        new: ModelColumns,
        old: ModelColumns,
        *,
        is_default: bool,
    ) -> Self:
        recipe = metric.recipe
        own, other = request.subjects(recipe, [new, old])
        predicted = tuple(request.required([model], [recipe]) for model in (new, old))
        is_fair = is_comparable(metric, [new.prediction, old.prediction])
        return cls(
            metric, own, other, predicted, is_fair, is_default and metric.name in ("mae", "rmse")
        )


def check_comparable(metric: Metric[...]) -> None:
    if metric.direction is None:
        raise ValueError(f"{metric.name} has no direction, so no value of it is better; drop it")
    if not has_replicates(metric):
        raise ValueError(
            f"{metric.name} has no paired test; compare by a metric that averages, such as mae"
        )


def measure(
    units: Units, pairs: Sequence[Pair], keys: Sequence[str], margin: float
) -> pl.LazyFrame:
    """A row per segment and pair, with the columns that `verdicts` reads."""
    jackknife = Jackknife(units, keys)
    plan = jackknife.plan
    pairs = [pair._replace(new=_without_rounding(plan, pair)) for pair in pairs]
    columns = [_rows_of(plan, pair) | _spreads_of(jackknife, pair, margin) for pair in pairs]
    return jackknife.run().per_model(columns)


def _rows_of(plan: Plan, pair: Pair) -> dict[str, pl.Expr]:
    """How many rows and events there are, and the sums that show which column holds a NaN."""
    rows = plan.rows(pair.new.required)
    actual, new, old = map(pl.col, (*pair.new.inputs[:2], pair.old.inputs[1]))

    is_default, nothing = pair.is_default, pl.lit(0.0, pl.Float64)

    def count(mask: pl.Expr) -> pl.Expr:
        return pl.col(plan.count(mask))

    def total(term: pl.Expr) -> pl.Expr:
        return pl.col(plan.record(Statistic("sum", (rows.weighted(term),))))

    def size(column: pl.Expr) -> pl.Expr:
        return total(column.abs())

    def squares(model: pl.Expr) -> pl.Expr:  # written as in `rmse`, so that they are shared
        return total(plan.share(model - actual) ** 2)

    return {
        **event_counts(plan, pair.new.required),
        "n_missing": count(~plan.rows(pair.predicted[0]).complete),
        "baseline_missing": count(~plan.rows(pair.predicted[1]).complete),
        "is fair": pl.lit(pair.is_fair),
        "is default": pl.lit(pair.is_default),
        "negatives": count(rows.counts & (actual < 0)) if is_default else pl.lit(0, pl.Int64),
        "distance": size(new - old) if is_default else nothing,
        "model squares": squares(new) if is_default else nothing,
        "baseline squares": squares(old) if is_default else nothing,
        "has bad weight": pl.lit(False) if rows.weight is None else count(rows.invalid([])) > 0,
        "weight": plan.reducer(pair.new).total_weight(),
        "actual size": size(actual),
        "model size": size(new),
        "baseline size": size(old),
    }


def _spreads_of(jackknife: Jackknife, pair: Pair, margin: float) -> dict[str, pl.Expr]:
    """Both values, and the spread of `value − stretch·baseline_value` for the stretches tested."""
    metric, plan, nothing = pair.metric, jackknife.plan, pl.lit(None, pl.Float64)
    subject = pair.new
    new, old = jackknife.replicates(metric, subject), jackknife.replicates(metric, pair.old)

    @functools.cache
    def spread(stretch: float) -> Spread:
        return jackknife.spread(metric, subject, new - old if stretch == 1 else new - stretch * old)

    gap, is_plain = spread(1), jackknife.is_plain_mean(subject)
    columns = {
        "value": plan.score(subject).value,
        "baseline_value": plan.score(pair.old).value,
        "direction": pl.lit(metric.direction),
        "ideal": pl.lit(metric.ideal, pl.Float64),
        "metric name": pl.lit(metric.name),
        "degrees": gap.degrees,
        "n units": gap.n_units,
        "units": gap.units,
        "has time": pl.lit(jackknife.units.time is not None),
        # Only replicates that come from subtracting a unit can lose their digits.
        "baseline error": pl.lit(0.0, pl.Float64)
        if is_plain
        else jackknife.spread(metric, subject, old).error,
    }
    # A value that is best at zero is also tested against the baseline's mirror image.
    for side, sign in (("gap", 1), ("mirror", -1)):
        spreads: list[Spread | None] = [None] * 3
        if sign == 1 or metric.ideal is not None:
            spreads = [spread(sign * (1 + change * margin)) for change in (0, 1, -1)]
        for name, found in zip(("error", "error above", "error below"), spreads, strict=True):
            columns[f"{side} {name}"] = found.error if found else nothing
        columns[f"{side} skew"] = spreads[0].skew if spreads[0] else nothing
    return columns


def _without_rounding(plan: Plan, pair: Pair) -> Subject:
    """The model, with the baseline's prediction where the two differ by rounding alone."""
    inputs = list(pair.new.inputs)
    for place, names in enumerate(zip(pair.new.inputs, pair.old.inputs, strict=True)):
        if len(set(names)) > 1:
            new, old = map(pl.col, names)
            snapped = pl.when(is_rounding((new - old).abs(), old)).then(old).otherwise(new)
            inputs[place] = plan.share(snapped).meta.output_name()
    return pair.new._replace(inputs=tuple(inputs))
