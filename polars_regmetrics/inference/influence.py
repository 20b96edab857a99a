"""Replicates for the metrics that rank, from each row's influence."""

from collections.abc import Sequence

import polars as pl

from polars_regmetrics.engine.frames import within
from polars_regmetrics.engine.kinds import Sum
from polars_regmetrics.engine.plan import Plan, Subject
from polars_regmetrics.expressions.order import weight_below


class InfluenceRows:
    """The `SegmentRows` of an influence function, as columns of a plan."""

    def __init__(
        self, plan: Plan, subject: Subject, keys: Sequence[str], is_clustered: bool
    ) -> None:
        self._plan, self._keys = plan, keys
        self._remains: list[pl.Expr] = []
        rows = self._plan.rows(subject.required)
        self.actual, self.predicted = map(rows.keep, subject.columns())
        self.weight = rows.weighted(pl.lit(1.0))
        self.is_clustered = is_clustered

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
        total = pl.col(self._plan.record(Sum((self.share(influence),))))
        return pl.when(*self._remains).then(total) if self._remains else total
