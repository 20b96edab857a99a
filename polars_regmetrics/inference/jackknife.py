"""How a metric would change without each row, or without each cluster of rows."""

import math
from collections.abc import Sequence

import polars as pl

from polars_regmetrics.engine import moments
from polars_regmetrics.engine.frames import join_on, reduce_by, within
from polars_regmetrics.engine.plan import Plan, Subject
from polars_regmetrics.engine.segments import SegmentStatistics
from polars_regmetrics.engine.statistics import Statistic
from polars_regmetrics.expressions.aggregates import Aggregates
from polars_regmetrics.expressions.order import weight_below
from polars_regmetrics.formula.metric import Metric
from polars_regmetrics.formula.rows import Rows
from polars_regmetrics.formula.sample import Reduction
from polars_regmetrics.inference.units import Units


def has_replicates(metric: Metric[...]) -> bool:
    recipe, traits = metric.recipe, metric.traits
    if traits.in_sample or recipe.only_counts:
        return False
    return recipe.is_smooth or traits.influence is not None


def variance_factor(metric: Metric[...], units: pl.Expr) -> pl.Expr:
    """What turns the population variance of the replicates into that of the estimate."""
    units = pl.when(units > 1).then(units.cast(pl.Float64))
    return units**2 / (units - 1) if metric.traits.influence else units - 1


class Jackknife:
    """Collects what is wanted of the replicates in each segment, and then computes it.

    A *replicate* is a metric's value on a segment without one of its units.
    """

    def __init__(self, units: Units, keys: Sequence[str]) -> None:
        self.units, self.keys = units, keys
        self.plan = Plan(units.request.weight)
        self._replicates: dict[str, pl.Expr] = {}
        self._summaries: dict[str, pl.Expr] = {}
        self._derived: dict[str, pl.Expr] = {}
        self._attached: list[pl.LazyFrame] = []

    def replicates(self, metric: Metric[...], subject: Subject) -> pl.Expr:
        """A value per unit: NaN where it is undefined, and null if none of its rows count."""
        if influence := metric.traits.influence:
            rows = _SegmentRows(self, subject)
            value = rows.replicates(influence(rows))
        else:
            value = self._formula(subject)
        has_rows = self._has_rows(self.plan.count(self.plan.rows(subject.required).counts))
        return _add(
            self._replicates, "replicate", pl.when(has_rows).then(value.fill_null(math.nan))
        )

    def over_units(self, aggregation: pl.Expr) -> pl.Expr:
        """Aggregate replicates in each segment, and refer to the result."""
        return _add(self._summaries, "summary", aggregation)

    def n_units(self, count: str) -> pl.Expr:
        """How many units have any of the rows that this statistic counts."""
        return self.over_units(self._has_rows(count).sum().cast(pl.Int64))

    def per_segment(self, column: pl.Expr) -> pl.Expr:
        """Compute a column from statistics and summaries once, and refer to it."""
        return _add(self._derived, "derived", column)

    def attach(self, segments: pl.LazyFrame, columns: Sequence[str]) -> list[pl.Expr]:
        """Join columns of another frame with a row per segment, and refer to them."""
        names = {column: f"attached {len(self._attached)} {column}" for column in columns}
        self._attached.append(segments.rename(names))
        return [pl.col(name) for name in names.values()]

    def run(self, rows: pl.LazyFrame) -> SegmentStatistics:
        request, plan, keys = self.units.request, self.plan, self.keys
        own = moments.of_each_row(plan.statistics)
        if self.units.clusters:
            parts = request.measure(plan, [], rows, [*keys, *self.units.clusters])
            units = request.hold(parts.frame)
            segments = parts.with_frame(units).roll_up(keys)
            own = {name: pl.col(name) for name in own}
        else:
            units, segments = plan.with_terms(rows), request.measure(plan, [], rows, keys)
        segments = segments.with_frame(request.hold(segments.frame))
        replicates = segments.leave_out(units, own).with_columns(**self._replicates)
        summaries = [summary.alias(name) for name, summary in self._summaries.items()]
        frame = segments.frame
        for more in [reduce_by(replicates, keys, summaries)] * bool(summaries) + self._attached:
            frame = join_on(frame, more, keys)
        return segments.with_frame(frame.with_columns(**self._derived))

    def _has_rows(self, count: str) -> pl.Expr:
        return pl.col(moments.own(count)) > 0

    def _formula(self, subject: Subject) -> pl.Expr:
        """The formula over the statistics. The estimate itself already follows the rules."""
        recipe, inputs, reducer = subject.recipe, subject.columns(), self.plan.reducer(subject)
        if recipe.merges:
            return recipe.run(inputs, reducer.reduce, self.plan.share).value
        # Its best constants stay at the values that they have in the whole segment.
        rows = Rows([pl.col(c) for c in subject.required], self.plan.weight, strict=recipe.strict)
        on_segment = iter(recipe.run(inputs, Aggregates(rows, is_nested=True).reduce).results)

        def interpret(reduction: Reduction) -> pl.Expr:
            result = next(on_segment)
            if reduction.method == "best_constant":
                return self.plan.share(within(result, self.keys))
            return reducer.reduce(reduction) if hasattr(reducer, reduction.method) else result

        return recipe.run(inputs, interpret, self.plan.share).value


class _SegmentRows:
    """The `SegmentRows` of an influence function, as columns of a plan."""

    def __init__(self, jackknife: Jackknife, subject: Subject) -> None:
        self._plan, self._keys = jackknife.plan, jackknife.keys
        self._remains: list[pl.Expr] = []
        rows = self._plan.rows(subject.required)
        self.actual, self.predicted = map(rows.keep, subject.columns())
        self.weight = rows.weighted(pl.lit(1.0))
        self.is_clustered = bool(jackknife.units.clusters)

    def share(self, term: pl.Expr) -> pl.Expr:
        return self._plan.share(term)

    def sum(self, term: pl.Expr) -> pl.Expr:
        return self.share(within(term.sum(), self._keys))

    def below(self, term: pl.Expr, weight: pl.Expr) -> pl.Expr:
        return self.share(within(weight_below(term, weight), self._keys))

    def require(self, condition: pl.Expr) -> None:
        self._remains.append(pl.col(self._plan.count(condition)) > 0)

    def replicates(self, influence: pl.Expr) -> pl.Expr:
        """Influences add up to 0, so their sum without a unit is minus that unit's."""
        total = pl.col(self._plan.record(Statistic("sum", (self.share(influence),))))
        return pl.when(*self._remains).then(total) if self._remains else total


def _add(columns: dict[str, pl.Expr], kind: str, column: pl.Expr) -> pl.Expr:
    columns[name := f"{kind} {len(columns)}"] = column
    return pl.col(name)
