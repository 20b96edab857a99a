"""Weighted quantiles and ranks. Terms are null, and sort last, where a row does not count."""

import functools
import operator
import sys

import polars as pl

# Shares such as 0.1 are not exact, so a running sum this near its target has reached it.
_SLACK = 8 * sys.float_info.epsilon
# For so few bins, finding each edge alone is quicker than a sort.
_FEW_BINS = 12


def quantile(term: pl.Expr, weight: pl.Expr | None, share: float) -> pl.Expr:
    """The averaged inverted CDF."""
    if share in (0, 1):
        return term.max() if share else term.min()
    below, above = share * (1 - _SLACK), min(share * (1 + _SLACK), 1)
    if weight is None:
        if share == 0.5:
            return term.median()
        return term.quantile(below, "equiprobable") / 2 + term.quantile(above, "equiprobable") / 2
    reached = pl.element()
    passed = (
        (reached < below * reached.last()).sum().append((reached <= above * reached.last()).sum())
    )
    positions = (
        _running_shares(term, weight)
        .list.eval(passed.cast(pl.Int64).clip(upper_bound=reached.len().cast(pl.Int64) - 1))
        .explode()
    )
    return term.sort(nulls_last=True).gather(positions, null_on_oob=True).mean()


def quantile_bin(term: pl.Expr, weight: pl.Expr | None, bins: int) -> pl.Expr:
    """Each row's bin from 0 to `bins` − 1. A bin ends at a quantile, with all the ties of that."""
    if weight is None and 1 < bins <= _FEW_BINS:
        shares = (step / bins * (1 - _SLACK) for step in range(1, bins))
        passed = ((term > term.quantile(share, "equiprobable")).cast(pl.UInt8) for share in shares)
        return functools.reduce(operator.add, passed)
    steps = pl.int_range(1, bins + 1)
    if weight is None:
        ends = (steps * term.count().cast(pl.Int64) - 1) // bins
    else:
        reached = pl.element()
        targets = steps / bins * (1 - _SLACK) * reached.last()
        ends = _running_shares(term, weight).list.eval(reached.search_sorted(targets)).explode()
    edges = term.drop_nulls().sort().gather(ends, null_on_oob=True)
    return pl.when(term.is_not_null()).then(edges.search_sorted(term))


def weight_below(term: pl.Expr, weight: pl.Expr) -> pl.Expr:
    """For each row, the weight of the rows with a smaller term, plus half that of its ties."""
    running = weight.sort_by(term, nulls_last=True).cum_sum()
    before = running.shift(fill_value=0.0).gather(term.rank("min") - 1)
    return (before + running.gather(term.rank("max") - 1)) / 2


def rank(term: pl.Expr, weight: pl.Expr | None) -> pl.Expr:
    """Average ranks, as shares between 0 and 1."""
    if weight is None:
        return (term.rank() - 0.5) / term.count()
    return weight_below(term, weight) / weight.sum()


def _running_shares(term: pl.Expr, weight: pl.Expr) -> pl.Expr:
    """The weights' rescaled running sum in order of the term, whose error does not grow."""
    value = pl.element()
    # Whole parts below 2⁵³ add up exactly; what the fractions lose is too small to matter.
    whole = value.floor()
    return (
        weight.gather(term.arg_sort(nulls_last=True))
        .drop_nulls()
        .implode()
        .list.eval(value / value.sum() * 2.0**52)
        .list.eval(whole.cum_sum() + (value - whole).cum_sum())
    )
