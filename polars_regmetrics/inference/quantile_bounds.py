"""Order-statistic intervals for metrics that are one quantile."""

from collections.abc import Sequence

import polars as pl

from polars_regmetrics.engine.frames import join_on, reduce_by, within
from polars_regmetrics.engine.plan import Plan, Subject
from polars_regmetrics.expressions import order
from polars_regmetrics.formula.metric import Metric
from polars_regmetrics.inference.distributions import critical_t, special
from polars_regmetrics.inference.periods import BLOCK
from polars_regmetrics.inference.units import Units


def is_one_quantile(metric: Metric[...]) -> bool:
    recipe = metric.recipe
    return recipe.methods == ["quantile"] and not recipe.is_nested


def quantile_bounds(
    units: Units, plan: Plan, subject: Subject, keys: Sequence[str]
) -> pl.LazyFrame:
    """The metric at the two order statistics that enclose its quantile: `lower` and `upper`.

    Their ranks are binomial. With weights, clusters or time, the binomial's size is the number of
    independent rows that would estimate the share below the quantile just as well.
    """
    at_lower = subject.recipe.run(subject.columns(), lambda _: pl.col("lower"))
    at_upper = subject.recipe.run(subject.columns(), lambda _: pl.col("upper"))
    ends, (quantile,) = [at_lower.value, at_upper.value], at_lower.reductions
    (share,), counted = quantile.options, plan.rows(subject.required)
    kept, weighted = counted.keep(*quantile.terms), counted.weighted(pl.lit(1.0))
    term, weight, size = pl.col("term"), pl.col("weight"), pl.col("size")
    rows = units.request.hold(
        plan.with_terms(units.rows)
        .select(*keys, *units.clusters, *filter(None, [units.time]), term=kept, weight=weighted)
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
    if units.request.weight is None and units.are_rows:
        return reduce_by(rows, keys, [pl.len().cast(pl.Float64).alias("size")])
    term, weight = pl.col("term"), pl.col("weight")
    is_below = term <= within(order.quantile(term, weight, share), keys)
    groupings = [units.clusters] if units.clusters or units.are_rows else []
    if units.time is not None:
        rows = join_on(rows, units.timeline(rows, keys), [*keys, units.time])
        groupings.append([BLOCK])
    rows = rows.with_columns(below=weight * is_below, rows=pl.lit(1.0))
    ways = [_one_way(units, rows, keys, columns) for columns in groupings]
    # Clusters and time each add their own variance to that of independent rows.
    size, count = pl.col("size"), pl.col("rows").max()
    added = (1 / size - 1 / pl.col("rows")).sum()
    combined = pl.when(size.count() > 0).then(1 / (added + 1 / count))
    return reduce_by(pl.concat(ways), keys, [combined.round().alias("size")])


def _one_way(
    units: Units, rows: pl.LazyFrame, keys: Sequence[str], columns: list[str]
) -> pl.LazyFrame:
    weight, below = pl.col("weight"), pl.col("below")
    if columns:
        rows = rows.group_by(*keys, *columns).agg(pl.col("weight", "below", "rows").sum())
    found = below.sum() / weight.sum()
    variance = (((below - found * weight) / weight.sum()) ** 2).sum()
    sizes = reduce_by(
        rows,
        keys,
        [
            (found * (1 - found) / variance).alias("size"),
            pl.len().cast(pl.Float64).alias("units"),
            pl.col("rows").sum(),
        ],
    )
    count = pl.col("units")
    # Where every row ties with the quantile, the share tells nothing; each unit is then one row.
    size = pl.min_horizontal(pl.col("size").fill_nan(count), "rows")
    if columns:  # the variance itself rests on these few units
        widening = critical_t(count - 1, units.alpha) / critical_t(pl.col("rows") - 1, units.alpha)
        size *= (count - 1) / count / widening**2
    return sizes.select(*keys, "rows", size=size.fill_nan(None))


def _binomial_quantile(level: float, size: pl.Expr, share: float) -> pl.Expr:
    """The least k with P(Binomial(size, share) ≤ k) ≥ level."""
    guess = special("bdtrik", level, size, share).ceil()
    none_is_enough = pl.lit(1.0 - share).pow(size) >= level
    return pl.when(none_is_enough).then(0.0).otherwise(guess).fill_nan(None)
