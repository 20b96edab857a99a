"""A state's metrics, and what their formulas do when rows are added."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import polars as pl

from polars_regmetrics.checks import check_distinct, suggestion
from polars_regmetrics.columns import as_list
from polars_regmetrics.engine import moments
from polars_regmetrics.formula.metric import Metric
from polars_regmetrics.inference.intervals import has_interval
from polars_regmetrics.states.layout import Layout
from polars_regmetrics.states.opening import OpenState


class Shares(NamedTuple):
    """The metric to this `power` is the mean of its segments' values, weighted by a statistic."""

    weight: str
    power: int


class Watched(NamedTuple):
    name: str
    metric: Metric[...]
    layout: Layout

    @property
    def value(self) -> pl.Expr:
        return self.layout.score.value

    @property
    def grows_with_rows(self) -> bool:
        """As a sum does, or a maximum."""
        if not has_interval(self.metric):
            return True
        part = self._made_up_parts()[:1]
        doubled = moments.paired(part, part, self.layout.plan.statistics)
        once, twice = (self._values(rows)[0] for rows in (part, doubled))
        return bool(once) and math.isclose(twice, 2 * once)

    @property
    def is_testable(self) -> bool:
        return self.metric.direction is not None and not self.grows_with_rows

    @property
    def shares(self) -> Shares | None:
        """For a mean, a ratio of sums, or the root of either. Two made-up segments show it."""
        if not {*self.metric.recipe.methods} <= {"mean", "sum", "count", "total_weight"}:
            return None
        parts, statistics = self._made_up_parts(), self.layout.plan.statistics
        values, (whole,) = self._values(parts), self._values(parts.sum())
        for found in (Shares(weight, power) for power in (1, 2) for weight in statistics):
            shares = parts[found.weight] / parts[found.weight].sum()
            if math.isclose((values**found.power).dot(shares) or 0, whole**found.power):
                return found
        return None

    def _made_up_parts(self) -> pl.DataFrame:
        """Positive statistics that stand in no simple ratio to each other."""
        names = enumerate(self.layout.plan.statistics)
        return pl.DataFrame({name: [math.log(i + 3), math.sqrt(5 * i + 2)] for i, name in names})

    def _values(self, parts: pl.DataFrame) -> pl.Series:
        return parts.with_columns(value=self.layout.bare_value)["value"].fill_null(math.nan)


def chosen(state: OpenState, names: str | Sequence[str] | None) -> list[Watched]:
    """By default those that the actuals alone cannot move, if any of them can be tested."""
    every = {name: Watched(name, m, state.layouts[name]) for name, m in state.metrics.items()}
    if not every:
        raise ValueError("the state has no metric but count")
    if names is None:
        plain = [watched for watched in every.values() if not watched.metric.traits.is_normalised]
        return plain if any(watched.is_testable for watched in plain) else [*every.values()]
    listed = [name.name if isinstance(name, Metric) else str(name) for name in as_list(names)]
    check_distinct(listed, "name each metric once")
    for name in listed or [""]:
        if name not in every:
            raise ValueError(f"the state has no metric {name!r}; {suggestion(name, every)}")
    return [every[name] for name in listed]
