"""The words of a `Sample` as Polars aggregations over rows.

No word puts one aggregation inside another, bar those that sort, so they all stream.
"""

import math
import sys
from collections.abc import Callable
from typing import TypeVar, cast

import polars as pl

from polars_regmetrics.core import order
from polars_regmetrics.core.rows import Rows, Share
from polars_regmetrics.core.terms import base_of_square

# A weighted variance is NaN unless it is this many times its estimated rounding error.
_SAFETY = 2000

T = TypeVar("T")


def streaming_covariance(a: pl.Expr, b: pl.Expr, weight: pl.Expr) -> tuple[pl.Expr, pl.Expr]:
    """cov(w·a, b) and cov(w, b). The first less ā times the second is Σw(a − ā)(b − b̄) / n."""
    # Adding 0·a gives both the same chunks, hence the same rounding, which then cancels.
    return pl.cov(weight * a, b, ddof=0), pl.cov(weight + 0 * a, b, ddof=0)


def _remembered(word: Callable[..., T]) -> Callable[..., T]:
    """Formulas repeat their words, and building an expression is not free."""

    def recall(self: "Aggregates", *terms: pl.Expr) -> T:
        key = (word, *(term.meta for term in terms))
        if key not in self._said:
            self._said[key] = word(self, *terms)
        return cast(T, self._said[key])

    return recall


class Aggregates:
    """A `Reducer` for one expression. Every aggregation passes through `bind`."""

    def __init__(self, rows: Rows, bind: Share, *, may_slide: bool = True) -> None:
        self._rows = rows
        self._bind = bind
        self._may_slide = may_slide
        self._said: dict[object, object] = {}

    @_remembered
    def count(self) -> pl.Expr:
        return self._bind(self._rows.counts.sum().cast(pl.Float64))

    def total_weight(self) -> pl.Expr:
        weight = self._rows.weight
        return self.count() if weight is None else self._bind(weight.sum())

    def sum_log_weights(self) -> pl.Expr:
        weight = self._rows.weight
        return pl.lit(0.0) if weight is None else self._bind(weight.log().sum())

    def sum(self, term: pl.Expr) -> pl.Expr:
        # A sliding sum keeps a residue of the rows that have left the window; a count does not.
        any_nonzero = self._bind((self._rows.counts & (term != 0)).sum()) > 0
        return pl.when(any_nonzero).then(self._total(term)).otherwise(0.0)

    @_remembered
    def mean(self, term: pl.Expr) -> pl.Expr:
        rows = self._rows
        if rows.weight is None:
            square = self._mean_square(term)
            return self._bind(rows.keep(term).mean()) if square is None else square
        mean = self._total(term) / self._weight(term)
        return pl.when(self._covered(term) > 0).then(mean) if rows.subsets else mean

    @_remembered
    def covariance(self, a: pl.Expr, b: pl.Expr) -> pl.Expr:
        rows, bind = self._rows, self._bind
        a, b = rows.pair(a, b)
        if rows.weight is None:
            kept = rows.keep(a)
            return bind(kept.var(ddof=0) if a is b else pl.cov(kept, rows.keep(b), ddof=0))
        return self._weighted_covariance(a, b, rows.weight)

    @_remembered
    def min(self, term: pl.Expr) -> pl.Expr:
        return self._bind(self._rows.keep(term).nan_min())

    @_remembered
    def max(self, term: pl.Expr) -> pl.Expr:
        return self._bind(self._rows.keep(term).nan_max())

    def quantile(self, term: pl.Expr, share: float) -> pl.Expr:
        value = order.quantile(self._rows.keep(term), self._weight_under(term), share)
        return self._unless_nan(self._bind(value), term)

    def rank(self, term: pl.Expr) -> pl.Expr:
        return self._unless_nan(self._rank(term), term)

    def rank_correlation(self, a: pl.Expr, b: pl.Expr) -> pl.Expr:
        rows = self._rows
        a, b = rows.pair(a, b)
        weight = self._weight_under(a)
        if weight is None:
            value = self._bind(pl.corr(rows.keep(a), rows.keep(b), method="spearman"))
        else:
            x, y = self._rank(a) - 0.5, self._rank(b) - 0.5
            spread = self._bind((weight * x**2).sum().sqrt() * (weight * y**2).sum().sqrt())
            value = self._bind((weight * x * y).sum()) / spread
        return self._unless_nan(value, a, b)

    def best_constant(self, statistic: pl.Expr) -> pl.Expr:
        return statistic

    def is_invalid(self, faults: list[pl.Expr]) -> pl.Expr:
        return self._bind(self._rows.invalid(faults).sum()) > 0

    @_remembered
    def _total(self, term: pl.Expr) -> pl.Expr:
        square = self._mean_square(term)
        if square is None:
            return self._bind(self._rows.weighted(term).sum())
        return square * self._covered(term)

    def _mean_square(self, term: pl.Expr) -> pl.Expr | None:
        """The plain mean of weight × term, if the term is a square.

        In `rolling`, a mean of squares stays wrong after huge values have left the window, while
        a variance recovers.
        """
        rows = self._rows
        base = base_of_square(term) if self._may_slide else None
        if base is None:
            return None
        size = base.cast(pl.Float64).abs()
        size = rows.keep(size) if rows.weight is None else rows.weight.sqrt() * size
        # The variance of an infinity is NaN, but the mean of its square is not.
        spread = self._bind(size.var(ddof=0)).replace(math.nan, math.inf)
        return spread + self._bind(size.mean()) ** 2

    def _weighted_covariance(self, a: pl.Expr, b: pl.Expr, weight: pl.Expr) -> pl.Expr:
        """It is NaN where rounding has destroyed it."""
        rows, bind = self._rows, self._bind
        product, correction = streaming_covariance(a.cast(pl.Float64), rows.keep(b), weight)
        mean, mean_weight = self.mean(a), self._mean_weight(a)
        value = (bind(product) - mean * bind(correction)) / mean_weight
        scale = value if a is b else (self.covariance(a, a) * self.covariance(b, b)).sqrt()
        spread = self.max(b) - self.min(b)
        # Each product w·a is rounded, and less of that averages out the more one weight stands out.
        concentration = (bind(rows.weight_under(a).max()) / mean_weight).sqrt()
        floor = _SAFETY * sys.float_info.epsilon * mean.abs() * spread * concentration
        destroyed = scale < floor if a is b else (scale < floor) | scale.is_nan()
        actual, predicted, *_ = rows.columns
        if a is b and a.meta.eq(predicted - actual):
            # Errors that are equal but for rounding, as from a plain bias, have a variance that
            # is 0 beside the actual's, however few of its own digits are right.
            beside = self.covariance(actual, actual)
            destroyed &= (beside < floor) | beside.is_nan()
        return pl.when(spread == 0).then(0.0).when(destroyed).then(math.nan).otherwise(value)

    def _rank(self, term: pl.Expr) -> pl.Expr:
        return order.rank(self._rows.keep(term), self._weight_under(term))

    def _unless_nan(self, value: pl.Expr, *terms: pl.Expr) -> pl.Expr:
        """Sorting hides a NaN. The metric's guard sees one in a column, but not from inf − inf."""
        for term in terms:
            if not any(term is column for column in self._rows.columns):
                has_nan = self._bind(self._rows.keep(term).is_nan().any())
                value = pl.when(has_nan).then(math.nan).otherwise(value)
        return value

    def _covered(self, term: pl.Expr) -> pl.Expr:
        return self._bind(self._rows.keep(term).count()) if self._rows.subsets else self.count()

    def _weight_under(self, term: pl.Expr) -> pl.Expr | None:
        return None if self._rows.weight is None else self._rows.weight_under(term)

    @_remembered
    def _weight(self, term: pl.Expr) -> pl.Expr:
        return self._bind(self._rows.weight_under(term).sum())

    def _mean_weight(self, term: pl.Expr) -> pl.Expr:
        return self._weight(term) / self._covered(term)
