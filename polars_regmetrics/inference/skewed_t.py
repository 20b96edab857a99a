"""Student's t, made safe for skewed losses by Hall's (1992) transformation.

Large losses are rare, so a small sample often lacks them and looks both better and steadier than
it is. Of the plain and the transformed statistic, the more cautious one counts. `skew` is the
skewness of the estimate: that of its units over the root of their number.
"""

import polars as pl

# The cubic shrinks t to a quarter at this product of t and the skew, and then less again. It is
# held there, so that more skew never means less caution.
_TURN = 4.5


def statistic(estimate: pl.Expr, error: pl.Expr, skew: pl.Expr) -> pl.Expr:
    """How many standard errors the estimate lies from 0, by the more cautious count."""
    t = (estimate / error).fill_nan(0.0).clip(-1e30, 1e30)
    against = (-t.sign() * skew).clip(lower_bound=0)
    product = (t.abs() * against).clip(upper_bound=_TURN)
    return (t.abs() * (1 - product / 3 + product**2 / 27) - against / 6).clip(lower_bound=0)


def interval(estimate: pl.Expr, error: pl.Expr, skew: pl.Expr, critical: pl.Expr) -> list[pl.Expr]:
    """The lower and upper end of the values from which `statistic` is at most `critical`."""

    def distance(against: pl.Expr) -> pl.Expr:
        # The cubic's inverse, in a form that holds as the skew goes to 0.
        shifted = critical + against / 6
        root = (1 - against * shifted).cbrt()
        is_held = 4 * shifted * against > _TURN
        return error * shifted * pl.when(is_held).then(4.0).otherwise(3 / (root**2 + root + 1))

    return [estimate + side * distance((side * skew).clip(lower_bound=0)) for side in (-1, 1)]
