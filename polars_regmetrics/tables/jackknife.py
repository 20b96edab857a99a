"""How a metric would change without each row, or without each cluster of rows."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import polars as pl

from polars_regmetrics.core.aggregates import Aggregates
from polars_regmetrics.core.checks import check_number
from polars_regmetrics.core.metric import Metric
from polars_regmetrics.core.rows import Rows, unshared
from polars_regmetrics.core.statistics import Record, Statistics
from polars_regmetrics.tables import moments
from polars_regmetrics.tables.frames import join_on
from polars_regmetrics.tables.influence import INFLUENCE
from polars_regmetrics.tables.inputs import IntoKeys, as_list, within
from polars_regmetrics.tables.plan import Plan, Subject
from polars_regmetrics.tables.request import Request


def has_replicates(metric: Metric[...]) -> bool:
    """Criteria belong to the very rows of a fit, and a count is no estimate."""
    recipe = metric.recipe
    if metric.family == "criteria" or recipe.words == ["count"]:
        return False
    return recipe.smooth or metric.formula in INFLUENCE


class Units:
    """The independent units of a sample, rows or clusters, and the confidence level."""

    def __init__(self, request: Request, cluster: IntoKeys, ci: float) -> None:
        check_number("ci", ci, 0, 1, closed=False)
        self.request = request
        self.alpha = 1 - ci
        self.clusters = [
            request.select(column, "cluster").meta.output_name()
            for key in as_list(cluster)
            for _, column in request.expand(key, "cluster")
        ]

    def critical_value(self, units: pl.Expr) -> pl.Expr:
        """Student's t for a two-sided interval."""
        return special("stdtrit", units - 1, 1 - self.alpha / 2)

    def replicate(self, plan: Plan, subject: Subject, keys: Sequence[str]) -> pl.Expr:
        """The metric without one unit, for `leave_out`. It is NaN where that is undefined."""
        if subject.metric.formula in INFLUENCE:
            value = INFLUENCE[subject.metric.formula](plan, subject, keys, bool(self.clusters))
        elif subject.recipe.merges:
            value = plan.formula(subject, guarded=False)  # the estimate itself is guarded
        else:
            value = plan.formula(
                subject, reducer=_holding_constants(plan, subject, keys), guarded=False
            )
        return pl.when(self.counts(plan.count(subject.rows.counts))).then(value.fill_null(math.nan))

    def counts(self, count: str) -> pl.Expr:
        """Whether a unit of `leave_out` has any of the rows that this statistic counts."""
        return pl.col(f"own {count}") > 0

    def leave_out(
        self, plan: Plan, frame: pl.LazyFrame, keys: Sequence[str]
    ) -> tuple[pl.LazyFrame, pl.LazyFrame]:
        """The statistics of each segment, and for each unit those of its segment without it."""
        own = moments.of_each_row(plan.statistics)
        if self.clusters:
            parts = self.request.hold(plan.reduce(frame, [*keys, *self.clusters]))
            segments = self.request.hold(moments.merged(parts, keys, plan.statistics))
            own = {name: pl.col(name) for name in own}
        else:
            parts = plan.stage(frame)
            segments = self.request.hold(plan.reduce(frame, keys))
        parts = parts.select(*keys, *(value.alias(f"own {name}") for name, value in own.items()))
        rest = moments.without(plan.statistics, {name: pl.col(f"own {name}") for name in own})
        return segments, join_on(parts, segments, keys, "inner").with_columns(rest)


def variance_factor(metric: Metric[...], units: pl.Expr) -> pl.Expr:
    """What turns the population variance of the replicates into that of the estimate."""
    units = pl.when(units > 1).then(units.cast(pl.Float64))
    return units**2 / (units - 1) if metric.formula in INFLUENCE else units - 1


def special(name: str, *arguments: float | pl.Expr) -> pl.Expr:
    """A function of `scipy.special`, for a table's few rows. Null arguments give NaN."""

    def apply(columns: Sequence[pl.Series]) -> pl.Series:
        import numpy as np
        import scipy.special

        function, arrays = getattr(scipy.special, name), [c.to_numpy() for c in columns]
        positions: Any = slice(None)
        if len(arrays) == 1:  # many segments have the same size, and these functions are slow
            arrays[0], positions = np.unique(arrays[0], return_inverse=True)
        values = [arrays.pop(0) if isinstance(a, pl.Expr) else a for a in arguments]
        return pl.Series(function(*values)[positions])

    columns = [a.cast(pl.Float64) for a in arguments if isinstance(a, pl.Expr)]
    return pl.map_batches(columns, apply, pl.Float64, is_elementwise=True)


def _holding_constants(
    plan: Plan, subject: Subject, keys: Sequence[str]
) -> Callable[[Rows, Record], Statistics]:
    """A reducer for which a formula's best constants are columns, fixed at each segment's."""
    constants: list[pl.Expr] = []

    class Finder(Aggregates):
        def best_constant(self, statistic: pl.Expr) -> pl.Expr:
            constants.append(plan.share(within(statistic, keys)))
            return statistic

    class Holder(Statistics):
        def best_constant(self, statistic: pl.Expr) -> pl.Expr:
            return constants.pop(0)

    subject.recipe.apply(Finder(subject.rows, unshared, may_slide=False), subject.inputs)
    return Holder
