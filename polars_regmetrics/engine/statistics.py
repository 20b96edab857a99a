"""Reductions as arithmetic on statistics that merge."""

from collections.abc import Callable
from typing import Literal, NamedTuple

import polars as pl

from polars_regmetrics.formula.reducer import Reducer, is_rounding
from polars_regmetrics.formula.rows import Rows

type Kind = Literal["count", "sum", "min", "max", "comoment"]


class Statistic(NamedTuple):
    """A number per group that can be merged with that of another part of the group."""

    kind: Kind
    terms: tuple[pl.Expr, ...] = ()
    """What each row gives. A comoment has two terms, then the weight if there is one."""
    centre: tuple[str, ...] = ()
    """For a comoment, the columns of the total weight and of both terms' weighted sums."""


class Statistics(Reducer):
    """Reductions over columns of statistics. `record` says which column holds a statistic."""

    def __init__(self, rows: Rows, record: Callable[[Statistic], str], *, will_merge: bool) -> None:
        super().__init__(rows)
        self._record = record
        self._will_merge = will_merge

    def count_where(self, mask: pl.Expr) -> pl.Expr:
        return self._column("count", mask).cast(pl.Float64)

    def any(self, mask: pl.Expr) -> pl.Expr:
        return self._column("count", mask) > 0

    def total(self, values: pl.Expr) -> pl.Expr:
        return self._column("sum", values)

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
        return self._column("min", self.rows.keep(term))

    def max(self, term: pl.Expr) -> pl.Expr:
        return self._column("max", self.rows.keep(term))

    def weight_of(self, term: pl.Expr) -> Statistic:
        """The total weight of the rows that the term covers."""
        weight = self.rows.weight_under(term)
        if weight is None:
            return Statistic("count", (self.rows.covered_by(term),))
        return Statistic("sum", (weight,))

    def comoment_of(self, a: pl.Expr, b: pl.Expr) -> Statistic:
        """Σw(a − ā)(b − b̄). This also records the three statistics that merging it takes."""
        rows = self.rows
        a, b = rows.pair(a, b)
        sums = [Statistic("sum", (rows.weighted(term),)) for term in (a, b)]
        centre = tuple(map(self._record, (self.weight_of(a), *sums)))
        weight = rows.weight_under(a)
        terms = (rows.keep(a), rows.keep(b), *(() if weight is None else (weight,)))
        return Statistic("comoment", terms, centre)

    def _column(self, kind: Kind, term: pl.Expr) -> pl.Expr:
        return pl.col(self._record(Statistic(kind, (term,))))


def _per_weight(total: pl.Expr, weight: str) -> pl.Expr:
    return pl.when(pl.col(weight) != 0).then(total / pl.col(weight))
