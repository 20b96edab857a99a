"""The vocabulary in which every metric is written."""

import math
from collections.abc import Callable, Iterator
from typing import Protocol

import polars as pl

from polars_regmetrics.core.inputs import IntoColumn
from polars_regmetrics.core.rows import Share, unshared


class Reducer(Protocol):
    """Gives the words of a `Sample` their meaning: over rows, or over partial results."""

    def count(self) -> pl.Expr: ...
    def total_weight(self) -> pl.Expr: ...
    def sum_log_weights(self) -> pl.Expr: ...
    def sum(self, term: pl.Expr) -> pl.Expr: ...
    def mean(self, term: pl.Expr) -> pl.Expr: ...
    def covariance(self, a: pl.Expr, b: pl.Expr) -> pl.Expr: ...
    def min(self, term: pl.Expr) -> pl.Expr: ...
    def max(self, term: pl.Expr) -> pl.Expr: ...
    def quantile(self, term: pl.Expr, share: float) -> pl.Expr: ...
    def rank(self, term: pl.Expr) -> pl.Expr: ...
    def rank_correlation(self, a: pl.Expr, b: pl.Expr) -> pl.Expr: ...
    def best_constant(self, statistic: pl.Expr) -> pl.Expr: ...
    def is_invalid(self, faults: list[pl.Expr]) -> pl.Expr: ...


class Sample:
    """One group's rows, as a metric's formula sees them.

    A *term* is an expression with a value per row, built from `actual`, `predicted`, `error`
    and `column`. A *word* reduces a term to a number per group. Words apply the weights and use
    only the rows that count; a term that is null on a row leaves that row out of that word.
    """

    def __init__(
        self,
        reducer: Reducer,
        actual: pl.Expr,
        predicted: pl.Expr,
        error: pl.Expr,
        columns: Iterator[pl.Expr],
        share_word: Share = unshared,
    ) -> None:
        self.actual = actual
        self.predicted = predicted
        self.error = error
        self._reducer = reducer
        self._columns = columns
        self._share_word = share_word
        # What the formula has used so far. All that the library knows of a metric follows from it.
        self.declared: list[IntoColumn] = []
        self.words: list[str] = []
        self.terms: list[pl.Expr] = []
        self.domains: list[pl.Expr] = []
        self.constants: list[pl.Expr] = []

    def column(self, column: IntoColumn) -> pl.Expr:
        """A further column as a term. A row counts only where it is not null."""
        self.declared.append(column)
        return next(self._columns)

    def domain(self, condition: pl.Expr) -> None:
        """Make the metric NaN in a group where a row that counts fails the condition."""
        self.domains.append(condition)

    def count(self) -> pl.Expr:
        """The number of rows, whatever their weights."""
        return self._say("count", self._reducer.count)

    def total_weight(self) -> pl.Expr:
        """The sum of the weights; without weights, the number of rows."""
        return self._say("total_weight", self._reducer.total_weight)

    def sum_log_weights(self) -> pl.Expr:
        """Σ ln w, which likelihoods need; without weights, 0."""
        return self._say("sum_log_weights", self._reducer.sum_log_weights)

    def sum(self, term: pl.Expr) -> pl.Expr:
        """The weighted sum."""
        return self._say("sum", self._reducer.sum, term)

    def mean(self, term: pl.Expr) -> pl.Expr:
        """The weighted mean. Of a condition, the share of rows that meet it."""
        return self._say("mean", self._reducer.mean, term)

    def variance(self, term: pl.Expr) -> pl.Expr:
        """The weighted population variance."""
        return self._say("variance", self._variance, term)

    def covariance(self, a: pl.Expr, b: pl.Expr) -> pl.Expr:
        """The weighted population covariance."""
        return self._say("covariance", self._covariance, a, b)

    def min(self, term: pl.Expr) -> pl.Expr:
        """The smallest value."""
        return self._say("min", self._reducer.min, term)

    def max(self, term: pl.Expr) -> pl.Expr:
        """The largest value."""
        return self._say("max", self._reducer.max, term)

    def is_constant(self, term: pl.Expr) -> pl.Expr:
        """Whether the term has exactly one value."""
        return self._say("is_constant", self._is_constant, term)

    def constant(self, term: pl.Expr) -> pl.Expr:
        """The value of a term that must not vary within a group. If it does, the metric is NaN."""
        self.constants.append(self.is_constant(term))
        return self._share_word(self._reducer.max(term))

    def quantile(self, term: pl.Expr, share: float) -> pl.Expr:
        """The weighted quantile: the averaged inverted CDF, so 0.5 gives the ordinary median."""
        return self._say("quantile", lambda term: self._reducer.quantile(term, share), term)

    def rank(self, term: pl.Expr) -> pl.Expr:
        """A term: the share of the group's weight that lies below each row, ties counting half."""
        return self._say("rank", self._reducer.rank, term)

    def rank_correlation(self, a: pl.Expr, b: pl.Expr) -> pl.Expr:
        """The correlation of two terms' ranks; null where either is constant."""
        correlation = self._say("rank_correlation", self._reducer.rank_correlation, a, b)
        return pl.when(~self.is_constant(a) & ~self.is_constant(b)).then(correlation)

    def best_constant(self, statistic: pl.Expr) -> pl.Expr:
        """A term: the statistic that minimises the loss in which it is then used.

        At its minimum a loss does not feel small changes, so intervals can hold it fixed.
        """
        return self._say("best_constant", lambda: self._reducer.best_constant(statistic))

    def finish(self, value: pl.Expr, reads: list[pl.Expr]) -> pl.Expr:
        """Apply rules 2 and 3 to the value of a formula that is computed from `reads`."""
        for is_constant in self.constants:
            value = pl.when(is_constant).then(value).otherwise(math.nan)
        faults = [column.is_nan() for column in reads] + [~domain for domain in self.domains]
        invalid = self._share_word(self._reducer.is_invalid(faults))
        has_rows = self._share_word(self._reducer.count() > 0)
        return pl.when(invalid).then(math.nan).when(has_rows).then(value)

    def _variance(self, term: pl.Expr) -> pl.Expr:
        spread = self._reducer.covariance(term, term).abs()  # rounding can leave 0 just below 0
        if term is self.error:  # already rounded by its subtraction, so not worth two more passes
            return spread
        return pl.when(self._is_constant(term)).then(0.0).otherwise(spread)

    def _covariance(self, a: pl.Expr, b: pl.Expr) -> pl.Expr:
        shared = self._reducer.covariance(a, b)
        return pl.when(self._is_constant(a) | self._is_constant(b)).then(0.0).otherwise(shared)

    def _is_constant(self, term: pl.Expr) -> pl.Expr:
        return self._reducer.max(term) - self._reducer.min(term) == 0

    def _say(self, word: str, reduce: Callable[..., pl.Expr], *terms: pl.Expr) -> pl.Expr:
        for term in terms:
            if not isinstance(term, pl.Expr):
                raise TypeError(f"Sample.{word} takes an expression such as s.error, not {term!r}")
        self.words.append(word)
        self.terms.extend(terms)
        return self._share_word(reduce(*terms))
