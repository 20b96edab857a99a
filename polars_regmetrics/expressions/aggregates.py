"""Reductions as Polars aggregations over rows.

None puts one aggregation inside another, apart from those that sort, so they all stream.
"""

import copy
import functools
import math
import operator
import sys
from collections.abc import Callable, Sequence
from typing import cast

import polars as pl

from polars_regmetrics.columns import inputs_of
from polars_regmetrics.expressions import order
from polars_regmetrics.formula.reducer import Reducer, is_rounding
from polars_regmetrics.formula.rows import Rows, Share, unshared
from polars_regmetrics.formula.sample import Reduction

# A weighted variance is NaN unless it is this many times its estimated rounding error.
_SAFETY = 5000
# A value times this overflows exactly if it is 2³⁶ (about 7·10¹⁰) or more.
_OVERFLOWING = 2.0 ** (sys.float_info.max_exp - 36)


def streaming_covariance(a: pl.Expr, b: pl.Expr, weight: pl.Expr) -> tuple[pl.Expr, pl.Expr]:
    """cov(w·a, b) and cov(w, b). The first less ā times the second is Σw(a − ā)(b − b̄) / n."""
    # Adding 0·a gives both the same chunks, hence the same rounding, which then cancels.
    return pl.cov(weight * a, b, ddof=0), pl.cov(weight + 0 * a, b, ddof=0)


def count_true(mask: pl.Expr) -> pl.Expr:
    """Polars' own counts have 32 bits, and wrap around in a stream of more rows."""
    return mask.cast(pl.Int64).sum()


def _base_of_square(term: pl.Expr) -> pl.Expr | None:
    """Return `x` if the term is exactly `x ** 2` or `x * x`."""
    for base in inputs_of(term):
        if term.meta.eq(base**2) or term.meta.eq(base * base):
            return base
    return None


def _cached[Method: Callable[..., object]](method: Method) -> Method:
    """Cache each aggregation by method and arguments."""

    @functools.wraps(method)
    def cached(self: Aggregates, *terms: pl.Expr) -> object:
        key = (method, *(term.meta for term in terms))
        if key not in self._cache:
            self._cache[key] = method(self, *terms)
        return self._cache[key]

    return cast(Method, cached)


class Aggregates(Reducer):
    """The reductions of one expression. Every aggregation passes through `share`.

    Rule 3 looks for NaN in the `checked` columns by itself.
    """

    def __init__(
        self, rows: Rows, share: Share = unshared, *, checked: Sequence[pl.Expr] = ()
    ) -> None:
        super().__init__(copy.copy(rows))
        if rows.weight is not None:  # so that its mean shows every bad weight
            self.rows.weight = pl.when(rows.weight < 0).then(math.nan).otherwise(rows.weight)
        self._share = share
        self._checked = checked
        self._may_slide = True
        self._cache: dict[object, object] = {}

    def reduce(self, reduction: Reduction) -> pl.Expr:
        # A nested term is computed anew for each window.
        self._may_slide = not reduction.is_nested
        return super().reduce(reduction)

    def count_where(self, mask: pl.Expr) -> pl.Expr:
        return self._share(count_true(mask)).cast(pl.Float64)

    def any(self, mask: pl.Expr) -> pl.Expr:
        # `Expr.any` would be slow in long windows, and a sum would wrap around.
        return self._share(mask.mean()).fill_null(0.0) > 0

    def is_invalid(self, faults: Sequence[pl.Expr]) -> pl.Expr:
        found = (
            [self.any(self.rows.counts & functools.reduce(operator.or_, faults))] if faults else []
        )
        if self.rows.weight is not None:  # most formulas need that mean anyway
            found.append(~self._share(self.rows.weight.mean()).is_finite().fill_null(True))
        return functools.reduce(operator.or_, found)

    def total(self, values: pl.Expr) -> pl.Expr:
        return self._without_residue(pl.Expr.sum, values)

    def sum(self, term: pl.Expr) -> pl.Expr:
        if (base := _base_of_square(term)) is None:
            total = self._without_residue(pl.Expr.sum, *self._factors(term))
        else:
            total = self._plain_mean_square(base) * self.count_where(self.rows.covered_by(term))
        # A sliding sum of zeros keeps a trace of earlier rows, and formulas test sums for 0.
        return pl.when(self.any(self.rows.counts & (term != 0))).then(total).otherwise(0.0)

    @_cached
    def mean(self, term: pl.Expr) -> pl.Expr:
        base, weight = _base_of_square(term), self.rows.weight_under(term)
        mean = (
            self._plain_mean(*self._factors(term))
            if base is None
            else self._plain_mean_square(base)
        )
        return mean if weight is None else mean / self._plain_mean(weight)

    @_cached
    def raw_covariance(self, a: pl.Expr, b: pl.Expr) -> pl.Expr:
        rows = self.rows
        a, b = rows.pair(a, b)
        if rows.weight is None:
            if a is b:
                return self._plain_variance(a)
            return self._share(pl.cov(rows.keep(a), rows.keep(b), ddof=0))
        value, noise = self._weighted_covariance(a, b)
        if a is b:
            return pl.when(value < noise).then(math.nan).otherwise(value)
        scale = (self.raw_covariance(a, a) * self.raw_covariance(b, b)).sqrt()
        return pl.when((scale < noise) | scale.is_nan()).then(math.nan).otherwise(value)

    def error_variance(self, error: pl.Expr, actual: pl.Expr) -> pl.Expr:
        if self.rows.weight is None:
            return super().error_variance(error, actual)
        # Errors that are equal but for rounding, as from a plain bias, have a variance that is 0
        # beside the actual's, however few of its own digits are right.
        value, noise = self._weighted_covariance(error, error)
        beside = self.raw_covariance(actual, actual)
        is_lost = (value < noise) & ((beside < noise) | beside.is_nan())
        return pl.when(is_lost).then(math.nan).otherwise(value.abs())

    def has_no_spread(self, term: pl.Expr) -> pl.Expr:
        # Without the weights, since one heavy row makes any weighted variance small.
        return is_rounding(self._plain_variance(term).sqrt(), self.max(term))

    def min(self, term: pl.Expr) -> pl.Expr:
        return self._share(self.rows.keep(term).nan_min())

    def max(self, term: pl.Expr) -> pl.Expr:
        return self._share(self.rows.keep(term).nan_max())

    def quantile(self, term: pl.Expr, share: float) -> pl.Expr:
        value = order.quantile(self.rows.keep(term), self.rows.weight_under(term), share)
        return self._unless_nan(self._share(value), term)

    def rank(self, term: pl.Expr) -> pl.Expr:
        return self._unless_nan(self._rank(term), term)

    def rank_correlation(self, a: pl.Expr, b: pl.Expr) -> pl.Expr:
        rows, share = self.rows, self._share
        a, b = rows.pair(a, b)
        weight = rows.weight_under(a)
        if weight is None:
            value = share(pl.corr(rows.keep(a), rows.keep(b), method="spearman"))
        else:
            x, y = self._rank(a) - 0.5, self._rank(b) - 0.5
            spread = share((weight * x**2).sum().sqrt() * (weight * y**2).sum().sqrt())
            value = share((weight * x * y).sum()) / spread
        return self._unless_nan(value, a, b)

    def best_constant(self, statistic: pl.Expr) -> pl.Expr:
        return statistic

    def _factors(self, term: pl.Expr) -> list[pl.Expr]:
        """What is multiplied to give the weighted term on the rows that count."""
        weight = self.rows.weight
        return [self.rows.keep(term)] if weight is None else [weight, term.cast(pl.Float64)]

    def _without_residue(
        self, aggregate: Callable[[pl.Expr], pl.Expr], *factors: pl.Expr
    ) -> pl.Expr:
        """The sum or mean of a product, which is right in a window that huge values have left.

        Polars slides a sum along overlapping windows. A value that has left leaves 10⁻¹⁶ of its
        size behind, but infinities are counted exactly. So the values are added up a second time
        with the huge ones made infinite, and that result is used wherever it is finite.
        """
        plain = self._share(aggregate(functools.reduce(operator.mul, factors)))
        if not self._may_slide:
            return plain
        capped = (factor * _OVERFLOWING * (1 / _OVERFLOWING) for factor in factors)
        exact = self._share(aggregate(functools.reduce(operator.mul, capped)))
        return pl.when(exact.is_finite()).then(exact).otherwise(plain)

    @_cached
    def _plain_mean(self, *factors: pl.Expr) -> pl.Expr:
        return self._without_residue(pl.Expr.mean, *factors)

    def _plain_variance(self, term: pl.Expr) -> pl.Expr:
        return self._share(self.rows.keep(term).var(ddof=0))

    @_cached
    def _plain_mean_square(self, term: pl.Expr) -> pl.Expr:
        """The unweighted mean of weight × term².

        The squares of ordinary errors would already count as huge. So this uses a variance, which
        never leaves a residue.
        """
        *weight, size = self._factors(term.cast(pl.Float64).abs())
        factors = [*(w.sqrt() for w in weight), size]
        variance = self._share(functools.reduce(operator.mul, factors).var(ddof=0))
        # The variance of an infinity is NaN, but the mean of its square is not.
        return variance.fill_nan(math.inf) + self._plain_mean(*factors) ** 2

    @_cached
    def _weighted_covariance(self, a: pl.Expr, b: pl.Expr) -> tuple[pl.Expr, pl.Expr]:
        """The population covariance, and the size below which it may be rounding error."""
        weight, share = self.rows.weight_under(a), self._share
        assert weight is not None
        product, correction = streaming_covariance(a.cast(pl.Float64), self.rows.keep(b), weight)
        mean, mean_weight = self.mean(a), self._plain_mean(weight)
        value = (share(product) - mean * share(correction)) / mean_weight
        spread = self._plain_variance(b).sqrt()
        # Each product w·a is rounded, and less of that averages out the more one weight stands out.
        concentration = (share(weight.max()) / mean_weight).sqrt()
        noise = _SAFETY * sys.float_info.epsilon * mean.abs() * spread * concentration
        return pl.when(spread == 0).then(0.0).otherwise(value), noise

    def _rank(self, term: pl.Expr) -> pl.Expr:
        return order.rank(self.rows.keep(term), self.rows.weight_under(term))

    def _unless_nan(self, value: pl.Expr, *terms: pl.Expr) -> pl.Expr:
        """Sorting hides a NaN, whether from the data or from inf − inf."""
        for term in terms:
            if not any(term is column for column in self._checked):
                has_nan = self._share(self.rows.keep(term).is_nan().any())
                value = pl.when(has_nan).then(math.nan).otherwise(value)
        return value
