"""Reductions as arithmetic on statistics that merge."""

from collections.abc import Callable

import polars as pl

from polars_regmetrics.engine.kinds import Comoment, Count, Max, Min, Statistic, Sum
from polars_regmetrics.formula.reducer import Reducer, is_rounding
from polars_regmetrics.formula.rows import Rows


class Statistics(Reducer):
    """Reductions over columns of statistics. `record` says which column holds a statistic."""

    def __init__(self, rows: Rows, record: Callable[[Statistic], str], *, will_merge: bool) -> None:
        super().__init__(rows)
        self._record = record
        self._will_merge = will_merge

    def count_where(self, mask: pl.Expr) -> pl.Expr:
        return self._column(Count, mask).cast(pl.Float64)

    def any(self, mask: pl.Expr) -> pl.Expr:
        return self._column(Count, mask) > 0

    def total(self, values: pl.Expr) -> pl.Expr:
        return self._column(Sum, values)

    def mean(self, term: pl.Expr) -> pl.Expr:
        return _per_weight(self.sum(term), self._record(self.weight_of(term)))

    def raw_covariance(self, a: pl.Expr, b: pl.Expr) -> pl.Expr:
        comoment = self.comoment_of(a, b)
        return _per_weight(pl.col(self._record(comoment)), comoment.centre[0])

    def has_no_spread(self, term: pl.Expr) -> pl.Expr:
        if self.rows.weight is not None:  # one heavy row makes any weighted variance small
            return self.is_constant(term)
        is_small = is_rounding(self._raw_variance(term).sqrt(), self.mean(term))
        # The means of two parts of a constant differ by the rounding of their sums, which a merged
        # variance would show as spread. The extrema are exact.
        return is_small | self.is_constant(term) if self._will_merge else is_small

    def min(self, term: pl.Expr) -> pl.Expr:
        return self._column(Min, self.rows.keep(term))

    def max(self, term: pl.Expr) -> pl.Expr:
        return self._column(Max, self.rows.keep(term))

    def weight_of(self, term: pl.Expr) -> Statistic:
        """The total weight of the rows that the term covers."""
        weight = self.rows.weight_under(term)
        if weight is None:
            return Count((self.rows.covered_by(term),))
        return Sum((weight,))

    def comoment_of(self, a: pl.Expr, b: pl.Expr) -> Statistic:
        """Σw(a − ā)(b − b̄). This also records the three statistics that merging it takes."""
        rows = self.rows
        a, b = rows.pair(a, b)
        sums = [Sum((rows.weighted(term),)) for term in (a, b)]
        centre = tuple(map(self._record, (self.weight_of(a), *sums)))
        weight = rows.weight_under(a)
        terms = (rows.keep(a), rows.keep(b), *(() if weight is None else (weight,)))
        return Comoment(terms, centre)

    def _column(self, kind: type[Statistic], term: pl.Expr) -> pl.Expr:
        return pl.col(self._record(kind((term,))))


def _per_weight(total: pl.Expr, weight: str) -> pl.Expr:
    return pl.when(pl.col(weight) != 0).then(total / pl.col(weight))
