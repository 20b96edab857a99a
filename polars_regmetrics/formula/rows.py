"""Rule 1: which rows count."""

import operator
from collections.abc import Callable, Sequence
from functools import reduce

import polars as pl

type Share = Callable[[pl.Expr], pl.Expr]
"""Arranges for an expression to be computed once, and returns a reference to it."""


def unshared(expression: pl.Expr) -> pl.Expr:
    return expression


def is_bad_weight(weight: pl.Expr) -> pl.Expr:
    return (weight < 0) | ~weight.is_finite()


class Rows:
    """The rows on which `columns` and the weight are not null, and the weight is not 0.

    Other rows are masked with null, because a filter would split Polars' stream. Unless the
    formula is `strict`, a term may leave out further rows by being null on them.
    """

    def __init__(
        self,
        columns: Sequence[pl.Expr],
        weight: pl.Expr | None,
        *,
        strict: bool = True,
        share: Share = unshared,
    ) -> None:
        read = columns if weight is None else [*columns, weight]
        self.strict = strict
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

    def covered_by(self, term: pl.Expr) -> pl.Expr:
        """Whether a row counts and the term has a value on it."""
        return self.counts if self.strict else self.share(self.counts & term.is_not_null())

    def weight_under(self, term: pl.Expr) -> pl.Expr | None:
        """The weights of the rows that the term covers."""
        if self.weight is None or self.strict:
            return self.weight
        return self.share(pl.when(term.is_not_null()).then(self.weight))

    def pair(self, a: pl.Expr, b: pl.Expr) -> tuple[pl.Expr, pl.Expr]:
        """Two terms on the rows that both cover."""
        if self.strict or a is b:
            return a, b
        return pl.when(b.is_not_null()).then(a), pl.when(a.is_not_null()).then(b)

    def invalid(self, faults: Sequence[pl.Expr]) -> pl.Expr:
        """Rule 3: the rows that count and have one of the faults, or a bad weight."""
        if self.weight is not None:
            faults = [*faults, is_bad_weight(self.weight)]
        return self.share(self.counts & reduce(operator.or_, faults, pl.lit(False)))
