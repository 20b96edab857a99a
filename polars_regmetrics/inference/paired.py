"""Paired tests of a model against a baseline."""

import math
from collections.abc import Sequence
from typing import NamedTuple, Self

import polars as pl

from polars_regmetrics.engine.labels import LEVEL
from polars_regmetrics.engine.plan import Subject
from polars_regmetrics.engine.request import ModelColumns, Request
from polars_regmetrics.formula.metric import Metric
from polars_regmetrics.inference.distributions import special
from polars_regmetrics.inference.jackknife import Jackknife, has_replicates, variance_factor
from polars_regmetrics.inference.units import Units

# Two values that agree to this many digits differ by rounding, however steadily they do.
_ROUNDING = 1e-12


class Pair(NamedTuple):
    """One metric of a model and of the baseline, on the rows that both predicted."""

    metric: Metric[...]
    new: Subject
    old: Subject

    @classmethod
    def of(
        cls, request: Request, metric: Metric[...], new: ModelColumns, old: ModelColumns
    ) -> Self:
        recipe = metric.recipe
        return cls(metric, *(request.subject(recipe, model, [new, old]) for model in (new, old)))


def check_comparable(metric: Metric[...]) -> None:
    if metric.direction is None:
        raise ValueError(f"{metric.name} has no direction, so no value of it is better; drop it")
    if not has_replicates(metric):
        raise ValueError(
            f"{metric.name} has no paired test; compare by a metric that averages, such as mae"
        )


def measure(
    units: Units, pairs: Sequence[Pair], rows: pl.LazyFrame, keys: Sequence[str]
) -> pl.LazyFrame:
    """A row per segment and pair, with both values and how their difference varies."""
    jackknife = Jackknife(units, keys)
    plan, columns = jackknife.plan, []

    def missing(subject: Subject) -> pl.Expr:
        return pl.col(plan.count(~plan.rows(subject.inputs[:2]).complete))

    for metric, new, old in pairs:
        base = jackknife.replicates(metric, old)
        gap = jackknife.replicates(metric, new) - base
        n_units = jackknife.over_units(gap.count())
        columns.append(
            {
                "count": pl.col(plan.count(plan.rows(new.required).counts)),
                "n_missing": missing(new),
                "baseline_missing": missing(old),
                "value": plan.score(new).value,
                "baseline_value": plan.score(old).value,
                "direction": pl.lit(metric.direction),
                "units": n_units,
                "factor": variance_factor(metric, n_units),
                "gap variance": jackknife.over_units(gap.var(ddof=0)),
                "baseline variance": jackknife.over_units(base.var(ddof=0)),
                "covariance": jackknife.over_units(pl.cov(gap, base, ddof=0)),
            }
        )
    return jackknife.run(rows).per_model(columns)


def judge(table: pl.LazyFrame, units: Units, margin: float) -> pl.LazyFrame:
    """Add the difference, its interval, and the verdict to the rows of `measure`."""
    table = table.with_columns(difference=pl.col("value") - pl.col("baseline_value"))
    return _verdicts(_test(table, units, margin), len(units.request.keys), units.alpha)


def _test(table: pl.LazyFrame, units: Units, margin: float) -> pl.LazyFrame:
    """Add the interval of the difference, and the p-value of its exceeding the margin."""
    value, base, difference = pl.col("value"), pl.col("baseline_value"), pl.col("difference")
    towards_zero = pl.col("direction") == "zero"
    gain = pl.when(towards_zero).then(value.abs() - base.abs()).otherwise(difference)
    rounding = _ROUNDING * pl.max_horizontal(value.abs(), base.abs())

    def error(share: pl.Expr) -> pl.Expr:
        """The standard error of `difference − share·baseline_value`."""
        variance = (
            pl.col("gap variance")
            - 2 * share * pl.col("covariance")
            + share**2 * pl.col("baseline variance")
        )
        return (variance.clip(lower_bound=0) * pl.col("factor")).sqrt()

    def t(share: pl.Expr) -> pl.Expr:
        return (difference - share * base).abs() / error(share)

    # |value| and k·|baseline| differ only if value is neither k·baseline nor its negative.
    stretch = margin * gain.sign()
    nearer = pl.min_horizontal(t(stretch), t(-2 - stretch))
    statistic = pl.when(towards_zero).then(nearer).otherwise(t(stretch * base.sign()))
    exceeds = gain.abs() > margin * base.abs() + rounding
    half_width = units.critical_value(pl.col("units")) * error(pl.lit(0.0))
    nan_if_invalid = pl.when(difference.is_nan()).then(math.nan)
    return table.with_columns(
        gain=gain,
        half_width=pl.when(difference.is_finite() & half_width.is_finite()).then(half_width),
        statistic=pl.when(exceeds).then(statistic).otherwise(0.0),
    ).with_columns(
        relative_difference=pl.when(difference == 0).then(0.0).otherwise(difference / base.abs()),
        lower=nan_if_invalid.otherwise(difference - pl.col("half_width")),
        upper=nan_if_invalid.otherwise(difference + pl.col("half_width")),
        p_value=pl.when(pl.col("half_width").is_not_null()).then(
            2 * special("stdtr", pl.col("units") - 1.0, -pl.col("statistic"))
        ),
    )


def _verdicts(table: pl.LazyFrame, n_keys: int, alpha: float) -> pl.LazyFrame:
    p, family = pl.col("p_value"), pl.col(LEVEL) == n_keys
    stepped = (p * p.count() / p.rank("max")).over(family)
    q = pl.col("q_value").cum_min().over(family, order_by=-p)
    improved = (pl.col("gain") > 0) == (pl.col("direction") == "maximize")
    verdict = (
        pl.when(pl.col("q_value") >= alpha)
        .then(pl.lit("unclear"))
        .when(p.is_not_null())
        .then(pl.when(improved).then(pl.lit("better")).otherwise(pl.lit("worse")))
    )
    return table.with_columns(q_value=stepped).with_columns(q_value=q).with_columns(verdict=verdict)
