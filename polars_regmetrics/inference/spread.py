"""How much an estimate varies, from its units. Every interval and test starts here."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import polars as pl

from polars_regmetrics.inference import periods


class Spread(NamedTuple):
    error: pl.Expr
    """The standard error: null with fewer than two units, NaN if a unit's term is undefined."""
    independent_error: pl.Expr
    """What that would be if periods did not depend on their neighbours."""
    skew: pl.Expr
    """The skewness of the estimate."""
    degrees: pl.Expr
    """The standard error's degrees of freedom."""
    n_units: pl.Expr
    units: pl.Expr
    """What those are: "rows", "clusters" or "periods"."""

    @classmethod
    def of_mean(
        cls,
        variance: pl.Expr,
        skew: pl.Expr,
        n_units: pl.Expr,
        waves: Sequence[pl.Expr] = (),
        units: str = "rows",
    ) -> Self:
        """The spread of a mean of one term for each unit, from the terms' variance and skewness.

        `waves` are the covariances of the terms of periods with `periods.WAVES`.
        """
        n = pl.when(n_units > 1).then(n_units.cast(pl.Float64))
        long_run = periods.variance(waves, n) if waves else variance
        return cls(
            (long_run / (n - 1)).sqrt(),
            (variance / (n - 1)).sqrt(),
            skew.fill_nan(0.0) / n.sqrt(),
            periods.n_waves(n) if waves else n - 1,
            n_units,
            pl.lit(units),
        )

    @classmethod
    def of_terms(cls, terms: pl.Expr, *, are_periods: bool = False) -> Self:
        """`of_mean` as aggregations of the terms themselves. Periods come in order."""
        waves = periods.waves((pl.int_range(pl.len()) + 0.5) / pl.len()) if are_periods else []
        covariances = [pl.cov(terms, wave, ddof=0) for wave in waves]
        return cls.of_mean(terms.var(ddof=0), terms.skew(), terms.count(), covariances)

    def times(self, factor: pl.Expr) -> Self:
        """The spread of the estimate times a positive factor."""
        return self._replace(
            error=self.error * factor, independent_error=self.independent_error * factor
        )
