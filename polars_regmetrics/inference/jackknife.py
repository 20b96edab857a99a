"""How much a metric varies, from how it would change without each of its units."""

import functools
import math
from collections.abc import Sequence
from typing import Literal

import polars as pl

from polars_regmetrics.checks import choices_of
from polars_regmetrics.columns import ExprKey
from polars_regmetrics.engine import kinds, moments, spreads
from polars_regmetrics.engine.frames import Step, join_on, reduce_by, unchanged, within
from polars_regmetrics.engine.inputs import Hold
from polars_regmetrics.engine.plan import Plan, Subject
from polars_regmetrics.engine.segments import SegmentStatistics
from polars_regmetrics.expressions.aggregates import Aggregates
from polars_regmetrics.formula.metric import Metric
from polars_regmetrics.formula.sample import Reduction
from polars_regmetrics.inference import periods
from polars_regmetrics.inference.distributions import critical_t
from polars_regmetrics.inference.influence import InfluenceRows
from polars_regmetrics.inference.spread import Spread
from polars_regmetrics.inference.units import Units

type Way = Literal["rows", "clusters", "periods", "blocks of clusters"]
"""What is left out in turn."""


def has_replicates(metric: Metric[...]) -> bool:
    recipe, traits = metric.recipe, metric.traits
    if traits.in_sample or recipe.only_counts:
        return False
    return recipe.is_smooth or traits.influence is not None


class Jackknife:
    """Collects what is wanted of the replicates in each segment, and then computes it.

    A *replicate* is a metric's value on a segment without one of its units. Rows as units take a
    second pass over the data; other units come from one pass that is grouped by them.
    """

    def __init__(self, units: Units, keys: Sequence[str]) -> None:
        self.units, self.keys = units, keys
        self._is_one_pass = units.are_rows and units.request.parts is None
        self.plan = Plan(units.request.weight, will_merge=not self._is_one_pass)
        self._replicates = _Columns("replicate")
        self._own_terms = _Columns("spread of terms")
        self._terms = {way: _Columns(f"spread of {way}") for way in choices_of(Way)}
        """Each way's replicates, whose spread is wanted."""
        self._summaries = {way: _Columns(f"summary of {way}") for way in choices_of(Way)}
        """Other aggregations over clusters or periods."""
        self._errors, self._degrees = _Columns("error"), _Columns("critical t")
        self._attached: list[pl.LazyFrame] = []
        self._counts: set[str] = set()

    def replicates(self, metric: Metric[...], subject: Subject) -> pl.Expr:
        """A value per unit: NaN where it is undefined, and null if none of its rows count."""
        plan = self.plan
        if self.is_plain_mean(subject):  # the term itself, which `spread` scales
            record = subject.recipe.run(subject.columns(), plan.reducer(subject).reduce, plan.share)
            return plan.rows(subject.required).keep(*record.reductions[0].terms)
        if influence := metric.traits.influence:
            rows = InfluenceRows(plan, subject, self.keys, not self.units.are_rows)
            value = rows.replicates(influence(rows))
        else:
            value = self._formula(subject)
        has_rows = pl.col(kinds.own(self._count(subject.required))) > 0
        return self._replicates.add(pl.when(has_rows).then(value.fill_null(math.nan)))

    def is_plain_mean(self, subject: Subject) -> bool:
        """Whether the replicates vary just as the term does, so that one pass is enough."""
        recipe = subject.recipe
        is_plain = recipe.is_mean and recipe.strict and recipe.merges and self.plan.weight is None
        return is_plain and self._is_one_pass

    def spread(self, metric: Metric[...], subject: Subject, replicates: pl.Expr) -> Spread:
        """The spread of a metric, or of a sum of several models' replicates on the same rows."""
        units = self.units
        if units.time is None:
            return self._one_way(
                metric, subject, replicates, "clusters" if units.clusters else "rows"
            )
        if not units.clusters:
            return self._one_way(metric, subject, replicates, "periods")
        ways: list[Way] = ["clusters", "periods", "blocks of clusters"]
        return _two_way(*(self._one_way(metric, subject, replicates, way) for way in ways))

    def n_units(self, required: Sequence[str], way: Way) -> pl.Expr:
        """How many units have a row on which the required columns count."""
        count = self._count(required)
        if way == "rows":
            return pl.col(count)
        found = self._over_units(way, (pl.col(kinds.own(count)) > 0).sum())
        return found.cast(pl.Int64).fill_null(0)

    def unit_counts(self, required: Sequence[str]) -> list[pl.Expr]:
        """The columns that `Units.count_names` names."""
        ways: dict[Way, object] = {"clusters": self.units.clusters, "periods": self.units.time}
        return [self.n_units(required, way) for way, is_used in ways.items() if is_used]

    def critical_t(self, degrees: pl.Expr) -> pl.Expr:
        """Student's t for an interval, computed once for all metrics that share it."""
        return self._degrees.add(degrees)

    def attach(self, segments: pl.LazyFrame, columns: Sequence[str]) -> list[pl.Expr]:
        """Join columns of another frame with a row per segment, and refer to them."""
        names = {column: f"attached {len(self._attached)} {column}" for column in columns}
        self._attached.append(segments.rename(names))
        return [pl.col(name) for name in names.values()]

    def run(self) -> SegmentStatistics:
        """The segments' statistics, with everything that was asked for beside them."""
        frame = self.units.request.in_passes(self._passes)
        for more in self._attached:
            frame = join_on(frame, more, self.keys)
        criticals = {n: critical_t(d, self.units.alpha) for n, d in self._degrees.items()}
        frame = frame.with_columns(**self._errors, **criticals)
        return SegmentStatistics.of(self.plan, [], frame, self.keys, self.units.rows)

    def _passes(self, hold: Hold) -> pl.LazyFrame:
        if self.units.are_rows:
            return self._without_each_row(hold)
        segments, units = self._grouped_units(hold)
        segments = segments.with_frame(frame := hold(segments.frame))
        own = {name: pl.col(name) for name in moments.removable(self.plan.statistics)}
        for way, summaries in self._summaries.items():
            if not summaries:
                continue
            without = segments.leave_out(units[way], own, periods.WAVES if way == "periods" else {})
            figures = [
                *spreads.of_rows(self._terms[way]),
                *(s.alias(n) for n, s in summaries.items()),
            ]
            summary = reduce_by(without.with_columns(**self._replicates), self.keys, figures)
            frame = join_on(frame, hold(summary), self.keys)
        return frame

    def _without_each_row(self, hold: Hold) -> pl.LazyFrame:
        plan, keys, request, rows = self.plan, self.keys, self.units.request, self.units.rows
        frame = hold(request.measure(plan, rows, keys, spreads.of_rows(self._own_terms)))
        if not self._terms["rows"]:
            return frame
        segments = SegmentStatistics(frame, keys, plan.statistics, [])
        # This pass may be sent to other processes, so it holds plain values only.
        terms, own = plan.with_terms, moments.of_each_row(plan.statistics)
        replicates = dict(self._replicates)

        def with_replicates(rows: pl.LazyFrame) -> pl.LazyFrame:
            return segments.leave_out(terms(rows), own, {}).with_columns(**replicates)

        summary = request.spreads(rows, keys, dict(self._terms["rows"]), with_replicates)
        return join_on(frame, hold(summary), keys)

    def _grouped_units(self, hold: Hold) -> tuple[SegmentStatistics, dict[Way, pl.LazyFrame]]:
        """The statistics of the segments, and those of each way's units."""
        units, keys, plan = self.units, self.keys, self.plan
        found: dict[Way, pl.LazyFrame] = {}

        def measured(columns: list[str], prepare: Step = unchanged) -> SegmentStatistics:
            by = [*keys, *columns]
            frame = units.request.measure(plan, units.rows, by, prepare=prepare, are_many=True)
            return SegmentStatistics(hold(frame), by, plan.statistics, [])

        if units.time is not None:
            parts, on = measured([units.time]), [*keys, units.time]
            counted = parts.frame.filter(pl.any_horizontal(pl.col(self._counts) > 0))
            timeline = hold(units.timeline(counted, keys))
            found["periods"] = join_on(counted, timeline, on)
        if units.clusters and units.time is not None:
            with_blocks = functools.partial(join_on, right=timeline, keys=on)
            blocks = measured([*units.clusters, periods.BLOCK], with_blocks)
            found["blocks of clusters"] = blocks.frame
            found["clusters"] = blocks.roll_up([*keys, *units.clusters]).frame
        elif units.clusters:
            parts = measured(units.clusters)
            found["clusters"] = parts.frame
        return parts.roll_up(keys), found

    def _one_way(
        self, metric: Metric[...], subject: Subject, replicates: pl.Expr, way: Way
    ) -> Spread:
        n_units = self.n_units(subject.required, way)
        is_plain = self.is_plain_mean(subject)
        name = (self._own_terms if is_plain else self._terms[way]).name(replicates)
        variance, skew, *_ = spreads.columns_of(name)
        waves = periods.WAVES if way == "periods" else {}
        covariances = [self._over_units(way, pl.cov(replicates, w, ddof=0)) for w in waves]
        # A large term pulls the estimate up, and so its replicate down.
        spread = Spread.of_mean(variance, skew if is_plain else -skew, n_units, covariances, way)
        if not is_plain:  # a replicate moves by only one unit's part of its term
            spread = spread.times(n_units if metric.traits.influence else n_units - 1)
        return spread._replace(
            error=self._errors.add(spread.error), skew=self._errors.add(spread.skew)
        )

    def _over_units(self, way: Way, aggregation: pl.Expr) -> pl.Expr:
        return self._summaries[way].add(aggregation)

    def _count(self, required: Sequence[str]) -> str:
        self._counts.add(name := self.plan.count(self.plan.rows(required).counts))
        return name

    def _formula(self, subject: Subject) -> pl.Expr:
        """The formula over the statistics. The estimate itself already follows the rules."""
        recipe, inputs, reducer = subject.recipe, subject.columns(), self.plan.reducer(subject)
        if recipe.merges:
            return recipe.run(inputs, reducer.reduce, self.plan.share).value
        # Its best constants stay at the values that they have in the whole segment.
        rows = subject.unshared_rows(self.plan.weight)
        on_segment = iter(recipe.run(inputs, Aggregates(rows, checked=inputs).reduce).results)

        def interpret(reduction: Reduction) -> pl.Expr:
            result = next(on_segment)
            if reduction.method == "best_constant":
                return self.plan.share(within(result, self.keys))
            return reducer.reduce(reduction) if hasattr(reducer, reduction.method) else result

        return recipe.run(inputs, interpret, self.plan.share).value


def _two_way(clusters: Spread, time: Spread, both: Spread) -> Spread:
    """Cameron, Gelbach and Miller's variance, but no less than that of either way alone.

    A way with a single unit, as in a segment that is one cluster, is left out.
    """
    a, b = clusters.error**2, time.error**2
    variance = pl.max_horizontal(a, b, a + b - both.error**2)
    is_undefined = a.is_nan() | b.is_nan()
    by_time = (time.n_units > 1) & ~clusters.n_units.is_between(2, time.n_units)
    return Spread(
        pl.when(is_undefined).then(math.nan).otherwise(variance.sqrt()),
        time.independent_error,
        pl.when(a.fill_null(0) > b.fill_null(0)).then(clusters.skew).otherwise(time.skew),
        pl.min_horizontal(clusters.degrees, time.degrees),
        pl.when(by_time).then(time.n_units).otherwise(clusters.n_units),
        pl.when(by_time).then(time.units).otherwise(clusters.units),
    )


class _Columns(dict[str, pl.Expr]):
    """Distinct expressions, under names that begin with their `kind`."""

    def __init__(self, kind: str) -> None:
        self._kind = kind
        self._names: dict[object, str] = {}

    def name(self, column: pl.Expr) -> str:
        name = self._names.setdefault(ExprKey(column), f"{self._kind} {len(self)}")
        self[name] = column
        return name

    def add(self, column: pl.Expr) -> pl.Expr:
        return pl.col(self.name(column))
