"""Student's t, made safe for skewed losses by Hall's (1992) transformation.

Large losses are rare, so a small sample often lacks them and looks both better and steadier than
it is. Of the plain and the transformed test, the more cautious one counts.
"""

from typing import NamedTuple

import polars as pl

from polars_regmetrics.inference.distributions import critical_t, special

# The cubic shrinks t to a quarter at this product of t and the skew, and then less again. It is
# held there, so that more skew never means less caution.
_TURN = 4.5


class Estimate(NamedTuple):
    value: pl.Expr
    error: pl.Expr
    skew: pl.Expr
    """The skewness of its units over the root of their number."""

    def statistics(self) -> tuple[pl.Expr, pl.Expr]:
        """How many standard errors the value lies from 0: plain, and transformed."""
        t = (self.value / self.error).fill_nan(0.0).abs().clip(upper_bound=1e30)
        against = -self.value.sign() * self.skew
        product = (t * against).clip(upper_bound=_TURN)
        return t, (t * (1 - product / 3 + product**2 / 27) - against / 6).clip(lower_bound=0)

    def interval(self, plain: pl.Expr, transformed: pl.Expr) -> list[pl.Expr]:
        """The ends of the values from which a statistic is at most its critical value."""

        def distance(against: pl.Expr) -> pl.Expr:
            # The cubic's inverse, in a form that holds as the skew goes to 0.
            shifted = transformed + against / 6
            root = (1 - against * shifted).cbrt()
            stretch = (
                pl.when(4 * shifted * against > _TURN).then(4.0).otherwise(3 / (root**2 + root + 1))
            )
            return self.error * pl.max_horizontal(plain, shifted * stretch)

        return [self.value + side * distance((side * self.skew).clip(0)) for side in (-1, 1)]


def least_p(n_units: pl.Expr) -> pl.Expr:
    """That of a sign test. No test without assumptions gives a lower one."""
    return 2.0 ** (1.0 - n_units)


def p_value(plain: pl.Expr, transformed: pl.Expr, degrees: pl.Expr, n_units: pl.Expr) -> pl.Expr:
    """Two-sided. Along time the error has few `degrees`, while the skew is that of all units."""
    tails = special("stdtr", degrees, -plain), special("stdtr", n_units - 1.0, -transformed)
    return pl.max_horizontal(*(2 * tail for tail in tails), least_p(n_units))


def critical_values(alpha: float | pl.Expr, degrees: pl.Expr, n_units: pl.Expr) -> list[pl.Expr]:
    return [critical_t(degrees, alpha), critical_t(n_units - 1.0, alpha)]
