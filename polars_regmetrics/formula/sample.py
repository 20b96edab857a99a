"""`Sample`: the methods in which every metric is written."""

from collections.abc import Callable
from typing import NamedTuple

import polars as pl

from polars_regmetrics.columns import IntoColumn
from polars_regmetrics.formula.prediction import Part


class Reduction(NamedTuple):
    """One call of a `Sample` method, as data."""

    method: str
    terms: tuple[pl.Expr, ...] = ()
    options: tuple[float, ...] = ()
    is_nested: bool = False
    """Whether its terms depend on other rows."""


class Sample:
    """One group's rows, as a metric's formula sees them.

    A *term* is an expression with a value per row, built from `actual`, `predicted`, `error`,
    `column` and `part`. A *reduction*, such as `mean`, turns a term into a number per group.
    Reductions apply the weights and use only the rows that count. A term that is null on a row
    leaves that row out of that reduction.
    """

    def __init__(
        self,
        actual: pl.Expr,
        predicted: pl.Expr,
        error: pl.Expr,
        read: Callable[[IntoColumn | Part], pl.Expr],
        reduce: Callable[[Reduction], pl.Expr],
        require: Callable[[pl.Expr], None],
    ) -> None:
        self.actual = actual
        self.predicted = predicted
        self.error = error
        self._read = read
        self._reduce = reduce
        self._require = require

    def column(self, column: IntoColumn) -> pl.Expr:
        """A further column as a term. A row counts only where it is not null."""
        return self._read(column)

    def part(self, name: str, at: float | None = None) -> pl.Expr:
        """A part of the model's prediction as a term. A row counts only where it is not null.

        A distribution has the parts "quantile" `at` a share, "lower" and "upper" `at` a level, and
        "crps". A normal one and an ensemble also have "mean" and "sd".
        """
        return self._read(Part(name, at))

    def domain(self, condition: pl.Expr) -> None:
        """Make the metric NaN in a group where a row that counts fails the condition."""
        self._require(condition)

    def count(self) -> pl.Expr:
        """The number of rows, whatever their weights."""
        return self._call("count")

    def total_weight(self) -> pl.Expr:
        """The sum of the weights; without weights, the number of rows."""
        return self._call("total_weight")

    def sum_log_weights(self) -> pl.Expr:
        """Σ ln w, which likelihoods need; without weights, 0."""
        return self._call("sum_log_weights")

    def sum(self, term: pl.Expr) -> pl.Expr:
        """The weighted sum."""
        return self._call("sum", term)

    def mean(self, term: pl.Expr) -> pl.Expr:
        """The weighted mean. Of a condition, the share of rows that meet it."""
        return self._call("mean", term)

    def variance(self, term: pl.Expr) -> pl.Expr:
        """The weighted population variance. It is 0 for a term that is constant."""
        if term is self.error:  # its rounding comes from the actual, so its own size says nothing
            return self._call("error_variance", term, self.actual)
        return self._call("variance", term)

    def covariance(self, a: pl.Expr, b: pl.Expr) -> pl.Expr:
        """The weighted population covariance."""
        return self._call("covariance", a, b)

    def min(self, term: pl.Expr) -> pl.Expr:
        """The smallest value."""
        return self._call("min", term)

    def max(self, term: pl.Expr) -> pl.Expr:
        """The largest value."""
        return self._call("max", term)

    def is_constant(self, term: pl.Expr) -> pl.Expr:
        """Whether the term has one value, apart from rounding."""
        return self._call("is_constant", term)

    def constant(self, term: pl.Expr) -> pl.Expr:
        """The value of a term that must not vary within a group. If it does, the metric is NaN."""
        return self._call("constant", term)

    def quantile(self, term: pl.Expr, share: float) -> pl.Expr:
        """The weighted quantile: the averaged inverted CDF, so 0.5 gives the ordinary median."""
        return self._call("quantile", term, options=(share,))

    def rank(self, term: pl.Expr) -> pl.Expr:
        """A term: the share of the group's weight that lies below each row, ties counting half."""
        return self._call("rank", term)

    def rank_correlation(self, a: pl.Expr, b: pl.Expr) -> pl.Expr:
        """The correlation of two terms' ranks; null where either is constant."""
        correlation = self._call("rank_correlation", a, b)
        return pl.when(~self.is_constant(a) & ~self.is_constant(b)).then(correlation)

    def best_constant(self, statistic: pl.Expr) -> pl.Expr:
        """A term: the statistic that minimises the loss in which it is then used.

        A loss is flat at its minimum, so intervals can hold the statistic fixed.
        """
        return self._call("best_constant", statistic)

    def _call(self, method: str, *terms: pl.Expr, options: tuple[float, ...] = ()) -> pl.Expr:
        for term in terms:
            if not isinstance(term, pl.Expr):
                raise TypeError(
                    f"Sample.{method} takes an expression such as s.error, not {term!r}"
                )
        return self._reduce(Reduction(method, terms, options))
