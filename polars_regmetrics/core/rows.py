"""Rule 1: which rows count."""

import operator
from collections.abc import Callable, Sequence
from functools import reduce
from typing import TypeAlias

import polars as pl

Share: TypeAlias = Callable[[pl.Expr], pl.Expr]
"""Arranges for an expression to be computed once, and returns what refers to it."""


def unshared(expression: pl.Expr) -> pl.Expr:
    return expression


def is_bad_weight(weight: pl.Expr) -> pl.Expr:
    return (weight < 0) | ~weight.is_finite()


class Rows:
    """The rows on which `columns` and the weight are not null, and the weight is not 0.

    Other rows are masked with null, not filtered, which would split Polars' stream. With
    `subsets`, a term may leave out further rows by being null on them.
    """

    def __init__(
        self,
        columns: Sequence[pl.Expr],
        weight: pl.Expr | None,
        *,
        subsets: bool = False,
        share: Share = unshared,
    ) -> None:
        read = columns if weight is None else [*columns, weight]
        self.columns = columns
        self.subsets = subsets
        self.share = share
        self.complete = share(reduce(operator.and_, (column.is_not_null() for column in read)))
        self.counts = self.complete if weight is None else share(self.complete & (weight != 0))
        self.weight = None if weight is None else self.keep(weight)

    def keep(self, term: pl.Expr) -> pl.Expr:
        """The term on the rows that count, and null on the others."""
        return self.share(pl.when(self.counts).then(term.cast(pl.Float64)))

    def weighted(self, term: pl.Expr) -> pl.Expr:
        if self.weight is None:
            return self.keep(term)
        return self.share(self.weight * term.cast(pl.Float64))

    def weight_under(self, term: pl.Expr) -> pl.Expr:
        """The weights of the rows that the term covers; without weights, a mask of those rows."""
        if not self.subsets:
            return self.counts if self.weight is None else self.weight
        if self.weight is None:
            return self.share(self.counts & term.is_not_null())
        return self.share(pl.when(term.is_not_null()).then(self.weight))

    def pair(self, a: pl.Expr, b: pl.Expr) -> tuple[pl.Expr, pl.Expr]:
        """Two terms on the rows that both cover."""
        if not self.subsets or a is b:
            return a, b
        return pl.when(b.is_not_null()).then(a), pl.when(a.is_not_null()).then(b)

    def invalid(self, faults: Sequence[pl.Expr]) -> pl.Expr:
        """Rule 3: the rows that count and have one of the faults, or a bad weight."""
        if self.weight is not None:
            faults = [*faults, is_bad_weight(self.weight)]
        return self.share(self.counts & reduce(operator.or_, faults, pl.lit(False)))


class UnmaskedRows(Rows):
    """Rows for terms that are null by themselves wherever a row does not count."""

    def keep(self, term: pl.Expr) -> pl.Expr:
        return term
