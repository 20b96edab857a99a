"""Order-statistic intervals for metrics that are one quantile."""

from collections.abc import Sequence

import polars as pl

from polars_regmetrics.engine.frames import join_on, reduce_by, within
from polars_regmetrics.engine.plan import Plan, Subject
from polars_regmetrics.expressions import order
from polars_regmetrics.formula.metric import Metric
from polars_regmetrics.inference.distributions import special
from polars_regmetrics.inference.units import Units


def is_one_quantile(metric: Metric[...]) -> bool:
    recipe = metric.recipe
    return recipe.methods == ["quantile"] and not recipe.is_nested


def quantile_bounds(
    units: Units, plan: Plan, subject: Subject, frame: pl.LazyFrame, keys: Sequence[str]
) -> pl.LazyFrame:
    """The metric at the two order statistics that enclose its quantile: `lower` and `upper`.

    Their ranks are binomial. With weights or clusters, the binomial's size is the number of
    independent rows that would estimate the share below the quantile just as well.
    """
    at_lower = subject.recipe.run(subject.columns(), lambda _: pl.col("lower"))
    at_upper = subject.recipe.run(subject.columns(), lambda _: pl.col("upper"))
    ends, (quantile,) = [at_lower.value, at_upper.value], at_lower.reductions
    (share,), counted = quantile.options, plan.rows(subject.required)
    kept, weighted = counted.keep(*quantile.terms), counted.weighted(pl.lit(1.0))
    term, weight, size = pl.col("term"), pl.col("weight"), pl.col("size")
    rows = units.request.hold(
        plan.with_terms(frame)
        .select(*keys, *units.clusters, term=kept, weight=weighted)
        .drop_nulls("term")
        .sort("term")
        .with_columns(reached=within(weight.cum_sum() / weight.sum(), keys))
    )
    tail = units.alpha / 2
    ranks = _effective_sizes(units, rows, keys, share).with_columns(
        first=_binomial_quantile(tail, size, share),
        last=_binomial_quantile(1 - tail, size, share) + 1,
    )
    first, last = pl.col("first"), pl.col("last")

    def ranked(rank: pl.Expr) -> pl.Expr:
        reached = pl.col("reached") * size >= rank * (1 - 1e-12)
        return pl.when((first >= 1) & (last <= size) & reached).then(term).min()

    bounds = [ranked(first).alias("lower"), ranked(last).alias("upper")]
    return reduce_by(join_on(rows, ranks, keys), keys, bounds).select(
        *keys, lower=pl.min_horizontal(ends), upper=pl.max_horizontal(ends)
    )


def _effective_sizes(
    units: Units, rows: pl.LazyFrame, keys: Sequence[str], share: float
) -> pl.LazyFrame:
    if units.request.weight is None and not units.clusters:
        return reduce_by(rows, keys, [pl.len().cast(pl.Float64).alias("size")])
    term, weight, below = pl.col("term"), pl.col("weight"), pl.col("below")
    is_below = term <= within(order.quantile(term, weight, share), keys)
    parts = rows.select(*keys, *units.clusters, "weight", below=weight * is_below, rows=pl.lit(1))
    if units.clusters:
        parts = parts.group_by(*keys, *units.clusters).agg(pl.col("weight", "below", "rows").sum())
    found = below.sum() / weight.sum()
    variance = (((below - found * weight) / weight.sum()) ** 2).sum()
    sizes = reduce_by(
        parts,
        keys,
        [
            (found * (1 - found) / variance).alias("size"),
            pl.len().cast(pl.Float64).alias("units"),
            pl.col("rows").sum().cast(pl.Float64),
        ],
    )
    count = pl.col("units")
    # Where every row ties with the quantile, the share tells nothing; each unit is then one row.
    size = pl.min_horizontal(pl.col("size").fill_nan(count), "rows")
    if units.clusters:  # the variance itself rests on these few units
        size *= (
            (count - 1)
            / count
            * (units.critical_value(pl.col("rows")) / units.critical_value(count)) ** 2
        )
    return sizes.select(*keys, size=size.round().fill_nan(None))


def _binomial_quantile(level: float, size: pl.Expr, share: float) -> pl.Expr:
    """The least k with P(Binomial(size, share) ≤ k) ≥ level."""
    guess = special("bdtrik", level, size, share).ceil()
    none_is_enough = pl.lit(1.0 - share).pow(size) >= level
    return pl.when(none_is_enough).then(0.0).otherwise(guess).fill_nan(None)
