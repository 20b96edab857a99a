"""What each `Reduction` means, in terms of a few that expressions and tables supply."""

import math
import sys
from abc import ABC, abstractmethod
from collections.abc import Sequence

import polars as pl

from polars_regmetrics.formula.rows import Rows
from polars_regmetrics.formula.sample import Reduction

_ROUNDING = 16 * sys.float_info.epsilon


def is_rounding(deviation: pl.Expr, size: pl.Expr) -> pl.Expr:
    """Whether values of this size, which deviate so much, differ by rounding alone."""
    return deviation - _ROUNDING * size.abs() <= 0  # compared with 0, as Polars holds NaN <= NaN


class Reducer(ABC):
    """Turns reductions into expressions. It has a method for each method of `Sample`."""

    def __init__(self, rows: Rows) -> None:
        self.rows = rows

    def reduce(self, reduction: Reduction) -> pl.Expr:
        result: pl.Expr = getattr(self, reduction.method)(*reduction.terms, *reduction.options)
        return result

    @abstractmethod
    def count_where(self, mask: pl.Expr) -> pl.Expr:
        """The number of rows on which the mask is true, as a Float64."""

    @abstractmethod
    def any(self, mask: pl.Expr) -> pl.Expr:
        """Whether the mask is true on any row."""

    @abstractmethod
    def total(self, values: pl.Expr) -> pl.Expr:
        """The plain sum of values that are already masked and weighted."""

    @abstractmethod
    def mean(self, term: pl.Expr) -> pl.Expr: ...

    @abstractmethod
    def raw_covariance(self, a: pl.Expr, b: pl.Expr) -> pl.Expr:
        """The covariance as computed, which rounding can leave just off 0 for a constant."""

    @abstractmethod
    def has_no_spread(self, term: pl.Expr) -> pl.Expr:
        """`is_constant` for a term whose variance is known, which may spare the two extrema."""

    @abstractmethod
    def min(self, term: pl.Expr) -> pl.Expr: ...

    @abstractmethod
    def max(self, term: pl.Expr) -> pl.Expr: ...

    def is_invalid(self, faults: Sequence[pl.Expr]) -> pl.Expr:
        """Whether a row that counts has one of the faults, or a bad weight."""
        return self.any(self.rows.invalid(faults))

    def count(self) -> pl.Expr:
        return self.count_where(self.rows.counts)

    def total_weight(self) -> pl.Expr:
        return self.count() if self.rows.weight is None else self.total(self.rows.weight)

    def sum_log_weights(self) -> pl.Expr:
        weight = self.rows.weight
        return pl.lit(0.0) if weight is None else self.total(self.rows.share(weight.log()))

    def sum(self, term: pl.Expr) -> pl.Expr:
        return self.total(self.rows.weighted(term))

    def variance(self, term: pl.Expr) -> pl.Expr:
        return pl.when(self.has_no_spread(term)).then(0.0).otherwise(self._raw_variance(term))

    def error_variance(self, error: pl.Expr, actual: pl.Expr) -> pl.Expr:
        return self._raw_variance(error)

    def covariance(self, a: pl.Expr, b: pl.Expr) -> pl.Expr:
        either = self.is_constant(a) | self.is_constant(b)
        return pl.when(either).then(0.0).otherwise(self.raw_covariance(a, b))

    def is_constant(self, term: pl.Expr) -> pl.Expr:
        greatest = self.max(term)
        return is_rounding((greatest - self.min(term)) / 2, greatest)

    def constant(self, term: pl.Expr) -> pl.Expr:
        return pl.when(~self.is_constant(term)).then(math.nan).otherwise(self.max(term))

    def _raw_variance(self, term: pl.Expr) -> pl.Expr:
        return self.raw_covariance(term, term).abs()
